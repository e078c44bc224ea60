package transcript

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/protocol"
)

const (
	foldedOutputLines = 4
	foldedUserLines   = 200
	foldedDiffLines   = 14
	maxLiveOutput     = 64 << 10
	trimmedOutput     = 512
)

// A card is one tool call.
type card struct {
	name, kind, title, diff string
	byUser                  bool
	// tight leaves out the gap above, after a card of one line.
	tight            bool
	output, progress string
	ended, failed    bool
	took             time.Duration
	// asked says that the time it took was partly the user's.
	asked bool
	folding
}

func newCard(start *protocol.ToolStart, home string) *card {
	return &card{name: client.Verb(start.Name), kind: start.Kind, title: client.WithTilde(start.Title, home), diff: start.Diff, byUser: start.Arguments != nil}
}

func (c *card) source() string { return c.name + " " + c.title + "\n" + c.diff + c.output }

// quiet says that the output is for the model, and shown only on request.
func (c *card) quiet() bool {
	return !c.byUser && !c.failed && c.diff == "" && slices.Contains([]string{"read", "search", "fetch", "think"}, c.kind)
}

func (c *card) preview(e protocol.Event) {
	if c.list = nil; e.Type == protocol.PreviewProgress {
		c.progress = e.Preview.Text
		return
	}
	c.output += e.Preview.Text
	c.output = c.output[max(0, len(c.output)-maxLiveOutput):]
}

func (c *card) finish(end *protocol.ToolEnd) {
	c.output, c.progress, c.list = end.Result.Text, "", nil
	c.ended, c.failed, c.took = true, end.Result.IsError, time.Duration(end.Millis)*time.Millisecond
}

// trim keeps only the end of the output, and returns how many bytes there were.
func (c *card) trim() int {
	size := len(c.output)
	if size > trimmedOutput {
		c.output, c.list = "… the rest is in /export\n"+strings.ToValidUTF8(c.output[size-trimmedOutput:], ""), nil
	}
	return size
}

func (c *card) parts(open bool) (int, func(int) Part) { return c.get(open, c.build) }

func (c *card) build(open bool) []Part {
	var parts []Part
	if !c.tight {
		parts = append(parts, gap{})
	}
	head := cardHead{name: c.name, title: c.title, open: open, mark: styled.Warn.Span("○")}
	switch {
	case c.failed:
		head.mark = styled.Bad.Span("✗")
	case c.ended:
		head.mark = styled.Good.Span("●")
	}
	lines := outputLines(c.output)
	if c.took >= time.Second && !c.asked {
		head.note = c.took.Round(100 * time.Millisecond).String()
	} else if n := countContent(lines); c.quiet() && n > 1 {
		head.note = Plural(n, "line")
	}
	if c.diff != "" && !c.failed {
		body := Diff(c.diff, false)
		head.added, head.removed = countChanges(body)
		if !c.ended && !open { // an approval may be showing it
			body = nil
		} else if !open && len(body) > foldedDiffLines+1 {
			body = append(body[:foldedDiffLines:foldedDiffLines], outputLine{text: more(len(body)-foldedDiffLines, "more"), hint: true})
		}
		return append(append(parts, head), body...)
	}
	parts = append(parts, head)
	if !open {
		limit := foldedOutputLines
		if c.byUser {
			limit = foldedUserLines
		} else {
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
		}
		if c.quiet() {
			lines = nil
		} else if len(lines) > limit+1 {
			parts = append(parts, outputLine{text: more(len(lines)-limit, "earlier"), hint: true})
			lines = lines[len(lines)-limit:]
		}
	}
	for _, line := range lines {
		// A failure's reason is often one long line, which must be read whole.
		parts = append(parts, outputLine{text: line, whole: open || (c.failed || c.byUser) && len(line) < 500})
	}
	if c.progress != "" {
		parts = append(parts, outputLine{text: styled.OneLine(c.progress), hint: true})
	}
	return parts
}

// outputLines splits output as a terminal would leave it: of a line that was
// redrawn, such as a progress bar, only the last state remains.
func outputLines(output string) []string {
	lines := splitLines(strings.TrimRight(output, "\r\n"))
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return lines
}

// countContent leaves out the remark in brackets with which a tool closes its output.
func countContent(lines []string) int {
	n := len(lines)
	if n > 0 && strings.HasPrefix(lines[n-1], "[") && strings.HasSuffix(lines[n-1], "]") {
		return n - 1
	}
	return n
}

type cardHead struct {
	mark              styled.Span
	name, title, note string
	added, removed    int
	open              bool
}

func (h cardHead) Rows(width int) []styled.Line {
	width -= gutter
	var note styled.Line
	if h.added+h.removed > 0 {
		note = styled.Line{styled.Good.Span(fmt.Sprint("  +", h.added)), styled.Bad.Span(fmt.Sprint(" −", h.removed))}
	}
	if h.note != "" {
		note = append(note, styled.Muted.Span("  "+h.note))
	}
	note = note.With(styled.Margin)
	name := styled.Bold.Line(styled.OneLine(h.name) + " ")
	if h.open {
		return marked(h.mark, styled.Wrap(name.Plus(styled.Plain.Span(styled.Reveal(h.title))).Plus(note...), width))
	}
	title := styled.Plain.Span(styled.OneLine(styled.Reveal(h.title)))
	return marked(h.mark, []styled.Line{name.Plus(title).Fit(width - note.Width()).Plus(note...)})
}

type outputLine struct {
	text        string
	hint, whole bool
}

func (o outputLine) Rows(width int) []styled.Line {
	margin := styled.Line{styled.Spaces(gutter), (styled.Faint | styled.Margin).Span("│ ")}
	width -= margin.Width()
	text := styled.Muted.Line(styled.Clean(o.text))
	if o.hint {
		text = text.With(styled.Italic | styled.Margin)
	}
	if o.whole {
		return styled.Indent(styled.Wrap(text, width), margin, margin)
	}
	return []styled.Line{margin.Plus(styled.Split(text)[0].Fit(width)...)}
}
