package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/format/styled"
	"chela/internal/frontend/term/terminal"
	"chela/internal/protocol"
)

// areas says where the last frame put the panes.
type areas struct{ chatTop, chatWidth, chatHeight, sideWidth int }

const (
	minWidth, minHeight = 24, 8
	// Text is hard to read in longer rows.
	maxChatWidth = 160
	// boxMargin is the columns that a box takes for its border and padding.
	boxMargin = 4
)

// frame lays the screen out from the bottom up: the chat gets what is left.
func (m *model) frame(now time.Time) terminal.Frame {
	f := terminal.Frame{Width: m.width, Theme: m.theme.Named(m.themeName), Title: m.windowTitle()}
	if m.width < minWidth || m.height < minHeight {
		f.Rows, f.HideCaret = make([]styled.Line, max(m.height, 1)), true
		f.Rows[0] = styled.Muted.Line("Too small")
		return f
	}
	var spacer []styled.Line
	if m.height >= 24 {
		spacer = []styled.Line{nil}
	}
	top := append([]styled.Line{m.header()}, spacer...)
	composer, caret := m.composer()
	room := m.height - len(top) - len(composer) - 1

	var above []styled.Line
	switch {
	case m.menu.open():
		above = append([]styled.Line{m.status(now)}, m.menu.rows(m.width, room)...)
	case m.asking.current() != nil:
		above = append([]styled.Line{nil}, m.approvalRows(m.width, room-room/16*3, now)...)
	default:
		above = slices.Concat(spacer, m.queuedRows(room/3), []styled.Line{m.status(now)})
	}
	above = above[max(0, len(above)-room):]

	m.areas.chatTop, m.areas.chatHeight = len(top), room-len(above)
	f.Rows = slices.Concat(top, m.panes(), above, composer, []styled.Line{m.footer()})
	f.Caret = terminal.Cell{X: caret.X, Y: m.height - 1 - len(composer) + caret.Y}
	f.HideCaret = m.focus != inputPane && m.finder == nil
	return f
}

// panes is the chat beside the sidebar.
func (m *model) panes() []styled.Line {
	a := &m.areas
	if a.sideWidth = m.sidebarWidth(); a.sideWidth == 0 && m.focus == sidePane {
		m.focus = inputPane
	}
	a.chatWidth = max(0, m.width-a.sideWidth-2)
	rows := make([]styled.Line, a.chatHeight)
	if a.chatWidth > 0 {
		m.chat.Resize(min(a.chatWidth, maxChatWidth), a.chatHeight)
		m.chatRows(rows)
	}
	var side []styled.Line
	if a.sideWidth > 0 {
		side = m.sidebarRows(a.sideWidth-3, a.chatHeight)
	}
	edge := func(p pane, otherwise styled.Span) styled.Span {
		if m.focus == p {
			return styled.Accent.Span("│")
		}
		return otherwise
	}
	for y, row := range rows {
		line := append(make(styled.Line, 0, len(row)+8), edge(chatPane, styled.Plain.Span(" ")))
		if row, _ = row.Cut(a.chatWidth + 1); a.chatWidth > 0 {
			line = append(line, row...)
		}
		if a.sideWidth > 0 {
			line = append(line, styled.Spaces(m.width-a.sideWidth-line.Width()), edge(sidePane, styled.Faint.Span("│")))
			if y < len(side) {
				line = append(append(line, styled.Plain.Span(" ")), side[y].Fit(a.sideWidth-3)...)
			}
		}
		rows[y] = line
	}
	return rows
}

func (m *model) chatRows(rows []styled.Line) {
	shown := m.chat.Rows()
	for y, row := range shown {
		if m.finder != nil {
			row.Line = m.finder.mark(row)
		}
		rows[y] = m.drag.mark(row)
	}
	// The welcome stays until the first prompt, under any warnings.
	if free := rows[len(shown):]; m.showsWelcome() {
		welcome := m.welcome(m.areas.chatWidth, len(free))
		copy(free[(len(free)-len(welcome))/2:], welcome)
	}
}

// composer is the input's box, and the caret in it. A picker or a search borrows it for its query.
func (m *model) composer() ([]styled.Line, terminal.Cell) {
	const promptWidth = 2
	width := m.width - boxMargin - promptWidth - 1
	rows, x, y := m.editor.Rows(width)
	mark, border, placeholder := "› ", styled.Faint, m.placeholder()
	var title, hint styled.Line
	query := func(text, label string) {
		rows = []styled.Line{styled.Plain.Line(text).FitEnd(width)}
		x, y, placeholder = rows[0].Width(), 0, label
	}
	switch {
	case m.menu.kind == picker:
		query(m.menu.query, "Type to filter")
	case m.finder != nil:
		query(m.finder.query, "Text to find")
		if title, border = styled.Accent.Line("Search"), styled.Accent; m.finder.at == nil && m.finder.query != "" {
			hint = styled.Warn.Line("not found")
		}
	case m.editor.IsShell():
		title, border = styled.Warn.Line("shell"), styled.Warn
	case m.mode() == protocol.FullAccess:
		border = styled.Bad
	}
	if len(rows) == 1 && rows[0].Width() == 0 {
		rows = []styled.Line{styled.Faint.Line(placeholder)}
	}
	rows = styled.Indent(rows, (styled.Accent | styled.Bold).Line(mark), styled.Line{styled.Spaces(promptWidth)})

	limit := max(1, min(12, m.height/4))
	if m.asking.current() != nil {
		limit = max(1, limit/3)
	}
	m.inputTop = max(0, min(m.inputTop, y, len(rows)-limit), y-limit+1)
	if len(rows) > limit {
		hint = styled.Muted.Line(fmt.Sprintf("row %d of %d", y+1, len(rows)))
		rows = rows[m.inputTop : m.inputTop+limit]
	}
	return box(rows, m.width, border, title, hint), terminal.Cell{X: boxMargin/2 + promptWidth + x, Y: 1 + y - m.inputTop}
}

func (m *model) queuedRows(limit int) []styled.Line {
	var rows []styled.Line
	var waiting []string
	for _, queued := range m.queued() {
		waiting = append(waiting, queued.Text)
	}
	waiting = append(waiting, m.unsent...)
	for _, line := range waiting[max(0, len(waiting)-limit):] {
		text := styled.OneLine(line[:min(len(line), 4*m.width)])
		rows = append(rows, styled.Line{styled.Muted.Span(" ↳ next: "), styled.Plain.Span(text)}.Fit(m.width-1))
	}
	return rows
}

func (m *model) windowTitle() string {
	title := cmp.Or(m.info.Title, "chela")
	if m.asking.current() != nil {
		return "? " + title
	}
	return title
}

// box draws a border round rows, with a title in its top and a hint in its bottom.
func box(rows []styled.Line, width int, border styled.Style, title, hint styled.Line) []styled.Line {
	label := func(text styled.Line) (styled.Line, styled.Span) {
		if len(text) > 0 {
			text = styled.Plain.Line(" ").Plus(text.Fit(width - 6)...).Plus(styled.Plain.Span(" "))
		}
		return text, border.Span(strings.Repeat("─", width-3-text.Width()))
	}
	title, fill := label(title)
	out := []styled.Line{border.Line("╭─").Plus(title...).Plus(fill, border.Span("╮"))}
	for _, row := range rows {
		out = append(out, border.Line("│ ").Plus(row.Pad(width-boxMargin)...).Plus(border.Span(" │")))
	}
	hint, fill = label(hint)
	return append(out, border.Line("╰").Plus(fill).Plus(hint...).Plus(border.Span("─╯")))
}
