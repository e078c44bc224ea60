package repl

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/frontend/term/input"
	"chela/internal/frontend/term/terminal"
	"chela/internal/protocol"
)

// rawLines ends lines as a terminal in raw mode needs them.
type rawLines struct{ io.Writer }

func (w rawLines) Write(text []byte) (int, error) {
	_, err := w.Writer.Write(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	return len(text), err
}

// A keyConsole edits lines. It draws only while a line is wanted, so never at
// the same time as the printer; keys typed meanwhile wait for the next prompt.
// Its fields belong to the message loop.
type keyConsole struct {
	ctx       context.Context
	term      *terminal.Terminal
	out       io.Writer
	theme     styled.Theme
	complete  func(before string) (int, []string)
	tasks     chan task
	detaching detachSignal

	editor    input.Editor
	ahead     []string
	wanted    *wanted
	interrupt context.CancelFunc
	lastKey   time.Time
	// caretRow is how many rows of the line stand above the cursor.
	caretRow int
}

// A task runs in the message loop.
type task func() tea.Cmd

// wanted is a read in progress. Its editor is nil until the keys have rested.
type wanted struct {
	prompt string
	editor *input.Editor
	// line is closed at the end of input.
	line chan string
}

func newKeyConsole(ctx context.Context, term *terminal.Terminal, out io.Writer, theme styled.Theme, complete func(string) (int, []string)) *keyConsole {
	return &keyConsole{ctx: ctx, term: term, out: out, theme: theme, complete: complete, tasks: make(chan task)}
}

// do returns once the task has run, or the loop has ended.
func (c *keyConsole) do(run task) {
	done := make(chan struct{})
	select {
	case c.tasks <- func() tea.Cmd { defer close(done); return tea.Batch(run(), c.nextTask) }:
	case <-c.ctx.Done():
	}
	select {
	case <-done:
	case <-c.ctx.Done():
	}
}

func (c *keyConsole) nextTask() tea.Msg {
	select {
	case next := <-c.tasks:
		return next
	case <-c.ctx.Done():
		return nil
	}
}

func (c *keyConsole) read(ctx context.Context, prompt string, fresh bool) (string, error) {
	w := &wanted{prompt: prompt, line: make(chan string, 1)}
	c.do(func() tea.Cmd {
		if c.wanted = w; fresh {
			return c.awaitRest(w, time.Now())
		}
		if w.editor = &c.editor; len(c.ahead) > 0 {
			w.editor = &input.Editor{}
			w.editor.Set(c.ahead[0])
			c.ahead = c.ahead[1:]
			c.finish()
		}
		return nil
	})
	select {
	case line, ok := <-w.line:
		if !ok {
			return "", io.EOF
		}
		return line, nil
	case <-ctx.Done():
		c.do(func() tea.Cmd { c.leaveLine(); return nil })
		return "", ctx.Err()
	}
}

func (c *keyConsole) awaitRest(w *wanted, since time.Time) tea.Cmd {
	return tea.Tick(time.Until(since.Add(client.Pause)), func(time.Time) tea.Msg {
		return task(func() tea.Cmd {
			if c.lastKey.After(since) {
				return c.awaitRest(w, c.lastKey)
			}
			w.editor = &input.Editor{}
			return nil
		})
	})
}

func (c *keyConsole) interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	c.do(func() tea.Cmd { c.interrupt = cancel; return nil })
	return ctx, func() {
		cancel()
		c.do(func() tea.Cmd { c.interrupt = nil; return nil })
	}
}

func (c *keyConsole) waiting() (lines []string) {
	c.do(func() tea.Cmd {
		lines = c.ahead
		c.ahead = nil
		return nil
	})
	return lines
}

// receive takes what a command has for the input or the clipboard.
func (c *keyConsole) receive(reply protocol.Reply) tea.Cmd {
	if reply.Draft != "" {
		c.editor.Prepend(reply.Draft)
	}
	if reply.Copy != "" {
		return c.term.Copy(reply.Copy)
	}
	return nil
}

func (c *keyConsole) Init() tea.Cmd  { return c.nextTask }
func (c *keyConsole) View() tea.View { return tea.View{} }

func (c *keyConsole) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	editor := &c.editor
	if c.reading() {
		editor = c.wanted.editor
	}
	switch msg := msg.(type) {
	case task:
		cmd = msg()
	case input.Paste:
		c.lastKey = time.Now()
		editor.Paste(msg)
	case tea.KeyPressMsg:
		c.lastKey = time.Now()
		cmd = c.key(msg, editor)
	case terminal.Returned:
		if msg.Err != nil {
			c.printAbove(msg.Err.Error())
		} else if msg.Edited != nil {
			editor.Set(*msg.Edited)
		}
	}
	if c.reading() {
		c.draw(false)
	}
	return c, cmd
}

func (c *keyConsole) reading() bool { return c.wanted != nil && c.wanted.editor != nil }

func (c *keyConsole) key(key tea.KeyPressMsg, editor *input.Editor) tea.Cmd {
	switch name := key.String(); {
	case editor.Searching() && editor.Key(key):
	case (name == "ctrl+c" || name == "esc") && c.interrupt != nil:
		c.ahead = nil
		c.interrupt()
	case name == "ctrl+z":
		return c.term.Suspend()
	case name == "ctrl+d" && editor.Empty() && c.reading():
		close(c.wanted.line)
		c.leaveLine()
	case editor.Key(key):
	case name == "enter" && !c.reading():
		line := editor.Take()
		c.ahead = append(c.ahead, line)
		c.detaching.notice(line)
	case !c.reading():
	case name == "enter":
		c.finish()
	case name == "ctrl+c":
		editor.Set("")
		c.finish()
	case name == "ctrl+g":
		return c.term.Edit(editor.Text())
	case name == "ctrl+l":
		fmt.Fprint(c.out, "\x1b[H\x1b[2J")
	case name == "tab" && editor == &c.editor:
		c.completeWord()
	}
	return nil
}

func (c *keyConsole) completeWord() {
	n, options := c.complete(c.editor.Before())
	if len(options) == 0 {
		return
	}
	common := options[0]
	for _, option := range options {
		for !strings.HasPrefix(option, common) {
			common = input.Backspace(common)
		}
	}
	if len(common) > n || len(options) == 1 {
		c.editor.Complete(n, common)
	} else {
		c.printAbove(strings.Join(options, "  "))
	}
}

func (c *keyConsole) printAbove(text string) {
	_, _ = c.out.Write(append(c.theme.Append(c.erase(), styled.Muted.Line(text)), '\n'))
}

// finish hands the line over.
func (c *keyConsole) finish() {
	w := c.wanted
	c.leaveLine()
	w.line <- w.editor.Take()
}

func (c *keyConsole) leaveLine() {
	if c.reading() {
		c.draw(true)
	}
	c.wanted = nil
}

// erase takes the line off the screen.
func (c *keyConsole) erase() []byte {
	var out []byte
	if c.caretRow > 0 {
		out = fmt.Appendf(out, "\x1b[%dA", c.caretRow)
	}
	c.caretRow = 0
	return append(out, "\r\x1b[J"...)
}

// draw shows the line, or as much round the caret as fits. A final one stays.
func (c *keyConsole) draw(final bool) {
	width, height := c.term.Size()
	prompt := (styled.Accent | styled.Bold).Line(c.wanted.prompt).Fit(width / 2)
	rows, x, y := c.wanted.editor.Rows(width - prompt.Width() - 2)
	rows = styled.Indent(rows, prompt, styled.Line{styled.Spaces(prompt.Width())})
	if !final && len(rows) > height {
		top := max(0, y-height+1)
		rows, y = rows[top:top+height], y-top
	}
	out := c.erase()
	for i, row := range rows {
		if out = c.theme.Append(out, row); final || i < len(rows)-1 {
			out = append(out, '\n')
		}
	}
	if !final {
		if up := len(rows) - 1 - y; up > 0 {
			out = fmt.Appendf(out, "\x1b[%dA", up)
		}
		out, c.caretRow = fmt.Appendf(out, "\x1b[%dG", prompt.Width()+x+1), y
	}
	_, _ = c.out.Write(out)
}
