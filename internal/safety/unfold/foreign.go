package unfold

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// gitCall matches git with its verb: in a string, in a list of strings, or as a method. A folder may stand between them.
var gitCall = sync.OnceValue(func() *regexp.Regexp {
	const (
		gap    = `["'\x60\s,.(\[]+`
		folder = `(?:-C` + gap + `[^\s,]+` + gap + `)?`
		verb   = `(add|commit|push|log|show|diff|grep|blame|cat-file|archive)\b`
	)
	return regexp.MustCompile(`(?:^|[^\w.]|\w\.)git` + gap + folder + `(?:--no-pager` + gap + `)?` + verb + `(.*)`)
})

var (
	comment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)(?:^|\s)(?:#|//) .*$`) })
	flag    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\B--?\w[\w-]*`) })
	// chained matches the rest of git.add(".").commit("x").push().
	chained = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\)\.(add|commit|push)\(`) })
)

// gitCallsIn guesses, from its text alone, how a program in another language runs git.
// It finds run(["git", "-C", dir, "push"]) as well as repo.git.show(rev), and writes them as shell code.
func gitCallsIn(program string) string {
	if !strings.Contains(program, "git") {
		return ""
	}
	program = comment().ReplaceAllString(program, "")
	program = strings.NewReplacer("&&", "\n", ";", "\n").Replace(program)
	var calls []string
	for _, match := range gitCall().FindAllStringSubmatch(program, -1) {
		verb, rest := match[1], match[2]
		calls = append(calls, shellCall(verb, flag().FindAllString(rest, -1)))
		for _, next := range chained().FindAllStringSubmatch(rest, -1) {
			calls = append(calls, shellCall(next[1], nil))
		}
	}
	return strings.Join(slices.Compact(calls), "\n")
}

// shellCall leaves open what git is applied to, and what becomes of its output.
func shellCall(verb string, flags []string) string {
	return "git " + verb + " " + strings.Join(flags, " ") + " " + unknown + " | sed"
}
