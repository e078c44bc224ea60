package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"chela/internal/agent"
	"chela/internal/agent/prompt"
	"chela/internal/app/environment"
	"chela/internal/app/project"
	"chela/internal/app/runner"
	"chela/internal/extension/hook"
	"chela/internal/extension/mcp"
	"chela/internal/protocol"
	"chela/internal/store/cost"
	"chela/internal/store/session"
)

// newConversation opens a log, builds what works on it, and starts what runs beside the turns.
func (e *Engine) newConversation(ctx context.Context, req protocol.OpenRequest, p *project.Project, deps Dependencies) (*Conversation, error) {
	c := &Conversation{
		Request: req, Project: p, Sessions: session.NewStore(deps.Records),
		engine: e, deps: deps, preface: newPreface(req.Input), stopRecording: func() error { return nil },
	}
	gitStatus := c.askGitAhead()
	log, err := c.openLog()
	if err != nil {
		return nil, err
	}
	if err := c.build(ctx, log); err != nil {
		c.leaveWorktree(ctx, log.State().LastTurn)
		return nil, errors.Join(err, log.Close())
	}
	if !c.hooks.Has(hook.SessionStart) && !c.hooks.Has(hook.UserPromptSubmit) { // those may change files first
		c.gitStatus.Store(gitStatus)
	}
	c.reportLostWork(ctx)
	c.runner.Go(c.runStartHooks)
	if req.Record != "" {
		stop, err := e.Record(c, c.Project.Places.Abs(req.Record))
		if err != nil {
			return nil, errors.Join(err, c.close(ctx, agent.ErrSuspended))
		}
		c.stopRecording = stop
	}
	if req.Interactive {
		c.consolidateRegularly()
	}
	c.watchRun()
	if state := log.State(); c.takesUp(state) {
		return c, c.resume(state.Parked)
	}
	return c, nil
}

// askGitAhead lets git work while the conversation is built, if its first prompt follows at once.
func (c *Conversation) askGitAhead() *prompt.GitStatus {
	req := c.Request
	if req.Interactive || req.Resume != "" || req.NoTools || req.Worktree || c.deps.Unsaved {
		return nil
	}
	return prompt.AskGit(c.Project.Places, c.Project.Env)
}

func (c *Conversation) openLog() (*session.Log, error) {
	here := c.Project.Places.Workspace
	id := c.Request.Resume
	switch {
	case c.deps.Unsaved:
		return session.Unsaved(protocol.Header{Workspace: here}), nil
	case id == "":
		return c.Sessions.New(protocol.Header{Schedule: c.deps.Schedule, Workspace: here})
	case c.Request.Fork:
		copied, err := c.Sessions.Fork(id, 0, here)
		if err != nil {
			return nil, err
		}
		id = copied
	}
	log, err := c.Sessions.Open(id)
	if err != nil {
		return nil, err
	}
	if log.Damaged > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("%d damaged lines of %s were passed over.", log.Damaged, log.Path()))
	}
	if err := c.returnToOrigin(log.State()); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	if err := c.noteMove(log); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

// noteMove tells the user and the model if the conversation goes on in another folder than it began in.
func (c *Conversation) noteMove(log *session.Log) error {
	here := c.Project.Places.Workspace
	state := log.State()
	if state.LastWorkspace() != here && state.CanGoOn() {
		// The call that waits was meant for the other folder.
		if err := log.Settle(); err != nil {
			return err
		}
	}
	if state.Workspace == here {
		return nil
	}
	c.warnings = append(c.warnings, "This conversation began in "+state.Workspace+". It goes on in "+here+".")
	c.preface.addNote(protocol.FromChela, folderNote(here))
	return c.Sessions.Visit(here, state.ID)
}

// build makes the conversation's parts. All that can fail comes before anything that needs closing.
func (c *Conversation) build(ctx context.Context, log *session.Log) error {
	state := log.State()
	c.ID = state.ID
	if err := c.settleOptions(state); err != nil {
		return err
	}
	p := c.Project
	c.deps.Configure(p)
	if err := c.enterWorktree(ctx, state); err != nil {
		return err
	}
	schema, err := answerSchema(c.Request)
	if err != nil {
		return err
	}
	hooks, servers, err := c.loadExtensions()
	if err != nil {
		return err
	}
	conn, err := c.firstConnection(ctx, state.ModelInUse, c.takesUp(state))
	if err != nil {
		return err
	}

	c.applyAllowance(conn.Model)
	log.MaskWith(p.Masker)
	c.warnings = slices.Concat(p.Warnings(), hooks.Warnings, c.warnings)
	c.openTracer()
	c.turns = &turns{conversation: c}
	c.runner = runner.New(c.turns)
	c.asker = agent.NewAsker(log, c.Request.Approvals)
	c.asker.OnAsk = c.onAsk
	c.account = c.newAccount(log)
	c.openCheckpoints()
	c.Servers = c.engine.servers.Attach(c.Places(), p.Settings.Env, servers...)
	p.Masker.AddEnv(c.Servers.Credentials())

	main := &agentInstance{Log: log, conversation: c, checkout: c.tree}
	main.connection.Store(conn)
	c.hooks = hook.NewRunner(hooks.Hooks, hook.Session{
		ID: c.ID, Places: c.Places(), Env: p.Env, Mode: main.Mode, History: main.messages,
		Mask: c.maskAsOutput, Masker: p.Masker, Unsupported: hooks.Unsupported,
	})
	main.env = environment.New(c.runner.Life(), environment.Config{Project: p, Policy: c.rules, Offline: c.Request.Offline, Owner: main, Hooks: c.hooks})
	main.env.ReportTo(c.Checkpoints.NewRecorder())
	main.configure(agentConfig{
		rights: agent.NewRights(main.env.PolicyContext, cmp.Or(c.Request.Mode, p.Policy.File.Mode), log),
		system: c.Request.System,
		offers: func(string) bool { return !c.Request.NoTools },
		schema: schema,
	})
	c.agentInstance = main
	return nil
}

func (c *Conversation) loadExtensions() (hook.Loaded, []mcp.Server, error) {
	if c.deps.NoExtensions {
		return hook.Loaded{}, nil, nil
	}
	hooks, err := c.Project.Hooks()
	if err != nil || c.Request.NoTools {
		return hooks, nil, err
	}
	var added []mcp.Server
	if len(c.Request.MCPServers) > 0 {
		added, err = mcp.ParseServers("mcp_servers", c.Request.MCPServers, nil)
		if err != nil {
			return hooks, nil, err
		}
	}
	servers, err := c.Project.Servers(c.Request.Offline, added...)
	return hooks, servers, err
}

func (c *Conversation) newAccount(log *session.Log) *agent.Account {
	state := log.State()
	settings := c.Project.Settings.Limits
	limits := cost.Limits{Run: c.Request.MaxCostUSD, Session: settings.SessionUSD, Daily: settings.DailyUSD}
	if limits.Run > 0 && c.takesUp(state) {
		// A restart must not give the turn its whole allowance again. Zero would mean no limit.
		for _, spend := range state.TurnSpent {
			limits.Run = max(limits.Run-spend.Counted(), math.SmallestNonzeroFloat64)
		}
	}
	return &agent.Account{
		Budget: cost.Open(c.deps.Ledger).Budget(c.ID, c.Project.Places.Workspace, state.PricedUSD, limits),
		Asker:  c.asker, Log: log, Interceptor: c.tracer.Intercept(c.deps.Interceptor), MaxSteps: c.Request.MaxSteps,
	}
}
