package file

import (
	"os"
	"testing"
)

func (b *bench) patch(body string) string {
	return b.call("apply_patch", "patch", "*** Begin Patch\n"+body+"\n*** End Patch\n")
}

func TestAPatchKeepsEveryOtherByte(t *testing.T) {
	for name, c := range map[string]struct{ file, hunks, want string }{
		"mixed line ends":        {"\ufeffa\r\nb\nc\r\n", "@@\n a\n-b\n+x\n c\n+d", "\ufeffa\r\nx\nc\r\nd\r\n"},
		"no final newline":       {"a\nb", "@@\n-b\n+c\n+d", "a\nc\nd"},
		"an addition at the end": {"a", "@@\n+b", "a\nb"},
		"an anchor":              {"def a():\n  x\ndef b():\n  x\n", "@@ def b():\n-  x\n+  y", "def a():\n  x\ndef b():\n  y\n"},
		"an anchor, repeated":    {"def a():\n  x\n  y\n", "@@ def a():\n def a():\n-  x\n@@ def a():\n-  y\n+  z", "def a():\n  z\n"},
		"two places in order":    {"x\n-\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n-\n2\n"},
		"the end of the file":    {"x\ny\nx\n", "@@\n-x\n+z\n*** End of File", "x\ny\nz\n"},
		"a bare empty line":      {"a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+c\n", "a\n\nc\n"},
		"loose context":          {"it’s  \nb\n", " it's\n-b\n+c", "it’s  \nc\n"},
		"spaces for tabs":        {"f {\n\ta\n}\n", " f {\n     a\n+    b\n }", "f {\n\ta\n\tb\n}\n"},
		"Latin-1":                {"caf\xe9\nb\n", "-b\n+c", "caf\xe9\nc\n"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.put("f", c.file)
			b.equal(b.patch("*** Update File: f\n"+c.hunks), "Edited f.")
			b.holds("f", c.want)
		})
	}
}

func TestAPatchAddsMovesAndDeletes(t *testing.T) {
	b := newBench(t)
	b.put("run.sh", "a\n")
	b.put("old", "x\n")
	b.put("again", "x\n")
	b.must(os.Chmod(b.path("run.sh"), 0o755))
	b.call("read_file", "path", "again")
	b.says(b.patch("*** Add File: d/new\n+n\n+\n*** Update File: run.sh\n*** Move to: bin/run\n@@\n-a\n+b\n*** Delete File: old\n"+
		"*** Delete File: again\n*** Add File: again\n+y"), "Created d/new", "Moved run.sh to bin/run", "Deleted old")
	b.holds("d/new", "n\n\n")
	b.holds("bin/run", "b\n")
	b.holds("again", "y\n")
	if modeOf(b.path("bin/run")) != 0o755 || modeOf(b.path("run.sh")) != 0 || modeOf(b.path("old")) != 0 {
		t.Error("want the moved file to keep its mode, and the old names gone")
	}
}

func TestARefusedPatchChangesNoFile(t *testing.T) {
	for second, says := range map[string]string{
		"*** Add File: g\n+new":                      "g already exists",
		"*** Update File: g\n-absent\n+y":            "hunk 1 are not in g",
		"*** Update File: g\n-x\n+y":                 "at line 1 and at line 2",
		"*** Update File: g\n@@ nowhere\n-x\n+y":     "the @@ line of hunk 1",
		"*** Update File: g\n*** Move to: f":         "f already exists",
		"*** Update File: g\nx":                      "must start with a space",
		"*** Delete File: absent":                    "does not exist",
		"*** Add File: d\n+x\n*** Add File: d/e\n+y": "not a directory",
	} {
		b := newBench(t)
		b.put("f", "a\n")
		b.put("g", "x\nx\n")
		b.says(b.patch("*** Update File: f\n-a\n+b\n"+second), "error", says)
		b.holds("f", "a\n")
		b.equal(b.call("read_file", "path", "."), "f\ng")
	}
}

func TestAPatchThatIsCutShortIsRefused(t *testing.T) {
	b := newBench(t)
	b.says(b.call("apply_patch", "patch", "*** Begin Patch\n*** Add File: f\n+a"), "cut short")
}

func FuzzPatchNeverCrashes(f *testing.F) {
	f.Add("a\r\n\tb", "@@ a\n-  b\n+c\n@@\n*** End of File")
	f.Fuzz(func(t *testing.T, content, hunks string) {
		sections, err := parsePatch("*** Begin Patch\n*** Update File: f\n" + hunks + "\n*** End Patch")
		if err != nil || len(sections) > 1 || sections[0].moveTo != "" {
			return
		}
		b := newBench(t)
		b.put("f", content)
		if got := b.patch("*** Update File: f\n" + hunks); got[:5] == "error" {
			b.holds("f", content)
		}
	})
}
