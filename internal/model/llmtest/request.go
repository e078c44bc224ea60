package llmtest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"chela/internal/protocol"
)

// A Request is one model call, as sent and in a form that is the same on every wire.
type Request struct {
	// Index counts the server's requests from zero.
	Index  int
	Wire   Wire
	Host   string
	Path   string
	Header http.Header
	Body   []byte
	// Client is the address of the connection that carried it.
	Client string
	// Arrived is when its last byte came, before the server began to check it.
	Arrived time.Time

	Model  string
	System string
	// Tools are the advertised names.
	Tools     []string
	Messages  []Message
	MaxTokens int
	// ForbidTools and RequireTool are the tool_choice that was sent. Claude is sent none on a first try.
	ForbidTools bool
	RequireTool bool

	schemas []json.RawMessage
}

// A Message is a user's turn, an answer, or one tool result. User messages that
// follow each other arrive joined.
type Message struct {
	Role protocol.Role
	Text string
	// Images counts the pictures in it.
	Images int

	Reasoning string
	Signature string
	Calls     []ToolCall

	// CallID is set for a result. IsError is the wire's flag or, taken out of Text, the mark that stands for one.
	CallID  string
	IsError bool
}

// Results returns the text of each tool result since the last answer.
func (r Request) Results() []string {
	var results []string
	for _, m := range r.Messages[r.lastIndex(protocol.RoleAssistant)+1:] {
		if m.Role == protocol.RoleTool {
			results = append(results, m.Text)
		}
	}
	return results
}

// LastUser returns the text of the newest user message.
func (r Request) LastUser() string {
	if i := r.lastIndex(protocol.RoleUser); i >= 0 {
		return r.Messages[i].Text
	}
	return ""
}

// Text joins the text of all messages, a line or more each.
func (r Request) Text() string {
	var text strings.Builder
	for _, m := range r.Messages {
		text.WriteString(m.Text + "\n")
	}
	return text.String()
}

// Images counts the pictures in all messages.
func (r Request) Images() int {
	count := 0
	for _, m := range r.Messages {
		count += m.Images
	}
	return count
}

func (r Request) lastIndex(role protocol.Role) int {
	for i, m := range slices.Backward(r.Messages) {
		if m.Role == role {
			return i
		}
	}
	return -1
}

// signature signs the reasoning of message i for one model. Anthropic binds it
// to all that came before.
func (r Request) signature(i int, reasoning string) string {
	hash := sha256.New()
	fmt.Fprint(hash, r.Wire, r.Model)
	if r.Wire == Anthropic && reasoning != "" {
		fmt.Fprint(hash, reasoning, r.digest(i))
	}
	return fmt.Sprintf("sig%x", hash.Sum(nil)[:8])
}

// digest stands for all that comes before message i, reasoning aside.
func (r Request) digest(i int) string {
	hash := sha256.New()
	fmt.Fprint(hash, r.System, r.Tools, r.schemas)
	for _, m := range r.Messages[:i] {
		fmt.Fprint(hash, m.Role, m.Text, m.Images, m.Calls, m.CallID)
	}
	return string(hash.Sum(nil))
}

func (r Request) signedKey(callID string) string { return string(r.Wire) + r.Model + callID }

// check applies the rules that the services share.
func (r Request) check(signed map[string]bool) error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	if r.Messages[0].Role != protocol.RoleUser || r.Messages[len(r.Messages)-1].Role == protocol.RoleAssistant {
		return errors.New("messages must start with the user's, and must not end with the assistant's")
	}
	return errors.Join(r.checkTools(), r.checkPairs(), r.checkSignatures(signed), r.checkService())
}

func (r Request) checkTools() error {
	for i, name := range r.Tools {
		var schema struct {
			Type                string
			OneOf, AllOf, AnyOf json.RawMessage
		}
		switch err := json.Unmarshal(r.schemas[i], &schema); {
		case !isName(name, 64) || slices.Index(r.Tools, name) != i:
			return fmt.Errorf("tool name %q is invalid or repeated", name)
		case err != nil || schema.Type != "object" || schema.OneOf != nil || schema.AllOf != nil || schema.AnyOf != nil:
			return fmt.Errorf("the schema of %s must be a plain object", name)
		}
	}
	return nil
}

func (r Request) checkPairs() error {
	longestID := 64
	if r.Wire == Chat {
		longestID = 40
	}
	var open []string
	used := map[string]bool{}
	for i, m := range r.Messages {
		if m.Role == protocol.RoleTool {
			at := slices.Index(open, m.CallID)
			if at < 0 {
				return fmt.Errorf("message %d: result %q answers no call of the message before it", i, m.CallID)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		if strings.TrimSpace(m.Text) == "" && m.Images == 0 && len(m.Calls) == 0 {
			return fmt.Errorf("message %d is empty", i)
		}
		for _, call := range m.Calls {
			if !isName(call.ID, longestID) || used[call.ID] || !isName(call.Name, 64) {
				return fmt.Errorf("message %d: call %q of %q has an invalid name, or an invalid or repeated id", i, call.ID, call.Name)
			}
			if !json.Valid([]byte(call.Arguments)) || !strings.HasPrefix(call.Arguments, "{") {
				return fmt.Errorf("message %d: the arguments of %s are not an object", i, call.ID)
			}
			used[call.ID], open = true, append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("calls %v have no result directly after them", open)
	}
	return nil
}

func (r Request) checkSignatures(signed map[string]bool) error {
	for i, m := range r.Messages {
		wanted := len(m.Calls) > 0 && signed[r.signedKey(m.Calls[0].ID)]
		switch {
		case r.Wire == Chat || r.Wire == Ollama:
			if wanted && m.Reasoning == "" {
				return fmt.Errorf("message %d: the reasoning before a tool call must be passed back", i)
			}
		case r.Wire == Gemini && !wanted && m.Signature == "skip_thought_signature_validator":
		case m.Signature != "" || m.Reasoning != "":
			if m.Signature != r.signature(i, m.Reasoning) {
				return fmt.Errorf("message %d: invalid signature, or thinking bound to a different conversation", i)
			}
		// Anthropic lets thinking go, which is the way out of a changed prefix.
		case wanted && r.Wire != Anthropic, r.Wire == Gemini && len(m.Calls) > 0:
			return fmt.Errorf("message %d: the signature of a tool call is missing", i)
		}
	}
	return nil
}

func isName(name string, longest int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= longest && strings.Trim(name, allowed) == ""
}

// A block is a piece of content on the three wires that tag pieces by type.
type block struct {
	Type, Text, Thinking, Signature string
	ID, Name                        string
	Input                           json.RawMessage
	ToolUseID                       string `json:"tool_use_id"`
	IsError                         bool   `json:"is_error"`
	Content                         blocks
}

// blocks also reads a plain string.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(b))
}

func (b blocks) message(role protocol.Role) Message {
	m := Message{Role: role}
	for _, piece := range b {
		m.Text += piece.Text
		if strings.Contains(piece.Type, "image") {
			m.Images++
		}
	}
	return m
}

// functionTool is a tool on the Chat and Ollama wires.
type functionTool struct {
	Function struct {
		Name       string
		Parameters json.RawMessage
	}
}

func (r *Request) addTool(name string, schema json.RawMessage) {
	r.Tools, r.schemas = append(r.Tools, name), append(r.schemas, schema)
}

func (r *Request) add(m Message) {
	if m.Role == "system" {
		r.System = m.Text
		return
	}
	if m.Role == protocol.RoleTool && !m.IsError {
		m.Text, m.IsError = strings.CutPrefix(m.Text, "Error: ")
	}
	r.Messages = append(r.Messages, m)
}
