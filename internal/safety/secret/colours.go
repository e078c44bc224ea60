package secret

import (
	"slices"
	"strings"
)

// A colourCut is where a colour code stood in a text that has lost them all.
type colourCut struct {
	// at is in the text without codes; lost counts the bytes of this code and of those before it.
	at, lost int
}

// withoutColours drops codes such as ESC [ 31 m, and the ESC [ K that grep sets beside them.
func withoutColours(text string) (plain string, cuts []colourCut) {
	const start = "\x1b["
	if !strings.Contains(text, start) {
		return text, nil
	}
	var kept strings.Builder
	for rest := text; rest != ""; {
		before, after, _ := strings.Cut(rest, start)
		kept.WriteString(before)
		rest = strings.TrimLeft(after, "0123456789;:")
		if isOneOf(byteAt(rest, 0), "mK") {
			rest = rest[1:]
		}
		cuts = append(cuts, colourCut{at: kept.Len(), lost: len(text) - len(rest) - kept.Len()})
	}
	return kept.String(), cuts
}

// placeWithColours turns the place of a byte in the plain text into its place in the coloured one.
func placeWithColours(at int, cuts []colourCut) int {
	earlier, _ := slices.BinarySearchFunc(cuts, at+1, func(cut colourCut, at int) int { return cut.at - at })
	if earlier == 0 {
		return at
	}
	return at + cuts[earlier-1].lost
}

// findAcrossColours returns the secrets that a colour code may cut, as where grep marks its match.
func (m *Masker) findAcrossColours(text string, shapes bool) []span {
	plain, cuts := withoutColours(text)
	if cuts == nil {
		return nil
	}
	spans := m.find(plain, shapes).spans
	for i, found := range spans {
		spans[i].start = placeWithColours(found.start, cuts)
		spans[i].end = placeWithColours(found.end-1, cuts) + 1
	}
	return spans
}
