//go:build unix

package e2e

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"image"
	"image/png"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"chela/internal/frontend/term/termtest"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

func TestTheManualsPatchApplies(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/file-tools.md")
	check(t, err)
	_, patch, _ := strings.Cut(string(page), "### Patches")
	b := newBox(t)
	b.write("cart.py", "def total(items):\n    return sum(items)\n")
	b.write("old.py", "")
	b.ok("tool", "apply_patch", object("patch", strings.Split(patch, "```")[1]))
	contains(t, b.sh("ls; cat shop/*"), "shop\nfrom .cart import total\ndef total(items):\n    return round(sum(items), 2)\n")
}

func TestARuleOnAFileToolHoldsForItsKin(t *testing.T) {
	t.Parallel()
	patch := func(body string) string { return object("patch", "*** Begin Patch\n"+body+"\n*** End Patch") }
	b := newBox(t)
	b.write("a.ipynb", `{"nbformat":4,"nbformat_minor":4,"metadata":{},"cells":[]}`)
	before := b.sh("cksum *")
	for _, c := range []struct{ blocked, tool, arguments string }{
		{"write_file", "apply_patch", patch("*** Add File: b\n+x")},
		{"delete_file", "apply_patch", patch("*** Delete File: a.ipynb")},
		{"write_file", "move_file", object("path", "a.ipynb", "destination", "b")},
		{"delete_file", "move_file", object("path", "a.ipynb", "destination", "b")},
		{"edit_file", "edit_notebook", object("path", "a.ipynb", "action", "insert", "source", "x")},
		{"write_file", "edit_notebook", object("path", "new.ipynb", "action", "insert", "source", "x")},
	} {
		b.write("~/.chela/permissions.yaml", "tools: {always_block: ["+c.blocked+"]}")
		b.run("tool", c.tool, c.arguments)
		if b.sh("cksum *") != before {
			t.Fatalf("%s got past a rule on %s", c.tool, c.blocked)
		}
	}
}

func TestAtMostFourNamedFilesAreAttachedAndNoneThatAsks(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write(".claude/settings.json", `{"permissions": {"ask": ["Read(./guarded.txt)"]}}`)
	b.write("guarded.txt", "GUARDED")
	b.write("large.txt", strings.Repeat("LARGE", 820))
	for i := range 5 {
		b.write(fmt.Sprint(i, ".txt"), "SMALL"+strings.Repeat("\n", 4091))
	}
	b.ok("-p", "Compare guarded.txt large.txt 0.txt 1.txt 2.txt 3.txt 4.txt")
	lacks(t, string(b.lastRequest().Body), "GUARDED", "LARGE", "move_file")
	if got := strings.Count(b.lastRequest().Text(), "SMALL"); got != 4 {
		t.Errorf("%d files are attached, want 4", got)
	}
}

func TestALanguageServerRunsOnlyAsACommandWould(t *testing.T) {
	t.Parallel()
	needs(t, "curl")
	b := newBox(t)
	site := webSite(t, webPage("reached"))
	b.write("~/.chela/config.yaml", "language_servers:\n  zig: {command: [./server], extensions: [zig]}\n")
	b.write("server", "#!/bin/sh\necho \"limit $(ulimit -d), page [$(curl -sf http://"+site+")]\" >&2\n")
	b.sh("chmod +x server")
	b.write("a.zig", "")
	ask := object("action", "diagnostics", "path", "a.zig")
	said := b.toolSays("code", ask)
	contains(t, said, "page []")
	if _, err := os.Stat("/proc/self"); err == nil {
		contains(t, said, "limit 8388608")
	}
	contains(t, b.toolSays("code", ask, "--mode", "ask"), "do not let", "run unasked")
}

func TestAProgramCancelsRefusesAndSendsCommands(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("half").Then(llmtest.Stall), writeCall("made"), llmtest.Say("understood"), llmtest.Fail(401, "bad key"))
	p := b.overPipes(t, "--mode", "ask")
	p.prompt("first")
	eventually(t, "the model is asked", func() bool { return len(b.model.Requests()) == 1 })
	fmt.Fprintln(p.in, `{"type":"cancel"}`)
	if got := p.until("result").Status; got != protocol.Interrupted {
		t.Errorf("the status is %s, want interrupted", got)
	}
	p.prompt("second")
	p.answer(protocol.Refuse, "not on Fridays")
	p.until("result")
	contains(t, b.lastRequest().Text(), "not on Fridays")
	p.prompt("/status")
	contains(t, p.until("result").Text, "Workspace")
	p.prompt("third")
	p.end().exits(1)
}

func TestTheManualsScriptsAndHelpersRun(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say(`["a"]`), writeCall("made"), llmtest.Say("done"), llmtest.Say("drafted"), llmtest.Fail(401, "bad key"))
	contains(t, b.ok("-p", "list the TODOs", "--json-schema", `{"type":"array","items":{"type":"string"}}`), `["a"]`)
	contains(t, b.ok("-p", "go", "--report", "--output-format", "json"), `"report":{`, "made")
	b.ok("-p", "/init")
	contains(t, b.lastRequest().LastUser(), "AGENTS.md")
	contains(t, b.run("-p", "go", "--output-format", "stream-json").exits(1).result().Error, "bad key")
	contains(t, b.ok("completion", "--help"), "bash", "zsh")
	contains(t, b.ok("-p", "/config"), "limits.max_steps")
}

func TestTheOtherPagesSettingsLoad(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	for _, example := range []string{examplesIn(t, "code.md", "yaml")[0], examplesIn(t, "web-and-documents.md", "yaml")[0], examplesIn(t, "memory.md", "yaml")[1]} {
		b.write("~/.chela/config.yaml", example)
		contains(t, b.ok("config"), "config.yaml:")
	}
}

func TestAFlagBeatsTheEnvironmentAndTheCacheCanGo(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.withoutSharedDaemon()
	b.ok("-p", "the walrus", "-m", "flagged")
	contains(t, b.lastRequest().Model, "flagged")
	b.ok("sessions", "search", "walrus")
	check(t, os.RemoveAll(b.path("~/.chela/cache")))
	b.ok("-c", "-p", "again")
	contains(t, b.lastRequest().Text()+b.ok("sessions", "search", "again"), "the walrus", "again")
}

func TestModelsAreListedAndCheckedWithoutACall(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.model.Page("/v1/models", `{"data":[{"id":"`+llmtest.Model+`"}]}`)
	lacks(t, b.ok("models"), "anthropic/")
	contains(t, b.ok("models", "--all"), "anthropic/")
	contains(t, b.run("doctor").stdout, llmtest.Model)
	if got := len(b.model.Requests()); got > 0 {
		t.Errorf("%d model calls, want none", got)
	}
}

func TestASignInLeavesTheChosenProviderAndSendsNoAnswerLimit(t *testing.T) {
	t.Parallel()
	b := newSignInBox(t, llmtest.Say("Hello."))
	b.write("~/.chela/config.yaml", "provider: openai\n")
	signInToChatGPT(b)
	contains(t, b.ok("config", "get", "provider"), "openai")
	b.ok("-p", "hi", "-m", "chatgpt")
	lacks(t, string(b.lastRequest().Body), "max_output_tokens")
}

func TestABrowserProfileIsMadeGuardedAndRemoved(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	// This browser only notes what it was asked to open.
	b.write("~/browser", "#!/bin/sh\necho \"$@\" > ~/opened\n")
	b.sh("chmod +x ~/browser")
	b.write("~/.chela/config.yaml", "web: {browser: "+b.path("~/browser")+"}")
	b.setenv("DISPLAY=:99")
	site := webSite(t, webPage("Bank"))
	b.allowWebHosts(site)
	b.ok("browser", "open", "bank", "http://"+site)
	contains(t, b.read("~/opened"), "--user-data-dir="+b.path("~/.chela/browser/bank"), site)
	contains(t, b.ok("browser", "list"), "bank")

	b.write("~/.chela/browser/bank/Cookies", "the-session")
	lacks(t, b.toolSays("read_file", object("path", "~/.chela/browser/bank/Cookies")), "the-session")
	lacks(t, b.toolSays("shell", object("command", "cat ~/.chela/b*/bank/C*")), "the-session")
	visit := object("url", "http://"+site, "profile", "bank")
	contains(t, b.toolSays("browser_navigate", visit), "needs an approval", "bank")
	lacks(t, b.toolSays("browser_navigate", visit, "--mode", "full-access"), "needs an approval")
	b.ok("browser", "remove", "bank")
	if b.exists("~/.chela/browser/bank") {
		t.Error("the profile is still there")
	}
}

func TestAPaymentAsksEvenWithFullAccess(t *testing.T) {
	t.Parallel()
	needsBrowser(t)
	site := webSite(t, webPage(`<form method=post><button>Buy now</button></form>`))
	b := newBox(t, llmtest.Call("browser_navigate", object("url", "http://"+site)), llmtest.Call("browser_click", object("selector", "button")), llmtest.Say("done"))
	b.allowWebHosts(site)
	b.ok("-p", "go", "--mode", "full-access")
	contains(t, b.lastRequest().Results()[0], "needs an approval")
}

func TestAnAttachedImageReachesTheModel(t *testing.T) {
	t.Parallel()
	var dot bytes.Buffer
	check(t, png.Encode(&dot, image.NewGray(image.Rect(0, 0, 8, 8))))
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write("dot.png", dot.String())
	b.ok("-p", "What is @dot.png ?")
	if got := b.lastRequest().Images(); got != 1 {
		t.Errorf("%d images, want 1", got)
	}
}

func TestAFirstStartAsksForAProvider(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.forgetModel()
	b.setenv("CHELA_LOCAL_SERVERS=none")
	b.inTerminal(termtest.New(t, 120, 36)).Shows("Provider [1]:")
}

func TestBROWSERChoosesWhatOpensASignIn(t *testing.T) {
	t.Parallel()
	b := newSignInBox(t)
	b.write("~/browser", "#!/bin/sh\necho \"$@\" > ~/part; mv ~/part ~/opened\n")
	b.sh("chmod +x ~/browser")
	b.setenv("BROWSER=" + b.path("~/browser"))
	b.inTerminal(termtest.New(t, 120, 36), "login", "openrouter")
	b.awaitFile("~/opened")
	contains(t, b.read("~/opened"), "https://openrouter.ai/")
}

func TestTheHomeCannotBeMovedFromItsOwnEnvFile(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write("~/.chela/.env", "CHELA_HOME="+b.path("~/moved"))
	b.run("-p", "go")
	if b.exists("~/moved") {
		t.Error("the home has moved")
	}
}

func TestTheAuthorityHoldsForSearchFetchAndDownloads(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	site := httptest.NewUnstartedServer(http.FileServer(http.Dir(b.dir)))
	site.Config.ErrorLog = log.New(io.Discard, "", 0)
	site.StartTLS()
	defer site.Close()
	b.write("search", `{"results": [{"title": "Found", "url": "https://a.example/"}]}`)
	b.write("marketplace.json", `{"name": "team", "plugins": []}`)
	b.write("~/.chela/config.yaml", "web: {brave: false, duckduckgo: false, bing: false, searxng: "+site.URL+"}")
	b.write("~/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw})))
	b.addMCP("s", site.URL+"/mcp")
	b.allowWebHosts(site.Listener.Addr().String())
	for _, trusted := range []bool{false, true} {
		for _, command := range [][]string{
			{"tool", "web_search", object("query", "crabs")}, {"tool", "web_fetch", object("url", site.URL+"/search")},
			{"plugin", "marketplace", "add", site.URL + "/marketplace.json"}, {"mcp", "list"},
		} {
			said := b.run(command...)
			if strings.Contains(said.stdout+said.stderr, "certificate") == trusted {
				t.Errorf("%q, with the authority named %v: %s%s", command, trusted, said.stdout, said.stderr)
			}
		}
		b.write("~/.chela/.env", "SSL_CERT_FILE=~/ca.pem")
	}
}
