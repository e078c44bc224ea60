package unfold

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// These end a chain of pattern rules that each need a longer name.
const (
	mostTargets = 10_000
	maxStem     = 255
)

// A makefile is as much of one as it takes to find the commands of a target. Both sides of a condition count.
type makefile struct {
	dir       string
	variables *makeVariables
	rules     map[string]*makeRule
	// patterns are the targets with a %.
	patterns []string
	// first is the target that make takes without being given one.
	first    string
	included map[string]bool
	visited  map[string]bool
}

type makeRule struct{ needs, recipe []string }

func newMakefile(dir string, variables *makeVariables) *makefile {
	return &makefile{dir: dir, variables: variables, rules: map[string]*makeRule{}, included: map[string]bool{}, visited: map[string]bool{}}
}

func (m *makefile) parse(text string) {
	text = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r\n", "\n").Replace(text)
	var current []*makeRule
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		if command, inRecipe := strings.CutPrefix(line, "\t"); inRecipe {
			addCommand(current, command)
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		line = strings.TrimPrefix(line, "export ")
		line = strings.TrimPrefix(line, "override ")
		directive, rest, _ := strings.Cut(line, " ")
		switch directive {
		case "include", "-include", "sinclude":
			m.include(rest)
		case "define":
			var body string
			body, text, _ = strings.Cut(text, "\nendef")
			m.variables.defined[strings.Trim(rest, ":= ")] = body
		case "", "ifeq", "ifneq", "ifdef", "ifndef", "else", "endif":
		default:
			if !m.variables.assign(line) {
				current = m.addRules(line)
			}
		}
	}
}

func (m *makefile) include(names string) {
	for name := range strings.FieldsSeq(m.variables.expand(names)) {
		paths, _ := filepath.Glob(below(m.dir, name)) // a bad pattern names no file
		for _, path := range paths {
			if !m.included[path] && len(m.included) < mostScripts {
				m.included[path] = true
				m.parse(Read(m.dir, path))
			}
		}
	}
}

// addRules reads "targets: needs; command".
func (m *makefile) addRules(line string) (rules []*makeRule) {
	line, command, hasCommand := strings.Cut(line, ";")
	targets, needs, isRule := strings.Cut(m.variables.expand(line), ":")
	if !isRule {
		return nil
	}
	for target := range strings.FieldsSeq(targets) {
		isPattern := strings.Contains(target, "%")
		if m.rules[target] == nil {
			m.rules[target] = &makeRule{}
			if isPattern {
				m.patterns = append(m.patterns, target)
			}
		}
		rule := m.rules[target]
		rule.needs = append(rule.needs, strings.Fields(strings.TrimPrefix(needs, ":"))...)
		rules = append(rules, rule)
		if !strings.HasPrefix(target, ".") && !isPattern {
			m.first = cmp.Or(m.first, target)
		}
	}
	if hasCommand {
		addCommand(rules, command)
	}
	return rules
}

func addCommand(rules []*makeRule, command string) {
	for _, rule := range rules {
		rule.recipe = append(rule.recipe, strings.TrimSpace(command))
	}
}

// commands lists the recipes of targets, each after those that it needs, and once.
func (m *makefile) commands(targets []string) (lines []string) {
	for _, target := range targets {
		if m.visited[target] || len(m.visited) > mostTargets {
			continue
		}
		m.visited[target] = true
		rule, stem := m.ruleFor(target)
		lines = append(lines, m.commands(rule.needs)...)
		m.variables.fixed["@"] = target
		m.variables.fixed["*"] = stem
		m.variables.fixed["^"] = strings.Join(rule.needs, " ")
		m.variables.fixed["<"], _, _ = strings.Cut(m.variables.fixed["^"], " ")
		for _, command := range rule.recipe {
			for _, reading := range m.variables.readings(command) {
				for line := range strings.SplitSeq(reading, "\n") {
					lines = append(lines, strings.TrimLeft(line, "@-+ \t")) // a variable such as $(Q) may hold the prefix
				}
			}
		}
	}
	return lines
}

// ruleFor fills in a target that has no recipe of its own from the first pattern that fits. stem is what the % stands for.
func (m *makefile) ruleFor(target string) (rule makeRule, stem string) {
	rule = *cmp.Or(m.rules[target], &makeRule{})
	if len(rule.recipe) > 0 {
		return rule, ""
	}
	for _, pattern := range m.patterns {
		prefix, suffix, _ := strings.Cut(pattern, "%")
		stem, hasPrefix := strings.CutPrefix(target, prefix)
		stem, hasSuffix := strings.CutSuffix(stem, suffix)
		if !hasPrefix || !hasSuffix || len(stem) > maxStem {
			continue
		}
		rule.recipe = m.rules[pattern].recipe
		rule.needs = slices.Clone(rule.needs)
		for _, need := range m.rules[pattern].needs {
			rule.needs = append(rule.needs, strings.Replace(need, "%", stem, 1))
		}
		return rule, stem
	}
	return rule, ""
}
