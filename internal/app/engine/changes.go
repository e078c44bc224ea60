package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"chela/internal/agent"
	"chela/internal/format/words"
	"chela/internal/safety/policy"
	"chela/internal/store/checkpoint"
	"chela/internal/system/workspace"
)

// changes ties what the tools change to the turn that undo takes back.
type changes struct {
	conversation *Conversation

	mu sync.Mutex
	// turn is the running turn's checkpoint, or nil.
	turn *checkpoint.Turn
	// ownCall is that of a call which the user is making outside a turn, or nil.
	ownCall *checkpoint.Turn
	// files are those that this process's turns have changed.
	files []string
	// callContext is the newest call's, so that an interrupt also ends a question about it.
	callContext context.Context
}

func (ch *changes) beginTurn(number int) {
	turn := ch.conversation.Checkpoints.Begin(ch.conversation.ID, number)
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.turn = turn
}

func (ch *changes) running() *checkpoint.Turn {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.turn
}

// checkpointID names the checkpoint that changes go into now. It is "" between protected calls.
func (ch *changes) checkpointID() string {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if turn := cmp.Or(ch.turn, ch.ownCall); turn != nil {
		return turn.ID()
	}
	return ""
}

func (ch *changes) endTurn() {
	changed := ch.end(ch.running())
	ch.mu.Lock()
	ch.turn = nil
	ch.files = append(ch.files, changed...)
	ch.mu.Unlock()
	if notice := policy.SelfRunningNotice(changed); notice != "" {
		ch.conversation.Notify(notice)
	}
	ch.conversation.Project.Skills.EndTurn()
}

// end completes a turn's journal, and returns the files that it changed.
func (ch *changes) end(turn *checkpoint.Turn) []string {
	summary, err := turn.End()
	if err != nil {
		ch.conversation.Notify("Undo may not cover this turn: " + err.Error())
	}
	if summary.HeldBytes > 0 {
		ch.conversation.Notify("Undo keeps the " + words.Bytes(summary.HeldBytes) +
			" that was deleted, so that disk space is not free yet. To free it, run `chela recover --drop` or /recover --drop.")
	}
	return summary.Changed
}

func (ch *changes) changedFiles() []string {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return slices.Clone(ch.files)
}

// protectCall holds a call back until it can be undone. Outside a turn, it is a checkpoint of its own.
func (ch *changes) protectCall(ctx context.Context, call checkpoint.Call) (done func(), err error) {
	c := ch.conversation
	for _, dir := range c.AddedDirs() {
		c.Checkpoints.Cover(dir)
	}
	ch.mu.Lock()
	ch.callContext = ctx
	turn := cmp.Or(ch.turn, ch.ownCall)
	if turn != nil {
		ch.mu.Unlock()
		return turn.Protect(ctx, call)
	}
	turn = c.Checkpoints.Begin(c.ID, 0)
	ch.ownCall = turn
	ch.mu.Unlock()
	end := func() {
		ch.mu.Lock()
		ch.ownCall = nil
		ch.mu.Unlock()
		ch.end(turn)
	}
	callDone, err := turn.Protect(ctx, call)
	if err != nil {
		end()
		return nil, err
	}
	return func() {
		callDone()
		end()
	}, nil
}

// ProtectChange implements agent.Host.
func (a *agentInstance) ProtectChange(ctx context.Context, change agent.Change) (done func(), err error) {
	c := a.conversation
	c.gitStatus.Store(nil) // it is about to be out of date
	if a.checkout != nil {
		if err := a.checkout.NoteWritten(change.Writes); err != nil {
			return nil, err
		}
	}
	// The temporary folder and a sub-agent's worktree are chela's own, and go away by themselves.
	own := []string{a.env.Temp}
	if a.env != c.env {
		own = append(own, a.env.Policy.Places.Root)
	}
	isOwn := func(path string) bool {
		return slices.ContainsFunc(own, func(dir string) bool {
			_, inside := workspace.Within(dir, path)
			return inside
		})
	}
	unseen := change.Sandboxed && !a.env.Supervised(ctx)
	return c.changes.protectCall(ctx, checkpoint.Call{
		Writes:       slices.DeleteFunc(change.Writes, isOwn),
		Deletes:      slices.DeleteFunc(change.Deletes, isOwn),
		Unsupervised: unseen || change.Outside != "" || change.Hooks,
		Unasked:      unseen,
		Lasting:      change.Outside,
	})
}

// permit asks the user whether changes may go on that undo could not take back.
// With nobody there to answer now, they may not.
func (ch *changes) permit(why error) error {
	ch.mu.Lock()
	ctx := ch.callContext
	ch.mu.Unlock()
	if ctx != nil && ctx.Err() == nil && ch.conversation.asker.Confirm(ctx, "Go on without undo for this turn?", why.Error()) {
		return nil
	}
	return why
}

func (c *Conversation) openCheckpoints() {
	p := c.Project
	c.changes = &changes{conversation: c}
	c.Checkpoints = checkpoint.Open(c.Places(), p.Env, checkpoint.Options{
		AlsoDirs:   c.options.Load().AddDirs,
		Hidden:     c.rules.Hidden,
		AutoCommit: p.Settings.GitAutoCommit,
		Permit:     c.changes.permit,
		JobsRun:    func() bool { return c.env.HasJobs() },
	})
}
