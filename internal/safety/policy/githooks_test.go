package policy

import (
	"slices"
	"strings"
	"testing"

	"chela/internal/protocol"
)

func TestScriptsThatGitRunsMayNotBeChanged(t *testing.T) {
	f := newFixture(t)
	f.git("init", "-q")
	f.git("config", "core.hooksPath", "tools/hooks")
	f.write(".git/hooks/README", "")
	f.link(".git/hooks/pre-push", "scripts/check.sh")
	p := f.load("")
	for name, want := range map[string]Effect{
		".githooks/pre-commit": Deny, ".git-hooks/pre-commit": Deny,
		".husky/pre-commit": Deny, "web/.husky/pre-push": Deny, ".lefthook/pre-commit/a.sh": Deny,
		"tools/hooks/pre-commit": Deny, "scripts/check.sh": Deny, "scripts/build.sh": Allow, "src/hooks/use.ts": Allow,
	} {
		if d := p.Decide(in(protocol.WorkspaceWrite), Action{Kind: Write, Target: f.path(name)}); d.Effect != want {
			t.Errorf("%s: %+v, want %s", name, d, want)
		}
	}
}

func TestTheSandboxFreezesAHookManagersFolderUnlessARuleNamesIt(t *testing.T) {
	f := newFixture(t)
	f.write(".husky/pre-commit", "")
	for rules, want := range map[string]bool{"": true, "sandbox: {write: [~/project]}": true, "sandbox: {write: [.husky]}": false} {
		if got := slices.Contains(f.load(rules).Paths().Frozen, f.path(".husky")); got != want {
			t.Errorf("with %q: frozen is %v, want %v", rules, got, want)
		}
	}
}

func TestFilesThatRunByThemselvesAreNamed(t *testing.T) {
	wanted := []string{".envrc", "api/.envrc", ".vscode/tasks.json", ".pre-commit-config.yaml", "lefthook.yml", ".github/workflows/ci.yml", "Jenkinsfile"}
	notice := SelfRunningNotice(append([]string{"main.go", ".github/README.md", "node_modules/x/.travis.yml"}, wanted...))
	if !strings.HasSuffix(notice, ": "+strings.Join(wanted, ", ")) {
		t.Errorf("got %q, want exactly %q", notice, wanted)
	}
	if notice := SelfRunningNotice([]string{"main.go"}); notice != "" {
		t.Errorf("got %q for ordinary work, want nothing", notice)
	}
}

func TestGoingToACommitWithOtherHooksAsksEachTime(t *testing.T) {
	f := newFixture(t)
	f.write(".husky/pre-commit", "one")
	f.git("init", "-q", "-b", "old")
	f.git("add", "-A")
	f.git("commit", "-qm", "first")
	f.git("checkout", "-qb", "new")
	f.write(".husky/pre-commit", "two")
	f.git("commit", "-qam", "second")
	f.git("branch", "same")
	p := f.load("")
	expect(t, p, in(protocol.WorkspaceWrite), `
		ask-outside git switch old
		ask-outside git checkout -
		ask-outside git checkout -b topic old
		ask-outside git reset --hard old
		ask-outside git cherry-pick same
		ask-outside git revert --no-edit old..new
		allow git reset old
		allow git reset --hard
		allow git stash
		allow git switch same
		allow git checkout -b topic
		allow git checkout old -- sub/file.txt
		allow git merge old`)
	if d := p.Decide(in(protocol.WorkspaceWrite), run("git switch old")); d.Grants != nil {
		t.Errorf("offers %v, want no rule", d.Grants)
	}
}

func TestStashingAChangedHookAsks(t *testing.T) {
	f := newFixture(t)
	f.write(".husky/pre-commit", "one")
	f.git("init", "-q")
	f.git("add", "-A")
	f.git("commit", "-qm", "first")
	f.write(".husky/pre-commit", "two")
	p := f.load("")
	expect(t, p, in(protocol.WorkspaceWrite), `
		ask-outside git stash
		ask-outside git stash push -m later
		ask-outside git restore .
		allow git stash push main.go
		allow git stash list`)
	f.git("stash", "-q")
	expect(t, p, in(protocol.WorkspaceWrite), "ask-outside git stash pop\nask-outside git stash apply 0\nallow git stash")
}
