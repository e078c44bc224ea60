package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/app/notify"
	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

// A bench is a dispatcher with a real store, whose clock and worker the test holds.
type bench struct {
	t     *testing.T
	store Store
	now   time.Time
	// progress is how every run stands, and deliveryFailure what every delivery gives.
	progress        Progress
	deliveryFailure error
	// beforePrompt runs when a run has been claimed and opened.
	beforePrompt func()
	started      []Order
	told         []notify.Notification
	dispatcher   *Dispatcher
}

func newBench(t *testing.T, text TimingText) *bench {
	b := &bench{t: t, store: NewStore(config.Home(t.TempDir())), now: at(t, "2030-01-01T08:00:00Z"), beforePrompt: func() {}}
	b.progress = Progress{Status: Done, Result: protocol.Result{Text: "fine"}}
	b.add("job", text)
	b.restart()
	return b
}

func (b *bench) add(name string, text TimingText) {
	timing, err := ParseTiming(text, config.Env{"TZ=UTC"}, b.now)
	must(b.t, err)
	def := Definition{Name: name, Timing: timing, Prompt: "work"}
	must(b.t, Desk{Store: b.store}.Check(&def))
	_, err = b.store.Create(def)
	must(b.t, err)
}

func (b *bench) restart() {
	b.dispatcher = NewDispatcher(b.store, nil, b, nil)
	b.dispatcher.now = func() time.Time { return b.now }
}

// pass moves the clock on, and gives the schedule a step to start a run and one to follow it.
func (b *bench) pass(length time.Duration) {
	b.now = b.now.Add(length)
	b.dispatcher.step(b.t.Context(), "job")
	b.dispatcher.step(b.t.Context(), "job")
}

func (b *bench) Check(context.Context, Order) (Condition, error) { return Condition{}, nil }
func (b *bench) Progress(context.Context, string) Progress       { return b.progress }
func (b *bench) Stop(context.Context, string) error              { return nil }

func (b *bench) Start(_ context.Context, order Order, opened func(string) error) error {
	if err := opened(fmt.Sprint("session", len(b.started))); err != nil {
		return err
	}
	b.beforePrompt()
	b.started = append(b.started, order)
	return nil
}

func (b *bench) Deliver(_ context.Context, _ config.Env, n notify.Notification) error {
	b.told = append(b.told, n)
	return b.deliveryFailure
}

// runs are as the store has them, with no look at a conversation.
func (b *bench) runs() []Run {
	s, err := b.store.Get("job")
	must(b.t, err)
	runs, err := b.store.history("job", s.Live)
	must(b.t, err)
	return runs
}

func (b *bench) wantRuns(want string) {
	b.t.Helper()
	var got []string
	for _, run := range b.runs() {
		got = append(got, strings.TrimSuffix(fmt.Sprint(run.Status, "*", run.Missed), "*0"))
	}
	if strings.Join(got, " ") != want {
		b.t.Errorf("the runs are %q, want %q", got, want)
	}
}

func TestARestartDoesNotRepeatAFinishedRun(t *testing.T) {
	b := newBench(t, TimingText{Cron: "0 9 * * *"})
	b.pass(time.Hour)
	b.restart()
	b.pass(time.Second)
	b.wantRuns("done")
}

func TestARunIsOnTheDiskBeforeItStarts(t *testing.T) {
	b := newBench(t, TimingText{Cron: "0 9 * * *"})
	b.beforePrompt = func() { b.wantRuns("running") }
	b.pass(time.Hour)
	if len(b.started) != 1 {
		t.Errorf("%d runs started, want 1", len(b.started))
	}
}

func TestDowntimeIsCaughtUpOnce(t *testing.T) {
	b := newBench(t, TimingText{Every: "1h"})
	b.pass(5*time.Hour + time.Minute)
	b.wantRuns("missed*4 done")
	if run := b.runs()[1]; run.Started.Sub(run.Due) != time.Minute {
		t.Errorf("it was due %s and started %s, want a minute between them", run.Due, run.Started)
	}
}

func TestAMorningJobIsNotRunAtNightAndTheUserHears(t *testing.T) {
	b := newBench(t, TimingText{Cron: "0 9 * * *"})
	b.pass(14 * time.Hour)
	b.wantRuns("missed*1")
	if len(b.told) != 1 || b.told[0].Kind != notify.Alert {
		t.Errorf("the user heard %+v, want one alert", b.told)
	}
}

func TestAClockThatIsPutBackRepeatsNothing(t *testing.T) {
	b := newBench(t, TimingText{Cron: "0 9 * * *"})
	b.pass(time.Hour)
	b.pass(-30 * time.Minute)
	b.pass(30 * time.Minute)
	b.wantRuns("done")
}

func TestAWaitingRunBlocksTheNextAndAsksOnce(t *testing.T) {
	b := newBench(t, TimingText{Every: "1h"})
	b.progress = Progress{Status: task.Waiting, Approval: &protocol.Approval{ID: "q"}}
	for range 4 {
		b.pass(time.Hour)
	}
	b.wantRuns("waiting missed*3")
	if len(b.told) != 1 || b.told[0].Approval == nil {
		t.Errorf("the user heard %+v, want the one approval", b.told)
	}
}

func TestAFailedDeliveryIsShownAndTriedAgainWithoutANewRun(t *testing.T) {
	b := newBench(t, TimingText{At: "9:00"})
	b.deliveryFailure = errors.New("down")
	b.pass(time.Hour)
	if run := b.runs()[0]; run.Delivery != Pending || run.DeliveryError != "down" {
		t.Fatalf("the run is %+v, want its delivery pending", run)
	}
	b.deliveryFailure = nil
	b.restart()
	b.pass(time.Minute)
	b.wantRuns("done")
	if len(b.told) != 2 || b.told[0].Key != b.told[1].Key || b.runs()[0].Delivery != Delivered {
		t.Errorf("the tries are %+v, want a second one with the same key, delivered", b.told)
	}
}

func TestTheCapHoldsForAMonth(t *testing.T) {
	b := newBench(t, TimingText{Cron: "0 9 1,2,3 * *"})
	b.progress.CountedUSD = 6
	b.pass(time.Hour)
	b.pass(day)
	b.pass(day)
	b.pass(29 * day)
	b.wantRuns("done done limit done")
	if left := b.started[1].AllowanceUSD; left != DefaultMonthlyUSD-6 {
		t.Errorf("the second run may spend %v, want what the first has left", left)
	}
}

func TestASuccessResetsTheCountOfFailures(t *testing.T) {
	b := newBench(t, TimingText{Every: "1h"})
	for _, status := range []Status{Failed, Failed, Done, Failed, Interrupted, Failed, Done} {
		b.progress.Status = status
		b.pass(time.Hour)
	}
	b.wantRuns("error error done error interrupted error")
}

func TestOnlySoManyRunsWorkAtOnce(t *testing.T) {
	b := newBench(t, TimingText{At: "9:00"})
	b.progress.Status = task.Running
	for n := range maxRunning + 3 {
		b.add(fmt.Sprint("other", n), TimingText{At: "9:00"})
	}
	b.now = b.now.Add(time.Hour)
	for _, name := range b.store.Names() {
		b.dispatcher.step(t.Context(), name)
	}
	if len(b.started) != maxRunning {
		t.Errorf("%d runs started, want %d", len(b.started), maxRunning)
	}
}

func TestADamagedScheduleAlertsOnce(t *testing.T) {
	b := newBench(t, TimingText{Every: "1h"})
	must(t, os.WriteFile(b.store.path("job"), []byte("{"), 0o600))
	b.pass(time.Hour)
	if len(b.told) != 1 || !strings.Contains(b.told[0].Text, "job.json") {
		t.Errorf("the user heard %+v, want one alert that names the file", b.told)
	}
}

func TestALineThatACrashCutOffCostsNoOtherRun(t *testing.T) {
	b := newBench(t, TimingText{Every: "1h"})
	b.pass(time.Hour)
	history, err := os.ReadFile(b.store.historyPath("job"))
	must(t, err)
	must(t, os.WriteFile(b.store.historyPath("job"), append(history, "\n{\"number\":2,"...), 0o600))
	b.pass(time.Hour)
	b.wantRuns("done done")
}

func TestTheHistoryIsCutBack(t *testing.T) {
	b := newBench(t, TimingText{Every: "1h"})
	for range 4 {
		_, err := b.store.Update("job", func(s *Schedule) error {
			for range keptRuns / 2 {
				s.add(Run{Status: Done})
			}
			return nil
		})
		must(t, err)
	}
	if runs := b.runs(); len(runs) != keptRuns || runs[len(runs)-1].Number != 2*keptRuns {
		t.Errorf("%d runs are kept, want the newest %d", len(runs), keptRuns)
	}
}

func TestAScheduleOfVersion1Opens(t *testing.T) {
	store := NewStore("testdata/v1")
	s, err := store.Get("digest")
	must(t, err)
	runs, err := store.Runs("digest")
	must(t, err)
	if s.Cron != "0 9 * * 1-5" || s.Zone != "Europe/Berlin" || len(s.Grants) != 1 || len(runs) != 1 || runs[0].Status != Done {
		t.Errorf("it reads as %+v with the runs %+v, want the sample's timing, grant and run", s, runs)
	}
}

func TestAScheduleGoesOnAfterTheClockJumpedAheadAndBack(t *testing.T) {
	b := newBench(t, TimingText{Cron: "0 9 * * *"})
	b.pass(365 * day)
	b.pass(-365 * day)
	b.pass(time.Hour)
	b.wantRuns("missed*365 done")
}

func TestAClockThatWasBrieflyBehindRepeatsNoRun(t *testing.T) {
	b := newBench(t, TimingText{Cron: "0 12 * * *"})
	b.pass(4 * time.Hour)
	b.pass(-3 * time.Hour)
	b.pass(3 * time.Hour)
	b.wantRuns("done missed*1")
}

func TestAOneOffStaysListedForThirtyDaysInADaemonThatNeverRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, store: NewStore(config.Home(t.TempDir())), now: time.Now(), beforePrompt: func() {}, progress: Progress{Status: Done}}
		b.add("job", TimingText{At: "in 1h"})
		var scheduler Scheduler
		defer scheduler.Close()
		dispatcher := NewDispatcher(b.store, &scheduler, b, nil)
		dispatcher.Start()
		time.Sleep(30 * day)
		if len(b.store.Names()) != 1 || dispatcher.HasWork() {
			t.Errorf("after 30 days there is %q, and work is %v; want the schedule listed, and no work", b.store.Names(), dispatcher.HasWork())
		}
		time.Sleep(2 * day)
		if names := b.store.Names(); len(names) != 0 {
			t.Errorf("after 32 days there is %q, want nothing", names)
		}
	})
}

func TestAFailedDeliveryIsGivenUpAfterFourHours(t *testing.T) {
	b := newBench(t, TimingText{At: "9:00"})
	b.deliveryFailure = errors.New("down")
	b.pass(time.Hour)
	for minutes := 1; b.runs()[0].Delivery == Pending; minutes++ {
		b.pass(time.Minute)
		if isOver := b.runs()[0].Delivery == Undelivered; isOver != (minutes >= 255) {
			t.Fatalf("after %d minutes the run is %+v, want it given up after 255", minutes, b.runs()[0])
		}
	}
}

func TestLateWidensWhatIsCaughtUp(t *testing.T) {
	for _, c := range []struct {
		late, asleep time.Duration
		want         string
	}{{0, 119 * time.Minute, "done"}, {0, 121 * time.Minute, "missed*1"}, {5 * time.Hour, 4 * time.Hour, "done"}} {
		b := newBench(t, TimingText{Cron: "0 9 * * *"})
		_, err := b.store.Update("job", func(s *Schedule) error {
			s.Late = cmp.Or(Duration(c.late), s.Late)
			return nil
		})
		must(t, err)
		b.pass(time.Hour + c.asleep)
		b.wantRuns(c.want)
	}
}

func TestAPauseSkipsTheTimesOfARepeatingScheduleOnly(t *testing.T) {
	for text, want := range map[TimingText]string{{Every: "1h"}: "", {At: "in 3h"}: "done"} {
		synctest.Test(t, func(t *testing.T) {
			b := &bench{t: t, store: NewStore(config.Home(t.TempDir())), now: time.Now(), beforePrompt: func() {}, progress: Progress{Status: Done}}
			b.add("job", text)
			b.restart()
			desk := Desk{Store: b.store, Wake: func(context.Context, string, bool) error { return nil }}
			_, err := desk.Pause(t.Context(), "job")
			must(t, err)
			time.Sleep(210 * time.Minute)
			b.pass(210 * time.Minute)
			_, err = desk.Resume(t.Context(), "job", 0)
			must(t, err)
			b.pass(time.Minute)
			b.wantRuns(want)
		})
	}
}
