// Package redraft has a small model make an edit by writing the text again in a
// code block. Such a model can do that, but cannot fill in old_string and
// new_string: inside JSON strings it copies the old text, mistakes and all.
package redraft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/protocol"
)

// A Task is a change to one file, in words.
type Task struct {
	Path, Content string
	// Request is what the user asked for, and Change the model's own words for this edit.
	Request, Change string
	// Failure is the output of the turn's last failed command, if any.
	Failure string
}

// An Edit replaces text that occurs once in the file.
type Edit struct{ Old, New string }

// An AskFunc gets a model's answer, of at most so many tokens. complete is false if it was cut off.
type AskFunc func(ctx context.Context, system string, messages []*protocol.Message, tokens int) (answer string, complete bool, err error)

// ErrNoDraft says that no answer held a version of the file that could be used.
var ErrNoDraft = errors.New("no usable change was written")

// proseTokens is the room for what a model says around its code block.
const proseTokens = 200

// Write asks in several ways, until a draft changes the file and keeps most of it.
// One that drops much is usually a fragment, so it counts only if it comes twice.
func Write(ctx context.Context, ask AskFunc, task Task) (Edit, error) {
	lines := strings.Split(task.Content, "\n")
	part := excerpt(lines, strings.ReplaceAll(task.Request+" "+task.Change, task.name(), ""))
	old := lines[part.start:part.end]
	var doubtful []string
	for _, wording := range task.wordings(strings.Join(old, "\n")) {
		draft, err := task.draft(ctx, ask, wording, old)
		if err != nil {
			return Edit{}, err
		}
		text := strings.Join(draft, "\n")
		if draft == nil || slices.Equal(filled(draft), filled(old)) || leavesOut(draft, old) {
			continue
		}
		if KeepsMost(strings.Join(old, "\n"), text) || slices.Contains(doubtful, text) {
			return between(lines, slices.Concat(lines[:part.start], withMargins(draft, old), lines[part.end:])), nil
		}
		doubtful = append(doubtful, text)
	}
	return Edit{}, ErrNoDraft
}

// KeepsMost reports whether a text could be another after one edit.
func KeepsMost(before, after string) bool {
	return keptShare([]string{before}, []string{after}) >= 2.0/3
}

// A wording is one way to ask for the change.
type wording struct{ system, prompt string }

func (t Task) wordings(text string) []wording {
	facts := Block(t.Path, text)
	if t.Failure != "" {
		facts += "\n\n" + Block("Output of the failed command", t.Failure)
	}
	plain := facts + "\n\n" + t.Request
	hinted := plain + "\nThe change: " + t.Change
	// A request such as "yes, do that" does not say what to change.
	if !t.isNamed() {
		plain = hinted
	}
	whole := "the whole updated " + t.Path + " in a code block"
	return []wording{
		{"You edit files. Say in one sentence what must change, then give " + whole + ".", plain},
		{"You are a coding assistant. Reply with " + whole + ".", plain},
		{"You edit files. Keep every line that need not change.", hinted + "\nReply with " + whole + "."},
	}
}

func (t Task) name() string  { return t.Path[strings.LastIndexAny(t.Path, `/\`)+1:] }
func (t Task) isNamed() bool { return strings.Contains(t.Request, t.name()) }

// draft returns the lines that the model would put in place of old, or nil.
func (t Task) draft(ctx context.Context, ask AskFunc, w wording, old []string) ([]string, error) {
	tokens := proseTokens + len(strings.Join(old, "\n"))/2
	messages := []*protocol.Message{protocol.UserText(w.prompt)}
	answer, complete, err := ask(ctx, w.system, messages, tokens)
	if err != nil {
		return nil, err
	}
	draft := likest(candidates(answer, old), old)
	if draft != nil || !complete {
		return draft, nil
	}
	said := &protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{protocol.TextPart(answer)}}
	again := protocol.UserText(fmt.Sprintf("Give the whole updated %s in a code block.", t.Path))
	answer, _, err = ask(ctx, w.system, append(messages, said, again), tokens)
	return likest(candidates(answer, old), old), err
}
