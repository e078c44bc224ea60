package worktree

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"chela/internal/system/git"
	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

// A Destination is the origin, as the one who changes it sees it.
type Destination interface {
	// MayChange is false for a path that the rules close or guard.
	MayChange(path string) bool
	// Protect returns once changes to exactly these paths can be undone, and holds off other writers until done.
	// checkpoint is the id of the checkpoint.Turn that they go into.
	Protect(ctx context.Context, paths []string) (checkpoint string, done func(), err error)
}

// Apply brings the worktree's changes into its origin, merged with what has changed
// there meanwhile. A file in conflict is left as it is on both sides, so no marker is
// ever written. Applying again brings only what is new, and so finishes one that was cut short.
func (t *Tree) Apply(ctx context.Context, to Destination) (Report, error) {
	unlock, err := safefile.Lock(filepath.Join(t.folder, baseFile))
	if err != nil {
		return Report{}, err
	}
	defer unlock()
	found, err := t.findChanges(ctx)
	if err != nil {
		return Report{}, err
	}
	report := Report{PassedOver: found.passedOver}
	var names, paths []string
	for _, name := range found.names {
		path := filepath.Join(t.Origin, name)
		if !to.MayChange(path) {
			report.Conflicts = append(report.Conflicts, Conflict{Path: name, Why: "the rules do not let it be changed"})
			continue
		}
		names = append(names, name)
		paths = append(paths, path)
	}
	if len(paths) == 0 {
		return report, nil
	}
	checkpoint, done, err := to.Protect(ctx, paths)
	if err != nil {
		return report, err
	}
	defer done()
	found.base.checkpoint = checkpoint
	ctx = context.WithoutCancel(ctx) // half of a change is of no use to anyone
	for _, name := range names {
		if err := t.applyOne(ctx, name, found.base, &report); err != nil {
			report.Conflicts = append(report.Conflicts, Conflict{Path: name, Why: err.Error()})
		}
	}
	return report, found.base.save()
}

func (t *Tree) applyOne(ctx context.Context, name string, common *base, report *Report) error {
	var c cursor
	defer c.close()
	theirs, err := t.readOwn(&c, name)
	if err != nil {
		return err
	}
	ours, err := read(filepath.Join(t.Origin, name))
	if err != nil {
		return err
	}
	before := common.entries[name]
	result := theirs
	merged := ours.state != before.state && ours.state != theirs.state
	if merged {
		text, err := common.text(name)
		if err != nil {
			return err
		}
		result, err = t.merge(ctx, file{state: before.state, content: text, isText: before.IsText}, ours, theirs)
		if err != nil {
			report.Conflicts = append(report.Conflicts, Conflict{Path: name, Why: err.Error(), Diff: diff(name, before, text, theirs)})
			return nil
		}
	}
	if ours.state != theirs.state {
		if err := t.put(name, ours, result); err != nil {
			return err
		}
	}
	report.Applied = append(report.Applied, Change{Path: name, How: how(before.Kind, theirs.Kind, merged)})
	return common.set(name, theirs)
}

// merge joins two changes to one file. Its error says why they cannot be joined.
func (t *Tree) merge(ctx context.Context, before, ours, theirs file) (file, error) {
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
	var err error
	result.content, err = t.mergeTexts(ctx, ours.content, before.content, theirs.content)
	return result, err
}

// mergeTexts takes our text, the common one and theirs.
func (t *Tree) mergeTexts(ctx context.Context, sides ...[]byte) ([]byte, error) {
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
	_, err = git.Output(git.Command(ctx, t.env, dir, append([]string{"merge-file", "--quiet"}, names...)...))
	// Its status is the count of conflicts, up to 127.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 {
		return nil, errors.New("both sides changed the same lines")
	}
	if err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "ours"))
}

// put makes the origin's file, which is ours now, into result.
func (t *Tree) put(name string, ours, result file) error {
	switch {
	case result.Kind == absent:
		return t.delete(name)
	case ours.Kind != regular || result.Kind != regular || result.content == nil:
		return result.writeTo(ours.path, true)
	}
	if err := workspace.Replace(ours.path, result.content); err != nil { // it keeps the owner and the attributes
		return err
	}
	switch {
	case result.Executable == ours.Executable:
		return nil
	case result.Executable:
		return os.Chmod(ours.path, ours.mode|ours.mode&0o444>>2)
	}
	return os.Chmod(ours.path, ours.mode&^0o111)
}

// delete also removes the folders that it leaves empty, if the worktree no longer has them.
func (t *Tree) delete(name string) error {
	if err := workspace.Remove(filepath.Join(t.Origin, name)); err != nil {
		return err
	}
	for dir := filepath.Dir(name); !isRealFolder(filepath.Join(t.Root, dir)) && dir != "."; dir = filepath.Dir(dir) {
		if workspace.Remove(filepath.Join(t.Origin, dir)) != nil {
			break
		}
	}
	return nil
}
