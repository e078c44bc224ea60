package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"chela/internal/agent/compact"
	"chela/internal/model/llm"
	"chela/internal/model/provider"
	"chela/internal/protocol"
)

// StopInterrupted marks the part of an answer that had arrived when the user interrupted.
const StopInterrupted protocol.StopReason = "interrupted"

// maxRecoveries bounds the compactions that one refused request may cause.
const maxRecoveries = 3

// A Compactor decides a compaction, as compact.Run does.
type Compactor func(ctx context.Context, in compact.Input) (protocol.Compaction, error)

// askModel gets the model's next answer into the log, making room first if need be.
func (a *Agent) askModel(ctx context.Context, connection func() *provider.Connection) (*llm.Response, error) {
	state := a.Gate.Log.State()
	if a.Compactor != nil || compact.Due(state.ContextTokens(), a.Gate.Host.Connection().Model, a.Compaction) {
		if _, err := a.Compact(ctx, compact.Automatic, ""); err != nil && !errors.Is(err, compact.ErrNothing) && !errors.Is(err, errCompactionRefused) {
			return nil, err
		}
	}
	imagesAside := false
	for recoveries := 0; ; recoveries++ {
		response, err := a.stream(ctx, connection())
		rejected := a.rejectedTools(err)
		switch kind := llm.KindOf(err); {
		case kind == llm.ErrOverflow && recoveries < maxRecoveries:
			if _, compactErr := a.Compact(ctx, compact.Overflow, ""); errors.Is(compactErr, compact.ErrNothing) {
				return nil, fmt.Errorf("%w\nThe newest message alone does not fit the model's window. Take it back with /undo, or choose a larger model", err)
			} else if compactErr != nil {
				return nil, compactErr
			}
		case kind == llm.ErrImage && !imagesAside:
			imagesAside = true
			if err := a.Gate.Log.Append(
				protocol.Event{Type: protocol.EventCompaction, Compaction: &protocol.Compaction{DropImages: true}},
				protocol.Event{Type: protocol.EventNotice, Notice: "The provider rejected an image, so the images so far were set aside."},
			); err != nil {
				return nil, err
			}
		case len(rejected) > 0: // each time there are fewer, so this ends
			if err := a.unlist(rejected); err != nil {
				return nil, err
			}
		default:
			return response, err
		}
	}
}

func (a *Agent) stream(ctx context.Context, conn *provider.Connection) (*llm.Response, error) {
	log := a.Gate.Log
	state := log.State()
	req := &llm.Request{System: state.Prefix.System(), Tools: state.Prefix.Tools, Messages: state.Messages(), CacheKey: state.ID}
	var shown strings.Builder
	response, err := a.Model.Call(ctx, conn, req, func(d llm.Delta) {
		switch d.Kind {
		case llm.DeltaText:
			shown.WriteString(d.Text)
			log.Preview(protocol.PreviewText, "", d.Text)
		case llm.DeltaReasoning:
			log.Preview(protocol.PreviewReasoning, "", d.Text)
		case llm.DeltaRetry:
			shown.Reset()
			log.Preview(protocol.PreviewRetry, "", d.Text)
		}
	})
	answer := response
	if answer == nil && ctx.Err() != nil && !isPaused(ctx) && strings.TrimSpace(shown.String()) != "" {
		// The user has read this much, and may be about to reply to it.
		answer = &llm.Response{Message: &protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{protocol.TextPart(shown.String())}}, Stop: StopInterrupted}
	}
	if answer != nil {
		logged := &protocol.Assistant{Message: answer.Message, Stop: answer.Stop, Usage: answer.Usage}
		if logErr := log.Append(protocol.Event{Type: protocol.EventAssistant, Assistant: logged}); logErr != nil {
			return nil, logErr
		}
	}
	return response, err
}

// Compact shortens the history and logs how. It fails with compact.ErrNothing
// where that would gain too little.
func (a *Agent) Compact(ctx context.Context, reason compact.Reason, focus string) (protocol.Compaction, error) {
	log := a.Gate.Log
	conn := a.Gate.Host.Connection()
	state := log.State()
	if state.Prefix == nil {
		return protocol.Compaction{}, compact.ErrNothing
	}
	log.Preview(protocol.PreviewProgress, "", "Compacting the conversation")
	defer log.Preview(protocol.PreviewProgress, "", "")
	// Hooks hear of a compaction once it is certain, and before it costs a call.
	consult := sync.OnceValue(func() error { return a.consultBeforeCompaction(ctx, reason, focus) })
	summarize := a.Account.Meter("compaction").Summarizer(conn)
	decide := a.Compactor
	if decide == nil {
		decide = compact.Run
	}
	c, err := decide(ctx, compact.Input{
		Reason: reason, Focus: focus, History: state.History, Prefix: state.Prefix, Plan: state.Plan, Tokens: state.ContextTokens(),
		Model: conn.Model, Settings: a.Compaction, CacheKey: state.ID,
		Notify: func(notices ...string) error {
			if err := consult(); err != nil {
				return err
			}
			return a.Notify(notices...)
		},
		Call: func(ctx context.Context, req *llm.Request) (*llm.Response, error) {
			if err := consult(); err != nil {
				return nil, err
			}
			return summarize(ctx, req)
		},
	})
	if err == nil {
		err = consult()
	}
	if err != nil {
		return protocol.Compaction{}, err
	}
	err = log.Append(protocol.Event{Type: protocol.EventCompaction, Compaction: &c})
	if err == nil && c.Summary != "" {
		err = log.Append(a.Gate.Host.Reminders()...)
	}
	if err != nil || a.Gate.Agent != "" {
		return c, err
	}
	restarted := a.Gate.Hooks.SessionStart(ctx, "compact")
	if restarted.Context != "" {
		err = a.noteFrom(protocol.FromHook, restarted.Context)
	}
	return c, errors.Join(err, a.Notify(restarted.Notices...))
}

var errCompactionRefused = errors.New("a hook refused the compaction")

func (a *Agent) consultBeforeCompaction(ctx context.Context, reason compact.Reason, focus string) error {
	trigger := "auto"
	if reason == compact.Manual {
		trigger = "manual"
	}
	said := a.Gate.Hooks.PreCompact(ctx, trigger, focus)
	if err := a.Notify(said.Notices...); err != nil {
		return err
	}
	if said.Blocked {
		return fmt.Errorf("%w: %s", errCompactionRefused, said.Reason)
	}
	return nil
}
