package replay

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"chela/internal/protocol"
	"chela/internal/tool"
)

// This file says what a replay holds against its recording. That is all that the
// user, the model and the user's files said. What chela says in its own words is
// left out, so that a recording outlives a newer chela's wording.

var (
	rulesBlock = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)<project-rules file=.*?</project-rules>`) })
	listEntry  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^- .*$`) })
	// toolRemark is a line in brackets, which is how a built-in tool comments on what it returns.
	toolRemark = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\[.*\]$\n?`) })
)

// comparePrefix holds the persona, rules and skills as they are here and now against the recorded ones.
func (p *player) comparePrefix(recorded *protocol.Prefix, query string) {
	built, _ := p.stage.NewPrefix(query)
	places := p.stage.Project.Places
	for _, name := range []string{"SOUL", "CONTEXT", "SKILLS"} {
		then := p.usersPart(recorded, name)
		if !p.Live {
			then = moved(then, p.Workspace, places.Workspace)
		}
		then = moved(then, p.Home, string(places.Home))
		p.compare("the prompt differs in its "+name, then+"\n", p.usersPart(built, name)+"\n")
	}
}

// usersPart is what a layer of the prompt took from the user's files.
func (p *player) usersPart(prefix *protocol.Prefix, name string) string {
	i := slices.IndexFunc(prefix.Layers, func(layer protocol.Layer) bool { return layer.Name == name })
	if i < 0 {
		return ""
	}
	text := prefix.Layers[i].Text
	switch name {
	case "CONTEXT":
		return strings.Join(rulesBlock().FindAllString(text, -1), "\n")
	case "SKILLS":
		return strings.Join(slices.DeleteFunc(listEntry().FindAllString(text, -1), p.isShippedSkill), "\n")
	}
	return text
}

func (p *player) isShippedSkill(entry string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(entry, "- "), ":")
	found, known := p.stage.Project.Skills.Find(name)
	return known && found.Path == ""
}

// comparedMessages spells a request without chela's own remarks. Live results
// are compared as they come, except a sub-agent's, which only its requests show.
func (p *player) comparedMessages(messages []*protocol.Message, ofAgent bool) string {
	var compared []*protocol.Message
	for _, m := range messages {
		switch isLive := p.Live && m.Role == protocol.RoleTool; {
		case isRemark(m), isLive && !ofAgent:
		case isLive && len(m.Parts) == 1 && m.Parts[0].Result != nil:
			text := protocol.TextPart(p.comparedResult(*m.Parts[0].Result, ""))
			compared = append(compared, &protocol.Message{Role: m.Role, Parts: []protocol.Part{text}})
		default:
			compared = append(compared, m)
		}
	}
	return showMessages(compared)
}

func isRemark(m *protocol.Message) bool {
	return m.Role == protocol.RoleUser && m.Kind != protocol.KindPrompt && m.Kind != protocol.KindPiped && m.Kind != protocol.KindRules
}

// comparedResult spells a live call's result. Of a recording by another release,
// only what the call read or printed counts, and whether it failed.
func (p *player) comparedResult(result protocol.ToolResult, kind tool.Kind) string {
	foreign := result.Family == protocol.FamilyMCP || result.Family == protocol.FamilyPlugin
	switch {
	case result.Family == protocol.FamilyAgent: // a recorded answer, and names that depend on chance
		result.Text = ""
	case p.format == version && p.Chela == p.stage.Version(), foreign:
	case kind == tool.KindExecute, !result.IsError && (kind == tool.KindRead || kind == tool.KindSearch):
		result.Text = strings.TrimSpace(toolRemark().ReplaceAllString(result.Text, ""))
	default:
		result.Text = ""
	}
	return showResult(result)
}
