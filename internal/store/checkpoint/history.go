package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"chela/internal/system/safefile"
)

type op string

const (
	opTurn op = "turn"
	// opChanged says that a turn has a journal, and opEnded that this is complete.
	opChanged op = "changed"
	opEnded   op = "ended"
	// opUndo begins an undo. The others name one by its id.
	opUndo op = "undo"
	// opProgress says which of its turns an undo, or the redo of it, is working on.
	opProgress op = "progress"
	opFinished op = "finished"
	opGit      op = "git"
	opRedo     op = "redo"
)

// An entry is one line of the history.
type entry struct {
	V       int       `json:"v"`
	Op      op        `json:"op"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time,omitzero"`
	Session string    `json:"session,omitzero"`
	Turn    int       `json:"turn,omitzero"`
	// Late marks the part of a turn that holds what a job did after its end.
	Late  bool `json:"late,omitzero"`
	Files int  `json:"files,omitzero"`
	// Empty says that nothing came of all that a turn touched.
	Empty bool  `json:"empty,omitzero"`
	Step  *Step `json:"step,omitzero"`
	// Undone are the ids of the turns that an undo takes back, the newest first. At is an index of it.
	Undone []string `json:"undone,omitzero"`
	At     int      `json:"at,omitzero"`
	// Partly says that a redo left some files as they were.
	Partly bool `json:"partly,omitzero"`
}

// write needs no lock: each entry is appended in one piece.
func (s *Store) write(e entry) error {
	e.V = version
	line, err := json.Marshal(e)
	if err = errors.Join(err, s.fault()); err != nil {
		return err
	}
	file, err := safefile.OpenAppend(s.path("journal.jsonl"))
	if err != nil {
		return err
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

// A Past is a turn that the store knows of.
type Past struct {
	Session string
	Turn    int
	Time    time.Time
	// Files counts the files that it changed.
	Files int
	// FilesUndone and ConversationUndone say which halves are taken back now.
	FilesUndone, ConversationUndone bool

	id                   string
	format               int
	changed, ended, late bool
	partlyRedone         bool
}

type turnKey struct {
	session string
	turn    int
}

// history is the entries, folded.
type history struct {
	turns    []*Past
	byID     map[string]*Past
	byNumber map[turnKey][]*Past
	// undos are those that can still be redone, the newest last.
	undos []*undo
}

type undo struct {
	entry
	// unfinished says that it, or a redo of it, stopped at the turn Undone[At].
	unfinished bool
	// git says that the repositories were taken back too.
	git bool
	// overtaken says that another conversation has had a turn since.
	overtaken bool
	// turnsBefore is how many turns the history had when it began.
	turnsBefore int
}

func (s *Store) history() (*history, error) {
	data, err := os.ReadFile(s.path("journal.jsonl"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	h := &history{byID: map[string]*Past{}, byNumber: map[turnKey][]*Past{}}
	for line := range bytes.Lines(data) {
		// A line that a crash cut short has the next one joined to it.
		start := max(0, bytes.LastIndex(line, []byte(`{"v":`)))
		var e entry
		if json.Unmarshal(line[start:], &e) != nil {
			continue
		}
		if e.V > version {
			return nil, fmt.Errorf("%s: %w", s.dir, errNewer)
		}
		h.fold(e)
	}
	return h, nil
}

func (h *history) fold(e entry) {
	turn := h.byID[e.ID]
	switch {
	case e.Op == opTurn && turn == nil:
		h.addTurn(e)
	case e.Op == opChanged && turn != nil:
		turn.changed = true
		turn.Files = e.Files
	case e.Op == opEnded && turn != nil:
		turn.changed = !e.Empty
		turn.ended = true
		turn.Files = e.Files
	case e.Op == opUndo && e.Step != nil:
		u := &undo{entry: e, unfinished: true, turnsBefore: len(h.turns)}
		h.undos = append(h.undos, u)
		if e.V == 1 { // which wrote an undo only once it was over
			h.finish(u)
		}
	default:
		h.followUndo(e)
	}
}

func (h *history) addTurn(e entry) {
	turn := &Past{Session: e.Session, Turn: e.Turn, Time: e.Time, id: e.ID, format: e.V, late: e.Late}
	key := turnKey{e.Session, e.Turn}
	h.byID[e.ID] = turn
	h.byNumber[key] = append(h.byNumber[key], turn)
	h.turns = append(h.turns, turn)
	if e.Turn == 0 || e.Late {
		return
	}
	h.undos = slices.DeleteFunc(h.undos, func(u *undo) bool { return u.Step.Session == e.Session })
	for _, u := range h.undos {
		u.overtaken = true
	}
}

func (h *history) followUndo(e entry) {
	at := slices.IndexFunc(h.undos, func(u *undo) bool { return u.ID == e.ID })
	if at < 0 {
		return
	}
	u := h.undos[at]
	switch e.Op {
	case opProgress:
		u.unfinished = true
		u.At = e.At
	case opFinished:
		h.finish(u)
	case opGit:
		u.git = true
	case opRedo:
		h.mark(u, false)
		for _, id := range u.Undone {
			if turn := h.byID[id]; turn != nil {
				turn.partlyRedone = e.Partly
			}
		}
		h.undos = slices.Delete(h.undos, at, at+1)
	}
}

func (h *history) finish(u *undo) {
	u.unfinished = false
	u.At = len(u.Undone)
	h.mark(u, true)
}

func (h *history) mark(u *undo, undone bool) {
	for _, id := range u.Undone {
		if turn := h.byID[id]; turn != nil {
			turn.FilesUndone = undone
		}
	}
	if !u.Step.Conversation {
		return
	}
	for _, number := range u.Step.Turns {
		for _, turn := range h.byNumber[turnKey{u.Step.Session, number}] {
			turn.ConversationUndone = undone
		}
	}
}

// lastUndo is the newest undo of a session, or of any for "", that can be redone.
func (h *history) lastUndo(session string) *undo {
	for _, u := range slices.Backward(h.undos) {
		if session == "" || u.Step.Session == session {
			return u
		}
	}
	return nil
}

// isFollowed says that a turn or a call of the user's has come after an undo, in a session or in any for "".
func (h *history) isFollowed(u *undo, session string) bool {
	return slices.ContainsFunc(h.turns[u.turnsBefore:], func(turn *Past) bool {
		return (session == "" || turn.Session == session) && !turn.late && (turn.Turn > 0 || turn.changed)
	})
}

// newest is the turn that a plain undo would take back in a session, or in any for "".
func (h *history) newest(session string) *Past {
	for _, turn := range slices.Backward(h.turns) {
		if session != "" && turn.Session != session {
			continue
		}
		if turn.Turn > 0 && !turn.ConversationUndone || turn.Turn == 0 && turn.changed && !turn.FilesUndone {
			return turn
		}
	}
	return nil
}
