package file

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"chela/internal/safety/policy"
)

func TestEditKeepsEveryOtherByte(t *testing.T) {
	for name, c := range map[string]struct{ file, old, fresh, want string }{
		"BOM and CRLF":              {"\ufeffa\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "\ufeffa\r\nx\r\ny\r\nc\r\n"},
		"mixed line ends":           {"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "A\nb\nC\n", "A\r\nb\nC\r\nd\n"},
		"one line becomes two":      {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"a line removed":            {"a\r\nb\r\nc\r\n", "\nb", "", "a\r\nc\r\n"},
		"CRLF sent for LF":          {"a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		"the line end is meant":     {"a\r\nb\n", "a\r\n", "a\n", "a\nb\n"},
		"Latin-1, other line":       {"caf\xe9\nx\n", "x", "y", "caf\xe9\ny\n"},
		"Latin-1, beside an accent": {"caf\xe9 = 1\n", "= 1", "= 2", "caf\xe9 = 2\n"},
		"bytes of no code page":     {"\x81\x8d\xe9 x", "x", "y", "\x81\x8d\xe9 y"},
		"UTF-8 beside a bad line":   {"café = 1\n\xff\n", "café = 1", "café = 2", "café = 2\n\xff\n"},
		"a source with one NUL":     {"a\x00b", "a", "c", "c\x00b"},
		"CR alone ends the lines":   {"a\rb\rc\r", "a\nb", "a\nx\ny", "a\rx\ry\rc\r"},
		"a CR inside a line":        {"a\rb\nc\n", "c", "d\ne", "a\rb\nd\ne\n"},
		"UTF-8 with a bad byte":     {"é ü \xff x", "x", "y", "é ü \xff y"},
		"UTF-16":                    {"\xff\xfea\x00\r\x00\n\x00", "a", "é\nb", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"},
		"spaces for tabs":           {"func f() {\n\tif a {\n\t\tb()\n\t}\n}\n", "    if a {\n        b()\n    }", "    if a {\n        for {\n            b()\n        }\n    }", "func f() {\n\tif a {\n\t\tfor {\n\t\t\tb()\n\t\t}\n\t}\n}\n"},
		"tabs for spaces":           {"def f():\n    if a:\n        b\n", "\tif a:\n\t\tb\n", "\tif a:\n\t\tb\n\t\tc\n", "def f():\n    if a:\n        b\n        c\n"},
		"a block not indented":      {"x:\n    if a:\n        b\n", "if a:\n    b", "if a:\n    b\nelse:\n    c", "x:\n    if a:\n        b\n    else:\n        c\n"},
		"a block too deep":          {"if a:\n    b\n", "    if a:\n        b", "    if a:\n        c", "if a:\n    c\n"},
		"trailing spaces":           {"a  \r\nb\r\n", "a\nb", "a\nc", "a  \r\nc\r\n"},
		"curly quotes":              {"“x”\nit’s — “old” here\n‘y’\n", `it's - "old" here`, `it's - "new" here`, "“x”\nit’s — “new” here\n‘y’\n"},
		"exact beats loose":         {"it’s\nit's\n", "it's", "it is", "it’s\nit is\n"},
		"replacement is literal":    {"a", "a", `$1\0&`, `$1\0&`},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.put("f", c.file)
			b.says(b.edit("f", c.old, c.fresh), "Edited f")
			b.holds("f", c.want)
		})
	}
}

func TestRefusedEditsChangeNothing(t *testing.T) {
	for name, c := range map[string]struct{ file, old, fresh, says string }{
		"an accent, by a guess":         {"caf\xe9\nx\n", "x", "é", "encoding"},
		"half of a Shift-JIS character": {"\x95\x5c\n", `\`, `\\`, "encoding"},
		"an accent in old_string":       {"caf\xe9 = 1\n", "café = 1", "café = 2", "with its encoding"},
		"a stray byte as it is shown":   {"caf\xe9 = 1\n", "caf\ufffd = 1", "caf\ufffd = 2", "with its encoding"},
		"the same twice":                {"alpha\n", "alpha", "alpha", "Call edit_file again"},
		"twice":                         {"a\nb\na\n", "a", "c", "2 times (line 1, 3)"},
		"overlapping":                   {"aaa", "aa", "b", "2 times"},
		"loosely twice":                 {"\ta\n\tb\n\t\ta\n\t\tb\n", "a\nb", "c", "2 times"},
		"another structure":             {"if a:\n    b\nc\n", "if a:\n    b\n    c", "if a:\n    d\n    c", "3\tc"},
		"a miss":                        {"one\ntwo\nthree\ntotal := sum(price, tax)\nfour\n", "total = sum(prices, tax)", "x", "4\ttotal := sum(price, tax)"},
		"line numbers":                  {"alpha\n", "1\talpha", "beta", "Leave out the line numbers"},
		"binary":                        {"a\x00\x01b", "a", "b", "binary"},
		"broken UTF-16":                 {"\xff\xfea\x00\x00\xd8", "a", "b", "not valid utf-16"},
		"nothing to find":               {"a", "", "b", "old_string is empty"},
		"an elision":                    {"f() {\n" + strings.Repeat("work()\n", 9) + "}", strings.Repeat("work()\n", 9), "// ... existing code ...\n", "stands in"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.put("f", c.file)
			b.says(b.edit("f", c.old, c.fresh), "error", c.says)
			b.holds("f", c.file)
		})
	}
}

func TestReplaceAllIsAllOrNothing(t *testing.T) {
	b := newBench(t)
	b.put("f", "a\r\nb a\n")
	b.says(b.call("edit_file", "path", "f", "old_string", "a", "new_string", "x\ny", "replace_all", true), "2 replacements")
	b.holds("f", "x\r\ny\r\nb x\ny\n")

	const second = "\ta\n\tb\n\t\ta\n\tb\n" // the second place has another structure
	b.put("g", second)
	b.says(b.call("edit_file", "path", "g", "old_string", "  a\n  b", "new_string", "  c", "replace_all", true), "error")
	b.holds("g", second)
}

func TestAnEditIsTheSameWhateverTheLineEnds(t *testing.T) {
	text := func(least int) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.RuneFrom([]rune("abcé \n\n")), least, 30, -1)
	}
	rapid.Check(t, func(t *rapid.T) {
		head, old, tail, fresh := text(0).Draw(t, "head"), text(1).Draw(t, "old"), text(0).Draw(t, "tail"), text(0).Draw(t, "new")
		file := "\n" + head + old + tail
		if old == fresh || strings.Index(file, old) != strings.LastIndex(file, old) {
			t.Skip()
		}
		for _, end := range []string{"\n", "\r\n"} {
			got, _, err := replace(strings.ReplaceAll(file, "\n", end), old, fresh, false)
			if want := strings.ReplaceAll("\n"+head+fresh+tail, "\n", end); got != want {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
	})
}

func FuzzReplace(f *testing.F) {
	f.Add("a\r\n\t“b”\n", "a\n  \"b\"", "c")
	f.Add("\ta\n\n\tb", "a\n\nb\n", "")
	f.Fuzz(func(t *testing.T, text, old, fresh string) {
		if old == "" {
			return
		}
		after, _, err := replace("<\n"+text+"\n>", old, fresh, true)
		if err == nil && !strings.ContainsAny(old, "<>") && (after[0] != '<' || after[len(after)-1] != '>') {
			t.Fatalf("text outside the match changed: %q", after)
		}
	})
}

func TestEditThroughLinksKeepsThemAndTheMode(t *testing.T) {
	b := newBench(t)
	b.put("real/run.sh", "echo a\n")
	b.must(os.Chmod(b.path("real/run.sh"), 0o755))
	b.must(os.Mkdir(b.path("real/bin"), 0o755))
	b.must(os.Symlink("../run.sh", b.path("real/bin/run")))
	b.must(os.Symlink("real/bin", b.path("bin")))
	plan, err := b.plan("edit_file", "path", "bin/run", "old_string", "a", "new_string", "b")
	b.must(err)
	if want := (policy.Action{Kind: policy.Write, Target: b.path("real/run.sh")}); len(plan.Actions) != 1 || plan.Actions[0] != want {
		t.Errorf("the policy is asked about %v", plan.Actions)
	}
	b.equal(plan.Diff, "--- a/real/run.sh\n+++ b/real/run.sh\n@@ -1 +1 @@\n-echo a\n+echo b\n")
	b.holds("real/run.sh", "echo a\n")
	run(plan)
	b.holds("real/run.sh", "echo b\n")
	link, _ := os.Readlink(b.path("bin/run"))
	if info, _ := os.Stat(b.path("real/run.sh")); info.Mode() != 0o755 || link != "../run.sh" {
		t.Errorf("mode %v, link %q", info.Mode(), link)
	}
}

func TestTwoEditsPlannedTogetherBothLand(t *testing.T) {
	b := newBench(t)
	b.put("f", "a\nb\n")
	b.must(os.Symlink("f", b.path("alias")))
	b.call("read_file", "path", "f")
	first, _ := b.plan("edit_file", "path", "f", "old_string", "a", "new_string", "A")
	second, _ := b.plan("edit_file", "path", "alias", "old_string", "b", "new_string", "B")
	done := make(chan string)
	go func() { done <- run(first) }()
	b.says(run(second), "Edited")
	b.says(<-done, "Edited")
	b.holds("f", "A\nB\n")
}

func TestStalenessGoesByContent(t *testing.T) {
	b := newBench(t)
	b.put("f", "one\n")
	b.says(b.call("write_file", "path", "f", "content", "x"), "have not read it")
	b.says(b.edit("f", "one", "two"), "Edited")
	b.says(b.call("write_file", "path", "f", "content", "x"), "have not read it")

	b.call("read_file", "path", "f")
	b.must(os.Remove(b.path("f")))
	b.put("f", "two\n") // an editor saves the same bytes
	b.says(b.call("write_file", "path", "f", "content", "three\n"), "Wrote")

	planned, _ := b.plan("write_file", "path", "f", "content", "x")
	created, _ := b.plan("write_file", "path", "new", "content", "x")
	deleted, _ := b.plan("delete_file", "path", "f")
	b.put("f", "three, says the user\n")
	b.put("new", "the user's")
	for _, got := range []string{run(planned), run(deleted), b.edit("f", "three\n", "x"), b.call("delete_file", "path", "f")} {
		b.says(got, "has changed since you read it")
	}
	b.says(run(created), "have not read it")
	b.holds("f", "three, says the user\n")
	b.holds("new", "the user's")
}

func TestWrite(t *testing.T) {
	b := newBench(t)
	b.equal(b.call("write_file", "path", "a/b/c.txt", "content", "x\r\ny\n"), "Created a/b/c.txt (2 lines).")
	b.holds("a/b/c.txt", "x\r\ny\n")
	b.put("win", "\ufeffa\r\nb\r\n")
	b.call("read_file", "path", "win")
	b.call("write_file", "path", "win", "content", "a\nc\nd\n")
	b.holds("win", "\ufeffa\r\nc\r\nd\r\n")
	b.put("run.sh", "#!/bin/sh\r\necho\r\n")
	b.call("read_file", "path", "run.sh")
	b.says(b.call("write_file", "path", "run.sh", "content", "#!/bin/sh\necho\n"), "now LF")
	b.holds("run.sh", "#!/bin/sh\necho\n")
	b.call("write_file", "path", "run.sh", "content", "#!/bin/sh\r\necho\r\n")
	b.holds("run.sh", "#!/bin/sh\r\necho\r\n")
	b.says(b.call("write_file", "path", "a", "content", "x"), "is a folder")
	b.says(b.call("write_file", "path", "d/", "content", "x"), "names a folder")
	b.says(b.call("write_file", "path", "win/x", "content", "x"), "not a directory")
}

func TestElisions(t *testing.T) {
	before := strings.Repeat("real code\n", 20)
	for line, refused := range map[string]bool{
		"// ... existing code ...":                true,
		"# ... rest of the file unchanged":        true,
		"/* rest of the code remains the same */": true,
		"<!-- existing content here -->":          true,
		"    // Rest of the file":                 true,
		"... (remaining methods unchanged)":       true,
		"{/* ... other fields ... */}":            true,
		"// details omitted for brevity":          true,
		"// Keep existing files if they match.":   false,
		"f(...other)":                             false,
		"  ...other,":                             false,
		"  ...existing.items,":                    false,
		"    ...":                                 false,
		"# Remaining work":                        false,
		"// The other tests cover this.":          false,
	} {
		if got := checkElision(before, line+"\n") != nil; got != refused {
			t.Errorf("%q: refused is %v", line, got)
		}
		if checkElision(before, before+line) != nil || checkElision(before+line, line) != nil {
			t.Errorf("%q is refused although it replaces nothing", line)
		}
	}
}

func TestAMaskIsNeverWritten(t *testing.T) {
	b := newBench(t)
	content := "key: " + token + "\nport: 1\n"
	b.put("f", content)
	b.call("read_file", "path", "f")
	masked := b.masker.Mask(content)
	b.says(b.call("write_file", "path", "f", "content", masked), "mask")
	b.says(b.edit("f", "port: 1", masked), "mask")
	b.says(b.edit("f", masked, "port: 2"), "match only the text beside it")
	b.holds("f", content)
}

func TestNothingIsQuotedBeforeThePolicyHasJudged(t *testing.T) {
	b := newBench(t)
	b.put(".env", "PASSWORD=hunter\n")
	b.put("plain", "PASSWORD=hunter\n")
	for _, c := range [][]any{
		{"edit_file", "path", ".env", "old_string", "PASSWORD", "new_string", "x"},
		{"edit_file", "path", "plain", "old_string", "PASSWORD=?", "new_string", "x"},
		{"write_file", "path", ".env", "content", "x"},
	} {
		plan, err := b.plan(c[0].(string), c[1:]...)
		if err != nil || plan.Diff != "" || plan.Actions[len(plan.Actions)-1].Kind != policy.Read {
			t.Errorf("%v: %+v, %v", c, plan, err)
		}
	}
	if plan, _ := b.plan("delete_file", "path", ".env"); plan.Diff != "" {
		t.Errorf("a deletion shows %q", plan.Diff)
	}
}

func TestDelete(t *testing.T) {
	b := newBench(t)
	b.put("d/f", "x\n")
	b.must(os.Symlink("d/f", b.path("link")))
	b.equal(b.call("delete_file", "path", "link"), "Deleted link.")
	b.holds("d/f", "x\n")
	b.says(b.call("delete_file", "path", "d"), "error", "folder")
	plan, _ := b.plan("delete_file", "path", "d/f")
	b.says(plan.Diff, "+++ /dev/null", "-x")
	run(plan)
	b.says(b.call("delete_file", "path", "d/f"), "does not exist")
	b.says(b.call("delete_file", "path", "*.tmp"), "is no pattern")
	b.equal(b.call("delete_file", "path", "d"), "Deleted d.")
	b.says(b.call("delete_file", "path", "."), "error")
}
