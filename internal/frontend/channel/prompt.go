package channel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"chela/internal/format/words"
	"chela/internal/frontend/channel/markup"
	"chela/internal/protocol"
)

const (
	maxQuotedBytes = 16 << 10
	chatNote       = "The user writes from a chat app. To send them a picture or any other file of the workspace, put ![name](path) in your answer."
)

func (h *Hub) chatOf(id string) (c chat) {
	h.ledger.view(func(s *state) { c = s.Chats[id] })
	return c
}

// conversationOf returns the chat's conversation, and begins one if there is none.
func (h *Hub) conversationOf(ctx context.Context, chatID string) (*attachment, error) {
	c := h.chatOf(chatID)
	dir := cmp.Or(c.Dir, h.caller.Dir)
	if c.Session != "" {
		a, err := h.attach(ctx, chatID, c.Session, dir, "")
		if err == nil {
			return a, nil
		}
		if protocol.CodeOf(err) != protocol.NotFound { // else it was deleted, or never had a turn
			return nil, fmt.Errorf("%w\n/new starts another conversation", err)
		}
	}
	a, err := h.attach(ctx, chatID, "", dir, c.Mode)
	if err != nil {
		return nil, err
	}
	return a, h.bind(chatID, a)
}

func (h *Hub) bind(chatID string, a *attachment) error {
	return h.ledger.update(func(s *state) {
		s.changeChat(chatID, func(c *chat) {
			c.Session = a.id
			c.Dir = a.workspace
		})
	})
}

// attachSaved opens any conversation in its own folder.
func (h *Hub) attachSaved(ctx context.Context, chatID, id string) (*attachment, protocol.Summary, error) {
	summary, found := h.summaryOf(ctx, id)
	if !found {
		return nil, summary, protocol.Errorf(protocol.NotFound, "conversation %s is gone", id)
	}
	a, err := h.attach(ctx, chatID, id, summary.Workspace, "")
	return a, summary, err
}

// switchTo has a chat go on with a saved conversation.
func (h *Hub) switchTo(ctx context.Context, chatID, id string) ([]post, error) {
	a, summary, err := h.attachSaved(ctx, chatID, id)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("This chat now goes on with “%s”, in %s. /new starts afresh.", words.Shorten(summary.Title, 60), a.workspace)
	return []post{{text: markup.Plain(text), session: id, silent: true}}, h.bind(chatID, a)
}

// fingerprint is the same for a letter in every process.
func (h *Hub) fingerprint(l letter) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(h.Name()+"\n"+l.ID+"\n"+l.Text)))[:16]
}

// prompt starts or steers a turn. It may run twice for a letter, since the core takes a request's id once.
func (h *Hub) prompt(ctx context.Context, l letter) ([]post, error) {
	if l.Session != "" && l.Session != h.chatOf(l.Chat).Session {
		// If that conversation cannot be had, the chat's own still gets the words that were replied to.
		posts, err := h.switchTo(ctx, l.Chat, l.Session)
		h.logFailure("going on with a report's conversation", err)
		for i := range posts {
			posts[i].chat = l.Chat
		}
		h.saveWith(ctx, posts, func(*state) {})
	}
	a, err := h.conversationOf(ctx, l.Chat)
	if err != nil {
		return nil, err
	}
	request := protocol.Request{ID: h.fingerprint(l), Type: protocol.Prompt, Text: l.Text}
	if err := h.fetchFiles(ctx, l, a.workspace, &request); err != nil {
		return nil, err
	}
	if request.Text == "" && len(request.Images) == 0 {
		request.Text = "(a forwarded message)"
	}
	var reports []report
	if !l.Group {
		reports = h.chatOf(ownerKey(l.Sender)).Reports
	}
	request.Quoted = quote(reports, l)
	if info, err := h.service.Info(ctx, a.id); err == nil && info.Turns == 0 {
		request.Note = chatNote
	}
	if err := h.service.Submit(ctx, a.id, request); err != nil {
		return nil, err
	}
	h.logFailure("showing that it types", h.chatter.ShowTyping(ctx, l.Chat))
	if len(reports) > 0 {
		h.save(ctx, func(s *state) {
			s.changeChat(ownerKey(l.Sender), func(c *chat) {
				c.Reports = slices.DeleteFunc(slices.Clone(c.Reports), func(r report) bool { return slices.Contains(reports, r) })
			})
		})
	}
	return nil, nil
}

// quote is what the model reads beside a letter. A report that the letter quotes itself is left out.
func quote(reports []report, l letter) string {
	var pieces []string
	for _, r := range reports {
		if r.Post != l.Post || l.Quoted == "" {
			pieces = append(pieces, "A report that the user was sent in this chat:\n"+r.Text)
		}
	}
	if l.Quoted != "" {
		pieces = append(pieces, "What the user replies to, or forwards:\n"+words.Ends(l.Quoted, maxQuotedBytes))
	}
	return strings.Join(pieces, "\n\n")
}
