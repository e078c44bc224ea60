package input

import (
	"slices"
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/go-json-experiment/json"

	"chela/internal/safety/secret"
	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

const (
	historyVersion  = 1
	maxHistoryBytes = 1 << 20
	maxEntryBytes   = 32 << 10
)

// A History is the messages typed before, in history.jsonl. It is a convenience:
// where the file cannot be read or written, it lasts for this run.
type History struct {
	path   string
	masker func() *secret.Masker
	saved  []string
	loaded bool
	typed  []string
	// written is closed once the latest message is saved.
	written chan struct{}
}

type historyEntry struct {
	V    int    `json:"v"`
	Text string `json:"text"`
}

// NewHistory reads nothing until it is used. With an empty home nothing is saved.
func NewHistory(home config.Home, env config.Env) *History {
	h := &History{written: make(chan struct{}), masker: sync.OnceValue(func() *secret.Masker {
		masker := secret.NewMasker(env)
		_ = masker.AddEnvFile(home.Path(".env")) // the core reports one that cannot be read
		return masker
	})}
	close(h.written)
	if home != "" {
		h.path = home.Path("history.jsonl")
	}
	return h
}

// Close waits for what is being saved.
func (h *History) Close() { <-h.written }

// all lists each message once, the newest last.
func (h *History) all() []string {
	if h == nil {
		return nil
	}
	if !h.loaded {
		text, _ := safefile.ReadText(h.path)
		for line := range strings.Lines(text) {
			var entry historyEntry
			if json.Unmarshal([]byte(line), &entry) == nil && entry.V == historyVersion {
				h.saved = append(h.saved, entry.Text)
			}
		}
	}
	if !h.loaded || h.typed != nil {
		var entries []string
		seen := map[string]bool{}
		for _, text := range slices.Backward(append(h.saved, h.typed...)) {
			if !seen[text] {
				seen[text], entries = true, append(entries, text)
			}
		}
		slices.Reverse(entries)
		h.saved, h.typed, h.loaded = entries, nil, true
	}
	return h.saved
}

// add does not save a message that starts with a space, or holds a secret.
func (h *History) add(text string) {
	if h == nil || text == "" {
		return
	}
	h.typed = append(h.typed, text)
	if h.path != "" && text[0] != ' ' && len(text) <= maxEntryBytes {
		earlier, written := h.written, make(chan struct{})
		h.written = written
		go func() {
			defer close(written)
			if <-earlier; h.masker().Mask(text) == text {
				_ = h.save(text)
			}
		}()
	}
}

func (h *History) save(text string) error {
	line, err := json.Marshal(historyEntry{historyVersion, text})
	if err != nil {
		return err
	}
	return safefile.Update(h.path, func(old string) (string, error) {
		if len(old)+len(line) >= maxHistoryBytes {
			_, old, _ = strings.Cut(old[len(old)/2:], "\n")
		}
		if old != "" && !strings.HasSuffix(old, "\n") {
			old += "\n"
		}
		return old + string(line) + "\n", nil
	})
}

// recall is the editor's place in the history.
type recall struct {
	// back counts the steps from the draft, which waits meanwhile.
	back     int
	draft    buffer
	recalled buffer
	search   *search
}

type search struct {
	query  string
	at     int
	missed bool
	before buffer
}

// Recalled reports whether the message came from the history, and is untouched.
func (e *Editor) Recalled() bool { return e.search != nil || e.back > 0 && e.buffer == e.recalled }

// Searching reports whether Ctrl+R has the keys.
func (e *Editor) Searching() bool { return e.search != nil }

func (e *Editor) step(step int) {
	entries := e.History.all()
	back := e.back - step
	if back < 0 || back > len(entries) {
		return
	}
	if e.back == 0 {
		e.draft = e.buffer
	}
	if e.back = back; back == 0 {
		e.replace(0, len(e.text), e.draft.text)
		return
	}
	e.Set(entries[len(entries)-back])
	e.recalled = e.buffer
}

// searchKey reports whether the search used the key up. Any other ends it, and keeps the match.
func (e *Editor) searchKey(key tea.KeyPressMsg) bool {
	s, newest := e.search, len(e.History.all())-1
	switch name := key.String(); {
	case TextOf(key) != "":
		e.find(s.query+TextOf(key), min(s.at, newest))
	case name == "backspace":
		e.find(Backspace(s.query), newest)
	case name == "ctrl+r":
		e.find(s.query, s.at-1)
	case name == "esc", name == "ctrl+g", name == "ctrl+c":
		e.buffer, e.search = s.before, nil
	default:
		e.search = nil
		return name == "enter" || name == "tab"
	}
	return true
}

func (e *Editor) find(query string, from int) {
	entries := e.History.all()
	e.search.query, e.search.missed = query, true
	for i := from; i >= 0 && e.search.missed; i-- {
		if strings.Contains(strings.ToLower(entries[i]), strings.ToLower(query)) {
			e.Set(entries[i])
			e.search.at, e.search.missed = i, false
		}
	}
}

// Backspace takes the last character off a query.
func Backspace(query string) string { return query[:buffer{text: query}.previous(len(query))] }
