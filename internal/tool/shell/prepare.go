package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"chela/internal/safety/policy"
	"chela/internal/safety/secret"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

type arguments struct {
	Command     string  `json:"command"`
	Timeout     float64 `json:"timeout_seconds"`
	Background  bool    `json:"background"`
	TTY         bool    `json:"tty"`
	Workdir     string  `json:"workdir"`
	WaitFor     string  `json:"wait_for"`
	AddDir      string  `json:"add_dir"`
	Unsandboxed bool    `json:"unsandboxed"`
	OpenEnv     bool    `json:"open_env"`
}

func seconds(name string, value float64) (time.Duration, error) {
	if value < 0 || value > mostTimeout.Seconds() {
		return 0, fmt.Errorf("%s must be between 0 and %.0f seconds", name, mostTimeout.Seconds())
	}
	return time.Duration(value * float64(time.Second)), nil
}

// compileWaitFor returns nil for no pattern. ^ and $ match at each line.
func compileWaitFor(pattern string) (*regexp.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("wait_for must be a regular expression: %w", err)
	}
	return regexp.Compile("(?m)" + pattern)
}

func (a arguments) check() error {
	switch {
	case strings.TrimSpace(a.Command) == "" && a.AddDir == "":
		return errors.New("the command is empty")
	case strings.ContainsRune(a.Command, 0):
		return errors.New("a command cannot hold a NUL character")
	case len(a.Command) > mostCommand:
		return fmt.Errorf("the command is over %d MiB; put its data in a file", mostCommand>>20)
	case secret.HoldsMask(a.Command):
		return errors.New("the command holds a mask that stands for a secret, and would use or write the mask in place of the real value")
	}
	return nil
}

func (s *Session) prepare(_ context.Context, args arguments) (*tool.Plan, error) {
	if err := args.check(); err != nil {
		return nil, err
	}
	c := &call{Session: s, arguments: args, inherited: s.currentState()}
	var err error
	if c.timeout, err = seconds("timeout_seconds", args.Timeout); err != nil {
		return nil, err
	}
	if c.pattern, err = compileWaitFor(args.WaitFor); err != nil {
		return nil, err
	}
	if err := c.findFolders(); err != nil {
		return nil, err
	}
	command := policy.Action{Kind: policy.Command, Target: args.Command, Dir: c.startDir, Unsandboxed: args.Unsandboxed, Variables: c.inherited.values()}
	if err := c.checkLeaving(command); err != nil {
		return nil, err
	}
	plan := &tool.Plan{Title: args.Command, Run: c.run}
	if c.newFolder != "" {
		plan.Actions = append(plan.Actions, policy.Action{Kind: policy.OpenFolder, Target: c.newFolder})
	}
	if strings.TrimSpace(args.Command) == "" {
		plan.Title = "open " + c.newFolder
		return plan, nil
	}
	plan.Actions = append(plan.Actions, command)
	if args.OpenEnv {
		plan.Actions = append(plan.Actions, policy.Action{Kind: policy.OpenEnv, Target: s.Places.Root})
	}
	return plan, nil
}

// findFolders resolves where the command starts, and the folder that it wants opened.
func (c *call) findFolders() error {
	current, err := c.currentDir()
	if err != nil && !filepath.IsAbs(c.Workdir) {
		return err
	}
	c.startDir = current
	if c.Workdir != "" {
		if c.startDir, err = c.resolve(current, c.Workdir); err != nil {
			return err
		}
		// The file tools count from the workspace, and so may the model.
		if other, err := c.resolve(c.Places.Workspace, c.Workdir); err == nil && !workspace.IsFolder(c.startDir) {
			c.startDir = other
		}
	}
	if c.AddDir != "" {
		if c.newFolder, err = c.resolve(c.startDir, c.AddDir); err != nil {
			return err
		}
		if info, err := os.Stat(c.newFolder); err == nil && !info.IsDir() || !workspace.IsFolder(filepath.Dir(c.newFolder)) {
			return fmt.Errorf("add_dir must be a folder, or a new one inside a folder, and %s is neither", c.newFolder)
		}
	}
	if !workspace.IsFolder(c.startDir) && c.startDir != c.newFolder {
		return fmt.Errorf("workdir %s is not a folder", c.startDir)
	}
	return nil
}

// resolve finds the folder that a command in dir means by a path.
func (s *Shell) resolve(dir, path string) (string, error) {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		path = s.Places.Abs(path)
	case !filepath.IsAbs(path):
		path = dir + string(filepath.Separator) + path
	}
	return workspace.Real(s.sandbox.FindInTmp(path, false))
}

// checkLeaving holds back, before anyone is asked, a command that would mean
// something else outside the sandbox. Neither the private /tmp nor what earlier
// commands set goes there, or they could steer what the user has approved.
func (c *call) checkLeaving(command policy.Action) error {
	used := c.inherited.usedBy(c.Command)
	exported := c.inherited.exported()
	named, kept := c.privateFile()
	if used == "" && named == "" && (len(exported) == 0 || !c.Unsandboxed) {
		return nil
	}
	if c.LeavesSandbox == nil || !c.LeavesSandbox(command) {
		return nil
	}
	const start = "not run: this command would run outside the sandbox, "
	if used != "" {
		return fmt.Errorf(start+"where %s, which an earlier command set, is unknown. Write it out in the command", used)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.warned == c.Command {
		return nil
	}
	c.warned = c.Command
	if named != "" {
		return fmt.Errorf(start+"where /tmp is the machine's own. For your %s, write %s. If you mean the machine's, repeat the call", named, kept)
	}
	return fmt.Errorf(start+"without what earlier commands exported (%s). Set in the command what it needs, or repeat the call", strings.Join(exported, ", "))
}

// privateFile finds a file of the private /tmp that the command names, and where it is kept.
func (c *call) privateFile() (named, kept string) {
	if !strings.Contains(c.Command, "/tmp/") {
		return "", ""
	}
	for word := range strings.FieldsFuncSeq(c.Command, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>'\"=@", r) }) {
		if !strings.HasPrefix(word, "/tmp/") {
			continue
		}
		kept := c.sandbox.FindInTmp(word, false)
		if _, err := os.Lstat(kept); err == nil && kept != word {
			return word, kept
		}
	}
	return "", ""
}
