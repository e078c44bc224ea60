package e2e

import (
	"testing"

	"chela/internal/model/llmtest"
)

func TestATurnThatChangedFilesIsTakenBackOnlyInItsFolder(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Call("write_file", object("path", "a.txt", "content", "made\n")), llmtest.Say("Made."), llmtest.Say("Nothing more."))
	id := b.run("-p", "make it", "--output-format", "json").exits(0).result().SessionID
	b.ok("-c", "-p", "and now?")
	own := b.dir
	b.write("~/other/b.txt", "")
	b.dir = b.path("~/other")

	contains(t, b.run("-r", id, "-p", "/undo").stdout, "Undid turn 2") // it changed nothing
	for _, command := range []string{"/undo", "/retry", "/rewind 1 both", "/rewind 1 files"} {
		contains(t, b.run("-r", id, "-p", command).exits(2).stderr, "turn 1 changed files in "+own)
	}
	b.dir = own
	b.ok("-r", id, "-p", "/undo")
	if b.exists("a.txt") {
		t.Error("want a.txt gone after an undo in its own folder")
	}
}
