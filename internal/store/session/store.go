package session

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

const (
	extension = ".jsonl"
	// agentsSuffix sets the folders of sub-agents' logs apart, so that "the newest
	// conversation here" needs no file opened.
	agentsSuffix = ".agents"
	visitorFile  = ".visitor"
)

// A Store is all the conversations of one home.
type Store struct{ home config.Home }

// NewStore touches no file.
func NewStore(home config.Home) Store { return Store{home} }

func (s Store) root() string { return s.home.Path("sessions") }

func (s Store) folder(workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return filepath.Join(s.root(), hex.EncodeToString(sum[:8]))
}

func (s Store) pathFor(h protocol.Header) string {
	folder := s.folder(h.Workspace)
	if h.Agent != "" {
		folder += agentsSuffix
	}
	return filepath.Join(folder, h.ID+extension)
}

func idOf(path string) string { return strings.TrimSuffix(filepath.Base(path), extension) }

func newID() string { return strings.ToLower(rand.Text()[:10]) }

// New holds a fresh conversation and gives it an id. It leaves no file until the first Append.
func (s Store) New(h protocol.Header) (*Log, error) {
	l := Unsaved(h)
	unlock, err := s.lock(l.state.ID)
	if err != nil {
		return nil, err
	}
	l.path, l.unlock = s.pathFor(l.state.Header), unlock
	return l, nil
}

// Unsaved is a conversation that never reaches the disk, for a single tool call. It cannot be rewound.
func Unsaved(h protocol.Header) *Log {
	h.ID = newID()
	l := &Log{unlock: func() {}}
	summarize(&l.state.Summary, &protocol.Event{Type: protocol.EventSession, Session: &h, Time: time.Now().UTC()})
	return l
}

// Open holds a saved conversation, and mends what a crash left. It fails with
// protocol.Locked while another holds it.
func (s Store) Open(id string) (*Log, error) {
	path, err := s.Path(id)
	if err != nil {
		return nil, err
	}
	unlock, err := s.lock(idOf(path))
	if err != nil {
		return nil, err
	}
	l := &Log{path: path, unlock: unlock}
	if l.file, err = safefile.OpenAppend(path); err == nil {
		err = l.recover()
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Read folds a conversation without holding or changing it.
func (s Store) Read(id string) (State, error) {
	f, o, err := s.outline(id)
	if err != nil {
		return State{}, err
	}
	defer f.Close()
	state, err := o.fold(f)
	if s.Held(state.ID) {
		state.Status = protocol.Active
	}
	return state, err
}

func (s Store) outline(id string) (*os.File, *outline, error) {
	path, err := s.Path(id)
	if err != nil {
		return nil, nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	o, err := readOutline(f)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return f, o, nil
}

// Path finds the log with an id, or with a unique start of one.
func (s Store) Path(id string) (string, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	var found []string
	if id != "" && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789") == "" {
		folders := s.folders()
		for _, folder := range folders {
			if path := filepath.Join(folder, id+extension); saved(path) {
				return path, nil
			}
		}
		for _, folder := range folders {
			for _, name := range logNames(folder) {
				if strings.HasPrefix(name, id) {
					found = append(found, filepath.Join(folder, name))
				}
			}
		}
	}
	switch len(found) {
	case 0:
		return "", protocol.Errorf(protocol.NotFound, "no conversation %q; `chela sessions` lists them", id)
	case 1:
		return found[0], nil
	}
	return "", protocol.Errorf(protocol.Invalid, "%d conversations start with %q; give more of the id", len(found), id)
}

func saved(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// Newest returns the id of the workspace's most recently used conversation.
func (s Store) Newest(workspace string) (string, error) {
	files := filesIn(s.folder(workspace))
	slices.SortFunc(files, func(a, b File) int { return b.Modified.Compare(a.Modified) })
	var newest File
	// A command alone, such as /list_dir, leaves a log without a turn. It is taken only if there is no other.
	if i := slices.IndexFunc(files, File.hasUsersTurn); i >= 0 {
		newest = files[i]
	} else if len(files) > 0 {
		newest = files[0]
	}
	visitor := filepath.Join(s.folder(workspace), visitorFile)
	if info, err := os.Stat(visitor); err == nil && info.ModTime().After(newest.Modified) {
		id, _ := safefile.ReadText(visitor)
		if _, err := s.Path(id); err == nil {
			return id, nil
		}
	}
	if newest.ID == "" {
		return "", s.nothingToContinue(workspace)
	}
	return newest.ID, nil
}

func (s Store) nothingToContinue(workspace string) error {
	if other, found := s.Stranded(); found {
		return protocol.Errorf(protocol.NotFound, "no conversation to continue in %s. If this folder was %s, `chela -r %s` goes on with %q",
			workspace, other.Workspace, other.ID, other.Title)
	}
	return protocol.Errorf(protocol.NotFound, "no conversation to continue in %s", workspace)
}

// Stranded is the newest conversation whose folder is gone. That folder may have been renamed.
func (s Store) Stranded() (summary protocol.Summary, found bool) {
	for _, other := range s.List("") {
		_, err := os.Stat(other.Workspace)
		if errors.Is(err, fs.ErrNotExist) && other.Turns > 0 {
			return other, true
		}
	}
	return summary, false
}

// hasUsersTurn is false for a schedule's run too, which --continue must not mistake for the user's own work.
func (f File) hasUsersTurn() bool {
	file, err := os.Open(f.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	for l, text := range lines(file, 0, &err) {
		if l.kind == protocol.EventSession && bytes.Contains(text, []byte(`"schedule":"`)) {
			return false
		}
		if l.turn > 0 {
			return true
		}
	}
	return err != nil // opening it will say what is wrong
}

// Visit makes a conversation that began elsewhere the newest of a workspace.
func (s Store) Visit(workspace, id string) error {
	return safefile.WriteCache(filepath.Join(s.folder(workspace), visitorFile), []byte(id))
}

// A Stored event knows where the next one starts.
type Stored struct {
	protocol.Event
	End int64
}

// Events yields a conversation's events from a byte offset on, those taken back
// too, and passes over damaged lines.
func (s Store) Events(id string, offset int64) iter.Seq2[Stored, error] {
	path, err := s.Path(id)
	if err != nil {
		return func(yield func(Stored, error) bool) { yield(Stored{}, err) }
	}
	return File{Path: path}.Events(offset)
}

// Events is Store.Events for a log that is already found.
func (f File) Events(offset int64) iter.Seq2[Stored, error] {
	return readEvents(f.Path, offset, math.MaxInt64, 0)
}

func readEvents(path string, from, to, after int64) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			yield(Stored{}, err)
			return
		}
		defer f.Close()
		for l, text := range lines(io.NewSectionReader(f, from, to-from), from, &err) {
			if l.seq <= after {
				continue
			}
			if e, err := Decode(text); err == nil && !yield(Stored{e, l.end}, nil) {
				return
			}
		}
		if err != nil {
			yield(Stored{}, fmt.Errorf("%s: %w", path, err))
		}
	}
}

// Standing returns a conversation's events without the turns that were taken back.
func (s Store) Standing(id string) ([]protocol.Event, error) {
	f, o, err := s.outline(id)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var events []protocol.Event
	for i, e := range decodeAll(f, o.lines) {
		switch e.Type {
		case protocol.EventRewind, protocol.EventQueued, protocol.EventWithdrawn:
			// These only say which other events count.
		default:
			if e.Seq != 0 && o.stands(o.lines[i]) {
				events = append(events, e)
			}
		}
	}
	if len(events) == 0 || events[0].Session == nil {
		return nil, fmt.Errorf("%s does not start as a conversation does", f.Name())
	}
	return events, nil
}

// Resolve returns the whole id that starts with id.
func (s Store) Resolve(id string) (string, error) {
	path, err := s.Path(id)
	if err != nil {
		return "", err
	}
	return idOf(path), nil
}
