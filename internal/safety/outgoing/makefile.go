package outgoing

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A makefile is as much of one as it takes to find the commands of a target.
// Functions, patterns and included files are not followed, and both sides of a condition count.
type makefile struct {
	variables map[string]string
	rules     map[string]*makeRule
	// first is the target that make takes without being given one.
	first string
}

type makeRule struct{ needs, recipe []string }

// makeScript returns, as one shell script, what make would run with these arguments.
func (c Checker) makeScript(args []string, dir string) string {
	var file string
	var goals, settings []string
	for i, arg := range args {
		switch previous := args[max(i-1, 0)]; {
		case strings.HasPrefix(arg, "-"), previous == "-j" && strings.Trim(arg, "0123456789") == "":
		case previous == "-C" && filepath.IsAbs(arg):
			dir = arg
		case previous == "-C":
			dir = filepath.Join(dir, arg)
		case previous == "-f":
			file = arg
		case strings.Contains(arg, "="):
			settings = append(settings, arg)
		default:
			goals = append(goals, arg)
		}
	}
	text := cmp.Or(c.read(dir, file), c.read(dir, "GNUmakefile"), c.read(dir, "makefile"), c.read(dir, "Makefile"))
	m := parseMakefile(text + "\n" + strings.Join(settings, "\n"))
	if len(goals) == 0 {
		goals = []string{cmp.Or(m.variables[".DEFAULT_GOAL"], m.first)}
	}
	quotedDir, _ := syntax.Quote(dir, syntax.LangBash) // only a NUL cannot be quoted
	var commands strings.Builder
	parser := syntax.NewParser()
	for _, line := range m.commands(goals) {
		own := "(cd " + quotedDir + " && {\n:\n" + line + "\n})\n" // each line has a shell of its own
		// A function such as $(if …) can leave a line that does not parse, which would hide all those after it.
		if _, err := parser.Parse(strings.NewReader(own), ""); err == nil {
			commands.WriteString(own)
		}
	}
	return commands.String()
}

func parseMakefile(text string) *makefile {
	m := &makefile{variables: map[string]string{"MAKE": "make", "$": "$"}, rules: map[string]*makeRule{}}
	var current []*makeRule
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		if command, inRecipe := strings.CutPrefix(line, "\t"); inRecipe {
			for _, rule := range current {
				rule.recipe = append(rule.recipe, strings.TrimSpace(command))
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		name, value, assigns := strings.Cut(line, "=")
		name = strings.TrimRight(strings.TrimPrefix(name, "export "), ":?+ \t")
		if assigns && !strings.Contains(name, ":") {
			m.variables[name] = m.expand(strings.TrimSpace(value))
		} else if targets, needs, isRule := strings.Cut(m.expand(line), ":"); isRule {
			current = m.addRules(strings.Fields(targets), strings.Fields(needs))
		}
	}
	return m
}

func (m *makefile) addRules(targets, needs []string) (rules []*makeRule) {
	for _, target := range targets {
		rule := cmp.Or(m.rules[target], &makeRule{})
		rule.needs = append(rule.needs, needs...)
		m.rules[target] = rule
		rules = append(rules, rule)
		if !strings.HasPrefix(target, ".") {
			m.first = cmp.Or(m.first, target)
		}
	}
	return rules
}

// expand fills in the variables. One that is not known stays a variable, for the shell's parser.
func (m *makefile) expand(text string) string {
	var braced strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "$(")
		name, after, closed := strings.Cut(rest, ")")
		if !opened || !closed {
			break
		}
		if strings.HasSuffix(before, "$") || strings.Contains(name, "(") { // the shell's own, or a nested one
			braced.WriteString(before + "$(")
			text = rest
			continue
		}
		braced.WriteString(before + "${" + name + "}")
		text = after
	}
	return os.Expand(braced.String()+text, func(name string) string {
		if value, known := m.variables[name]; known && len(value) <= maxVariable {
			return value
		}
		return "${UNKNOWN}"
	})
}

// maxVariable keeps variables that double each other from filling the memory.
const maxVariable = 1 << 10

// commands lists the recipes of targets, each after those that it needs, and once.
func (m *makefile) commands(targets []string) (lines []string) {
	for _, target := range targets {
		rule := m.rules[target]
		if rule == nil {
			continue
		}
		delete(m.rules, target)
		lines = append(lines, m.commands(rule.needs)...)
		for _, line := range rule.recipe {
			lines = append(lines, strings.TrimLeft(m.expand(line), "@-+ ")) // a variable such as $(Q) may hold the prefix
		}
	}
	return lines
}
