// Package agent is the loop that asks a model and runs its calls, and the one
// gate that every call passes. It knows no screen, and no disk but the log.
package agent

import (
	"context"
	"errors"
	"strings"

	"chela/internal/model/llm"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/store/cost"
	"chela/internal/system/config"
)

// A Host is the conversation as one of its agents sees it.
type Host interface {
	// Connection is the model for the next call, which the user may change midway.
	Connection() *provider.Connection
	// ProtectChange returns once a change can be undone. done says that the call is over.
	ProtectChange(ctx context.Context, change Change) (done func(), err error)
	// NestedRules returns the rules of folders that calls have touched for the first time, or nil.
	NestedRules(paths []string) *protocol.Message
	// News is what has happened beside the model since its last call, such as the end of a job.
	News() []string
	// AgentNews has the results of the sub-agents that have ended in the background since then.
	AgentNews() []string
	// Reminders tell the model again what a summary has taken from it, such as the mode.
	Reminders() []protocol.Event
	// Goal is what has to pass before the turn may end, or nil.
	Goal() *Goal
}

// A Caller gives a tool call its one result. The Gate is one, and a replay wraps it.
type Caller interface {
	Call(ctx context.Context, call protocol.ToolCall, origin Origin) (Outcome, error)
}

// An Agent works through the turns of one conversation, one at a time.
type Agent struct {
	Gate *Gate
	// Caller runs the model's calls: Gate, or something around it.
	Caller  Caller
	Account *Account
	// Model is the agent's own series of model calls.
	Model      *MeteredModel
	Compaction config.Compaction
	// Compactor, if set, is asked before every step in place of compact.Due and compact.Run.
	Compactor Compactor
	// MaxSteps caps its own model calls in a turn; zero is no cap.
	MaxSteps int
	// Schema, if set, is the form that the final answer must have.
	Schema *Schema

	pause pause
}

// A turn is the loop's memory from a prompt to its answer.
type turn struct {
	*Agent
	steps    int
	repeats  repeats
	progress progress
	effort   effort
	finish   finish
}

// ErrSuspended, as the cause of a context's end, says that chela is stopping, not
// the user. A turn that only waits for an approval then stays open in the log.
var ErrSuspended = errors.New("chela is stopping")

var (
	errStepLimit = errors.New("the step limit was reached")
	errHalted    = errors.New("a hook ended the turn")
)

// Run works until the model has answered the log's newest prompt. The result
// has the status, text and steps; the caller adds the rest and logs it.
func (a *Agent) Run(ctx context.Context) protocol.Result {
	t := &turn{Agent: a}
	err := t.start(ctx)
	if err == nil {
		err = t.loop(ctx)
	}
	result := protocol.Result{Status: protocol.Done, Text: t.finish.text, Steps: t.steps}
	_, overBudget := errors.AsType[*cost.LimitError](err)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		result.Status = protocol.Interrupted
	case errors.Is(err, errPaused):
		result.Status = protocol.HandedOver
	case errors.Is(err, errStepLimit):
		result.Status = protocol.Limit
		result.Error = err.Error() + `; say "continue", or raise --max-steps or limits.max_steps`
	case overBudget, errors.Is(err, errCutOff), errors.Is(err, errGoalMissed):
		result.Status = protocol.Limit
		result.Error = err.Error()
	default:
		result.Status = protocol.Failed
		result.ErrorKind = string(llm.KindOf(err))
		result.Error = err.Error()
	}
	return result
}

// start takes up the calls at which a parked turn stopped, or else opens a new turn.
func (t *turn) start(ctx context.Context) error {
	if calls := t.Gate.Log.OpenCalls(); len(calls) > 0 {
		return t.runCalls(ctx, calls)
	}
	if t.Schema != nil {
		return t.note(t.Schema.instruction())
	}
	return nil
}

func (t *turn) loop(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := t.takeStep(); err != nil {
			return err
		}
		if err := t.catchUp(); err != nil {
			return err
		}
		response, err := t.askUnlessPaused(ctx)
		if err != nil {
			return err
		}
		t.steps++
		if calls := response.Message.Calls(); len(calls) > 0 {
			t.finish.carried = ""
			if err := t.runCalls(ctx, calls); err != nil {
				return err
			}
			continue
		}
		done, err := t.conclude(ctx, response)
		if done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (t *turn) askUnlessPaused(ctx context.Context) (*llm.Response, error) {
	ctx, done := t.pause.watch(ctx)
	defer done()
	if isPaused(ctx) {
		return nil, errPaused
	}
	response, err := t.askModel(ctx, t.connection)
	if err != nil && isPaused(ctx) {
		return nil, errPaused
	}
	return response, err
}

func (t *turn) takeStep() error {
	if t.MaxSteps > 0 && t.steps >= t.MaxSteps {
		return errStepLimit
	}
	return t.Account.takeStep()
}

// catchUp gives the model all that came in since its last call.
func (t *turn) catchUp() error {
	if err := t.note(t.Gate.Host.News()...); err != nil {
		return err
	}
	if err := t.noteFrom(protocol.FromAgent, t.Gate.Host.AgentNews()...); err != nil {
		return err
	}
	return t.Gate.Log.Deliver()
}

// note tells the model something in chela's own words.
func (a *Agent) note(texts ...string) error { return a.noteFrom(protocol.FromChela, texts...) }

func (a *Agent) noteFrom(sender protocol.Sender, texts ...string) error {
	if len(texts) == 0 {
		return nil
	}
	return a.Gate.Log.Append(protocol.MessageEvent(protocol.Note(sender, strings.Join(texts, "\n"))))
}

// Notify tells the user something that the model does not read.
func (a *Agent) Notify(texts ...string) error {
	return a.Gate.Log.Append(protocol.NoticeEvents(texts...)...)
}
