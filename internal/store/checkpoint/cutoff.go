package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"chela/internal/system/safefile"
)

// A marker keeps the snapshot from before an unsupervised call on the disk, as
// open/ID.tree, so that another process can journal the call if this one is killed.
type marker struct {
	path   string
	unlock func()
	stop   chan struct{}
}

func (s *Store) newMarker(t *Turn) (*marker, error) {
	s.mu.Lock()
	err := t.enter()
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	base := s.path("open", t.entry.ID)
	unlock, err := lockOwn(base + ".lock")
	if err != nil {
		return nil, err
	}
	m := &marker{path: base + ".tree", unlock: unlock, stop: make(chan struct{})}
	go m.showLife()
	return m, nil
}

// lockOwn takes one of a turn's locks. Other processes hold these for a moment,
// to learn whether the turn is alive, so it waits for them.
func lockOwn(path string) (unlock func(), err error) {
	unlock, err = safefile.AwaitLock(path, 20*time.Second)
	if unlock == nil && err == nil {
		return nil, errors.New("another chela is using this turn's journal")
	}
	return unlock, err
}

// showLife dates the file each second. What changed after its last date is not the call's work.
func (m *marker) showLife() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			_ = os.Chtimes(m.path, now, now) // a missed date only makes undo leave more alone
		case <-m.stop:
			return
		}
	}
}

func (m *marker) release() {
	close(m.stop)
	m.unlock()
}

func (s *Store) hasMarkers() bool {
	return len(s.openIDs(".tree")) > 0
}

// runningPath is the lock that a turn with a journal holds. A killed one leaves the file behind.
func (s *Store) runningPath(id string) string { return s.path("open", id+".running") }

func (s *Store) openIDs(suffix string) []string {
	entries, _ := os.ReadDir(s.path("open")) // no folder, nothing open
	var ids []string
	for _, e := range entries {
		if id, found := strings.CutSuffix(e.Name(), suffix); found {
			ids = append(ids, id)
		}
	}
	return ids
}

// finishKilledTurns writes down how such turns ended, before new changes mingle
// with theirs. What fails here is tried again by undo.
func (s *Store) finishKilledTurns(ctx context.Context) {
	if s.hasMarkers() {
		_ = s.locked(ctx, func(o *objects) error { return s.journalCutOffCalls(ctx, o) })
	}
	for _, id := range s.openIDs(".running") {
		unlock, _ := safefile.TryLock(s.runningPath(id))
		if unlock == nil {
			continue
		}
		s.finishKilledTurn(id)
		unlock()
	}
	if len(s.openIDs(linkingSuffix)) > 0 {
		_ = s.locked(ctx, func(*objects) error { return s.unlinkKilledUndos() })
	}
}

func (s *Store) finishKilledTurn(id string) {
	h, err := s.history()
	if err != nil || h.byID[id] != nil && h.byID[id].ended { // its own process ended it a moment ago
		return
	}
	r, err := s.loadRecord(&Past{id: id})
	if err == nil && s.completeJournal(id, r) == nil {
		_ = s.write(entry{Op: opEnded, ID: id, Files: r.files()})
	}
}

// linkingSuffix marks an undo that may hold links to files which it has yet to remove.
const linkingSuffix = ".linking"

func (b *box) linkingPath() string { return b.store.path("open", b.id+linkingSuffix) }

func (b *box) markLinking() error {
	if err := os.MkdirAll(b.store.path("open"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(b.linkingPath(), nil, 0o600)
}

// unlinkKilledUndos turns such links into copies. It needs the store's lock, which a live undo would hold.
func (s *Store) unlinkKilledUndos() error {
	var err error
	for _, id := range s.openIDs(linkingSuffix) {
		b := s.newBox(id)
		b.unshareAll()
		err = errors.Join(err, os.Remove(b.linkingPath()))
	}
	return err
}

// journalCutOffCalls finishes the work of the processes that died during an unsupervised call.
func (s *Store) journalCutOffCalls(ctx context.Context, o *objects) error {
	for _, id := range s.openIDs(".tree") {
		base := s.path("open", id)
		unlock, err := safefile.TryLock(base + ".lock")
		if unlock == nil || err != nil {
			continue
		}
		err = s.journalCutOffCall(ctx, o, id)
		if err == nil {
			err = errors.Join(os.RemoveAll(base+".extra"), os.RemoveAll(base+".tree"))
		}
		unlock()
		if err != nil {
			return fmt.Errorf("ending a turn that was cut off: %w", err)
		}
	}
	return nil
}

func (s *Store) journalCutOffCall(ctx context.Context, o *objects, id string) error {
	base := s.path("open", id)
	info, err := os.Stat(base + ".tree")
	if err != nil {
		return nil // its call has just ended
	}
	if err := o.open(); err != nil {
		return err
	}
	t := s.revive(id)
	start, _ := readTree(base+".tree", o)
	var during, later []difference
	if start == nil {
		t.note(note{Kind: noteGap, Text: "the snapshot from before a command is damaged"})
	} else {
		var roots []string
		for _, root := range start.children {
			roots = append(roots, root.name)
		}
		now, err := s.snapshot(ctx, o, nil, roots)
		if err != nil {
			return err
		}
		lastSign := info.ModTime().Add(lastSignGrace).UnixNano()
		for _, d := range withFormat1Extras(differences(start, now.top), base+".extra") {
			if d.now != nil && !d.now.Mode.IsDir() && d.now.Changed > lastSign {
				later = append(later, d)
			} else {
				during = append(during, d)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = errors.Join(t.adopt(o, during, time.Now()), t.noteUnsure(o, later, time.Now()))
	_, endErr := t.finish()
	return errors.Join(err, endErr)
}

// revive takes up the journal of a turn whose process died.
func (s *Store) revive(id string) *Turn {
	t := s.newTurn(entry{ID: id})
	t.entered = true
	_, _ = s.readNotes(id, t.ledger.add) // it may have had none yet
	for path, sp := range t.ledger.spans {
		t.paths[path] = &trackedPath{last: sp.after}
		if sp.unsettled { // so that its start stands, whatever it looks like now
			t.paths[path].touched = time.Now().Add(time.Hour)
		}
	}
	for key, name := range t.ledger.uncopiedContents() {
		t.contents[key] = &content{kept: state{Size: key.size, Content: name}, owed: true}
	}
	return t
}
