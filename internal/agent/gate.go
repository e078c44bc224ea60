package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"chela/internal/extension/hook"
	"chela/internal/extension/skill"
	"chela/internal/protocol"
	"chela/internal/safety/audit"
	"chela/internal/safety/policy"
	"chela/internal/safety/secret"
	"chela/internal/store/session"
	"chela/internal/tool"
)

// A Gate is the one way to run a tool: hooks, policy, approval, checkpoint,
// execution and audit, whoever calls and whatever the tool.
type Gate struct {
	Host   Host
	Log    *session.Log
	Tools  *tool.Registry
	Rights *Rights
	Asker  *Asker
	Hooks  *hook.Runner
	Audit  *audit.Log
	Masker *secret.Masker
	// Skills may withhold tools while they are in use. It may be nil.
	Skills *skill.Catalog
	// Keeper may be nil.
	Keeper Keeper
	// Agent names the sub-agent behind this gate, or is "".
	Agent string
	// Background, unless nil, returns what closes once a sub-agent in the background has news, or nil if none will.
	Background func() <-chan struct{}
}

// A Keeper saves output where the model and its commands can read it.
type Keeper interface {
	Keep(extension string, data []byte) (path string, err error)
}

// Origin says who makes a call.
type Origin int

// A Mention reads a file that the user's prompt names. It leaves no event and
// asks nothing; a Vouched one also passes where the policy would ask. A GoalCheck
// is the user's own command, which needs no approval as long as it stays in the sandbox.
const (
	ByModel Origin = iota
	ByUser
	Mention
	VouchedMention
	GoalCheck
)

func (o Origin) leavesEvents() bool { return o == ByModel || o.isUsers() }
func (o Origin) isUsers() bool      { return o == ByUser || o == GoalCheck }

// An Outcome is all that comes of one call.
type Outcome struct {
	Result protocol.ToolResult
	// Refusal is set if the policy or the user kept the call from running.
	Refusal *Refusal
	// Paths are the files that it touched or the folder that it ran in, and Notes what hooks add for the model.
	Paths, Notes []string
	// Halt says that a hook ends the turn.
	Halt bool
}

// A callRun is one call on its way through the gate.
type callRun struct {
	*Gate
	origin Origin
	call   protocol.ToolCall
	// tool and plan are nil until the call has come that far.
	tool *tool.Tool
	plan *tool.Plan
	// started says that the log has the call's tool_start, and held that it does not yet count as running there.
	started, held bool
	record        audit.Record
	outcome       Outcome
	// waited is the time that its approval took, which is not the call's own.
	waited time.Duration
	// logErr is the first failure to write the conversation's log.
	logErr error
}

// Call gives a call exactly one result, whatever becomes of it. It fails only if
// the log cannot be written, or with ErrSuspended if the call is left for a later process.
func (g *Gate) Call(ctx context.Context, call protocol.ToolCall, origin Origin) (Outcome, error) {
	r := &callRun{Gate: g, origin: origin, call: call}
	r.started = g.Log.HasStarted(call.ID) // before a restart
	r.held = r.started
	r.record = audit.Record{Time: time.Now(), SessionID: g.Log.State().ID, Agent: g.Agent, CallID: call.ID, Tool: call.Name, Args: call.Arguments}
	result, err := r.attempt(ctx)
	if r.isLeftForLater(ctx) {
		return Outcome{}, ErrSuspended
	}
	if err != nil {
		result = r.failure(ctx, result, err)
	}
	r.finish(result)
	return r.outcome, r.logErr
}

// isLeftForLater reports whether chela is stopping while the turn is parked, and this call has changed nothing.
func (r *callRun) isLeftForLater(ctx context.Context) bool {
	hasRun := r.started && !r.held
	return isSuspended(ctx) && r.origin == ByModel && !hasRun && r.Log.State().Parked != nil
}

func isSuspended(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrSuspended) }

func (r *callRun) attempt(ctx context.Context) (result tool.Result, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			slog.Error("a tool crashed", "tool", r.call.Name, "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("the tool crashed: %v", fault)
		}
	}()
	if ctx.Err() != nil {
		return result, errors.New("not run, because the turn was interrupted")
	}
	if r.call.Invalid != "" {
		return result, errors.New(r.call.Invalid)
	}
	hooksSay, err := r.prepare(ctx)
	if err != nil {
		return result, err
	}
	if err := r.admit(ctx, hooksSay); err != nil {
		return result, err
	}
	return r.run(ctx)
}

// prepare finds the tool, lets the hooks see the call, and has the tool plan it. It changes nothing.
func (r *callRun) prepare(ctx context.Context) (hooksSay hook.Outcome, err error) {
	var args json.RawMessage
	r.tool, args, err = r.Tools.Resolve(ctx, r.call)
	if r.tool != nil {
		r.record.Tool = r.tool.Name
		r.record.Args = args
	}
	if err != nil {
		return hooksSay, err
	}
	if r.Skills != nil && r.origin == ByModel {
		if err := r.Skills.Withholds(r.tool.Name); err != nil {
			return hooksSay, err
		}
	}
	hooksSay = r.Hooks.PreToolUse(ctx, r.resolved())
	// The outcome may still grow, once the plan is known.
	defer func() { r.applyHookOutcome(hooksSay) }()
	if hooksSay.Args != nil {
		r.record.Args = hooksSay.Args
	}
	if r.tool.External && secret.HoldsMask(string(r.record.Args)) {
		return hooksSay, errors.New("the call holds the mask of a secret, which would be sent in place of its value")
	}
	r.secrets().Learn(ctx, false)
	plan, err := r.tool.Prepare(ctx, r.record.Args)
	if err != nil {
		return hooksSay, err
	}
	r.plan = plan
	r.secrets().Planned(plan.Actions)
	r.record.Diff = plan.Diff
	return r.Hooks.GuardEdits(ctx, hooksSay, r.call.ID, plan.FoundEdits), nil
}

// resolved is the call with the tool's real name and the arguments that count.
func (r *callRun) resolved() protocol.ToolCall {
	return protocol.ToolCall{ID: r.call.ID, Name: r.record.Tool, Arguments: r.record.Args}
}

// admit asks the policy and, if need be, the user. When it returns nil, the log says that the call may run.
func (r *callRun) admit(ctx context.Context, hooksSay hook.Outcome) error {
	named := policy.Action{Kind: policy.BuiltinTool, Target: r.tool.Name}
	if r.tool.External {
		named.Kind = policy.ExternalTool
	}
	request := permit{
		actions:   append([]policy.Action{named}, r.plan.Actions...),
		arguments: r.record.Args,
		question:  protocol.Approval{CallID: r.call.ID, Tool: r.tool.Name, Title: cmp.Or(r.plan.Title, r.tool.Name), Diff: r.plan.Diff},
		hooksSay:  &hooksSay,
		origin:    r.origin,
	}
	decision := r.withUndoWarning(r.decide(request))
	r.logStart(decision.Effect != policy.Allow || r.tool.OnlyAsks)
	if r.logErr != nil {
		return r.logErr
	}
	decision = r.withHooksAnswer(ctx, decision)
	asked := time.Now()
	choice, err := r.obtain(ctx, request, decision)
	if choice != "" {
		r.waited = time.Since(asked)
	}
	r.record.Verdict = decision.Effect
	r.record.Rule = decision.Rule
	r.record.Approval = string(choice)
	r.record.Unsandboxed = decision.Unsandboxed
	if err != nil {
		return err
	}
	if hooksSay.Halt {
		return errors.New("not run, because a hook ended the turn")
	}
	return r.logAdmitted()
}

func (r *callRun) run(ctx context.Context) (tool.Result, error) {
	r.outcome.Paths = pathsOf(r.plan, policy.Read, policy.Write, policy.Delete)
	for _, action := range r.plan.Actions {
		if action.Dir != "" && action.Dir != r.Rights.context.Policy.Places.Workspace {
			r.outcome.Paths = append(r.outcome.Paths, action.Dir)
		}
	}
	if err := r.Rights.openFolders(r.plan.Actions); err != nil { // first, so that undo covers them
		return tool.Result{}, err
	}
	if r.tool.Changes || len(r.plan.AlsoChanges) > 0 {
		done, err := r.Host.ProtectChange(ctx, r.change())
		if err != nil {
			return tool.Result{}, err
		}
		defer done()
	}
	defer r.Asker.running.add(r)()
	rt, flush := r.runtime()
	result, err := r.plan.Run(ctx, rt)
	r.learnFromChanges(ctx, err != nil || result.IsError)
	flush()
	if err != nil {
		result = r.failure(ctx, result, err)
	}
	if ctx.Err() == nil && (r.Hooks.Has(hook.PostToolUse) || r.Hooks.Has(hook.PostToolUseFailure)) {
		after := r.runPostHooks(ctx, r.Masker.Mask(result.Text), result.IsError)
		r.applyHookOutcome(after)
		if after.Output != nil {
			result.Text = *after.Output
		}
		if after.Blocked {
			r.outcome.Notes = append(r.outcome.Notes, "A hook says of that "+r.tool.Name+" call: "+after.Reason)
		}
	}
	return result, nil
}

func pathsOf(plan *tool.Plan, kinds ...policy.Kind) (paths []string) {
	for _, action := range plan.Actions {
		if slices.Contains(kinds, action.Kind) {
			paths = append(paths, action.Target)
		}
	}
	return paths
}

func (r *callRun) applyHookOutcome(said hook.Outcome) {
	r.log(protocol.NoticeEvents(said.Notices...)...)
	if said.Context != "" {
		r.outcome.Notes = append(r.outcome.Notes, said.Context)
	}
	r.outcome.Halt = r.outcome.Halt || said.Halt
}
