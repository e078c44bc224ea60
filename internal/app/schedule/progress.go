package schedule

import (
	"context"
	"slices"

	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

// Progress is how a run's conversation stands.
type Progress struct {
	Status Status
	// Approval is set while it waits, and Result once it has ended.
	Approval *protocol.Approval
	Result   protocol.Result
	// CountedUSD is what it takes of the month's cap, with assumed prices where the real one is unknown.
	CountedUSD float64
	// Grants are what the user has allowed in it.
	Grants []protocol.Grant
}

func failure(status Status, why string) Progress {
	return Progress{Status: status, Result: protocol.Result{Error: why}}
}

func statusOf(home config.Home, id string) Status {
	state, err := task.Read(home, id)
	if err != nil {
		return Interrupted
	}
	return task.Of(state.Summary).Status
}

// ReadProgress reads a run's log.
func ReadProgress(ctx context.Context, home config.Home, id string) Progress {
	state, err := task.Read(home, id)
	if err != nil || state.Turns == 0 {
		return failure(Interrupted, stoppedEarly)
	}
	now := task.Of(state.Summary)
	p := Progress{Status: now.Status, Approval: state.Waiting, CountedUSD: state.PricedUSD, Grants: state.Grants}
	if !now.IsOver() {
		return p
	}
	p.Result, err = task.Wait(ctx, home, id, func(protocol.Approval) {})
	if err != nil {
		p.Result.Error = err.Error()
	}
	return p
}

// grant takes over what the user has allowed in a run.
func (s *Schedule) grant(grants []protocol.Grant) {
	for _, grant := range grants {
		for _, rule := range grant.Rules {
			s.Grants = slices.DeleteFunc(s.Grants, func(earlier protocol.Rule) bool { return earlier == rule })
			if !grant.Revoked {
				s.Grants = append(s.Grants, rule)
			}
		}
	}
}
