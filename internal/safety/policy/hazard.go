package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/protocol"
	"chela/internal/safety/policy/script"
)

// A hazard is a built-in rule that a command meets; its name is "" for none.
type hazard struct {
	name, reason string
	// blocked hazards are denied; the others ask.
	blocked bool
	// grave hazards ask in full-access mode too.
	grave bool
	// loses says which uncommitted work is at stake. Where there is none, nothing asks.
	loses work
}

func (l *line) hazard(part *script.Part) hazard {
	args := part.Args()
	switch name := part.Program(); name {
	case "sudo", "sudoedit", "doas", "su", "pkexec", "run0":
		return hazard{name: "sudo", reason: "commands may not run as another user; ask the user to run it", blocked: true}
	case "rm":
		return l.deletion(operands(args), part.Dirs, has(args, "rR", "--recursive"))
	case "unlink", "shred", "trash":
		return l.deletion(operands(args), part.Dirs, false)
	case "rimraf":
		return l.deletion(operands(args), part.Dirs, true)
	case "mv":
		sources := operands(args)
		return l.deletion(sources[:max(0, len(sources)-1)], part.Dirs, false)
	case "find":
		roots, expression := script.FindRoots(args)
		if slices.Contains(script.Texts(expression), "-delete") {
			targets := make([]script.Word, len(roots))
			for i, root := range roots {
				targets[i] = script.FindMatch(root, expression)
			}
			return l.deletion(targets, part.Dirs, true)
		}
	case "git":
		if len(args) > 0 {
			return gitHazard(args[0], args[1:])
		}
	}
	return hazard{}
}

func (l *line) judgeHazard(h hazard, part *script.Part) Decision {
	switch {
	case h.blocked:
		return builtIn(Deny, h.name, h.reason)
	case l.s.Mode == protocol.FullAccess && !h.grave:
		return Decision{Effect: Allow}
	case l.s.Mode == protocol.ReadOnly:
		return byMode(Deny, protocol.ReadOnly, h.reason)
	case h.loses != noWork:
		lost, known := l.p.uncommitted(part, h.loses)
		if known && lost == "" {
			return Decision{Effect: Allow}
		}
		h.reason += lost
	}
	return builtIn(Ask, h.name, h.reason)
}

func operands(args []script.Word) (words []script.Word) {
	for i, arg := range args {
		if arg.Text == "--" {
			return append(words, args[i+1:]...)
		}
		if !arg.IsFlag() {
			words = append(words, arg)
		}
	}
	return words
}

// has reports whether one of the letters is among the short flags, or one of the long flags is there, maybe cut short.
func has(args []script.Word, letters string, long ...string) bool {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg.Text, "=")
		switch {
		case arg.Text == "--":
			return false
		case strings.HasPrefix(name, "--"):
			if slices.ContainsFunc(long, func(flag string) bool { return strings.HasPrefix(flag, name) }) {
				return true
			}
		case arg.IsFlag() && strings.ContainsAny(name, letters):
			return true
		}
	}
	return false
}

func (l *line) deletion(targets []script.Word, dirs []string, recursive bool) (found hazard) {
	if recursive && slices.ContainsFunc(targets, func(target script.Word) bool { return namesEverything(target, dirs) }) {
		return hazard{name: "deleting everything", reason: "it deletes the whole file system", blocked: true}
	}
	places := l.p.Places
	for _, target := range targets {
		for _, path := range script.Locate(target, dirs) {
			if target.Fresh {
				continue
			}
			if strings.Contains(path, script.Hole) {
				if recursive {
					return hazard{name: "unresolved delete", reason: "it deletes recursively a path that is only known at run time", grave: true}
				}
				continue
			}
			// Deleting a link leaves what it points to, unless a slash follows it.
			dir, name := filepath.Split(path)
			path = filepath.Join(realPath(dir), name)
			folder := path
			if target.Glob && name == "*" {
				folder = filepath.Dir(path)
			}
			switch {
			case recursive && (within(places.UserHome, folder) || within(string(places.Home), folder) && folder != places.Workspace):
				return hazard{name: "deleting the home", reason: "it deletes " + path + ", which undo cannot bring back", grave: true}
			case l.isGitFolder(path, target.Glob) || recursive && within(places.Workspace, path) && isFile(filepath.Join(path, ".git")):
				found = hazard{name: "removing .git", reason: "it removes a repository's history, which undo cannot bring back"}
			case l.s.Temp != "" && !target.Glob && isTemporary(path) && !isFile(path):
				// It is in the commands' own /tmp, since the machine's has no such file.
			case recursive && found.name == "" && (!l.p.writable(l.s, path) || target.Glob && strings.Contains(target.Text, "*/..")):
				found = hazard{name: "outside delete", reason: "it deletes " + path + ", outside the workspace, which undo cannot bring back"}
			}
		}
	}
	return found
}

// namesEverything is true of / and /*, but not of the files that "find / -name" picks.
func namesEverything(target script.Word, dirs []string) bool {
	return slices.ContainsFunc(script.Locate(target, dirs), func(path string) bool {
		if target.Glob && !target.Derived && filepath.Base(path) == "*" {
			path = filepath.Dir(path)
		}
		return !strings.Contains(path, script.Hole) && filepath.Clean(path) == filepath.VolumeName(path)+string(filepath.Separator)
	})
}

func isFile(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (l *line) isGitFolder(path string, glob bool) bool {
	if strings.HasSuffix(path, ".lock") {
		return false
	}
	if rest, ok := below(path, l.p.Places.Root); ok {
		path = rest
	}
	for name := range strings.SplitSeq(fold(filepath.ToSlash(path)), "/") {
		globbed, _ := filepath.Match(strings.ReplaceAll(name, "[!", "[^"), ".git")
		if name == ".git" || glob && globbed && strings.HasPrefix(name, ".") {
			return true
		}
	}
	return false
}

func gitHazard(verb script.Word, args []script.Word) hazard {
	if !verb.Known() || verb.Glob {
		return hazard{name: "unresolved command", reason: "git's subcommand is only known at run time"}
	}
	words := script.Texts(operands(args))
	wholeTree := slices.ContainsFunc(words, func(path string) bool { return slices.Contains([]string{".", "./", ":/", "*"}, path) })
	discards := hazard{name: "discarding changes", reason: "it throws away uncommitted changes", loses: changedFiles}
	switch verb.Text {
	case "push":
		if has(args, "f", "--force", "--force-with-lease", "--mirror") || slices.ContainsFunc(words, func(ref string) bool { return strings.HasPrefix(ref, "+") }) {
			return hazard{name: "force-push", reason: "a force-push overwrites history on the remote, which undo cannot bring back"}
		}
		if has(args, "d", "--delete", "--prune") || slices.ContainsFunc(words, func(ref string) bool { return strings.HasPrefix(ref, ":") }) {
			return hazard{name: "deleting a remote branch", reason: "it deletes a branch on the remote, which undo cannot bring back"}
		}
	case "reset":
		if has(args, "", "--hard") {
			return discards
		}
	case "checkout", "switch":
		if wholeTree || has(args, "f", "--force", "--discard-changes") {
			return discards
		}
	case "restore":
		if wholeTree && (!has(args, "S", "--staged") || has(args, "W", "--worktree")) {
			return discards
		}
	case "clean":
		if has(args, "n", "--dry-run") {
			break
		}
		if has(args, "xX") {
			return hazard{name: "git clean", reason: "it deletes untracked and ignored files", loses: ignoredFiles}
		}
		return hazard{name: "git clean", reason: "it deletes untracked files", loses: untrackedFiles}
	case "stash":
		if len(words) > 0 && (words[0] == "drop" || words[0] == "clear") {
			return hazard{name: "dropping a stash", reason: "it deletes stashed work, which undo cannot bring back"}
		}
	case "reflog", "filter-branch", "filter-repo":
		if verb.Text != "reflog" || len(words) > 0 && (words[0] == "expire" || words[0] == "delete") {
			return hazard{name: "erasing history", reason: "it erases git history, which undo cannot bring back"}
		}
	}
	return hazard{}
}
