//go:build linux || darwin

package e2e

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"chela/internal/app/task"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
	"chela/internal/store/news"
	"chela/internal/system/config"
)

// newTaskBox ends the daemon that a task starts.
func newTaskBox(t *testing.T, replies ...llmtest.Reply) *box {
	b := newBox(t, replies...)
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}\n")
	t.Cleanup(func() { b.ok("daemon", "stop") })
	return b
}

func (b *box) background(flags ...string) (id string) {
	b.t.Helper()
	return strings.TrimSpace(b.ok(append([]string{"-p", "do the work", "--background"}, flags...)...))
}

func (b *box) tasks() (tasks []task.Task) {
	b.t.Helper()
	check(b.t, json.Unmarshal([]byte(b.ok("tasks", "--json")), &tasks))
	return tasks
}

func (b *box) awaitTask(want task.Status) task.Task {
	b.t.Helper()
	var tasks []task.Task
	eventually(b.t, "the task is "+string(want), func() bool {
		tasks = b.tasks()
		return len(tasks) == 1 && tasks[0].Status == want
	})
	return tasks[0]
}

func (b *box) awaitFile(name string) {
	b.t.Helper()
	eventually(b.t, name+" exists", func() bool { return b.exists(name) })
}

func (b *box) killDaemon() {
	b.t.Helper()
	pid := b.daemonStatus().PID
	if pid <= 0 {
		b.t.Fatal("no daemon runs")
	}
	check(b.t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(b.t, "the daemon is gone", func() bool { return processGone(pid) })
}

// untilReleased is a command that runs until the test writes the file "release".
const untilReleased = "echo ran >> started; until [ -e release ]; do sleep 0.02; done"

func TestAReportPassesNoVerdictOnACommandThatDidNotEnd(t *testing.T) {
	b := newTaskBox(t, llmtest.Call("shell", `{"command":"echo up; sleep 600","background":true}`), shellCall("false &"), shellCall(untilReleased))
	id := b.background()
	b.awaitFile("started")
	b.ok("stop", id)
	contains(t, b.run("wait", id).stderr, "sleep 600 (no result)", "false & (no result)", "done (no result)")
	b.ok("undo")
	contains(t, b.run("wait", id).exits(2).stderr, "was taken back")
}

func TestABackgroundTaskEndsInAReport(t *testing.T) {
	b := newTaskBox(t, shellCall("false"), llmtest.Call("write_file", object("path", "a.txt", "content", "x")), shellCall("test -f a.txt"), llmtest.Say("made it"))
	id := b.background()
	waited := b.run("wait", id).exits(0)
	if waited.stdout != "made it\n" {
		t.Errorf("stdout is %q, want the answer alone", waited.stdout)
	}
	contains(t, waited.stderr, "Changed: a.txt", "Ran since the last edit: test -f a.txt (passed)\n", "Cost:")
	undo := b.run("wait", id, "--json").result().Report.Undo
	b.awaitTask(task.Status(protocol.Done))
	b.sh(`chela() { "` + binary(t) + `" "$@"; }; cd ~; ` + undo) // as it is pasted, in another folder
	if b.exists("a.txt") {
		t.Errorf("%q left a.txt, want the turn taken back", undo)
	}
}

func TestAReportNamesEditedFilesBeforeWhatCommandsWrote(t *testing.T) {
	b := newBox(t, shellCall("touch a.cache"), llmtest.Call("write_file", object("path", "z.txt", "content", "x")), llmtest.Say("made it"))
	contains(t, b.run("-p", "go", "--report").exits(0).stderr, "Changed: z.txt, a.cache\n")
}

func TestAFailedTaskExitsAsAOneShotRunWould(t *testing.T) {
	b := newTaskBox(t, llmtest.Fail(401, "bad key"))
	contains(t, b.run("wait", b.background()).exits(1).stderr, "bad key")
	b.awaitTask(task.Status(protocol.Failed))
}

func TestAParkedTaskSurvivesAKillAndRunsItsCallOnce(t *testing.T) {
	b := newTaskBox(t, shellCall("echo ran >> count"), llmtest.Say("done"))
	id := b.background("--mode", "ask")
	approval := b.awaitTask(task.Waiting).ApprovalID
	b.killDaemon()
	contains(t, b.ok("approvals"), approval, "echo ran >> count")
	b.ok("approve", approval)
	b.ok("wait", id)
	if b.read("count") != "ran\n" || len(b.model.Requests()) != 2 {
		t.Errorf("wrote %q in %d model calls, want one run and 2", b.read("count"), len(b.model.Requests()))
	}
	contains(t, b.run("approve", approval).exits(2).stderr, "already approved")
}

func TestADenialReachesTheModelWithItsReason(t *testing.T) {
	b := newTaskBox(t, shellCall("touch a"), llmtest.Say("then not"))
	id := b.background("--mode", "ask")
	b.ok("deny", b.awaitTask(task.Waiting).ApprovalID, "use", "b", "instead")
	b.ok("wait", id)
	contains(t, b.lastRequest().Results()[0], "use b instead")
}

func TestApprovingAQuestionNeedsItsAnswer(t *testing.T) {
	b := newTaskBox(t, llmtest.Call("ask_user", `{"question":"Which colour?"}`), llmtest.Say("painted"))
	id := b.background()
	question := b.awaitTask(task.Waiting).ApprovalID
	contains(t, b.ok("approvals"), "chela approve "+question+" ANSWER")
	contains(t, b.run("approve", question).exits(2).stderr, "ANSWER")
	b.ok("daemon", "stop")
	b.ok("approve", question, "dark", "green")
	b.ok("wait", id[:5])
	contains(t, b.lastRequest().Results()[0], "dark green")
}

func TestAnApprovalDoesNotCoverAnEditThatHasChanged(t *testing.T) {
	b := newTaskBox(t, llmtest.Call("read_file", object("path", "a.txt")), llmtest.Call("write_file", object("path", "a.txt", "content", "new\n")))
	b.write("a.txt", "old\n")
	b.background("--mode", "ask")
	approval := b.awaitTask(task.Waiting).ApprovalID
	b.ok("daemon", "stop")
	b.write("a.txt", "mine\n")
	if answered := b.run("approve", approval); answered.code == 0 || b.read("a.txt") != "mine\n" {
		t.Errorf("%+v left %q, want a failure and the user's text", answered, b.read("a.txt"))
	}
	b.awaitTask(task.Waiting)
	contains(t, b.ok("approvals"), "-mine", "has changed")
}

func TestACallThatACrashCutOffIsReportedAndNotRepeated(t *testing.T) {
	b := newTaskBox(t, shellCall(untilReleased), llmtest.Say("hello"))
	id := b.background()
	b.awaitFile("started")
	b.killDaemon()
	b.ok("daemon", "start")
	contains(t, b.run("-p", "hi").exits(0).stderr, "is unknown, and it was not run again", id)
	b.run("wait", id).exits(130)
	if b.read("started") != "ran\n" {
		t.Errorf("it ran as %q, want once", b.read("started"))
	}
}

func TestStopEndsARunningTask(t *testing.T) {
	b := newTaskBox(t, shellCall(untilReleased))
	id := b.background()
	b.awaitFile("started")
	b.ok("stop", id)
	b.run("wait", id).exits(130)
}

func TestStopGivesUpAParkedTaskWithoutADaemon(t *testing.T) {
	b := newTaskBox(t, shellCall("touch a"))
	id := b.background("--mode", "ask")
	approval := b.awaitTask(task.Waiting).ApprovalID
	b.ok("daemon", "stop")
	b.ok("stop", id)
	contains(t, b.run("approve", approval).exits(2).stderr, "lapsed")
}

func TestTheDaemonStaysWhileItHasWork(t *testing.T) {
	b := newTaskBox(t, shellCall("sleep 1.5"), llmtest.Say("done"))
	b.write("~/.chela/config.yaml", "daemon: {idle_timeout: 500ms}\n")
	b.ok("wait", b.background())
}

func TestATurnOutlivesItsTerminal(t *testing.T) {
	for name, args := range map[string][]string{"screen": nil, "plain": {"--plain"}} {
		t.Run(name, func(t *testing.T) {
			b := newTaskBox(t, shellCall(untilReleased), llmtest.Say("finished alone"))
			w := b.screen(args...)
			w.enter("go")
			b.awaitFile("started")
			check(t, w.process.Signal(syscall.SIGHUP))
			eventually(t, "it is a task", func() bool { return b.exists("~/.chela/news") })
			b.write("release", "")
			id := b.awaitTask(task.Status(protocol.Done)).SessionID
			w.wait()
			b.screen(args...).Shows("went on without you")
			contains(t, b.ok("wait", id), "finished alone")
		})
	}
}

func TestATurnThatLostItsTerminalCanBeStopped(t *testing.T) {
	b := newTaskBox(t, shellCall(untilReleased))
	w := b.screen()
	w.enter("go")
	b.awaitFile("started")
	check(t, w.process.Signal(syscall.SIGHUP))
	eventually(t, "it stops", func() bool { return b.run("stop", b.tasks()[0].SessionID).code == 0 })
	b.awaitTask(task.Status(protocol.Interrupted))
}

func TestAOneShotRunOutlivesItsTerminal(t *testing.T) {
	b := newTaskBox(t, shellCall(untilReleased), llmtest.Say("finished alone"))
	process, wait := b.start(b.command("-p", "go"))
	b.awaitFile("started")
	check(t, process.Signal(syscall.SIGHUP))
	b.write("release", "")
	contains(t, wait().exits(0).stdout, "finished alone")
}

// hangUpOnOneShot returns once a running `chela -p` has become a task.
func (b *box) hangUpOnOneShot() (id string) {
	b.t.Helper()
	process, _ := b.start(b.command("-p", "go"))
	b.awaitFile("started")
	check(b.t, process.Signal(syscall.SIGHUP))
	eventually(b.t, "it is a task", func() bool { return len(news.List(config.Home(b.home))) > 0 })
	return b.awaitTask(task.Running).SessionID
}

func TestAOneShotRunThatLostItsTerminalCanBeStopped(t *testing.T) {
	b := newTaskBox(t, shellCall(untilReleased))
	contains(t, b.ok("stop", b.hangUpOnOneShot()), "Stopped")
}

func TestAOneShotRunThatLostItsTerminalEndsInAReport(t *testing.T) {
	b := newTaskBox(t, shellCall(untilReleased), llmtest.Say("finished alone"))
	id := b.hangUpOnOneShot()
	b.write("release", "")
	contains(t, b.run("wait", id).exits(0).stderr, "To take it back")
}

func TestAOneShotRunThatLostItsTerminalCanBeTakenOver(t *testing.T) {
	b := newTaskBox(t, shellCall(untilReleased), llmtest.Say("finished here"))
	b.withoutSharedDaemon()
	attach := b.program("sh", "-c", binary(t)+" attach "+b.hangUpOnOneShot()+" 2> ../said")
	_, wait := b.start(attach)
	eventually(t, "it asks for the task", func() bool { return b.exists("../said") && strings.Contains(b.read("../said"), "taking the task over") })
	b.write("release", "")
	contains(t, wait().exits(0).stdout, "finished here")
}

func TestABadModeIsWordedPlainlyByTheDaemon(t *testing.T) {
	said := newTaskBox(t).run("-p", "go", "--background", "--mode", "bold").exits(2).stderr
	contains(t, said, `chela: "bold" is not a choice`)
}

func TestDetachHandsATurnToTheDaemon(t *testing.T) {
	b := newTaskBox(t)
	release := make(chan struct{})
	b.model = llmtest.NewServerFunc(t, func(r llmtest.Request) llmtest.Reply {
		if len(r.Results()) == 0 {
			return shellCall("echo ran >> count")
		}
		return llmtest.Reply{Text: "finished alone", Wait: release}
	})
	b.setenv(b.model.Env(llmtest.Chat)...)
	w := b.screen()
	w.enter("go")
	eventually(t, "the model is asked again", func() bool { return len(b.model.Requests()) == 2 })
	w.enter("/detach")
	w.wait().exits(0)
	id := b.awaitTask(task.Running).SessionID
	close(release)
	if answer := b.ok("wait", id); answer != "finished alone\n" || b.read("count") != "ran\n" {
		t.Errorf("got %q after %q, want the answer after one run", answer, b.read("count"))
	}
}

func TestAttachShowsAndAnswersAWaitingApproval(t *testing.T) {
	for name, args := range map[string][]string{"screen": nil, "plain": {"--plain"}} {
		t.Run(name, func(t *testing.T) {
			b := newTaskBox(t, shellCall("touch made"), llmtest.Say("all done"))
			id := b.background("--mode", "ask")
			b.awaitTask(task.Waiting)
			project := b.dir
			b.dir = b.user
			w := b.screen(append([]string{"attach", id}, args...)...)
			b.dir = project
			w.Shows("Yes, for this conversation")
			w.rest()
			w.enter("y")
			w.Shows("all done")
			b.awaitFile("made")
		})
	}
}
