package engine

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"chela/internal/model/llm"
	"chela/internal/model/llmtest"
	"chela/internal/model/provider"
	"chela/internal/protocol"
)

// held returns a reply that waits for release, and a channel that closes when it was asked for.
func held(t *testing.T, reply llmtest.Reply, then ...llmtest.Reply) (c *client, asked, release chan struct{}) {
	asked, release = make(chan struct{}), make(chan struct{})
	reply.Wait = release
	return newClient(t, llmtest.NewServerFunc(t, func(r llmtest.Request) llmtest.Reply {
		if r.Index > 0 {
			return then[r.Index-1]
		}
		close(asked)
		return reply
	})).open(), asked, release
}

func TestTypingSteersTheTurnAtItsNextStep(t *testing.T) {
	for name, first := range map[string]llmtest.Reply{"after a call": llmtest.Call("glob", `{"pattern":"*"}`), "after an answer": llmtest.Say("done")} {
		t.Run(name, func(t *testing.T) {
			c, asked, release := held(t, first, llmtest.Say("in blue, then"))
			c.say("paint it")
			<-asked
			c.say("make it blue")
			close(release)
			if result := c.ends(protocol.Done); result.Text != "in blue, then" || c.lastRequest().LastUser() != "make it blue" {
				t.Fatalf("%+v after %q", result, c.lastRequest().LastUser())
			}
		})
	}
}

func TestAnInterruptKeepsWhatWasSaid(t *testing.T) {
	c, asked, _ := held(t, llmtest.Say("never"))
	c.say("go")
	<-asked
	c.say("typed meanwhile")
	c.submit(protocol.Request{Type: protocol.Cancel})
	c.ends(protocol.Interrupted)
	info, err := c.engine.Info(t.Context(), c.id)
	check(t, err)
	conversation, _ := c.engine.find(c.id)
	var typed []string
	for _, entry := range conversation.Log.State().History {
		typed = append(typed, entry.Typed)
	}
	if info.Busy || !strings.Contains(strings.Join(typed, "|"), "typed meanwhile") {
		t.Fatalf("busy %v, typed %q", info.Busy, typed)
	}
}

func TestAnIdleCommandAndATurnNeverOverlap(t *testing.T) {
	entered, leave := make(chan struct{}), make(chan struct{})
	slow := Command{Name: "slow", Idle: true, Run: func(context.Context, *Call) (protocol.Reply, error) {
		close(entered)
		<-leave
		return protocol.Reply{}, nil
	}}
	release := make(chan struct{})
	c := newClient(t, llmtest.NewServer(t, llmtest.Reply{Text: "ok", Wait: release}), slow).open()
	ended := make(chan error)
	go func() {
		_, err := c.engine.Command(t.Context(), c.id, "/slow")
		ended <- err
	}()
	<-entered
	if c.say("go"); len(c.model.Requests()) > 0 {
		t.Fatal("the turn started under the command")
	}
	close(leave)
	check(t, <-ended)
	if _, err := c.engine.Command(t.Context(), c.id, "/slow"); protocol.CodeOf(err) != protocol.Busy {
		t.Fatalf("under a turn: %v", err)
	}
	close(release)
	c.ends(protocol.Done)
}

func TestClosingEndsARunningTurnAndFreesTheConversation(t *testing.T) {
	c, asked, _ := held(t, llmtest.Say("never"))
	c.say("go")
	<-asked
	c.request.Resume = c.id
	if _, err := New(Options{}).Open(t.Context(), c.request); protocol.CodeOf(err) != protocol.Locked {
		t.Fatalf("another engine got %v, want it locked", err)
	}
	check(t, c.engine.Close(t.Context(), c.id))
	c.ends(protocol.Interrupted)
	listed, err := c.engine.List(t.Context(), protocol.ListRequest{Caller: c.request.Caller})
	if check(t, err); len(listed) != 1 || listed[0].Status != protocol.Paused {
		t.Fatalf("%+v", listed)
	}
	c.open()
}

func TestARejectedImageIsSetAside(t *testing.T) {
	c := newClient(t, llmtest.NewServerFunc(t, func(r llmtest.Request) llmtest.Reply {
		if r.Images() > 0 {
			return llmtest.Fail(400, "Could not process image")
		}
		return llmtest.Say("without it, then")
	})).open()
	const dot = "GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;"
	c.submit(protocol.Request{Type: protocol.Prompt, Text: "look", Images: []protocol.Image{{Data: []byte(dot)}}})
	if c.ends(protocol.Done); len(c.model.Requests()) != 2 {
		t.Fatalf("%d requests", len(c.model.Requests()))
	}
	err := c.engine.Submit(t.Context(), c.id, protocol.Request{Type: protocol.Prompt, Images: []protocol.Image{{Data: []byte("no image")}}})
	if protocol.CodeOf(err) != protocol.Invalid {
		t.Fatalf("a broken image: %v", err)
	}
}

// busyModel makes ten calls a turn, in process, so that a long conversation takes seconds.
type busyModel struct{ calls int }

func (m *busyModel) Stream(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	part := protocol.TextPart("A sentence that reports on the work so far, as a model would write it at this point.")
	if m.calls++; m.calls%11 != 0 && !req.ForbidTools {
		arguments := fmt.Appendf(nil, `{"path":"big.txt","offset":%d,"limit":100}`, 1+m.calls%800)
		part = protocol.Part{Kind: protocol.PartCall, Call: &protocol.ToolCall{ID: fmt.Sprint("call", m.calls), Name: "read_file", Arguments: arguments}}
	}
	message := &protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{part}}
	return &llm.Response{Message: message, Stop: protocol.StopEnd, Usage: protocol.Usage{Input: req.Estimate(), Output: 30}}, nil
}

// BenchmarkEightHours is a step every three seconds for eight hours. The heap
// after the first hour and after the last should be alike.
func BenchmarkEightHours(b *testing.B) {
	const turnsAnHour = 110
	c := newClient(b, llmtest.NewServer(b))
	c.write(c.dir+"/big.txt", strings.Repeat("a line of source code, of an ordinary length\n", 1000))
	for b.Loop() {
		model := provider.Fixed(protocol.Model{ID: "busy", ContextWindow: 200_000, MaxTokens: 8000, Tools: true}, &busyModel{})
		conversation, err := c.engine.OpenWith(b.Context(), c.request, Dependencies{Connection: model})
		check(b, err)
		for hour := 1; hour <= 8; hour++ {
			for range turnsAnHour {
				after := conversation.Log.State().Seq
				check(b, conversation.Prompt(b.Context(), "go on", protocol.TextPart("go on")))
				for e := range conversation.Log.Subscribe(b.Context(), after) {
					if e.TurnEnd != nil {
						break
					}
				}
			}
			if hour == 1 || hour == 8 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				b.ReportMetric(float64(stats.HeapAlloc)/(1<<20), fmt.Sprintf("MiB-at-hour-%d", hour))
			}
		}
	}
}

func TestQuotedWordsAreMaskedByTheirShape(t *testing.T) {
	c := newClient(t, llmtest.NewServer(t, llmtest.Say("a failed build"))).open()
	token := "ghp_" + strings.Repeat("Ab3xZ9", 6)
	c.submit(protocol.Request{Type: protocol.Prompt, Text: "what is this?", Quoted: "the build failed with " + token})
	c.ends(protocol.Done)
	if sent := c.lastRequest().Text(); strings.Contains(sent, token) || !strings.Contains(sent, "failed with [chela-masked:") {
		t.Errorf("the model got %q", c.lastRequest().LastUser())
	}
}
