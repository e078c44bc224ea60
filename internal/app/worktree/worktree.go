// Package worktree copies a working tree into a git worktree, and brings what
// was done there back as a three-way change. Worktrees lie in chela's home, so
// they outlast a crash and a reboot.
package worktree

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/git"
	"chela/internal/system/safefile"
)

const (
	version    = 1
	recordFile = "worktree.json"
	lockFile   = "in-use"
)

// A Tree is one worktree. Its exported fields are its record on the disk.
type Tree struct {
	Version int       `json:"version"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Origin is the top of the working tree that it was copied from.
	Origin string `json:"origin"`
	// Root is the top of the copy, and Workspace the origin's workspace within it.
	Root      string `json:"root"`
	Workspace string `json:"workspace"`
	// GitDir is the folder that git keeps for it, and Commit the one that its branch began at.
	GitDir string `json:"git_dir"`
	Commit string `json:"commit"`
	// Shared are the origin's dependency folders that it links to, from the top.
	Shared []string `json:"shared,omitzero"`
	Owner
	// Reported says that the user has been told that it holds work.
	Reported bool `json:"reported,omitzero"`

	home   config.Home
	folder string
	env    config.Env
	lock   *flock.Flock
}

// An Owner is who works in a worktree.
type Owner struct {
	Conversation string `json:"session_id"`
	// Agent and Task are empty for the worktree of a whole conversation.
	Agent string `json:"agent,omitzero"`
	Task  string `json:"task,omitzero"`
}

// A Source is the working tree to copy.
type Source struct {
	Places config.Places
	Env    config.Env
	// Hidden files are left out.
	Hidden func(path string) bool
}

// New makes a worktree that holds the source as it is now. It is in use until Release or Remove.
func New(ctx context.Context, source Source, owner Owner) (*Tree, error) {
	name := strings.ToLower(rand.Text()[:8])
	places := source.Places
	t := &Tree{Version: version, Name: name, Created: time.Now().UTC(), Origin: places.Root, Owner: owner, home: places.Home, env: source.Env}
	var err error
	t.Commit, err = t.git(ctx, places.Root, "rev-parse", "--verify", "HEAD")
	if own, _ := git.Dirs(places.Root); err != nil || own == "" {
		return nil, protocol.Errorf(protocol.Invalid, "a worktree needs git, and a repository with a commit; %s is none", places.Root)
	}
	t.folder = places.Home.Path("worktrees", name)
	t.Root = filepath.Join(t.folder, "tree", filepath.Base(places.Root))
	t.Workspace = filepath.Join(t.Root, strings.TrimPrefix(places.Workspace, places.Root))
	if err := os.MkdirAll(filepath.Dir(t.folder), 0o700); err != nil {
		return nil, err
	}
	if err := os.Mkdir(t.folder, 0o700); err != nil {
		return nil, err
	}
	if err := t.fill(ctx, source); err != nil {
		_, removeErr := t.Remove(context.WithoutCancel(ctx))
		return nil, errors.Join(fmt.Errorf("making a worktree: %w", err), removeErr)
	}
	return t, nil
}

func (t *Tree) fill(ctx context.Context, source Source) error {
	if err := t.Use(); err != nil {
		return err
	}
	if err := t.save(); err != nil { // first, so that a half-made one can be found and removed
		return err
	}
	if err := t.register(ctx); err != nil {
		return err
	}
	start, err := t.copyFiles(ctx, source.Hidden)
	if err != nil {
		return err
	}
	if err := t.shareDependencies(ctx, source.Hidden); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(t.Workspace, 0o755), t.save(), start.save())
}

// register has git make an empty worktree. It checks nothing out, since that would need the repository's filters.
func (t *Tree) register(ctx context.Context) error {
	// Git stumbles over a worktree that another git is making at that moment.
	unlock, err := safefile.Lock(filepath.Join(filepath.Dir(t.folder), "git"))
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := t.git(ctx, t.Origin, "worktree", "add", "--quiet", "--no-checkout", "-b", t.Branch(), t.Root, t.Commit); err != nil {
		return err
	}
	t.GitDir, _ = git.Dirs(t.Root)
	return nil
}

// Branch is the branch that it began on.
func (t *Tree) Branch() string { return "chela/" + t.Name }

// OriginWorkspace is the folder that Workspace is a copy of.
func (t *Tree) OriginWorkspace() string {
	return filepath.Join(t.Origin, strings.TrimPrefix(t.Workspace, t.Root))
}

// SharedPaths are the folders outside it that it has to read.
func (t *Tree) SharedPaths() []string {
	var paths []string
	for _, name := range t.Shared {
		paths = append(paths, filepath.Join(t.Origin, name))
	}
	return paths
}

func (t *Tree) git(ctx context.Context, dir string, args ...string) (string, error) {
	return git.Output(git.Command(ctx, t.env, dir, args...))
}

func (t *Tree) save() error {
	record, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return safefile.Write(filepath.Join(t.folder, recordFile), record)
}

// Open reads a worktree's record. It fails with protocol.NotFound if there is none.
func Open(home config.Home, env config.Env, name string) (*Tree, error) {
	name = strings.TrimPrefix(strings.ToLower(name), "chela/")
	t := &Tree{home: home, folder: home.Path("worktrees", filepath.Base(name)), env: env}
	record, err := os.ReadFile(filepath.Join(t.folder, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, protocol.Errorf(protocol.NotFound, "there is no worktree %q; `chela worktrees` lists them", name)
	}
	if err == nil {
		err = json.Unmarshal(record, t)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the worktree %s: %w", name, err)
	}
	if t.Version != version {
		return nil, fmt.Errorf("the worktree %s was made by a newer chela", name)
	}
	return t, nil
}

// List returns the worktrees whose records can be read, newest first.
func List(home config.Home, env config.Env) []*Tree {
	entries, _ := os.ReadDir(home.Path("worktrees")) // mostly there is no such folder
	var trees []*Tree
	for _, entry := range entries {
		if t, err := Open(home, env, entry.Name()); err == nil {
			trees = append(trees, t)
		}
	}
	slices.SortFunc(trees, func(a, b *Tree) int { return b.Created.Compare(a.Created) })
	return trees
}

// Use marks it as in use until Release, or the end of this process.
func (t *Tree) Use() error {
	t.lock = flock.New(filepath.Join(t.folder, lockFile))
	return t.lock.RLock()
}

// Release ends Use.
func (t *Tree) Release() {
	if t.lock != nil {
		_ = t.lock.Close() // closing releases it, whatever it reports
		t.lock = nil
	}
}

// InUse reports whether anyone is between Use and Release.
func (t *Tree) InUse() bool {
	lock := flock.New(filepath.Join(t.folder, lockFile))
	free, err := lock.TryLock()
	_ = lock.Close()
	return err == nil && !free
}

// MarkReported notes that the user knows of the work in it.
func (t *Tree) MarkReported() error {
	t.Reported = true
	return t.save()
}

// Advice says where its work is, and what the user can do with it.
func (t *Tree) Advice() string {
	return fmt.Sprintf("The work is kept in %s. `chela worktrees apply %s` brings it in, and `chela worktrees remove %[2]s --force` drops it.", t.Root, t.Name)
}

// Remove deletes it with all that is in it. Commits that were made there stay, on the branch that it returns.
func (t *Tree) Remove(ctx context.Context) (branch string, err error) {
	t.Release()
	unlock, err := safefile.Lock(filepath.Join(filepath.Dir(t.folder), "git"))
	if err != nil {
		return "", err
	}
	defer unlock()
	branch, err = t.keepCommits(ctx)
	if err != nil {
		return "", err
	}
	if err := safefile.RemoveAll(t.Root); err != nil {
		return branch, err
	}
	// These fail if git never knew of it or the repository is gone, and the second if the branch has commits.
	_, _ = t.git(ctx, t.Origin, "worktree", "remove", "--force", t.Root)
	_, _ = t.git(ctx, t.Origin, "update-ref", "-d", "refs/heads/"+t.Branch(), t.Commit)
	return branch, os.RemoveAll(t.folder)
}

// CommitsNote is the line to add about the branch that Remove has returned, or "".
func CommitsNote(branch string) string {
	if branch == "" {
		return ""
	}
	return "\nIts commits are on the branch " + branch + "."
}

// keepCommits names the branch that has the worktree's commits, and makes one if HEAD is detached.
func (t *Tree) keepCommits(ctx context.Context) (branch string, err error) {
	head, _ := t.git(ctx, t.Root, "rev-parse", "--verify", "HEAD") // a half-made one has none
	if own, _ := git.Dirs(t.Root); own == "" || head == "" || head == t.Commit {
		return "", nil
	}
	branch, _ = t.git(ctx, t.Root, "symbolic-ref", "--quiet", "--short", "HEAD")
	if branch != "" {
		return branch, nil
	}
	branch = t.Branch() + "-detached"
	_, err = t.git(ctx, t.Root, "update-ref", "refs/heads/"+branch, head)
	return branch, err
}
