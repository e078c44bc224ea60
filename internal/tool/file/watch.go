package file

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

// A Watch tells one agent when a file that it has read is changed by somebody else.
type Watch struct {
	Workspace *workspace.Workspace

	mu sync.Mutex
	// byUser changed while no command ran. Those in duringCommand may be the command's work.
	byUser, duringCommand []string
}

// saw notes what the model knows of a file, in the result too, so that it outlasts the process.
func (f *files) saw(result *tool.Result, path, hash string) {
	f.Workspace.Saw(path, hash)
	if result.Seen == nil {
		result.Seen = map[string]string{}
	}
	result.Seen[path] = hash
}

// Resume learns what the model has seen from the messages of an earlier run.
func (w *Watch) Resume(history []*protocol.Message) {
	for _, message := range history {
		for _, part := range message.Parts {
			if part.Result == nil {
				continue
			}
			for path, hash := range part.Result.Seen {
				w.Workspace.Saw(path, hash)
			}
		}
	}
}

// Follow has the watch look before and after each command of these tools.
func (w *Watch) Follow(tools []*tool.Tool) []*tool.Tool {
	return tool.AroundChanges(tools, func(_ context.Context, plan *tool.Plan, run func() (tool.Result, error)) (tool.Result, error) {
		at := slices.IndexFunc(plan.Actions, func(a policy.Action) bool { return a.Kind == policy.Command })
		if at < 0 {
			return run()
		}
		before := w.Workspace.Outdated()
		result, err := run()
		// The model knows what it did to a file that its command names.
		during := slices.DeleteFunc(w.Workspace.Outdated(), func(path string) bool {
			return strings.Contains(plan.Actions[at].Target, filepath.Base(path))
		})
		w.mu.Lock()
		defer w.mu.Unlock()
		w.byUser = append(w.byUser, before...)
		w.duringCommand = append(w.duringCommand, during...)
		return result, err
	})
}

// News names each change once.
func (w *Watch) News() (news []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if names := w.names(append(w.byUser, w.Workspace.Outdated()...)); names != "" {
		news = append(news, "The user or another program has changed "+names+" since you read it. Read it again before you rely on it, and keep those changes.")
	}
	if names := w.names(w.duringCommand); names != "" {
		news = append(news, names+" changed while your command ran, so what you read of it is out of date.")
	}
	w.byUser = nil
	w.duringCommand = nil
	return news
}

func (w *Watch) names(paths []string) string {
	const mostNamed = 10
	slices.Sort(paths)
	paths = slices.Compact(paths)
	var names []string
	for _, path := range paths {
		name := oneLine(w.Workspace.Show(path))
		if modeOf(path) == 0 {
			name += " (now gone)"
		}
		names = append(names, name)
	}
	return words.Listing(names, mostNamed)
}
