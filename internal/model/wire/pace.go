package wire

import (
	"io"
	"time"
)

const (
	// A read that returns sooner than leastWait found its bytes waiting. One that
	// returns within shortWait is from a model that writes faster than a screen draws.
	leastWait, shortWait = 100 * time.Microsecond, 4 * time.Millisecond
	// fastRun is how many short waits in a row make a stream fast. The few
	// events that close any answer also come close together, and must not be held up.
	fastRun = 32
	// gatherFor is one frame of a screen.
	gatherFor = 16 * time.Millisecond
)

// A pacedReader lets the tokens of a very fast model gather, and reads them
// together. Waking up for each would cost several times what decoding it does,
// on cores that a local model is using.
type pacedReader struct {
	stream     io.Reader
	shortWaits int
	// caughtUp says that the last read had to wait, so nothing more has arrived yet.
	caughtUp bool
}

func (p *pacedReader) Read(into []byte) (int, error) {
	if p.caughtUp && p.shortWaits >= fastRun {
		time.Sleep(gatherFor)
	}
	began := time.Now()
	n, err := p.stream.Read(into)
	waited := time.Since(began)
	p.caughtUp = waited >= leastWait
	if waited > shortWait {
		p.shortWaits = 0
	} else if p.caughtUp {
		p.shortWaits++
	}
	return n, err
}
