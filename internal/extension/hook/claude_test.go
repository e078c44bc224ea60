package hook

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/system/config"
	"chela/internal/system/manualtest"
)

const guard = `"PreToolUse": [{"hooks": [{"command": "exit 2"}]}]`

func loadClaude(t *testing.T, places config.Places, user, project string) Loaded {
	t.Helper()
	write(t, filepath.Join(places.UserHome, ".claude", "settings.json"), user)
	write(t, filepath.Join(places.Root, ".claude", "settings.json"), project)
	loaded, err := Load(places, nil, true)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestAMistakeInOneHookLeavesTheGuardBesideIt(t *testing.T) {
	for _, mistake := range []string{
		`[{"matcher": "(", "hooks": [{"command": "true"}]}]`, `[{"hooks": [{"type": "command"}]}]`, `[{"hooks": [{"command": ["true"]}]}]`, `3`,
	} {
		loaded := loadClaude(t, newPlaces(t), `{"hooks": {"PostToolUse": `+mistake+`, `+guard+`}}`, "")
		if len(loaded.Hooks) != 1 || loaded.Hooks[0].Event != PreToolUse || len(loaded.Warnings) != 1 {
			t.Errorf("%s: got %+v, want the guard and one warning", mistake, loaded)
		}
	}
}

func TestDisableAllHooksHoldsForAllOfClaudeCodesFiles(t *testing.T) {
	places := newPlaces(t)
	write(t, places.Home.Path(FileName), `{`+guard+`}`)
	loaded := loadClaude(t, places, `{"disableAllHooks": true}`, `{"hooks": {`+guard+`}}`)
	if len(loaded.Hooks) != 1 || loaded.Hooks[0].Borrowed {
		t.Errorf("got %+v, want only chela's own hook", loaded.Hooks)
	}
}

func TestClaudeCodesHooksAreAnnouncedOnceAndAgainWhenTheyChange(t *testing.T) {
	places := newPlaces(t)
	heard := func(command string) string {
		r := start(t, places, Hook{Event: Stop, Command: command, Borrowed: true})
		return strings.Join(r.UserPromptSubmit(t.Context(), "hi").Notices, "")
	}
	first, again, changed := heard("say done"), heard("say done"), heard("say more")
	if !strings.Contains(first, "Stop: say done") || again != "" || !strings.Contains(changed, "say more") {
		t.Errorf("heard %q, then %q, then %q; want the first and the last", first, again, changed)
	}
}

func TestAHookMayRewriteAResult(t *testing.T) {
	for _, shape := range []string{`"clean"`, `{"stdout": "clean", "stderr": ""}`, `{"output": "clean"}`} {
		r := start(t, newPlaces(t), Hook{Event: PostToolUse, Command: `echo '{"hookSpecificOutput": {"updatedToolOutput": ` + shape + `}}'`})
		if got := r.PostToolUse(t.Context(), call("shell", "{}"), "private", false).Output; got == nil || *got != "clean" {
			t.Errorf("%s: got %v, want the text clean", shape, got)
		}
	}
}

func TestAHookMayRefuseACompaction(t *testing.T) {
	r := start(t, newPlaces(t), Hook{Event: PreCompact, Command: "echo not now >&2; exit 2"})
	if o := r.PreCompact(t.Context(), "manual", ""); !o.Blocked || o.Reason != "not now" {
		t.Errorf("got %+v, want a refusal with its reason", o)
	}
}

func TestAStartHookLeavesVariablesForCommands(t *testing.T) {
	r := start(t, newPlaces(t), Hook{Event: SessionStart, Command: `printf '%s\n' 'export A=1' 'declare -x B="$A 2"' 'source x' >> "$CLAUDE_ENV_FILE"`})
	notices := r.SessionStart(t.Context(), "startup").Notices
	if got := r.Variables(); !slices.Equal(got, config.Env{"A=1", "B=1 2"}) {
		t.Errorf("got %q, want A and B", got)
	}
	if len(notices) != 1 || !strings.Contains(notices[0], "line 3") {
		t.Errorf("got %q, want line 3 named as passed over", notices)
	}
}

func TestEachToolReachesAHookUnderItsDocumentedName(t *testing.T) {
	places := newPlaces(t)
	r := start(t, places, Hook{Event: PreToolUse, Command: "cat >&2; exit 2"})
	path := `"file_path":"` + places.Workspace + `/a"`
	for _, c := range [][4]string{
		{"shell", `{"background":true,"unsandboxed":true}`, "Bash", `"dangerouslyDisableSandbox":true,"run_in_background":true`},
		{"read_file", `{"path":"a"}`, "Read", path},
		{"write_file", `{"path":"a"}`, "Write", path},
		{"delete_file", `{"path":"a"}`, "Write", "{" + path + "}"},
		{"move_file", `{"path":"b","destination":"a"}`, "Write", path},
		{"apply_patch", `{"patch":"*** Delete File: a"}`, "Edit", path + `,"patch":`},
		{"edit_notebook", `{"path":"a"}`, "NotebookEdit", path},
		{"grep", `{"context":2}`, "Grep", `"-C":2`},
		{"glob", `{}`, "Glob", ""},
		{"web_fetch", `{}`, "WebFetch", ""},
		{"web_search", `{}`, "WebSearch", ""},
		{"agent", `{"name":"a","task":"b"}`, "Task", `"prompt":"b","subagent_type":"a"`},
		{"update_plan", `{"items":[]}`, "TodoWrite", `"todos":[]`},
		{"load_skill", `{"name":"a"}`, "Skill", `"skill":"a"`},
		{"job", `{"id":"1"}`, "BashOutput", `"bash_id":"1"`},
		{"code", `{}`, "LSP", ""},
		{"ask_user", `{}`, "AskUserQuestion", ""},
		{"propose_plan", `{}`, "ExitPlanMode", ""},
		{"memory", `{}`, "memory", ""},
	} {
		got := r.PreToolUse(t.Context(), call(c[0], c[1])).Reason
		if !strings.Contains(got, `"tool_name":"`+c[2]+`"`) || !strings.Contains(got, c[3]) {
			t.Errorf("%s: got %s, want %s with %s", c[0], got, c[2], c[3])
		}
	}
}

func TestAsyncRewakeActsAsAsync(t *testing.T) {
	file, err := Parse("hooks.json", `{"Stop": [{"command": "exit 2", "asyncRewake": true}]}`)
	if err != nil || start(t, newPlaces(t), file.Hooks...).Stop(t.Context(), "", false).Blocked {
		t.Errorf("%v; want a hook that is not waited for", err)
	}
}

func TestTheManualsFigures(t *testing.T) {
	manualtest.States(t, "hooks.md", "%v by default, and %v for `SessionEnd`", defaultTimeout.Seconds(), exitTimeout.Seconds())
}
