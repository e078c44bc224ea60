// Package transfer exports conversations, and imports chela's own and those of
// other agents.
package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/protocol"
	"chela/internal/store/session"
)

// An Imported conversation is ready for session.Store.SaveStream. It must be closed.
type Imported struct {
	// Header.Workspace is "" where the file names none.
	Header  protocol.Header
	Created time.Time
	// Warnings name what was left out.
	Warnings []string

	// title is the one that the user gave, if any.
	title string
	// events wait in a spool, since the header that goes before them is known only at their end.
	events *spool
}

// Events yields the conversation.
func (in *Imported) Events() iter.Seq2[protocol.Event, error] {
	return func(yield func(protocol.Event, error) bool) {
		for _, r := range in.events.all() {
			if !yield(session.Decode(r.text)) {
				return
			}
		}
		if in.events.err != nil {
			yield(protocol.Event{}, in.events.err)
		} else if in.title != "" {
			yield(protocol.Event{Type: protocol.EventOptions, Options: &protocol.Options{Workspace: in.Header.Workspace, Title: in.title}}, nil)
		}
	}
}

// Close frees the disk space that the events take.
func (in *Imported) Close() { in.events.close() }

// A record is one JSON value of a file, with the line that it starts on.
type record struct {
	line int
	text jsontext.Value
}

func (r record) decode(into any) error {
	return json.Unmarshal(r.text, into, lenient(), json.MatchCaseInsensitiveNames(true))
}

func (r record) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: "+format, append([]any{r.line}, args...)...)
}

// checkUTF8 refuses bytes that decoding would replace, and so lose.
func (r record) checkUTF8() error {
	for text := range bytes.Lines(r.text) {
		if !utf8.Valid(text) {
			return r.errorf("the text is not UTF-8; save the file as UTF-8 and import it again")
		}
		r.line++
	}
	return nil
}

// Other programs write half a surrogate pair where they cut a text short.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// Import reads one conversation, and tells the format by the content. Messages
// without a time get fallback. mask hides known secrets in all that is read.
// A large file passes through the folder scratch, so that memory does not grow with it.
// The end of ctx stops the reading, and that of the result's Events.
func Import(ctx context.Context, r io.Reader, scratch string, fallback time.Time, mask func(string) string) (*Imported, error) {
	records := &spool{ctx: ctx, dir: scratch}
	defer records.close()
	warnings, err := readRecords(ctx, r, mask, records)
	if err != nil {
		return nil, err
	}
	b := newBuilder(fallback)
	b.Warnings = warnings
	b.events = &spool{ctx: ctx, dir: scratch}
	switch b.Header.Imported = formatOf(records); b.Header.Imported {
	case "chela":
		err = readOwn(records, b)
	case "claude-code":
		err = readClaude(records, b)
	case "codex":
		err = readCodex(records, b)
	case "messages":
		err = readPlain(records, b)
	default:
		err = errors.New(`not a conversation: expected chela's export, a transcript of Claude Code or Codex, or lines of {"role", "content"}`)
	}
	unfinished := b.finish()
	if err := cmp.Or(records.err, err, unfinished); err != nil {
		b.Close()
		return nil, err
	}
	return &b.Imported, nil
}

func formatOf(records *spool) string {
	for _, r := range records.all() {
		var probe struct {
			Type                        string
			Role, Seq, Message, Payload jsontext.Value
			RecordType                  string `json:"record_type"`
			Instructions                jsontext.Value
		}
		switch _ = r.decode(&probe); {
		case probe.Seq != nil && probe.Type == string(protocol.EventSession):
			return "chela"
		case probe.Payload != nil && (probe.Type == "session_meta" || probe.Type == "response_item"),
			probe.RecordType != "", probe.Instructions != nil && probe.Role == nil && probe.Type == "":
			return "codex"
		case probe.Message.Kind() == '{' && (probe.Type == "user" || probe.Type == "assistant"):
			return "claude-code"
		case probe.Role != nil:
			return "messages"
		}
	}
	return ""
}

// readOwn takes an export or a log. The mode stays behind, so that a file cannot
// choose its own rights, and so does the system prompt, which was another place's.
func readOwn(records *spool, b *builder) error {
	const maxNamedLines = 20
	var last int64
	leftOut := 0
	for _, r := range records.all() {
		e, err := session.Decode(r.text)
		switch {
		case errors.Is(err, session.ErrNewerFormat):
			return err
		case err != nil || e.Seq <= last:
			leftOut++
			if leftOut <= maxNamedLines {
				b.Warnings = append(b.Warnings, r.errorf("not a whole event in its place, and left out").Error())
			}
			continue
		}
		switch last = e.Seq; e.Type {
		case protocol.EventSession:
			b.Header.Workspace, b.Created = e.Session.Workspace, e.Time
		case protocol.EventOptions:
			b.rename(e.Options.Title) // the other options are rights and orders
		case protocol.EventMode, protocol.EventPrefix, protocol.EventGrant, protocol.EventQueued, protocol.EventWithdrawn, protocol.EventHandover:
			// A file from elsewhere brings no rights and no orders with it.
		case protocol.EventApproval:
			e.Approval.Digest = "" // so that the call that waited never runs here
			b.store(e)
		case protocol.EventAssistant:
			// Signed reasoning is valid only under the system prompt that it was made with.
			e.Assistant.Message.Origin = ""
			fallthrough
		default:
			b.store(e)
		}
	}
	if leftOut > maxNamedLines {
		b.Warnings = append(b.Warnings, fmt.Sprintf("%d more such lines were left out", leftOut-maxNamedLines))
	}
	return nil
}
