package channel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"chela/internal/format/words"
	"chela/internal/frontend/channel/markup"
	"chela/internal/protocol"
	"chela/internal/system/channelhealth"
)

// A Notice is a report or an approval from work that no chat has started.
type Notice struct {
	// Key makes a repeat count for nothing.
	Key   string
	Title string
	// Text is Markdown.
	Text      string
	SessionID string
	Approval  *protocol.Approval
	// Undoable says that the conversation's newest turn has changed files.
	Undoable bool
}

// troubleAfter is how many attempts at one message fail before a notice counts as held up.
const troubleAfter = 3

// Notify returns once the owner has been sent the notice, or the hub has stopped with it stored.
// After an error the outbox may still try; a second call with the same key tells how that went.
func (h *Hub) Notify(ctx context.Context, n Notice) error {
	key, err := h.storeNotice(ctx, n)
	for err == nil {
		var unsent bool
		changed := h.ledger.view(func(s *state) { unsent, err = s.deliveryOf(key) })
		if !unsent || err != nil {
			break
		}
		select {
		case <-changed:
		case <-h.stopped:
			return nil
		case <-ctx.Done():
			return errors.New("the service has not taken it in time")
		}
	}
	return err
}

// deliveryOf tells whether a post is still in the outbox, and why it was given up or is held up.
func (s *state) deliveryOf(key string) (unsent bool, err error) {
	if failure, failed := find(s.Failures, func(f channelhealth.Failure) bool { return f.Post == key }); failed {
		return false, errors.New(failure.Reason)
	}
	own, unsent := find(s.Outbox, func(p part) bool { return p.Post == key })
	if first, _ := find(s.Outbox, func(p part) bool { return p.Chat == own.Chat }); unsent && first.Attempts >= troubleAfter {
		return true, errors.New(first.Problem)
	}
	return unsent, nil
}

// storeNotice puts a notice into the outbox, unless it has been there, and returns its post's key.
func (h *Hub) storeNotice(ctx context.Context, n Notice) (key string, err error) {
	if h.chatter != nil && len(h.allowed()) == 0 {
		return "", ErrUnpaired
	}
	p := h.noticePost(ctx, n)
	known := false
	h.ledger.view(func(s *state) {
		_, followed := s.Follows[n.SessionID] // its chat hears of it anyway
		known = followed || slices.Contains(s.Posted, p.key)
	})
	if known {
		return p.key, nil
	}
	packed := h.pack(p)
	return p.key, h.ledger.update(func(s *state) {
		if s.enqueue(packed) && n.Approval == nil && h.chatter != nil {
			s.changeChat(ownerKey(h.allowed()[0]), func(c *chat) {
				c.Reports = newest(append(c.Reports, report{Post: p.key, Text: words.Ends(n.Title+"\n"+n.Text, 4000)}), 3)
			})
		}
	})
}

// ownerKey is where a user's reports wait among the chats, as their own chat may not exist yet.
func ownerKey(user string) string { return "reports for " + user }

func (h *Hub) noticePost(ctx context.Context, n Notice) post {
	if n.Approval != nil {
		return h.approvalPost(n.SessionID, n.Title, *n.Approval)
	}
	text, _ := markup.Markdown(n.Text)
	p := post{key: n.Key, session: n.SessionID, text: markup.Lines(markup.Text{{Text: n.Title, Style: markup.Bold}}, text)}
	if n.Undoable && h.chatter != nil {
		if summary, found := h.summaryOf(ctx, n.SessionID); found {
			p.actions = []action{undoAction(summary.Seq)}
		}
	}
	return p
}

func (h *Hub) summaryOf(ctx context.Context, id string) (protocol.Summary, bool) {
	summaries, err := h.service.List(ctx, protocol.ListRequest{Caller: h.caller, All: true})
	h.logFailure("listing conversations", err)
	return find(summaries, func(s protocol.Summary) bool { return s.ID == id })
}

func waitingNotice(s protocol.Summary) Notice {
	title := fmt.Sprintf("“%s” in %s", words.Shorten(s.Title, 60), s.Workspace)
	return Notice{Title: title, SessionID: s.ID, Approval: s.Waiting}
}
