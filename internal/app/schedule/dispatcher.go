package schedule

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"chela/internal/app/notify"
	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/store/cost"
	"chela/internal/store/news"
	"chela/internal/system/config"
)

const (
	// maxRunning is how many schedules work with a model at once. The others wait for a place.
	maxRunning = 8
	// A run's conversation reports each change. These are for one that goes on in another process.
	recheckRunning = time.Minute
	recheckWaiting = time.Hour
	// keepFinished is how long a one-off schedule stays listed.
	keepFinished = 30 * day

	jobPrefix = "schedule "
	// tidyJob lacks that prefix, so that it does not keep the daemon up.
	tidyJob      = "tidy schedules"
	stoppedEarly = "chela was stopped as the run began, and does not repeat it by itself"
	// RunVariable names the schedule in the environment of its runs.
	RunVariable = "CHELA_SCHEDULE"
)

// An Order is all that a Worker needs for one run.
type Order struct {
	*Schedule
	Env config.Env
	// Briefing goes to the model beside the prompt, and AllowanceUSD is what is left of the month's cap.
	Briefing     string
	AllowanceUSD float64
}

// A Condition is what came of a When command.
type Condition struct {
	Holds  bool
	Output string
}

// A Worker does the work of runs.
type Worker interface {
	// Check runs the When command, with no model.
	Check(ctx context.Context, order Order) (Condition, error)
	// Start opens a conversation, and gives it the prompt unless opened fails.
	Start(ctx context.Context, order Order, opened func(sessionID string) error) error
	Progress(ctx context.Context, sessionID string) Progress
	// Stop returns once the run has ended.
	Stop(ctx context.Context, sessionID string) error
	Deliver(ctx context.Context, env config.Env, n notify.Notification) error
}

// A Dispatcher runs the schedules of a home. Only the daemon has one, and there is one daemon to a home.
type Dispatcher struct {
	store     Store
	scheduler *Scheduler
	worker    Worker
	// env is the daemon's own.
	env config.Env
	now func() time.Time

	mu sync.Mutex
	// entries are by a schedule's key.
	entries map[string]entry
}

// An entry is the little that is kept in memory of a schedule.
type entry struct {
	// env is that of whoever last changed it, for as long as this daemon lives.
	env config.Env
	// session is the open run's conversation, and running says that it takes one of the places.
	session string
	running bool
	// trouble is the last failure to read or save it that the user was told of.
	trouble string
}

// NewDispatcher starts nothing.
func NewDispatcher(store Store, scheduler *Scheduler, worker Worker, env config.Env) *Dispatcher {
	return &Dispatcher{store: store, scheduler: scheduler, worker: worker, env: env, now: time.Now, entries: map[string]entry{}}
}

// Start has the schedules read in the background, so that the daemon answers at once.
func (d *Dispatcher) Start() {
	d.scheduler.Set(jobPrefix, d.now(), func(context.Context) time.Time {
		d.load()
		return time.Time{}
	})
	d.scheduler.Set(tidyJob, d.now().Add(day), d.tidy)
}

// load makes a job of each stored schedule.
func (d *Dispatcher) load() {
	for _, name := range d.store.Names() {
		s, err := d.store.Get(name)
		switch {
		case err != nil || len(s.Live) > 0 || s.isAheadOf(d.now()):
			d.Wake(name, nil)
		case s.NeedsDaemon():
			d.set(name, s.Next(), nil)
		default:
			d.removeIfOld(s)
		}
	}
}

// removeIfOld removes a one-off schedule whose time is long past.
func (d *Dispatcher) removeIfOld(s *Schedule) {
	if s.IsFinished() && d.now().Sub(s.Through) > keepFinished {
		_ = d.store.Remove(s.Name) // the next day tries again
		d.forget(key(s.Name))
	}
}

// tidy is a daily job, for a daemon that is never restarted.
func (d *Dispatcher) tidy(context.Context) (again time.Time) {
	for _, name := range d.store.Names() {
		if s, err := d.store.Get(name); err == nil {
			d.removeIfOld(s)
		}
	}
	return d.now().Add(day)
}

// Wake has a schedule looked at now. Unless env is empty, its runs use that from here on.
func (d *Dispatcher) Wake(name string, env config.Env) { d.set(key(name), d.now(), env) }

func (d *Dispatcher) set(name string, due time.Time, env config.Env) {
	d.change(name, func(e *entry) {
		if len(env) > 0 {
			e.env = env
		}
	})
	d.scheduler.Set(jobPrefix+name, due, func(ctx context.Context) time.Time { return d.step(ctx, name) })
}

func (d *Dispatcher) change(name string, change func(e *entry)) entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.entries[name]
	change(&e)
	d.entries[name] = e
	return e
}

func (d *Dispatcher) entry(name string) entry { return d.change(name, func(*entry) {}) }

func (d *Dispatcher) forget(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.entries, name)
}

// HasWork reports whether any schedule needs the daemon.
func (d *Dispatcher) HasWork() bool { return d.scheduler.Has(jobPrefix) }

// takePlace reports whether a schedule may start a model's run now.
func (d *Dispatcher) takePlace(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	running := 0
	for other, e := range d.entries {
		if e.running && other != name {
			running++
		}
	}
	e := d.entries[name]
	e.running = running < maxRunning
	d.entries[name] = e
	return e.running
}

func (d *Dispatcher) clock() time.Time { return d.now().UTC().Truncate(time.Second) }

func (d *Dispatcher) envOf(name string) config.Env {
	if env := d.entry(key(name)).env; env != nil {
		return env
	}
	return d.env
}

// NewOrder sets a schedule's run in an environment.
func NewOrder(s *Schedule, env config.Env) Order {
	env = append(slices.Clone(env), RunVariable+"="+s.Name)
	if s.Zone != "Local" {
		env = append(env, "TZ="+s.Zone)
	}
	return Order{Schedule: s, Env: env}
}

// step is a schedule's job.
func (d *Dispatcher) step(ctx context.Context, name string) time.Time {
	s, err := d.store.Get(name)
	d.stopOrphan(ctx, name, s, err)
	crowded := false
	if err == nil {
		s, err = d.follow(ctx, s)
	}
	if err == nil {
		s, crowded, err = d.startDue(ctx, s)
	}
	if err == nil {
		s, err = d.deliver(ctx, s)
	}
	if err != nil {
		return d.giveUp(ctx, name, err)
	}
	d.change(name, func(e *entry) {
		run := cmp.Or(s.open(), &Run{})
		e.session = run.SessionID
		e.running = run.Status == task.Running
	})
	if crowded {
		return d.now().Add(time.Second)
	}
	return d.nextStep(s)
}

// stopOrphan ends the run of a schedule that has been removed.
func (d *Dispatcher) stopOrphan(ctx context.Context, name string, s *Schedule, readErr error) {
	session := d.entry(name).session
	isGone := protocol.CodeOf(readErr) == protocol.NotFound
	isReplaced := s != nil && !slices.ContainsFunc(s.Live, func(run Run) bool { return run.SessionID == session })
	if session == "" || !isGone && !isReplaced {
		return
	}
	news.Remove(d.store.Home, topic(name, notify.Approval))
	if err := d.worker.Stop(ctx, session); err != nil {
		slog.Warn("stopping the run of a removed schedule", "schedule", name, "error", err)
	}
}

// giveUp ends the job of a schedule that is gone. Of one that cannot be read or saved it tells the user, and tries again.
func (d *Dispatcher) giveUp(ctx context.Context, name string, err error) (again time.Time) {
	if protocol.CodeOf(err) == protocol.NotFound {
		d.forget(name)
		return time.Time{}
	}
	told := false
	d.change(name, func(e *entry) {
		told = e.trouble == err.Error()
		e.trouble = err.Error()
		e.running = false
	})
	if !told && ctx.Err() == nil {
		alert := notify.Notification{
			Key: fmt.Sprint(topic(name, notify.Alert), "-", d.now().Unix()), Topic: topic(name, notify.Alert),
			Kind: notify.Alert, Title: "Schedule " + name + " cannot run", Text: err.Error(),
		}
		if err := d.worker.Deliver(ctx, d.envOf(name), alert); err != nil {
			slog.Error("alerting the user", "schedule", name, "error", err)
		}
	}
	return d.now().Add(recheckRunning)
}

func (d *Dispatcher) nextStep(s *Schedule) time.Time {
	next := s.Next()
	for _, run := range s.Live {
		next = earliest(next, run.RetryAt)
		switch run.Status {
		case task.Running:
			next = earliest(next, d.now().Add(recheckRunning))
			if run.Deadline.After(d.now()) {
				next = earliest(next, run.Deadline)
			}
		case task.Waiting:
			next = earliest(next, d.now().Add(recheckWaiting))
		}
	}
	return next
}

func (d *Dispatcher) note(name string, p Progress) (*Schedule, error) {
	return d.store.Update(name, func(s *Schedule) error {
		s.note(p, d.clock())
		return nil
	})
}

// follow brings the record of the open run up to date.
func (d *Dispatcher) follow(ctx context.Context, s *Schedule) (*Schedule, error) {
	run := s.open()
	switch {
	case run == nil || run.Stage == Requested:
		return s, nil
	case run.SessionID == "": // a step that lives leaves no run so
		return d.note(s.Name, failure(Interrupted, stoppedEarly))
	}
	p := d.worker.Progress(ctx, run.SessionID)
	if p.Status == task.Running && !run.Deadline.IsZero() && !d.now().Before(run.Deadline) {
		if err := d.worker.Stop(ctx, run.SessionID); err != nil {
			slog.Warn("stopping an overdue run", "schedule", s.Name, "error", err)
		}
		p = d.worker.Progress(ctx, run.SessionID)
		if p.Status == Interrupted {
			p.Status = Status(protocol.Limit)
			p.Result.Error = fmt.Sprintf("it was stopped after %s (--timeout)", s.Timeout)
		}
	} else if p.Status == Status(protocol.Limit) {
		p.Result.Error += fmt.Sprintf("\nThis month the schedule has spent %s of its %s (--max-monthly).",
			cost.Dollars(s.spentIn(d.now())+p.CountedUSD), cost.Dollars(s.MonthlyUSD))
	}
	if p.Status != task.Waiting {
		news.Remove(d.store.Home, topic(s.Name, notify.Approval))
	}
	s, err := d.note(s.Name, p)
	if err == nil && s.open() == nil {
		d.change(key(s.Name), func(e *entry) { e.session = "" })
	}
	return s, err
}
