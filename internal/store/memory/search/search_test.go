package search

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/config"
	"chela/internal/system/manualtest"
)

var (
	now = time.Date(2026, 12, 31, 15, 0, 0, 0, time.UTC) // a Thursday
	on  = config.Episodic{Enabled: true}
)

func logPath(home config.Home, id string) string { return home.Path("sessions", "w", id+".jsonl") }

func appendEvents(t testing.TB, home config.Home, id string, at time.Time, events ...protocol.Event) {
	t.Helper()
	old, _ := os.ReadFile(logPath(home, id))
	for _, e := range events {
		e.V, e.Seq, e.Time = protocol.Version, int64(bytes.Count(old, []byte("\n"))+1), at
		line, _ := session.Encode(&e)
		old = append(old, line...)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(logPath(home, id)), 0o700), os.WriteFile(logPath(home, id), old, 0o600)); err != nil {
		t.Fatal(err)
	}
}

// talk alternates between the user and the model.
func talk(said ...string) (events []protocol.Event) {
	for i, text := range said {
		e := protocol.Event{Type: protocol.EventUser, User: &protocol.User{Typed: text, Message: protocol.UserText(text)}}
		if i%2 == 1 {
			e = protocol.Event{Type: protocol.EventAssistant, Assistant: &protocol.Assistant{Message: protocol.UserText(text)}}
		}
		events = append(events, e)
	}
	return events
}

func save(t testing.TB, home config.Home, at time.Time, said ...string) string {
	id := strings.ToLower(rand.Text()[:10])
	head := protocol.Event{Type: protocol.EventSession, Session: &protocol.Header{ID: id, Workspace: "/w"}}
	appendEvents(t, home, id, at, append([]protocol.Event{head}, talk(said...)...)...)
	return id
}

func ask(t testing.TB, home config.Home, q Query) []Hit {
	t.Helper()
	q.Now = now
	result, err := Run(t.Context(), home, on, q)
	if err := errors.Join(err, result.ByWordsOnly); err != nil {
		t.Error(err)
	}
	return result.Hits
}

func find(t testing.TB, home config.Home, text string) (ids []string) {
	for _, h := range ask(t, home, Query{Text: text}) {
		ids = append(ids, h.SessionID)
	}
	return ids
}

func wantFound(t *testing.T, home config.Home, text string, want ...string) {
	t.Helper()
	if got := find(t, home, text); !slices.Equal(got, want) {
		t.Errorf("%q found %v, want %v", text, got, want)
	}
}

func TestFollowsTheLogs(t *testing.T) {
	home := config.Home(filepath.Join(t.TempDir(), "odd? #100% home"))
	wantFound(t, home, "anything")
	a := save(t, home, now, "the walrus plan", "agreed")
	b := save(t, home, now, "a pelican plan", "agreed")
	wantFound(t, home, "walrus", a)

	appendEvents(t, home, b, now, talk(strings.Repeat("Nothing here. ", 300)+"Two walruses, one walrus, a narwhal.")...)
	hits := ask(t, home, Query{Text: "narwhal"})
	if len(hits) != 1 || hits[0].Event != 4 || hits[0].From != "user" || hits[0].Workspace != "/w" || !strings.HasSuffix(hits[0].Snippet, "a narwhal.") {
		t.Errorf("got %+v", hits)
	}
	wantFound(t, home, "pelican", b)

	if err := errors.Join(os.Remove(logPath(home, b)), Prune(t.Context(), home)); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile(indexPath(home)); bytes.Contains(data, []byte("narwhal")) || !bytes.Contains(data, []byte("walrus")) {
		t.Error("the index should lose a deleted conversation's words, and no others")
	}
	c := save(t, home, now, "an otter") // takes b's number
	wantFound(t, home, "pelican narwhal")
	wantFound(t, home, "otter", c)
	wantFound(t, home, "walrus", a)
}

func TestIndexCanBeLostOrDamaged(t *testing.T) {
	home := config.Home(t.TempDir())
	id := save(t, home, now, "the walrus plan")
	for _, spoil := range []func(string) error{
		func(string) error { return nil },
		os.Remove,
		func(path string) error { return os.Truncate(path, 20_000) },
		func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("junk"), 9000), 0o600) },
	} {
		if err := spoil(indexPath(home)); err != nil {
			t.Fatal(err)
		}
		wantFound(t, home, "walrus", id)
	}
}

func TestATornLineIsReadOnceItIsWhole(t *testing.T) {
	home := config.Home(t.TempDir())
	id := save(t, home, now, "first", "the walrus")
	whole, _ := os.ReadFile(logPath(home, id))
	for _, cut := range []int{20, 1, 0} {
		if err := os.WriteFile(logPath(home, id), whole[:len(whole)-cut], 0o600); err != nil {
			t.Fatal(err)
		}
		wantFound(t, home, "first", id)
	}
	appendEvents(t, home, id, now, talk("the otter")...)
	for _, word := range []string{"walrus", "otter"} {
		if hits := ask(t, home, Query{Text: word}); len(hits) != 1 || hits[0].Snippet != "the "+word {
			t.Errorf("%s: %+v", word, hits)
		}
	}
}

func TestManyConversationsAndCallers(t *testing.T) {
	home := config.Home(t.TempDir())
	for range shortlist + 20 {
		save(t, home, now, "common")
	}
	id := save(t, home, now, "common walrus")
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { wantFound(t, home, "walrus", id) })
	}
	callers.Wait()
	if hits := ask(t, home, Query{Text: "common", Limit: 1000}); len(hits) != shortlist+21 {
		t.Errorf("found %d", len(hits))
	}
}

func TestDisabledIndexesNothing(t *testing.T) {
	home := config.Home(t.TempDir())
	save(t, home, now, "walrus")
	_, err := Run(t.Context(), home, config.Episodic{}, Query{Text: "walrus"})
	if _, missing := os.Stat(indexPath(home)); !errors.Is(err, ErrDisabled) || missing == nil {
		t.Errorf("error %v; index: %v", err, missing)
	}
}

func TestOwnConversationOnlyWhereCompacted(t *testing.T) {
	home := config.Home(t.TempDir())
	id := save(t, home, now, "the walrus")
	appendEvents(t, home, id, now,
		protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: protocol.ToolResult{Name: "shell", Text: "E4471 pelican"}}},
		protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: protocol.ToolResult{Name: "search_memory", Family: protocol.FamilyRecall, Text: "echo"}}},
		protocol.Event{Type: protocol.EventCompaction, Compaction: &protocol.Compaction{Through: 3, Summary: "s"}},
		talk("the otter")[0])
	for text, want := range map[string]int{"walrus": 1, "e4471": 1, "otter": 0, "echo": 0} {
		if hits := ask(t, home, Query{Text: text, Current: id}); len(hits) != want {
			t.Errorf("%s: %+v", text, hits)
		}
	}
}

func TestOnlyTheEndsOfALongOutputAreSearched(t *testing.T) {
	home := config.Home(t.TempDir())
	id := save(t, home, now, "go")
	filler := func(bytes int) string { return strings.Repeat("so and so ", bytes/10) }
	text := filler(7000) + "walrus " + filler(10_000) + "narwhal " + filler(14_000) + "otter"
	appendEvents(t, home, id, now, protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: protocol.ToolResult{Name: "shell", Text: text}}})
	wantFound(t, home, "walrus", id)
	wantFound(t, home, "otter", id)
	wantFound(t, home, "narwhal")
}

func TestTheManualsFigures(t *testing.T) {
	manualtest.States(t, "memory.md", "what is new for up to %v s", embeddingTime.Seconds())
}

func TestQueriesAreOnlyText(t *testing.T) {
	home := config.Home(t.TempDir())
	id := save(t, home, now, "Café in Zürich: 我们决定使用队列, with retryQueue on Kubernetes. I bought it.")
	save(t, home, now, "something else")
	for _, text := range []string{"CAFE", "zurich", "队列", "retry", "retryqueue", "kuber", "what did I buy?", `"café" AND NOT (x* OR 'y); --`, "\xffcafé\x00"} {
		wantFound(t, home, text, id)
	}
	for _, text := range []string{"", "the of", "*", strings.Repeat("zz ", 100_000)} {
		wantFound(t, home, text)
	}
}

func TestADateOutweighsRepetition(t *testing.T) {
	home := config.Home(t.TempDir())
	may := save(t, home, time.Date(2026, 5, 9, 9, 0, 0, 0, time.UTC), "Should the queue be Redis, given all that we run?")
	recent := save(t, home, now.AddDate(0, 0, -1), "queue queue queue", "the queue")
	wantFound(t, home, "the queue", recent, may)
	wantFound(t, home, "may we see the queue", recent, may)
	wantFound(t, home, "what did we decide about the queue in May?", may, recent)
	wantFound(t, home, "what did we work on yesterday?", recent)
}

func TestFindDates(t *testing.T) {
	for text, want := range map[string]string{
		"in May":            "2026-05-01 2026-06-01",
		"MAY 2024":          "2024-05-01 2024-06-01",
		"on the 3rd of May": "2026-05-03 2026-05-04",
		"Sept. 12, 2025":    "2025-09-12 2025-09-13",
		"2026-03-04":        "2026-03-04 2026-03-05",
		"from 2026/3":       "2026-03-01 2026-04-01",
		"in 2025":           "2025-01-01 2026-01-01",
		"yesterday":         "2026-12-30 2026-12-31",
		"last week":         "2026-12-21 2026-12-28",
		"last weekend":      "2026-12-26 2026-12-28",
		"last month":        "2026-11-01 2026-12-01",
		"last Monday":       "2026-12-28 2026-12-29",
		"past 3 days":       "2026-12-28 2027-01-01",
		"two weeks ago":     "2026-12-13 2026-12-22",
		"3 May 2026":        "2026-05-03 2026-05-04",
		"it may march on":   "",
		"2026-13-40":        "",
	} {
		got := ""
		if spans, _ := findDates(text, now); len(spans) > 0 {
			got = spans[0].from.Format(time.DateOnly) + " " + spans[0].to.Format(time.DateOnly)
		}
		if got != want {
			t.Errorf("%q: %q, want %q", text, got, want)
		}
	}
}

func FuzzQuestion(f *testing.F) {
	f.Add("what did we decide on 3 May 2026, a couple of weeks ago or last ſunday?")
	f.Fuzz(func(t *testing.T, text string) {
		q := parseQuestion(Query{Text: text, Now: now})
		for _, s := range q.spans {
			if !s.from.Before(s.to) {
				t.Errorf("empty span %v", s)
			}
		}
		if got := snippet(text, q); len(got) > 300 {
			t.Errorf("a snippet of %d bytes", len(got))
		}
	})
}
