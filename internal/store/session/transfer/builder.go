package transfer

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/format/picture"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/store/session"
)

// A builder turns messages into events that make a valid history, whatever order
// they came in: each call gets one result, and each turn an end.
type builder struct {
	Imported
	now, fallback time.Time
	turn          int
	model         string
	// answer is the newest message, if it is the assistant's. Parts join it until it is sealed.
	answer *protocol.Message
	sealed bool
	// waiting are the calls without a result, by the id that the file gave them.
	waiting []waitingCall
	calls   int
	// result is the open turn's, or nil between turns.
	result *protocol.Result
	// pending are the events from an answer on that may still grow. added counts all events.
	pending []protocol.Event
	added   int64
	// seq is the number of the last event that was stored.
	seq        int64
	hasMessage bool
}

type waitingCall struct {
	foreignID string
	call      *protocol.ToolCall
}

func newBuilder(fallback time.Time) *builder { return &builder{fallback: fallback, seq: 1} }

// at sets the time of what follows.
func (b *builder) at(t time.Time) {
	if !t.IsZero() {
		b.now = t
		if b.Created.IsZero() {
			b.Created = t
		}
	}
}

func (b *builder) add(e protocol.Event) {
	e.Turn, e.Time = b.turn, b.now
	b.pending = append(b.pending, e)
	b.added++
	if b.answer == nil {
		b.flush()
	}
}

func (b *builder) flush() {
	for _, e := range b.pending {
		b.store(e)
	}
	b.pending = nil
}

func (b *builder) store(e protocol.Event) {
	b.hasMessage = b.hasMessage || e.Turn > 0 && e.User != nil
	b.seq = max(b.seq+1, e.Seq)
	e.V = protocol.Version
	e.Seq = b.seq
	text, err := session.Encode(&e)
	b.events.err = cmp.Or(b.events.err, err)
	b.events.add(record{text: text})
}

// rename keeps the last title that the user gave.
func (b *builder) rename(title string) {
	const maxTitle = 120
	b.title = cmp.Or(words.Shorten(title, maxTitle), b.title)
}

func (b *builder) use(model string) {
	if model != "" && model != b.model {
		b.model = model
		b.add(protocol.Event{Type: protocol.EventModel, Model: &protocol.Model{ID: model}})
	}
}

// prompt starts a turn.
func (b *builder) prompt(parts []protocol.Part) {
	if len(parts) == 0 {
		return
	}
	b.endTurn()
	b.startTurn()
	message := &protocol.Message{Role: protocol.RoleUser, Parts: parts, Kind: protocol.KindPrompt, Sender: protocol.FromUser}
	b.add(protocol.Event{Type: protocol.EventUser, User: &protocol.User{Typed: cmp.Or(message.Text(), "(an image)"), Message: message}})
}

func (b *builder) startTurn() {
	b.turn++
	b.result = &protocol.Result{Status: protocol.Interrupted}
}

// note adds words for the model that the user did not type.
func (b *builder) note(text string) {
	if strings.TrimSpace(text) != "" {
		b.settle()
		b.add(protocol.MessageEvent(protocol.Note(protocol.FromChela, text)))
	}
}

// summary replaces, for the model, all that came before. The log keeps it.
func (b *builder) summary(text string) {
	if strings.TrimSpace(text) != "" {
		if len(b.waiting) > 0 {
			b.settle()
		}
		b.sealed = true
		through := b.added + 1 // the header is event 1
		b.add(protocol.Event{Type: protocol.EventCompaction, Compaction: &protocol.Compaction{Through: through, Summary: text}})
	}
}

// say adds a part to the model's answer.
func (b *builder) say(part protocol.Part) {
	if part.Kind != protocol.PartCall && strings.TrimSpace(part.Text) == "" {
		return
	}
	if b.result == nil {
		b.startTurn()
		b.note("The conversation starts with your words.")
	}
	if b.answer == nil || b.sealed {
		b.settle()
		b.sealed = false
		b.answer = &protocol.Message{Role: protocol.RoleAssistant}
		b.add(protocol.Event{Type: protocol.EventAssistant, Assistant: &protocol.Assistant{Message: b.answer, Stop: protocol.StopEnd}})
		b.result.Steps++
	}
	if part.Kind == protocol.PartText && slices.ContainsFunc(b.answer.Parts, func(p protocol.Part) bool { return p.Kind == protocol.PartText }) {
		part.Text = "\n\n" + part.Text
	}
	b.answer.Parts = append(b.answer.Parts, part)
}

// call gives a call a new id, since the file's may repeat or not suit a provider.
func (b *builder) call(id, name string, arguments []byte) {
	if trimmed := strings.TrimSpace(string(arguments)); trimmed == "" || trimmed == "null" {
		arguments = []byte("{}")
	} else if trimmed[0] != '{' || !json.Valid(arguments) {
		arguments, _ = json.Marshal(map[string]string{"input": string(arguments)}) // strings always encode
	}
	b.calls++
	call := &protocol.ToolCall{ID: fmt.Sprintf("imported_%d", b.calls), Name: toolName(name), Arguments: arguments}
	b.say(protocol.Part{Kind: protocol.PartCall, Call: call})
	b.waiting = append(b.waiting, waitingCall{id, call})
}

// toolName keeps to the characters that every provider takes.
func toolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, cmp.Or(name, "tool"))
	return name[:min(len(name), 64)]
}

// returned gives a call its result. A result that answers no waiting call becomes a note.
func (b *builder) returned(id string, parts []protocol.Part, isError bool) {
	// Which of another agent's tools read the web is not known.
	result := protocol.ToolResult{Text: (&protocol.Message{Parts: parts}).Text(), IsError: isError, Untrusted: true}
	for _, part := range parts {
		if part.Image != nil {
			result.Images = append(result.Images, *part.Image)
		}
	}
	at := slices.IndexFunc(b.waiting, func(w waitingCall) bool { return w.foreignID == id })
	if at < 0 {
		b.note("A tool returned:\n" + result.Text)
		return
	}
	call := b.waiting[at].call
	b.answer, b.waiting = nil, slices.Delete(b.waiting, at, at+1)
	result.CallID, result.Name = call.ID, call.Name
	b.add(protocol.Event{Type: protocol.EventToolStart, ToolStart: &protocol.ToolStart{CallID: call.ID, Name: call.Name, Title: subject(call.Arguments)}})
	b.add(protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: result}})
}

// subject picks the argument that says most about another agent's call.
func subject(arguments []byte) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(arguments, &fields) // it is an object
	for _, name := range []string{"command", "cmd", "file_path", "pattern", "path", "url", "query", "description"} {
		var text string
		var words []string
		if json.Unmarshal(fields[name], &text) == nil {
			return text
		} else if json.Unmarshal(fields[name], &words) == nil {
			return strings.Join(words, " ")
		}
	}
	return ""
}

func (b *builder) settle() {
	for len(b.waiting) > 0 {
		b.returned(b.waiting[0].foreignID, []protocol.Part{protocol.TextPart("The transcript has no result for this call.")}, true)
	}
	b.answer = nil
	b.flush()
}

func (b *builder) endTurn() {
	if b.result == nil {
		return
	}
	if b.answer != nil && len(b.waiting) == 0 {
		b.result.Status, b.result.Text = protocol.Done, b.answer.Text()
	}
	b.settle()
	b.add(protocol.Event{Type: protocol.EventTurnEnd, TurnEnd: b.result})
	b.result = nil
}

func (b *builder) finish() error {
	b.endTurn()
	b.flush()
	if b.Created.IsZero() {
		b.Created = b.fallback
	}
	if !b.hasMessage {
		return errors.New("the file holds no messages")
	}
	return b.events.err
}

// A block is a piece of content, in any of the shapes that the model APIs give one.
type block struct {
	Type, Text, Thinking string
	// A call has these.
	ID, Name string
	Input    json.RawMessage
	// A result has these.
	ToolUseID string `json:"tool_use_id"`
	IsError   bool   `json:"is_error"`
	Content   content
	// An image has one of these.
	Source   struct{ Data string }
	ImageURL json.RawMessage `json:"image_url"`
}

// content is a text, a block or a list of them.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	switch r := (record{text: data}); r.text.Kind() {
	case 'n':
	case '[':
		var each []content
		err := r.decode(&each)
		*c = slices.Concat(each...)
		return err
	case '{':
		*c = make(content, 1)
		if err := r.decode(&(*c)[0]); err != nil || (*c)[0].Type == "" && (*c)[0].Text == "" && len((*c)[0].Content) == 0 {
			*c = content{{Text: string(data)}}
		}
	case '"':
		*c = make(content, 1)
		return r.decode(&(*c)[0].Text)
	default:
		*c = content{{Text: string(data)}}
	}
	return nil
}

// parts are the texts and images. One text is set apart from the next.
func (c content) parts() (parts []protocol.Part) {
	for _, piece := range c {
		text := piece.Text
		switch {
		case piece.Type == "" && text == "":
			parts = append(parts, piece.Content.parts()...)
		case strings.Contains(piece.Type, "image"):
			if image, err := piece.image(); err == nil {
				parts = append(parts, protocol.Part{Kind: protocol.PartImage, Image: &image})
			} else {
				text = "[an image that could not be imported]"
			}
		case piece.Type == "document" || strings.Contains(piece.Type, "file") || strings.Contains(piece.Type, "audio"):
			text = "[an attachment that could not be imported]"
		}
		if strings.TrimSpace(text) != "" {
			if slices.ContainsFunc(parts, func(p protocol.Part) bool { return p.Kind == protocol.PartText }) {
				text = "\n\n" + text
			}
			parts = append(parts, protocol.TextPart(text))
		}
	}
	return parts
}

func (c content) text() string { return (&protocol.Message{Parts: c.parts()}).Text() }

func (piece block) image() (protocol.Image, error) {
	encoded := piece.Source.Data
	var link struct{ URL string }
	if json.Unmarshal(piece.ImageURL, &link.URL) == nil || json.Unmarshal(piece.ImageURL, &link) == nil {
		_, encoded, _ = strings.Cut(link.URL, ";base64,")
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return protocol.Image{}, err
	}
	return picture.Prepare("image", data)
}

// assistant adds an answer's blocks.
func (b *builder) assistant(blocks content) {
	for _, piece := range blocks {
		switch piece.Type {
		case "tool_use":
			b.call(piece.ID, piece.Name, piece.Input)
		case "thinking":
			b.say(protocol.Part{Kind: protocol.PartReasoning, Text: piece.Thinking})
		default:
			b.say(protocol.TextPart(content{piece}.text()))
		}
	}
}

// results adds the tool results among a user's blocks, and returns the others.
func (b *builder) results(blocks content) content {
	return slices.DeleteFunc(blocks, func(piece block) bool {
		if piece.Type == "tool_result" {
			b.returned(piece.ToolUseID, piece.Content.parts(), piece.IsError)
		}
		return piece.Type == "tool_result"
	})
}

// opensWith says that a text is one of another agent's own insertions.
func opensWith(text string, openings ...string) bool {
	text = strings.TrimSpace(text)
	return slices.ContainsFunc(openings, func(opening string) bool { return strings.HasPrefix(text, opening) })
}
