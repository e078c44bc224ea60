package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/extension/mcp/mcptest"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/proc"
	"chela/internal/tool"
)

func TestMain(m *testing.M) {
	proc.ReapIfAsked()
	mcptest.Main()
	switch {
	case len(os.Args) == 3 && os.Args[1] == "conformance-client":
		conformanceClient(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "old-server":
		oldServer(os.Args[2])
	case len(os.Args) == 2 && os.Args[1] == "odd-server":
		oddServer()
	default:
		os.Exit(m.Run())
	}
}

// oldServer knows only initialize, and exits or stays silent at anything before it.
func oldServer(manner string) {
	greeted := false
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var req struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.Unmarshal(lines.Bytes(), &req)
		result := `{"content":[{"type":"text","text":"old"}]}`
		switch {
		case req.Method == "initialize":
			fmt.Println(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
			fmt.Println(`{"jsonrpc":"2.0","id":"bare","method":"elicitation/create"}`)
			greeted, result = true, `{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old","version":"1"}}`
		case !greeted && manner == "exit":
			return
		case !greeted || req.ID == nil || req.Method == "":
			continue
		case req.Method == "tools/list":
			result = `{"tools":[{"name":"a.b","inputSchema":{}},{"name":"a_b"},null,{"name":"broken","inputSchema":{"type":"string"}},
				{"name":"` + strings.Repeat("long", 20) + `","inputSchema":{"anyOf":[{"properties":{"x":{}}}]}}]}`
		}
		fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\r\n", req.ID, strings.ReplaceAll(result, "\n", ""))
	}
}

type rig struct {
	testing.TB
	pool   *Pool
	places config.Places
	env    config.Env
}

func newRig(t testing.TB) *rig {
	workspace, _ := filepath.EvalSymlinks(t.TempDir())
	r := &rig{TB: t, pool: NewPool("test"), places: config.Places{Home: config.Home(t.TempDir()), Workspace: workspace}}
	t.Cleanup(func() { r.pool.Close() })
	return r
}

func (r *rig) attach(servers ...Server) *Hub { return r.pool.Attach(r.places, r.env, servers...) }

// relaunch is a new run of chela with the same home.
func (r *rig) relaunch() {
	r.pool.Close()
	r.pool = NewPool("test")
}

func local(name, command string, args ...string) Server {
	s := Server{Name: name, Command: command}
	for _, arg := range args {
		s.Args = append(s.Args, Text(arg))
	}
	return s
}

func testServer(options ...string) Server {
	command, args := mcptest.Command(options...)
	return local("s", command, args...)
}

func toolNames(h *Hub) []string {
	var names []string
	for _, t := range h.Tools() {
		names = append(names, t.Name)
	}
	return names
}

func runWith(ctx context.Context, h *Hub, rt tool.Runtime, name, args string) (tool.Result, error) {
	if !slices.Contains(toolNames(h), name) {
		if err := h.WaitFor(ctx, name); err != nil {
			return tool.Result{}, err
		}
	}
	for _, t := range h.Tools() {
		if t.Name == name {
			plan, _ := t.Prepare(ctx, json.RawMessage(args))
			return plan.Run(ctx, rt)
		}
	}
	return tool.Result{}, fmt.Errorf("no %s in %v", name, toolNames(h))
}

func run(h *Hub, name, args string) (tool.Result, error) {
	return runWith(context.Background(), h, tool.Unattended(protocol.WorkspaceWrite), name, args)
}

func (r *rig) says(h *Hub, name, args, want string) string {
	r.Helper()
	result, err := run(h, name, args)
	if err != nil || !strings.Contains(result.Text, want) {
		r.Fatalf("%s: got %q, %v; want %q", name, result.Text, err, want)
	}
	return result.Text
}

func (r *rig) fails(h *Hub, name, want string) error {
	r.Helper()
	_, err := run(h, name, `{}`)
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Fatalf("%s: got %v; want %q", name, err, want)
	}
	return err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

func serveHTTP(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func streamableHandler(stateless bool) http.Handler {
	server := mcptest.NewServer()
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true})
}

func TestEveryTransportAndGeneration(t *testing.T) {
	for name, c := range map[string]struct {
		entry     func(t *testing.T) Server
		handshake bool
	}{
		"stdio":          {func(*testing.T) Server { return testServer() }, false},
		"stateless HTTP": {func(t *testing.T) Server { return Server{Name: "s", URL: serveHTTP(t, streamableHandler(true))} }, false},
		"stateful HTTP":  {func(t *testing.T) Server { return Server{Name: "s", URL: serveHTTP(t, streamableHandler(false))} }, true},
		"SSE, found out": {func(t *testing.T) Server {
			return Server{Name: "s", URL: serveHTTP(t, sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return mcptest.NewServer() }, nil))}
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			h := r.attach(c.entry(t))
			r.says(h, "mcp__s__echo", `{"text":"héllo"}`, "echo: héllo")
			if got := h.slots[0].member.known(); len(got.Tools) != 6 || got.Handshake != c.handshake {
				t.Errorf("both pages: %+v", got)
			}

			r.says(h, "mcp__s__grow", `{"text":"fresh"}`, "grown")
			eventually(t, "the new tool is listed", func() bool { return slices.Contains(toolNames(h), "mcp__s__fresh") })

			rt, answers := tool.Unattended(protocol.WorkspaceWrite), []string{"large", "42", "blue"}
			rt.Ask = func(_ context.Context, question string, _ []string) (answer string, _ error) {
				if !strings.Contains(question, "s asks: Which shirt?") || strings.Contains(question, "does not fit") != (answers[0] == "42") {
					t.Errorf("asked %q", question)
				}
				answer, answers = answers[0], answers[1:]
				return answer, nil
			}
			if result, err := runWith(t.Context(), h, rt, "mcp__s__ask", `{}`); result.Text != "accept map[colour:blue size:42]" {
				t.Errorf("form: %+v, %v", result, err)
			}
			r.says(h, "mcp__s__ask", `{}`, "decline")

			ctx, cancel := context.WithCancel(t.Context())
			marker := filepath.Join(t.TempDir(), "cancelled")
			rt.Progress = func(text string) {
				if text == "1/2 waiting" {
					cancel()
				}
			}
			if _, err := runWith(ctx, h, rt, "mcp__s__hang", fmt.Sprintf(`{"text":%q}`, marker)); !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled call: %v", err)
			}
			eventually(t, "the server hears of the cancel", func() bool { _, err := os.Stat(marker); return err == nil })

			prompt := h.Prompts()[0]
			if text, _, err := prompt.Render(t.Context(), `"Ada L" very dry`); text != "Greet <Ada L> in a <very dry> tone." || prompt.Name != "mcp__s__greet" {
				t.Errorf("%s gave %q, %v", prompt.Name, text, err)
			}
			if _, _, err := prompt.Render(t.Context(), "tone=dry"); err == nil || err.Error() != "usage: /mcp__s__greet NAME [TONE]" {
				t.Errorf("missing argument: %v", err)
			}
		})
	}
}

func TestServerThatNeverInitialisesHoldsUpNothing(t *testing.T) {
	r := newRig(t)
	hung, hasty := testServer("delay=1h"), testServer("delay=1h")
	hung.Name, hasty.Name, hasty.StartupSeconds = "hung", "hasty", 0.05
	h := r.attach(hung, hasty, local("missing", "no-such-program"), testServer())
	r.says(h, "mcp__s__echo", `{}`, "echo")
	_ = r.fails(h, "mcp__hasty__echo", "did not get ready in time")
	_ = r.fails(h, "mcp__missing__echo", `"no-such-program" was not found`)
	if status := h.Status(); status[0].State != Connecting || len(h.Warnings()) != 2 {
		t.Errorf("%+v", status)
	}
}

func TestCrashedServerIsRestartedThreeTimes(t *testing.T) {
	r := newRig(t)
	r.env = config.Env{"MY_KEY=hunter2hunter2"}
	entry := testServer()
	entry.Env = map[string]Text{"KEY": "${MY_KEY}"}
	h := r.attach(entry)
	for range 1 + maxRestarts {
		r.says(h, "mcp__s__echo", `{}`, "echo")
		_ = r.fails(h, "mcp__s__crash", "(exit status 7): out of cheese, with the key (hidden)")
		eventually(t, "the crash is dealt with", func() bool {
			_, err := run(h, "mcp__s__echo", `{}`)
			return err == nil || h.Status()[0].State == Failed
		})
	}
	_ = r.fails(h, "mcp__s__echo", "given up after 3 restarts")
	if err := h.Restart(t.Context(), "s"); err != nil {
		t.Fatal(err)
	}
	r.says(h, "mcp__s__echo", `{}`, "echo")
}

func TestSilentCallTimesOut(t *testing.T) {
	r, entry := newRig(t), testServer()
	entry.TimeoutSeconds = 0.05
	_ = r.fails(r.attach(entry), "mcp__s__hang", "no answer in 50ms")
}

func TestServersGetOnlyTheVariablesThatTheyName(t *testing.T) {
	r := newRig(t)
	r.env = config.Env{"LANG=C", "OPENAI_API_KEY=leak", "INNOCENT=leak", "HTTPS_PROXY=http://u:leak@localhost:1", "WANTED=yes"}
	entry := testServer()
	entry.Env = map[string]Text{"GIVEN": "${WANTED}"}
	got := r.says(r.attach(entry), "mcp__s__describe", `{}`, "dir="+r.places.Workspace)
	if strings.Contains(got, "leak") || !strings.Contains(got, "GIVEN=yes") || !strings.Contains(got, "LANG=C") {
		t.Errorf("the server saw:\n%s", got)
	}
	entry.Env["OTHER"] = "${ABSENT}"
	_ = r.fails(r.attach(entry), "mcp__s__describe", "the variable ABSENT is not set")
}

func TestAPluginsServerFindsItsDataFolder(t *testing.T) {
	r := newRig(t)
	entry, data := testServer(), r.places.Home.Path("plugins", "data", "kit")
	entry.vars, entry.Cwd = config.Env{"CLAUDE_PLUGIN_DATA=" + data}, "${CLAUDE_PLUGIN_DATA}"
	r.says(r.attach(entry), "mcp__s__describe", `{}`, "dir="+data)
}

func TestServerStaysWarmForItsWorkspace(t *testing.T) {
	r := newRig(t)
	pid := func() string {
		h := r.attach(testServer())
		defer h.Close()
		line, _, _ := strings.Cut(r.says(h, "mcp__s__describe", `{}`, "pid="), "\n")
		return line
	}
	first := pid()
	r.env = config.Env{"SHLVL=2"}
	if second := pid(); second != first {
		t.Errorf("%s, then %s", first, second)
	}
	r.places.Workspace = t.TempDir()
	if pid() == first {
		t.Error("another workspace got the same process")
	}
	r.relaunch()
	if names := toolNames(r.attach(testServer())); len(names) != 6 {
		t.Errorf("from the cache: %v", names)
	}
}

func TestOldServersAndAwkwardTools(t *testing.T) {
	for _, manner := range []string{"exit", "ignore"} {
		r := newRig(t)
		self, _ := os.Executable()
		entry := local("my server", self, "old-server", manner)
		entry.StartupSeconds = 4
		h := r.attach(entry)
		r.says(h, "mcp__my_server__a_b", `{}`, "old")
		names := toolNames(h)
		for _, name := range names {
			r.says(h, name, `{}`, "old")
			if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(name) {
				t.Errorf("models refuse the name %q", name)
			}
		}
		if schema := string(h.Tools()[2].Schema); len(names) != 3 || names[0] == names[1] || schema != `{"properties":{"x":{}},"type":"object"}` {
			t.Errorf("%v, %s", names, schema)
		}
		if problem := h.Status()[0].Problem; !strings.HasSuffix(problem, ": broken (its schema describes no object)") {
			t.Errorf("problem: %q", problem)
		}
	}
}

func TestRemoteServerThatForgetsItsSession(t *testing.T) {
	var current atomic.Value
	current.Store(streamableHandler(false))
	r := newRig(t)
	h := r.attach(Server{Name: "s", URL: serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		current.Load().(http.Handler).ServeHTTP(w, req)
	}))})
	r.says(h, "mcp__s__echo", `{}`, "echo")
	current.Store(streamableHandler(false))
	r.says(h, "mcp__s__echo", `{}`, "echo")
}

func TestHeadersFollowNoRedirect(t *testing.T) {
	other := serveHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was called") }))
	r := newRig(t)
	url := serveHTTP(t, http.RedirectHandler(other, http.StatusTemporaryRedirect))
	h := r.attach(Server{Name: "s", URL: url + "/?key=swordfish", Headers: map[string]string{"X-Key": "k"}})
	if err := r.fails(h, "mcp__s__echo", "it points to "+other); strings.Contains(fmt.Sprint(err, h.Status()), "swordfish") {
		t.Errorf("%v, %v", err, h.Status())
	}
}

func BenchmarkAttach200CachedTools(b *testing.B) {
	r := newRig(b)
	r.attach(testServer("tools=200")).Wait(b.Context())
	for b.Loop() {
		r.relaunch()
		if len(r.attach(testServer("tools=200")).Tools()) < 200 {
			b.Fatal("no cache")
		}
	}
}

func TestAllOfAConversationsServersStayWarm(t *testing.T) {
	r := newRig(t)
	var servers []Server
	for i := range maxIdle + 4 {
		servers = append(servers, local(fmt.Sprint("s", i), filepath.Join(t.TempDir(), "absent")))
	}
	r.attach(servers...).Close()
	if idle := len(r.pool.idle); idle != len(servers) {
		t.Errorf("%d of %d stay", idle, len(servers))
	}
	r.attach(local("another", filepath.Join(t.TempDir(), "absent"))).Close()
	if idle := len(r.pool.idle); idle != maxIdle {
		t.Errorf("after a smaller conversation, %d stay", idle)
	}
}
