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
		byWord := slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "-word") })
		return (filtered || byWord) && !onlySummarises(args)
	case "show":
		return !onlySummarises(args) && !onlyNamesFiles(words)
	case "grep":
		return searchesRevision(words, git.Dirs)
	case "blame", "annotate":
		return slices.ContainsFunc(words, func(w script.Word) bool { return !isLiteral(w) || secret.IsFile(w.Text) })
	case "cat-file", "archive", "format-patch", "diff-tree", "diff-index", "range-diff":
		return true
	case "stash":
		return (slices.Contains(args, "show") || slices.Contains(args, "list")) && slices.ContainsFunc(args, asksForPatch)
	case "log", "reflog", "whatchanged":
		return slices.ContainsFunc(args, asksForPatch)
	}
	return false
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
		return slices.Contains([]string{"--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--no-patch", "-s"}, name)
	}
	return slices.ContainsFunc(args, isSummary) && !slices.ContainsFunc(args, asksForPatch)
}

// onlyNamesFiles is true if every argument is like HEAD~3:main.go. One like :/words names a commit.
func onlyNamesFiles(words []script.Word) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(w script.Word) bool {
		return !isLiteral(w) || w.IsFlag() || !strings.Contains(w.Text, ":") || strings.HasPrefix(w.Text, ":/") || strings.Contains(w.Text, "{")
	})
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
