package e2e

import (
	"fmt"
	"strings"
	"testing"

	tg "chela/internal/frontend/channel/telegram/telegramtest"
	"chela/internal/model/llmtest"
	"chela/internal/system/channelhealth"
)

func TestTelegramEndsATurnAtALimit(t *testing.T) {
	p := newPhone(t)
	p.write("~/.chela/config.yaml", p.read("~/.chela/config.yaml")+dollarAnAnswer+"limits: {session_usd: 0.5}\n")
	p.Say(owner, "go")
	if told := p.gets("limits.session_usd"); len(told.Markup.Rows) > 0 {
		t.Errorf("it offers %+v, want no question", told.Markup)
	}
}

func TestTelegramTakesOtherWordsAsARefusalAndCommandsAsATerminalDoes(t *testing.T) {
	p := newPhone(t, shellCall("touch first"), shellCall("echo words > made"), llmtest.Say("all done"))
	p.write("~/.chela/permissions.yaml", "terminal: {ask: ['touch *']}")
	p.Say(owner, "go")
	question := p.gets("touch first")
	p.Write(owner, owner, tg.Object{"text": "use another name", "reply_to_message": tg.Object{"message_id": question.ID, "from": tg.Object{"id": tg.BotID}}})
	p.gets("all done")
	contains(t, p.lastRequest().Text(), "use another name")
	p.Say(owner, "/diff")
	p.gets("+words")
	p.Say(owner, "/undo")
	p.gets("Undid turn 1")
	if p.exists("first") || p.exists("made") {
		t.Error("want the first call refused, and the second taken back")
	}
}

func TestTelegramRunsASkillAndListsTasks(t *testing.T) {
	p := newPhone(t, llmtest.Say("followed it"))
	p.write("~/.chela/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nSort by colour.")
	p.Say(owner, "/tidy")
	p.gets("followed it")
	contains(t, p.lastRequest().Text(), "Sort by colour.")
	p.Say(owner, "/tasks")
	p.gets("STATUS")
}

func TestTelegramNamesWhatItCannotTake(t *testing.T) {
	p := newPhone(t)
	for range 2 {
		p.Write(owner, owner, tg.Object{"sticker": tg.Object{}})
	}
	p.AddFile("huge", make([]byte, 20<<20+1))
	p.Write(owner, owner, tg.Object{"caption": "read it", "document": tg.Object{"file_id": "huge", "file_name": "huge.bin"}})
	contains(t, p.gets("huge.bin").Text, "larger than 20.0 MiB")
	if told := strings.Count(p.transcript(), "cannot read a sticker"); told != 1 {
		t.Errorf("it was said %d times, want once", told)
	}
}

func TestTelegramBeginsInThePrivateWorkspaceAndNoProjectSetsItUp(t *testing.T) {
	t.Parallel()
	server := tg.NewServer(t)
	p := phone{newTaskBox(t), server}
	const settings = "channels: {telegram: {token: %q, allow: [%d], api_url: %q}}\n"
	p.write("~/.chela/config.yaml", fmt.Sprintf(settings, tg.Token, owner, server.URL))
	p.write(".chela/config.yaml", fmt.Sprintf(settings, tg.Token, stranger, server.URL))
	p.run("trust", "--yes")
	p.ok("daemon", "start")
	p.Say(stranger, "!touch strangers")
	p.Say(owner, "!touch mine")
	p.awaitFile("~/.chela/workspace/mine")
	if p.exists("~/.chela/workspace/strangers") {
		t.Error("the project let a stranger in")
	}
}

func TestTelegramPlansFirstAndGoesAheadOnAYes(t *testing.T) {
	write := llmtest.Call("write_file", object("path", "made", "content", "x"))
	p := newPhone(t, write, llmtest.Call("propose_plan", object("plan", "Write the one file.")), write, llmtest.Say("written"))
	p.Say(owner, "/plan make a file")
	p.gets("Write the one file.")
	if p.exists("made") {
		t.Fatal("the file was written before the plan was approved")
	}
	p.awaitChannel("the question has its receipt", func(r channelhealth.Report) bool { return r.Unsent == 0 })
	p.Say(owner, "Yes")
	p.awaitFile("made")
}
