package unfold

import (
	"slices"
	"strings"
	"unicode"
)

// callLength is how many words after "git" may belong to one call.
const callLength = 12

// gitCallsIn guesses, from the words alone, how a program in another language runs git.
// It finds run(["git", "-C", dir, "push"]) as well as repo.git.show(rev), and writes them as shell code.
func gitCallsIn(program string) string {
	if !strings.Contains(program, "git") {
		return ""
	}
	words := strings.FieldsFunc(program, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) })
	var calls []string
	for i, word := range words {
		if word != "git" {
			continue
		}
		after := words[i+1 : min(i+1+callLength, len(words))]
		if next := slices.Index(after, "git"); next >= 0 {
			after = after[:next]
		}
		if call := gitCall(after); call != "" && !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	return strings.Join(calls, "")
}

// gitCall keeps the verb and the flags. What it is applied to is unknown, and so is what becomes of the output.
func gitCall(words []string) string {
	verbs := []string{"add", "commit", "push", "log", "show", "diff", "grep", "blame", "cat-file", "archive"}
	at := slices.IndexFunc(words, func(word string) bool { return slices.Contains(verbs, word) })
	if at < 0 {
		return ""
	}
	call := []string{"git", words[at]}
	for _, word := range words[at+1:] {
		if strings.HasPrefix(word, "-") && strings.Trim(word, "-") != "" {
			call = append(call, word)
		}
	}
	return strings.Join(call, " ") + " $UNKNOWN | sed\n"
}
