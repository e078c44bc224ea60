package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"chela/internal/app/schedule"
	"chela/internal/app/task"
	"chela/internal/model/llmtest"
)

func TestAQuestionThatDiesWithTheDaemonInterruptsItsTask(t *testing.T) {
	t.Parallel()
	needs(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the command reached the server") }))
	defer server.Close()
	for name, c := range map[string]struct {
		replies []llmtest.Reply
		flags   []string
		told    string
	}{
		"a sub-agent's": {[]llmtest.Reply{agentCall("general"), shellCall("touch a")}, []string{"--mode", "ask"}, "the outcome of agent"},
		"a command's":   {[]llmtest.Reply{shellCall("curl -fs --noproxy '' " + server.URL + " && touch a")}, nil, "the outcome of shell curl"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTaskBox(t, append(c.replies, llmtest.Say("went on"))...)
			id := b.background(c.flags...)
			approval := b.awaitTask(task.Waiting).ApprovalID
			b.killDaemon()
			b.awaitTask(schedule.Interrupted)
			contains(t, b.ok("approvals"), "Nothing waits")
			contains(t, b.run("wait", id).exits(130).stderr, c.told)
			contains(t, b.run("approve", approval).exits(2).stderr, "lapsed", "chela attach "+id)
			contains(t, b.ok("-r", id, "-p", "go on"), "went on")
			contains(t, b.lastRequest().Text(), "do the work")
			if b.exists("a") {
				t.Error("the command ran, want it never run")
			}
		})
	}
}

func TestAQuestionThatDiesWithTheDaemonDoesNotBlockItsSchedule(t *testing.T) {
	t.Parallel()
	b := newScheduleBox(t, agentCall("general"), shellCall("touch a"), llmtest.Say("the next run"))
	b.addRare("one", "-p", "work", "--mode", "ask")
	b.ok("schedule", "run", "one")
	b.awaitRun("one", task.Waiting)
	b.killDaemon()
	b.ok("daemon", "start")
	b.awaitDesktop("Schedule one failed")
	contains(t, b.ok("schedule", "run", "one"), "the next run")
}
