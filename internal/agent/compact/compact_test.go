package compact

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"chela/internal/model/llm"
	"chela/internal/protocol"
	"chela/internal/store/history"
	"chela/internal/system/config"
)

const goodSummary = "The model's own summary, which is long enough to carry the conversation on without a digest."

// A chat is a history with a scripted model that refuses what exceeds its window.
type chat struct {
	Input
	seq      int64
	requests []*llm.Request
}

func reply(text string) *llm.Response {
	return &llm.Response{Message: &protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{protocol.TextPart(text)}}}
}

func newChat(window int) *chat {
	c := &chat{Input: Input{Reason: Automatic, Model: protocol.Model{ContextWindow: window, MaxTokens: 8192}, Settings: config.Compaction{KeepRecentMessages: 4},
		Prefix: &protocol.Prefix{Layers: []protocol.Layer{{Text: "system"}}, Tools: []protocol.ToolSpec{{Name: "shell"}}}}}
	c.Call = func(_ context.Context, req *llm.Request) (*llm.Response, error) {
		if c.requests = append(c.requests, req); req.Estimate() > window {
			return nil, &llm.Error{Kind: llm.ErrOverflow}
		}
		return reply(goodSummary), nil
	}
	return c
}

func (c *chat) add(m *protocol.Message, typed string) {
	c.seq++
	c.History = append(c.History, protocol.Entry{Seq: c.seq, Message: m, Typed: typed})
}

func (c *chat) user(text string) { c.add(protocol.UserText(text), text) }

func (c *chat) step(said, output int) {
	id := fmt.Sprint("c", c.seq)
	c.add(&protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{{Kind: protocol.PartReasoning, Text: "hm"}, protocol.TextPart(strings.Repeat("s", said)),
		{Kind: protocol.PartCall, Call: &protocol.ToolCall{ID: id, Name: "shell", Arguments: json.RawMessage(`{"command":"make"}`)}}}}, "")
	c.add(protocol.ResultMessage(protocol.ToolResult{CallID: id, Name: "shell", Text: strings.Repeat("o", output)}), "")
}

func (c *chat) due() bool { return Due(size(c.History), c.Model, c.Settings) }

func (c *chat) text() string {
	var all strings.Builder
	for _, e := range c.History {
		all.WriteString(e.Message.Text())
	}
	return all.String()
}

func (c *chat) compact(t interface{ Fatal(...any) }) protocol.Compaction {
	result, err := Run(context.Background(), c.Input)
	if err != nil {
		t.Fatal(err)
	}
	c.History = history.Apply(c.History, result)
	return result
}

func TestStubsComeFirstAndNeedNoModel(t *testing.T) {
	c := newChat(32_000)
	c.user("go")
	for !c.due() {
		c.step(20, 4000)
	}
	last := c.History[len(c.History)-1].Message
	result := c.compact(t)
	if result.Summary != "" || len(c.requests) > 0 || c.History[len(c.History)-1].Message != last || result.TokensAfter*4 > result.TokensBefore {
		t.Errorf("%+v after %d calls", result, len(c.requests))
	}
	if stub := c.History[2].Message.Parts[0].Result.Text; !strings.Contains(stub, `load_chat with {"event":3}`) {
		t.Errorf("stub: %s", stub)
	}
	if !reflect.DeepEqual(history.Apply(c.History, result), c.History) {
		t.Error("a stub was stubbed again")
	}
}

func TestTheSummaryRequestReusesTheCachedPrefix(t *testing.T) {
	c := newChat(32_000)
	c.user("go")
	for !c.due() {
		c.step(4000, 20)
	}
	c.CacheKey, c.Focus = "key", "the parser"
	before := c.History
	c.compact(t)
	req := c.requests[0]
	if len(c.requests) != 1 || !req.ForbidTools || req.System != "system" || len(req.Tools) != 1 || req.CacheKey != "key" || req.Estimate()+req.MaxTokens > 32_000 ||
		!slices.EqualFunc(before, req.Messages[:len(req.Messages)-1], func(e protocol.Entry, m *protocol.Message) bool { return e.Message == m }) ||
		!strings.Contains(req.Messages[len(before)].Text(), "the parser") {
		t.Errorf("request: %+v", req)
	}
	if len(c.History) != 5 || !strings.Contains(c.text(), goodSummary) {
		t.Errorf("%d entries", len(c.History))
	}
}

func TestRulesAndOpenWorkSurviveTwentyCompactions(t *testing.T) {
	const first, later, buried = "Port the parser. The file vendor/x.c is off limits.", "Never rename a public function.", "Do not upgrade the compiler."
	const rules = "<project-rules file=\"a/AGENTS.md\">\nTabs.\n</project-rules>"
	c := newChat(16_000)
	c.Plan = []protocol.PlanItem{{Text: "finish the lexer", Status: protocol.PlanInProgress}}
	c.user(first)
	c.add(protocol.UserText(rules).As(protocol.KindRules, protocol.FromChela), "")
	c.user("Thanks. " + later)
	c.user(strings.Repeat("log line\n", 800) + buried + "\n" + strings.Repeat("log line\n", 800))
	for round := range 20 {
		for !c.due() {
			c.user(fmt.Sprintf("Now step %d. %s", c.seq, strings.Repeat("More detail here. ", 20)))
			c.step(2000, 900)
		}
		if result := c.compact(t); result.Summary == "" || result.TokensAfter > result.TokensBefore*2/3 {
			t.Fatalf("round %d: from %d to %d tokens", round, result.TokensBefore, result.TokensAfter)
		}
	}
	for _, want := range []string{first, later, buried, rules, "[in_progress] finish the lexer"} {
		if n := strings.Count(c.text(), want); n != 1 {
			t.Errorf("%q is there %d times", want, n)
		}
	}
}

func TestAHistoryTooLongToSummariseIsChunked(t *testing.T) {
	for _, steps := range []int{15, 400} {
		c := newChat(8000)
		c.user("go")
		for range steps {
			c.step(2000, 2000)
		}
		if result := c.compact(t); result.Summary != goodSummary || c.due() || len(c.requests) < 2 || len(c.requests) > maxChunks {
			t.Errorf("%d steps: %d calls, %d tokens left, summary %.80q", steps, len(c.requests), size(c.History), result.Summary)
		}
	}
}

func TestABadSummaryFallsBackToADigest(t *testing.T) {
	refusal := reply(goodSummary)
	refusal.Stop = protocol.StopRefusal
	for name, answer := range map[string]*llm.Response{"empty": reply(" \n"), "thin": reply("OK"), "refused": refusal, "failed": nil} {
		c := newChat(32_000)
		c.Reason = Manual
		c.Call = func(context.Context, *llm.Request) (*llm.Response, error) {
			if answer == nil {
				return nil, errors.New("down")
			}
			return answer, nil
		}
		told := false
		c.Notify = func(...string) error {
			told = true
			return nil
		}
		c.user("the task")
		for range 5 {
			c.step(10, 10)
		}
		if result := c.compact(t); !strings.Contains(result.Summary, `- shell {"command":"make"}`) || !strings.Contains(c.text(), "the task") {
			t.Errorf("%s: %q", name, result.Summary)
		}
		if want := name != "thin"; told != want {
			t.Errorf("%s: the user was told: %t, want %t", name, told, want)
		}
	}
}

func TestNothingChangesWithoutAGainOrAfterAnInterrupt(t *testing.T) {
	c := newChat(200_000)
	c.Settings.TokenThreshold = 10
	c.user("go")
	c.step(5000, 10)
	if _, err := Run(t.Context(), c.Input); !errors.Is(err, ErrNothing) {
		t.Errorf("all is recent, but: %v", err)
	}
	c.Reason = Manual
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, c.Input); !errors.Is(err, context.Canceled) {
		t.Errorf("interrupted, but: %v", err)
	}
}

func TestOverflowShrinksWhatSeemedToFit(t *testing.T) {
	for _, sizes := range [][2]int{{3000, 10}, {10, 3000}} {
		c := newChat(200_000)
		c.Reason, c.Settings.KeepRecentMessages = Overflow, 12
		c.user("go")
		for range 5 {
			c.step(sizes[0], sizes[1])
		}
		if result := c.compact(t); result.TokensAfter*2 > result.TokensBefore {
			t.Errorf("%v: from %d to %d", sizes, result.TokensBefore, result.TokensAfter)
		}
	}
}

func TestDropImages(t *testing.T) {
	c := newChat(0)
	c.add(&protocol.Message{Role: protocol.RoleUser, Parts: []protocol.Part{{Kind: protocol.PartImage, Image: &protocol.Image{}}}}, "look")
	c.add(protocol.ResultMessage(protocol.ToolResult{Text: "shot", Images: []protocol.Image{{}}}), "")
	after := history.Apply(c.History, protocol.Compaction{DropImages: true})
	if r := after[1].Message.Parts[0].Result; !strings.Contains(after[0].Message.Text(), "set aside") || r.Images != nil || !strings.HasPrefix(r.Text, "shot") {
		t.Errorf("%+v", r)
	}
	if len(c.History[1].Message.Parts[0].Result.Images) != 1 {
		t.Error("the old history was changed")
	}
}

func TestAnyHistoryCompactsToAValidOneThatFits(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		c := newChat(rapid.SampledFrom([]int{4096, 16_000, 64_000}).Draw(t, "window"))
		c.Settings.KeepRecentMessages = rapid.IntRange(0, 20).Draw(t, "keep")
		c.user("the first message")
		for range 40 {
			if rapid.Bool().Draw(t, "user") {
				c.user(strings.Repeat("Some words. ", rapid.IntRange(1, 200).Draw(t, "typed")))
			} else {
				c.step(rapid.IntRange(0, 3000).Draw(t, "said"), rapid.IntRange(0, 60_000).Draw(t, "output"))
			}
			if !c.due() {
				continue
			}
			c.compact(t)
			if c.due() || !strings.Contains(c.text(), "the first message") || c.History[0].Message.Role != protocol.RoleUser {
				t.Fatalf("%d tokens are left", size(c.History))
			}
			for i, e := range c.History {
				p := e.Message.Parts[0]
				if p.Kind == protocol.PartReasoning || p.Kind == protocol.PartResult && len(c.History[i-1].Message.Calls()) == 0 {
					t.Fatalf("entry %d is a stray %s", i, p.Kind)
				}
			}
		}
	})
}
