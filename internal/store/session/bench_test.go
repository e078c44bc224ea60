package session

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func BenchmarkResume10000Messages(b *testing.B) {
	store, log := fresh(b)
	for turn := 1; turn <= 5000; turn++ {
		check(b, log.Append(exchange(turn, "a question of ordinary length, as people type them", strings.Repeat("an answer line\n", 130))...))
	}
	check(b, log.Close())
	for b.Loop() {
		again, err := store.Open(log.State().ID)
		check(b, errors.Join(err, again.Close()))
	}
}

func BenchmarkList10000Conversations(b *testing.B) {
	store, log := fresh(b)
	check(b, log.Append(exchange(1, "a question of ordinary length, as people type them", "an answer")...))
	text, err := os.ReadFile(log.Path())
	check(b, err)
	for range 9999 {
		id := newID()
		check(b, os.WriteFile(filepath.Join(filepath.Dir(log.Path()), id+extension), []byte(strings.ReplaceAll(string(text), log.State().ID, id)), 0o600))
	}
	store.List("")
	for b.Loop() {
		if n := len(store.List("")); n != 10000 {
			b.Fatal(n)
		}
	}
}
