package schedule

import (
	"context"
	"fmt"

	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/store/cost"
)

// startDue claims a run that is due or asked for, and only then starts it. crowded says that it has to wait for a place.
func (d *Dispatcher) startDue(ctx context.Context, s *Schedule) (_ *Schedule, crowded bool, err error) {
	next := s.Next()
	isDue := !next.IsZero() && !next.After(d.now())
	if isDue && s.open() == nil && s.Prompt != "" && !d.takePlace(key(s.Name)) {
		return s, true, nil
	}
	claimed := false
	s, err = d.store.Update(s.Name, func(s *Schedule) error {
		claimed = s.advance(d.clock())
		run := s.open()
		if run != nil && run.Stage == Requested {
			run.Stage = Starting
			run.Started = d.clock()
			claimed = true
		}
		if claimed && s.Say != "" && run.Stage == Starting {
			s.note(s.said(), d.clock()) // a reminder is claimed and done in one write
			claimed = false
		}
		return ctx.Err()
	})
	if err == nil && claimed {
		s, err = d.start(ctx, s)
	}
	return s, false, err
}

func (s *Schedule) said() Progress {
	return Progress{Status: Done, Result: protocol.Result{Text: s.Say}}
}

// start does the work of a run that has been claimed.
func (d *Dispatcher) start(ctx context.Context, s *Schedule) (*Schedule, error) {
	order := NewOrder(s, d.envOf(s.Name))
	condition := Condition{Output: s.open().CheckOutput}
	if s.open().Stage == Checking {
		var err error
		condition, err = d.worker.Check(ctx, order)
		if ctx.Err() != nil {
			return d.note(s.Name, failure(Interrupted, stoppedEarly))
		}
		if err != nil {
			return d.note(s.Name, failure(Failed, "the --when command could not decide: "+err.Error()))
		}
		if !condition.Holds {
			return d.store.Update(s.Name, func(s *Schedule) error {
				s.dropOpen()
				return nil
			})
		}
	}
	if s.Say != "" {
		return d.note(s.Name, s.said())
	}
	order.Briefing = s.briefing(condition.Output)
	order.AllowanceUSD = s.MonthlyUSD - s.spentIn(d.now())
	if order.AllowanceUSD <= 0 {
		why := fmt.Sprintf("it has spent its %s for this month (--max-monthly)", cost.Dollars(s.MonthlyUSD))
		return d.note(s.Name, failure(Status(protocol.Limit), why))
	}
	err := d.worker.Start(ctx, order, func(sessionID string) error {
		_, err := d.store.Update(s.Name, func(s *Schedule) error {
			run := s.open()
			if run == nil { // it has been removed and added again
				return notFound(s.Name)
			}
			run.SessionID = sessionID
			run.Stage = Starting
			return nil
		})
		return err
	})
	if err != nil && ctx.Err() != nil {
		return d.note(s.Name, failure(Interrupted, stoppedEarly))
	}
	if err != nil {
		return d.note(s.Name, failure(Failed, err.Error()))
	}
	return d.note(s.Name, Progress{Status: task.Running})
}
