package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"time"

	"chela/internal/safety/policy"
	"chela/internal/safety/sandbox/launcher"
	"chela/internal/system/workspace"
)

type rights struct{ readOnly, openEnv bool }

// A plan is what commands with some rights see, for as long as the files that
// it was made from stay as they were.
type plan struct {
	rights
	view launcher.View
	env  environment
	// envFiles are the project's closed .env files, hidden unless openEnv is set.
	envFiles []string
	// envClosed says of each .env file whether the policy closed it.
	envClosed map[string]bool
	// gitExcludes have git ignore the hidden files, for a command outside the sandbox.
	gitExcludes []gitInclude
	// unwatched says that a stand-in can be read unnoticed.
	unwatched bool
	stamps    []stamp
}

// A stamp is how a path looked. An editor that saves by renaming takes the
// mount off a hidden file, so each command checks them all.
type stamp struct {
	path string
	info fs.FileInfo // nil if nothing was there
	// content says that a change within counts too: a new file can get an old one's inode.
	content bool
}

func (s stamp) holds() bool {
	info, err := os.Lstat(s.path)
	if err != nil || s.info == nil {
		return err != nil && s.info == nil
	}
	if s.content {
		return workspace.Unchanged(s.info, info)
	}
	return os.SameFile(s.info, info)
}

// look is Lstat, with a stamp.
func (p *plan) look(path string, content bool) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	p.stamps = append(p.stamps, stamp{path: path, info: info, content: content})
	return info, err
}

// A planner makes plans and keeps them while they hold.
type planner struct {
	Config
	folder *folder

	scan *scan
	// repositories are those found by the first scan. One that a command makes is the command's.
	repositories []string
	// unsearched are folders opened since, whose repositories are the user's too.
	unsearched []string
	plans      map[rights]*plan
	reads      *standInReads
	// nextSearch is when a search for secrets is due again.
	nextSearch time.Time
}

func (p *planner) close() {
	p.reads.close()
	if p.scan != nil {
		p.scan.close()
	}
}

// refresh brings the scan up to date, and drops the plans that it outdates.
func (p *planner) refresh(ctx context.Context) error {
	if p.scan == nil {
		// Whether a .env file is closed depends on git too, so each plan decides that anew.
		mayHide := func(path string) bool { return policy.IsEnvFile(path) || p.Hidden(path) }
		p.scan = newScan(p.granted(), mayHide, p.folder.root())
	}
	if opened := p.takeOpened(); len(opened) > 0 {
		p.scan.roots = p.granted()
		p.unsearched = append(p.unsearched, opened...)
	}
	changed, err := p.scan.refresh(ctx)
	if changed {
		clear(p.plans)
	}
	return err
}

func (p *planner) plan(ctx context.Context, r rights) (*plan, error) {
	if err := p.refresh(ctx); err != nil {
		return nil, err
	}
	if p.plans == nil {
		p.repositories = p.scan.repositories()
		p.plans = map[rights]*plan{}
	}
	if len(p.unsearched) > 0 {
		p.adoptRepositories()
		clear(p.plans)
	}
	if old := p.plans[r]; old != nil && p.holds(old) {
		return old, nil
	}
	made, err := p.make(ctx, r)
	if err != nil {
		return nil, fmt.Errorf("preparing the sandbox: %w", err)
	}
	p.plans[r] = made
	return made, nil
}

// holds reports whether all that a plan was made from is as it was.
func (p *planner) holds(old *plan) bool {
	for path, closed := range old.envClosed {
		if p.Hidden(path) != closed {
			return false
		}
	}
	return !slices.ContainsFunc(old.stamps, func(s stamp) bool { return !s.holds() })
}

// granted are the folders that the policy opens, rather than the sandbox.
func (p *planner) granted() []string {
	all := slices.Concat([]string{p.Places.Root}, p.Paths.Write, p.Paths.Read)
	return slices.DeleteFunc(all, func(path string) bool { return path == policy.SpillDir(p.Places.Home) })
}

// excludesOutside returns the settings by which git ignores the hidden files outside
// the sandbox too. The model has not seen them in git status, so git add -A must not take them.
func (p *planner) excludesOutside(ctx context.Context) ([]gitInclude, error) {
	if err := p.refresh(ctx); err != nil || runtime.GOOS == "windows" {
		return nil, err
	}
	if !slices.ContainsFunc(p.scan.hidden(), func(path string) bool { return within(p.Places.Root, path) }) {
		return nil, nil
	}
	made, err := p.plan(ctx, rights{})
	if err != nil {
		return nil, err
	}
	return made.gitExcludes, nil
}
