// Package shell is the shell and job tools.
package shell

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"chela/internal/protocol"
	"chela/internal/safety/committed"
	"chela/internal/safety/policy"
	"chela/internal/safety/sandbox"
	"chela/internal/safety/secret"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

const (
	defaultPatience = 2 * time.Minute
	mostTimeout     = 24 * time.Hour
	mostCommand     = 4 << 20
)

// Options are the parts of one conversation that its commands need. Each of the functions may be nil.
type Options struct {
	Places config.Places
	Env    config.Env
	// Masker masks output before it is shown or stored, and learns the .env files that get opened.
	Masker *secret.Masker
	// EnvOpen reports, without asking, whether the user has opened this
	// project's .env files to commands. Nil means that only this Shell remembers.
	EnvOpen func() bool
	// LeavesSandbox reports, without asking, whether a command would be let out of a sandbox that holds the others.
	LeavesSandbox func(command policy.Action) bool
	// JobEnded tells the user of a job that ended by itself.
	JobEnded func(news string)
	// HookVariables are those that the user's hooks have set for all commands.
	HookVariables func() config.Env
}

// A Shell runs one conversation's commands and keeps its background jobs.
type Shell struct {
	Options
	sandbox     *sandbox.Sandbox
	interpreter func() (interpreter, error)
	committed   *committed.Learner
	spills      spills
	jobs        jobs
	calls       atomic.Int64
	// patience is how long a command with no timeout runs before it becomes a job.
	patience time.Duration
	// toldOfEnv keeps every failed build from mentioning the .env files.
	toldOfEnv, envApproved atomic.Bool
}

// New starts nothing. The caller closes the sandbox, after the Shell.
func New(box *sandbox.Sandbox, o Options) *Shell {
	return &Shell{
		Options: o, sandbox: box, spills: spills{dir: box.OutputDir}, patience: defaultPatience,
		committed:   committed.NewLearner(o.Env, o.Places.UserHome, o.Masker),
		interpreter: sync.OnceValues(func() (interpreter, error) { return findInterpreter(o.Env) }),
	}
}

// LearnOldSecrets is for the output of a program that ran elsewhere, and may have run git.
func (s *Shell) LearnOldSecrets(ctx context.Context) { s.committed.Glance(ctx, s.Places.Workspace) }

// A Session is one agent's use of the shell: its current folder, and what its
// commands leave to later ones.
type Session struct {
	*Shell
	mu    sync.Mutex
	dir   string
	state state
	// warned is the last command that was held back with a warning. It runs if it comes again.
	warned string
}

// NewSession starts in the workspace, with nothing set.
func (s *Shell) NewSession() *Session { return &Session{Shell: s, dir: s.Places.Workspace} }

// Tools returns shell and job, in a new session.
func (s *Shell) Tools() []*tool.Tool { return s.NewSession().Tools() }

// Tools returns shell and job.
func (s *Session) Tools() []*tool.Tool {
	name := "bash"
	if runtime.GOOS == "windows" { // elsewhere the search can wait for the first command
		if found, err := s.interpreter(); err == nil {
			name = found.name
		}
	}
	return []*tool.Tool{{
		ToolSpec: tool.Spec("shell", "Run a "+name+" command; cd and variables persist.",
			`{"type":"object","properties":{"command":{"type":"string"},"timeout_seconds":{"type":"number"},`+
				`"background":{"type":"boolean"},"tty":{"type":"boolean"},"workdir":{"type":"string"}},"required":["command"]}`),
		Plain: tool.Plainly("Run a program, a script or any "+name+" command. Use it for git, and for all that no other tool does.", "command"),
		// A model that is offered a way out of the sandbox takes it at once. A result names these when they are needed.
		Unlisted: `{"unsandboxed":{"type":"boolean"},"open_env":{"type":"boolean"},"add_dir":{"type":"string"},"wait_for":{"type":"string"}}`,
		Kind:     tool.KindExecute, Tier: tool.Essential, Family: protocol.FamilyShell, Changes: true, Prepare: tool.Typed(s.prepare),
	}, {
		ToolSpec: tool.Spec("job", "Read a background job's new output, type a line into its tty, or stop it. wait_for is a regex to await in the output.",
			`{"type":"object","properties":{"id":{"type":"string"},"action":{"type":"string","enum":["output","input","stop"]},`+
				`"text":{"type":"string"},"wait_for":{"type":"string"},"wait_seconds":{"type":"number"}},"required":["id","action"]}`),
		Kind: tool.KindExecute, Family: protocol.FamilyShell, Changes: true, Prepare: tool.Typed(s.prepareJob),
	}}
}

// currentDir refuses once when the folder is gone: a command meant for it could do harm in another.
func (s *Session) currentDir() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.dir
	if workspace.IsFolder(dir) {
		return dir, nil
	}
	s.dir = s.Places.Workspace
	if dir == s.dir {
		return "", fmt.Errorf("the workspace %s no longer exists", dir)
	}
	return "", fmt.Errorf("the current folder %s no longer exists, so the command was not run. The next one starts in %s", dir, s.dir)
}

// moveTo follows a cd, and says where the next command starts.
func (s *Session) moveTo(dir string) string {
	_, inProject := workspace.Within(s.Places.Root, dir)
	stays := inProject || s.sandbox.Writes(dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !stays {
		return "The next command starts in " + s.dir + " again: a cd persists only where commands can write."
	}
	s.dir = dir
	return "The current folder is now " + dir + "."
}
