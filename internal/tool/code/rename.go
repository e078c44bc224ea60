package code

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/system/workspace"
	"chela/internal/tool"
	"chela/internal/tool/code/lsp"
	"chela/internal/tool/file"
)

// planRename asks the server for the edits, and plans them as one change of
// files, which is then previewed, judged and undone like any other.
func (s *Servers) planRename(ctx context.Context, path string, args arguments, files file.Options) (*tool.Plan, error) {
	if strings.TrimSpace(args.NewName) == "" {
		return nil, errors.New("new_name is missing")
	}
	// The policy has judged nothing yet, so only the project is looked at.
	if !inside(s.Root, path) {
		return nil, fmt.Errorf("%s is outside the project", args.Path)
	}
	rewrites := map[string]func(string) (string, error){}
	report, err := s.put(ctx, path, args, func(q *query, ctx context.Context) (string, error) { return q.rename(ctx, rewrites) })
	if err != nil {
		return nil, err
	}
	plan := file.Rewrite(files, rewrites, report)
	plan.FoundEdits = slices.Sorted(maps.Keys(rewrites))
	plan.Title = "rename " + args.Symbol + " to " + args.NewName
	return plan, nil
}

// rename fills in rewrites, and returns what to say once they are made.
func (q *query) rename(ctx context.Context, rewrites map[string]func(string) (string, error)) (string, error) {
	at, err := q.locate(ctx)
	if err != nil {
		return "", err
	}
	if err := q.showUsers(ctx); err != nil {
		return "", err
	}
	edits, err := q.client.Rename(ctx, q.path, at, q.NewName)
	if err != nil {
		return "", err
	}
	if len(edits) == 0 {
		return "", errors.New(nothingAt(at))
	}
	var lines []string
	for _, named := range slices.Sorted(maps.Keys(edits)) {
		path, err := workspace.Real(named)
		if err != nil {
			return "", err
		}
		name := q.servers.Workspace.Show(path)
		before := q.servers.read(path)
		if !inside(q.servers.Root, path) || !before.known() {
			return "", fmt.Errorf("the rename would also change %s, which is outside the project, closed or too large; nothing was changed", name)
		}
		after, err := lsp.Apply(before.text, edits[named])
		if err != nil {
			return "", err
		}
		rewrites[path] = func(content string) (string, error) {
			if content != before.text {
				return "", errors.New("it has changed since the rename was worked out; call again")
			}
			return after, nil
		}
		lines = append(lines, fmt.Sprintf("%s (%d)", name, len(edits[named])))
	}
	return "Renamed " + q.Symbol + " to " + q.NewName + " in:\n" + firstOf(lines, maxResults), nil
}
