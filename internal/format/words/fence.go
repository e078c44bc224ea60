package words

import "strings"

// Fence is a run of backticks that is longer than any in text, so that it can hold text as a block of Markdown.
func Fence(text string) string {
	longest := 2
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return strings.Repeat("`", longest+1)
}
