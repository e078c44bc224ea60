package document

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxTokenBytes = 16 << 20
	maxXMLDepth   = 200
	maxTreeNodes  = 1_500_000
)

var errTooComplex = errors.New("the file is past the limits of size or nesting for one element")

// A scanner reads XML a tag at a time, within limits, and ignores namespaces.
type scanner struct {
	decoder *xml.Decoder
	// allowance is how much may be read before the next tag. The decoder has no limit of its own.
	allowance *io.LimitedReader
	// text came before the tag.
	text       []byte
	name       string
	attributes []xml.Attr
	// opens is false at an element's end, which <c/> has too.
	opens bool
	depth int
	err   error
}

func newScanner(r io.Reader) *scanner {
	allowance := &io.LimitedReader{R: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 64<<10)}
	decoder := xml.NewDecoder(allowance)
	decoder.Strict = false
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return input, nil // its BOM has been acted on
		}
		return charset.NewReaderLabel(label, input)
	}
	return &scanner{decoder: decoder, allowance: allowance}
}

// next moves to the next tag, and reports whether there is one.
func (s *scanner) next() bool {
	s.text = s.text[:0]
	s.allowance.N = maxTokenBytes
	for s.err == nil {
		var token xml.Token
		token, s.err = s.decoder.RawToken()
		if s.allowance.N == 0 || s.depth > maxXMLDepth {
			s.err = errTooComplex
			return false
		}
		switch token := token.(type) {
		case xml.CharData:
			s.text = append(s.text, token...)
		case xml.StartElement:
			s.name = token.Name.Local
			s.attributes = token.Attr
			s.opens = true
			s.depth++
			return true
		case xml.EndElement:
			s.name = token.Name.Local
			s.opens = false
			s.depth--
			return true
		}
	}
	return false
}

// failure is nil only if the XML was read without a fault, and did not break off.
func (s *scanner) failure() error {
	switch {
	case s.err == nil, errors.Is(s.err, io.EOF) && s.depth == 0:
		return nil
	case errors.Is(s.err, errTooComplex):
		return s.err
	case errors.Is(s.err, io.EOF):
		return errors.New("the file is damaged: its XML breaks off")
	}
	return fmt.Errorf("the file is damaged: %w", s.err)
}

func (s *scanner) at(name string) bool     { return s.opens && s.name == name }
func (s *scanner) atEnd(name string) bool  { return !s.opens && s.name == name }
func (s *scanner) attr(name string) string { return attribute(s.attributes, name) }

// seek moves to the next element of that name.
func (s *scanner) seek(name string) bool {
	for s.next() {
		if s.at(name) {
			return true
		}
	}
	return false
}

func attribute(attributes []xml.Attr, name string) string {
	value, _ := lookUp(attributes, name)
	return value
}

func lookUp(attributes []xml.Attr, name string) (value string, found bool) {
	for _, a := range attributes {
		if a.Name.Local == name && a.Name.Space != "xmlns" {
			return a.Value, true
		}
	}
	return "", false
}

// A node is an element, read whole. The methods take nil for an absent one.
type node struct {
	name       string
	attributes []xml.Attr
	// before is the parent's text just before this element. text is this one's, after its last child.
	before, text string
	children     []*node
}

// tree reads the element that the scanner is at.
func (s *scanner) tree() *node {
	budget := maxTreeNodes
	return s.subtree(&budget)
}

func (s *scanner) subtree(budget *int) *node {
	n := &node{name: s.name, attributes: s.attributes, before: string(s.text)}
	for s.next() {
		if s.opens {
			*budget--
		}
		*budget -= int(maxTokenBytes-s.allowance.N) / 128
		switch {
		case *budget < 0:
			s.err = errTooComplex
		case s.opens:
			n.children = append(n.children, s.subtree(budget))
		default:
			n.text = string(s.text)
			return n
		}
	}
	return n
}

func (n *node) attr(name string) string {
	if n == nil {
		return ""
	}
	return attribute(n.attributes, name)
}

// child follows a path such as "pPr/numPr".
func (n *node) child(path string) *node {
	name, rest, deeper := strings.Cut(path, "/")
	for _, child := range n.all() {
		if child.name == name && deeper {
			return child.child(rest)
		} else if child.name == name {
			return child
		}
	}
	return nil
}

func (n *node) all() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// find returns the outermost elements of that name below n.
func (n *node) find(name string) (found []*node) {
	for _, child := range n.all() {
		if child.name == name {
			found = append(found, child)
		} else {
			found = append(found, child.find(name)...)
		}
	}
	return found
}

// plain is all the text in n, on one line.
func (n *node) plain() string {
	var text strings.Builder
	n.writeText(&text)
	return oneLine(text.String())
}

func (n *node) writeText(to *strings.Builder) {
	if n == nil {
		return
	}
	for _, child := range n.children {
		to.WriteString(child.before)
		child.writeText(to)
	}
	to.WriteString(n.text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// val is the "val" attribute at a path, where Word keeps nearly every setting.
func (n *node) val(path string) string { return n.child(path).attr("val") }
