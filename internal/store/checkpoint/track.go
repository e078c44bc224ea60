package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"chela/internal/system/workspace"
)

// A threat is what a change is about to do to a file's content.
type threat int

const (
	harmless threat = iota
	// unlinked content loses its name but stays as it is, so a link can keep it.
	unlinked
	overwritten
)

// A trackedPath is a path that a turn has touched.
type trackedPath struct {
	// by is who is changing it, or nil once it has settled.
	by *Recorder
	// through is the name by which it is being changed: its own, or a hard link's.
	through string
	// seen and last are how it was found most recently.
	seen    workspace.Stat
	last    *state
	touched time.Time
	// named marks a file tool's target, which is always worth a copy for /diff.
	named bool
	// guessed marks a change that a snapshot found, which does not show who made it.
	guessed bool
	// opened is the inode that a command has opened for writing, if that is the last thing it did here.
	opened uint64
}

// A content is the bytes of one file, under whatever name, until they are overwritten.
type content struct {
	// kept has the content's name and, once they exist, its hash and its copy.
	kept state
	// owed says that undo will need it.
	owed bool
	// shared says that the copy is a link to a file that may still be in the workspace.
	shared bool
}

// describe gives a file's state the name of its content.
func (t *Turn) describe(st workspace.Stat) (*state, *content) {
	s := stateOf(st)
	if !s.isFile() {
		return s, nil
	}
	c := t.contents[s.key()]
	if c == nil || s.Inode == 0 { // without inodes, two files may share a key
		c = &content{kept: *s}
		c.kept.Content = newName()
		t.contents[s.key()] = c
	}
	s.Content = c.kept.Content
	s.Hash = c.kept.Hash
	return s, c
}

// touch journals a path that is about to change, and keeps what undo would otherwise lose.
func (t *Turn) touch(by *Recorder, path string, danger threat) (workspace.Stat, error) {
	opens := danger == overwritten
	if t.store.release(path, t) {
		danger = overwritten // a job has it open, and writes to it unannounced
	}
	st, err := statOf(path)
	if err != nil {
		return st, t.cannotKeep(path, err)
	}
	tracked := t.paths[path]
	switch {
	case tracked == nil || tracked.by == nil && t.changedByOthers(path, tracked, st):
		before, c := t.describe(st)
		if c != nil {
			c.owed = true
		}
		tracked = &trackedPath{seen: st, last: before}
		t.paths[path] = tracked
		t.note(note{Kind: noteBefore, Path: rawPath(path), State: before})
	case tracked.by == nil:
		t.note(note{Kind: noteAgain, Path: rawPath(path)})
	}
	tracked.by = by
	tracked.through = path
	tracked.opened = 0
	if opens {
		tracked.opened = st.Inode
	}
	tracked.touched = time.Now()
	t.unsettled[path] = tracked
	return st, t.cannotKeep(path, t.secure(path, st, danger))
}

func (t *Turn) cannotKeep(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("no copy of %s could be kept: %w", t.store.show(path), causeOf(err))
}

// causeOf drops the path from an error, since that is often one of the store's own.
func causeOf(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

// changedByOthers says that a settled path is not as the agent left it.
func (t *Turn) changedByOthers(path string, tracked *trackedPath, st workspace.Stat) bool {
	if st == tracked.seen {
		return false
	}
	last := t.ledger.withCopy(tracked.last)
	now, err := look(path, last)
	if err == nil && same(now, last) {
		return false
	}
	if now != nil && last != nil && now.Hash != last.Hash {
		delete(t.contents, now.key()) // it may have been rewritten with its old size and date
	}
	return true
}

// secure makes sure that content which undo needs outlives the coming change.
func (t *Turn) secure(path string, st workspace.Stat, danger threat) error {
	s := stateOf(st)
	if !s.isFile() || t.contents[s.key()] == nil {
		return nil
	}
	c := t.contents[s.key()]
	if c.shared && danger == overwritten {
		if err := t.box.unshare(&c.kept); err != nil {
			return err
		}
		c.shared = false
	}
	if c.owed && !c.kept.hasCopy() && (danger != harmless || s.isSpecial()) {
		c.kept.Linked = s.Linked
		if err := t.keep(path, c, danger == unlinked); err != nil {
			return err
		}
	}
	// A new file may get this inode, size and date, unless a kept link holds on to the inode.
	if danger != harmless && !c.shared {
		delete(t.contents, s.key())
	}
	return nil
}

func (t *Turn) keep(path string, c *content, doomed bool) error {
	shared, err := t.box.keep(path, &c.kept, doomed)
	if err != nil {
		return err
	}
	c.shared = shared
	t.noteCopy(c)
	return nil
}

func (t *Turn) noteCopy(c *content) {
	t.note(note{Kind: noteCopy, State: &state{Content: c.kept.Content, Hash: c.kept.Hash, Copy: c.kept.Copy}})
}

// aboutToWrite covers a file tool's target, and the folders that writing it would make.
func (t *Turn) aboutToWrite(by *Recorder, path string) error {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if st, err := statOf(dir); err != nil || stateOf(st) != nil {
			break
		}
		if _, err := t.touch(by, dir, harmless); err != nil {
			return err
		}
	}
	if err := t.touchWithTwins(by, path, overwritten); err != nil {
		return err
	}
	t.paths[path].named = true
	t.paths[path].opened = 0 // a file tool replaces the file
	return nil
}

func (t *Turn) aboutToDelete(by *Recorder, path string) error {
	err := t.touchWithTwins(by, path, unlinked)
	walk(path, func(below string, _ workspace.Stat) bool {
		if err == nil {
			err = t.touchWithTwins(by, below, unlinked)
		}
		return err == nil
	})
	return err
}

// aboutToMove copies nothing: the content's name leads undo to its new place.
func (t *Turn) aboutToMove(by *Recorder, from, to string) error {
	var err error
	both := func(path string, _ workspace.Stat) bool {
		for _, name := range []string{path, to + path[len(from):]} {
			if err == nil {
				_, err = t.touch(by, name, harmless)
			}
		}
		return err == nil
	}
	both(from, workspace.Stat{})
	walk(from, both)
	return err
}

// heldLong is how long after its opening a change to a file may as well be the user's.
// The supervisor sees who opens a file, but not who writes to it afterwards.
const heldLong = 2 * time.Second

// mayBeTheUsers picks a file that changed long after it was opened, or that
// something unsupervised has replaced, as many editors do when they save.
func (p *trackedPath) mayBeTheUsers(st workspace.Stat) bool {
	return time.Unix(0, st.Changed).Sub(p.touched) > heldLong || p.opened != 0 && p.opened != st.Inode
}

// settle journals how the agent has left the paths that finished picks.
func (t *Turn) settle(finished func(path string, tracked *trackedPath) bool) {
	for path, tracked := range t.unsettled {
		if finished(path, tracked) {
			t.settlePath(path, tracked)
		}
	}
	_ = t.box.flush() // what is not written now is written with the next note, or found by looking
	if len(t.unsettled) > 0 {
		// Should chela be killed, this tells until when changes to those were the agent's.
		now := time.Now()
		_ = os.Chtimes(t.box.path("log"), now, now)
	} else if t.ended {
		t.box.close()
		t.store.lingering = slices.DeleteFunc(t.store.lingering, func(other *Turn) bool { return other == t })
	}
}

func (t *Turn) settlePath(path string, tracked *trackedPath) {
	delete(t.unsettled, path)
	st, err := statOf(path)
	if err != nil { // a command has closed its folder; it is looked at when the journal is read
		return
	}
	after := t.ledger.withCopy(tracked.last)
	// A small file is read in any case, since a clock may be too coarse to show a change.
	untouched := st == tracked.seen && st.Size > t.store.limits.small
	if !untouched {
		after = t.describeResult(path, st, tracked)
	}
	guessed := tracked.guessed || after.isFile() && tracked.mayBeTheUsers(st)
	tracked.by = nil
	tracked.seen = st
	tracked.last = after
	t.twins.add(path, st)
	t.note(note{Kind: noteAfter, Path: rawPath(path), State: after, Guessed: guessed})
}

// describeResult reads a file that the agent has left, if that is cheap or needed.
func (t *Turn) describeResult(path string, st workspace.Stat, tracked *trackedPath) *state {
	after, c := t.describe(st)
	if c == nil {
		return after
	}
	if c.shared { // its deletion failed, and gzip refuses a linked file
		t.giveUpLink(c)
		after.Linked = false
	}
	if c.kept.hasCopy() {
		return after
	}
	before := t.ledger.withCopy(t.ledger.spans[path].before)
	if after.isSpecial() || before != nil && before.Hash.kept() && before.Size == after.Size {
		after.Hash = hashOf(path, after)
	}
	const costOfAFile = 4096
	wanted := tracked.named && after.Size <= maxDiffFile || after.isSpecial() || after.Size <= min(t.store.limits.small, t.spare-costOfAFile)
	if wanted && !sameContent(before, after) && !t.store.Hidden(path) && t.keep(path, c, false) == nil {
		t.spare -= after.Size + costOfAFile
	}
	return after
}

// giveUpLink parts a kept link from a file that has stayed. Without room for a
// copy the file itself has to do, since the link would change along with it.
func (t *Turn) giveUpLink(c *content) {
	if t.box.unshare(&c.kept) == nil {
		c.shared = false
		return
	}
	kept := t.store.path("turns", c.kept.Copy.File)
	if hasOtherNames(kept) && os.Remove(kept) == nil {
		c.shared = false
		c.kept.Copy = location{}
		t.noteCopy(c)
	}
}

// release settles a path in the ended turn that still has it open, and reports whether there was one.
func (s *Store) release(path string, to *Turn) bool {
	for _, t := range s.lingering {
		if t != to && t.unsettled[path] != nil {
			t.settle(func(other string, _ *trackedPath) bool { return other == path })
			return true
		}
	}
	return false
}

// takeOverHeldFiles gives this turn what a job writes from now on to the files
// that it has open. One too large to copy for every turn stays with the earlier turn.
func (t *Turn) takeOverHeldFiles() {
	const largest = 64 << 20
	for _, earlier := range slices.Clone(t.store.lingering) {
		for path, tracked := range earlier.unsettled {
			st, err := statOf(path)
			if err == nil && st.Size <= largest && t.open() == nil {
				_, _ = t.touch(tracked.by, path, overwritten) // undo names a file that has no copy
			}
		}
	}
	_ = t.box.flush() // the next change reports a disk that is full
}
