package unfold

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"chela/internal/system/config"
)

const (
	// unknown stays a variable, for the shell's parser.
	unknown = "${UNKNOWN}"
	// These end variables that hold themselves, or that double each other.
	maxDepth     = 32
	maxExpansion = 8 << 20
)

// makeVariables expands the variables and functions of a makefile.
type makeVariables struct {
	env config.Env
	// defined are the makefile's own, not yet expanded. fixed are those that it cannot change.
	defined, fixed map[string]string
	// earliest are the values that were replaced, as by the second side of an ifdef.
	earliest map[string]string
	// otherSide picks those, and the second side of every $(if …).
	otherSide bool
	depth     int
	// spent counts the bytes that have been expanded.
	spent int
}

func newMakeVariables(env config.Env) *makeVariables {
	builtIn := map[string]string{"MAKE": "make", "CURDIR": "."}
	return &makeVariables{env: env, defined: builtIn, fixed: map[string]string{}, earliest: map[string]string{}}
}

// assign takes in a line such as NAME := value, and reports whether it is one.
func (v *makeVariables) assign(line string) bool {
	left, value, assigns := strings.Cut(line, "=")
	name := strings.TrimRight(left, ":?+! \t")
	if !assigns || strings.Contains(name, ":") {
		return false
	}
	value = strings.TrimSpace(value)
	switch operator := strings.TrimSpace(left[len(name):]); operator {
	case "+":
		if len(v.defined[name]) < maxScript {
			v.defined[name] += " " + value
		}
	case "?":
		if _, known := v.defined[name]; !known {
			v.defined[name] = value
		}
	case "!":
		v.defined[name] = unknown
	case "":
		v.defined[name] = value
	default: // := is expanded at once, and not again
		v.defined[name] = strings.ReplaceAll(v.expand(value), "$", "$$")
	}
	if _, known := v.earliest[name]; !known {
		v.earliest[name] = v.defined[name]
	}
	return true
}

// readings expands a command once for each side of its conditions.
func (v *makeVariables) readings(command string) []string {
	one := v.expand(command)
	v.otherSide = true
	other := v.expand(command)
	v.otherSide = false
	return slices.Compact([]string{one, other})
}

func (v *makeVariables) expand(text string) string {
	v.spent += len(text) + 1
	if v.depth > maxDepth {
		return unknown
	}
	v.depth++
	defer func() { v.depth-- }()
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found || after == "" {
			return out.String()
		}
		var reference string
		reference, text = cutReference(after)
		out.WriteString(v.valueOf(reference))
	}
}

// cutReference takes what follows a $: one letter, or all up to the matching bracket.
func cutReference(text string) (reference, rest string) {
	if text[0] != '(' && text[0] != '{' {
		return text[:1], text[1:]
	}
	reference, rest, _ = cutOutsideBrackets(text[1:], ")}")
	return reference, rest
}

// cutOutsideBrackets cuts text at the first of ends that no inner pair of brackets holds.
func cutOutsideBrackets(text, ends string) (before, after string, found bool) {
	depth := 0
	for i, letter := range text {
		switch {
		case depth == 0 && strings.ContainsRune(ends, letter):
			return text[:i], text[i+1:], true
		case letter == '(' || letter == '{':
			depth++
		case letter == ')' || letter == '}':
			depth--
		}
	}
	return text, "", false
}

func (v *makeVariables) valueOf(reference string) string {
	if reference == "$" {
		return "$"
	}
	if v.spent > maxExpansion {
		return unknown
	}
	if function, arguments, isCall := strings.Cut(reference, " "); isCall {
		return v.apply(function, splitArguments(arguments))
	}
	name := v.expand(reference)
	if value, known := v.fixed[name]; known {
		v.spent += len(value)
		return value
	}
	if value, known := v.earliest[name]; known && v.otherSide {
		return v.expand(value)
	}
	if value, known := v.defined[name]; known {
		return v.expand(value)
	}
	v.spent += len(v.env.Get(name))
	return v.env.Get(name)
}

func splitArguments(text string) (arguments []string) {
	for more := true; more; {
		var argument string
		argument, text, more = cutOutsideBrackets(text, ",")
		arguments = append(arguments, argument)
	}
	return arguments
}

// apply follows the functions that can hold a command, or name a file to include. What the others make is unknown.
func (v *makeVariables) apply(function string, arguments []string) string {
	arguments = append(arguments, "", "") // those that were left out are empty
	switch function {
	case "if":
		if v.otherSide {
			return v.expand(arguments[2])
		}
		return v.expand(arguments[1])
	case "foreach":
		return v.forEach(strings.TrimSpace(arguments[0]), arguments[1], arguments[2])
	case "strip", "wildcard", "or":
		return v.expand(arguments[0])
	case "info", "warning", "error", "eval":
		return ""
	case "shell":
		return "$(" + v.expand(arguments[0]) + ")"
	case "call":
		return v.call(strings.TrimSpace(arguments[0]), arguments[1:])
	}
	return unknown
}

func (v *makeVariables) call(name string, arguments []string) string {
	numbered := map[string]string{}
	for i, argument := range arguments {
		numbered[strconv.Itoa(i+1)] = v.expand(argument)
	}
	return v.expandWith(numbered, v.defined[v.expand(name)])
}

func (v *makeVariables) forEach(name, list, body string) string {
	var results []string
	for item := range strings.FieldsSeq(v.expand(list)) {
		if v.spent <= maxExpansion {
			results = append(results, v.expandWith(map[string]string{name: item}, body))
		}
	}
	return strings.Join(results, " ")
}

// expandWith has some more variables hold for one text.
func (v *makeVariables) expandWith(local map[string]string, text string) string {
	outer := v.fixed
	defer func() { v.fixed = outer }()
	v.fixed = maps.Clone(outer)
	maps.Copy(v.fixed, local)
	return v.expand(text)
}
