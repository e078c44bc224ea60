package channel

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/client"
	"chela/internal/frontend/channel/markup"
)

// A message waits for what may belong to it, such as the rest of an album. One
// without words of its own waits longer, for the comment that tends to follow.
const (
	mergeTime   = 600 * time.Millisecond
	commentTime = 3 * time.Second
)

// urgentLane takes what must get past a chat's running command: buttons, answers and /stop.
const urgentLane = ""

func (l letter) lane() string {
	if l.isPress() || isStop(l.Text) || l.Answers != nil {
		return urgentLane
	}
	return l.Chat
}

func (l letter) isPrompt() bool {
	return !l.isPress() && !l.Invitation && l.Unreadable == "" && !client.IsCommand(l.Text)
}

// dispatch handles each lane's letters in order, and the lanes side by side.
func (h *Hub) dispatch(ctx context.Context) {
	var busy sync.Map
	for ctx.Err() == nil {
		var lanes []string
		changed := h.ledger.view(func(s *state) {
			for _, l := range s.Inbox {
				lanes = append(lanes, l.lane())
			}
		})
		wait := time.Hour
		for _, lane := range lanes {
			// A lane that is just ending may have missed the newest letter, so look again soon.
			wait = 200 * time.Millisecond
			if _, taken := busy.LoadOrStore(lane, true); taken {
				continue
			}
			h.tasks.Go(func() {
				defer busy.Delete(lane)
				for ctx.Err() == nil && h.handleNext(ctx, lane) {
				}
			})
		}
		pause(ctx, changed, wait)
	}
}

// batch is a lane's first letter, with those that follow and belong to it.
func (s *state) batch(lane string) (letters []letter, complete bool) {
	for _, l := range s.Inbox {
		if l.lane() != lane {
			continue
		}
		if len(letters) > 0 {
			first := letters[0]
			if !l.isPrompt() || l.Answers != nil || l.Sender != first.Sender || l.ReplyTo != "" && l.ReplyTo != first.ReplyTo {
				return letters, true
			}
		}
		letters = append(letters, l)
		if l.Begun || !l.isPrompt() || l.Answers != nil {
			return letters, true
		}
	}
	return letters, false
}

func merge(letters []letter) letter {
	var texts, quotes []string
	var files []Attachment
	for _, l := range letters {
		texts = append(texts, l.Text)
		quotes = append(quotes, l.Quoted)
		files = append(files, l.Files...)
	}
	merged := letters[0]
	merged.Text = joinFilled(texts, "\n")
	merged.Quoted = joinFilled(quotes, "\n\n")
	merged.Files = files
	return merged
}

func joinFilled(texts []string, gap string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" }), gap)
}

// patienceFor is how long a batch waits for another letter.
func patienceFor(letters []letter) time.Duration {
	if !slices.ContainsFunc(letters, func(l letter) bool { return l.Text != "" }) {
		return commentTime
	}
	return mergeTime
}

// handleNext is false if the lane is empty.
func (h *Hub) handleNext(ctx context.Context, lane string) bool {
	var letters []letter
	var complete bool
	changed := h.ledger.view(func(s *state) { letters, complete = s.batch(lane) })
	if len(letters) == 0 {
		return false
	}
	patience := patienceFor(letters)
	if wait := patience - time.Since(letters[len(letters)-1].Arrived); !complete && wait > 0 && wait <= patience {
		return pause(ctx, changed, wait)
	}
	l := merge(letters)
	again := l.Begun
	if !again {
		l.Begun = true
		if !h.save(ctx, func(s *state) { s.replace(letters, l) }) {
			return false
		}
	}
	posts, err := h.handle(ctx, l, again)
	if err != nil && ctx.Err() != nil {
		return false // it stays in the inbox for the next start
	}
	if err != nil {
		posts = append(posts, post{text: markup.Plain(err.Error())})
	}
	for i := range posts {
		posts[i].chat = l.Chat
	}
	return h.saveWith(ctx, posts, func(s *state) {
		s.Inbox = slices.DeleteFunc(s.Inbox, func(other letter) bool { return other.ID == l.ID })
	})
}

// replace puts a merged letter in the place of its pieces.
func (s *state) replace(pieces []letter, merged letter) {
	at := slices.IndexFunc(s.Inbox, func(l letter) bool { return l.ID == merged.ID })
	s.Inbox[at] = merged
	absorbed := map[string]bool{}
	for _, piece := range pieces[1:] {
		absorbed[piece.ID] = true
	}
	s.Inbox = slices.DeleteFunc(s.Inbox, func(l letter) bool { return absorbed[l.ID] })
}

// route decides, as a message arrives, which conversation or approval it is for.
// So words that were written before a question was shown are no answer to it.
func (h *Hub) route(ctx context.Context, message Incoming) letter {
	l := letter{Incoming: message, Arrived: time.Now()}
	if h.chatter == nil || !l.isPrompt() {
		return l
	}
	replied, _ := h.receiptOf(l.ReplyTo)
	l.Session = replied.Session
	l.Post = replied.Post
	if l.Text == "" || len(l.Files) > 0 {
		return l
	}
	offerKey := replied.Offer
	if l.ReplyTo == "" {
		offerKey = h.shownQuestion(ctx, l.Chat)
	}
	h.ledger.view(func(s *state) {
		asked, _ := s.offer(offerKey)
		l.Answers = asked.Approval
	})
	return l
}

// shownQuestion is the offer that a chat's conversation waits on, once the chat has been shown it.
func (h *Hub) shownQuestion(ctx context.Context, chatID string) (offerKey string) {
	info, err := h.service.Info(ctx, h.chatOf(chatID).Session)
	if err != nil || info.Waiting == nil {
		return ""
	}
	h.ledger.view(func(s *state) {
		asked, found := find(s.Offers, func(o offer) bool { return o.Approval != nil && o.Approval.ID == info.Waiting.ID })
		shown := slices.ContainsFunc(s.Receipts, func(r receipt) bool { return r.Offer == asked.Key && r.Chat == chatID })
		if found && shown {
			offerKey = asked.Key
		}
	})
	return offerKey
}

func (s *state) offer(key string) (offer, bool) {
	return find(s.Offers, func(o offer) bool { return o.Key == key })
}

// awaitReceipts returns once a message that is on its way has its receipt.
func (h *Hub) awaitReceipts() {
	h.sending.Lock()
	defer h.sending.Unlock()
}

func (h *Hub) receiptOf(id string) (r receipt, found bool) {
	if id == "" {
		return r, false
	}
	look := func(s *state) { r, found = find(s.Receipts, func(r receipt) bool { return r.ID == id }) }
	h.ledger.view(look)
	if !found {
		h.awaitReceipts()
		h.ledger.view(look)
	}
	return r, found
}

// handle returns what to say in the letter's chat. again means that an earlier process had begun with it.
func (h *Hub) handle(ctx context.Context, l letter, again bool) ([]post, error) {
	if h.chatter != nil {
		if !slices.Contains(h.allowed(), l.Sender) { // taken off the list since it arrived
			return nil, nil
		}
		h.logFailure("accepting a message", h.chatter.Accept(ctx, l.Incoming))
	}
	switch {
	case l.Invitation:
		return nil, nil
	case l.Unreadable != "":
		return []post{{key: "unreadable-" + l.Chat + l.Unreadable, text: markup.Plain(l.Unreadable)}}, nil
	case l.isPress():
		return h.press(ctx, l)
	case l.Answers != nil:
		return h.answer(ctx, client.AnswerTo(*l.Answers, l.Text))
	case l.isPrompt():
		return h.prompt(ctx, l)
	case again:
		return say("chela stopped while it ran this, and does not repeat it by itself: " + l.Text), nil
	}
	return h.command(ctx, l)
}

func say(text string) []post { return []post{{text: markup.Plain(text)}} }
