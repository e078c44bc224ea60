package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"chela/internal/format/document"
	"chela/internal/format/text"
)

const (
	chunk = 128 << 10
	// maxHeld is the longest line that is searched in one piece. The pieces of a
	// longer one overlap by margin.
	maxHeld = 8 << 20
	// maxShown is how much of a long line a result shows.
	maxShown = 400
)

// A hit is a line of a result: a match, or one beside it.
type hit struct {
	number int
	text   string
	match  bool
}

// A scanner searches one file after another in a buffer of bounded size.
type scanner struct {
	ctx     context.Context
	matcher *matcher
	around  int
	mask    func(string) string
	// enough is the number of matches at which a file is left.
	enough  int
	decoder text.Decoder
	buf     []byte
	finder  finder

	hits    []hit
	matches int
	// fromOutside says that the file is of a kind that strangers write.
	fromOutside bool
	// before holds the last lines of the previous chunk, for context.
	before []hit
	// owed is how many lines after the last match are still to be shown.
	owed int
}

// errPacked is a document whose text has to be taken out before it can be searched.
var errPacked = errors.New("it is a document")

// scan searches a file or, without a name, the text that was taken out of a document.
func (s *scanner) scan(name string, r io.Reader) ([]hit, error) {
	s.hits, s.matches, s.before, s.owed = nil, 0, nil, 0
	s.decoder.Guessed = false
	if s.buf == nil {
		s.buf = make([]byte, chunk)
	}
	// A small first read keeps binary files cheap.
	held, ended, err := fill(r, s.buf[:min(len(s.buf), 32<<10)])
	head := s.buf[:held]
	start := head[:min(held, document.HeadBytes)]
	s.fromOutside = name == "" || document.FromOutside(name, start)
	switch {
	case err != nil:
		return nil, err
	case name != "" && s.fromOutside && document.Reader{}.Packs(name, start):
		return nil, errPacked
	case text.IsBinary(head, s.decoder.Label):
		return nil, text.ErrBinary
	case text.HasBOM(head) || s.decoder.Label != "" || text.EndsLinesWithCR(head):
		r = s.decoder.Reader(io.MultiReader(bytes.NewReader(slices.Clone(head)), r))
		held = 0
		ended = false
	}
	for number := 1; s.matches < s.enough; {
		if !ended {
			var n int
			if n, ended, err = fill(r, s.buf[held:]); err != nil {
				return s.hits, err
			}
			held += n
		}
		if ended {
			s.lines(s.buf[:held], number, false)
			break
		}
		if err := s.ctx.Err(); err != nil {
			return nil, err
		}
		switch whole := bytes.LastIndexByte(s.buf[:held], '\n') + 1; {
		case whole > 0:
			number = s.lines(s.buf[:whole], number, true)
			held = copy(s.buf, s.buf[whole:held])
		case len(s.buf) < maxHeld:
			s.buf = append(s.buf, make([]byte, len(s.buf))...)
		default:
			// A piece of a line may begin and end inside a character.
			s.lines(bytes.ToValidUTF8(s.buf[:held], []byte("\uFFFD")), number, false)
			held = copy(s.buf, s.buf[held-margin:held])
		}
	}
	return s.hits, nil
}

func fill(r io.Reader, buf []byte) (n int, ended bool, err error) {
	n, err = io.ReadFull(r, buf)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return n, true, nil
	}
	return n, false, err
}

// lines searches whole lines, the first of which has the given number. With more
// to come, it returns the number of the next.
func (s *scanner) lines(data []byte, number int, more bool) int {
	data = s.decoded(data)
	s.finder.reset(s.matcher, data)
	at := 0
	for at < len(data) && s.matches < s.enough {
		start := s.finder.nextLine(at)
		for ; s.owed > 0 && at < start; s.owed-- {
			line := lineAt(data, at)
			s.keep(hit{number, s.show(line, false), false})
			at, number = at+len(line), number+1
		}
		if start == len(data) {
			break
		}
		number += bytes.Count(data[at:start], []byte{'\n'})
		for _, h := range s.preceding(data[:start], number) {
			s.keep(h)
		}
		line := lineAt(data, start)
		s.keep(hit{number, s.show(line, true), true})
		at, number, s.owed = start+len(line), number+1, s.around
	}
	if more {
		number += bytes.Count(data[at:], []byte{'\n'})
		s.before = s.preceding(data, number)
	}
	return number
}

func (s *scanner) decoded(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	return []byte(s.decoder.Readable(string(data)))
}

// preceding returns the context for the line with this number, which follows data.
func (s *scanner) preceding(data []byte, number int) []hit {
	var lines []hit
	for len(lines) < s.around && len(data) > 0 {
		start := bytes.LastIndexByte(data[:len(data)-1], '\n') + 1
		lines = append(lines, hit{number - len(lines) - 1, s.show(data[start:], false), false})
		data = data[:start]
	}
	slices.Reverse(lines)
	missing := min(s.around-len(lines), len(s.before))
	return slices.Concat(s.before[len(s.before)-missing:], lines)
}

func (s *scanner) keep(h hit) {
	if last := len(s.hits) - 1; last >= 0 && s.hits[last].number >= h.number {
		if !h.match || s.hits[last].match {
			return
		}
		s.hits = s.hits[:last] // an earlier piece of this very long line was shown as context
	}
	if s.hits = append(s.hits, h); h.match {
		s.matches++
	}
}

// lineAt includes the line's end.
func lineAt(data []byte, start int) []byte {
	if n := bytes.IndexByte(data[start:], '\n'); n >= 0 {
		return data[start : start+n+1]
	}
	return data[start:]
}

func withoutEnd(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte{'\n'}), []byte{'\r'})
}

// show cuts a long line down to the text around its match.
func (s *scanner) show(line []byte, match bool) string {
	if line = withoutEnd(line); len(line) <= maxShown {
		return printable(string(line))
	}
	at := 0
	if match {
		at = s.matcher.column(line)
	}
	from := max(0, at-margin)
	text := s.mask(string(line[from:min(len(line), at+margin)]))
	at = len(s.mask(string(line[from:at])))
	return printable(clip(text, at-maxShown/3, maxShown))
}
