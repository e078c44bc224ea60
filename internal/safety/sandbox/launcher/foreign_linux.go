package launcher

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"chela/internal/system/proc"
)

// Without namespaces, the commands' terminals and shared memory lie among those of the
// user's other programs, and Landlock has to allow both folders whole. Names there come
// and go at any time, so the guard asks at each call whose one is.

// accessTo is the view's word on a path, narrowed if the path is another program's.
// creates says that the call would make it.
func (g *guard) accessTo(n *notice, path string, creates bool) Access {
	access := g.view.At(path)
	if g.namespaces {
		return access
	}
	if number, found := strings.CutPrefix(path, "/dev/pts/"); found && number != "ptmx" && !commandsHoldTerminal(n, number) {
		return Closed
	}
	below, found := strings.CutPrefix(path, "/dev/shm/")
	name, _, _ := strings.Cut(below, "/")
	switch {
	case !found, g.sharedMemory.isOurs(name, creates && name == below):
		return access
	case access == None:
		return Closed
	case access == Read:
		return Locked
	}
	return access
}

// commandsHoldTerminal reports whether a command has either end of a terminal open.
func commandsHoldTerminal(n *notice, number string) bool {
	holds := func(pid int) bool { return holdsTerminal(pid, number) }
	// Mostly it is the caller, which spares a look at every process.
	return holds(int(n.thread)) || slices.ContainsFunc(proc.Tree{Leader: os.Getpid()}.Members(), holds)
}

func holdsTerminal(pid int, number string) bool {
	process := "/proc/" + strconv.Itoa(pid)
	descriptors, _ := os.ReadDir(process + "/fd") // one that has ended has none
	for _, descriptor := range descriptors {
		switch path, _ := os.Readlink(process + "/fd/" + descriptor.Name()); path {
		case "/dev/pts/" + number:
			return true
		case "/dev/ptmx", "/dev/pts/ptmx":
			info, _ := os.ReadFile(process + "/fdinfo/" + descriptor.Name())
			if strings.Contains(string(info), "tty-index:\t"+number+"\n") {
				return true
			}
		}
	}
	return false
}

// sharedMemory knows the names in /dev/shm that commands have made.
type sharedMemory struct {
	mu sync.Mutex
	// made has the time of each name's last creating call.
	made map[string]time.Time
	// pruneAt is the count of names at which those that are gone are dropped.
	pruneAt int
}

// isOurs also holds for a name that is free. A call that creates one makes it ours.
func (m *sharedMemory) isOurs(name string, creates bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	// What was born well after our call is another program's, which has taken a name that we gave up.
	if born, exists := birthInSharedMemory(name); exists && born.After(m.made[name].Add(longestCall)) {
		return false
	}
	if creates {
		m.prune()
		m.made[name] = time.Now()
	}
	return true
}

// prune bounds the names of a program that makes and removes thousands. It keeps those whose call may still be under way.
func (m *sharedMemory) prune() {
	if len(m.made) < m.pruneAt {
		return
	}
	maps.DeleteFunc(m.made, func(name string, noted time.Time) bool {
		_, exists := birthInSharedMemory(name)
		return !exists && time.Since(noted) > longestCall
	})
	m.pruneAt = 2*len(m.made) + 100
}

func birthInSharedMemory(name string) (born time.Time, exists bool) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, "/dev/shm/"+name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
	return time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)), err == nil
}
