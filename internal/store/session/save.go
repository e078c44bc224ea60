package session

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"os"
	"slices"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/safefile"
)

// Fork copies a conversation up to the end of a turn, or with 0 whole, into
// workspace, and returns the copy's id. What the original spent and was granted is not copied.
func (s Store) Fork(id string, throughTurn int, workspace string) (string, error) {
	events, err := s.Standing(id)
	if err != nil {
		return "", err
	}
	original := events[0].Session
	if throughTurn > 0 {
		if !slices.ContainsFunc(events, func(e protocol.Event) bool { return e.User != nil && e.Turn == throughTurn }) {
			return "", protocol.Errorf(protocol.Invalid, "conversation %s has no turn %d", id, throughTurn)
		}
		// The next turn's model and flags are logged before its prompt, so they still have this turn's number.
		end := slices.IndexFunc(events, func(e protocol.Event) bool { return e.TurnEnd != nil && e.Turn == throughTurn })
		if end >= 0 {
			events = events[:end+1]
		}
	}
	var kept []protocol.Event
	for _, e := range events[1:] {
		if throughTurn > 0 && e.Turn > throughTurn {
			break
		}
		if e.Approval != nil {
			e.Approval.Digest = "" // only the original may run a call that waits
		}
		if e.Type != protocol.EventSpend && e.Type != protocol.EventGrant && e.Type != protocol.EventHandover {
			kept = append(kept, e)
		}
	}
	return s.Save(protocol.Header{Workspace: cmp.Or(workspace, original.Workspace), Parent: original.ID}, time.Now(), kept)
}

// Save stores a whole conversation under a new id. Events keep their turn, time
// and rising numbers; those without a number or time get one.
func (s Store) Save(h protocol.Header, created time.Time, events []protocol.Event) (string, error) {
	return s.SaveStream(h, created, func(yield func(protocol.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	})
}

// SaveStream is Save for a conversation that need not fit in memory. If events fails, nothing is stored.
func (s Store) SaveStream(h protocol.Header, created time.Time, events iter.Seq2[protocol.Event, error]) (string, error) {
	h.ID = newID()
	var seq int64
	at := created
	write := func(to io.Writer, e protocol.Event) error {
		if !e.Time.IsZero() {
			at = e.Time
		}
		seq = max(seq+1, e.Seq)
		e.V = protocol.Version
		e.Seq = seq
		e.Time = at.UTC()
		encoded, err := Encode(&e)
		if err != nil {
			return err
		}
		_, err = to.Write(encoded)
		return err
	}
	path := s.pathFor(h)
	err := safefile.WriteWith(path, func(file io.Writer) error {
		log := bufio.NewWriterSize(file, 32<<10)
		if err := write(log, protocol.Event{Type: protocol.EventSession, Session: &h}); err != nil {
			return err
		}
		for e, err := range events {
			if err == nil {
				err = write(log, e)
			}
			if err != nil {
				return err
			}
		}
		return log.Flush()
	})
	if err != nil {
		return "", err
	}
	if h.Imported != "" { // an old conversation must not become the one that --continue takes
		// A local time that was read as UTC may lie ahead, and would outrank later work.
		if now := time.Now(); at.After(now) {
			at = now
		}
		return h.ID, os.Chtimes(path, at, at)
	}
	return h.ID, nil
}
