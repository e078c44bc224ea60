package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/config"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fresh(t testing.TB) (Store, *Log) {
	t.Helper()
	store := NewStore(config.Home(t.TempDir()))
	log, err := store.New(protocol.Header{Workspace: "/project"})
	check(t, err)
	t.Cleanup(func() { _ = log.Close() })
	return store, log
}

func reopen(t testing.TB, store Store, log *Log) *Log {
	t.Helper()
	check(t, log.Close())
	again, err := store.Open(log.State().ID)
	check(t, err)
	t.Cleanup(func() { _ = again.Close() })
	return again
}

func user(turn int, text string) protocol.Event {
	return protocol.Event{Turn: turn, Type: protocol.EventUser, User: &protocol.User{Typed: text, Message: protocol.UserText(text)}}
}

func assistant(parts ...protocol.Part) protocol.Event {
	return protocol.Event{Type: protocol.EventAssistant, Assistant: &protocol.Assistant{Message: &protocol.Message{Role: protocol.RoleAssistant, Parts: parts}}}
}

func call(id string) protocol.Part {
	return protocol.Part{Kind: protocol.PartCall, Call: &protocol.ToolCall{ID: id, Name: "shell", Arguments: json.RawMessage(`{"command":"a \u003c b é"}`)}}
}

func exchange(turn int, prompt, answer string) []protocol.Event {
	return []protocol.Event{
		user(turn, prompt), assistant(protocol.TextPart(answer)),
		{Type: protocol.EventSpend, Spend: &protocol.Spend{Usage: protocol.Usage{Input: 10}, USD: new(0.5)}},
		{Type: protocol.EventTurnEnd, TurnEnd: &protocol.Result{Status: protocol.Done}},
	}
}

func texts(s State) string {
	var all []string
	for _, m := range s.Messages() {
		all = append(all, m.Text())
	}
	return strings.Join(all, " ")
}

func TestAnUnusedConversationLeavesNoFile(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Close())
	if files := store.Files(); len(files) != 0 {
		t.Fatalf("files: %v", files)
	}
}

func TestAResumedStateEqualsTheLiveOne(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(user(1, "run <it> é"), assistant(protocol.TextPart("ok"), call("a"))))
	check(t, log.Append(protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: protocol.ToolResult{CallID: "a", Text: "out"}}}))
	check(t, log.Append(exchange(2, "again", "done")...))
	live, resumed := log.State(), reopen(t, store, log).State()
	if !reflect.DeepEqual(live.History, resumed.History) || !reflect.DeepEqual(live.Summary, resumed.Summary) {
		t.Fatalf("live %+v\nresumed %+v", live, resumed)
	}
}

func TestACutAtAnyByteKeepsEveryWholeEvent(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(user(1, "go"), assistant(call("a"), call("b")),
		protocol.Event{Type: protocol.EventToolStart, ToolStart: &protocol.ToolStart{CallID: "a"}}))
	check(t, log.Close())
	whole, err := os.ReadFile(log.Path())
	check(t, err)
	for cut := strings.IndexByte(string(whole), '\n'); cut <= len(whole); cut++ {
		if cut%7 != 0 && cut < len(whole) && whole[cut] != '\n' {
			continue
		}
		check(t, os.WriteFile(log.Path(), whole[:cut], 0o600))
		again, err := store.Open(log.State().ID)
		check(t, err)
		check(t, again.Append(exchange(2, "next", "fine")...))
		again = reopen(t, store, again)
		check(t, again.Close())
		after, err := os.ReadFile(log.Path())
		check(t, err)
		kept := whole[:strings.LastIndexByte(string(whole[:min(cut+1, len(whole))]), '\n')]
		calls, results := 0, 0
		state := again.State()
		for _, m := range state.Messages() {
			calls += len(m.Calls())
			if m.Role == protocol.RoleTool {
				results++
			}
		}
		if again.Damaged != 0 || calls != results || !strings.HasPrefix(string(after), string(kept)) || !strings.HasSuffix(texts(state), "next fine") {
			t.Fatalf("cut at %d: %d damaged, %d calls, %d results\n%s", cut, again.Damaged, calls, results, after)
		}
	}
}

func TestAKilledCallIsMarkedUnknown(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(user(1, "go"), assistant(call("a"), call("b")),
		protocol.Event{Type: protocol.EventToolStart, ToolStart: &protocol.ToolStart{CallID: "a"}}))
	state := reopen(t, store, log).State()
	first, second := state.History[2].Message.Parts[0].Result.Text, state.History[3].Message.Parts[0].Result.Text
	if !strings.Contains(first, "unknown") || !strings.Contains(second, "did not run") || state.Status != protocol.Paused {
		t.Fatalf("%q, %q, %s", first, second, state.Status)
	}
}

func TestAKilledCallOfTheUsersGetsOneResultThatTheModelDoesNotRead(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(append(exchange(1, "one", "1"), protocol.Event{Type: protocol.EventToolStart, ToolStart: &protocol.ToolStart{CallID: "user_a", Name: "shell"}})...))
	state := reopen(t, store, reopen(t, store, log)).State()
	var results []string
	for e, err := range store.Events(state.ID, 0) {
		check(t, err)
		if e.ToolEnd != nil {
			results = append(results, e.ToolEnd.Result.Text)
		}
	}
	if len(results) != 1 || !strings.Contains(results[0], "unknown") || len(state.History) != 2 {
		t.Fatalf("results %q, with %d messages for the model", results, len(state.History))
	}
}

func TestADamagedLineCostsOnlyItself(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(append(exchange(1, "one", "LOST"), exchange(2, "two", "kept")...)...))
	check(t, log.Close())
	text, err := os.ReadFile(log.Path())
	check(t, err)
	damaged := strings.ReplaceAll(strings.Replace(string(text), `"LOST"`, `"`, 1), "\n", "\r\n")
	check(t, os.WriteFile(log.Path(), []byte(damaged), 0o600))
	again := reopen(t, store, log)
	if got := texts(again.State()); got != "one two kept" || again.Damaged != 1 {
		t.Fatalf("%q with %d damaged", got, again.Damaged)
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(user(1, "go")))
	check(t, log.Close())
	text, _ := os.ReadFile(log.Path())
	newer := string(text) + `{"v":3,"seq":3,"type":"user"}`
	check(t, os.WriteFile(log.Path(), []byte(newer), 0o600))
	_, err := store.Open(log.State().ID)
	if after, _ := os.ReadFile(log.Path()); !errors.Is(err, ErrNewerFormat) || string(after) != newer {
		t.Fatalf("error %v, log %s", err, after)
	}
}

func TestASecondHolderIsRefusedButMayFork(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(append(exchange(1, "one", "1"), exchange(2, "two", "2")...)...))
	id := log.State().ID
	if _, err := store.Open(id[:6]); protocol.CodeOf(err) != protocol.Locked {
		t.Fatalf("open: %v", err)
	}
	if err := store.Delete(id); protocol.CodeOf(err) != protocol.Locked {
		t.Fatalf("delete: %v", err)
	}
	if got := store.List("/project")[0].Status; got != protocol.Active {
		t.Fatalf("status %s", got)
	}
	forked, err := store.Fork(id, 1, "")
	check(t, err)
	state, err := store.Read(forked)
	check(t, err)
	if texts(state) != "one 1" || state.Parent != id || *state.CostUSD != 0 {
		t.Fatalf("fork: %q, %+v", texts(state), state.Summary)
	}
}

func TestAForkEndsWithItsTurn(t *testing.T) {
	store, log := fresh(t)
	for turn, model := range []string{"first", "second", "third"} {
		check(t, log.Append(protocol.Event{Type: protocol.EventModel, Model: &protocol.Model{ID: model}}))
		check(t, log.Append(exchange(turn+1, "q", model)...))
	}
	check(t, log.Append(protocol.Event{Type: protocol.EventRewind, Rewind: &protocol.Rewind{Turns: []int{3}}}))
	forked, err := store.Fork(log.State().ID, 1, "")
	check(t, err)
	state, err := store.Read(forked)
	check(t, err)
	if texts(state) != "q first" || state.Model != "first" {
		t.Errorf("the fork has %q and the model %s, want turn 1 and its model", texts(state), state.Model)
	}
	if _, err := store.Fork(log.State().ID, 3, ""); protocol.CodeOf(err) != protocol.Invalid {
		t.Errorf("a fork of a turn that was taken back: got %v, want a refusal", err)
	}
}

func TestRewindHidesTurnsButNotTheirCost(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(append(exchange(1, "one", "1"), exchange(2, "two", "2")...)...))
	rewind := func(restore bool) State {
		check(t, log.Append(protocol.Event{Type: protocol.EventRewind, Rewind: &protocol.Rewind{Turns: []int{2}, Restore: restore}}))
		log = reopen(t, store, log)
		return log.State()
	}
	if s := rewind(false); texts(s) != "one 1" || *s.CostUSD != 1 || s.LastTurn != 2 || len(s.Rewound) != 1 {
		t.Fatalf("after rewind: %q %+v", texts(s), s)
	}
	if s := rewind(true); texts(s) != "one 1 two 2" || len(s.Rewound) != 0 {
		t.Fatalf("after restore: %q %+v", texts(s), s)
	}
}

func TestResumeStartsFromTheLastSummary(t *testing.T) {
	store, log := fresh(t)
	for turn := 1; turn <= 4; turn++ {
		through := log.State().Seq
		check(t, log.Append(exchange(turn, fmt.Sprint("q", turn), fmt.Sprint("a", turn))...))
		if turn > 2 {
			check(t, log.Append(protocol.Event{Type: protocol.EventCompaction, Compaction: &protocol.Compaction{Through: through, Summary: fmt.Sprint("summary", turn)}}))
		}
	}
	live, resumed := log.State(), reopen(t, store, log).State()
	if !reflect.DeepEqual(live.History, resumed.History) || strings.Contains(texts(resumed), "a3") || len(resumed.Shown) != 4 {
		t.Fatalf("live %q\nresumed %q", texts(live), texts(resumed))
	}
}

func TestASummaryOfAnUntrustedResultStaysUntrustedAfterResume(t *testing.T) {
	for _, untrusted := range []bool{false, true} {
		store, log := fresh(t)
		result := protocol.ToolResult{CallID: "a", Text: `{"untrusted":true}`, Untrusted: untrusted}
		check(t, log.Append(user(1, "go"), assistant(call("a")), protocol.Event{Type: protocol.EventToolEnd, ToolEnd: &protocol.ToolEnd{Result: result}}))
		for turn := 2; turn <= 3; turn++ {
			summary := &protocol.Compaction{Through: log.State().Seq, Summary: "summary"}
			check(t, log.Append(append(exchange(turn, "q", "a"), protocol.Event{Type: protocol.EventCompaction, Compaction: summary})...))
		}
		live, resumed := log.State().History, reopen(t, store, log).State().History
		if got := resumed[0].Message.Parts[0].Untrusted; got != untrusted || !reflect.DeepEqual(live, resumed) {
			t.Errorf("after resume the summary has Untrusted %t, want %t and the live history", got, untrusted)
		}
	}
}

func TestASlowSubscriberMissesNoEvent(t *testing.T) {
	_, log := fresh(t)
	check(t, log.Append(user(1, "go")))
	next := int64(1)
	for e, err := range log.Subscribe(context.Background(), 0) {
		check(t, err)
		if e.Seq == 0 {
			continue
		}
		if e.Seq != next {
			t.Fatalf("got event %d, want %d", e.Seq, next)
		}
		if next++; e.Seq == 2 {
			for range 3 * maxQueued {
				log.Preview(protocol.PreviewText, "", "x")
				check(t, log.Append(protocol.Event{Type: protocol.EventNotice, Notice: "n"}))
			}
			check(t, log.Close())
		}
	}
	if next != 3+3*maxQueued {
		t.Fatalf("ended before event %d", next)
	}
}

func TestListFollowsAGrowingLogThroughItsCache(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(exchange(1, "  first\nprompt ", strings.Repeat("long ", 40_000))...))
	store.List("")
	if _, err := os.Stat(store.cachePath()); err != nil {
		t.Fatal(err)
	}
	check(t, log.Append(exchange(2, "second", "b")...))
	check(t, log.Close())
	got, want := store.List(""), log.State().Summary
	if len(got) != 1 || !reflect.DeepEqual(got[0], want) || want.Title != "first prompt" || want.Status != protocol.Completed {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
}

func TestDeleteTakesSubAgentsAlong(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(user(1, "go")))
	child, err := store.New(protocol.Header{Workspace: "/project", Parent: log.State().ID, Agent: "explore"})
	check(t, err)
	check(t, errors.Join(child.Append(user(1, "look")), child.Close(), log.Close()))
	for _, parent := range []*Log{log, child} { // as after it was resumed in another folder
		moved, err := store.New(protocol.Header{Workspace: "/moved", Parent: parent.State().ID, Agent: "explore"})
		check(t, err)
		check(t, errors.Join(moved.Append(user(1, "look")), moved.Close()))
	}
	if newest, _ := store.Newest("/project"); newest != log.State().ID || len(store.List("")) != 1 {
		t.Fatalf("a sub-agent is listed, or is the newest: %s", newest)
	}
	check(t, store.Delete(log.State().ID))
	if files := store.Files(); len(files) != 0 {
		t.Fatalf("left: %v", files)
	}
}

func TestAnImportFromTheFutureDoesNotOutrankLaterWork(t *testing.T) {
	store, log := fresh(t)
	_, err := store.Save(protocol.Header{Workspace: "/project", Imported: "messages"}, time.Now().Add(10*time.Hour), exchange(1, "old", "1"))
	check(t, errors.Join(err, log.Append(user(1, "go"))))
	later := time.Now().Add(time.Minute)
	check(t, os.Chtimes(log.Path(), later, later))
	if newest, _ := store.Newest("/project"); newest != log.State().ID {
		t.Errorf("the newest is %s, want %s", newest, log.State().ID)
	}
}

func TestAnIDIsNeverAPath(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(user(1, "go")))
	for _, id := range []string{"", "../" + filepath.Base(filepath.Dir(log.Path())) + "/" + log.State().ID, "*"} {
		if _, err := store.Path(id); protocol.CodeOf(err) != protocol.NotFound {
			t.Errorf("%q: %v", id, err)
		}
	}
}

func FuzzPeekAgreesWithDecode(f *testing.F) {
	e := user(3, "hello")
	e.V, e.Seq = 1, 7
	text, _ := Encode(&e)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		e, err := Decode(text)
		if err != nil {
			_, _ = peek(text)
			return
		}
		again, err := Encode(&e)
		if l, _ := peek(again); err == nil && e.Turn >= 0 && json.Valid([]byte(`"`+e.Type+`"`)) && l.seq != e.Seq {
			t.Fatalf("peek gave %+v for %s", l, again)
		}
	})
}

func TestLogsAreListedThroughALink(t *testing.T) {
	store, log := fresh(t)
	check(t, log.Append(user(1, "go")))
	link := filepath.Join(t.TempDir(), "home")
	if err := os.Symlink(string(store.home), link); err != nil {
		t.Skip(err)
	}
	if files := NewStore(config.Home(link)).Files(); len(files) != 1 || files[0].ID != log.State().ID {
		t.Errorf("%+v", files)
	}
}
