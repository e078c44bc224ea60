package checkpoint

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// undoSuffix ends the name of a box that an undo, a redo or a recovery filled.
const undoSuffix = "-undo"

var (
	errNoCopy  = errors.New("no copy of it is kept")
	errDamaged = errors.New("its saved copy is missing or damaged")
)

// A library finds a state's bytes: in its turn's box or, for what a turn made
// and so never had to copy, in the box of the undo that took it away.
type library struct {
	store *Store
	// objects holds the content of format 1. It is nil where the store is not locked.
	objects *objects
	// displaced are the undos' copies, by the name of their content.
	displaced map[string]*state
	// dates leads from the date that an undo gave a file to the one that the journals know it by.
	dates map[sizeAndDate]int64
	// opened are the modes of the folders that a killed undo left writable.
	opened map[string]fs.FileMode
}

type sizeAndDate struct{ size, date int64 }

func (s *Store) newLibrary(o *objects) *library {
	return &library{store: s, objects: o, displaced: map[string]*state{}, dates: map[sizeAndDate]int64{}, opened: map[string]fs.FileMode{}}
}

// undoBoxes lists, oldest first, those that are newer than the box named since.
func (s *Store) undoBoxes(since string) []string {
	entries, _ := os.ReadDir(s.path("turns")) // no folder, no boxes
	var ids []string
	for _, entry := range entries {
		if id := entry.Name(); id > since && strings.HasSuffix(id, undoSuffix) {
			ids = append(ids, id)
		}
	}
	return ids
}

// stillKeeps looks for a box, or for a file in one.
func (s *Store) stillKeeps(name string) bool {
	_, err := os.Lstat(s.path("turns", name))
	return err == nil
}

// libraryFor knows what has happened to the files since the oldest of some turns.
func (s *Store) libraryFor(o *objects, turnIDs []string) *library {
	l := s.newLibrary(o)
	if len(turnIDs) == 0 {
		return l
	}
	for _, id := range s.undoBoxes(slices.Min(turnIDs)) {
		_, _ = s.readNotes(id, l.add) // content that is not found is reported as such
	}
	return l
}

func (l *library) add(n note) {
	switch {
	case n.Kind == noteClosed:
		delete(l.opened, string(n.Path))
	case n.State == nil:
	case n.Kind == noteDisplaced && n.State.Content != "":
		l.displaced[n.State.Content] = n.State
	case n.Kind == noteRedated:
		l.dates[sizeAndDate{n.State.Size, n.Date}] = n.State.Modified
	case n.Kind == noteOpened:
		l.opened[string(n.Path)] = n.State.Mode
	}
}

// look is the plain look, except that it sees through a date that an undo has set.
func (l *library) look(path string, candidates ...*state) (*state, error) {
	now, err := look(path, candidates...)
	if !now.isFile() {
		return now, err
	}
	date := now.Modified
	for range len(l.dates) + 1 {
		if slices.ContainsFunc(candidates, func(s *state) bool { return s != nil && s.Modified == date }) {
			now.Modified = date
			break
		}
		earlier, redated := l.dates[sizeAndDate{now.Size, date}]
		if !redated {
			break
		}
		date = earlier
	}
	return now, nil
}

// find returns a state with s's content that has a copy, or nil.
func (l *library) find(s *state) *state {
	for _, candidate := range []*state{s, l.displaced[s.Content]} {
		if candidate != nil && candidate.hasCopy() && (!candidate.Copy.isWholeFile() || l.store.stillKeeps(candidate.Copy.File)) {
			return candidate
		}
	}
	if s.Content == "" && s.Hash.kept() && l.objects != nil {
		return s
	}
	return nil
}

// copyTo fails if the bytes are not what their hash says.
func (l *library) copyTo(w io.Writer, s *state) error {
	kept := l.find(s)
	if kept == nil {
		return errNoCopy
	}
	if !kept.hasCopy() {
		return l.objects.copyTo(w, kept.Hash)
	}
	file, err := openCopy(l.store.path("turns", kept.Copy.File))
	if err != nil {
		return errDamaged
	}
	defer file.Close()
	if kept.Copy.isWholeFile() {
		written, err := io.Copy(w, file) // between files, the kernel clones if it can
		if err == nil && written < kept.Size {
			return errDamaged
		}
		return err
	}
	data := make([]byte, kept.Size)
	if _, err := file.ReadAt(data, kept.Copy.Offset); err != nil && len(data) > 0 || sha256.Sum256(data) != kept.Hash {
		return errDamaged
	}
	_, err = w.Write(data)
	return err
}

// openCopy also opens a kept link to a file that its owner could not read.
func openCopy(path string) (*os.File, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(path, 0o600) == nil {
		return os.Open(path)
	}
	return file, err
}

// text returns a state's bytes from a copy or, if it is still there, from the file at path.
func (l *library) text(path string, s *state) (string, error) {
	var text strings.Builder
	err := l.copyTo(&text, s)
	if !errors.Is(err, errNoCopy) {
		return text.String(), err
	}
	if now, _ := l.look(path, s); !same(now, s) {
		return "", errNoCopy
	}
	data, err := readSmall(path, s)
	return string(data), err
}

// firstDate is a file's date before any undo gave it another.
func (l *library) firstDate(size, date int64) int64 {
	for range len(l.dates) {
		earlier, redated := l.dates[sizeAndDate{size, date}]
		if !redated {
			break
		}
		date = earlier
	}
	return date
}
