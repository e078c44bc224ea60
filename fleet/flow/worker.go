package flow

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"chela/fleet/batch"
	"chela/internal/protocol"
)

// The types of an activity's error. What went wrong in detail stays in the batch's folder.
const (
	transientFailure = "transient"
	brokenWorker     = "broken-worker"
)

// heartbeatInterval is also how soon a cancel reaches a running command.
const heartbeatInterval = time.Second

// A Worker runs items with the installed chela, and with the keys and settings of its own environment.
type Worker struct {
	// Program is chela's path.
	Program string
	// Slots is how many items it runs at once.
	Slots int

	// attempts counts the running items, so that stopping waits until their commands have ended.
	attempts sync.WaitGroup

	mu sync.Mutex
	// job is the batch that was read last, so that a long list is not read again for every item.
	job      batch.Job
	jobOf    batch.Folder
	jobStamp time.Time
}

// Start takes items from a queue until stop is called.
func (w *Worker) Start(temporalClient client.Client, queue string) (stop func(), err error) {
	removeLostScratch()
	polling := worker.New(temporalClient, queue, worker.Options{
		MaxConcurrentActivityExecutionSize: w.Slots,
		MaxHeartbeatThrottleInterval:       heartbeatInterval,
	})
	polling.RegisterWorkflowWithOptions(Batch, workflow.RegisterOptions{Name: WorkflowName})
	polling.RegisterActivityWithOptions(w.listPage, activity.RegisterOptions{Name: pageActivity})
	polling.RegisterActivityWithOptions(w.runItem, activity.RegisterOptions{Name: itemActivity})
	if err := polling.Start(); err != nil {
		return nil, err
	}
	return func() {
		polling.Stop()
		w.attempts.Wait()
	}, nil
}

func (w *Worker) jobIn(folder batch.Folder) (batch.Job, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	stamp := folder.Created()
	if w.jobOf == folder && stamp.Equal(w.jobStamp) {
		return w.job, nil
	}
	job, err := folder.Job()
	if err != nil {
		return job, temporal.NewNonRetryableApplicationError("a worker cannot read the batch's folder", brokenWorker, nil)
	}
	w.job = job
	w.jobOf = folder
	w.jobStamp = stamp
	return job, nil
}

func (w *Worker) listPage(ctx context.Context, folder batch.Folder, first int) ([]pendingItem, error) {
	defer keepAlive(ctx)()
	job, err := w.jobIn(folder)
	var pending []pendingItem
	for index := first; index < min(first+pageSize, len(job.Items)); index++ {
		if _, finished := folder.Result(index); !finished {
			pending = append(pending, pendingItem{Index: index, SpentUSD: folder.Unfinished(index).SpentUSD})
		}
	}
	return pending, err
}

// keepAlive tells Temporal that the worker lives. A cancel comes back the same way, and ends ctx.
func keepAlive(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-beating.Done():
				return
			case <-time.After(heartbeatInterval):
				activity.RecordHeartbeat(ctx)
			}
		}
	}()
	return stop
}

func (w *Worker) runItem(ctx context.Context, task ItemTask) (ItemOutcome, error) {
	w.attempts.Add(1)
	defer w.attempts.Done()
	defer keepAlive(ctx)()
	if result, finished := task.Folder.Result(task.Index); finished { // its worker was lost just after storing it
		return ItemOutcome{Status: result.Status, SpentUSD: result.SpentUSD}, nil
	}
	job, err := w.jobIn(task.Folder)
	if err != nil {
		return ItemOutcome{}, err
	}
	a := &attempt{ItemTask: task, program: w.Program, job: job, spentUSD: task.Folder.Unfinished(task.Index).SpentUSD}
	a.staged, err = task.Folder.Stage(task.Index)
	if err != nil {
		return ItemOutcome{}, temporal.NewNonRetryableApplicationError("a worker cannot write to the batch's folder", brokenWorker, nil, a.spentUSD)
	}
	defer task.Folder.Unstage(a.staged)

	ended, err := a.run(ctx)
	if err == nil && ctx.Err() == nil {
		var stored batch.Result
		stored, err = task.Folder.Commit(task.Index, a.staged, batch.Result{Result: ended, SpentUSD: a.spentUSD})
		if err == nil {
			task.Folder.ClearUnfinished(task.Index)
			return ItemOutcome{Status: stored.Status, SpentUSD: stored.SpentUSD}, nil
		}
	}
	return ItemOutcome{}, a.giveUp(ctx, err)
}

// giveUp notes why an attempt has no result, and tells Temporal whether another may help.
func (a *attempt) giveUp(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		a.note("it took longer than --timeout")
		return ctx.Err()
	}
	if ctx.Err() != nil {
		a.note(string(protocol.Interrupted))
		return ctx.Err()
	}
	a.note(err.Error())
	if errors.Is(err, errCannotRun) {
		return temporal.NewNonRetryableApplicationError("chela cannot run on a worker; results.csv says why", brokenWorker, nil, a.spentUSD)
	}
	return temporal.NewApplicationError("the attempt failed in a way that may pass", transientFailure, a.spentUSD)
}
