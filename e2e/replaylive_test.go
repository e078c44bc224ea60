//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

// Each run leaves the file "out", which a replay with live tools has to make again.
func TestReplayAgreesWithRecordedAndWithLiveTools(t *testing.T) {
	t.Parallel()
	writeOut := llmtest.Call("write_file", object("path", "out", "content", "new\n"))
	inBackground := func(task string) string { return fmt.Sprintf(`{"task":%q,"background":true}`, task) }
	for name, c := range map[string]struct {
		model func(r llmtest.Request) llmtest.Reply
		run   func(b *box)
	}{
		"agents in the background": {
			model: func(r llmtest.Request) llmtest.Reply {
				text := r.Text()
				switch isParent := strings.Contains(text, "split it"); {
				case !isParent && strings.Contains(text, "slow task") && len(r.Results()) == 0:
					return writeOut.After(200 * time.Millisecond)
				case !isParent:
					return llmtest.Say("part done").After(50 * time.Millisecond)
				case r.Index == 0:
					return llmtest.Call("agent", inBackground("slow task")).And("agent", inBackground("quick task"))
				case strings.Count(text, "has finished") < 2:
					return llmtest.Say("waiting")
				case !strings.Contains(text, "1\tnew"):
					return llmtest.Call("read_file", object("path", "out"))
				}
				return llmtest.Say("all done")
			},
			run: func(b *box) { b.ok("-p", "split it", "--record", "~/run.jsonl") },
		},
		"a goal": {
			run: func(b *box) {
				b.model.Add(llmtest.Say("done?"), writeOut, llmtest.Say("done"))
				b.ok("-p", "go", "--until", "test -f out", "--record", "~/run.jsonl")
			},
		},
		"an attached file": {
			run: func(b *box) {
				b.model.Add(llmtest.Call("write_file", object("path", "a.txt", "content", "b\n")), writeOut, llmtest.Say("done"))
				b.ok("-p", "rewrite a.txt", "--record", "~/run.jsonl")
			},
		},
		"a change of mode": {
			run: func(b *box) {
				b.model.Add(writeOut, llmtest.Say("refused"), writeOut, llmtest.Say("done"))
				b.pipe("/mode read-only\ntry\n/mode workspace-write\nagain\n", "--plain", "--record", "~/run.jsonl").exits(0)
			},
		},
		"a compaction just after a folder's rules": {
			run: func(b *box) {
				b.model.Add(llmtest.Call("read_file", object("path", "sub/AGENTS.md")), writeOut, llmtest.Say("one"), llmtest.Say("summary"), llmtest.Say("two"))
				b.pipe("work\n/compact\nmore\n", "--plain", "--record", "~/run.jsonl").exits(0)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t)
			if c.model != nil {
				b = newBoxFunc(t, c.model)
			}
			b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false, compaction: {keep_recent_messages: 3}}\n")
			b.write("a.txt", "a\n")
			b.write("sub/AGENTS.md", "Be brief.\n")
			c.run(b)
			check(t, os.Remove(b.path("out")))
			b.write("a.txt", "a\n")
			replayOffline(b, b.path("~/run.jsonl")).exits(0)
			replayOffline(b, b.path("~/run.jsonl"), "--tools", "live").exits(0)
			undoEqual(t, "what the replay wrote", b.read("out"), "new\n")
		})
	}
}

func TestALiveReplayComparesAttachedFilesAndWhatSubAgentsRead(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Call("agent", object("task", "look")), llmtest.Call("read_file", object("path", "seen.txt")), llmtest.Say("seen"), llmtest.Say("done"))
	b.write("attached.txt", "apples\n")
	b.write("seen.txt", "apples\n")
	b.ok("-p", "see attached.txt", "--record", "run.jsonl")
	for _, name := range []string{"attached.txt", "seen.txt"} {
		b.write(name, "plums\n")
		contains(t, replayOffline(b, "run.jsonl", "--tools", "live").exits(1).stdout, "-1\tapples\n+1\tplums")
		b.write(name, "apples\n")
	}
}

func TestAGoalInARecordingRunsNothingThatWouldAsk(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("done"))
	b.ok("-p", "go", "--until", "touch checked", "--record", "run.jsonl")
	check(t, os.Remove(b.path("checked")))
	replayOffline(b, "run.jsonl").exits(0)
	replayOffline(b, "run.jsonl", "--tools", "live", "--mode", "ask")
	if b.exists("checked") {
		t.Error("the goal's command ran")
	}
}

// The delays choose the step at which the sub-agent hears of its own agent: another in the replay than in the recording.
func TestALiveReplayAgreesWhereASubAgentHasAnAgentInTheBackground(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		modelDelay  time.Duration
		replayDelay string
	}{"sooner than recorded": {time.Second, "0"}, "later than recorded": {0, "1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
				text := r.Text()
				isTop, isMiddle := strings.Contains(text, "top task"), strings.Contains(text, "middle task")
				step := 0
				for _, m := range r.Messages {
					if m.Role == protocol.RoleAssistant {
						step++
					}
				}
				switch {
				case isTop && step == 0:
					return llmtest.Call("agent", object("task", "middle task"))
				case isTop:
					return llmtest.Say("all done")
				case !isMiddle && step == 0:
					return shellCall("sleep $(cat delay); echo new > part").After(c.modelDelay)
				case !isMiddle:
					return llmtest.Say("inner done")
				case step == 0:
					return llmtest.Call("agent", `{"task":"inner task","background":true}`)
				case step == 1:
					return shellCall("sleep 0.4")
				case !strings.Contains(text, "has finished"):
					return llmtest.Say("waiting")
				case !strings.Contains(text, "renamed"):
					return shellCall("mv part out; echo renamed")
				}
				return llmtest.Say("middle done")
			})
			b.write("delay", "0")
			b.ok("-p", "top task", "--record", "~/run.jsonl")
			check(t, os.Remove(b.path("out")))
			b.write("delay", c.replayDelay)
			replayOffline(b, b.path("~/run.jsonl")).exits(0)
			replayOffline(b, b.path("~/run.jsonl"), "--tools", "live").exits(0)
			undoEqual(t, "what the replay wrote", b.read("out"), "new\n")
		})
	}
}
