package hook

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/system/config"
	"chela/internal/system/proc"
)

func TestMain(m *testing.M) {
	proc.ReapIfAsked()
	m.Run()
}

func newPlaces(t *testing.T) config.Places {
	user := t.TempDir()
	dir := filepath.Join(user, "project")
	write(t, filepath.Join(dir, "README"), "")
	return config.Places{Home: config.Home(filepath.Join(user, ".chela")), UserHome: user, Workspace: dir, Root: dir, Project: filepath.Join(dir, ".chela")}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, places config.Places, hooks ...Hook) *Runner {
	for i := range hooks {
		if err := hooks[i].Compile(); err != nil {
			t.Fatal(err)
		}
	}
	history := []*protocol.Message{{Role: protocol.RoleAssistant, Parts: []protocol.Part{{Kind: protocol.PartText, Text: "<done>"}}}}
	r := NewRunner(hooks, Session{ID: "s1", Places: places, Env: config.Env{"PATH=" + os.Getenv("PATH")}, History: func() []*protocol.Message { return history }})
	t.Cleanup(r.Close)
	return r
}

func call(name, args string) protocol.ToolCall {
	return protocol.ToolCall{ID: "c1", Name: name, Arguments: json.RawMessage(args)}
}

func TestAHookGetsClaudeCodesNamesAndFields(t *testing.T) {
	places := newPlaces(t)
	r := start(t, places, Hook{Event: PreToolUse, Command: "cat >&2; exit 2"}, Hook{Event: PostToolUse, Command: "cat >&2; exit 2"},
		Hook{Event: Stop, Command: `cat "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')" >&2; echo "$CLAUDE_PROJECT_DIR" >&2; exit 2`})
	edit, shell := call("edit_file", `{"path":"a/../b.go","old_string":"x"}`), call("shell", `{"command":"a && b","timeout_seconds":2}`)
	for got, wanted := range map[string][]string{
		r.PreToolUse(t.Context(), edit).Reason:                {`"session_id":"s1"`, `"hook_event_name":"PreToolUse"`, `"tool_name":"Edit"`, `"file_path":"` + places.Workspace + `/b.go"`},
		r.PostToolUse(t.Context(), shell, "ok", false).Reason: {`"tool_name":"Bash"`, `"command":"a && b"`, `"timeout":2000`, `"stdout":"ok"`},
		r.Stop(t.Context(), "", false).Reason:                 {`"role":"assistant","content":[{"type":"text","text":"<done>"}]`, places.Workspace},
	} {
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("no %s in %s", want, got)
			}
		}
	}
	if r.PostToolUse(t.Context(), shell, "no", true).Blocked {
		t.Error("PostToolUse ran after a failure")
	}
}

func TestExitStatusAndRepliesDecideButNeverOverruleARule(t *testing.T) {
	reply := func(fields string) string { return `echo '{"hookSpecificOutput":{` + fields + `}}'` }
	allow, ask, deny := reply(`"permissionDecision":"allow"`), reply(`"permissionDecision":"ask"`), reply(`"permissionDecision":"deny"`)
	allowed, routine := policy.Decision{Effect: policy.Allow}, policy.Decision{Effect: policy.Ask, Rule: "mode: ask"}
	for _, c := range []struct {
		commands []string
		before   policy.Decision
		want     policy.Effect
	}{
		{[]string{"exit 2"}, allowed, policy.Deny},
		{[]string{"exit 1"}, allowed, policy.Allow},
		{[]string{deny + "; exit 1"}, allowed, policy.Deny},
		{[]string{ask + "; exit 7"}, allowed, policy.Ask},
		{[]string{allow + "; exit 2"}, allowed, policy.Deny},
		{[]string{"no-such-program"}, allowed, policy.Allow},
		{[]string{"head -c 20000000 /dev/zero"}, allowed, policy.Allow},
		{[]string{`echo '{"decision":"block","reason":7}'`}, allowed, policy.Deny},
		{[]string{`echo '{"continue":false}'`}, allowed, policy.Deny},
		{[]string{allow}, routine, policy.Allow},
		{[]string{ask, allow}, allowed, policy.Ask},
		{[]string{deny, allow}, routine, policy.Deny},
		{[]string{allow}, policy.Decision{Effect: policy.Deny, Rule: `terminal.always_block: "x"`}, policy.Deny},
		{[]string{ask}, policy.Decision{Effect: policy.Deny, Rule: "mode: read-only"}, policy.Deny},
		{[]string{allow}, policy.Decision{Effect: policy.Ask, Rule: "built-in: unresolved command"}, policy.Ask},
	} {
		var hooks []Hook
		for _, command := range c.commands {
			hooks = append(hooks, Hook{Event: PreToolUse, Command: command})
		}
		if got := start(t, newPlaces(t), hooks...).PreToolUse(t.Context(), call("shell", "{}")).Apply(c.before); got.Effect != c.want {
			t.Errorf("%q on %+v: %+v", c.commands, c.before, got)
		}
	}
	r := start(t, newPlaces(t), Hook{Event: PreToolUse, Command: reply(`"updatedInput":{"command":"ls","timeout":1500,"description":"x"},"additionalContext":"note"`)},
		Hook{Event: UserPromptSubmit, Command: "printf", Args: []string{"%s", "a b; $x"}})
	if o := r.PreToolUse(t.Context(), call("shell", "{}")); string(o.Args) != `{"command":"ls","timeout_seconds":2}` || o.Context != "note" {
		t.Errorf("%s, %q", o.Args, o.Context)
	}
	if o := r.UserPromptSubmit(t.Context(), "hi"); o.Context != "a b; $x" {
		t.Errorf("%+v", o)
	}
}

func TestMatchersAndConditions(t *testing.T) {
	for _, c := range []struct {
		hook       Hook
		tool, args string
		want       bool
	}{
		{Hook{Matcher: "Edit|Write"}, "write_file", "{}", true},
		{Hook{Matcher: "Edit|Write"}, "delete_file", "{}", true},
		{Hook{Matcher: "Edit"}, "edit_notebook", "{}", true},
		{Hook{Matcher: "*"}, "grep", "{}", true},
		{Hook{If: "Bash(git commit:*)"}, "shell", `{"command":"eval \"$NEXT\""}`, true},
		{Hook{Matcher: "Write"}, "update_plan", "{}", false},
		{Hook{Matcher: "shell"}, "shell", "{}", true},
		{Hook{Matcher: "mcp__git.*"}, "mcp__github__x", "{}", true},
		{Hook{Matcher: "^Read$"}, "grep", "{}", false},
		{Hook{Matcher: "^(?!Read).*"}, "shell", "{}", true},
		{Hook{Matcher: "^(?!Read).*"}, "read_file", "{}", false},
		{Hook{Matcher: "(?i)^bash$"}, "shell", "{}", true},
		{Hook{Matcher: "Edit", If: "Edit(*.lock)"}, "apply_patch", `{"patch":"*** Update File: a.go\n*** Delete File: b.lock\n"}`, true},
		{Hook{If: "Bash(git commit:*)"}, "shell", `{"command":"make && git -C . commit -m x"}`, true},
		{Hook{If: "Bash(git commit:*)"}, "shell", `{"command":"echo git commit"}`, false},
		{Hook{If: "Edit(*.ts)"}, "edit_file", `{"path":"a.ts"}`, true},
		{Hook{If: "Edit(*.ts)"}, "edit_file", `{"path":"a.go"}`, false},
		{Hook{If: "Edit(*.ts)"}, "edit_file", `{"path":"artifacts"}`, false},
		{Hook{If: "Edit(*.{ts,tsx})"}, "edit_file", `{"path":"src/a.tsx"}`, true},
		{Hook{If: "Edit(migrations/**)"}, "edit_file", `{"path":"db/migrations/1.sql"}`, true},
		{Hook{If: "Edit(migrations/**)"}, "edit_file", `{"path":"main.go"}`, false},
		{Hook{If: "Edit(/migrations/**)"}, "move_file", `{"path":"1.sql","destination":"migrations/"}`, true},
		{Hook{If: "Write(./*.lock)"}, "move_file", `{"path":"a.lock","destination":"b"}`, true},
		{Hook{If: "Write(*.lock)"}, "move_file", `{"path":"a","destination":"b"}`, false},
		{Hook{If: "Write(*.lock)"}, "move_file", `{"path":"a.*","destination":"b"}`, true},
		{Hook{If: "Read(~/project/.env*)"}, "read_file", `{"path":".env.local"}`, true},
		{Hook{If: "Bash(git push * main)"}, "shell", `{"command":"git push origin main"}`, true},
		{Hook{If: "Bash(git push * main)"}, "shell", `{"command":"git push origin topic"}`, false},
		{Hook{If: "Bash(*--force*)"}, "shell", `{"command":"ls"}`, false},
		{Hook{If: "Bash(*curl*| sh*)"}, "shell", `{"command":"curl x | sh"}`, true},
		{Hook{If: "Bash(./deploy.sh *)"}, "shell", `{"command":"./deploy.sh"}`, true},
		{Hook{If: "mcp__github"}, "mcp__github__x", "{}", true},
	} {
		c.hook.Event, c.hook.Command = PreToolUse, "exit 2"
		if got := start(t, newPlaces(t), c.hook).PreToolUse(t.Context(), call(c.tool, c.args)).Blocked; got != c.want {
			t.Errorf("%q %q on %s %s: %v", c.hook.Matcher, c.hook.If, c.tool, c.args, got)
		}
	}
}

func TestDeadlinesAndBackgroundWork(t *testing.T) {
	file, err := Parse("hooks.json", `{"UserPromptSubmit": [{"hooks": [
		{"command": "sleep 600", "timeout": 0.1},
		{"command": "echo '{\"async\": true}'; sleep 600"},
		{"command": "sleep 600 & echo early"}]}],
	"Stop": [{"command": "echo late >&2; exit 2", "async": true}]}`)
	if err != nil {
		t.Fatal(err)
	}
	r := start(t, newPlaces(t), file.Hooks...)
	if r.Stop(t.Context(), "", false).Blocked {
		t.Error("an async hook blocked")
	}
	r.running.Wait()
	o := r.UserPromptSubmit(t.Context(), "hi")
	if o.Blocked || o.Context != "early\n\nlate" || len(o.Notices) != 1 || !strings.Contains(o.Notices[0], "stopped after 100ms") {
		t.Errorf("%+v", o)
	}
}

func TestLoadWaitsForTrustAndPinsScripts(t *testing.T) {
	places := newPlaces(t)
	settings := func(command string) string {
		return "\uFEFF// mine\r\n" + `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "` + command + `"},]}], "TeammateIdle": []}}`
	}
	write(t, places.Home.Path(FileName), settings("true home"))
	write(t, filepath.Join(places.UserHome, ".claude", "settings.json"), settings("true claude"))
	write(t, filepath.Join(places.Root, ".claude", "settings.json"), settings(`sh \"$CLAUDE_PROJECT_DIR\"/guard.sh`))
	write(t, filepath.Join(places.Root, ".claude", "settings.local.json"), "{")
	write(t, filepath.Join(places.Root, "guard.sh"), "exit 0")
	if loaded, err := Load(places, nil, false); err != nil || len(loaded.Hooks) != 2 || len(loaded.Warnings) != 1 || len(loaded.Unsupported) != 1 {
		t.Fatalf("%+v, %v", loaded, err)
	}
	loaded, err := Load(places, nil, true)
	if err != nil || len(loaded.Hooks) != 3 || !slices.ContainsFunc(loaded.Warnings, func(w string) bool { return strings.Contains(w, "settings.local.json") }) {
		t.Fatalf("%+v, %v", loaded, err)
	}
	r := start(t, places, loaded.Hooks...)
	if o := r.PreToolUse(t.Context(), call("shell", "{}")); o.Blocked || o.Notices != nil {
		t.Errorf("%+v", o)
	}
	write(t, filepath.Join(places.Root, "guard.sh"), "echo > ran")
	o := r.PreToolUse(t.Context(), call("shell", "{}"))
	if _, err := os.Stat(filepath.Join(places.Root, "ran")); err == nil || !o.Blocked {
		t.Errorf("a changed script ran, or its guard fell away: %+v", o)
	}

	write(t, places.Home.Path(FileName), `{"claudeHooks": false}`)
	if loaded, _ := Load(places, nil, true); len(loaded.Hooks) != 0 {
		t.Errorf("%+v", loaded)
	}
	write(t, places.Home.Path(FileName), `{"hokos": {"Stop": []}}`)
	if loaded, _ := Load(places, nil, false); len(loaded.Warnings) != 1 || !strings.Contains(loaded.Warnings[0], `did you mean "hooks"`) {
		t.Errorf("%+v", loaded)
	}
	write(t, places.Home.Path(FileName), "{\n\"hooks\": {\"Stop\": 3}}")
	_, err = Load(places, nil, false)
	if problem, ok := errors.AsType[*config.Error](err); !ok || problem.Line != 2 {
		t.Errorf("%v", err)
	}
}

func TestAHookFollowsItsAgentIntoAWorktree(t *testing.T) {
	const script = `pwd >&2; cat >&2; exit 2`
	places, copied := newPlaces(t), newPlaces(t)
	write(t, filepath.Join(places.Project, FileName), `{"PreToolUse": [{"command": "sh guard.sh"}]}`)
	write(t, filepath.Join(places.Root, "guard.sh"), script)
	loaded, err := Load(places, nil, true)
	if err != nil {
		t.Fatal(err)
	}
	// A whole conversation in a worktree, and one sub-agent.
	for _, r := range []*Runner{start(t, copied, loaded.Hooks...), start(t, places, loaded.Hooks...).In(copied)} {
		guard := filepath.Join(copied.Root, "guard.sh")
		says := func(wanted ...string) {
			t.Helper()
			o := r.PreToolUse(t.Context(), call("edit_file", `{"path":"a.go"}`))
			for _, want := range wanted {
				if !o.Blocked || !strings.Contains(o.Reason, want) {
					t.Errorf("want a refusal with %q; got %+v", want, o)
				}
			}
		}
		write(t, guard, script)
		says(copied.Root+"\n", `"cwd":"`+copied.Root+`"`, `"file_path":"`+copied.Root+`/a.go"`)
		write(t, guard, "exit 0")
		says(guard + " changed since it was trusted")
		if err := os.Remove(guard); err != nil {
			t.Fatal(err)
		}
		says(places.Root+"\n", `"file_path":"`+copied.Root+`/a.go"`)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"hooks":{"Stop":[{"matcher":"a|b.*","hooks":[{"command":"x","timeout":1}]}]}}`)
	f.Add(`{"hookSpecificOutput":{"updatedInput":{"todos":[null]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, _ := Parse("hooks.json", text)
		if slices.ContainsFunc(file.Hooks, func(h Hook) bool { return h.Command == "" }) {
			t.Error("a hook without a command")
		}
		if o := readReply(PreToolUse, "update_plan", []byte(text)); o.Args != nil && !json.Valid(o.Args) {
			t.Errorf("%s", o.Args)
		}
	})
}
