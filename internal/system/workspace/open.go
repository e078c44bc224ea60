package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrMoved says that a resolved path now leads through a link.
var ErrMoved = errors.New("the path changed after it was checked")

// ErrFolder says that a file was wanted.
var ErrFolder = errors.New("is a folder")

// Open opens a resolved path, a file or a folder, for reading. It follows no
// link and refuses devices and pipes, which may never end.
func Open(path string) (*os.File, fs.FileInfo, error) {
	return open(path, os.O_RDONLY)
}

func open(path string, flag int) (*os.File, fs.FileInfo, error) {
	file, err := openExact(path, flag)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		err = fmt.Errorf("%s is a device, a pipe or a socket, not a file", path)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// ReadFile reads a resolved path whole, unless it is larger than limit.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, info, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.IsDir() {
		return nil, fmt.Errorf("%s %w", path, ErrFolder)
	}
	var data bytes.Buffer
	if info.Size() <= limit {
		data.Grow(int(info.Size()) + bytes.MinRead)
		_, err = data.ReadFrom(io.LimitReader(file, limit+1))
	}
	if max(info.Size(), int64(data.Len())) > limit {
		return nil, &TooLargeError{path, limit}
	}
	return data.Bytes(), err
}

// A TooLargeError is a file over ReadFile's limit.
type TooLargeError struct {
	Path  string
	Limit int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("%s is larger than %d MiB", e.Path, e.Limit>>20)
}

// openChecked stands in where the kernel cannot refuse links itself: what was
// opened must be what the path, still free of links, names afterwards.
func openChecked(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	opened, statErr := file.Stat()
	resolved, realErr := Real(path)
	named, lstatErr := os.Lstat(path)
	if errors.Join(statErr, realErr, lstatErr) != nil || resolved != path || !os.SameFile(opened, named) {
		file.Close()
		return nil, moved(path)
	}
	return file, nil
}

func moved(path string) error { return &fs.PathError{Op: "open", Path: path, Err: ErrMoved} }

// Pin opens a resolved folder for changes, which then happen in that folder
// whatever becomes of its path. With create, missing folders are made.
func Pin(dir string, create bool) (*os.Root, error) {
	exact, info, err := Open(dir)
	if parent := filepath.Dir(dir); create && errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeFolder(parent, filepath.Base(dir)); err != nil {
			return nil, err
		}
		exact, info, err = Open(dir)
	}
	if err != nil {
		return nil, err
	}
	defer exact.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if pinned, err := root.Stat("."); err != nil || !os.SameFile(info, pinned) {
		root.Close()
		return nil, errors.Join(err, moved(dir))
	}
	return root, nil
}

func makeFolder(parent, name string) error {
	root, err := Pin(parent, true)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Mkdir(name, 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// IsFolder reports whether path is a folder, or a link to one.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
