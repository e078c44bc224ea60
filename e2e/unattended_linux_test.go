package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"chela/internal/app/schedule"
	"chela/internal/app/task"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

func TestTheDefaultsOfUnattendedWork(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t)
	for key, want := range map[string]string{"api.port": "3030", "daemon.idle_timeout": "2h", "channels.ask_after": "3m", "limits.daily_usd": "0"} {
		contains(t, b.ok("config", "get", key), want)
	}
	b.addRare("one", "-p", "work")
	if timeout := b.schedules()[0].Timeout; time.Duration(timeout) != time.Hour {
		t.Errorf("a run may take %s, want an hour", timeout)
	}
}

func TestListingsShowTwentyThatHaveEndedAndPruningKeepsAsMany(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t)
	b.addRare("digest", "-p", "sum up")
	for range 21 {
		b.model.Add(llmtest.Say("the result"))
		b.ok("schedule", "run", "digest")
	}
	for command, want := range map[string]int{"schedule runs digest": 20, "schedule runs digest --all": 21, "tasks": 0, "tasks --all": 21} {
		if got := strings.Count(b.ok(strings.Fields(command)...), " done "); got != want {
			t.Errorf("%s lists %d, want %d", command, got, want)
		}
	}
	contains(t, b.ok("schedule", "prune", "digest", "--yes"), "Deleted 1 ")
	b.run("-p", "/schedule prune digest --yes --keep 0")
	if left := len(session.NewStore(config.Home(b.home)).List("")); left != 20 {
		t.Errorf("%d conversations are left, want 20", left)
	}
}

func TestPruningKeepsARunThatWasCutOff(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t, shellCall("sleep 600"))
	b.ok("schedule", "add", "slow", "--at", "in 1s", "-p", "work")
	eventually(t, "the model is called", func() bool { return len(b.model.Requests()) == 1 })
	b.ok("schedule", "remove", "slow")
	b.awaitTask(schedule.Interrupted)
	contains(t, b.ok("schedule", "prune", "slow", "--keep", "0", "--yes"), "no conversation to delete")
}

func TestAScheduleRunsByHandThoughPausedAndItsConditionFails(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t)
	b.addRare("tick", "--say", "ticked", "--when", "false")
	b.ok("schedule", "pause", "tick")
	said := b.run("schedule", "run", "tick").exits(0)
	contains(t, said.stdout+said.stderr, "ticked", "The --when command fails")
	b.ok("schedule", "resume", "tick", "--max-monthly", "3")
	if runs, limit := b.runsOf("tick"), b.schedules()[0].MonthlyUSD; len(runs) != 1 || limit != 3 {
		t.Errorf("the runs are %+v under a cap of %v, want only the one by hand, and 3", runs, limit)
	}
}

func TestARunTakesTheFlagsOfAOneShotRun(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t)
	b.write("~/other/keep", "")
	b.write("~/.chela/config.yaml", dollarAnAnswer+"memory: {summarize_on_exit: false}\n")
	run := func(name, flags string, replies ...llmtest.Reply) string {
		b.model.Add(replies...)
		b.addRare(name, strings.Fields("-p work "+flags)...)
		ended := b.run("schedule", "run", name)
		return ended.stdout + ended.stderr
	}
	run("folder", "--add-dir "+b.path("~/other")+" --model another", shellCall("touch ~/other/made"), llmtest.Say("NO_REPLY"))
	if !b.exists("~/other/made") || b.lastRequest().Model != "another" {
		t.Errorf("the model %s read %q, want another, and the file made", b.lastRequest().Model, b.lastRequest().Results())
	}
	b.awaitDesktop("folder") // it has nothing to tell, but has changed a file
	if run("chat", "--no-tools", llmtest.Say("done")); len(b.lastRequest().Tools) > 0 {
		t.Errorf("it has the tools %q, want none", b.lastRequest().Tools)
	}
	run("offline", "--offline", llmtest.Say("done"))
	lacks(t, strings.Join(b.lastRequest().Tools, " ")+b.lastRequest().System, "web_fetch")
	contains(t, run("short", "--max-steps 1", shellCall("true")), "step limit")
	contains(t, run("cheap", "--max-cost 0.5"), "--max-cost")
}

func TestConditionsAndGoalsRunInTheSandbox(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t, llmtest.Say("done"))
	b.addRare("one", "-p", "work", "--when", "echo when=$CHELA_SANDBOX", "--until", `test "$CHELA_SANDBOX"`)
	b.ok("schedule", "run", "one")
	contains(t, b.lastRequest().Text(), "when=1")
	lacks(t, b.ok("schedule", "runs", "one", "--json"), "when=1")
}

func TestTheModelsScheduleAsksInFullAccessAndGetsItsModeAndModel(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t, llmtest.Call("schedule", object("action", "add", "name", "digest", "every", "100d", "prompt", "sum up")), llmtest.Say("added"))
	id := b.background("--mode", "full-access", "--model", "another")
	b.ok("approve", b.awaitTask(task.Waiting).ApprovalID)
	b.ok("wait", id)
	if added := b.schedules()[0]; added.Mode != protocol.FullAccess || !strings.HasSuffix(added.Model, "another") {
		t.Errorf("it has %s and %s, want the conversation's", added.Mode, added.Model)
	}
}

func TestNoDaemonLeavesSchedulesWaiting(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t, llmtest.Say("hello"))
	b.addRare("one", "--say", "x")
	b.ok("daemon", "stop")
	b.ok("-p", "hi", "--no-daemon")
	b.run("daemon", "status").exits(1)
}

func TestAScheduledRunIsNotSummarisedByTheDaemon(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays(strings.Repeat("A long answer about tabs. ", 20)))
	b.fakeProgram("notify-send", "")
	b.write("~/.chela/config.yaml", "memory: {consolidate_every: 100ms}")
	b.upDaemon()
	b.addRare("one", "-p", "Look at the scheduled matter in every project, and tell me all that you can about it.")
	b.ok("schedule", "run", "one")
	b.ok("-p", "I prefer tabs to spaces in every project, so please keep to that from now on.")
	eventually(t, "a conversation is summarised", func() bool { return len(b.model.Requests()) > 2 })
	for _, request := range b.model.Requests()[1:] {
		lacks(t, request.Text(), "scheduled matter")
	}
}

func TestTasksListsTheNewestTwentyThatHaveEnded(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t)
	for range 21 {
		b.model.Add(llmtest.Say("the result"))
		b.ok("wait", b.background())
	}
	if listed := b.ok("tasks"); strings.Count(listed, " done ") != 20 || !strings.Contains(listed, "1 more") {
		t.Errorf("got %s, want twenty, and word of one more", listed)
	}
}

func TestAFailedTaskAlerts(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t, llmtest.Fail(401, "bad key"))
	b.background()
	b.awaitDesktop("bad key")
}

func TestAfterTheDaemonRestartsATaskHasTheEnvironmentOfWhoeverAnswers(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, shellCall("echo $WHO > who"), llmtest.Say("done"))
	b.setenv("WHO=the-starter")
	id := b.background("--mode", "ask")
	approval := b.awaitTask(task.Waiting).ApprovalID
	b.ok("daemon", "stop")
	undoEqual(t, "files that hold the variable", b.sh("grep -rl the-starter ~/.chela || true"), "")
	b.setenv("WHO=the-answerer")
	b.ok("approve", approval)
	b.ok("wait", id)
	undoEqual(t, "the variable", b.read("who"), "the-answerer\n")
}

func TestAnApprovalInATerminalIsAnsweredFromAnother(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, shellCall("touch made"), llmtest.Say("all done"))
	w := b.screen("--mode", "ask")
	w.enter("go")
	b.ok("approve", b.awaitTask(task.Waiting).ApprovalID)
	w.Shows("all done")
	b.awaitFile("made")
}

func TestATurnThatLostItsTerminalWaitsForAnApprovalUnlessItIsAOneShotRun(t *testing.T) {
	t.Parallel()
	replies := []llmtest.Reply{shellCall(untilReleased), llmtest.Call("shell", `{"command":"true","unsandboxed":true}`), llmtest.Say("done")}
	b := newTaskBox(t, replies...)
	id := b.hangUpOnOneShot()
	b.write("release", "")
	b.ok("wait", id)
	contains(t, b.lastRequest().Results()[0], "needs an approval")

	b = newTaskBox(t, replies...)
	w := b.screen()
	w.enter("go")
	b.awaitFile("started")
	check(t, w.process.Signal(syscall.SIGHUP))
	eventually(t, "it is a task", func() bool { return b.exists("~/.chela/news") })
	b.write("release", "")
	waiting := b.awaitTask(task.Waiting)
	b.ok("approve", waiting.ApprovalID)
	b.ok("wait", waiting.SessionID)
}

func TestInTheDaemonDetachLeavesACommandRunningAndQuitStopsIt(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, shellCall(untilReleased))
	b.ok("daemon", "start")
	w := b.screen()
	w.enter("go")
	b.awaitFile("started")
	w.enter("/detach")
	w.wait().exits(0)
	id := b.awaitTask(task.Running).SessionID
	first, last := b.screen("attach", id), b.screen("-r", id)
	first.enter("/quit")
	first.wait()
	b.awaitTask(task.Running)
	last.enter("/quit")
	b.awaitTask(schedule.Interrupted)
}

func TestWithoutTheDaemonDetachWaitsForTheCommandAndEndsTheJobs(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, shellCall("(while :; do touch beat; sleep .02; done) &"), shellCall(untilReleased+"; touch finished"),
		shellCall("rm -f beat; sleep .2; ls"), llmtest.Say("done"))
	w := b.screen()
	w.enter("go")
	b.awaitFile("started")
	w.enter("/detach")
	w.rest()
	b.write("release", "")
	w.wait().exits(0)
	b.awaitTask(task.Status(protocol.Done))
	contains(t, b.lastRequest().Results()[0], "finished")
	lacks(t, b.lastRequest().Results()[0], "beat")
}

func TestAGoalEndsAtTheStepLimitAndAnyRunCanReport(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("done"))
	contains(t, b.run("-p", "go", "--until", "false", "--max-steps", "2").exits(3).stderr, "step limit")
	contains(t, b.run("-p", "go", "--report").exits(0).stderr, "Cost:")
}

func TestAsAServiceTheDaemonIgnoresItsIdleTimeout(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t)
	b.withoutSharedDaemon()
	b.write("~/.chela/config.yaml", "daemon: {idle_timeout: 1ms}\n")
	service, _ := b.start(b.command("daemon", "run", "--service"))
	eventually(t, "it answers", func() bool { return b.daemonStatus().PID == service.Pid })
	time.Sleep(500 * time.Millisecond)
	contains(t, b.ok("daemon", "status", "--json"), b.path("~/.chela/daemon/socket"))
}

func TestTheActionTakesAModeAModelAndACap(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("touch made"), llmtest.Say("done"))
	b.runAction("INPUT_PROMPT=go", "INPUT_MODE=read-only", "INPUT_MODEL=claude-next")
	if b.exists("made") || b.lastRequest().Model != "claude-next" {
		t.Errorf("%s read %q, want claude-next in read-only mode", b.lastRequest().Model, b.lastRequest().Results())
	}
	b = newBox(t, shellCall("true").Using(protocol.Usage{Input: 1, Output: 2_000_000}))
	ended, _ := b.runAction("INPUT_PROMPT=go")
	contains(t, ended.exits(3).stdout, "$2.00 (--max-cost)")
}

func TestATraceHasTheResourceAndTheStateAndMasksSecrets(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("cat notes"), llmtest.Say("done"))
	b.write("notes", madeUp)
	c := b.newCollector(t)
	b.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true", "OTEL_RESOURCE_ATTRIBUTES=team=herons", "A_TOKEN="+madeUp,
		"TRACEPARENT=00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "TRACESTATE=vendor=plums")
	b.ok("-p", "find "+madeUp)
	_, raw := c.spans()
	contains(t, raw, "herons", "vendor=plums", "[chela-masked:A_TOKEN]")
	lacks(t, raw, madeUp)
}
