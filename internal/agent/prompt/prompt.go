// Package prompt builds the seven layers of the system prompt, the notes that
// keep a frozen prompt current, and the views that explain both.
package prompt

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"chela/internal/extension/skill"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

// DefaultSoul is the persona of a home without a SOUL.md.
//
//go:embed SOUL.md
var DefaultSoul string

// SoulFile holds the persona, in the home.
const SoulFile = "SOUL.md"

const leanSoul = "You are chela, a terminal agent. Be brief and truthful."

// Lean reports a model for which the prompt is cut to the least.
func Lean(model protocol.Model) bool { return model.Profile() != protocol.FullProfile }

// Project is the one whose notes and facts hold.
func (in Input) Project() config.Places { return cmp.Or(in.Origin, in.Places) }

func (in Input) isSmall() bool { return in.Model.Profile() == protocol.SmallProfile }

// Input is all that a prompt is made of.
type Input struct {
	Places config.Places
	Env    config.Env
	Model  protocol.Model
	// Origin is the project whose memory holds, where Places are those of a worktree. It may be zero.
	Origin config.Places
	// Settings are read for LongTerm.MaxInject and ShareLocal.
	Settings config.Memory
	// Skills may be nil.
	Skills *skill.Catalog
	// Hidden reports a path that may not be read. It may be nil.
	Hidden func(path string) bool
	// Readable reports a path outside the project that may be read unasked. It may be nil.
	Readable func(path string) bool
	// Mask hides secrets as the log does, so that a text can be found there again. It may be nil.
	Mask func(text string) string
	// Git is a status that was asked for ahead. It may be nil.
	Git *GitStatus
	// System takes the place of SOUL.md: the --system flag, or a sub-agent's definition.
	System string
	// NoTools leaves out all that speaks of tools. NoMemory leaves out facts,
	// notes and the last conversation, as for a sub-agent.
	NoTools, NoMemory bool
	// NoSandbox says that commands run unconfined.
	NoSandbox bool
	// Offers reports whether the agent has a tool. Nil stands for all.
	Offers func(tool string) bool
	// MoreTools names the tools that are not advertised.
	MoreTools []string
	// Conversation is this conversation's id, and Query the user's message, by which notes are chosen.
	Conversation, Query string
	Now                 time.Time
}

// share is the bytes that make up a part of the model's window, within a cap.
func (in Input) share(part, most int) int {
	return min(cmp.Or(in.Model.ContextWindow, 128_000)*4/part, most)
}

func (in Input) masked(text string) string {
	if in.Mask == nil {
		return text
	}
	return in.Mask(text)
}

type builder struct {
	Input
	warnings []string
}

func (b *builder) warn(err error) {
	if err != nil {
		b.warnings = append(b.warnings, err.Error())
	}
}

// Build returns the seven layers, and what the user should hear of files that
// were left out or cut. Call it once, when the first message is known.
func Build(in Input) (layers []protocol.Layer, warnings []string) {
	b, beside := &builder{Input: in}, &builder{Input: in}
	skills := make(chan string, 1)
	go func() { skills <- beside.skills() }()
	situation := make(chan []string, 1)
	go func() { situation <- (&builder{Input: in}).situation() }()
	knowledge := b.knowledge()
	volatile := b.volatile()
	began := started(in.Now)
	if in.isSmall() {
		// Its server may put the tools behind the prompt, and would read them again at each new minute.
		began = today(in.Now)
	}
	layers = []protocol.Layer{
		{Name: "SOUL", Text: b.soul()},
		{Name: "CONTEXT", Text: b.context()},
		{Name: "SKILLS", Text: <-skills},
		{Name: "INSTRUCTIONS", Text: b.instructions()},
		{Name: "KNOWLEDGE", Text: knowledge},
		{Name: "VOLATILE", Text: volatile},
		{Name: "SESSION", Text: strings.Join(append([]string{began}, <-situation...), "\n")},
	}
	// Notes, facts and the summary may all have run into the same trouble.
	return layers, slices.Compact(append(b.warnings, beside.warnings...))
}

func today(now time.Time) string { return "Today is " + now.Format("Monday 2006-01-02") + "." }

func started(now time.Time) string { return today(now) + " Started " + now.Format("15:04 MST") + "." }

func timeOfDay(now time.Time) string { return today(now) + " It is " + now.Format("15:04 MST") + "." }

// Soul is the persona in force: the home's SOUL.md, else the default.
func Soul(home config.Home) (string, error) {
	text, err := safefile.ReadText(home.Path(SoulFile))
	return cmp.Or(tidy(text), tidy(DefaultSoul)), err
}

func tidy(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }

func (b *builder) soul() string {
	if b.System != "" {
		return b.System
	}
	soul, err := Soul(b.Places.Home)
	b.warn(err)
	if Lean(b.Model) && soul == tidy(DefaultSoul) {
		return leanSoul
	}
	return b.fit(b.Places.Home.Path(SoulFile), soul, false)
}

// Environment is the CONTEXT layer's first part: model, user, host, platform and folder.
func Environment(in Input) string {
	host, _ := os.Hostname() // empty if unknown
	user := cmp.Or(in.Env.Get("USER"), in.Env.Get("USERNAME"), in.Env.Get("LOGNAME"), "unknown")
	return fmt.Sprintf("Model: %s. User: %s. Host: %s (%s/%s).\nFolder: %s",
		cmp.Or(in.Model.ID, "none"), user, host, runtime.GOOS, runtime.GOARCH, in.Places.Workspace)
}

func (b *builder) context() string {
	var parts []string
	if !b.isSmall() {
		parts = append(parts, Environment(b.Input))
	}
	parts = append(parts, b.standingRules()...)
	return strings.Join(parts, "\n\n")
}

func (b *builder) skills() string {
	if b.Skills == nil || b.NoTools || b.isSmall() {
		return ""
	}
	skills := b.Skills.Skills()
	b.warnings = append(b.warnings, b.Skills.Warnings()...)
	return b.skillIndex(skills)
}

// skillIndex shortens all descriptions alike until the list fits its share.
func (b *builder) skillIndex(all []skill.Skill) string {
	var skills []skill.Skill
	for _, s := range all {
		if s.ForModel {
			skills = append(skills, s)
		}
	}
	if len(skills) == 0 {
		return ""
	}
	const head = "Skills (load_skill when one fits):"
	budget := b.share(25, 24_000)
	for _, width := range []int{1024, 500, 250, 160, 100, 60} {
		size := 0
		for _, s := range skills {
			size += len(s.Name) + min(len(s.Description), width) + len("\n- : ")
		}
		if size > budget {
			continue
		}
		var index strings.Builder
		for _, s := range skills {
			index.WriteString("\n- " + s.Name)
			if s.Path != "" || !Lean(b.Model) { // the shipped names explain themselves
				index.WriteString(": " + words.Clip(s.Description, width))
			}
		}
		return head + index.String()
	}
	var names []string
	for _, s := range skills {
		if budget -= len(s.Name) + len(", "); budget < 0 {
			names = append(names, fmt.Sprintf("and %d more (load_skill with a topic finds them)", len(skills)-len(names)))
			break
		}
		names = append(names, s.Name)
	}
	return head + " " + strings.Join(names, ", ")
}
