package document

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"chela/internal/format/document/numfmt"
	"chela/internal/format/words"
)

// sheetStride numbers rows across a workbook: row 5 of the second sheet is
// 10000005. So an offset reaches any sheet without reading those before it.
const sheetStride = 10_000_000

const maxSheetsListed = 200

type workbook struct {
	archive *archive
	sheets  []sheet
	strings sharedStrings
	// formats are indexed by a cell's style.
	formats []*numfmt.Format
	general *numfmt.Format
	// uncalculated says that the writer has left the formulas to whoever opens the file.
	uncalculated bool
}

type sheet struct {
	name, part string
	hidden     bool
}

func (s sheet) String() string {
	if s.hidden {
		return strconv.Quote(s.name) + " (hidden)"
	}
	return strconv.Quote(s.name)
}

func readWorkbook(a *archive, s *scanner, links relations, out *Pager) error {
	root := s.tree()
	if err := s.failure(); err != nil {
		return err
	}
	book := &workbook{archive: a, strings: sharedStrings{archive: a, part: links.ofKind("sharedStrings")}}
	for _, n := range root.child("sheets").all() {
		if link := links.byID[n.attr("id")]; link.kind == "worksheet" {
			book.sheets = append(book.sheets, sheet{words.Head(n.attr("name"), 200), link.target, cmp.Or(n.attr("state"), "visible") != "visible"})
		}
	}
	if len(book.sheets) == 0 {
		return errors.New("the workbook has no sheets of cells")
	}
	book.uncalculated, _ = strconv.ParseBool(root.child("calcPr").attr("fullCalcOnLoad"))
	from1904, _ := strconv.ParseBool(root.child("workbookPr").attr("date1904"))
	if err := book.readFormats(links.ofKind("styles"), from1904); err != nil {
		return err
	}
	out.unit = "row"
	first := (out.offset - 1) / sheetStride
	if first >= len(book.sheets) {
		return fmt.Errorf("offset %d is past the last sheet, which begins at %d", out.offset, (len(book.sheets)-1)*sheetStride+1)
	}
	for i := first; i < len(book.sheets) && out.next == 0; i++ {
		if err := book.readSheet(i, out); err != nil {
			return fmt.Errorf("sheet %s: %w", book.sheets[i], err)
		}
	}
	if out.next != 0 && len(book.sheets) > 1 {
		out.text.WriteString(book.contents())
	}
	return nil
}

func (b *workbook) contents() string {
	var entries []string
	for i, s := range b.sheets[:min(len(b.sheets), maxSheetsListed)] {
		entries = append(entries, fmt.Sprintf("%s offset=%d", s, i*sheetStride+1))
	}
	return fmt.Sprintf("[%d sheets: %s]", len(b.sheets), strings.Join(entries, ", "))
}

func (b *workbook) readFormats(part string, from1904 bool) error {
	styles, err := b.archive.tree(part)
	custom := index(styles.child("numFmts"), "numFmt", "numFmtId")
	parsed := map[string]*numfmt.Format{}
	for _, style := range styles.child("cellXfs").all() {
		id := style.attr("numFmtId")
		if parsed[id] == nil {
			number, _ := strconv.Atoi(id)
			parsed[id] = numfmt.Parse(cmp.Or(custom[id].attr("formatCode"), numfmt.Builtin(number)), from1904)
		}
		b.formats = append(b.formats, parsed[id])
	}
	b.general = numfmt.Parse("General", from1904)
	return err
}

const maxSharedBytes = 512 << 20

// sharedStrings reads a workbook's texts only as far as its cells have asked,
// which for a first page is seldom far.
type sharedStrings struct {
	archive *archive
	part    string
	source  *scanner
	joined  []byte
	ends    []uint32
}

func (t *sharedStrings) at(index int) (_ string, err error) {
	if t.source == nil {
		if t.source, err = t.archive.open(t.part); err != nil {
			return "", err
		}
	}
	for len(t.ends) <= index && t.source.seek("si") {
		t.joined = appendRichText(t.joined, t.source)
		if t.ends = append(t.ends, uint32(len(t.joined))); len(t.joined)+4*len(t.ends) > maxSharedBytes {
			return "", fmt.Errorf("the workbook has more text than the limit of %d MiB", maxSharedBytes>>20)
		}
	}
	if index < 0 || index >= len(t.ends) {
		return "", cmp.Or(t.source.failure(), errors.New("the file is damaged: a cell's text is missing"))
	}
	start := uint32(0)
	if index > 0 {
		start = t.ends[index-1]
	}
	return cellText(t.joined[start:t.ends[index]]), nil
}

// appendRichText appends the text of the element that s is at, without its phonetic guides.
func appendRichText(to []byte, s *scanner) []byte {
	phonetic, start := false, len(to)
	for outside := s.depth - 1; s.next() && s.depth > outside; {
		switch {
		case s.name == "rPh":
			phonetic = s.opens
		case s.atEnd("t") && !phonetic && len(to)-start < maxTokenBytes:
			to = append(to, s.text...)
		}
	}
	return to
}

// cellText also undoes the _x000D_ in which Excel writes what XML cannot hold.
func cellText(raw []byte) string {
	var text strings.Builder
	for rest, found := string(raw), true; found; {
		var before string
		before, rest, found = strings.Cut(rest, "_x")
		text.WriteString(before)
		if code, err := strconv.ParseUint(words.Head(rest, 4), 16, 16); err == nil && len(rest) > 4 && rest[4] == '_' {
			text.WriteRune(rune(code))
			rest = rest[5:]
		} else if found {
			text.WriteString("_x")
		}
	}
	return text.String()
}
