// Package bio composes one page of all that chela is and knows. The page is a
// view: each section names the file to edit.
package bio

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"chela/internal/agent/prompt"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/store/memory"
	"chela/internal/store/session"
)

// The tree shows the newest conversations; `chela sessions` lists all.
const maxConversations = 30

// Page is the bio as Markdown. What could not be read is said in its place.
func Page(in prompt.Input) string {
	store := memory.Open(in.Project())
	conversations := session.NewStore(in.Places.Home).List("")
	soul, err := prompt.Soul(in.Places.Home)
	if err != nil {
		soul = err.Error()
	}
	var skills []string
	if in.Skills != nil {
		for _, s := range in.Skills.Skills() {
			skills = append(skills, fmt.Sprintf("- `%s`: %s", s.Name, words.Clip(s.Description, 200)))
		}
	}
	return strings.Join([]string{
		"# BIO",
		"**Last updated:** " + lastUpdated(in, store, conversations).In(in.Now.Location()).Format("2006-01-02 15:04 MST"),
		"## SOUL", soul,
		"## SKILLS", cmp.Or(strings.Join(skills, "\n"), "None."),
		"## MEMORY", remembered(store, conversations),
		"## CONTEXT", strings.ReplaceAll(prompt.Environment(in), "\n", "\n\n"),
		"## SESSION TREE", cmp.Or(tree(conversations, in.Now.Location()), "No conversations yet."),
		fmt.Sprintf("To change this page, edit `%s` and the files in `%s`.\n", in.Places.Home.Path(prompt.SoulFile), store.Path()),
	}, "\n\n")
}

func lastUpdated(in prompt.Input, store *memory.Store, conversations []protocol.Summary) time.Time {
	var times []time.Time
	if len(conversations) > 0 {
		times = append(times, conversations[0].Updated)
	}
	for _, path := range []string{in.Places.Home.Path(prompt.SoulFile), store.Path(string(memory.General)), store.Path(string(memory.Profile)), store.Path(memory.KnowledgeFile)} {
		if info, err := os.Stat(path); err == nil {
			times = append(times, info.ModTime())
		}
	}
	if len(times) == 0 {
		return in.Now
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func remembered(store *memory.Store, conversations []protocol.Summary) string {
	var sections []string
	add := func(title string, lines []string, err error) {
		if err != nil {
			lines = append(lines, err.Error())
		}
		if len(lines) > 0 {
			sections = append(sections, "### "+title+"\n\n- "+strings.Join(lines, "\n- "))
		}
	}
	notes, err := store.Notes()
	add("Notes", spell(notes), err)
	facts, err := store.Facts()
	add("Knowledge", spell(facts), err)
	var summaries []string
	for _, c := range conversations[:min(len(conversations), maxConversations)] {
		if m, err := store.Summary(c.ID); err == nil && m.String() != "" && len(summaries) < 5 {
			summaries = append(summaries, fmt.Sprintf("`%s` %s", c.ID, words.OneLine(m.String())))
		}
	}
	add("Recent summaries", summaries, nil)
	return cmp.Or(strings.Join(sections, "\n\n"), "Nothing yet.")
}

func spell[T fmt.Stringer](items []T) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = item.String()
	}
	return lines
}

// tree nests each fork under its parent, which is shown however old it is.
func tree(conversations []protocol.Summary, zone *time.Location) string {
	byID := make(map[string]*protocol.Summary, len(conversations))
	for i := range conversations {
		byID[conversations[i].ID] = &conversations[i]
	}
	children, placed := map[string][]*protocol.Summary{}, map[string]bool{}
	for i := range min(len(conversations), maxConversations) {
		for c := &conversations[i]; c != nil && !placed[c.ID]; c = byID[c.Parent] {
			parent := c.Parent
			if byID[parent] == nil {
				parent = ""
			}
			placed[c.ID], children[parent] = true, append(children[parent], c)
		}
	}
	var lines []string
	var walk func(parent, indent string)
	walk = func(parent, indent string) {
		for _, c := range children[parent] {
			about := fmt.Sprintf("%s, %s, in %s", c.Updated.In(zone).Format(time.DateOnly), c.Status, c.Workspace)
			if c.Parent != "" {
				about = "fork of " + c.Parent + ", " + about
			}
			lines = append(lines, fmt.Sprintf("%s- `%s` %s (%s)", indent, c.ID, c.Title, about))
			walk(c.ID, indent+"  ")
		}
	}
	walk("", "")
	if left := len(conversations) - len(placed); left > 0 {
		lines = append(lines, fmt.Sprintf("- and %d older", left))
	}
	return strings.Join(lines, "\n")
}
