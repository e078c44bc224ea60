package delegate

import (
	"slices"
	"testing"

	"chela/internal/protocol"
)

func define(t *testing.T, fields string) Definition {
	t.Helper()
	d, err := parse("Helper.md", "---\ndescription: Helps.\n"+fields+"\n---\nYou help.")
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestADefinitionPicksItsTools(t *testing.T) {
	all := []string{"read_file", "write_file", "move_file", "delete_file", "shell", "job", "browser_click", "mcp__github__search"}
	for fields, want := range map[string][]string{
		"":                                   all,
		"tools: []":                          {},
		"tools: Read, Bash(git:*)":           {"read_file", "shell", "job"},
		"tools: [mcp__github, browser_*]":    {"browser_click", "mcp__github__search"},
		"disallowedTools: Write, Bash":       {"read_file", "browser_click", "mcp__github__search"},
		"tools: Read\ndisallowedTools: Read": {},
	} {
		d := define(t, fields)
		if got := slices.DeleteFunc(slices.Clone(all), func(tool string) bool { return !d.Offers(tool) }); !slices.Equal(got, want) {
			t.Errorf("%q offers %q, want %q", fields, got, want)
		}
	}
}

func TestClaudeCodesFieldsOnlyNarrow(t *testing.T) {
	d := define(t, "permissionMode: plan\nisolation: worktree\nmaxTurns: 3\nmodel: inherit")
	if d.Name != "helper" || d.Mode != protocol.ReadOnly || !d.Worktree || d.MaxSteps != 3 || d.Model != "" {
		t.Errorf("%+v", d)
	}
	if d := define(t, "permissionMode: bypassPermissions"); d.Mode != "" {
		t.Errorf("got the mode %q, want the parent's", d.Mode)
	}
}

func TestAnAgentIsFoundInAnyLetterCase(t *testing.T) {
	definitions := []Definition{{Name: General}, {Name: "MyKit:check"}, {Name: "MyKit:lint"}, {Name: "other:lint"}}
	for name, want := range map[string]string{"": General, "MyKit:lint": "MyKit:lint", "Check": "MyKit:check", "lint": ""} {
		if d, _ := Find(definitions, name); d.Name != want {
			t.Errorf("%q found %q, want %q", name, d.Name, want)
		}
	}
}
