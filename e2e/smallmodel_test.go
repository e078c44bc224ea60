package e2e

import (
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// smallBox has a model whose server says that it has 500 million weights and a large window.
func smallBox(t *testing.T, replies ...llmtest.Reply) *box {
	b := newBox(t, replies...)
	b.setenv("CHELA_MODEL=tiny", "CHELA_CONTEXT_WINDOW=128000")
	b.model.Page("/v1/models", `{"data":[{"id":"tiny","owned_by":"llamacpp","meta":{"n_params":500000000}}]}`)
	return b
}

func TestASmallModelGetsPlainToolsWhateverItsWindow(t *testing.T) {
	b := smallBox(t, llmtest.Say("Fine."))
	b.ok("-p", "How are you?")
	request := b.lastRequest()
	contains(t, strings.Join(request.Tools, " "), "move_file", "grep", "shell")
	lacks(t, string(request.Body), "find_tools", "old_string", "timeout_seconds")
	if len(request.Body) > 2780 {
		t.Errorf("the first request has %d bytes, want at most 2780", len(request.Body))
	}
}

func TestASmallModelWritesItsEditInACodeBlock(t *testing.T) {
	for name, call := range map[string]llmtest.Reply{
		"described":         llmtest.Call("edit_file", object("path", "list.txt", "change", "add plums")),
		"under other names": llmtest.Call("write_file", object("file_path", "list.txt", "text", "plums")),
		"an overwrite":      llmtest.Call("write_file", object("path", "list.txt", "content", "plums")),
	} {
		t.Run(name, func(t *testing.T) {
			b := smallBox(t, call, llmtest.Say("```\nfigs\npears\nplums\n```"), llmtest.Say("Added."))
			b.write("list.txt", "figs\r\npears\r\n")
			b.ok("-p", "Add plums to list.txt")
			if got := b.read("list.txt"); got != "figs\r\npears\r\nplums\r\n" {
				t.Errorf("got %q, want plums added and the line ends kept", got)
			}
		})
	}
}

func TestASmallModelThatGivesUpAfterAFailedCallMustCallAgain(t *testing.T) {
	b := smallBox(t, llmtest.Call("read_file", object("path", "none")), llmtest.Say("I give up."), llmtest.Call("read_file", object("path", "some")), llmtest.Say("Ivy."))
	b.write("some", "ivy")
	contains(t, b.ok("-p", "Which plant is it?"), "Ivy.")
	if !b.model.Requests()[2].RequireTool {
		t.Error("the second try did not require a call")
	}
	lacks(t, b.lastRequest().Text(), "I give up.")
}

func TestASmallModelIsNotAskedAgainAfterARefusal(t *testing.T) {
	b := smallBox(t, llmtest.Call("write_file", object("path", "a", "content", "x")), llmtest.Say("I may not."))
	b.run("--mode", "read-only", "-p", "Make a file")
	if count := len(b.model.Requests()); count != 2 {
		t.Errorf("the model was asked %d times, want 2", count)
	}
}

func TestASmallModelThatDidNothingKeepsItsAnswerIfNoCallIsNeeded(t *testing.T) {
	b := smallBox(t, llmtest.Say("Hello to you."), llmtest.Call("read_file", object("path", ".")))
	contains(t, b.ok("-p", "Write a greeting for me"), "Hello to you.")
	if b.lastRequest().RequireTool || len(b.model.Requests()) != 2 {
		t.Error("want one reminder, which requires no call")
	}
}

func TestAQuestionLeadsASmallModelToNoChange(t *testing.T) {
	remove := llmtest.Call("delete_file", object("path", "old.log"))
	for name, replies := range map[string][]llmtest.Reply{
		"after an answer":     {llmtest.Say("It is a log."), remove},
		"after a failed read": {llmtest.Call("read_file", object("path", "none")), llmtest.Say("It is a log."), remove},
	} {
		t.Run(name, func(t *testing.T) {
			b := smallBox(t, replies...)
			b.write("old.log", "kept")
			contains(t, b.ok("-p", "what is old.log for"), "It is a log.")
			contains(t, b.read("old.log"), "kept")
		})
	}
}

func TestSmallFilesThatAPromptNamesAreAttached(t *testing.T) {
	b := newBox(t, llmtest.Say("ok"))
	b.write("lib/short.txt", "SHORT TEXT")
	b.write("long.txt", strings.Repeat("LONG TEXT\n", 1000))
	b.write("private.txt", "IGNORED TEXT")
	b.write(".gitignore", "private.txt\n")
	b.write("~/outside.txt", "OUTSIDE TEXT")
	b.ok("-p", "Compare `lib/short.txt`, long.txt, private.txt and "+b.path("~/outside.txt")+".")
	sent := b.lastRequest().Text()
	contains(t, sent, "SHORT TEXT")
	lacks(t, sent, "LONG TEXT", "IGNORED TEXT", "OUTSIDE TEXT")
}

func TestANamedFileIsAttachedAgainOnlyOnceItHasChanged(t *testing.T) {
	b := newBox(t, llmtest.Say("ok"), llmtest.Say("ok"), llmtest.Say("ok"))
	b.write("a.txt", "FIRST TEXT")
	b.ok("-p", "See a.txt")
	b.ok("-c", "-p", "See a.txt")
	b.write("a.txt", "SECOND TEXT")
	b.ok("-c", "-p", "See a.txt")
	sent := b.lastRequest().Text()
	if strings.Count(sent, "FIRST TEXT") != 1 || !strings.Contains(sent, "SECOND TEXT") {
		t.Errorf("want each version once in\n%s", sent)
	}
}

func TestAFailedCallIsMarkedOnEveryWire(t *testing.T) {
	for _, wire := range llmtest.Wires() {
		b := newBox(t, llmtest.Call("read_file", object("path", "none")), llmtest.Say("ok"))
		b.setenv(b.model.Env(wire)...)
		b.ok("-p", "go")
		if messages := b.lastRequest().Messages; !messages[len(messages)-1].IsError {
			t.Errorf("%s: the result does not say that the call failed", wire)
		}
	}
}

func TestASmallModelThatGoesRoundInCirclesHasToAnswer(t *testing.T) {
	read := llmtest.Call("read_file", object("path", "some"))
	search := llmtest.Call("grep", object("pattern", "ivy"))
	b := smallBox(t, read, search, read, search, read, llmtest.Say(`<tool_call>{"name":"grep","arguments":{"pattern":"ivy"}}</tool_call>`))
	b.write("some", "ivy")
	contains(t, b.ok("-p", "Name the plant"), "got no further")
	if !b.lastRequest().ForbidTools {
		t.Error("after three equal calls, more were allowed")
	}
}

func TestASmallModelCannotOverwriteANotebookWithAScrap(t *testing.T) {
	const notebook = `{"nbformat":4,"nbformat_minor":4,"metadata":{},"cells":[{"cell_type":"markdown","metadata":{},"source":"Notes"}]}`
	b := smallBox(t, llmtest.Call("write_file", object("path", "a.ipynb", "content", "scrap")), llmtest.Say("No."), llmtest.Say("No."))
	b.write("a.ipynb", notebook)
	b.ok("-p", "Add to the notebook")
	if got := b.read("a.ipynb"); got != notebook {
		t.Errorf("the notebook now holds %q", got)
	}
}
