// Package task tells how work that nobody watches stands. It only reads the
// logs, so it gives the same answer in any process, with or without the daemon.
package task

import (
	"time"

	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/config"
	"chela/internal/system/parallel"
)

// Status is Running, Waiting, or the protocol.Outcome of the newest turn.
type Status string

// Waiting means that an approval has no answer.
const (
	Running Status = "running"
	Waiting Status = "waiting"
)

// A Task is a conversation as `chela tasks` lists it.
type Task struct {
	SessionID string    `json:"session_id"`
	Status    Status    `json:"status"`
	Title     string    `json:"title"`
	Workspace string    `json:"workspace"`
	Created   time.Time `json:"created"`
	Updated   time.Time `json:"updated"`
	// CostUSD is nil where a price is unknown.
	CostUSD *float64 `json:"cost_usd"`
	// Schedule names the one that it is a run of.
	Schedule string `json:"schedule,omitzero"`
	// ApprovalID is set while it is waiting.
	ApprovalID string `json:"approval_id,omitzero"`
}

// Of describes a conversation.
func Of(s protocol.Summary) Task {
	t := Task{SessionID: s.ID, Title: s.Title, Workspace: s.Workspace, Created: s.Created, Updated: s.Updated, CostUSD: s.CostUSD, Schedule: s.Schedule}
	switch {
	case s.Waiting != nil:
		t.Status = Waiting
		t.ApprovalID = s.Waiting.ID
	case s.Outcome != "" && s.Outcome != protocol.HandedOver:
		t.Status = Status(s.Outcome)
	case s.Status == protocol.Active:
		t.Status = Running
	default: // its process was killed
		t.Status = Status(protocol.Interrupted)
	}
	return t
}

// IsOver is false while it runs or waits.
func (t Task) IsOver() bool { return t.Status != Running && t.Status != Waiting }

// Read returns a conversation as it stands now.
func Read(home config.Home, id string) (session.State, error) {
	store := session.NewStore(home)
	// This is asked first: a turn that ends in between is then seen as ended, not as killed.
	held := store.Held(id)
	state, err := store.Read(id)
	if held {
		state.Status = protocol.Active
	}
	if state.Status != protocol.Active && !isParked(state) {
		state.Waiting = nil // the question has died with its process
	}
	return state, err
}

// isParked reports whether the question that waits is one that a later process can take up.
func isParked(state session.State) bool {
	return state.Waiting != nil && state.Parked != nil && state.Parked.Approval.ID == state.Waiting.ID
}

// summaries lists all conversations, newest first. Only its log tells whether a closed one's question still stands.
func summaries(home config.Home) []protocol.Summary {
	return parallel.Map(session.NewStore(home).List(""), 64, func(s protocol.Summary) protocol.Summary {
		if s.Waiting == nil || s.Status == protocol.Active {
			return s
		}
		if state, err := Read(home, s.ID); err == nil {
			return state.Summary
		}
		return s
	})
}

// List returns all that runs or waits, and all that ever ran unattended, newest first.
func List(home config.Home) []Task {
	var tasks []Task
	for _, summary := range summaries(home) {
		t := Of(summary)
		if summary.Turns > 0 && (summary.Unattended || !t.IsOver()) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// An Approval is a question that waits, with the conversation that it belongs to.
type Approval struct {
	protocol.Approval
	SessionID string    `json:"session_id"`
	Workspace string    `json:"workspace"`
	Task      string    `json:"task"`
	Since     time.Time `json:"since"`
}

// Approvals returns all that waits for the user, newest first.
func Approvals(home config.Home) []Approval {
	var approvals []Approval
	for _, s := range summaries(home) {
		if s.Waiting != nil {
			approvals = append(approvals, Approval{Approval: *s.Waiting, SessionID: s.ID, Workspace: s.Workspace, Task: s.Title, Since: s.Updated})
		}
	}
	return approvals
}
