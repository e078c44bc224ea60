package worktree

import (
	"context"
	"os"
	"path/filepath"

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
// there meanwhile. No marker is ever written into a file in conflict.
// Applying again brings only what is new, and so finishes one that was cut short.
func (t *Tree) Apply(ctx context.Context, to Destination, onConflict OnConflict) (Report, error) {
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
	merger := t.newMerger(ctx, onConflict)
	for _, name := range names {
		if err := t.applyOne(ctx, merger, name, found.base, &report); err != nil {
			report.Conflicts = append(report.Conflicts, Conflict{Path: name, Why: err.Error()})
		}
	}
	return report, found.base.save()
}

func (t *Tree) applyOne(ctx context.Context, merger merger, name string, common *base, report *Report) error {
	ours, theirs, err := t.readBoth(name)
	if err != nil {
		return err
	}
	before := common.entries[name]
	if ours.state == theirs.state { // it has come another way, such as git merge
		return common.set(name, theirs)
	}
	result := theirs
	merged := ours.state != before.state
	if merged {
		text, err := common.text(name)
		if err != nil {
			return err
		}
		result, err = merger.join(ctx, name, file{state: before.state, content: text, isText: before.IsText}, ours, theirs)
		if err != nil {
			report.Conflicts = append(report.Conflicts, Conflict{Path: name, Why: err.Error(), Diff: diff(name, before, text, theirs)})
			return nil
		}
	}
	if result.state == ours.state {
		return common.set(name, theirs)
	}
	if err := t.put(name, ours, result); err != nil {
		return err
	}
	report.Applied = append(report.Applied, Change{Path: name, How: how(before.Kind, theirs.Kind, merged)})
	return common.set(name, theirs)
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
