package memory

import (
	"slices"
	"strings"

	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/store/history"
)

// A run of this many words in common is a copy, and not chance.
const copyRun = 6

// Provenance tells the user's own words from those that tools brought into a
// conversation, so that the second kind never becomes a standing instruction.
type Provenance struct {
	typed   map[string]bool
	outputs []string
	// outside says that strangers' text came in, which may have been put in other words since.
	outside bool
}

// Trace reads a history's user messages and tool results.
func Trace(entries []protocol.Entry) *Provenance {
	p := &Provenance{typed: map[string]bool{}}
	seen := map[string]bool{}
	for _, e := range entries {
		p.outside = p.outside || history.FromOutside(e.Message)
		if e.Message.Sender == protocol.FromAgent {
			continue
		}
		for _, word := range words.Split(words.Ends(e.Typed, 20_000)) {
			if !seen[word] {
				seen[word] = true
				p.typed[words.Term(word)] = true
			}
		}
		for i, part := range e.Message.Parts {
			switch {
			case e.Typed != "" && i > 0: // an attached file
				p.outputs = append(p.outputs, part.Text)
			case part.Kind == protocol.PartResult && part.Result.Family != protocol.FamilyMemory:
				p.outputs = append(p.outputs, part.Result.Text)
			}
		}
	}
	return p
}

// FromUser reports whether the user typed most of the words that carry text's meaning.
func (p *Provenance) FromUser(text string) bool {
	own, all := 0, 0
	for _, term := range words.Terms(text, 200) {
		switch {
		case p.typed[term]:
			own++
			all++
		case !isPhrasing(term):
			all++
		}
	}
	return own > 0 && own*10 >= all*6
}

// isPhrasing reports a term that any note may hold, whatever it is about.
func isPhrasing(term string) bool {
	return slices.Contains([]string{"user", "prefer", "want", "like", "project", "use"}, term)
}

// UsedTools reports whether any tool or attached file brought text in.
func (p *Provenance) UsedTools() bool { return p.outside || len(p.outputs) > 0 }

// FromTool reports whether text is not the user's, and either copies a tool's
// output or was written after an untrusted tool, such as one that reads the web, had spoken.
func (p *Provenance) FromTool(text string) bool {
	return !p.FromUser(text) && (p.outside || len(p.Copies(text)) > 0)
}

// Copies returns those of the texts that repeat a run of a tool's output.
func (p *Provenance) Copies(texts ...string) map[string]bool {
	holders := map[[copyRun]string][]string{}
	for _, text := range texts {
		runs(text, func(run [copyRun]string) { holders[run] = append(holders[run], text) })
	}
	copies := map[string]bool{}
	for _, output := range p.outputs {
		if len(holders) == 0 {
			break
		}
		runs(output, func(run [copyRun]string) {
			for _, text := range holders[run] {
				copies[text] = true
			}
			delete(holders, run)
		})
	}
	return copies
}

func runs(text string, each func([copyRun]string)) {
	var run [copyRun]string
	for _, word := range words.Split(strings.ToLower(text)) {
		copy(run[:], run[1:])
		if run[copyRun-1] = word; run[0] != "" {
			each(run)
		}
	}
}
