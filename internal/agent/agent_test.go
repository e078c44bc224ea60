package agent

import (
	"context"
	"slices"
	"strings"
	"testing"

	"chela/internal/protocol"
)

func TestATurnEndsAtTheFirstAnswerWithoutACall(t *testing.T) {
	r := newRig(t, protocol.RefuseCall, calls("command"), says("done"))
	if result := r.run(protocol.Done); result.Text != "done" || result.Steps != 2 {
		t.Errorf("got %+v, want the answer after 2 steps", result)
	}
}

func TestTheStepLimitEndsATurn(t *testing.T) {
	r := newRig(t, protocol.RefuseCall, calls("command"), calls("command"))
	r.MaxSteps = 1
	if r.run(protocol.Limit); len(r.ran) != 1 {
		t.Errorf("ran %q, want one call", r.ran)
	}
}

func TestTheModelIsToldWhenItGoesInCircles(t *testing.T) {
	for note, c := range map[string]struct {
		tool            string
		times, maxSteps int
	}{
		"has failed 3 times in the same way": {"bad_edit", 3, 0},
		"has failed 5 times in a row":        {"bad_edit", 5, 0},
		"the same result 5 times":            {"command", 5, 0},
		"Only 3 model calls are left":        {"command", 7, 10},
	} {
		for _, times := range []int{c.times - 1, c.times} {
			r := newRig(t, protocol.RefuseCall)
			r.MaxSteps = c.maxSteps
			for range times {
				r.answers = append(r.answers, calls(c.tool))
			}
			r.answers = append(r.answers, says("done"))
			r.run(protocol.Done)
			if told := strings.Contains(r.lastRequest, note); told != (times == c.times) {
				t.Errorf("%q after %d calls: %t", note, times, told)
			}
		}
	}
}

func TestACommandDoesNotRunAfterAFailedEditOfTheSameAnswer(t *testing.T) {
	r := newRig(t, protocol.RefuseCall, calls("command", "bad_edit", "command", "page"), says("done"))
	r.run(protocol.Done)
	if want := []string{"command", "bad_edit", "page"}; !slices.Equal(r.ran, want) {
		t.Errorf("ran %q, want %q", r.ran, want)
	}
}

func TestAToolThatPanicsStillGetsAResult(t *testing.T) {
	r := newRig(t, protocol.RefuseCall, calls("crash"), says("done"))
	r.run(protocol.Done)
	if result := r.results()[0]; !result.IsError || !strings.Contains(result.Text, "boom") {
		t.Errorf("got %+v, want the fault as an error", result)
	}
}

func TestOnlyTheModelReadsTheAdviceAfterARefusal(t *testing.T) {
	r := newRig(t, protocol.RefuseCall, calls("remote"), says("done"))
	r.run(protocol.Done)
	if shown := r.results()[0].Text; strings.Contains(shown, doNotRetry) || !strings.Contains(r.lastRequest, doNotRetry) {
		t.Errorf("the user reads %q and the model %s; want the advice only in the second", shown, r.lastRequest)
	}
}

func TestAResultRecordsItsToolsTraits(t *testing.T) {
	r := newRig(t, protocol.RefuseCall, calls("page"), says("done"))
	r.run(protocol.Done)
	if result := r.results()[0]; result.Family != protocol.FamilyWeb || !result.Untrusted {
		t.Errorf("got %+v, want an untrusted result of the web family", result)
	}
}

func TestALongResultIsMaskedBeforeItIsCut(t *testing.T) {
	r := newRig(t, protocol.RefuseCall, calls("leak"), says("done"))
	r.run(protocol.Done)
	if strings.Contains(r.lastRequest, knownSecret[:10]) || strings.Contains(r.lastRequest, knownSecret[len(knownSecret)-8:]) {
		t.Error("the model read a piece of the secret, want none")
	}
}

func TestAnApprovedCallIsAdmittedBeforeItRuns(t *testing.T) {
	r := newRig(t, protocol.AskUser, calls("remote"), says("done"))
	r.whenAsked(func(q protocol.Approval) {
		_ = r.Gate.Asker.Answer("", protocol.Answer{ID: q.ID, Choice: protocol.Once})
	})
	r.run(protocol.Done)
	var order []string
	for _, e := range r.events {
		order = append(order, string(e.Type))
	}
	if got, want := strings.Join(order, " "), "tool_start approval answer admitted tool_end"; !strings.Contains(got, want) {
		t.Errorf("the log has %s, want %s in it", got, want)
	}
}

func TestAnInterruptRefusesTheOpenQuestion(t *testing.T) {
	r := newRig(t, protocol.AskUser, calls("remote", "command"))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r.whenAsked(func(protocol.Approval) { interrupt() })
	r.Run(ctx)
	if state := r.Gate.Log.State(); state.Waiting != nil || len(r.results()) != 2 || len(r.ran) > 0 {
		t.Errorf("waiting %v, %d results, ran %q; want nothing waiting, 2 results and no run", state.Waiting, len(r.results()), r.ran)
	}
}

func TestASuspendedTurnLeavesItsCallsOpen(t *testing.T) {
	r := newRig(t, protocol.ParkTurn, calls("command", "remote", "command"))
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	r.whenAsked(func(protocol.Approval) { stop(ErrSuspended) })
	r.Run(ctx)
	if open := r.Gate.Log.OpenCalls(); len(open) != 2 || r.Gate.Log.State().Parked == nil {
		t.Errorf("open calls %v, want the last two, and the turn parked", open)
	}
}

func TestAParkedTurnIsNeverAskedToPassASpendingLimit(t *testing.T) {
	r := newRig(t, protocol.ParkTurn)
	if r.Gate.Asker.Confirm(t.Context(), "Go on?", "") {
		t.Error("got yes, want no at once")
	}
}
