//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"chela/internal/model/llmtest"
)

func TestAGoalSendsTheModelBackWithTheChecksOutput(t *testing.T) {
	b := newBox(t, llmtest.Say("done"), shellCall("touch ready"), llmtest.Say("now it is"))
	result := b.run("-p", "go", "--until", "ls ready", "--output-format", "json").exits(0).result()
	contains(t, b.model.Requests()[1].LastUser(), "You are not done", "No such file")
	if result.Text != "now it is" || !result.Report.Goal.Passed {
		t.Errorf("got %+v, want the last answer and the goal passed", result)
	}
}

func TestAGoalIsGivenUpWithoutProgress(t *testing.T) {
	b := newBoxFunc(t, func(llmtest.Request) llmtest.Reply { return llmtest.Say("done") })
	contains(t, b.run("-p", "go", "--until", "date +%N; false").exits(3).stderr, "no progress", "(failed)")
	if asked := len(b.model.Requests()); asked != 3 {
		t.Errorf("%d model calls, want 3", asked)
	}
}

func TestAGoalGoesOnWhileThereIsProgress(t *testing.T) {
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		if r.Index%2 == 0 {
			return shellCall(fmt.Sprint("touch step", r.Index/2))
		}
		return llmtest.Say("done")
	})
	b.ok("-p", "go", "--until", "test -e step5")
}

func TestTheModelsShellStateDoesNotBendTheCheck(t *testing.T) {
	b := newBox(t, shellCall("mkdir sub; cd sub; touch ready; ls() { true; }"), llmtest.Say("done"), llmtest.Say("done"), llmtest.Say("done"), llmtest.Say("done"))
	b.run("-p", "go", "--until", "ls ready").exits(3)
}

func TestTheReportSaysThatTheCheckerWasChanged(t *testing.T) {
	b := newBox(t, shellCall("echo true > check.sh; mkdir tests; echo > tests/a.py; echo > main.py"), llmtest.Say("done"))
	b.write("check.sh", "false\n")
	contains(t, b.run("-p", "go", "--until", "sh ./check.sh").exits(0).stderr, "It changed tests or the checker: check.sh, tests/a.py\n")
}

func TestAGoalEndsWithItsTurn(t *testing.T) {
	b := newBox(t, shellCall("touch ready"), llmtest.Say("done"), shellCall("rm ready"), llmtest.Say("gone"))
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}\n")
	contains(t, b.pipe("/goal test -e ready\nremove it\n/goal\n", "--plain").exits(0).stdout, "gone", "There is no goal")
}

func TestAGoalIsGivenUpAfterTenEqualFailuresDespiteWork(t *testing.T) {
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		if r.Index%2 == 0 {
			return shellCall(fmt.Sprint("touch step", r.Index/2))
		}
		return llmtest.Say("done")
	})
	b.run("-p", "go", "--until", "echo always the same; false").exits(3)
	if asked := len(b.model.Requests()); asked != 20 {
		t.Errorf("%d model calls, want two before each of ten checks", asked)
	}
}
