package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"chela/internal/agent"
	"chela/internal/app/project"
	"chela/internal/app/runner"
	"chela/internal/app/subagent"
	"chela/internal/app/telemetry"
	"chela/internal/app/worktree"
	"chela/internal/extension/hook"
	"chela/internal/extension/mcp"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/store/checkpoint"
	"chela/internal/store/session"
	"chela/internal/tool"
	"chela/internal/tool/shell"
)

// A Conversation is one that is open. Its state is in its log; this holds the
// parts that work on it. Slash commands work on it too.
type Conversation struct {
	// The conversation's own agent gives it its Log, its prompt and its environment.
	*agentInstance
	ID string
	// Request is the one that opened it, with the options that the log had kept.
	Request     protocol.OpenRequest
	Project     *project.Project
	Sessions    session.Store
	Checkpoints *checkpoint.Store
	Servers     *mcp.Hub

	engine   *Engine
	deps     Dependencies
	warnings []string
	// rules are the project's, or as they hold in tree, if the conversation has a worktree.
	rules   *policy.Policy
	tree    *worktree.Tree
	runner  *runner.Runner
	turns   *turns
	changes *changes
	preface *preface
	// These are shared with every sub-agent.
	asker     *agent.Asker
	account   *agent.Account
	hooks     *hook.Runner
	tracer    *telemetry.Tracer
	subagents subagent.Count
	// options are those that the next turn logs.
	options       atomic.Pointer[protocol.Options]
	stopRecording func() error
}

// Tools are those of the conversation's own agent.
func (c *Conversation) Tools() *tool.Registry { return c.gate.Tools }

// Shell runs the conversation's commands.
func (c *Conversation) Shell() *shell.Shell { return c.env.Shell }

// Commands are the built-in commands.
func (c *Conversation) Commands() []Command { return c.engine.Commands }

// Version is chela's.
func (c *Conversation) Version() string { return c.engine.Version }

// Intercept has interceptor make every model call. It must come before the first turn.
func (c *Conversation) Intercept(interceptor agent.Interceptor) {
	c.account.Interceptor = c.tracer.Intercept(interceptor)
}

// SetMode takes effect with the next call, a running turn's too. It ends plan mode.
func (c *Conversation) SetMode(mode protocol.Mode) error { return c.changeMode(mode, "") }

func (c *Conversation) changeMode(mode, afterPlan protocol.Mode) error {
	c.gate.Rights.SetMode(mode)
	if err := c.ChangeOptions(func(options *protocol.Options) { options.ModeAfterPlan = afterPlan }); err != nil {
		return err
	}
	if c.Log.State().Seq == 0 {
		return nil // the first turn logs it
	}
	return c.Log.Append(protocol.Event{Type: protocol.EventMode, Mode: mode})
}

// SetModel changes the model or the provider, and returns what the user should
// know of the new one. It takes an idle conversation.
func (c *Conversation) SetModel(ctx context.Context, ref string) (warnings []string, err error) {
	err = c.Exclusive(ctx, func(ctx context.Context) error {
		conn, err := c.Connect(ctx, ref)
		if err != nil {
			return err
		}
		warnings = conn.Warnings
		c.UseConnection(conn)
		if c.Log.State().Prefix == nil {
			return nil
		}
		return c.Log.Append(c.PrefixEvents(c.Log.State().Title)...)
	})
	return warnings, err
}

// Exclusive runs fn while no turn does. It fails with protocol.Busy if one is running.
func (c *Conversation) Exclusive(ctx context.Context, fn func(ctx context.Context) error) error {
	return c.runner.Exclusive(func() error { return fn(ctx) })
}

// Interrupt stops the running turn or command, and every call of the user's. It gives up a parked turn too.
func (c *Conversation) Interrupt() error {
	c.runner.Interrupt()
	if state := c.Log.State(); !state.CanGoOn() {
		return nil
	}
	err := c.runner.Exclusive(c.Log.Settle)
	if errors.Is(err, runner.ErrBusy) {
		return nil // it was running, and is ending now
	}
	return err
}

// Tell gives the model a note with its next step, in this turn or a later one.
func (c *Conversation) Tell(text string) error {
	note := protocol.User{Message: protocol.Note(protocol.FromChela, text)}
	return c.Log.Queue(protocol.Said{RequestID: protocol.NewRequestID(), User: note})
}

// close stops the work for a cause, which is nil if the user asked for it, and ends every process.
func (c *Conversation) close(ctx context.Context, cause error) error {
	c.engine.scheduler.Remove(c.consolidationJob())
	defer c.afterClosing()
	c.runner.Close(cause)
	c.env.Close()
	c.Servers.Close()
	c.Checkpoints.Close()
	if c.wantsSummary() {
		if _, err := c.Consolidation().OnExit(ctx, c.ID); err != nil { // it has left a plain account instead
			slog.Warn("summarising a conversation", "conversation", c.ID, "error", err)
		}
	}
	if c.runsSessionHooks() {
		for _, notice := range c.hooks.SessionEnd(context.WithoutCancel(ctx), "other").Notices { // nobody is left to read them
			slog.Warn("ending a conversation", "conversation", c.ID, "hook", notice)
		}
	}
	c.hooks.Close()
	c.tracer.Close()
	c.leaveWorktree(ctx, c.Log.State().LastTurn)
	c.Project.Plugins.Close()
	c.Connection().Close()
	return errors.Join(c.stopRecording(), c.Log.Close())
}

func (c *Conversation) wantsSummary() bool {
	isChat := c.Request.Interactive || c.Request.Chat
	state := c.Log.State()
	return isChat && !state.CanGoOn() && c.turns.hadTurn && c.Project.Settings.Memory.SummarizeOnExit
}

// runsSessionHooks is false for a conversation that is only lent to a command or a replay.
func (c *Conversation) runsSessionHooks() bool {
	return !c.deps.Unsaved && c.deps.Records == c.Project.Places.Home
}
