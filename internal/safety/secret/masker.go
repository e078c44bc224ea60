// Package secret keeps credentials out of text and out of commands' environments.
//
// A secret is found in one of two ways. A known value was learnt from a variable
// or a file, and is found wherever it stands. A shape is text that gives itself
// away, such as a token's prefix or the password in a URL.
package secret

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"chela/internal/system/config"
)

const (
	maskStart = "[chela-masked:"
	maskEnd   = "]"
	// minLength is the shortest value that is masked; shorter ones occur by chance.
	minLength = 6
	// unnamed labels a secret that has no usable name.
	unnamed    = "secret"
	privateKey = "private_key"
)

// A Masker replaces secrets with a mask that names their variable or their
// kind. It is safe for concurrent use, and a nil Masker masks nothing.
type Masker struct {
	mu     sync.Mutex
	values map[string]known
	// public are words that the project uses openly, such as its folders' names.
	public map[string]bool
	// files says how each file looked when its values were learnt.
	files map[string]fs.FileInfo
	// built is nil until the first use after a change.
	built *index
}

// NewMasker knows the secret variables of env, and any further values.
func NewMasker(env config.Env, values ...string) *Masker {
	m := &Masker{values: map[string]known{}, public: map[string]bool{}, files: map[string]fs.FileInfo{}}
	m.AddVariables(env)
	m.Add(values...)
	return m
}

// Mask returns text with every known value and every shape masked.
func (m *Masker) Mask(text string) string { return replace(text, m.search(text, true).spans) }

// MaskKnown masks known values only. It is for what the user or the model wrote:
// a key that is typed on purpose, or made up for a test, has to stay usable.
func (m *Masker) MaskKnown(text string) string { return replace(text, m.search(text, false).spans) }

// Names lists what Mask would hide in text, each variable or kind once.
func (m *Masker) Names(text string) []string {
	var names []string
	for _, s := range m.search(text, true).spans {
		if !slices.Contains(names, s.name) {
			names = append(names, s.name)
		}
	}
	return names
}

// A span is the place of one secret.
type span struct {
	start, end int
	name       string
}

// A search is one pass over a text.
type search struct {
	text  string
	spans []span
	// undecided is where the first thing starts that further text could make a secret.
	undecided int
	// openPatch is the length of the secret file's patch that the text ends in, with its header.
	openPatch int
	// inVariable says that the text is the value of a variable, and so holds no code.
	inVariable bool
	// readTo is the end of the last candidate, and nested counts the candidates that began inside others.
	readTo, nested int
}

func (s *search) found(start, end int, name string) {
	s.spans = append(s.spans, span{start, end, label(name)})
}

// needsMore notes that the text ended while something that begins at start was being read.
func (s *search) needsMore(start int) { s.undecided = min(s.undecided, start) }

func (m *Masker) find(text string, shapes bool) search {
	s := search{text: text, undecided: len(text)}
	m.index().find(&s)
	if shapes {
		s.findShapes()
		s.findInPatches()
	}
	return s
}

// search returns the secrets in order, with those that overlap joined.
func (m *Masker) search(text string, shapes bool) search {
	if m == nil {
		return search{text: text, undecided: len(text)}
	}
	s := m.find(text, shapes)
	s.spans = append(s.spans, m.findAcrossColours(text, shapes)...)
	// The sort is stable, so that a known value's name wins over a shape's.
	slices.SortStableFunc(s.spans, func(a, b span) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	joined := s.spans[:0]
	for _, next := range s.spans {
		last := len(joined) - 1
		if last >= 0 && next.start < joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	s.spans = joined
	return s
}

func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, s := range spans {
		out.WriteString(text[done:s.start])
		out.WriteString(maskStart + s.name + maskEnd)
		done = s.end
	}
	out.WriteString(text[done:])
	return out.String()
}

// HoldsMask reports whether text has a mask in it, which must not be written over the real value.
func HoldsMask(text string) bool {
	for {
		_, rest, found := strings.Cut(text, maskStart)
		if !found {
			return false
		}
		name, _, closed := strings.Cut(rest[:min(len(rest), maxName+1)], maskEnd)
		if closed && isName(name) {
			return true
		}
		text = rest
	}
}
