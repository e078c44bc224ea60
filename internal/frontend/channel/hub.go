package channel

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/channelhealth"
	"chela/internal/system/clock"
	"chela/internal/system/config"
)

// A Channel is an adapter with the users who may use it. Reports go to the first of them.
type Channel struct {
	Adapter
	Allow []string
}

// A Hub runs one channel.
type Hub struct {
	Channel
	// chatter is the adapter again, or nil if that only notifies.
	chatter Chatter
	service protocol.Service
	home    config.Home
	// caller is where a new conversation begins.
	caller protocol.Caller
	ledger *ledger
	tasks  sync.WaitGroup
	// stopped is closed when Run has ended.
	stopped chan struct{}
	// sending is held from a request until its receipt is saved.
	sending sync.Mutex
	// attaching guards attached, and is held while a conversation opens or is left.
	attaching sync.Mutex
	attached  map[string]*attachment

	mu          sync.Mutex
	lastContact time.Time
	problem     string
}

// NewHub reads the channel's state, and starts nothing.
func NewHub(channel Channel, service protocol.Service, home config.Home, caller protocol.Caller) (*Hub, error) {
	h := &Hub{Channel: channel, service: service, home: home, caller: caller, stopped: make(chan struct{}), attached: map[string]*attachment{}}
	h.chatter, _ = channel.Adapter.(Chatter)
	var err error
	h.ledger, err = openLedger(h.path(stateName))
	return h, err
}

func (h *Hub) path(names ...string) string {
	return filepath.Join(channelhealth.Folder(h.home, h.Name()), filepath.Join(names...))
}

// Run works until ctx ends. It stays attached to its conversations; see Leave.
func (h *Hub) Run(ctx context.Context) {
	defer close(h.stopped)
	defer h.tasks.Wait()
	h.clearSpool()
	h.tasks.Go(func() { h.publishHealth(ctx) })
	h.tasks.Go(func() { h.deliver(ctx) })
	h.followAgain(ctx) // first, since a message may answer a question that one of those waits on
	h.tasks.Go(func() { h.dispatch(ctx) })
	h.receive(ctx)
}

// Leave lets go of the conversations, after Run. Their work goes on.
func (h *Hub) Leave(ctx context.Context) {
	for id := range h.attached {
		h.logFailure("leaving a conversation", h.service.Leave(ctx, id))
	}
}

func (h *Hub) logFailure(doing string, err error) {
	if err != nil {
		slog.Debug(doing, "channel", h.Name(), "error", err)
	}
}

// save tries until the change is stored, as on a disk that was full. It is false if ctx ends first.
func (h *Hub) save(ctx context.Context, change func(*state)) bool {
	for {
		err := h.ledger.update(change)
		if err == nil {
			return true
		}
		h.noteContact(err)
		if !clock.Sleep(ctx, 5*time.Second) {
			return false
		}
	}
}

// pause waits for a change or a time. It is false if ctx has ended.
func pause(ctx context.Context, changed <-chan struct{}, longest time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(longest):
	}
	return ctx.Err() == nil
}

func (h *Hub) receive(ctx context.Context) {
	var cursor string
	connected := false
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		var err error
		if connected {
			cursor, err = h.receiveOnce(ctx, cursor)
		} else {
			cursor, err = h.connect(ctx)
			connected = err == nil
		}
		if ctx.Err() != nil {
			return
		}
		h.noteContact(err)
		if err == nil {
			failures = 0
			clock.Sleep(ctx, 50*time.Millisecond-time.Since(began)) // a server that never waits must not make this spin
			continue
		}
		failures++
		clock.Sleep(ctx, backoff(failures, err, time.Minute))
	}
}

// connect returns the stored cursor. What was stored for another bot means nothing to this one.
func (h *Hub) connect(ctx context.Context) (cursor string, err error) {
	account, err := h.Account(ctx)
	if err != nil {
		return "", err
	}
	err = h.ledger.update(func(s *state) {
		if s.Account != "" && s.Account != account {
			s.Cursor = ""
			s.Received = nil
			s.Receipts = nil
			clear(s.Direct)
		}
		s.Account = account
		cursor = s.Cursor
	})
	return cursor, err
}

// receiveOnce moves the cursor on only when the messages are on the disk.
func (h *Hub) receiveOnce(ctx context.Context, cursor string) (string, error) {
	messages, next, err := h.Receive(ctx, cursor)
	if err != nil {
		return cursor, err
	}
	var admitted []letter
	for _, message := range messages {
		if h.admits(message) {
			admitted = append(admitted, h.route(ctx, message))
		}
	}
	if len(admitted) == 0 && (cursor != "" || next == "") {
		return next, nil // nothing is lost if these come again
	}
	err = h.ledger.update(func(s *state) {
		s.Cursor = next
		for _, message := range admitted {
			s.take(message)
		}
	})
	if err != nil {
		return cursor, err
	}
	return next, nil
}

// admits is the one check for text, commands, buttons and invitations. Whoever fails it hears nothing.
func (h *Hub) admits(message Incoming) bool {
	if h.chatter == nil { // nobody has a name there, so a button's code is the proof
		_, _, known := h.actionOf(message)
		return known
	}
	if h.pairs(message) || !slices.Contains(h.allowed(), message.Sender) {
		return false
	}
	return !message.Group || message.Addressed || message.isPress() || message.Invitation
}

func (s *state) take(message letter) {
	if slices.Contains(s.Received, message.ID) {
		return
	}
	s.Received = append(s.Received, message.ID)
	answersTheSame := func(l letter) bool { return l.Answers != nil && l.Answers.ID == message.Answers.ID }
	if message.Answers != nil && slices.ContainsFunc(s.Inbox, answersTheSame) {
		message.Answers = nil // what follows an answer is an ordinary message
	}
	s.Inbox = append(s.Inbox, message)
	if message.isPress() || message.Invitation || message.Unreadable != "" {
		return
	}
	s.changeChat(message.Chat, func(c *chat) { c.Group = message.Group })
	if !message.Group && s.Direct[message.Sender] == "" {
		s.Direct[message.Sender] = message.Chat
	}
}

func (h *Hub) noteContact(failure error) {
	h.mu.Lock()
	h.problem = ""
	if failure == nil {
		h.lastContact = time.Now()
	} else {
		h.problem = failure.Error()
	}
	h.mu.Unlock()
	h.logFailure("receiving", failure)
	h.writeHealth()
}

func (h *Hub) publishHealth(ctx context.Context) {
	for pause(ctx, h.writeHealth(), time.Hour) {
		clock.Sleep(ctx, 200*time.Millisecond) // changes come in bursts
	}
}

func (h *Hub) writeHealth() (changed <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	health := channelhealth.Health{LastContact: h.lastContact, Problem: h.problem}
	changed = h.ledger.view(func(s *state) {
		health.Account = s.Account
		health.Unsent = len(s.Outbox)
		health.Failures = slices.Clone(s.Failures)
		if stuck, found := find(s.Outbox, func(p part) bool { return p.Problem != "" }); found && health.Problem == "" {
			health.Problem = "sending: " + stuck.Problem
		}
	})
	h.logFailure("saving its health", channelhealth.Write(h.home, h.Name(), health))
	return changed
}

// ErrUnpaired means that a channel has nobody to write to.
var ErrUnpaired = errors.New("nobody is paired with it yet")

// ownersChat is where reports go. It never depends on who wrote last.
func (h *Hub) ownersChat(ctx context.Context) (id, owner string, err error) {
	if allowed := h.allowed(); len(allowed) > 0 {
		owner = allowed[0]
	} else if h.chatter != nil {
		return "", "", ErrUnpaired
	}
	h.ledger.view(func(s *state) { id = s.Direct[owner] })
	id, err = h.DirectChat(ctx, owner, id)
	return id, owner, err
}
