package engine

import (
	"runtime"
	"slices"
	"strings"

	"chela/internal/agent/prompt"
	"chela/internal/extension/mcp"
	"chela/internal/protocol"
)

// PromptInput is what the agent's prompt would be made of now, for a first message of query.
func (a *agentInstance) PromptInput(query string) prompt.Input {
	in := a.conversation.Project.PromptInput(a.Model())
	in.Origin = in.Places
	in.Places = a.env.Policy.Places
	in.Hidden = a.env.Policy.Hidden
	in.Readable = a.env.Policy.Readable
	in.Mask = a.conversation.Project.Masker.MaskKnown
	in.System = a.config.system
	in.NoTools = a.conversation.Request.NoTools
	in.NoMemory = a.config.name != ""
	in.NoSandbox = a.Mode() == protocol.FullAccess || runtime.GOOS == "windows"
	in.Offers = a.config.offers
	in.Conversation = a.Log.State().ID
	in.Query = query
	if !a.config.offers("load_skill") {
		in.Skills = nil
	}
	return in
}

// NewPrefix builds the system prompt and the tool list, and names what was left out of them.
func (a *agentInstance) NewPrefix(query string) (*protocol.Prefix, []string) {
	in := a.PromptInput(query)
	in.Git = a.gitStatus.Swap(nil)
	var prefix protocol.Prefix
	prefix.Tools, in.MoreTools = a.gate.Tools.Advertise(in.Model.Profile())
	for _, server := range a.conversation.Servers.Status() {
		family := "mcp__" + server.Name + "__*"
		if server.State == mcp.Connecting && server.Tools == 0 && a.config.offers(family) {
			in.MoreTools = append(in.MoreTools, family)
		}
	}
	layers, warnings := prompt.Build(in)
	for _, layer := range layers {
		// `chela prompt` prints this without its passing the log, so it is masked here.
		prefix.Layers = append(prefix.Layers, protocol.Layer{Name: layer.Name, Text: a.gate.Masker.MaskKnown(layer.Text)})
	}
	return &prefix, warnings
}

// PrefixEvents bring the log's model, mode and prefix up to date. The prefix is
// frozen: only another model, or flags that ask for another prompt, replace it.
func (a *agentInstance) PrefixEvents(query string) []protocol.Event {
	var events []protocol.Event
	state := a.Log.State()
	model := a.Model()
	earlier := state.ModelInUse
	// One name may come to stand for a cloud's model, which must not get the local one's prompt.
	switched := earlier == nil || earlier.Ref() != model.Ref() || earlier.Local && !model.Local
	if switched || earlier.Local != model.Local {
		events = append(events, protocol.Event{Type: protocol.EventModel, Model: &model})
	}
	if mode := a.Mode(); mode != state.Mode {
		events = append(events, protocol.Event{Type: protocol.EventMode, Mode: mode})
	}
	if !switched && a.canKeep(state.Prefix) {
		return events
	}
	prefix, warnings := a.NewPrefix(query)
	warnings = append(warnings, a.memoryNews(earlier)...)
	events = append(events, protocol.Event{Type: protocol.EventPrefix, Prefix: prefix})
	return append(events, protocol.NoticeEvents(warnings...)...)
}

func (a *agentInstance) canKeep(prefix *protocol.Prefix) bool {
	if prefix == nil || (len(prefix.Tools) == 0) != a.conversation.Request.NoTools {
		return false
	}
	persona := a.gate.Masker.MaskKnown(strings.TrimSpace(a.config.system))
	return persona == "" || len(prefix.Layers) > 0 && prefix.Layers[0].Text == persona
}

// NestedRules returns the rules of folders that calls have touched for the first time, or nil.
func (a *agentInstance) NestedRules(paths []string) *protocol.Message {
	rules, warnings := prompt.Nested(a.PromptInput(""), a.Log.State().History, paths...)
	a.Notify(warnings...)
	if rules == nil {
		return nil
	}
	return rules.As(protocol.KindRules, protocol.FromChela)
}

// Reminders implements agent.Host.
func (a *agentInstance) Reminders() []protocol.Event {
	events := a.modeNews()
	// The prefix may name the folder that the conversation began in.
	if here := a.env.Policy.Places.Workspace; here != a.Log.State().Workspace {
		events = append(events, protocol.MessageEvent(protocol.Note(protocol.FromChela, folderNote(here))))
	}
	return events
}

func folderNote(here string) string { return "The working folder is now " + here + "." }

// modeNews is the note that the model needs if its history, which undo and
// compaction change, leaves it believing in another mode.
func (a *agentInstance) modeNews() []protocol.Event {
	believed := modeNote(protocol.WorkspaceWrite, false)
	for _, entry := range slices.Backward(a.Log.State().History) {
		if kind := entry.Message.Kind; kind == protocol.KindMode || kind == protocol.KindPlanning {
			believed = entry.Message
			break
		}
	}
	note := modeNote(a.Mode(), a.config.name == "" && a.conversation.Planning())
	if note.Kind == believed.Kind && note.Mode == believed.Mode {
		return nil
	}
	return []protocol.Event{protocol.MessageEvent(note)}
}

func modeNote(mode protocol.Mode, planning bool) *protocol.Message {
	if planning {
		return protocol.Note(protocol.FromChela, planningNote).As(protocol.KindPlanning, protocol.FromChela)
	}
	note := protocol.Note(protocol.FromChela, describeMode(mode)).As(protocol.KindMode, protocol.FromChela)
	note.Mode = mode
	return note
}

func describeMode(mode protocol.Mode) string {
	switch mode {
	case protocol.ReadOnly:
		return "The mode is read-only: you can read and run commands, but change no file."
	case protocol.AskFirst:
		return "The mode is ask: the user approves each edit and command."
	case protocol.FullAccess:
		return "The mode is full-access: commands run outside the sandbox."
	}
	return "The mode is workspace-write: edits and sandboxed commands just run."
}
