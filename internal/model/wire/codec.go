// Package wire is what the model APIs share below the level of messages: one
// history normaliser, one streaming HTTP client and one sorting of errors. Each
// API supplies a Codec.
package wire

import (
	"net/http"

	"chela/internal/protocol"
)

// A Codec translates to and from one API. A body is one JSON object: the members
// of its Head, the list of messages, and the members of its Tail. Each exchange
// is marshalled once and the bytes are joined, so a late step costs what an early one does.
type Codec interface {
	Traits() Traits
	// Authorize sets the headers that the API wants; the key may be empty.
	Authorize(header http.Header, key string)
	// Head is what stays the same for a conversation, with any messages that open the list.
	Head(system string, tools []protocol.ToolSpec) (Members, Items)
	// Encode gives the messages of one exchange. Several calls may run at once.
	Encode(e Exchange) Items
	// Tail is what may differ from call to call.
	Tail(call Call) Members
	// Decoder returns a function that reads each event of one stream into the answer.
	Decoder(answer *Answer) func(event []byte) error
}

// A Call is what one request asks for, apart from its history.
type Call struct {
	MaxTokens int
	Tools     ToolChoice
	CacheKey  string
	// Offered are the tools among which SomeTool requires a call.
	Offered []protocol.ToolSpec
}

// A ToolChoice says whether the model may call a tool.
type ToolChoice int

// FreeChoice leaves it to the model, NoTool forbids calls, and SomeTool requires one.
const (
	FreeChoice ToolChoice = iota
	NoTool
	SomeTool
)

// Traits are the fixed facts of a Codec.
type Traits struct {
	// Name is the first part of a Message's Origin.
	Name string
	// Path follows the base URL.
	Path string
	// List names the member that holds the messages.
	List string
	// CacheMarks says that the server caches only up to an Exchange with a CacheMark.
	CacheMarks bool
	// NineCharacterIDs says that the server takes no other call ids.
	NineCharacterIDs bool
	// NoToolChoice says that calls can be forbidden only by leaving the tools out.
	NoToolChoice bool
	// CapIsBare429 says that a 429 without a delay is a spending cap.
	CapIsBare429 bool
}

// A Service is a host whose dialect differs from the others on its wire.
type Service string

// The services that a codec must tell apart.
const (
	OpenAI     Service = "openai"
	Azure      Service = "azure"
	ChatGPT    Service = "chatgpt"
	OpenRouter Service = "openrouter"
	Mistral    Service = "mistral"
	DeepSeek   Service = "deepseek"
	Moonshot   Service = "moonshot"
	Google     Service = "gemini"
	Vertex     Service = "vertex"
)

// Settings say how to talk to one model.
type Settings struct {
	Model   string
	Service Service
	Window  int
	// Effort is the one that the user asks for; empty leaves it to the model.
	Effort string
	// Efforts are those that the model takes, or nil if that is not known.
	Efforts []string
	// MaxOutput is a limit on the answer's tokens that the server has stated, or zero.
	MaxOutput int
	// BearerKey sends the key as a bearer token where the API has a header of its own.
	BearerKey bool

	// NoVision replaces images with a placeholder.
	NoVision bool
	// NoTools describes tools, calls and results in plain text.
	NoTools bool
	// NoRequiredTool leaves it to the model whether it calls a tool.
	NoRequiredTool bool
	// NoThinking leaves out every field about reasoning, and NoSummary the request to show it.
	NoThinking, NoSummary bool
	// NoUsageOption leaves out stream_options.
	NoUsageOption bool
	// CompletionTokens renames max_tokens, and NoMaxTokens leaves it out where the API allows that.
	CompletionTokens, NoMaxTokens bool
	// NoCacheHints leaves out cache_control and prompt_cache_key.
	NoCacheHints bool
	// WantsReasoning gives every message with calls a reasoning_content, if only an empty one.
	WantsReasoning bool
	// Distrusted holds the messages whose vendor data the server has refused.
	Distrusted map[*protocol.Message]bool
}

// Bearer is the Authorize of most APIs.
type Bearer struct{}

// Authorize sends the key as a bearer token.
func (Bearer) Authorize(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

// SetKey puts a key into an API's own header, unless the settings want a bearer token.
func (s Settings) SetKey(header http.Header, name, key string) {
	switch {
	case s.BearerKey:
		Bearer{}.Authorize(header, key)
	case key != "":
		header.Set(name, key)
	}
}
