package replay

import (
	"context"
	"slices"
	"sync"

	"chela/internal/app/engine"
	"chela/internal/model/llm"
	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/tool"
)

// A player stands in for all that the loop met in one take: the model, the tools and the user.
type player struct {
	Options
	*take
	report        *Report
	stage         *engine.Conversation
	recordedModel string
	// series follows each agent's requests, by its conversation's id in the replay.
	series map[string]*series
	// recordedSeqs and ownSeqs number the same messages in the two logs.
	recordedSeqs, ownSeqs []int64

	// mu guards what parallel calls and sub-agents share.
	mu sync.Mutex
	position
}

// A position is where the replay stands in a turn.
type position struct {
	turn *turn
	stop context.CancelFunc
	// steps are the turn's own model calls, of which next is the first not yet made.
	steps []*step
	next  int
	// step counts the task's calls, as the user does.
	step    int
	answers []*protocol.Message
	// results are those that no call has taken yet. expected are the ones that live calls should give.
	results  []recordedResult
	expected map[string]protocol.ToolResult
	// queuedThrough counts the steps whose followers have been queued.
	queuedThrough int
	// compactedAt is one more than next was at the last compaction.
	compactedAt int
	// kinds are those of the live calls that are under way, by id.
	kinds map[string]tool.Kind
	// cutShort says that the turn was stopped where its recording stops.
	cutShort bool
	failure  error
}

type recordedResult struct {
	call   protocol.ToolCall
	result protocol.ToolResult
	// interrupted calls are never run: the user stopped them.
	interrupted bool
}

// A series is one agent's latest request, as recorded and as replayed.
type series struct {
	log                *session.Log
	calls              []*call
	recorded, replayed []*protocol.Message
	// compared says that the two were found equal.
	compared bool
}

func (p *player) asking() bool { return p.Model != "" }

func (p *player) seriesOf(id string) *series {
	if p.series == nil {
		p.series = map[string]*series{}
	}
	if p.series[id] == nil {
		p.series[id] = &series{}
	}
	return p.series[id]
}

func (p *player) begin(t *turn, stop context.CancelFunc) {
	p.position = position{turn: t, stop: stop, expected: map[string]protocol.ToolResult{}, kinds: map[string]tool.Kind{}}
	for i, s := range t.steps {
		if s.Purpose == betweenTurns {
			own := p.seriesOf(p.stage.ID)
			own.recorded = s.apply(own.recorded)
			own.compared = false
			continue
		}
		if p.steps = append(p.steps, s); s.Answer == nil {
			continue
		}
		interrupted := i == len(t.steps)-1 && (t.end == nil || t.end.Status == protocol.Interrupted)
		for _, c := range s.Answer.Message.Calls() {
			found := recordedResult{c, protocol.ToolResult{Text: "The recording ends before this call's result.", IsError: true}, interrupted}
			for _, e := range s.after {
				if e.ToolEnd != nil && e.ToolEnd.Result.CallID == c.ID {
					found.result = e.ToolEnd.Result
				}
			}
			p.results = append(p.results, found)
		}
	}
}

// diverge keeps the first difference. Only another model is let go on after it.
func (p *player) diverge(what, diff string) {
	if p.report.Divergence == nil {
		p.report.Divergence = &Divergence{Turn: p.turn.opening[0].Turn, Step: max(p.step, 1), What: what, Diff: diff}
	}
	if !p.asking() {
		p.stop()
	}
}

// answer checks a request against the recorded one, and gives the recorded answer.
func (p *player) answer(_ context.Context, purpose string, req *llm.Request, onDelta func(llm.Delta), _ llm.Provider) (*llm.Response, error) {
	c := p.recordedCall(purpose, req)
	switch {
	case c == nil:
		return nil, context.Canceled
	case c.Failure == nil:
		return &llm.Response{Message: c.Answer.Message, Stop: c.Answer.Stop, Usage: c.Answer.Usage}, nil
	case c.Failure.Interrupted:
		onDelta(llm.Delta{Kind: llm.DeltaText, Text: c.Failure.Message})
		if req.CacheKey == p.stage.ID { // a sub-agent in the background ends ahead of its time
			p.stop()
		}
		return nil, context.Canceled
	}
	return nil, &llm.Error{Kind: c.Failure.Kind, Message: c.Failure.Message}
}

// recordedCall returns the recorded call that a request repeats, or nil once the turn is stopped.
func (p *player) recordedCall(purpose string, req *llm.Request) *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.report.Divergence != nil {
		return nil
	}
	s := p.seriesOf(req.CacheKey)
	var c *call
	ofAgent := req.CacheKey != p.stage.ID
	if ofAgent {
		c = p.ofAgent(s, req)
	} else if p.next < len(p.steps) {
		c = p.steps[p.next].call
		p.next++
	} else if end := p.turn.end; end == nil || end.Status != protocol.Done && end.Status != protocol.Failed {
		p.cutShort = true // by the user, or by a spending limit
		p.stop()
		return nil
	}
	if purpose == "task" {
		p.step++
	}
	if c == nil {
		p.diverge("the loop made a model call that was not recorded ("+purpose+")", "")
		return nil
	}
	before := len(s.recorded)
	s.recorded = c.apply(s.recorded)
	// What both requests share whole with their predecessors has been compared already.
	keptThen := 0
	keptNow := commonPrefix(s.replayed, req.Messages)
	if c.Keep == before && keptNow == len(s.replayed) && s.compared {
		keptThen = c.Keep
	} else {
		keptNow = 0
	}
	s.replayed = req.Messages
	s.compared = purpose != "compaction"
	if !p.compare("the model call has another purpose", c.Purpose+"\n", purpose+"\n") {
		return nil
	}
	// A compaction only asks, in chela's words, about a history that has been compared already.
	if purpose != "compaction" && !p.compare("the request differs", p.comparedMessages(s.recorded[keptThen:], ofAgent), p.comparedMessages(req.Messages[keptNow:], ofAgent)) {
		return nil
	}
	if c.edited {
		p.diverge("the request does not have the recorded hash, so the recording was edited after it was made", "")
		return nil
	}
	return c
}

// ofAgent tells sub-agents apart by their task, since they start in any order.
func (p *player) ofAgent(s *series, req *llm.Request) *call {
	if s.replayed == nil && len(req.Messages) > 0 {
		if i := slices.IndexFunc(p.agents, func(calls []*call) bool {
			return len(calls[0].Added) > 0 && calls[0].Added[0].Text() == req.Messages[0].Text()
		}); i >= 0 {
			s.calls = p.agents[i]
			p.agents = slices.Delete(p.agents, i, i+1)
		}
	}
	if len(s.calls) == 0 {
		return nil
	}
	c := s.calls[0]
	s.calls = s.calls[1:]
	return c
}

// stub finds a call's recorded result: by its id if the answer is the recorded
// one, and else by what it asks.
func (p *player) stub(c protocol.ToolCall) (protocol.ToolResult, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	asks := showCall(c)
	i := slices.IndexFunc(p.results, func(r recordedResult) bool {
		return (p.asking() || r.call.ID == c.ID) && r.call.Name == c.Name && showCall(r.call) == asks
	})
	if i < 0 {
		return protocol.ToolResult{Text: "This is a replay, and this call has no recorded result.", IsError: true}, !p.Live
	}
	found := p.results[i]
	if i == 0 {
		p.results = p.results[1:]
	} else {
		p.results = slices.Delete(p.results, i, i+1)
	}
	if p.Live && !found.interrupted {
		p.expected[c.ID] = found.result
		return protocol.ToolResult{}, false
	}
	return found.result, true
}

// isMessage reports the events that both logs have, which chela's remarks may not be.
func isMessage(e *protocol.Event) bool {
	return e.User != nil && (e.User.Typed != "" || e.User.Message.Kind == protocol.KindRules) || e.Assistant != nil || e.ToolEnd != nil && !e.ToolEnd.ByUser
}

func (p *player) observe(e *protocol.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isMessage(e) {
		p.ownSeqs = append(p.ownSeqs, e.Seq)
	}
	switch {
	case e.Assistant != nil:
		p.answers = append(p.answers, e.Assistant.Message)
		if p.asking() {
			p.step++
		}
	case e.ToolStart != nil:
		p.kinds[e.ToolStart.CallID] = tool.Kind(e.ToolStart.Kind)
	case e.ToolEnd != nil:
		got := e.ToolEnd.Result
		if want, live := p.expected[got.CallID]; live {
			delete(p.expected, got.CallID)
			p.compare("the result of "+got.Name+" differs", p.comparedResult(want, p.kinds[got.CallID]), p.comparedResult(got, p.kinds[got.CallID]))
		}
	}
}
