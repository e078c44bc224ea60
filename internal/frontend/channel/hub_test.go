package channel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/config"
)

// A fakeService hands out the same messages at every poll, and notes what is sent.
type fakeService struct {
	Chatter
	messages []Incoming
	refuse   func(chat string) error
	sent     []string
}

func (*fakeService) Name() string   { return "fake" }
func (*fakeService) Traits() Traits { return Traits{TextBytes: 100, Messages: 2, Buttons: 3} }

func (*fakeService) DirectChat(_ context.Context, user, _ string) (string, error) { return user, nil }

func (f *fakeService) Receive(context.Context, string) ([]Incoming, string, error) {
	return f.messages, "next", nil
}

func (f *fakeService) Send(_ context.Context, chat string, message Outgoing) (string, error) {
	if err := f.refuse(chat); err != nil {
		return "", err
	}
	f.sent = append(f.sent, chat+": "+message.Text.String())
	return message.Key, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestHub(t *testing.T, home string, service *fakeService) *Hub {
	h, err := NewHub(Channel{service, []string{"me"}}, nil, config.Home(home), protocol.Caller{})
	must(t, err)
	return h
}

// deliverFor runs the outbox on synctest's clock.
func deliverFor(t *testing.T, h *Hub, length time.Duration, posts ...post) {
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	h.saveWith(ctx, posts, func(*state) {})
	h.deliver(ctx)
}

func postTo(chat, text string) post {
	p := say(text)[0]
	p.chat = chat
	return p
}

func TestAMessageThatComesAgainAfterARestartIsStoredOnce(t *testing.T) {
	home := t.TempDir()
	service := &fakeService{messages: []Incoming{{ID: "1", Chat: "c", Sender: "me", Text: "/help"}}}
	var h *Hub
	for range 2 {
		h = newTestHub(t, home, service)
		_, err := h.receiveOnce(t.Context(), "")
		must(t, err)
	}
	if inbox := h.ledger.state.Inbox; len(inbox) != 1 {
		t.Errorf("the inbox has %+v, want one letter", inbox)
	}
}

func TestAMessageThatCannotBeStoredIsNotConfirmed(t *testing.T) {
	h := newTestHub(t, t.TempDir(), &fakeService{messages: []Incoming{{ID: "1", Chat: "c", Sender: "me", Text: "/help"}}})
	must(t, os.MkdirAll(h.path(stateName, "in the way"), 0o700))
	cursor, err := h.receiveOnce(t.Context(), "old")
	if cursor != "old" || err == nil || len(h.ledger.state.Received) != 0 {
		t.Errorf("got the cursor %q, %v and %v; want the old one, an error, and nothing noted", cursor, err, h.ledger.state.Received)
	}
}

func TestAChatThatFailsHoldsUpNoOtherAndIsGivenUpAfterADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		service := &fakeService{refuse: func(chat string) error {
			if chat != "down" {
				return nil
			}
			attempts++
			return &Refusal{Status: http.StatusTooManyRequests, RetryAfter: time.Hour}
		}}
		h := newTestHub(t, t.TempDir(), service)
		deliverFor(t, h, 48*time.Hour, postTo("down", "lost"), postTo("up", "one"), postTo("up", "two"))
		if !slices.Equal(service.sent, []string{"up: one", "up: two"}) || attempts != 25 || len(h.ledger.state.Failures) != 1 {
			t.Errorf("sent %q, with %d attempts and %+v; want both others, 25 and one failure", service.sent, attempts, h.ledger.state.Failures)
		}
	})
}

func TestAChatThatMovesKeepsItsMessagesAndItsConversation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := &fakeService{refuse: func(chat string) error {
			if chat == "old" {
				return &Refusal{Status: http.StatusBadRequest, MovedTo: "new"}
			}
			return nil
		}}
		h := newTestHub(t, t.TempDir(), service)
		must(t, h.bind("old", &attachment{id: "kept"}))
		deliverFor(t, h, time.Minute, postTo("old", "one"), postTo("old", "two"))
		if !slices.Equal(service.sent, []string{"new: one", "new: two"}) || h.chatOf("new").Session != "kept" {
			t.Errorf("sent %q, and the new chat is %+v", service.sent, h.chatOf("new"))
		}
	})
}

func TestAnApprovalThatCannotBeShownWholeCanOnlyBeRefused(t *testing.T) {
	h := newTestHub(t, t.TempDir(), &fakeService{})
	h.chatter = nil
	q := protocol.Approval{Kind: protocol.Permission, Title: strings.Repeat("echo a; ", 50), Choices: []protocol.Choice{protocol.Once, protocol.Refuse}}
	actions := h.pack(h.approvalPost("id", "", q)).offer.Actions
	if len(actions) != 1 || actions[0].Answer.Choice != protocol.Refuse {
		t.Errorf("offered %+v, want only the refusal", actions)
	}
}

type deafTransport struct{}

func (deafTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, errors.New("no answer from " + request.URL.String())
}

func TestAServerThatNeverAnswersIsGivenUpWithoutNamingTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := NewClient(nil, "12:secret")
		client.http.Transport = deafTransport{}
		began := time.Now()
		_, err := Call[Nothing](t.Context(), client, http.MethodPost, "https://service.test/bot12:secret/poll", Nothing{})
		if err == nil || strings.Contains(err.Error(), "secret") || time.Since(began) > time.Minute {
			t.Errorf("got %v after %s, want an error without the token within a minute", err, time.Since(began))
		}
	})
}

func TestTheFirstStoredVersionOpensWhole(t *testing.T) {
	l, err := openLedger("testdata/state.v1.json")
	must(t, err)
	again, err := json.Marshal(l.state)
	must(t, err)
	if string(again) != strings.TrimSpace(string(l.saved)) {
		t.Errorf("got %s, want %s", again, l.saved)
	}
}

func TestANoticeSaysWhetherItHasArrivedAndIsSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		refusal *Refusal
		// first and later are Notify's errors, while the service refuses and ten minutes after it has stopped.
		first, later string
		sent         int
	}{
		"taken":    {nil, "<nil>", "<nil>", 1},
		"held up":  {&Refusal{Status: 502, Reason: "down"}, "down (HTTP 502)", "<nil>", 1},
		"given up": {&Refusal{Status: 403, Reason: "blocked"}, "blocked (HTTP 403)", "blocked (HTTP 403)", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			mended := time.Now().Add(time.Minute)
			service := &fakeService{refuse: func(string) error {
				if c.refusal != nil && time.Now().Before(mended) {
					return c.refusal
				}
				return nil
			}}
			h := newTestHub(t, t.TempDir(), service)
			ctx, stop := context.WithCancel(t.Context())
			h.tasks.Go(func() { h.deliver(ctx) })
			notice := Notice{Key: "key", Title: "tea"}
			first := fmt.Sprint(h.Notify(ctx, notice))
			time.Sleep(11 * time.Minute)
			later := fmt.Sprint(h.Notify(ctx, notice))
			stop()
			h.tasks.Wait()
			if first != c.first || later != c.later || len(service.sent) != c.sent {
				t.Errorf("%s: got %s, then %s, and sent %q; want %+v", name, first, later, service.sent, c)
			}
		})
	}
}

func TestOnlyOldFilesThatNothingWillSendLeaveTheSpool(t *testing.T) {
	h := newTestHub(t, t.TempDir(), &fakeService{})
	h.saveWith(t.Context(), []post{{files: []file{{"unsent", []byte("x")}}}}, func(*state) {})
	unsent, lost, fresh := h.ledger.state.Outbox[0].Key, h.spool(file{}).Key, h.spool(file{}).Key
	for _, key := range []string{unsent, lost} {
		must(t, os.Chtimes(h.path("files", key), time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	h.clearSpool()
	for key, want := range map[string]bool{unsent: true, lost: false, fresh: true} {
		if _, err := os.Stat(h.path("files", key)); (err == nil) != want {
			t.Errorf("got %v, want kept to be %v", err, want)
		}
	}
}

func TestAChatGivesOnlyCommandsThatAddNoRights(t *testing.T) {
	known := []protocol.CommandInfo{{Name: "config set"}, {Name: "trust"}, {Name: "plugin install"}, {Name: "deploy", Custom: true}}
	for line, want := range map[string]bool{
		"/schedule show a": true, "/schedule revoke a": true, "/mode ask": true, "/deploy": true, "!ls": true,
		"/schedule add a": false, "/mode full access": false, "/config set a b": false, "/trust": false, "/plugin install a": false,
	} {
		if err := checkCommand(line, known); (err == nil) != want {
			t.Errorf("%s gives %v, want allowed to be %v", line, err, want)
		}
	}
}

func TestAVeryLongAnswerComesWholeAsAFile(t *testing.T) {
	h := newTestHub(t, t.TempDir(), &fakeService{})
	text := strings.Repeat("word ", 100)
	parts := h.pack(postTo("c", text)).parts
	if whole, err := os.ReadFile(h.path("files", parts[len(parts)-1].Key)); len(parts) != 3 || string(whole) != text {
		t.Errorf("got %d parts and the file %q (%v), want the start, a hint and the whole text", len(parts), whole, err)
	}
}

func TestAPairingCodeLastsTenMinutes(t *testing.T) {
	for age, want := range map[time.Duration][]string{9 * time.Minute: {"me", "second"}, 11 * time.Minute: {"me"}} {
		synctest.Test(t, func(t *testing.T) {
			h := newTestHub(t, t.TempDir(), &fakeService{})
			_, _ = Pair(t.Context(), h.home, h.Name(), func(code string) { // the list tells how it went
				time.Sleep(age)
				h.pairs(Incoming{Chat: "c", Sender: "second", Text: code})
			})
			if got := h.allowed(); !slices.Equal(got, want) {
				t.Errorf("after %s it allows %q, want %q", age, got, want)
			}
		})
	}
}

func TestReportsGoToTheFirstAccountAndTheModelHearsOfTheLastThree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := &fakeService{refuse: func(string) error { return nil }}
		h := newTestHub(t, t.TempDir(), service)
		h.allow("second")
		for _, key := range []string{"a", "b", "c", "d"} {
			_, err := h.storeNotice(t.Context(), Notice{Key: key, Title: "report " + key})
			must(t, err)
		}
		deliverFor(t, h, time.Minute)
		if sent := strings.Join(service.sent, " "); strings.Count(sent, "me: ") != 4 || len(service.sent) != 4 {
			t.Errorf("sent %q, want all four to the first account", sent)
		}
		if heard := quote(h.chatOf(ownerKey("me")).Reports, letter{}); strings.Contains(heard, "report a") || strings.Count(heard, "A report") != 3 {
			t.Errorf("the model reads %q, want the last three", heard)
		}
	})
}

func TestAskAfterZeroForwardsNoApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		new(Supervisor).forwardApprovals(t.Context(), nil, protocol.Caller{}, 0)
		if took := time.Since(began); took != 0 {
			t.Errorf("it watched for %s, want it not to begin", took)
		}
	})
}
