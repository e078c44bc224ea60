package prompt

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"chela/internal/format/words"
	"chela/internal/safety/policy"
	"chela/internal/system/config"
	"chela/internal/system/git"
)

const (
	// git status looks at every tracked file. An index of this size has about 5,000,
	// and past it the launch would wait too long.
	largeIndexBytes = 512 << 10
	// statusTime bounds the wait where a small repository is slow, as on a network drive.
	statusTime = 300 * time.Millisecond
	// statusLife is how long a status that was asked for ahead counts as current.
	statusLife = time.Second
	maxChanges = 10
)

// A GitStatus is a run of git status for one prompt. That takes longer than all
// the rest of the prompt, so a caller who knows that one is coming asks ahead.
type GitStatus struct {
	workspace string
	asked     time.Time
	done      chan struct{}
	// These are set once done is closed. Without a repository, or in a large or slow one, nothing is known.
	changes []git.Change
	known   bool
}

// AskGit starts git status, and does not wait for it.
func AskGit(places config.Places, env config.Env) *GitStatus {
	s := &GitStatus{workspace: places.Workspace, asked: time.Now(), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.changes, s.known = readStatus(places, env)
	}()
	return s
}

func readStatus(places config.Places, env config.Env) (changes []git.Change, known bool) {
	gitDir, _ := git.Dirs(places.Root)
	if gitDir == "" {
		return nil, false
	}
	if index, err := os.Stat(filepath.Join(gitDir, "index")); err == nil && index.Size() > largeIndexBytes {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusTime)
	defer cancel()
	status := git.Status(ctx, env, places.Workspace, "--untracked-files=normal", "--", ".")
	status.WaitDelay = statusTime
	changes, err := git.Changes(status)
	return changes, err == nil
}

func (b *builder) repository() string {
	gitDir, _ := git.Dirs(b.Places.Root)
	if gitDir == "" {
		return ""
	}
	status := b.Git
	if status == nil || status.workspace != b.Places.Workspace || time.Since(status.asked) > statusLife {
		status = AskGit(b.Places, b.Env)
	}
	text := "Git: " + branch(gitDir)
	<-status.done
	changes := b.describe(status.changes)
	switch {
	case !status.known:
		return text + "."
	case len(changes) == 0:
		return text + ", no changes at the start."
	}
	return text + ". Changes at the start: " + b.listOf(changes, maxChanges)
}

// branch reads HEAD, which costs nothing however large the repository is.
func branch(gitDir string) string {
	path := filepath.Join(gitDir, "HEAD")
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return "a repository"
	}
	head, _ := os.ReadFile(path)
	ref, isBranch := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
	switch {
	case ref == ".invalid" || ref == "": // the reftable format keeps HEAD elsewhere
		return "a repository"
	case !isBranch:
		return "detached at " + name(words.Head(ref, 10))
	}
	return "branch " + name(ref)
}

// describe names the changed files that the model may see, as git status --short does.
func (b *builder) describe(changes []git.Change) []string {
	var lines []string
	for _, change := range changes {
		path := filepath.Join(b.Places.Root, change.Path)
		relative, err := filepath.Rel(b.Places.Workspace, path)
		// Whether a .env file is closed would take another call to git, which the launch cannot wait for.
		if err == nil && !policy.IsEnvFile(path) && !b.hides(path) {
			lines = append(lines, strings.TrimSpace(change.Code)+" "+name(filepath.ToSlash(relative)))
		}
	}
	return lines
}
