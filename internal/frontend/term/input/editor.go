// Package input is where the user types, in both interactive front ends: a
// multi-line editor with readline's keys, history, and pastes kept as blocks.
package input

import (
	"fmt"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/clipperhouse/displaywidth"

	"chela/internal/format/styled"
)

const (
	// A paste past either size is one block.
	pasteLines = 9
	pasteBytes = 1000
	// In the text a block is one private-use character, from firstBlock on.
	firstBlock = 0x108000
	maxUndo    = 100
)

// An Editor holds one message while it is written. The zero Editor is ready, without a history.
type Editor struct {
	History *History
	buffer
	blocks []string
	// pastedStart is the first line of several that were pasted at the very start.
	pastedStart string
	killed      string
	undo        []buffer
	// typing joins a run of letters into one step of undo.
	typing bool
	recall
	laid layout
}

type buffer struct {
	text   string
	cursor int
}

// Empty reports whether nothing is typed.
func (e *Editor) Empty() bool { return e.text == "" && e.search == nil }

// Text returns the message, with its blocks written out.
func (e *Editor) Text() string {
	var text strings.Builder
	for _, r := range e.text {
		if block, ok := e.block(r); ok {
			text.WriteString(block)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// Before returns what stands before the cursor, with each block as one character.
func (e *Editor) Before() string { return e.text[:e.cursor] }

// AtEnd reports whether the cursor is after the last character.
func (e *Editor) AtEnd() bool { return e.cursor == len(e.text) }

// Set replaces the message. Undo brings the old one back.
func (e *Editor) Set(text string) {
	if text = styled.Clean(text); len(text) > 8*pasteBytes {
		text = e.newBlock(text)
	}
	e.replace(0, len(e.text), text)
}

// Prepend puts a message above what is there.
func (e *Editor) Prepend(text string) {
	text = strings.TrimLeft(text, "\n")
	e.Set(strings.TrimRight(text+"\n"+e.Text(), " \t\n"))
	e.notePasted(text)
}

func (e *Editor) notePasted(text string) {
	first, _, several := strings.Cut(strings.Trim(text, "\n"), "\n")
	if several {
		e.pastedStart = first
	}
}

func (e *Editor) startsWithPaste(text string) bool {
	return e.pastedStart != "" && strings.HasPrefix(text, e.pastedStart)
}

// IsShell reports whether the input shows a shell command, and not pasted lines that begin like one.
func (e *Editor) IsShell() bool {
	return strings.HasPrefix(strings.TrimLeft(e.text, " "), "!") && !e.startsWithPaste(e.text)
}

// LastWord is what follows the last white space of text.
func LastWord(text string) string { return text[strings.LastIndexAny(text, " \t\n")+1:] }

// Take returns the message, adds it to the history, and starts a new one.
//
// Pasted lines keep their indentation. If they begin like a command, a line break
// goes before them, which keeps them a message, also when the history brings them back.
func (e *Editor) Take() string {
	whole := strings.TrimRight(e.Text(), " \t\n")
	text := strings.TrimLeft(whole, "\n")
	verbatim := text != whole || e.startsWithPaste(text)
	if verbatim && (strings.HasPrefix(text, "/") || strings.HasPrefix(text, "!")) {
		text = "\n" + text
	}
	e.History.add(text)
	killed := e.killed
	if len(e.blocks) > 0 {
		killed = ""
	}
	*e = Editor{History: e.History, killed: killed}
	if verbatim {
		return text
	}
	return strings.TrimLeft(text, " \n")
}

// Complete replaces the n bytes before the cursor.
func (e *Editor) Complete(n int, text string) { e.replace(e.cursor-n, e.cursor, styled.Clean(text)) }

// Paste inserts pasted text; a large one becomes a block.
func (e *Editor) Paste(p Paste) {
	text := styled.Clean(p.Text)
	if e.search != nil {
		e.find(e.search.query+styled.OneLine(text), len(e.History.all())-1)
		return
	}
	from := e.cursor
	if strings.HasSuffix(e.Before(), p.Typed) {
		from, text = from-len(p.Typed), p.Typed+text
	}
	if from == 0 {
		e.notePasted(text)
	}
	if len(text) > pasteBytes || countLines(text) > pasteLines || strings.ContainsFunc(text, func(r rune) bool { return r >= firstBlock }) {
		text = e.newBlock(text)
	}
	e.replace(from, e.cursor, text)
}

func (e *Editor) newBlock(text string) string {
	e.blocks = append(e.blocks, text)
	return string(rune(firstBlock + len(e.blocks) - 1))
}

func (e *Editor) block(r rune) (string, bool) {
	if i := int(r - firstBlock); i >= 0 && i < len(e.blocks) {
		return e.blocks[i], true
	}
	return "", false
}

func countLines(text string) int { return strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1 }

func blockLabel(block string) string {
	if lines := countLines(block); lines > 1 {
		return fmt.Sprintf("[pasted %d lines]", lines)
	}
	return fmt.Sprintf("[pasted %d characters]", utf8.RuneCountInString(block))
}

// Key applies a key, and reports whether it was the editor's. Enter is not,
// except after a backslash or in a search of the history.
func (e *Editor) Key(key tea.KeyPressMsg) bool {
	if e.search != nil && e.searchKey(key) {
		return true
	}
	if text := TextOf(key); text != "" {
		if e.typing && text != " " {
			e.splice(e.cursor, e.cursor, text)
		} else {
			e.replace(e.cursor, e.cursor, text)
		}
		e.typing = true
		return true
	}
	e.typing = false
	return e.move(key.String()) || e.edit(key.String())
}

// TextOf returns the text that a key types, if any.
func TextOf(key tea.KeyPressMsg) string {
	if key.Mod&(tea.ModCtrl|tea.ModAlt) == tea.ModCtrl || key.Mod&(tea.ModCtrl|tea.ModAlt) == tea.ModAlt { // both together are AltGr
		return ""
	}
	return styled.Clean(key.Text)
}

func (e *Editor) move(key string) bool {
	switch key {
	case "left", "ctrl+b":
		e.cursor = e.previous(e.cursor)
	case "right", "ctrl+f":
		e.cursor = e.next(e.cursor)
	case "alt+b", "alt+left", "ctrl+left":
		e.cursor = e.wordStart(isWord)
	case "alt+f", "alt+right", "ctrl+right":
		e.cursor = e.wordEnd()
	case "home", "ctrl+a":
		e.cursor = e.lineStart(e.cursor)
	case "end", "ctrl+e":
		e.cursor = e.lineEnd()
	case "up", "ctrl+p":
		e.vertical(-1)
	case "down", "ctrl+n":
		e.vertical(1)
	default:
		return false
	}
	return true
}

func (e *Editor) edit(key string) bool {
	switch key {
	case "enter":
		if !strings.HasSuffix(e.Before(), `\`) {
			return false
		}
		e.replace(e.cursor-1, e.cursor, "\n")
	case "shift+enter", "alt+enter", "ctrl+enter", "ctrl+j":
		e.replace(e.cursor, e.cursor, "\n")
	case "backspace", "shift+backspace", "ctrl+h":
		e.replace(e.previous(e.cursor), e.cursor, "")
	case "delete", "ctrl+d":
		e.replace(e.cursor, e.next(e.cursor), "")
	case "ctrl+w":
		e.kill(e.wordStart(isNotSpace), e.cursor)
	case "alt+backspace", "ctrl+backspace":
		e.kill(e.wordStart(isWord), e.cursor)
	case "alt+d", "ctrl+delete":
		e.kill(e.cursor, e.wordEnd())
	case "ctrl+u":
		e.kill(min(e.lineStart(e.cursor), e.previous(e.cursor)), e.cursor)
	case "ctrl+k":
		e.kill(e.cursor, max(e.lineEnd(), e.next(e.cursor)))
	case "ctrl+y":
		e.replace(e.cursor, e.cursor, e.killed)
	case "ctrl+_", "ctrl+/", "ctrl+-", "ctrl+shift+-":
		if n := len(e.undo); n > 0 {
			e.buffer, e.undo = e.undo[n-1], e.undo[:n-1]
		}
	case "ctrl+r":
		e.search = &search{before: e.buffer, at: len(e.History.all())}
	default:
		return false
	}
	return true
}

func (e *Editor) replace(from, to int, text string) {
	if from < to || text != "" {
		e.undo, e.typing = append(e.undo[max(0, len(e.undo)-maxUndo):], e.buffer), false
		e.splice(from, to, text)
	}
}

func (e *Editor) splice(from, to int, text string) {
	e.buffer = buffer{e.text[:from] + text + e.text[to:], from + len(text)}
}

func (e *Editor) kill(from, to int) {
	if from < to {
		e.killed = e.text[from:to]
		e.replace(from, to, "")
	}
}

func (b buffer) next(at int) int {
	if g := displaywidth.StringGraphemes(b.text[at:]); g.Next() {
		return at + len(g.Value())
	}
	return at
}

func (b buffer) previous(at int) int {
	start := b.lineStart(max(at-1, 0))
	for next := b.next(start); next < at; next = b.next(next) {
		start = next
	}
	return start
}

func (b buffer) lineStart(at int) int { return strings.LastIndexByte(b.text[:at], '\n') + 1 }

func (b buffer) lineEnd() int {
	line, _, _ := strings.Cut(b.text[b.cursor:], "\n")
	return b.cursor + len(line)
}
