package agent

import (
	"slices"
	"strings"
)

// isOrder reports whether a request surely asks for something to be done. A small model
// that is reminded to act will act, so in doubt, and in any language but English, it is none.
func isOrder(request string) bool {
	request = strings.ToLower(strings.TrimSpace(request))
	if strings.HasSuffix(request, "?") || strings.HasSuffix(request, "？") {
		return false
	}
	startsClause := true
	for word := range strings.FieldsSeq(request) {
		bare := strings.TrimRight(word, ".,:;!?")
		bare, _, _ = strings.Cut(bare, "'") // what's
		if startsClause && isAmong(bare, questionWords) {
			return false
		}
		if startsClause && isAmong(bare, orderVerbs) {
			return true
		}
		startsClause = strings.ContainsAny(word[len(word)-1:], ".,:;!?") || isAmong(bare, "and then") || startsClause && isAmong(bare, "please now also just")
	}
	return false
}

func isAmong(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

const questionWords = `what whats which who whose when where why how is are was were does did should could would can will
	explain describe tell don do never`

const orderVerbs = `add append build bump change clean clear comment commit compile convert copy correct create delete disable
	drop edit enable execute extract fix format generate implement increase insert install lower make merge move put raise
	refactor remove rename replace revert rewrite run save set sort split start stop swap switch tag take turn uncomment
	unzip update upgrade write zip`
