package workspace

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"chela/internal/system/git"
)

// trackedFiles are the sorted paths in a repository's index. Git ignores none of
// them, whatever the rules say.
type trackedFiles []string

// holds reports whether a file is tracked, or a folder has one that is.
func (t trackedFiles) holds(rel string, isDir bool) bool {
	if _, found := slices.BinarySearch(t, rel); found || !isDir {
		return found
	}
	at, _ := slices.BinarySearch(t, rel+"/")
	return at < len(t) && strings.HasPrefix(t[at], rel+"/")
}

// An indexCache keeps each repository's tracked files until its index changes.
type indexCache struct {
	mu    sync.Mutex
	byTop map[string]cachedIndex
}

type cachedIndex struct {
	info  os.FileInfo
	files trackedFiles
}

// trackedTest returns a test for the paths of the work tree at top. Git is asked at its first use.
func (w *Workspace) trackedTest(ctx context.Context, top string) func(path string, isDir bool) bool {
	if top == "" {
		return func(string, bool) bool { return false }
	}
	files := sync.OnceValue(func() trackedFiles { return w.tracked(ctx, top) })
	return func(path string, isDir bool) bool {
		rel, inside := Within(top, path)
		return inside && files().holds(rel, isDir)
	}
}

func (w *Workspace) tracked(ctx context.Context, top string) trackedFiles {
	own, _ := git.Dirs(top)
	if own == "" {
		return nil
	}
	info, err := os.Stat(filepath.Join(own, "index"))
	if err != nil {
		return nil
	}
	w.indexes.mu.Lock()
	defer w.indexes.mu.Unlock()
	if cached := w.indexes.byTop[top]; Unchanged(cached.info, info) {
		return cached.files
	}
	listing, err := git.Output(git.Command(ctx, w.env, top, "ls-files", "-z"))
	if err != nil {
		return nil // without git, the rules alone decide
	}
	files := trackedFiles(strings.Split(strings.TrimSuffix(listing, "\x00"), "\x00"))
	w.indexes.byTop[top] = cachedIndex{info, files}
	return files
}
