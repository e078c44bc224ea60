//go:build unix

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"chela/internal/frontend/term/termtest"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

func TestLineREPLEditsAndRemembers(t *testing.T) {
	b := newScreenBox(t, llmtest.Say("first \x1b[2Janswer"), llmtest.Say("never ends").Then(llmtest.Stall))
	w := b.screen("--plain")
	w.Type("world", termtest.Ctrl('a'), "hello ", termtest.Enter)
	w.Shows("› hello world\nfirst answer\n›")
	w.Type(termtest.Up, " again", termtest.Enter)
	w.Shows("never ends")
	contains(t, b.lastRequest().LastUser(), "hello world again")
	w.Type("!echo $((6*7))", termtest.Ctrl('c'))
	w.Shows("Interrupted.\n› !echo")
	w.enter("")
	w.Shows("\n42\n")
	w.Type("/sta\t")
	w.Shows("› /status")
	w.quit()
	lacks(t, w.Output(), "\x1b[?1049h", "\x1b[2J")

	w = b.screen("--plain", "-c")
	w.Shows("first answer")
	w.Type(termtest.Ctrl('r'), "again")
	w.Shows("› hello world again\n  search history: again")
}

func TestLineREPLKeepsTypedAheadLinesFromApprovals(t *testing.T) {
	for _, term := range []string{"xterm", "dumb"} {
		t.Run(term, func(t *testing.T) {
			hold := make(chan struct{})
			write := llmtest.Call("write_file", object("path", "new.txt", "content", "hello\n"))
			write.Wait = hold
			b := newScreenBox(t, write, llmtest.Say("written"), llmtest.Say("why y?"))
			b.setenv("TERM=" + term)
			w := b.screen("--plain", "--mode", "ask")
			w.Type("write it\r")
			eventually(t, "the model is called", func() bool { return len(b.model.Requests()) == 1 })
			w.Type("y\r")
			close(hold)
			w.Shows("Write this file?", "+ hello", "answer:")
			if b.exists("new.txt") {
				t.Fatal("a line that was typed ahead approved")
			}
			w.Type("Yes\r")
			w.Shows("written", "why y?")
			contains(t, b.read("new.txt"), "hello")
		})
	}
}

func TestLineREPLReadsAPipe(t *testing.T) {
	b := newScreenBox(t, llmtest.Say("one"), llmtest.Say("two"))
	if got := b.pipe("\ufefffirst\r\rsecond\r\n", "--plain").exits(0).stdout; got != "one\ntwo\n" {
		t.Errorf("printed %q", got)
	}
}

func TestOneShotOutput(t *testing.T) {
	b := newScreenBox(t)
	run := func(format string) outcome {
		step := shellCall("echo hi")
		step.Text = "Let me look."
		b.model.Add(step, llmtest.Say("the \x1b[1manswer"))
		return b.run("-p", "go", "--output-format", format).exits(0)
	}
	text := run("text")
	if contains(t, text.stderr, "shell echo hi"); text.stdout != "the answer\n" {
		t.Errorf("printed %q", text.stdout)
	}
	if one := run("json"); strings.Count(one.stdout, "\n") != 1 || one.result().Text != "the \x1b[1manswer" {
		t.Errorf("printed %q", one.stdout)
	}
	var types []string
	for line := range strings.Lines(run("stream-json").stdout) {
		var event protocol.Event
		check(t, json.Unmarshal([]byte(line), &event))
		types = append(types, string(event.Type))
	}
	contains(t, strings.Join(types, " ")+".", "user", "tool_start", "tool_end", "turn_end result.")
	contains(t, b.ok("-p", "/help"), "/compact")

	b.model.Add(llmtest.Say("said once"))
	w := b.inTerminal(termtest.New(t, 80, 24), "-p", "go")
	w.wait().exits(0)
	if w.Shows("said once"); strings.Count(w.Screen(), "said once") != 1 {
		t.Errorf("the terminal shows\n%s", w.Screen())
	}
}

func TestAListOfTurnsGoesByTheTurnsOwnNumbers(t *testing.T) {
	b := newScreenBox(t, llmtest.Say("a"), llmtest.Say("b"), llmtest.Say("c"))
	b.pipe("first\nsecond\nthird\n", "--plain").exits(0)
	contains(t, b.ok("-c", "-p", "/rewind"), "\n/rewind 3  third ", "\n/rewind 1  first ")
	contains(t, b.ok("-c", "-p", "/rewind 2"), "\n/rewind 2 files  ")
	contains(t, b.pipe("/fork ?\n/mode\n", "--plain", "-c").exits(0).stdout, "\n/fork 3  third ", "\n/mode ask  ")

	w := b.screen("--plain", "-c")
	w.enter("/rewind")
	w.Shows("  3  third", "  1  first", "number, or Enter")
	w.enter("3")
	w.Shows(`before "third"`, "  2  Files only")
}
