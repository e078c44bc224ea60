// Package workspace is how chela reaches the user's files. A path is resolved
// first, so that the policy judges the real file, and then opened in a way that
// fails if a link has appeared in it since.
package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"chela/internal/system/config"
)

// A Workspace is one conversation's view of the files: where relative paths
// start, and what the model has seen of each file.
type Workspace struct {
	places config.Places
	env    config.Env
	// indexes is shared with forks.
	indexes *indexCache
	// globalIgnore is the file of the user's own ignore rules.
	globalIgnore func() string
	names        nameCache
	tmp          Tmp

	mu   sync.Mutex
	seen map[string]*sighting
}

// New touches no file.
func New(places config.Places, env config.Env) *Workspace {
	w := &Workspace{places: places, env: env, indexes: &indexCache{byTop: map[string]cachedIndex{}}, seen: map[string]*sighting{}}
	w.globalIgnore = sync.OnceValue(w.findGlobalIgnore)
	return w
}

// Fork is the view of a sub-agent, which has read nothing yet.
func (w *Workspace) Fork() *Workspace {
	fork := New(w.places, w.env)
	fork.indexes = w.indexes
	fork.tmp = w.tmp
	return fork
}

// Dir is the folder that relative paths start in.
func (w *Workspace) Dir() string { return w.places.Workspace }

// Show names a resolved path for people and models: relative inside the workspace.
func (w *Workspace) Show(path string) string {
	if rel, ok := Within(w.Dir(), path); ok {
		return rel
	}
	return w.showTmp(path)
}

// Within says whether path is dir or lies below it, and gives the way there with
// forward slashes. Both must be clean.
func Within(dir, path string) (rel string, ok bool) {
	if path == dir {
		return ".", true
	}
	const separator = string(filepath.Separator)
	rel, ok = strings.CutPrefix(path, strings.TrimSuffix(dir, separator)+separator)
	return filepath.ToSlash(rel), ok
}

// Unchanged reports whether two looks found the same file with the same size and time. before may be nil.
func Unchanged(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) && before.Size() == now.Size()
}

// Hash is the SHA-256 of a file's content, in hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
