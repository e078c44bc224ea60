package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/extension/claudecode"
	"chela/internal/safety/policy/script"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

const maxScriptBytes = 16 << 20

// Scripts lists the project's own scripts that the hook runs. They run outside
// the sandbox, so trust covers them as well.
func (h *Hook) Scripts(places config.Places) (paths []string) {
	command := h.Command
	for _, arg := range h.Args {
		command += " '" + arg + "'"
	}
	dir := projectDir(h.Source, places)
	command = strings.NewReplacer("${CLAUDE_PROJECT_DIR}", ".", "$CLAUDE_PROJECT_DIR", ".", "${CHELA_PROJECT_DIR}", ".", "$CHELA_PROJECT_DIR", ".",
		"${CLAUDE_PROJECT_DIR:-.}", ".").Replace(command)
	for _, part := range script.Parse(command, dir, places.UserHome, nil).Parts {
		for _, word := range part.Words {
			for _, path := range script.Locate(word, append(slices.Clip(part.Dirs), places.Workspace)) {
				path = filepath.Clean(path)
				if _, inside := workspace.Within(places.Root, path); inside && IsScript(path) && !slices.Contains(paths, path) {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// projectDir is the folder that holds the .chela or .claude of a hook's file.
func projectDir(source string, places config.Places) string {
	dir := filepath.Dir(filepath.Dir(source))
	if _, inside := workspace.Within(places.Root, dir); inside && filepath.IsAbs(source) {
		return dir
	}
	return places.Workspace
}

// IsScript reports whether a file is code, by its mode or its name.
func IsScript(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() <= maxScriptBytes && (info.Mode()&0o111 != 0 ||
		slices.Contains([]string{".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1", ".go"}, filepath.Ext(path)))
}

func (h *Hook) pin(places config.Places) {
	dir := projectDir(h.Source, places)
	h.Vars = claudecode.ProjectVars(dir)
	h.project = places
	h.scripts = map[string]string{}
	for _, path := range h.Scripts(places) {
		h.scripts[path] = hashFile(path)
	}
}

func hashFile(path string) string {
	if !IsScript(path) {
		return ""
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return workspace.Hash(data)
}

// folder is where the hook runs for an agent that works in places, which may be a
// worktree of the hook's project. It fails if a script there is not the one that was trusted.
func (h *Hook) folder(places config.Places) (string, error) {
	dir := places.Workspace
	for path, trusted := range h.scripts {
		toCheck := []string{path}
		if places.Root != h.project.Root {
			name, _ := workspace.Within(h.project.Root, path)
			copied := filepath.Join(places.Root, name)
			if _, err := os.Lstat(copied); err == nil {
				toCheck = append(toCheck, copied)
			} else {
				dir = h.project.Workspace // a worktree lacks what git ignores, and a guard must still be found
			}
		}
		for _, file := range toCheck {
			if hashFile(file) != trusted {
				return "", fmt.Errorf(`%s changed since it was trusted; review it with "chela trust" and start again`, file)
			}
		}
	}
	return dir, nil
}
