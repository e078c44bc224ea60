package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"chela/internal/agent"
	"chela/internal/app/mention"
	"chela/internal/protocol"
)

// submitPrompt takes what the user typed, with the files that it names.
func (c *Conversation) submitPrompt(ctx context.Context, req protocol.Request) error {
	if state := c.Log.State(); state.Heard(req.ID) {
		return nil // a client that lost its connection has sent it again
	}
	ctx, leave, err := c.runner.Enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	attached, err := mention.Attach(ctx, c.Places(), c.readMention, req.Text, req.Images)
	if err != nil {
		return err
	}
	c.preface.addNotices(attached.Notices...)
	parts := slices.Insert(attached.Parts, 0, protocol.TextPart(req.Text))
	parts, err = c.withUnmarked(ctx, req.Text, parts)
	if err != nil {
		return err
	}
	c.preface.addInput(req.Input)
	return c.sayAfterHooks(ctx, req.ID, req.Text, append(parts, c.asides(ctx, req)...))
}

func (c *Conversation) readMention(ctx context.Context, file mention.Mention, origin agent.Origin) (agent.Outcome, error) {
	if file.First == 0 {
		return c.readUnasked(ctx, file.Path, origin)
	}
	lines := struct {
		Path   string `json:"path"`
		Offset int    `json:"offset"`
		Limit  int    `json:"limit"`
	}{file.Path, file.First, file.Last - file.First + 1}
	return c.gate.Call(ctx, userCall("read_file", lines), origin)
}

// AttachAgain reads the file that a part of an earlier prompt holds, and returns the part's text
// as it would be now. A part that is no file, or whose file cannot be read unasked, keeps its text.
func (c *Conversation) AttachAgain(ctx context.Context, part protocol.Part) (string, error) {
	return mention.Again(ctx, c.readMention, part.Text)
}

// StartWithMentions starts a turn for a command, with the files that its text names.
func (c *Conversation) StartWithMentions(ctx context.Context, typed, text string) (protocol.Reply, error) {
	attached, err := mention.AttachNamed(ctx, c.Places(), c.readMention, text)
	if err != nil {
		return protocol.Reply{}, err
	}
	c.preface.addNotices(attached.Notices...)
	return c.Start(ctx, typed, slices.Insert(attached.Parts, 0, protocol.TextPart(text))...)
}

// Prompt starts or steers a turn for a command. typed is what the user sees of it.
func (c *Conversation) Prompt(ctx context.Context, typed string, parts ...protocol.Part) error {
	return c.sayAfterHooks(ctx, "", typed, parts)
}

// sayAfterHooks adds the piped text, and lets the UserPromptSubmit hooks have their say.
func (c *Conversation) sayAfterHooks(ctx context.Context, requestID, typed string, parts []protocol.Part) error {
	if err := c.preface.awaitHooks(ctx); err != nil {
		return err
	}
	kind := protocol.KindPrompt
	whole := typed
	if input := c.preface.takeInput(); input != "" {
		input = c.maskAsOutput(ctx, input)
		whole = strings.TrimSpace(typed + "\n\n" + input)
		parts = append(parts, protocol.TextPart(input))
		if typed == "" {
			kind = protocol.KindPiped
			typed = input
		}
	}
	parts = slices.DeleteFunc(parts, func(p protocol.Part) bool { return p.Kind == protocol.PartText && strings.TrimSpace(p.Text) == "" })
	if len(parts) == 0 {
		return protocol.Errorf(protocol.Invalid, "the prompt is empty")
	}
	// A pasted log can hold the project's secrets. A typed line need not wait for the search.
	if strings.Contains(typed, "\n") {
		c.LearnSecrets(ctx)
	}
	hooksSay := c.hooks.UserPromptSubmit(ctx, c.Project.Masker.MaskKnown(whole))
	if hooksSay.Blocked || hooksSay.Halt {
		lines := append([]string{"a hook blocked the prompt: " + hooksSay.Reason}, hooksSay.Notices...)
		return errors.New(strings.Join(lines, "\n"))
	}
	if hooksSay.Context != "" {
		parts = append(parts, protocol.Note(protocol.FromHook, hooksSay.Context).Parts...)
	}
	c.preface.addNotices(hooksSay.Notices...)
	if strings.TrimSpace(typed) == "" {
		typed = "(image)"
	}
	message := &protocol.Message{Role: protocol.RoleUser, Parts: parts, Kind: kind, Sender: protocol.FromUser}
	return c.runner.Say(protocol.Said{
		RequestID: cmp.Or(requestID, protocol.NewRequestID()),
		User:      protocol.User{Typed: typed, Message: message},
	})
}

// maskAsOutput masks text as a tool's result is masked. It is for what the user has not typed, such as a pipe's text or a hook's.
func (c *Conversation) maskAsOutput(ctx context.Context, text string) string {
	c.LearnSecrets(ctx)
	c.env.Shell.LearnOldSecrets(ctx)
	return c.Project.Masker.Mask(text)
}

// LearnSecrets reads the workspace's secret files, for text that is shown before any tool call has done so.
func (c *Conversation) LearnSecrets(ctx context.Context) { c.env.Secrets.Learn(ctx, false) }

// Say starts a turn with finished messages, such as those of a turn that is tried again.
func (c *Conversation) Say(ctx context.Context, messages ...protocol.User) error {
	if err := c.preface.awaitHooks(ctx); err != nil {
		return err
	}
	var said []protocol.Said
	for _, message := range messages {
		said = append(said, protocol.Said{RequestID: protocol.NewRequestID(), User: message})
	}
	return c.runner.Say(said...)
}
