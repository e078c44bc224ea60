package secret

import "strings"

// MaskDiff masks a change that the model has made. Shapes count only in the
// file's own lines, or the model could dress code as a password and have it approved
// unseen. What they find there is masked in the added lines too, since an edit of
// one word repeats the rest of its line.
func (m *Masker) MaskDiff(diff string) string {
	diff = m.MaskKnown(diff)
	var spans []span
	old := NewMasker(nil)
	lineStart := 0
	passed := 0
	for _, found := range m.search(diff, true).spans {
		if end := strings.LastIndexByte(diff[passed:found.start], '\n'); end >= 0 {
			lineStart = passed + end + 1
		}
		passed = found.start
		if diff[lineStart] != '+' {
			spans = append(spans, found)
			old.add(found.name, diff[found.start:found.end])
		}
	}
	return old.MaskKnown(replace(diff, spans))
}

// findInPatches reads a patch of a secret file as that file. An old version, as
// git log -p prints it, has values that no file holds any more.
func (s *search) findInPatches() {
	const header = "diff --git "
	for at := 0; ; {
		next := strings.Index(s.text[at:], header)
		if next < 0 {
			return
		}
		start := at + next
		at = start + len(header)
		names, _, _ := strings.Cut(s.text[at:], "\n")
		at += len(names)
		path := strings.Trim(names[strings.LastIndexByte(names, ' ')+1:], "\"\r")
		if !IsFile(path) {
			continue
		}
		patch, _, ended := strings.Cut(s.text[at:], header)
		if !ended {
			s.openPatch = len(s.text) - start
		}
		s.findInPatch(path, patch, at)
	}
}

// findInPatch searches one file's patch, which begins at offset.
func (s *search) findInPatch(path, patch string, offset int) {
	var content strings.Builder
	_, hunks, _ := strings.Cut(patch, "\n@@")
	for line := range strings.Lines(hunks) {
		if isOneOf(line[0], "+- ") {
			content.WriteString(line[1:])
		}
	}
	// The rest of the first line is the hunk's header.
	_, text, _ := strings.Cut(content.String(), "\n")
	file := NewMasker(nil)
	file.addText(path, text, kindOfFile(path))
	for _, found := range file.search(patch, false).spans {
		s.found(offset+found.start, offset+found.end, found.name)
	}
	lastLine := strings.LastIndexByte(patch, '\n') + 1
	if offset+len(patch) == len(s.text) && len(patch)-lastLine < maxValue {
		s.needsMore(offset + lastLine)
	}
}
