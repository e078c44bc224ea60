package hook

import (
	"cmp"
	"encoding/json"
	"strings"

	"chela/internal/extension/claudecode"
	"chela/internal/safety/policy"
)

// An Outcome is what all the hooks of one event said. The zero value changes nothing.
type Outcome struct {
	// Blocked refuses the prompt or the call, or keeps the agent from stopping.
	// After a call, it only means that Reason is feedback for the model.
	Blocked bool
	Reason  string
	// Context is text to add for the model.
	Context string
	// Halt ends the turn; Notices has the reason.
	Halt bool
	// Notices are for the user: a hook's own message, or its failure.
	Notices []string
	// Args, if set, replace the call's arguments. They still have to pass the policy.
	Args json.RawMessage
	// Output, if set, replaces the text of the call's result.
	Output *string

	permission policy.Effect
	// borrowed says that a hook which was set up for Claude Code had a part in permission.
	borrowed bool
}

// Apply merges a PreToolUse outcome with the policy's decision. A hook may
// refuse a call, ask about it or answer a routine question; it never overrules a rule.
func (o Outcome) Apply(d policy.Decision) policy.Decision {
	const rule = "hook: " + string(PreToolUse)
	switch {
	case d.Effect == policy.Deny:
	case o.Blocked || o.Halt:
		return policy.Decision{Effect: policy.Deny, Rule: rule, Reason: cmp.Or(o.Reason, "a hook refused it")}
	case o.permission == policy.Ask:
		if d.Effect == policy.Allow {
			d.Rule, d.Reason = rule, ""
		}
		d.Effect, d.Grants, d.Reason = policy.Ask, nil, join(d.Reason, cmp.Or(o.Reason, "a hook asks for approval"), "; ")
	case o.permission == policy.Allow && d.Routine():
		d.Effect, d.Rule, d.Reason, d.Grants = policy.Allow, rule, cmp.Or(o.Reason, "a hook approved it"), nil
	}
	return d
}

func join(a, b, between string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + between + b
}

func (o *Outcome) merge(other Outcome) {
	switch {
	case other.Blocked && !o.Blocked:
		o.Reason = other.Reason
	case other.Blocked == o.Blocked:
		o.Reason = join(o.Reason, other.Reason, "\n")
	}
	o.Blocked, o.Halt = o.Blocked || other.Blocked, o.Halt || other.Halt
	o.borrowed = o.borrowed || other.borrowed
	o.Context = join(o.Context, other.Context, "\n\n")
	o.Notices = append(o.Notices, other.Notices...)
	if other.Args != nil {
		o.Args = other.Args
	}
	if other.Output != nil {
		o.Output = other.Output
	}
	if o.permission != policy.Ask && other.permission != "" {
		o.permission = other.permission
	}
}

type replyJSON struct {
	Continue      *bool  `json:"continue"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	Specific      struct {
		Permission string          `json:"permissionDecision"`
		Reason     string          `json:"permissionDecisionReason"`
		Input      json.RawMessage `json:"updatedInput"`
		Context    string          `json:"additionalContext"`
		Output     json.RawMessage `json:"updatedToolOutput"`
		MCPOutput  json.RawMessage `json:"updatedMCPToolOutput"`
		Decision   permissionReply `json:"decision"`
	} `json:"hookSpecificOutput"`
}

// maxText bounds what one hook adds to the model's context.
const maxText = 20_000

// shown readies the hook's words for the model and the user. They are masked
// before they are cut, since half a secret could not be recognised.
func (o Outcome) shown(mask func(string) string) Outcome {
	ready := func(text string) string {
		if text == "" {
			return ""
		}
		return clip(mask(text))
	}
	o.Context = ready(o.Context)
	o.Reason = ready(o.Reason)
	for i, notice := range o.Notices {
		o.Notices[i] = ready(notice)
	}
	return o
}

func clip(text string) string {
	if text = strings.TrimSpace(text); len(text) > maxText {
		text = text[:maxText/2] + "\n[... cut ...]\n" + text[len(text)-maxText/2:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func trimReply(stdout []byte) string {
	return strings.TrimSpace(strings.TrimPrefix(string(stdout), "\uFEFF"))
}

func isJSONReply(stdout []byte) bool {
	text := trimReply(stdout)
	return strings.HasPrefix(text, "{") && json.Valid([]byte(text))
}

// readReply interprets a hook's standard output.
func readReply(event Event, tool string, stdout []byte) (o Outcome) {
	text := trimReply(stdout)
	if !isJSONReply(stdout) {
		if event == SessionStart || event == UserPromptSubmit {
			o.Context = text
		}
		return o
	}
	var reply replyJSON
	if err := json.Unmarshal([]byte(text), &reply); err != nil { // the other fields are still filled
		o.Notices = append(o.Notices, "a "+string(event)+" hook's reply has a field of the wrong type: "+err.Error())
	}
	o.Context = reply.Specific.Context
	switch strings.ToLower(cmp.Or(reply.Specific.Permission, reply.Decision)) {
	case "block", "deny":
		o.Blocked = true
		o.Reason = cmp.Or(reply.Specific.Reason, reply.Reason, reply.SystemMessage, "a hook gave no reason")
	case "allow", "approve":
		o.permission, o.Reason = policy.Allow, cmp.Or(reply.Specific.Reason, reply.Reason)
	case "ask":
		o.permission, o.Reason = policy.Ask, reply.Specific.Reason
	}
	if event == PreToolUse && strings.HasPrefix(string(reply.Specific.Input), "{") {
		o.Args = claudecode.FromInput(tool, reply.Specific.Input)
	}
	if event == PostToolUse {
		o.Output = outputText(reply.Specific.Output)
		if o.Output == nil && strings.HasPrefix(tool, "mcp__") {
			o.Output = outputText(reply.Specific.MCPOutput)
		}
	}
	if reply.SystemMessage != "" {
		o.Notices = append(o.Notices, reply.SystemMessage)
	}
	o.Halt = reply.Continue != nil && !*reply.Continue
	if o.Halt {
		o.Notices = append(o.Notices, cmp.Or(reply.StopReason, "a hook ended the turn"))
	}
	if event == PermissionRequest {
		reply.Specific.Decision.applyTo(&o)
	}
	return o
}

// outputText reads a result that a hook has rewritten. A shape that it does not
// know stands as JSON, since the original may hold what the hook took out.
func outputText(value json.RawMessage) *string {
	if len(value) == 0 || string(value) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return &text
	}
	var fields claudecode.Input
	_ = json.Unmarshal(value, &fields) // a list has no fields
	switch {
	case fields["stdout"] != nil:
		text = join(fields.Text("stdout"), fields.Text("stderr"), "\n")
	case fields.Text("output") != "":
		text = fields.Text("output")
	default:
		text = string(value)
	}
	return &text
}
