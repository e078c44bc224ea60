package task

import (
	"slices"
	"testing"

	"chela/internal/protocol"
	"chela/internal/store/session"
)

func noEvents(func(session.Stored, error) bool) {}

func TestAReportNamesTheChangedFilesThatCouldBendTheGoal(t *testing.T) {
	for _, c := range []struct {
		file, goal string
		want       bool
	}{
		{"cart_test.go", "", true},
		{"src/CartTest.java", "", true},
		{"cart.spec.ts", "", true},
		{"tests/data.json", "", true},
		{"__pycache__/test_cart.cpython-311.pyc", "python3 -m unittest", false},
		{"tests/__pycache__/conftest.cpython-311.pyc", "pytest", false},
		{"latest.go", "go test ./...", false},
		{"check.sh", "sh ./check.sh", true},
		{"Makefile", "make test", true},
		{"Makefile", "go test ./...", false},
		{"package.json", "npm test", true},
	} {
		report := NewReport(noEvents, session.State{}, []string{c.file}, c.goal)
		if got := slices.Contains(report.ChangedChecks, c.file); got != c.want {
			t.Errorf("%s with the goal %q: got %v, want %v", c.file, c.goal, got, c.want)
		}
	}
}

func TestTheUndoCommandQuotesTheFolderThatTheTurnRanIn(t *testing.T) {
	state := session.State{Options: &protocol.Options{Workspace: "/my work"}}
	state.ID = "k3"
	state.Workspace = "/began"
	if got, want := NewReport(noEvents, state, []string{"a"}, "").Undo, "cd '/my work' && chela -r k3 -p /undo"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAGoalThatWasNeverCheckedHasNotFailed(t *testing.T) {
	if got, want := NewReport(noEvents, session.State{}, nil, "make test").Goal.String(), "make test (no result)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
