package secret

// lookBack is how much of the text before a secret can decide that it is one.
const lookBack = 256

// mostOpenPatch is how far back a stream keeps the header that names a patch's secret file.
const mostOpenPatch = 256 << 10

// A Stream masks text that arrives in pieces, wherever those are cut. It is for one goroutine.
// It does not hold back a secret with a colour code inside, so drop those codes first.
type Stream struct {
	masker *Masker
	shapes bool
	// shown is the end of what was passed on, and held is what was not yet.
	shown, held string
}

// Stream starts a stream that masks as Mask does.
func (m *Masker) Stream() *Stream { return &Stream{masker: m, shapes: true} }

// KnownStream starts a stream that masks as MaskKnown does.
func (m *Masker) KnownStream() *Stream { return &Stream{masker: m} }

// Next returns what can be shown now. It holds back only an end that may be the start of a secret.
func (s *Stream) Next(piece string) string {
	text := s.shown + s.held + piece
	found := s.masker.search(text, s.shapes)
	cut := min(found.undecided, s.masker.index().unfinished(text))
	return s.release(found, cut)
}

// Flush returns what was held back.
func (s *Stream) Flush() string {
	text := s.shown + s.held
	rest := s.release(s.masker.search(text, s.shapes), len(text))
	s.shown = ""
	return rest
}

// release passes on the new text up to cut, or up to a secret that lies across cut.
func (s *Stream) release(found search, cut int) string {
	from := len(s.shown)
	cut = max(cut, from)
	var spans []span
	for _, secret := range found.spans {
		if secret.end <= from {
			continue
		}
		start := max(secret.start, from)
		if secret.end > cut {
			cut = min(cut, start)
			break
		}
		spans = append(spans, span{start - from, secret.end - from, secret.name})
	}
	kept := max(0, cut-lookBack)
	if found.openPatch <= mostOpenPatch {
		kept = min(kept, len(found.text)-found.openPatch)
	}
	s.shown = found.text[kept:cut]
	s.held = found.text[cut:]
	return replace(found.text[from:cut], spans)
}
