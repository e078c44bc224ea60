package input

import (
	"strings"
	"testing"
)

func TestAWordKeyCrossesOneCharacterOfChinese(t *testing.T) {
	for typed, want := range map[string]string{
		"请保存文件\x1bb|":   "请保存文|件",
		"请保存文件。\x1bb|":  "请保存文|件。",
		"打开main\x1bb|":  "打开|main",
		"请保存\x01\x1bf|": "请|保存",
		"请保存\x17":       "请保",
		"안녕 하세요\x1bb|":  "안녕 |하세요",
	} {
		var e Editor
		press(&e, typed)
		if e.Text() != want {
			t.Errorf("%q gives %q, want %q", typed, e.Text(), want)
		}
	}
}

func TestWhatAPasteBecomes(t *testing.T) {
	for _, c := range []struct{ typed, pasted, want string }{
		{"", "!important\nrm -rf x", "\n!important\nrm -rf x"},
		{"", "/**\n * doc\n */", "\n/**\n * doc\n */"},
		{"", "    if x:\n        y\n", "    if x:\n        y"},
		{"", "!ls\n", "!ls"},
		{"!", "for f in *\ndo echo; done", "!for f in *\ndo echo; done"},
		{"/review ", "one\ntwo", "/review one\ntwo"},
	} {
		var e Editor
		press(&e, c.typed)
		e.Paste(Paste{Text: c.pasted})
		if e.IsShell() != strings.HasPrefix(c.want, "!") {
			t.Errorf("%q and the paste %q are marked as a shell command: %t", c.typed, c.pasted, e.IsShell())
		}
		if got := e.Take(); got != c.want {
			t.Errorf("%q and the paste %q give %q, want %q", c.typed, c.pasted, got, c.want)
		}
	}
}

func TestAPastedMessageStaysOneWhenRecalled(t *testing.T) {
	e := Editor{History: NewHistory("", nil)}
	e.Paste(Paste{Text: "!important\nsecond"})
	first := e.Take()
	press(&e, up)
	if again := e.Take(); again != first {
		t.Errorf("recalled as %q, want %q", again, first)
	}
}

func TestWhenAPasteShowsAsOneBlock(t *testing.T) {
	for paste, want := range map[string]string{
		strings.Repeat("a\n", 9):       "a",
		strings.Repeat("a\n", 9) + "a": "[pasted 10 lines]",
		strings.Repeat("a", 1000):      strings.Repeat("a", 40),
		strings.Repeat("a", 1001):      "[pasted 1001 characters]",
	} {
		var e Editor
		e.Paste(Paste{Text: paste})
		if rows, _, _ := e.Rows(40); rows[0].String() != want {
			t.Errorf("a paste of %d bytes shows as %q, want %q", len(paste), rows[0], want)
		}
	}
}
