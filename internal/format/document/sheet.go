package document

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"chela/internal/format/words"
)

// After a longer run of empty cells than this, the next one names its column.
const maxGap = 8

// readSheet writes each row that has a value as its number and its cells, between bars, from column A on.
func (b *workbook) readSheet(index int, out *Pager) error {
	s, err := b.archive.open(b.sheets[index].part)
	if err != nil {
		return err
	}
	base, number := index*sheetStride, 0
	title, titled := "## Sheet "+b.sheets[index].String(), false
	var header headerRow
	for s.next() && !s.atEnd("sheetData") {
		if s.at("dimension") && strings.Contains(s.attr("ref"), ":") {
			title += ", " + words.Head(s.attr("ref"), 30)
		}
		if !s.at("row") {
			continue
		}
		number = min(max(number+1, integer(s.attr("r"))), sheetStride)
		skipped := base+number < out.offset
		if skipped && !header.open() {
			out.last = base + number
			continue
		}
		hidden, _ := strconv.ParseBool(s.attr("hidden"))
		cells, count, err := b.readRow(s)
		if err != nil {
			return err
		}
		if count == 0 {
			continue
		}
		if hidden {
			cells = " (hidden)" + cells
		}
		row := strconv.Itoa(number) + cells
		if skipped {
			header.consider(row, count)
		} else if !titled {
			out.heading, titled = title+"\n"+header.reminder(), true
		}
		if !out.add(base+number, row) {
			return nil
		}
	}
	if !titled && base+1 >= out.offset {
		out.add(base+1, "## Sheet "+b.sheets[index].String()+" is empty.")
	}
	return s.failure()
}

func (b *workbook) readRow(s *scanner) (cells string, count int, err error) {
	var row sheetRow
	column := 0
	for s.next() && !s.atEnd("row") {
		if !s.at("c") {
			continue
		}
		column = max(column+1, columnNumber(s.attr("r")))
		text, err := b.readCell(s)
		if err != nil {
			return "", 0, err
		}
		row.add(column, text)
	}
	return row.text.String(), row.count, s.failure()
}

// A sheetRow writes cells between bars.
type sheetRow struct {
	text strings.Builder
	// column is that of the last of the count cells that have a value.
	column, count int
}

func (r *sheetRow) add(column int, text string) {
	text = cell(text)
	if text == "" || r.text.Len() > maxTokenBytes {
		return
	}
	if column-r.column > maxGap {
		fmt.Fprintf(&r.text, "|[%s] ", columnName(column))
	} else {
		r.text.WriteString(strings.Repeat("|", column-r.column))
	}
	r.text.WriteString(text)
	r.column = column
	r.count++
}

// readCell returns a cell as its sheet shows it.
func (b *workbook) readCell(s *scanner) (string, error) {
	kind, format := s.attr("t"), b.general
	if style := integer(s.attr("s")); style < len(b.formats) {
		format = b.formats[style]
	}
	var value, formula string
	for s.next() && !s.atEnd("c") {
		switch {
		case s.at("is"):
			value = cellText(appendRichText(nil, s))
		case s.atEnd("v"):
			value = cellText(s.text)
		case s.atEnd("f") && len(s.text) > 0:
			formula = "=" + string(s.text)
		case s.atEnd("f"):
			formula = "=(a shared formula)"
		}
	}
	switch {
	case formula != "" && kind != "str" && (value == "" || value == "0" && b.uncalculated):
		// Libraries write formulas without working them out, and some put 0 for the result.
		return formula + " (not calculated)", nil
	case value == "":
		return "", nil
	case kind == "s":
		text, err := b.strings.at(integer(strings.TrimSpace(value)))
		return format.Text(text), err
	case kind == "b":
		truth, _ := strconv.ParseBool(value)
		return strings.ToUpper(strconv.FormatBool(truth)), nil
	case cmp.Or(kind, "n") == "n":
		if number, err := strconv.ParseFloat(strings.TrimSpace(value), 64); err == nil {
			return format.Number(number), nil
		}
	}
	return value, nil
}

// integer reads leading digits, of which there may be none.
func integer(digits string) (n int) {
	for i := 0; i < len(digits) && i < 9 && digits[i] >= '0' && digits[i] <= '9'; i++ {
		n = 10*n + int(digits[i]-'0')
	}
	return n
}

// columnNumber is 28 for "AB7".
func columnNumber(reference string) (n int) {
	for i := 0; i < len(reference) && i < 3 && reference[i] >= 'A'; i++ {
		n = 26*n + int(reference[i]&^0x20-'A') + 1
	}
	return n
}

func columnName(number int) (name string) {
	for ; number > 0; number = (number - 1) / 26 {
		name = string(rune('A'+(number-1)%26)) + name
	}
	return name
}
