package shell

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Each command has a shell of its own, so that it can be judged, confined and
// stopped alone. One that may set something reports its variables and functions
// as it starts and as it ends, and later ones begin by repeating the difference.
// That may hold secrets, so it passes through a pipe and the environment, never a file.

const (
	mostVariable = 64 << 10
	mostState    = 512 << 10
	// mostEntry is within what Linux takes for one entry of the environment.
	mostEntry = 100 << 10
)

// A state is what commands have left to later ones. It is replaced, never changed.
type state struct {
	variables map[string]variable
	// functions is their text.
	functions     string
	functionNames []string
	// status is the exit status of the newest command that ended by itself.
	status int
}

type variable struct {
	value string
	// declaration sets it, and is "" if it was unset. original is the one that commands had at first.
	declaration, original string
}

func (s *Session) currentState() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *Session) keepStatus(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.status = status
}

// LastWasNotFound reports whether the newest command named a program that is missing or cannot be run.
func (s *Session) LastWasNotFound() bool {
	status := s.currentState().status
	return status == 126 || status == 127
}

func (s state) names() []string { return slices.Sorted(maps.Keys(s.variables)) }

// values are the variables as the policy takes them.
func (s state) values() string {
	var text strings.Builder
	for _, name := range s.names() {
		text.WriteString(name + "=" + s.variables[name].value + "\x00")
	}
	return text.String()
}

// attributes returns the letters of "declare -x NAME=…".
func attributes(declaration string) string {
	letters, _, _ := strings.Cut(strings.TrimPrefix(declaration, "declare "), " ")
	return letters
}

func (s state) exported() []string {
	return slices.DeleteFunc(s.names(), func(name string) bool { return !strings.Contains(attributes(s.variables[name].declaration), "x") })
}

// usedBy returns a variable or a function that a command needs and does not set itself, or "".
func (s state) usedBy(command string) string {
	for _, name := range s.names() {
		if expands(command, name) && !strings.Contains(command, name+"=") && !strings.Contains(command, "for "+name+" ") {
			return "$" + name
		}
	}
	if len(s.functionNames) == 0 {
		return ""
	}
	for _, word := range leadingWords(command) {
		if slices.Contains(s.functionNames, word) {
			return "the function " + word
		}
	}
	return ""
}

func expands(command, name string) bool {
	for _, after := range strings.Split(command, "$")[1:] {
		rest, found := strings.CutPrefix(strings.TrimLeft(after, "{#!"), name)
		if found && (rest == "" || !isName(name+rest[:1])) {
			return true
		}
	}
	return false
}

func isName(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
}

// leadingWords returns the words that may start a simple command. It ignores quotes, and so finds too many.
func leadingWords(command string) (leading []string) {
	for part := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(";&|(){}\n", r) }) {
		for word := range strings.FieldsSeq(part) {
			if !slices.Contains([]string{"if", "then", "elif", "else", "while", "until", "do", "!", "time", "builtin", "command"}, word) {
				leading = append(leading, word)
				break
			}
		}
	}
	return leading
}

// mayChange spares most commands the report, which costs a millisecond.
func (s state) mayChange(command string) bool {
	sets := func(sign string) bool { return strings.Contains(command, sign) }
	return slices.ContainsFunc([]string{"()", "((", ":=", "printf -v"}, sets) || slices.ContainsFunc(leadingWords(command), func(word string) bool {
		switch word {
		case "export", "unset", "source", ".", `\.`, "eval", "declare", "typeset", "readonly", "function", "read", "mapfile", "readarray", "let":
			return true
		}
		return strings.Contains(word, "=") || slices.Contains(s.functionNames, word)
	})
}

// script restores the state.
func (s state) script() string {
	var text strings.Builder
	for _, name := range s.names() {
		text.WriteString("unset -v " + name + "\n" + s.variables[name].declaration)
	}
	if s.functions != "" { // some were read with extended patterns on
		text.WriteString("shopt -s extglob\n" + s.functions + "builtin shopt -u extglob\n")
	}
	return text.String()
}

// reportScript writes, each with a NUL after it: every variable's name, value
// and declaration, an empty name, the functions' names, and their text.
func reportScript(pipe string) string {
	var names strings.Builder
	for _, first := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" { // bash 3 has no shorter way
		fmt.Fprintf(&names, ` "${!%c@}"`, first)
	}
	// Were the pipe gone, the redirection would make a file.
	return `if [[ -p ` + quote(pipe) + ` ]]; then { for __chela_name in` + names.String() + `; do
builtin printf '%s\0%s\0' "$__chela_name" "${!__chela_name}"; builtin declare -p "$__chela_name"; builtin printf '\0'; done
builtin printf '\0'; builtin declare -F; builtin printf '\0'; builtin declare -f; builtin printf '\0'; } >|` + quote(pipe) + `; fi`
}

// prelude returns the text to run before the command, and the variables that
// carry it. A command with the user's credentials neither gets nor leaves any
// state: one from the sandbox could steer it, and it could leave a secret.
func (c *call) prelude(shell interpreter, number int64, credentials, fullAccess bool) (text string, variables []string) {
	var script string
	if c.TTY { // the model knows what it typed, and wait_for must not match that
		script = "stty -echo\n"
	}
	keepsState := shell.keepsState() && (!credentials || fullAccess)
	if keepsState {
		script += c.inherited.script()
	} else if names := c.inherited.exported(); len(names) > 0 && !c.Unsandboxed {
		c.note("It ran outside the sandbox, without what earlier commands exported (%s).", strings.Join(names, ", "))
	}
	changes := !c.Background && c.inherited.mayChange(c.Command)
	if changes || !c.Background && mayMove(c.Command) {
		c.dirFile = filepath.Join(c.sandbox.TempDir(), fmt.Sprint(".chela-", number))
	}
	if changes && keepsState && !credentials {
		pipe := c.dirFile + "-state"
		if c.sandbox.MakeTempDir() == nil {
			c.report = openStateReport(pipe)
		}
		if c.report != nil {
			script += "__chela_report=" + quote(reportScript(pipe)) + "\n" + `builtin eval "$__chela_report"` + "\n"
		}
	}
	if script == "" {
		return "", nil
	}
	var joined string
	var names []string
	for piece := range slices.Chunk([]byte(script), mostEntry) {
		name := fmt.Sprint("__chela_", len(names))
		names = append(names, name)
		joined += "$" + name
		variables = append(variables, name+"="+string(piece))
	}
	return `eval "unset ` + strings.Join(names, " ") + `;` + joined + `" 2>/dev/null; `, variables
}

// takeState keeps what an ended command has set, and says what it could not keep.
func (c *call) takeState(ctx context.Context) (notes []string) {
	if c.report == nil {
		return nil
	}
	fields := strings.Split(c.report.finish(ctx), "\x00")
	before, fields, began := parseState(fields)
	after, _, ended := parseState(fields)
	if !began || !ended {
		if slices.Contains(leadingWords(c.Command), "trap") {
			return []string{"It set its own EXIT trap, so its variables and its folder do not carry over."}
		}
		return nil
	}
	next := state{variables: map[string]variable{}, functions: after.functions, functionNames: after.functionNames}
	maps.Copy(next.variables, c.inherited.variables)
	all := maps.Clone(before.variables)
	maps.Copy(all, after.variables)
	for name := range all {
		now := after.variables[name]
		was := before.variables[name].declaration
		if now.declaration == was {
			continue
		}
		now.original = was
		if earlier, changed := next.variables[name]; changed {
			now.original = earlier.original
		}
		delete(next.variables, name)
		if len(now.declaration) > mostVariable {
			notes = append(notes, fmt.Sprintf("$%s is over %d KiB, and does not carry over; keep it in a file.", name, mostVariable>>10))
		} else if now.declaration != now.original {
			next.variables[name] = now
		}
	}
	if len(next.script()) > mostState {
		return append(notes, fmt.Sprintf("Variables and functions would be over %d KiB in all, so this command's do not carry over.", mostState>>10))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = next
	return notes
}

// parseState reads one report, and returns the fields after it.
func parseState(fields []string) (s state, rest []string, complete bool) {
	s.variables = map[string]variable{}
	for ; len(fields) > 3 && fields[0] != ""; fields = fields[3:] {
		name, declaration := fields[0], fields[2]
		// A constant could never be set again, not even by running the same lines twice.
		if letters := attributes(declaration); strings.Contains(letters, "r") {
			declaration = strings.Replace(declaration, letters, strings.Replace(strings.Replace(letters, "r", "", 1)+" ", "- ", "-- ", 1), 1)
		}
		if isName(name) && !isShellsOwn(name) {
			s.variables[name] = variable{value: fields[1], declaration: declaration}
		}
	}
	if len(fields) <= 3 {
		return s, nil, false
	}
	for line := range strings.Lines(fields[1]) { // "declare -f NAME"
		s.functionNames = append(s.functionNames, strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]))
	}
	s.functions = fields[2]
	return s, fields[3:], true
}

// isShellsOwn picks the variables that bash keeps itself, and those that would
// change how it reads a command after that was judged.
func isShellsOwn(name string) bool {
	switch name {
	case "_", "RANDOM", "SRANDOM", "SECONDS", "LINENO", "PIPESTATUS", "FUNCNAME", "EPOCHSECONDS", "EPOCHREALTIME", "PWD", "OLDPWD", "DIRSTACK",
		"SHLVL", "SHELLOPTS", "HISTCMD", "OPTIND", "OPTARG", "COLUMNS", "LINES", "IFS", "CDPATH", "GLOBIGNORE", "EXECIGNORE", "POSIXLY_CORRECT", "PS4":
		return true
	}
	return strings.HasPrefix(name, "BASH") || strings.HasPrefix(name, "__chela_")
}
