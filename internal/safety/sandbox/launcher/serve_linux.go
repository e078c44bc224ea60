package launcher

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"chela/internal/system/proc"
)

// Argument makes this program the launcher. A Method follows it, then the folder
// that commands see as /tmp, and the newest Landlock version to use. File 3 is
// its Conn. Its first message is a Reply with the Landlock version in use.
const Argument = "--internal-sandbox"

// A Method is what the launcher has to work with.
type Method string

const (
	// Namespaces are its own for users, mounts, processes, IPC and the network.
	Namespaces Method = "namespaces"
	// Unguarded is Namespaces where another program has the one seccomp listener that a process may have.
	Unguarded Method = "unguarded"
	// Shared is none of its own.
	Shared Method = "shared"
)

// ListenerTaken is in the error that calls for Unguarded.
const ListenerTaken = "another program already supervises system calls here"

// RunIfAsked turns this process into the launcher, if it was started as one, and
// else returns at once. A program or a test that uses the sandbox calls it first.
func RunIfAsked() {
	if len(os.Args) != 5 || os.Args[1] != Argument {
		return
	}
	newestLandlock, _ := strconv.Atoi(os.Args[4])
	serve(Method(os.Args[2]), os.Args[3], newestLandlock)
	syscall.Exit(0)
}

type server struct {
	conn       *Conn
	namespaces bool
	guarded    bool
	temp       string
	landlock   int
	commands   commands
	listeners  listeners
	reporter   reporter
	// These two outlast a view, as what the commands have made does.
	sharedMemory sharedMemory
	ipc          ipcObjects
	// started is in Unix nanoseconds. What a cache has gained since is taken for the commands' own.
	started int64

	mu      sync.Mutex
	asked   int
	answers map[int]chan unix.Errno
}

func serve(method Method, temp string, newestLandlock int) {
	unix.CloseOnExec(3)
	conn, err := NewConn(3)
	if err != nil {
		return
	}
	s := &server{
		conn: conn, namespaces: method != Shared, guarded: method != Unguarded, temp: temp,
		landlock: min(landlockVersion(), newestLandlock), answers: map[int]chan unix.Errno{}, started: coarseNow(),
		sharedMemory: sharedMemory{made: map[string]time.Time{}}, ipc: ipcObjects{made: map[ipcObject]bool{}},
	}
	err = s.setUp()
	s.reply(Message{N: s.landlock}, err)
	if err != nil {
		return
	}
	if !s.namespaces { // else the kernel does this
		defer proc.Tree{Leader: os.Getpid()}.Kill()
	}
	var current *confinedThread
	for {
		m, err := conn.Receive()
		if err != nil {
			return
		}
		switch m.Kind {
		case SetView:
			if current != nil {
				close(current.runs)
			}
			current = s.newConfinedThread(parseView(m.Text))
		case Run, OpenTerminal:
			current.runs <- m
		case Terminate, Kill:
			s.commands.signal(m)
		case Dial, Listen:
			go s.openSocket(m)
		case Serves:
			if port, _ := s.listeners.serve(endpoint{port: m.N}); !port {
				m.N = 0
			}
			s.reply(m, nil)
		case Reply:
			s.mu.Lock()
			s.answers[m.ID] <- unix.Errno(m.N)
			delete(s.answers, m.ID)
			s.mu.Unlock()
		}
	}
}

func (s *server) setUp() error {
	if !supported {
		return errors.New("the sandbox knows only amd64 and arm64")
	}
	// Commands are forked from one of our threads, and must not read our memory through it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("hiding the launcher: %w", err)
	}
	// Caught rather than ignored, as commands would inherit that.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
	if err := s.listeners.setUp(s); err != nil {
		return err
	}
	s.reporter.setUp(s)
	s.commands.setUp(s.conn, func() {
		s.listeners.prune()
		s.reporter.lookAfterExit()
	})
	if !s.namespaces {
		if s.landlock < landlockTruncate {
			return fmt.Errorf("this kernel has Landlock version %d, and %d (Linux 6.2) is needed", s.landlock, landlockTruncate)
		}
		return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	return raiseLoopback()
}

func (s *server) reply(m Message, err error) {
	m.Kind, m.Text = Reply, nil
	if err != nil {
		m.Text = []string{err.Error()}
	}
	_ = s.conn.Send(m) // if chela is gone, Receive says so
}

// want asks chela, and so perhaps the user, about a port of the machine.
func (s *server) want(port int) unix.Errno { return <-s.ask(Message{Kind: Want, N: port}) }

// ask sends a request, and returns where the error number in its Reply will arrive.
func (s *server) ask(m Message) <-chan unix.Errno {
	answer := make(chan unix.Errno, 1)
	s.mu.Lock()
	s.asked++
	m.ID = s.asked
	s.answers[m.ID] = answer
	s.mu.Unlock()
	_ = s.conn.Send(m) // if chela is gone, Receive says so
	return answer
}
