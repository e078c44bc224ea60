// Package delegate reads sub-agent definitions, and provides the agent tool.
package delegate

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"chela/internal/extension/claudecode"
	"chela/internal/extension/skill"
	"chela/internal/format/looseyaml"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/parallel"
)

//go:embed agents
var shipped embed.FS

const (
	// General is the agent that a call without a name gets.
	General = "general"

	maxDefinitionBytes = 256 << 10
)

// A Definition describes a sub-agent. It can only narrow what its parent may do.
type Definition struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Model is empty for the parent's.
	Model string `json:"model,omitzero"`
	// Tools, unless nil, are the only ones that it gets; it never gets Disallowed ones.
	Tools      []string      `json:"tools,omitzero"`
	Disallowed []string      `json:"disallowed_tools,omitzero"`
	Mode       protocol.Mode `json:"mode,omitzero"`
	// Worktree has it work in a git worktree of its own.
	Worktree bool `json:"worktree,omitzero"`
	// Background lets its parent go on meanwhile.
	Background bool `json:"background,omitzero"`
	MaxSteps   int  `json:"max_steps,omitzero"`
	// Path is empty for one that ships with chela.
	Path   string `json:"path"`
	Prompt string `json:"-"`
	// PassedOver names the fields of its front matter that only Claude Code acts on.
	PassedOver []string `json:"passed_over,omitzero"`
}

// Offers reports whether the agent gets a tool.
func (d Definition) Offers(tool string) bool {
	return (d.Tools == nil || claudecode.Covers(d.Tools, tool)) && !claudecode.Covers(d.Disallowed, tool)
}

// Load lists the definitions by name. Of two with one name, the project's beats
// the home's, and that beats a shipped one. The warnings name what was skipped.
func Load(places config.Places, env config.Env, plugins []skill.Folder, hidden func(string) bool) (definitions []Definition, warnings []string) {
	byName := map[string]Definition{}
	entries, _ := shipped.ReadDir("agents") // embedded, so it is there
	for _, entry := range entries {
		text, _ := shipped.ReadFile("agents/" + entry.Name())
		d, _ := parse(entry.Name(), string(text))
		byName[d.Name] = d
	}
	folders := append(slices.Clip(plugins),
		skill.Folder{Path: filepath.Join(claudecode.Dir(places, env), "agents")}, skill.Folder{Path: places.Home.Path("agents")})
	for _, dir := range skill.Descent(places.Root, places.Workspace) {
		folders = append(folders, skill.Folder{Path: filepath.Join(dir, claudecode.Folder, "agents")}, skill.Folder{Path: filepath.Join(dir, ".chela", "agents")})
	}
	const fewFolders = 12
	for _, found := range slices.Concat(parallel.Map(folders, fewFolders, func(folder skill.Folder) []finding { return scan(folder, folder.Path, hidden) })...) {
		if found.err != nil {
			warnings = append(warnings, fmt.Sprintf("Skipped the agent in %s: %v", found.file, found.err))
		} else {
			byName[found.Name] = found.Definition
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Definition) int { return strings.Compare(a.Name, b.Name) }), warnings
}

// A finding is a definition's file as it was read.
type finding struct {
	Definition
	file string
	err  error
}

// scan reads a Markdown file, or those below a folder.
func scan(folder skill.Folder, at string, hidden func(string) bool) (found []finding) {
	entries, err := os.ReadDir(at)
	add := func(file string) {
		if isMarkdown(file) && !strings.EqualFold(filepath.Base(file), "README.md") {
			d, err := read(file, folder, hidden)
			found = append(found, finding{d, file, err})
		}
	}
	if err != nil && isMarkdown(at) { // or it is one of the many folders that do not exist
		if _, err := os.Lstat(at); err == nil {
			add(at)
		}
	}
	for _, entry := range entries {
		if file := filepath.Join(at, entry.Name()); entry.IsDir() {
			found = append(found, scan(folder, file, hidden)...)
		} else {
			add(file)
		}
	}
	return found
}

func isMarkdown(file string) bool { return strings.EqualFold(filepath.Ext(file), ".md") }

func read(file string, folder skill.Folder, hidden func(string) bool) (Definition, error) {
	text, size, err := skill.ReadMarkdown(file, maxDefinitionBytes, hidden)
	if err != nil {
		return Definition{}, err
	}
	if size > maxDefinitionBytes {
		return Definition{}, fmt.Errorf("it is over %d KiB", maxDefinitionBytes>>10)
	}
	for name, value := range folder.Vars {
		text = strings.ReplaceAll(text, "${"+name+"}", value)
	}
	d, err := parse(filepath.Base(file), text)
	if d.Path = file; folder.Namespace != "" {
		d.Name = folder.Namespace + ":" + d.Name
	}
	return d, err
}

func parse(fileName, text string) (d Definition, err error) {
	front, body := looseyaml.SplitFrontMatter(text)
	name := cmp.Or(front.Get("name"), strings.TrimSuffix(fileName, filepath.Ext(fileName)))
	d = Definition{
		Name:        strings.Join(strings.Fields(strings.ToLower(name)), "-"),
		Description: strings.Join(strings.Fields(front.Get("description")), " "),
		Model:       front.Get("model"),
		Tools:       toolNames(front.List("tools")),
		Disallowed:  toolNames(slices.Concat(front.List("disallowedTools"), front.List("disallowed_tools"))),
		Worktree:    front.Bool("worktree", strings.EqualFold(front.Get("isolation"), "worktree")),
		Background:  front.Bool("background", false),
		PassedOver:  front.Present("hooks", "mcpServers", "skills", "memory", "effort", "initialPrompt"),
		Prompt:      strings.TrimSpace(strings.ReplaceAll(body, "\r\n", "\n")),
	}
	if d.Tools == nil && front.List("tools") != nil { // "tools: []"
		d.Tools = []string{}
	}
	if slices.Contains(d.Disallowed, "write_file") {
		d.Disallowed = append(d.Disallowed, "delete_file", "move_file", "apply_patch")
	}
	if slices.Contains(d.Disallowed, "edit_file") {
		d.Disallowed = append(d.Disallowed, "apply_patch", "edit_notebook", "code") // which can rename
	}
	if strings.EqualFold(d.Model, "inherit") {
		d.Model = ""
	}
	if d.Description == "" {
		return d, errors.New("its front matter has no description")
	}
	if steps := cmp.Or(front.Get("max_steps"), front.Get("maxTurns")); steps != "" {
		if d.MaxSteps, err = strconv.Atoi(steps); err != nil || d.MaxSteps < 0 {
			return d, fmt.Errorf("max_steps must be a whole number, not %q", steps)
		}
	}
	if mode := front.Get("mode"); mode != "" {
		d.Mode, err = protocol.ParseMode(mode)
	} else if strings.EqualFold(front.Get("permissionMode"), "plan") { // Claude Code's other modes only grant rights
		d.Mode = protocol.ReadOnly
	}
	return d, err
}

func toolNames(written []string) (names []string) {
	for _, entry := range written {
		words := []string{entry}
		if !strings.Contains(entry, "(") {
			words = strings.Fields(entry)
		}
		for _, word := range words {
			if name := claudecode.ToolName(word); strings.HasPrefix(name, "mcp__") {
				names = append(names, name)
			} else {
				names = append(names, strings.ToLower(name))
			}
		}
	}
	return names
}

// Find returns the definition that a name means. A plugin's prefix may be left
// out where the rest is unique.
func Find(definitions []Definition, name string) (Definition, bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	if name == "" || name == "general-purpose" {
		name = General
	}
	var short []Definition
	for _, d := range definitions {
		if strings.EqualFold(d.Name, name) {
			return d, true
		}
		if strings.HasSuffix(d.Name, ":"+name) {
			short = append(short, d)
		}
	}
	if len(short) != 1 {
		return Definition{}, false
	}
	return short[0], true
}
