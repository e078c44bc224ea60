package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxImport is the size of the largest file that Import reads, and maxRecord that of one JSON value in it.
	maxImport = 1 << 30
	maxRecord = 128 << 20

	chunkBytes = 16 << 10
)

var errTooLarge = errors.New("the file is larger than 1 GiB")

// A window is the part of a file that has been read, and is not yet dealt with.
// It lets reading go on at the next line when a value turns out to be torn.
type window struct {
	source io.Reader
	held   []byte
	// line is that of held's first byte. lent is how much of held Read has given out.
	line, lent int
	// err is why there is no more.
	err error
}

// fill reads more, and reports whether there may be more still.
func (w *window) fill() bool {
	if w.err == nil && len(w.held) > maxRecord {
		w.err = fmt.Errorf("line %d: one message is larger than the limit of %d MiB", w.line, maxRecord>>20)
	}
	if w.err != nil {
		return false
	}
	size := len(w.held)
	w.held = slices.Grow(w.held, chunkBytes)
	var n int
	n, w.err = w.source.Read(w.held[size : size+chunkBytes])
	w.held = w.held[:size+n]
	return true
}

// Read gives the decoder a little at a time, since what it takes past a value's end is given again.
func (w *window) Read(p []byte) (int, error) {
	for w.lent == len(w.held) {
		if !w.fill() {
			return 0, w.err
		}
	}
	n := copy(p, w.held[w.lent:min(len(w.held), 2*w.lent+1024)])
	w.lent += n
	return n, nil
}

func (w *window) drop(size int) {
	w.line += bytes.Count(w.held[:size], []byte("\n"))
	w.held = w.held[size:]
	w.lent = 0
}

// skipSeparators moves to the next value, and reports whether there is one.
func (w *window) skipSeparators() bool {
	for {
		w.drop(len(w.held) - len(bytes.TrimLeft(w.held, " \t\r\n,[]\ufeff\x1a")))
		// Less than a BOM's length may be the start of one.
		if len(w.held) >= 3 || !w.fill() {
			return len(w.held) > 0
		}
	}
}

func (w *window) skipLine() {
	for {
		if end := bytes.IndexByte(w.held, '\n'); end >= 0 {
			w.drop(end + 1)
			return
		}
		w.drop(len(w.held))
		if !w.fill() {
			return
		}
	}
}

// interruptible returns a reader that fails once ctx has ended, even while r waits for input.
func interruptible(ctx context.Context, r io.Reader) (source io.Reader, release func()) {
	out, in := io.Pipe()
	go func() {
		_, err := io.Copy(in, r)
		_ = in.CloseWithError(err) // which never fails
	}()
	stop := context.AfterFunc(ctx, func() { _ = in.CloseWithError(ctx.Err()) })
	return out, func() {
		stop()
		_ = out.Close()
	}
}

// readRecords takes JSON values one to a line, spread over lines, or in one array.
func readRecords(ctx context.Context, r io.Reader, mask func(string) string, into *spool) (warnings []string, err error) {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxImport {
			return nil, errTooLarge
		}
	}
	source, release := interruptible(ctx, r)
	defer release()
	limited := &io.LimitedReader{R: source, N: maxImport + 1}
	file := &window{source: transform.NewReader(limited, unicode.BOMOverride(transform.Nop)), line: 1}
	var decoder jsontext.Decoder
	var whole, damaged, firstDamaged int
	for file.skipSeparators() && into.err == nil {
		if file.held[0] == '{' {
			decoder.Reset(file, lenient())
			if value, err := decoder.ReadValue(); err == nil {
				if err := (record{file.line, value}).checkUTF8(); err != nil {
					return nil, err
				}
				into.add(record{file.line, []byte(mask(string(value)))})
				file.drop(len(value))
				whole++
				continue
			}
		}
		damaged++
		firstDamaged = cmp.Or(firstDamaged, file.line)
		file.skipLine()
	}
	switch {
	case into.err != nil:
		return nil, into.err
	case limited.N == 0:
		return nil, errTooLarge
	case !errors.Is(file.err, io.EOF):
		return nil, file.err
	case whole == 0 && damaged == 0:
		return nil, errors.New("the file is empty")
	case damaged > whole:
		return nil, fmt.Errorf("line %d is not a JSON object", firstDamaged)
	case damaged == 1:
		warnings = []string{fmt.Sprintf("line %d is not a whole JSON object, and was left out", firstDamaged)}
	case damaged > 1:
		warnings = []string{fmt.Sprintf("%d lines are not whole JSON objects, and were left out; the first is line %d", damaged, firstDamaged)}
	}
	return warnings, nil
}
