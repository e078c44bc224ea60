//go:build linux || darwin

package e2e

import (
	"testing"

	"chela/internal/app/task"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

// newSpendingBox has a model that never finishes, at $0.90 a call, and a limit of $2.
func newSpendingBox(t *testing.T) *box {
	t.Parallel()
	b := newBoxFunc(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Call("glob", object("pattern", "*")).Using(protocol.Usage{Input: 1, Output: 900})
	})
	b.write("~/.chela/config.yaml", dollarAnAnswer+"limits: {session_usd: 2}\nmemory: {summarize_on_exit: false}\n")
	t.Cleanup(func() { b.ok("daemon", "stop") })
	return b
}

func TestAYesAtALimitAllowsThatCallAndTheLimitOnceMore(t *testing.T) {
	b := newSpendingBox(t)
	w := b.screen("--plain")
	w.enter("go")
	w.Shows("$1.80 is spent")
	w.rest()
	w.enter("y")
	w.Shows("$4.50 is spent")
	b.wantCalls(5)
}

func TestATaskEndsAtALimitAndAsksNobody(t *testing.T) {
	b := newSpendingBox(t)
	contains(t, b.run("wait", b.background()).exits(3).stderr, "limits.session_usd")
	b.awaitTask(task.Status(protocol.Limit))
	b.wantCalls(2)
}
