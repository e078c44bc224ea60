package committed

import (
	"os"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/safety/secret"
)

// printsOldFiles picks the git commands that may print a version of a secret file which they do not
// name. It leaves out the everyday forms that cannot, since a long history takes seconds to search.
func printsOldFiles(git *script.Part, filtered bool) bool {
	verb, words := git.Args()[0].Text, git.Args()[1:]
	args := script.Texts(words)
	switch verb {
	case "diff": // a patch with its header is masked by its shape
		return (filtered || comparesWords(args)) && !onlySummarises(args)
	case "show":
		return !onlySummarises(args) && !onlyNamesFiles(words)
	case "grep":
		return searchesRevision(words, git.Dirs)
	case "blame", "annotate":
		return slices.ContainsFunc(words, func(w script.Word) bool { return !isLiteral(w) || secret.IsFile(w.Text) })
	case "cat-file", "archive", "format-patch", "diff-tree", "diff-index", "range-diff", "merge-tree", "fast-export":
		return true
	case "stash":
		return (slices.Contains(args, "show") || slices.Contains(args, "list")) && slices.ContainsFunc(args, asksForPatch)
	case "log", "reflog", "whatchanged":
		return slices.ContainsFunc(args, asksForPatch)
	}
	return false
}

// printsHeaders holds if all that a command prints of a file is a patch with its header, which is masked by its shape.
func printsHeaders(git *script.Part, filtered bool) bool {
	verb, args := git.Args()[0].Text, script.Texts(git.Args()[1:])
	return !filtered && !comparesWords(args) && slices.Contains([]string{"log", "reflog", "whatchanged", "stash"}, verb)
}

func comparesWords(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "-word") })
}

// namedRevisions lists the words that may be revisions. complete says that the command prints no others but their parents.
func namedRevisions(git *script.Part) (words []string, complete bool) {
	verb := git.Args()[0].Text
	if !slices.Contains([]string{"show", "diff", "grep", "archive", "cat-file", "diff-tree", "diff-index"}, verb) {
		return nil, false
	}
	words = []string{"HEAD"}
	for _, w := range git.Args()[1:] {
		switch {
		case w.Text == "--":
			return words, true
		case !w.Known(), strings.HasPrefix(w.Text, "--batch"), w.Text == "--stdin", verb == "show" && walksHistory(w):
			return nil, false
		case !w.IsFlag() && !namesFile(w):
			words = append(words, w.Text)
		}
	}
	return words, true
}

// walksHistory picks the arguments that make git show go through many commits, such as a range, -3 or --all.
func walksHistory(w script.Word) bool {
	if !w.IsFlag() {
		return strings.Contains(w.Text, "..")
	}
	startsWith := func(prefix string) bool { return strings.HasPrefix(w.Text, prefix) }
	isCount := strings.Trim(w.Text, "-0123456789") == ""
	return isCount || slices.ContainsFunc([]string{"-n", "-g", "--max-count", "--all", "--branches", "--tags", "--remotes", "--reflog"}, startsWith)
}

// losesHeaders reports whether a line may part a patch from its header: with a filter, or by way of a file.
func losesHeaders(line script.Script) bool {
	writesFile := func(r script.Redirect) bool { return r.Writes && !strings.HasPrefix(r.Target.Text, "/dev/") }
	return slices.ContainsFunc(line.Parts, isFilter) || slices.ContainsFunc(line.Redirects, writesFile)
}

// isFilter picks a program that may drop the header of a patch.
func isFilter(part *script.Part) bool {
	return part.HasInput && !slices.Contains([]string{"head", "cat", "wc"}, part.Program())
}

func isLiteral(w script.Word) bool { return w.Known() && !w.Glob }

func asksForPatch(arg string) bool {
	return slices.ContainsFunc([]string{"-p", "-u", "-U", "-L", "-c", "--patch", "--unified", "--cc"}, func(flag string) bool {
		return strings.HasPrefix(arg, flag)
	})
}

func onlySummarises(args []string) bool {
	isSummary := func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--no-patch", "-s", "--quiet"}, name)
	}
	return slices.ContainsFunc(args, isSummary) && !slices.ContainsFunc(args, asksForPatch)
}

func onlyNamesFiles(words []script.Word) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(w script.Word) bool { return !namesFile(w) })
}

// namesFile picks an argument like HEAD~3:main.go. One like :/words names a commit.
func namesFile(w script.Word) bool {
	return isLiteral(w) && !w.IsFlag() && strings.Contains(w.Text, ":") && !strings.HasPrefix(w.Text, ":/") && !strings.Contains(w.Text, "{")
}

// searchesRevision takes each word between git grep's pattern and "--" for a revision, unless it is a file.
func searchesRevision(words []script.Word, dirs []string) bool {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	hasPattern := false
	for _, w := range words {
		switch {
		case !w.Known(), w.Text == "--cached":
			return true
		case w.Text == "--":
			return false
		case w.IsFlag(): // -e and -f may hold the pattern
			hasPattern = hasPattern || len(w.Text) > 2 && w.Text[1] != '-' && strings.ContainsAny(w.Text, "ef")
		case !hasPattern:
			hasPattern = true
		case !slices.ContainsFunc(script.Locate(w, dirs), exists):
			return true
		}
	}
	return false
}
