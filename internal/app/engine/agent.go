package engine

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"chela/internal/agent"
	"chela/internal/agent/prompt"
	"chela/internal/app/environment"
	"chela/internal/app/subagent"
	"chela/internal/app/worktree"
	"chela/internal/extension/delegate"
	"chela/internal/extension/skill/skilltool"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/safety/audit"
	"chela/internal/safety/policy"
	"chela/internal/store/session"
	"chela/internal/tool"
	"chela/internal/tool/plan"
)

// An agentConfig is what sets one agent of a conversation apart from another.
type agentConfig struct {
	rights *agent.Rights
	// system replaces the persona, and offers picks the tools.
	system string
	offers func(tool string) bool
	// schema, if set, is the form of its answer.
	schema *agent.Schema
	// parent, name, depth and maxSteps are set for a sub-agent.
	parent   *agentInstance
	name     string
	depth    int
	maxSteps int
}

// An agentInstance is an agent with its log, tools and prompt: the conversation's own, or a sub-agent.
type agentInstance struct {
	Log          *session.Log
	conversation *Conversation
	env          *environment.Environment
	connection   atomic.Pointer[provider.Connection]
	// checkout is the worktree that it works in, or nil.
	checkout *worktree.Tree

	config agentConfig
	local  *environment.Local
	gate   *agent.Gate
	loop   *agent.Agent
	// launcher runs its sub-agents.
	launcher *subagent.Launcher
	// addressed takes the result of the sub-agent that the user addressed, while that runs.
	addressed *protocol.Result
	// gitStatus was asked for ahead, for its first prompt.
	gitStatus atomic.Pointer[prompt.GitStatus]
}

var (
	_ agent.Host        = (*agentInstance)(nil)
	_ environment.Owner = (*agentInstance)(nil)
	_ subagent.Parent   = (*agentInstance)(nil)
)

// configure builds the agent's tools, gate and loop.
func (a *agentInstance) configure(config agentConfig) {
	c := a.conversation
	p := c.Project
	a.config = config
	a.local = a.env.NewLocal(a.messages())
	a.launcher = subagent.NewLauncher(a, &c.subagents)
	a.gate = &agent.Gate{
		Host: a, Log: a.Log, Tools: a.newRegistry(), Rights: config.rights, Agent: config.name,
		Asker: c.asker, Hooks: c.hooks.In(a.env.Policy.Places), Audit: audit.Open(p.Places.Home, p.Masker), Masker: p.Masker,
		Skills: p.Skills, Keeper: a.env.Shell, Background: a.launcher.Pending,
	}
	purpose := "task"
	if config.name != "" {
		purpose = "agent " + config.name
	}
	maxSteps := cmp.Or(c.Request.MaxSteps, p.Settings.Limits.MaxSteps)
	if config.maxSteps > 0 && (maxSteps == 0 || config.maxSteps < maxSteps) {
		maxSteps = config.maxSteps
	}
	a.loop = &agent.Agent{
		Gate: a.gate, Caller: c.tracer.WrapCalls(c.deps.WrapCalls(a.Log, a.gate)), Account: c.account, Model: c.account.Meter(purpose),
		Compaction: p.Settings.Memory.Compaction, MaxSteps: maxSteps, Schema: config.schema,
	}
	if config.parent == nil {
		a.loop.Compactor = c.deps.Compactor
	}
}

func (a *agentInstance) newRegistry() *tool.Registry {
	c := a.conversation
	p := c.Project
	if c.Request.NoTools {
		return tool.NewRegistry(nil, nil, nil)
	}
	tools := slices.Concat(
		a.local.Tools,
		[]*tool.Tool{plan.Tool(a.setPlan), skilltool.Tool(p.Skills)},
		a.memoryTools(),
		a.env.WebTools(),
		a.askingTools(),
		a.scheduleTools(),
	)
	if a.config.depth < subagent.MaxDepth {
		definitions, _ := p.Agents()
		tools = append(tools, delegate.Tool(definitions, a.launcher.Run))
	}
	registry := tool.NewRegistry(tools, []tool.Source{c.Servers, p.Plugins}, func(t *tool.Tool) bool { return a.config.offers(t.Name) })
	registry.SearchByMeaning(a.embedder)
	registry.Model = a.Model
	registry.Loaded = a.loadedTools
	return registry
}

func (a *agentInstance) loadedTools() []protocol.ToolSpec {
	if prefix := a.Log.State().Prefix; prefix != nil {
		return prefix.Tools
	}
	return nil
}

func (a *agentInstance) setPlan(items []protocol.PlanItem) error {
	if err := a.Log.Append(protocol.Event{Type: protocol.EventPlan, Plan: items}); err != nil {
		return err
	}
	return plan.Mirror(a.conversation.deps.Records, a.Log.State().ID, items)
}

func (a *agentInstance) messages() []*protocol.Message {
	state := a.Log.State()
	return state.Messages()
}

// Mode is the mode in force.
func (a *agentInstance) Mode() protocol.Mode { return a.config.rights.Mode() }

// Authorize judges actions outside any call, and asks the user if need be.
func (a *agentInstance) Authorize(ctx context.Context, actions ...policy.Action) error {
	return a.gate.Authorize(ctx, actions...)
}

// Allows reports whether actions need no asking.
func (a *agentInstance) Allows(actions ...policy.Action) bool {
	return a.config.rights.Allows(actions...)
}

// Notify tells the user something that the model does not read.
func (a *agentInstance) Notify(texts ...string) {
	// A log that fails does so again at the next step, which reports it.
	if err := a.conversation.Log.Append(protocol.NoticeEvents(texts...)...); err != nil {
		slog.Warn("a notice was not logged", "conversation", a.conversation.ID, "error", err)
	}
}

// News is what has happened beside the model since its last call.
func (a *agentInstance) News() []string {
	news := a.local.News()
	for i, text := range news {
		news[i] = a.gate.Masker.Mask(text) // a language server's late report quotes code
	}
	return news
}

// AgentNews implements agent.Host.
func (a *agentInstance) AgentNews() []string { return a.launcher.News() }
