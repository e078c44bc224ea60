package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"
)

// What Undo, Redo and their kin fail with where there is nothing for them to do.
var (
	ErrNoUndo = errors.New("there is nothing to undo")
	ErrNoRedo = errors.New("there is nothing to redo")
	ErrNoGit  = errors.New("the last undo left nothing in git to bring back")
	// ErrNothingUndone is UndoGit's, if no undo has come since the last turn.
	ErrNothingUndone = errors.New("no turn has been undone")
)

// A Step chooses what to take back.
type Step struct {
	Session string `json:"session"`
	// Turns are turn numbers. A 0 stands for the newest call that the user made outside a turn.
	Turns []int `json:"turns"`
	Files bool  `json:"files,omitzero"`
	// Conversation is only noted here. The caller appends the rewind to the session's log.
	Conversation bool `json:"conversation,omitzero"`
}

func (s Step) equal(other Step) bool {
	return s.Session == other.Session && slices.Equal(s.Turns, other.Turns) && s.Files == other.Files && s.Conversation == other.Conversation
}

// A Follower brings the conversation in line with an undo or a redo whose files are
// done. The step counts as finished only after that, so it may be called twice for one.
type Follower func(*Report) error

// Turns lists the turns of a session, or of the workspace for "", oldest first.
func (s *Store) Turns(ctx context.Context, session string) ([]Past, error) {
	var turns []Past
	err := s.withHistory(ctx, func(_ *objects, h *history) error {
		for _, turn := range h.turns {
			if session == "" || turn.Session == session {
				turns = append(turns, *turn)
			}
		}
		return nil
	})
	return turns, err
}

// Unfinished returns the step of an undo, in a session or in any for "", that was killed or failed.
func (s *Store) Unfinished(session string) (step Step, found bool) {
	h, err := s.history()
	if err != nil { // the undo that follows says so
		return Step{}, false
	}
	if last := h.lastUndo(session); last != nil && last.unfinished && !last.overtaken {
		return *last.Step, true
	}
	return Step{}, false
}

// Newest is the step that a plain undo takes: an unfinished one, or else files and
// conversation of the newest turn that is still in a session, or in any session for "".
func (s *Store) Newest(ctx context.Context, session string) (Step, error) {
	if step, found := s.Unfinished(session); found {
		return step, nil
	}
	var step Step
	err := s.withHistory(ctx, func(_ *objects, h *history) error {
		turn := h.newest(session)
		if turn == nil {
			return ErrNoUndo
		}
		step = Step{Session: turn.Session, Turns: []int{turn.Turn}, Files: true, Conversation: turn.Turn > 0}
		return nil
	})
	return step, err
}

func (s *Store) withHistory(ctx context.Context, work func(*objects, *history) error) error {
	return s.locked(ctx, func(o *objects) error {
		if err := s.journalCutOffCalls(ctx, o); err != nil {
			return err
		}
		h, err := s.history()
		if err != nil {
			return err
		}
		return work(o, h)
	})
}

// Undo takes turns back, the newest first. A file that has changed since is kept
// and named. What the turns did to a repository is only offered; see UndoGit.
// If the report says that it is unfinished, the same step goes on from there.
func (s *Store) Undo(ctx context.Context, step Step, follow Follower) (*Report, error) {
	s.catchUp(ctx)
	report := &Report{Step: step}
	err := s.withHistory(ctx, func(o *objects, h *history) error {
		u := h.lastUndo(step.Session)
		resuming := u != nil && u.unfinished && u.Step.equal(step)
		if !resuming {
			ids, err := s.turnsToUndo(h, step, report)
			if err != nil {
				return err
			}
			u = &undo{entry: entry{Op: opUndo, ID: newName(), Time: time.Now().UTC(), Step: &step, Undone: ids}}
		}
		records, err := s.loadForRestoring(h, u.Undone, report)
		if err == nil && !resuming {
			err = s.write(u.entry)
		}
		if err != nil {
			return fmt.Errorf("nothing was undone: %w", err)
		}
		r := s.newRestorer(ctx, s.libraryFor(o, u.Undone), report, "undo")
		defer r.box.close()
		for at := u.At; at < len(records); at++ {
			if !r.restoreTurn(h, u, at, records[at], back) {
				return nil
			}
		}
		for _, turn := range records {
			report.Git = append(report.Git, r.gitOffers(turn)...)
		}
		return s.finishStep(report, follow, entry{Op: opFinished, ID: u.ID})
	})
	return s.conclude(ctx, "Undo the change to", report, err)
}

// turnsToUndo returns the ids of the step's turns that have files to take back, the newest first.
func (s *Store) turnsToUndo(h *history, step Step, report *Report) ([]string, error) {
	var turns []*Past
	for _, number := range step.Turns {
		parts := h.byNumber[turnKey{step.Session, number}]
		if number == 0 {
			parts = slices.DeleteFunc(slices.Clone(parts), func(turn *Past) bool { return !turn.changed || turn.FilesUndone })
			parts = parts[max(0, len(parts)-1):]
		}
		if len(parts) == 0 && step.Files {
			report.problem(fmt.Sprintf("the files of turn %d", number), "this conversation has no checkpoint of it")
		}
		turns = append(turns, parts...)
	}
	var ids []string
	for _, turn := range turns {
		if !turn.ended && turn.changed && s.isRunning(turn.id) {
			return nil, errors.New("that turn is still running; stop it first")
		}
		if step.Files && !turn.FilesUndone {
			ids = append(ids, turn.id)
		}
	}
	order := map[string]int{}
	for i, turn := range h.turns {
		order[turn.id] = i
	}
	slices.SortFunc(ids, func(a, b string) int { return order[b] - order[a] })
	return ids, nil
}

// loadForRestoring reads every record before one is used, so that a damaged one
// changes nothing. A turn with nothing to restore has nil.
func (s *Store) loadForRestoring(h *history, ids []string, report *Report) ([]*record, error) {
	records := make([]*record, len(ids))
	for i, id := range ids {
		r, err := s.loadIfKept(h.byID[id], report)
		if err == nil && r != nil {
			err = s.completeJournal(id, r)
		}
		if err != nil {
			return nil, err
		}
		records[i] = r
	}
	return records, nil
}

func (s *Store) loadIfKept(turn *Past, report *Report) (*record, error) {
	if turn == nil || !turn.changed {
		return nil, nil
	}
	r, err := s.loadRecord(turn)
	if errors.Is(err, fs.ErrNotExist) {
		report.problem(fmt.Sprintf("the files of turn %d", turn.Turn), "its checkpoint is no longer kept")
		return nil, nil
	}
	return r, err
}

// completeJournal writes down how a turn that was cut off ended, while the files still show it.
func (s *Store) completeJournal(id string, r *record) error {
	b := s.newBox(id)
	defer b.close()
	if len(r.missing) > 0 {
		b.unshareAll()
	}
	for _, n := range slices.Concat(r.missing, s.sumUpRepositories(r, b)) {
		b.add(n)
	}
	return b.flush()
}

// restoreTurn does one turn of an undo or a redo, and reports whether the next may follow.
func (r *restorer) restoreTurn(h *history, u *undo, at int, turn *record, d direction) bool {
	if turn == nil {
		return true
	}
	r.resuming = u.unfinished && at == u.At
	r.began = h.byID[u.Undone[at]].Time
	if err := r.store.write(entry{Op: opProgress, ID: u.ID, At: at}); err != nil {
		r.report.problem(fmt.Sprintf("the files of turn %d", h.byID[u.Undone[at]].Turn), causeOf(err).Error())
		r.unfinished = true
	} else {
		r.closeFolders()
		r.restore(turn, d)
	}
	r.report.Unfinished = r.unfinished
	return !r.unfinished
}

func (s *Store) finishStep(report *Report, follow Follower, last entry) error {
	report.sort()
	if follow != nil {
		if err := follow(report); err != nil {
			return err
		}
	}
	return s.write(last)
}

// NextRedo is the step that Redo would put back.
func (s *Store) NextRedo(session string) (Step, error) {
	h, err := s.history()
	if err != nil {
		return Step{}, err
	}
	if last := h.lastUndo(session); last != nil {
		return *last.Step, nil
	}
	return Step{}, ErrNoRedo
}

// Redo puts back the newest undo of a session, or of the workspace for "". A new
// turn in that session ends the chance; Recover then still has the files.
func (s *Store) Redo(ctx context.Context, session string, follow Follower) (*Report, error) {
	s.catchUp(ctx)
	report := &Report{Redone: true}
	err := s.withHistory(ctx, func(o *objects, h *history) error {
		u := h.lastUndo(session)
		if u == nil {
			return ErrNoRedo
		}
		report.Step = *u.Step
		records, err := s.loadForRestoring(h, u.Undone, report)
		if err != nil {
			return fmt.Errorf("nothing was redone: %w", err)
		}
		r := s.newRestorer(ctx, s.libraryFor(o, u.Undone), report, "redo")
		defer r.box.close()
		for at := min(u.At, len(records)-1); at >= 0; at-- {
			if !r.restoreTurn(h, u, at, records[at], forth) {
				return nil
			}
			if u.git {
				r.restoreRepositories(records[at], forth)
			}
		}
		return s.finishStep(report, follow, entry{Op: opRedo, ID: u.ID, Partly: report.Failed()})
	})
	return s.conclude(ctx, "Redo the change to", report, err)
}

// UndoGit brings back what the last undo offered in Report.Git.
func (s *Store) UndoGit(ctx context.Context, session string) (*Report, error) {
	report := &Report{}
	err := s.withHistory(ctx, func(o *objects, h *history) error {
		u := h.lastUndo(session)
		if u == nil || u.unfinished || h.isFollowed(u, session) {
			return ErrNothingUndone
		}
		if u.git {
			return ErrNoGit
		}
		records, err := s.loadForRestoring(h, u.Undone, &Report{})
		r := s.newRestorer(ctx, s.libraryFor(o, u.Undone), report, "undo")
		defer r.box.close()
		if !slices.ContainsFunc(records, func(turn *record) bool { return len(r.gitOffers(turn)) > 0 }) {
			return cmp.Or(err, ErrNoGit)
		}
		r.resuming = true // an attempt leaves no note, and each only adds to a repository
		for _, turn := range records {
			r.restoreRepositories(turn, back)
		}
		if r.unfinished {
			report.Unfinished = true
			return nil
		}
		return s.write(entry{Op: opGit, ID: u.ID})
	})
	if err != nil {
		return nil, err
	}
	return report, nil
}

func (s *Store) conclude(ctx context.Context, verb string, report *Report, err error) (*Report, error) {
	if err != nil {
		return nil, err
	}
	report.sort()
	if err := s.autoCommit(ctx, verb, slices.Concat(report.Restored, report.Removed)); err != nil {
		report.problem("the automatic commit", err.Error())
	}
	return report, nil
}
