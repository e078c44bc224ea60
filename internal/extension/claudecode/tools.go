package claudecode

import (
	"encoding/json"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"chela/internal/system/config"
)

// toolNames pairs Claude Code's tools with chela's. The first pair for a tool is its own name there.
func toolNames() [][2]string {
	return [][2]string{
		{"Bash", "shell"}, {"Read", "read_file"}, {"Write", "write_file"}, {"Edit", "edit_file"}, {"Grep", "grep"}, {"Glob", "glob"},
		{"WebFetch", "web_fetch"}, {"WebSearch", "web_search"}, {"TodoWrite", "update_plan"}, {"Task", "agent"}, {"Skill", "load_skill"},
		{"BashOutput", "job"}, {"AskUserQuestion", "ask_user"}, {"NotebookEdit", "edit_notebook"}, {"ExitPlanMode", "propose_plan"}, {"LSP", "code"},
		{"Agent", "agent"}, {"MultiEdit", "edit_file"}, {"PowerShell", "shell"}, {"NotebookRead", "read_file"}, {"LS", "read_file"},
		{"KillShell", "job"}, {"KillBash", "job"}, {"TaskOutput", "job"}, {"TaskStop", "job"},
	}
}

// Name is Claude Code's name for one of chela's tools, or the same name if it has none.
func Name(tool string) string {
	for _, pair := range toolNames() {
		if pair[1] == tool {
			return pair[0]
		}
	}
	return tool
}

// ToolName is chela's name for one of Claude Code's tools, such as Bash or
// Bash(git add:*). Any other name comes back as it is.
func ToolName(claude string) string {
	name, _, _ := strings.Cut(strings.TrimSpace(claude), "(")
	for _, pair := range toolNames() {
		if strings.EqualFold(pair[0], name) {
			return pair[1]
		}
	}
	return name
}

// ToolsOf lists all of chela's tools that a rule about one of Claude Code's is meant for.
func ToolsOf(claude string) []string {
	switch name := ToolName(claude); name {
	case "edit_file":
		return []string{name, "write_file", "delete_file", "move_file", "apply_patch", "edit_notebook"}
	case "write_file":
		return []string{name, "delete_file", "move_file", "apply_patch"}
	default:
		return []string{name}
	}
}

// Covers reports whether a list of names includes a tool. A name may end in "*", an MCP
// server's stands for all its tools, and the shell's also for the tool that types into its jobs.
func Covers(names []string, tool string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		matched, _ := path.Match(name, tool)
		return matched || strings.HasPrefix(tool, name+"__") || name == "shell" && tool == "job"
	})
}

// MatchNames are what a matcher may call a tool. A hook that guards a path
// from Write and Edit is meant to guard it from deletion too.
func MatchNames(tool string) []string {
	switch tool {
	case "agent":
		return []string{"Task", "Agent", tool}
	case "delete_file", "move_file":
		return []string{"Write", tool}
	case "edit_file", "apply_patch":
		return []string{"Edit", "MultiEdit", tool}
	case "edit_notebook":
		return []string{"NotebookEdit", "Edit", tool}
	}
	return []string{Name(tool), tool}
}

// An Input is a tool's arguments, or its response, under Claude Code's names.
type Input map[string]json.RawMessage

// Text returns a field that is a string.
func (o Input) Text(key string) (text string) {
	_ = json.Unmarshal(o[key], &text) // anything but a string counts as none
	return text
}

// Quote makes a field of a string.
func Quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

// renames pairs a tool's arguments, chela's name first, where the two differ.
func renames(tool string) [][2]string {
	switch tool {
	case "read_file", "write_file", "edit_file", "delete_file", "move_file", "edit_notebook":
		return [][2]string{{"path", "file_path"}}
	case "shell":
		return [][2]string{{"timeout_seconds", "timeout"}, {"background", "run_in_background"}, {"unsandboxed", "dangerouslyDisableSandbox"}}
	case "grep":
		return [][2]string{{"context", "-C"}}
	case "agent":
		return [][2]string{{"task", "prompt"}, {"name", "subagent_type"}}
	case "load_skill":
		return [][2]string{{"name", "skill"}}
	case "update_plan":
		return [][2]string{{"items", "todos"}}
	case "job":
		return [][2]string{{"id", "bash_id"}}
	}
	return nil
}

// translate renames arguments from column from of renames to the other.
func translate(tool string, args json.RawMessage, from int) Input {
	input := Input{}
	if json.Unmarshal(args, &input) != nil || input == nil {
		return Input{}
	}
	for _, pair := range renames(tool) {
		value, ok := input[pair[from]]
		if !ok {
			continue
		}
		switch pair[0] {
		case "timeout_seconds":
			if n, err := strconv.ParseFloat(string(value), 64); err == nil {
				value = strconv.AppendFloat(nil, math.Ceil(n*[]float64{1000, 0.001}[from]), 'f', 0, 64)
			}
		case "items":
			value = translatePlan(value, from)
		}
		delete(input, pair[from])
		input[pair[1-from]] = value
	}
	return input
}

func translatePlan(list json.RawMessage, from int) json.RawMessage {
	var items []Input
	if json.Unmarshal(list, &items) != nil {
		return list
	}
	text, done := [2]string{"text", "content"}, [2]string{"done", "completed"}
	for i, item := range items {
		status := item.Text("status")
		if status == done[from] {
			status = done[1-from]
		}
		items[i] = Input{text[1-from]: Quote(item.Text(text[from])), "status": Quote(status)}
	}
	list, _ = json.Marshal(items) // made of valid JSON
	return list
}

// ToInput translates the arguments of a call.
func ToInput(tool string, args json.RawMessage, places config.Places) Input {
	input := translate(tool, args, 0)
	if path := input.Text("file_path"); path != "" && renames(tool) != nil {
		input["file_path"] = Quote(filepath.Clean(places.Abs(path)))
	}
	return input
}

// ToInputs is ToInput, but for a patch or a move there is one Input for each file. Claude
// Code's edits name one file, and a hook that guards a path looks only there.
func ToInputs(tool string, args json.RawMessage, places config.Places) (inputs []Input) {
	whole := ToInput(tool, args, places)
	if tool == "move_file" {
		return moveInputs(whole, places)
	}
	if tool != "apply_patch" {
		return []Input{whole}
	}
	for line := range strings.Lines(whole.Text("patch")) {
		header, path, _ := strings.Cut(line, ":")
		switch strings.ToLower(strings.Trim(header, "* \t")) {
		case "add file", "update file", "delete file", "move to":
			inputs = append(inputs, Input{"patch": whole["patch"], "file_path": Quote(places.Abs(strings.TrimSpace(path)))})
		}
	}
	if inputs == nil {
		return []Input{whole}
	}
	return inputs
}

// moveInputs names the file that a move makes, and then the one that it takes away.
func moveInputs(whole Input, places config.Places) []Input {
	source, typed := whole.Text("file_path"), whole.Text("destination")
	if source == "" || typed == "" {
		return []Input{whole}
	}
	target := places.Abs(typed)
	info, err := os.Stat(target)
	if err == nil && info.IsDir() || os.IsPathSeparator(typed[len(typed)-1]) || strings.ContainsAny(filepath.Base(source), "*?") {
		target = filepath.Join(target, filepath.Base(source))
	}
	return []Input{{"file_path": Quote(target)}, whole}
}

// FromInput is the reverse of ToInput.
func FromInput(tool string, input json.RawMessage) json.RawMessage {
	args := translate(tool, input, 1)
	if renames(tool) != nil {
		delete(args, "description")
	}
	raw, _ := json.Marshal(args) // made of valid JSON
	return raw
}
