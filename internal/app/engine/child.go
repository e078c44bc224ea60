package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"chela/internal/agent"
	"chela/internal/app/environment"
	"chela/internal/app/subagent"
	"chela/internal/app/worktree"
	"chela/internal/extension/delegate"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
)

// A child is a sub-agent of parent.
type child struct {
	*agentInstance
	parent *agentInstance
}

// NewWorktree copies the agent's working tree for a sub-agent.
func (a *agentInstance) NewWorktree(ctx context.Context, name, task string) (*worktree.Tree, error) {
	c := a.conversation
	source := worktree.Source{Places: a.env.Policy.Places, Env: c.Project.Env, Hidden: a.env.Policy.HiddenFromModel}
	owner := worktree.Owner{Conversation: c.ID, Agent: name, Task: words.Shorten(c.Project.Masker.Mask(task), 200)}
	return worktree.New(ctx, source, owner)
}

// MayChange implements worktree.Destination. What would ask was asked when the sub-agent made the change.
func (a *agentInstance) MayChange(path string) bool {
	return a.config.rights.Decide(policy.Action{Kind: policy.Write, Target: path}).Effect != policy.Deny
}

// Protect implements worktree.Destination.
func (a *agentInstance) Protect(ctx context.Context, paths []string) (checkpoint string, done func(), err error) {
	unlock, err := a.env.Files.Lock(ctx, paths...)
	if err != nil {
		return "", nil, err
	}
	written, err := a.ProtectChange(ctx, agent.Change{Writes: slices.Clone(paths)})
	if err != nil {
		unlock()
		return "", nil, err
	}
	return a.conversation.changes.checkpointID(), func() {
		written()
		unlock()
	}, nil
}

// runLoop runs the agent's turn, with the sub-agents that it starts in the background. None outlives it.
func (a *agentInstance) runLoop(ctx context.Context) protocol.Result {
	end := sync.OnceFunc(a.launcher.BeginTurn(ctx))
	defer end() // after a crash too
	result := a.loop.Run(ctx)
	if result.Status == protocol.HandedOver {
		a.launcher.Wait() // like any call that has begun
	}
	end()
	for _, news := range a.launcher.News() {
		note := protocol.User{Message: protocol.Note(protocol.FromChela, news)}
		if err := a.Log.Queue(protocol.Said{RequestID: protocol.NewRequestID(), User: note}); err != nil {
			return protocol.Result{Status: protocol.Failed, Error: err.Error()}
		}
	}
	return result
}

// NewChild makes a sub-agent that has at most this agent's tools and rights.
func (a *agentInstance) NewChild(spec subagent.Spec) (subagent.Child, error) {
	c := a.conversation
	p := c.Project
	log, err := c.Sessions.New(protocol.Header{Workspace: p.Places.Workspace, Parent: a.Log.State().ID, Agent: spec.Name})
	if err != nil {
		return nil, err
	}
	log.MaskWith(p.Masker)
	instance := &agentInstance{Log: log, conversation: c, env: a.env, checkout: cmp.Or(spec.Checkout, a.checkout)}
	instance.connection.Store(spec.Connection)
	if tree := spec.Checkout; tree != nil {
		rules, err := rulesIn(tree, a.env.Policy, p, nil)
		if err != nil {
			return nil, errors.Join(err, log.Close())
		}
		instance.env = environment.New(c.runner.Life(), environment.Config{Project: p, Policy: rules, Offline: c.Request.Offline, Owner: instance, Hooks: c.hooks})
		instance.env.ReportTo(c.Checkpoints.NewRecorder(tree.Root, tree.GitDir))
	}
	config := agentConfig{
		rights: a.config.rights.Narrowed(instance.env.PolicyContext, spec.Mode),
		system: spec.System, parent: a, name: spec.Name, depth: a.config.depth + 1, maxSteps: spec.MaxSteps,
		offers: func(tool string) bool { return a.config.offers(tool) && spec.Offers(tool) },
	}
	if a.addressed != nil { // its answer will be the turn's own
		config.schema = a.config.schema
	}
	instance.configure(config)
	return &child{agentInstance: instance, parent: a}, nil
}

// Perform implements subagent.Child.
func (c *child) Perform(ctx context.Context, task string, observe func(*protocol.Event)) (protocol.Result, error) {
	c.Log.Observe(observe)
	message := protocol.UserText(task).As(protocol.KindPrompt, protocol.FromAgent)
	events := c.PrefixEvents(task)
	events = append(events, protocol.Event{Turn: 1, Type: protocol.EventUser, User: &protocol.User{Typed: task, Message: message}})
	events = append(events, c.modeNews()...)
	if err := c.Log.Append(events...); err != nil {
		return protocol.Result{}, err
	}
	result := c.traced(ctx, c.runLoop)
	result.SessionID = c.Log.State().ID
	result = c.Log.EndTurn(result)
	if c.parent.addressed != nil {
		*c.parent.addressed = result
	}
	return result, nil
}

// Close implements subagent.Child.
func (c *child) Close() error {
	if c.env != c.parent.env {
		c.env.Close()
	}
	return c.Log.Close()
}

// runAddressed has a sub-agent do the whole turn, whose result is then the turn's own.
func (a *agentInstance) runAddressed(ctx context.Context, task delegate.Arguments) protocol.Result {
	var result protocol.Result
	a.addressed = &result
	outcome, err := a.gate.Call(ctx, userCall(delegate.Name, task), agent.ByUser)
	a.addressed = nil
	text := outcome.Result.Text
	if err == nil && !outcome.Result.IsError {
		answer := &protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{protocol.TextPart(text)}}
		err = a.Log.Append(protocol.Event{Type: protocol.EventAssistant, Assistant: &protocol.Assistant{Message: answer, Stop: protocol.StopEnd}})
	}
	switch {
	case ctx.Err() != nil:
		return protocol.Result{Status: protocol.Interrupted}
	case err != nil:
		return protocol.Result{Status: protocol.Failed, Error: err.Error()}
	case result.Status == protocol.Limit:
		return protocol.Result{Status: protocol.Limit, Error: result.Error}
	case outcome.Result.IsError:
		return protocol.Result{Status: protocol.Failed, Error: text}
	case a.config.schema != nil: // without a worktree's report
		text = result.Text
	}
	return protocol.Result{Status: protocol.Done, Text: text}
}
