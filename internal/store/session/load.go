package session

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"

	"chela/internal/protocol"
)

// An outline is a log's lines without their content.
type outline struct {
	lines []line
	// hidden holds the turns that were taken back.
	hidden  map[int]bool
	rewound [][]int
	// lastTurn is the highest turn number, and end the offset after the last whole event.
	lastTurn int
	end      int64
	// damaged counts the lines that are no event, a torn last one aside.
	damaged int
}

func readOutline(f *os.File) (*outline, error) {
	o := &outline{hidden: map[int]bool{}}
	var failed error
	for l, text := range lines(io.NewSectionReader(f, 0, math.MaxInt64), 0, &failed) {
		if l.seq == 0 {
			if text[len(text)-1] == '\n' {
				o.end = l.end
				if len(text) > len("\r\n") {
					o.damaged++
				}
			}
			continue
		}
		l.untrusted = l.kind == protocol.EventToolEnd && isUntrusted(text)
		o.lines, o.end = append(o.lines, l), l.end
		if l.turn > o.lastTurn {
			o.lastTurn, o.rewound = l.turn, nil
		}
		if l.kind == protocol.EventRewind {
			if e, err := Decode(text); err == nil {
				o.rewind(e.Rewind)
			}
		}
	}
	return o, failed
}

// isUntrusted decodes only a line that says so, or one of version 1, which has no such field.
func isUntrusted(toolEnd []byte) bool {
	if !bytes.Contains(toolEnd, []byte(`"untrusted":`)) && !bytes.HasPrefix(toolEnd, []byte(`{"v":1,`)) {
		return false
	}
	e, err := Decode(toolEnd)
	return err == nil && e.ToolEnd != nil && e.ToolEnd.Result.Untrusted && !e.ToolEnd.ByUser
}

func (o *outline) rewind(r *protocol.Rewind) {
	for _, turn := range r.Turns {
		o.hidden[turn] = !r.Restore
	}
	if !r.Restore {
		o.rewound = append(o.rewound, r.Turns)
		return
	}
	o.rewound = slices.DeleteFunc(o.rewound, func(turns []int) bool {
		return !slices.ContainsFunc(turns, func(turn int) bool { return o.hidden[turn] })
	})
}

// stands reports whether an event is still part of the conversation.
func (o *outline) stands(l line) bool {
	switch l.kind {
	case protocol.EventSession, protocol.EventPrefix, protocol.EventModel, protocol.EventMode, protocol.EventSpend,
		protocol.EventOptions, protocol.EventGrant:
		return true
	}
	return !o.hidden[l.turn]
}

// summarizedThrough is the last event that a standing summary replaces.
func (o *outline) summarizedThrough(f *os.File) int64 {
	for _, l := range slices.Backward(o.lines) {
		if l.kind != protocol.EventCompaction || !o.stands(l) {
			continue
		}
		if e := decodeAll(f, []line{l})[0]; e.Compaction != nil && e.Compaction.Summary != "" {
			return e.Compaction.Through
		}
	}
	return 0
}

// fold decodes only what the state needs: a long conversation costs what came
// after its last summary.
func (o *outline) fold(f *os.File) (State, error) {
	through := o.summarizedThrough(f)
	// One untrusted result is enough to mark the summary that replaces it.
	var witness int64
	if i := slices.IndexFunc(o.lines, func(l line) bool { return l.untrusted && o.stands(l) }); i >= 0 {
		witness = o.lines[i].seq
	}
	needed := slices.DeleteFunc(slices.Clone(o.lines), func(l line) bool {
		switch l.kind {
		case protocol.EventAssistant, protocol.EventToolStart, protocol.EventToolEnd, protocol.EventCompaction,
			protocol.EventApproval, protocol.EventAnswer, protocol.EventAdmitted, protocol.EventNotice:
			return l.seq <= through && l.seq != witness || !o.stands(l)
		}
		return false
	})
	var s State
	for batch := range slices.Chunk(needed, 2048) {
		events := decodeAll(f, batch)
		for i := range events {
			e := &events[i]
			if e.Seq == 0 {
				o.damaged++
				continue
			}
			summarize(&s.Summary, e)
			s.trackQueue(e)
			if o.stands(batch[i]) {
				s.apply(e)
			}
		}
	}
	if s.ID == "" {
		return s, fmt.Errorf("%s does not start as a conversation does", f.Name())
	}
	s.Seq, s.LastTurn, s.Rewound = o.lines[len(o.lines)-1].seq, o.lastTurn, o.rewound
	return s, nil
}

// decodeAll reads lines on every core. A damaged one gives an event with Seq 0.
func decodeAll(f *os.File, wanted []line) []protocol.Event {
	const readAhead = 64 << 10
	events := make([]protocol.Event, len(wanted))
	share := max(64, len(wanted)/runtime.GOMAXPROCS(0)+1)
	var workers sync.WaitGroup
	for from := 0; from < len(wanted); from += share {
		workers.Go(func() {
			var window []byte
			var at int64
			for i := from; i < min(from+share, len(wanted)); i++ {
				l := wanted[i]
				if l.end > at+int64(len(window)) {
					size := max(readAhead, int(l.end-l.start))
					window = slices.Grow(window[:0], size)[:size]
					n, _ := f.ReadAt(window, l.start) // a short read shows as a damaged line
					window, at = window[:n], l.start
				}
				if e, err := Decode(window[l.start-at : min(l.end-at, int64(len(window)))]); err == nil {
					events[i] = e
				}
			}
		})
	}
	workers.Wait()
	return events
}
