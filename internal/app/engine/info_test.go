package engine

import (
	"slices"
	"testing"

	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

func TestEditedFilesAreListedBeforeWhatCommandsWrote(t *testing.T) {
	write := llmtest.Call("write_file", `{"path":"main.py","content":"pass\n"}`)
	c := newClient(t, llmtest.NewServer(t, touch("cache.pyc"), write, llmtest.Say("ok"))).open()
	c.say("go")
	c.ends(protocol.Done)
	info, err := c.engine.Info(t.Context(), c.id)
	if want := []string{"main.py", "cache.pyc"}; err != nil || !slices.Equal(info.ChangedFiles, want) {
		t.Errorf("got %q and %v, want %q", info.ChangedFiles, err, want)
	}
}
