package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/app/engine"
	"chela/internal/app/schedule"
	"chela/internal/app/task"
	"chela/internal/protocol"
	"chela/internal/safety/audit"
	"chela/internal/store/memory/search"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

// pruneRuns goes by the conversations, so it also works for a schedule that has been removed.
func pruneRuns(ctx context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	name, keep := strings.TrimSpace(call.Arg(0)), call.Int("keep")
	if name == "" || keep < 0 {
		return usage("give a schedule's name, and a --keep of 0 or more")
	}
	ids := prunableRuns(session.NewStore(desk.Store.Home), name, keep)
	if len(ids) == 0 {
		return plain("%s has no conversation to delete.", name)
	}
	canAsk := call.Console != nil && call.Console.Keyboard
	switch {
	case call.On("yes"):
	case !canAsk:
		return usage("this would delete %d of the conversations of %s for good; add --yes", len(ids), name)
	case !call.Confirm(fmt.Sprintf("Delete %d of the conversations of %s for good?", len(ids), name)):
		return plain("Nothing was deleted.")
	}
	return told(deleteRuns(ctx, desk.Store.Home, ids), "Deleted %d of the conversations of %s.", len(ids), name)
}

// prunableRuns lists a schedule's conversations past the newest keep, without those that the user would miss.
func prunableRuns(store session.Store, name string, keep int) (ids []string) {
	seen := 0
	for _, summary := range store.List("") {
		if !strings.EqualFold(summary.Schedule, name) {
			continue
		}
		seen++
		if seen <= keep || summary.Status == protocol.Active || !task.Of(summary).IsOver() {
			continue
		}
		state, err := store.Read(summary.ID)
		if err == nil && state.IsScheduledRun() && leftNoTrace(state.LastResult) {
			ids = append(ids, summary.ID)
		}
	}
	return ids
}

// leftNoTrace is true of a run that came to its own end, and changed no file.
func leftNoTrace(result *protocol.Result) bool {
	return result != nil && result.Status != protocol.Interrupted && result.Report != nil && len(result.Report.ChangedFiles) == 0
}

// deleteRuns rewrites the search index and the audit log once for all.
func deleteRuns(ctx context.Context, home config.Home, ids []string) error {
	store := session.NewStore(home)
	var deleted []string
	var failures []error
	for _, id := range ids {
		family, err := store.Family(id)
		if err == nil {
			err = store.Delete(id)
		}
		if err != nil {
			failures = append(failures, err)
			continue
		}
		deleted = append(deleted, family...)
	}
	return errors.Join(append(failures, search.Prune(ctx, home), audit.Forget(home, deleted...))...)
}
