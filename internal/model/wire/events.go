package wire

import (
	"bufio"
	"bytes"
	"io"
	"iter"
)

// longestEvent bounds one event, and so the memory that a broken server can take.
const longestEvent = 64 << 20

// Events yields the data of each server-sent event, or each line of a stream of
// JSON lines. The bytes are valid until the next one.
func Events(stream io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(stream)
		lines.Buffer(make([]byte, 16<<10), longestEvent)
		lines.Split(splitLines())
		var event []byte
		flush := func() bool {
			data := bytes.TrimSpace(event)
			event = event[:0]
			return len(data) == 0 || yield(data, nil)
		}
		for lines.Scan() {
			line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
			data, isData := bytes.CutPrefix(line, []byte("data:"))
			switch {
			case isData && len(event) > longestEvent:
				yield(nil, bufio.ErrTooLong)
				return
			case isData:
				event = append(append(event, data...), '\n')
			case len(line) == 0 && !flush():
				return
			case len(line) > 0 && line[0] == '{' && (!flush() || !yield(line, nil)):
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(nil, err)
			return
		}
		flush()
	}
}

// splitLines is bufio.ScanLines, but does not search a long line again from its start each time that it grows.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}
