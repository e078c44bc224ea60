//go:build unix

package code

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"chela/internal/system/config"
)

// A sample declares total in one file and calls it in another, which has an old error.
type sample struct {
	program, declarer, caller string
	files                     map[string]string
	// parameter is total's, and wider has one more.
	parameter, wider string
	// optional servers are not installed in CI.
	optional bool
}

func samples() map[string]sample {
	typescript := sample{program: "tsc", declarer: "cart.ts", caller: "app/main.ts", parameter: "(n: number)", wider: "(n: number, m: number)", files: map[string]string{
		"tsconfig.json": "{}",
		"cart.ts":       "export function total(n: number) {\n  return n;\n}\n",
		"app/main.ts":   "import { total } from \"../cart\";\r\nconst s = \"🦀\", t = total(1);\r\nancient();\r\n",
	}}
	older := typescript
	older.program = "typescript-language-server"
	older.optional = true
	return map[string]sample{
		"gopls": {program: "gopls", declarer: "cart.go", caller: "main.go", parameter: "(n int)", wider: "(n, m int)", files: map[string]string{
			"go.mod":  "module shop\n\ngo 1.22\n",
			"cart.go": "package shop\n\nfunc total(n int) int {\n\treturn n\n}\n",
			"main.go": "package shop\n\nvar S, T = \"🦀\", total(1)\nvar U = ancient()\n",
		}},
		"pyright": {program: "pyright-langserver", declarer: "cart.py", caller: "main.py", parameter: "(n)", wider: "(n, m)", files: map[string]string{
			"cart.py": "def total(n):\n    return n\n",
			"main.py": "from cart import total\nprint(\"🦀\", total(1))\nancient()\n",
		}},
		"typescript":                 typescript,
		"typescript-language-server": older,
		"rust-analyzer": {program: "rust-analyzer", optional: true, declarer: "src/cart.rs", caller: "src/lib.rs", parameter: "(n: i32)", wider: "(n: i32, m: i32)", files: map[string]string{
			"Cargo.toml":  "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/cart.rs": "pub fn total(n: i32) -> i32 {\n    n\n}\n",
			"src/lib.rs":  "mod cart;\nmod ancient;\npub fn f() -> i32 { cart::total(1) }\n",
		}},
		"clangd": {program: "clangd", optional: true, declarer: "cart.h", caller: "main.c", parameter: "(int n)", wider: "(int n, int m)", files: map[string]string{
			"compile_flags.txt": "-xc\n",
			"cart.h":            "static inline int total(int n) {\n  return n;\n}\n",
			"main.c":            "#include \"cart.h\"\nint f(void) { return total(1); }\nint g = ancient;\n",
		}},
	}
}

func (s sample) open(t *testing.T, adjust ...func(*Options)) *project {
	p := newProject(t, s.files, append(adjust, func(opts *Options) {
		if s.program == "typescript-language-server" {
			opts.Settings = map[string]config.LanguageServer{"typescript": {Command: []string{s.program, "--stdio"}}}
		}
	})...)
	// rustup has a rust-analyzer on PATH even where none is installed.
	if program, _ := p.servers.Env.LookPath(s.program); s.optional && exec.Command(program, "--version").Run() != nil {
		t.Skipf("%s is not installed", s.program)
	}
	p.needs(s.program)
	return p
}

// The steps share a server, which is slow to start. Each leaves the files as it found them.
func TestRealServers(t *testing.T) {
	for name, s := range samples() {
		t.Run(name, func(t *testing.T) {
			p := s.open(t)
			step := func(name string, run func()) {
				t.Run(name, func(inner *testing.T) {
					p.T = inner
					run()
				})
			}
			ask := func(action, path string, more ...string) string {
				return p.call("code", append([]string{"action", action, "path", path}, more...)...)
			}
			step("an edit reports the new error in a caller, and no old one", func() {
				got := p.edit(s.declarer, s.parameter, s.wider)
				p.says(got, "Edited "+s.declarer, "New errors", "\n"+s.caller+":")
				p.lacks(got, "ancient")
				p.says(p.edit(s.declarer, s.wider, s.parameter), "No new errors")
			})
			step("a command that names no file is seen too", func() {
				pattern := filepath.Dir(s.declarer) + "/cart*"
				swap := func(old, fresh string) string {
					return p.call("shell", "command", "perl -pi -e 's/\\Q"+old+"\\E/"+fresh+"/' "+pattern)
				}
				p.says(swap(s.parameter, s.wider), "New errors", "\n"+s.caller+":")
				p.says(swap(s.wider, s.parameter), "No new errors")
			})
			step("diagnostics include old errors", func() { p.says(ask("diagnostics", s.caller), "ancient") })
			step("definition", func() { p.says(ask("definition", s.caller, "symbol", "total"), s.declarer+":", "total"+s.parameter) })
			step("references", func() { p.says(ask("references", s.declarer, "symbol", "total"), s.caller+":", "total(1)") })
			step("hover", func() { p.says(ask("hover", s.declarer, "symbol", "total"), "total") })
			step("symbols", func() { p.says(ask("symbols", s.declarer), "function total") })
			step("a rename changes the name and no other byte", func() {
				p.says(ask("rename", s.declarer, "symbol", "total", "new_name", "sum"), "Renamed total to sum", s.caller, "No new errors")
				content, _ := os.ReadFile(filepath.Join(p.dir, s.caller))
				p.says(string(content), "sum(1)")
				ask("rename", s.declarer, "symbol", "sum", "new_name", "total")
				if content, _ := os.ReadFile(filepath.Join(p.dir, s.caller)); string(content) != s.files[s.caller] {
					p.Errorf("renamed and back, it is %q", content)
				}
			})
			step("deleting a file reports its users", func() {
				p.says(p.call("delete_file", "path", s.declarer), "New errors", "\n"+s.caller+":")
			})
		})
	}
}

func TestAnIdleServerStopsAndStartsAgain(t *testing.T) {
	s := samples()["typescript"]
	p := s.open(t, func(opts *Options) { opts.Idle = time.Millisecond })
	for range 2 {
		p.says(p.call("code", "action", "diagnostics", "path", s.caller), "ancient")
		p.until("the server has stopped", func() bool { return len(p.servers.running()) == 0 })
	}
}

func TestThePartsOfAProjectShareAServer(t *testing.T) {
	p := newProject(t, map[string]string{"web/package.json": "{}", "web/a/package.json": "{}", "web/a/x.ts": "", "web/y.ts": ""})
	p.needs("tsc")
	first, _ := p.servers.serverFor(filepath.Join(p.dir, "web/a/x.ts"))
	second, _ := p.servers.serverFor(filepath.Join(p.dir, "web/y.ts"))
	if first != second || first.root != filepath.Join(p.dir, "web") {
		t.Errorf("the roots are %s and %s; want web for both", first.root, second.root)
	}
}

// scripted has a shell script stand for the server of a language.
func scripted(name, script string, extensions ...string) func(*Options) {
	return func(opts *Options) {
		opts.Settings = map[string]config.LanguageServer{name: {Command: []string{"sh", "-c", script}, Extensions: extensions}}
	}
}

func TestASlowServerDelaysNoEditAndReportsOnlyWhatIsStillWrong(t *testing.T) {
	s := samples()["typescript"]
	p := s.open(t, scripted("typescript", "until [ -e ready ]; do sleep 0.05; done; exec tsc --lsp --stdio"))
	edit := func(old, fresh string) string {
		return p.now("edit_file", "path", s.declarer, "old_string", old, "new_string", fresh)
	}
	p.says(edit("return n", "return mended + stays"), "Edited", "Not checked for errors yet")
	p.lacks(edit("mended", "n"), "No new errors")
	p.must(os.WriteFile(filepath.Join(p.dir, "ready"), nil, 0o600))
	late := p.late()
	p.says(late, "On your earlier changes", "stays")
	p.lacks(late, "mended")
}

func TestAServerThatCannotStartIsNamedOnceAndNeverCalledClean(t *testing.T) {
	p := newProject(t, map[string]string{"a.zig": "a"}, scripted("zig", "echo no licence >&2", "zig"))
	p.says(p.edit("a.zig", "a", "b"), "Not checked", "no licence")
	p.lacks(p.edit("a.zig", "b", "c"), "errors")
	p.says(p.call("code", "action", "diagnostics", "path", "a.zig"), "error: ", "no licence")
}

func TestCallersInOtherPackagesAreReportedWithoutTheServersPause(t *testing.T) {
	const caller = "\n\nimport \"shop/cart\"\n\nvar T = cart.Total(1)\n"
	p := newProject(t, map[string]string{
		"go.mod":       "module shop\n\ngo 1.22\n",
		"cart/cart.go": "package cart\n\nfunc Total(n int) int { return n }\n",
		"bill/bill.go": "package bill" + caller,
		"till/till.go": "package till" + caller,
	})
	p.needs("gopls")
	p.servers.languageOf("cart.go").initialization = `{"diagnosticsDelay":"1h"}`
	p.says(p.edit("cart/cart.go", "(n int)", "(n, m int)"), "New errors", "\nbill/bill.go:", "\ntill/till.go:")
}
