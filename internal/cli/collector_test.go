package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsDelayed(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	runtime.GC() // so that none is due
	delayFirstCollection()
	if got := gcPercent(); got != 200 {
		t.Fatalf("GOGC is %d before the first collection, want 200", got)
	}
	runtime.GC()
	for deadline := time.Now().Add(30 * time.Second); gcPercent() != 100; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("GOGC is %d after it, want 100", gcPercent())
		}
	}
}

func TestTheUsersOwnGOGCIsKept(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	delayFirstCollection()
	if got := gcPercent(); got != 50 {
		t.Errorf("GOGC is %d, want 50", got)
	}
}
