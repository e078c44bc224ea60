// Package claudecode knows Claude Code's names: where its files lie, what it
// calls tools and modes, and how it writes permission rules.
package claudecode

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/system/config"
)

// Folder holds Claude Code's files in a project.
const Folder = ".claude"

// Dir is Claude Code's folder in the user's home.
func Dir(places config.Places, env config.Env) string { return policy.ClaudeDir(places, env) }

// UserSettings is the file of the user's own settings.
func UserSettings(places config.Places, env config.Env) string {
	return filepath.Join(Dir(places, env), "settings.json")
}

// ProjectSettings lists where a project may keep settings. A later file has precedence.
func ProjectSettings(places config.Places) (paths []string) {
	for _, dir := range slices.Compact([]string{places.Root, places.Workspace}) {
		if dir != places.UserHome {
			paths = append(paths, filepath.Join(dir, Folder, "settings.json"), filepath.Join(dir, Folder, "settings.local.json"))
		}
	}
	return paths
}

// managedSettings is the file that an administrator sets for everyone on the machine.
func managedSettings() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/ClaudeCode/managed-settings.json"
	case "windows":
		return `C:\Program Files\ClaudeCode\managed-settings.json`
	}
	return "/etc/claude-code/managed-settings.json"
}

func allSettings(places config.Places, env config.Env) []string {
	return append([]string{managedSettings(), UserSettings(places, env)}, ProjectSettings(places)...)
}

// InstructionFiles are a folder's files of standing instructions, in the order that they are read.
func InstructionFiles() []string {
	return []string{"CLAUDE.md", filepath.Join(Folder, "CLAUDE.md"), "CLAUDE.local.md"}
}

// ProjectVars name a project's folder for hooks, skills and MCP servers.
func ProjectVars(dir string) config.Env {
	return config.Env{"CLAUDE_PROJECT_DIR=" + dir, "CHELA_PROJECT_DIR=" + dir}
}

// MakePluginData makes the data folder that a plugin's variables name, if they name one.
func MakePluginData(vars config.Env) error {
	if dir := vars.Get("CLAUDE_PLUGIN_DATA"); dir != "" {
		return os.MkdirAll(dir, 0o700)
	}
	return nil
}

// ModeName is Claude Code's nearest permission mode.
func ModeName(mode protocol.Mode) string {
	switch mode {
	case protocol.ReadOnly:
		return "plan"
	case protocol.AskFirst:
		return "default"
	case protocol.FullAccess:
		return "bypassPermissions"
	}
	return "acceptEdits"
}
