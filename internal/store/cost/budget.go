package cost

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"chela/internal/system/safefile"
)

// Limits are in USD; zero is none.
type Limits struct {
	// Run is --max-cost: what may be spent from now on.
	Run            float64
	Session, Daily float64
}

// A Limit names one of the Limits as the user sets it.
type Limit string

// The limits.
const (
	RunLimit     Limit = "--max-cost"
	SessionLimit Limit = "limits.session_usd"
	DailyLimit   Limit = "limits.daily_usd"
)

// A LimitError says that a call was not made because it could pass a limit.
type LimitError struct {
	Limit Limit
	// Spent includes what calls under way may still cost.
	USD, Spent, Estimate float64
	// Assumption says which price was assumed, if the model's own is unknown.
	Assumption string
}

func (e *LimitError) Error() string {
	text := fmt.Sprintf("the cost limit of %s (%s) is reached: %s is spent, and the next call may cost up to %s",
		Dollars(e.USD), e.Limit, Dollars(e.Spent), Dollars(e.Estimate))
	if e.Assumption != "" {
		text += ". " + e.Assumption
	}
	return text
}

// A Budget is what one conversation, with its sub-agents and summaries, may spend.
type Budget struct {
	ledger           *Ledger
	session, project string
	limits           Limits
	earlier          float64

	mu sync.Mutex
	// spent is this run's, and held the estimates of its calls under way.
	spent, held float64
	// granted is what the user has allowed beyond each limit.
	granted map[Limit]float64
}

// Budget starts the account of a conversation that has cost so much in earlier runs.
func (l *Ledger) Budget(session, project string, earlier float64, limits Limits) *Budget {
	return &Budget{ledger: l, session: session, project: project, limits: limits, earlier: earlier, granted: map[Limit]float64{}}
}

func (l Limits) of(limit Limit) float64 {
	switch limit {
	case RunLimit:
		return l.Run
	case SessionLimit:
		return l.Session
	}
	return l.Daily
}

// Extend lets the work go on after the user has agreed to: the refused call, and
// as much again as the limit.
func (b *Budget) Extend(reached *LimitError) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.granted[reached.Limit] = reached.Spent + reached.Estimate
}

func (b *Budget) check(limit Limit, spent, estimate float64) error {
	// Sums of prices are not exact, and a call that just fits must pass.
	const slack = 1e-9
	if usd := b.limits.of(limit); usd > 0 && spent+estimate > usd+b.granted[limit]+slack {
		return &LimitError{Limit: limit, USD: usd + b.granted[limit], Spent: spent, Estimate: estimate}
	}
	return nil
}

// hold sets an estimate aside, until settle is told what the call cost.
func (b *Budget) hold(estimate float64) (settle func(usd float64), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.check(RunLimit, b.spent+b.held, estimate); err != nil {
		return nil, err
	}
	if err := b.check(SessionLimit, b.earlier+b.spent+b.held, estimate); err != nil {
		return nil, err
	}
	release := func() {}
	if b.limits.Daily > 0 {
		release, err = b.holdToday(estimate)
		if err != nil {
			return nil, err
		}
	}
	b.held += estimate
	return func(usd float64) {
		b.mu.Lock()
		defer b.mu.Unlock()
		release()
		b.spent += usd
		b.held = max(b.held-estimate, 0)
	}, nil
}

const holdPrefix = "hold_"

// holdToday shows a call under way to other processes, as a locked file whose
// name is the estimate. The kernel drops the lock of a process that dies.
func (b *Budget) holdToday(estimate float64) (release func(), err error) {
	folder := b.ledger.home.Path("logs", "holds")
	unlock, err := safefile.Lock(filepath.Join(folder, "all"))
	if err != nil {
		return nil, err
	}
	defer unlock()
	// A call is logged before its hold goes, so in this order none is missed.
	held, err := heldIn(folder)
	if err != nil {
		return nil, err
	}
	spent, err := b.ledger.spentToday()
	if err != nil {
		return nil, fmt.Errorf("checking the daily limit: %w", err)
	}
	if err := b.check(DailyLimit, spent+held, estimate); err != nil {
		return nil, err
	}
	own := flock.New(filepath.Join(folder, fmt.Sprintf("%s%.9f_%s", holdPrefix, estimate, rand.Text())))
	if err := own.Lock(); err != nil {
		return nil, err
	}
	return func() { remove(own) }, nil
}

// heldIn sums the estimates of the calls under way, and removes those of processes that have died.
func heldIn(folder string) (held float64, err error) {
	files, err := os.ReadDir(folder)
	for _, file := range files {
		name, isHold := strings.CutPrefix(file.Name(), holdPrefix)
		if !isHold {
			continue
		}
		other := flock.New(filepath.Join(folder, file.Name()))
		if abandoned, _ := other.TryLock(); abandoned {
			remove(other)
			continue
		}
		amount, _, _ := strings.Cut(name, "_")
		usd, _ := strconv.ParseFloat(amount, 64)
		held += usd
	}
	return held, err
}

func remove(hold *flock.Flock) {
	_ = hold.Close()
	_ = os.Remove(hold.Path()) // whoever finds it unlocked tries again
}
