package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"chela/internal/app/engine"
	"chela/internal/app/project"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

// Options choose what a replay does for real.
type Options struct {
	Caller protocol.Caller
	// Model is asked in place of the recorded answers.
	Model string
	// Live runs the tools, in the caller's workspace and with no more rights than Mode, or the caller's own mode, gives.
	Live       bool
	Mode       protocol.Mode
	MaxCostUSD float64
}

// A Divergence is the first place where a replay left its recording.
type Divergence struct {
	Turn int    `json:"turn"`
	Step int    `json:"step"`
	What string `json:"what"`
	Diff string `json:"diff,omitzero"`
}

// Totals sum up one side.
type Totals struct {
	Model     string           `json:"model"`
	Turns     int              `json:"turns"`
	Steps     int              `json:"steps"`
	ToolCalls int              `json:"tool_calls"`
	Status    protocol.Outcome `json:"status"`
	Text      string           `json:"text"`
	Usage     protocol.Usage   `json:"usage"`
	CostUSD   *float64         `json:"cost_usd"`
}

func (t *Totals) add(model string, result protocol.Result, toolCalls int) {
	t.Model, t.Status, t.Text = model, result.Status, result.Text
	t.Turns, t.Steps, t.ToolCalls = t.Turns+1, t.Steps+result.Steps, t.ToolCalls+toolCalls
	t.Usage, t.CostUSD = t.Usage.Plus(result.Usage), protocol.AddUSD(t.CostUSD, result.CostUSD)
}

// A Report compares a replay with its recording.
type Report struct {
	Recorded Totals `json:"recorded"`
	Replayed Totals `json:"replayed"`
	// Divergence is nil if they agree.
	Divergence *Divergence `json:"divergence"`
}

// Run replays the recording at path.
func Run(ctx context.Context, e *engine.Engine, path string, opts Options) (*Report, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, protocol.Errorf(protocol.Invalid, "%v", err)
	}
	var localise func(start, string) string
	if opts.Live { // so that a call with an absolute path acts here, and not where it was recorded
		p, err := project.Load(opts.Caller, nil)
		if err != nil {
			return nil, err
		}
		inJSON := func(text string) string { return strings.Trim(strconv.Quote(text), `"`) }
		localise = func(s start, text string) string { return moved(text, inJSON(s.Workspace), inJSON(p.Places.Workspace)) }
	}
	takes, err := load(data, localise)
	if err != nil {
		return nil, protocol.Errorf(protocol.Invalid, "%s: %v", path, err)
	}
	report := &Report{Recorded: Totals{CostUSD: new(0.0)}, Replayed: Totals{CostUSD: new(0.0)}}
	for _, t := range takes {
		agreed := report.Divergence == nil
		if len(t.turns) > 0 && (agreed || opts.Model != "") {
			if err := (&player{Options: opts, take: t, report: report}).play(ctx, e); err != nil {
				return nil, err
			}
		}
		// Another model goes on past the cut, which is no fault of its own.
		if cut, d := t.cut(), report.Divergence; cut != nil && agreed && (d == nil || opts.Model != "" && d.Turn == cut.Turn && d.Step > cut.Step) {
			report.Divergence = cut
		}
	}
	return report, nil
}

func (p *player) play(ctx context.Context, e *engine.Engine) (err error) {
	set := p.Config
	req := protocol.OpenRequest{
		Caller: p.Caller, Model: p.Model, Mode: p.Mode, MaxCostUSD: p.MaxCostUSD, MaxSteps: set.MaxSteps,
		System: set.System, NoTools: set.NoTools, Offline: set.Offline, JSONSchema: set.JSONSchema,
	}
	if p.asking() {
		// A model whose calls find no recorded result may flounder, at the user's expense.
		longest := slices.MaxFunc(p.turns, func(a, b *turn) int { return len(a.steps) - len(b.steps) })
		req.MaxSteps = min(cmp.Or(req.MaxSteps, config.Defaults().Limits.MaxSteps), 2*len(longest.steps)+10)
	}
	closeStage, err := p.openStage(ctx, e, req)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeStage()) }()
	p.stage.Log.Observe(p.observe)
	if model := p.stage.Log.State().ModelInUse; model != nil {
		p.useModel(*model)
	}
	for _, t := range p.turns {
		if err := p.playTurn(ctx, t); err != nil || p.report.Divergence != nil && !p.asking() {
			return err
		}
	}
	return nil
}

func (p *player) useModel(model protocol.Model) {
	p.recordedModel = model.ID
	if !p.asking() {
		p.stage.UseConnection(&provider.Connection{Model: model})
	}
}

func (p *player) playTurn(ctx context.Context, t *turn) error {
	turnCtx, stop := context.WithCancel(ctx)
	defer stop()
	p.begin(t, stop)
	if err := p.prepare(ctx, t); err != nil || p.report.Divergence != nil && !p.asking() {
		return err
	}
	recorded := cmp.Or(t.end, &protocol.Result{Status: protocol.Interrupted})
	p.noteRecorded(t.events())
	if len(p.steps) == 0 { // the loop had no part in it, as when the prompt went straight to a sub-agent
		return p.stage.Log.Append(append(t.opening, protocol.Event{Type: protocol.EventTurnEnd, TurnEnd: recorded})...)
	}
	opening := slices.DeleteFunc(slices.Clone(t.opening), func(e protocol.Event) bool { return e.User == nil })
	if last := len(opening) - 1; p.Config.JSONSchema != nil && last > 0 && opening[last].User.Typed == "" {
		opening = opening[:last] // the loop itself says what form the answer must have
	}
	result, err := p.stage.RunOpened(turnCtx, opening, p.Live)
	if err = errors.Join(err, p.failure, ctx.Err()); err != nil {
		return err
	}
	if p.asking() && result.Status == protocol.Failed && result.Steps == 0 {
		return errors.New(result.Error)
	}
	p.judge(t, *recorded, result)
	if err := p.stage.Log.Deliver(); err != nil { // what was typed under an interrupted turn
		return err
	}
	return p.stage.Log.Append(protocol.Event{Type: protocol.EventTurnEnd, TurnEnd: &result})
}

// prepare repeats what came between two turns.
func (p *player) prepare(ctx context.Context, t *turn) (err error) {
	log, query := p.stage.Log, t.opening[0].User.Typed
	for _, e := range t.before {
		switch {
		case e.Model != nil:
			if p.useModel(*e.Model); !p.asking() {
				err = log.Append(e)
			}
		case e.Prefix != nil && !p.asking():
			p.comparePrefix(e.Prefix, query)
			err = log.Append(e)
		case e.Rewind != nil, e.User != nil, e.Type == protocol.EventPlan:
			p.noteRecorded([]protocol.Event{e})
			err = log.Append(e)
		case e.Compaction != nil && !p.asking():
			e.Compaction = new(p.renumbered(*e.Compaction))
			err = log.Append(e)
		case e.Type == protocol.EventMode && p.Live && p.Mode == "":
			err = p.stage.SetMode(protocol.Weaker(p.stage.Project.Policy.File.Mode, e.Mode))
		case e.ToolStart != nil && e.ToolStart.Arguments != nil && p.Live:
			_, err = p.stage.Call(ctx, e.ToolStart.Name, e.ToolStart.Arguments)
		}
		if err != nil {
			return err
		}
	}
	if p.Live {
		if err := errors.Join(p.setGoal(t.goal), p.attachAgain(ctx, t.opening)); err != nil {
			return err
		}
	}
	if p.asking() {
		return log.Append(p.stage.PrefixEvents(query)...)
	}
	if state := log.State(); state.Prefix == nil || state.ModelInUse == nil {
		return protocol.Errorf(protocol.Invalid, "the recording lacks its model or its system prompt")
	}
	return nil
}

// setGoal leaves out a command that would ask: a goal's check never does, since it counts as the user's own.
func (p *player) setGoal(command string) error {
	check := policy.Action{Kind: policy.Command, Target: command, Dir: p.stage.Places().Workspace}
	if command != "" && !p.stage.Allows(check) {
		command = ""
	}
	return p.stage.SetGoal(command)
}

// attachAgain reads the files that came with a turn's prompts, as the tools let the model replace only what it has read.
func (p *player) attachAgain(ctx context.Context, opening []protocol.Event) error {
	for _, e := range opening {
		if e.User == nil || e.User.Typed == "" {
			continue
		}
		for _, part := range e.User.Message.Parts {
			now, err := p.stage.AttachAgain(ctx, part)
			if err != nil {
				return err
			}
			p.compare("an attached file differs",
				p.comparedResult(protocol.ToolResult{Text: part.Text}, tool.KindRead), p.comparedResult(protocol.ToolResult{Text: now}, tool.KindRead))
		}
	}
	return nil
}

// judge compares what a whole turn did, and adds it to the totals.
func (p *player) judge(t *turn, recorded, replayed protocol.Result) {
	var answers []*protocol.Message
	for _, s := range t.steps {
		if s.Purpose == "task" && s.Answer != nil {
			answers = append(answers, s.Answer.Message)
		}
	}
	then, thenCalls := showSteps(answers)
	now, nowCalls := showSteps(p.answers)
	p.report.Recorded.add(p.recordedModel, recorded, thenCalls)
	p.report.Replayed.add(p.stage.Model().ID, replayed, nowCalls)
	if p.step = 1; p.asking() {
		for p.step <= min(len(then), len(now)) && then[p.step-1] == now[p.step-1] {
			p.step++
		}
		p.compare("the model took other steps", strings.Join(then, ""), strings.Join(now, ""))
	}
	p.step = len(now)
	switch {
	case !p.asking() && p.next < len(p.steps):
		p.diverge(fmt.Sprintf("the loop ended after %d of %d model calls: %s", p.next, len(p.steps), cmp.Or(replayed.Error, string(replayed.Status))), "")
	case !p.cutShort && recorded.Status != protocol.Interrupted:
		p.compare("the outcome differs", fmt.Sprintf("%s\n%s\n", recorded.Status, recorded.Text), fmt.Sprintf("%s\n%s\n", replayed.Status, replayed.Text))
	}
}

// showSteps tells each answer by its calls. The words around them are not compared.
func showSteps(answers []*protocol.Message) (steps []string, calls int) {
	for _, m := range answers {
		var lines []string
		for _, c := range m.Calls() {
			lines = append(lines, showCall(c))
		}
		slices.Sort(lines)
		steps, calls = append(steps, cmp.Or(strings.Join(lines, ""), "(answers)\n")), calls+len(lines)
	}
	return steps, calls
}

func (p *player) compare(what, recorded, replayed string) bool {
	if recorded != replayed {
		_, hunks, _ := strings.Cut(workspace.Diff("", &recorded, &replayed), "+++ b/\n")
		p.diverge(what, "--- recorded\n+++ replayed\n"+hunks)
	}
	return recorded == replayed
}
