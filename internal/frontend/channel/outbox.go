package channel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"chela/internal/format/words"
	"chela/internal/frontend/channel/markup"
	"chela/internal/protocol"
	"chela/internal/system/channelhealth"
	"chela/internal/system/safefile"
)

// giveUpAfter is how long a message that fails is tried again.
const giveUpAfter = 24 * time.Hour

// A post is something to say, of any length.
type post struct {
	// key makes a second post with the same one count for nothing. It may be empty.
	key string
	// chat is empty for the owner's own.
	chat    string
	session string
	text    markup.Text
	silent  bool
	files   []file
	// approval is set if the actions answer one.
	approval *protocol.Approval
	actions  []action
}

type file struct {
	name string
	data []byte
}

// A parcel is a post that has been cut to the service's limits.
type parcel struct {
	key   string
	parts []part
	offer *offer
}

func (h *Hub) pack(p post) parcel {
	traits := h.Traits()
	texts := p.text.Split(traits.TextBytes)
	if len(texts) > traits.Messages && h.chatter != nil {
		p.files = append(p.files, file{"message.txt", []byte(p.text.String())})
		texts = []markup.Text{texts[0], markup.Plain("That is only the start. The file has all of it.")}
	} else if len(texts) > traits.Messages {
		texts = []markup.Text{texts[0], markup.Plain("That is only the start. The rest is in conversation " + p.session + ".")}
		// Nobody should allow what they could not read.
		p.actions = slices.DeleteFunc(p.actions, func(a action) bool { return a.Answer == nil || a.Answer.Choice != protocol.Refuse })
	}
	packed := parcel{key: p.key}
	if len(p.actions) > 0 {
		packed.offer = &offer{Key: rand.Text(), Session: p.session, Approval: p.approval, Actions: p.actions}
	}
	add := func(message Outgoing) {
		next := part{Outgoing: message, Chat: p.chat, Session: p.session, Post: p.key, Posted: time.Now()}
		if packed.offer != nil {
			next.Offer = packed.offer.Key
		}
		packed.parts = append(packed.parts, next)
	}
	for i, text := range texts {
		message := Outgoing{Key: rand.Text(), Text: text, Silent: p.silent || i > 0}
		if i == len(texts)-1 {
			message.Buttons = buttonsOf(p.actions)
		}
		add(message)
	}
	for _, f := range p.files {
		add(h.spool(f))
	}
	return packed
}

func buttonsOf(actions []action) (buttons []Button) {
	for _, a := range actions {
		buttons = append(buttons, a.Button)
	}
	return buttons
}

// spool keeps a file's content beside the state until it is sent.
func (h *Hub) spool(f file) Outgoing {
	key := rand.Text()
	if err := safefile.Write(h.path("files", key), f.data); err != nil {
		return Outgoing{Key: key, Text: markup.Plain(fmt.Sprintf("%s cannot be sent: %v", f.name, err))}
	}
	return Outgoing{Key: key, FileName: f.name}
}

// clearSpool deletes the files that a crash has kept out of the outbox.
func (h *Hub) clearSpool() {
	entries, _ := os.ReadDir(h.path("files")) // there is no folder before the first file
	for _, entry := range entries {
		unsent := false
		h.ledger.view(func(s *state) {
			unsent = slices.ContainsFunc(s.Outbox, func(p part) bool { return p.Key == entry.Name() })
		})
		// A new one may be on its way into the outbox.
		if info, err := entry.Info(); err == nil && !unsent && time.Since(info.ModTime()) > time.Hour {
			h.logFailure("deleting a file", os.Remove(h.path("files", entry.Name())))
		}
	}
}

// enqueue reports whether the parcel is new.
func (s *state) enqueue(p parcel) bool {
	if slices.Contains(s.Posted, p.key) {
		return false
	}
	if p.key != "" {
		s.Posted = append(s.Posted, p.key)
	}
	if p.offer != nil {
		s.Offers = append(s.Offers, *p.offer)
	}
	s.Outbox = append(s.Outbox, p.parts...)
	return true
}

// saveWith stores posts together with a change.
func (h *Hub) saveWith(ctx context.Context, posts []post, change func(*state)) bool {
	var parcels []parcel
	for _, p := range posts {
		parcels = append(parcels, h.pack(p))
	}
	return h.save(ctx, func(s *state) {
		for _, p := range parcels {
			s.enqueue(p)
		}
		change(s)
	})
}

// deliver sends each chat's messages in order. One chat that fails holds up no other.
func (h *Hub) deliver(ctx context.Context) {
	lastSent := map[string]time.Time{}
	for ctx.Err() == nil {
		var next part
		var due time.Time
		changed := h.ledger.view(func(s *state) { next, due = h.nextPart(s, lastSent) })
		if wait := time.Until(due); wait > 0 {
			pause(ctx, changed, wait)
			continue
		}
		if next.Chat == "" {
			h.address(ctx, next)
			continue
		}
		h.send(ctx, next)
		lastSent[next.Chat] = time.Now()
	}
}

func (h *Hub) nextPart(s *state, lastSent map[string]time.Time) (next part, due time.Time) {
	due = time.Now().Add(time.Hour)
	seen := map[string]bool{}
	for _, p := range s.Outbox {
		if seen[p.Chat] {
			continue
		}
		seen[p.Chat] = true
		gap := h.Traits().Pause
		if s.Chats[p.Chat].Group {
			gap = h.Traits().GroupPause
		}
		earliest := slices.MaxFunc([]time.Time{p.Due, lastSent[p.Chat].Add(gap)}, time.Time.Compare)
		if earliest.Before(due) {
			next = p
			due = earliest
		}
	}
	return next, due
}

// address gives the messages for the owner their chat.
func (h *Hub) address(ctx context.Context, first part) {
	id, owner, err := h.ownersChat(ctx)
	if err != nil {
		h.settle(ctx, first, "", err)
		return
	}
	h.save(ctx, func(s *state) {
		s.Direct[owner] = id
		for i := range s.Outbox {
			if s.Outbox[i].Chat == "" {
				s.Outbox[i].Chat = id
			}
		}
	})
}

func (h *Hub) send(ctx context.Context, p part) {
	h.sending.Lock()
	defer h.sending.Unlock()
	if p.FileName != "" {
		var err error
		p.File, err = os.ReadFile(h.path("files", p.Key))
		if err != nil {
			h.settle(ctx, p, "", &Refusal{Status: http.StatusGone, Reason: err.Error()})
			return
		}
	}
	// A request that is cut off may have arrived, and would be sent again. So at a stop it gets a moment to finish.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(3*time.Second, cancel) })()
	id, err := h.Send(lasting, p.Chat, p.Outgoing)
	h.settle(ctx, p, id, err)
}

// settle stores what came of an attempt.
func (h *Hub) settle(ctx context.Context, p part, id string, failure error) {
	h.logFailure("sending", failure)
	over := false
	saved := h.save(ctx, func(s *state) {
		if id != "" {
			s.Receipts = append(s.Receipts, receipt{ID: id, Chat: p.Chat, Session: p.Session, Offer: p.Offer, Post: p.Post, Time: time.Now()})
		}
		at := slices.IndexFunc(s.Outbox, func(other part) bool { return other.Key == p.Key })
		over = failure == nil || !s.retry(&s.Outbox[at], failure)
		if over {
			s.Outbox = slices.Delete(s.Outbox, at, at+1)
		}
	})
	if saved && over && p.FileName != "" {
		_ = os.Remove(h.path("files", p.Key)) // at worst it takes up room
	}
}

// retry readies a part for another attempt, or else records that it has failed.
func (s *state) retry(p *part, failure error) bool {
	refusal, refused := errors.AsType[*Refusal](failure)
	isStyled := slices.ContainsFunc(p.Text, func(span markup.Span) bool { return span.Style != 0 })
	p.Attempts++
	switch {
	case refused && refusal.MovedTo != "" && refusal.MovedTo != p.Chat:
		s.moveChat(p.Chat, refusal.MovedTo)
	case refused && refusal.Status == http.StatusBadRequest && isStyled:
		p.Text = markup.Plain(p.Text.String())
	// A machine that wakes from a long sleep has no network at first, so age alone does not decide.
	case mayPass(failure) && (time.Since(p.Posted) < giveUpAfter || p.Attempts < 10):
		p.Due = time.Now().Add(backoff(p.Attempts, failure, 5*time.Minute))
		p.Problem = failure.Error()
	default:
		text := words.Shorten(p.Text.String()+p.FileName, 80)
		s.Failures = append(s.Failures, channelhealth.Failure{Time: time.Now().UTC(), Post: p.Post, Text: text, Reason: failure.Error()})
		return false
	}
	return true
}

// SendTest writes to the owner at once, past the outbox. It works beside the hub that runs the channel.
func (h *Hub) SendTest(ctx context.Context, text string) error {
	id, _, err := h.ownersChat(ctx)
	if err != nil {
		return err
	}
	_, err = h.Send(ctx, id, Outgoing{Key: rand.Text(), Text: markup.Plain(text)})
	return err
}
