package cli

import (
	"runtime"
	"runtime/debug"
)

// delayFirstCollection lets the heap grow to twice Go's usual 4 MB before the
// garbage collector first runs. A launch allocates about 4 MB, and would else
// pay for a collection that frees next to nothing.
func delayFirstCollection() {
	usual := debug.SetGCPercent(200)
	restore := func(percent int) { debug.SetGCPercent(percent) }
	if usual != 100 { // the user has set GOGC
		restore(usual)
		return
	}
	// The first collection frees this object. One without a pointer could share its block with others that live on.
	runtime.AddCleanup(new(*byte), restore, usual)
}
