package transcript

import (
	"fmt"
	"strings"
	"testing"

	"chela/internal/format/styled"
	"chela/internal/protocol"
)

func user(turn int, text string) protocol.Event {
	return protocol.Event{Type: protocol.EventUser, Turn: turn, User: &protocol.User{Typed: text}}
}

func answer(turn int, parts ...protocol.Part) protocol.Event {
	return protocol.Event{Type: protocol.EventAssistant, Turn: turn, Assistant: &protocol.Assistant{Message: &protocol.Message{Parts: parts}}}
}

func preview(kind protocol.EventType, text string) protocol.Event {
	return protocol.Event{Type: kind, Preview: &protocol.Preview{CallID: "c", Text: text}}
}

func start(kind, diff string) protocol.Event {
	return protocol.Event{Type: protocol.EventToolStart, ToolStart: &protocol.ToolStart{CallID: "c", Name: "tool", Kind: kind, Title: "title", Diff: diff}}
}

func end(text string) protocol.Event {
	return protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: protocol.ToolResult{CallID: "c", Text: text}}}
}

func view(height int, events ...protocol.Event) *View {
	v := &View{}
	v.Resize(40, height)
	for _, e := range events {
		v.Apply(e)
	}
	return v
}

func shown(v *View) string {
	var lines []string
	for _, row := range v.Rows() {
		lines = append(lines, strings.TrimRight(row.String(), " "))
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

func shows(t *testing.T, v *View, want string) {
	t.Helper()
	if got := shown(v); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestStreamAndReplayLookAlike(t *testing.T) {
	text := "# Title\n\nsome **bold** 漢字\n\n```go\nx := 1\n```\n|a|b|\n|-|-|\n|1|2|\n"
	final := answer(1, protocol.Part{Kind: protocol.PartReasoning, Text: "hm"}, protocol.TextPart(text))
	for size := 1; size < 12; size++ {
		v := view(40, preview(protocol.PreviewText, "voided"), preview(protocol.PreviewRetry, "again"), preview(protocol.PreviewReasoning, "hm"))
		for at := 0; at < len(text); at += size {
			v.Apply(preview(protocol.PreviewText, text[at:min(at+size, len(text))]))
			v.Rows()
		}
		want := shown(view(40, final))
		shows(t, v, want)
		v.Apply(final)
		shows(t, v, want)
	}
}

func TestCards(t *testing.T) {
	v := view(40, start("execute", ""), preview(protocol.PreviewOutput, "1\n2\n3\n4\n5\n10%\r\x1b[1m90%"), preview(protocol.PreviewProgress, "step 2"))
	shows(t, v, "○ tool title\n  │ … 2 earlier lines (ctrl+o)\n  │ 3\n  │ 4\n  │ 5\n  │ 90%\n  │ step 2")

	v = view(40, start("read", ""), end("a\nb\n"), start("read", ""), end("c"))
	shows(t, v, "● tool title  2 lines\n● tool title")
	v.ToggleAll()
	shows(t, v, "● tool title  2 lines\n  │ a\n  │ b\n● tool title\n  │ c")
	shows(t, view(40, start("read", ""), end("1\ta\n2\tb\n[2 lines in all]")), "● tool title  2 lines")

	diff := "--- a/q.sql\n+++ b/q.sql\n@@ -7,2 +7,2 @@\n same\n--- a comment\n+new\x1b[8m\n@@ -20 +20,0 @@\n-last\n"
	shows(t, view(40, start("edit", diff), end("done")), "● tool title  +1 −2\n     7   same\n     8 - -- a comment\n     8 + new␛[8m\n     ⋮\n    20 - last")
}

func FuzzDiff(f *testing.F) {
	f.Add("diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1,2 @@\n-a\n+b\r\n+漢\n\\ No newline at end of file\n")
	f.Fuzz(func(t *testing.T, diff string) {
		for _, part := range Diff(diff, true) {
			for _, row := range part.Rows(30) {
				if text := row.String(); text != styled.Clean(text) || row.Width() > 31 {
					t.Fatalf("bad row %q", text)
				}
			}
		}
	})
}

func TestRewindHidesAndRestores(t *testing.T) {
	rewind := func(restore bool) protocol.Event {
		return protocol.Event{Type: protocol.EventRewind, Rewind: &protocol.Rewind{Turns: []int{2}, Restore: restore}}
	}
	v := view(40, user(1, "one"), user(2, "two"), answer(2, protocol.TextPart("answer")), rewind(false))
	shows(t, v, "› one")
	v.Apply(rewind(true))
	shows(t, v, "› one\n\n› two\n\n  answer")
}

func TestScrollingHoldsItsPlace(t *testing.T) {
	v := view(3)
	for i := range 100 {
		v.Apply(user(i, fmt.Sprint("m", i)))
	}
	v.Scroll(-4)
	v.Apply(user(100, "m100"))
	shows(t, v, "› m96\n\n› m97")
	v.Scroll(-1000)
	shows(t, v, "› m0")
	v.Scroll(1000)
	if shows(t, v, "› m99\n\n› m100"); v.Scrolled() {
		t.Error("the end is not followed again")
	}
}

func TestFind(t *testing.T) {
	v := view(3, user(1, "a Needle here"), start("read", ""), end("x\nfolded needle here\ny"),
		answer(1, protocol.TextPart(strings.Repeat("word ", 6)+"**needle** here\n\n"+strings.Repeat("hay\n", 50))))
	var at *Position
	for _, want := range []string{"word needle", "folded needle", "a Needle", "word needle"} {
		found, ok := v.Find("NEEDLE here", at, -1)
		if at = &found; !ok || !strings.Contains(shown(v), want) {
			t.Fatalf("wanted %q in\n%s", want, shown(v))
		}
	}
	if v.shown[1].open {
		t.Error("the search left the output open")
	}
	if _, ok := v.Find("here needle hay", nil, -1); ok {
		t.Error("found what is not there")
	}
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	v := view(10)
	chunk := strings.Repeat("thinking on and on ", 500)
	for range 1000 {
		v.Apply(preview(protocol.PreviewReasoning, chunk))
	}
	if kept := len(v.all[0].source()); kept > maxReasoning {
		t.Errorf("kept %d bytes of reasoning", kept)
	}
	for range 4000 {
		v.Apply(start("execute", ""))
		v.Apply(end(chunk))
	}
	for v.Home(); v.Scrolled(); v.Rows() {
		v.Scroll(500)
	}
	kept := 0
	for _, b := range v.all {
		kept += len(b.source())
	}
	if layouts := len(v.recent) + len(v.old); kept > maxOutput+maxOutput/8 || layouts > 3*cachedParts {
		t.Errorf("kept %d bytes and %d layouts", kept, layouts)
	}
}
