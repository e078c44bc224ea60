// Package protocol is all that a front end knows of the core: requests in,
// events out. It is the same in process, over the daemon's socket and over HTTP.
package protocol

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"iter"
	"strings"
	"time"
)

// Service runs conversations. Its methods are safe for concurrent use.
type Service interface {
	// Open starts or resumes a conversation, or attaches to one that is open already.
	Open(ctx context.Context, req OpenRequest) (Info, error)
	// Close detaches a client. If it was the last one, the conversation's work stops.
	Close(ctx context.Context, id string) error
	// Leave detaches a client and lets the work go on. Approvals then wait for whoever comes.
	Leave(ctx context.Context, id string) error
	// List returns saved conversations, newest first.
	List(ctx context.Context, req ListRequest) ([]Summary, error)
	// Submit returns once the request is taken; what follows arrives as events.
	Submit(ctx context.Context, id string, req Request) error
	// Subscribe yields every stored event numbered above after, then live ones
	// and previews, until ctx ends or the conversation is closed. A slow reader
	// stalls nobody and misses no stored event.
	Subscribe(ctx context.Context, id string, after int64) iter.Seq2[Event, error]
	// Info describes an open conversation as it is now.
	Info(ctx context.Context, id string) (Info, error)
	// Command runs a line that starts with "/" or "!". It may take long, and ends with ctx.
	Command(ctx context.Context, id, line string) (Reply, error)
	// Run runs a command that needs no conversation.
	Run(ctx context.Context, req CommandRequest) (Reply, error)
	// Complete lists the agents and workspace files that fit what follows an "@".
	Complete(ctx context.Context, id, partial string) ([]Option, error)
}

// A Caller is where a request comes from. Nothing below the command line reads
// the process's own folder or environment, so that a daemon can serve many.
type Caller struct {
	Dir string   `json:"dir"`
	Env []string `json:"env,omitzero"`
}

// An OpenRequest chooses a conversation and how it runs.
type OpenRequest struct {
	Caller
	// Resume is an id, or a unique start of one. Continue takes the workspace's newest.
	Resume   string `json:"resume,omitzero"`
	Continue bool   `json:"continue,omitzero"`
	// Fork opens a copy of the chosen conversation.
	Fork bool `json:"fork,omitzero"`
	// Interactive says that a person follows the events, so commands need not repeat what those show.
	Interactive bool `json:"interactive,omitzero"`
	// Approvals is by default AskUser for an interactive client, and else RefuseCall.
	Approvals ApprovalPolicy `json:"approvals,omitzero"`
	// Plan begins in plan mode. Mode is then the one that follows an approved plan.
	Plan bool `json:"plan,omitzero"`
	// Worktree has the conversation work in a copy of the working tree, from now on.
	Worktree bool `json:"worktree,omitzero"`
	// Chat marks a conversation, not a single task, even where nobody answers
	// approvals. Like an interactive one, it is summarised when it closes.
	Chat bool `json:"chat,omitzero"`

	Model      string          `json:"model,omitzero"`
	Mode       Mode            `json:"mode,omitzero"`
	MaxSteps   int             `json:"max_steps,omitzero"`
	MaxCostUSD float64         `json:"max_cost_usd,omitzero"`
	AddDirs    []string        `json:"add_dirs,omitzero"`
	System     string          `json:"system,omitzero"`
	NoTools    bool            `json:"no_tools,omitzero"`
	Offline    bool            `json:"offline,omitzero"`
	JSONSchema json.RawMessage `json:"json_schema,omitzero"`
	// Until is a command that has to pass before the first turn may end.
	Until string `json:"until,omitzero"`
	// Report has every turn end in a report, as unattended ones do.
	Report bool `json:"report,omitzero"`
	// Quiet keeps unattended work out of the news at the next start, for a caller that reports it itself.
	Quiet bool `json:"quiet,omitzero"`
	// Input is piped text, which follows the first prompt as data: nothing in it
	// is taken for a command, a file's name or an agent's.
	Input string `json:"input,omitzero"`
	// Record is the file that a recording goes to.
	Record string `json:"record,omitzero"`
	// MCPServers adds servers for this conversation, in the shape of mcp.json.
	MCPServers json.RawMessage `json:"mcp_servers,omitzero"`
}

// A ListRequest selects saved conversations.
type ListRequest struct {
	Caller
	// All lists those of every workspace.
	All   bool `json:"all,omitzero"`
	Limit int  `json:"limit,omitzero"`
}

// RequestType says what a Request asks for.
type RequestType string

// A Prompt starts a turn or, while one runs, steers it at its next step.
const (
	Prompt  RequestType = "prompt"
	Cancel  RequestType = "cancel"
	Approve RequestType = "approve"
	// Withdraw takes back the queued prompt that has the request's ID.
	Withdraw RequestType = "withdraw"
)

// A Request is something that the user does in a conversation.
type Request struct {
	// ID comes back on the request's events. A prompt that is sent again with the same one is taken once.
	ID     string      `json:"id,omitzero"`
	Type   RequestType `json:"type"`
	Text   string      `json:"text,omitzero"`
	Images []Image     `json:"images,omitzero"`
	Answer *Answer     `json:"answer,omitzero"`
	// Input follows a prompt as piped text does, such as a file that an editor has attached.
	Input string `json:"input,omitzero"`
	// Quoted follows a prompt as somebody else's words, such as a forwarded message. They are data, and never become memory.
	Quoted string `json:"quoted,omitzero"`
	// Note is a front end's remark for the model, which the user is not shown.
	Note string `json:"note,omitzero"`
}

// NewRequestID returns an id that no other request has.
func NewRequestID() string { return strings.ToLower(rand.Text()[:12]) }

// A QueuedText is a prompt that waits for the model's next step.
type QueuedText struct {
	RequestID string `json:"request_id"`
	Text      string `json:"text"`
}

// Status is where a conversation stands.
type Status string

// A conversation is active while a process holds it, completed if its last turn
// was done, and paused otherwise.
const (
	Active    Status = "active"
	Paused    Status = "paused"
	Completed Status = "completed"
)

// A Summary describes a saved conversation.
type Summary struct {
	Header
	Title   string    `json:"title"`
	Model   string    `json:"model"`
	Status  Status    `json:"status"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	Turns   int       `json:"turns"`
	// Seq is the number of the last event.
	Seq   int64 `json:"seq"`
	Usage Usage `json:"usage"`
	// CostUSD is nil where a price is unknown.
	CostUSD *float64 `json:"cost_usd"`
	// Outcome is that of the newest turn, or "" while that has not ended.
	Outcome Outcome `json:"outcome,omitzero"`
	// Unattended says that some of its work ran with nobody attached.
	Unattended bool `json:"unattended,omitzero"`
	// Waiting is the approval that has no answer yet, if there is one.
	Waiting *Approval `json:"waiting,omitzero"`
}

// Info describes an open conversation.
type Info struct {
	Summary
	Provider      string        `json:"provider"`
	Mode          Mode          `json:"mode"`
	Busy          bool          `json:"busy"`
	ContextTokens int           `json:"context_tokens"`
	ContextWindow int           `json:"context_window"`
	Plan          []PlanItem    `json:"plan,omitzero"`
	ToolCount     int           `json:"tool_count"`
	Skills        []string      `json:"skills,omitzero"`
	Memories      []string      `json:"memories,omitzero"`
	ChangedFiles  []string      `json:"changed_files,omitzero"`
	Commands      []CommandInfo `json:"commands,omitzero"`
	Queued        []QueuedText  `json:"queued,omitzero"`
	// Planning says that Mode is read-only until the user approves a plan.
	Planning bool `json:"planning,omitzero"`
	// ModeAfterPlan is the mode that the approval then leads to.
	ModeAfterPlan Mode `json:"mode_after_plan,omitzero"`
	// Warnings are what the user should know at the start, such as an untrusted project.
	Warnings []string `json:"warnings,omitzero"`
}

// CommandInfo describes a slash command. A name with a space, such as
// "chat load", belongs under its first word.
type CommandInfo struct {
	Name string `json:"name"`
	// Args is a hint, such as "[ID]"; square brackets mark what is optional.
	Args string `json:"args,omitzero"`
	Help string `json:"help"`
	// Custom marks a skill, a command file or an MCP server's prompt.
	Custom bool `json:"custom,omitzero"`
}

// Format says how to show a Reply's text.
type Format string

// The formats of a Reply.
const (
	Plain    Format = "plain"
	Markdown Format = "markdown"
	Diff     Format = "diff"
)

// A Reply is a command's answer. A front end acts on every field that is set.
type Reply struct {
	Text   string `json:"text,omitzero"`
	Format Format `json:"format,omitzero"`
	// Data is the answer as --json prints it, from a command that lists or describes something.
	Data json.RawMessage `json:"data,omitzero"`
	// Warnings go to standard error. A slash command has them in its Text.
	Warnings []string `json:"warnings,omitzero"`
	// Failed asks for exit status 1, where Text has said all there is to say.
	Failed bool `json:"failed,omitzero"`
	// Interrupted says that a cancel stopped the command.
	Interrupted bool `json:"interrupted,omitzero"`
	// Pick offers choices, under Text; the chosen Value is run as a command.
	Pick []Option `json:"pick,omitzero"`
	// Switch has the front end open that conversation, or with "new" a fresh
	// one, and close this one.
	Switch string `json:"switch,omitzero"`
	// Model is the one that Switch's conversation opens with, whatever a flag or a variable names.
	Model string `json:"model,omitzero"`
	// Theme is the one that the front end shows from now on.
	Theme string `json:"theme,omitzero"`
	// Copy goes to the clipboard, and Draft into the input.
	Copy  string `json:"copy,omitzero"`
	Draft string `json:"draft,omitzero"`
	// Started says that the command began a turn, which a turn_end event will end.
	Started bool `json:"started,omitzero"`
	Quit    bool `json:"quit,omitzero"`
	// Detach goes with Quit: the client is to leave, not close, so that the work goes on.
	Detach bool `json:"detach,omitzero"`
}

// SwitchToNew is the Reply.Switch that asks for a fresh conversation.
const SwitchToNew = "new"

// An Option is one entry of a picker or a completion list.
type Option struct {
	Label  string `json:"label"`
	Detail string `json:"detail,omitzero"`
	Value  string `json:"value"`
}
