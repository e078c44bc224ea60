package worktree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// changes is how a worktree differs from its base. Names are from its top.
type changes struct {
	base *base
	// names are the paths that differ. Deleted ones come first, since they may be in the way of others.
	names []string
	// passedOver are folders of dependencies and build output, which do not come back.
	passedOver []string
}

// Unsaved is what would be lost with a worktree. Names are from its top.
type Unsaved struct {
	// Files are those whose changes the origin lacks.
	Files []string
	// Folders do not come back, and are no mere caches.
	Folders []string
}

// HoldsWork reports whether there is more than what a build or an installer would make again.
func (u Unsaved) HoldsWork() bool {
	return len(u.Files) > 0 || slices.ContainsFunc(u.Folders, isGitFolder)
}

// Unsaved looks at every file of the worktree.
func (t *Tree) Unsaved(ctx context.Context) (Unsaved, error) {
	if _, err := os.Lstat(filepath.Join(t.folder, baseFile)); errors.Is(err, fs.ErrNotExist) {
		return Unsaved{}, nil // it was never finished, so nobody has worked in it
	}
	found, err := t.findChanges(ctx)
	return Unsaved{Files: slices.DeleteFunc(found.names, t.isSameInOrigin), Folders: withoutCaches(found.passedOver)}, err
}

func (t *Tree) isSameInOrigin(name string) bool {
	ours, theirs, err := t.readBoth(name)
	return err == nil && ours.state == theirs.state
}

// readBoth reads a file in the origin, which is ours, and in the worktree.
func (t *Tree) readBoth(name string) (ours, theirs file, err error) {
	var c cursor
	defer c.close()
	theirs, err = t.readOwn(&c, name)
	if err != nil {
		return ours, theirs, err
	}
	ours, err = read(filepath.Join(t.Origin, name))
	return ours, theirs, err
}

func isGitFolder(dir string) bool { return filepath.Base(dir) == ".git" }

func withoutCaches(dirs []string) []string {
	return slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return isCache(filepath.Base(dir)) })
}

func (t *Tree) findChanges(ctx context.Context) (found changes, err error) {
	found.base, err = t.loadBase()
	if err != nil {
		return found, err
	}
	present, err := t.walk(ctx, &found)
	if err != nil {
		return found, err
	}
	written, err := t.written()
	if err != nil {
		return found, err
	}
	candidates := slices.AppendSeq(append(present, written...), maps.Keys(found.base.entries))
	slices.Sort(candidates)
	found.names, err = t.differing(slices.Compact(candidates), found.base)
	return found, cmp.Or(err, ctx.Err())
}

// differing picks the names that are not as in the base, the deleted ones first.
func (t *Tree) differing(names []string, start *base) ([]string, error) {
	var mu sync.Mutex
	var deleted, written []string
	err := inShares(names, func(share []string) error {
		var c cursor
		defer c.close()
		for _, name := range share {
			f, err := t.readOwn(&c, name)
			if err != nil {
				return err
			}
			mu.Lock()
			switch {
			case f.state == start.entries[name].state:
			case f.Kind == absent:
				deleted = append(deleted, name)
			default:
				written = append(written, name)
			}
			mu.Unlock()
		}
		return nil
	})
	slices.Sort(deleted)
	slices.Sort(written)
	return append(deleted, written...), err
}

// readOwn reads a file of the worktree. Where a folder has taken its place, the file is gone.
func (t *Tree) readOwn(c *cursor, name string) (file, error) {
	f, err := c.read(filepath.Join(t.Root, name))
	if f.Kind == other {
		f.Kind = absent
	}
	return f, err
}

// walk lists the worktree's files. Ignored ones count too, as they would have
// if the work had been done in place, unless they are in a folder that can be made again.
func (t *Tree) walk(ctx context.Context, found *changes) (names []string, err error) {
	ignored, err := t.listFiles(ctx, t.Root, "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return nil, err
	}
	isIgnored := map[string]bool{}
	for _, name := range ignored {
		isIgnored[name] = true
	}
	err = filepath.WalkDir(t.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == t.Root {
			return err
		}
		name := path[len(t.Root)+1:]
		isIgnored[name] = isIgnored[name] || isIgnored[filepath.Dir(name)]
		switch {
		case name == ".git":
		case !entry.IsDir():
			names = append(names, name)
		case t.isShared(name):
			return fs.SkipDir
		case entry.Name() == ".git", entry.Name() == "__pycache__", isIgnored[name] && (isGenerated(path) || isDependencies(path)):
			found.passedOver = append(found.passedOver, name)
			return fs.SkipDir
		}
		return nil
	})
	return names, err
}
