// Package lsp is a small client of the Language Server Protocol. It starts no
// process and reads no file: its caller gives it a connection, and texts.
package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sourcegraph/jsonrpc2"
)

// ErrGone is a server that has ended.
var ErrGone = errors.New("it ended")

// A Client talks to one server. One goroutine at a time may use it.
type Client struct {
	conn *jsonrpc2.Conn
	// shown are the files whose text the server has from us, and not from the disk.
	shown   map[string]*document
	version int
	// viaTSServer says that errors are asked for with a command of typescript-language-server.
	viaTSServer   bool
	favoursLatest bool

	mu sync.Mutex
	// heard closes, and is replaced, whenever the server has changed what follows.
	heard     chan struct{}
	pulls     bool
	loading   bool
	published map[string]publication
}

type document struct {
	text    string
	version int
}

// Options fit a client to its server.
type Options struct {
	Root string
	// Initialization is the server's own settings, as JSON, or "".
	Initialization string
	// ReportsStatus says that the server's answers are incomplete until it says that it has loaded.
	ReportsStatus bool
	// FavoursLatest says that the server reports at once on the file that changed last, and on the others
	// only after a pause. gopls pauses for a second, and then checks the whole module.
	FavoursLatest bool
}

const capabilities = `{
	"workspace": {"configuration": true, "workspaceFolders": true, "workspaceEdit": {"documentChanges": true},
		"didChangeWatchedFiles": {"dynamicRegistration": true}},
	"textDocument": {"publishDiagnostics": {"versionSupport": true}, "diagnostic": {"dynamicRegistration": true},
		"documentSymbol": {"hierarchicalDocumentSymbolSupport": true}, "hover": {"contentFormat": ["plaintext", "markdown"]}, "rename": {}},
	"experimental": {"serverStatusNotification": true}}`

type folder struct {
	URI  URI    `json:"uri"`
	Name string `json:"name"`
}

// Connect greets the server at the other end of stream, which it closes if that fails.
func Connect(ctx context.Context, stream io.ReadWriteCloser, opts Options) (*Client, error) {
	c := &Client{shown: map[string]*document{}, heard: make(chan struct{}), loading: opts.ReportsStatus, published: map[string]publication{}}
	c.favoursLatest = opts.FavoursLatest
	c.conn = jsonrpc2.NewConn(context.Background(), jsonrpc2.NewBufferedStream(stream, jsonrpc2.VSCodeObjectCodec{}),
		listener{c}, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	var answer struct {
		Capabilities struct {
			Diagnostics json.RawMessage `json:"diagnosticProvider"`
			Execute     struct {
				Commands []string `json:"commands"`
			} `json:"executeCommandProvider"`
		} `json:"capabilities"`
	}
	err := c.conn.Call(ctx, "initialize", struct {
		// ProcessID stays null: a server in the sandbox could not see ours, and would quit.
		ProcessID      *int            `json:"processId"`
		Root           URI             `json:"rootUri"`
		Folders        []folder        `json:"workspaceFolders"`
		Capabilities   json.RawMessage `json:"capabilities"`
		Initialization json.RawMessage `json:"initializationOptions,omitempty"`
	}{nil, uriOf(opts.Root), []folder{{uriOf(opts.Root), filepath.Base(opts.Root)}}, json.RawMessage(capabilities), json.RawMessage(opts.Initialization)}, &answer)
	if err == nil {
		err = c.conn.Notify(ctx, "initialized", struct{}{})
	}
	if err != nil {
		c.Close()
		return nil, plainError(err)
	}
	c.viaTSServer = slices.Contains(answer.Capabilities.Execute.Commands, tsServerCommand)
	c.update(func() {
		c.pulls = c.pulls || len(answer.Capabilities.Diagnostics) > 0 && answer.Capabilities.Diagnostics[0] == '{'
	})
	return c, c.await(ctx, func() bool { return !c.loading })
}

// Close ends the connection.
func (c *Client) Close() {
	_ = c.conn.Close() // it fails only if it is closed already
}

// Gone reports whether the connection has ended.
func (c *Client) Gone() bool {
	select {
	case <-c.conn.DisconnectNotify():
		return true
	default:
		return false
	}
}

func plainError(err error) error {
	if refusal, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return errors.New(refusal.Message)
	}
	if errors.Is(err, jsonrpc2.ErrClosed) {
		return ErrGone
	}
	return err
}

func (c *Client) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.heard)
	c.heard = make(chan struct{})
}

// await returns when holds, which runs under the lock, is true.
func (c *Client) await(ctx context.Context, holds func() bool) error {
	for {
		c.mu.Lock()
		done := holds()
		heard := c.heard
		c.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-heard:
		case <-c.conn.DisconnectNotify():
			return ErrGone
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A listener takes what the server says of its own accord.
type listener struct{ *Client }

func (l listener) Handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) {
	var params struct {
		publication
		URI           URI               `json:"uri"`
		Quiescent     bool              `json:"quiescent"`
		Items         []json.RawMessage `json:"items"`
		Registrations []struct {
			Method string `json:"method"`
		} `json:"registrations"`
	}
	if request.Params != nil {
		_ = json.Unmarshal(*request.Params, &params) // other messages have other shapes
	}
	var settings []struct{}
	switch request.Method {
	case "textDocument/publishDiagnostics":
		l.update(func() { l.published[params.URI.Path()] = params.publication })
	case "experimental/serverStatus":
		l.update(func() { l.loading = !params.Quiescent })
	case "client/registerCapability":
		for _, registration := range params.Registrations {
			l.update(func() { l.pulls = l.pulls || registration.Method == "textDocument/diagnostic" })
		}
	case "workspace/configuration":
		settings = make([]struct{}, len(params.Items))
	}
	if !request.Notif {
		// Writing from the loop that reads would deadlock with a server that does the same.
		go func() { _ = conn.Reply(ctx, request.ID, settings) }()
	}
}
