package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"chela/internal/frontend/channel/markup"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

const help = `Write to start work, or to steer it. Send photos and files too. A reply to a report goes on with that task.

/stop interrupts the work
/new starts a new conversation
/cd FOLDER starts one in another folder
/sessions picks a saved one
/undo and /redo take a turn back, and put it back
/diff shows what has changed
/file PATH sends you a file
/plan TEXT plans before it changes anything
/mode, /model, /status and /cost
/tasks, /approvals and /schedule
!COMMAND runs a command in the sandbox`

// chatCommands are the built-in commands that a chat may give. Those that change
// settings, rules or add-ons are left out, as each could get round the mode.
const chatCommands = "approvals approve chat clear compact context cost deny diff effort fork git goal init jobs knowledge list_dir " +
	"memory mode model permissions plan read_file redo rename resume retry review rewind run schedule search sessions skill status stop tasks tools undo"

func cutWord(line string) (word, rest string) {
	line = strings.TrimSpace(line)
	if fields := strings.Fields(line); len(fields) > 0 {
		word = fields[0]
	}
	return strings.ToLower(word), strings.TrimSpace(line[len(word):])
}

func isStop(line string) bool {
	word, rest := cutWord(line)
	return (word == "/stop" || word == "/cancel") && rest == ""
}

// checkCommand refuses a line that could give a chat more rights.
func checkCommand(line string, known []protocol.CommandInfo) error {
	word, rest := cutWord(line)
	name := strings.TrimPrefix(word, "/")
	if mode, _ := protocol.ParseMode(rest); name == "mode" && mode == protocol.FullAccess {
		return errors.New("a chat cannot raise the mode to full-access; that takes a terminal")
	}
	if verb, _ := cutWord(rest); name == "schedule" && !slices.Contains([]string{"", "list", "show", "runs", "next", "run", "pause", "resume", "revoke", "remove"}, verb) {
		return errors.New("that works only in a terminal; in a chat, ask for a new schedule in your own words")
	}
	isBuiltIn := slices.ContainsFunc(known, func(c protocol.CommandInfo) bool {
		first, _ := cutWord(c.Name)
		return first == name
	})
	isCustom := slices.ContainsFunc(known, func(c protocol.CommandInfo) bool { return c.Custom && strings.EqualFold(c.Name, name) })
	switch {
	case strings.HasPrefix(word, "!"), isCustom, slices.Contains(strings.Fields(chatCommands), name):
		return nil
	case isBuiltIn:
		return fmt.Errorf("%s works only in a terminal", word)
	}
	return fmt.Errorf("there is no command %s; /help lists them", word)
}

func (h *Hub) command(ctx context.Context, l letter) ([]post, error) {
	word, rest := cutWord(l.Text)
	switch {
	case word == "/help", word == "/start":
		return say(help), nil
	case word == "/new":
		return h.beginAfresh(ctx, l.Chat, h.chatOf(l.Chat).Dir)
	case word == "/cd":
		return h.changeFolder(ctx, l.Chat, rest)
	case isStop(l.Text):
		return h.stop(ctx, l.Chat)
	case l.Through > 0:
		return h.undo(ctx, l)
	}
	a, err := h.conversationOf(ctx, l.Chat)
	if err != nil {
		return nil, err
	}
	if word == "/file" {
		f, err := h.readFile(ctx, a.workspace, rest)
		if err != nil {
			return nil, err
		}
		return []post{{files: []file{f}}}, nil
	}
	info, err := h.service.Info(ctx, a.id)
	if err != nil {
		return nil, err
	}
	if err := checkCommand(l.Text, info.Commands); err != nil {
		return nil, err
	}
	reply, err := h.service.Command(ctx, a.id, l.Text)
	if err != nil {
		return nil, err
	}
	if word == "/mode" && rest != "" {
		mode, _ := protocol.ParseMode(rest) // the command has taken it
		h.save(ctx, func(s *state) { s.changeChat(l.Chat, func(c *chat) { c.Mode = mode }) })
	}
	switch reply.Switch {
	case "":
		return []post{h.replyPost(reply, info.Commands)}, nil
	case protocol.SwitchToNew:
		return h.beginAfresh(ctx, l.Chat, a.workspace)
	}
	return h.switchTo(ctx, l.Chat, reply.Switch)
}

func (h *Hub) replyPost(reply protocol.Reply, known []protocol.CommandInfo) post {
	text := cmp.Or(reply.Text, reply.Draft)
	p := post{text: markup.Plain(text)}
	switch {
	case reply.Format == protocol.Markdown:
		p.text, _ = markup.Markdown(text)
	case reply.Format == protocol.Diff:
		p.text = markup.Listing(text, "diff")
	case strings.Contains(text, "\n") && strings.Contains(text, "   "): // columns need a fixed width
		p.text = markup.Listing(text, "")
	}
	for _, option := range reply.Pick {
		if len(p.actions) < h.Traits().Buttons-1 && checkCommand(option.Value, known) == nil {
			p.actions = append(p.actions, action{Button: newButton(option.Label, numberSymbol(len(p.actions)+1)), Command: option.Value})
		}
	}
	return p
}

// beginAfresh keeps the mode in force, so that a new conversation never widens what runs unasked.
func (h *Hub) beginAfresh(ctx context.Context, chatID, dir string) ([]post, error) {
	a, err := h.attach(ctx, chatID, "", cmp.Or(dir, h.caller.Dir), h.chatOf(chatID).Mode)
	if err != nil {
		return nil, err
	}
	return say("A new conversation, in " + a.workspace + "."), h.bind(chatID, a)
}

func (h *Hub) changeFolder(ctx context.Context, chatID, typed string) ([]post, error) {
	places, err := config.Locate(h.caller.Dir, h.caller.Env)
	if err != nil {
		return nil, err
	}
	places.Workspace = cmp.Or(h.chatOf(chatID).Dir, places.Workspace)
	if typed == "" {
		return say("This chat works in " + places.Workspace + ". /cd FOLDER starts a conversation elsewhere."), nil
	}
	return h.beginAfresh(ctx, chatID, places.Abs(typed))
}

func (h *Hub) stop(ctx context.Context, chatID string) ([]post, error) {
	id := h.chatOf(chatID).Session
	info, err := h.service.Info(ctx, id)
	if err == nil {
		err = h.service.Submit(ctx, id, protocol.Request{Type: protocol.Cancel})
	}
	if err != nil && protocol.CodeOf(err) != protocol.NotFound {
		return nil, err
	}
	if !info.Busy {
		return say("No turn is running in this chat."), nil
	}
	return nil, nil // the turn's end tells
}

// undo takes back the turn that its button came with, and never a later one.
func (h *Hub) undo(ctx context.Context, l letter) ([]post, error) {
	a, _, err := h.attachSaved(ctx, l.Chat, l.Session)
	if err != nil {
		return nil, err
	}
	info, err := h.service.Info(ctx, a.id)
	if err != nil {
		return nil, err
	}
	if info.Seq > l.Through {
		for event, err := range h.service.Subscribe(ctx, a.id, l.Through) {
			if err != nil {
				return nil, err
			}
			if event.TurnEnd != nil || event.Rewind != nil {
				return say("The conversation has gone on since, so this button does nothing. /undo takes back its newest turn."), nil
			}
			if event.Seq >= info.Seq {
				break
			}
		}
	}
	reply, err := h.service.Command(ctx, a.id, l.Text)
	if err != nil {
		return nil, err
	}
	return []post{h.replyPost(reply, nil)}, nil
}
