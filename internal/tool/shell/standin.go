package shell

import (
	"slices"
	"strings"

	"chela/internal/format/words"
	"chela/internal/safety/sandbox"
	"chela/internal/system/workspace"
)

const openEnvHint = "Only if a program needs its values, run it again with open_env: true, which asks the user."

// standInNotes says that a command read a stand-in. A build or a backup that did so looks like a success.
func (s *Shell) standInNotes(j *job, output string, failed bool) []sandbox.Note {
	const mostNamed = 5
	envFiles := j.process.EnvFiles()
	closed, known := j.process.StandInsRead()
	if len(closed) > 0 {
		var names []string
		for _, path := range closed {
			names = append(names, s.projectName(path))
		}
		note := sandbox.Note{Fact: "Closed, so the command read an empty stand-in: " + words.Listing(names, mostNamed) + ". What it built or copied lacks the real content."}
		if slices.ContainsFunc(closed, func(path string) bool { return slices.Contains(envFiles, path) }) {
			note.Advice = openEnvHint
		}
		return []sandbox.Note{note}
	}
	if j.envOpen || len(envFiles) == 0 {
		return nil
	}
	// Without the kernel's word, go by the signs.
	mentioned := strings.Contains(j.command+output, ".env")
	suspect := !known && (mentioned || strings.Contains(output, sandbox.StandInText[:20]) || failed && !s.toldOfEnv.Swap(true))
	if suspect || failed && mentioned {
		return []sandbox.Note{{Fact: s.projectName(envFiles[0]) + " is closed: commands can neither read nor change it.", Advice: openEnvHint}}
	}
	return nil
}

func (s *Shell) projectName(path string) string {
	if rel, inside := workspace.Within(s.Places.Root, path); inside {
		return rel
	}
	return path
}
