package launcher

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"chela/internal/system/proc"
)

// A guard answers the system calls that a thread's filter hands over. It does
// what mounts and Landlock cannot: have a change journalled, keep a name from being made, notice a
// server, and without namespaces hide single files and judge addresses.
//
// It makes connections itself, on its own copy of the address. A call on a
// file goes ahead after the check, so there the guard only narrows what the
// kernel allows, and a program that races it gains no more than that.
type guard struct {
	*server
	view    View
	calls   map[uint32]fileCall
	holders map[string]bool
	root    int
	notices int
}

// A notice is the kernel's seccomp_notif.
type notice struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	arguments [6]uint64
}

// A response is the kernel's seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// An answer is zero for a call that the guard has made, an error number, or one of these.
const (
	proceed  = ^unix.Errno(0)
	answered = proceed - 1
)

// newGuard runs on the confined thread, to see its root.
func newGuard(s *server, view View) (*guard, error) {
	g := &guard{server: s, view: view, calls: fileCalls()}
	g.holders = holdersOf(view, func(a Access) bool { return a == Locked || a.Hides() })
	var err error
	g.root, err = pin("/")
	return g, err
}

func (g *guard) control(request uintptr, argument unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(g.notices), request, uintptr(argument))
	return errno
}

// watch returns when the confined thread and all its commands have ended.
func (g *guard) watch() {
	var pending sync.WaitGroup
	defer unix.Close(g.root)
	defer unix.Close(g.notices)
	defer pending.Wait()
	// Running on the caller's core makes an answer several times faster, from Linux 6.6.
	_ = unix.IoctlSetInt(g.notices, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	ipcKinds := ipcCalls()
	for {
		ready := []unix.PollFd{{Fd: int32(g.notices), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil {
			continue
		}
		if ready[0].Revents&(unix.POLLIN|unix.POLLHUP) == unix.POLLHUP {
			return
		}
		n := new(notice)
		if ready[0].Revents&unix.POLLIN == 0 || g.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)) != 0 {
			continue
		}
		kind, isIPC := ipcKinds[n.number]
		switch call, isFileCall := g.calls[n.number]; {
		case isFileCall:
			g.answer(n, g.judgeFiles(n, call))
		case isIPC:
			g.answer(n, g.judgeIPC(n, kind))
		case n.number == unix.SYS_LISTEN:
			g.answer(n, errnoOf(g.listen(n)))
		case n.number == unix.SYS_CONNECT: // may wait, for the server or the user
			pending.Go(func() { g.answer(n, errnoOf(g.connect(n))) })
		default:
			g.answer(n, judgeTarget(n))
		}
	}
}

func errnoOf(err error) unix.Errno {
	if errno, ok := errors.AsType[unix.Errno](err); ok || err == nil {
		return errno
	}
	return unix.EACCES
}

func (g *guard) answer(n *notice, errno unix.Errno) {
	switch errno {
	case answered:
	case proceed:
		g.send(response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
	default:
		g.send(response{id: n.id, errno: -int32(errno)})
	}
}

func (g *guard) send(r response) {
	_ = g.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // fails if the caller has died
}

// judgeTarget keeps a call to the commands' own processes: a change of limits, or before Linux 6.12 a signal.
func judgeTarget(n *notice) unix.Errno {
	target := int(int32(n.arguments[0]))
	if target == 0 { // its own group
		return proceed
	}
	process := processOf(target)
	for _, pid := range (proc.Tree{Leader: os.Getpid()}).Members() {
		// A group lies within one session, and no outsider shares a command's.
		if group, _ := unix.Getpgid(pid); pid == process || target < -1 && group == -target {
			return proceed
		}
	}
	if errors.Is(unix.Kill(target, 0), unix.ESRCH) {
		return unix.ESRCH
	}
	return unix.EPERM
}

// processOf returns the process that a thread belongs to.
func processOf(thread int) int {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(thread) + "/status")
	_, rest, _ := bytes.Cut(status, []byte("\nTgid:\t"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	pid, _ := strconv.Atoi(string(line))
	return pid
}

// read copies from the caller's memory, up to the end of what is mapped.
func (n *notice) read(address uint64, into []byte) (int, error) {
	if len(into) == 0 {
		return 0, nil
	}
	local := []unix.Iovec{{Base: &into[0]}}
	local[0].SetLen(len(into))
	return unix.ProcessVMReadv(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
}

// text reads the path that an argument points to.
func (n *notice) text(argument int) (string, error) {
	var buffer [unix.PathMax]byte
	for _, size := range []int{256, len(buffer)} {
		got, err := n.read(n.arguments[argument], buffer[:size])
		if err != nil {
			return "", err
		}
		if end := bytes.IndexByte(buffer[:got], 0); end >= 0 {
			return string(buffer[:end]), nil
		}
	}
	return "", unix.ENAMETOOLONG
}
