// Package history derives what the model reads of a conversation from its log.
package history

import (
	"fmt"
	"slices"
	"strings"

	"chela/internal/protocol"
)

// The wrappers of the parts of a summary message.
const (
	summaryOpen  = "<summary>\nEarlier messages were compacted into this record; search_memory and load_chat recall them in full. The user's words after it still hold.\n\n"
	summaryClose = "\n</summary>\n"
	userOpen     = "<user-said>\n"
	userClose    = "\n</user-said>\n"
)

// RulesOpen starts the text of an AGENTS.md as the model gets it.
const RulesOpen = `<project-rules file=`

// Shorter output is not worth a stub, which also keeps a stub from being stubbed.
const stubAbove = 400

// Apply folds a compaction into the history as it stood at that event. It
// changes neither argument, and gives the same result live and on resume.
func Apply(entries []protocol.Entry, c protocol.Compaction) []protocol.Entry {
	out := make([]protocol.Entry, 0, len(entries)+1)
	if c.Summary != "" {
		summary := summaryMessage(c)
		// A summary may restate what a stranger wrote in any message that it replaces.
		summary.Parts[0].Untrusted = slices.ContainsFunc(entries, func(e protocol.Entry) bool { return e.Seq <= c.Through && FromOutside(e.Message) })
		out = append(out, protocol.Entry{Seq: c.Through, Message: summary, Compaction: &c})
	}
	for _, e := range entries {
		if c.Summary != "" && e.Seq <= c.Through {
			continue
		}
		if e.Message = reduce(e, c); len(e.Message.Parts) > 0 {
			out = append(out, e)
		}
	}
	return out
}

// FromOutside reports whether a message may hold a stranger's words. A
// sub-agent's task does: it is its parent's words, whatever that has read.
func FromOutside(m *protocol.Message) bool {
	return m.Sender == protocol.FromAgent || slices.ContainsFunc(m.Parts, func(p protocol.Part) bool {
		return p.Untrusted || p.Result != nil && p.Result.Untrusted
	})
}

// reduce returns the entry's own message where nothing in it changes, so that
// its encoding is kept. Reasoning always goes: it is bound to the old prefix.
func reduce(e protocol.Entry, c protocol.Compaction) *protocol.Message {
	changes := func(p protocol.Part) bool {
		return p.Kind == protocol.PartReasoning || p.Kind == protocol.PartImage && c.DropImages ||
			p.Kind == protocol.PartResult && (e.Seq <= c.StubThrough && WorthStub(p.Result) || c.DropImages && len(p.Result.Images) > 0)
	}
	if !slices.ContainsFunc(e.Message.Parts, changes) {
		return e.Message
	}
	const imageGone = "[An image was set aside: the provider rejected it.]"
	m := new(*e.Message)
	m.Parts = nil
	for _, p := range e.Message.Parts {
		switch {
		case !changes(p):
			m.Parts = append(m.Parts, p)
		case p.Kind == protocol.PartReasoning:
			m.Origin = "" // the ids and signatures of the other parts lean on it, so they stay behind too
		case p.Kind == protocol.PartImage:
			m.Parts = append(m.Parts, protocol.TextPart(imageGone))
		case p.Kind == protocol.PartResult:
			r := *p.Result
			if e.Seq <= c.StubThrough && WorthStub(&r) {
				r.Text = fmt.Sprintf(`[%d bytes of output set aside. To recall them, call load_chat with {"event":%d}.]`, len(r.Text), e.Seq)
			} else {
				r.Text += "\n" + imageGone
			}
			r.Images = nil
			m.Parts = append(m.Parts, protocol.Part{Kind: protocol.PartResult, Result: &r})
		}
	}
	return m
}

// WorthStub spares short output, and a loaded skill, which the model is still following.
func WorthStub(r *protocol.ToolResult) bool {
	return r.Family != protocol.FamilySkill && (len(r.Text) > stubAbove || len(r.Images) > 0)
}

func summaryMessage(c protocol.Compaction) *protocol.Message {
	m := protocol.UserText(summaryOpen+c.Summary+summaryClose).As(protocol.KindSummary, protocol.FromChela)
	for _, text := range c.Instructions {
		m.Parts = append(m.Parts, protocol.TextPart(userOpen+text+userClose))
	}
	for _, text := range c.Rules {
		m.Parts = append(m.Parts, protocol.TextPart(text))
	}
	if len(c.Plan) > 0 {
		var plan strings.Builder
		for _, item := range c.Plan {
			fmt.Fprintf(&plan, "- [%s] %s\n", item.Status, item.Text)
		}
		m.Parts = append(m.Parts, protocol.TextPart("<plan>\n"+plan.String()+"</plan>\n"))
	}
	return m
}
