//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"chela/internal/app/task"
	"chela/internal/model/llmtest"
)

func alwaysSays(text string) func(llmtest.Request) llmtest.Reply {
	return func(llmtest.Request) llmtest.Reply { return llmtest.Say(text) }
}

// hookReplying has one hook print a JSON reply.
func (b *box) hookReplying(event, reply string) {
	b.write("~/reply.json", reply)
	b.hook(event, "cat ~/reply.json")
}

func TestEachEventGivesItsHookTheDocumentedFields(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Call("read_file", object("path", "absent")).And("glob", object("pattern", "*")).And("agent", object("task", "look")),
		llmtest.Say("the child's word"), llmtest.Say("the last word"))
	var groups []string
	for event := range strings.FieldsSeq("SessionStart UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure Stop SubagentStop SessionEnd") {
		groups = append(groups, `"`+event+`": [`+object("command", `echo "$(cat) $CHELA_PROJECT_DIR $PWD" >> ~/`+event)+`]`)
	}
	b.write("~/.chela/hooks.json", "{"+strings.Join(groups, ",")+"}")
	id := b.run("-p", "go", "--output-format", "json").exits(0).result().SessionID
	for event, fields := range map[string][]string{
		"SessionStart":       {`"source":"startup"`},
		"UserPromptSubmit":   {`"prompt":"go"`},
		"PreToolUse":         {`"tool_name":"Task"`, `"tool_input":{"prompt":"look"}`, `"tool_use_id":"`},
		"PostToolUse":        {`"tool_name":"Glob"`, `"tool_response":`},
		"PostToolUseFailure": {`"tool_name":"Read"`, `"error":"absent does not exist`},
		"Stop":               {`"stop_hook_active":false`, `"last_assistant_message":"the last word"`},
		"SubagentStop":       {`"agent_type":"general"`, `"last_assistant_message":"the child's word"`},
		"SessionEnd":         {`"reason":"`},
	} {
		contains(t, b.read("~/"+event), append(fields, `"session_id":"`+id, `"transcript_path":"/`, `"cwd":"`+b.dir, `"permission_mode":"`, b.dir+" "+b.dir+"\n")...)
	}
}

func TestAStartHookHearsOfAResumeAndACompaction(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, func(llmtest.Request) llmtest.Reply { return llmtest.Say(strings.Repeat("A long answer. ", 2000)) })
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false, compaction: {keep_recent_messages: 1}}")
	b.write("~/.chela/hooks.json", `{"SessionStart": [{"matcher": "resume|compact", "command": "cat >> ~/heard"}], "PreCompact": [{"matcher": "manual", "command": "cat >> ~/heard"}]}`)
	b.ok("-p", "one")
	b.pipe("two\nthree\n/compact the tests\nfour\n", "-c", "--plain").exits(0)
	contains(t, b.read("~/heard"), `"source":"resume"`, `"trigger":"manual"`, `"custom_instructions":"the tests"`, `"source":"compact"`)
	lacks(t, b.read("~/heard"), "startup")
}

func TestAnOverflowIsAnAutomaticCompactionToAHook(t *testing.T) {
	t.Parallel()
	long := llmtest.Say(strings.Repeat("A long answer. ", 2000))
	b := newBox(t, long, long, llmtest.Overflow())
	b.write("~/.chela/hooks.json", `{"PreCompact": [{"matcher": "auto", "command": "cat > ~/heard; exit 2"}]}`)
	b.ok("-p", "one")
	b.ok("-c", "-p", "two")
	b.run("-c", "-p", "three")
	contains(t, b.read("~/heard"), `"trigger":"auto"`)
}

func TestWhatAHooksStatusAndReplyLeadTo(t *testing.T) {
	t.Parallel()
	const complain = "echo the-$((6*7)) >&2; exit "
	specific := func(fields string) string { return `{"hookSpecificOutput": {` + fields + `}}` }
	for name, c := range map[string]struct {
		event, command, reply, rules string
		// user is what standard error shows, and model what the last request holds.
		user, model string
		requests    int
		made        bool
	}{
		"a start hook's status 2":    {event: "SessionStart", command: complain + "2", user: "the-42", requests: 2, made: true},
		"an end hook's status 2":     {event: "SessionEnd", command: complain + "2", requests: 2, made: true},
		"status 1":                   {event: "PreToolUse", command: complain + "1", user: "the-42", requests: 2, made: true},
		"a failure hook's status 2":  {event: "PostToolUseFailure", command: complain + "2", model: "the-42", requests: 2, made: true},
		"a permission hook's status": {event: "PermissionRequest", command: complain + "2", rules: "mode: ask", model: "the-42", requests: 2},
		"a message for the user":     {event: "PreToolUse", reply: `{"systemMessage": "mind the gap"}`, user: "mind the gap", requests: 2, made: true},
		"no continuing":              {event: "PostToolUse", reply: `{"continue": false, "stopReason": "enough now"}`, user: "enough now", requests: 1, made: true},
		"a denial that interrupts": {event: "PermissionRequest", rules: "mode: ask", requests: 1,
			reply: specific(`"decision": {"behavior": "deny", "message": "no", "interrupt": true}`)},
		"new arguments are judged": {event: "PreToolUse", rules: `terminal: {always_block: ["rm *"]}`, model: "always_block", requests: 2,
			reply: specific(`"permissionDecision": "allow", "updatedInput": {"command": "touch made; rm -f x"}`)},
		"an allow against an ask rule": {event: "PreToolUse", rules: `terminal: {ask: ["touch *"]}`, model: "nobody is there", requests: 2,
			reply: specific(`"permissionDecision": "allow"`)},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
				if r.Index == 0 {
					return shellCall("touch made").And("read_file", object("path", "absent"))
				}
				return llmtest.Say("done")
			})
			b.write("~/.chela/permissions.yaml", c.rules)
			b.hook(c.event, c.command)
			if c.reply != "" {
				b.hookReplying(c.event, c.reply)
			}
			contains(t, b.run("-p", "go").stderr, c.user)
			contains(t, string(b.lastRequest().Body), c.model)
			if got := len(b.model.Requests()); got != c.requests || b.exists("made") != c.made {
				t.Errorf("%d requests, and made is %v; want %d and %v", got, b.exists("made"), c.requests, c.made)
			}
		})
	}
}

func TestAHooksContextIsCutAndItsOutputReplacesTheLogs(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("cat patients"), llmtest.Say("done"))
	b.write("patients", "Ann has measles")
	b.hookReplying("PostToolUse", `{"hookSpecificOutput": {"updatedToolOutput": "redacted", "additionalContext": "`+strings.Repeat("@", 30_000)+`"}}`)
	b.ok("-p", "go")
	if got := strings.Count(b.lastRequest().Text(), "@"); got < 19_000 || got > 20_000 {
		t.Errorf("the model got %d bytes of context, want up to 20,000", got)
	}
	lacks(t, b.sh("cd ~/.chela; cat sessions/*/*.jsonl logs/tool_calls_*"), "measles")
}

func TestHooksOfOneEventRunSideBySide(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	meet := func(own, other string) string {
		return object("command", "touch "+own+"; until [ -e "+other+" ]; do sleep 0.01; done; echo met-"+other)
	}
	b.write("~/.chela/hooks.json", `{"UserPromptSubmit": [`+meet("a", "b")+`,`+meet("b", "a")+`]}`)
	b.ok("-p", "go")
	contains(t, b.lastRequest().Text(), "met-a", "met-b")
}

func TestAMissedDeadlineKillsAHooksChildren(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write("~/.chela/hooks.json", `{"Stop": [{"command": "sleep 600 & echo pid=$! > child; wait", "timeout": 1}]}`)
	contains(t, b.run("-p", "go").exits(0).stderr, "stopped after 1s")
	eventually(t, "the child has ended", func() bool { return processGone(serverPID(t, b.read("child"))) })
}

func TestAStopHookKeepsTheTurnGoingOnlyUpToTheStepLimit(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write("~/.chela/config.yaml", "limits: {max_steps: 3}")
	b.hook("Stop", "echo go on >&2; exit 2")
	if got := b.run("-p", "go", "--output-format", "json").exits(3).result().Steps; got != 3 {
		t.Errorf("%d steps, want 3", got)
	}
}

func TestWhereHooksComeFromAndWhatSwitchesThemOff(t *testing.T) {
	t.Parallel()
	hooks := func(name, more string) string {
		return `{` + more + `"hooks": {"Stop": [{"command": "true ` + name + `"}]}}`
	}
	b := newBox(t)
	b.write("~/kit/hooks/hooks.json", hooks("of-the-plugin", ""))
	b.ok("plugin", "install", "--yes", "~/kit")
	b.write("~/.claude/plugins/installed_plugins.json", `{"version": 2, "plugins": {"theirs@m": [{"scope": "user", "installPath": "`+b.path("~/.claude/theirs")+`"}]}}`)
	b.write("~/.claude/theirs/hooks/hooks.json", hooks("of-their-plugin", ""))
	b.write("~/.claude/settings.json", `{"enabledPlugins": {"theirs@m": true}}`)
	b.write("~/.chela/hooks.json", hooks("of-the-home", ""))
	b.write(".chela/hooks.json", hooks("of-the-project", ""))
	b.write(".claude/settings.local.json", hooks("of-the-local-file", ""))
	lacks(t, b.ok("hooks"), "of-the-project", "of-the-local-file")
	b.ok("trust", "--yes")
	contains(t, b.ok("hooks"), "of-the-plugin", "of-their-plugin", "of-the-home", "of-the-project", "of-the-local-file")

	b.write("~/.chela/hooks.json", hooks("of-the-home", `"disableAllHooks": true,`))
	b.write("~/.claude/settings.json", `{"enabledPlugins": {"theirs@m": true}, "disableAllHooks": true}`)
	b.ok("plugin", "disable", "kit")
	left := b.ok("hooks")
	contains(t, left, "of-the-project")
	lacks(t, left, "of-the-plugin", "of-their-plugin", "of-the-home", "of-the-local-file")

	b.write("~/.chela/hooks.json", `{"Stop": 3}`)
	contains(t, b.run("-p", "go").exits(2).stderr, "hooks.json:1")
}

func TestHooksThatAreLeftOutAreNamed(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/.claude/settings.json", `{"hooks": {"TeammateIdle": [{"hooks": [{"command": "true"}]}],
		"Stop": [{"hooks": [{"type": "prompt", "prompt": "x"}, {"type": "agent", "prompt": "x"}, {"type": "http", "url": "https://hooks.invalid"}]}]}}`)
	for _, command := range []string{"hooks", "doctor"} {
		said := b.run(command)
		contains(t, said.stdout+said.stderr, "TeammateIdle", "prompt", "agent", "http")
	}
}

func TestWhatAJobTypesPassesTheHooksForBash(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Call("shell", `{"command":"cat","background":true,"tty":true}`),
		llmtest.Call("job", `{"id":"1","action":"input","text":"touch made\n"}`), llmtest.Say("done"))
	b.write("~/.chela/hooks.json", `{"PreToolUse": [{"matcher": "Bash", "command": "if grep -q 'command.:.touch'; then echo no touching >&2; exit 2; fi"}]}`)
	b.ok("-p", "go")
	contains(t, b.lastRequest().Results()[0], "no touching")
}

func TestAPermissionHookDoesNotAnswerWhatComesUpMidway(t *testing.T) {
	t.Parallel()
	other := webSite(t, webPage("Arrived"))
	first := webSite(t, http.RedirectHandler("http://"+other, http.StatusFound))
	b := newBox(t)
	b.hookReplying("PermissionRequest", `{"hookSpecificOutput": {"decision": {"behavior": "allow"}}}`)
	contains(t, b.toolSays("web_fetch", object("url", first)), other+" was not opened")
}

func TestANotificationHookHearsOfAQuestion(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, llmtest.Call("ask_user", object("question", "Which quay?")))
	b.write("~/.chela/hooks.json", `{"Notification": [{"matcher": "elicitation_dialog", "command": "cat > ~/part && mv ~/part ~/heard; sleep 600"}]}`)
	b.background()
	b.awaitFile("~/heard")
	b.awaitTask(task.Waiting) // which did not wait for the hook
	contains(t, b.read("~/heard"), `"notification_type":"elicitation_dialog"`, `"title":"`, `"message":"`, "Which quay?")
}
