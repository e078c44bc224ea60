// Package web serves one page for phones and desktops, as one more client of
// protocol.Service. All markup is made here; the page's scripts only place it.
package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/client"
	"chela/internal/frontend/httpapi"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

// DefaultPort is used until `chela web --port` names another.
const DefaultPort = 3031

// Options are what a Server needs of the daemon.
type Options struct {
	Home    config.Home
	Service protocol.Service
	Bio     func() (string, error)
	// Caller and PublicURL hold until a LinkRequest brings newer ones.
	Caller    protocol.Caller
	PublicURL string
}

// A Server serves the page from Resume or the first Link on, until Close.
type Server struct {
	service protocol.Service
	bio     func() (string, error)
	devices Devices
	// cookieName differs by home, because a browser sends a host's cookies to all of its ports.
	cookieName string
	terms      atomic.Pointer[terms]
	views      *views

	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup

	// started has the conversation that each request for a new task began.
	starting sync.Mutex
	started  map[string]string

	mu            sync.Mutex
	port          int
	stopListening context.CancelFunc
}

// terms are what the last `chela web` brought.
type terms struct {
	caller protocol.Caller
	// public is nil where the page has no address but the loopback one.
	public *url.URL
	api    http.Handler
}

// NewServer starts nothing.
func NewServer(o Options) *Server {
	s := &Server{service: o.Service, bio: o.Bio, devices: DevicesOf(o.Home), cookieName: "chela_" + hashOf(string(o.Home))[:8]}
	s.life, s.end = context.WithCancel(context.Background())
	s.started = map[string]string{}
	s.views = &views{server: s, byID: map[string]*view{}}
	public, _ := parsePublicURL(o.PublicURL) // `chela web` reports a bad one
	s.setTerms(o.Caller, public)
	return s
}

func (s *Server) setTerms(caller protocol.Caller, public *url.URL) {
	api := sync.OnceValue(func() http.Handler { return httpapi.NewHandler(s.service, caller, s.bio) })
	s.terms.Store(&terms{caller: caller, public: public, api: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api().ServeHTTP(w, r)
	})})
}

func (s *Server) caller() protocol.Caller { return s.terms.Load().caller }

// callerIn is the user in a folder. Without one it is where `chela web` ran or, if that has gone, the user's home.
func (s *Server) callerIn(dir string) protocol.Caller {
	caller := s.caller()
	if dir != "" {
		caller.Dir = dir
	} else if !workspace.IsFolder(caller.Dir) {
		caller.Dir = client.UserHome(caller.Env)
	}
	return caller
}

// Expected reports whether a browser may come, which the daemon stays up for.
func (s *Server) Expected() bool { return s.devices.Expected() }

// Close ends every connection. It leaves the conversations to the service's own end.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end()
	s.serving.Wait()
}

// Resume serves where the last `chela web` did, if a browser may come.
func (s *Server) Resume() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.port != 0 || !s.Expected() {
		return nil
	}
	stored, err := s.devices.read()
	if err != nil {
		return err
	}
	s.setTerms(protocol.Caller{Dir: stored.Dir, Env: s.caller().Env}, s.terms.Load().public)
	return s.listen(stored.Port)
}

// listen needs s.mu. The old port is given up only once the new one is ours.
func (s *Server) listen(port int) error {
	if s.port != 0 && (port == 0 || port == s.port) {
		return nil
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("the page cannot use port %d; `chela web --port N` chooses another: %w", port, err)
	}
	if s.stopListening != nil {
		s.stopListening()
	}
	ctx, stop := context.WithCancel(s.life)
	s.stopListening = stop
	s.port = listener.Addr().(*net.TCPAddr).Port
	s.serving.Go(func() {
		if err := httpapi.Serve(ctx, listener, s.handler()); err != nil {
			slog.Error("serving the web page", "error", err)
		}
	})
	return nil
}

// A LinkRequest has the page served, and asks for a link that pairs one browser.
type LinkRequest struct {
	protocol.Caller
	// Port is nil for the one that was last used, and 0 for any free one.
	Port      *int   `json:"port,omitzero"`
	PublicURL string `json:"public_url,omitzero"`
}

// A Link works once.
type Link struct {
	// URL is at the public address, if there is one.
	URL string `json:"url"`
	// LocalURL is the same link for a browser on this machine.
	LocalURL string    `json:"local_url"`
	Expires  time.Time `json:"expires"`
}

// Link answers `chela web`.
func (s *Server) Link(req LinkRequest) (Link, error) {
	public, err := parsePublicURL(req.PublicURL)
	if err != nil {
		return Link{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.devices.update(func(stored *pairing) error {
		port := cmp.Or(s.port, stored.Port, DefaultPort)
		if req.Port != nil {
			port = *req.Port
		}
		err := s.listen(port)
		stored.Port = s.port
		stored.Dir = req.Dir
		return err
	})
	if err != nil {
		return Link{}, err
	}
	s.setTerms(req.Caller, public)
	link := Link{Expires: time.Now().Add(LinkLifetime).UTC().Truncate(time.Second)}
	code, err := s.devices.invite(link.Expires)
	link.LocalURL = fmt.Sprintf("http://127.0.0.1:%d%s%s", s.port, pairPath, code)
	link.URL = link.LocalURL
	if public != nil {
		link.URL = public.String() + pairPath + code
	}
	return link, err
}

// run runs a command as the user, in a folder or, without one, where `chela web` ran.
func (s *Server) run(ctx context.Context, dir string, req protocol.CommandRequest) (protocol.Reply, error) {
	req.Caller = s.callerIn(dir)
	return s.service.Run(ctx, req)
}

// fetch runs a command for its data.
func fetch[Data any](ctx context.Context, s *Server, dir string, req protocol.CommandRequest) (data Data, err error) {
	reply, err := s.run(ctx, dir, req)
	if err != nil {
		return data, err
	}
	if reply.Data == nil {
		return data, errors.New(reply.Text)
	}
	err = json.Unmarshal(reply.Data, &data)
	return data, err
}

func command(name string, args ...string) protocol.CommandRequest {
	return protocol.CommandRequest{Name: name, Args: args, Flags: map[string][]string{}}
}
