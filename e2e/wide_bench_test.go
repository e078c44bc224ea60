//go:build linux

package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/frontend/term/termtest"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

// These benchmarks time whole runs of the binary on a small input, a usual one
// and a large one. cpu-ms counts chela and its children, and so leaves out the
// scripted model, which parses every request. first-ms is from the launch to
// the first request's last byte, and MiB is the engine's peak at the last.

// A job is a turn in which the model makes some calls, or a plain command.
type job struct {
	name  string
	calls []llmtest.Reply
	// front runs it, with args; the default is oneShot.
	front func(r *rig, args ...string)
	args  []string
	wire  llmtest.Wire
	// daemon has one started before the clock is.
	daemon bool
	// reset takes back what a run has left, off the clock.
	reset func(*rig)
}

func commandJob(name string, args ...string) job {
	return job{name: name, front: (*rig).plain, args: args}
}

func readCalls(n int) []llmtest.Reply {
	return slices.Repeat([]llmtest.Reply{llmtest.Call("read_file", object("path", "a.txt"))}, n)
}

func throughEachFront(calls []llmtest.Reply, args ...string) []job {
	through := func(name string, front func(*rig, ...string)) job {
		return job{name: name, calls: calls, front: front, args: args}
	}
	return []job{
		through("oneshot", (*rig).oneShot), through("repl", (*rig).repl), through("tui", (*rig).tui),
		through("daemon", (*rig).viaDaemon), through("http", (*rig).http), through("acp", (*rig).acp),
	}
}

func BenchmarkWideRepository(b *testing.B) {
	edit := editCalls()
	wide(b, []int{100, 10_000, 100_000}, (*box).fillRepository,
		job{name: "answer"},
		job{name: "shell1", calls: []llmtest.Reply{shellCall("true")}},
		job{name: "shell51", calls: slices.Repeat([]llmtest.Reply{shellCall("true")}, 51)},
		job{name: "edit", calls: edit},
		job{name: "edit+undo", calls: edit, front: func(r *rig, _ ...string) { r.oneShot(); r.plain("undo") }},
		job{name: "mention", front: func(r *rig, _ ...string) { r.inScreen(nil, "@file99.", "sub4/file99.go") }},
		commandJob("grep", "tool", "grep", object("pattern", `Handler99\(`)),
		commandJob("glob", "tool", "glob", object("pattern", "**/file99.go")))
}

func BenchmarkWideConversation(b *testing.B) {
	jobs := throughEachFront(nil, "-c")
	for _, wire := range llmtest.Wires() {
		jobs = append(jobs, job{name: "steps20-" + string(wire), calls: readCalls(20), args: []string{"-c"}, wire: wire})
	}
	wide(b, []int{20, 200, 2000}, func(b *box, steps int) { b.fillConversations(1, steps, 3000) }, append(jobs,
		commandJob("show", "sessions", "show"), commandJob("export", "sessions", "export"), job{name: "fork", args: []string{"-c", "--fork"}})...)
}

func BenchmarkWideCompacted(b *testing.B) {
	wide(b, []int{2000}, func(b *box, steps int) { b.fillConversations(1, steps, 15_000) }, throughEachFront(nil, "-c")...)
}

func BenchmarkWideHistory(b *testing.B) {
	wide(b, []int{10, 1000, 10_000}, (*box).fillHistory, append(throughEachFront(readCalls(1)),
		job{name: "continue", args: []string{"-c"}}, commandJob("list", "sessions"), commandJob("search", "sessions", "search", "service topic7x"),
		commandJob("cost", "cost"), commandJob("bio", "bio"))...)
}

func BenchmarkWideSkills(b *testing.B) {
	wide(b, []int{0, 20, 200}, (*box).fillSkills, job{name: "answer"},
		job{name: "load", calls: slices.Repeat([]llmtest.Reply{llmtest.Call("load_skill", object("name", "skill-0"))}, 10)})
}

func BenchmarkWideServers(b *testing.B) {
	wide(b, []int{1, 4, 20}, (*box).fillServers, job{name: "answer"},
		job{name: "call", calls: []llmtest.Reply{llmtest.Call("find_tools", object("query", "echo")), llmtest.Call("mcp__s0__echo", object("text", "hi"))}})
}

func BenchmarkWideStream(b *testing.B) {
	for _, words := range []int{200, 2000, 20_000} {
		talk := readCalls(1)
		talk[0].Text = strings.Repeat(strings.Repeat("some **bold** `code` word ", 10)+"\n\n", words/40)
		jobs := throughEachFront(talk)
		for _, wire := range llmtest.Wires()[1:] {
			jobs = append(jobs, job{name: string(wire), calls: talk, wire: wire})
		}
		wide(b, []int{words}, func(*box, int) {}, jobs...)
	}
}

// wide runs each job at each size. With $CHELA_BENCH_INPUTS, the inputs stay in that folder for the next time.
func wide(b *testing.B, sizes []int, fill func(*box, int), jobs ...job) {
	for _, size := range sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			root := filepath.Join(cmp.Or(os.Getenv("CHELA_BENCH_INPUTS"), newBox(b).root), strings.ReplaceAll(b.Name()[len("BenchmarkWide"):], "/", ""))
			for _, j := range jobs {
				b.Run(j.name, func(b *testing.B) {
					r := newRig(b, root, cmp.Or(j.wire, llmtest.Chat))
					if !r.exists("~/filled") {
						r.write("~/.chela/config.yaml", "{memory: {summarize_on_exit: false}, limits: {max_steps: 0}}")
						fill(r.box, size)
						r.write("~/filled", "")
					}
					if j.daemon {
						r.startDaemon()
					}
					r.measure(b, j)
				})
			}
		})
	}
}

// A rig is a box that adds up what its runs cost.
type rig struct {
	*box
	mu         sync.Mutex
	calls      []llmtest.Reply
	launched   time.Time
	engine     int
	cpu, first time.Duration
	peakKiB    int
	paired     *visitor
	// script, if set, answers in place of calls.
	script func(llmtest.Request) llmtest.Reply
}

const lastWord = "finished"

func newRig(b *testing.B, root string, wire llmtest.Wire) *rig {
	r := &rig{}
	r.box = newBoxFunc(b, r.answer)
	r.model.Lenient()
	r.user, r.home, r.dir = root+"/home", root+"/home/.chela", root+"/project"
	r.write("a.txt", "old\n")
	r.setenv(append(r.model.Env(wire), "HOME="+r.user, "CHELA_CONTEXT_WINDOW=100000000")...)
	return r
}

func (r *rig) answer(request llmtest.Request) llmtest.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.launched.IsZero() {
		r.first += request.Arrived.Sub(r.launched)
		r.launched = time.Time{}
	}
	if r.script != nil {
		return r.script(request)
	}
	if len(r.calls) > 0 {
		reply := r.calls[0]
		r.calls = r.calls[1:]
		return reply
	}
	r.notePeak()
	return llmtest.Say(lastWord)
}

// notePeak needs the lock. The child's own rusage would count this process's memory too.
func (r *rig) notePeak() {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.engine)) // without it there is no figure
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &r.peakKiB)
}

func (r *rig) measure(b *testing.B, j job) {
	once := func() {
		r.write("a.txt", "old\n")
		r.mu.Lock()
		r.calls = j.calls
		r.mu.Unlock()
		if j.front == nil {
			j.front = (*rig).oneShot
		}
		j.front(r, j.args...)
	}
	restore := r.keepLogs()
	defer restore()
	once() // fills the caches
	for r.cpu, r.first = 0, 0; b.Loop(); {
		b.StopTimer()
		restore()
		if j.reset != nil {
			j.reset(r)
		}
		b.StartTimer()
		once()
	}
	reportMean(b, r.cpu, "cpu-ms")
	if r.first > 0 {
		reportMean(b, r.first, "first-ms")
	}
	if r.peakKiB > 0 {
		b.ReportMetric(float64(r.peakKiB)/1024, "MiB")
	}
}

func reportMean(b *testing.B, total time.Duration, unit string) {
	b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
}

// launch starts the process that holds the engine. finish waits for it.
func (r *rig) launch(cmd *exec.Cmd) (finish func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.launched = time.Now()
	process, wait := r.start(cmd)
	r.engine = process.Pid
	return func() { r.count(cmd, wait) }
}

func (r *rig) count(cmd *exec.Cmd, wait func() outcome) {
	wait().exits(0)
	r.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func (r *rig) plain(args ...string) {
	cmd := r.command(args...)
	_, wait := r.start(cmd)
	r.count(cmd, wait)
}

func (r *rig) oneShot(args ...string) { r.launch(r.command(append(args, "-p", "go")...))() }

func (r *rig) repl(args ...string) {
	cmd := r.command(append(args, "--plain")...)
	cmd.Stdin = strings.NewReader("go\n")
	r.launch(cmd)()
}

func (r *rig) tui(args ...string) { r.inScreen(args, "go"+termtest.Enter, lastWord) }

func (r *rig) inScreen(args []string, keys, shown string) {
	term := termtest.New(r.t, 120, 36)
	cmd := term.Attach(r.command(args...))
	finish := r.launch(cmd)
	term.Shows(llmtest.Model)
	term.Type(keys)
	term.Shows(shown)
	term.Type(termtest.Ctrl('u'))
	term.Shows("/ commands")
	r.mu.Lock()
	r.notePeak()
	r.mu.Unlock()
	term.Type(termtest.Ctrl('d'))
	finish()
}

// serving launches a server, and waits until it listens.
func (r *rig) serving(network, address string, args ...string) (stop func()) {
	cmd := r.command(args...)
	finish := r.launch(cmd)
	eventually(r.t, "it listens", func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	})
	return func() { check(r.t, cmd.Process.Signal(os.Interrupt)); finish() }
}

func (r *rig) runDaemon() (stop func()) {
	return r.serving("unix", filepath.Join(r.home, "daemon", "socket"), "daemon", "run")
}

func (r *rig) viaDaemon(args ...string) {
	defer r.runDaemon()()
	r.plain(append(args, "-p", "go")...)
}

func (r *rig) http(args ...string) {
	port := unusedPort(r.t)
	defer r.serving("tcp", "127.0.0.1:"+port, "serve", "--port", port)()
	send := func(method, path, body string) []byte {
		request, err := http.NewRequest(method, "http://127.0.0.1:"+port+"/api/sessions"+path, strings.NewReader(body))
		check(r.t, err)
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(r.read("~/.chela/api-token")))
		response, err := http.DefaultClient.Do(request)
		check(r.t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		check(r.t, err)
		return text
	}
	var info protocol.Info
	check(r.t, json.Unmarshal(send("POST", "", fmt.Sprintf(`{"continue":%t}`, len(args) > 0)), &info))
	send("POST", "/"+info.ID+"/prompt", `{"text":"go"}`)
	contains(r.t, string(send("GET", fmt.Sprintf("/%s/events?after=%d&until=turn_end", info.ID, info.Seq), "")), lastWord)
}

func (r *rig) acp(args ...string) {
	cmd := r.command("acp")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	check(r.t, cmp.Or(inErr, outErr))
	defer r.launch(cmd)()
	defer in.Close()
	lines := bufio.NewReader(out)
	var reply struct{ Result struct{ SessionID string } }
	call := func(method, params string) {
		_, err := fmt.Fprintf(in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`+"\n", method, params)
		var line []byte
		for err == nil && !bytes.HasPrefix(line, []byte(`{"jsonrpc":"2.0","id":1`)) {
			line, err = lines.ReadBytes('\n')
		}
		check(r.t, cmp.Or(err, json.Unmarshal(line, &reply)))
		lacks(r.t, string(line), `"error"`)
	}
	call("initialize", `"protocolVersion":1`)
	if where := fmt.Sprintf(`"cwd":%q,"mcpServers":[]`, r.dir); len(args) == 0 {
		call("session/new", where)
	} else {
		reply.Result.SessionID, _ = r.sessions().Newest(r.dir) // loading "" fails
		call("session/load", fmt.Sprintf(`%s,"sessionId":%q`, where, reply.Result.SessionID))
	}
	call("session/prompt", fmt.Sprintf(`"sessionId":%q,"prompt":[{"type":"text","text":"go"}]`, reply.Result.SessionID))
}
