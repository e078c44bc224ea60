// Package schedule runs work at set times. A Store keeps the schedules, a Desk
// changes them for the user and the model, and in the daemon a Dispatcher runs
// them as jobs of the process's one Scheduler.
package schedule

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"chela/internal/app/task"
	"chela/internal/protocol"
)

// The defaults of a schedule's limits.
const (
	DefaultMonthlyUSD = 10.0
	DefaultLate       = Duration(2 * time.Hour)
	DefaultTimeout    = Duration(time.Hour)
	// maxFailures is how many runs may fail in a row before the schedule pauses.
	maxFailures = 3
)

// A Definition is what the user asked for. It never holds their environment.
type Definition struct {
	Name string `json:"name"`
	Timing
	// Either Prompt goes to the model, or Say to the user.
	Prompt string `json:"prompt,omitzero"`
	Say    string `json:"say,omitzero"`
	// When is a command that must exit 0 for there to be a run.
	When   string `json:"when,omitzero"`
	Notify string `json:"notify,omitzero"`
	Dir    string `json:"dir"`
	// Late is how long after its time a run may still start, and Timeout how long it may work.
	Late       Duration `json:"late"`
	Timeout    Duration `json:"timeout"`
	MonthlyUSD float64  `json:"max_monthly_usd,omitzero"`

	// These are a run's flags.
	Model      string        `json:"model,omitzero"`
	Mode       protocol.Mode `json:"mode,omitzero"`
	MaxSteps   int           `json:"max_steps,omitzero"`
	MaxCostUSD float64       `json:"max_cost_usd,omitzero"`
	AddDirs    []string      `json:"add_dirs,omitzero"`
	System     string        `json:"system,omitzero"`
	Until      string        `json:"until,omitzero"`
	NoTools    bool          `json:"no_tools,omitzero"`
	Offline    bool          `json:"offline,omitzero"`
}

// A Schedule is a Definition and how it stands.
type Schedule struct {
	Version int `json:"version"`
	Definition
	Paused bool `json:"paused,omitzero"`
	// PausedBecause is set if it paused by itself.
	PausedBecause string `json:"paused_because,omitzero"`
	// Grants are what the user has allowed for this schedule alone.
	Grants []protocol.Rule `json:"grants,omitzero"`
	// Through is the newest due time that has been dealt with. It moves in the same write that claims a run.
	Through time.Time `json:"through"`
	// Rewound is what Through was before the system's clock was last put back.
	Rewound time.Time `json:"rewound,omitzero"`
	// Count is the number of the newest run.
	Count int `json:"count,omitzero"`
	// Live are the runs that can still change. The others are in the history.
	Live []Run `json:"live,omitzero"`
	// Failures counts the runs that have failed in a row.
	Failures int `json:"failures,omitzero"`
	// LastStatus is that of the newest run that ended, and Previous the newest result, which the next run reads.
	LastStatus Status   `json:"last_status,omitzero"`
	Previous   Previous `json:"previous,omitzero"`
	// MonthUSD is what the runs have cost in Month.
	Month    string  `json:"month,omitzero"`
	MonthUSD float64 `json:"month_usd,omitzero"`
}

// Previous is what an earlier run told the user.
type Previous struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// A Status is a task's, or Missed.
type Status = task.Status

// The statuses of a run, beside task.Running, task.Waiting and protocol's limit.
const (
	Missed      Status = "missed"
	Done               = Status(protocol.Done)
	Failed             = Status(protocol.Failed)
	Interrupted        = Status(protocol.Interrupted)
)

// A Stage is how far a run has come before it has a conversation.
type Stage string

// Nothing has been done for a Requested run. A Checking one is no run yet: its When command decides.
const (
	Requested Stage = "requested"
	Checking  Stage = "checking"
	Starting  Stage = "starting"
)

// A Delivery says whether the user has been told. It is "" where there is nothing to tell.
type Delivery string

// A Pending delivery is tried again.
const (
	Pending     Delivery = "pending"
	Delivered   Delivery = "delivered"
	Undelivered Delivery = "failed"
)

// A Run is what became of one due time or, if they were missed, of several in a row.
type Run struct {
	Number    int       `json:"number"`
	Due       time.Time `json:"due"`
	Status    Status    `json:"status"`
	Text      string    `json:"text"`
	SessionID string    `json:"session_id"`
	Error     string    `json:"error,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Finished  time.Time `json:"finished,omitzero"`
	// Missed counts the due times from Due to LastDue.
	Missed  int       `json:"missed,omitzero"`
	LastDue time.Time `json:"last_due,omitzero"`
	// Manual marks a run that the user asked for, and Quiet one that had nothing to tell.
	Manual bool  `json:"manual,omitzero"`
	Quiet  bool  `json:"quiet,omitzero"`
	Stage  Stage `json:"stage,omitzero"`
	// CheckOutput is what the When command printed for a Requested run. It is kept until the run has begun.
	CheckOutput string `json:"check_output,omitzero"`
	// Deadline is set while it runs, and ApprovalID while it waits.
	Deadline   time.Time `json:"deadline,omitzero"`
	ApprovalID string    `json:"approval_id,omitzero"`
	CostUSD    *float64  `json:"cost_usd,omitzero"`
	// Report says what it changed, and how to take that back.
	Report string `json:"report,omitzero"`

	Delivery      Delivery  `json:"delivery,omitzero"`
	DeliveryError string    `json:"delivery_error,omitzero"`
	Attempts      int       `json:"delivery_attempts,omitzero"`
	RetryAt       time.Time `json:"delivery_retry,omitzero"`
}

// IsOpen is true while it runs or waits.
func (r Run) IsOpen() bool { return r.Status == task.Running || r.Status == task.Waiting }

// open is the run that has not ended, or nil. There is never more than one.
func (s *Schedule) open() *Run {
	for i := range s.Live {
		if s.Live[i].IsOpen() {
			return &s.Live[i]
		}
	}
	return nil
}

func (s *Schedule) add(run Run) *Run {
	s.Count++
	run.Number = s.Count
	s.Live = append(s.Live, run)
	return &s.Live[len(s.Live)-1]
}

// Next is the due time that comes next, or zero.
func (s *Schedule) Next() time.Time {
	times, err := s.Times()
	if err != nil || s.Paused {
		return time.Time{}
	}
	return times.Next(s.Through)
}

// NeedsDaemon is false once nothing will happen unless the user acts.
func (s *Schedule) NeedsDaemon() bool { return len(s.Live) > 0 || !s.Next().IsZero() }

// IsFinished is true of a one-off schedule whose time has been dealt with.
func (s *Schedule) IsFinished() bool { return !s.Paused && !s.NeedsDaemon() }

func (s *Schedule) monthOf(now time.Time) string { return s.In(now).Format("2006-01") }

func (s *Schedule) spentIn(now time.Time) float64 {
	if s.Month != s.monthOf(now) {
		return 0
	}
	return s.MonthUSD
}

// Terms say all that the user agrees to: what, when, where, with which rights and at what cost.
func (d Definition) Terms() string {
	lines := []string{"When: " + d.Describe()}
	if d.When != "" {
		lines = append(lines, "Only if this passes: "+d.When)
	}
	if d.Notify != "" {
		lines = append(lines, "Reports to: "+d.Notify)
	}
	if d.Prompt == "" {
		return strings.Join(append(lines, "Says: "+d.Say), "\n")
	}
	if d.Until != "" {
		lines = append(lines, "Works until this passes: "+d.Until)
	}
	rights := "mode " + string(cmp.Or(d.Mode, "as in permissions.yaml"))
	if d.Offline {
		rights += ", offline"
	}
	if d.NoTools {
		rights = "no tools"
	}
	return strings.Join(append(lines,
		"Where: "+strings.Join(append([]string{d.Dir}, d.AddDirs...), ", "),
		"Rights: "+rights+"; anything beyond waits for your approval",
		fmt.Sprintf("Cost: at most $%.2f a month, with %s", d.MonthlyUSD, d.Model),
		"Prompt: "+d.Prompt,
	), "\n")
}
