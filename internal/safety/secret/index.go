package secret

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Every value is at least minLength long, so it covers a whole gram at one of
// the text's every stride-th bytes. A scan looks at those alone, however many values there are.
const (
	gram   = 4
	stride = minLength - gram + 1
)

// An index finds the known values. It does not change once it is built.
type index struct {
	filter [1 << 10]uint64
	grams  map[uint32][]needle
	// sorted are the texts of all needles.
	sorted  []string
	longest int
}

// A needle is one spelling of a known value.
type needle struct {
	known
	text string
	// offset is where in text the gram starts.
	offset int
}

func (m *Masker) index() *index {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.built != nil || len(m.values) == 0 {
		return m.built
	}
	m.built = &index{grams: map[uint32][]needle{}}
	for _, value := range slices.Sorted(maps.Keys(m.values)) {
		entry := m.values[value]
		if entry.reach == outsidePaths && m.public[value] {
			entry.reach = besideName
		}
		for _, form := range forms(value, entry.reach) {
			m.built.add(form, entry)
		}
	}
	slices.Sort(m.built.sorted)
	return m.built
}

// forms returns a value as it appears raw, in JSON, in a URL and in base64, and each line of a long one.
func forms(value string, r reach) []string {
	if r == verbatim {
		return []string{value}
	}
	all := slices.Concat([]string{value}, jsonForms(value), urlForms(value), base64Forms(value))
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) >= 20 && !strings.HasPrefix(line, "-----") {
			all = append(all, line)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// jsonForms has the spellings of Go, which escapes <, > and &, of PHP, which escapes /, and of the others.
func jsonForms(value string) []string {
	encode := func(escapeHTML bool) string {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(value) // a string always encodes
		return quoted.String()[1 : quoted.Len()-2]
	}
	plain := encode(false)
	return []string{plain, encode(true), strings.ReplaceAll(plain, "/", `\/`)}
}

// urlForms has the spellings of a form, of JavaScript's encodeURIComponent, and of Python's quote.
func urlForms(value string) []string {
	form := url.QueryEscape(value)
	strict := strings.ReplaceAll(form, "+", "%20")
	javaScript := strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(strict)
	return []string{form, strict, javaScript, strings.ReplaceAll(strict, "%2F", "/")}
}

// base64Forms has the value by itself and, if it is long enough not to occur by chance, at each offset in a longer text.
func base64Forms(value string) []string {
	parts := []string{value}
	for shift := 0; shift < 3 && len(value) >= 12; shift++ {
		rest := value[shift:]
		parts = append(parts, rest[:len(rest)/3*3])
	}
	var encoded []string
	for _, part := range parts {
		encoded = append(encoded, base64.StdEncoding.EncodeToString([]byte(part)), base64.URLEncoding.EncodeToString([]byte(part)))
	}
	return encoded
}

func gramAt(text string, i int) uint32 {
	text = text[i : i+gram]
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
}

func hash(g uint32) uint16 { return uint16(g * 0x9E3779B1 >> 16) }

func (x *index) mayHold(g uint32) bool {
	h := hash(g)
	return x.filter[h>>6]&(1<<(h&63)) != 0
}

func (x *index) add(text string, entry known) {
	x.sorted = append(x.sorted, text)
	x.longest = max(x.longest, len(text))
	for offset := range stride {
		g := gramAt(text, offset)
		x.filter[hash(g)>>6] |= 1 << (hash(g) & 63)
		x.grams[g] = append(x.grams[g], needle{entry, text, offset})
	}
}

func (x *index) find(s *search) {
	if x == nil {
		return
	}
	text := s.text
	for i := 0; i+gram <= len(text); i += stride {
		g := gramAt(text, i)
		if !x.mayHold(g) {
			continue
		}
		for _, n := range x.grams[g] {
			start := i - n.offset
			if start < 0 || !strings.HasPrefix(text[start:], n.text) {
				continue
			}
			end := start + len(n.text)
			if end == len(text) && n.reach < anywhere {
				s.needsMore(start) // what follows decides
			}
			if name := n.nameAt(text, start, end); name != "" {
				s.found(start, end, name)
			}
		}
	}
}

// unfinished returns where the longest end of text starts that a value begins with.
func (x *index) unfinished(text string) int {
	if x == nil {
		return len(text)
	}
	for i := max(0, len(text)-x.longest+1); i < len(text); i++ {
		if i+gram <= len(text) && !x.mayHold(gramAt(text, i)) {
			continue
		}
		end := text[i:]
		next, _ := slices.BinarySearch(x.sorted, end+"\x00")
		if next < len(x.sorted) && strings.HasPrefix(x.sorted[next], end) {
			return i
		}
	}
	return len(text)
}
