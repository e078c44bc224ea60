package client

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/format/styled"
	"chela/internal/format/words"
	"chela/internal/protocol"
)

// Pause is how long the keys must rest, once an approval is shown, before any
// can answer it. Until then they belong to what the user was typing.
const Pause = 400 * time.Millisecond

// A Choice is one answer that an approval offers.
type Choice struct {
	// Key is what the user types to choose it.
	Key    string
	Label  string
	Answer protocol.Answer
}

// Heading asks, in plain words, what an approval is about.
func Heading(a protocol.Approval) string {
	heading := "Confirm"
	switch a.Kind {
	case protocol.Permission:
		heading = permissionHeading(a)
	case protocol.Question:
		heading = "Question"
	case protocol.PlanReview:
		heading = "The plan is ready"
	}
	if a.Agent != "" {
		heading += " (from the agent " + a.Agent + ")"
	}
	return styled.OneLine(heading)
}

func permissionHeading(a protocol.Approval) string {
	switch a.Midway {
	case "":
		return cmp.Or(actionOf(a.Tool).question, "Allow "+cmp.Or(a.Tool, "this")+"?")
	case "connect":
		return "Let a command connect to this?"
	case "submit":
		return "Submit this in the browser?"
	case "navigate":
		return "Open this page?"
	}
	return "Allow this too?"
}

// Subject is what an approval is about. Only a path at its very start is written
// from "~": further on, as inside a command's quotes, that could mean something else.
func Subject(a protocol.Approval, userHome string) string {
	end := strings.IndexAny(a.Title+" ", " \t\n=\"'`(")
	return WithTilde(a.Title[:end], userHome) + a.Title[end:]
}

// Choices lists an approval's answers.
func Choices(a protocol.Approval) []Choice {
	var choices []Choice
	add := func(key, label string, choice protocol.Choice, text string) {
		choices = append(choices, Choice{key, styled.OneLine(styled.Reveal(label)), protocol.Answer{ID: a.ID, Choice: choice, Text: text}})
	}
	if a.Kind == protocol.Question {
		for i, key := range optionKeys(a.Options) {
			add(key, a.Options[i], protocol.Once, a.Options[i])
		}
		add("-", "Do not answer", protocol.Refuse, "")
		return choices
	}
	yes := "Yes"
	if a.Kind == protocol.PlanReview {
		yes = "Yes, go ahead"
	}
	for _, choice := range a.Choices {
		switch choice {
		case protocol.Once:
			add("y", yes, choice, "")
		case protocol.Conversation:
			add("c", "Yes, for this conversation", choice, "")
		case protocol.Always:
			add("a", "Always", choice, "")
		case protocol.Refuse:
			add("n", "No", choice, "")
		}
	}
	return choices
}

// optionKeys numbers a question's options. They get letters where a number could
// mean two of them, as 2 could among "2", "4" and "8".
func optionKeys(options []string) []string {
	var numbers, letters []string
	for i := range options {
		numbers = append(numbers, strconv.Itoa(i+1))
		letters = append(letters, string(rune('a'+i)))
	}
	for i, option := range options {
		if option != numbers[i] && slices.Contains(numbers, option) {
			return letters
		}
	}
	return numbers
}

// ScopeNote says what the lasting choices allow, or "" if there are none.
func ScopeNote(a protocol.Approval, userHome string) string {
	scope := Scope(a, userHome)
	if scope == "" {
		return ""
	}
	return "c and a also allow, unasked: " + styled.Reveal(scope) + "."
}

// Chosen returns the index of the choice that typed text names, or -1.
func Chosen(a protocol.Approval, text string) int {
	text = strings.TrimSpace(text)
	return slices.IndexFunc(Choices(a), func(c Choice) bool {
		isYes := c.Key == "y" && isPlainYes(text)
		return isYes || strings.EqualFold(text, c.Key) || strings.EqualFold(text, c.Label)
	})
}

// isPlainYes takes a yes as a phone's keyboard writes it: with a full stop, or as a thumb in any skin tone.
func isPlainYes(text string) bool {
	bare := strings.TrimRight(words.BareEmoji(text), ".! ")
	return strings.EqualFold(bare, "yes") || bare == "👍"
}

// AnswerTo reads typed text as an answer. Text that names no choice answers a
// question, and otherwise is the reason for a refusal.
func AnswerTo(a protocol.Approval, text string) protocol.Answer {
	if i := Chosen(a, text); i >= 0 {
		return Choices(a)[i].Answer
	}
	if a.Kind == protocol.Question {
		return protocol.Answer{ID: a.ID, Choice: protocol.Once, Text: text}
	}
	return protocol.Answer{ID: a.ID, Choice: protocol.Refuse, Text: text}
}
