package input

import (
	"os"
	"strings"
	"testing"

	"chela/internal/system/config"
)

func TestTheHistoryFileStaysWithinItsLimits(t *testing.T) {
	home := config.Home(t.TempDir())
	path := home.Path("history.jsonl")
	const line = `{"v":1,"text":"an old message"}` + "\n"
	if err := os.WriteFile(path, []byte(strings.Repeat(line, 1<<20/len(line))), 0o600); err != nil {
		t.Fatal(err)
	}
	longest := strings.Repeat("a", 32<<10)
	h := NewHistory(home, nil)
	h.add(longest)
	h.add(longest + "a")
	h.Close()
	if info, err := os.Stat(path); err != nil || info.Size() > 1<<20 {
		t.Errorf("the file is over 1 MiB, or gone: %v", err)
	}
	if saved := NewHistory(home, nil).all(); len(saved) != 2 || saved[1] != longest {
		t.Errorf("%d messages are saved, want the old one and that of 32 KiB", len(saved))
	}
}
