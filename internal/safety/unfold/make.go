package unfold

import (
	"cmp"
	"strings"

	"chela/internal/system/config"
)

// makeLines returns what make would run with these arguments. Each line has a shell of its own.
func makeLines(args []string, dir string, env config.Env) []source {
	var file string
	var goals []string
	variables := newMakeVariables(env)
	for i, arg := range args {
		name, value, assigns := strings.Cut(arg, "=")
		switch previous := args[max(i-1, 0)]; {
		case previous == "-C":
			dir = below(dir, arg)
		case name == "--directory":
			dir = below(dir, value)
		case previous == "-f":
			file = arg
		case name == "--file", name == "--makefile":
			file = value
		case strings.HasPrefix(arg, "-"), previous == "-j" && strings.Trim(arg, "0123456789") == "":
		case assigns:
			variables.fixed[name] = value
		default:
			goals = append(goals, arg)
		}
	}
	m := newMakefile(dir, variables)
	m.parse(firstFile(dir, []string{file, "GNUmakefile", "makefile", "Makefile"}))
	if len(goals) == 0 {
		goals = []string{cmp.Or(variables.expand(variables.defined[".DEFAULT_GOAL"]), m.first)}
	}
	var lines []source
	for _, line := range m.commands(goals) {
		lines = append(lines, source{code: line, dir: dir})
	}
	return lines
}
