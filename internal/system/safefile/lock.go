package safefile

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Lock waits until no other process or goroutine holds path's lock.
func Lock(path string) (unlock func(), err error) {
	return acquire(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"), func(lock *flock.Flock) (bool, error) {
		return true, lock.Lock()
	})
}

// TryLock takes the lock that the file at path is. unlock is nil if another holds it.
func TryLock(path string) (unlock func(), err error) { return acquire(path, (*flock.Flock).TryLock) }

// AwaitLock is TryLock that keeps trying for a while, since IsHeld takes a lock for a moment.
func AwaitLock(path string, patience time.Duration) (unlock func(), err error) {
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		unlock, err = TryLock(path)
		if unlock != nil || err != nil || time.Since(began) >= patience {
			return unlock, err
		}
	}
}

// IsHeld reports whether another has the lock that the file at path is.
func IsHeld(path string) bool {
	unlock, err := TryLock(path)
	if unlock != nil {
		unlock()
	}
	return unlock == nil && err == nil
}

// acquire leaves no file behind once the lock is given up.
func acquire(path string, take func(*flock.Flock) (bool, error)) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	for {
		lock := flock.New(path)
		if got, err := take(lock); err != nil {
			return nil, fmt.Errorf("locking %s: %w", path, err)
		} else if !got {
			return nil, nil
		}
		if stillNamed(lock) {
			return func() {
				_ = os.Remove(path) // Windows keeps an open file; a stale one does no harm
				_ = lock.Close()
			}, nil
		}
		_ = lock.Close()
	}
}

// stillNamed is false for a file that its last holder removed while we were waiting for it.
func stillNamed(lock *flock.Flock) bool {
	held, err := lock.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(lock.Path())
	return err == nil && os.SameFile(held, named)
}
