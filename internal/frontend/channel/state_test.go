// Windows cannot replace a file that is being read.

//go:build unix

package channel

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// updateTogether makes many changes at once, and passes on what came of each.
func updateTogether(l *ledger, then func(id string, err error)) {
	var all sync.WaitGroup
	for i := range 50 {
		all.Go(func() {
			id := fmt.Sprint(i)
			then(id, l.update(func(s *state) { s.Received = append(s.Received, id) }))
		})
	}
	all.Wait()
}

func TestChangesThatShareAWriteAreEachOnDiskWhenTheyReturn(t *testing.T) {
	l, err := openLedger(filepath.Join(t.TempDir(), stateName))
	must(t, err)
	updateTogether(l, func(id string, err error) {
		stored, openErr := openLedger(l.path)
		if err != nil || openErr != nil || !slices.Contains(stored.state.Received, id) {
			t.Errorf("got %v and %v; want change %s in the file", err, openErr, id)
		}
	})
}

func TestChangesThatShareAFailedWriteAllFail(t *testing.T) {
	l, err := openLedger(filepath.Join(t.TempDir(), stateName))
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(l.path, "in the way"), 0o700))
	updateTogether(l, func(id string, err error) {
		if err == nil {
			t.Errorf("change %s succeeded; want an error", id)
		}
	})
	if len(l.state.Received) != 0 {
		t.Errorf("%v were kept; want all taken back", l.state.Received)
	}
}
