package worktree

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"chela/internal/system/git"
)

// OnConflict says what becomes of a file whose two changes cannot be joined.
type OnConflict int

// LeaveBoth changes neither side, and reports the file. KeepOrigin settles it: where
// the changes clash, the origin's stays, and the rest of the worktree's comes back.
const (
	LeaveBoth OnConflict = iota
	KeepOrigin
)

// A merger joins the changes of one Apply.
type merger struct {
	*Tree
	onConflict OnConflict
	// shared is looked for only once there is a conflict.
	shared func() sharedCommit
}

// A sharedCommit is the newest that both sides have, once one has merged the other's branch.
type sharedCommit struct {
	id string
	// changed are the files that differ from those of the commit that the worktree began at.
	changed []string
}

func (t *Tree) newMerger(ctx context.Context, onConflict OnConflict) merger {
	return merger{t, onConflict, sync.OnceValue(func() sharedCommit { return t.findSharedCommit(ctx) })}
}

// findSharedCommit returns the zero value if git knows of none since the worktree began.
func (t *Tree) findSharedCommit(ctx context.Context) sharedCommit {
	head, _ := t.git(ctx, t.Root, "rev-parse", "--verify", "HEAD") // without one, the next step fails
	id, err := t.git(ctx, t.Origin, "merge-base", "HEAD", head)
	if err != nil {
		return sharedCommit{}
	}
	if _, err := t.git(ctx, t.Origin, "merge-base", "--is-ancestor", t.Commit, id); err != nil {
		return sharedCommit{}
	}
	changed, _ := t.git(ctx, t.Origin, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", t.Commit, id)
	return sharedCommit{id, splitNames(changed)}
}

// join merges two changes to one file. Its error says why they cannot be joined.
func (m merger) join(ctx context.Context, name string, before, ours, theirs file) (file, error) {
	result, conflict := m.merge(ctx, LeaveBoth, before, ours, theirs)
	if conflict == nil {
		return result, nil
	}
	// A part of the worktree's change may have come by way of git.
	if committed, found := m.sharedVersion(ctx, name); found {
		committed.Executable = before.Executable
		before = committed
		if ours.Hash == before.Hash {
			return theirs, nil
		}
		if result, err := m.merge(ctx, LeaveBoth, before, ours, theirs); err == nil {
			return result, nil
		}
	}
	switch {
	case m.onConflict == LeaveBoth:
		return file{}, conflict
	case before.isText && ours.isText && theirs.isText:
		return m.merge(ctx, KeepOrigin, before, ours, theirs)
	}
	return ours, nil
}

func (m merger) sharedVersion(ctx context.Context, name string) (committed file, found bool) {
	shared := m.shared()
	if !slices.Contains(shared.changed, name) {
		return file{}, false
	}
	content, err := git.Command(ctx, m.env, m.Origin, "cat-file", "blob", shared.id+":"+filepath.ToSlash(name)).Output()
	committed.Kind = regular
	committed.setContent(content)
	return committed, err == nil
}

func (t *Tree) merge(ctx context.Context, onConflict OnConflict, before, ours, theirs file) (file, error) {
	switch {
	case ours.Kind == other:
		return file{}, errors.New("a folder, a link or another file is in its way in the workspace")
	case before.Kind == absent:
		return file{}, errors.New("the workspace has another file of this name")
	case ours.Kind == absent:
		return file{}, errors.New("it was deleted in the workspace, and changed in the worktree")
	case theirs.Kind == absent:
		return file{}, errors.New("it was changed in the workspace, and deleted in the worktree")
	case !before.isText || !ours.isText || !theirs.isText:
		return file{}, errors.New("both sides changed it, and it is no text")
	}
	result := ours
	if theirs.Executable != before.Executable {
		result.Executable = theirs.Executable
	}
	content, err := t.mergeTexts(ctx, onConflict, ours.content, before.content, theirs.content)
	result.setContent(content)
	return result, err
}

// mergeTexts takes our text, the common one and theirs.
func (t *Tree) mergeTexts(ctx context.Context, onConflict OnConflict, sides ...[]byte) ([]byte, error) {
	dir, err := os.MkdirTemp(t.folder, "merge")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	names := []string{"ours", "base", "theirs"}
	for i, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), sides[i], 0o600); err != nil {
			return nil, err
		}
	}
	args := []string{"merge-file", "--quiet"}
	if onConflict == KeepOrigin {
		args = append(args, "--ours")
	}
	_, err = t.git(ctx, dir, append(args, names...)...)
	// Its status is the count of conflicts, up to 127.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 {
		return nil, errors.New("both sides changed the same lines")
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "ours"))
}
