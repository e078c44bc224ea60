// Package tool defines what a tool is, and the registry that finds one by name
// or by need.
package tool

import (
	"context"
	"encoding/json"

	"chela/internal/protocol"
	"chela/internal/safety/policy"
)

// Kind tells a front end how to show a call.
type Kind string

// The kinds of tool.
const (
	KindRead    Kind = "read"
	KindEdit    Kind = "edit"
	KindDelete  Kind = "delete"
	KindSearch  Kind = "search"
	KindExecute Kind = "execute"
	KindFetch   Kind = "fetch"
	KindThink   Kind = "think"
	KindOther   Kind = "other"
)

// A Tier says how widely a tool is advertised. Any tool can be called, and found with find_tools.
type Tier int

const (
	// Rare tools are only named in the prompt.
	Rare Tier = iota
	// Common tools are in every request but a lean one.
	Common
	// Essential tools are in every request.
	Essential
	// Finder tools reach all the others. They are in every request but a small model's.
	Finder
	// OnlySmall tools do for a small model what others do with a command.
	OnlySmall
)

// A Tool is something that the model, or the user, can call through the gate.
type Tool struct {
	protocol.ToolSpec
	Kind Kind
	// Unlisted is a JSON object of the properties that a call may use, though the schema does not advertise them.
	Unlisted string
	// LeanSchema, if set, is a plainer schema for lean requests.
	LeanSchema string
	// Plain, if set, offers the tool to small models, which get no others.
	Plain Plain
	// Described marks a tool whose calls by a small model are written out before they run.
	Described bool
	// ForGPT names the tool in whose place GPT models, which are trained on this one, get it.
	ForGPT string
	// Tier says in which requests the tool is advertised.
	Tier Tier
	// Family and Untrusted are recorded on each result. Untrusted marks a tool
	// whose output may be a stranger's words.
	Family    protocol.Family
	Untrusted bool
	// OnlyAsks marks a tool that does nothing but ask the user, so that a restart can run it again.
	OnlyAsks bool
	// Parallel calls run beside their parallel neighbours; all others run alone, in order.
	Parallel bool
	// Changes marks a tool that may alter the workspace, so that undo has to cover its calls.
	Changes bool
	// External marks a tool of an MCP server or a plugin.
	External bool
	// Instructions are its server's words on all its tools. The model gets them once, not with each tool.
	Instructions string
	Prepare      PrepareFunc
}

// A PrepareFunc checks a call and changes nothing. Its error goes to the model.
type PrepareFunc func(ctx context.Context, args json.RawMessage) (*Plan, error)

// A Plan is a checked call: what is approved is what runs.
type Plan struct {
	// Actions are what the policy judges. The gate adds the one that names the tool.
	Actions []policy.Action
	// AlsoChanges are resolved files that Run changes and the policy does not judge, such as notes.
	AlsoChanges []string
	// FoundEdits are files that Run edits and the arguments do not name. The hooks that guard edits see each.
	FoundEdits []string
	// Title is the call's subject, such as a path or the exact command.
	Title string
	// Diff is the unified diff of a change.
	Diff string
	Run  func(ctx context.Context, rt Runtime) (Result, error)
}

// Runtime is the gate as a running call sees it.
type Runtime struct {
	CallID string
	// Mode is the mode that the call was allowed in.
	Mode protocol.Mode
	// Unsandboxed says that the policy or the user let the command out of the sandbox.
	Unsandboxed bool
	// Output previews a piece of output; Progress replaces the call's status line.
	Output, Progress func(text string)
	// Authorize puts actions that come up midway, such as a redirect, through
	// the policy and the user. Nil means allowed.
	Authorize func(ctx context.Context, actions ...policy.Action) error
	// Allowed reports whether actions need no asking. It still works after the call has returned.
	Allowed func(actions ...policy.Action) bool
	// Ask has the user pick one of options or, with none, type an answer.
	Ask func(ctx context.Context, question string, options []string) (string, error)
	// Confirm asks for a yes or a no. Unless somebody can answer now, it fails at once with ErrNoAnswer.
	Confirm func(ctx context.Context, question, reason string) (bool, error)
	// Notify tells the user something that the model does not read.
	Notify func(text string)
	// WillWrite lets undo cover a file that the plan could not name. Call it after Authorize, and done after the write.
	WillWrite func(ctx context.Context, path string) (done func(), err error)
	// Keep saves data where the model and its commands can read it. It may be nil.
	Keep func(extension string, data []byte) (path string, err error)
}

// A Result is what a call produced. Text and Images go to the model.
type Result struct {
	Text    string
	Images  []protocol.Image
	IsError bool
	// Advice tells the model what to do next. The user never reads it.
	Advice string
	// Unfinished says that a command was still running, or was interrupted.
	Unfinished bool
	// Truncated says that Text is a part of the output.
	Truncated bool
	// Untrusted marks one result as a stranger's text, where the tool's results are not all so.
	Untrusted bool
	// Change describes a file that was written or deleted.
	Change *protocol.FileChange
	// Seen is logged as protocol.ToolResult's.
	Seen map[string]string
}

// Spec builds a tool's description. Schemas are written by hand, as compact
// JSON: each byte is sent with every request.
func Spec(name, description, schema string) protocol.ToolSpec {
	return protocol.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(schema)}
}

// Typed decodes a call's arguments for prepare. The gate has by then mended
// harmless slips and checked that the schema's required ones are there.
func Typed[A any](prepare func(ctx context.Context, args A) (*Plan, error)) PrepareFunc {
	return func(ctx context.Context, raw json.RawMessage) (*Plan, error) {
		var args A
		if err := json.Unmarshal(raw, &args); err != nil {
			return nil, &ArgumentError{err}
		}
		return prepare(ctx, args)
	}
}

// An ArgumentError is a call whose arguments do not fit the tool's schema.
type ArgumentError struct{ Err error }

func (e *ArgumentError) Error() string { return "bad arguments: " + e.Err.Error() }
func (e *ArgumentError) Unwrap() error { return e.Err }

// Unattended is a Runtime that shows nothing, allows everything and has nobody to ask.
func Unattended(mode protocol.Mode) Runtime {
	return Runtime{
		Mode:      mode,
		Output:    func(string) {},
		Progress:  func(string) {},
		Authorize: func(context.Context, ...policy.Action) error { return nil },
		Allowed:   func(...policy.Action) bool { return true },
		Ask:       func(context.Context, string, []string) (string, error) { return "", ErrNoAnswer },
		Confirm:   func(context.Context, string, string) (bool, error) { return false, ErrNoAnswer },
		Notify:    func(string) {},
		WillWrite: func(context.Context, string) (func(), error) { return func() {}, nil },
	}
}
