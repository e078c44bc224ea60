//go:build unix

package file

import (
	"os"
	"syscall"
	"testing"
)

func TestAnEditKeepsTheOwner(t *testing.T) {
	const other = 4321
	b := newBench(t)
	b.put("f", "old")
	if os.Chown(b.path("f"), other, other) != nil {
		t.Skip("only root can give a file away")
	}
	b.edit("f", "old", "new")
	b.holds("f", "new")
	info, err := os.Stat(b.path("f"))
	b.must(err)
	if got := info.Sys().(*syscall.Stat_t); got.Uid != other || got.Gid != other {
		t.Errorf("it belongs to %d:%d, want %d", got.Uid, got.Gid, other)
	}
}
