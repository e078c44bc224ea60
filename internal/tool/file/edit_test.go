package file

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"chela/internal/format/text"
)

func pairs(texts ...string) (edits []map[string]string) {
	for i := 0; i < len(texts); i += 2 {
		edits = append(edits, map[string]string{"old_string": texts[i], "new_string": texts[i+1]})
	}
	return edits
}

func TestSeveralEditsApplyInOrder(t *testing.T) {
	b := newBench(t)
	b.put("f", "a\nb\n")
	b.says(b.call("edit_file", "path", "f", "old_string", "", "new_string", "", "edits", pairs("a", "c", "c\nb", "c\nd")), "Edited f")
	b.holds("f", "c\nd\n")
}

func TestSeveralEditsAreAllOrNothing(t *testing.T) {
	b := newBench(t)
	b.put("f", "a\nb\n")
	b.says(b.call("edit_file", "path", "f", "edits", pairs("a", "c", "z", "d")), "edit 2 of 2 failed, so none was made")
	b.holds("f", "a\nb\n")
}

func TestAMissingNewStringDeletesNothing(t *testing.T) {
	b := newBench(t)
	b.put("f", "a\n")
	b.says(b.call("edit_file", "path", "f", "old_string", "a"), `"new_string" is missing`)
	b.holds("f", "a\n")
}

func TestAnExactEditAppliesToAFileThatHasChanged(t *testing.T) {
	b := newBench(t)
	b.put("f", "a\nb\n")
	b.call("read_file", "path", "f")
	b.put("f", "a\nb\nthe user's\n")
	b.says(b.edit("f", "b\n", "c\n"), "Edited", "had changed since you read it")
	b.says(b.call("write_file", "path", "f", "content", "a\nc\n"), "has changed since you read it")
	b.says(b.edit("f", "  a", "  x"), "has changed since you read it")
	b.holds("f", "a\nc\nthe user's\n")
}

func TestAFailedEditSaysWhatToCallNext(t *testing.T) {
	b := newBench(t)
	b.put("lib/cart.py", "total = 1\n")
	b.put("lib/.env", "")
	b.says(b.edit("lib/cart.py", "", "x"), "Call edit_file again", "ends in:\ntotal = 1")
	b.says(b.edit("lib/cart.py", "total = 2", "total = 2"), "Call edit_file again", "1\ttotal = 1")
	b.equal(b.edit("lib", "a", "b"), "error: lib is a folder. Call again with one file as path, such as lib/cart.py")
	b.says(b.edit("/cart.py", "a", "b"), "call write_file")
	b.says(b.edit("src/cart.py", "a", "b"), "did you mean lib/cart.py? Call again")
	b.says(b.edit("path/to/file", "a", "b"), "Call again with a path that does, such as lib/.")
}

const shiftJIS = "// \x95\x5c\x8e\xa6\npath = \"a\\b\"\n"

func TestReadNamesTheEncodingThatItAssumed(t *testing.T) {
	b := newBench(t)
	b.put("a.c", shiftJIS)
	b.put("a.csv", "Ren\xe9e;1\n")
	b.says(b.call("read_file", "path", "a.c"), text.AssumedNote)
	b.says(b.call("read_file", "path", "a.csv"), "Renée", text.AssumedNote)
	b.put("wide.csv", "a\x00;\x001\x00")
	b.says(b.call("read_file", "path", "wide.csv"), "error", "utf-16le")
	b.says(b.call("read_file", "path", "wide.csv", "encoding", "utf-16le"), "1\ta;1")
}

func TestEveryToolTakesAnEncoding(t *testing.T) {
	b := newBench(t)
	b.put("a.c", shiftJIS)
	b.put("a.csv", shiftJIS)
	b.equal(b.call("read_file", "path", "a.c", "encoding", "Shift_JIS"), "1\t// 表示\n2\tpath = \"a\\b\"\n[2 lines in all]")
	b.says(b.call("read_file", "path", "a.csv", "encoding", "sjis"), "表示")
	b.equal(b.call("grep", "pattern", "表", "glob", "*.c", "encoding", "sjis"), "a.c:1:// 表示")
	b.call("edit_file", "path", "a.c", "old_string", `\`, "new_string", "/", "replace_all", true, "encoding", "shift_jis")
	b.holds("a.c", "// \x95\x5c\x8e\xa6\npath = \"a/b\"\n")
	b.call("write_file", "path", "new", "content", "表", "encoding", "shift_jis")
	b.holds("new", "\x95\x5c")
	b.says(b.call("write_file", "path", "other", "content", "漢", "encoding", "latin1"), "cannot hold '漢'")
	b.says(b.call("read_file", "path", "a.c", "encoding", "klingon"), "no known encoding")
}

func TestAnEditThatDependsOnAGuessAsksForTheEncoding(t *testing.T) {
	b := newBench(t)
	b.put("a.c", shiftJIS)
	b.says(b.call("edit_file", "path", "a.c", "old_string", `\`, "new_string", "/", "replace_all", true), "error", "with its encoding")
	b.holds("a.c", shiftJIS)
}

func TestAnEditAllocatesInProportionToTheFileNotToItsLines(t *testing.T) {
	const size = 8 << 20
	b := newBench(t)
	for _, edit := range [][2]string{{"end", "END"}, {"  end  ", "END"}, {"absent", "x"}, {"x", "y"}} {
		b.put("f", strings.Repeat("x\r\n", size/3)+"end\r\n")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		b.call("edit_file", "path", "f", "old_string", edit[0], "new_string", edit[1], "replace_all", true)
		runtime.ReadMemStats(&after)
		if times := (after.TotalAlloc - before.TotalAlloc) / size; times > 20 {
			t.Errorf("replacing %q allocated %d times the file in all; want at most 20", edit[0], times)
		}
	}
}

func TestCRAloneEndsLines(t *testing.T) {
	b := newBench(t)
	b.put("old.txt", "one\rtwo\rthree\r")
	b.equal(b.call("read_file", "path", "old.txt"), "1\tone\n2\ttwo\n3\tthree\n[3 lines in all]")
	b.equal(b.call("grep", "pattern", "^two$"), "old.txt:2:two")
}

func TestAFileOver32MiBIsLeftToACommand(t *testing.T) {
	b := newBench(t)
	b.put("big", "old")
	b.must(os.Truncate(b.path("big"), 32<<20+1))
	b.says(b.edit("big", "old", "new"), "error", "larger than 32 MiB")
	b.says(b.call("write_file", "path", "big", "content", "new"), "error", "larger than 32 MiB")
}
