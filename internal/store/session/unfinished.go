package session

import (
	"maps"
	"slices"

	"chela/internal/format/words"
	"chela/internal/protocol"
)

// unfinished is what the log has begun and not yet ended.
type unfinished struct {
	turn bool
	// calls are those of the model's newest answer that have no result.
	calls []protocol.ToolCall
	// started has the calls that reached the gate. Held is cleared once they are admitted.
	started   map[string]protocol.ToolStart
	approvals []string
}

// Parked is a question about a call of the model that has changed nothing yet.
// A later process can prepare that call again, and go on.
type Parked struct {
	Approval protocol.Approval
	// Answer is set if the user has answered, but the call has not begun.
	Answer *protocol.Answer
	// Path is the file that the call is about, if there is one.
	Path string
}

func (s *State) trackUnfinished(e *protocol.Event) {
	open := &s.unfinished
	switch e.Type {
	case protocol.EventAssistant:
		open.calls = e.Assistant.Message.Calls()
		s.handedOver = false
	case protocol.EventHandover:
		s.handedOver = open.turn
	case protocol.EventToolStart:
		if open.started == nil {
			open.started = map[string]protocol.ToolStart{}
		}
		open.started[e.ToolStart.CallID] = *e.ToolStart
	case protocol.EventAdmitted:
		if start, known := open.started[e.Admitted]; known {
			start.Held = false
			open.started[e.Admitted] = start
		}
		s.unpark(e.Admitted)
	case protocol.EventToolEnd:
		id := e.ToolEnd.Result.CallID
		delete(open.started, id)
		open.calls = slices.DeleteFunc(open.calls, func(c protocol.ToolCall) bool { return c.ID == id })
		s.unpark(id)
	case protocol.EventApproval:
		open.approvals = append(open.approvals, e.Approval.ID)
		if open.canPark(e.Approval) {
			s.Parked = &Parked{Approval: *e.Approval, Path: open.started[e.Approval.CallID].Path}
		}
	case protocol.EventAnswer:
		open.approvals = slices.DeleteFunc(open.approvals, func(id string) bool { return id == e.Answer.ID })
		s.answerParked(e.Answer)
	case protocol.EventTurnEnd:
		open.turn = false
		s.Parked = nil
		s.handedOver = false
		s.LastResult = e.TurnEnd
	}
}

// CanGoOn reports whether the newest turn is open at a place from which any process can go on with it.
func (s *State) CanGoOn() bool { return s.Parked != nil || s.handedOver }

// KilledResult is the result of a turn that its process did not live to end. It names the calls that may have run.
func (s *State) KilledResult() protocol.Result {
	result := protocol.Result{Status: protocol.Interrupted, SessionID: s.ID, Error: "chela stopped before the turn was over"}
	for _, call := range s.unfinished.calls {
		if s.unfinished.mayHaveRun(call) {
			result.Error += "; the outcome of " + call.Name + " " + words.Shorten(s.unfinished.started[call.ID].Title, 80) + " is unknown, and it was not run again"
		}
	}
	return result
}

func (u *unfinished) canPark(q *protocol.Approval) bool {
	return u.turn && u.isModels(q.CallID) && q.Agent == "" && q.Digest != "" && u.started[q.CallID].Held
}

func (s *State) unpark(callID string) {
	if s.Parked != nil && s.Parked.Approval.CallID == callID {
		s.Parked = nil
	}
}

func (s *State) answerParked(answer *protocol.Answer) {
	if s.Parked == nil || s.Parked.Approval.ID != answer.ID {
		return
	}
	if s.Parked.Approval.Kind == protocol.Question {
		s.Parked = nil // the log does not keep what was typed
		return
	}
	answered := *s.Parked
	answered.Answer = answer
	s.Parked = &answered
}

// OpenCalls are the calls of the model's newest answer that have no result.
func (l *Log) OpenCalls() []protocol.ToolCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.state.unfinished.calls)
}

// HasStarted reports whether a call without a result has reached the gate before.
func (l *Log) HasStarted(callID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, started := l.state.unfinished.started[callID]
	return started
}

// Settle gives up a parked turn, and closes whatever a failed write left open,
// so that the history is valid for a new turn.
func (l *Log) Settle() error {
	return l.appendFrom(func(s *State) []protocol.Event {
		var events []protocol.Event
		if s.Parked != nil && s.Parked.Answer == nil {
			events = append(events, refusal(s.Parked.Approval.ID))
		}
		return append(events, s.closeTurn(protocol.Result{Status: protocol.Interrupted, SessionID: s.ID})...)
	})
}

// afterCrash closes what a killed process left open. Of a parked turn it closes
// only the calls that may have run, so that none of those is ever run again.
func (s *State) afterCrash() []protocol.Event {
	var events []protocol.Event
	for _, id := range s.unfinished.approvals {
		if s.Parked == nil || s.Parked.Approval.ID != id {
			events = append(events, refusal(id))
		}
	}
	events = append(events, s.unfinished.closeUsersCalls()...)
	if !s.CanGoOn() {
		return append(events, s.closeTurn(s.KilledResult())...)
	}
	for _, call := range s.unfinished.calls {
		if s.unfinished.mayHaveRun(call) {
			events = append(events, s.unfinished.closeCall(call)...)
		}
	}
	return events
}

// closeUsersCalls ends the calls that the model did not make, such as a !command or a goal's check.
func (u *unfinished) closeUsersCalls() []protocol.Event {
	var events []protocol.Event
	for _, id := range slices.Sorted(maps.Keys(u.started)) {
		if u.isModels(id) {
			continue
		}
		closed := u.closeCall(protocol.ToolCall{ID: id, Name: u.started[id].Name})
		closed[len(closed)-1].ToolEnd.ByUser = true
		events = append(events, closed...)
	}
	return events
}

func (u *unfinished) isModels(callID string) bool {
	return slices.ContainsFunc(u.calls, func(c protocol.ToolCall) bool { return c.ID == callID })
}

func refusal(approvalID string) protocol.Event {
	return protocol.Event{Type: protocol.EventAnswer, Answer: &protocol.Answer{ID: approvalID, Choice: protocol.Refuse, Lapsed: true}}
}

func (s *State) closeTurn(result protocol.Result) []protocol.Event {
	var events []protocol.Event
	for _, call := range s.unfinished.calls {
		events = append(events, s.unfinished.closeCall(call)...)
	}
	if s.unfinished.turn {
		events = append(events, s.turnEnd(result))
	}
	return events
}

func (s *State) turnEnd(result protocol.Result) protocol.Event {
	end := protocol.Event{Type: protocol.EventTurnEnd, Turn: s.Turn(), TurnEnd: &result}
	if len(s.Shown) > 0 {
		end.RequestID = s.Shown[len(s.Shown)-1].RequestID
	}
	return end
}

func (u *unfinished) mayHaveRun(call protocol.ToolCall) bool {
	start, started := u.started[call.ID]
	return started && !start.Held
}

func (u *unfinished) closeCall(call protocol.ToolCall) []protocol.Event {
	var events []protocol.Event
	result := protocol.ToolResult{CallID: call.ID, Name: call.Name, IsError: true}
	start, started := u.started[call.ID]
	switch {
	case !started:
		result.Text = "chela stopped before this call started. It did not run."
		events = append(events, protocol.Event{Type: protocol.EventToolStart, ToolStart: &protocol.ToolStart{CallID: call.ID, Name: call.Name}})
	case start.Held:
		result.Text = "chela stopped while this call waited for approval. It did not run."
	default:
		result.Text = "chela stopped while this call was under way, so its outcome is unknown."
		result.Advice = " Check before you repeat it."
	}
	return append(events, protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: result}})
}
