package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
)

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
