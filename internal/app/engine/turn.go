package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"chela/internal/agent"
	"chela/internal/agent/prompt"
	"chela/internal/app/subagent"
	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/store/news"
	"chela/internal/store/session"
	"chela/internal/tool/plan"
)

// turns is what a conversation's turns do, in the order that its runner gives
// them. Only the turn that has the conversation touches these fields.
type turns struct {
	conversation *Conversation
	// prompts are the user's own messages in the turn's opening.
	prompts []protocol.User
	hadTurn bool
	// suspended says that the turn stays open in the log, for another process.
	suspended bool
	// cutOff says that the turn was ended by chela's stopping, and not by the user.
	cutOff bool
}

// Queue implements runner.Turns.
func (t *turns) Queue(said []protocol.Said) error { return t.conversation.Log.Queue(said...) }

// AwaitsAnswer implements runner.Turns.
func (t *turns) AwaitsAnswer() bool {
	state := t.conversation.Log.State()
	return state.AwaitsAnswer()
}

// Begin implements runner.Turns.
func (t *turns) Begin(said []protocol.Said) error {
	c := t.conversation
	if err := c.Log.Settle(); err != nil {
		return err
	}
	// What the user said comes first, so that it opens the turn; queued notes follow.
	var opening, notes []protocol.Event
	t.prompts = nil
	for _, s := range slices.Concat(c.Log.State().Queued, said) {
		if s.Typed == "" {
			notes = append(notes, s.Event())
			continue
		}
		opening = append(opening, s.Event())
		t.prompts = append(t.prompts, s.User)
	}
	opening = append(opening, notes...)
	if len(opening) == 0 {
		return errors.New("the message was withdrawn")
	}
	opening[0].Turn = c.Log.State().LastTurn + 1
	query := opening[0].User.Typed
	c.account.BeginTurn(0)
	return c.Log.Append(slices.Concat(c.optionEvents(), c.PrefixEvents(query), opening, c.updateEvents(query), c.preface.takeEvents(), c.modeNews(), c.goalNews())...)
}

// updateEvents tell the model what has changed since its last turn began.
func (c *Conversation) updateEvents(query string) []protocol.Event {
	state := c.Log.State()
	if state.Prefix == nil || len(state.Shown) == 0 {
		return nil
	}
	update := prompt.Update(c.PromptInput(query), state.Prefix, state.History, state.Shown[len(state.Shown)-1].Time)
	if update == nil {
		return nil
	}
	return []protocol.Event{protocol.MessageEvent(update.As(protocol.KindUpdate, protocol.FromChela))}
}

// resume goes on with a turn that an earlier process left between two steps, or parked at an approval.
func (c *Conversation) resume(parked *session.Parked) error {
	return c.runner.Resume(func(ctx context.Context) {
		c.account.BeginTurn(len(c.Log.State().TurnSpent))
		if parked == nil {
			return
		}
		c.asker.Restore(parked)
		if parked.Path != "" {
			// If the file has changed meanwhile, so has the plan's digest, and the user is asked again.
			c.MarkRead(ctx, parked.Path)
		}
	})
}

// Run implements runner.Turns.
func (t *turns) Run(ctx context.Context) protocol.Result {
	c := t.conversation
	t.hadTurn = true
	c.subagents.Store(0)
	state := c.Log.State()
	result := t.workUndoably(ctx, state.Turn())
	t.suspended = errors.Is(context.Cause(ctx), agent.ErrSuspended) && c.Log.State().Parked != nil
	if result.Status == protocol.HandedOver {
		t.suspended = c.Log.Append(protocol.Event{Type: protocol.EventHandover}) == nil
		result.Status = protocol.Interrupted
	}
	if t.suspended {
		return result
	}
	t.cutOff = result.Status == protocol.Interrupted && errors.Is(context.Cause(ctx), agent.ErrSuspended)
	if c.asker.Policy() == protocol.AskUser { // the user is back, and sees it end
		news.Remove(c.Project.Places.Home, c.ID)
	}
	result.Report = c.report()
	t.logLooseEnds(ctx, result)
	return result
}

func (t *turns) workUndoably(ctx context.Context, number int) protocol.Result {
	changes := t.conversation.changes
	changes.beginTurn(number)
	defer changes.endTurn()
	c := t.conversation
	return c.traced(ctx, func(ctx context.Context) protocol.Result { return c.billed(t.work(ctx)) })
}

// report sums up the newest turn if nobody watched it, or if it had a goal.
func (c *Conversation) report() *protocol.Report {
	options := c.options.Load()
	watched := !options.Unattended || c.asker.Policy() == protocol.AskUser
	if watched && options.Until == "" && !c.Request.Report {
		return nil
	}
	state := c.Log.State()
	changed, err := c.Checkpoints.Changed(context.Background(), c.ID, state.Turn())
	if err != nil {
		c.Notify("The report may lack changed files: " + err.Error())
	}
	changed = c.editedFirst(changed, state.ChangedFiles)
	return task.NewReport(c.Sessions.Events(c.ID, 0), state, changed, c.Project.Masker.Mask(options.Until))
}

func (t *turns) work(ctx context.Context) protocol.Result {
	c := t.conversation
	if len(t.prompts) == 1 && !c.Request.NoTools {
		definitions, _ := c.Project.Agents()
		if task, addressed := subagent.Addressed(t.prompts[0], definitions); addressed {
			return c.runAddressed(ctx, task)
		}
	}
	return c.runLoop(ctx)
}

// logLooseEnds records what a turn that did not finish leaves behind. Where these writes fail, so does End's, which tells.
func (t *turns) logLooseEnds(ctx context.Context, result protocol.Result) {
	c := t.conversation
	var err error
	if items, paused := plan.Pause(c.Log.State().Plan); paused && result.Status != protocol.Done {
		err = c.setPlan(items)
	}
	if c.Goal() != nil && result.Status != protocol.Interrupted && result.Status != protocol.Failed {
		err = errors.Join(err, c.SetGoal("")) // it has been reached, or given up
	}
	if result.Status == protocol.Interrupted && !t.cutOff {
		interrupted := protocol.MessageEvent(protocol.Note(protocol.FromChela, "The user interrupted you here."))
		err = errors.Join(err, c.Log.Append(interrupted), c.Log.Deliver())
	}
	if err != nil {
		slog.Warn("closing a turn", "conversation", c.ID, "error", err)
	}
}

// End implements runner.Turns.
func (t *turns) End(result protocol.Result) {
	if t.suspended {
		return
	}
	c := t.conversation
	c.Log.EndTurn(c.billed(result))
}

// billed completes a result with what the turn has cost.
func (c *Conversation) billed(result protocol.Result) protocol.Result {
	spent := c.Log.State().TurnSpent
	result.SessionID = c.ID
	result.Steps = c.account.Steps()
	if len(spent) > 0 || c.Model().Price != nil {
		result.CostUSD = new(0.0)
	}
	result.Usage = protocol.Usage{}
	for _, spend := range spent {
		result.Usage = result.Usage.Plus(spend.Usage)
		result.CostUSD = protocol.AddUSD(result.CostUSD, spend.USD)
	}
	return result
}

// Flush implements runner.Turns.
func (t *turns) Flush() {
	if err := t.conversation.Log.Sync(); err != nil {
		t.conversation.Notify("The conversation may not have reached the disk: " + err.Error())
	}
}

// RunOpened logs an opening that the caller has made, as a replay does, and runs
// the loop on it. The caller logs the result. Without live tools it takes no checkpoint.
func (c *Conversation) RunOpened(ctx context.Context, opening []protocol.Event, live bool) (protocol.Result, error) {
	if err := c.Log.Append(opening...); err != nil {
		return protocol.Result{}, err
	}
	c.account.BeginTurn(0)
	c.subagents.Store(0)
	if live {
		c.changes.beginTurn(opening[0].Turn)
		defer c.changes.endTurn()
	}
	return c.billed(c.runLoop(ctx)), nil
}
