package replay

import (
	"context"
	"slices"

	"chela/internal/agent/compact"
	"chela/internal/model/llm"
	"chela/internal/protocol"
)

// compactAsRecorded is an agent.Compactor. Where a history is cut depends on
// chela's own notes and rules, which a replay does not hold against its recording.
func (p *player) compactAsRecorded(ctx context.Context, in compact.Input) (protocol.Compaction, error) {
	for range p.summaryCallsAhead() {
		_, _ = in.Call(ctx, &llm.Request{CacheKey: in.CacheKey}) // the recorded compaction has what came of it
	}
	if err := ctx.Err(); err != nil {
		return protocol.Compaction{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	events := p.turn.opening
	if p.next > 0 {
		events = p.steps[p.next-1].after
	}
	// The loop sets images aside by itself, when the recorded answer rejects one.
	i := slices.IndexFunc(events, func(e protocol.Event) bool { return e.Compaction != nil && !e.Compaction.DropImages })
	if i < 0 || p.compactedAt == p.next+1 {
		return protocol.Compaction{}, compact.ErrNothing
	}
	p.compactedAt = p.next + 1
	return p.renumbered(*events[i].Compaction), nil
}

func (p *player) summaryCallsAhead() (calls int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.steps[p.next:] {
		if s.Purpose != "compaction" {
			break
		}
		calls++
	}
	return calls
}

// renumbered is a recorded compaction as it applies to the replay's log.
func (p *player) renumbered(c protocol.Compaction) protocol.Compaction {
	c.Through = p.ownSeq(c.Through)
	c.StubThrough = p.ownSeq(c.StubThrough)
	return c
}

func (p *player) noteRecorded(events []protocol.Event) {
	for _, e := range events {
		if isMessage(&e) {
			p.recordedSeqs = append(p.recordedSeqs, e.Seq)
		}
	}
}

// ownSeq is the replay's number for the last message up to a recorded event.
func (p *player) ownSeq(recorded int64) int64 {
	n, _ := slices.BinarySearch(p.recordedSeqs, recorded+1)
	if n = min(n, len(p.ownSeqs)); n > 0 {
		return p.ownSeqs[n-1]
	}
	if len(p.earlier) > 0 { // which kept their numbers
		return min(recorded, p.earlier[len(p.earlier)-1].Seq)
	}
	return 0
}
