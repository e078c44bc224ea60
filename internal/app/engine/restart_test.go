package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

func appendTo(name string) llmtest.Reply {
	return llmtest.Call("shell", `{"command":"echo ran >> `+name+`"}`)
}

// restart stops the engine, and opens the conversation in a new one without any of its flags.
func (c *client) restart() protocol.Info {
	c.t.Helper()
	c.engine.Shutdown()
	c.engine = New(c.engine.Options)
	c.t.Cleanup(c.engine.Shutdown)
	c.request = protocol.OpenRequest{Caller: c.request.Caller, Resume: c.id, Interactive: c.request.Interactive}
	c.open()
	info, err := c.engine.Info(c.t.Context(), c.id)
	check(c.t, err)
	return info
}

func (c *client) approve(q *protocol.Approval, choice protocol.Choice) {
	c.t.Helper()
	c.submit(protocol.Request{Type: protocol.Approve, Answer: &protocol.Answer{ID: q.ID, Choice: choice}})
}

func (c *client) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(c.dir, name))
	return string(text)
}

func TestAWaitingApprovalSurvivesARestartAndRunsItsCallOnce(t *testing.T) {
	c := asking(t, appendTo("a"), llmtest.Say("ok"))
	c.say("go")
	asked := c.await(protocol.EventApproval).Approval
	info := c.restart()
	if info.Waiting == nil || info.Waiting.ID != asked.ID || info.Mode != protocol.AskFirst {
		t.Fatalf("waiting %+v in mode %s, want %s in ask mode", info.Waiting, info.Mode, asked.ID)
	}
	c.approve(asked, protocol.Once)
	if result := c.ends(protocol.Done); result.Steps != 2 || c.read("a") != "ran\n" {
		t.Errorf("%d steps wrote %q, want 2 steps and one run", result.Steps, c.read("a"))
	}
}

func TestAPlanThatChangedDuringARestartIsAskedAgain(t *testing.T) {
	c := asking(t, llmtest.Call("read_file", `{"path":"a.txt"}`), llmtest.Call("write_file", `{"path":"a.txt","content":"new\n"}`), llmtest.Say("ok"))
	c.write(filepath.Join(c.dir, "a.txt"), "old\n")
	c.say("go")
	stale := c.await(protocol.EventApproval).Approval
	c.write(filepath.Join(c.dir, "a.txt"), "the user's work\n")
	c.restart()
	conversation, err := c.engine.find(c.id)
	check(t, err)
	for e := range conversation.Log.Subscribe(t.Context(), 0) {
		if q := e.Approval; q != nil && q.ID != stale.ID {
			if !strings.Contains(q.Diff, "-the user's work") || !strings.Contains(q.Reason, "has changed") {
				t.Errorf("asked %+v, want the new diff and the reason", q)
			}
			break
		}
	}
	err = c.engine.Submit(t.Context(), c.id, protocol.Request{Type: protocol.Approve, Answer: &protocol.Answer{ID: stale.ID, Choice: protocol.Once}})
	if protocol.CodeOf(err) != protocol.NotFound || c.read("a.txt") != "the user's work\n" {
		t.Errorf("the stale answer gave %v and left %q, want it refused", err, c.read("a.txt"))
	}
}

func TestACallThatOnlyWaitedIsNotReportedAsUnknown(t *testing.T) {
	c := asking(t, appendTo("a"), llmtest.Say("ok"))
	c.say("go")
	c.await(protocol.EventApproval)
	c.request.Interactive = false
	c.restart()
	c.say("never mind")
	c.ends(protocol.Interrupted)
	c.ends(protocol.Done)
	if result := c.lastRequest().Results()[0]; !strings.Contains(result, "It did not run") || c.exists("a") {
		t.Errorf("the model read %q, want that the call did not run", result)
	}
}

func TestAGrantSurvivesARestart(t *testing.T) {
	c := asking(t, touch("a"), llmtest.Say("ok"), touch("b"), llmtest.Say("ok"))
	c.say("go")
	c.answer(protocol.Conversation, "")
	c.ends(protocol.Done)
	c.restart()
	c.say("again")
	if c.ends(protocol.Done); !c.exists("b") {
		t.Error("b was not made, want the grant to hold")
	}
}

func TestAGrantDoesNotFollowAConversationToAnotherFolder(t *testing.T) {
	c := asking(t, touch("a"), llmtest.Say("ok"), touch("b"))
	c.say("go")
	c.answer(protocol.Conversation, "")
	c.ends(protocol.Done)
	c.request.Dir = t.TempDir()
	c.restart()
	c.say("again")
	c.await(protocol.EventApproval)
}

func TestAQueuedMessageSurvivesARestart(t *testing.T) {
	c := asking(t, touch("a"), llmtest.Say("ok"))
	c.say("go")
	q := c.await(protocol.EventApproval).Approval
	c.say("in blue")
	if info := c.restart(); len(info.Queued) != 1 {
		t.Fatalf("queued %+v, want the message", info.Queued)
	}
	c.approve(q, protocol.Once)
	if c.ends(protocol.Done); c.lastRequest().LastUser() != "in blue" {
		t.Errorf("the model last read %q, want the queued message", c.lastRequest().LastUser())
	}
}

func TestAWithdrawnMessageNeverReachesTheModel(t *testing.T) {
	c, asked, release := held(t, llmtest.Say("done"))
	c.say("go")
	<-asked
	c.submit(protocol.Request{ID: "second", Type: protocol.Prompt, Text: "oops"})
	c.submit(protocol.Request{ID: "second", Type: protocol.Withdraw})
	close(release)
	if c.ends(protocol.Done); len(c.model.Requests()) != 1 {
		t.Errorf("%d requests, want 1", len(c.model.Requests()))
	}
}

func TestAPromptThatIsSentTwiceIsTakenOnce(t *testing.T) {
	c := newClient(t, llmtest.NewServer(t, llmtest.Say("ok"))).open()
	prompt := protocol.Request{ID: "mine", Type: protocol.Prompt, Text: "go"}
	c.submit(prompt)
	if end := c.await(protocol.EventTurnEnd); end.RequestID != "mine" {
		t.Errorf("the turn's end names %q, want the request", end.RequestID)
	}
	c.restart()
	c.submit(prompt)
	if info, _ := c.engine.Info(t.Context(), c.id); info.Turns != 1 {
		t.Errorf("%d turns, want 1", info.Turns)
	}
}

func TestOnlyTheInterfaceRemembersOfflineAndAStricterMode(t *testing.T) {
	for _, want := range []struct {
		interactive   bool
		before, after protocol.Mode
	}{
		{true, protocol.ReadOnly, protocol.ReadOnly},
		{true, protocol.FullAccess, protocol.WorkspaceWrite},
		{false, protocol.ReadOnly, protocol.WorkspaceWrite},
	} {
		c := newClient(t, llmtest.NewServer(t, llmtest.Say("ok")))
		c.request.Mode, c.request.Offline, c.request.MaxSteps = want.before, true, 7
		c.open().say("go")
		c.ends(protocol.Done)
		c.request.Interactive = want.interactive
		mode := c.restart().Mode
		resumed, err := c.engine.find(c.id)
		check(t, err)
		if got := resumed.Request; mode != want.after || got.Offline != want.interactive || got.MaxSteps != 0 {
			t.Errorf("%+v: resumed in %s, with offline %t and a limit of %d", want, mode, got.Offline, got.MaxSteps)
		}
	}
}

func TestAnAddedFolderSurvivesARestart(t *testing.T) {
	other, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	path := filepath.ToSlash(filepath.Join(other, "a.txt"))
	c := newClient(t, llmtest.NewServer(t, llmtest.Say("ok"), llmtest.Call("write_file", `{"path":"`+path+`","content":"x"}`), llmtest.Say("ok")))
	c.request.AddDirs = []string{other}
	c.open().say("go")
	c.ends(protocol.Done)
	c.restart()
	c.say("write")
	c.ends(protocol.Done)
	if _, err := os.Stat(path); err != nil {
		t.Errorf("%v, want the file written unasked", err)
	}
}

func TestTheTurnGoesOnWhileOneOfTwoClientsCloses(t *testing.T) {
	c, asked, release := held(t, llmtest.Say("done"))
	c.say("go")
	<-asked
	c.request.Resume = c.id
	_, err := c.engine.Open(t.Context(), c.request)
	check(t, err)
	check(t, c.engine.Close(t.Context(), c.id))
	close(release)
	c.ends(protocol.Done)
}

func TestAClientThatAsksForOtherTermsCannotAttach(t *testing.T) {
	c := newClient(t, llmtest.NewServer(t)).open()
	c.request.Resume = c.id
	c.request.Mode = protocol.ReadOnly
	if _, err := c.engine.Open(t.Context(), c.request); protocol.CodeOf(err) != protocol.Locked {
		t.Errorf("got %v, want locked", err)
	}
}

func TestAConversationThatIsLeftFinishesAndCloses(t *testing.T) {
	c, asked, release := held(t, llmtest.Say("done"))
	c.say("go")
	<-asked
	check(t, c.engine.Leave(t.Context(), c.id))
	close(release)
	c.ends(protocol.Done)
	c.engine.AwaitUnattended(t.Context())
	if open := c.engine.OpenCount(); open != 0 {
		t.Errorf("%d conversations are open, want none", open)
	}
}

func TestAConversationThatIsLeftParksAtAnApproval(t *testing.T) {
	c := asking(t, appendTo("a"), llmtest.Say("ok"))
	c.say("go")
	q := c.await(protocol.EventApproval).Approval
	check(t, c.engine.Leave(t.Context(), c.id))
	c.engine.AwaitUnattended(t.Context())
	listed, err := c.engine.List(t.Context(), protocol.ListRequest{Caller: c.request.Caller})
	if check(t, err); listed[0].Waiting == nil || c.engine.OpenCount() != 0 {
		t.Fatalf("listed %+v, want it closed and waiting", listed[0])
	}
	c.restart()
	c.approve(q, protocol.Once)
	if c.ends(protocol.Done); c.read("a") != "ran\n" {
		t.Errorf("wrote %q, want one run", c.read("a"))
	}
}
