package engine

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"chela/internal/agent"
	"chela/internal/app/project"
	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/store/session"
)

// An openConversation is a conversation with the clients that are attached to it. The engine's mutex guards it.
type openConversation struct {
	*Conversation
	clients int
	// stopTending is set while it works on without a client.
	stopTending context.CancelFunc
}

// Open implements protocol.Service.
func (e *Engine) Open(ctx context.Context, req protocol.OpenRequest) (protocol.Info, error) {
	c, err := e.OpenWith(ctx, req, Dependencies{})
	if err != nil {
		return protocol.Info{}, err
	}
	describe := c.briefInfo
	if req.Interactive {
		describe = c.Info
	}
	info := describe()
	if home := c.Project.Places.Home; req.Approvals != protocol.ParkTurn {
		info.Warnings = append(info.Warnings, task.TakeNews(home, c.ID, req.Interactive)...)
	}
	return info, nil
}

// OpenWith is Open for a caller in this process. Engine.Close closes what it returns.
func (e *Engine) OpenWith(ctx context.Context, req protocol.OpenRequest, deps Dependencies) (*Conversation, error) {
	if err := checkRequest(&req); err != nil {
		return nil, err
	}
	p, err := project.Load(req.Caller, req.AddDirs)
	if err != nil {
		return nil, err
	}
	deps = deps.withDefaults(p)
	req.Resume, err = e.resolve(req, p, session.NewStore(deps.Records))
	if err != nil {
		return nil, err
	}
	if req.Resume != "" && !req.Fork {
		attached, finished, err := e.attachOrReserve(ctx, req, p)
		if attached != nil || err != nil {
			return attached, err
		}
		defer finished()
	}
	c, err := e.newConversation(ctx, req, p, deps)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.open[c.ID] = &openConversation{Conversation: c, clients: 1}
	return c, nil
}

// resolve returns the whole id of the conversation that a request names, or "" for a new one.
func (e *Engine) resolve(req protocol.OpenRequest, p *project.Project, sessions session.Store) (string, error) {
	_, notOpen := e.find(req.Resume)
	switch {
	case notOpen == nil: // it may have no log yet
		return req.Resume, nil
	case req.Resume != "":
		return sessions.Resolve(req.Resume)
	case req.Continue:
		return newestToContinue(p, sessions)
	case req.Fork:
		return "", protocol.Errorf(protocol.Invalid, "--fork needs --continue or --resume")
	}
	return "", nil
}

// attachOrReserve attaches to a conversation that is open here. If it is not,
// other callers wait for it until finished is called, and then attach.
func (e *Engine) attachOrReserve(ctx context.Context, req protocol.OpenRequest, p *project.Project) (attached *Conversation, finished func(), err error) {
	e.mu.Lock()
	for e.changing[req.Resume] != nil {
		over := e.changing[req.Resume]
		e.mu.Unlock()
		select {
		case <-over:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
		e.mu.Lock()
	}
	defer e.mu.Unlock()
	open := e.open[req.Resume]
	if open == nil {
		return nil, e.markChanging(req.Resume), nil
	}
	if err := open.admitClient(req, p); err != nil {
		return nil, nil, err
	}
	open.clients++
	if open.stopTending != nil {
		open.stopTending()
		open.stopTending = nil
	}
	return open.Conversation, nil, nil
}

// markChanging needs e.mu; finished must be called without it.
func (e *Engine) markChanging(id string) (finished func()) {
	over := make(chan struct{})
	e.changing[id] = over
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.changing, id)
		close(over)
	}
}

// Close implements protocol.Service. The end of ctx cuts the exit summary short.
func (e *Engine) Close(ctx context.Context, id string) error {
	e.mu.Lock()
	open := e.open[id]
	switch {
	case open == nil:
		e.mu.Unlock()
		return errNotOpen(id)
	case open.clients > 1:
		open.clients--
		e.mu.Unlock()
		return nil
	}
	return e.closeAndUnlock(ctx, open, nil)
}

// closeAndUnlock takes a conversation out of the engine, lets go of e.mu, and stops the conversation for a cause.
func (e *Engine) closeAndUnlock(ctx context.Context, open *openConversation, cause error) error {
	delete(e.open, open.ID)
	defer e.markChanging(open.ID)()
	e.mu.Unlock()
	return open.close(ctx, cause)
}

// Shutdown closes every conversation, without summaries, and ends the MCP
// servers. A turn that waits for an approval stays parked in its log.
func (e *Engine) Shutdown() {
	e.scheduler.Close()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	e.mu.Lock()
	all := slices.Collect(maps.Values(e.open))
	clear(e.open)
	e.mu.Unlock()
	var closing sync.WaitGroup
	for _, open := range all {
		isTask := open.stopTending != nil
		closing.Go(func() {
			if err := open.close(ended, agent.ErrSuspended); err != nil {
				slog.Error("closing a conversation at shutdown", "conversation", open.ID, "error", err)
			}
			if isTask {
				open.announceEnd()
			}
		})
	}
	closing.Wait()
	e.unattended.Wait()
	e.servers.Close()
}
