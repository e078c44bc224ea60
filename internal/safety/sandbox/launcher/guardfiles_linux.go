package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (g *guard) judgeFiles(n *notice, call fileCall) unix.Errno {
	flags := 0
	if call.flags != noArgument {
		flags = int(int32(n.arguments[call.flags]))
	} else if call.effect == opens { // creat
		flags = unix.O_CREAT | unix.O_WRONLY
	}
	var previous string
	var paths []string
	for i, operand := range call.operands {
		var follow bool
		switch call.effect {
		case opens:
			follow = flags&unix.O_NOFOLLOW == 0 && flags&(unix.O_CREAT|unix.O_EXCL) != unix.O_CREAT|unix.O_EXCL
		case alters, rewrites, redates, labels:
			follow = flags&unix.AT_SYMLINK_NOFOLLOW == 0
		case links:
			follow = i == 0 && flags&unix.AT_SYMLINK_FOLLOW != 0
		}
		path, err := g.locate(n, operand, follow)
		if err != nil {
			return errnoOf(err)
		}
		if call.effect == describes {
			return g.describeInstead(n, path, n.arguments[operand.path+1])
		}
		if previous == path+".lock" && g.isGitConfig(path) {
			return g.journalGitConfig(n, path)
		}
		if errno := g.judgeFile(n, call.effect, flags, path); errno != proceed {
			return errno
		}
		previous = path
		paths = append(paths, path)
	}
	return g.journal(n, call.effect, flags, paths)
}

func (g *guard) judgeFile(n *notice, e effect, flags int, path string) unix.Errno {
	creates := e.names() || e == opens && flags&unix.O_CREAT != 0
	if g.namespaces && !creates {
		return proceed // the mounts decide; the guard hears of such a call only for the journal
	}
	access := g.accessTo(n, path, creates)
	guarded := access == Locked || access.Hides()
	switch e {
	case opens:
		changes := flags&(unix.O_ACCMODE|unix.O_CREAT|unix.O_TRUNC) != 0
		if source := g.view[path].Source; access.Hides() && source != "" && source != os.DevNull && !changes {
			return g.openInstead(n, source, flags)
		}
		if access.Hides() && !changes && !g.exists(path) {
			return unix.ENOENT
		}
		if access.Hides() || guarded && changes {
			return unix.EACCES
		}
	case alters, rewrites, redates, labels, labelsLink: // Landlock has no say in these
		shared := strings.HasPrefix(path, "/dev/shm/") || strings.HasPrefix(path, "/dev/pts/") || strings.HasPrefix(path, "/memfd:")
		if guarded || filepath.IsAbs(path) && !access.Writable() && !shared {
			return unix.EACCES
		}
	case makesFolder:
		if guarded && !g.exists(path) {
			return unix.EACCES
		}
	case removes:
		if guarded {
			return unix.EACCES
		}
	default:
		if guarded || g.holders[path] {
			return unix.EACCES
		}
	}
	return proceed
}

func (g *guard) exists(path string) bool {
	return unix.Fstatat(g.root, path[1:], new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil
}

func (g *guard) describeInstead(n *notice, path string, result uint64) unix.Errno {
	var stat unix.Stat_t
	if rule := g.view[path]; rule.Access != Imitated || unix.Lstat(rule.Source, &stat) != nil {
		return proceed
	}
	// If the caller has died, its id may be another's.
	if errno := g.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)); errno != 0 {
		return errno
	}
	const size = int(unsafe.Sizeof(stat))
	local := []unix.Iovec{{Base: (*byte)(unsafe.Pointer(&stat))}}
	local[0].SetLen(size)
	_, err := unix.ProcessVMWritev(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(result), Len: size}}, 0)
	return errnoOf(err)
}

// openInstead answers an open with the file that stands in for a hidden one.
func (g *guard) openInstead(n *notice, source string, flags int) unix.Errno {
	fd, err := unix.Open(source, unix.O_RDONLY|unix.O_CLOEXEC|flags&unix.O_DIRECTORY, 0)
	if err != nil {
		return errnoOf(err)
	}
	defer unix.Close(fd)
	request := struct { // seccomp_notif_addfd
		id                   uint64
		flags, fd, _, oFlags uint32
	}{id: n.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, fd: uint32(fd), oFlags: uint32(flags & unix.O_CLOEXEC)}
	if errno := g.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request)); errno != 0 {
		return errno
	}
	return answered
}

// locate returns the real path of a call's operand. For a pipe or a socket it is not absolute.
func (g *guard) locate(n *notice, o operand, follow bool) (string, error) {
	var path string
	if o.path != noArgument && n.arguments[o.path] != 0 {
		var err error
		if path, err = n.text(o.path); err != nil {
			return "", err
		}
	}
	dir := unix.AT_FDCWD
	if o.dir != noArgument {
		dir = int(int32(n.arguments[o.dir]))
	}
	return g.resolve(n, dir, path, follow)
}

func (g *guard) resolve(n *notice, dir int, path string, follow bool) (string, error) {
	self := "/proc/" + strconv.Itoa(int(n.thread))
	if !filepath.IsAbs(path) {
		link := self + "/cwd"
		if dir != unix.AT_FDCWD {
			link = self + "/fd/" + strconv.Itoa(dir)
		}
		base, err := os.Readlink(link)
		switch {
		case errors.Is(err, unix.ENOENT):
			return "", unix.EBADF
		case err != nil, path == "":
			return base, err
		}
		path = base + "/" + path
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	switch fd, err := unix.Openat2(g.root, path, &how); err {
	case nil:
		unix.Close(fd)
		return filepath.Clean(path), nil
	case unix.ENOENT:
		return filepath.Clean(path), nil
	case unix.ELOOP, unix.EAGAIN:
		return g.followLinks(self, path, follow)
	default:
		return "", err
	}
}

// followLinks walks a path as the caller would, for whom /proc/self means itself.
func (g *guard) followLinks(self, path string, followLast bool) (string, error) {
	const mostLinks = 40
	var buffer [unix.PathMax]byte
	done, links := "/", 0
	for path != "" {
		name, rest, more := strings.Cut(path, "/")
		next := filepath.Join(done, name)
		if next == "/proc/self" || next == "/proc/thread-self" {
			next = self
		}
		path = rest
		if next == done || next == "/" || !more && !followLast {
			done = next
			continue
		}
		switch size, err := unix.Readlinkat(g.root, next[1:], buffer[:]); {
		case err == unix.EINVAL, err == unix.ENOENT:
			done = next
		case err != nil:
			return "", err
		case links == mostLinks:
			return "", unix.ELOOP
		default:
			links++
			if path = string(buffer[:size]); more {
				path += "/" + rest
			}
			if filepath.IsAbs(path) {
				done = "/"
			}
		}
	}
	return done, nil
}
