package channel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/channelhealth"
	"chela/internal/system/safefile"
)

const (
	stateVersion = 1
	stateName    = "state.json"
	// remembered is how many ids, receipts and sets of buttons are kept, each.
	remembered = 1000
)

// A state is all that a channel stores. It is one file, so that a message and its
// cursor, or an answer and the event behind it, are saved together or not at all.
type state struct {
	Version int `json:"version"`
	// Account is the bot that all the rest belongs to.
	Account string `json:"account"`
	Cursor  string `json:"cursor"`

	Inbox  []letter `json:"inbox"`
	Outbox []part   `json:"outbox"`
	// Received and Posted hold the newest ids and keys, so that a repeat is dropped.
	Received []string                `json:"received"`
	Posted   []string                `json:"posted"`
	Receipts []receipt               `json:"receipts"`
	Offers   []offer                 `json:"offers"`
	Failures []channelhealth.Failure `json:"failures"`

	Chats map[string]chat `json:"chats"`
	// Direct has each user's own chat with the bot.
	Direct map[string]string `json:"direct"`
	// Follows are by conversation.
	Follows map[string]follow `json:"follows"`
}

// A letter is a message that has passed the allow-list.
type letter struct {
	Incoming
	Arrived time.Time `json:"arrived"`
	// Begun is saved before anything is done about it.
	Begun bool `json:"begun,omitzero"`
	// Answers is the approval that it was taken to answer.
	Answers *protocol.Approval `json:"answers,omitzero"`
	// Session is the conversation that it is meant for, if it says.
	Session string `json:"session,omitzero"`
	// Post is the key of the post that it replies to.
	Post string `json:"post,omitzero"`
	// Through is set for Undo. It is the last event that the button knew of.
	Through int64 `json:"through,omitzero"`
}

// A part is one message that waits to be sent.
type part struct {
	Outgoing
	// Chat is empty for the owner's own. Offer and Post are keys.
	Chat     string    `json:"chat,omitzero"`
	Session  string    `json:"session,omitzero"`
	Offer    string    `json:"offer,omitzero"`
	Post     string    `json:"post,omitzero"`
	Posted   time.Time `json:"posted"`
	Attempts int       `json:"attempts,omitzero"`
	Due      time.Time `json:"due,omitzero"`
	Problem  string    `json:"problem,omitzero"`
}

// A receipt says what a sent message was about, for a reply or a reaction to it.
type receipt struct {
	ID      string    `json:"id"`
	Chat    string    `json:"chat"`
	Session string    `json:"session,omitzero"`
	Offer   string    `json:"offer,omitzero"`
	Post    string    `json:"post,omitzero"`
	Time    time.Time `json:"time"`
}

// An offer is the buttons of one message.
type offer struct {
	Key     string `json:"key"`
	Session string `json:"session,omitzero"`
	// Approval keeps only what it takes to read a typed answer.
	Approval *protocol.Approval `json:"approval,omitzero"`
	Actions  []action           `json:"actions"`
}

// An action is a button with what it does: it gives an answer, or runs a command.
type action struct {
	Button
	Answer  *protocol.Answer `json:"answer,omitzero"`
	Command string           `json:"command,omitzero"`
	Through int64            `json:"through,omitzero"`
}

// A chat is what one chat or thread goes on with.
type chat struct {
	Session string `json:"session,omitzero"`
	// Dir and Mode are for its next new conversation.
	Dir   string        `json:"dir,omitzero"`
	Mode  protocol.Mode `json:"mode,omitzero"`
	Group bool          `json:"group,omitzero"`
	// Reports were shown here, and the model has yet to hear of them.
	Reports []report `json:"unheard,omitzero"`
}

// A report is the text of the post with a key.
type report struct {
	Post string `json:"post"`
	Text string `json:"text"`
}

// A follow is a conversation whose events go to a chat.
type follow struct {
	Chat string `json:"chat"`
	Dir  string `json:"dir"`
	// Seq is the last event that has reached the outbox.
	Seq     int64 `json:"seq"`
	Working bool  `json:"working,omitzero"`
}

func emptyState() state {
	return state{Version: stateVersion, Chats: map[string]chat{}, Direct: map[string]string{}, Follows: map[string]follow{}}
}

func newest[T any](items []T, n int) []T { return items[max(len(items)-n, 0):] }

func find[T any](items []T, matches func(T) bool) (item T, found bool) {
	at := slices.IndexFunc(items, matches)
	if at < 0 {
		return item, false
	}
	return items[at], true
}

func (s *state) changeChat(id string, change func(*chat)) {
	changed := s.Chats[id]
	change(&changed)
	s.Chats[id] = changed
}

// moveChat follows a chat to its new id.
func (s *state) moveChat(from, to string) {
	s.Chats[to] = s.Chats[from]
	delete(s.Chats, from)
	for i := range s.Outbox {
		if s.Outbox[i].Chat == from {
			s.Outbox[i].Chat = to
		}
	}
	for id, f := range maps.Clone(s.Follows) {
		if f.Chat == from {
			f.Chat = to
			s.Follows[id] = f
		}
	}
}

// A ledger guards a state, and keeps it the same as its file.
type ledger struct {
	path string

	mu    sync.Mutex
	state state
	saved []byte
	// changed is closed, and replaced, at every change.
	changed chan struct{}

	// queueing guards queue, the edits that wait for mu.
	queueing sync.Mutex
	queue    []*edit
}

// An edit is a change to a state, with what came of saving it.
type edit struct {
	change func(*state)
	done   bool
	err    error
}

func openLedger(path string) (*ledger, error) {
	l := &ledger{path: path, changed: make(chan struct{})}
	var err error
	l.saved, err = os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		l.saved, err = json.Marshal(emptyState())
	}
	if err != nil {
		return nil, err
	}
	if err := l.revert(); err != nil {
		return nil, fmt.Errorf("%s is damaged; move it away to start afresh: %w", path, err)
	}
	if l.state.Version != stateVersion {
		return nil, fmt.Errorf("%s is from a newer chela", path)
	}
	return l, nil
}

func (l *ledger) revert() error {
	l.state = emptyState()
	return json.Unmarshal(l.saved, &l.state)
}

// view returns a channel that is closed at the next change. read must keep nothing that a change can reach.
func (l *ledger) view(read func(*state)) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	read(&l.state)
	return l.changed
}

// update makes a change durable, or else takes it back. The changes that come during
// one write share the next, so that many busy chats do not each rewrite the file.
func (l *ledger) update(change func(*state)) error {
	own := &edit{change: change}
	l.queueing.Lock()
	l.queue = append(l.queue, own)
	l.queueing.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	if own.done {
		return own.err
	}
	edits := l.takeQueue()
	for _, e := range edits {
		e.change(&l.state)
	}
	err := l.store()
	for _, e := range edits {
		e.done = true
		e.err = err
	}
	return err
}

func (l *ledger) takeQueue() []*edit {
	l.queueing.Lock()
	defer l.queueing.Unlock()
	edits := l.queue
	l.queue = nil
	return edits
}

// store needs l.mu.
func (l *ledger) store() error {
	s := &l.state
	s.Received = newest(s.Received, remembered)
	s.Posted = newest(s.Posted, remembered)
	s.Receipts = newest(s.Receipts, remembered)
	s.Offers = newest(s.Offers, remembered)
	s.Failures = newest(s.Failures, 20)
	data, err := json.Marshal(s)
	if err == nil && bytes.Equal(data, l.saved) {
		return nil
	}
	if err == nil {
		err = safefile.Write(l.path, data)
	}
	if err != nil {
		return errors.Join(err, l.revert())
	}
	l.saved = data
	close(l.changed)
	l.changed = make(chan struct{})
	return nil
}
