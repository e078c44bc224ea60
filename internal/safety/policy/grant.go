package policy

import (
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
)

// grantsFor returns the rules to offer for parts, or none if one of them has no safe rule.
// What no sandbox confines is granted for this project alone, since the same
// words run other code in another.
func (l *line) grantsFor(list string, parts []*script.Part, confined bool) (rules []Rule) {
	for _, part := range parts {
		if part.Outer != nil && part.Outer.Launcher {
			continue
		}
		rule := Rule{List: list, Pattern: offeredRule(part)}
		if !confined {
			rule.Project = l.p.project
		}
		if rule.Pattern != "" && (!confined || reachesServices(part.Program())) {
			rule.Pattern = narrowRule(part, rule.Pattern)
		}
		if rule.Pattern == "" || part.HasInput && isAmong(part.Program(), statementPrograms) || len(rules) > maxGrants {
			return nil
		}
		rules = addRules(rules, rule)
	}
	return rules
}

// offeredRule is shortRule, narrowed where that would allow far more than what was approved; "" if it cannot be.
func offeredRule(part *script.Part) string {
	rule := shortRule(part)
	start, args := strings.TrimSuffix(rule, " *"), part.Args()
	switch {
	case strings.Contains(start, " ") && !strings.HasSuffix(start, " -m") || rule == "":
		return rule
	case hasSubcommands(start): // as in "git --version"
		return exactRule(start, part, args)
	}
	switch strings.TrimRight(start, "0123456789.") {
	case "rm", "rmdir", "unlink", "shred", "truncate", "mv", "cp", "ln", "dd", "tee", "rsync", "chmod", "chown", "chgrp", "kill", "pkill", "killall":
		return exactRule(start, part, args)
	case "sh", "bash", "zsh", "dash", "fish", "python", "node", "ruby", "perl", "php", "source", "", "eval":
		if len(args) == 0 || args[0].IsFlag() || exactRule(start, part, args[:1]) == "" {
			return ""
		}
		return exactRule(start, part, args[:1]) + " *"
	}
	return rule
}

// exactRule spells out args, if each is a bare flag or the name of a file that exists, and so no secret.
func exactRule(start string, part *script.Part, args []script.Word) string {
	for _, arg := range args {
		isFlag := arg.IsFlag() && (len(arg.Text) <= 4 || arg.Text == "--version" || arg.Text == "--help")
		if !isPlain(arg.Text, 80, "./_+-") || !isFlag && !slices.ContainsFunc(script.Locate(arg, part.Dirs), isFile) {
			return ""
		}
	}
	return strings.Join(append([]string{start}, script.Texts(args)...), " ")
}

// shortRule names a command by its program and subcommands. It takes no other
// argument, so no value, and with that no secret, can end up in a saved rule.
func shortRule(part *script.Part) string {
	program := part.Words[0].Text
	if isSystemProgram(program) {
		program = part.Program()
	}
	if !isPlain(program, 80, "./_+-") {
		return ""
	}
	words := []string{program}
	for _, arg := range part.Args() {
		start := strings.Join(words, " ")
		module := arg.Text == "-m" && (start == "python" || start == "python3")
		if !module && (!hasSubcommands(start) || strings.HasPrefix(arg.Text, "-") || !isPlain(arg.Text, 24, ".:_-")) {
			break
		}
		words = append(words, arg.Text)
	}
	return strings.Join(words, " ") + " *"
}

func isPlain(text string, limit int, marks string) bool {
	return text != "" && len(text) <= limit && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

func hasSubcommands(start string) bool {
	switch start {
	case "git", "go", "cargo", "rustup", "npm", "pnpm", "yarn", "bun", "npx", "deno", "pip", "pip3", "uv", "poetry", "bundle", "gem",
		"brew", "apt", "apt-get", "dotnet", "swift", "mvn", "gradle", "twine",
		"git lfs", "git subtree", "git remote", "git config", "git stash", "git submodule", "git worktree", "go mod", "npm run", "pnpm run", "yarn run",
		"bun run", "uv run", "uv pip", "poetry run", "bundle exec", "python -m", "python3 -m":
		return true
	}
	return false
}

// runsAnything reports whether a rule for this program would be a rule for all programs.
func runsAnything(part *script.Part) bool {
	if slices.Contains([]string{"git *", "git config *"}, shortRule(part)) {
		return true
	}
	return !isSystemProgram(part.Words[0].Text) || slices.Contains([]string{
		"sh", "bash", "zsh", "dash", "fish", "python", "node", "deno", "bun", "ruby", "perl", "php", "awk", "sed", "find", "make",
		"rm", "cp", "mv", "cat", "tee", "touch", "mkdir", "ln", "chmod", "chown", "dd", "tar", "rsync", "curl", "wget", "source", "",
		"ssh", "scp", "sftp", "sudo", "doas",
	}, strings.TrimRight(part.Program(), "0123456789."))
}
