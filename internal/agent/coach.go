package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"chela/internal/agent/redraft"
	"chela/internal/model/llm"
	"chela/internal/model/provider"
	"chela/internal/model/textcall"
	"chela/internal/protocol"
	"chela/internal/system/workspace"
	"chela/internal/tool"
	"chela/internal/tool/file"
)

const (
	// maxSecondTries bounds how often in one turn a small model is asked again for a call.
	maxSecondTries = 3
	// secondTryTokens ends the prose of a model that may not stop before it has made a call.
	secondTryTokens = 400
	// maxSameResults is how often in one turn it may make one call to the same end, before it has to answer.
	maxSameResults  = 3
	maxFailureBytes = 600
)

// An effort is what has come of a turn's calls so far.
type effort struct {
	// acted says that a call has worked which may change something.
	acted bool
	// failed is the tool of the newest call, if that failed. A refusal is no failure, since it is final.
	failed  *tool.Tool
	refused bool
	// failure is the output of the newest command that failed.
	failure string
	// results counts each call with its result. circling says that one has come too often.
	results  map[outcomeKey]int
	circling bool
	tries    int
	nudged   bool
}

func (e *effort) see(call protocol.ToolCall, called *tool.Tool, outcome Outcome) {
	if called == nil {
		called = &tool.Tool{}
	}
	if e.results == nil {
		e.results = map[outcomeKey]int{}
	}
	key := outcomeKey{name: call.Name, arguments: string(call.Arguments), result: outcome.Result.Text}
	e.results[key]++
	e.circling = e.circling || e.results[key] >= maxSameResults
	e.failed = nil
	switch {
	case outcome.Refusal != nil:
		e.refused = true
	case outcome.Result.IsError:
		e.failed = called
		if called.Kind == tool.KindExecute {
			e.failure = Clip(outcome.Result.Text, maxFailureBytes)
		}
	default:
		e.acted = e.acted || called.Changes
	}
}

// A coach stands between a small model and the loop. It asks again where the
// model gives up, and has it write out the edits that it only describes. What it
// returns is an ordinary answer, whose calls pass the gate like any others.
type coach struct {
	*turn
	model *provider.Connection
	// request is what the user typed for this turn.
	request string
	// spent is the usage of the answers that were not passed on.
	spent protocol.Usage
}

// connection is the model for the turn's next call.
func (t *turn) connection() *provider.Connection {
	conn := t.Gate.Host.Connection()
	state := t.Gate.Log.State()
	if conn.Model.Profile() != protocol.SmallProfile || len(state.Prefix.Tools) == 0 || len(state.Shown) == 0 {
		return conn
	}
	return provider.Fixed(conn.Model, &coach{turn: t, model: conn, request: state.Shown[len(state.Shown)-1].Typed})
}

// Stream implements llm.Provider.
func (c *coach) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	if c.effort.circling {
		return c.endCircle(ctx, *req, onDelta)
	}
	response, err := c.model.Stream(ctx, req, onDelta)
	if err != nil {
		return nil, err
	}
	if len(response.Message.Calls()) == 0 && response.Stop == protocol.StopEnd {
		response, err = c.tryAgain(ctx, *req, response, onDelta)
		if err != nil {
			return nil, err
		}
	}
	written := map[string]bool{}
	for i, part := range response.Message.Parts {
		if part.Kind != protocol.PartCall {
			continue
		}
		call, err := c.writeOut(ctx, *part.Call, written)
		if err != nil {
			return nil, err
		}
		response.Message.Parts[i].Call = &call
	}
	response.Wasted = response.Wasted.Plus(c.spent)
	return response, nil
}

// endCircle asks for an answer without calls, since no note gets a small model out of a circle.
func (c *coach) endCircle(ctx context.Context, req llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	c.effort.circling = false
	req.ForbidTools = true
	req.MaxTokens = secondTryTokens
	response, err := c.model.Stream(ctx, &req, func(llm.Delta) {})
	if err != nil {
		return nil, err
	}
	if _, spelled := textcall.Extract(response.Message.Text(), req.Tools); len(spelled)+len(response.Message.Calls()) > 0 {
		response.Message.Parts = []protocol.Part{protocol.TextPart("I kept making the same call, and got no further.")}
	}
	onDelta(llm.Delta{Kind: llm.DeltaText, Text: response.Message.Text()})
	return response, nil
}

// reminder says why an answer without calls may come too early, or is "".
// required says that the task surely needs another call.
func (c *coach) reminder() (text string, required bool) {
	e := &c.effort
	switch {
	case e.refused || e.tries >= maxSecondTries || c.Schema != nil:
		return "", false
	case e.failed != nil:
		// That a command fails may be just what the user wanted to know.
		return "The last call failed. Try another way to do this: " + c.request, e.failed.Kind != tool.KindExecute
	case !e.acted && !e.nudged && isOrder(c.request):
		e.nudged = true
		return "Nothing has been changed or run yet. If my request needs that, call a tool now: " + c.request, false
	}
	return "", false
}

// tryAgain returns a new answer if that gets further, and else the first one. The
// history never holds an answer that gave up, since a small model would repeat it.
func (c *coach) tryAgain(ctx context.Context, req llm.Request, first *llm.Response, onDelta func(llm.Delta)) (*llm.Response, error) {
	reminder, required := c.reminder()
	if reminder == "" {
		return first, nil
	}
	c.effort.tries++
	req.Messages = append(slices.Clip(req.Messages), protocol.UserText(reminder))
	req.RequireTool = required
	req.MaxTokens = secondTryTokens
	second, err := c.model.Stream(ctx, &req, func(llm.Delta) {})
	if err != nil {
		return nil, err
	}
	calls := second.Message.Calls()
	if second.Stop != protocol.StopEnd || !slices.ContainsFunc(calls, c.getsFurther) || slices.ContainsFunc(calls, c.goesTooFar) {
		c.discard(second)
		return first, nil
	}
	c.discard(first)
	onDelta(llm.Delta{Kind: llm.DeltaRetry, Text: "the model stopped before the work was done"})
	return second, nil
}

// getsFurther judges a call of a second try. Where nothing has failed, a mere
// read is the model's way of obeying a reminder that it did not need.
func (c *coach) getsFurther(call protocol.ToolCall) bool {
	called := c.Gate.Tools.Known(call)
	return called != nil && (called.Changes || c.effort.failed != nil)
}

// goesTooFar picks a change to a file that only the reminder has called for: the user gave no order, and the model had tried none.
func (c *coach) goesTooFar(call protocol.ToolCall) bool {
	return changesFiles(c.Gate.Tools.Known(call)) && !changesFiles(c.effort.failed) && !isOrder(c.request)
}

func changesFiles(t *tool.Tool) bool { return t != nil && t.Changes && t.Kind != tool.KindExecute }

func (c *coach) discard(response *llm.Response) {
	c.spent = c.spent.Plus(response.Usage).Plus(response.Wasted)
}

// writeOut turns a change in words into the text to replace. So it does with an
// overwrite that would drop much of a file, by which a small model means to add.
// written holds the files that earlier calls of the same answer are about to change.
func (c *coach) writeOut(ctx context.Context, call protocol.ToolCall, written map[string]bool) (protocol.ToolCall, error) {
	var described file.DescribedEdit
	called := c.Gate.Tools.Known(call)
	if called == nil || !called.Described || call.Invalid != "" {
		return call, nil
	}
	// The gate would take file_path for path, and the overwrite would then run as it is.
	_, arguments, _ := c.Gate.Tools.Resolve(ctx, call) // what cannot be mended comes back unchanged
	if json.Unmarshal(arguments, &described) != nil {
		return call, nil
	}
	change := cmp.Or(described.Content, described.Change)
	if change == nil || described.Path == "" {
		return call, nil
	}
	if written[described.Path] {
		call.Invalid = "not run: make one change to a file at a time"
		return call, nil
	}
	written[described.Path] = true
	read := file.ReadCall(described.Path)
	read.ID = "read_" + rand.Text()[:12]
	outcome, err := c.Gate.Call(ctx, read, Mention)
	if err != nil {
		return call, err
	}
	content, lines := file.Unnumbered(outcome.Result.Text)
	isEmpty := slices.Contains(slices.Collect(maps.Values(outcome.Result.Seen)), workspace.Hash(nil))
	if !outcome.Result.IsError && lines == 0 && !isEmpty {
		call.Invalid = described.Path + " is not a plain text file, so it was not changed."
		return call, nil
	}
	if described.Content != nil && redraft.KeepsMost(content, *change) {
		return call, nil
	}
	if outcome.Result.IsError {
		call.Invalid = outcome.Result.Text
		c.effort.refused = c.effort.refused || outcome.Refusal != nil
		return call, nil
	}
	task := redraft.Task{Path: described.Path, Content: content, Request: c.request, Change: *change, Failure: c.effort.failure}
	edit, err := redraft.Write(ctx, c.askAside, task)
	if errors.Is(err, redraft.ErrNoDraft) {
		call.Invalid = described.Path + " was not changed. If it still needs a change, make that with a shell command."
		return call, nil
	}
	finished := file.EditCall(described.Path, edit.Old, edit.New)
	finished.ID = call.ID
	return finished, err
}

// askAside is a redraft.AskFunc.
func (c *coach) askAside(ctx context.Context, system string, messages []*protocol.Message, tokens int) (string, bool, error) {
	req := &llm.Request{System: system, Messages: messages, MaxTokens: tokens}
	response, err := c.model.Fork().Stream(ctx, req, func(llm.Delta) {})
	if err != nil {
		return "", false, err
	}
	c.discard(response)
	return response.Message.Text(), response.Stop == protocol.StopEnd, nil
}
