// Package cost keeps the ledger of model calls, and holds each call against the
// limits before it is made.
package cost

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

const version = 1

// An Entry is one model call, and one line of logs/cost_DATE.jsonl.
type Entry struct {
	V        int            `json:"v"`
	Time     time.Time      `json:"time"`
	Session  string         `json:"session_id"`
	Project  string         `json:"project"`
	Purpose  string         `json:"purpose"`
	Provider string         `json:"provider"`
	Model    string         `json:"model"`
	Usage    protocol.Usage `json:"usage"`
	// USD is nil where the price is unknown.
	USD *float64 `json:"cost_usd"`
	// AssumedUSD is what the limits count in place of an unknown USD.
	AssumedUSD float64 `json:"assumed_usd,omitzero"`
	// Miss says what changed, if the provider's cache should have held the prompt and did not.
	Miss string `json:"cache_miss,omitzero"`
}

// counted is what the call takes of the limits.
func (e Entry) counted() float64 {
	if e.USD != nil {
		return *e.USD
	}
	return e.AssumedUSD
}

// A Ledger is the cost logs of one home, which many processes share. A day is
// the local one.
type Ledger struct {
	home config.Home
	now  func() time.Time

	mu    sync.Mutex
	today daySum
}

// A daySum is what one day's log holds up to an offset.
type daySum struct {
	path   string
	offset int64
	usd    float64
}

// Open touches no file.
func Open(home config.Home) *Ledger { return &Ledger{home: home, now: time.Now} }

// Day names the local day of a time, as logs and reports do.
func Day(t time.Time) string { return t.Local().Format(time.DateOnly) }

func logName(t time.Time) string { return "cost_" + Day(t) + ".jsonl" }

func (l *Ledger) append(e Entry) error {
	line, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	f, err := safefile.OpenAppend(l.home.Path("logs", logName(e.Time)))
	if err != nil {
		return err
	}
	// A line that a crash or a full disk has cut must not take this one with it.
	var last [1]byte
	if size, err := f.Seek(0, io.SeekEnd); err == nil && size > 0 {
		if _, err := f.ReadAt(last[:], size-1); err == nil && last[0] != '\n' {
			line = append([]byte{'\n'}, line...)
		}
	}
	_, err = f.Write(append(line, '\n'))
	return errors.Join(err, f.Close())
}

// scan reads a log's whole lines from an offset, and returns the offset after them.
// It counts lines from there.
func scan(path string, offset int64, each func(Entry), unreadable func(line int)) (int64, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return offset, nil
	} else if err != nil {
		return offset, err
	}
	defer f.Close()
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return offset, err
	}
	lines := bufio.NewReaderSize(f, 64<<10)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return offset, err
		}
		var e Entry
		isWhole := json.Unmarshal(bytes.TrimPrefix(line, []byte("\uFEFF")), &e) == nil
		if isWhole && e.V > version {
			return offset, fmt.Errorf("%s was written by a newer chela", path)
		}
		if isWhole {
			each(e)
		} else if len(bytes.TrimSpace(line)) > 0 {
			unreadable(number)
		}
		if isWhole || err == nil {
			offset += int64(len(line))
		}
		if err != nil {
			return offset, nil
		}
	}
}

// spentToday reads only what has been added since it was last asked.
func (l *Ledger) spentToday() (float64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if path := l.home.Path("logs", logName(l.now())); path != l.today.path {
		l.today = daySum{path: path}
	}
	var err error
	l.today.offset, err = scan(l.today.path, l.today.offset, func(e Entry) {
		l.today.usd += e.counted()
	}, func(int) {})
	return l.today.usd, err
}

// Each visits the entries from the day of since onward, oldest first. The
// warning, if there is one, says what could not be read.
func (l *Ledger) Each(since time.Time, visit func(Entry)) (warning string, err error) {
	files, err := os.ReadDir(l.home.Path("logs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	var first string
	count := 0
	for _, file := range files {
		name := file.Name()
		if !strings.HasPrefix(name, "cost_") || !strings.HasSuffix(name, ".jsonl") || name < logName(since) {
			continue
		}
		path := l.home.Path("logs", name)
		_, err := scan(path, 0, visit, func(line int) {
			count++
			if count == 1 {
				first = fmt.Sprint(path, ":", line)
			}
		})
		if err != nil {
			return "", err
		}
	}
	if count > 0 {
		warning = fmt.Sprintf("%s is cut off or edited, and is not counted (unreadable lines in all: %d)", first, count)
	}
	return warning, nil
}
