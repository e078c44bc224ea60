package e2e

import (
	"os"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

func TestDocumentedCurlExamples(t *testing.T) {
	needs(t, "curl")
	page, err := os.ReadFile("../docs/automation.md")
	check(t, err)
	_, script, _ := strings.Cut(string(page), "```sh\nAPI=")
	script, _, _ = strings.Cut("API="+script, "```")

	b := newBox(t, llmtest.Call("write_file", object("path", "hello.txt", "content", "hi")), llmtest.Say("Written."))
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}")
	b.write("~/.chela/memory/USER.md", "- Likes herons.\n")
	port := unusedPort(t)
	server, wait := b.start(b.command("serve", "--port", port))
	eventually(t, "it listens", func() bool { return accepts(port) })
	contains(t, b.run("serve", "--port", port).exits(1).stderr, "--port")

	b.setenv("API=http://127.0.0.1:" + port)
	out := b.sh(script)
	contains(t, out, `{"status":"ok"}`, "Likes herons.", "id: 4\n", "event: turn_end", `"text":"Written."`, `"title":"Write hello.txt"`)
	lacks(t, out, "id: 3\n")
	if b.read("hello.txt") != "hi" {
		t.Error("the approved write did not happen")
	}
	for _, body := range []string{object("dir", "nope"), object("dir", b.path("missing")), object("dir", b.path("hello.txt")), `{"add_dirs":["missing"]}`} {
		contains(t, b.sh(`curl -sS -w ' %{http_code}' -H "Authorization: Bearer $(cat ~/.chela/api-token)" $API/api/sessions -d '`+body+`'`), `"code":"invalid"`, " 400")
	}
	check(t, server.Signal(os.Interrupt))
	contains(t, wait().exits(0).stdout, "http://127.0.0.1:"+port)
}

func TestAPIBesideTheInterface(t *testing.T) {
	needs(t, "curl")
	b, port := newBox(t), unusedPort(t)
	b.write("~/.chela/config.yaml", "api: {enabled: true, port: "+port+"}")
	cmd := b.command("--plain")
	typing, err := cmd.StdinPipe()
	check(t, err)
	_, wait := b.start(cmd)
	eventually(t, "it listens", func() bool { return accepts(port) })
	contains(t, b.sh("curl -sS -w '%{http_code}' http://127.0.0.1:"+port+"/api/bio"), "401")
	check(t, typing.Close())
	wait().exits(0)
}

func TestANewReaderGetsOnlyTheDeltasSinceTheLastStoredEvent(t *testing.T) {
	t.Parallel()
	needs(t, "curl")
	b := newBox(t, llmtest.Say("earlier"), llmtest.Say("unfinished").Then(llmtest.Stall))
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}")
	port := unusedPort(t)
	server, wait := b.start(b.command("serve", "--port", port))
	eventually(t, "it listens", func() bool { return accepts(port) })
	request := func(path, flags string) string {
		return b.sh(`curl -fsSN -H "Authorization: Bearer $(cat ~/.chela/api-token)" 'http://127.0.0.1:` + port + "/api/sessions" + path + "' " + flags)
	}
	at := "/" + strings.Split(request("", "-d {}"), `"`)[3]
	request(at+"/prompt", `-d '{"text":"one"}'`)
	request(at+"/events?until=turn_end", "")
	request(at+"/prompt", `-d '{"text":"two"}'`)
	eventually(t, "the model is asked again", func() bool { return len(b.model.Requests()) == 2 })
	// The first reader waits for the delta, so that the second comes after it.
	for range 2 {
		_, delta, _ := strings.Cut(request(at+"/events?until=text_delta", ""), "event: text_delta\n")
		contains(t, delta, "unfinished")
	}
	request(at+"/cancel", "-X POST")
	check(t, server.Signal(os.Interrupt))
	wait()
}
