package policy

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"

	"chela/internal/protocol"
	"chela/internal/safety/policy/script"
	"chela/internal/system/git"
	"chela/internal/system/workspace"
)

// needsOutside reports whether the command must leave the sandbox, and why.
func (l *line) needsOutside() (why Decision, outside bool) {
	for _, part := range l.Parts {
		if name, need := l.outsideNeed(part); name != "" {
			return builtIn(Ask, name, name+" needs "+need+", so the whole command runs outside the sandbox"), true
		}
		if m := l.allowedBy(part, nil, terminalUnsandboxed); m != nil {
			return byRule(Ask, m, "a part of the command runs outside the sandbox, and would take the rest with it"), true
		}
	}
	return builtIn(Ask, "unsandboxed", "the command asks to run outside the sandbox"), l.action.Unsandboxed
}

func (l *line) judgeOutside(why Decision) Decision {
	if l.s.Mode == protocol.ReadOnly {
		return byMode(Deny, protocol.ReadOnly, why.Reason+"; that cannot be kept read-only")
	}
	if d, ok := l.whitelisted(l.unlisted()); !ok {
		return d
	}
	why.Unsandboxed = true
	var rule *matcher
	var uncovered []*script.Part
	covered := map[*script.Part]*matcher{}
	for _, part := range l.Parts {
		need, _ := l.outsideNeed(part)
		m := l.allowedBy(part, func(m *matcher) bool {
			if m.List == terminalUnsandboxed || part.Outer != nil && m == covered[part.Outer] { // the latter as in "sudo make install"
				return true
			}
			named := l.named(m, part)
			if named == nil {
				return false
			}
			name, _ := l.outsideNeed(named)
			return need != "" && name == need
		}, terminalUnsandboxed, terminalAllow)
		// Elsewhere, a command could have planted a repository with hooks of its own.
		if part.Assigns || m != nil && (slices.ContainsFunc(part.Dirs, l.isForeignDir) || redirectsGit(part)) {
			return why
		}
		covered[part] = m
		rule = cmp.Or(rule, m)
		if m == nil && needsRule(part) && !isFilter(part) {
			uncovered = append(uncovered, part)
		}
	}
	writesFile := slices.ContainsFunc(l.Redirects, func(r script.Redirect) bool { return r.Writes && !isDevice(r.Target.Text) })
	if writesFile || l.touchesTooMuch() {
		return why
	}
	if len(uncovered) == 0 && rule != nil {
		d := byRule(Allow, rule, "it may run outside the sandbox")
		d.Unsandboxed = true
		return d
	}
	onlyOnce := func(part *script.Part) bool {
		need, _ := l.outsideNeed(part)
		ridesAlong := need == "" && (len(uncovered) > 1 || !l.action.Unsandboxed)
		return ridesAlong || runsAnything(part) || l.replacesHooks(part)
	}
	if !slices.ContainsFunc(uncovered, onlyOnce) {
		why.Grants = l.grantsFor(terminalUnsandboxed, uncovered, false)
	}
	return why
}

func (l *line) isForeignDir(dir string) bool {
	return dir != l.p.Places.Workspace && dir != l.p.Places.Root
}

// redirectsGit reports whether git is given a local repository for a remote, or a file for its config.
func redirectsGit(part *script.Part) bool {
	words := operands(part.Args())
	if part.Program() != "git" || len(words) == 0 {
		return false
	}
	switch words[0].Text {
	case "config":
		return has(part.Args(), "f", "--file")
	case "push", "pull", "fetch":
		return has(part.Args(), "", "--repo") || slices.ContainsFunc(words[1:], func(remote script.Word) bool {
			return remote.Glob || strings.HasPrefix(remote.Text, "file:") || strings.HasPrefix(remote.Text, "~") ||
				slices.ContainsFunc(script.Locate(remote, part.Dirs), func(path string) bool {
					return isFile(path+"/HEAD") || isFile(path+"/.git") || isFile(path+".git") || !workspace.IsFolder(path) && isFile(path)
				})
		})
	}
	return false
}

// isFilter reports whether a part only passes text on, and so is harmless outside the sandbox.
func isFilter(part *script.Part) bool {
	if part.Altered || slices.ContainsFunc(part.Words, func(w script.Word) bool { return w.Derived || w.Glob }) {
		return false
	}
	operands := 0
	for _, arg := range part.Args() {
		if arg.IsFlag() && strings.Trim(arg.Text, "-0123456789nclwivEFq") != "" {
			return part.Words[0].Text == "echo"
		}
		if !arg.IsFlag() && strings.Trim(arg.Text, "+0123456789") != "" {
			operands++
		}
	}
	switch part.Words[0].Text {
	case "echo":
		return true
	case "head", "tail", "wc", "cat":
		return operands == 0
	case "grep":
		return operands == 1 && !part.Args()[len(part.Args())-1].IsFlag() && !slices.ContainsFunc(part.Args()[:len(part.Args())-1], func(w script.Word) bool { return !w.IsFlag() })
	}
	return false
}

// outsideNeed names an everyday command that cannot work in the sandbox, and what it needs.
func (l *line) outsideNeed(part *script.Part) (name, need string) {
	const credentials = "your credentials"
	program, words := part.Program(), script.Texts(operands(part.Args()))
	if len(part.Args()) == 1 && has(part.Args(), "V", "--version", "--help") {
		return "", ""
	}
	verb := ""
	if len(words) > 0 {
		verb = words[0]
	}
	switch program {
	case "gh", "glab", "ssh", "scp", "sftp":
		return program, credentials
	case "sudo", "doas":
		return program, "another user's rights"
	case "npm", "pnpm", "yarn", "cargo", "twine", "gem", "uv", "poetry":
		if slices.Contains([]string{"publish", "login", "whoami", "upload", "push"}, verb) && !has(part.Args(), "", "--dry-run") {
			return program + " " + verb, credentials
		}
	case "git":
		if verb == "push" || verb == "pull" || verb == "fetch" || (verb == "clone" || verb == "ls-remote") && slices.ContainsFunc(words, isSSHAddress) {
			return "git " + verb, credentials
		}
		if (verb == "lfs" || verb == "subtree") && len(words) > 1 && slices.Contains([]string{"push", "pull", "fetch"}, words[1]) {
			return "git " + verb + " " + words[1], credentials
		}
		if l.replacesHooks(part) {
			return "git " + verb, "to change scripts that git's hooks run"
		}
		if l.signs(verb, part) {
			return "a signed git " + verb, "your signing key"
		}
		if name := writesGitConfig(words, part.Args()); name != "" && !slices.ContainsFunc(l.Parts, makesRepository) {
			return name, "to change git's config"
		}
	}
	return "", ""
}

// signs reports whether a git command would sign what it makes, by a flag or by git's config.
func (l *line) signs(verb string, part *script.Part) bool {
	flags := script.Texts(part.Args())
	if verb == "tag" {
		return slices.Contains(flags, "-s") || slices.Contains(flags, "--sign")
	}
	if !slices.Contains([]string{"commit", "merge", "rebase", "cherry-pick", "revert"}, verb) {
		return false
	}
	if slices.Contains(flags, "-S") || slices.Contains(flags, "--gpg-sign") {
		return true
	}
	if l.s.Mode == protocol.FullAccess || strings.Contains(strings.ToLower(l.action.Target), "commit.gpgsign=false") ||
		slices.ContainsFunc(flags, func(flag string) bool { return flag == "--no-gpg-sign" || flag == "--abort" || flag == "--ff-only" }) {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusDeadline)
	defer cancel()
	// Without git nothing is signed.
	settings, _ := git.Output(git.Command(ctx, l.p.env, l.p.Places.Workspace, "config", "--type=bool", "--show-scope", "--get-all", "commit.gpgsign"))
	signs := false
	for setting := range strings.Lines(settings) {
		if scope, value, _ := strings.Cut(strings.TrimSpace(setting), "\t"); scope != "command" { // that one is chela's own
			signs = value == "true"
		}
	}
	return signs
}

func isSSHAddress(text string) bool {
	return strings.HasPrefix(text, "ssh://") || strings.HasPrefix(text, "git@")
}

// makesRepository reports whether a part creates a repository, whose config the same command may still write.
func makesRepository(part *script.Part) bool {
	return part.Program() == "git" && len(part.Words) > 1 && (part.Words[1].Text == "init" || part.Words[1].Text == "clone")
}

func writesGitConfig(words []string, args []script.Word) (name string) {
	if len(words) == 0 {
		return ""
	}
	second := strings.Join(words[1:min(2, len(words))], "")
	switch words[0] {
	case "remote":
		if slices.Contains([]string{"add", "remove", "rm", "rename", "set-url", "set-branches", "update", "prune"}, second) {
			return "git remote " + second
		}
	case "submodule":
		if slices.Contains([]string{"add", "init", "deinit", "sync", "update"}, second) {
			return "git submodule " + second
		}
	case "worktree":
		if second == "remove" || second == "prune" || second == "move" {
			return "git worktree " + second
		}
	case "branch":
		if runtime.GOOS == "linux" && !has(args, "", "--edit-description") { // the sandbox there lets git note upstreams
			return ""
		}
		if has(args, "u", "--set-upstream-to", "--unset-upstream") {
			return "git branch --set-upstream-to"
		}
		if has(args, "mMcC", "--move", "--copy", "--edit-description") {
			return "git branch --move"
		}
	case "sparse-checkout", "lfs":
		if slices.Contains([]string{"set", "init", "disable", "install", "uninstall"}, second) {
			return "git " + words[0] + " " + second
		}
	case "config":
		reads := second == "get" || second == "list" || has(args, "lf", "--get", "--get-all", "--get-regexp", "--list", "--file")
		if !reads && (len(words) > 2 || has(args, "", "--unset", "--unset-all", "--remove-section")) {
			return "git config"
		}
	}
	return ""
}
