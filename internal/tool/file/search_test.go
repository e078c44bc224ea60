package file

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/system/config"
	"chela/internal/tool"
)

func project(t *testing.T) *bench {
	b := newBench(t)
	for _, name := range []string{"a.go", "src/b.go", "src/deep/c.ts", ".github/ci.yml", "out/gen.go", ".env", "secrets/key.go", ".git/config"} {
		b.put(name, "one\nneedle\nthree\n")
	}
	b.put(".gitignore", "out/\n")
	b.put("blob", "needle\x00\x01")
	b.must(os.Symlink(".env", b.path("link.txt")))
	return b
}

func TestGlob(t *testing.T) {
	b := project(t)
	for pattern, want := range map[string]string{
		"*.go":           "a.go\nsrc/b.go",
		"**/*.{ts,yml}":  ".github/ci.yml\nsrc/deep/c.ts",
		"./*.go":         "a.go",
		"src/*":          "src/b.go\nsrc/deep/",
		"src/**":         "src/b.go\nsrc/deep/\nsrc/deep/c.ts",
		"*/deep/*.ts":    "src/deep/c.ts",
		"**/deep/":       "src/deep/",
		"src/b.go":       "src/b.go",
		"out/*.go":       "out/gen.go",
		b.dir + "/s*/b*": "src/b.go",
		"*.env":          "No files match. " + ignoredHint,
		"~/nope/*":       "error: " + b.home + "/nope does not exist.",
		"[":              `error: "[" is not a valid glob: look for an unclosed [ or {`,
	} {
		b.equal(b.call("glob", "pattern", pattern), want)
	}
	b.equal(b.call("glob", "pattern", "deep/*", "path", "src"), "src/deep/c.ts")
	if plan, _ := b.plan("glob", "pattern", "../../*"); strings.HasPrefix(plan.Actions[0].Target, b.dir) {
		t.Errorf("the policy is asked only about %s", plan.Actions[0].Target)
	}
}

func TestGrep(t *testing.T) {
	b := project(t)
	b.equal(b.call("grep", "pattern", "needle"), ".github/ci.yml:2:needle\na.go:2:needle\nsrc/b.go:2:needle\nsrc/deep/c.ts:2:needle")
	b.equal(b.call("grep", "pattern", "(?i)NEEDLE", "glob", "*.go", "context", 1),
		"a.go-1-one\na.go:2:needle\na.go-3-three\n--\nsrc/b.go-1-one\nsrc/b.go:2:needle\nsrc/b.go-3-three")
	b.equal(b.call("grep", "pattern", "needle", "path", "src", "glob", "!*.go"), "src/deep/c.ts:2:needle")
	b.equal(b.call("grep", "pattern", "needle", "path", "src", "glob", "src/*.go"), "src/b.go:2:needle")
	b.equal(b.call("grep", "pattern", "needle", "path", "out/gen.go"), "out/gen.go:2:needle")
	b.says(b.call("grep", "pattern", "needle", "path", "blob"), "binary")
	b.says(b.call("grep", "pattern", "f("), "missing closing )")
	b.says(b.call("grep", "pattern", `one\nneedle`), "within one line")
	for _, content := range []string{"\ufeffcafé\r\n", "\xff\xfec\x00a\x00f\x00\xe9\x00\r\x00\n\x00", "caf\xe9\r\n"} {
		b.put("saved", content)
		b.says(b.call("grep", "pattern", "^café$"), "saved:1:café")
	}
}

func TestSearchesAreBounded(t *testing.T) {
	b := newBench(t)
	filler := strings.Repeat("é", 1<<19)
	b.put("long", filler+"NEEDLE"+strings.Repeat("x", 240)+token+filler+"\n")
	b.put("longer", strings.Repeat("x", maxHeld-3)+"HAY"+"STACK"+filler+"\nHAYSTACK\n")
	b.put("many", strings.Repeat("match\n", 2_000_000))
	if got := b.call("grep", "pattern", "NEEDLE"); len(got) > 2*maxShown || !strings.Contains(got, "éNEEDLEx") || strings.Contains(got, token[:8]) {
		t.Errorf("got %q", got)
	}
	b.says(b.call("grep", "pattern", "HAYSTACK"), "longer:1:…", "xHAYSTACKé", "\nlonger:2:HAYSTACK")
	b.says(b.call("grep", "pattern", "match"), "many:200:match\n[the first 200 matches")

	for i := range 1200 {
		b.put(fmt.Sprintf("d%d/f%04d.txt", i/400, i), "hit\n")
	}
	b.says(b.call("grep", "pattern", "hit", "glob", "*.txt"), "d0/f0000.txt:1:hit\n", "d0/f0199.txt:1:hit\n[the first 200")
	b.says(b.call("glob", "pattern", "*.txt"), "d0/f0000.txt\n", "d1/f0499.txt\n[the first 500 of 1200")
}

// plainGrep is the definition that the fast paths must agree with.
func plainGrep(re *regexp.Regexp, text string, around int) (hits []hit) {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, string(withoutEnd([]byte(line))))
	}
	shown := make([]bool, len(lines))
	for i, line := range lines {
		for j := max(0, i-around); j <= min(len(lines)-1, i+around) && re.MatchString(line); j++ {
			shown[j] = true
		}
	}
	for i, line := range lines {
		if shown[i] {
			hits = append(hits, hit{i + 1, line, re.MatchString(line)})
		}
	}
	return hits
}

func agrees(t rapid.TB, pattern, text string, around int) {
	m, err := compileRegexp(pattern)
	if err != nil {
		return
	}
	want := plainGrep(m.exact, text, around)
	// A tiny buffer puts a chunk's end in every position.
	s := &scanner{ctx: context.Background(), matcher: m, around: around, enough: maxMatches, buf: make([]byte, 16)}
	if got, err := s.scan("", strings.NewReader(text)); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got  %v, %v\nwant %v", got, err, want)
	}
}

func TestGrepAgreesWithALineByLineSearch(t *testing.T) {
	joined := func(most int, pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, most), func(s []string) string { return strings.Join(s, "") })
	}
	patterns := joined(5, "ab", "b", "Ab", "é", "(?i)", "^", "$", ".", `\s`, `\b`, "[^a]", "|", "*", "+", "?", "(ab|ba)", `\w{2}`, `\z`)
	texts := joined(120, "ab", "AB", "ba", "é", "É", " ", "\n", "\n", "\r\n")
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			agrees(t, patterns.Draw(t, "pattern"), texts.Draw(t, "text"), rapid.IntRange(0, 3).Draw(t, "context"))
		}
	})
}

// BenchmarkSearch runs beside rg and fd, on $CHELA_BENCH_TREE or else Go's own source.
func BenchmarkSearch(t *testing.B) {
	root, _ := exec.Command("go", "env", "GOROOT").Output()
	dir, home := cmp.Or(os.Getenv("CHELA_BENCH_TREE"), strings.TrimSpace(string(root))), t.TempDir()
	rules, err := policy.Load(config.Places{Home: config.Home(home + "/.chela"), UserHome: home, Workspace: dir, Root: dir}, nil, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	b := benchIn(t, dir, rules.Hidden)
	b.call("grep", "pattern", "NothingMatchesThis") // so that the first pattern does not pay for a cold disk
	beside := func(name, tool, pattern string, peer ...string) {
		t.Run(name+"/chela", func(t *testing.B) {
			for t.Loop() {
				if got := b.call(tool, "pattern", pattern); strings.HasPrefix(got, "error") || strings.Contains(got, "there are more") {
					t.Fatal("the search did not cover the tree")
				}
			}
		})
		t.Run(name+"/"+peer[0], func(t *testing.B) {
			if _, err := exec.LookPath(peer[0]); err != nil {
				t.Skip(err)
			}
			for t.Loop() {
				_, _ = exec.Command(peer[0], append(peer[1:], "--hidden", pattern, b.dir)...).Output() // 1 is no match
			}
		})
	}
	beside("glob", "glob", "*_windows.go", "fdfind", "--glob")
	for name, pattern := range map[string]string{
		"literal": "ErrNoSuchThing", "common": "return the answer", "any case": "(?i)teapot brewing", "either": "Zanzibar|Quixotic|frobnicated",
		"function": `func \w+Teapot\(`, "no literal": `\b[A-Z]{7}\d{9}[a-z]{3}\b`,
	} {
		beside(name, "grep", pattern, "rg", "-n")
	}
}

func TestGlobFindsFoldersWithBracketsInTheirNames(t *testing.T) {
	b := newBench(t)
	for _, name := range []string{"app/[id]/page.tsx", "app/d/page.tsx", "app/[[...all]]/page.jsx", "app/x/page.tsx"} {
		b.put(name, "")
	}
	b.equal(b.call("glob", "pattern", "app/[id]/*.tsx"), "app/[id]/page.tsx\napp/d/page.tsx")
	b.equal(b.call("glob", "pattern", "**/[[...all]]/*.[jt]sx"), "app/[[...all]]/page.jsx")
}

func TestGlobFindsANameInEitherUnicodeForm(t *testing.T) {
	b := newBench(t)
	b.put("cafe\u0301.txt", "")
	b.equal(b.call("glob", "pattern", "*f\u00e9.txt"), "cafe\u0301.txt")
}

func TestGrepListsFilesOnly(t *testing.T) {
	b := project(t)
	b.equal(b.call("grep", "pattern", "e", "glob", "*.go", "files_only", true, "context", 2), "a.go\nsrc/b.go")
}

func TestGrepSearchesASourceWithOneNUL(t *testing.T) {
	b := newBench(t)
	b.put("a.js", "const sep = '\x00'\nneedle\n")
	b.equal(b.call("grep", "pattern", "needle"), "a.js:2:needle")
}

func TestGrepNamesWhatItDidNotSearch(t *testing.T) {
	b := newBench(t)
	b.put("book.xlsx", "PK\x03\x04")
	b.put("program", "\x00\x01needle")
	b.says(b.call("grep", "pattern", "needle"), "No matches", "Not searched: book.xlsx", "as binary: program")
	b.put("bill.eml", "Content-Transfer-Encoding: base64\n\nbmVlZGxl\n")
	b.says(b.call("grep", "pattern", "needle"), "may miss words: bill.eml")
}

func TestGrepSearchesADocumentThatIsNamed(t *testing.T) {
	b := newBench(t)
	var packed strings.Builder
	archive := zip.NewWriter(&packed)
	links, err := archive.Create("_rels/.rels")
	b.must(err)
	_, err = links.Write([]byte(`<r><Relationship Id="a" Type="x/officeDocument" Target="/word/document.xml"/></r>`))
	b.must(err)
	part, err := archive.Create("word/document.xml")
	b.must(err)
	_, err = part.Write([]byte(`<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>a needle</w:t></w:r></w:p></w:body></w:document>`))
	b.must(err)
	b.must(archive.Close())
	b.put("letter.docx", packed.String())
	b.equal(b.call("grep", "pattern", "needle", "path", "letter.docx"), "letter.docx:1:a needle")
	plan, _ := b.plan("grep", "pattern", "needle", "path", "letter.docx")
	if result, err := plan.Run(t.Context(), tool.Unattended(protocol.ReadOnly)); !result.Untrusted {
		t.Errorf("got %+v, %v; want a document's text marked as untrusted", result, err)
	}
}
