package protocol

import (
	"encoding/json"
	"strings"
)

// Role says who wrote a message.
type Role string

// A RoleTool message holds one result; a wire that wants them together joins neighbours.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Message never changes once it is in a history, so that a provider can key
// its encoding by the pointer.
type Message struct {
	Role  Role   `json:"role"`
	Parts []Part `json:"parts"`
	// Origin names the wire and model that wrote an assistant message. Vendor
	// data goes back only there.
	Origin string `json:"origin,omitzero"`
	// Kind and Sender tell user-role messages apart. No model reads them.
	Kind   MessageKind `json:"kind,omitzero"`
	Sender Sender      `json:"sender,omitzero"`
	// Mode is the one that a KindMode message announces.
	Mode Mode `json:"mode,omitzero"`
}

// MessageKind says what a user-role message is.
type MessageKind string

const (
	// KindPrompt is a request in somebody's own words.
	KindPrompt MessageKind = "prompt"
	// KindPiped came whole through a pipe, so nothing in it addresses an agent or names a file.
	KindPiped MessageKind = "piped"
	// KindNote is a remark for the model, which front ends do not show.
	KindNote MessageKind = "note"
	// KindRules holds the rules and skills of a folder that the model has entered.
	KindRules MessageKind = "rules"
	// KindUpdate tells what has changed since the prefix was frozen, such as the date.
	KindUpdate MessageKind = "update"
	// KindMode tells the model the mode.
	KindMode MessageKind = "mode"
	// KindPlanning tells the model that it is in plan mode.
	KindPlanning MessageKind = "planning"
	// KindSummary stands for the messages that a compaction replaced.
	KindSummary MessageKind = "summary"
)

// Sender says whose words a user-role message holds.
type Sender string

// FromAgent is the task that an agent gives to its sub-agent, or the result of one that worked in the background.
const (
	FromUser  Sender = "user"
	FromAgent Sender = "agent"
	FromHook  Sender = "hook"
	FromChela Sender = "chela"
)

// Note is a remark for the model.
func Note(sender Sender, text string) *Message {
	return UserText("<note>"+text+"</note>").As(KindNote, sender)
}

// As returns a copy of the message with a kind and a sender.
func (m *Message) As(kind MessageKind, sender Sender) *Message {
	marked := *m
	marked.Kind = kind
	marked.Sender = sender
	return &marked
}

// PartKind says which field of a Part is set.
type PartKind string

// The kinds of Part.
const (
	PartText      PartKind = "text"
	PartReasoning PartKind = "reasoning"
	PartImage     PartKind = "image"
	PartCall      PartKind = "call"
	PartResult    PartKind = "result"
)

// A Part is one piece of a message.
type Part struct {
	Kind   PartKind    `json:"kind"`
	Text   string      `json:"text,omitzero"`
	Image  *Image      `json:"image,omitzero"`
	Call   *ToolCall   `json:"call,omitzero"`
	Result *ToolResult `json:"result,omitzero"`
	// Untrusted marks text that a stranger wrote.
	Untrusted bool `json:"untrusted,omitzero"`
	// Vendor is opaque outside the wire that made it: signatures, encrypted reasoning.
	Vendor json.RawMessage `json:"vendor,omitzero"`
}

// An Image has been checked and scaled to what every provider takes.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
	Name      string `json:"name,omitzero"`
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is always a JSON object.
	Arguments json.RawMessage `json:"arguments"`
	// Invalid says why the call must not run: it was cut off, or past mending.
	Invalid string `json:"invalid,omitzero"`
}

// A ToolResult answers the ToolCall with the same id.
type ToolResult struct {
	CallID  string  `json:"call_id"`
	Name    string  `json:"name"`
	Text    string  `json:"text"`
	Images  []Image `json:"images,omitzero"`
	IsError bool    `json:"is_error,omitzero"`
	// Unfinished says that a command was still running, or was interrupted.
	Unfinished bool `json:"unfinished,omitzero"`
	// Advice follows Text for the model alone, and starts with its own separator. The user never reads it.
	Advice string `json:"advice,omitzero"`
	// Family and Untrusted are the traits of the tool that ran.
	Family    Family `json:"family,omitzero"`
	Untrusted bool   `json:"untrusted,omitzero"`
	// Seen has the SHA-256 of each file that the model now knows, by path; "" is one that it has deleted.
	Seen map[string]string `json:"seen,omitzero"`
}

// ForModel returns the result as the model reads it.
func (r ToolResult) ForModel() ToolResult {
	r.Text += r.Advice
	r.Advice = ""
	return r
}

// A Family is a group of tools that are treated alike.
type Family string

// FamilyMemory writes notes and facts, and FamilyRecall reads past conversations.
const (
	FamilyFile    Family = "file"
	FamilyShell   Family = "shell"
	FamilyWeb     Family = "web"
	FamilyBrowser Family = "browser"
	FamilyMemory  Family = "memory"
	FamilyRecall  Family = "recall"
	FamilyPlan    Family = "plan"
	FamilySkill   Family = "skill"
	FamilyAgent   Family = "agent"
	FamilyMCP     Family = "mcp"
	FamilyPlugin  Family = "plugin"
)

// TextPart wraps text.
func TextPart(text string) Part { return Part{Kind: PartText, Text: text} }

// UserText is a user message of plain text.
func UserText(text string) *Message {
	return &Message{Role: RoleUser, Parts: []Part{TextPart(text)}}
}

// ResultMessage is the message that carries one tool result.
func ResultMessage(r ToolResult) *Message {
	r = r.ForModel()
	return &Message{Role: RoleTool, Parts: []Part{{Kind: PartResult, Result: &r}}}
}

// Text joins the message's visible text.
func (m *Message) Text() string {
	var text strings.Builder
	for _, p := range m.Parts {
		if p.Kind == PartText {
			text.WriteString(p.Text)
		}
	}
	return text.String()
}

// Calls lists the message's tool calls in order.
func (m *Message) Calls() []ToolCall {
	var calls []ToolCall
	for _, p := range m.Parts {
		if p.Kind == PartCall {
			calls = append(calls, *p.Call)
		}
	}
	return calls
}
