package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"chela/internal/protocol"
)

// A Desk changes schedules for the user or the model, in any process.
type Desk struct {
	Store Store
	// Wake has the daemon look at a schedule again, and with start starts it if need be.
	Wake func(ctx context.Context, name string, start bool) error
	// Within names the schedule whose run is asking, if one is.
	Within string
}

// mayChange keeps a run from multiplying itself or lifting its own limits.
func (d Desk) mayChange() error {
	if d.Within != "" {
		return invalid("this is a run of the schedule %q, which cannot add or change schedules", d.Within)
	}
	return nil
}

// Check fills in a definition's defaults, and fails if Add would.
func (d Desk) Check(def *Definition) error {
	if err := d.mayChange(); err != nil {
		return err
	}
	def.Name = strings.TrimSpace(def.Name)
	def.Prompt = strings.TrimSpace(def.Prompt)
	def.Say = strings.TrimSpace(def.Say)
	def.When = strings.TrimSpace(def.When)
	def.Late = cmp.Or(def.Late, DefaultLate)
	def.Timeout = cmp.Or(def.Timeout, DefaultTimeout)
	if def.Prompt != "" {
		def.MonthlyUSD = cmp.Or(def.MonthlyUSD, DefaultMonthlyUSD)
	}
	if (def.Prompt == "") == (def.Say == "") {
		return invalid("give either a prompt for the model, or a text to say")
	}
	if !isAmount(def.MonthlyUSD) || !isAmount(def.MaxCostUSD) || def.MaxSteps < 0 {
		return invalid("a limit must be a number above 0")
	}
	if err := def.Mode.UnmarshalText([]byte(def.Mode)); err != nil {
		return invalid("%v", err)
	}
	return d.Store.checkFree(def.Name)
}

func isAmount(usd float64) bool { return usd >= 0 && !math.IsInf(usd, 0) }

// Add stores a schedule and starts the daemon. Without a daemon, nothing is added.
func (d Desk) Add(ctx context.Context, def Definition) (*Schedule, error) {
	if err := d.Check(&def); err != nil {
		return nil, err
	}
	s, err := d.Store.Create(def)
	if err != nil {
		return nil, err
	}
	if err := d.Wake(ctx, s.Name, true); err != nil {
		return nil, errors.Join(fmt.Errorf("the schedule was not added, since it needs the daemon: %w", err), d.Store.Remove(s.Name))
	}
	return s, nil
}

func (d Desk) change(ctx context.Context, name string, start bool, change func(s *Schedule) error) (*Schedule, error) {
	if err := d.mayChange(); err != nil {
		return nil, err
	}
	s, err := d.Store.Update(name, change)
	if err != nil {
		return nil, err
	}
	return s, d.Wake(ctx, name, start)
}

// Pause lets a run that has begun go on.
func (d Desk) Pause(ctx context.Context, name string) (*Schedule, error) {
	return d.change(ctx, name, false, func(s *Schedule) error {
		s.Paused = true
		return nil
	})
}

// Resume does not catch up on the pause, but for a one-off time. monthlyUSD, unless 0, is a new cap.
func (d Desk) Resume(ctx context.Context, name string, monthlyUSD float64) (*Schedule, error) {
	if !isAmount(monthlyUSD) {
		return nil, invalid("a limit must be a number above 0")
	}
	return d.change(ctx, name, true, func(s *Schedule) error {
		now := time.Now().UTC().Truncate(time.Second)
		if s.Paused && s.At.IsZero() && now.After(s.Through) {
			s.Through = now
		}
		s.Paused = false
		s.PausedBecause = ""
		s.Failures = 0
		s.MonthlyUSD = cmp.Or(monthlyUSD, s.MonthlyUSD)
		return nil
	})
}

// Grant allows rules for one schedule alone.
func (d Desk) Grant(ctx context.Context, name string, grants []protocol.Grant) error {
	_, err := d.change(ctx, name, false, func(s *Schedule) error {
		s.grant(grants)
		return nil
	})
	return err
}

// Revoke takes back all that a schedule has been allowed.
func (d Desk) Revoke(ctx context.Context, name string) (*Schedule, error) {
	return d.change(ctx, name, false, func(s *Schedule) error {
		if run := s.open(); run != nil {
			return invalid("its run is %s with those grants; `chela stop %s` ends it first", run.Status, run.SessionID)
		}
		s.Grants = nil
		return nil
	})
}

// RunNow has the daemon start a run, paused or not, and returns its number.
// The caller has run the When command, which may have used up what it printed.
func (d Desk) RunNow(ctx context.Context, name, checkOutput string) (number int, err error) {
	if err := d.mayChange(); err != nil {
		return 0, err
	}
	// The daemon comes first, so that no request lies about for a later one to find.
	if err := d.Wake(ctx, name, true); err != nil {
		return 0, err
	}
	_, err = d.change(ctx, name, true, func(s *Schedule) (err error) {
		number, err = s.request(time.Now().UTC().Truncate(time.Second), checkOutput)
		return err
	})
	return number, err
}

// Remove also stops its run.
func (d Desk) Remove(ctx context.Context, name string) error {
	if err := d.mayChange(); err != nil {
		return err
	}
	if err := d.Store.Remove(name); err != nil {
		return err
	}
	return d.Wake(ctx, name, false)
}

// A State says whether a schedule will run.
type State string

// A one-off schedule is Finished once its time has been dealt with.
const (
	Active   State = "active"
	Paused   State = "paused"
	Finished State = "finished"
)

// A Listing is a schedule as `chela schedule list --json` gives it.
type Listing struct {
	Definition
	Status        State  `json:"status"`
	Paused        bool   `json:"paused"`
	PausedBecause string `json:"paused_because,omitzero"`
	// Next is left out if there is no next time.
	Next time.Time `json:"next,omitzero"`
	// LastStatus is that of the newest run that was not blocked by another.
	LastStatus Status          `json:"last_status,omitzero"`
	MonthUSD   float64         `json:"month_usd"`
	Grants     []protocol.Rule `json:"grants"`
}

// Listing describes a schedule.
func (s *Schedule) Listing(now time.Time) Listing {
	l := Listing{
		Definition: s.Definition, Status: Active, Paused: s.Paused, PausedBecause: s.PausedBecause, Next: s.Next(),
		LastStatus: s.LastStatus, MonthUSD: s.spentIn(now), Grants: append([]protocol.Rule{}, s.Grants...),
	}
	if s.Paused {
		l.Status = Paused
	} else if s.IsFinished() {
		l.Status = Finished
	}
	if run := s.open(); run != nil && run.Stage != Checking {
		l.LastStatus = run.Status
	}
	return l
}

// List returns the schedules by name, and says which files cannot be read.
func (st Store) List(now time.Time) (listings []Listing, warnings []string) {
	for _, name := range slices.Sorted(slices.Values(st.Names())) {
		s, err := st.Get(name)
		if err != nil {
			warnings = append(warnings, err.Error())
			continue
		}
		listings = append(listings, s.Listing(now))
	}
	return listings, warnings
}

// Outlook says when a schedule runs next.
func (s *Schedule) Outlook() string {
	next := s.Next()
	if next.IsZero() {
		return "It has no next time."
	}
	return "Next: " + s.local(next) + "."
}
