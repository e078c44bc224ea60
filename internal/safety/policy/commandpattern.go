package policy

import (
	"path"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
)

// A commandPattern is a terminal rule. Allowing is strict and blocking is loose,
// so that a doubt never lets a command through.
type commandPattern struct {
	// steps are the rule's commands; only a rule such as "curl * | sh" has several.
	steps [][]script.Word
	// text is set for a rule that is no plain command, and is matched against the whole line.
	text string
}

func (p *Policy) compileCommand(pattern string, allows bool) (c commandPattern, inert string) {
	pattern = strings.ReplaceAll(pattern, "\u00a0", " ")      // pasted text often has no-break spaces
	if inner, ok := strings.CutPrefix(pattern, "Bash("); ok { // as Claude Code writes it
		pattern = strings.TrimSuffix(inner, ")")
		if start, ok := strings.CutSuffix(pattern, ":*"); ok {
			pattern = start + " *"
		}
	}
	steps, plain := script.Pattern(pattern, p.Places.UserHome)
	switch {
	case allows && (!plain || len(steps) != 1):
		return c, "each command of a line is judged alone, so give each a rule without pipes, redirections or variables"
	case !plain || len(steps) == 0:
		return commandPattern{text: "*" + squeeze(pattern) + "*"}, ""
	}
	return commandPattern{steps: steps}, ""
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// literal is the rule without its lone stars: the least that it names.
func (c commandPattern) literal() []script.Word {
	return slices.DeleteFunc(slices.Clone(c.steps[0]), isStar)
}

func isStar(w script.Word) bool { return w.Text == "*" }

// allows reports whether the rule names exactly these words.
func (c commandPattern) allows(words []script.Word) bool {
	if slices.ContainsFunc(words, func(w script.Word) bool { return w.Derived || !w.Known() }) {
		return false
	}
	texts := script.Texts(words)
	pattern := script.Texts(c.steps[0])
	if isSystemProgram(texts[0]) && !strings.Contains(pattern[0], "/") {
		texts[0] = script.ProgramName(texts[0])
	}
	// "git diff*" is meant to take arguments; "rm /tmp/*" is not meant to take other paths.
	if last := pattern[len(pattern)-1]; last != "*" && strings.HasSuffix(last, "*") && !strings.Contains(last, "/") {
		pattern = append(pattern, "*")
	}
	// ends[j] says that the pattern so far can match the first j words.
	ends := make([]bool, len(texts)+1)
	ends[0] = true
	for _, want := range pattern {
		if want == "*" {
			for j := range texts {
				ends[j+1] = ends[j+1] || ends[j]
			}
			continue
		}
		for j := len(texts) - 1; j >= 0; j-- {
			ends[j+1] = ends[j] && (want == texts[j] || wildcard(want, texts[j]) && !strings.Contains(texts[j]+"/", "../"))
		}
		ends[0] = false
	}
	return ends[len(texts)]
}

// isSystemProgram reports whether a program is found where commands cannot put one.
func isSystemProgram(text string) bool {
	switch dir, _ := path.Split(text); dir {
	case "", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/opt/homebrew/bin/":
		return true
	}
	return false
}

// certainty is how sure a match is.
type certainty int

const (
	no certainty = iota
	// maybe is a match that depends on what is only known at run time.
	maybe
	yes
)

// catches reports whether a block or ask rule applies to a command line.
func (c commandPattern) catches(line string, parts []*script.Part) certainty {
	if c.text != "" {
		return certain(wildcard(c.text, squeeze(line)))
	}
	all := yes
	for _, step := range c.steps {
		best, at := no, 0
		for i, part := range parts {
			if found := catchesPart(step, part); found > best {
				best, at = found, i
			}
		}
		if all = min(all, best); all == no {
			return no
		}
		parts = parts[at+1:]
	}
	return all
}

func certain(match bool) certainty {
	if match {
		return yes
	}
	return no
}

// catchesPart matches a rule's start against a command's. The rule's flags may
// stand anywhere, alone or bundled, and the command may have more of them.
func catchesPart(pattern []script.Word, part *script.Part) certainty {
	program, args := pattern[0].Text, part.Args()
	if strings.Contains(program, "*") && wildcard(strings.Join(script.Texts(pattern), " "), strings.Join(script.Texts(part.Words), " ")) {
		return yes
	}
	if !wildcard(script.ProgramName(program), part.Program()) {
		globbed, _ := path.Match(part.Program(), script.ProgramName(program))
		return min(maybe, certain(part.Words[0].Glob && (globbed || strings.Contains(program, "*"))))
	}
	found := yes
	var operands []string
	for _, want := range pattern[1:] {
		if want.IsFlag() {
			found = min(found, hasFlag(want.Text, part))
		} else {
			operands = append(operands, want.Text)
		}
	}
	if isStar(pattern[0]) {
		operands = append([]string{"*"}, operands...)
	}
	if found == no {
		return no
	}
	return min(found, hasOperands(operands, args, part.Dirs))
}

func hasFlag(want string, part *script.Part) certainty {
	unsure := no
	letters := want[1:]
	for _, arg := range part.Args() {
		if arg.Splits && !arg.Known() || strings.HasPrefix(strings.TrimLeft(arg.Text, "-"), script.Hole) && !arg.Fresh {
			unsure = maybe
		}
		if !arg.IsFlag() {
			continue
		}
		name, _, _ := strings.Cut(arg.Text, "=")
		if wildcard(want, arg.Text) || want == name || len(name) > 3 && name[1] == '-' && strings.HasPrefix(want, name) {
			return yes
		}
		short := shortForm(part.Program(), arg.Text)
		if long := shortForm(part.Program(), want); want[1] == '-' && long != "" && strings.Contains(short, long) {
			return yes
		}
		if want[1] == '-' {
			continue
		}
		for _, letter := range short {
			letters = strings.ReplaceAll(letters, string(letter), "")
		}
		if strings.Trim(letters, "*") == "" {
			return yes
		}
	}
	return unsure
}

// shortForm returns the letters that a flag stands for, where those are known.
func shortForm(program, flag string) string {
	switch {
	case flag == "--force":
		return "f"
	case flag == "--recursive":
		return "rR"
	case strings.HasPrefix(flag, "--"):
		return ""
	case program == "rm" && strings.ContainsAny(flag, "rR"):
		return flag[1:] + "rR"
	}
	return flag[1:]
}

// hasOperands looks for the wanted words in order. It passes over flags, over
// what may be their values and, for a path, over other operands.
func hasOperands(wanted []string, args []script.Word, dirs []string) certainty {
	// reach[i] is how surely the first i wanted words have been seen.
	reach := make([]certainty, len(wanted)+1)
	reach[0] = yes
	passStars := func() {
		for i, want := range wanted {
			if want == "*" {
				reach[i+1] = max(reach[i+1], reach[i])
			}
		}
	}
	passStars()
	for n, arg := range args {
		if arg.IsFlag() && arg.Known() {
			continue
		}
		if arg.Splits && !arg.Known() {
			return max(reach[len(wanted)], min(slices.Max(reach), maybe))
		}
		optional := n > 0 && args[n-1].IsFlag() && !strings.Contains(args[n-1].Text, "=") || strings.HasPrefix(arg.Text, "+")
		for i := len(wanted) - 1; i >= 0; i-- {
			if reach[i] == no {
				continue
			}
			reach[i+1] = max(reach[i+1], min(reach[i], matchesOperand(wanted[i], arg, dirs)))
			if !optional && wanted[i] != "*" && !strings.Contains(wanted[i], "/") {
				reach[i] = min(reach[i], certain(!arg.Known()), maybe)
			}
		}
		passStars()
	}
	return reach[len(wanted)]
}

func matchesOperand(want string, arg script.Word, dirs []string) certainty {
	if !arg.Known() {
		return min(maybe, certain(strings.Contains(want, "*") || wildcard(strings.ReplaceAll(arg.Text, script.Hole, "*"), want)))
	}
	if wildcard(want, arg.Text) || strings.Contains(want+arg.Text, "/") && arg.Text != "" && wildcard(path.Clean(want), path.Clean(arg.Text)) {
		return yes
	}
	if strings.HasPrefix(want, "/") && !strings.Contains(want, "*") &&
		slices.ContainsFunc(script.Locate(arg, dirs), func(full string) bool { return path.Clean(full) == path.Clean(want) }) {
		return yes
	}
	globbed, err := path.Match(strings.ReplaceAll(arg.Text, "[!", "[^"), want)
	return min(maybe, certain(arg.Glob && (globbed || err != nil || strings.Contains(arg.Text, "[:"))))
}
