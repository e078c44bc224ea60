package upload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send returns the path that the prompt names.
func send(t *testing.T, workspace, name, content string) string {
	t.Helper()
	var prompt protocol.Request
	must(t, Add(&prompt, workspace, name, []byte(content)))
	return filepath.Join(workspace, strings.TrimPrefix(prompt.Text, "@"))
}

func TestAnUploadIsNeverNamedLikeAFileThatChelaActsOn(t *testing.T) {
	workspace := t.TempDir()
	for name, want := range map[string]string{
		"AGENTS.md":       "2d711642-AGENTS.md",
		"../März (2).csv": "2d711642-.._März__2_.csv",
		"..":              "2d711642-file",
	} {
		if got := send(t, workspace, name, "x"); got != filepath.Join(workspace, folder, want) {
			t.Errorf("%q is saved as %s, want %s", name, got, want)
		}
	}
}

func TestAFileThatComesAgainIsKeptOnceAndOverwritesNoChange(t *testing.T) {
	workspace := t.TempDir()
	first := send(t, workspace, "a.txt", "sent")
	if again := send(t, workspace, "a.txt", "sent"); again != first {
		t.Errorf("it is saved again as %s, want %s", again, first)
	}
	must(t, os.WriteFile(first, []byte("edited"), 0o600))
	for path, want := range map[string]string{send(t, workspace, "a.txt", "sent"): "sent", first: "edited"} {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s holds %q, want %q", path, got, want)
		}
	}
}

func TestAFullFolderLosesOnlyOldFilesThatAreAsTheyWereSent(t *testing.T) {
	for limit, want := range map[int64]string{500: "edited oldest old new", 350: "edited old new", 0: "edited new"} {
		workspace := t.TempDir()
		names := []string{"edited", "oldest", "old", "new"}
		paths := map[string]string{}
		for i, days := range []time.Duration{90, 60, 31, 29} {
			path := send(t, workspace, names[i], strings.Repeat("x", 100))
			if names[i] == "edited" {
				must(t, os.WriteFile(path, []byte(strings.Repeat("y", 100)), 0o600))
			}
			sent := time.Now().Add(-days * 24 * time.Hour)
			must(t, os.Chtimes(path, sent, sent))
			paths[names[i]] = path
		}
		root, err := os.OpenRoot(workspace)
		must(t, err)
		makeRoom(root, limit)
		must(t, root.Close())
		var kept []string
		for _, name := range names {
			if _, err := os.Stat(paths[name]); err == nil {
				kept = append(kept, name)
			}
		}
		if got := strings.Join(kept, " "); got != want {
			t.Errorf("within %d bytes it keeps %q, want %q", limit, got, want)
		}
	}
}
