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

// Changed names the files that differ from what was copied or last brought back.
func (t *Tree) Changed(ctx context.Context) ([]string, error) {
	if _, err := os.Lstat(filepath.Join(t.folder, baseFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil // it was never finished, so nobody has worked in it
	}
	found, err := t.findChanges(ctx)
	return found.names, err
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
	candidates := slices.AppendSeq(present, maps.Keys(found.base.entries))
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
