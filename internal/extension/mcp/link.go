package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/format/document"
	"chela/internal/system/workspace"
)

const (
	// handshakeVersion is the last one that starts with initialize.
	handshakeVersion = "2025-11-25"
	// probeSilence is how long an older program may ignore server/discover.
	probeSilence = 5 * time.Second
	// closeGrace is what a server gets to finish by itself.
	closeGrace      = 300 * time.Millisecond
	maxMessageBytes = 32 << 20
	// maxMendedBytes leaves the SDK room for the escapes that mending adds.
	maxMendedBytes = 4 * maxMessageBytes
)

// A link is one session with a server.
type link struct {
	*sdk.ClientSession
	program *program
	lost    chan struct{}
	// changed holds word that the lists are stale.
	changed   chan struct{}
	abort     context.CancelFunc
	documents document.Reader
}

// A greeting is a way to open a session. Servers of either generation may choke on the other's.
type greeting struct {
	transport string
	version   string
	silence   time.Duration
}

// dial connects and lists, within the startup timeout.
func (c *connection) dial(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.startupTimeout(), errSlowStart)
	defer cancel()
	g := greeting{transport: cmp.Or(c.Type, streamable)}
	if known := c.known(); g.transport == legacySSE || known != nil && known.Handshake {
		g.version = handshakeVersion
	} else if c.Type == stdio {
		g.silence = probeSilence
	}
	l, err := c.open(ctx, g)
	if err != nil && ctx.Err() == nil {
		if next, ok := c.fallback(g, err); ok {
			var nextErr error
			if l, nextErr = c.open(ctx, next); nextErr == nil || errors.Is(nextErr, errLogin) {
				err = nextErr
			}
		}
	}
	if err == nil {
		if err = c.refresh(ctx, l.ClientSession); err != nil {
			l.close()
		}
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return l, nil
}

func (c *connection) fallback(tried greeting, err error) (greeting, bool) {
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	_, exited := errors.AsType[*exitError](err)
	switch {
	case c.Type == "" && errors.Is(err, errNoPost):
		return greeting{transport: legacySSE, version: handshakeVersion}, true
	case refused && (refusal.Code == sdk.CodeUnsupportedProtocolVersion || refusal.Code == jsonrpc.CodeMethodNotFound):
		return greeting{transport: tried.transport}, true
	}
	return greeting{transport: stdio, version: handshakeVersion}, exited && tried.version == ""
}

func (c *connection) open(ctx context.Context, g greeting) (*link, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// An event stream lives as long as the context that it was opened with.
	life, abort := context.WithCancel(context.Background())
	l := &link{lost: make(chan struct{}), changed: make(chan struct{}, 1), abort: abort}
	l.documents = document.Reader{CacheDir: c.places.Home.Path("cache")}
	var transport sdk.Transport
	var remote *remote
	if g.transport == stdio {
		var err error
		if l.program, err = c.launch(); err != nil {
			abort()
			return nil, err
		}
		transport = l.program.transport()
	} else {
		headers, err := c.currentHeaders(ctx)
		if err != nil {
			abort()
			return nil, err
		}
		remote = c.newRemote(life, headers)
		transport = remote.transport(g.transport)
	}

	opened := make(chan error, 1)
	go func() {
		defer close(l.lost)
		var err error
		l.ClientSession, err = c.newClient(g, l.changed).Connect(life, transport, &sdk.ClientSessionOptions{ProtocolVersion: g.version})
		if opened <- err; err == nil {
			defer context.AfterFunc(life, func() { _ = l.Close() })()
			_ = l.Wait()
		}
	}()
	var err error
	select {
	case err = <-opened:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		return l, nil
	}
	if _, answered := errors.AsType[*jsonrpc.Error](err); remote != nil {
		err = remote.classify(err)
	} else if !answered && ctx.Err() == nil {
		err = l.program.exit(err)
	}
	l.end()
	return nil, err
}

func (c *connection) newClient(g greeting, changed chan<- struct{}) *sdk.Client {
	relist := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "chela", Version: cmp.Or(c.version, "0")}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{
			RootsV2:     c.roots(),
			Elicitation: &sdk.ElicitationCapabilities{Form: &sdk.FormElicitationCapabilities{}, URL: &sdk.URLElicitationCapabilities{}},
		},
		ElicitationHandler:          c.elicit,
		ProgressNotificationHandler: c.calls.progress,
		ToolListChangedHandler:      func(_ context.Context, _ *sdk.ToolListChangedRequest) { relist() },
		PromptListChangedHandler:    func(_ context.Context, _ *sdk.PromptListChangedRequest) { relist() },
	})
	c.addRoot(client)
	client.AddReceivingMiddleware(survive)
	client.AddSendingMiddleware(survive, func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method == "server/discover" && g.silence > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, min(g.silence, c.startupTimeout()/2))
				defer cancel()
			}
			return next(ctx, method, req)
		}
	})
	return client
}

// survive keeps a malformed message, which the SDK may panic on, from ending every conversation.
func survive(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (_ sdk.Result, err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("a malformed %s message: %v", method, cause)
			}
		}()
		return next(ctx, method, req)
	}
}

// roots offers the workspace, unless the entry names a folder: servers would take the root in its place.
//
//nolint:staticcheck // Roots are deprecated, but servers in use still ask for them.
func (c *connection) roots() *sdk.RootCapabilities {
	if c.Type != stdio || slices.ContainsFunc(c.Args, func(arg Text) bool { return workspace.IsFolder(c.places.Abs(string(arg))) }) {
		return nil
	}
	return &sdk.RootCapabilities{}
}

//nolint:staticcheck // As for roots.
func (c *connection) addRoot(client *sdk.Client) {
	if c.roots() != nil {
		root := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(c.places.Workspace), "/")}
		client.AddRoots(&sdk.Root{URI: root.String(), Name: filepath.Base(c.places.Workspace)})
	}
}

// cause says why the link broke.
func (l *link) cause() error {
	err := errors.New("the connection was lost")
	if l.program != nil {
		return l.program.exit(err)
	}
	return err
}

// close says goodbye, and waits only briefly for the answer.
func (l *link) close() {
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		if _ = l.Close(); l.program != nil {
			<-l.program.exited
		}
	}()
	select {
	case <-finished:
	case <-time.After(closeGrace):
	}
	l.end()
}

func (l *link) end() {
	l.abort()
	if l.program != nil {
		l.program.kill()
	}
}
