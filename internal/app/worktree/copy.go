package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/system/git"
)

// listFiles names, from dir, what ls-files prints with these flags.
func (t *Tree) listFiles(ctx context.Context, dir string, flags ...string) ([]string, error) {
	listing, err := t.git(ctx, dir, append([]string{"ls-files", "-z"}, flags...)...)
	return slices.Compact(splitNames(listing)), err // a file in conflict is listed once for each side
}

// splitNames reads names that each end in a NUL.
func splitNames(listing string) (names []string) {
	for name := range strings.SplitSeq(listing, "\x00") {
		if name != "" {
			names = append(names, filepath.Clean(name))
		}
	}
	return names
}

// copyFiles copies the files that git does not ignore, byte for byte, with the index.
func (t *Tree) copyFiles(ctx context.Context, hidden func(string) bool) (*base, error) {
	start := &base{folder: t.folder, entries: map[string]entry{}}
	if err := t.copyRepository(ctx, ".", hidden, start); err != nil {
		return nil, errors.Join(err, start.close())
	}
	return start, t.copyIndex(ctx, hidden)
}

// copyRepository copies the origin, or a submodule or repository in it, as plain files.
func (t *Tree) copyRepository(ctx context.Context, dir string, hidden func(string) bool, start *base) error {
	names, err := t.listFiles(ctx, filepath.Join(t.Origin, dir), "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	return inShares(names, func(share []string) error {
		c := copier{Tree: t, hidden: hidden, start: start}
		return c.copyShare(ctx, dir, share)
	})
}

// A copier is one core's part in copyRepository.
type copier struct {
	*Tree
	hidden   func(string) bool
	start    *base
	from, to cursor
}

func (c *copier) copyShare(ctx context.Context, dir string, names []string) error {
	defer c.from.close()
	defer c.to.close()
	for _, name := range names {
		name = filepath.Join(dir, name)
		if err := ctx.Err(); err != nil {
			return err
		}
		if c.hidden(filepath.Join(c.Origin, name)) {
			continue
		}
		if err := c.copyOne(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyOne(ctx context.Context, name string) error {
	from := filepath.Join(c.Origin, name)
	to := filepath.Join(c.Root, name)
	f, err := c.from.read(from)
	switch {
	case errors.Is(err, fs.ErrPermission), err == nil && f.Kind == absent:
		return nil
	case err != nil:
		return err
	case f.Kind != other:
		return errors.Join(c.write(f, to), c.start.set(name, f))
	}
	if !isRealFolder(from) {
		return nil
	}
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	if own, _ := git.Dirs(from); own == "" {
		return nil // a submodule that is not checked out
	}
	return c.copyRepository(ctx, name, c.hidden, c.start)
}

// write needs no temporary name, since nobody works in a worktree that is half made.
func (c *copier) write(f file, path string) error {
	dir, err := c.to.enter(filepath.Dir(path), true)
	if err != nil {
		return err
	}
	err = f.create(dir, filepath.Base(path), false)
	if errors.Is(err, fs.ErrExist) { // git tracks it in two spellings, which this disk takes for one
		return nil
	}
	return err
}

// copyIndex makes git status say the same in both trees, in a sparse checkout too.
func (t *Tree) copyIndex(ctx context.Context, hidden func(string) bool) error {
	own, _ := git.Dirs(t.Origin)
	entries, err := os.ReadDir(own)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != "index" && !strings.HasPrefix(entry.Name(), "sharedindex.") {
			continue
		}
		content, err := os.ReadFile(filepath.Join(own, entry.Name()))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(t.GitDir, entry.Name()), content, 0o644); err != nil {
			return err
		}
	}
	// A closed file that git tracks must not look deleted, or a commit would delete it.
	tracked, err := t.listFiles(ctx, t.Root, "--cached")
	closed := slices.DeleteFunc(tracked, func(name string) bool { return !hidden(filepath.Join(t.Origin, name)) })
	if err != nil || len(closed) == 0 {
		return err
	}
	skip := git.Command(ctx, t.env, t.Root, "update-index", "--skip-worktree", "-z", "--stdin")
	skip.Stdin = strings.NewReader(filepath.ToSlash(strings.Join(closed, "\x00")) + "\x00")
	_, err = git.Output(skip)
	return err
}
