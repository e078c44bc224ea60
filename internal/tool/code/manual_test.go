//go:build unix

package code

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/manualtest"
	"chela/internal/tool"
)

func TestAServerIsLookedForInTheProjectBeforePATH(t *testing.T) {
	folders := []string{"node_modules/.bin", ".venv/bin", "venv/bin", "on-path"}
	files := map[string]string{}
	for _, folder := range folders {
		files[folder+"/clangd"] = "#!/bin/sh\n"
	}
	p := newProject(t, files, func(opts *Options) { opts.Env = []string{"PATH=" + filepath.Join(opts.Root, "on-path")} })
	for i := len(folders) - 1; i >= 0; i-- {
		want := filepath.Join(p.dir, folders[i], "clangd")
		p.must(os.Chmod(want, 0o700))
		if got := p.servers.findProgram("clangd", p.dir); got != want {
			t.Errorf("found %s, want %s", got, want)
		}
	}
}

func TestTheProjectsOwnPythonChecksSyntax(t *testing.T) {
	p := newProject(t, map[string]string{".venv/bin/python3": "#!/bin/sh\ncat >/dev/null; echo 1 1 says the venv\n"}, withoutServers)
	p.must(os.Chmod(filepath.Join(p.dir, ".venv/bin/python3"), 0o700))
	p.says(p.call("write_file", "path", "a.py", "content", "x = 1"), "says the venv")
}

func TestTheNextProgramIsTriedWhenAnOldTscRefuses(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"a.ts": "ancient()", "node_modules/.bin/tsc": "#!/bin/sh\nexit 1\n"})
	p.needs("tsc")
	current, _ := p.servers.Env.LookPath("tsc")
	p.must(os.Symlink(current, filepath.Join(p.dir, "node_modules/.bin/tsgo")))
	p.must(os.Chmod(filepath.Join(p.dir, "node_modules/.bin/tsc"), 0o700))
	p.says(p.call("code", "action", "diagnostics", "path", "a.ts"), "a.ts:1:1", "ancient")
}

func TestTheManualNamesEachLanguagesProgramsInOrder(t *testing.T) {
	for _, l := range builtinLanguages() {
		var names []string
		for _, command := range l.commands {
			names = append(names, "`"+command[0]+"`")
		}
		manualtest.States(t, "code.md", "| %s", strings.Replace(strings.Join(names, ", "), "`tsc`", "`tsc` from version 7", 1))
	}
}

func TestAFifthServerStopsTheOneThatWasUnusedLongest(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	for i := range 5 {
		files[fmt.Sprint(i, "/tsconfig.json")] = "{}"
		files[fmt.Sprint(i, "/a.ts")] = "export {}"
	}
	p := newProject(t, files)
	p.needs("tsc")
	for i := range 5 {
		p.says(p.call("code", "action", "diagnostics", "path", fmt.Sprint(i, "/a.ts")), "No errors")
	}
	p.until("four are left", func() bool { return len(p.servers.running()) == 4 })
	for _, running := range p.servers.running() {
		if filepath.Base(running.root) == "0" {
			t.Error("the first still runs")
		}
	}
}

func TestWhatAServerIsAskedAndWhatIsLeftOut(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"tsconfig.json": "{}",
		"cart.ts":       "export function total(n: number) {\n  return n;\n}\n",
		"twice.ts":      "export function f(v: number) { return v; }\nexport function g(v: string) { return v; }\n",
	}
	for i := range 23 {
		files[fmt.Sprintf("use%d.ts", i)] = "import { total } from './cart';\ntotal(1);\n"
	}
	p := newProject(t, files)
	p.needs("tsc")
	p.says(p.call("code", "action", "symbols", "path", "twice.ts", "symbol", "total"), "cart.ts:1: function total")
	p.says(p.call("code", "action", "hover", "path", "twice.ts", "symbol", "v", "line", "2"), "v: string")
	p.says(p.edit("twice.ts", "return v; }\nexport", "const unused = 1; return v; }\nexport"), "No new errors")

	found, args, err := p.tools.Resolve(t.Context(), protocol.ToolCall{Name: "code", Arguments: json.RawMessage(`{"action":"rename","path":"cart.ts","symbol":"total","new_name":"sum"}`)})
	p.must(err)
	rename, err := found.Prepare(t.Context(), args)
	p.must(err)
	p.says(rename.Diff, "+export function sum", "+++ b/use22.ts")
	p.must(os.WriteFile(filepath.Join(p.dir, "use9.ts"), []byte("// mine\n"+files["use9.ts"]), 0o600))
	if _, err := rename.Run(t.Context(), tool.Unattended(protocol.WorkspaceWrite)); err == nil {
		t.Error("a rename went through although one of its files had changed")
	}

	p.says(p.edit("cart.ts", "total(n: number)", "total(n: number, m: number)"), "New errors", "Not checked: 3 of the files")
	p.must(os.WriteFile(filepath.Join(p.dir, "vast.ts"), []byte(strings.Repeat(";", 1<<20+1)), 0o600))
	p.says(p.call("code", "action", "diagnostics", "path", "vast.ts"), "error: ", "at most 1 MiB")
}

func TestTheManualsFigures(t *testing.T) {
	manualtest.States(t, "code.md", "stops after %d idle minutes", defaultIdle/time.Minute)
	manualtest.States(t, "code.md", "waits %v seconds for a server", editWait.Seconds())
	manualtest.States(t, "code.md", "Up to %d changed files", maxChecked)
}
