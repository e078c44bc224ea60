// Package unfold lists what a command line would run by way of the project's files:
// shell scripts, package scripts, make targets, git's aliases, and programs that call git.
// It runs none of them and it guesses, so it suits a search for secrets, and no permission.
package unfold

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

const (
	maxScript = 1 << 20
	// mostScripts bounds the different scripts that one line leads to.
	mostScripts = 64
	// mostRepeats is how often one of them is unfolded, since what it pushes depends on what came before.
	mostRepeats = 2
)

// A Line is a command line with all that it starts.
type Line struct {
	// Parts has each command followed by those of the script that it starts.
	Parts     []*script.Part
	Redirects []script.Redirect
	// Cut says that there were too many scripts to read.
	Cut bool
}

// Parse unfolds a command line that starts in dir.
func Parse(ctx context.Context, command, dir, userHome string, env config.Env) Line {
	u := unfolder{userHome: userHome, env: env, started: map[string]int{}, runners: map[string]bool{}, forwarders: map[string]string{}}
	u.add(ctx, source{code: command, dir: dir, folder: dir})
	return u.line
}

// A source is shell code.
type source struct {
	code string
	// dir is where it starts, and folder where its file lies.
	dir, folder string
	// wrappers counts those that it was found in the arguments of.
	wrappers int
	// inputs are the files that it may feed to its commands.
	inputs []string
}

type unfolder struct {
	userHome string
	env      config.Env
	// started counts the commands that have led to a script.
	started map[string]int
	// runners are the shell functions that run their arguments.
	runners map[string]bool
	// forwarders has the body of each function that passes its arguments to a program.
	forwarders map[string]string
	line       Line
}

func (u *unfolder) add(ctx context.Context, from source) {
	parsed := script.ParseAssumingCd(withOwnFolder(from.code, from.folder), from.dir, u.userHome, u.env)
	functions, arrays := script.Definitions(from.code)
	from.inputs = inputFiles(parsed)
	u.noteRunners(functions, from.dir)
	u.line.Redirects = append(u.line.Redirects, parsed.Redirects...)
	for i, part := range parsed.Parts {
		// A computed cd, as to the script's own folder, seldom leaves the repository.
		if !slices.ContainsFunc(part.Dirs, filepath.IsAbs) {
			part.Dirs = append([]string{from.dir}, part.Dirs...)
		}
		// A script may name git by a variable.
		if part.Words[0].Text == script.Hole && len(part.Words) > 1 && isCommonVerb(part.Words[1].Text) {
			part.Words[0] = script.Word{Text: "git"}
		}
		u.line.Parts = append(u.line.Parts, part)
		u.follow(ctx, part, from)
		isUnwrapped := i+1 < len(parsed.Parts) && parsed.Parts[i+1].Outer == part
		if isUnwrapped || from.wrappers == mostWrappers {
			continue
		}
		commands := append(u.wrapped(part), u.forwarded(part)...)
		if part.Words[0].Text == script.Hole && len(part.Words) == 1 { // as "${command[@]}" is
			for _, array := range arrays {
				commands = append(commands, strings.ReplaceAll(array, "\n", " "))
			}
			arrays = nil
		}
		for _, command := range commands {
			u.add(ctx, source{code: command, dir: knownDir(part), folder: from.folder, wrappers: from.wrappers + 1})
		}
	}
}

func knownDir(part *script.Part) string {
	return part.Dirs[slices.IndexFunc(part.Dirs, filepath.IsAbs)]
}

func (u *unfolder) follow(ctx context.Context, part *script.Part, from source) {
	dir := knownDir(part)
	key := dir + " " + strings.Join(script.Texts(part.Words), " ")
	if u.started[key] >= mostRepeats || u.line.Cut {
		return
	}
	inner := u.sourcesOf(ctx, call{Part: part, dir: dir, from: from})
	if len(inner) == 0 {
		return
	}
	u.started[key]++
	u.line.Cut = len(u.started) > mostScripts
	for _, next := range inner {
		u.add(ctx, next)
	}
}

// Read returns the text of a script or a manifest, or "" if that is missing or huge.
func Read(dir, path string) string {
	data, _ := workspace.ReadFile(below(dir, path), maxScript)
	return strings.TrimPrefix(string(data), "\uFEFF")
}

func below(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
