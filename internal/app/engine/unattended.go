package engine

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"chela/internal/agent"
	"chela/internal/protocol"
	"chela/internal/store/news"
	"chela/internal/store/session"
)

// wishInterval is how often a process that is no daemon looks whether another wants its conversation.
const wishInterval = 100 * time.Millisecond

// Leave implements protocol.Service.
func (e *Engine) Leave(_ context.Context, id string) error {
	e.mu.Lock()
	open := e.open[id]
	if open == nil {
		e.mu.Unlock()
		return errNotOpen(id)
	}
	open.clients = max(open.clients-1, 0)
	if open.clients > 0 || open.stopTending != nil {
		e.mu.Unlock()
		return nil
	}
	if open.asker.Policy() == protocol.AskUser {
		open.asker.SetPolicy(protocol.ParkTurn)
	}
	ctx, stop := context.WithCancel(open.runner.Life())
	open.stopTending = stop
	e.unattended.Add(1)
	e.mu.Unlock()

	err := open.markUnattended()
	go func() {
		defer e.unattended.Done()
		e.tend(ctx, open)
	}()
	return err
}

// markUnattended makes a running turn a task, of which the next start of chela tells.
func (c *Conversation) markUnattended() error {
	if c.runner.Busy() == nil && !c.options.Load().Unattended || c.Log.State().Turns == 0 {
		return nil
	}
	if err := c.ChangeOptions(func(options *protocol.Options) { options.Unattended = true }); err != nil {
		return err
	}
	if c.reportsItself() {
		return nil
	}
	return news.Post(c.Project.Places.Home, c.ID, "")
}

// UnwatchCommand names the hidden command that calls Unwatch, so that it reaches the daemon too.
const UnwatchCommand = "unwatch"

// Unwatch makes a task of a turn whose client stays, but has lost its terminal.
func (e *Engine) Unwatch(id string) error {
	c, err := e.find(id)
	if err != nil {
		return err
	}
	if !e.Serves {
		life := c.runner.Life()
		// The client would wait for ever for the end of a turn that goes on elsewhere.
		release := sync.OnceFunc(func() {
			c.loop.Pause()
			_ = e.Leave(life, id) // it fails only if the turn has just ended
		})
		context.AfterFunc(life, c.takeWishes(life, release))
	}
	return c.markUnattended()
}

// tend closes a conversation that nobody is attached to, once it has come to rest.
func (e *Engine) tend(ctx context.Context, open *openConversation) {
	if !e.Serves {
		defer open.takeWishes(ctx, open.loop.Pause)()
	}
	open.awaitRest(ctx, e.KeepParked)
	e.mu.Lock()
	if ctx.Err() != nil || e.open[open.ID] != open {
		e.mu.Unlock()
		return
	}
	if open.Log.State().Parked != nil {
		e.parked[open.ID] = open.Request
	}
	if err := e.closeAndUnlock(context.Background(), open, agent.ErrSuspended); err != nil {
		slog.Error("closing a conversation that was left", "conversation", open.ID, "error", err)
	}
	open.announceEnd()
}

// awaitRest returns when the conversation is idle, or has been parked for a while, or ctx ends.
func (c *Conversation) awaitRest(ctx context.Context, keepParked time.Duration) {
	announced := ""
	for {
		changed := c.Log.Changed()
		announced = c.announceApproval(announced)
		released := c.runner.Busy()
		if released == nil {
			return
		}
		var parkedLongEnough <-chan time.Time
		// A job or a sub-agent would die with the conversation, and the call that waits may need it.
		keepsJobs := c.engine.Serves && c.env.HasJobs() || c.launcher.Running() > 0
		if parked := c.Log.State().Parked; parked != nil && parked.Answer == nil && !keepsJobs {
			parkedLongEnough = time.After(keepParked)
		}
		select {
		case <-changed:
		case <-released:
		case <-parkedLongEnough:
			return
		case <-ctx.Done():
			return
		}
	}
}

// takeWishes lets other processes stop the turn or take it over, until stop is called.
func (c *Conversation) takeWishes(ctx context.Context, release func()) (stop func()) {
	read, stopReading, err := c.Sessions.TakeWishes(c.ID)
	if err != nil {
		slog.Warn("the conversation cannot be reached from outside", "conversation", c.ID, "error", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for ctx.Err() == nil {
			time.Sleep(wishInterval)
			switch read() {
			case session.WishStop:
				c.runner.Interrupt()
			case session.WishRelease:
				release()
			}
		}
	}()
	return func() {
		cancel()
		stopReading()
	}
}

// HandOver has a running turn stop before its next step, and stay open in the log for another process.
func (e *Engine) HandOver(id string) {
	if c, err := e.find(id); err == nil {
		c.loop.Pause()
	}
}

// Rejoin is the request that attaches to a conversation for a moment, as to answer
// it. If that is not open, it goes on in its own folder: with the environment that
// it was started with where this engine still knows that, and else with env.
func (e *Engine) Rejoin(state session.State, env []string) protocol.OpenRequest {
	e.mu.Lock()
	defer e.mu.Unlock()
	req := protocol.OpenRequest{Caller: protocol.Caller{Dir: state.LastWorkspace(), Env: env}, Resume: state.ID, Approvals: protocol.ParkTurn}
	if earlier, known := e.parked[state.ID]; known && e.open[state.ID] == nil {
		req.Caller = earlier.Caller
		req.MCPServers = earlier.MCPServers
		req.Quiet = earlier.Quiet
		delete(e.parked, state.ID)
	}
	return req
}

// OpenCount is the number of open conversations, with a client or without.
func (e *Engine) OpenCount() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.open) + len(e.changing)
}

// WorkingCount is the number of turns that a restart would cut off. A parked one goes on after it.
func (e *Engine) WorkingCount() int {
	e.mu.Lock()
	conversations := slices.Collect(maps.Values(e.open))
	e.mu.Unlock()
	working := 0
	for _, c := range conversations {
		if c.runner.Busy() == nil {
			continue
		}
		if parked := c.Log.State().Parked; parked == nil || parked.Answer != nil {
			working++
		}
	}
	return working
}

// AwaitUnattended returns when every conversation that was left has come to rest, or ctx ends.
func (e *Engine) AwaitUnattended(ctx context.Context) {
	rested := make(chan struct{})
	go func() {
		e.unattended.Wait()
		close(rested)
	}()
	select {
	case <-rested:
	case <-ctx.Done():
	}
}
