package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/text/encoding/unicode"

	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

func load(text string) (*Imported, error) {
	return Import(context.Background(), strings.NewReader(text), os.TempDir(), time.Unix(0, 0), strings.NewReplacer("hunter2", "[masked]").Replace)
}

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func save(t testing.TB, store session.Store, text string) (string, *Imported) {
	t.Helper()
	in, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	id, err := store.SaveStream(in.Header, in.Created, in.Events())
	if err != nil {
		t.Fatal(err)
	}
	return id, in
}

// outline has a line for each thing that a reader sees.
func outline(in *Imported) string {
	var out strings.Builder
	events := append([]protocol.Event{{Session: &in.Header}}, eventsOf(in)...)
	for _, e := range read(events).entries {
		fmt.Fprintf(&out, "%d %s\n", e.turn, strings.TrimSpace(e.title+" "+e.text))
	}
	return out.String()
}

func TestImport(t *testing.T) {
	for name, want := range map[string]string{
		"claude-code": "1 Fix the test\n1 Look first.\n1 Bash go test FAIL \uFFFD\n1 Read a.go package a\n1 Fixed.\n" +
			"1 From here on the model read a summary of the earlier turns.\n" +
			"2 /ship now\n2 Bash git push The transcript has no result for this call.\n2 The turn was interrupted.\n",
		"codex":    "1 Fix the test\n1 Look first.\n1 shell go test FAIL\n1 apply_patch Done\n1 Fixed.\n",
		"messages": "1 Where is the café?\n1 By the station.\n2 Thanks\n2 The turn was interrupted.\n",
	} {
		if in, err := load(strings.ReplaceAll(sample(t, name), "T10:", " 10:")); err != nil || outline(in) != want {
			t.Errorf("%s with a space in its times: %v", name, err)
		}
		store := session.NewStore(config.Home(t.TempDir()))
		id, in := save(t, store, sample(t, name))
		if got := outline(in); got != want || in.Header.Imported != name || in.Created.Year() != 2026 || in.Warnings != nil {
			t.Errorf("%s: %+v, %v, %v\n%s", name, in.Header, in.Created, in.Warnings, got)
		}
		state, err := store.Read(id)
		if err != nil {
			t.Fatal(err)
		}
		if first := state.History[0].Message.Text(); name == "claude-code" && (!strings.Contains(first, "The test was fixed.") || len(state.History) > 5) {
			t.Errorf("the model would read %d messages, from %q on", len(state.History), first)
		}
	}
}

func TestImportTakesAFileAsPeopleSaveIt(t *testing.T) {
	clean := sample(t, "messages")
	want, _ := load(clean)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM, CRLF and empty rows": "\ufeff\r\n" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"UTF-16":                   utf16,
		"an indented array":        "[\n" + strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",\n"), `",`, "\",\n  ") + "\n]",
		"capitals":                 strings.NewReplacer(`"role"`, `"Role"`, `"user"`, `"USER"`, `"time"`, `"Timestamp"`).Replace(clean),
		"blocks":                   strings.Replace(clean, `"Thanks"`, `[{"type":"text","text":"Thanks"}]`, 1),
	} {
		if got, err := load(text); err != nil || outline(got) != outline(want) || !got.Created.Equal(want.Created) || got.Warnings != nil {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
	for _, spelling := range []string{`1773482400`, `1773482400000`, `"1773482400.0"`, `"2026-03-14 10:00"`, `"2026-03-14T12:00:00.000+02:00"`,
		`"2026/03/14 10:00:00 +0000"`, `"Sat, 14 Mar 2026 10:00:00 GMT"`, `"March 14, 2026 10:00 am"`, `"14.03.2026 10:00"`, `"3/14/2026 10:00"`, `"14/03/2026 10:00"`} {
		if got, err := parseTime(spelling); !got.Equal(want.Created) {
			t.Errorf("%s: %v, %v", spelling, got, err)
		}
	}
}

func TestImportNamesWhatIsWrong(t *testing.T) {
	const good = `{"role":"user","content":"hi"}` + "\n"
	for text, want := range map[string]string{
		"":                                     "the file is empty",
		"# Notes\nsome prose":                  "line 1 is not a JSON object",
		`{"a":1}`:                              "not a conversation",
		good + `{"role":"chef","content":"x"}`: `line 2: the role is "chef"`,
		good + `{"role":"user","text":"x"}`:    `line 2: there is no "content"`,
		`{"role":"user","content":""}`:         "no messages",
		`{"role":"user","content":"x","time":"01/02/2026"}`:    "line 1: the time \"01/02/2026\" is ambiguous",
		good + "{\"role\":\"user\",\n\"content\":\"caf\xe9\"}": "line 3: the text is not UTF-8",
		"\ufeff{\"role\":\"user\",\"content\":\"caf\xe9\"}":    "line 1: the text is not UTF-8",
		`{"v":9,"seq":1,"type":"session","session":{}}`:        "newer chela",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	in, err := load(good + `{"role":"assis` + "\n" + `{"role":"user","content":"my key is hunter2"}`)
	if err != nil || len(in.Warnings) != 1 || !strings.Contains(in.Warnings[0], "line 2") || !strings.Contains(outline(in), "my key is [masked]") {
		t.Errorf("a torn line: %+v, %v", in, err)
	}
}

const hostile = "<script>alert(1)</script> ``` <img src=//example.com/x>"

func hostileConversation(t *testing.T) (session.Store, string) {
	store := session.NewStore(config.Home(t.TempDir()))
	b := newBuilder(time.Time{})
	b.events = &spool{ctx: t.Context(), dir: t.TempDir()}
	defer b.Close()
	b.add(protocol.Event{Type: protocol.EventMode, Mode: protocol.FullAccess})
	b.use(hostile)
	b.prompt([]protocol.Part{protocol.TextPart(hostile), {Kind: protocol.PartImage, Image: &protocol.Image{MediaType: `image/png"><script>`, Name: hostile}}})
	b.say(protocol.Part{Kind: protocol.PartReasoning, Text: hostile})
	b.call("1", "shell", fmt.Appendf(nil, `{"command":%q}`, hostile))
	b.returned("1", []protocol.Part{protocol.TextPart(hostile)}, true)
	b.say(protocol.TextPart("**bold** " + hostile + "\n\n<div>\n\n![x](https://example.com/x) [y](javascript:alert(1))\n\n```go\ncut off"))
	b.prompt([]protocol.Part{protocol.TextPart("taken back")})
	b.endTurn()
	b.add(protocol.Event{Type: protocol.EventRewind, Rewind: &protocol.Rewind{Turns: []int{2}}})
	id, err := store.Save(protocol.Header{Workspace: "/project"}, time.Now(), eventsOf(&b.Imported))
	if err != nil {
		t.Fatal(err)
	}
	return store, id
}

func exported(t *testing.T, store session.Store, id string, format Format) string {
	var out bytes.Buffer
	if err := Export(&out, store, id, format); err != nil || strings.Contains(out.String(), "taken back") {
		t.Fatalf("%v\n%s", err, out.String())
	}
	return out.String()
}

func TestHTMLKeepsTextAsTextAndLoadsNothing(t *testing.T) {
	store, id := hostileConversation(t)
	text := exported(t, store, id, HTML)
	page, _ := html.Parse(strings.NewReader(text))
	shown := 0
	for n := range page.Descendants() {
		if n.Type == html.TextNode && strings.Contains(n.Data, hostile) {
			shown++
		}
		for _, a := range n.Attr {
			if a.Key == "src" && !strings.HasPrefix(a.Val, "data:") || strings.HasPrefix(a.Val, "javascript:") {
				t.Errorf("%s has %s=%q", n.Data, a.Key, a.Val)
			}
		}
		if n.Type == html.ElementNode && (n.Data == "script" || n.Data == "div") {
			t.Errorf("there is a %s", n.Data)
		}
	}
	if shown != 9 || !strings.Contains(text, "<strong>bold</strong>") {
		t.Errorf("the text shows %d times in:\n%s", shown, text)
	}
}

func TestMarkdownKeepsItsShape(t *testing.T) {
	store, id := hostileConversation(t)
	text := exported(t, store, id, Markdown)
	for _, want := range []string{`# \<script\>`, "````text\n" + hostile + "\n````\n", "**Tool:** shell \\<script", "cut off\n```\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestAnExportComesBackWithItsHistoryButNotItsRights(t *testing.T) {
	store, id := hostileConversation(t)
	again, _ := save(t, store, exported(t, store, id, JSONL))
	before, _ := store.Read(id)
	after, _ := store.Read(again)
	if again == id || after.Mode != "" || len(after.History) != 4 || !reflect.DeepEqual(after.History, before.History) {
		t.Errorf("got  %+v\nwant %+v", after, before)
	}
}

// Whatever is imported can be stored and read, and has one result for each call.
func FuzzImport(f *testing.F) {
	for _, name := range []string{"claude-code", "codex", "messages"} {
		f.Add(sample(f, name))
	}
	f.Add(`{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"a b","arguments":"{"}}]}{"role":"tool","tool_call_id":"2","content":3}`)
	f.Fuzz(func(t *testing.T, text string) {
		in, err := load(text)
		if err != nil || in.Header.Imported == "chela" {
			return
		}
		open := 0
		for _, e := range eventsOf(in) {
			e.V, e.Seq = 1, 1
			line, err := session.Encode(&e)
			if _, decodeErr := session.Decode(line); err != nil || decodeErr != nil {
				t.Fatal(err, decodeErr)
			}
			switch {
			case e.ToolEnd != nil:
				open--
			case open != 0 && (e.User != nil || e.Assistant != nil || e.TurnEnd != nil):
				t.Fatalf("%d calls lack a result before a %s event", open, e.Type)
			case e.Assistant != nil:
				open = len(e.Assistant.Message.Calls())
			}
		}
	})
}

func eventsOf(in *Imported) (events []protocol.Event) {
	for e, err := range in.Events() {
		if err != nil {
			panic(err)
		}
		events = append(events, e)
	}
	return events
}

func TestAnImportHoldsLittleOfItsFile(t *testing.T) {
	line := `{"role":"user","content":"` + strings.Repeat("crab ", 2000) + `"}` + "\n"
	var lines []io.Reader
	for range 4000 {
		lines = append(lines, strings.NewReader(line))
	}
	var most uint64
	calls := 0
	measure := func(text string) string {
		calls++
		if calls%1000 == 0 {
			runtime.GC()
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			most = max(most, stats.HeapAlloc)
		}
		return text
	}
	in, err := Import(t.Context(), io.MultiReader(lines...), t.TempDir(), time.Now(), measure)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	calls = 999
	measure("")
	if most > 20<<20 {
		t.Errorf("a file of 40 MB held %d MiB; want under 20", most>>20)
	}
}

func TestImportStopsInMidFile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	source, writer := io.Pipe()
	defer writer.Close()
	go func() {
		_, _ = io.WriteString(writer, `{"role":"user","content":"hi"}`+"\n")
		cancel()
	}()
	_, err := Import(ctx, source, t.TempDir(), time.Now(), strings.Clone)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
}

func TestAnImportKeepsItsOrderFromMemoryToDisk(t *testing.T) {
	sizes := []int{10, maxHeld / 2, maxHeld / 2, 20, 2 * maxHeld, 30}
	var file strings.Builder
	for _, size := range sizes {
		file.WriteString(`{"role":"user","content":"` + strings.Repeat("a", size) + `"}` + "\n")
	}
	in, err := load(file.String())
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	var got []int
	for _, e := range eventsOf(in) {
		if e.User != nil {
			got = append(got, len(e.User.Typed))
		}
	}
	if !slices.Equal(got, sizes) {
		t.Errorf("the prompts have %v bytes; want %v", got, sizes)
	}
}
