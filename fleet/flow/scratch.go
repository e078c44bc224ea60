package flow

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/system/safefile"
)

// Each scratch folder has a lock file beside it. The kernel drops the lock of a
// worker that is killed, and so the next worker can tell what nobody uses.
const (
	scratchPrefix = "chela-fleet-"
	lockSuffix    = ".lock"
)

// newScratch makes a private folder in the system's temporary one.
func newScratch() (dir string, remove func(), err error) {
	var unlock func()
	for unlock == nil { // a starting worker may take a new lock file for a lost one
		dir = filepath.Join(os.TempDir(), scratchPrefix+rand.Text())
		unlock, err = safefile.TryLock(dir + lockSuffix)
		if err != nil {
			return "", nil, err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		unlock()
		return "", nil, err
	}
	return dir, func() {
		_ = safefile.RemoveAll(dir) // what stays only takes up room
		unlock()
	}, nil
}

// removeLostScratch deletes the checkouts of this user's workers that were killed.
func removeLostScratch() {
	names, _ := fs.Glob(os.DirFS(os.TempDir()), scratchPrefix+"*"+lockSuffix) // the pattern is valid
	for _, name := range names {
		lock := filepath.Join(os.TempDir(), name)
		if unlock, _ := safefile.TryLock(lock); unlock != nil { // another user's cannot be opened
			_ = safefile.RemoveAll(strings.TrimSuffix(lock, lockSuffix))
			unlock()
		}
	}
}
