package acp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/client"
	"chela/internal/protocol"
)

// announceDelay lets the reply that names a session go first; editors drop updates for one that they do not know.
const announceDelay = 50 * time.Millisecond

// A session relays one conversation to the editor.
type session struct {
	id      sdk.SessionId
	opened  protocol.Info
	service protocol.Service
	editor  *sdk.AgentSideConnection
	out     *lineWriter
	ctx     context.Context
	cancel  context.CancelFunc

	announced sync.Once
	// models are those that the editor can pick, once they have been listed.
	models atomic.Pointer[sdk.SessionConfigSelectOptionsUngrouped]
	// turn is held by the one prompt that runs. Between prompts, a watcher has the conversation.
	turn         sync.Mutex
	conversation *client.Conversation
	stopWatching func()
	relay
}

func newSession(a *agent, info protocol.Info, replay bool) *session {
	s := &session{id: sdk.SessionId(info.ID), opened: info, service: a.service, editor: a.editor, out: a.out, relay: newRelay()}
	s.ctx, s.cancel = context.WithCancel(a.ctx)
	after := info.Seq
	if replay {
		after = 0
	}
	s.conversation = client.Follow(s.ctx, a.service, info, after)
	s.stopWatching = func() {}
	return s
}

func (s *session) close() error {
	s.cancel()
	s.conversation.Stop()
	return s.service.Close(context.WithoutCancel(s.ctx), string(s.id))
}

func (s *session) send(updates ...sdk.SessionUpdate) {
	for _, update := range updates {
		if line := outputLine(s.id, update); line != nil && s.ctx.Err() == nil {
			_, _ = s.out.Write(line) // A hang-up ends Serve.
		} else {
			_ = s.editor.SessionUpdate(s.ctx, sdk.SessionNotification{SessionId: s.id, Update: update})
		}
	}
}

// follow sends the history, if it was asked for, and from then on what happens.
func (s *session) follow() error {
	s.turn.Lock()
	defer s.turn.Unlock()
	history, err := s.conversation.History()
	if err != nil {
		return err
	}
	for _, event := range history {
		if event.User != nil && event.User.Typed != "" {
			s.send(sdk.UpdateUserMessageText(event.User.Typed))
		}
		s.send(s.translate(event)...)
	}
	for _, approval := range s.conversation.Waiting {
		subject := s.subject(approval)
		time.AfterFunc(announceDelay, func() { s.approve(approval, subject) })
	}
	time.AfterFunc(announceDelay, s.announce)
	s.stopWatching = s.conversation.Watch(s.handle)
	return nil
}

func (s *session) announce() {
	s.announced.Do(func() {
		s.send(commands(s.opened.Commands))
		go s.listModels()
		for _, warning := range s.opened.Warnings {
			s.send(sdk.UpdateAgentThoughtText(warning + "\n\n"))
		}
	})
}

func (s *session) handle(event protocol.Event) {
	s.send(s.translate(event)...)
	switch {
	case event.Approval != nil:
		go s.approve(*event.Approval, s.subject(*event.Approval))
	case event.Turn > 0 && (event.Type == protocol.EventMode || event.Type == protocol.EventModel):
		s.sendOptions()
	case event.TurnEnd != nil:
		if info, err := s.service.Info(s.ctx, string(s.id)); err == nil {
			s.send(usage(info))
		}
	}
}

// approve refuses unless the editor picks something else.
func (s *session) approve(approval protocol.Approval, subject sdk.ToolCallUpdate) {
	answer := protocol.Answer{ID: approval.ID, Choice: protocol.Refuse}
	options, answers := choices(approval)
	response, err := s.editor.RequestPermission(s.ctx, sdk.RequestPermissionRequest{SessionId: s.id, ToolCall: subject, Options: options})
	if err == nil && response.Outcome.Selected != nil {
		answer = cmp.Or(answers[response.Outcome.Selected.OptionId], answer)
	}
	_ = s.conversation.Answer(s.ctx, answer) // The turn may be over.
}

func (s *session) prompt(ctx context.Context, blocks []sdk.ContentBlock) (sdk.StopReason, error) {
	s.announce()
	s.turn.Lock()
	defer s.turn.Unlock()
	request, err := userRequest(blocks)
	if err != nil {
		return "", err
	}
	s.stopWatching()
	defer func() { s.stopWatching = s.conversation.Watch(s.handle) }()
	var outcome client.Outcome
	if s.isCommand(request.Text) {
		outcome, err = s.conversation.Command(ctx, commandLine(request), s.handle)
	} else {
		outcome, err = s.conversation.Prompt(ctx, request, s.handle)
	}
	if text := replyText(outcome.Reply); text != "" {
		s.send(sdk.UpdateAgentMessageText(text))
	}
	if ctx.Err() != nil || s.ctx.Err() != nil {
		return sdk.StopReasonCancelled, nil
	}
	if err != nil || !outcome.Reply.Started {
		return sdk.StopReasonEndTurn, err
	}
	return s.stopReason(outcome)
}

func (s *session) isCommand(text string) bool {
	typed, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	if !strings.HasPrefix(typed, "/") {
		return false
	}
	info, _ := s.service.Info(s.ctx, string(s.id)) // Submit would meet the same error.
	return slices.ContainsFunc(info.Commands, func(c protocol.CommandInfo) bool {
		name, _, _ := strings.Cut(c.Name, " ")
		return typed == "/"+name
	})
}

func (s *session) stopReason(outcome client.Outcome) (sdk.StopReason, error) {
	reason := sdk.StopReasonMaxTurnRequests
	switch status := outcome.Result.Status; {
	case status == protocol.Done:
		return sdk.StopReasonEndTurn, nil
	case status == protocol.Interrupted:
		return sdk.StopReasonCancelled, nil
	case outcome.Stop == protocol.StopRefusal:
		reason = sdk.StopReasonRefusal
	case outcome.Stop == protocol.StopLength:
		reason = sdk.StopReasonMaxTokens
	case status == protocol.Failed:
		return "", errors.New(outcome.Result.Error)
	}
	s.send(sdk.UpdateAgentMessageText("\n\n" + outcome.Result.Error))
	return reason, nil
}
