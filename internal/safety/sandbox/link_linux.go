package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/creack/pty"

	"chela/internal/safety/sandbox/launcher"
)

var errLauncherGone = errors.New("the sandbox's launcher ended")

// A link is chela's end of one running launcher.
type link struct {
	conn       *launcher.Conn
	hosts      *hosts
	journal    Journal
	namespaces bool
	landlock   int
	// ctx ends with the launcher, and ended closes once it has been waited for.
	ctx   context.Context
	ended chan struct{}
	ports ports

	proxyPort int
	plan      *plan
	// env is the plan's, with the proxy.
	env environment

	mu        sync.Mutex
	lastID    int
	processes map[int]*Process
	replies   map[int]chan launcher.Message
	idle      *time.Timer
	// reserved keeps the launcher for a command that is about to be sent; retired says that it is too late.
	reserved, retired bool
}

func launch(e *enforcer) (*link, error) {
	conn, wait, err := startLauncher(e)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(e.hosts.ctx)
	l := &link{
		conn: conn, hosts: e.hosts, journal: e.journal, namespaces: e.method != launcher.Shared, ctx: ctx, ended: make(chan struct{}),
		processes: map[int]*Process{}, replies: map[int]chan launcher.Message{}, reserved: true,
	}
	l.ports.link = l
	l.idle = time.AfterFunc(idleLauncher, l.retireIfIdle)
	ready := make(chan launcher.Message, 1)
	l.replies[0] = ready
	go func() {
		l.receive()
		cancel()
		conn.Close()
		_ = wait()
		l.settle(nil)
		l.abandon()
		close(l.ended)
	}()
	greeting, err := l.await(ready)
	l.landlock = greeting.N
	if err == nil {
		err = l.startProxy()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}

func (l *link) startProxy() error {
	listener, err := l.listenInside("127.0.0.1", 0)
	if err != nil {
		return fmt.Errorf("starting the proxy: %w", err)
	}
	l.proxyPort = l.hosts.serve(l.ctx, listener)
	return nil
}

func (l *link) listenInside(address string, port int) (net.Listener, error) {
	reply, err := l.call(launcher.Message{Kind: launcher.Listen, N: port, Text: []string{string(net.ParseIP(address))}})
	if err != nil {
		return nil, err
	}
	defer reply.File.Close()
	return net.FileListener(reply.File)
}

func (l *link) dialInside(address string, port int) (net.Conn, error) {
	reply, err := l.call(launcher.Message{Kind: launcher.Dial, N: port, Text: []string{string(net.ParseIP(address))}})
	if err != nil {
		return nil, err
	}
	defer reply.File.Close()
	return net.FileConn(reply.File)
}

func (l *link) call(m launcher.Message) (launcher.Message, error) {
	reply := make(chan launcher.Message, 1)
	l.mu.Lock()
	l.lastID++
	m.ID = l.lastID
	l.replies[m.ID] = reply
	l.mu.Unlock()
	if err := l.conn.Send(m); err != nil {
		return launcher.Message{}, err
	}
	return l.await(reply)
}

func (l *link) await(reply <-chan launcher.Message) (m launcher.Message, err error) {
	select {
	case m = <-reply:
	case <-l.ctx.Done():
		if len(reply) == 0 {
			return m, errLauncherGone
		}
		m = <-reply // its last words say why
	}
	return m, errorIn(m)
}

func errorIn(m launcher.Message) error {
	if len(m.Text) > 0 {
		return errors.New(m.Text[0])
	}
	return nil
}

// reserve reports whether the launcher can take another command.
func (l *link) reserve() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved = !l.retired && l.ctx.Err() == nil
	return l.reserved
}

func (l *link) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved = false
	l.idle.Reset(idleLauncher)
}

func (l *link) retireIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.processes) == 0 && !l.reserved {
		l.retired = true
		l.conn.Close()
	}
}

func (l *link) run(plan *plan, c Command) (*Process, error) {
	if l.plan != plan {
		if err := l.conn.Send(launcher.Message{Kind: launcher.SetView, Text: plan.view.Strings()}); err != nil {
			return nil, err
		}
		l.plan, l.env = plan, environment{Env: plan.env.with(plan.env.proxyVariables(l.proxyPort))}
	}
	if c.Terminal {
		return inTerminal(c, l.openTerminal, func(c Command) (*Process, error) { return l.run(plan, c) })
	}
	p := newProcess()
	p.plan, p.unpublished = plan, l.ports.unpublished
	l.mu.Lock()
	if l.retired {
		l.mu.Unlock()
		return nil, errLauncherGone
	}
	l.lastID++
	id := l.lastID
	l.processes[id] = p
	l.mu.Unlock()
	// If the launcher is gone, so is the command.
	p.Terminate = func() { _ = l.conn.Send(launcher.Message{Kind: launcher.Terminate, ID: id}) }
	p.Kill = func() { _ = l.conn.Send(launcher.Message{Kind: launcher.Kill, ID: id}) }
	text := slices.Concat([]string{c.Dir}, c.Args, l.env.with(c.Env))
	if err := l.sendRun(launcher.Message{Kind: launcher.Run, ID: id, N: len(c.Args), Text: text, File: c.Output}, c); err != nil {
		l.conn.Close()
		return nil, err
	}
	return p, nil
}

func (l *link) openTerminal() (ours, theirs *os.File, err error) {
	if !l.namespaces {
		return pty.Open()
	}
	reply, err := l.call(launcher.Message{Kind: launcher.OpenTerminal})
	if err != nil {
		return nil, nil, err
	}
	reply.Errors.Close()
	return reply.File, reply.Input, nil
}

// sendRun adds the command's other streams, which travel as a pair.
func (l *link) sendRun(m launcher.Message, c Command) error {
	m.Input = c.Input
	m.Errors = cmp.Or(c.Errors, c.Output)
	if c.Input == nil && c.Errors != nil {
		empty, end, err := os.Pipe()
		if err != nil {
			return err
		}
		defer empty.Close()
		end.Close()
		m.Input = empty
	}
	return l.conn.Send(m)
}

func (l *link) receive() {
	for {
		m, err := l.conn.Receive()
		if err != nil {
			return
		}
		switch m.Kind {
		case launcher.Listening:
			l.ports.publish(net.IP(m.Text[0]).String(), m.N)
		case launcher.Unlistened:
			l.ports.withdraw(net.IP(m.Text[0]).String(), m.N)
		case launcher.Want:
			l.ports.want(m)
		case launcher.Changing:
			l.journalChanges(m)
		case launcher.Settled:
			l.settle(m.Text)
		default:
			l.deliver(m)
		}
	}
}

func (l *link) deliver(m launcher.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.Kind == launcher.Reply {
		l.replies[m.ID] <- m
		delete(l.replies, m.ID)
		return
	}
	p := l.processes[m.ID]
	if m.Kind != launcher.Lingering {
		close(p.gone)
		delete(l.processes, m.ID)
		if len(l.processes) == 0 {
			l.idle.Reset(idleLauncher)
			l.ports.rest()
		}
	}
	if m.Kind != launcher.Gone {
		p.status, p.err = m.N, errorIn(m)
		close(p.exited)
	}
}

// abandon ends the commands of a launcher that is gone.
func (l *link) abandon() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	l.idle.Stop()
	for id, p := range l.processes {
		close(p.gone)
		select {
		case <-p.exited:
		default:
			p.err = errLauncherGone
			close(p.exited)
		}
		delete(l.processes, id)
	}
}

// close waits only if commands run, as the kernel is slow to take namespaces down.
func (l *link) close() {
	l.conn.Close()
	l.mu.Lock()
	busy := len(l.processes) > 0
	l.mu.Unlock()
	if busy {
		select {
		case <-l.ended:
		case <-time.After(2 * time.Second):
		}
	}
}
