package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"chela/internal/app/schedule"
	"chela/internal/app/task"
	tg "chela/internal/frontend/channel/telegram/telegramtest"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

func alwaysSays(text string) func(llmtest.Request) llmtest.Reply {
	return func(llmtest.Request) llmtest.Reply { return llmtest.Say(text) }
}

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

// An apiCaller is a script that talks to chela serve.
type apiCaller struct {
	t              *testing.T
	address, token string
}

func (b *box) serveAPI(t *testing.T) apiCaller {
	out, err := os.Create(b.path("~/serve.out"))
	check(t, err)
	defer out.Close()
	cmd := b.command("serve", "--port", "0")
	cmd.Stdout = out
	b.start(cmd)
	eventually(t, "it prints its address", func() bool { return strings.Contains(b.read("~/serve.out"), "\n") })
	_, rest, _ := strings.Cut(b.read("~/serve.out"), "http://")
	return apiCaller{t, "http://" + strings.TrimRight(strings.Fields(rest)[0], ".,;"), strings.TrimSpace(b.read("~/.chela/api-token"))}
}

// call is a GET if there is no body.
func (a apiCaller) call(path, body string, want int) string {
	a.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	status, answer := askServer(a.t, method, a.address+path, a.token, []byte(body))
	if status != want {
		a.t.Fatalf("%s: status %d, want %d: %s", path, status, want, answer)
	}
	return string(answer)
}

// open returns the new conversation's path.
func (a apiCaller) open(body string) string {
	a.t.Helper()
	var opened struct{ ID string }
	check(a.t, json.Unmarshal([]byte(a.call("/api/sessions", body, http.StatusOK)), &opened))
	return "/api/sessions/" + opened.ID
}

func TestEachRequestOfTheAPI(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, shellCall(untilReleased+"; touch ~/outside"), shellCall("sleep 600"), shellCall("touch asked"))
	b.ok("memory", "add", "green tea")
	api := b.serveAPI(t)
	const ok = http.StatusOK
	contains(t, api.call("/api/command", `{"name":"memory search","args":["tea"]}`, ok), `"text":`, `"data":`, "green tea")
	contains(t, b.ok("serve", "--openapi"), `"3.1.`, "/api/sessions/{id}/withdraw")
	contains(t, api.call("/api/sessions", `{"env":["HOME=`+b.user+`","CHELA_LOCAL_SERVERS=`+b.model.URL+`/none"]}`, http.StatusBadRequest), "no_model")

	at := api.open(`{}`)
	api.call(at+"/prompt", `{"text":"work","id":"mine"}`, ok)
	b.awaitFile("started")
	api.call(at+"/steer", `{"text":"in blue"}`, ok)
	api.call(at+"/prompt", `{"text":"in red","id":"slip"}`, ok)
	api.call(at+"/withdraw", `{"id":"slip"}`, ok)
	contains(t, api.call(at, "", ok), "in blue")
	contains(t, api.call(at+"/complete?partial=star", "", ok), "started")
	contains(t, api.call(at+"/command", `{"line":"/undo"}`, http.StatusConflict), `"busy"`)
	b.write("release", "")
	eventually(t, "the model is asked again", func() bool { return len(b.model.Requests()) == 2 })
	contains(t, b.lastRequest().Text(), "in blue")
	lacks(t, b.lastRequest().Text(), "in red")
	api.call(at+"/cancel", `{}`, ok)
	contains(t, api.call(at+"/events?until=turn_end", "", ok), `"request_id":"mine"`, `"advice":"`, `"interrupted"`, "event: end")
	contains(t, api.call(at+"/command", `{"line":"/undo"}`, ok), "Undid turn 1")

	at = api.open(`{"mode":"ask","approvals":"park"}`)
	api.call(at+"/prompt", `{"text":"work"}`, ok)
	api.call(at+"/leave", `{}`, ok)
	eventually(t, "it waits", func() bool { return strings.Contains(b.ok("approvals"), "touch asked") })
}

func TestDeletingTheTokenGivesANewOne(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.withoutSharedDaemon()
	old := b.serveAPI(t)
	b.sh("rm ~/.chela/api-token")
	old.address = b.serveAPI(t).address
	old.call("/api/bio", "", http.StatusUnauthorized)
}

func TestThePageSharesATerminalsConversationOnlyThroughTheDaemon(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, llmtest.Say("first answer"), llmtest.Say("second answer"), llmtest.Say("third answer"))
	v := b.pairedVisitor()
	begin := func(answer string, flags ...string) (w window, id string) {
		w = b.screen(flags...)
		w.enter("go")
		w.Shows(answer)
		id = session.NewStore(config.Home(b.home)).List("")[0].ID
		v.watch(id, "", answer)
		return w, id
	}
	shared, id := begin("first answer")
	v.post("send", http.StatusOK, "conversation", id, "text", "more")
	shared.Shows("second answer")
	_, id = begin("third answer", "--no-daemon")
	contains(t, v.post("send", http.StatusBadRequest, "conversation", id, "text", "more"), "/detach")
}

func TestThePageRunsCommandsInTheEnvironmentOfTheLastLink(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, shellCall("echo $WHO > who"), llmtest.Say("done"))
	v := b.pairedVisitor()
	b.setenv("WHO=last")
	b.pageLink()
	id := v.startTask("text", "go")
	b.ok("wait", id)
	undoEqual(t, "the variable", b.read("who"), "last\n")
	v.post("send", http.StatusOK, "conversation", id, "text", "!touch typed")
	b.awaitFile("typed")
	contains(t, b.ok("web", "devices"), "SEEN")
	contains(t, v.get("/static/manifest.json", http.StatusOK), "standalone", "icon")
	contains(t, b.read("/proc/net/tcp"), fmt.Sprintf(" 0100007F:%04X 00000000:0000 0A", portOf(t, v.origin)))
}

func portOf(t *testing.T, origin string) (port int) {
	_, err := fmt.Sscanf(origin, "http://127.0.0.1:%d", &port)
	check(t, err)
	return port
}

func TestThePageShowsFiveRunsAndRemovesASchedule(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t)
	b.addRare("digest", "-p", "sum up")
	for n := range 6 {
		b.model.Add(llmtest.Say(fmt.Sprint("result ", n)))
		b.ok("schedule", "run", "digest")
	}
	v := b.pairedVisitor()
	shown := v.get("/page/schedules", http.StatusOK)
	contains(t, shown, "result 1", "result 5")
	lacks(t, shown, "result 0")
	v.post("schedule", http.StatusOK, "do", "remove", "name", "digest")
	if left := b.schedules(); len(left) > 0 {
		t.Errorf("%+v is left", left)
	}
}

func TestThePageConfirmsANote(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, append(afterASubAgent(), llmtest.Say("done"))...)
	b.ok("-p", "Merk dir: Nachtzug")
	b.pairedVisitor().post("note", http.StatusOK, "do", "confirm", "old", "Prefers the night train")
	contains(t, b.ok("memory", "pending", "--json"), "[]")
}

func TestATurnFromThePageEndsAtALimit(t *testing.T) {
	b := newSpendingBox(t)
	b.run("wait", b.pairedVisitor().startTask("text", "go")).exits(3)
}

func TestTelegramEndsATurnAtALimit(t *testing.T) {
	p := newPhone(t)
	p.write("~/.chela/config.yaml", p.read("~/.chela/config.yaml")+dollarAnAnswer+"limits: {session_usd: 0.5}\n")
	p.Say(owner, "go")
	if told := p.gets("limits.session_usd"); len(told.Markup.Rows) > 0 {
		t.Errorf("it offers %+v, want no question", told.Markup)
	}
}

func TestTelegramTakesOtherWordsAsARefusalAndCommandsAsATerminalDoes(t *testing.T) {
	p := newPhone(t, shellCall("touch first"), shellCall("echo words > made"), llmtest.Say("all done"))
	p.write("~/.chela/permissions.yaml", "terminal: {ask: ['touch *']}")
	p.Say(owner, "go")
	question := p.gets("touch first")
	p.Write(owner, owner, tg.Object{"text": "use another name", "reply_to_message": tg.Object{"message_id": question.ID, "from": tg.Object{"id": tg.BotID}}})
	p.gets("all done")
	contains(t, p.lastRequest().Text(), "use another name")
	p.Say(owner, "/diff")
	p.gets("+words")
	p.Say(owner, "/undo")
	p.gets("Undid turn 1")
	if p.exists("first") || p.exists("made") {
		t.Error("want the first call refused, and the second taken back")
	}
}

func TestTelegramRunsASkillAndListsTasks(t *testing.T) {
	p := newPhone(t, llmtest.Say("followed it"))
	p.write("~/.chela/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nSort by colour.")
	p.Say(owner, "/tidy")
	p.gets("followed it")
	contains(t, p.lastRequest().Text(), "Sort by colour.")
	p.Say(owner, "/tasks")
	p.gets("STATUS")
}

func TestTelegramNamesWhatItCannotTake(t *testing.T) {
	p := newPhone(t)
	for range 2 {
		p.Write(owner, owner, tg.Object{"sticker": tg.Object{}})
	}
	p.AddFile("huge", make([]byte, 20<<20+1))
	p.Write(owner, owner, tg.Object{"caption": "read it", "document": tg.Object{"file_id": "huge", "file_name": "huge.bin"}})
	contains(t, p.gets("huge.bin").Text, "larger than 20.0 MiB")
	if told := strings.Count(p.transcript(), "cannot read a sticker"); told != 1 {
		t.Errorf("it was said %d times, want once", told)
	}
}

func TestTelegramBeginsInThePrivateWorkspaceAndNoProjectSetsItUp(t *testing.T) {
	t.Parallel()
	server := tg.NewServer(t)
	p := phone{newTaskBox(t), server}
	const settings = "channels: {telegram: {token: %q, allow: [%d], api_url: %q}}\n"
	p.write("~/.chela/config.yaml", fmt.Sprintf(settings, tg.Token, owner, server.URL))
	p.write(".chela/config.yaml", fmt.Sprintf(settings, tg.Token, stranger, server.URL))
	p.run("trust", "--yes")
	p.ok("daemon", "start")
	p.Say(stranger, "!touch strangers")
	p.Say(owner, "!touch mine")
	p.awaitFile("~/.chela/workspace/mine")
	if p.exists("~/.chela/workspace/strangers") {
		t.Error("the project let a stranger in")
	}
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
