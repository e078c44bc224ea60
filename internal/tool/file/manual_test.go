package file

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestALinkThatAppearsAfterTheJudgementFailsTheCall(t *testing.T) {
	for _, call := range [][]any{
		{"read_file", "path", "d/f"},
		{"grep", "pattern", "text", "path", "d/f"},
		{"edit_file", "path", "d/f", "old_string", "text", "new_string", "new"},
		{"write_file", "path", "d/new", "content", "new"},
		{"delete_file", "path", "d/f"},
	} {
		b := newBench(t)
		b.put("d/f", "text")
		b.put("elsewhere/f", "text")
		plan, err := b.plan(call[0].(string), call[1:]...)
		b.must(err)
		b.must(os.RemoveAll(b.path("d")))
		b.must(os.Symlink("elsewhere", b.path("d")))
		if got := run(plan); !strings.HasPrefix(got, "error") {
			t.Errorf("%s gave %q, want an error", call[0], got)
		}
		b.equal(b.call("grep", "pattern", "."), "elsewhere/f:1:text")
	}
}

func TestAPathMayStartAtTheHomeOrSpellAnAccentEitherWay(t *testing.T) {
	b := newBench(t)
	b.put("cafe\u0301", "decomposed")
	b.put("th\u00e9", "composed")
	b.must(os.WriteFile(b.home+"/note", []byte("at home"), 0o600))
	for path, want := range map[string]string{"caf\u00e9": "1\tdecomposed", "the\u0301": "1\tcomposed", "~/note": "1\tat home"} {
		b.says(b.call("read_file", "path", path), want)
	}
}

func TestAHardLinkedFileIsRewrittenInPlace(t *testing.T) {
	b := newBench(t)
	b.put("f", "old\u00a0text")
	b.must(os.Link(b.path("f"), b.path("twin")))
	b.edit("f", "old text", "new text")
	b.holds("twin", "new\u00a0text")
}

func TestAMovedFileKeepsItsMode(t *testing.T) {
	b := newBench(t)
	b.put("run", "true")
	b.must(os.Chmod(b.path("run"), 0o750))
	want := modeOf(b.path("run"))
	b.call("move_file", "path", "run", "destination", "go")
	if got := modeOf(b.path("go")); got != want {
		t.Errorf("its mode is %v, want %v", got, want)
	}
}

func TestANotebookIsPagedByCellsAndItsOutputIsCut(t *testing.T) {
	b := newBench(t)
	long := strings.Replace(secondCell, "<Figure>", strings.Repeat("§", 5000), 1)
	b.put("n.ipynb", book(firstCell, long, firstCell))
	got := b.call("read_file", "path", "n.ipynb", "offset", 2, "limit", 1)
	b.says(got, "cell 2, code", "offset=3")
	if shown := strings.Count(got, "§") * len("§"); shown < 3900 || shown > 4000 || strings.Contains(got, "Café") {
		t.Errorf("%d bytes of output; want up to 4000, and no other cell", shown)
	}
}

func TestReadsAndSearchesStopAtTheirLimits(t *testing.T) {
	b := newBench(t)
	b.put("line", strings.Repeat("%", 20_000))
	b.put("tall", strings.Repeat("%\n", 100)+"needle\n"+strings.Repeat("%\n", 100))
	b.put("broad", strings.Repeat("%", 1000)+"needle"+strings.Repeat("%", 1000))
	b.put("heavy", strings.Repeat(strings.Repeat("%", 390)+"\n", 150))
	for i := range 201 {
		b.put(fmt.Sprintf("many/%%%d", i), "needle")
	}
	for _, c := range []struct {
		call        []any
		least, most int
	}{
		{[]any{"read_file", "path", "line"}, 16_000, 16_000},
		{[]any{"grep", "pattern", "needle", "path", "tall", "context", 80}, 100, 100},
		{[]any{"grep", "pattern", "needle", "path", "broad"}, 390, 400},
		{[]any{"grep", "pattern", ".", "path", "heavy"}, 38_000, 40_000},
		{[]any{"grep", "pattern", "needle", "path", "many", "files_only", true}, 200, 200},
	} {
		if got := strings.Count(b.call(c.call[0].(string), c.call[1:]...), "%"); got < c.least || got > c.most {
			t.Errorf("%v shows %d, want from %d to %d", c.call, got, c.least, c.most)
		}
	}
}

func TestSearchesTakeTrackedFilesAndNamedFoldersButFollowNoLink(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	b := newBench(t)
	b.put(".gitignore", "*.log\nout/\n")
	for _, name := range []string{"a.log", "b.log", "out/c.txt"} {
		b.put(name, "needle")
	}
	b.must(os.Symlink("out", b.path("link")))
	track := exec.Command("sh", "-ec", "git init -q; git add -f a.log")
	track.Dir = b.dir
	track.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.home}
	b.must(track.Run())
	b.equal(b.call("grep", "pattern", "needle"), "a.log:1:needle")
	b.equal(b.call("glob", "pattern", "?.{log,txt}"), "a.log")
	b.equal(b.call("grep", "pattern", "needle", "path", "out"), "out/c.txt:1:needle")
	b.equal(b.call("glob", "pattern", "?.txt", "path", "out"), "out/c.txt")
}
