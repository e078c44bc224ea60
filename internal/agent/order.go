package agent

import (
	"slices"
	"strings"
	"unicode"
)

// isOrder reports whether a request surely asks for something to be done. A small model
// that is reminded to act will act, so in doubt, and in any language but English, it is none.
func isOrder(request string) bool {
	request = strings.ToLower(request)
	words := strings.FieldsFunc(request, func(r rune) bool { return !unicode.IsLetter(r) })
	if strings.ContainsAny(request, "?？") || slices.ContainsFunc(words, isQuestionWord) {
		return false
	}
	clauses := strings.NewReplacer(". ", "\n", ", ", "\n", "; ", "\n", ": ", "\n", "! ", "\n").Replace(request)
	return slices.ContainsFunc(strings.Split(clauses, "\n"), startsWithOrder)
}

func isQuestionWord(word string) bool {
	return isAmong(word, "what whats which who whose why how whether wonder explain describe difference")
}

// startsWithOrder holds for "please fix it", but not for "build is red" or "make test fails".
func startsWithOrder(clause string) bool {
	words := slices.DeleteFunc(strings.Fields(clause), func(word string) bool { return isAmong(word, "please now also just then") })
	if len(words) == 0 || !isAmong(words[0], orderVerbs) {
		return false
	}
	return !slices.ContainsFunc(words[:min(len(words), 3)], func(word string) bool {
		return isAmong(strings.TrimRight(word, ".!"), "is are was has does fails failed hangs crashes works broken")
	})
}

func isAmong(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

const orderVerbs = `add append build bump change clean clear comment commit compile convert copy correct create delete disable
	drop edit enable execute extract fix format generate implement increase insert install lower make merge modify move put raise
	refactor remove rename replace revert rewrite run save set sort split start stop swap switch tag take turn uncomment
	unzip update upgrade write zip`
