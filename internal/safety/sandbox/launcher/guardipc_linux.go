package launcher

import (
	"sync"

	"golang.org/x/sys/unix"
)

// An ipcKind is one of System V's three, each with ids of its own. Its value is the call that makes one.
type ipcKind uint32

const (
	memorySegments ipcKind = unix.SYS_SHMGET
	semaphores     ipcKind = unix.SYS_SEMGET
	messageQueues  ipcKind = unix.SYS_MSGGET
)

type ipcObject struct {
	kind ipcKind
	id   int32
}

// ipcObjects are those that commands have made.
type ipcObjects struct {
	mu   sync.Mutex
	made map[ipcObject]bool
}

// judgeIPC lets commands use only the objects that they have made.
func (g *guard) judgeIPC(n *notice, kind ipcKind) unix.Errno {
	g.ipc.mu.Lock()
	defer g.ipc.mu.Unlock()
	if n.number == uint32(kind) {
		return g.getIPC(n, kind)
	}
	if !g.ipc.made[ipcObject{kind, int32(n.arguments[0])}] {
		return unix.EACCES
	}
	return proceed
}

// getIPC makes a new object itself, since that is the only way to learn its id.
func (g *guard) getIPC(n *notice, kind ipcKind) unix.Errno {
	key := uintptr(n.arguments[0])
	if int32(key) != unix.IPC_PRIVATE {
		if _, _, errno := unix.Syscall(uintptr(kind), key, 0, 0); errno != unix.ENOENT {
			return proceed // it exists, and its id is of no use unless it is the commands'
		}
	}
	arguments := n.arguments
	flags := 2
	if kind == messageQueues {
		flags = 1
	}
	arguments[flags] |= unix.IPC_EXCL // another program may have made it meanwhile
	id, _, errno := unix.Syscall(uintptr(kind), key, uintptr(arguments[1]), uintptr(arguments[2]))
	if errno != 0 {
		return errno
	}
	g.ipc.made[ipcObject{kind, int32(id)}] = true
	g.send(response{id: n.id, value: int64(id)})
	return answered
}
