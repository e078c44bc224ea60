package worktree

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"chela/internal/system/workspace"
)

// maxTextBytes is the size of the largest file that is merged line by line.
const maxTextBytes = 8 << 20

// A kind is what a path is. The empty one is nothing.
type kind string

const (
	absent  kind = ""
	regular kind = "file"
	link    kind = "link"
	// other is a folder or a device, or lies behind a link.
	other kind = "other"
)

// A state tells two versions of a path apart.
type state struct {
	Kind       kind   `json:"kind"`
	Hash       string `json:"hash"`
	Executable bool   `json:"executable,omitzero"`
}

// A file is a path as it was read.
type file struct {
	state
	path string
	mode fs.FileMode
	// content is a link's target, or all of a file for which isText is set.
	content []byte
	isText  bool
}

// setContent keeps the hash true to the content.
func (f *file) setContent(content []byte) {
	hash := sha256.Sum256(content)
	f.Hash = hex.EncodeToString(hash[:])
	f.content = content
	f.isText = !bytes.Contains(content, []byte{0})
}

func read(path string) (file, error) {
	var c cursor
	defer c.close()
	return c.read(path)
}

// read follows no link, so that a link which a command has made leads nobody out of the tree.
func (c *cursor) read(path string) (file, error) {
	f := file{path: path}
	dir, err := c.enter(filepath.Dir(path), false)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	if err != nil && !isRealFolder(filepath.Dir(path)) {
		f.Kind = other
		return f, nil
	}
	if err != nil {
		return f, err
	}
	info, err := dir.Lstat(filepath.Base(path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
		return f, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := dir.Readlink(filepath.Base(path))
		f.state = state{Kind: link, Hash: target}
		f.content = []byte(target)
		return f, err
	case !info.Mode().IsRegular():
		f.Kind = other
		return f, nil
	}
	f.Kind = regular
	f.mode = info.Mode().Perm()
	f.Executable = f.mode&0o100 != 0
	err = f.load()
	return f, err
}

// isRealFolder is false for one that is reached through a link.
func isRealFolder(path string) bool {
	resolved, _ := filepath.EvalSymlinks(path)
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && resolved == path
}

func (f *file) load() error {
	opened, info, err := workspace.Open(f.path)
	if err != nil {
		return err
	}
	defer opened.Close()
	if info.Size() <= maxTextBytes {
		content, err := io.ReadAll(opened)
		f.setContent(content)
		return err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, opened)
	f.Hash = hex.EncodeToString(hash.Sum(nil))
	return err
}

// writeTo puts the file at path, all or nothing. durable waits until it is on the disk.
func (f file) writeTo(path string, durable bool) error {
	dir, err := workspace.Pin(filepath.Dir(path), true)
	if err != nil {
		return err
	}
	defer dir.Close()
	aside := workspace.AsideName()
	err = f.create(dir, aside, durable)
	if err == nil {
		err = dir.Rename(aside, filepath.Base(path))
	}
	if err != nil {
		_ = dir.Remove(aside)
	}
	return err
}

func (f file) create(dir *os.Root, name string, durable bool) error {
	if f.Kind == link {
		return dir.Symlink(string(f.content), name)
	}
	var content io.Reader = bytes.NewReader(f.content)
	if f.content == nil {
		large, _, err := workspace.Open(f.path)
		if err != nil {
			return err
		}
		defer large.Close()
		content = large
	}
	created, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(created, content)
	if err == nil && durable {
		err = created.Sync()
	}
	return errors.Join(err, created.Close())
}
