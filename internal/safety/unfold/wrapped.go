package unfold

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"chela/internal/safety/policy/script"
)

const (
	// mostWrappers is how many may stand inside each other, as in retry run git push.
	mostWrappers = 3
	// mostLeadingWords may come before the command, as a count and a label do in retry 3 "Pushing" git push.
	mostLeadingWords = 2
)

// noteRunners notes the functions that run their arguments, or pass them to a program.
func (u *unfolder) noteRunners(functions []script.Function, dir string) {
	for _, function := range functions {
		body := script.Parse(function.Body, dir, u.userHome, u.env)
		if slices.ContainsFunc(body.Parts, u.runsArguments) {
			u.runners[function.Name] = true
		}
		if slices.ContainsFunc(body.Parts, passesArguments) {
			u.forwarders[function.Name] = function.Body
		}
	}
}

// passesArguments holds for git "$@" and make "$@".
func passesArguments(part *script.Part) bool {
	args := part.Args()
	if len(args) == 0 || args[0].Text != script.Hole || !part.Words[0].Known() || part.IsPrinter() {
		return false
	}
	return args[0].Splits || part.Program() == "git"
}

// forwarded returns the command that a function makes of its arguments, if the part calls such a one.
func (u *unfolder) forwarded(part *script.Part) []string {
	body, forwards := u.forwarders[part.Words[0].Text]
	if !forwards {
		return nil
	}
	parts := script.ParseAssumingCd(body, knownDir(part), u.userHome, u.env).Parts
	at := slices.IndexFunc(parts, passesArguments)
	if at < 0 {
		return nil
	}
	command := quote(slices.Concat(parts[at].Words[:1], part.Args()))
	if dirs := parts[at].Dirs; len(dirs) == 1 && !strings.Contains(dirs[0], script.Hole) { // git -C may have moved it
		command = "cd " + quote([]script.Word{{Text: dirs[0]}}) + " && " + command
	}
	return []string{command}
}

// runsArguments holds for "$@", $DRY_RUN and their kin, and for a function that has one.
func (u *unfolder) runsArguments(part *script.Part) bool {
	return part.Words[0].Text == script.Hole || u.runners[part.Words[0].Text]
}

// wrapped returns the commands that may stand in a part's arguments, for a wrapper that the parser does not know.
func (u *unfolder) wrapped(part *script.Part) (commands []string) {
	args := part.Args()
	texts := script.Texts(args)
	switch dashes := slices.Index(texts, "--"); {
	case u.runsArguments(part):
		for i := range min(len(args), mostLeadingWords+1) {
			if strings.Contains(texts[i], " ") { // for eval
				commands = append(commands, strings.ReplaceAll(texts[i], script.Hole, unknown))
			} else {
				commands = append(commands, quote(args[i:]))
			}
		}
		return commands
	case part.Program() == "git", part.IsPrinter():
		return nil
	case part.Program() == "ssh-agent" && len(args) > 0 && !args[0].IsFlag():
		return []string{quote(args)}
	case dashes > 0 && (texts[0] == "run" || texts[0] == "exec"): // as in op run -- COMMAND
		return []string{quote(args[dashes+1:])}
	}
	if at := slices.Index(texts, "git"); at >= 0 && at+1 < len(texts) && isCommonVerb(texts[at+1]) {
		return []string{quote(args[at:])}
	}
	if at := slices.IndexFunc(texts, isShell); at >= 0 && at+1 < len(texts) && strings.HasPrefix(texts[at+1], "-") {
		return []string{quote(args[at:])} // as in a wrapper's sh -c CODE
	}
	return nil
}

// quote writes words as shell code.
func quote(words []script.Word) string {
	var quoted []string
	for _, word := range words {
		text, err := syntax.Quote(word.Text, syntax.LangBash)
		switch {
		case err != nil: // it has a Hole
			text = unknown
		case word.Glob && !strings.Contains(word.Text, " "):
			text = word.Text
		}
		quoted = append(quoted, text)
	}
	return strings.Join(quoted, " ")
}
