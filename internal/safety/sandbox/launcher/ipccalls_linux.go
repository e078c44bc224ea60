//go:build amd64 || arm64

package launcher

import "golang.org/x/sys/unix"

// ipcCalls are the calls on System V objects, which without an IPC namespace lie among those of
// the user's other programs. The first argument of each is an id, or for one that makes them a key.
func ipcCalls() map[uint32]ipcKind {
	return map[uint32]ipcKind{
		unix.SYS_SHMGET: memorySegments, unix.SYS_SHMAT: memorySegments, unix.SYS_SHMCTL: memorySegments,
		unix.SYS_SEMGET: semaphores, unix.SYS_SEMOP: semaphores, unix.SYS_SEMTIMEDOP: semaphores, unix.SYS_SEMCTL: semaphores,
		unix.SYS_MSGGET: messageQueues, unix.SYS_MSGSND: messageQueues, unix.SYS_MSGRCV: messageQueues, unix.SYS_MSGCTL: messageQueues,
	}
}
