package policy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/system/workspace"
)

// restrictReader applies the rules on reading to a program that would print files.
func (l *line) restrictReader(part *script.Part, d Decision) Decision {
	if len(l.p.rules[readsBlock])+len(l.p.rules[readsAsk]) == 0 {
		return d
	}
	named, matched := printedFiles(part)
	for _, path := range named {
		d = l.p.restrictRead(l.s, path, d)
	}
	// Only ask rules reach further. The blocks are on build output and logs, and would forbid every search.
	for _, start := range append(matched, searchedFolders(part)...) {
		if path := l.p.firstThatAsks(start); path != "" && !slices.Contains(named, path) {
			return stricter(d, byRule(Ask, l.p.findPath(readsAsk, l.s, path), "it may read "+path+", which always asks"))
		}
	}
	return d
}

// printedFiles are the files that cat or one of its kin is given, by name and by wildcard.
func printedFiles(part *script.Part) (named, matched []string) {
	const printers = "cat tac nl head tail less more bat sed awk cut sort uniq grep egrep fgrep rg ag ack jq strings xxd od hexdump base64 diff"
	if !isAmong(part.Program(), printers) {
		return nil, nil
	}
	for _, arg := range pathArguments(part) {
		paths, _ := resolve(arg, part.Dirs)
		for _, path := range paths {
			if isFile(path) || strings.Contains(arg.Text, "/") {
				named = append(named, path)
			}
		}
		if arg.Glob {
			matched = append(matched, slices.DeleteFunc(expand(arg, part.Dirs), workspace.IsFolder)...)
		}
	}
	return named, matched
}

// expand returns the real paths of the files that a word names, with its wildcards filled in.
func expand(word script.Word, dirs []string) (files []string) {
	paths, _ := resolve(word, dirs)
	if !word.Glob {
		return slices.DeleteFunc(paths, func(path string) bool { return !isFile(path) })
	}
	for _, pattern := range paths {
		matches, _ := filepath.Glob(pattern) // a broken pattern matches nothing
		for _, match := range matches {
			files = append(files, realPath(match))
		}
	}
	return files
}

// searchedFolders are the folders in which a program such as grep -r may print from any file.
func searchedFolders(part *script.Part) []string {
	args := part.Args()
	switch program := part.Program(); {
	case isAmong(program, "grep egrep fgrep diff") && has(args, "rR", "--recursive", "--dereference-recursive"):
	case isAmong(program, "rg ag ack"):
	case program == "git" && len(args) > 0 && args[0].Text == "grep":
		args = args[1:]
	default:
		return nil
	}
	words := operands(args)
	var named []string
	for _, word := range words {
		named = append(named, expand(word, part.Dirs)...)
	}
	// Unless a word after the pattern names a place, the search is of the current folder, or of a pipe.
	namesPlace := len(words) > 1 && len(expand(words[len(words)-1], part.Dirs)) > 0
	if !namesPlace && (part.Program() != "rg" || !part.HasInput) {
		named = append(named, expand(script.Word{Text: "."}, part.Dirs)...)
	}
	return slices.DeleteFunc(named, func(path string) bool { return !workspace.IsFolder(path) })
}

// firstThatAsks finds a path at or below start that asks to be read, and that commands can read.
func (p *Policy) firstThatAsks(start string) (found string) {
	if len(p.rules[readsAsk]) == 0 {
		return ""
	}
	_ = filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // the command cannot list it either
		case p.AsksToRead(path) && !p.Hidden(path):
			found = path
			return fs.SkipAll
		case entry.IsDir() && (entry.Name() == ".git" || !p.mayAskBelow(path)):
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// mayAskBelow keeps the search to the folders that a rule can reach. A bare name reaches all, so only the project's count.
func (p *Policy) mayAskBelow(dir string) bool {
	for _, m := range p.rules[readsAsk] {
		for _, pp := range m.paths {
			anywhere := pp.dir == filepath.Dir(pp.dir)
			if within(pp.dir, dir) || within(dir, pp.dir) && !anywhere {
				return true
			}
		}
	}
	return false
}
