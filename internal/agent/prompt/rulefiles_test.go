package prompt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/protocol"
)

// rulesInput has its user's home around the repository.
func rulesInput(t *testing.T, files map[string]string) Input {
	in := input(t, files)
	in.Places.UserHome = filepath.Dir(in.Places.Root)
	return in
}

func TestASwitchersFilesLoadOnceEachAndInOrder(t *testing.T) {
	p, warnings := build(rulesInput(t, map[string]string{
		".claude/CLAUDE.md":             "RULE-A @~/style.md",
		"style.md":                      "RULE-B",
		".claude/rules/mine.md":         "RULE-C",
		"repo/AGENTS.md":                "RULE-D",
		"repo/CLAUDE.md":                "@AGENTS.md\nRULE-E, see @docs/more.md and @types/node.",
		"repo/docs/more.md":             "RULE-F @../CLAUDE.md",
		"repo/.claude/CLAUDE.md":        "RULE-G",
		"repo/CLAUDE.local.md":          "RULE-H @~/.claude/extra.md",
		".claude/extra.md":              "RULE-I",
		"repo/.claude/rules/go/test.md": "RULE-J",
		"repo/.claude/rules/web.md":     "---\npaths: web/**\n---\nRULE-scoped",
		"repo/app/AGENTS.md":            "RULE-overridden",
		"repo/app/AGENTS.override.md":   "RULE-K",
		"repo/app/CLAUDE.md":            "RULE-K",
	}))
	var got string
	for _, rest := range strings.Split(p.System(), "RULE-")[1:] {
		got += rest[:1]
	}
	if got != "ABCDEFGHIJK" || warnings != "" {
		t.Errorf("loaded %s with warnings %q, want ABCDEFGHIJK and none", got, warnings)
	}
}

func TestAProjectImportsOnlyWhatThePermissionsOpen(t *testing.T) {
	in := rulesInput(t, map[string]string{
		"repo/CLAUDE.md": "@../diary.md @out/diary.md @closed.txt @../shared.md @gone.md", "repo/app/x": "",
		"diary.md": "private one", "repo/closed.txt": "private two", "shared.md": "shared rule",
	})
	if err := os.Symlink("..", filepath.Join(in.Places.Root, "out")); err != nil {
		t.Fatal(err)
	}
	in.Hidden = func(path string) bool { return filepath.Base(path) == "closed.txt" }
	in.Readable = func(path string) bool { return filepath.Base(path) == "shared.md" }
	p, warnings := build(in)
	holds(t, p.System(), "shared rule", "!private one", "!private two")
	holds(t, warnings, "outside the project", "permissions forbid", "gone.md, which does not exist")
}

func TestARuleWithPathsArrivesOnceWhenSuchAFileIsTouched(t *testing.T) {
	in := rulesInput(t, map[string]string{
		"repo/.claude/rules/api.md": "---\npaths: [\"app/**/*.go\"]\n---\nscoped rule @always.md", "repo/.claude/rules/always.md": "standing rule", "repo/app/x": "",
	})
	if note, _ := Nested(in, nil, filepath.Join(in.Places.Workspace, "a.py")); note != nil {
		t.Errorf("for another file: got %q, want no note", note.Text())
	}
	file := filepath.Join(in.Places.Workspace, "a.go")
	note, _ := Nested(in, nil, file)
	holds(t, note.Text(), "scoped rule", "!standing rule")
	if again, _ := Nested(in, []protocol.Entry{{Message: note}}, file); again != nil {
		t.Errorf("the second time: got %q, want no note", again.Text())
	}
}

func TestAPageAboutAgentsIsNotTakenForRules(t *testing.T) {
	in := rulesInput(t, map[string]string{"repo/agents.md": "root rule", "repo/app/docs/agents.md": "a page"})
	if _, err := os.Stat(filepath.Join(in.Places.Root, "AGENTS.md")); err == nil {
		t.Skip("this file system ignores letter case")
	}
	p, _ := build(in)
	holds(t, p.System(), "root rule")
	if note, _ := Nested(in, nil, filepath.Join(in.Places.Workspace, "docs", "cost.md")); note != nil {
		t.Errorf("got %q, want no note", note.Text())
	}
}
