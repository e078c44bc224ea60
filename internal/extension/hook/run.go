package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"chela/internal/extension/claudecode"
	"chela/internal/system/config"
	"chela/internal/system/proc"
	"chela/internal/tool/shell"
)

const (
	defaultTimeout = 10 * time.Minute
	// exitTimeout is the default at SessionEnd, where the user is waiting to leave.
	exitTimeout = 5 * time.Second
	// drainTime is how long the output of a hook that has exited may stay open.
	drainTime  = 200 * time.Millisecond
	maxOutput  = 4 << 20
	blockingRC = 2
)

func (r *Runner) run(parent context.Context, h *Hook, tool string, stdin []byte, detach func()) Outcome {
	failed := func(format string, args ...any) Outcome {
		return Outcome{Notices: []string{fmt.Sprintf("%s hook from %s ", h.Event, h.Source) + fmt.Sprintf(format, args...)}}
	}
	dir, err := h.folder(r.places)
	if err != nil {
		o := failed("did not run: %v", err)
		if h.Event == PreToolUse { // or editing a guard would switch it off
			o.Blocked, o.Reason = true, o.Notices[0]
		}
		return o
	}
	timeout := h.Timeout
	if timeout <= 0 {
		if timeout = defaultTimeout; h.Event == SessionEnd {
			timeout = exitTimeout
		}
	}
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()

	var stdout, stderr []byte
	var notices []string
	switch {
	case h.Func != nil:
		stdout, err = h.Func(ctx, stdin)
	case h.Event == SessionStart:
		notices = r.withEnvFile(h, func(h *Hook) { stdout, stderr, err = r.execute(ctx, h, dir, stdin, detach) })
	default:
		stdout, stderr, err = r.execute(ctx, h, dir, stdin, detach)
	}
	exit, _ := errors.AsType[*exec.ExitError](err)
	var o Outcome
	switch {
	case err == nil:
		o = readReply(h.Event, tool, stdout)
	case parent.Err() != nil:
	case exit != nil && exit.ExitCode() == blockingRC:
		o = refusal(h.Event, tool, stdout, stderr)
	case isJSONReply(stdout): // a guard that prints its refusal and then fails has still refused
		o = readReply(h.Event, tool, stdout)
	case ctx.Err() != nil:
		o = failed("was stopped after %s", join(timeout.String(), strings.TrimSpace(string(stderr)), ": "))
	default:
		o = failed("failed: %s", join(err.Error(), strings.TrimSpace(string(stderr)), ": "))
	}
	if o.Args != nil {
		r.session.Masker.AddInserted(string(stdin), string(o.Args))
	}
	o.Notices = append(o.Notices, notices...)
	return o.shown(func(text string) string { return r.session.Mask(parent, text) })
}

// refusal is the outcome of exit status 2, which no reply overrules.
func refusal(event Event, tool string, stdout, stderr []byte) (o Outcome) {
	reason := strings.TrimSpace(string(stderr))
	if isJSONReply(stdout) {
		o = readReply(event, tool, stdout)
	} else {
		reason = cmp.Or(reason, strings.TrimSpace(string(stdout)))
	}
	if !o.Blocked {
		o.Reason = cmp.Or(reason, "a hook gave no reason")
	}
	if event == SessionStart || event == SessionEnd { // there is nothing to refuse
		return Outcome{Notices: append(o.Notices, o.Reason)}
	}
	o.Blocked = true
	return o
}

// argv is the program to start, with its arguments.
func (h *Hook) argv(env config.Env) (argv []string, err error) {
	if h.Args == nil {
		return shell.Script(env, h.Command, h.PowerShell)
	}
	for _, word := range append([]string{h.Command}, h.Args...) {
		word, _ = config.Expand(word, env) // an unset variable is empty, as in a shell
		argv = append(argv, word)
	}
	if !strings.ContainsAny(argv[0], `/\`) {
		argv[0], err = env.LookPath(argv[0])
	}
	return argv, err
}

func (r *Runner) execute(ctx context.Context, h *Hook, dir string, stdin []byte, detach func()) (stdout, stderr []byte, err error) {
	env := slices.Concat(r.session.Env, claudecode.ProjectVars(r.places.Workspace), h.Vars)
	if err := claudecode.MakePluginData(h.Vars); err != nil {
		return nil, nil, err
	}
	if h.Prepare != nil {
		env = append(env, h.Prepare(env)...)
	}
	argv, err := h.argv(env)
	if err != nil {
		return nil, nil, err
	}
	out, errOut := reply{detach: detach}, capped{}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, drainTime
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &out, &errOut
	process, err := proc.Start(cmd)
	if err != nil {
		return nil, nil, err
	}
	if err = process.Wait(); errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if process.LeftBehind() { // such as a sound that still plays
		context.AfterFunc(r.background, process.Kill)
	} else {
		process.Kill()
	}
	return out.data, errOut.data, err
}

// capped keeps the start and the end of what is written to it.
type capped struct{ data []byte }

func (c *capped) Write(p []byte) (int, error) {
	if c.data = append(c.data, p...); len(c.data) > maxOutput {
		c.data = append(c.data[:maxOutput/4], c.data[len(c.data)-maxOutput/4:]...)
	}
	return len(p), nil
}

// A reply is a hook's standard output, whose first line may be {"async": true}.
type reply struct {
	capped
	// detach is nil once the first line has been seen.
	detach func()
}

func (r *reply) Write(p []byte) (int, error) {
	n, err := r.capped.Write(p)
	if r.detach != nil && bytes.IndexByte(p, '\n') >= 0 {
		var first struct{ Async bool }
		if line, rest, _ := bytes.Cut(r.data, []byte("\n")); json.Unmarshal(line, &first) == nil && first.Async {
			r.data = rest
			r.detach()
		}
		r.detach = nil
	}
	return n, err
}
