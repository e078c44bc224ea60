package policy

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"chela/internal/system/config"
	"chela/internal/system/git"
	"chela/internal/system/workspace"
)

// StandInText is what a command reads in place of a closed file. As a comment,
// it lets a program that loads .env files go on without them.
const StandInText = "# Closed by chela's sandbox.\n"

// envFiles knows which .env files stay open, with their secrets masked: those
// that git tracks, which builds and checkouts need, and those that the model wrote.
type envFiles struct {
	mu sync.Mutex
	// closed are those once found closed. Adding one to git does not open it.
	closed map[string]bool
	// written says how each looked when a tool had written it.
	written map[string]fs.FileInfo
	// tracked is by the top of the work tree.
	tracked map[string]trackedEnvFiles
}

type trackedEnvFiles struct {
	index fs.FileInfo
	paths map[string]bool
}

// Wrote notes that a file tool has written a path. A .env file then stays open
// until somebody else changes it: the model knows what is in it.
func (p *Policy) Wrote(path string) {
	if !IsEnvFile(path) {
		return
	}
	info, err := os.Lstat(path)
	e := &p.envFiles
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil || e.isTracked(p.env, path) {
		return
	}
	if e.written == nil {
		e.written = map[string]fs.FileInfo{}
	}
	e.written[path] = info
}

// closesEnvFile reports whether a path is a .env file that may not be read, or written.
func (p *Policy) closesEnvFile(path string, writes bool) bool {
	if !IsEnvFile(path) || workspace.IsFolder(path) {
		return false
	}
	info, err := os.Lstat(path)
	if err != nil {
		return !writes // a new one holds nothing to lose or to leak
	}
	e := &p.envFiles
	e.mu.Lock()
	defer e.mu.Unlock()
	if workspace.Unchanged(e.written[path], info) || !e.closed[path] && e.isTracked(p.env, path) {
		return false
	}
	if e.closed == nil {
		e.closed = map[string]bool{}
	}
	e.closed[path] = true
	return true
}

// isTracked asks git once for each state of the index. It needs the lock.
func (e *envFiles) isTracked(env config.Env, path string) bool {
	top := filepath.Dir(path)
	gitDir, _ := git.Dirs(top)
	for gitDir == "" && top != filepath.Dir(top) {
		top = filepath.Dir(top)
		gitDir, _ = git.Dirs(top)
	}
	if gitDir == "" {
		return false
	}
	index, err := os.Stat(filepath.Join(gitDir, "index"))
	if err != nil {
		return false
	}
	if !workspace.Unchanged(e.tracked[top].index, index) {
		paths, err := listTrackedEnvFiles(env, top)
		if err != nil {
			return false
		}
		if e.tracked == nil {
			e.tracked = map[string]trackedEnvFiles{}
		}
		e.tracked[top] = trackedEnvFiles{index, paths}
	}
	return e.tracked[top].paths[path]
}

func listTrackedEnvFiles(env config.Env, top string) (map[string]bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	listing, err := git.Output(git.Command(ctx, env, top, "ls-files", "--stage", "-z", ":(glob,icase)**/.env*"))
	paths := map[string]bool{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		facts, rel, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(facts) // mode, object and stage
		// A command can stage only the stand-in of a closed file, or the intent to add it.
		if len(fields) == 3 && !isBlobOf(fields[1], StandInText) && !isBlobOf(fields[1], "") {
			paths[filepath.Join(top, rel)] = true
		}
	}
	return paths, err
}

// isBlobOf reports whether id is git's name for a file with this text.
func isBlobOf(id, text string) bool {
	object := fmt.Appendf(nil, "blob %d\x00%s", len(text), text)
	return id == fmt.Sprintf("%x", sha1.Sum(object)) || id == fmt.Sprintf("%x", sha256.Sum256(object))
}
