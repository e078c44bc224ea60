package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/tool"
)

// This file writes what becomes of a call to the conversation's log and to the audit log.

// A result may take a quarter of the window, at about four bytes a token, within these bounds.
const (
	minResultBytes = 2 << 10
	maxResultBytes = 100 << 10
)

func (r *callRun) log(events ...protocol.Event) {
	if r.origin.leavesEvents() {
		r.logErr = cmp.Or(r.logErr, r.Log.Append(events...))
	}
}

// logStart logs the call's tool_start, once.
func (r *callRun) logStart(held bool) {
	if r.started {
		return
	}
	r.started = true
	r.held = held
	start := protocol.ToolStart{CallID: r.call.ID, Name: r.record.Tool, Held: held}
	if r.plan != nil {
		start.Kind = string(r.tool.Kind)
		start.Title = r.plan.Title
		start.Diff = r.plan.Diff
		if paths := pathsOf(r.plan, policy.Read, policy.Write, policy.Delete); len(paths) > 0 {
			start.Path = paths[0]
		}
	}
	if r.origin.isUsers() {
		start.Arguments = r.call.Arguments
	}
	r.log(protocol.Event{Type: protocol.EventToolStart, ToolStart: &start})
}

// logAdmitted releases a held call. The event has to be on the disk before the
// call runs: if a power cut took it, the approval would run the call a second time.
func (r *callRun) logAdmitted() error {
	if !r.held || r.tool.OnlyAsks {
		return nil
	}
	r.held = false
	r.log(protocol.Event{Type: protocol.EventAdmitted, Admitted: r.call.ID})
	return cmp.Or(r.logErr, r.Log.Sync())
}

// failure turns an error into a result, after whatever the call had produced.
func (r *callRun) failure(ctx context.Context, partial tool.Result, err error) tool.Result {
	text := err.Error()
	refusal, refused := errors.AsType[*Refusal](err)
	_, badArguments := errors.AsType[*tool.ArgumentError](err)
	switch {
	case isSuspended(ctx) && errors.Is(err, context.Canceled):
		text = "Interrupted, because chela stopped."
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		text = "Interrupted by the user."
	case refused:
		r.outcome.Refusal = refusal
		partial.Advice = doNotRetry
	case badArguments && r.tool != nil:
		text += fmt.Sprintf("\n%s takes %s", r.tool.Name, r.tool.Schema)
	}
	partial.Text = strings.TrimSpace(partial.Text + "\n" + text)
	partial.IsError = true
	return partial
}

// finish gives the call its one result.
func (r *callRun) finish(result tool.Result) {
	r.logStart(true)
	r.logErr = cmp.Or(r.logErr, r.Asker.dropRestored(r.call.ID))
	// The log masks too, but it could not recognise a secret that Clip had cut in two.
	whole := r.Masker.Mask(strings.ToValidUTF8(result.Text, "\uFFFD"))
	window := r.Host.Connection().Model.ContextWindow
	text := Clip(whole, min(max(window, minResultBytes), maxResultBytes))
	if text != whole {
		saved := r.saveWhole(whole)
		text += saved
		whole = saved + whole // so that deleting the conversation finds the file, however the record is cut
	}

	r.record.Duration = time.Since(r.record.Time) - r.waited
	r.record.IsError = result.IsError
	r.record.Change = result.Change
	r.record.Output = whole
	r.record.Truncated = result.Truncated || text != whole
	if err := r.Audit.Write(r.record); err != nil {
		r.log(protocol.NoticeEvents("The audit log could not be written: " + err.Error())...)
	}

	logged := protocol.ToolResult{CallID: r.call.ID, Name: r.call.Name, Text: text, Images: result.Images, IsError: result.IsError}
	logged.Seen = result.Seen
	logged.Unfinished = result.Unfinished
	if result.Advice != "" {
		logged.Advice = "\n" + result.Advice
	}
	if r.needsTellingOfSuccess(result) {
		logged.Advice += "\nThe command succeeded."
	}
	if r.owesInstructions() {
		logged.Advice += "\n" + r.tool.Instructions
	}
	if r.tool != nil {
		logged.Family = r.tool.Family
		logged.Untrusted = r.tool.Untrusted || result.Untrusted
	}
	r.outcome.Result = logged
	end := protocol.ToolEnd{Result: logged, Millis: r.record.Duration.Milliseconds(), ByUser: r.origin.isUsers()}
	r.log(protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &end})
	slog.Debug("tool call", "conversation", r.record.SessionID, "tool", r.record.Tool, "verdict", r.record.Verdict, "failed", result.IsError, "took", r.record.Duration)
}

// needsTellingOfSuccess is true for a small model, which takes a silent command for a failed one.
func (r *callRun) needsTellingOfSuccess(result tool.Result) bool {
	isSmall := r.Host.Connection().Model.Profile() == protocol.SmallProfile
	return isSmall && !result.IsError && !result.Unfinished && result.Advice == "" && r.tool != nil && r.tool.Kind == tool.KindExecute
}

// Clip keeps a text's head and tail, cut between characters.
func Clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	head := most * 2 / 3
	tail := most / 3
	return fmt.Sprintf("%s\n[%d bytes left out to fit the context window; ask for a smaller part]\n%s",
		words.Head(text, head), len(text)-head-tail, words.Tail(text, tail))
}
