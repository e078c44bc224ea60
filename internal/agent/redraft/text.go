package redraft

import (
	"slices"
	"strings"
	"unicode"

	"chela/internal/format/words"
)

// Block shows a text as small models know files best: a name, and a fenced block.
func Block(name, text string) string {
	fence := words.Fence(text)
	return name + ":\n" + fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// codeBlocks returns the lines of each fenced block that is closed. Within a
// block, a fence that names a language opens an inner one, as in a README.
func codeBlocks(answer string) [][]string {
	var blocks [][]string
	var block []string
	opening := ""
	inner := 0
	for line := range strings.SplitSeq(answer, "\n") {
		trimmed := strings.TrimSpace(line)
		language := strings.TrimLeft(trimmed, "`")
		fence := trimmed[:len(trimmed)-len(language)]
		isFence := len(fence) >= max(3, len(opening)) && !strings.Contains(language, "`")
		switch {
		case opening == "" && isFence:
			opening = fence
			continue
		case opening == "":
			continue
		case isFence && language != "":
			inner++
		case isFence && inner > 0:
			inner--
		case isFence:
			blocks = append(blocks, block)
			block = nil
			opening = ""
			continue
		}
		block = append(block, line)
	}
	return blocks
}

// candidates are an answer's blocks. If the file has fences of its own, which seem to
// close a block early, all that stands between the first fence and the last is one too.
func candidates(answer string, old []string) [][]string {
	isFence := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "```") }
	blocks := codeBlocks(answer)
	lines := strings.Split(answer, "\n")
	first, last := slices.IndexFunc(lines, isFence), len(lines)-1
	for last > first && !isFence(lines[last]) {
		last--
	}
	if first >= 0 && last > first && slices.ContainsFunc(old, isFence) {
		blocks = append(blocks, lines[first+1:last])
	}
	return blocks
}

// leavesOut reports whether a draft has a line such as "# ... rest unchanged" in the place of text.
func leavesOut(draft, old []string) bool {
	return slices.ContainsFunc(draft, func(line string) bool {
		hasDots := strings.Contains(line, "...") || strings.Contains(line, "…")
		return hasDots && !slices.Contains(old, line) && slices.ContainsFunc(wordsOf(line), func(word string) bool {
			return slices.Contains([]string{"rest", "remaining", "existing", "unchanged"}, word)
		})
	})
}

// likest picks the block that is most like old, since an answer may also show
// other files, commands, or the text as it was.
func likest(blocks [][]string, old []string) []string {
	var best []string
	bestScore := -1.0
	for _, block := range blocks {
		score := keptShare(old, block) + keptShare(block, old)
		if slices.Equal(filled(block), filled(old)) {
			score = 0
		}
		if len(filled(block)) > 0 && score > bestScore {
			best = block
			bestScore = score
		}
	}
	return best
}

func wordsOf(lines ...string) []string {
	return strings.FieldsFunc(strings.ToLower(strings.Join(lines, "\n")), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

// keptShare is the part of before's words that are still in after.
func keptShare(before, after []string) float64 {
	wanted := wordsOf(before...)
	if len(wanted) == 0 {
		return 1
	}
	present := map[string]int{}
	for _, word := range wordsOf(after...) {
		present[word]++
	}
	kept := 0
	for _, word := range wanted {
		if present[word] > 0 {
			present[word]--
			kept++
		}
	}
	return float64(kept) / float64(len(wanted))
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// filled leaves out the blank lines, which models add and drop at will.
func filled(lines []string) []string { return slices.DeleteFunc(slices.Clone(lines), isBlank) }

// withMargins gives a draft the blank lines that old has before each line that
// they share, and at its end, so that the edit holds only what was meant.
func withMargins(draft, old []string) []string {
	var result, blanks []string
	rest := old
	for _, line := range draft {
		if isBlank(line) {
			blanks = append(blanks, line)
			continue
		}
		if at := slices.Index(rest, line); at >= 0 {
			isNext := len(filled(rest[:at])) == 0
			wasAtTop := at == 0 && len(rest) == len(old)
			if at > 0 && isNext || len(blanks) > 0 && !wasAtTop {
				blanks = trailingBlanks(rest[:at])
			}
			rest = rest[at+1:]
		}
		result = append(result, blanks...)
		result = append(result, line)
		blanks = nil
	}
	return append(result, trailingBlanks(old)...)
}

func trailingBlanks(lines []string) []string {
	start := len(lines)
	for start > 0 && isBlank(lines[start-1]) {
		start--
	}
	return slices.Clone(lines[start:])
}

// between is the edit from one version to another: the lines that differ, and
// as many around them as it takes to name the place.
func between(before, after []string) Edit {
	shortest := min(len(before), len(after))
	head := 0
	for head < shortest && before[head] == after[head] {
		head++
	}
	tail := 0
	for head+tail < shortest && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	whole := strings.Join(before, "\n")
	for {
		edit := Edit{
			Old: strings.Join(before[head:len(before)-tail], "\n"),
			New: strings.Join(after[head:len(after)-tail], "\n"),
		}
		isUnique := strings.Index(whole, edit.Old) == strings.LastIndex(whole, edit.Old)
		if head+tail == 0 || isUnique && !isBlank(edit.Old) && !isBlank(edit.New) {
			return edit
		}
		head = max(head-1, 0)
		tail = max(tail-1, 0)
	}
}

// A span is the lines from start up to end.
type span struct{ start, end int }

// excerptLines is about what a small model copies without a slip.
const excerptLines = 40

// excerpt chooses the part of a long file around the line that has most of the
// request's rare words. Where no line has any, it is the end.
func excerpt(lines []string, request string) span {
	if len(lines) <= excerptLines {
		return span{0, len(lines)}
	}
	found := map[string][]int{}
	for _, word := range wordsOf(request) {
		found[word] = nil
	}
	for i, line := range lines {
		for _, word := range wordsOf(line) {
			if places, wanted := found[word]; wanted {
				found[word] = append(places, i)
			}
		}
	}
	const weight = 1 << 20
	scores := make([]int, len(lines))
	for _, places := range found {
		for _, i := range places {
			scores[i] += weight / len(places)
		}
	}
	best := len(lines) - 1
	if most := slices.Max(scores); most > 0 {
		best = slices.Index(scores, most)
	}
	start := min(max(best-excerptLines/4, 0), len(lines)-excerptLines)
	return span{start, start + excerptLines}
}
