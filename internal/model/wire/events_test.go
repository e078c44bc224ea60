package wire

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"chela/internal/model/llm"
)

func collect(t *testing.T, stream string, slowly bool) (all []string) {
	events := Events(strings.NewReader(stream))
	if slowly {
		events = Events(iotest.OneByteReader(strings.NewReader(stream)))
	}
	for event, err := range events {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, string(event))
	}
	return all
}

func TestEvents(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	got := collect(t, "\uFEFFdata:1\r\n\r\n: comment\n\nevent: e\ndata: 2\ndata: 3\n\n{4}\n{5}\ndata:\n\ndata: "+large, false)
	if !slices.Equal(got, []string{"1", "2\n 3", "{4}", "{5}", large}) {
		t.Errorf("%.20q", got)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add("data: {\"error\":[{\"message\":{\"detail\":1}}]}\r\n\r\n{}\n")
	f.Fuzz(func(t *testing.T, stream string) {
		events := collect(t, stream, false)
		if slow := collect(t, stream, true); !slices.Equal(events, slow) {
			t.Fatalf("%q at once, %q by the byte", events, slow)
		}
		if failure := Failure(0, nil, []byte(stream)); failure.Kind == "" {
			t.Fatalf("%q has no kind", stream)
		}
	})
}

// An endlessLine never ends, and arrives in small pieces.
type endlessLine struct{}

func (endlessLine) Read(into []byte) (int, error) {
	return copy(into, strings.Repeat("x", 4096)), nil
}

func TestAnEventWithoutEndIsRefusedAndItsLimitNamed(t *testing.T) {
	var failure error
	for _, err := range Events(endlessLine{}) {
		failure = err
	}
	if got := Unreachable(failure); got.Kind != llm.ErrInvalid || !strings.Contains(got.Message, "64 MiB") {
		t.Errorf("got %+v, want a final error that names the limit", got)
	}
}
