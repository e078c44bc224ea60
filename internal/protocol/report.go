package protocol

import (
	"fmt"
	"strings"
)

// A Report says what a turn that nobody watched has done.
type Report struct {
	ChangedFiles []string `json:"changed_files"`
	// Checks are the commands that ran after the last edit.
	Checks []Check `json:"checks"`
	// Goal is the command that had to pass, if there was one.
	Goal *Check `json:"goal,omitzero"`
	// ChangedChecks are those of ChangedFiles that are tests, or that decide what the goal's command does.
	ChangedChecks []string `json:"changed_checks,omitzero"`
	// Undo is the command that takes the turn back.
	Undo string `json:"undo,omitzero"`
}

// A Check is a command and how it last ended.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	// Unfinished says that it went on in the background or was interrupted, or that a goal was not checked after the last edit.
	Unfinished bool `json:"unfinished,omitzero"`
}

func (c Check) String() string {
	command, _, more := strings.Cut(strings.TrimSpace(c.Command), "\n")
	if more {
		command += " …"
	}
	switch {
	case c.Passed:
		return command + " (passed)"
	case c.Unfinished:
		return command + " (no result)"
	}
	return command + " (failed)"
}

// ReportText words the result's report and cost, to follow the answer. It is "" without a report.
func (r Result) ReportText() string {
	report := r.Report
	if report == nil {
		return ""
	}
	var lines []string
	if report.Goal != nil {
		lines = append(lines, "Goal: "+report.Goal.String())
	}
	lines = append(lines, "Changed: "+listOrNone(report.ChangedFiles))
	if len(report.ChangedChecks) > 0 {
		lines = append(lines, "It changed tests or the checker: "+listOrNone(report.ChangedChecks))
	}
	var checks []string
	for _, check := range report.Checks {
		checks = append(checks, check.String())
	}
	lines = append(lines, "Ran since the last edit: "+listOrNone(checks))
	if r.CostUSD == nil {
		lines = append(lines, fmt.Sprintf("Cost: unknown, for %d tokens", r.Usage.Prompt()+r.Usage.Output))
	} else {
		lines = append(lines, fmt.Sprintf("Cost: $%.4f", *r.CostUSD))
	}
	if report.Undo != "" {
		lines = append(lines, "To take it back: "+report.Undo)
	}
	return strings.Join(lines, "\n")
}

func listOrNone(items []string) string {
	const most = 20
	switch {
	case len(items) == 0:
		return "nothing"
	case len(items) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
