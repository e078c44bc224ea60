package launcher

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestWithoutNamespacesOnlyLoopbackIsAdmitted(t *testing.T) {
	g := &guard{server: &server{}}
	for _, address := range []ip{"\xc0\x00\x02\x01", ipOf([]byte(mapped4 + "\xc0\x00\x02\x01")), ""} {
		if got := errnoOf(g.admit(-1, endpoint{address, 22})); got != unix.ENETUNREACH {
			t.Errorf("%x gives %v, want no network", address, got)
		}
	}
}
