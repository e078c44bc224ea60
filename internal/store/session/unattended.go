package session

import (
	"os"
	"path/filepath"

	"chela/internal/system/safefile"
)

// A process that has lost its terminal, and is no daemon, listens on no socket.
// Other processes reach it through one small file beside the conversation's lock.

// A Wish is what another process wants of the one that holds a conversation.
type Wish string

// WishStop interrupts the turn, and WishRelease has it handed over at the next step.
const (
	WishStop    Wish = "stop"
	WishRelease Wish = "release"
)

func (s Store) wishPath(id string) string { return filepath.Join(s.root(), ".wishes", id) }

// TakeWishes says that this process reads the wishes for a conversation, until stop is called.
func (s Store) TakeWishes(id string) (read func() Wish, stop func(), err error) {
	path := s.wishPath(id)
	read = func() Wish {
		text, _ := os.ReadFile(path) // what cannot be read is no wish
		return Wish(text)
	}
	return read, func() { _ = os.Remove(path) }, safefile.WriteCache(path, nil)
}

// Wish leaves a wish for a conversation's holder, and reports whether that takes any.
func (s Store) Wish(id string, wish Wish) bool {
	file, err := os.OpenFile(s.wishPath(id), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = file.WriteString(string(wish))
	return err == nil
}

// IsScheduledRun is true for the turn that a schedule starts, and not for those that the user adds.
func (s *State) IsScheduledRun() bool { return s.Schedule != "" && s.LastTurn <= 1 }
