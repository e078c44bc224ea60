//go:build linux || darwin

package e2e

import (
	"strings"
	"testing"

	"chela/internal/app/task"
	"chela/internal/model/llmtest"
)

// eachLineREPL runs a test with the line editor, and with a terminal that edits lines itself.
func eachLineREPL(t *testing.T, test func(t *testing.T, b *box)) {
	for _, term := range []string{"xterm", "dumb"} {
		t.Run(term, func(t *testing.T) {
			t.Parallel()
			b := newTaskBox(t)
			b.setenv("TERM=" + term)
			test(t, b)
		})
	}
}

func TestLineREPLDetachesDuringATurn(t *testing.T) {
	eachLineREPL(t, func(t *testing.T, b *box) {
		release := make(chan struct{})
		b.model = llmtest.NewServerFunc(t, func(llmtest.Request) llmtest.Reply {
			return llmtest.Reply{Text: "finished alone", Wait: release}
		})
		b.setenv(b.model.Env(llmtest.Chat)...)
		w := b.screen("--plain")
		w.Type("go\r")
		eventually(t, "the model is asked", func() bool { return len(b.model.Requests()) == 1 })
		for _, line := range []string{"use tabs", "!touch made", "/detach"} {
			w.Type(line + "\r")
			w.rest() // lines that come together are a paste
		}
		w.wait().exits(0)
		w.Shows("Not run: !touch made", "It goes on in the background")
		id := b.awaitTask(task.Running).SessionID
		close(release)
		contains(t, b.ok("wait", id), "finished alone")
		contains(t, b.lastRequest().Text(), "use tabs")
	})
}

func TestLineREPLDetachesFromAnApproval(t *testing.T) {
	eachLineREPL(t, func(t *testing.T, b *box) {
		b.model.Add(shellCall("touch made"), llmtest.Say("all done"))
		w := b.screen("--plain", "--mode", "ask")
		w.Type("go\r")
		w.Shows("answer:")
		w.Type("/detach\r")
		w.wait().exits(0)

		w = b.screen("attach", b.awaitTask(task.Waiting).SessionID, "--plain")
		w.Shows("answer:")
		w.Type("/detach\r")
		w.wait().exits(0)
		b.awaitTask(task.Waiting)
	})
}

func TestLineREPLGoesOnAfterAnAnswerFromElsewhere(t *testing.T) {
	eachLineREPL(t, func(t *testing.T, b *box) {
		b.model.Add(shellCall("touch made"), llmtest.Say("all done"))
		b.ok("daemon", "start")
		w := b.screen("--plain", "--mode", "ask")
		w.Type("go\r")
		w.Shows("answer:")
		b.ok("approve", strings.Fields(b.ok("approvals"))[0])
		w.Shows("Answered elsewhere.", "all done")
	})
}
