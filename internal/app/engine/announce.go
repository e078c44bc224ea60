package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"chela/internal/app/notify"
	"chela/internal/format/words"
	"chela/internal/protocol"
)

// reportsItself is true where the caller, or a schedule, tells the user how the work goes.
func (c *Conversation) reportsItself() bool {
	state := c.Log.State()
	return c.Request.Quiet || state.IsScheduledRun()
}

func (c *Conversation) subject() string {
	return fmt.Sprintf("%q", words.Shorten(c.Log.State().Title, 40))
}

// announceApproval tells the user of the question that a task waits at, unless it is the one told of last.
func (c *Conversation) announceApproval(told string) (id string) {
	q := c.Log.State().Waiting
	if q == nil || q.ID == told {
		return told
	}
	c.announce(notify.OfApproval(c.subject(), c.ID, *q))
	return q.ID
}

// announceEnd tells the user of a task that has ended, unless they stopped it themselves.
func (c *Conversation) announceEnd() {
	state := c.Log.State()
	result := state.LastResult
	if !c.turns.hadTurn || state.CanGoOn() || result == nil || result.Report == nil {
		return
	}
	outcome := cmp.Or(result.Error, result.Text)
	if c.turns.cutOff {
		outcome = fmt.Sprintf("chela was stopped in the middle of it; `chela attach %s` lets you tell it to go on.", c.ID)
	} else if result.Status == protocol.Interrupted {
		return
	}
	n := notify.Notification{
		Key: fmt.Sprint("task-", c.ID, "-", state.LastTurn), Kind: notify.Result, Title: c.subject() + " has finished", SessionID: c.ID,
		Text: strings.TrimSpace(outcome + "\n\n" + result.ReportText()),
	}
	n.Undoable = len(result.Report.ChangedFiles) > 0
	if result.Status != protocol.Done {
		n.Kind = notify.Alert
		n.Title = c.subject() + " did not finish"
	}
	c.announce(n)
}

func (c *Conversation) announce(n notify.Notification) {
	if c.reportsItself() {
		return
	}
	n.InNews = true // since it was left
	if err := c.engine.Notifier.Send(context.Background(), c.Project.Places.Home, c.Project.Env, n); err != nil {
		slog.Warn("telling the user of a task", "conversation", c.ID, "error", err)
	}
}
