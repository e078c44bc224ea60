//go:build linux || darwin

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	tg "chela/internal/frontend/channel/telegram/telegramtest"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
	"chela/internal/system/channelhealth"
)

func TestTelegramSurvivesKillsWithNothingLostOrRepeated(t *testing.T) {
	var lines []string
	for i := range 900 {
		lines = append(lines, fmt.Sprintf("line %04d 😀", i))
	}
	p := newPhone(t, shellCall("echo ran >> count"), llmtest.Say("**Here:**\n\n```go\n"+strings.Join(lines, "\n")+"\n```\nThe end."))
	p.Say(owner, "/mode ask")
	p.Say(owner, "go")
	eventually(t, "the messages are confirmed", func() bool { return p.Unconfirmed() == 0 })
	p.gets("Mode ask")
	p.killAfterReceipt(1)
	question := p.gets("echo ran >> count")
	p.killAfterReceipt(2)
	p.Press(owner, question, 0)
	p.gets("line 0000")
	p.killAfterReceipt(len(p.Sent()))
	p.gets("The end.")
	if got := regexp.MustCompile(`line \d+ 😀`).FindAllString(p.transcript(), -1); !slices.Equal(got, lines) {
		t.Errorf("got %d lines, want each of %d once and in order", len(got), len(lines))
	}
	if last := p.gets("line 0899"); last.Entities[0].Type != "pre" || last.Entities[0].Language != "go" {
		t.Errorf("the last part has %+v, want it still a block of Go", last.Entities)
	}
	if p.read("count") != "ran\n" || strings.Count(p.transcript(), "Mode ask") != 1 {
		t.Errorf("wrote %q after %q, want all done once", p.read("count"), p.transcript())
	}
	p.wantCalls(2)
}

// killAfterReceipt restarts the daemon between two messages. Telegram cannot drop the repeat of one that was under way.
func (p phone) killAfterReceipt(n int) {
	p.Fail(func(r tg.Request) *tg.Failure {
		if r.Method == "sendMessage" {
			return &tg.Failure{Status: 429, Parameters: tg.Object{"retry_after": 1}}
		}
		return nil
	})
	eventually(p.t, "every message has its receipt", func() bool {
		var state struct{ Receipts []json.RawMessage }
		check(p.t, json.Unmarshal([]byte(p.read("~/.chela/channels/telegram/state.json")), &state))
		return len(state.Receipts) >= max(n, len(p.Sent()))
	})
	p.killDaemon()
	p.Fail(nil)
	p.ok("daemon", "start")
}

func TestTelegramTellsOfATurnThatAKillCutOff(t *testing.T) {
	p := newPhone(t, shellCall(untilReleased))
	p.Say(owner, "work")
	p.awaitFile("started")
	p.killDaemon()
	p.write("release", "")
	p.ok("daemon", "start")
	eventually(t, "the chat is told", func() bool { return strings.Contains(strings.ToLower(p.transcript()), "stopped") })
	p.wantCalls(1)
}

func TestTelegramRetriesOnlyWhatMayPassAndShowsTheRest(t *testing.T) {
	p := newPhone(t, llmtest.Say("**first**"), llmtest.Say("second"), llmtest.Say("third"))
	failures := []*tg.Failure{{}, {Status: 429, Parameters: tg.Object{"retry_after": 1}}, {Status: 400, Description: "can't parse entities"}}
	refusals := 0
	p.Fail(func(r tg.Request) (failure *tg.Failure) {
		switch {
		case r.Text == "first" && len(failures) > 0:
			failure, failures = failures[0], failures[1:]
		case r.Text == "second":
			refusals++
			failure = &tg.Failure{Status: 403, Description: "Forbidden: bot was blocked by the user"}
		}
		return failure
	})
	p.Say(owner, "one")
	if plain := p.gets("first"); len(plain.Entities) != 0 {
		t.Errorf("got %+v, want plain text after the markup was refused", plain)
	}
	p.Say(owner, "two")
	p.awaitChannel("the failure shows", func(r channelhealth.Report) bool { return len(r.Failures) == 1 })
	contains(t, p.run("doctor").stdout, `Failed to deliver "second"`, "blocked")
	p.Say(owner, "three")
	p.gets("third")
	p.Fail(nil)
	if refusals != 1 {
		t.Errorf("tried a refused message %d times, want once", refusals)
	}
	eventually(t, "a test gets past the rate limit", func() bool { return p.run("channel", "test", "telegram").code == 0 })
	p.awaitChannel("the failure is cleared", func(r channelhealth.Report) bool { return r.Status == channelhealth.Fine })
}

func TestTelegramNamesASecondPollerAndNeverItsToken(t *testing.T) {
	p := newPhone(t)
	for want, failure := range map[string]tg.Failure{"another program polls": {Status: 409, Description: "Conflict " + tg.Token}, "EOF": {}} {
		p.ok("daemon", "stop")
		p.Fail(func(r tg.Request) *tg.Failure {
			if r.Method == "getUpdates" {
				return &failure
			}
			return nil
		})
		p.ok("daemon", "start", "--debug")
		p.awaitChannel("it says "+want, func(r channelhealth.Report) bool { return strings.Contains(r.Problem, want) })
		lacks(t, p.ok("channel", "list")+p.sh("cat ~/.chela/logs/*.log ~/.chela/channels/telegram/*.json"), tg.Token)
	}
}

func TestTelegramGetsATasksApprovalAndReportAndAReplyHasItsContext(t *testing.T) {
	p := newPhone(t, shellCall("touch made.txt"), llmtest.Say("the task is done"), llmtest.Say("because of plums"))
	p.background("--mode", "ask")
	p.Press(owner, p.gets("touch made.txt"), 0)
	report := p.gets("the task is done")
	p.Write(owner, owner, tg.Object{"text": "why?", "reply_to_message": tg.Object{"message_id": report.ID, "from": tg.Object{"id": tg.BotID}}})
	p.gets("because of plums")
	contains(t, p.lastRequest().Text(), "do the work", "why?")
	if report.Markup.Rows[0][0].Text != "Undo" {
		t.Errorf("the report has %+v, want Undo", report.Markup)
	}
}

func TestTelegramTellsOfATaskThatAShutdownCutOff(t *testing.T) {
	p := newPhone(t, shellCall(untilReleased))
	p.background()
	p.awaitFile("started")
	p.ok("daemon", "stop")
	p.ok("daemon", "start")
	contains(t, p.gets("did not finish").Text, "chela was stopped", "chela attach")
}

func TestTelegramAChatHearsOfTheReminderThatItWasSent(t *testing.T) {
	p := newPhone(t, llmtest.Say("the fern"))
	p.ok("schedule", "add", "plants", "--every", "24h", "--say", "water the plants", "--notify", "telegram")
	p.ok("schedule", "run", "plants")
	p.gets("water the plants")
	p.Say(owner, "which ones?")
	p.gets("the fern")
	contains(t, p.lastRequest().Text(), "water the plants")
}

func TestTelegramAnswersATerminalAndTheFirstAnswerWins(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--no-daemon", "--no-daemon=false"} {
		t.Run(flag, func(t *testing.T) { answerTerminalAndPhone(t, flag) })
	}
}

func TestOpeningTheInterfaceStartsTelegram(t *testing.T) {
	p := newPhone(t)
	p.ok("daemon", "stop")
	p.screen()
	p.Say(owner, "/help")
	p.gets("/stop interrupts")
}

func answerTerminalAndPhone(t *testing.T, flag string) {
	p := newPhone(t, shellCall("echo ran >> count"), llmtest.Say("all done"), shellCall("touch second"), llmtest.Say("left it"))
	w := p.screen(flag, "--mode", string(protocol.AskFirst))
	w.enter("go")
	p.Press(owner, p.gets("echo ran >> count"), 0)
	w.Shows("all done")
	p.gets("Approved")
	w.idle()

	w.enter("more")
	question := p.gets("touch second")
	w.rest()
	w.enter("n")
	w.Shows("left it")
	p.Press(owner, question, 0)
	p.gets("already refused")
	if p.read("count") != "ran\n" || p.exists("second") {
		t.Error("want the first answer to win each time")
	}
}

func TestTelegramTakesATypedAnswerToAQuestion(t *testing.T) {
	p := newPhone(t, llmtest.Call("ask_user", `{"question":"Which colour?","options":["red","blue"]}`), llmtest.Say("painted"))
	p.Say(owner, "paint it")
	question := p.gets("Which colour?")
	p.Write(owner, owner, tg.Object{"text": "green", "reply_to_message": tg.Object{"message_id": question.ID, "from": tg.Object{"id": tg.BotID}}})
	p.gets("painted")
	contains(t, p.lastRequest().Results()[0], "green")
}

func TestAChatGivesLettersToOptionsThatAreNumbers(t *testing.T) {
	p := newPhone(t, llmtest.Call("ask_user", `{"question":"How many?","options":["2","4","8"]}`), llmtest.Say("ordered"))
	p.Say(owner, "order some")
	question := p.gets("How many?")
	contains(t, question.Text, "a. 2", "b. 4")
	p.Write(owner, owner, tg.Object{"text": "b", "reply_to_message": tg.Object{"message_id": question.ID, "from": tg.Object{"id": tg.BotID}}})
	p.gets("ordered")
	contains(t, p.lastRequest().Results()[0], "4")
}

func TestAChannelsAllowListTakesNoWildcard(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/.chela/config.yaml", `channels: {telegram: {token: x, allow: ["*"]}}`)
	contains(t, b.run("channel", "list").exits(2).stderr, "config.yaml:1", "not a user's number")
}

func TestTelegramQuotesAReportOnceInAReplyToIt(t *testing.T) {
	p := newPhone(t, llmtest.Say("the fern"))
	for _, text := range []string{"feed the cat", "water the plants"} {
		p.addRare(text[:4], "--say", text)
		p.ok("schedule", "run", text[:4])
	}
	report := p.gets("water the plants")
	p.Write(owner, owner, tg.Object{"text": "which?", "reply_to_message": tg.Object{"message_id": report.ID, "from": tg.Object{"id": tg.BotID}, "text": report.Text}})
	p.gets("the fern")
	for _, text := range []string{"feed the cat", "water the plants"} {
		if count := strings.Count(p.lastRequest().Text(), text); count != 1 {
			t.Errorf("the model reads %q %d times, want once", text, count)
		}
	}
}

func TestAReminderThatTelegramRefusesShowsAsNotDeliveredAndIsNotLost(t *testing.T) {
	p := newPhone(t)
	p.Fail(func(r tg.Request) *tg.Failure {
		if r.Method == "sendMessage" {
			return &tg.Failure{Status: 403, Description: "Forbidden: bot was blocked by the user"}
		}
		return nil
	})
	p.fakeProgram("notify-send", `echo "$*" >> `+p.path("~/desktop"))
	p.fakeProgram("osascript", `echo "$*" >> `+p.path("~/desktop"))
	p.addRare("pills", "--say", "take the pills")
	contains(t, p.run("schedule", "run", "pills").stderr, "not delivered", "blocked")
	contains(t, p.ok("schedule", "runs", "pills"), "not delivered")
	contains(t, p.read("~/desktop"), "take the pills")
	started := p.pipe("", "--plain")
	contains(t, started.stdout+started.stderr, "take the pills")
}

func TestTelegramIsStoppedOnlyWithoutADaemon(t *testing.T) {
	t.Parallel()
	b := newChannelBox(t, "")
	b.ok("daemon", "start")
	settings := fmt.Sprintf("  telegram: {token: %q, allow: [%d], api_url: %q}\n", tg.Token, owner, tg.NewServer(t).URL)
	b.write("~/.chela/config.yaml", b.read("~/.chela/config.yaml")+settings)
	b.awaitChannel("it runs", func(r channelhealth.Report) bool {
		if r.Status != channelhealth.Starting && r.Status != channelhealth.Fine {
			t.Fatalf("it is %s, want it starting", r.Status)
		}
		return r.Status == channelhealth.Fine
	})
	b.ok("daemon", "stop")
	contains(t, b.ok("channel", "list"), "telegram: stopped")
}
