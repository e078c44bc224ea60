package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"chela/internal/safety/sandbox/launcher"
	"chela/internal/safety/sandbox/proxy"
)

// ports joins the sandbox's loopback to the machine's. A server inside is
// always published; a server outside is reached only if the user agrees.
type ports struct {
	link *link

	mu sync.Mutex
	// published are by address and port. Workers may each listen on the same.
	published map[string]*publication
	// taken are the ports that a server inside shares with another program outside.
	taken map[int]bool
	// reaching lasts while commands run. It ends the relays and the open questions.
	reaching context.Context
	stop     func()
	relays   map[int][]net.Listener
}

type publication struct {
	listener net.Listener
	servers  int
}

func (p *ports) publish(address string, port int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.published == nil {
		p.published, p.taken = map[string]*publication{}, map[int]bool{}
	}
	key := net.JoinHostPort(address, strconv.Itoa(port))
	if p.published[key] == nil {
		p.published[key] = new(publication)
		outside := "127.0.0.1" // what browsers try for localhost, whichever family the server has
		if strings.HasPrefix(address, "127.") || p.published[net.JoinHostPort(outside, strconv.Itoa(port))] != nil {
			outside = address
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(outside, strconv.Itoa(port)))
		p.taken[port] = err != nil && p.serversAt(port) == 0
		if err == nil {
			p.published[key].listener = listener
			go relay(p.link.ctx, listener, func() (net.Conn, error) { return p.link.dialInside(address, port) })
		}
	}
	p.published[key].servers++
}

func (p *ports) serversAt(port int) (servers int) {
	for key, publication := range p.published {
		if publication.listener != nil && strings.HasSuffix(key, ":"+strconv.Itoa(port)) {
			servers += publication.servers
		}
	}
	return servers
}

func (p *ports) withdraw(address string, port int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := net.JoinHostPort(address, strconv.Itoa(port))
	publication := p.published[key]
	publication.servers--
	if publication.servers > 0 {
		return
	}
	if publication.listener != nil {
		publication.listener.Close()
	}
	delete(p.published, key)
	delete(p.taken, port)
}

// unpublished lists the ports of servers that only commands can reach.
func (p *ports) unpublished() (ports []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for port, taken := range p.taken {
		if taken {
			ports = append(ports, port)
		}
	}
	return ports
}

// relay joins each connection to l with one from dial, until l closes or ctx ends.
func relay(ctx context.Context, l net.Listener, dial func() (net.Conn, error)) {
	defer context.AfterFunc(ctx, func() { l.Close() })()
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			if server, err := dial(); err == nil {
				proxy.Join(ctx, client, server)
			}
			client.Close()
		}()
	}
}

// want answers a command that connects to a loopback port where no command listens.
func (p *ports) want(m launcher.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaching == nil {
		p.reaching, p.stop = context.WithCancel(p.link.ctx)
		p.relays = map[int][]net.Listener{}
	}
	ctx := p.reaching
	go func() {
		_ = p.link.conn.Send(launcher.Message{Kind: launcher.Reply, ID: m.ID, N: int(p.reach(ctx, m.N))})
	}()
}

func (p *ports) reach(ctx context.Context, port int) syscall.Errno {
	// Waiting for one's own server to come up must not ask anybody.
	if !listening(port) || p.link.servesItself(port) {
		return syscall.ECONNREFUSED
	}
	hostport := net.JoinHostPort("localhost", strconv.Itoa(port))
	if p.link.hosts.allow(ctx, hostport) != nil {
		return syscall.EACCES
	}
	if !p.link.namespaces {
		return 0
	}
	for _, address := range []string{"127.0.0.1", "::1"} {
		// This fails without IPv6, or if another connection got here first.
		if l, err := p.link.listenInside(address, port); err == nil {
			p.mu.Lock()
			p.relays[port] = append(p.relays[port], l)
			p.mu.Unlock()
			go relay(ctx, l, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", hostport) })
		}
	}
	return 0
}

// rest closes the ways out when no command is left, as an approval may have been for one.
func (p *ports) rest() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaching == nil {
		return
	}
	p.stop()
	p.reaching = nil
	for _, listeners := range p.relays {
		for _, l := range listeners {
			l.Close() // now, before the next command starts
		}
	}
}

// listening reports, without connecting, whether a server of the machine has the port.
// The kernel gives its table out in pieces, and can skip a row if another socket
// closes in between, so a port that is missing is looked for once more.
func listening(port int) bool {
	for range 2 {
		if inSocketTable(port) {
			return true
		}
	}
	return false
}

func inSocketTable(port int) bool {
	const listenState = "0A"
	for _, table := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listenState && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) {
				return true
			}
		}
	}
	return false
}

// servesItself closes the race with a command's server that began to listen after the question was sent.
func (l *link) servesItself(port int) bool {
	reply, err := l.call(launcher.Message{Kind: launcher.Serves, N: port})
	return err == nil && reply.N != 0
}
