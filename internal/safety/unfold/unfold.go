// Package unfold lists what a command line would run by way of the project's files:
// shell scripts, package scripts, make targets, and programs that call git.
// It runs nothing and may list too much, so it suits a search for secrets, and no permission.
package unfold

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

const (
	maxScript = 1 << 20
	// mostScripts bounds the files that one line leads to.
	mostScripts = 64
)

// Line parses a command line that starts in dir. Each of its Parts is followed by those of the script that it starts.
func Line(command, dir, userHome string, env config.Env) script.Script {
	u := unfolder{userHome: userHome, env: env, running: map[source]bool{}}
	u.add(source{code: command, dir: dir})
	return u.whole
}

// A source is shell code, and the folder that it starts in.
type source struct{ code, dir string }

type unfolder struct {
	userHome string
	env      config.Env
	// running are the scripts that lead to the present one, which may start them again.
	running map[source]bool
	opened  int
	whole   script.Script
}

func (u *unfolder) add(from source) {
	if u.running[from] {
		return
	}
	u.running[from] = true
	defer delete(u.running, from)
	parsed := script.ParseAssumingCd(from.code, from.dir, u.userHome, u.env)
	u.whole.Redirects = append(u.whole.Redirects, parsed.Redirects...)
	for _, part := range parsed.Parts {
		u.whole.Parts = append(u.whole.Parts, part)
		if len(part.Dirs) == 0 || !filepath.IsAbs(part.Dirs[0]) || u.opened >= mostScripts {
			continue
		}
		started := u.sourcesOf(part, from.code)
		if len(started) > 0 {
			u.opened++
		}
		for _, inner := range started {
			u.add(inner)
		}
	}
}

func (u *unfolder) sourcesOf(part *script.Part, line string) []source {
	dir := part.Dirs[0]
	if part.Program() == "make" || part.Program() == "gmake" {
		return makeLines(script.Texts(part.Args()), dir, u.env)
	}
	if code := codeOf(part, line); code != "" {
		return []source{{code: code, dir: dir}}
	}
	return nil
}

// codeOf returns the shell code that a command runs from elsewhere, or "". line is the text that holds the command.
func codeOf(part *script.Part, line string) string {
	var operands []string
	for _, arg := range part.Args() {
		if !arg.IsFlag() && arg.Text != "run" && arg.Text != "run-script" {
			operands = append(operands, arg.Text)
		}
	}
	dir := part.Dirs[0]
	// python3.12 is python, and the shell's "." is "".
	switch strings.TrimRight(part.Program(), "0123456789.") {
	case "sh", "bash", "dash", "zsh", "source", "":
		return firstFile(dir, operands)
	case "npm", "pnpm", "yarn":
		return packageScript(dir, operands)
	case "bun":
		return packageScript(dir, operands) + gitCallsIn(firstFile(dir, operands))
	case "python", "node", "deno", "tsx", "ruby", "perl", "php":
		if part.HasInput { // the program may be a here-document
			operands = append(operands, line)
		}
		return gitCallsIn(firstFile(dir, operands) + "\n" + strings.Join(operands, "\n"))
	case "just":
		return gitCallsIn(firstFile(dir, []string{"justfile", "Justfile", ".justfile"}))
	case "task":
		return gitCallsIn(firstFile(dir, []string{"Taskfile.yml", "Taskfile.yaml"}))
	}
	return programFile(dir, part.Words[0].Text)
}

func packageScript(dir string, operands []string) string {
	if len(operands) == 0 {
		return ""
	}
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(Read(dir, "package.json")), &manifest) // without one, no script runs
	var code strings.Builder
	for _, prefix := range []string{"pre", "", "post"} {
		if command := manifest.Scripts[prefix+operands[0]]; command != "" {
			code.WriteString(command + "\n")
		}
	}
	return code.String()
}

// programFile is the code of a script that is started by its path, as ./ship.sh is.
func programFile(dir, path string) string {
	if !strings.Contains(path, "/") {
		return ""
	}
	text := Read(dir, path)
	first, _, _ := strings.Cut(text, "\n")
	switch hasInterpreter := strings.HasPrefix(first, "#!"); {
	case strings.HasSuffix(path, ".sh"), hasInterpreter && slices.ContainsFunc(strings.Fields(first), isShell):
		return text
	case hasInterpreter:
		return gitCallsIn(text)
	}
	return ""
}

func isShell(program string) bool { return strings.HasSuffix(program, "sh") }

// firstFile is the text of the first of these that is a file. An option's value, as in bash -o pipefail, is none.
func firstFile(dir string, paths []string) string {
	for _, path := range paths {
		if text := Read(dir, path); text != "" {
			return text
		}
	}
	return ""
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
