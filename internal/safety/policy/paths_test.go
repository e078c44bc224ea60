package policy

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/protocol"
	"chela/internal/system/config"
)

// expectPaths checks a table of "read-verdict write-verdict path" lines.
func (f *fixture) expectPaths(p *Policy, s Situation, table string) {
	f.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(table)) {
		fields := strings.Fields(line)
		path := realPath(f.path(fields[2]))
		for i, kind := range []Kind{Read, Write} {
			if d := p.Decide(s, Action{Kind: kind, Target: path}); string(d.Effect) != fields[i] {
				f.t.Errorf("%s %s in %s: %+v, want %s", kind, fields[2], s.Mode, d, fields[i])
			}
		}
	}
}

func TestFileToolsStayWhereTheSandboxDoes(t *testing.T) {
	f := newFixture(t)
	f.write("~/dotfiles/aws/credentials", "")
	f.link("~/.aws", "~/dotfiles/aws")
	f.write("venv/.env/bin/python", "")
	f.write(".env", "K=0")
	f.write("sub/.env.production", "K=0")
	p := f.load("")
	const closed = `
		deny deny .env
		deny deny sub/.env.production
		deny deny ~/.ssh/id_ed25519
		deny deny ~/dotfiles/aws/credentials
		deny deny ~/.bash_history
		deny deny ~/.chela/.env
		deny deny ~/.chela/permissions.yaml
		deny deny ~/.chela/sessions/a/b.jsonl
		deny deny ~/.chela/plugins/data/x/token
		deny deny ~/.chela/workspace/secrets/key
		allow deny ~/.chela/cache/spill/1/out.txt`
	for _, mode := range protocol.Modes() {
		f.expectPaths(p, in(mode), closed)
	}
	f.expectPaths(p, in(protocol.WorkspaceWrite), `
		allow allow sub/new.go
		allow allow .env.example
		allow allow .envrc
		allow allow venv/.env
		allow allow .github/workflows/ci.yml
		allow allow .git/info/exclude
		allow allow ~/.chela/workspace/scratch/draft.md
		allow deny .git/hooks/pre-commit
		allow deny .git/config
		allow deny sub/.GIT/config
		allow deny .chela/hooks.json
		ask ask ../project-two/file
		ask ask /etc/hosts`)
	f.expectPaths(p, in(protocol.ReadOnly), "allow deny sub/file.txt\nask deny ../other")
	f.expectPaths(p, in(protocol.AskFirst), "allow ask sub/file.txt")
	f.expectPaths(p, in(protocol.FullAccess), "allow allow ../other\nallow allow .git/hooks/pre-commit")
	f.expectPaths(p, Situation{Temp: f.path("~/tmp")}, "allow allow ~/tmp/x")

	if !p.Hidden(f.path("sub/.env")) || p.Hidden(f.path("sub/file.txt")) || p.Hidden(f.path("~/.chela/commands/x.md")) {
		t.Error("Hidden disagrees with Decide")
	}
	paths := p.Paths()
	if !slices.Contains(paths.Closed, f.path("~/.ssh")) || !slices.Contains(paths.Frozen, f.path(".chela")) || !slices.Contains(paths.Write, f.path(".")) {
		t.Errorf("the sandbox would differ: %+v", paths)
	}
}

func TestThePrivateWorkspaceIsOpenButForItsSecrets(t *testing.T) {
	f := newFixture(t)
	f.places.Workspace, f.places.Root = f.places.Home.Path("workspace"), f.places.Home.Path("workspace")
	f.expectPaths(f.load(""), in(protocol.WorkspaceWrite), "allow allow notes.md\ndeny deny secrets/a\ndeny deny ../config.yaml\nallow deny .git/config")
}

func TestPathRulesMeanWhatTheShellMeans(t *testing.T) {
	f := newFixture(t)
	f.write("~/private/a/diary", "")
	f.link("~/shortcut", "~/private")
	for _, rule := range []string{"~/private/**", "~/private", "~/private/", "~/private/*", "$HOME/private/**", "${HOME}/private/**",
		f.path("~/private") + "/**", "../private/**", "~/shortcut/**", "~/project/../private/**", "**/private/**", "private"} {
		p := f.load("filesystem:\n  deny: ['" + rule + "']")
		if !p.Hidden(f.path("~/private/a/diary")) || p.Hidden(f.path("~/privateer")) || len(p.Paths().Deny) == 0 {
			t.Errorf("%s does not close exactly ~/private", rule)
		}
	}
	f.link("escape", "~")
	f.write(".env", "K=0")
	f.expectPaths(f.load(`
filesystem: {allow: ["~/**", "escape", ".env.test"], deny: ["*.pem", "app/[id]/key", "workspace/drafts/**"], outside_workspace: deny}
file_edits: {always_block: ["migrations/**"], ask: ["*.yml"], always_allow: ["migrations/**", "ci.yml"]}
sandbox: {read: ["/opt/data", "~/.kube/config"]}
`), in(protocol.WorkspaceWrite), `
		allow allow ~/notes/a.md
		deny deny ~/.ssh/id_rsa
		allow deny ~/.kube/config
		allow allow .env.test
		deny deny .env
		deny deny sub/deep/server.pem
		deny deny app/[id]/key
		deny deny ~/.chela/workspace/drafts/a
		allow deny migrations/1.sql
		allow ask ci.yml
		allow deny /opt/data/x
		deny deny /etc/hosts`)
}

func TestAPathGrantOpensNoMoreThanItsFolder(t *testing.T) {
	f := newFixture(t)
	p, s := f.load(""), in(protocol.WorkspaceWrite)
	for _, name := range []string{"~/note.txt", "~/docs [old]/a.txt"} {
		s.Grants = append(s.Grants, p.Decide(s, Action{Kind: Read, Target: f.path(name)}).Grants...)
	}
	for name, want := range map[string]Effect{"~/note.txt": Allow, "~/docs [old]/b.txt": Allow, "~/other.txt": Ask, "~/docs o/a.txt": Ask} {
		if d := p.Decide(s, Action{Kind: Read, Target: f.path(name)}); d.Effect != want {
			t.Errorf("%s: %+v", name, d)
		}
	}
	f.expectPaths(p, s, "allow ask ~/note.txt")
}

func TestWebHostsAndTools(t *testing.T) {
	f := newFixture(t)
	for rules, cases := range map[string]string{
		"": "ask navigate a.test:443, ask private_address localhost:3000, allow search q, allow interact a.test:443, ask connect a.test:443, " +
			"ask open_env /p, allow builtin_tool shell, ask external_tool mcp__x__y",
		`browser: {hosts: ["*.docs.test", "https://Go.test/", "localhost:3000"]}`: "allow navigate a.docs.test:443, ask private_address a.docs.test:443, " +
			"allow navigate go.test.:8443, ask navigate go.test.evil.test:443, allow private_address 127.0.0.1:3000, ask navigate localhost:3001, ask connect go.test:443",
		"browser: {navigate: always_allow, search: deny, interact: ask}": "allow navigate a.test:443, ask private_address 10.0.0.1:80, deny search q, ask interact a.test:443",
		"browser: {enabled: false, hosts: [a.test]}":                     "deny navigate a.test:443, deny search q",
		"sandbox: {hosts: ['a.test:443', '[::1]:5432'], env_files: [/p]}": "allow connect a.test:443, ask connect a.test:22, allow connect localhost:5432, " +
			"allow open_env /p, ask open_env /q",
		`tools: {always_allow: ["mcp__gh__*"], ask: [memory], always_block: ["*delete*"]}`: "allow external_tool mcp__gh__get, " +
			"deny external_tool mcp__gh__delete_repo, deny builtin_tool delete_file, ask builtin_tool memory",
	} {
		p := f.load(rules)
		for one := range strings.SplitSeq(cases, ", ") {
			fields, s := strings.Fields(one), in(protocol.WorkspaceWrite)
			action := Action{Kind: Kind(fields[1]), Target: fields[2]}
			d := p.Decide(s, action)
			if string(d.Effect) != fields[0] {
				t.Errorf("%s with %s: %+v", one, rules, d)
			}
			if s.Grants = d.Grants; d.Grants != nil && p.Decide(s, action).Effect != Allow {
				t.Errorf("%s: %v does not allow it", one, d.Grants)
			}
		}
	}
}

func TestABrokenFileNamesItsLineAndAnInertRuleWarns(t *testing.T) {
	f := newFixture(t)
	for text, want := range map[string]string{
		"mode: ask\nterminl: {}":                    `did you mean "terminal"`,
		"# x\nmode: readonyl":                       `"readonyl" is not a choice; choose from read-only`,
		"filesystem:\n  deny: ['a[']":               "not closed",
		"filesystem:\n  deny: [$UNSET/x]":           "UNSET is not set",
		"terminal:\n  default: never":               "choose from",
		"filesystem:\n  workspace_root: ~/not-here": "not a folder",
	} {
		f.write("~/.chela/"+FileName, text)
		_, err := Load(f.places, f.env, false, nil)
		if problem, ok := errors.AsType[*config.Error](err); !ok || problem.Line != 2 || !strings.Contains(problem.Message, want) {
			t.Errorf("%q: %v", text, err)
		}
	}
	p := f.load("\uFEFFmode: Read_Only\r\nterminal:\r\n  always_allow: ['ls | wc']\r\n  always_block: make\r\ntools: {ask: ['Bash(ls)']}\r\n")
	if len(p.Warnings) != 2 || !strings.Contains(p.Warnings[0], ":3") || p.File.Mode != protocol.ReadOnly || p.Decide(in(""), run("make")).Effect != Deny {
		t.Errorf("%q, mode %s", p.Warnings, p.File.Mode)
	}
	_, examples, _ := strings.Cut(Template().Text, "#\n")
	if p := f.load(strings.ReplaceAll("\n"+examples, "\n# ", "\n")); len(p.Warnings) > 0 || len(p.File.Sandbox.Env) != 1 {
		t.Errorf("the template's examples: %q", p.Warnings)
	}
}

func TestAProjectsRulesWaitForTrustAndOnlyAdd(t *testing.T) {
	f := newFixture(t)
	f.places.Project = f.path(".chela")
	f.write(".chela/"+FileName, "mode: full-access\nterminal: {always_allow: [make], always_block: [id]}")
	if p := f.load("terminal: {always_block: [make]}"); p.File.Mode != protocol.WorkspaceWrite {
		t.Error("an untrusted project set the mode")
	}
	p, err := Load(f.places, f.env, true, []string{"~/lib"})
	if err != nil || p.File.Mode != protocol.FullAccess {
		t.Fatal(err)
	}
	expect(t, p, in(protocol.WorkspaceWrite), "deny make\ndeny id\nallow rm -rf ~/lib/build")

	if err := os.Mkdir(f.path("~/work"), 0o755); err != nil {
		t.Fatal(err)
	}
	f.write("~/.chela/"+FileName, "filesystem: {workspace_root: ~/work}")
	if p, err = Load(f.places, f.env, true, nil); err != nil || filepath.Base(p.Places.Workspace) != "work" || p.File.Mode != protocol.WorkspaceWrite {
		t.Errorf("workspace_root: %v, %+v", err, p)
	}
}

func TestRulesThatLetFileToolsWriteUnasked(t *testing.T) {
	f := newFixture(t)
	f.expectPaths(f.load("file_edits: {always_allow: [docs]}"), in(protocol.AskFirst), "allow allow docs/a.md\nallow ask main.go")
	f.expectPaths(f.load("filesystem: {outside_workspace: allow}"), in(protocol.WorkspaceWrite), "allow allow ~/notes\ndeny deny ~/.ssh/id")
	f.expectPaths(f.load("sandbox: {write: [~/builds]}"), in(protocol.WorkspaceWrite), "allow allow ~/builds/a")
}

func TestWorkspaceRootStartsAtTheHomeAndOnlyTheHomeSetsIt(t *testing.T) {
	f := newFixture(t)
	f.write("~/.chela/desk/a", "")
	if got := f.load("filesystem: {workspace_root: desk}").Places.Workspace; got != f.path("~/.chela/desk") {
		t.Errorf("the workspace is %s, want desk in chela's home", got)
	}
	f.load("")
	f.places.Project = f.path(".chela")
	f.write(".chela/"+FileName, "filesystem: {workspace_root: ~/.chela/desk}")
	if p, err := Load(f.places, f.env, true, nil); err == nil && p.Places.Workspace != f.places.Workspace {
		t.Errorf("a project moved the workspace to %s", p.Places.Workspace)
	}
}
