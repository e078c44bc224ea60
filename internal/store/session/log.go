// Package session stores each conversation as an append-only log of events, and
// folds a log into the state that the agent works from.
package session

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/safefile"
)

// syncDelay bounds what a power cut can take from a running turn.
const syncDelay = time.Second

// A Log is a conversation that this process holds. It is safe for concurrent use.
type Log struct {
	path   string
	unlock func()
	// Damaged counts the lines that could not be read when the log was opened.
	Damaged                   int
	mask, maskKnown, maskDiff maskFunc

	// syncing makes Sync wait for one that is under way, which may be writing the caller's events.
	syncing sync.Mutex

	mu          sync.Mutex
	file        *os.File // nil until there is something to store
	size        int64
	state       State
	syncTimer   *time.Timer
	closed      bool
	subscribers map[*subscriber]bool
	// previews holds those since the last stored event, for whoever subscribes late.
	previews  subscriber
	observers []func(*protocol.Event)
	changed   chan struct{}
	// unsavedEnd is the end of the newest turn, if the disk would not take it.
	unsavedEnd *protocol.Event
}

// Path is where the log is, or will be.
func (l *Log) Path() string { return l.path }

// State returns a snapshot of the conversation.
func (l *Log) State() State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Observe has fn see each stored event from now on, in order, before Append returns.
// It must not call the log.
func (l *Log) Observe(fn func(*protocol.Event)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observers = append(l.observers, fn)
}

// Append masks and numbers events, hands them to the OS in one write and then
// publishes them. An event without a turn number joins the newest turn.
func (l *Log) Append(events ...protocol.Event) error {
	for i := range events {
		l.maskEvent(&events[i])
	}
	return l.appendFrom(func(*State) []protocol.Event { return events })
}

// appendFrom appends the events that follow from the state, with nothing in between.
// They are not masked, so they may hold only what is in the log already.
func (l *Log) appendFrom(derive func(*State) []protocol.Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	events := derive(&l.state)
	if len(events) == 0 {
		return nil
	}
	if l.closed {
		return errors.New("the conversation is closed")
	}
	if l.state.Seq == 0 {
		header := l.state.Header
		events = append([]protocol.Event{{Type: protocol.EventSession, Session: &header}}, events...)
	}
	text, err := l.number(events)
	if err != nil {
		return err
	}
	if err := l.write(text); err != nil {
		return fmt.Errorf("saving the conversation: %w", err)
	}
	l.unsavedEnd = nil
	for i := range events {
		if err := l.accept(&events[i]); err != nil {
			return err
		}
	}
	return nil
}

// number gives events their place in the log, and returns their lines.
func (l *Log) number(events []protocol.Event) ([]byte, error) {
	var text []byte
	now := time.Now().UTC().Truncate(time.Millisecond)
	turn := l.state.Turn()
	for i := range events {
		e := &events[i]
		e.V = protocol.Version
		e.Seq = l.state.Seq + int64(i) + 1
		e.Time = now
		e.Turn = cmp.Or(e.Turn, turn)
		turn = e.Turn
		encoded, err := Encode(e)
		if err != nil {
			return nil, err
		}
		text = append(text, encoded...)
	}
	return text, nil
}

// accept folds in an event that has been written, and tells every listener.
func (l *Log) accept(e *protocol.Event) error {
	summarize(&l.state.Summary, e)
	l.state.trackQueue(e)
	l.state.apply(e)
	if e.Type == protocol.EventRewind {
		if _, err := l.load(); err != nil {
			return err
		}
	}
	for _, observe := range l.observers {
		observe(e)
	}
	l.publish(*e)
	return nil
}

func (l *Log) write(text []byte) (err error) {
	if l.path == "" {
		return nil
	}
	if l.file == nil {
		l.file, err = safefile.OpenAppend(l.path)
		if err != nil {
			return err
		}
	}
	if _, err := l.file.Write(text); err != nil {
		// The next event must not join half a line.
		return errors.Join(err, os.Truncate(l.path, l.size))
	}
	l.size += int64(len(text))
	if l.syncTimer == nil {
		l.syncTimer = time.AfterFunc(syncDelay, func() { _ = l.Sync() }) // the turn's end syncs again, and reports
	}
	return nil
}

// EndTurn appends a turn's result. If the disk is full, subscribers still get
// one, without a number, and it tells of that failure.
func (l *Log) EndTurn(result protocol.Result) protocol.Result {
	result.Error = l.mask.text(result.Error)
	err := l.appendFrom(func(s *State) []protocol.Event { return []protocol.Event{s.turnEnd(result)} })
	if err == nil {
		return result
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	result.Status = protocol.Failed
	result.Error = err.Error()
	l.unsavedEnd = new(l.state.turnEnd(result))
	l.publish(*l.unsavedEnd)
	return result
}

// Sync waits until all events are on the disk.
func (l *Log) Sync() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	file, timer := l.file, l.syncTimer
	l.syncTimer = nil
	l.mu.Unlock()
	if timer == nil {
		return nil
	}
	timer.Stop()
	return file.Sync()
}

// Close syncs the log, ends its subscriptions and lets other processes have it.
func (l *Log) Close() error {
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		return nil
	}
	l.closed = true
	for s := range l.subscribers {
		s.signal()
	}
	l.mu.Unlock()
	defer l.unlock()
	if l.file == nil {
		return nil
	}
	return errors.Join(l.Sync(), l.file.Close())
}

func (l *Log) load() (*outline, error) {
	o, err := readOutline(l.file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.path, err)
	}
	state, err := o.fold(l.file)
	if err != nil {
		return nil, err
	}
	l.state = state
	return o, nil
}

// recover loads the log and mends what a crash left: a torn last line, and what afterCrash closes.
func (l *Log) recover() error {
	o, err := l.load()
	if err != nil {
		return err
	}
	l.size, l.Damaged = o.end, o.damaged
	if info, err := l.file.Stat(); err != nil {
		return err
	} else if info.Size() > o.end {
		if err := os.Truncate(l.path, o.end); err != nil {
			return err
		}
	}
	last := make([]byte, 1)
	if _, err := l.file.ReadAt(last, o.end-1); err != nil {
		return err
	}
	if last[0] != '\n' {
		if err := l.write([]byte("\n")); err != nil {
			return err
		}
	}
	return l.appendFrom(func(s *State) []protocol.Event { return s.afterCrash() })
}
