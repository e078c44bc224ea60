package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/extension/mcp/mcptest"
	"chela/internal/model/llmtest"
)

func TestAnotherProjectsEditorClient(t *testing.T) {
	node, library := mcptest.Node(t, "@agentclientprotocol/sdk/dist/v1/stable/acp.js")
	b := newBox(t,
		llmtest.Call("update_plan", `{"items":[{"text":"Mend it","status":"in_progress"}]}`).And("read_file", object("path", "a.txt")).Thinking("Hmm."),
		llmtest.Call("edit_file", object("path", "a.txt", "old_string", "old", "new_string", "new")).
			And("write_file", object("path", "refused.txt", "content", "x")).And("mcp__s__echo", object("text", "from the editor's server")),
		llmtest.Say("All mended."),
		shellCall("sleep 600"),
		llmtest.Fail(http.StatusBadRequest, "no such luck"),
	)
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}")
	b.write("a.txt", "keep\nold\n")
	script, err := filepath.Abs("testdata/editor.mjs")
	check(t, err)
	server, args := mcptest.Command()
	_, wait := b.start(b.program(node, append([]string{script, library, binary(t), server}, args...)...))
	outcome := wait().exits(0)
	live, loaded, _ := strings.Cut(outcome.stdout, `"reloading"`)

	if b.read("a.txt") != "keep\nnew\n" || b.exists("refused.txt") || outcome.stderr != "" {
		t.Errorf("the approvals were not followed, or the client complained: %s\n%s", outcome.stderr, live)
	}
	contains(t, b.model.Requests()[0].LastUser(), "Mend /draft.txt", "unsaved words")
	for _, updates := range []string{live, loaded} {
		contains(t, updates, `"oldText":"keep\nold\n"`, `"newText":"keep\nnew\n"`, `"content":"Mend it"`, "Hmm.", "mended.",
			"echo: from the editor's server", `"status":"failed"`, `"currentModeId":"ask"`, `{"exit":0}`)
	}
	contains(t, live, `{"asked":`, `"stopReason":"end_turn"`, `"stopReason":"cancelled"`, "no such luck", "limits.max_steps", "available_commands_update", "usage_update")
	contains(t, live, `"type":"terminal"`)
	if last := b.lastRequest(); last.Model != "another" || !strings.Contains(last.System, "pirate") {
		t.Errorf("the last call went to %s, want the editor's choice, and the flag's prompt", last.Model)
	}
	contains(t, loaded, "user_message_chunk", `"sessions":[{`)
	lacks(t, loaded, `{"asked":`)
	if strings.Count(live, "mended.") != 1 {
		t.Errorf("the answer was not streamed once:\n%s", live)
	}
}
