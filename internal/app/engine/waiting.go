package engine

import (
	"context"
	"log/slog"
	"time"

	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/clock"
)

// leftAnswerInterval is how often a process that is no daemon looks for an answer from elsewhere.
const leftAnswerInterval = 200 * time.Millisecond

// onAsk lets a user who is not at this terminal hear of a question, and answer it.
func (c *Conversation) onAsk(ctx context.Context, q protocol.Approval, isNew bool) {
	if isNew {
		c.hooks.Notification(q)
	}
	if !c.engine.Serves {
		go c.takeLeftAnswer(ctx, q)
	}
}

func (c *Conversation) takeLeftAnswer(ctx context.Context, q protocol.Approval) {
	for clock.Sleep(ctx, leftAnswerInterval) {
		if request, found := c.Sessions.LeftAnswer(q.ID); found {
			if err := c.asker.Answer(request.ID, *request.Answer); err != nil {
				slog.Debug("an answer from elsewhere was not taken", "approval", q.ID, "error", err)
			}
		}
	}
}

// answerElsewhere brings an answer to the process that holds a conversation. Its log tells whose answer came first.
func answerElsewhere(ctx context.Context, store session.Store, conversation string, answer protocol.Answer) error {
	request := protocol.Request{ID: protocol.NewRequestID(), Type: protocol.Approve, Answer: &answer}
	takeBack, err := store.LeaveAnswer(request)
	if err != nil {
		return err
	}
	defer takeBack()
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	for clock.Sleep(ctx, leftAnswerInterval/2) {
		_, settled := task.FindApproval(store, answer.ID)
		if settled == nil {
			continue
		}
		for event, err := range store.Events(conversation, 0) {
			if err == nil && event.RequestID == request.ID {
				return nil
			}
		}
		return settled
	}
	return protocol.Errorf(protocol.Locked, "conversation %s is open in a chela that does not respond; answer it there", conversation)
}
