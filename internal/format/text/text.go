// Package text turns a file's bytes into text, and an edited text back into
// bytes. A BOM decides, then the label that the caller gives, and else it is
// UTF-8. Stray bytes are shown as Windows-1252, but an edit never rests on that.
package text

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Assumed is the encoding in which stray bytes are shown.
const Assumed = "windows-1252"

// AssumedNote tells a model that Assumed was used, and how to choose another.
const AssumedNote = "[Not UTF-8, so " + Assumed + " was assumed. If letters look wrong, pass encoding, such as shift_jis, gbk or windows-1251.]"

// A Label is a WHATWG name for an encoding, such as shift_jis. "" is none.
type Label string

// Check refuses a label that names no encoding.
func (l Label) Check() error {
	_, err := l.encoding()
	return err
}

func (l Label) encoding() (encoding.Encoding, error) {
	found, err := htmlindex.Get(cmp.Or(string(l), "utf-8"))
	if err != nil || found == encoding.Replacement {
		return nil, fmt.Errorf("%q is no known encoding; use a WHATWG label, such as utf-8, utf-16le, windows-1252, shift_jis, gbk, big5 or euc-kr", l)
	}
	if found == unicode.UTF8 {
		return encoding.Nop, nil // stray bytes must survive an edit
	}
	return found, nil
}

// A Decoder makes one file readable. It streams, so the file may have any size.
type Decoder struct {
	// Label must have passed Check.
	Label Label
	// Guessed says that Readable has used Assumed.
	Guessed bool
}

// Reader converts r as its BOM or the label says. Other bytes pass as they are, for Readable.
// Lines that end in CR alone come with LF.
func (d *Decoder) Reader(r io.Reader) io.Reader {
	labelled, _ := d.Label.encoding() // it has passed Check
	return withLineFeeds(transform.NewReader(r, unicode.BOMOverride(labelled.NewDecoder())))
}

// Readable makes valid UTF-8 of lines that Reader gave. It is the only place that guesses.
func (d *Decoder) Readable(lines string) string {
	if d.Label != "" || utf8.ValidString(lines) {
		return strings.ToValidUTF8(lines, "\uFFFD")
	}
	d.Guessed = true
	var out strings.Builder
	for line := range strings.Lines(lines) {
		if !utf8.ValidString(line) {
			line, _ = charmap.Windows1252.NewDecoder().String(line) // this decoder never fails
		}
		out.WriteString(line)
	}
	return out.String()
}

// HasBOM reports whether a file that begins with head names its own encoding.
func HasBOM(head []byte) bool {
	bom, _ := bomOf(head)
	return bom != ""
}

func bomOf(head []byte) (bom string, label Label) {
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return "\xef\xbb\xbf", "utf-8"
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return "\xff\xfe", "utf-16le"
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return "\xfe\xff", "utf-16be"
	}
	return "", ""
}

// IsBinary judges by a file's first bytes. A source file may hold a NUL or two;
// in a program or an archive, control bytes are everywhere.
func IsBinary(head []byte, label Label) bool {
	head = head[:min(len(head), 8000)]
	if HasBOM(head) || strings.Contains(strings.ToLower(string(label)), "16") || bytes.IndexByte(head, 0) < 0 {
		return false
	}
	controls := 0
	for _, b := range head {
		if b < '\t' || b > '\r' && b < 0x1b {
			controls++
		}
	}
	return controls > 1+len(head)/100
}
