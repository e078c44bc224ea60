package text

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// ErrBinary is Decode's error for what is not text.
var ErrBinary = errors.New("it is a binary file")

// A Spelling is how a file spells its text. An edit writes the same one back.
type Spelling struct {
	Label Label
	// Unknown says that the file is not UTF-8, and that neither it nor the caller
	// named its encoding. Its text is then its very bytes.
	Unknown bool

	bom   string
	codec encoding.Encoding
	// endsInCR says that lines end in CR alone, for which the text has LF.
	endsInCR bool
}

// Decode returns a text that Encode turns into the very same bytes.
func Decode(data []byte, label Label) (string, Spelling, error) {
	if IsBinary(data, label) {
		return "", Spelling{}, ErrBinary
	}
	s := Spelling{Label: label}
	if bom, named := bomOf(data); bom != "" {
		s = Spelling{Label: named, bom: bom}
	}
	s.Unknown = s.Label == "" && !utf8.Valid(data)
	var err error
	s.codec, err = s.Label.encoding()
	if err != nil {
		return "", s, err
	}
	decoded, err := s.decode(data)
	if err != nil {
		return "", s, err
	}
	if !strings.Contains(decoded, "\n") && strings.Contains(decoded, "\r") {
		s.endsInCR = true
		decoded = strings.ReplaceAll(decoded, "\r", "\n")
	}
	return decoded, s, nil
}

func (s Spelling) decode(data []byte) (string, error) {
	body := string(data[len(s.bom):])
	if s.codec == encoding.Nop {
		return body, nil
	}
	decoded, err := s.codec.NewDecoder().String(body)
	again, _ := s.Encode(decoded)
	if err != nil || !bytes.Equal(again, data) {
		return "", fmt.Errorf("it is not valid %s", s.Label)
	}
	return decoded, nil
}

// Encode refuses a text that the encoding cannot hold.
func (s Spelling) Encode(text string) ([]byte, error) {
	if s.endsInCR {
		text = strings.NewReplacer("\r\n", "\r\n", "\n", "\r").Replace(text)
	}
	if s.bom != "" {
		text = strings.TrimPrefix(text, "\ufeff")
	}
	if s.codec == encoding.Nop {
		return append([]byte(s.bom), text...), nil
	}
	encoder := s.codec.NewEncoder()
	body, err := encoder.String(text)
	if err == nil {
		return append([]byte(s.bom), body...), nil
	}
	for _, r := range text {
		if _, err := encoder.String(string(r)); err != nil {
			return nil, fmt.Errorf("it is in %s, which cannot hold %q; write that another way, or convert the file first", s.Label, r)
		}
	}
	return nil, err
}

// SameInAnyEncoding reports whether a change between two Unknown texts leaves
// alone all that another encoding would read differently.
func SameInAnyEncoding(before, after string) bool { return doubtful(before) == doubtful(after) }

// doubtful keeps the bytes beyond ASCII, and those that may be the second half of a character.
func doubtful(text string) string {
	var kept strings.Builder
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf || i > 0 && text[i-1] >= utf8.RuneSelf && maySecond(text[i]) {
			kept.WriteByte(text[i])
		}
	}
	return kept.String()
}

// MaySplit reports whether part occurs in an Unknown text at a place that, in
// another encoding, is the middle of a character: Shift-JIS ends 表 in a backslash.
func MaySplit(text, part string) bool {
	if part == "" || !maySecond(part[0]) {
		return false
	}
	for from := 0; ; from++ {
		at := strings.Index(text[from:], part)
		if at < 0 {
			return false
		}
		from += at
		if from > 0 && text[from-1] >= utf8.RuneSelf {
			return true
		}
	}
}

// maySecond is true of the ASCII bytes that Shift-JIS, GB 18030 and Big5 use inside a character.
func maySecond(b byte) bool { return '0' <= b && b <= '9' || '@' <= b && b <= '~' }
