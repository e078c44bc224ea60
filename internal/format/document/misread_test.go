package document

import "testing"

func openText(t *testing.T, styles, body string) string {
	t.Helper()
	content := "<c><automatic-styles>" + styles + "</automatic-styles><body><text>" + body + "</text></body></c>"
	return read(t, "a.odt", zipped(t, "content.xml", content), 0, 0)
}

func TestAnODTIsNumberedAsItIsShown(t *testing.T) {
	const styles = `<list-style name="L"><n level="1" num-format="I" num-suffix="."/><n level="2" num-format="a" num-prefix="(" num-suffix=")"/></list-style>
		<list-style name="M"><n level="1" num-format="1" start-value="7"/><n level="2" num-format="1" display-levels="2"/></list-style>
		<outline-style name="Outline"><n level="1" num-format="1" num-prefix="§ "/><n level="2" num-format="1" display-levels="2"/></outline-style>
		<style name="Plain" list-style-name=""/>`
	item := func(text string) string { return "<list-item><p>" + text + "</p></list-item>" }
	deeper := func(text string) string { return "<list-item><list>" + item(text) + "</list></list-item>" }
	equal(t, openText(t, styles, `<h>Rent</h><h outline-level="2">Due</h>`+
		`<list id="first" style-name="L">`+item("one")+deeper("a")+`</list>`+
		`<list style-name="M">`+item("other")+deeper("clause")+`</list>`+
		`<list style-name="L" continue-list="first">`+deeper("b")+item("two")+`</list>`+
		`<list style-name="M" continue-numbering="true"><list-item><h>Listed</h></list-item></list>`+
		`<h style-name="Plain">Aside</h><h>Notice</h>`), `
# § 1 Rent

## 1.1 Due

I. one
  (a) a

7 other
  7.1 clause

  (b) b
II. two

# 8 Listed

# Aside

# § 2 Notice`)
}

func TestAnODTMarksStruckTextAndLeavesOutHiddenText(t *testing.T) {
	const styles = `<style name="Struck"><text-properties text-line-through-style="solid"/></style><style name="Heir" parent-style-name="Struck"/>
		<style name="Hidden"><text-properties display="none"/></style>`
	equal(t, openText(t, styles, `<p>Pay <span style-name="Struck">900</span> 950<span style-name="Hidden">0</span></p>`+
		`<section display="none"><p>Draft</p></section><p style-name="Heir">No pets</p>`), "Pay ~~900~~ 950\n\n~~No pets~~")
}

func TestAZeroThatStandsForAMissingResultIsNotShownAsOne(t *testing.T) {
	const row = `<row><c><f>2+3</f><v>0</v></c><c><v>0</v></c></row>`
	book := officeFile(t, `<workbook><sheets><sheet name="S" r:id="worksheet"/></sheets><calcPr fullCalcOnLoad="1"/></workbook>`,
		"worksheet", "<worksheet><sheetData>"+row+"</sheetData></worksheet>")
	holds(t, read(t, "a.xlsx", book, 0, 0), nil, "1|=2+3 (not calculated)|0")
	holds(t, read(t, "a.xlsx", oneSheet(t, row), 0, 0), nil, "1|0|0")
}

func TestWhatSomeWritersDoOtherwise(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"xhtml.atom": {`<feed xmlns="http://www.w3.org/2005/Atom"><entry><title>T</title><content type="xhtml"><div><p>10</p><p>20 &lt; <a href="https://a.example/">30</a></p></div></content></entry></feed>`,
			"\n\n## T\n10\n\n20 < [30](https://a.example/)"},
		"one-day.ics": {"BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Bins\nDTSTART:20300701\nDTEND:20300701\nEND:VEVENT\nEND:VCALENDAR\n",
			"## Bins\nStart: Mon 2030-07-01 (all day)"},
		"flight.ics": {"BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Home\nDTSTART;TZID=Europe/Paris:20300701T100000\nDTEND;TZID=Europe/London:20300701T100000\nEND:VEVENT\nEND:VCALENDAR\n",
			"## Home\nStart: Mon 2030-07-01 10:00 (Europe/Paris)\nEnd: Mon 2030-07-01 10:00 (Europe/London)"},
		"two-cc.eml": {"Cc: a@example.com\nCc: b@example.com\n\nHi", "Cc: a@example.com\nCc: b@example.com\n\nHi"},
	} {
		t.Run(name, func(t *testing.T) { equal(t, read(t, name, []byte(c.file), 0, 0), c.want) })
	}
}
