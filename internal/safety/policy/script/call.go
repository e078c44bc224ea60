package script

import (
	"slices"
	"strings"
)

// call records a simple command, and whatever it starts in turn.
func (w *walker) call(words []Word, c surroundings) endDirs {
	c.depth++
	if c.depth > maxNesting {
		w.markOpaque("the command is nested too deeply to analyse")
		return c.unmoved()
	}
	if len(words) == 0 || !w.step() {
		return c.unmoved()
	}
	part := &Part{Words: words, Dirs: c.dirs, Outer: c.outer, Assigns: c.assigns || w.exports, Altered: c.altered || w.alters}
	part.HasInput = c.hasInput || w.inputReplaced
	w.inputReplaced = w.inputReplaced || c.hasInput && part.Program() == "exec"
	w.Parts = append(w.Parts, part)
	defer w.folders.note(part) // by then git's global flags are out of the way
	name, args := part.Program(), part.Args()
	if strings.Contains(name, Hole) || words[0].Splits && !words[0].Known() || words[0].Glob && strings.ContainsAny(name, "*?[") && !isOwnPrograms(words[0].Text) {
		w.markOpaque("the program to run is only known at run time")
		return c.unmoved()
	}
	c.outer = part
	switch name {
	case "cd", "pushd", "popd":
		return w.changeDir(name, args, c)
	case "sh", "bash", "zsh", "dash", "ksh", "mksh", "ash", "rbash", "fish", "csh", "tcsh":
		w.shell(part, c)
	case "eval":
		part.Transparent = true
		if len(args) > 0 && args[0].Text == "--" {
			args = args[1:]
		}
		if len(args) == 1 && w.noteUnseenCode(args[0], c) {
			break
		}
		return w.walkText(joined(args).Text, c)
	case "source", ".":
		if _, rest := (options{}).split(args); len(rest) > 0 && isStream(rest[0]) {
			w.standardInput(rest[0], c)
		}
	case "trap":
		if _, rest := (options{}).split(args); len(rest) > 1 && rest[0].Text != "-" {
			defer w.vars.scope()()
			w.walkText(joined(rest[:1]).Text, w.postponed(c))
		}
	case "alias", "hash", "enable", "fc":
		if len(args) > 0 && (name != "hash" || slices.ContainsFunc(args, func(a Word) bool { return !a.Known() || a.IsFlag() && a.Text != "-r" })) {
			w.redefines = true
			w.markOpaque(name + " changes what a command's name means")
		}
	case "read", "unset", "mapfile", "readarray", "getopts", "wait", "printf", "test", "[", "let",
		"export", "declare", "typeset", "local", "readonly":
		w.setsVariables(name, args)
	case "git":
		w.git(part, c)
	case "find":
		w.find(args, c)
	case "fd", "fdfind":
		if i := slices.IndexFunc(args, func(a Word) bool { return isOneOf(a.Text, "-x -X --exec --exec-batch") }); i >= 0 {
			w.call(append(fillIn(args[i+1:], "{", unknownWords()), Word{Text: Hole, Derived: true}), c)
		}
	default:
		if wrap, ok := wrapperOf(name); ok {
			return w.unwrap(part, wrap, c)
		}
	}
	return c.unmoved()
}

func movesShell(program string) bool { return isOneOf(program, "cd pushd popd") }

func (w *walker) changeDir(name string, args []Word, c surroundings) endDirs {
	w.vars.moves = true
	w.ChangesDir = true
	target := Word{Text: Hole}
	switch _, rest := (options{}).split(args); {
	case name == "cd" && len(rest) == 0:
		target = w.variable("HOME", c)
	case name != "popd" && len(rest) == 1 && rest[0].Text != "-" && !strings.HasPrefix(rest[0].Text, "+") && !c.outer.Altered:
		target = rest[0]
	}
	moved := moveTo(target, c.dirs)
	if w.folders.hasAll(moved) {
		return endDirs{moved, moved}
	}
	return endDirs{moved, union(c.dirs, moved)}
}

func (w *walker) setsVariables(name string, args []Word) {
	if isOneOf(name, "printf test [") && !slices.ContainsFunc(args, func(a Word) bool { return strings.HasPrefix(a.Text, "-v") }) {
		w.vars.volatile = w.vars.volatile || name == "printf" && len(args) > 0 && strings.HasPrefix(args[0].Text, Hole)
		return
	}
	for _, arg := range args {
		w.subscript(arg)
		variable, _, _ := strings.Cut(arg.Text, "=")
		if arg.IsFlag() && isOneOf(name, "mapfile readarray") && strings.Contains(arg.Text, "C") {
			w.markOpaque(name + " runs a callback")
		}
		if !arg.Known() || arg.Glob || arg.IsFlag() && arg.Text != "-r" && arg.Text != "-v" || strings.Contains(variable, "[") {
			w.vars.volatile = true
		}
		w.vars.set(variable, nil, unknownWords())
		w.alters = w.alters || altersCode(variable)
		w.exports = true
	}
}

// shellText walks a word that a new shell runs.
func (w *walker) shellText(code Word, c surroundings) {
	if c.outer != nil && w.noteUnseenCode(code, c) {
		return
	}
	if code.Glob {
		code.Text += " " + Hole
	}
	// A new shell sees only exported variables, so none is followed into it.
	bound := w.vars.bound
	w.vars.bound = nil
	w.walkText(code.Text, c)
	w.vars.bound = bound
}

func joined(words []Word) Word {
	line := Word{Text: strings.Join(Texts(words), " ")}
	if slices.ContainsFunc(words, func(a Word) bool { return a.Glob }) {
		line.Text += " " + Hole
	}
	return line
}

func (w *walker) shell(part *Part, c surroundings) {
	args, inline, fromInput := part.Args(), false, false
	for len(args) > 0 && (strings.HasPrefix(args[0].Text, "-") || strings.HasPrefix(args[0].Text, "+")) {
		flag := args[0].Text
		args = args[1:]
		switch {
		case strings.Contains(flag, Hole):
			w.markOpaque("a shell's options are only known at run time")
		case flag == "--version" || flag == "--help":
			return
		case flag == "--command":
			inline = true
		case flag == "--rcfile" || flag == "--init-file":
			w.markOpaque("a shell is given a start-up file")
			args = args[min(1, len(args)):]
		case !strings.HasPrefix(flag, "--"):
			inline, fromInput = inline || strings.Contains(flag, "c"), fromInput || strings.Contains(flag, "s")
			args = args[min(strings.Count(strings.ToLower(flag), "o"), len(args)):]
		}
	}
	switch {
	case inline && len(args) > 0:
		part.Transparent = true
		w.shellText(args[0], c)
	case fromInput || len(args) == 0:
		part.Transparent = c.input != nil
		w.standardInput(Word{Text: "/dev/stdin"}, c)
	case isStream(args[0]):
		w.standardInput(args[0], c)
	}
}

// isStream reports whether a script's name may stand for a pipe, or for options.
func isStream(name Word) bool {
	if !name.Known() {
		return name.Splits || strings.HasSuffix(name.Text, Hole) && !name.Fresh
	}
	return strings.Contains(name.Text, "dev/") && (strings.Contains(name.Text, "/fd/") || strings.HasSuffix(name.Text, "/stdin")) ||
		strings.HasPrefix(name.Text, "/proc/") || strings.HasPrefix(name.Text, "/dev/")
}

func (w *walker) standardInput(name Word, c surroundings) {
	if w.noteUnseenCode(Word{source: name.stream}, c) {
		return
	}
	if c.input == nil || c.input.paths != nil || name.Text != "/dev/stdin" {
		w.markOpaque("a shell reads its commands from a pipe, or from a file only known at run time")
		return
	}
	w.shellText(*c.input, c)
}

// FindRoots splits find's arguments into the folders that it searches and its expression.
func FindRoots(args []Word) (roots, expression []Word) {
	for len(args) > 0 && isOneOf(args[0].Text, "-H -L -P -E -x --") {
		args = args[1:]
	}
	n := slices.IndexFunc(args, func(a Word) bool { return a.IsFlag() || a.Text == "(" || a.Text == "!" })
	if n < 0 {
		n = len(args)
	}
	if n == 0 {
		return []Word{{Text: "."}}, args
	}
	return args[:n], args[n:]
}

// FindMatch stands for what find would find below root. Without a test that
// narrows it to other names, that includes the root itself.
func FindMatch(root Word, expression []Word) Word {
	narrowed := false
	for i, arg := range expression {
		// A repository has files and folders, but no links.
		narrowed = narrowed || arg.Text == "l" && i > 0 && isOneOf(expression[i-1].Text, "-type -xtype") && !isOneOf(expression[max(i-2, 0)].Text, "! -not")
		if isOneOf(arg.Text, "-name -iname -path -ipath -regex -empty -newer -mtime -mmin -size") {
			var pattern string
			if i+1 < len(expression) {
				pattern = expression[i+1].Text
			}
			excluded := i > 0 && isOneOf(expression[i-1].Text, "! -not") || i+2 < len(expression) && expression[i+2].Text == "-prune"
			if strings.Contains(pattern, ".git") && !strings.Contains(pattern, ".giti") {
				if !excluded {
					root.Text += "/.git"
					return root
				}
				narrowed = true
			}
			narrowed = narrowed || pattern != "*" && !isOneOf(expression[max(i-1, 0)].Text, "! -not")
		}
	}
	if narrowed {
		root.Text, root.Glob = root.Text+"/*", true
	}
	root.Derived = true
	return root
}

func (w *walker) find(args []Word, c surroundings) {
	roots, expression := FindRoots(args)
	for i := 0; i < len(expression); i++ {
		if !isOneOf(expression[i].Text, "-exec -execdir -ok -okdir") {
			continue
		}
		rest := expression[i+1:]
		n := 0
		for n < len(rest) && rest[n].Text != ";" && (rest[n].Text != "+" || n == 0 || rest[n-1].Text != "{}") {
			n++
		}
		for _, root := range roots {
			if n > 0 && strings.Contains(rest[0].Text, "{}") {
				w.markOpaque("the program to run is only known at run time")
			}
			w.call(fillIn(rest[:n], "{}", FindMatch(root, expression[:i])), c)
		}
		i += n
	}
}

// fillIn puts value where a word is the placeholder, and a Hole where it holds it.
func fillIn(words []Word, placeholder string, value Word) []Word {
	filled := slices.Clone(words)
	for i, word := range filled {
		if word.Text == placeholder {
			filled[i] = value
		} else if placeholder != "" && strings.Contains(word.Text, placeholder) {
			filled[i] = Word{Text: strings.ReplaceAll(word.Text, placeholder, Hole), Derived: true}
		}
	}
	return filled
}

func (w *walker) git(part *Part, c surroundings) {
	flags, rest := options{"Cc", "git-dir work-tree namespace config-env super-prefix attr-source"}.split(part.Args())
	if len(rest) == 0 {
		return
	}
	for _, flag := range flags {
		key, value, _ := strings.Cut(flag.value.Text, "=")
		key = strings.ToLower(key)
		switch {
		case flag.name == "C":
			part.Dirs = moveTo(flag.value, part.Dirs)
		case flag.name == "c" && (isOneOf(key, "user.name user.email core.quotepath commit.gpgsign init.defaultbranch") ||
			strings.HasPrefix(key, "color.") || strings.HasPrefix(key, "advice.") || key == "core.pager" && value == "cat"):
		case isOneOf(flag.name, "P no-pager no-optional-locks literal-pathspecs"):
		default:
			part.Altered = true
			if key == "alias."+strings.ToLower(rest[0].Text) {
				part.Alias = value
			}
			if strings.HasPrefix(key, "alias.") || strings.Contains(key, Hole) {
				w.markOpaque("git is given an alias")
			} else if isOneOf(key, "core.pager core.editor core.sshcommand core.fsmonitor sequence.editor diff.external") {
				w.shellText(Word{Text: value}, c)
			}
		}
		if flag.value.Splits && !flag.value.Known() {
			w.markOpaque("git's options are only known at run time")
		}
	}
	part.Words = append([]Word{part.Words[0]}, rest...)
	c.dirs = part.Dirs
	for i, arg := range rest {
		flag, value, _ := strings.Cut(arg.Text, "=")
		switch {
		case rest[0].Text == "rebase" && isOneOf(arg.Text, "-x --exec") && i+1 < len(rest):
			w.shellText(rest[i+1], c)
		case len(flag) > 3 && (strings.HasPrefix("--exec", flag) || strings.HasPrefix("--upload-pack", flag) || strings.HasPrefix("--receive-pack", flag)):
			part.Altered = true
			w.shellText(Word{Text: value}, c)
		case strings.HasPrefix(arg.Text, "ext::"):
			part.Altered = true
		case rest[0].Text == "bisect" && arg.Text == "run":
			w.call(rest[i+1:], c)
		case rest[0].Text == "submodule" && arg.Text == "foreach":
			_, line := options{}.split(rest[i+1:])
			w.shellText(joined(line), c)
		}
	}
}

// isOneOf reports whether text is one of the blank-separated words.
func isOneOf(text, words string) bool {
	for word := range strings.SplitSeq(words, " ") {
		if word == text {
			return text != ""
		}
	}
	return false
}
