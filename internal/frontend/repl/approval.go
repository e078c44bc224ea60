package repl

import (
	"context"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/frontend/term/markdown"
	"chela/internal/protocol"
)

func (r *repl) approve(turn context.Context, approval protocol.Approval) {
	waiting, stop := r.untilAnswered(turn, approval.ID)
	defer stop()
	answer := r.ask(waiting, approval)
	switch {
	case turn.Err() != nil: // the interrupt answers it
	case waiting.Err() != nil:
		r.lines(styled.Muted.Line("Answered elsewhere."))
	case answer.Text == detachCommand:
		r.detaching.ask()
	default:
		if err := r.conversation.Answer(turn, answer); err != nil {
			r.lines(styled.Bad.Line(err.Error()))
		}
	}
}

// untilAnswered ends with ctx, or when another client, such as a phone, settles the approval.
// It has a subscription of its own, since the conversation's events wait while the user is asked.
func (r *repl) untilAnswered(ctx context.Context, approvalID string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	events := r.service.Subscribe(ctx, r.conversation.ID, r.conversation.Seq)
	go func() {
		for event := range events {
			if event.Answer != nil && event.Answer.ID == approvalID {
				cancel()
				return
			}
		}
	}()
	return ctx, cancel
}

func (r *repl) ask(ctx context.Context, approval protocol.Approval) protocol.Answer {
	if approval.Plan != "" {
		r.lines(markdown.Render(approval.Plan, r.width()-1)...)
	}
	r.lines((styled.Warn | styled.Bold).Line(client.Heading(approval)), styled.Bold.Line(styled.Reveal(client.Subject(approval, r.userHome))))
	r.diff(approval.Diff, false)
	if approval.Reason != "" {
		r.lines(styled.Muted.Line(client.WithTilde(approval.Reason, r.userHome)))
	}
	for _, choice := range client.Choices(approval) {
		r.lines(styled.Line{styled.Accent.Span("  " + choice.Key + "  "), styled.Plain.Span(choice.Label)})
	}
	if note := client.ScopeNote(approval, r.userHome); note != "" {
		r.lines(styled.Muted.Line(note))
	}
	r.notify(client.Heading(approval))
	for {
		line, err := r.console.read(ctx, "answer: ", true)
		if err != nil {
			return protocol.Answer{ID: approval.ID, Choice: protocol.Refuse}
		}
		if line != "" {
			return client.AnswerTo(approval, line)
		}
	}
}
