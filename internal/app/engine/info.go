package engine

import (
	"cmp"
	"slices"

	"chela/internal/agent/prompt"
	"chela/internal/protocol"
)

// briefInfo is the part of Info that reads no file.
func (c *Conversation) briefInfo() protocol.Info {
	state := c.Log.State()
	conn := c.Connection()
	info := protocol.Info{
		Summary: state.Summary, Provider: conn.Model.Provider, Mode: c.Mode(), Busy: c.runner.Busy() != nil, Plan: state.Plan,
		ContextTokens: state.ContextTokens(), ContextWindow: conn.Model.ContextWindow, ChangedFiles: c.changedFiles(state.ChangedFiles),
		Warnings: slices.Concat(c.warnings, conn.Warnings, c.Servers.Warnings()),
	}
	info.Model = conn.Model.ID
	info.Status = protocol.Active
	info.Title = cmp.Or(c.options.Load().Title, info.Title)
	info.Planning = c.Planning()
	info.ModeAfterPlan = c.options.Load().ModeAfterPlan
	info.Workspace = c.Places().Workspace
	for _, queued := range state.Queued {
		if queued.Typed != "" {
			info.Queued = append(info.Queued, protocol.QueuedText{RequestID: queued.RequestID, Text: queued.Typed})
		}
	}
	if conn.Model.Price == nil && info.Usage.Prompt() == 0 {
		info.CostUSD = nil
	}
	return info
}

// changedFiles names all that the conversation has changed.
func (c *Conversation) changedFiles(editedPaths []string) []string {
	names := c.changes.changedFiles()
	for _, path := range editedPaths {
		names = append(names, c.env.Files.Show(path))
	}
	slices.Sort(names)
	return c.editedFirst(slices.Compact(names), editedPaths)
}

// editedFirst puts what the file tools changed before the rest, since what commands wrote is mostly caches and build output.
func (c *Conversation) editedFirst(names, editedPaths []string) []string {
	wasEdited := map[string]bool{}
	for _, path := range editedPaths {
		wasEdited[c.env.Files.Show(path)] = true
	}
	var edited, written []string
	for _, name := range names {
		if wasEdited[name] {
			edited = append(edited, name)
		} else {
			written = append(written, name)
		}
	}
	return append(edited, written...)
}

// Info describes the conversation as it is now.
func (c *Conversation) Info() protocol.Info {
	info := c.briefInfo()
	info.ToolCount = len(c.gate.Tools.All())
	info.Commands = c.commandInfos()
	for _, s := range c.Project.Skills.Skills() {
		info.Skills = append(info.Skills, s.Name)
	}
	info.Warnings = append(info.Warnings, c.pendingMemory()...)
	const mostShown = 8
	notes := prompt.Notes(c.PromptInput(info.Title))
	for _, note := range notes[:min(len(notes), mostShown)] {
		info.Memories = append(info.Memories, c.gate.Masker.Mask(note.Text))
	}
	return info
}
