package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"chela/internal/safety/policy"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

type moveArgs struct {
	Path        string `json:"path"`
	Destination string `json:"destination"`
}

// maxMoved bounds the files of one call, which are all held in memory.
const maxMoved = 50

func (f *files) move(ctx context.Context, args moveArgs) (*tool.Plan, error) {
	if args.Path == "" || args.Destination == "" {
		return nil, errors.New("path and destination must not be empty")
	}
	sources, isPattern, err := f.matching(ctx, args.Path)
	if err != nil {
		return nil, err
	}
	destination, err := f.resolve(args.Destination)
	if err != nil {
		return nil, err
	}
	intoFolder := isPattern || modeOf(destination).IsDir() || os.IsPathSeparator(args.Destination[len(args.Destination)-1])
	var actions []policy.Action
	for _, source := range sources {
		target := args.Destination
		if intoFolder {
			target = filepath.Join(target, filepath.Base(source))
		}
		if mode := modeOf(source); mode != 0 && !mode.IsRegular() {
			return nil, fmt.Errorf("%s is not a plain file; move it with the shell command mv", f.Workspace.Show(source))
		}
		pair, err := f.actionsOf(&section{path: source, moveTo: target})
		if err != nil {
			return nil, err
		}
		actions = append(actions, pair...)
	}
	plan := f.change(actions, f.moveAll)
	return asTool(asTool(plan, "write_file"), "delete_file"), nil
}

// moveAll takes the drafts in pairs: a source, and its destination.
func (f *files) moveAll(drafts []*draft) (string, error) {
	var reports []string
	for ; len(drafts) > 0; drafts = drafts[2:] {
		source := drafts[0]
		destination := drafts[1]
		if source.exists && destination.exists {
			return "", fmt.Errorf("%s already exists, so nothing was moved", destination.name)
		}
		if !source.exists {
			return "", f.missing(source.path)
		}
		report, err := f.applySection(&section{}, source, destination)
		if err != nil {
			return "", err
		}
		reports = append(reports, report)
	}
	return strings.Join(reports, "\n"), nil
}

// matching resolves a path whose last part may be a pattern, which passes over what
// git ignores. A pattern works only in the workspace, since the policy has not been
// asked about listing other folders.
func (f *files) matching(ctx context.Context, path string) (paths []string, isPattern bool, err error) {
	resolved, err := f.resolveName(path)
	if err != nil {
		return nil, false, err
	}
	dir := filepath.Dir(resolved)
	pattern := filepath.Base(resolved)
	_, inside := workspace.Within(f.Workspace.Dir(), dir)
	if !inside || modeOf(resolved) != 0 || !strings.ContainsAny(pattern, "*?") {
		return []string{resolved}, false, nil
	}
	paths, err = f.matchesIn(ctx, dir, pattern)
	if err != nil {
		return nil, true, err
	}
	switch {
	case len(paths) == 0:
		return nil, true, f.missing(resolved)
	case len(paths) > maxMoved:
		return nil, true, fmt.Errorf("%s matches more than %d files; move them with the shell command mv", path, maxMoved)
	}
	return paths, true, nil
}

// matchesIn lists the files in dir that fit a pattern and, if dir ends in **, those below it too.
func (f *files) matchesIn(ctx context.Context, dir, pattern string) ([]string, error) {
	deep := filepath.Base(dir) == "**"
	if deep {
		dir = filepath.Dir(dir)
	}
	if !modeOf(dir).IsDir() || f.Hidden(dir) {
		return nil, nil
	}
	var mu sync.Mutex
	var paths []string
	_, err := f.Workspace.Walk(ctx, dir, func(e workspace.Entry) bool {
		// As in a shell, a name that starts with a dot is matched only on purpose.
		if e.Name[0] == '.' && pattern[0] != '.' || f.Hidden(e.Path) {
			return false
		}
		matches, _ := filepath.Match(pattern, e.Name) // a malformed pattern matches nothing
		if matches && !e.Type.IsDir() {
			mu.Lock()
			defer mu.Unlock()
			paths = append(paths, e.Path)
		}
		return deep && e.Type.IsDir()
	})
	slices.Sort(paths)
	return paths, err
}
