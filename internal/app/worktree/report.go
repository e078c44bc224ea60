package worktree

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/system/workspace"
)

// maxListed is how many files of one sort a report names.
const maxListed = 50

// A Report says what came of Apply. Paths are from the top of the repository.
type Report struct {
	Applied   []Change
	Conflicts []Conflict
	// PassedOver are folders of dependencies and build output, and the git folders of repositories made there.
	PassedOver []string
}

// A Change is a file that came back.
type Change struct{ Path, How string }

// A Conflict is a file that did not.
type Conflict struct {
	Path, Why string
	// Diff is the worktree's change, if it is one to a text.
	Diff string
}

func how(before, after kind, merged bool) string {
	switch {
	case merged:
		return "merged with newer changes"
	case before == absent:
		return "added"
	case after == absent:
		return "deleted"
	}
	return "changed"
}

func diff(name string, before entry, text []byte, after file) string {
	if before.Kind != absent && !before.IsText || !after.isText {
		return ""
	}
	var old *string
	if before.Kind != absent {
		old = new(string(text))
	}
	return workspace.Diff(filepath.ToSlash(name), old, new(string(after.content)))
}

// Complete reports whether the worktree now holds nothing that would be missed.
func (r Report) Complete() bool {
	return len(r.Conflicts) == 0 && !slices.ContainsFunc(r.PassedOver, isGitFolder)
}

// String words the report, without the diffs.
func (r Report) String() string {
	var applied, conflicts []string
	for _, change := range r.Applied {
		applied = append(applied, change.Path+": "+change.How)
	}
	for _, conflict := range r.Conflicts {
		conflicts = append(conflicts, conflict.Path+": "+conflict.Why)
	}
	text := list("These changes are now in the workspace, uncommitted:", applied) +
		list("Conflicts. These changes are NOT in the workspace, whose files are left as they were:", conflicts)
	if text == "" {
		text = "The worktree has no changes to bring in.\n"
	}
	return strings.TrimSpace(text + list("These folders were not brought back:", withoutCaches(r.PassedOver)))
}

// Diffs are the changes that are in conflict, for whoever makes them by hand.
func (r Report) Diffs() string {
	var diffs strings.Builder
	for _, conflict := range r.Conflicts {
		diffs.WriteString(conflict.Diff)
	}
	return diffs.String()
}

func list(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	if len(lines) > maxListed {
		lines = append(lines[:maxListed:maxListed], fmt.Sprintf("and %d more", len(lines)-maxListed))
	}
	return heading + "\n  " + strings.Join(lines, "\n  ") + "\n"
}
