package committed

import (
	"os"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/safety/secret"
	"chela/internal/safety/unfold"
)

// printsOldFiles picks the git commands that may print a version of a secret file which they do not
// name. It leaves out the everyday forms that cannot, since a long history takes long to search.
func printsOldFiles(git *script.Part, filtered bool) bool {
	verb, words := git.Args()[0].Text, git.Args()[1:]
	args := script.Texts(words)
	switch verb {
	case "diff": // a patch with its header is masked by its shape
		return (filtered || reshapes(args)) && !onlySummarises(args)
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
	return !filtered && !reshapes(args) && slices.Contains([]string{"log", "reflog", "whatchanged", "stash"}, verb)
}

// reshapes picks the options after which a patch no longer has its shape, or goes into a file.
func reshapes(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		return hasPrefixAmong(arg, "--word-diff --color --graph --line-prefix --output")
	})
}

func hasPrefixAmong(arg, prefixes string) bool {
	return slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return strings.HasPrefix(arg, prefix) })
}

// loggedCommits are the arguments by which a git log selects its commits, if those are only a count, revisions and paths.
func loggedCommits(git *script.Part) (selection []string, known bool) {
	if git.Args()[0].Text != "log" {
		return nil, false
	}
	for _, w := range git.Args()[1:] {
		switch {
		case !isLiteral(w):
			return nil, false
		case !w.IsFlag(), w.Text == "--", isCount(w.Text):
			selection = append(selection, w.Text)
		case !hasPrefixAmong(w.Text, "-p -U --patch --stat --oneline --format= --pretty= --graph --color --word-diff"):
			return nil, false
		}
	}
	return selection, true
}

// isCount picks -3, -n3, the -n of -n 3, and --max-count=3.
func isCount(flag string) bool {
	return slices.Contains([]string{"-", "-n", "--max-count="}, strings.TrimRight(flag, "0123456789"))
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
	return isCount(w.Text) || hasPrefixAmong(w.Text, "-g --all --branches --tags --remotes --reflog")
}

// losesHeaders reports whether a line may part a patch from its header: with a filter, or by way of a file or a variable.
func losesHeaders(line unfold.Line) bool {
	writesFile := func(r script.Redirect) bool { return r.Writes && !strings.HasPrefix(r.Target.Text, "/dev/") }
	usesVariable := func(part *script.Part) bool {
		return part.Program() != "git" && slices.ContainsFunc(part.Words, func(w script.Word) bool { return !w.Known() })
	}
	return slices.ContainsFunc(line.Parts, isFilter) || slices.ContainsFunc(line.Parts, usesVariable) || slices.ContainsFunc(line.Redirects, writesFile)
}

// mayRunGit leaves out the small tools that start no other program, so that looking around costs no run of git.
func mayRunGit(part *script.Part) bool {
	const small = `[ : cat cd chmod cp cut date diff du echo export false grep head ls mkdir mv printf pwd rg rm
		sed seq sleep sort stat tail tee test touch tr true uniq wc which`
	return !slices.Contains(strings.Fields(small), part.Program())
}

// isFilter picks a program that may drop the header of a patch.
func isFilter(part *script.Part) bool {
	return part.HasInput && !slices.Contains([]string{"head", "cat", "wc"}, part.Program())
}

func isLiteral(w script.Word) bool { return w.Known() && !w.Glob }

func asksForPatch(arg string) bool {
	return hasPrefixAmong(arg, "-p -u -U -L -c --patch --unified --cc")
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
