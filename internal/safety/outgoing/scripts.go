package outgoing

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/system/workspace"
)

const (
	maxScript = 256 << 10
	// mostScripts ends a loop of scripts that start each other.
	mostScripts = 16
)

// parts lists a line's commands, each followed by those of the shell script, package script or make target that it starts.
func (c Checker) parts(command, dir string) []*script.Part {
	parts := script.ParseAssumingCd(command, dir, c.Places.UserHome, c.Env).Parts
	opened := 0
	for i := 0; i < len(parts) && opened < mostScripts; i++ {
		part := parts[i]
		if len(part.Dirs) == 0 || !filepath.IsAbs(part.Dirs[0]) {
			continue
		}
		if text := c.scriptOf(part); text != "" {
			opened++
			inner := script.ParseAssumingCd(text, part.Dirs[0], c.Places.UserHome, c.Env).Parts
			parts = slices.Insert(parts, i+1, inner...)
		}
	}
	return parts
}

// scriptOf returns the shell code that a command runs from a file, or "".
func (c Checker) scriptOf(part *script.Part) string {
	var operands []string
	for _, arg := range part.Args() {
		if !arg.IsFlag() && arg.Text != "run" {
			operands = append(operands, arg.Text)
		}
	}
	dir := part.Dirs[0]
	switch program := part.Words[0].Text; {
	case slices.Contains([]string{"sh", "bash", "zsh", "source", "."}, part.Program()) && len(operands) > 0:
		return c.read(dir, operands[0])
	case slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, part.Program()) && len(operands) > 0:
		var manifest struct{ Scripts map[string]string }
		_ = json.Unmarshal([]byte(c.read(dir, "package.json")), &manifest) // without one, no script runs
		name := operands[0]
		return strings.TrimSpace(manifest.Scripts["pre"+name] + "\n" + manifest.Scripts[name] + "\n" + manifest.Scripts["post"+name])
	case part.Program() == "make" || part.Program() == "gmake":
		return c.makeScript(script.Texts(part.Args()), dir)
	case strings.Contains(program, "/"):
		text := c.read(dir, program)
		first, _, _ := strings.Cut(text, "\n")
		if strings.HasSuffix(program, ".sh") || strings.HasPrefix(first, "#!") && strings.Contains(first, "sh") {
			return text
		}
	}
	return ""
}

func (c Checker) read(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	data, _ := workspace.ReadFile(path, maxScript) // what is missing or huge is no script
	return string(data)
}
