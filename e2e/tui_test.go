//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"image/color"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"

	"chela/internal/client"
	"chela/internal/frontend/term/termtest"
	"chela/internal/model/llmtest"
)

// A window is chela running in a virtual terminal.
type window struct {
	*termtest.Terminal
	process *os.Process
	wait    func() outcome
}

func (b *box) inTerminal(term *termtest.Terminal, args ...string) window {
	b.t.Helper()
	cmd := term.Attach(b.command(args...))
	// A terminal that is not the process's own stays open, to be looked at, after it has ended.
	cmd.SysProcAttr.Setctty = false
	process, wait := b.start(cmd)
	return window{term, process, wait}
}

// screen starts the full-screen interface, and waits for its conversation to open.
func (b *box) screen(args ...string) window {
	b.t.Helper()
	w := b.inTerminal(termtest.New(b.t, 120, 36), args...)
	w.Shows(llmtest.Model)
	return w
}

func (w window) enter(line string) { w.Type(line, termtest.Enter) }

// idle waits for the turn to end.
func (w window) idle() { w.Shows("/ commands") }

// rest keeps off the keys for long enough that an approval takes them.
func (w window) rest() { time.Sleep(client.Pause + 300*time.Millisecond) }

func (w window) quit() {
	w.Type(termtest.Ctrl('u'), termtest.Ctrl('d'))
	w.wait().exits(0)
	w.Restored()
}

// copied waits for text to be sent to the clipboard.
func (w window) copied(text string) {
	w.Until("a copy of "+text, func() bool {
		return strings.Contains(w.Output(), "]52;c;"+base64.StdEncoding.EncodeToString([]byte(text))+"\a")
	})
}

func newScreenBox(t *testing.T, replies ...llmtest.Reply) *box {
	t.Parallel()
	b := newBox(t, replies...)
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}\n")
	return b
}

func numbered(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}

func TestScreenDoesATaskAndResumesIt(t *testing.T) {
	b := newScreenBox(t,
		llmtest.Call("update_plan", `{"items":[{"text":"Write the note","status":"in_progress"}]}`).Thinking("a private thought"),
		llmtest.Call("write_file", object("path", "note.txt", "content", "hello\n")),
		shellCall("seq 101 130"),
		llmtest.Say("## Done\n\n| file | lines |\n|-|-|\n| note.txt | 1 |"))
	w := b.screen()
	w.enter("write a note")
	w.Shows("› write a note", "Thought", "+ hello", "│ 130", "note.txt │ 1", "▸ Write the note", "Changed files  1")
	w.idle()
	lacks(t, w.Screen(), "│ 110", "## Done")
	w.Type(termtest.Ctrl('o'))
	w.Shows("│ 110")

	time.Sleep(500 * time.Millisecond)
	written := len(w.Output())
	if time.Sleep(time.Second); len(w.Output()) != written {
		t.Errorf("an idle screen drew %q", w.Output()[written:])
	}
	w.quit()
	w.Shows("To continue: chela -r")

	w = b.screen("-c")
	w.Shows("› write a note", "+ hello", "note.txt │ 1")
	w.Type(termtest.Up)
	w.Shows("│ › write a note")
	w.Type(termtest.Ctrl('u'), termtest.Esc, termtest.Esc)
	w.Shows("Type to filter")
	w.Type(termtest.Enter)
	w.Shows("Files and conversation")
	w.Type(termtest.Enter)
	w.Hides("+ hello")
	w.Shows("│ › write a note")
}

func TestScreenNeverClearsOrScrolls(t *testing.T) {
	reply := llmtest.Say(numbered(60, "Paragraph %d of the answer.\n\n"))
	reply.Pace = time.Millisecond
	w := newScreenBox(t, reply).screen()
	w.enter("go")
	w.Shows("Paragraph 60 of", "Skills")
	for _, size := range [][2]int{{50, 16}, {250, 70}, {80, 24}} {
		w.Resize(size[0], size[1])
		_ = w.process.Signal(syscall.SIGWINCH)
		w.Shows("╭"+strings.Repeat("─", size[0]-2)+"╮", "Paragraph 60 of")
	}
	w.Hides("Skills")
	w.Type(termtest.Ctrl('t'))
	w.Shows("Skills")
	if n := strings.Count(w.Screen(), "Paragraph 60 of"); n != 1 {
		t.Errorf("the last line is shown %d times", n)
	}
	lacks(t, w.Output(), "\x1b[2J", "\x1b[3J", "\n")
}

func TestScreenTakesAPasteWhole(t *testing.T) {
	b := newScreenBox(t, llmtest.Say("got one"), llmtest.Say("got two"))
	w, lines := b.screen(), numbered(200, "line\t%d\r")
	for answer, paste := range map[string]string{"marked": "\x1b[200~" + lines + "\x1b[201~", "unmarked": lines} {
		before := len(b.model.Requests())
		w.Type(paste)
		w.Shows("[pasted 200 lines]")
		w.enter("")
		eventually(t, answer+" paste is sent", func() bool { return len(b.model.Requests()) > before })
		contains(t, b.lastRequest().LastUser(), strings.TrimSpace(strings.ReplaceAll(lines, "\r", "\n")))
		w.Hides("[pasted")
		w.idle()
	}
}

func TestScreenPutsTheCursorAtTheCaret(t *testing.T) {
	w := newScreenBox(t).screen()
	w.Type("a漢字b", termtest.Left, termtest.Left)
	x, y := w.Find("字b")
	w.Until("the cursor to stand on 字", func() (there bool) {
		w.With(func(e *vt.Emulator) {
			there = e.CursorPosition().X == x && e.CursorPosition().Y == y && !e.CursorHidden()
		})
		return there
	})
}

func TestScreenPassesOnNoControlSequence(t *testing.T) {
	const dirty = "\x1b]0;retitled\a\x1b[?1049l\x1b]52;c;eA==\a\x1b[2J\u009b"
	b := newScreenBox(t, shellCall("cat dirty.txt").Thinking(dirty+"thought"),
		llmtest.Call("write_file", object("path", "b.txt", "content", "a\x1b[2Jb\n")), llmtest.Say(dirty+"said &#27;[2J"))
	b.write("dirty.txt", dirty+"printed")
	w := b.screen()
	w.enter("go")
	w.Shows("printed", "thought", "a␛[2Jb", "said")
	w.idle()
	lacks(t, w.Output(), "retitled", "\x1b[?1049l", "]52;", "\x1b[2J", "\u009b")
}

func TestKeysTypedAheadNeverApprove(t *testing.T) {
	hold := make(chan struct{})
	remove := shellCall("rm keep.txt")
	remove.Wait = hold
	b := newScreenBox(t, remove, shellCall("rm ./keep.txt"), llmtest.Say("removed"))
	b.write("keep.txt", "x")
	w := b.screen("--mode", "ask")
	w.enter("tidy up")
	w.Type("y")
	w.Shows("│ › y")
	close(hold)
	w.Shows("Run this command?", "rm keep.txt")
	w.rest()
	w.enter("") // ends the message that was begun before
	w.Shows("Type a letter")
	w.rest()
	w.enter("")
	w.Shows("Choose with")
	if !b.exists("keep.txt") || len(b.model.Requests()) != 1 || w.Bells() != 1 {
		t.Fatalf("answered unasked, or %d bells", w.Bells())
	}

	w.rest()
	w.enter("name it with a dot")
	w.Shows("rm ./keep.txt", "Run this command?")
	contains(t, strings.Join(b.lastRequest().Results(), ""), "name it with a dot")
	w.rest()
	w.Type(termtest.Up)
	w.Shows("› n  No")
	w.Type(termtest.Up, termtest.Up, termtest.Up, termtest.Enter)
	w.Shows("removed")
	if b.exists("keep.txt") {
		t.Error("the approved command did not run")
	}
}

func TestScreenSteersAndInterrupts(t *testing.T) {
	b := newScreenBox(t, shellCall("echo started; until [ -e go ]; do sleep 0.05; done"), llmtest.Say("half an answer").Then(llmtest.Stall))
	w := b.screen()
	w.enter("begin")
	w.Shows("│ started")
	w.enter("use tabs")
	w.Shows("next: use tabs")
	b.write("go", "")
	w.Shows("half an answer", "› use tabs")
	contains(t, b.lastRequest().LastUser(), "use tabs")
	w.Type("my draft", termtest.Esc)
	w.Shows("Interrupted.", "› my draft", "half an answer")
}

func TestScreenShowsProgress(t *testing.T) {
	hold := make(chan struct{})
	report, busy := llmtest.Say("the report"), llmtest.Fail(503, "overloaded")
	report.Wait, busy.Header = hold, http.Header{"Retry-After": {"20"}}
	w := newScreenBox(t, llmtest.Call("agent", object("task", "look around")), llmtest.Call("glob", object("pattern", "*.needle")), report, busy).screen()
	w.enter("go")
	w.Shows("○ Delegate", "*.needle")
	close(hold)
	w.Shows("● Delegate", "overloaded")
}

func TestScreenCommandsAndMentions(t *testing.T) {
	b := newScreenBox(t, llmtest.Say("the first answer"))
	b.write("src/parser.go", "package marker")
	b.write("editor", `printf ' and more' >> "$1"`)
	b.setenv("EDITOR=sh ./editor")
	w := b.screen()
	w.Type(termtest.ShiftTab)
	w.Shows("· read-only")
	w.Type(termtest.ShiftTab, termtest.ShiftTab)
	w.Shows("· workspace-write")
	w.enter("!echo $((6*7))")
	w.Shows("42")

	w.Type("read @pars")
	w.Shows("src/parser.go")
	w.Type("\t")
	w.Shows("read @src/parser.go")
	w.Type(termtest.Ctrl('g'))
	w.Shows("parser.go  and more")
	w.enter("")
	w.Shows("the first answer")
	contains(t, b.lastRequest().Text(), "package marker")
	w.idle()

	w.enter("/cpy")
	w.copied("the first answer")
	w.enter("/new")
	w.Hides("the first answer")
	w.enter("/resume")
	w.Shows("Type to filter", "read @src/parser.go")
	w.enter("parser")
	w.Shows("the first answer")
	w.enter("/quit")
	w.wait().exits(0)
}

func TestScreenScrollsSearchesAndCopies(t *testing.T) {
	w := newScreenBox(t, llmtest.Say(numbered(100, "Row %d. "+"\n\n"))).screen()
	w.enter("go")
	w.Shows("Row 100.")
	w.idle()
	w.Type(termtest.PageUp)
	w.Shows("Row 80.", "more below")
	w.Type(strings.Repeat("\x1b[<65;10;10M", 20))
	w.Shows("Row 100.")
	w.Type(termtest.Ctrl('s'), "row 7.")
	w.Shows("Row 7.")
	w.Type(termtest.Esc)
	w.Hides("Search")
	x, y := w.Find("Row 7.")
	w.Type(fmt.Sprintf("\x1b[<0;%d;%dM\x1b[<32;%d;%dM\x1b[<0;%[3]d;%[4]dm", x+1, y+1, x+5, y+3))
	w.copied("Row 7.\n\nRow 8")
	w.Type("\t", "\x1b[H")
	w.Shows("› go")
}

func TestScreenOffersAFork(t *testing.T) {
	b := newScreenBox(t, llmtest.Say("the answer"))
	b.withoutSharedDaemon()
	first := b.screen()
	first.enter("hello")
	first.Shows("the answer")
	second := b.inTerminal(termtest.New(t, 80, 24), "-c")
	second.Shows("Continue in a fork")
	second.rest()
	second.enter("y")
	second.Shows("the answer")
}

func TestScreenFollowsTheTerminalsColours(t *testing.T) {
	b := newScreenBox(t)
	w := b.inTerminal(termtest.New(t, 80, 24, func(e *vt.Emulator) { e.SetBackgroundColor(color.White) }))
	w.Until("the light theme", func() bool { return strings.Contains(w.Output(), ";38;5;30m") })
	b.setenv("NO_COLOR=1")
	lacks(t, b.screen().Output(), ";38;", ";48;")
}

func TestTerminalIsRestoredAfterASignal(t *testing.T) {
	b := newScreenBox(t)
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGKILL} {
		w := b.screen()
		w.enter("/mode") // by its answer the guard has started
		w.Hides("│ › /mode")
		time.Sleep(200 * time.Millisecond)
		check(t, w.process.Signal(signal))
		w.wait()
		w.Restored()
	}
}

func TestThePlanShowsWithoutASidebar(t *testing.T) {
	for name, args := range map[string][]string{"narrow": nil, "plain": {"--plain"}} {
		t.Run(name, func(t *testing.T) {
			b := newScreenBox(t, llmtest.Call("update_plan", `{"items":[{"text":"read","status":"done"},{"text":"mend","status":"in_progress"}]}`), llmtest.Say("on it"))
			w := b.inTerminal(termtest.New(t, 80, 24), args...)
			w.Shows(llmtest.Model)
			w.enter("go")
			w.Shows("✓ read", "▸ mend", "on it")
			if name == "narrow" {
				w.idle()
				w.quit()
				b.inTerminal(termtest.New(t, 80, 24), "-c").Shows("✓ read", "on it")
			}
		})
	}
}

func TestClearKeepsTheMode(t *testing.T) {
	w := newScreenBox(t).screen()
	w.enter("/mode read-only")
	w.Shows("Mode read-only")
	w.enter("/clear")
	w.Shows("a file or an agent", "· read-only")
}
