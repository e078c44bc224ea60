//go:build linux || darwin

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/app/schedule"
	"chela/internal/app/task"
	"chela/internal/frontend/term/termtest"
	"chela/internal/model/llmtest"
)

// newScheduleBox has a desktop whose notifications go to the file "desktop".
func newScheduleBox(t *testing.T, replies ...llmtest.Reply) *box {
	b := newTaskBox(t, replies...)
	for _, name := range []string{"notify-send", "osascript"} {
		b.fakeProgram(name, `echo "$*" >> `+b.path("~/desktop"))
	}
	b.write("~/desktop", "")
	return b
}

func (b *box) fakeProgram(name, script string) {
	b.write("~/fakes/"+name, "#!/bin/sh\n"+script+"\n")
	check(b.t, os.Chmod(b.path("~/fakes/"+name), 0o755))
	b.setenv("PATH=" + b.path("~/fakes") + ":" + os.Getenv("PATH"))
}

func (b *box) awaitDesktop(text string) {
	b.t.Helper()
	eventually(b.t, "the desktop shows "+text, func() bool { return strings.Contains(b.read("~/desktop"), text) })
}

func (b *box) runsOf(name string) (runs []schedule.Run) {
	b.t.Helper()
	check(b.t, json.Unmarshal([]byte(b.ok("schedule", "runs", name, "--json")), &runs))
	return runs
}

func (b *box) awaitRun(name string, status schedule.Status) schedule.Run {
	b.t.Helper()
	var runs []schedule.Run
	has := func(run schedule.Run) bool { return run.Status == status }
	eventually(b.t, name+" has a run that is "+string(status), func() bool {
		runs = b.runsOf(name)
		return slices.ContainsFunc(runs, has)
	})
	return runs[slices.IndexFunc(runs, has)]
}

func (b *box) schedules() (listings []schedule.Listing) {
	b.t.Helper()
	check(b.t, json.Unmarshal([]byte(b.ok("schedule", "list", "--json")), &listings))
	return listings
}

// addRare adds a schedule that runs only when the test says so.
func (b *box) addRare(name string, flags ...string) {
	b.t.Helper()
	b.ok(append([]string{"schedule", "add", name, "--every", "100d"}, flags...)...)
}

func TestAReminderReachesTheDesktopAndTheNextStartWithNoModel(t *testing.T) {
	b := newScheduleBox(t, llmtest.Say("hello"))
	b.ok("schedule", "add", "tea", "--at", "in 1s", "--say", "the tea is ready")
	b.awaitDesktop("the tea is ready")
	if run := b.awaitRun("tea", schedule.Done); run.Text != "the tea is ready" || len(b.model.Requests()) > 0 {
		t.Errorf("the run is %+v after %d model calls, want the text and none", run, len(b.model.Requests()))
	}
	started := b.pipe("hi\n", "--plain").exits(0)
	contains(t, started.stdout+started.stderr, "tea: the tea is ready")
}

func TestEachRunIsFreshAndSeesTheLastResult(t *testing.T) {
	b := newScheduleBox(t, shellCall("echo FIRST-STEP"), llmtest.Say("the price is 7"), llmtest.Say("NO_REPLY"))
	b.addRare("price", "-p", "check the price")
	contains(t, b.ok("schedule", "run", "price"), "the price is 7")
	contains(t, b.ok("schedule", "run", "price"), "nothing to tell")
	contains(t, b.lastRequest().Text(), "check the price", "the price is 7")
	lacks(t, b.lastRequest().Text(), "FIRST-STEP")
	if told := strings.Count(b.read("~/desktop"), "\n"); told != 1 {
		t.Errorf("the desktop got %d notifications, want only the first result", told)
	}
}

func TestAFalseConditionIsNoRunAndCallsNoModel(t *testing.T) {
	b := newScheduleBox(t, llmtest.Say("saw it"))
	b.ok("schedule", "add", "inbox", "--every", "1s", "--when", "echo >> checks; cat mail && rm mail", "-p", "read the mail")
	eventually(t, "it has checked twice", func() bool { return b.exists("checks") && len(b.read("checks")) >= 2 })
	ran := slices.ContainsFunc(b.runsOf("inbox"), func(run schedule.Run) bool { return run.Status != schedule.Missed })
	if ran || len(b.model.Requests()) > 0 {
		t.Fatalf("there are runs %+v, want none and no model call", b.runsOf("inbox"))
	}
	b.write("mail.new", "A LETTER")
	b.sh("mv mail.new mail")
	b.awaitRun("inbox", schedule.Done)
	contains(t, b.lastRequest().Text(), "A LETTER")
}

func TestFailuresAlertWithoutTheModelAndPause(t *testing.T) {
	bad := llmtest.Fail(401, "bad key")
	b := newScheduleBox(t, bad, bad, bad)
	b.ok("schedule", "add", "digest", "--every", "1s", "-p", "sum up")
	b.awaitDesktop("chela schedule resume digest")
	contains(t, b.read("~/desktop"), "Schedule digest failed", "bad key")
	if status := b.schedules()[0].Status; status != schedule.Paused {
		t.Errorf("it is %s, want paused", status)
	}
}

func TestTheMonthlyCapStopsACallBeforeItIsMade(t *testing.T) {
	b := newScheduleBox(t)
	b.write("~/.chela/config.yaml", "models: [{id: "+llmtest.Model+", price: {input: 1000, output: 1000}}]\n")
	b.addRare("dear", "-p", "think", "--max-monthly", "0.5")
	contains(t, b.run("schedule", "run", "dear").exits(1).stdout, "--max-monthly")
	if calls := len(b.model.Requests()); calls > 0 {
		t.Errorf("%d model calls, want none", calls)
	}
}

func TestARunNeverOverlapsItselfAndEndsAtItsDeadline(t *testing.T) {
	b := newScheduleBox(t, shellCall(untilReleased), llmtest.Say("done"))
	b.ok("schedule", "add", "slow", "--every", "1s", "-p", "work", "--timeout", "4s")
	b.awaitRun("slow", schedule.Missed)
	b.ok("schedule", "pause", "slow")
	contains(t, b.awaitRun("slow", "limit").Error, "--timeout")
}

func TestAKilledRunIsRecordedAndNotRepeated(t *testing.T) {
	b := newScheduleBox(t, shellCall(untilReleased), llmtest.Say("hello"))
	b.ok("schedule", "add", "once", "--at", "in 1s", "-p", "work")
	b.awaitFile("started")
	b.killDaemon()
	b.awaitRun("once", schedule.Interrupted)
	b.ok("-p", "hi") // which brings the daemon back
	b.awaitDesktop("Schedule once failed")
	if started := b.read("started"); started != "ran\n" {
		t.Errorf("the command's trace is %q, want one run", started)
	}
}

func TestAGrantHoldsForItsScheduleAlone(t *testing.T) {
	call := shellCall("git --version")
	b := newScheduleBox(t, call, llmtest.Say("first"), call, llmtest.Say("second"), call)
	b.addRare("one", "-p", "work", "--mode", "ask")
	b.addRare("other", "-p", "work", "--mode", "ask")
	b.ok("schedule", "run", "one")
	approval := b.awaitRun("one", task.Waiting).ApprovalID
	b.awaitDesktop("chela approve " + approval)
	b.killDaemon()
	b.ok("approve", approval, "--for", "always")
	b.awaitRun("one", schedule.Done)
	contains(t, b.ok("schedule", "run", "one"), "second")
	contains(t, b.ok("schedule", "run", "other"), "It waits for you")
	contains(t, b.ok("schedule", "show", "one"), "Allowed: ")
}

func TestRemovingAScheduleStopsItsRun(t *testing.T) {
	b := newScheduleBox(t, shellCall(untilReleased))
	b.ok("schedule", "add", "slow", "--at", "in 1s", "-p", "work")
	b.awaitFile("started")
	b.ok("schedule", "remove", "slow")
	b.awaitTask(schedule.Interrupted)
}

func TestTheModelFindsTheToolAndAReminderNeedsNoApproval(t *testing.T) {
	b := newScheduleBox(t)
	for _, need := range []string{"remind me at nine", "set a reminder", "run a task every morning"} {
		contains(t, b.toolSays("find_tools", object("query", need)), "schedule: ")
	}
	contains(t, b.toolSays("schedule", object("action", "add", "at", "9:00", "say", "Call the dentist")), `Added "call-the-dentist"`, "09:00:00")
	if b.daemonStatus().PID == 0 {
		t.Error("the daemon is down, want it started for the reminder")
	}
}

func TestTheModelsScheduleNeedsAnApprovalWithItsTerms(t *testing.T) {
	add := llmtest.Call("schedule", object("action", "add", "name", "digest", "cron", "0 9 * * *", "tz", "Europe/Berlin", "prompt", "sum up"))
	b := newScheduleBox(t, add, llmtest.Say("added"))
	id := b.background()
	approval := b.awaitTask(task.Waiting).ApprovalID
	contains(t, b.ok("approvals"), "0 9 * * * (Europe/Berlin)", "Where: "+b.dir, "mode workspace-write", "$10.00 a month")
	if listed := b.schedules(); len(listed) > 0 {
		t.Fatalf("%+v is there before the approval", listed)
	}
	b.ok("approve", approval)
	b.ok("wait", id)
	contains(t, b.ok("schedule", "list"), "digest")
	b.awaitDesktop("waits for you")
	b.awaitDesktop("has finished")
}

func TestARunCannotAddSchedules(t *testing.T) {
	b := newScheduleBox(t, llmtest.Call("schedule", object("action", "add", "every", "1h", "say", "more")), llmtest.Say("done"))
	b.addRare("parent", "-p", "multiply")
	b.ok("schedule", "run", "parent")
	contains(t, strings.Join(b.lastRequest().Results(), ""), "cannot add")
}

func TestContinuePassesOverAScheduledRun(t *testing.T) {
	b := newScheduleBox(t, llmtest.Say("MINE"), llmtest.Say("scheduled"), llmtest.Say("again"))
	b.ok("-p", "hello there")
	b.addRare("digest", "-p", "sum up")
	b.ok("schedule", "run", "digest")
	b.ok("-c", "-p", "go on")
	lacks(t, b.lastRequest().Text(), "sum up")
}

func TestAKeyThatWouldBeMissingIsNamedAndNeverStored(t *testing.T) {
	b := newScheduleBox(t)
	contains(t, b.run("schedule", "add", "one", "--every", "1d", "-p", "work").exits(0).stderr, "After a restart", ".env")
	lacks(t, b.read("~/.chela/schedules/one.json"), "test-key")
	b.write("~/.chela/.env", strings.Join(b.model.Env(llmtest.Chat), "\n"))
	lacks(t, b.run("schedule", "add", "two", "--every", "1d", "-p", "work").exits(0).stderr, "After a restart")
}

func TestTheDaemonStaysOnlyWhileItHasSchedules(t *testing.T) {
	b := newScheduleBox(t)
	b.write("~/.chela/config.yaml", "daemon: {idle_timeout: 1s}\n")
	b.ok("schedule", "add", "later", "--at", "in 3s", "--say", "still here")
	b.awaitDesktop("still here")
	eventually(t, "the daemon has left", func() bool { return b.daemonStatus().PID == 0 })
}

func TestNextPrintsTimesInUTCAcrossAClockChange(t *testing.T) {
	b := newScheduleBox(t)
	b.ok("schedule", "add", "night", "--cron", "30 2 * * *", "--tz", "Europe/Berlin", "--say", "x")
	got := b.ok("schedule", "next", "night", "--from", "2030-10-26T00:00:00Z", "-n", "3")
	if want := "2030-10-26T00:30:00Z\n2030-10-27T00:30:00Z\n2030-10-28T01:30:00Z\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABadScheduleIsRefusedAndNothingIsStored(t *testing.T) {
	b := newScheduleBox(t)
	for want, flags := range map[string][]string{
		"five fields":     {"x", "--cron", "0 0 30 2 *", "--say", "x"},
		"no time zone":    {"x", "--every", "1h", "--tz", "Mars/Olympus", "--say", "x"},
		"in the past":     {"x", "--at", time.Now().Add(-time.Hour).Format(time.RFC3339), "--say", "x"},
		"exactly one":     {"x", "--every", "1h", "--at", "9:00", "--say", "x"},
		"either a prompt": {"x", "--every", "1h"},
		"cannot name":     {"../x", "--every", "1h", "--say", "x"},
		"no such channel": {"x", "--every", "1h", "--say", "x", "--notify", "pager"},
		"above 0":         {"x", "--every", "1h", "-p", "x", "--max-monthly", "0"},
	} {
		contains(t, b.run(append([]string{"schedule", "add"}, flags...)...).exits(2).stderr, want)
	}
	if listed := b.schedules(); len(listed) > 0 {
		t.Errorf("%+v was stored, want nothing", listed)
	}
}

func TestARehearsalAsksAtTheTerminalForAllLaterRuns(t *testing.T) {
	call := shellCall("git --version")
	b := newScheduleBox(t, call, llmtest.Say("first"), call, llmtest.Say("second"))
	b.addRare("one", "-p", "work", "--mode", "ask")
	w := b.inTerminal(termtest.New(t, 120, 36), "schedule", "run", "one")
	w.Shows("for this schedule?")
	w.enter("y")
	w.Shows("first")
	w.wait().exits(0)
	contains(t, b.ok("schedule", "run", "one"), "second")
}

func TestAReplyToARunKnowsItsReportAndIsTheUsersOwn(t *testing.T) {
	b := newScheduleBox(t, llmtest.Say("THE REPORT"))
	b.addRare("digest", "-p", "sum up")
	b.ok("schedule", "run", "digest")
	said := b.toolSays("schedule", object("action", "add", "at", "in 1h", "say", "read it"), "-r", b.runsOf("digest")[0].SessionID)
	contains(t, b.lastRequest().Text(), "THE REPORT")
	contains(t, said, "Added")
}

func TestASlashCommandAddsASchedule(t *testing.T) {
	b := newScheduleBox(t)
	said := b.pipe(`/schedule add walk --cron "0 12 * * *" --say "Go for a walk"`+"\n/schedule\n", "--plain").exits(0)
	contains(t, said.stdout, "Added walk", "NEXT", "Go for a walk")
}

func TestAConditionThatIsNotFoundIsAFailureAndNoQuietNo(t *testing.T) {
	b := newScheduleBox(t)
	b.ok("schedule", "add", "typo", "--every", "1s", "--when", "no-such-program", "--say", "x")
	b.awaitDesktop("no-such-program")
}

func TestARevokedGrantIsAskedForAgain(t *testing.T) {
	call := shellCall("git --version")
	b := newScheduleBox(t, call, llmtest.Say("first"), call)
	b.addRare("one", "-p", "work", "--mode", "ask")
	b.ok("schedule", "run", "one")
	b.ok("approve", b.awaitRun("one", task.Waiting).ApprovalID, "--for", "always")
	b.awaitRun("one", schedule.Done)
	b.ok("schedule", "revoke", "one")
	contains(t, b.ok("schedule", "run", "one"), "It waits for you")
}

func TestARunHasItsSchedulesFlagsAndKeepsItsModel(t *testing.T) {
	b := newScheduleBox(t, shellCall("touch made"), llmtest.Say("done"))
	b.addRare("one", "-p", "work", "--system", "Speak like a pirate", "--until", "test -f made", "--late", "5m")
	b.setenv("CHELA_MODEL=another")
	contains(t, b.run("schedule", "run", "one").exits(0).stderr, "Goal: test -f made (passed)")
	contains(t, b.lastRequest().System, "Speak like a pirate")
	contains(t, b.ok("schedule", "show", "one"), "test -f made")
	contains(t, b.ok("tasks"), "1 more")
	if model, late := b.lastRequest().Model, b.schedules()[0].Late.String(); model != llmtest.Model || late != "5m" {
		t.Errorf("it ran on %s and may be %s late, want %s and 5m", model, late, llmtest.Model)
	}
}

func TestPruningKeepsTheRunsThatTheUserWouldMiss(t *testing.T) {
	done := llmtest.Say("done")
	b := newScheduleBox(t, done, done, shellCall("touch made"), done, done, done, done, done)
	b.ok("-p", "my own talk")
	b.addRare("digest", "-p", "sum up")
	for range 4 {
		b.ok("schedule", "run", "digest")
	}
	runs := b.runsOf("digest")
	plain, changed, repliedTo, newest := runs[0].SessionID, runs[1].SessionID, runs[2].SessionID, runs[3].SessionID
	b.ok("-r", repliedTo, "-p", "why?")
	b.ok("schedule", "remove", "digest")
	contains(t, b.run("schedule", "prune", "digest", "--keep", "2").exits(2).stderr, "--yes")
	contains(t, b.ok("schedule", "prune", "Digest", "--keep", "2", "--yes"), "Deleted 1 ")
	listed := b.ok("sessions", "list", "--json")
	contains(t, listed, "my own talk", changed, repliedTo, newest)
	lacks(t, listed, plain)
	contains(t, b.ok("schedule", "prune", "digest", "--keep", "0", "--yes"), "Deleted 1 ")
	contains(t, b.ok("sessions", "list", "--json"), changed, repliedTo)
}
