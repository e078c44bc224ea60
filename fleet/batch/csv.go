package batch

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

const maxTitleRows = 5

var (
	// separatorHint is the first line that Excel reads a separator from.
	separatorHint = regexp.MustCompile(`^(?i:sep=).\n`)
	totalLabel    = regexp.MustCompile(`^(?i:(grand |sub-?)?totals?|sum):?$`)
	amount        = regexp.MustCompile(`^[^\pL]*\d[^\pL]*$`)
)

// A record is a row of a table, and the line of the file on which it begins.
type record struct {
	cells []string
	line  int
}

// cell is "" past the record's end.
func (r record) cell(column int) string {
	if column >= len(r.cells) {
		return ""
	}
	return r.cells[column]
}

// filled lists the cells that are not blank.
func filled(cells []string) (values []string) {
	for _, cell := range cells {
		if value := strings.TrimSpace(cell); value != "" {
			values = append(values, value)
		}
	}
	return values
}

// csvRows reads a table with a header.
func csvRows(text string) ([]map[string]string, error) {
	table, err := largestTable(text)
	if table == nil {
		return nil, err
	}
	header, records := table[0], table[1:]
	columns := map[string]int{}
	for i, cell := range header.cells {
		name := columnName(cell)
		if _, taken := columns[name]; taken {
			return nil, fmt.Errorf("two columns are named %q", name)
		}
		if name != "" {
			columns[name] = i
		}
	}
	if err := checkAllAreItems(records); err != nil {
		return nil, err
	}
	var rows []map[string]string
	for _, r := range records {
		row := map[string]string{}
		for name, i := range columns {
			row[name] = strings.TrimRight(r.cell(i), " ")
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// largestTable reads a text with the separator that gives the most cells.
func largestTable(text string) (best []record, err error) {
	text = separatorHint.ReplaceAllString(text, "\n") // the lines keep their numbers
	var firstErr error
	for _, separator := range ",;\t|" {
		table, err := readTable(text, separator)
		if firstErr == nil {
			firstErr = err
		}
		if cellsOf(table) > cellsOf(best) {
			best = table
		}
	}
	if best == nil || len(best[0].cells) == 1 && firstErr != nil {
		return nil, firstErr
	}
	return best, nil
}

// cellsOf counts the cells under a table's header, and one for the header so that an empty list is still a table.
func cellsOf(table []record) int {
	if len(table) == 0 {
		return 0
	}
	return len(table[0].cells)*(len(table)-1) + 1
}

// readTable returns the header and the rows, without empty rows and without a title above the header.
func readTable(text string, separator rune) ([]record, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t' // it would take an empty cell's tab too
	var records []record
	for {
		cells, err := reader.Read()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
		if len(filled(cells)) > 0 {
			line, _ := reader.FieldPos(0)
			records = append(records, record{cells, line})
		}
	}
	if len(records) == 0 {
		return nil, nil
	}
	records = records[titleRows(records):]
	width := len(records[0].cells)
	for columnName(records[0].cells[width-1]) == "" {
		width--
	}
	for _, r := range records {
		if len(filled(r.cells[min(len(r.cells), width):])) > 0 {
			return nil, fmt.Errorf("line %d has more cells than the header on line %d; name every column, put a cell that holds %q in quotes, and delete the rows above the header",
				r.line, records[0].line, separator)
		}
	}
	return records, nil
}

// titleRows counts the records above the header. A title fills one cell, and an empty row sets it apart.
// Without that row it could be the top of a list with one column, whose items would be lost.
func titleRows(records []record) int {
	header := slices.IndexFunc(records, func(r record) bool { return len(filled(r.cells)) > 1 })
	if header < 1 || header > maxTitleRows || header == len(records)-1 {
		return 0
	}
	isSetApart := records[header].line > records[header-1].line+1
	hasSingleCells := slices.ContainsFunc(records[header:], func(r record) bool { return len(r.cells) == 1 })
	if !isSetApart || hasSingleCells {
		return 0
	}
	return header
}

// checkAllAreItems refuses a spreadsheet's rows of units and totals. To pass over one could lose an item, and to run it costs money.
func checkAllAreItems(records []record) error {
	for i, r := range records {
		kind := ""
		switch {
		case i == 0 && areUnits(r, records[1:]):
			kind = "units"
		case i > 0 && areTotals(r):
			kind = "totals"
		default:
			continue
		}
		return fmt.Errorf("line %d (%s) looks like a row of %s; delete it or, if it is an item, give the list as JSON Lines",
			r.line, strings.Join(filled(r.cells), " "), kind)
	}
	return nil
}

// areTotals is true of a word such as "Total" with only amounts after it.
func areTotals(r record) bool {
	values := filled(r.cells)
	return len(values) > 1 && totalLabel.MatchString(values[0]) && areAmounts(values[1:])
}

// areUnits is true of a row that has gaps, no amount, and text only above columns of amounts.
func areUnits(r record, below []record) bool {
	if len(below) == 0 || len(filled(r.cells)) >= len(filled(below[0].cells)) {
		return false
	}
	for column, cell := range r.cells {
		if strings.TrimSpace(cell) == "" {
			continue
		}
		var cells []string
		for _, other := range below {
			cells = append(cells, other.cell(column))
		}
		if amount.MatchString(cell) || !areAmounts(filled(cells)) {
			return false
		}
	}
	return true
}

func areAmounts(values []string) bool {
	return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool { return !amount.MatchString(value) })
}
