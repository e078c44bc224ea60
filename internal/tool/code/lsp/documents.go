package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"
)

type documentID struct {
	URI      URI     `json:"uri"`
	Version  int     `json:"version,omitempty"`
	Language string  `json:"languageId,omitempty"`
	Text     *string `json:"text,omitempty"`
}

type documentParams struct {
	Document documentID `json:"textDocument"`
}

func about(path string) documentParams { return documentParams{documentID{URI: uriOf(path)}} }

// Show gives the server a file's text, which it then believes over the disk.
func (c *Client) Show(ctx context.Context, path, language, text string) error {
	if shown := c.shown[path]; shown != nil {
		if shown.text == text {
			return nil
		}
		return c.change(ctx, path, text)
	}
	c.version++
	c.shown[path] = &document{text, c.version}
	return plainError(c.conn.Notify(ctx, "textDocument/didOpen", documentParams{documentID{uriOf(path), c.version, language, &text}}))
}

func (c *Client) change(ctx context.Context, path, text string) error {
	type whole struct {
		Text string `json:"text"`
	}
	c.version++
	c.shown[path] = &document{text, c.version}
	return plainError(c.conn.Notify(ctx, "textDocument/didChange", struct {
		Document documentID `json:"textDocument"`
		Changes  []whole    `json:"contentChanges"`
		// Without these, clangd stays silent on a text that is the same as before.
		Rebuild bool `json:"forceRebuild"`
		Report  bool `json:"wantDiagnostics"`
	}{documentID{URI: uriOf(path), Version: c.version}, []whole{{text}}, true, true}))
}

// Hide leaves a file to the disk again.
func (c *Client) Hide(ctx context.Context, path string) error {
	if c.shown[path] == nil {
		return nil
	}
	delete(c.shown, path)
	return plainError(c.conn.Notify(ctx, "textDocument/didClose", about(path)))
}

// Shown lists the files that Show has given.
func (c *Client) Shown() []string { return slices.Sorted(maps.Keys(c.shown)) }

// A FileEvent is what happened to a file on disk.
type FileEvent int

// The events, numbered as in the protocol.
const (
	Created FileEvent = iota + 1
	Changed
	Deleted
)

// Announce tells the server, which watches no files itself, what has changed on disk.
func (c *Client) Announce(ctx context.Context, events map[string]FileEvent) error {
	type change struct {
		URI   URI       `json:"uri"`
		Event FileEvent `json:"type"`
	}
	var changes []change
	for path, event := range events {
		changes = append(changes, change{uriOf(path), event})
	}
	if changes == nil {
		return nil
	}
	return plainError(c.conn.Notify(ctx, "workspace/didChangeWatchedFiles", map[string][]change{"changes": changes}))
}

// A publication is what a server last said of a file by itself.
type publication struct {
	// Version is 0 from a server that gives none.
	Version     int          `json:"version"`
	Diagnostics []Diagnostic `json:"diagnostics"`
}

// Errors returns the errors in shown files, as their texts are now. Warnings are left out.
func (c *Client) Errors(ctx context.Context, paths []string) (map[string][]Diagnostic, error) {
	found, err := c.pushed(ctx, paths)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if _, known := found[path]; !known {
			found[path], err = c.pull(ctx, path)
			if err != nil {
				return nil, err
			}
		}
		found[path] = slices.DeleteFunc(found[path], func(d Diagnostic) bool { return d.Severity > severityError })
	}
	return found, nil
}

// pushed waits for a server that reports by itself. It returns nothing from one that must be asked.
func (c *Client) pushed(ctx context.Context, paths []string) (map[string][]Diagnostic, error) {
	found := map[string][]Diagnostic{}
	asks := c.viaTSServer
	c.update(func() {
		asks = asks || c.pulls
		clear(c.published)
	})
	if asks {
		return found, c.await(ctx, func() bool { return !c.loading })
	}
	// A new version of the same text calls forth a report that cannot be mistaken for an older one.
	for _, path := range paths {
		if err := c.change(ctx, path, c.shown[path].text); err != nil {
			return nil, err
		}
	}
	versioned := true
	collect := func() bool {
		for _, path := range paths {
			if c.reported(path) {
				last := c.published[path]
				found[path] = slices.Clone(last.Diagnostics)
				versioned = versioned && last.Version != 0
			}
		}
		return len(found) == len(paths) || c.pulls
	}
	if c.favoursLatest {
		if err := c.callForth(ctx, paths); err != nil {
			return nil, err
		}
	}
	if err := c.await(ctx, collect); err != nil || versioned {
		return found, err
	}
	// Without versions, the first report may be a late one on the text before.
	const settle = 500 * time.Millisecond
	time.Sleep(settle)
	return found, c.await(ctx, collect)
}

// reported says that the server has spoken of a file's newest version. It needs c.mu.
func (c *Client) reported(path string) bool {
	last, said := c.published[path]
	return said && (last.Version == 0 || last.Version >= c.shown[path].version)
}

// callForth makes each file that has no report yet the one that changed last, and waits for its report.
func (c *Client) callForth(ctx context.Context, paths []string) error {
	for i, path := range slices.Backward(paths) {
		c.mu.Lock()
		known := c.reported(path)
		c.mu.Unlock()
		if !known && i < len(paths)-1 {
			if err := c.change(ctx, path, c.shown[path].text); err != nil {
				return err
			}
		}
		if err := c.await(ctx, func() bool { return c.reported(path) || c.pulls }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) pull(ctx context.Context, path string) ([]Diagnostic, error) {
	if c.viaTSServer {
		return c.askTSServer(ctx, path)
	}
	var report struct {
		Items []Diagnostic `json:"items"`
	}
	err := ask(ctx, c, "textDocument/diagnostic", about(path), &report)
	return report.Items, err
}

// typescript-language-server publishes without versions, and not at all while a file stays clean.
const tsServerCommand = "typescript.tsserverRequest"

func (c *Client) askTSServer(ctx context.Context, path string) ([]Diagnostic, error) {
	var found []Diagnostic
	for _, request := range []string{`"syntacticDiagnosticsSync"`, `"semanticDiagnosticsSync"`} {
		file, _ := json.Marshal(map[string]URI{"file": uriOf(path)}) // strings always encode
		var answer struct {
			Success bool `json:"success"`
			Body    []struct {
				Start    struct{ Line, Offset int } `json:"start"`
				Text     string                     `json:"text"`
				Category string                     `json:"category"`
			} `json:"body"`
		}
		err := ask(ctx, c, "workspace/executeCommand", struct {
			Command   string            `json:"command"`
			Arguments []json.RawMessage `json:"arguments"`
		}{tsServerCommand, []json.RawMessage{json.RawMessage(request), file}}, &answer)
		if err != nil {
			return nil, err
		}
		if !answer.Success {
			return nil, errors.New("tsserver gave no answer")
		}
		for _, d := range answer.Body {
			if d.Category == "error" {
				found = append(found, Diagnostic{Range: Range{Start: Position{d.Start.Line - 1, d.Start.Offset - 1}}, Message: d.Text})
			}
		}
	}
	return found, nil
}
