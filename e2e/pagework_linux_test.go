package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"chela/internal/model/llmtest"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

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
