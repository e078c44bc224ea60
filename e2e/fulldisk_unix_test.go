//go:build unix

package e2e

import (
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// A limit on the size of files fails a write midway, as a full disk does.
func TestAConversationResumesAfterItsLogCouldNotGrow(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a line of the file\n", 2000)
	for name, reply := range map[string]llmtest.Reply{
		"an answer": llmtest.Say(long),
		"a result":  llmtest.Call("read_file", object("path", "long.txt")),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, llmtest.Say("first"), reply, llmtest.Say("third"))
			b.withoutSharedDaemon()
			b.write("long.txt", long)
			b.ok("-p", "one")
			_, wait := b.start(b.program("sh", "-c", `ulimit -f 40; exec "$0" -c -p two`, binary(t)))
			contains(t, wait().exits(1).stderr, "saving the conversation")
			lacks(t, b.run("-c", "-p", "three").exits(0).stderr, "damaged")
			contains(t, b.lastRequest().Text(), "one", "first", "two", "three")
		})
	}
}
