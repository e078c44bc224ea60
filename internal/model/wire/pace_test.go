package wire

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

// A timedStream has one byte arrive at each of its times.
type timedStream struct {
	arrivals []time.Time
	waits    int
}

func (s *timedStream) Read(into []byte) (int, error) {
	if len(s.arrivals) == 0 {
		return 0, io.EOF
	}
	if wait := time.Until(s.arrivals[0]); wait > 0 {
		s.waits++
		time.Sleep(wait)
	}
	s.arrivals = s.arrivals[1:]
	into[0] = 'x'
	return 1, nil
}

// The clock is synctest's, so nothing here depends on the machine's speed.
func TestOnlyAFastStreamIsGathered(t *testing.T) {
	type run struct {
		tokens int
		gap    time.Duration
	}
	for name, c := range map[string]struct {
		runs      []run
		mostWaits int
		mostLate  time.Duration
	}{
		"fast":                   {[]run{{1000, time.Millisecond}}, 100, gatherFor},
		"all at once":            {[]run{{1000, 0}}, 0, 0},
		"usual, with a fast end": {[]run{{100, 20 * time.Millisecond}, {4, time.Millisecond}}, 104, 0},
		"fast, and then usual":   {[]run{{100, time.Millisecond}, {10, 50 * time.Millisecond}}, 50, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stream := &timedStream{}
				last := time.Now()
				for _, r := range c.runs {
					for range r.tokens {
						last = last.Add(r.gap)
						stream.arrivals = append(stream.arrivals, last)
					}
				}
				sent := len(stream.arrivals)
				got, err := io.ReadAll(&pacedReader{stream: stream})
				if late := time.Since(last); err != nil || len(got) != sent || stream.waits > c.mostWaits || late > c.mostLate {
					t.Errorf("read %d of %d bytes in %d waits, and ended %v late: %v", len(got), sent, stream.waits, late, err)
				}
			})
		})
	}
}
