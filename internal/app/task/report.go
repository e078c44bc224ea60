package task

import (
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"chela/internal/protocol"
	"chela/internal/safety/policy/script"
	"chela/internal/store/session"
	"chela/internal/tool"
)

// maxChecks is how many of the last commands a report lists.
const maxChecks = 10

// NewReport sums up a conversation's newest turn from its events, and from the files that its checkpoints saw change.
func NewReport(events iter.Seq2[session.Stored, error], state session.State, changed []string, goal string) *protocol.Report {
	report := &protocol.Report{ChangedFiles: append([]string{}, changed...), Checks: []protocol.Check{}}
	started := map[string]*protocol.ToolStart{}
	for e, err := range events {
		if err != nil {
			break // the report then lists fewer checks
		}
		switch {
		case e.Turn != state.Turn():
		case e.ToolStart != nil:
			started[e.ToolStart.CallID] = e.ToolStart
		case e.Admitted != "" && started[e.Admitted] != nil:
			started[e.Admitted].Held = false
		case e.ToolEnd != nil && started[e.ToolEnd.Result.CallID] != nil:
			addCall(report, *started[e.ToolEnd.Result.CallID], e.ToolEnd.Result)
		}
	}
	if goal != "" {
		report.Goal = &protocol.Check{Command: goal, Unfinished: true}
		if last := slices.IndexFunc(report.Checks, func(c protocol.Check) bool { return c.Command == goal }); last >= 0 {
			*report.Goal = report.Checks[last]
		}
	}
	for _, file := range changed {
		if isTest(file) || goal != "" && shapesCheck(file, goal) {
			report.ChangedChecks = append(report.ChangedChecks, file)
		}
	}
	if len(changed) > 0 {
		report.Undo = undoCommand(state)
	}
	return report
}

// undoCommand names the folder, since in any other the conversation would be taken back without its files.
func undoCommand(state session.State) string {
	quoted, _ := syntax.Quote(state.LastWorkspace(), syntax.LangBash) // it fails only for a NUL, which no path holds
	return "cd " + quoted + " && chela -r " + state.ID + " -p /undo"
}

func addCall(report *protocol.Report, start protocol.ToolStart, result protocol.ToolResult) {
	kind := tool.Kind(start.Kind)
	switch {
	case start.Held: // it never ran
	case (kind == tool.KindEdit || kind == tool.KindDelete) && !result.IsError:
		report.Checks = report.Checks[:0]
	case kind == tool.KindExecute && start.Name == "shell":
		report.Checks = slices.DeleteFunc(report.Checks, func(c protocol.Check) bool { return c.Command == start.Title })
		unfinished := result.Unfinished || !result.IsError && script.EndsInBackground(start.Title)
		check := protocol.Check{Command: start.Title, Passed: !result.IsError && !unfinished, Unfinished: unfinished}
		report.Checks = append(report.Checks, check)
		report.Checks = report.Checks[max(0, len(report.Checks)-maxChecks):]
	}
}

func isTest(file string) bool {
	file = filepath.ToSlash(file)
	if path.Base(path.Dir(file)) == "__pycache__" {
		return false // Python writes these whenever it runs a test
	}
	for folder := range strings.SplitSeq(strings.ToLower(path.Dir(file)), "/") {
		if slices.Contains([]string{"test", "tests", "__tests__", "spec", "specs", "e2e", "testdata", "__snapshots__"}, folder) {
			return true
		}
	}
	name := path.Base(file)
	stem := strings.TrimSuffix(name, path.Ext(name))
	if strings.HasSuffix(stem, "Test") || strings.HasSuffix(stem, "Tests") {
		return true
	}
	parts := strings.FieldsFunc(strings.ToLower(stem), func(r rune) bool { return strings.ContainsRune("._-", r) })
	return slices.ContainsFunc(parts, func(part string) bool {
		return part == "test" || part == "tests" || part == "spec" || part == "conftest"
	})
}

// shapesCheck reports whether a command names a file, or is a tool that takes its orders from it.
func shapesCheck(file, command string) bool {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>'\"=", r) })
	file = filepath.ToSlash(file)
	if slices.ContainsFunc(words, func(word string) bool { return path.Clean(word) == file }) {
		return true
	}
	return slices.ContainsFunc(readersOf(path.Base(file)), func(reader string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return path.Base(word) == reader })
	})
}

// readersOf names the programs whose checks a settings file defines.
func readersOf(name string) []string {
	switch strings.ToLower(name) {
	case "makefile", "gnumakefile":
		return []string{"make"}
	case "justfile":
		return []string{"just"}
	case "package.json":
		return []string{"npm", "pnpm", "yarn", "bun", "npx"}
	case "pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini", "mypy.ini", "ruff.toml":
		return []string{"pytest", "tox", "mypy", "ruff", "uv"}
	case "cargo.toml":
		return []string{"cargo"}
	case "pom.xml":
		return []string{"mvn", "mvnw"}
	case "build.gradle", "build.gradle.kts":
		return []string{"gradle", "gradlew"}
	case "tsconfig.json":
		return []string{"tsc"}
	case ".golangci.yml", ".golangci.yaml":
		return []string{"golangci-lint"}
	}
	return nil
}
