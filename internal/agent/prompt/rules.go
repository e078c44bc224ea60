package prompt

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/extension/claudecode"
	"chela/internal/extension/skill"
	"chela/internal/format/words"
	"chela/internal/protocol"
)

const maxRulesBytes = 512 << 10

// ruleFolders runs from the most general rules to the nearest.
func (b *builder) ruleFolders() []string {
	dirs := append([]string{string(b.Places.Home)}, skill.Descent(b.Places.Root, b.Places.Workspace)...)
	if b.Places.Project != "" && b.Places.Project != dirs[0] {
		dirs = append(dirs, b.Places.Project)
	}
	return dirs
}

// standingRules are the blocks that every conversation here starts with.
func (b *builder) standingRules() []string {
	return b.newRuleReader().standing()
}

// RuleWarnings says which files of rules are left out of the prompt or cut, and why.
func RuleWarnings(in Input) []string {
	b := &builder{Input: in}
	b.standingRules()
	return b.warnings
}

// fit keeps a file of instructions whole up to a third of the window. Past
// that, both the user and the model are told where it was cut.
func (b *builder) fit(path, text string, partial bool) string {
	limit := b.share(3, maxRulesBytes)
	if len(text) <= limit && !partial {
		return text
	}
	text = words.Head(text, limit)
	if end := strings.LastIndexByte(text, '\n'); end > len(text)/2 {
		text = text[:end]
	}
	line := strings.Count(text, "\n") + 1
	b.warn(fmt.Errorf("%s is too long for this model's window: what follows line %d is missing from the prompt, and the model is told to read it", path, line))
	return fmt.Sprintf("%s\n[Cut here: the rest of %s, after line %d, is missing. Read it with read_file before you rely on it.]", text, path, line)
}

// Nested returns the note to append after tool calls that touched paths: the
// rules and the skills of each folder below the workspace, and the rules that
// name those paths, as far as the history has not seen them. The note is nil if
// there is nothing new.
func Nested(in Input, history []protocol.Entry, paths ...string) (note *protocol.Message, warnings []string) {
	b := &builder{Input: in}
	reader := b.newRuleReader()
	reader.touched = paths
	var parts []protocol.Part
	add := func(blocks []string, scope string) {
		for _, block := range blocks {
			if !said(history, in.masked(block)) {
				parts = append(parts, protocol.TextPart(block+"\n"+scope+"\n"))
			}
		}
	}
	const forPaths = "These rules hold for the files that they name."
	known := b.ruleFolders()
	add(reader.personalRules(), forPaths)
	for _, dir := range known {
		add(reader.ruleFolder(filepath.Join(dir, claudecode.Folder, "rules"), dir), forPaths)
	}
	for _, path := range paths {
		for _, dir := range skill.Descent(in.Places.Root, path) {
			if slices.Contains(known, dir) {
				continue
			}
			known = append(known, dir)
			add(reader.folder(dir), "These rules hold in that file's folder, over more general ones.")
			if in.Skills == nil {
				continue
			}
			if index := b.skillIndex(in.Skills.Enter(dir)); index != "" && !said(history, in.masked(index)) {
				parts = append(parts, protocol.TextPart(index+"\n"))
			}
		}
	}
	if len(parts) == 0 {
		return nil, nil
	}
	return &protocol.Message{Role: protocol.RoleUser, Parts: parts}, b.warnings
}

// said reports whether one of chela's own notes in the history holds text.
func said(history []protocol.Entry, text string) bool {
	return slices.ContainsFunc(history, func(e protocol.Entry) bool {
		return e.Typed == "" && e.Message.Role == protocol.RoleUser &&
			slices.ContainsFunc(e.Message.Parts, func(p protocol.Part) bool { return strings.Contains(p.Text, text) })
	})
}
