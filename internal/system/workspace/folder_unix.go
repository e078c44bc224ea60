//go:build unix

package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const folderOnly = unix.O_DIRECTORY

// Stat describes an entry itself, not what it links to.
func (f *Folder) Stat(name string) (Stat, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(f.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return Stat{}, &fs.PathError{Op: "stat", Path: f.Join(name), Err: err}
	}
	mode := fs.FileMode(st.Mode & 0o777)
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
		st.Size = 0 // macOS counts the bytes that wait in it
	default:
		mode |= fs.ModeIrregular
	}
	if st.Mode&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if st.Mode&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if st.Mode&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	return Stat{mode, st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino, uint32(st.Nlink)}, nil
}

// Open opens an entry for reading. It is a bare descriptor, because an os.File
// costs more than searching a small file does.
func (f *Folder) Open(name string) (io.ReadCloser, error) {
	for {
		fd, err := unix.Openat(f.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err == nil {
			return descriptor(fd), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: f.Join(name), Err: err}
		}
	}
}

type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(d), p)
	switch {
	case errors.Is(err, unix.EINTR):
		return d.Read(p)
	case err != nil:
		return 0, err
	case n == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return n, nil
}

func (d descriptor) Close() error { return unix.Close(int(d)) }

// inherit gives a new file the owner and extended attributes of the one it is to
// replace. It reports false where a new file could not stand in for the old one.
func inherit(fresh, old *os.File, info fs.FileInfo) bool {
	st, ok := info.Sys().(*syscall.Stat_t)
	if !ok || st.Nlink > 1 || fresh.Chown(int(st.Uid), int(st.Gid)) != nil {
		return false
	}
	const largest = 64 << 10
	if size, err := unix.Flistxattr(int(old.Fd()), nil); err != nil || size == 0 {
		return true
	}
	buf := make([]byte, largest)
	size, err := unix.Flistxattr(int(old.Fd()), buf)
	if err != nil {
		return false
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(buf[:size]), "\x00"), "\x00") {
		size, err := unix.Fgetxattr(int(old.Fd()), name, buf)
		if err != nil || unix.Fsetxattr(int(fresh.Fd()), name, buf[:size], 0) != nil {
			return false
		}
	}
	return true
}
