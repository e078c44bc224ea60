package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"chela/internal/extension/claudecode"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
)

// PermissionRequest runs before the user would be asked about a call. Pass its outcome to Answer.
func (r *Runner) PermissionRequest(ctx context.Context, call protocol.ToolCall) Outcome {
	var all Outcome
	if !r.Has(PermissionRequest) {
		return all
	}
	// A patch is one input for each file, and a yes has to cover them all.
	allowed := true
	for _, in := range r.toolInputs(PermissionRequest, call) {
		said := r.fire(ctx, in, claudecode.MatchNames(call.Name)...)
		allowed = allowed && said.permission == policy.Allow
		all.merge(said)
	}
	if !allowed {
		all.permission = ""
	}
	return all
}

// Answer is what PermissionRequest hooks say in the user's place, or "" if they leave it to the user.
// One that was set up for Claude Code knows nothing of the sandbox, so its yes holds only for a routine question.
func (o Outcome) Answer(asked policy.Decision) protocol.Choice {
	switch {
	case o.Blocked || o.Halt:
		return protocol.Refuse
	case o.permission == policy.Allow && (!o.borrowed || asked.Routine()):
		return protocol.Once
	}
	return ""
}

// A permissionReply is the decision in a PermissionRequest hook's reply.
type permissionReply struct {
	Behavior  string          `json:"behavior"`
	Message   string          `json:"message"`
	Interrupt bool            `json:"interrupt"`
	Input     json.RawMessage `json:"updatedInput"`
}

func (p permissionReply) applyTo(o *Outcome) {
	switch behavior := strings.ToLower(p.Behavior); {
	case behavior == "deny":
		o.Blocked = true
		o.Halt = o.Halt || p.Interrupt
		o.Reason = cmp.Or(p.Message, "a hook gave no reason")
	case behavior == "allow" && len(p.Input) > 0 && string(p.Input) != "null":
		o.permission = policy.Ask // its yes was for another call than this one
		o.Notices = append(o.Notices, "a PermissionRequest hook cannot change a call, so you are asked; use PreToolUse for that")
	case behavior == "allow":
		o.permission = policy.Allow
	}
}

// Notification tells the hooks that a question waits for the user. Nothing waits for them.
func (r *Runner) Notification(q protocol.Approval) {
	if !r.Has(Notification) {
		return
	}
	in := input{Event: Notification, Title: "chela waits for you", Message: words.Shorten(q.Title, 500), NotificationType: "permission_prompt", ApprovalID: q.ID}
	switch q.Kind {
	case protocol.Question:
		in.NotificationType = "elicitation_dialog"
	case protocol.Permission:
		in.Message = "chela needs your permission: " + in.Message
	}
	r.running.Go(func() { r.keepLate(Outcome{Notices: r.fire(r.background, in, in.NotificationType).Notices}) })
}
