package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/safety/secret"
	"chela/internal/tool"
)

type jobArguments struct {
	ID      string  `json:"id"`
	Action  string  `json:"action"`
	Text    string  `json:"text"`
	WaitFor string  `json:"wait_for"`
	Wait    float64 `json:"wait_seconds"`
}

// A jobCall is one call of the job tool.
type jobCall struct {
	*Shell
	job     *job
	limit   time.Duration
	pattern *regexp.Regexp
	// keys are what it types.
	keys string
}

func (s *Shell) prepareJob(_ context.Context, args jobArguments) (*tool.Plan, error) {
	if args.Action != "output" && args.Action != "input" && args.Action != "stop" {
		return nil, fmt.Errorf("action must be output, input or stop, not %q", args.Action)
	}
	c := &jobCall{Shell: s}
	var err error
	if c.limit, err = seconds("wait_seconds", args.Wait); err != nil {
		return nil, err
	}
	if c.pattern, err = compileWaitFor(args.WaitFor); err != nil {
		return nil, err
	}
	if c.job, err = s.jobs.find(args.ID); err != nil {
		return nil, err
	}
	title := fmt.Sprintf("%s %s: %s", args.Action, c.job.id, c.job.command)
	switch {
	case args.Action == "input":
		return c.planInput(args.Text)
	case args.Text != "":
		return nil, errors.New("text goes with action: input")
	case args.Action == "stop":
		return &tool.Plan{Title: title, Run: c.stop}, nil
	}
	return &tool.Plan{Title: title, Run: c.read}, nil
}

func (c *jobCall) stop(ctx context.Context, _ tool.Runtime) (tool.Result, error) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = c.Stop(c.job.id)
	}()
	wait(ctx, stopped, time.Minute)
	return c.reportJob(c.job), nil
}

func (c *jobCall) read(ctx context.Context, _ tool.Runtime) (tool.Result, error) {
	e := expectation{limit: cmp.Or(c.limit, c.patience), pattern: c.pattern, whole: true}
	e.untilSilent = c.keys != "" && c.pattern == nil && c.limit == 0
	if c.limit == 0 && c.pattern == nil && !e.untilSilent {
		c.job.awaitOutput(ctx, 2*time.Second) // so that a model that polls does not spin
		return c.reportJob(c.job), nil
	}
	why := c.jobs.awaitInForeground(ctx, c.job, e)
	c.job.awaitOutput(ctx, 0)
	if c.pattern != nil && why != matched && !c.job.output.holds(c.pattern) {
		return c.reportJob(c.job, "The output has no match for wait_for."), nil
	}
	return c.reportJob(c.job), nil
}

func (c *jobCall) planInput(text string) (*tool.Plan, error) {
	j := c.job
	switch {
	case j.terminal == nil:
		return nil, fmt.Errorf("job %s has no terminal; start the command again with tty: true", j.id)
	case secret.HoldsMask(text):
		return nil, errors.New("the text holds a mask that stands for a secret, and the mask would be typed in place of the real value")
	}
	var err error
	if c.keys, err = keysFor(text); err != nil {
		return nil, err
	}
	action := policy.Action{Kind: policy.Input, Target: c.keys, Dir: j.dir, Unsandboxed: j.unconfined}
	title := fmt.Sprintf("type %q into job %s: %s", strings.TrimSuffix(c.keys, "\n"), j.id, j.command)
	return &tool.Plan{Actions: []policy.Action{action}, Title: title, Run: c.input}, nil
}

func (c *jobCall) input(ctx context.Context, rt tool.Runtime) (tool.Result, error) {
	j := c.job
	if rt.Mode == protocol.ReadOnly && !j.readOnly {
		return tool.Result{}, fmt.Errorf("job %s can change files, and this is read-only mode; start the command again", j.id)
	}
	if !j.running() {
		result := c.reportJob(j, "Nothing was typed.")
		result.IsError = true
		return result, nil
	}
	c.committed.Learn(ctx, c.keys, j.dir, rt.Progress) // the job may be a shell
	if err := ctx.Err(); err != nil {
		return tool.Result{}, err
	}
	if err := typeInto(ctx, j.terminal, c.keys); err != nil {
		return c.reportJob(j), err
	}
	return c.read(ctx, rt)
}
