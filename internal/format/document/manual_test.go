package document

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"chela/internal/system/manualtest"
)

func TestFormatsAndPartsThatNoSampleHas(t *testing.T) {
	run := func(format, text string) string { return "<r><rPr>" + format + "</rPr><t>" + text + "</t></r>" }
	openFile := func(styles, body string) []byte {
		return zipped(t, "content.xml", "<c><automatic-styles>"+styles+"</automatic-styles><body>"+body+"</body></c>")
	}
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"changes.docx": {officeFile(t, "<document><body><p>"+run("", "Pay ")+"<del><r><delText>800</delText></r></del><ins>"+run("", "950")+"</ins>"+
			run("<vanish/>", "0")+run("", ", not ")+run("<strike/>", "900")+"</p></body></document>"), "Pay 950, not ~~900~~"},
		"changes.odt": {openFile("", `<text><tracked-changes><changed-region><deletion><p>800</p></deletion></changed-region></tracked-changes>`+
			`<p>Pay <change/><change-start/>950<change-end/></p></text>`), "Pay 950"},
		"talk.odp": {openFile("", `<presentation><page><frame><text-box><p>Tides</p></text-box></frame>`+
			`<frame><table><table-row><table-cell><p>North</p></table-cell><table-cell><p>41</p></table-cell></table-row></table></frame>`+
			`<notes><frame><text-box><p>Speak slowly.</p></text-box></frame></notes></page></presentation>`), "[Slide 1]\nTides\n|North|41|\n|-|-|\nNotes: Speak slowly."},
		"hidden.ods": {openFile(`<style name="H"><table-properties display="false"/></style>`,
			`<spreadsheet><table name="Rates" style-name="H"><table-row><table-cell><p>7</p></table-cell></table-row></table></spreadsheet>`), "## Sheet \"Rates\" (hidden)\n1|7"},
		"tabs.tsv":  {[]byte("a\tb\n"), "1\ta\tb\n[1 line in all]"},
		"task.ics":  {[]byte("BEGIN:VCALENDAR\nBEGIN:VTODO\nSUMMARY:Bins\nDUE:20300701\nEND:VTODO\nEND:VCALENDAR\n"), "## Task: Bins\nDue: Mon 2030-07-01 (all day)"},
		"kept.html": {[]byte("<html><!--\n Page saved with SingleFile \n--><nav>Home</nav><main>High at noon.</main>"), "High at noon."},
		"kept.mhtml": {[]byte("Subject: Tides\nContent-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html\n" +
			"Content-Transfer-Encoding: quoted-printable\n\n<p>High at <b>no=\non</b>.</p>\n--b--\n"), "Subject: Tides\n\nHigh at **noon**."},
	} {
		t.Run(name, func(t *testing.T) { equal(t, read(t, name, c.file, 0, 0), c.want) })
	}
}

func TestTheSourceViewLeavesTextAsItIsWritten(t *testing.T) {
	for name, head := range map[string]string{
		"a.eml": "Subject: a", "a.ics": "BEGIN:VCALENDAR", "a.rss": "<rss><channel/></rss>", "a.html": "<!-- saved from url=(0001)a -->",
	} {
		if !(Reader{}).Handles(name, []byte(head)) || (Reader{View: ViewSource}).Handles(name, []byte(head)) {
			t.Errorf("%s: want it converted, except in the source view", name)
		}
	}
}

func TestOldOfficeFilesAreRefusedWithTheCommandThatConvertsThem(t *testing.T) {
	for name, want := range map[string]string{"a.doc": "docx", "a.xls": "xlsx", "a.ppt": "pdf"} {
		refused(t, name, sample(t, "old.xls"), 0, "--convert-to "+want)
	}
	binary := zipped(t, "_rels/.rels", `<r><Relationship Id="a" Type="x/officeDocument" Target="/xl/workbook.bin"/></r>`, "xl/workbook.bin", "\x83\x01\x00")
	refused(t, "a.xlsb", binary, 0, "--convert-to xlsx")
}

func TestAZIPIsPagedByFiles(t *testing.T) {
	got := read(t, "a.zip", zipped(t, "one", "1", "two", "22", "three", "333"), 2, 1)
	holds(t, got, nil, "2\ttwo\t2 bytes", "offset=3")
}

func TestFilesPastTheirLimitsAreRefused(t *testing.T) {
	const saved = "<!-- saved from url=(0001)a -->"
	refused(t, "tags.html", []byte(saved+strings.Repeat("<b>", 1_000_001)), 0, "limit")
	for name, size := range map[string]int64{"a.html": 32<<20 + 1, "a.eml": 128<<20 + 1} {
		file := io.NewSectionReader(bytes.NewReader(append([]byte(saved), make([]byte, size)...)), 0, size)
		if _, err := reader().Read(t.Context(), name, file, 0, 0); err == nil || !strings.Contains(err.Error(), "limit of") {
			t.Errorf("%s gave %v, want its limit named", name, err)
		}
	}
}

func TestTheManualsFigures(t *testing.T) {
	manualtest.States(t, "web-and-documents.md", "%d bytes a result, at which", defaultPageBytes)
	manualtest.States(t, "web-and-documents.md", "1 GiB and %v s", maxReadTime.Seconds())
	manualtest.States(t, "web-and-documents.md", "files of up to %d MB", 100*maxZIPEntries/1_000_000)
}
