//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"chela/internal/model/embed/embedtest"
	"chela/internal/model/llmtest"
)

func TestTheManualsNotesAndFacts(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write("~/.chela/memory/MEMORY.md", strings.ReplaceAll(examplesIn(t, "memory.md", "markdown")[0], "/src/app", b.dir))
	b.write("~/.chela/memory/knowledge.yaml", strings.ReplaceAll(examplesIn(t, "memory.md", "yaml")[0], "/src/app", b.dir))
	b.ok("memory", "add", "--project", "The cache is Redis")
	b.ok("memory", "replace", "Tuesdays", "Releases go out on Mondays")
	contains(t, b.ok("memory", "search", "queue")+b.ok("knowledge", "search", "helix")+b.ok("knowledge", "list", "project"), "Postgres", "user.editor", "1.26")
	for _, key := range []string{"env.shell", "preference.tea", "decision.db", "plain.key", "gone.key"} {
		b.ok("knowledge", "store", key, "v")
	}
	b.ok("knowledge", "forget", "gone.key")
	contains(t, b.run("memory", "add", strings.Repeat("x", 2001)).stderr, "2000")
	own := []string{"Postgres", "Redis", "project.go", "decision.db", "plain.key"}
	shared := []string{"tabs", "Mondays", "user.editor", "env.shell", "preference.tea"}
	b.ok("-p", "hello")
	contains(t, b.lastRequest().System, append(shared, own...)...)
	b.write("../other/x", "")
	b.dir = b.path("../other")
	b.ok("-p", "hello")
	contains(t, b.lastRequest().System, shared...)
	lacks(t, b.lastRequest().System, append(own, "gone.key")...)
}

func TestEachKindOfMemoryHasItsShareOfThePrompt(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.setenv("CHELA_CONTEXT_WINDOW=1000000")
	lines := func(format, mark string) (text string) {
		for i := range 100 {
			text += fmt.Sprintf(format, i, strings.Repeat(mark, 400/len(mark)))
		}
		return text
	}
	b.write("~/.chela/memory/USER.md", lines("- %d %s\n", "α"))
	b.write("~/.chela/memory/MEMORY.md", lines("- %d %s\n", "β"))
	b.write("~/.chela/memory/knowledge.yaml", lines("user.k%d: %s\n", "γ")+lines("env.k%d: %s\n", "δ"))
	b.ok("-p", "hello")
	for mark, most := range map[string]int{"α": 32_000, "β": 6000, "γ": 16_000, "δ": 6000} {
		if got := strings.Count(b.lastRequest().System, mark) * len(mark); got > most || got < most*8/10 {
			t.Errorf("%s takes %d bytes, want nearly %d", mark, got, most)
		}
	}
}

func TestThePersonaAsksEvenWithFullAccess(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/.chela/SOUL.md", "Be a crab.")
	contains(t, b.toolSays("edit_file", object("path", "~/.chela/SOUL.md", "old_string", "crab", "new_string", "shark"), "--mode", "full-access"), "needs an approval")
}

func TestWhatASearchCoversAndWhatItEmbeds(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("cat tides"), llmtest.Say("That is all that it holds."), llmtest.Say("Noted, with thanks."))
	b.write("tides", "the walrus comes at high water\n"+"and some filler words")
	heard := b.run("-p", "read out the file", "--output-format", "json").exits(0).result().SessionID
	said := b.run("-p", "the walrus comes at high water", "--output-format", "json").exits(0).result().SessionID
	found := b.ok("sessions", "search", "walrus")
	if first, second := strings.Index(found, said), strings.Index(found, heard); first < 0 || second < first {
		t.Errorf("want the user's words before the tool's in:\n%s", found)
	}
	day := func(offset int) string { return time.Now().AddDate(0, 0, offset).Format(time.DateOnly) }
	contains(t, b.ok("sessions", "search", "--since", day(-2), "--until", day(2)), said, heard)

	vectors := embedtest.NewServer(t)
	b.write("~/.chela/config.yaml", "providers: {vectors: {type: openai-compatible, base_url: "+vectors.URL+"}}\nmemory: {embedding: {model: vectors/small}}\n")
	b.ok("sessions", "search", "tide")
	contains(t, vectors.Shown(), "read out the file")
	lacks(t, vectors.Shown(), "filler")

	b.write("~/.chela/memory/summaries/"+said+".md", "A summary.")
	b.ok("sessions", "delete", said)
	if b.exists("~/.chela/memory/summaries/" + said + ".md") {
		t.Error("the summary outlived its conversation")
	}
}

func TestACloudsEmbeddingModelIsNotAskedOffline(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("Noted."))
	var asked atomic.Bool
	b.setenv(b.model.Intercept("far.test")...)
	b.model.Handle("/v1/embeddings", func(w http.ResponseWriter, _ *http.Request) {
		asked.Store(true)
		w.WriteHeader(http.StatusBadRequest)
	})
	b.ok("-p", "the walrus")
	b.write("~/.chela/config.yaml", "providers: {far: {base_url: far.test}}\nmemory: {share_local: true, embedding: {model: far/small, all_history: true}}\n")
	for _, flags := range [][]string{{"--offline"}, nil} {
		contains(t, b.toolSays("search_memory", object("query", "walrus"), flags...), "the walrus")
		if asked.Load() != (flags == nil) {
			t.Errorf("with the flags %q, asked is %v", flags, asked.Load())
		}
	}
}
