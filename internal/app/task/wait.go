package task

import (
	"context"
	"os"
	"time"

	"chela/internal/protocol"
	"chela/internal/store/news"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

const (
	pollInterval = 20 * time.Millisecond
	// handoverGrace is how long a turn may lie between the process that left it and the one that takes it up.
	handoverGrace = 20 * time.Second
)

// Wait returns the result of a conversation's newest turn, once that is over.
// waiting hears of each approval that holds it up.
func Wait(ctx context.Context, home config.Home, id string, waiting func(protocol.Approval)) (protocol.Result, error) {
	store := session.NewStore(home)
	id, err := store.Resolve(id)
	if err != nil {
		return protocol.Result{}, err
	}
	told := ""
	for {
		before := observe(store, id)
		state, err := Read(home, id)
		if err != nil {
			return protocol.Result{}, err
		}
		handingOver := state.Outcome == protocol.HandedOver && time.Since(state.Updated) < handoverGrace
		if Of(state.Summary).IsOver() && !handingOver {
			news.Remove(home, id)
			return lastResult(state)
		}
		if q := state.Waiting; q != nil && q.ID != told {
			told = q.ID
			waiting(*q)
		}
		before.held = state.Status == protocol.Active // it may have been taken up since the glimpse
		if err := awaitChange(ctx, store, id, before); err != nil {
			return protocol.Result{}, err
		}
	}
}

// A glimpse is what can be told of a conversation without reading it.
type glimpse struct {
	size int64
	held bool
}

func observe(store session.Store, id string) glimpse {
	seen := glimpse{held: store.Held(id)}
	path, _ := store.Path(id) // of a deleted one, the next read says so
	if info, err := os.Stat(path); err == nil {
		seen.size = info.Size()
	}
	return seen
}

// awaitChange returns when the conversation is worth reading again. It passes
// over ordinary steps, or a long task would be read whole after each of them.
func awaitChange(ctx context.Context, store session.Store, id string, before glimpse) error {
	giveUp := time.Now().Add(handoverGrace)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
		now := observe(store, id)
		if now.held != before.held || time.Now().After(giveUp) {
			return nil
		}
		if now.size == before.size {
			continue
		}
		for stored, err := range store.Events(id, before.size) {
			if err != nil || stored.Type == protocol.EventApproval || stored.Type == protocol.EventTurnEnd {
				return nil // of an error, the next read says more
			}
			before.size = stored.End
		}
	}
}

// lastResult is the newest turn's. For a turn whose process was killed, it names the calls that may have run.
func lastResult(state session.State) (protocol.Result, error) {
	if state.Turns == 0 {
		return protocol.Result{}, protocol.Errorf(protocol.Invalid, "conversation %s has had no turn", state.ID)
	}
	if state.Turn() < state.LastTurn {
		return protocol.Result{}, protocol.Errorf(protocol.Invalid, "the last turn of %s was taken back, and its result with it", state.ID)
	}
	if state.LastResult != nil && state.Outcome == state.LastResult.Status {
		return *state.LastResult, nil
	}
	return state.KilledResult(), nil
}
