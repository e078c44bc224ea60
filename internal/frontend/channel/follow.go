package channel

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"chela/internal/frontend/channel/markup"
	"chela/internal/protocol"
	"chela/internal/system/clock"
)

const (
	// keepAttached is how long a conversation stays open after its last event or use.
	keepAttached = 30 * time.Minute
	typingEvery  = 4 * time.Second
)

// An attachment is a conversation that the hub has open.
type attachment struct {
	id        string
	workspace string
	// used is in Unix seconds.
	used atomic.Int64
}

func (a *attachment) touch() { a.used.Store(time.Now().Unix()) }

// attach opens a conversation, or with an empty id a new one, and has its events go to a chat.
func (h *Hub) attach(ctx context.Context, chatID, id, dir string, mode protocol.Mode) (*attachment, error) {
	h.attaching.Lock()
	defer h.attaching.Unlock()
	if a := h.attached[id]; a != nil {
		a.touch()
		return a, h.keepFollowing(a, chatID, 0)
	}
	info, err := h.service.Open(ctx, protocol.OpenRequest{
		Caller: protocol.Caller{Dir: dir, Env: h.caller.Env}, Resume: id, Mode: mode,
		Interactive: true, Approvals: protocol.ParkTurn, Quiet: true,
	})
	if err != nil {
		return nil, err
	}
	a := &attachment{id: info.ID, workspace: info.Workspace}
	a.touch()
	if err := h.keepFollowing(a, chatID, info.Seq); err != nil {
		h.logFailure("leaving a conversation", h.service.Leave(ctx, a.id))
		return nil, err
	}
	h.attached[a.id] = a
	h.tasks.Go(func() { h.follow(ctx, a, info) })
	return a, nil
}

// keepFollowing stores where a conversation's events go. If it is not followed yet, those up to seq are history.
func (h *Hub) keepFollowing(a *attachment, chatID string, seq int64) error {
	return h.ledger.update(func(s *state) {
		f, known := s.Follows[a.id]
		if !known {
			f = follow{Dir: a.workspace, Seq: seq}
		}
		f.Chat = chatID
		s.Follows[a.id] = f
	})
}

// followAgain takes up the conversations that an earlier process followed, where it left off.
func (h *Hub) followAgain(ctx context.Context) {
	var follows map[string]follow
	h.ledger.view(func(s *state) { follows = maps.Clone(s.Follows) })
	for id, f := range follows {
		_, err := h.attach(ctx, f.Chat, id, f.Dir, "")
		if err == nil || ctx.Err() != nil {
			continue
		}
		var posts []post
		if f.Working {
			posts = []post{{chat: f.Chat, text: markup.Plain("chela was restarted, and cannot go on with this conversation: " + err.Error())}}
		}
		h.saveWith(ctx, posts, func(s *state) { delete(s.Follows, id) })
	}
}

func (h *Hub) followOf(id string) (f follow) {
	h.ledger.view(func(s *state) { f = s.Follows[id] })
	return f
}

// follow turns events into messages, until the conversation has rested for long.
func (h *Hub) follow(ctx context.Context, a *attachment, opened protocol.Info) {
	listening, stop := context.WithCancel(ctx)
	defer stop()
	h.tasks.Go(func() {
		h.tend(listening, a)
		stop()
	})
	seq := h.followOf(a.id).Seq
	if seq >= opened.Seq {
		h.caughtUp(ctx, a, opened)
	}
	for event, err := range h.service.Subscribe(listening, a.id, seq) {
		if err != nil || event.Seq > 0 && !h.relay(ctx, a, event) {
			break
		}
		if event.Seq > 0 && event.Seq == opened.Seq {
			h.caughtUp(ctx, a, opened)
		}
	}
	if ctx.Err() == nil {
		h.attaching.Lock()
		defer h.attaching.Unlock()
		h.detach(ctx, a)
	}
}

// detach needs h.attaching.
func (h *Hub) detach(ctx context.Context, a *attachment) {
	if h.attached[a.id] != a {
		return
	}
	delete(h.attached, a.id)
	h.save(ctx, func(s *state) { delete(s.Follows, a.id) })
	h.logFailure("leaving a conversation", h.service.Leave(ctx, a.id))
}

// tend shows that work goes on, and returns once it has let go of a conversation at rest.
func (h *Hub) tend(ctx context.Context, a *attachment) {
	for clock.Sleep(ctx, typingEvery) {
		if f := h.followOf(a.id); f.Working {
			if info, err := h.service.Info(ctx, a.id); err == nil && info.Busy && info.Waiting == nil {
				h.logFailure("showing that it types", h.chatter.ShowTyping(ctx, f.Chat))
			}
			continue
		}
		if h.detachIfRested(ctx, a) {
			return
		}
	}
}

func (h *Hub) detachIfRested(ctx context.Context, a *attachment) bool {
	h.attaching.Lock()
	defer h.attaching.Unlock()
	if time.Since(time.Unix(a.used.Load(), 0)) < keepAttached {
		return false
	}
	if info, err := h.service.Info(ctx, a.id); err == nil && (info.Busy || info.Waiting != nil) {
		return false
	}
	h.detach(ctx, a)
	return true
}

// caughtUp tells how a conversation stood when it was opened, where its events do not.
func (h *Hub) caughtUp(ctx context.Context, a *attachment, opened protocol.Info) {
	f := h.followOf(a.id)
	var posts []post
	switch {
	case opened.Busy && opened.Waiting != nil:
		posts = []post{h.approvalPost(a.id, "", *opened.Waiting)}
	case f.Working && !opened.Busy:
		posts = say("chela stopped while it worked on this. Nothing is repeated by itself; say “go on” to continue.")
	}
	h.saveProgress(ctx, a, posts, func(f *follow) { f.Working = opened.Busy })
}

func (h *Hub) saveProgress(ctx context.Context, a *attachment, posts []post, change func(*follow)) bool {
	chatID := h.followOf(a.id).Chat
	for i := range posts {
		posts[i].chat = chatID
		posts[i].session = a.id
	}
	return h.saveWith(ctx, posts, func(s *state) {
		if f, followed := s.Follows[a.id]; followed {
			change(&f)
			s.Follows[a.id] = f
		}
	})
}

// relay stores an event's messages together with its number, so that it is told exactly once.
func (h *Hub) relay(ctx context.Context, a *attachment, event protocol.Event) bool {
	a.touch()
	posts := h.postsOf(ctx, a, event)
	begins := event.User != nil && event.User.Typed != ""
	if len(posts) == 0 && !begins && event.TurnEnd == nil {
		return true
	}
	return h.saveProgress(ctx, a, posts, func(f *follow) {
		f.Seq = event.Seq
		f.Working = (f.Working || begins) && event.TurnEnd == nil
	})
}

func (h *Hub) postsOf(ctx context.Context, a *attachment, event protocol.Event) []post {
	switch {
	case event.Assistant != nil && event.Assistant.Message.Text() != "":
		message := event.Assistant.Message
		text, images := markup.Markdown(message.Text())
		files, problems := h.readFiles(ctx, a.workspace, images)
		return []post{{text: markup.Lines(text, markup.Plain(problems)), files: files, silent: len(message.Calls()) > 0}}
	case event.Approval != nil:
		return []post{h.approvalPost(a.id, "", *event.Approval)}
	case event.Notice != "":
		return []post{{text: markup.Plain(event.Notice), silent: true}}
	case event.ToolEnd != nil && event.ToolEnd.ByUser:
		return []post{{text: markup.Listing(cmp.Or(strings.TrimSpace(event.ToolEnd.Result.Text), "(no output)"), "")}}
	case event.TurnEnd != nil:
		return endPosts(*event.TurnEnd, event.Seq)
	}
	return nil
}

func endPosts(result protocol.Result, seq int64) []post {
	var lines []markup.Text
	switch {
	case result.Status == protocol.Interrupted:
		lines = append(lines, markup.Plain("Stopped."))
	case result.Status != protocol.Done:
		lines = append(lines, markup.Plain(fmt.Sprintf("It did not finish (%s). %s", result.Status, result.Error)))
	case strings.TrimSpace(result.Text) == "":
		lines = append(lines, markup.Plain("Done."))
	}
	end := post{silent: len(lines) == 0}
	if report := result.Report; report != nil && (len(report.ChangedFiles) > 0 || report.Goal != nil) {
		forChat := *report
		forChat.Undo = "" // the button stands for it
		result.Report = &forChat
		lines = append(lines, markup.Plain(result.ReportText()))
		if len(report.ChangedFiles) > 0 {
			end.actions = []action{undoAction(seq)}
		}
	}
	end.text = markup.Lines(lines...)
	return []post{end}
}
