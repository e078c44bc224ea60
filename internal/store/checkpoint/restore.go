package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"chela/internal/system/workspace"
)

type direction bool

const (
	back  direction = false
	forth direction = true
)

// A move takes one path from the state that it should be in to another.
type move struct {
	path     string
	from, to *state
	// now is what is really there, and seen its Stat at that moment.
	now  *state
	seen workspace.Stat
	// source is the move at whose path the wanted content lies now.
	source *move
	// movedTo is where the file that was at path has been moved back to.
	movedTo string
	// group is set for files that are of use only together.
	group *group
	// quiet keeps the files inside a git folder from being listed one by one.
	quiet bool
	// kept is the copy of what the move displaces.
	kept *state
	// handedBack is the kept file that has been staged in place of a copy of it.
	handedBack string

	outcome outcome
}

type outcome int

const (
	pending outcome = iota
	// needless moves found the path as they would leave it.
	needless
	// left paths stay as they are, since they have changed or their content is lost.
	left
	failed
	done
)

// A group is a database with its journals, or a whole repository.
type group struct {
	name     string
	database bool
	moves    []*move
}

func movesOf(changes []change, d direction) []*move {
	moves := make([]*move, len(changes))
	for i, c := range changes {
		moves[i] = &move{path: c.path(), from: c.After, to: c.Before}
		if d == forth {
			moves[i] = &move{path: c.path(), from: c.Before, to: c.After}
		}
	}
	return moves
}

// A restorer applies moves. It takes nothing away before its own box has a copy,
// and goes by what is on the disk, so running it again finishes what it left.
type restorer struct {
	*library
	ctx    context.Context
	box    *box
	report *Report
	// by names the step for the list of displaced files.
	by string
	// resuming says that an earlier attempt may have been killed halfway through a path.
	resuming bool
	// unfinished says that something failed which may work the next time.
	unfinished bool
	// began is when the turn did.
	began time.Time
	// overwritten are the inodes that this turn's moves have rewritten in place.
	overwritten map[uint64]bool
	files       *workspace.Workspace
}

func (s *Store) newRestorer(ctx context.Context, l *library, report *Report, by string) *restorer {
	return &restorer{
		library: l, ctx: ctx, box: s.newBox(newID(time.Now()) + undoSuffix), report: report, by: by,
		files: workspace.New(s.places, s.env),
	}
}

// restore takes one turn back, or forth again.
func (r *restorer) restore(turn *record, d direction) {
	if d == back {
		r.tellOfOthers(turn)
	}
	moves := movesOf(turn.Changes, d)
	groupDatabases(moves, r.store.show)
	var repositories []*group
	for _, repo := range turn.Whole {
		g := r.repositoryGroup(repo, d)
		repositories = append(repositories, g)
		moves = append(moves, g.moves...)
	}
	r.apply(moves)
	for _, g := range repositories {
		r.listRepository(g)
	}
}

// tellOfOthers names what undo leaves, and puts the earlier versions within reach of recover.
func (r *restorer) tellOfOthers(turn *record) {
	report := r.report
	for _, path := range turn.Foreign {
		if turn.changes(path) {
			report.Partly = append(report.Partly, r.store.show(string(path)))
		} else {
			report.Kept = append(report.Kept, r.store.show(string(path)))
		}
	}
	for _, path := range turn.unsure {
		report.Unsure = append(report.Unsure, r.store.show(string(path)))
	}
	for _, path := range turn.guessed {
		report.Guessed = append(report.Guessed, r.store.show(string(path)))
	}
	for _, gap := range turn.gaps {
		report.problem("a change that undo does not cover", gap)
	}
	report.Lasting = append(report.Lasting, turn.lasting...)
	for _, c := range turn.setAside {
		r.offer(c.path(), c.Before)
	}
}

// offer lists for recover a version that undo cannot put back in its place.
func (r *restorer) offer(path string, s *state) {
	if s.isFile() && s.hasCopy() {
		r.box.add(note{Kind: noteDisplaced, Path: rawPath(path), State: s, Text: "left by " + r.by})
	}
}

func (r *restorer) apply(moves []*move) {
	slices.SortFunc(moves, func(a, b *move) int { return cmp.Compare(a.path, b.path) })
	r.overwritten = map[uint64]bool{}
	defer r.closeFolders()
	for _, m := range moves {
		r.examine(m)
	}
	r.checkGroups(moves)
	r.findContent(moves)
	moves = slices.DeleteFunc(slices.Clone(moves), func(m *move) bool { return m.outcome != pending })

	r.moveBack(moves)
	r.keepDisplaced(moves)
	r.clearObstacles(moves)
	r.makeAll(moves)
	// Where an original could not return, what the turn made of it stays.
	if !slices.ContainsFunc(moves, func(m *move) bool { return m.outcome == failed && m.to != nil }) || !r.unfinished {
		r.removeAll(moves, func(m *move) bool { return m.to == nil })
	}
	r.setFolderModes(moves)
	r.relink(moves)
	for _, m := range moves {
		r.conclude(m)
	}
	_ = os.Remove(r.box.linkingPath()) // most have none
}

// examine decides whether a move is still wanted, from what is at its path now.
func (r *restorer) examine(m *move) {
	if r.resuming {
		_ = within(m.path, func(root *os.Root, _ string) error { return root.Remove(asideName(m.path)) })
	}
	m.seen, _ = statOf(m.path) // look fails in the same way
	now, err := r.look(m.path, m.from, m.to)
	if err != nil {
		r.fail(m, err)
		return
	}
	m.now = now
	switch {
	case r.isAlreadyThere(m):
		m.outcome = needless
	case same(now, m.from):
	case r.resuming && (now == nil || now.isDir() && m.to.isDir() || m.inPlace()):
		// These are the states in which a kill can leave a path.
	default:
		m.outcome = left
		r.offer(m.path, m.to)
		if m.group == nil && !m.quiet {
			r.report.Kept = append(r.report.Kept, r.store.show(m.path))
		}
	}
	if now.isDir() && now.Mode&0o700 != 0o700 {
		r.openFolder(m.path, now.Mode) // so that what is in it can be seen
	}
}

func (r *restorer) isAlreadyThere(m *move) bool {
	if !same(m.now, m.to) {
		return false
	}
	if !same(m.now, m.from) || !m.now.isFile() {
		return true
	}
	// Size and date do not tell the two sides apart, or only the hard links differ.
	return r.resuming && m.now.Inode != m.from.Inode && !sameContent(m.from, m.to)
}

// onlyMetadata says that the right bytes are there already.
func (m *move) onlyMetadata() bool {
	unlinks := m.from.isFile() && m.to.isFile() && m.from.Inode != m.to.Inode && (m.from.Linked || m.to.Linked)
	return m.now.isFile() && !m.now.isLink() && sameContent(m.from, m.to) && !unlinks
}

// inPlace says that the change went through to the file's other names, and so must its undoing.
func (m *move) inPlace() bool {
	return m.now.isFile() && m.now.Linked && m.from.isFile() && m.to.isFile() && m.to.Linked && m.from.Inode == m.to.Inode
}

// checkGroups leaves a whole group alone if one of its files cannot be taken back.
func (r *restorer) checkGroups(moves []*move) {
	for _, m := range moves {
		g := m.group
		if g == nil || g.moves[0] != m || !slices.ContainsFunc(g.moves, func(m *move) bool { return m.outcome != needless }) {
			continue
		}
		changed := slices.ContainsFunc(g.moves, func(m *move) bool { return m.outcome == left || m.outcome == failed })
		if g.database {
			r.checkDatabase(g, changed)
		} else if changed || gainedFiles(g) {
			r.leaveGroup(g, "the repository has changed since")
		}
	}
}

func (r *restorer) leaveGroup(g *group, reason string) {
	r.report.problem(g.name, reason)
	for _, m := range g.moves {
		if m.outcome == pending && g.database {
			r.offer(m.path, m.to)
		}
		m.outcome = left
	}
}

// gainedFiles says that a folder which the group would remove holds more than the group knows of.
func gainedFiles(g *group) bool {
	known := map[string]bool{}
	for _, m := range g.moves {
		known[m.path] = true
	}
	return slices.ContainsFunc(g.moves, func(m *move) bool {
		if !m.now.isDir() || m.to != nil {
			return false
		}
		entries, _ := os.ReadDir(m.path) // removing it fails too
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !known[filepath.Join(m.path, e.Name())] })
	})
}

// findContent finds the bytes for each move: at another path, if the turn only moved them, or in a copy.
func (r *restorer) findContent(moves []*move) {
	holders := map[string]*move{}
	for _, m := range moves {
		if m.from == nil || m.from.Content == "" {
			continue
		}
		if other := holders[m.from.Content]; other == nil || !other.holdsItsContent() {
			holders[m.from.Content] = m
		}
	}
	lost := false
	for _, m := range moves {
		if m.outcome != pending || m.to == nil || m.to.isDir() && !m.to.Shut || m.onlyMetadata() {
			continue
		}
		holder := holders[m.to.Content]
		if holder != nil && holder != m && holder.holdsItsContent() {
			m.source = holder
		}
		if m.source != nil || !m.to.Shut && r.find(m.to) != nil {
			continue
		}
		reason := errNoCopy.Error()
		if holder != nil && holder != m {
			reason = "it was moved to " + r.store.show(holder.path) + ", and has changed since"
		} else {
			lost = true
		}
		m.outcome = left
		if m.group != nil {
			r.leaveGroup(m.group, reason)
		} else {
			r.report.problem(r.store.show(m.path), reason)
		}
	}
	if lost {
		r.spareNewFiles(moves)
	}
}

func (m *move) holdsItsContent() bool { return m.outcome == pending && same(m.now, m.from) }

// spareNewFiles leaves what a turn made, since it may be all that is left of something lost.
func (r *restorer) spareNewFiles(moves []*move) {
	isSource := map[*move]bool{}
	for _, m := range moves {
		if m.outcome == pending {
			isSource[m.source] = true
		}
	}
	for _, m := range moves {
		if m.outcome == pending && m.to == nil && m.from.isFile() && !isSource[m] {
			m.outcome = left
			if !m.quiet {
				r.report.Spared = append(r.report.Spared, r.store.show(m.path))
			}
		}
	}
}

// fail reports a move that went wrong, and takes its database along.
func (r *restorer) fail(m *move, err error) {
	m.outcome = failed
	r.report.problem(r.store.show(m.path), causeOf(err).Error())
	if r.mayPass(err) {
		r.unfinished = true
	} else {
		r.offer(m.path, m.to)
	}
	if m.group != nil && m.group.database {
		for _, other := range m.group.moves {
			if other.outcome == pending {
				other.outcome = failed
			}
		}
	}
}

// mayPass says that another attempt could work. Unless the disk is full, a second failure is final.
func (r *restorer) mayPass(err error) bool {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG), r.ctx.Err() != nil:
		return true
	case errors.Is(err, errNoCopy), errors.Is(err, errDamaged), errors.Is(err, errIrregular), errors.Is(err, errInTheWay):
		return false
	case absent(err), errors.Is(err, fs.ErrExist): // something else stands where its folder was
		return false
	}
	return !r.resuming
}

// conclude lists a move that was made, and drops the link that was kept for one that was not.
func (r *restorer) conclude(m *move) {
	if m.outcome != done {
		r.dropSharedCopy(m)
		return
	}
	if m.quiet || !m.from.isFile() && !m.to.isFile() && (m.from == nil || m.to == nil) {
		return
	}
	r.report.listFile(r.store.show(m.path), m.to == nil)
}
