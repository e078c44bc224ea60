package unfold

import (
	"regexp"
	"strings"
	"sync"
)

var (
	// ownFolder matches $(dirname "$0") in its usual spellings.
	ownFolder = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\$\(\s*dirname (?:-- )?"?\$(?:0|\{0\}|\{?BASH_SOURCE(?:\[0\])?\}?)"?\s*\)|\$\{0%/\*\}`)
	})
	// absolute matches $(cd /a/folder && pwd).
	absolute = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\$\(\s*cd (?:-- )?"?(/[^"$()]*?)"?(/[./]*)?(?: &?> ?/dev/null(?: 2>&1)?)? ?(?:&&|;) pwd(?: -P)?\s*\)`)
	})
)

// withOwnFolder writes its folder into a script that works that out, as many do before all else.
func withOwnFolder(code, folder string) string {
	if strings.ContainsAny(folder, "\"'$`\\()") {
		return code
	}
	code = ownFolder().ReplaceAllLiteralString(code, folder)
	return absolute().ReplaceAllString(code, "$1$2")
}
