package hook

import (
	"slices"
	"strings"

	"chela/internal/extension/claudecode"
	"chela/internal/safety/policy/script"
	"chela/internal/system/config"
)

// applies evaluates a hook's "if". In doubt it is true, as the hook may be a guard.
func (h *Hook) applies(tool string, input claudecode.Input, places config.Places) bool {
	if h.If == "" || tool == "" {
		return true
	}
	name, pattern, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(h.If), ")"), "(")
	switch path := input.Text("file_path"); {
	case !claudecode.NamesTool(name, tool):
		return false
	case pattern == "":
		return true
	case tool == "shell":
		return mayRun(input.Text("command"), pattern, places)
	case tool == "move_file" && strings.ContainsAny(path, "*?"):
		return true // a pattern may stand for any name
	case path != "":
		return claudecode.MayNamePath(pattern, path)
	}
	return true
}

// mayRun reports whether a part of a command begins as the pattern does, or cannot be made out.
func mayRun(command, pattern string, places config.Places) bool {
	pieces := strings.Split(strings.Replace(pattern, ":*", "*", 1), "*")
	parsed := script.Parse(command, places.Workspace, places.UserHome, nil)
	if parsed.Opaque != "" || parsed.Unseen != script.NoSource {
		return true
	}
	if pieces[0] == "" && holdsInOrder(command, pieces) { // the pattern may span several parts
		return true
	}
	return slices.ContainsFunc(parsed.Parts, func(part *script.Part) bool {
		arguments := " " + strings.Join(append(script.Texts(part.Args()), ""), " ")
		return slices.ContainsFunc([]string{part.Program(), part.Words[0].Text}, func(program string) bool {
			line := program + arguments
			return strings.HasPrefix(line, pieces[0]) && holdsInOrder(line, pieces)
		})
	})
}

func holdsInOrder(text string, pieces []string) (found bool) {
	for _, piece := range pieces {
		if _, text, found = strings.Cut(text, piece); !found {
			return false
		}
	}
	return true
}
