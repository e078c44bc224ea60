package unfold

import (
	"cmp"
	"strings"

	"chela/internal/system/config"
)

// makeLines returns what make would run with these arguments. Each line has a shell of its own.
func makeLines(args []string, dir string, env config.Env) []source {
	folder, args := cutOption(args, "-C", "--directory")
	file, args := cutOption(args, "-f", "--file", "--makefile")
	dir = below(dir, folder)
	var goals []string
	variables := newMakeVariables(env)
	for _, arg := range args {
		name, value, assigns := strings.Cut(arg, "=")
		switch {
		case strings.HasPrefix(arg, "-"), strings.Trim(arg, "0123456789") == "": // an option, or the number of -j
		case assigns:
			variables.fixed[name] = value
		default:
			goals = append(goals, arg)
		}
	}
	m := newMakefile(dir, variables)
	m.parse(call{dir: dir}.file(file, "GNUmakefile", "makefile", "Makefile").code)
	if len(goals) == 0 {
		goals = []string{cmp.Or(variables.expand(variables.defined[".DEFAULT_GOAL"]), m.first)}
	}
	var lines []source
	for _, line := range m.commands(goals) {
		lines = append(lines, source{code: line, dir: dir, folder: dir})
	}
	return lines
}
