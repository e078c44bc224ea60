package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"chela/internal/system/safefile"
)

// A Turn journals the changes of one turn. It is safe for concurrent use, so
// sub-agents share their parent's.
type Turn struct {
	store *Store
	// entry is its line in the history, and entered says that the line is written.
	entry   entry
	entered bool
	ended   bool
	// unlock gives up the lock that tells other processes that the turn runs.
	unlock func()

	box    *box
	ledger *ledger
	// paths are all that the turn has touched, and unsettled those that may still be changing.
	paths, unsettled map[string]*trackedPath
	contents         map[fileKey]*content
	twins            twinIndex
	// spare is what is left for copies that only /diff needs.
	spare int64

	permission sync.Once
	refusal    error
	gap        sync.Once
}

// Begin touches no file. A call that the user makes outside a turn is wrapped in one too, with number 0.
func (s *Store) Begin(session string, turn int) *Turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLateTurn()
	s.session = session
	return s.begin(entry{Session: session, Turn: turn})
}

// ID is what Undone knows it by.
func (t *Turn) ID() string { return t.entry.ID }

func (s *Store) begin(e entry) *Turn {
	e.Op = opTurn
	e.Time = time.Now().UTC()
	e.ID = newID(e.Time)
	t := s.newTurn(e)
	s.running = append(s.running, t)
	return t
}

func (s *Store) newTurn(e entry) *Turn {
	return &Turn{
		store: s, entry: e, box: s.newBox(e.ID), ledger: newLedger(), spare: s.limits.spare,
		paths: map[string]*trackedPath{}, unsettled: map[string]*trackedPath{}, contents: map[fileKey]*content{},
	}
}

// current returns the turn that a command's change belongs to. What a job does
// between turns goes into a late part of the newest turn that is not undone.
func (s *Store) current() *Turn {
	if len(s.running) > 0 {
		return s.running[len(s.running)-1]
	}
	late := entry{Session: s.session, Late: true}
	if h, err := s.history(); err == nil {
		if newest := h.newest(late.Session); newest != nil {
			late.Turn = newest.Turn
		}
	}
	return s.begin(late)
}

func (s *Store) endLateTurn() {
	for _, t := range slices.Clone(s.running) {
		if t.entry.Late {
			_, _ = t.finish() // a journal that lacks its end is completed when it is read
		}
	}
}

// catchUp brings the journals up to date with what jobs have done, and lets go of them.
func (s *Store) catchUp(ctx context.Context) {
	s.lookAfterJobs(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLateTurn()
	for _, t := range slices.Clone(s.lingering) {
		t.settle(func(string, *trackedPath) bool { return true })
	}
}

func (t *Turn) note(n note) {
	t.ledger.add(n)
	t.box.add(n)
}

func (t *Turn) enter() error {
	if t.entered {
		return nil
	}
	err := t.store.write(t.entry)
	t.entered = err == nil
	return err
}

// open makes the turn known as one with a journal, before that holds anything.
func (t *Turn) open() error {
	if t.unlock != nil {
		return nil
	}
	if err := t.enter(); err != nil {
		return err
	}
	unlock, err := lockOwn(t.store.runningPath(t.entry.ID))
	if err != nil {
		return err
	}
	err = os.MkdirAll(t.box.path(""), 0o700)
	if err == nil {
		err = t.store.write(entry{Op: opChanged, ID: t.entry.ID})
	}
	if err != nil {
		unlock()
		return err
	}
	t.unlock = unlock
	return nil
}

// A Call says what a tool call is about to do, as far as the sandbox does not report it.
type Call struct {
	// Writes and Deletes are resolved paths. A deleted folder stands for all in it.
	Writes, Deletes []string
	// Unsupervised is set if it runs a program whose changes no supervisor reports.
	// They are then found by a snapshot before the call and another after it.
	Unsupervised bool
	// Unasked is set if nobody has agreed to that program, so the snapshot must hold every file.
	Unasked bool
	// Lasting, if the call can have effects that undo cannot reach, names it for the user.
	Lasting string
}

// Protect returns once the call's changes can be undone, or the user has agreed
// to do without. After an error the call must not run. done follows the call and its hooks.
func (t *Turn) Protect(ctx context.Context, call Call) (done func(), err error) {
	s := t.store
	s.firstChange.Do(func() { s.finishKilledTurns(ctx) })
	by := s.NewRecorder()
	settle := func() { by.Settle(nil) }
	if err := t.excuse(t.prepare(by, call)); err != nil {
		settle()
		return nil, err
	}
	if !call.Unsupervised {
		return settle, nil
	}
	stop, err := t.watch(ctx, call.Unasked)
	if ctx.Err() == nil {
		err = t.excuse(err)
	}
	if err != nil {
		settle()
		stop(false)
		return nil, err
	}
	return func() {
		settle()
		stop(true)
	}, nil
}

func (t *Turn) prepare(by *Recorder, call Call) error {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	t.takeOverHeldFiles()
	if call.Lasting == "" && len(call.Writes)+len(call.Deletes) == 0 {
		return nil
	}
	err := t.open()
	if call.Lasting != "" {
		t.note(note{Kind: noteLasting, Text: call.Lasting})
	}
	for _, path := range call.Writes {
		if err == nil {
			err = t.aboutToWrite(by, path)
		}
	}
	for _, path := range call.Deletes {
		if err == nil {
			err = t.aboutToDelete(by, path)
		}
	}
	if err != nil {
		return err
	}
	return t.box.flush()
}

// excuse asks the user about a change that could not be kept. It is nil if the change may go ahead.
func (t *Turn) excuse(why error) error {
	if why == nil {
		return nil
	}
	t.permission.Do(func() {
		t.refusal = t.store.Permit(fmt.Errorf("this change could not be undone: %w", why))
	})
	if t.refusal == nil {
		t.noteGap(why)
	}
	return t.refusal
}

func (t *Turn) noteGap(why error) {
	t.gap.Do(func() {
		t.store.mu.Lock()
		defer t.store.mu.Unlock()
		t.note(note{Kind: noteGap, Text: why.Error()}) // End tries once more to write it
	})
}

// A Summary is what a turn did to the files.
type Summary struct {
	Changed []string
	// HeldBytes is the size of the deleted files that undo keeps, if the user would miss that space.
	HeldBytes int64
}

const noticeableSpace = 64 << 20

// End completes the turn's journal. An error means that undo may not cover the turn.
func (t *Turn) End() (Summary, error) {
	s := t.store
	s.lookAfterJobs(context.Background())
	s.mu.Lock()
	r, err := t.finish()
	kept := t.box.keptBytes
	s.mu.Unlock()
	if err != nil {
		return Summary{}, fmt.Errorf("saving the turn's changes for undo: %w", err)
	}
	if r == nil {
		return Summary{}, nil
	}
	var summary Summary
	for _, c := range r.Changes {
		if c.isFile() {
			summary.Changed = append(summary.Changed, s.show(c.path()))
		}
	}
	if deleted := r.deletedBytes(); deleted >= noticeableSpace {
		summary.HeldBytes = deleted
	}
	ctx := context.Background()
	return summary, errors.Join(s.tidyIfDue(ctx, t.entry.Turn, kept), s.autoCommit(ctx, "Change", summary.Changed))
}

// finish returns nil for a turn without a journal, or one that has ended before.
func (t *Turn) finish() (*record, error) {
	if t.ended {
		return nil, nil
	}
	s := t.store
	t.ended = true
	s.running = slices.DeleteFunc(s.running, func(other *Turn) bool { return other == t })
	if len(t.unsettled) > 0 {
		s.lingering = append(s.lingering, t)
	}
	if t.unlock == nil && len(t.box.unwritten) == 0 {
		return nil, t.enter()
	}
	if err := t.open(); err != nil {
		return nil, err
	}
	defer t.unlock() // only once its end is written, or another process would take it for killed
	defer t.box.close()
	r := s.recordOf(t.ledger, time.Now())
	for _, n := range s.sumUpRepositories(r, t.box) {
		t.note(n)
	}
	empty := r.isEmpty() && len(t.unsettled) == 0
	if empty {
		t.box.close()
		if err := s.write(entry{Op: opEnded, ID: t.entry.ID, Empty: true}); err != nil {
			return nil, err
		}
		return nil, os.RemoveAll(t.box.path(""))
	}
	t.dropNeedlessCopies(r)
	if err := t.box.sync(); err != nil {
		return nil, err
	}
	return r, s.write(entry{Op: opEnded, ID: t.entry.ID, Files: r.files()})
}

// isRunning holds for a turn that some process has not ended yet.
func (s *Store) isRunning(id string) bool {
	path := s.runningPath(id)
	if _, err := os.Lstat(path); err != nil {
		return false
	}
	return safefile.IsHeld(path)
}
