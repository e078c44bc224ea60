package session

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"chela/internal/protocol"
	"chela/internal/system/safefile"
)

// Only held conversations, and those of a killed process, have a lock file, so
// a listing tests few.
func (s Store) lockFolder() string { return filepath.Join(s.root(), ".locks") }

func (s Store) lock(id string) (unlock func(), err error) {
	// A listing's test, or a holder that is just leaving, passes in a moment.
	unlock, err = safefile.AwaitLock(filepath.Join(s.lockFolder(), id), 100*time.Millisecond)
	if unlock != nil || err != nil {
		return unlock, err
	}
	return nil, protocol.Errorf(protocol.Locked, "conversation %s is open in another chela; add --fork to work on a copy", id)
}

// Held reports whether a process has the conversation with this whole id open.
func (s Store) Held(id string) bool {
	lock := flock.New(filepath.Join(s.lockFolder(), id), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
