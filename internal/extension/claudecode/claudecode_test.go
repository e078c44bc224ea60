package claudecode

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/safety/policy"
	"chela/internal/system/config"
)

// newPlaces makes a home and a project with files, whose names start at the project or at ~.
func newPlaces(t *testing.T, files map[string]string) config.Places {
	user, _ := filepath.EvalSymlinks(t.TempDir())
	dir := filepath.Join(user, "project")
	places := config.Places{Home: config.Home(filepath.Join(user, ".chela")), UserHome: user, Workspace: dir, Root: dir}
	for name, text := range files {
		path := places.Abs(name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return places
}

func restricted(t *testing.T, files map[string]string) *policy.Policy {
	rules, err := policy.Load(newPlaces(t, files), nil, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	Restrict(rules, nil)
	return rules
}

func TestDenyAndAskRulesHoldWithoutTrust(t *testing.T) {
	rules := restricted(t, map[string]string{
		"~/.claude/settings.json":     `{"permissions": {"deny": ["Bash(terraform apply:*)", "Read(~/diary/**)", "mcp__mail", "WebSearch"], "allow": ["Bash(git push:*)"]}}`,
		".claude/settings.json":       "\uFEFF" + `{"permissions": {"deny": ["Read(secrets/**)", "Read(./node_modules/**)", "Edit(/migrations/**)", "WebFetch(domain:*.example.com)"],},}`,
		".claude/settings.local.json": `{"permissions": {"ask": ["Bash (make\u00a0deploy)", "Write(*.sql)", "Read(./notes.md)"]}}`,
		"notes.md":                    "",
	})
	for _, c := range []struct {
		kind   policy.Kind
		target string
		want   policy.Effect
	}{
		{policy.Command, "cd infra && terraform apply -auto-approve", policy.Deny},
		{policy.Command, "terraform plan", policy.Allow},
		{policy.Command, "make deploy", policy.Ask},
		{policy.Command, "git push", policy.Ask},
		{policy.Command, "cat secrets/a", policy.Deny},
		{policy.Command, "cat notes.md", policy.Ask},
		{policy.Command, "cat node_modules/x/index.js", policy.Deny},
		{policy.Command, "node node_modules/x/index.js", policy.Allow},
		{policy.Read, "~/diary/today", policy.Deny},
		{policy.Read, "api/secrets/a", policy.Deny},
		{policy.Read, "node_modules/x/index.js", policy.Deny},
		{policy.Read, "notes.md", policy.Ask},
		{policy.Read, "migrations/1.go", policy.Allow},
		{policy.Write, "migrations/1.go", policy.Deny},
		{policy.Write, "db/seed.sql", policy.Ask},
		{policy.Write, ".claude/settings.local.json", policy.Deny},
		{policy.Navigate, "api.example.com:443", policy.Deny},
		{policy.ExternalTool, "mcp__mail__send", policy.Deny},
		{policy.BuiltinTool, "web_search", policy.Deny},
	} {
		action := policy.Action{Kind: c.kind, Target: c.target}
		if c.kind == policy.Read || c.kind == policy.Write {
			action.Target = rules.Places.Abs(c.target)
		}
		if d := rules.Decide(policy.Situation{Sandboxed: func() bool { return true }}, action); d.Effect != c.want {
			t.Errorf("%s %s: got %+v, want %s", c.kind, c.target, d, c.want)
		}
	}
}

func TestTheSandboxHidesDeniedSecretsButNotWhatBuildsNeed(t *testing.T) {
	rules := restricted(t, map[string]string{".claude/settings.json": `{"permissions": {"deny": ["Read(./secrets/**)", "Read(./node_modules/**)"]}}`})
	if got, want := rules.Paths().Deny, []string{filepath.ToSlash(rules.Places.Abs("secrets"))}; !slices.Equal(got, want) {
		t.Errorf("closed to commands: %q, want %q", got, want)
	}
}

func TestEnvFilesAndLogsStayOpenToBuilds(t *testing.T) {
	rules := restricted(t, map[string]string{".claude/settings.json": `{"permissions": {"deny": ["Read(./dist/**)", "Read(./yarn.lock)", "Read(*.log)", "Read(./.env.test)"]}}`})
	if closed := rules.Paths().Deny; len(closed) > 0 {
		t.Errorf("closed to commands: %q, want none", closed)
	}
}

func TestARuleThatCannotBeFollowedIsAWarning(t *testing.T) {
	rules := restricted(t, map[string]string{".claude/settings.json": `{"permissions": {"deny": ["Agent(Explore)", "Bash(run_in_background:true)", "Read([)"]}}`})
	if len(rules.Warnings) != 3 {
		t.Errorf("got %q, want a warning for each rule", rules.Warnings)
	}
}

func TestClaudeRulesCanBeSwitchedOff(t *testing.T) {
	rules := restricted(t, map[string]string{"~/.chela/permissions.yaml": "claude_rules: false", ".claude/settings.json": `{"permissions": {"deny": ["Grep"]}}`})
	if d := rules.Decide(policy.Situation{}, policy.Action{Kind: policy.BuiltinTool, Target: "grep"}); d.Effect != policy.Allow {
		t.Errorf("got %+v, want grep allowed", d)
	}
}

func TestWhatIsPassedOverIsNamedWithoutItsValues(t *testing.T) {
	places := newPlaces(t, map[string]string{
		".claude/settings.json": `{"env": {"K": "private"}, "hooks": {"Stop": []}, "permissions": {"allow": ["Bash"], "deny": ["Grep"], "additionalDirectories": []}}`,
		"~/.claude.json":        `{"mcpServers": {"tracker": {"command": "private"}}}`,
		".cursorrules":          "private",
	})
	got := strings.Join(PassedOver(places, nil), "\n")
	for _, want := range []string{"not used: env, permissions.allow\n", "tracker", ".cursorrules"} {
		if !strings.Contains(got, want) || strings.Contains(got, ": private") {
			t.Errorf("got %q, want %q and no value", got, want)
		}
	}
}

func TestToolNamesTranslateBothWays(t *testing.T) {
	got := []string{ToolName("Bash(git add:*)"), ToolName("MultiEdit"), Name("shell"), Name("mcp__a__b")}
	if want := []string{"shell", "edit_file", "Bash", "mcp__a__b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestImportsAreFoundOutsideCode(t *testing.T) {
	text := "@first.md\nSee\u00a0@README, (@docs/a.md#top) and @My\\ Notes.md.\nNot me@example.com, `@span`, <!-- @comment -->\n````\n```\n@fenced\n````\n- @~/last.md"
	if got, want := Imports(text), []string{"first.md", "README", "docs/a.md", "My Notes.md", "~/last.md"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRulePathsAsPeopleWriteThem(t *testing.T) {
	for _, field := range []string{"src/**/*.{ts,tsx}", `"lib/**", "src/**"`, "\r\n  - \"src/**/*.tsx\"", "[./src/]", "**/*.tsx", "\n  - **/*.tsx"} {
		patterns := RulePaths("---\npaths: " + field + "\n---\nrule")
		if !MatchesRulePath(patterns, "src/ui/a.tsx") || MatchesRulePath(patterns, "main.go") {
			t.Errorf("%q gives %q, want it to match src/ui/a.tsx alone", field, patterns)
		}
	}
}
