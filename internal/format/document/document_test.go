package document

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"chela/internal/format/text"
)

func TestMain(m *testing.M) {
	RunHelper()
	_ = flag.Set("rapid.seed", "1")
	info, _ := debug.ReadBuildInfo()
	if reader().helper == "" && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir, err := os.MkdirTemp("", "chela-helper-")
		if err == nil {
			defer os.RemoveAll(dir)
			err = buildHelper(dir)
		}
		if err != nil {
			panic(err)
		}
	}
	m.Run()
}

// reader shares PDFium's compiled code with the other packages' tests.
func reader() Reader {
	r := Reader{helper: os.Getenv("CHELA_TEST_BINARY")}
	if cache, err := os.UserCacheDir(); err == nil {
		r.CacheDir = filepath.Join(cache, "chela-test")
	}
	return r
}

// buildHelper builds these tests again without the race detector, under which compiling PDFium takes minutes.
func buildHelper(dir string) error {
	program := filepath.Join(dir, "helper.exe")
	build := exec.Command("go", "test", "-race=false", "-c", "-o", program)
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return errors.Join(build.Run(), os.Setenv("CHELA_TEST_BINARY", program))
}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func read(t testing.TB, name string, data []byte, offset, limit int) string {
	t.Helper()
	if !reader().Handles(name, data[:min(len(data), HeadBytes)]) {
		t.Fatalf("%s is not handled", name)
	}
	page, err := reader().Read(t.Context(), name, section(data), offset, limit)
	if err != nil {
		t.Fatal(err)
	}
	return page.Text
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != strings.TrimPrefix(want, "\n") {
		t.Errorf("got:\n%s\nwant:%s", got, want)
	}
}

func refused(t *testing.T, name string, data []byte, offset int, cause string) {
	t.Helper()
	page, err := reader().Read(t.Context(), name, section(data), offset, 0)
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.HasPrefix(err.Error(), name) {
		t.Errorf("%s gave %.200q and %v; want an error with %q", name, page.Text, err, cause)
	}
}

func TestAFileThatCannotBeReadNamesTheCause(t *testing.T) {
	word := sample(t, "libreoffice.docx")
	refused(t, "locked.xlsx", sample(t, "locked.xlsx"), 0, "locked with a password; save")
	refused(t, "old.xls", sample(t, "old.xls"), 0, "before 2007; save it as XLSX")
	refused(t, "half.docx", word[:len(word)/2], 0, "damaged or incomplete")
	refused(t, "empty.pdf", nil, 0, "empty")
	refused(t, "login.pdf", []byte("<html>Sign in"), 0, `not a PDF, despite its name: it begins with "<html>Sign in"`)
	refused(t, "a.odt", zipped(t, "content.xml", "?", "META-INF/manifest.xml", "<m><f><encryption-data/></f></m>"), 0, "locked with a password")
	refused(t, "a.vsdx", officeFile(t, "<VisioDocument/>"), 0, "only documents, workbooks and presentations")
	refused(t, "a.docx", zipped(t, "readme.txt", "hello"), 0, "not what its name says")
	refused(t, "a.docx", officeFile(t, "<document><body><p><r><t>cut"), 0, "breaks off")
	refused(t, "a.docx", officeFile(t, "<document>"+strings.Repeat("<p>", 5000)), 0, "limits of size or nesting")
	refused(t, "a.docx", officeFile(t, "<document><p><t>"+strings.Repeat("x", maxTokenBytes+1<<16)), 0, "limits of size or nesting")
	refused(t, "a.docx", word, 500, "past the last line")

	huge := io.NewSectionReader(bytes.NewReader([]byte("%PDF-1.7")), 0, 2<<30)
	if _, err := reader().Read(t.Context(), "huge.pdf", huge, 0, 0); err == nil || !strings.Contains(err.Error(), "limit of 1 GiB") {
		t.Errorf("a 2 GiB file gave %v", err)
	}
}

func TestCancellingStopsEveryFormat(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"hundred.pdf", "libreoffice.docx", "libreoffice.xlsx", "formats.csv"} {
		if _, err := reader().Read(ctx, name, section(sample(t, name)), 0, 0); !errors.Is(err, context.Canceled) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestContentOutranksTheName(t *testing.T) {
	want := read(t, "a.xlsx", sample(t, "libreoffice.xlsx"), 0, 0)
	for _, name := range []string{"A.XLSX", "export.xls", "export.csv", "download"} {
		equal(t, read(t, name, sample(t, "libreoffice.xlsx"), 0, 0), want)
	}
	for name, head := range map[string]string{"notes.md": "see %PDF-1.7", "export.xls": "<html><table>", "index.html": "<p>source", "rss.xml": "<rss>{{ .Title }}", "README.doc": "text"} {
		if reader().Handles(name, []byte(head)) {
			t.Errorf("%s is taken for a document", name)
		}
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "Catch;;\n\nQuay;Day;Crabs\nNörd;4.3.2030;\"1,5\"\nSouth;;7\nEast;;9\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, saved := range []string{
		clean, "\ufeff" + clean, utf16, strings.TrimSuffix(clean, "\n"),
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
	} {
		equal(t, read(t, "a.csv", []byte(saved), 0, 0), "1\tCatch;;\n2\t\n3\tQuay;Day;Crabs\n4\tNörd;4.3.2030;\"1,5\"\n5\tSouth;;7\n6\tEast;;9\n[6 lines in all]")
		equal(t, read(t, "a.CSV", []byte(saved), 5, 1), "3\tQuay;Day;Crabs\n…\n5\tSouth;;7\n[More follows; continue with offset=6]")
	}
	equal(t, read(t, "a.csv", nil, 0, 0), "[There is no text.]")
	equal(t, read(t, "a.csv", []byte("N\xf6rd,1"), 0, 0), "1\tNörd,1\n[1 line in all]\n"+text.AssumedNote)
}

func TestPagesTogetherHoldAllTheText(t *testing.T) {
	ending := regexp.MustCompile(`\n\[More follows; continue with offset=(\d+)\]$`)
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		for range rapid.IntRange(1, 8).Draw(t, "pieces") {
			text.WriteString(strings.Repeat(rapid.SampledFrom([]string{"a", "漢", "🦀 ", "row\n"}).Draw(t, "piece"), rapid.IntRange(1, 3000).Draw(t, "times")))
		}
		var got strings.Builder
		for offset := 1; offset != 0; {
			pager := NewPager(offset, 0, 5000)
			pager.Lines(strings.TrimRight(text.String(), "\n"))
			page, err := pager.Page()
			if err != nil || !utf8.ValidString(page.Text) || len(page.Text) > 5100 {
				t.Fatalf("offset %d: %d bytes, %v", offset, len(page.Text), err)
			}
			if offset = 0; page.More {
				offset, _ = strconv.Atoi(ending.FindStringSubmatch(page.Text)[1])
			}
			got.WriteString(ending.ReplaceAllString(page.Text, ""))
		}
		if strings.ReplaceAll(got.String(), "\n", "") != strings.ReplaceAll(text.String(), "\n", "") {
			t.Fatal("the pages differ from the text")
		}
	})
}

func FuzzCSV(f *testing.F) {
	f.Add([]byte("a,b\r\n1,\"2\n3\""), 2)
	f.Fuzz(func(t *testing.T, data []byte, offset int) {
		pager := NewPager(offset, 0, 100)
		if err := readCSV(t.Context(), bytes.NewReader(data), "", pager); err != nil {
			t.Fatal(err)
		}
		if page, _ := pager.Page(); !utf8.ValidString(page.Text) {
			t.Errorf("invalid text %q", page.Text)
		}
	})
}

func BenchmarkCSVLastPage(b *testing.B) {
	var file bytes.Buffer
	for i := range 1_000_000 {
		fmt.Fprintf(&file, "%d,North quay,2030-03-04,41.5\n", i)
	}
	for b.Loop() {
		read(b, "big.csv", file.Bytes(), 999_990, 0)
	}
}
