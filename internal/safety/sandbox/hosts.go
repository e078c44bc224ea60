package sandbox

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync"

	"chela/internal/safety/sandbox/proxy"
	"chela/internal/system/config"
)

// hosts asks once about each host that a command wants, however many
// connections it makes, and remembers the refusals to explain them.
type hosts struct {
	ctx         context.Context
	judge       func(ctx context.Context, hostport string) error
	upstream    func() func(*http.Request) (*url.URL, error)
	authorities config.Env

	mu       sync.Mutex
	verdicts map[string]*verdict
}

type verdict struct {
	reached chan struct{}
	err     error
	// waiting counts the connections that want it; the question is withdrawn when none does.
	waiting  int
	withdraw context.CancelFunc
}

func (v *verdict) pending() bool {
	select {
	case <-v.reached:
		return false
	default:
		return true
	}
}

// newCommand forgets the verdicts so far: an approval may have been for one command.
func (h *hosts) newCommand() {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.verdicts, func(_ string, v *verdict) bool { return !v.pending() })
}

func (h *hosts) allow(ctx context.Context, hostport string) error {
	v := h.join(hostport)
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		v.waiting--
		if v.waiting == 0 && v.pending() {
			v.withdraw()
			delete(h.verdicts, hostport)
		}
	}()
	select {
	case <-v.reached:
		return v.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *hosts) join(hostport string) *verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := h.verdicts[hostport]
	if v == nil {
		ctx, cancel := context.WithCancel(h.ctx)
		v = &verdict{reached: make(chan struct{}), withdraw: cancel, err: errors.New("add it to sandbox.hosts in permissions.yaml")}
		h.verdicts[hostport] = v
		go func() {
			defer cancel()
			defer close(v.reached)
			if h.judge != nil {
				v.err = h.judge(ctx, hostport)
			}
		}()
	}
	v.waiting++
	return v
}

func (h *hosts) asking() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, v := range h.verdicts {
		if v.pending() {
			return true
		}
	}
	return false
}

// refused gives the reason for each host refused since the newest command started.
func (h *hosts) refused() map[string]error {
	h.mu.Lock()
	defer h.mu.Unlock()
	refused := map[string]error{}
	for hostport, v := range h.verdicts {
		if !v.pending() && v.err != nil {
			refused[hostport] = v.err
		}
	}
	return refused
}

// serve runs the proxy on l until ctx ends, and returns its port.
func (h *hosts) serve(ctx context.Context, l net.Listener) int {
	go proxy.Proxy{Allow: h.allow, Upstream: h.upstream(), Authorities: h.authorities}.Serve(ctx, l)
	return l.Addr().(*net.TCPAddr).Port
}
