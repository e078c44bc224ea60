package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"chela/internal/protocol"
	"chela/internal/safety/sandbox"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

// A call is one approved command.
type call struct {
	*Session
	arguments
	startDir string
	// newFolder is add_dir, resolved.
	newFolder string
	// timeout ends the command. It is zero unless the model gave one.
	timeout   time.Duration
	pattern   *regexp.Regexp
	inherited state

	// dirFile and report are where it says what it leaves, if it may leave anything.
	dirFile string
	report  *stateReport
	notes   []string
	// advice goes with the notes, to the model alone.
	advice string
}

func (c *call) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *call) run(ctx context.Context, rt tool.Runtime) (tool.Result, error) {
	if c.newFolder != "" {
		if err := c.openFolder(rt.Mode); err != nil {
			return tool.Result{}, err
		}
		if strings.TrimSpace(c.Command) == "" {
			return tool.Result{Text: c.notes[0]}, nil
		}
	}
	j, err := c.start(ctx, rt)
	if err != nil {
		c.report.discard()
		return tool.Result{}, err
	}
	defer j.output.stopPreview()
	if c.Background {
		return c.runInBackground(ctx, j), nil
	}
	switch c.jobs.awaitInForeground(ctx, j, c.expectation()) {
	case exited:
		return c.conclude(ctx, j), nil
	case interrupted:
		j.stop(interruptGrace)
		c.note("Interrupted.")
		c.report.discard()
		return unfinished(c.result(j, true, c.notes...)), nil
	case timedOut:
		if c.timeout == 0 && c.jobs.checkRoom() == nil {
			c.note("It has run for %v, and goes on in the background.", c.patience)
			return c.reportJob(c.keep(j), c.notes...), nil
		}
		j.stop(time.Second)
		c.note("Stopped after %v.", cmp.Or(c.timeout, c.patience))
		c.advice = "Raise timeout_seconds, or use background: true for a server."
	case detached:
		c.note("The user moved it to the background.")
		return c.reportJob(c.keep(j), c.notes...), nil
	case matched, silent:
		return c.reportJob(c.keep(j), c.notes...), nil
	}
	c.report.discard()
	return advise(c.result(j, true, c.notes...), c.advice), nil
}

// openFolder makes the folder if it is new. The gate has granted it.
func (c *call) openFolder(mode protocol.Mode) error {
	// In the workspace, a command has to make it, under the sandbox's guards.
	if _, inside := workspace.Within(c.Places.Workspace, c.newFolder); !inside && mode != protocol.ReadOnly {
		if err := os.Mkdir(c.newFolder, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	c.note("%s is open to commands and file tools for the rest of this conversation.", c.newFolder)
	return nil
}

func (c *call) expectation() expectation {
	return expectation{limit: cmp.Or(c.timeout, c.patience), pattern: c.pattern, untilSilent: c.TTY && c.pattern == nil}
}

// conclude reports a command that ended by itself, and keeps what it left.
func (c *call) conclude(ctx context.Context, j *job) tool.Result {
	j.drain(ctx)
	status, err := j.status()
	if status != 0 {
		c.note("Exit status %d", status)
	}
	if err != nil {
		c.note("%v", err)
		if strings.Contains(err.Error(), c.startDir+": no such file") {
			c.note("Commands cannot reach that folder.")
			c.advice = sandbox.SuggestFolder(c.startDir)
		}
	}
	c.notes = append(c.notes, c.takeState(ctx)...)
	c.keepStatus(status)
	j.endDir = c.endDir(j)
	if j.endDir != c.startDir && c.Workdir == "" {
		c.note("%s", c.moveTo(j.endDir))
	}
	if j.running() {
		j.leftOver = true
		c.note("It left a process running, which is now job %s.", c.keep(j).id)
	}
	return advise(c.result(j, status != 0 || err != nil, c.notes...), c.advice)
}

func (c *call) start(ctx context.Context, rt tool.Runtime) (*job, error) {
	shell, err := c.interpreter()
	if err != nil {
		return nil, err
	}
	if c.Background || c.TTY {
		if err := c.jobs.checkRoom(); err != nil {
			return nil, err
		}
	}
	if c.OpenEnv {
		c.envApproved.Store(true)
	}
	fullAccess := rt.Mode == protocol.FullAccess
	command := sandbox.Command{
		Dir: c.startDir, ReadOnly: rt.Mode == protocol.ReadOnly, OpenEnv: c.OpenEnv || c.envIsOpen(),
		Unconfined: rt.Unsandboxed || fullAccess,
	}
	// Only a command that was let out on purpose gets the user's credentials.
	command.Credentials = command.Unconfined && (c.Unsandboxed || !fullAccess && c.sandbox.Prove(ctx).Enforced)
	number := c.calls.Add(1)
	prelude, variables := c.prelude(shell, number, command.Credentials, fullAccess)
	var fromHooks config.Env
	if c.HookVariables != nil {
		fromHooks = c.HookVariables()
	}
	command.Env = slices.Concat(shell.unattended(c.Env, c.startDir), fromHooks, variables)
	if command.Args, err = shell.args(prelude, c.Command, c.dirFile, c.sandbox.Script); err != nil {
		return nil, err
	}

	c.committed.Learn(ctx, c.Command, c.startDir, rt.Progress)
	if err := ctx.Err(); err != nil { // what was not learnt must not be printed
		return nil, err
	}
	command.Terminal = c.TTY
	process, ours, err := c.launch(ctx, command)
	if err != nil {
		return nil, err
	}
	j := &job{
		command: c.Command, owner: c.Session, started: time.Now(), process: process, dir: c.startDir,
		envOpen: command.OpenEnv || command.Unconfined, unconfined: command.Unconfined, readOnly: command.ReadOnly,
	}
	j.terminal = process.Terminal
	c.sandbox.LearnSecrets(ctx, c.Masker, false) // starting it has just searched
	j.output = capture(ours, c.Masker.Stream(), rt.Output, func() (*os.File, error) { return c.spills.create(number) })
	return j, nil
}

func (s *Shell) envIsOpen() bool {
	if s.EnvOpen != nil {
		return s.EnvOpen()
	}
	return s.envApproved.Load()
}

// endDir is the folder that the command ended in, as far as is known.
func (c *call) endDir(j *job) string {
	if c.dirFile == "" {
		return c.startDir
	}
	text, err := workspace.ReadFile(c.dirFile, 1<<16)
	_ = workspace.Remove(c.dirFile)
	dir := strings.TrimRight(string(text), "\r\n")
	if err != nil || !filepath.IsAbs(dir) {
		return c.startDir
	}
	if !j.unconfined {
		dir = c.sandbox.FindInTmp(filepath.Clean(dir), false)
	}
	// A link that the command put there since must not lead the next one elsewhere than the rules are told.
	if real, err := workspace.Real(dir); err == nil {
		return real
	}
	return c.startDir
}

// keep makes a running command a job. A timeout that the model gave still holds.
func (c *call) keep(j *job) *job {
	c.jobs.add(j)
	report := c.report
	go func() {
		left := max(c.timeout-time.Since(j.started), 0)
		if c.timeout > 0 && j.await(context.Background(), expectation{limit: left}) == timedOut {
			j.overdue.Store(true)
			j.end(time.Second)
		}
		<-j.process.Exited()
		report.discard()
		if c.dirFile != "" {
			_ = workspace.Remove(c.dirFile) // it goes with the temporary folder at the latest
		}
		c.announceEnd(j)
	}()
	return j
}

// runInBackground waits a little, so that a server's address or its failure is in the result.
func (c *call) runInBackground(ctx context.Context, j *job) tool.Result {
	c.keep(j)
	if c.pattern == nil {
		j.awaitOutput(ctx, time.Second)
	} else if j.await(ctx, c.expectation()) == exited {
		j.drain(ctx)
	}
	if ctx.Err() != nil {
		j.stop(interruptGrace)
	}
	return c.reportJob(j, c.notes...)
}
