package session

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/protocol"
)

// Arguments and vendor data are stored as they came, so that a resumed request
// has the same bytes as the one before it.
func codec() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// Encode returns an event as one line of a log.
func Encode(e *protocol.Event) ([]byte, error) {
	text, err := json.Marshal(e, codec())
	return append(text, '\n'), err
}

// ErrNewerFormat marks a log that a later version of chela wrote.
var ErrNewerFormat = errors.New("written by a newer chela; upgrade to open it")

// Decode reads one line of a log.
func Decode(text []byte) (protocol.Event, error) {
	var e protocol.Event
	if err := json.Unmarshal(text, &e, codec()); err != nil {
		return e, err
	}
	if e.V > protocol.Version {
		return e, ErrNewerFormat
	}
	if e.V < 1 || e.Seq < 1 || !hasPayload(&e) {
		return e, fmt.Errorf("not a whole %q event", e.Type)
	}
	if e.V == 1 {
		upgrade(&e)
	}
	return e, nil
}

func hasPayload(e *protocol.Event) bool {
	// Readers go by the fields too, so a message must be whole whatever the type says.
	if e.User != nil && !whole(e.User.Message) || e.Assistant != nil && !whole(e.Assistant.Message) {
		return false
	}
	switch e.Type {
	case protocol.EventSession:
		return e.Session != nil
	case protocol.EventPrefix:
		return e.Prefix != nil
	case protocol.EventModel:
		return e.Model != nil
	case protocol.EventUser:
		return e.User != nil
	case protocol.EventAssistant:
		return e.Assistant != nil
	case protocol.EventToolStart:
		return e.ToolStart != nil
	case protocol.EventToolEnd:
		return e.ToolEnd != nil
	case protocol.EventApproval:
		return e.Approval != nil
	case protocol.EventAnswer:
		return e.Answer != nil
	case protocol.EventCompaction:
		return e.Compaction != nil
	case protocol.EventRewind:
		return e.Rewind != nil
	case protocol.EventOptions:
		return e.Options != nil
	case protocol.EventGrant:
		return e.Grant != nil
	case protocol.EventQueued:
		return e.Queued != nil && whole(e.Queued.Message)
	case protocol.EventSpend:
		return e.Spend != nil
	case protocol.EventTurnEnd:
		return e.TurnEnd != nil
	}
	return e.Type != ""
}

func whole(m *protocol.Message) bool {
	return m != nil && !slices.ContainsFunc(m.Parts, func(p protocol.Part) bool {
		return p.Kind == protocol.PartCall && p.Call == nil || p.Kind == protocol.PartResult && p.Result == nil || p.Kind == protocol.PartImage && p.Image == nil
	})
}

// A line is an event's place in a log, and enough of it to tell whether it is needed.
type line struct {
	start, end int64
	seq        int64
	turn       int
	kind       protocol.EventType
	// untrusted marks a result that brought a stranger's words to the model. Only an outline sets it.
	untrusted bool
}

// lines yields each line of r, which starts at offset. The text is valid only
// until the next one. A line that is no event has seq 0.
func lines(r io.Reader, offset int64, failed *error) iter.Seq2[line, []byte] {
	return func(yield func(line, []byte) bool) {
		in := bufio.NewReaderSize(r, 32<<10)
		var long []byte
		for {
			text, err := in.ReadSlice('\n')
			if errors.Is(err, bufio.ErrBufferFull) {
				long = append(long, text...)
				continue
			}
			if len(long) > 0 {
				text = append(long, text...)
				long = text[:0]
			}
			if err != nil && !errors.Is(err, io.EOF) {
				*failed = err
				return
			}
			if len(text) == 0 {
				return
			}
			l, peekErr := peek(text)
			if errors.Is(peekErr, ErrNewerFormat) {
				*failed = peekErr
				return
			}
			l.start, l.end = offset, offset+int64(len(text))
			offset = l.end
			if !yield(l, text) || err != nil {
				return
			}
		}
	}
}

// peek reads an event's leading fields. It decodes the rest only where the line
// is not as Encode wrote it, or may be torn.
func peek(text []byte) (line, error) {
	rest, ok := bytes.CutPrefix(text, []byte(`{"v":2,"seq":`))
	if !ok {
		rest, ok = bytes.CutPrefix(text, []byte(`{"v":1,"seq":`))
	}
	if ok && bytes.HasSuffix(text, []byte("}\n")) {
		var l line
		l.seq, rest = leadingNumber(rest)
		if after, ok := bytes.CutPrefix(rest, []byte(`,"turn":`)); ok {
			var turn int64
			turn, rest = leadingNumber(after)
			l.turn = int(turn)
		}
		if after, ok := bytes.CutPrefix(rest, []byte(`,"type":"`)); ok {
			kind, _, _ := bytes.Cut(after, []byte(`"`))
			l.kind = protocol.EventType(kind)
			return l, nil
		}
	}
	e, err := Decode(text)
	if err != nil {
		return line{}, err
	}
	return line{seq: e.Seq, turn: e.Turn, kind: e.Type}, nil
}

func leadingNumber(text []byte) (n int64, rest []byte) {
	for len(text) > 0 && '0' <= text[0] && text[0] <= '9' {
		n, text = n*10+int64(text[0]-'0'), text[1:]
	}
	return n, text
}
