package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/protocol"
	"chela/internal/safety/policy/script"
)

func isDevice(path string) bool {
	return slices.Contains([]string{"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin", "/dev/tty", "/dev/zero", "/dev/urandom"}, path) ||
		strings.HasPrefix(path, "/dev/fd/") && !strings.Contains(path, "..")
}

// resolve returns the real paths that a word may name; known is false if there may be others.
func resolve(word script.Word, dirs []string) (paths []string, known bool) {
	known = true
	for _, path := range script.Locate(word, dirs) {
		if strings.Contains(path, script.Hole) {
			known = false
		} else {
			paths = append(paths, realPath(path))
		}
	}
	return paths, known
}

func (l *line) judgeRedirect(r script.Redirect) Decision {
	d := Decision{Effect: Allow}
	if isDevice(r.Target.Text) {
		return d
	}
	strict := l.s.Mode == protocol.AskFirst || l.p.File.Terminal.Default != RunSandboxed
	paths, known := resolve(r.Target, r.Dirs)
	if (!known || r.Target.Glob) && !r.Target.Fresh && strict && l.s.Mode != protocol.FullAccess {
		d = builtIn(Ask, "unresolved command", "a redirection's file is only known at run time")
	}
	for _, path := range paths {
		var verdict Decision
		if r.Writes {
			verdict = l.p.decideWrite(l.s, path)
		} else {
			verdict = l.p.restrictRead(l.s, path, l.p.decideRead(l.s, path))
		}
		isBuiltIn := strings.HasPrefix(verdict.Rule, "built-in")
		switch {
		case isBuiltIn && (l.s.Mode == protocol.FullAccess || !r.Writes && IsEnvFile(path)):
			continue // the sandbox opens .env to commands on approval
		case strings.HasPrefix(verdict.Rule, "mode") && l.s.Mode == protocol.ReadOnly:
			continue // the kernel refuses, except in the temporary folder
		case strings.HasPrefix(verdict.Rule, "filesystem.outside_workspace"):
			if !strict && (verdict.Effect == Ask || isTemporary(path)) {
				continue
			}
			if l.p.File.Terminal.Default == DenyUnlisted {
				verdict.Effect, verdict.Grants = Deny, nil
			}
		}
		d = stricter(d, verdict)
	}
	return d
}

func isTemporary(path string) bool { return within(path, "/tmp", "/private/tmp") }

// pathArguments yields the arguments of a part that may name a file.
func pathArguments(part *script.Part) (words []script.Word) {
	if part.IsPrinter() || part.Transparent {
		return nil
	}
	for _, arg := range part.Args() {
		if arg.IsFlag() {
			_, arg.Text, _ = strings.Cut(arg.Text, "=")
		}
		if arg.Text != "" && len(arg.Text) < 1024 && !strings.Contains(arg.Text, "\n") {
			words = append(words, arg)
		}
	}
	return words
}

// deniedArgument finds an existing file under filesystem.deny among a part's arguments.
func (l *line) deniedArgument(part *script.Part) (*matcher, string) {
	if len(l.p.rules[filesystemDeny]) == 0 {
		return nil, ""
	}
	for _, arg := range pathArguments(part) {
		paths, _ := resolve(arg, part.Dirs)
		for _, path := range paths {
			// A bare word is as likely a search term or a message as a file.
			if m := l.p.findPath(filesystemDeny, l.s, path); m != nil && (strings.Contains(arg.Text, "/") || isFile(path)) {
				return m, path
			}
		}
	}
	return nil, ""
}

// touchesTooMuch reports whether the command names a file that only the sandbox
// would keep from it. An allow rule does not cover that where there is none.
func (l *line) touchesTooMuch() bool {
	for _, part := range l.Parts {
		for _, arg := range pathArguments(part) {
			paths, _ := resolve(arg, part.Dirs)
			for _, path := range paths {
				matches := []string{path}
				if arg.Glob {
					matches, _ = filepath.Glob(path)
				}
				if slices.ContainsFunc(matches, l.p.Hidden) {
					return true
				}
			}
		}
	}
	return slices.ContainsFunc(l.Redirects, func(r script.Redirect) bool {
		paths, known := resolve(r.Target, r.Dirs)
		return !isDevice(r.Target.Text) && (!known || r.Target.Glob ||
			slices.ContainsFunc(paths, func(path string) bool { return l.p.Hidden(path) || !l.p.writable(l.s, path) }))
	})
}
