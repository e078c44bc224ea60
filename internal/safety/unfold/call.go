package unfold

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
)

// A call is one command that may start a script.
type call struct {
	*script.Part
	dir  string
	from source
}

func (u *unfolder) sourcesOf(ctx context.Context, c call) []source {
	var found source
	// python3.12 is python, and the shell's "." is "".
	switch strings.TrimRight(c.Program(), "0123456789.") {
	case "make", "gmake":
		return makeLines(script.Texts(c.Args()), c.dir, u.env)
	case "git":
		found = c.shell(aliasOf(ctx, c, u.env))
	case "sh", "bash", "dash", "zsh", "source", "":
		found = c.file(c.operands()...)
		if found.code == "" && c.HasInput && !c.Transparent {
			return c.fedScripts()
		}
	case "npm", "pnpm", "yarn":
		found = c.packageScript()
	case "bun":
		found = c.packageScript()
		found.code += gitCallsIn(c.program())
	case "python", "node", "deno", "tsx", "ruby", "perl", "php":
		found = c.shell(gitCallsIn(c.program()))
	case "just":
		found = c.shell(gitCallsIn(c.file("justfile", "Justfile", ".justfile").code))
	case "task":
		found = c.shell(gitCallsIn(c.file("Taskfile.yml", "Taskfile.yaml").code))
	default:
		found = c.executable()
	}
	if found.code == "" {
		return nil
	}
	return []source{found}
}

func (c call) shell(code string) source { return source{code: code, dir: c.dir, folder: c.dir} }

func (c call) operands() (operands []string) {
	for _, arg := range c.Args() {
		if !arg.IsFlag() && arg.Text != "run" && arg.Text != "run-script" {
			operands = append(operands, arg.Text)
		}
	}
	return operands
}

// file reads the first of these that is a file. An option's value, as in bash -o pipefail, is none.
func (c call) file(paths ...string) source {
	for _, path := range paths {
		candidates := []string{below(c.dir, path)}
		// What comes before the name in "$(dirname "$0")/lib.sh" is mostly the script's own folder, or the project's.
		if at := strings.LastIndex(path, script.Hole); at >= 0 {
			name := path[at+len(script.Hole):]
			candidates = []string{filepath.Join(c.from.folder, name), filepath.Join(c.dir, name)}
		}
		for _, candidate := range candidates {
			if code := Read(c.dir, candidate); code != "" {
				return source{code: code, dir: c.dir, folder: filepath.Dir(candidate)}
			}
		}
	}
	return source{}
}

// inputFiles are those that may reach a command's standard input, by < or by cat.
func inputFiles(parsed script.Script) (paths []string) {
	for _, redirect := range parsed.Redirects {
		if !redirect.Writes {
			paths = append(paths, redirect.Target.Text)
		}
	}
	for _, part := range parsed.Parts {
		if part.Program() == "cat" {
			paths = append(paths, script.Texts(part.Args())...)
		}
	}
	return paths
}

// fedScripts are what a shell may read its commands from, as in bash < ship.sh.
func (c call) fedScripts() (scripts []source) {
	for _, path := range c.from.inputs[:min(len(c.from.inputs), mostScripts)] {
		if found := c.file(path); found.code != "" {
			scripts = append(scripts, found)
		}
	}
	return scripts
}

// program is the text that an interpreter runs: a file or a module, an argument, or a here-document.
func (c call) program() string {
	operands := c.operands()
	var paths []string
	for _, name := range operands {
		paths = append(paths, name, name+".js", strings.ReplaceAll(name, ".", "/")+".py")
	}
	texts := append(operands, c.file(paths...).code)
	if c.HasInput {
		texts = append(texts, c.from.code)
	}
	return strings.Join(texts, "\n")
}

// executable is a script that is started by its path, as ./ship.sh is.
func (c call) executable() source {
	path := c.Words[0].Text
	if !strings.ContainsAny(path, "/"+script.Hole) {
		return source{}
	}
	found := c.file(path)
	first, _, _ := strings.Cut(found.code, "\n")
	hasInterpreter := strings.HasPrefix(first, "#!")
	switch {
	case strings.HasSuffix(path, ".sh"), hasInterpreter && slices.ContainsFunc(strings.Fields(first), isShell):
		return found
	case hasInterpreter:
		return c.shell(gitCallsIn(found.code))
	}
	return source{}
}

func isShell(program string) bool { return strings.HasSuffix(program, "sh") }

func (c call) packageScript() source {
	folder, others := cutOption(script.Texts(c.Args()), "--prefix", "--dir", "--cwd", "-C")
	dir := below(c.dir, folder)
	at := slices.IndexFunc(others, func(arg string) bool {
		return !strings.HasPrefix(arg, "-") && arg != "run" && arg != "run-script"
	})
	if at < 0 {
		return c.shell("")
	}
	name := others[at]
	if name == "t" {
		name = "test"
	}
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(Read(dir, "package.json")), &manifest) // without one, no script runs
	var code strings.Builder
	for _, prefix := range []string{"pre", "", "post"} {
		if command := manifest.Scripts[prefix+name]; command != "" {
			code.WriteString(command + "\n")
		}
		if prefix+name == "version" { // npm does this itself
			code.WriteString("git commit\n")
		}
	}
	return source{code: code.String(), dir: dir, folder: dir}
}

// cutOption takes an option out of args, however it is spelled: -C dir, -Cdir, --dir dir or --dir=dir.
func cutOption(args []string, names ...string) (value string, others []string) {
	for i, arg := range args {
		for _, name := range names {
			if arg == name && i+1 < len(args) {
				return args[i+1], slices.Concat(args[:i], args[i+2:])
			}
			if strings.HasPrefix(name, "--") {
				name += "="
			}
			if value, joined := strings.CutPrefix(arg, name); joined {
				return value, slices.Concat(args[:i], args[i+1:])
			}
		}
	}
	return "", args
}
