//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

// replayOffline takes the model away, so that a replay can only use its recording.
func replayOffline(b *box, args ...string) outcome {
	b.t.Helper()
	cmd := b.command(append([]string{"replay"}, args...)...)
	cmd.Env = append(cmd.Env, "CHELA_PROVIDER=", "CHELA_MODEL=", "CHELA_BASE_URL=", "CHELA_API_KEY=")
	_, wait := b.start(cmd)
	return wait()
}

func recordedTask(t *testing.T) (b *box, file string) {
	b = newBox(t)
	b.write("notes.txt", "apples\n")
	b.write("AGENTS.md", "Be brief.\n")
	b.write("sub/AGENTS.md", "Be briefer.\n")
	b.write("sub/x.txt", "x\n")
	b.setenv("SERVICE_TOKEN=tok-0123456789abcdefgh", "CHELA_API_KEY=sk-0123456789abcdefgh")
	b.model.Add(
		llmtest.Call("read_file", object("path", b.path("notes.txt"))).And("read_file", object("path", "sub/x.txt")).And("glob", object("pattern", "x.*")),
		llmtest.Call("agent", object("task", "count")), shellCall("wc -l < notes.txt | tr -d ' '"), llmtest.Say("one line"),
		llmtest.Call("write_file", object("path", "out.txt", "content", "done\n")), llmtest.Say("Finished."))
	file = b.path("~/run.jsonl")
	b.ok("-p", "do it with tok-0123456789abcdefgh", "--record", file)
	check(t, os.Remove(b.path("out.txt")))
	return b, file
}

func TestReplayStubbedChangesNothingAndFindsAChangedPrompt(t *testing.T) {
	t.Parallel()
	b, file := recordedTask(t)
	recording := b.read(file)
	contains(t, recording, `"type":"prompt_hashes"`, `"api_key":"[redacted]"`, `"type":"tool_end"`)
	lacks(t, recording, "0123456789abcdefgh")

	const traces = "cat ~/.chela/logs/* | cksum; find . ~/.chela/sessions ~/.chela/checkpoints ../tmp -type f | sort"
	before := b.sh(traces)
	contains(t, replayOffline(b, file).exits(0).stdout, "matches", "model calls: 4")
	undoEqual(t, "traces", b.sh(traces), before)

	b.write("~/edited.jsonl", strings.Replace(recording, `1\tapples`, `1\tpears`, 1))
	contains(t, replayOffline(b, b.path("~/edited.jsonl")).exits(1).stdout, "step 2", "-1\tapples\n+1\tpears")
	b.write("~/edited.jsonl", strings.ReplaceAll(recording, "apples", "pears"))
	contains(t, replayOffline(b, b.path("~/edited.jsonl")).exits(1).stdout, "edited")
	b.write("AGENTS.md", "Be wordy.\n")
	contains(t, replayOffline(b, file).exits(1).stdout, "-Be brief.\n+Be wordy.")

	contains(t, b.run("-p", "x", "--record", "notes.txt").exits(2).stderr, "not a recording")
	contains(t, replayOffline(b, "notes.txt").exits(2).stderr, "not a recording")
}

func TestReplayOfACutRecordingFails(t *testing.T) {
	t.Parallel()
	b, file := recordedTask(t)
	whole := b.read(file)
	lines := strings.SplitAfter(whole, "\n")
	for _, text := range []string{strings.Join(lines[:10], ""), whole[:strings.LastIndex(whole, `"turn_end"`)], whole + `{"v":1,"se`} {
		b.write("~/cut.jsonl", text)
		contains(t, replayOffline(b, b.path("~/cut.jsonl")).exits(1).stdout, "cut short")
	}
}

func TestReplayLiveInAnotherCheckout(t *testing.T) {
	t.Parallel()
	recorded, file := recordedTask(t)
	b := newBox(t)
	b.sh("cp -R " + recorded.dir + "/. .")
	recorded.write("notes.txt", "changed where it was recorded\n")
	replayOffline(b, file).exits(0)
	replayOffline(b, file, "--tools", "live").exits(0)
	undoEqual(t, "what the replay wrote", b.read("out.txt"), "done\n")
	b.ok("undo")
	if b.exists("out.txt") {
		t.Error("undo left the replay's file")
	}
	b.write("notes.txt", "plums\n")
	contains(t, replayOffline(b, file, "--tools", "live").exits(1).stdout, "step 1", "result of read_file", "-1\tapples\n+1\tplums")
	if b.exists("out.txt") {
		t.Error("the replay went on after it had diverged")
	}
}

func TestReplayTakesNoRightsFromTheRecording(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.toolSays("write_file", object("path", "~/outside", "content", "x"), "--mode", "full-access", "--record", "run.jsonl")
	check(t, os.Remove(b.path("~/outside")))
	replayOffline(b, "run.jsonl").exits(0)
	replayOffline(b, "run.jsonl", "--tools", "live").exits(1)
	if b.exists("~/outside") {
		t.Fatal("the recording's mode was used")
	}
	replayOffline(b, "run.jsonl", "--tools", "live", "--mode", "full-access").exits(0)
}

func TestReplayWithAnotherModel(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("f", "content\n")
	b.toolSays("read_file", object("path", "f"), "--record", "run.jsonl")
	check(t, os.Remove(b.path("f")))

	b.model.Add(llmtest.Call("read_file", `{ "path": "f" }`), llmtest.Say("done"))
	contains(t, b.ok("replay", "run.jsonl", "--model", "other"), llmtest.Model, "other", "cost", "matches")
	contains(t, b.lastRequest().Model+b.lastRequest().Results()[0], "other", "content")

	b.model.Add(shellCall("touch ran"), llmtest.Say("done"))
	contains(t, b.run("replay", "run.jsonl", "--model", "other").exits(1).stdout, "other steps", "-read_file", "+shell")
	if b.exists("ran") {
		t.Error("a call without a recorded result ran")
	}
}

func TestReplayFollowsWhateverARunDid(t *testing.T) {
	t.Parallel()
	failing := llmtest.Call("read_file", object("path", "missing"))
	for name, record := range map[string]func(b *box){
		"a nudge and the step limit": func(b *box) {
			b.model.Add(failing, failing, failing, failing)
			b.run("-p", "go", "--max-steps", "4", "--record", "run.jsonl").exits(3)
		},
		"a failing provider": func(b *box) {
			b.model.Add(failing, llmtest.Fail(401, "bad key"))
			b.run("-p", "go", "--record", "run.jsonl").exits(1)
		},
		"a schema": func(b *box) {
			b.model.Add(llmtest.Say("no"), llmtest.Say(`{"a":1}`))
			b.ok("-p", "go", "--json-schema", `{"type":"object"}`, "--record", "run.jsonl")
		},
		"a resumed conversation": func(b *box) {
			b.toolSays("glob", object("pattern", "*"))
			b.toolSays("glob", object("pattern", "*"), "-c", "--record", "run.jsonl")
		},
		"compaction": func(b *box) {
			b.write("~/.chela/config.yaml", "memory: {compaction: {token_threshold: 9000, keep_recent_messages: 2}}\n")
			b.ok("-p", "work", "--record", "run.jsonl")
			contains(b.t, b.read("run.jsonl"), `"purpose":"compaction"`, `"token_threshold":9000`)
			// Another release, or a note that the replay lacks, would put the cut elsewhere.
			b.write("run.jsonl", strings.Replace(b.read("run.jsonl"), `"token_threshold":9000`, `"token_threshold":0`, 1))
		},
		"an overflow": func(b *box) {
			long := llmtest.Reply{Text: strings.Repeat("word ", 3000)}.And("glob", object("pattern", "*"))
			b.model.Add(long, long, llmtest.Overflow(), llmtest.Say("summary"), llmtest.Say("summary"), llmtest.Say("done"))
			b.ok("-p", "work", "--record", "run.jsonl")
			contains(b.t, b.read("run.jsonl"), `"type":"compaction"`)
		},
		"a turn that was left at an approval": func(b *box) {
			b.withoutSharedDaemon()
			b.model.Add(shellCall("true"), llmtest.Say("done"))
			cmd := b.command("--mode", "ask", "--input-format", "stream-json", "--output-format", "stream-json")
			stdin, err := cmd.StdinPipe()
			check(b.t, err)
			process, wait := b.start(cmd)
			_, err = fmt.Fprintln(stdin, `{"type":"prompt","text":"go"}`)
			check(b.t, err)
			eventually(b.t, "it asks", func() bool { return strings.Contains(b.ok("sessions", "--json"), `"waiting"`) })
			check(b.t, process.Kill())
			wait()
			b.ok("-c", "-p", "never mind", "--record", "run.jsonl")
		},
		"an interrupt with an agent in the background": func(b *box) {
			b.model.Add(llmtest.Call("agent", `{"task":"look","background":true}`), llmtest.Say("half").Then(llmtest.Stall), llmtest.Say("half").Then(llmtest.Stall))
			process, wait := b.start(b.command("-p", "go", "--record", "run.jsonl"))
			eventually(b.t, "both wait", func() bool { return len(b.model.Requests()) == 3 })
			check(b.t, process.Signal(os.Interrupt))
			wait().exits(130)
			replayOffline(b, "run.jsonl", "--tools", "live").exits(0)
		},
		"commands between turns": func(b *box) {
			b.pipe("work\n/compact\nhello\n/undo\n!touch f\n/undo\n/model other\n!echo x\nagain\n/new\nfresh\n", "--plain", "--record", "run.jsonl").exits(0)
			contains(b.t, b.read("run.jsonl"), `"type":"compaction"`, `"type":"rewind"`, `"id":"other"`, "again", "fresh")
		},
		"an interrupt": func(b *box) {
			b.model.Add(failing, llmtest.Say("half an answer").Then(llmtest.Stall))
			process, wait := b.start(b.command("-p", "go", "--record", "run.jsonl"))
			eventually(b.t, "the second request", func() bool { return len(b.model.Requests()) == 2 })
			check(b.t, process.Signal(os.Interrupt))
			wait().exits(130)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := 0
			b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
				if steps++; steps > 8 || r.ForbidTools {
					return llmtest.Say(strings.Repeat("This is what happened. ", 20))
				}
				reply := llmtest.Call("update_plan", fmt.Sprintf(`{"items":[{"text":"step %d","status":"pending"}]}`, steps))
				reply.Text = strings.Repeat("word ", 1500)
				return reply.Using(protocol.Usage{Input: 2000 * steps, Output: 1500})
			})
			record(b)
			replayOffline(b, "run.jsonl").exits(0)
		})
	}
}
