package code

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"chela/internal/format/words"
	"chela/internal/safety/sandbox"
	"chela/internal/tool/code/lsp"
)

const (
	// patience is how long a server may take over one job before it counts as stuck.
	patience = 2 * time.Minute
	// maxShown bounds the files that a server holds open.
	maxShown = 60
	// retryAfter keeps a server that cannot start from being tried at every edit.
	retryAfter = 5 * time.Minute
)

// A server is the language server of one root, running or not.
type server struct {
	servers  *Servers
	language *language
	root     string
	tree     *tree
	checker  checker
	// lastUsed is in Unix nanoseconds, and 0 while no process runs.
	lastUsed atomic.Int64

	// turn is held by the one job that uses the fields below.
	turn     chan struct{}
	name     string
	client   *lsp.Client
	kill     context.CancelFunc
	idle     *time.Timer
	failure  error
	failedAt time.Time
}

func newServer(servers *Servers, l *language, root string) *server {
	s := &server{servers: servers, language: l, root: root, turn: make(chan struct{}, 1)}
	s.tree = &tree{server: s}
	s.checker.server = s
	return s
}

// use runs a job once the server runs and knows the files as they are now.
func (s *server) use(ctx context.Context, job func(ctx context.Context) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it gave no answer in %s", patience))
	defer cancel()
	if s.client == nil || s.client.Gone() {
		if err := s.start(ctx); err != nil {
			return err
		}
	}
	s.lastUsed.Store(time.Now().UnixNano())
	// A write to a server that has stopped reading ends only with the server.
	spare := context.AfterFunc(ctx, s.kill)
	err := s.synchronise(ctx)
	if err == nil {
		err = job(ctx)
	}
	if !spare() || s.client.Gone() {
		s.stop()
	} else {
		s.lastUsed.Store(time.Now().UnixNano())
		s.idle.Reset(s.servers.Idle)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

func (s *server) start(ctx context.Context) error {
	s.stop()
	if s.failure != nil && time.Since(s.failedAt) < retryAfter {
		return s.failure
	}
	s.servers.makeRoom()
	s.tree.scan(ctx)
	s.tree.takeEvents() // a new server reads the disk
	err := errors.New("its program is gone")
	for _, command := range s.servers.installed(s.language, s.root) {
		s.name = strings.TrimSuffix(filepath.Base(command[0]), "-langserver")
		err = s.launch(ctx, command)
		if err == nil {
			s.idle = time.AfterFunc(s.servers.Idle, s.expire)
			return nil
		}
	}
	s.stop()
	err = fmt.Errorf("%s did not start: %w", s.name, err)
	if !errors.Is(ctx.Err(), context.Canceled) {
		s.failure = err
		s.failedAt = time.Now()
	}
	return err
}

func (s *server) launch(ctx context.Context, command []string) error {
	life, kill := context.WithCancel(s.servers.life)
	p, err := s.servers.spawn(life, s.root, command)
	if err != nil {
		kill()
		return err
	}
	client, err := lsp.Connect(ctx, p, lsp.Options{
		Root: s.root, Initialization: s.language.initialization, ReportsStatus: s.language.reportsStatus, FavoursLatest: s.language.favoursLatest,
	})
	if err != nil {
		kill()
		if complaint := p.complaint(); complaint != "" {
			return errors.New(complaint)
		}
		return err
	}
	s.client = client
	s.kill = kill
	return nil
}

func (s *server) stop() {
	if s.client != nil {
		s.idle.Stop()
		s.kill()
		s.client = nil
	}
	s.lastUsed.Store(0)
	s.tree.drop()
}

// expire stops the server, unless a job has used it since its timer was set.
func (s *server) expire() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if time.Since(time.Unix(0, s.lastUsed.Load())) >= s.servers.Idle {
		s.stop()
	} else {
		s.idle.Reset(s.servers.Idle)
	}
}

func (s *server) stopUnlessBusy() {
	select {
	case s.turn <- struct{}{}:
		s.stop()
		<-s.turn
	default:
	}
}

// synchronise tells the server of every change on disk, whoever made it.
func (s *server) synchronise(ctx context.Context) error {
	s.tree.scan(ctx)
	shown := s.client.Shown()
	for _, path := range shown {
		now := source{absent: true}
		if len(shown) <= maxShown {
			now = s.servers.read(path)
		}
		if err := s.show(ctx, path, now); err != nil {
			return err
		}
	}
	return s.client.Announce(ctx, s.tree.takeEvents())
}

func (s *server) show(ctx context.Context, path string, content source) error {
	if !content.known() {
		return s.client.Hide(ctx, path)
	}
	return s.client.Show(ctx, path, s.language.idOf(path), content.text)
}

// showAll shows files as they are on disk, and returns those that could be read.
func (s *server) showAll(ctx context.Context, paths []string) ([]string, error) {
	var shown []string
	for _, path := range paths {
		content := s.servers.read(path)
		if err := s.show(ctx, path, content); err != nil {
			return nil, err
		}
		if content.known() {
			shown = append(shown, path)
		}
	}
	return shown, nil
}

// A program is a running helper: what is written is its input, and what is read its output.
type program struct {
	input, output *os.File
	// errors takes the start of its standard error, once that has ended.
	errors chan string
}

func (p *program) Read(data []byte) (int, error)  { return p.output.Read(data) }
func (p *program) Write(data []byte) (int, error) { return p.input.Write(data) }
func (p *program) Close() error                   { return errors.Join(p.input.Close(), p.output.Close()) }

// complaint is the first line that a program that was killed, or has ended, wrote to standard error.
func (p *program) complaint() string {
	select {
	case said := <-p.errors:
		line, _, _ := strings.Cut(strings.TrimSpace(said), "\n")
		return words.Head(line, 200)
	case <-time.After(time.Second):
		return ""
	}
}

// spawn starts a program that can change nothing in the project and download nothing. It is killed when life ends.
func (s *Servers) spawn(life context.Context, dir string, args []string) (*program, error) {
	name := filepath.Base(args[0])
	if runtime.GOOS == "linux" {
		// A runaway server fails at 8 GiB, instead of taking the machine with it.
		args = append([]string{"/bin/sh", "-c", `ulimit -d 8388608 2>/dev/null; exec "$@"`, "sh"}, args...)
	}
	theirInput, input, inputErr := os.Pipe()
	output, theirOutput, outputErr := os.Pipe()
	complaints, theirErrors, errorsErr := os.Pipe()
	defer theirInput.Close()
	defer theirOutput.Close()
	defer theirErrors.Close()
	p := &program{input: input, output: output, errors: make(chan string, 1)}
	var process *sandbox.Process
	err := errors.Join(inputErr, outputErr, errorsErr)
	if err == nil {
		process, err = s.Start(life, name, sandbox.Command{
			Args: args, Dir: dir, Env: offline(), ReadOnly: true, Input: theirInput, Output: theirOutput, Errors: theirErrors,
		})
	}
	if err != nil {
		complaints.Close()
		p.Close()
		return nil, err
	}
	go func() {
		defer complaints.Close()
		head, _ := io.ReadAll(io.LimitReader(complaints, 4096)) // whatever came is enough
		p.errors <- string(head)
		_, _ = io.Copy(io.Discard, complaints)
	}()
	context.AfterFunc(life, func() {
		process.Kill()
		p.Close()
	})
	return p, nil
}

// offline takes away the sandbox's proxy, so that the user is never asked about a host on a server's behalf.
func offline() []string {
	return strings.Fields("HTTP_PROXY= HTTPS_PROXY= ALL_PROXY= http_proxy= https_proxy= all_proxy= " +
		"GOPROXY=off GOTELEMETRY=off CARGO_NET_OFFLINE=true RUSTUP_AUTO_INSTALL=0 npm_config_offline=true")
}
