package worktree

import (
	"cmp"
	"os"
	"slices"

	"chela/internal/system/parallel"
	"chela/internal/system/workspace"
)

// A cursor keeps the last folder pinned, since files come folder by folder and pinning costs as much as reading one.
type cursor struct {
	path   string
	folder *os.Root
}

// enter is workspace.Pin, but the folder stays the cursor's to close.
func (c *cursor) enter(dir string, create bool) (*os.Root, error) {
	if c.folder != nil && c.path == dir {
		return c.folder, nil
	}
	c.close()
	var err error
	c.path = dir
	c.folder, err = workspace.Pin(dir, create)
	return c.folder, err
}

func (c *cursor) close() {
	if c.folder != nil {
		c.folder.Close()
		c.folder = nil
	}
}

// inShares hands sorted names to every core. Neighbours stay together,
// so that they share a cursor, and cores do not wait for each other in one folder.
func inShares(names []string, work func(share []string) error) error {
	const neighbours = 128
	shares := slices.Collect(slices.Chunk(names, neighbours))
	return cmp.Or(parallel.Map(shares, 1, work)...)
}
