package document

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"chela/internal/format/text"
	"chela/internal/format/words"
)

const maxCSVLineBytes = 16 << 20

// readCSV keeps each line as it is written, whatever its separator: the model
// may go on to edit the file, or to write a program that parses it.
func readCSV(ctx context.Context, file io.Reader, label text.Label, out *Pager) error {
	decoder := text.Decoder{Label: label}
	lines := bufio.NewScanner(decoder.Reader(WithContext(ctx, file)))
	lines.Buffer(make([]byte, 64<<10), maxCSVLineBytes)
	var header headerRow
	defer func() {
		if decoder.Guessed {
			out.text.WriteString(text.AssumedNote)
		}
	}()
	n := 0
	for lines.Scan() {
		// A lone CR ends a line in files from Excel for Mac.
		for line := range strings.SplitSeq(lines.Text(), "\r") {
			n++
			if n < out.offset && !header.open() {
				out.last = n
				continue
			}
			row := strconv.Itoa(n) + "\t" + decoder.Readable(line)
			if n < out.offset {
				header.consider(row, len(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(",;\t|", r) })))
			} else if n == out.offset {
				out.heading = header.reminder()
			}
			if !out.add(n, row) {
				return nil
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of %d MiB", n+1, maxCSVLineBytes>>20)
	}
	if n == 1 {
		out.text.WriteString("[1 line in all]\n")
	} else if n > 1 {
		fmt.Fprintf(&out.text, "[%d lines in all]\n", n)
	}
	return lines.Err()
}

// A headerRow finds the row that names a table's columns, to repeat it on later
// pages: the first of the top rows that is over half as full as the fullest,
// which passes over a title.
type headerRow struct {
	rows  []string
	cells []int
}

func (h *headerRow) open() bool { return len(h.rows) < 12 }

func (h *headerRow) consider(row string, cells int) {
	h.rows, h.cells = append(h.rows, words.Head(row, maxLineBytes)), append(h.cells, cells)
}

func (h *headerRow) reminder() string {
	most := 0
	for _, cells := range h.cells {
		most = max(most, cells)
	}
	for i, cells := range h.cells {
		if 2*cells > most {
			return h.rows[i] + "\n…\n"
		}
	}
	return ""
}
