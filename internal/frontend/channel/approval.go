package channel

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/format/words"
	"chela/internal/frontend/channel/markup"
	"chela/internal/protocol"
)

func approvalKey(id string) string { return "approval-" + id }

func newButton(label, symbol string) Button {
	return Button{Label: words.Shorten(label, 60), Symbol: symbol, Code: rand.Text()}
}

// numberSymbol is the key cap for the nth choice, from 1 to 9.
func numberSymbol(n int) string { return strconv.Itoa(n) + "\ufe0f\u20e3" }

// keySymbol is the emoji for the key of a question's option, which is a number or a small letter.
func keySymbol(key string) string {
	if number, err := strconv.Atoi(key); err == nil {
		return numberSymbol(number)
	}
	const letterA = '\U0001F1E6'
	return string(letterA + rune(key[0]-'a'))
}

func choiceSymbol(choice protocol.Choice) string {
	switch choice {
	case protocol.Once:
		return "👍"
	case protocol.Conversation:
		return "🔁"
	case protocol.Always:
		return "♾\ufe0f"
	}
	return "👎"
}

// approvalPost shows all that would run, and what a screen would hide in it. about says whose question it is.
func (h *Hub) approvalPost(session, about string, q protocol.Approval) post {
	title := markup.Plain(q.Title)
	if q.Kind == protocol.Permission {
		title = markup.Listing(styled.Reveal(q.Title), "")
	}
	plan, _ := markup.Markdown(q.Plan)
	heading := markup.Text{{Text: client.Heading(q), Style: markup.Bold}}
	lines := []markup.Text{heading, markup.Plain(about), plan, title, markup.Listing(styled.Reveal(q.Diff), "diff"), markup.Plain(q.Reason)}

	var actions []action
	for i, choice := range client.Choices(q) {
		symbol := choiceSymbol(choice.Answer.Choice)
		if i < len(q.Options) {
			symbol = keySymbol(choice.Key)
			lines = append(lines, markup.Plain(choice.Key+". "+choice.Label))
		}
		actions = append(actions, action{Button: newButton(choice.Label, symbol), Answer: &choice.Answer})
	}
	if most := h.Traits().Buttons; len(actions) > most {
		actions = slices.Delete(actions, most-1, len(actions)-1) // the refusal, which is last, stays
	}
	if scope := client.Scope(q, ""); scope != "" {
		lines = append(lines, markup.Plain("A lasting yes also allows, unasked: "+styled.Reveal(scope)+"."))
	}
	kept := &protocol.Approval{ID: q.ID, Kind: q.Kind, Choices: q.Choices, Options: q.Options}
	return post{key: approvalKey(q.ID), session: session, text: markup.Lines(lines...), approval: kept, actions: actions}
}

func undoAction(through int64) action {
	return action{Button: newButton("Undo", "↩\ufe0f"), Command: "/undo", Through: through}
}

func (h *Hub) actionOf(press Incoming) (pressed action, from offer, found bool) {
	var reactedTo receipt
	if press.Symbol != "" {
		reactedTo, _ = h.receiptOf(press.ReplyTo)
	}
	h.ledger.view(func(s *state) {
		for _, from = range s.Offers {
			pressed, found = find(from.Actions, func(a action) bool {
				return a.Code == press.Code || from.Key == reactedTo.Offer && words.BareEmoji(a.Symbol) == words.BareEmoji(press.Symbol)
			})
			if found {
				return
			}
		}
	})
	return pressed, from, found
}

func (h *Hub) press(ctx context.Context, l letter) ([]post, error) {
	pressed, from, found := h.actionOf(l.Incoming)
	switch {
	case !found && l.Code != "" && h.chatter != nil:
		return say("That button is too old. /approvals shows what waits."), nil
	case !found: // any other reaction, or a code that has been used
		return nil, nil
	case pressed.Answer == nil:
		// A command takes its place in the chat's own lane. Its id is the button's, so it runs once.
		typed := Incoming{ID: pressed.Code, Chat: l.Chat, Sender: l.Sender, Text: pressed.Command}
		return nil, h.ledger.update(func(s *state) {
			if !slices.Contains(s.Received, typed.ID) {
				s.Received = append(s.Received, typed.ID)
				s.Inbox = append(s.Inbox, letter{Incoming: typed, Arrived: time.Now(), Session: from.Session, Through: pressed.Through})
			}
		})
	}
	posts, err := h.answer(ctx, *pressed.Answer)
	if h.chatter == nil && ctx.Err() == nil { // the code may have been seen on its way, so it works once
		h.save(ctx, func(s *state) {
			s.Offers = slices.DeleteFunc(s.Offers, func(o offer) bool { return o.Key == from.Key })
		})
	}
	return posts, err
}

// answer settles an approval wherever it waits. For one that no longer does, the error says what became of it.
func (h *Hub) answer(ctx context.Context, answer protocol.Answer) ([]post, error) {
	request := protocol.CommandRequest{Caller: h.caller, Name: "deny", Args: []string{answer.ID}}
	if answer.Text != "" {
		request.Args = append(request.Args, answer.Text)
	}
	if answer.Choice != protocol.Refuse {
		request.Name = "approve"
		request.Flags = map[string][]string{"for": {string(answer.Choice)}}
	}
	reply, err := h.service.Run(ctx, request)
	if err != nil {
		return nil, err
	}
	text := reply.Text
	if !reply.Failed {
		text, _, _ = strings.Cut(text, "\n")
	}
	return []post{{text: markup.Plain(text), silent: !reply.Failed}}, nil
}
