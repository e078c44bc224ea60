//go:build linux || darwin

package e2e

import (
	"bytes"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"chela/internal/app/task"
	"chela/internal/model/llmtest"
)

func TestALinkPairsOneBrowserOnce(t *testing.T) {
	b := newTaskBox(t)
	printed := b.ok("web", "--port", "0", "--no-open")
	contains(t, printed, "▀", "█")
	link, _, _ := strings.Cut(printed, "\n")
	first := b.stranger(link)
	second := b.stranger(link)
	path := strings.TrimPrefix(link, first.origin)
	for _, closed := range []string{"/", "/api/sessions", "/page/home", "/static/app.js"} {
		first.get(closed, http.StatusUnauthorized)
	}
	second.expect(second.send(http.MethodHead, path, nil), http.StatusMethodNotAllowed)
	first.get(path, http.StatusOK)
	first.get("/api/sessions", http.StatusOK)
	contains(t, second.get(path, http.StatusUnauthorized), "has been used")
	second.get("/api/sessions", http.StatusUnauthorized)
}

// Any server on another port of 127.0.0.1 is sent a browser's cookie.
func TestABrowsersCookieOnLoopbackOpensNothingWithoutItsKey(t *testing.T) {
	b := newTaskBox(t)
	link := b.pageLink().LocalURL
	_, code, _ := strings.Cut(link, "/pair/")
	v := b.stranger(link)
	key := v.send(http.MethodGet, "/pair/"+code, nil, "Sec-Fetch-Dest", "document").Request.URL.Fragment
	for _, path := range []string{"/api/sessions", "/page/home"} {
		v.get(path, http.StatusUnauthorized)
		v.get(path+"?device_key=another", http.StatusUnauthorized)
		v.get(path+"?"+key, http.StatusOK)
	}
	if again := v.send(http.MethodGet, "/pair/"+code, nil, "Sec-Fetch-Dest", "document").Request.URL.Fragment; again != "" {
		t.Errorf("the cookie got %q from a used link, want no key", again)
	}
}

func TestTheBrowserOfThisMachineGetsALinkOfItsOwn(t *testing.T) {
	b := newTaskBox(t)
	b.write("~/browser", "echo \"$1\" > opened.tmp; mv opened.tmp opened\n")
	b.setenv("BROWSER=sh " + b.path("~/browser"))
	printed, _, _ := strings.Cut(b.ok("web", "--port", "0"), "\n")
	b.awaitFile("opened")
	for _, link := range []string{strings.TrimSpace(b.read("opened")), printed} {
		v := b.stranger(link)
		v.get(strings.TrimPrefix(link, v.origin), http.StatusOK)
	}
}

func TestRevokingADeviceEndsItsStreamAndNoOtherDevice(t *testing.T) {
	b := newTaskBox(t, llmtest.Say("hello"))
	phone := b.pairedVisitor()
	laptop := b.pairedVisitor()
	stream := phone.send(http.MethodGet, "/page/c/"+phone.startTask("text", "hi")+"/stream", nil)
	b.ok("web", "revoke", b.devices()[0].ID)
	phone.get("/api/sessions", http.StatusUnauthorized)
	phone.expect(stream, http.StatusOK) // which reads it to its end
	laptop.get("/api/sessions", http.StatusOK)
	contains(t, b.run("web", "revoke", "nosuch").stderr, "no device has the id")
}

func TestAPairedBrowserNeedsNoNewLinkAfterTheDaemonRestarts(t *testing.T) {
	b := newTaskBox(t)
	v := b.pairedVisitor()
	b.killDaemon()
	v.client.CloseIdleConnections()
	b.ok("daemon", "start")
	v.get("/page/home", http.StatusOK)
}

func TestTheDaemonStaysForAPairedBrowserAndLeavesAfterTheLast(t *testing.T) {
	b := newTaskBox(t)
	v := b.pairedVisitor()
	b.ok("daemon", "stop")
	v.client.CloseIdleConnections()
	b.write("~/.chela/config.yaml", "daemon: {idle_timeout: 1ms}\n")
	b.ok("daemon", "start")
	pid := b.daemonStatus().PID
	v.get("/page/home", http.StatusOK)
	b.ok("web", "revoke", b.devices()[0].ID)
	eventually(t, "the daemon has left", func() bool { return processGone(pid) })
}

func TestTheAgentCannotPairABrowser(t *testing.T) {
	b := newTaskBox(t)
	b.pairedVisitor()
	b.dir = b.user // so that chela's home lies inside the workspace
	paired := b.read("~/.chela/web/devices.json")
	b.toolSays("shell", object("command", "echo {} > .chela/web/devices.json"))
	b.model.Add(llmtest.Call("read_file", object("path", ".chela/web/devices.json")))
	b.toolSays("write_file", object("path", ".chela/web/devices.json", "content", "{}"))
	if got := b.read("~/.chela/web/devices.json"); got != paired {
		t.Errorf("the devices are now %s, want them out of the agent's reach", got)
	}
}

func TestThePageRefusesOtherHostsAndOrigins(t *testing.T) {
	v := newTaskBox(t).pairedVisitor()
	for _, header := range [][]string{
		{"Host", "elsewhere.example"}, {"Origin", "https://elsewhere.example"}, {"Origin", "http://127.0.0.1:1"},
		{"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"X-Forwarded-Proto", "http"},
	} {
		v.get("/api/sessions", http.StatusForbidden, header...)
	}
	v.get("/", http.StatusOK, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	policy := v.send(http.MethodGet, "/", nil).Header.Get("Content-Security-Policy")
	contains(t, policy, "default-src 'none'", "frame-ancestors 'none'")
	lacks(t, policy, "unsafe", "*")
}

func TestThePublicAddressIsServedOverTLSAlone(t *testing.T) {
	b := newTaskBox(t)
	b.write("~/.chela/config.yaml", "web: {public_url: 'http://chela.example'}\n")
	contains(t, b.run("web", "--port", "0").stderr, "must start with https://")
	b.write("~/.chela/config.yaml", "web: {public_url: 'HTTPS://Chela.Example:443/'}\n")
	link := b.pageLink()
	path, isPublic := strings.CutPrefix(link.URL, "https://chela.example")
	if !isPublic {
		t.Fatalf("the link is %s, want it at the public address", link.URL)
	}
	proxy := b.stranger(link.LocalURL)
	proxy.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	cookie := proxy.send(http.MethodGet, path, nil, "Host", "chela.example").Header.Get("Set-Cookie")
	contains(t, cookie, "Secure", "HttpOnly", "SameSite")
	cookie, _, _ = strings.Cut(cookie, ";")
	proxy.get("/api/sessions", http.StatusOK, "Host", "chela.example", "Cookie", cookie, "Origin", "https://chela.example")
	proxy.get("/api/sessions", http.StatusForbidden, "Host", "chela.example", "Cookie", cookie, "Origin", "http://chela.example")
}

func TestThePageIsLightAndNamesNoOtherServer(t *testing.T) {
	v := newTaskBox(t).pairedVisitor()
	named := regexp.MustCompile(`"(?:/static|\.)/([a-z]+\.[a-z]+)"`)
	paths := []string{"/"}
	total := 0
	for i := 0; i < len(paths); i++ {
		text := v.get(paths[i], http.StatusOK)
		total += len(text)
		lacks(t, strings.ReplaceAll(text, "http://www.w3.org/2000/svg", ""), "http://", "https://", "location.search")
		for _, match := range named.FindAllStringSubmatch(text, -1) {
			if path := "/static/" + match[1]; !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	if len(paths) < 10 || total > 200_000 {
		t.Errorf("%v are %d bytes, want every module, in at most 200 kB even before compression", paths, total)
	}
}

func TestAPhoneThatWakesGetsOnlyWhatItMissed(t *testing.T) {
	b := newTaskBox(t, llmtest.Say("first answer"), llmtest.Say("second answer"))
	v := b.pairedVisitor()
	id := v.startTask("text", "one")
	_, last := v.watch(id, "", `class=\"end\"`)
	b.ok("-r", id, "-p", "two, from a terminal")
	missed, _ := v.watch(id, last, "second answer")
	contains(t, missed, "two, from a terminal")
	lacks(t, missed, "first answer", `"reset"`)
}

func TestLookingAtAConversationOpensNothing(t *testing.T) {
	b := newTaskBox(t, llmtest.Say("the old answer"), llmtest.Say("the new answer"))
	id := b.run("-p", "hi", "--output-format", "json").result().SessionID
	v := b.pairedVisitor()
	_, last := v.watch(id, "", "the old answer")
	b.ok("-r", id, "-p", "more", "--no-daemon") // which needs the conversation's lock
	v.watch(id, last, "the new answer")
}

func TestAMessageThatIsSentAgainIsSaidOnce(t *testing.T) {
	b := newTaskBox(t, llmtest.Say("one"), llmtest.Say("two"))
	v := b.pairedVisitor()
	id := v.startTask("text", "start", "request", "a")
	if again := v.startTask("text", "start", "request", "a"); again != id {
		t.Errorf("the same request began %s and %s, want one conversation", id, again)
	}
	b.ok("wait", id)
	for range 2 {
		v.post("send", http.StatusOK, "conversation", id, "text", "line one\r\nline two", "request", "b")
		b.ok("wait", id)
	}
	exported := b.ok("sessions", "export", id, "-f", "html")
	if said := strings.Count(exported, "line one\nline two"); said != 1 {
		t.Errorf("the message is there %d times, want once, with a plain line break:\n%s", said, exported)
	}
}

func TestThePageAnswersAnApprovalFromBeforeADaemonCrash(t *testing.T) {
	b := newTaskBox(t, shellCall("echo ran >> count # <b>\u202e"), llmtest.Say("done"))
	v := b.pairedVisitor()
	id := v.startTask("text", "count", "mode", "ask")
	approval := b.awaitTask(task.Waiting).ApprovalID
	b.killDaemon()
	v.client.CloseIdleConnections()
	b.ok("daemon", "start")
	contains(t, v.get("/page/home", http.StatusOK), "echo ran &gt;&gt; count # &lt;b&gt;&lt;U+202E&gt;")
	v.post("answer", http.StatusOK, "id", approval, "choice", "once")
	b.ok("wait", id)
	response := v.post("answer", http.StatusNotFound, "id", approval, "choice", "once")
	if count := b.read("count"); count != "ran\n" {
		t.Errorf("count holds %q, want one run; the second answer got %s", count, response)
	}
}

func TestAnAttachedFileReachesTheModelAndStaysOutOfGit(t *testing.T) {
	b := newTaskBox(t, llmtest.Say("read"))
	b.sh("git init -q")
	v := b.pairedVisitor()
	b.ok("wait", v.startTask("text", "sum it up", "@../März (2).csv", "rent;950\r\n"))
	contains(t, b.ok("sessions", "export"), "rent;950", "März__2_.csv")
	if status := b.sh("git status --porcelain"); status != "" {
		t.Errorf("git sees %q, want nothing", status)
	}
}

func TestANewTaskNeedsAKnownProject(t *testing.T) {
	b := newTaskBox(t)
	contains(t, b.pairedVisitor().post("send", http.StatusBadRequest, "text", "hi", "project", b.user), "not a folder that chela has worked in")
}

func TestUndoIsRefusedOnceAnotherTurnHasCome(t *testing.T) {
	b := newTaskBox(t, llmtest.Call("write_file", object("path", "a.txt", "content", "x")), llmtest.Say("made"), llmtest.Say("later"))
	v := b.pairedVisitor()
	id := v.startTask("text", "make it")
	b.ok("wait", id)
	b.ok("-r", id, "-p", "and then")
	v.watch(id, "", "later")
	v.post("undo", http.StatusBadRequest, "conversation", id, "turn", "1", "newest", "1")
	if !b.exists("a.txt") {
		t.Error("a.txt is gone, want nothing undone")
	}
}

func TestThePageFindsAConversationByItsWords(t *testing.T) {
	b := newTaskBox(t, llmtest.Say("The harbour ferry leaves at noon."), llmtest.Say("Use a kettle."))
	b.ok("-p", "travel plans")
	b.ok("-p", "making tea")
	found := b.pairedVisitor().get("/page/list?q="+url.QueryEscape("harbour ferry"), http.StatusOK)
	contains(t, found, "travel plans")
	lacks(t, found, "making tea")
}

func TestThePageEditsNotes(t *testing.T) {
	b := newTaskBox(t)
	v := b.pairedVisitor()
	v.post("note", http.StatusOK, "do", "add", "scope", "user", "text", "Likes <tea>")
	v.post("note", http.StatusOK, "do", "add", "text", "Rent is due on the first")
	v.post("note", http.StatusOK, "do", "replace", "old", "Likes <tea>", "text", "Likes <coffee>")
	v.post("note", http.StatusOK, "do", "remove", "old", "Rent is due on the first")
	notes := v.get("/page/notes", http.StatusOK)
	contains(t, notes, "<h2>About you", "Likes &lt;coffee&gt;")
	lacks(t, notes, "tea&gt;", "Rent")
}

func TestThePageRunsAndPausesASchedule(t *testing.T) {
	b := newTaskBox(t, llmtest.Say("Three commits."))
	b.ok("schedule", "add", "digest", "--every", "24h", "-p", "sum up")
	v := b.pairedVisitor()
	v.post("schedule", http.StatusOK, "do", "run", "name", "digest")
	eventually(t, "the run is listed", func() bool { return strings.Contains(v.get("/page/schedules", http.StatusOK), "Three commits.") })
	v.post("schedule", http.StatusOK, "do", "pause", "name", "digest")
	contains(t, v.get("/page/home", http.StatusOK), "digest", "paused")
	lacks(t, v.get("/page/home", http.StatusOK)+v.get("/page/list", http.StatusOK), b.runsOf("digest")[0].SessionID)
	contains(t, v.get("/page/list?q=sum", http.StatusOK), b.runsOf("digest")[0].SessionID)
}

func TestThePageKeepsItsPortAndRefusesAMessageThatIsTooLarge(t *testing.T) {
	b := newTaskBox(t)
	v := b.pairedVisitor()
	b.ok("daemon", "stop")
	contains(t, b.ok("web", "--no-open"), v.origin+"/pair/")
	// The page answers from the header alone, so the body is never sent.
	request, err := http.NewRequest(http.MethodPost, v.origin+"/page/send", bytes.NewReader(make([]byte, 32<<20+1)))
	check(t, err)
	request.Header.Set("Expect", "100-continue")
	response, err := v.client.Do(request)
	check(t, err)
	defer response.Body.Close()
	contains(t, v.expect(response, http.StatusBadRequest), "at most 32 MiB")
}
