package replay

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"chela/internal/agent"
	"chela/internal/app/engine"
	"chela/internal/app/project"
	"chela/internal/model/llm"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

// openStage opens the conversation that the replay drives. It is kept in a folder
// of its own, which the returned function removes.
func (p *player) openStage(ctx context.Context, e *engine.Engine, req protocol.OpenRequest) (closeStage func() error, err error) {
	dir, err := os.MkdirTemp("", "chela-replay-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	here, err := project.Load(p.Caller, nil)
	if err != nil {
		return nil, err
	}
	scratch := config.Home(dir)
	req.Resume, err = session.NewStore(scratch).Save(protocol.Header{Workspace: here.Places.Workspace}, time.Now(), p.earlier)
	if err != nil {
		return nil, err
	}
	// The recorded mode is taken only where it has no more rights than the caller's own.
	req.Mode = cmp.Or(p.Mode, protocol.Weaker(here.Policy.File.Mode, p.Config.Mode))
	deps := engine.Dependencies{Records: scratch, NoExtensions: !p.Live, Configure: p.configure, Interceptor: p.callModel, WrapCalls: p.wrapCalls}
	if !p.asking() { // nothing is sent, so nothing is billed
		deps.Connection = &provider.Connection{}
		deps.Compactor = p.compactAsRecorded
		deps.Ledger = scratch
		req.MaxCostUSD = 0
	}
	p.stage, err = e.OpenWith(ctx, req, deps)
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(e.Close(ctx, p.stage.ID), os.RemoveAll(dir)) }, nil
}

func (p *player) configure(here *project.Project) {
	here.Settings.Memory.Compaction = p.Config.compaction()
	if !p.asking() {
		here.Settings.Limits.SessionUSD = 0
		here.Settings.Limits.DailyUSD = 0
	}
}

// callModel gives the recorded answer, or another model's, and queues what reached the model after it.
func (p *player) callModel(ctx context.Context, purpose string, req *llm.Request, onDelta func(llm.Delta), model llm.Provider) (*llm.Response, error) {
	call := p.answer
	if p.asking() {
		call = agent.Direct
	}
	response, err := call(ctx, purpose, req, onDelta, model)
	if req.CacheKey == p.stage.ID {
		p.failure = errors.Join(p.failure, p.queueFollowers(purpose))
	} else if err == nil && purpose != "compaction" {
		err = p.queueAgentNews(req.CacheKey)
	}
	return response, err
}

// queueAgentNews hands a sub-agent what it heard of its own agents in the background after
// its newest model call. Its events are not recorded, but its next request ends with that.
func (p *player) queueAgentNews(id string) error {
	p.mu.Lock()
	s := p.seriesOf(id)
	var next []*protocol.Message
	if len(s.calls) > 0 {
		next = s.calls[0].Added
	}
	p.mu.Unlock()
	var news []protocol.Said
	for _, m := range next {
		if m.Role == protocol.RoleAssistant {
			news = nil // what came before an answer has been heard
		} else if m.Sender == protocol.FromAgent && m.Kind == protocol.KindNote {
			news = append(news, protocol.Said{RequestID: protocol.NewRequestID(), User: protocol.User{Message: m}})
		}
	}
	if len(news) == 0 {
		return nil
	}
	return s.log.Queue(news...)
}

// queueFollowers hands the loop what the user typed after the newest model call
// and the results of agents in the background. Where the tools do not run, it adds what
// they and the hooks would have. The loop's own notes are for it to make again.
func (p *player) queueFollowers(purpose string) error {
	p.mu.Lock()
	if p.asking() && purpose == "task" {
		p.next++
	}
	var after []protocol.Event
	if p.next > 0 && p.next <= len(p.steps) {
		after = p.steps[p.next-1].after
	}
	isNew := p.next > p.queuedThrough
	p.queuedThrough = p.next
	p.mu.Unlock()
	if !isNew {
		return nil
	}
	for _, e := range after {
		var err error
		switch {
		case e.Type == protocol.EventPlan && !p.Live:
			err = p.stage.Log.Append(e)
		case e.User != nil && e.User.Typed == "" && purpose == "compaction": // it would come a step late
		case e.User != nil && p.needsRepeating(e.User):
			err = p.stage.Log.Queue(protocol.Said{RequestID: protocol.NewRequestID(), User: p.repeated(*e.User)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *player) needsRepeating(said *protocol.User) bool {
	if said.Typed != "" {
		return true
	}
	if said.Message.Sender == protocol.FromAgent {
		return !p.Live || !p.asking()
	}
	return !p.Live && !p.asking() && (said.Message.Kind == protocol.KindRules || p.mayBeFromHook(said.Message))
}

// mayBeFromHook is true of every note in the middle of a version 1 turn with hooks, since that version names no sender.
func (p *player) mayBeFromHook(m *protocol.Message) bool {
	return m.Sender == protocol.FromHook || p.format == 1 && p.Config.Hooks && m.Kind == protocol.KindNote
}

// repeated makes sure that a Stop hook's note keeps the turn going, as it did.
func (p *player) repeated(said protocol.User) protocol.User {
	if p.mayBeFromHook(said.Message) {
		said.Message = said.Message.As(protocol.KindNote, protocol.FromHook)
	}
	return said
}

// A stubbedGate answers calls with their recorded results, and passes on those that are to run.
type stubbedGate struct {
	player *player
	log    *session.Log
	gate   agent.Caller
}

func (p *player) wrapCalls(log *session.Log, gate agent.Caller) agent.Caller {
	id := log.State().ID
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seriesOf(id).log = log
	return stubbedGate{player: p, log: log, gate: gate}
}

// Call implements agent.Caller.
func (s stubbedGate) Call(ctx context.Context, call protocol.ToolCall, origin agent.Origin) (agent.Outcome, error) {
	result, stubbed := s.player.stub(call)
	if !stubbed {
		outcome, err := s.gate.Call(ctx, call, origin)
		if gate, ok := s.gate.(*agent.Gate); ok && !s.player.asking() {
			awaitBackground(gate)
		}
		return outcome, err
	}
	result.CallID = call.ID
	result.Name = call.Name
	return agent.Outcome{Result: result}, s.log.Append(
		protocol.Event{Type: protocol.EventToolStart, ToolStart: &protocol.ToolStart{CallID: call.ID, Name: call.Name}},
		protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: result}},
	)
}

// awaitBackground waits for an agent's sub-agents in the background, and keeps their results
// from it. Which step hears of them is a matter of timing, so the recording decides.
func awaitBackground(gate *agent.Gate) {
	for ended := gate.Background(); ended != nil; ended = gate.Background() {
		<-ended
		gate.Host.AgentNews()
	}
}
