//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tg "chela/internal/frontend/channel/telegram/telegramtest"
	"chela/internal/model/llmtest"
)

// A chatJob is timed from the user's message to the last part of the answer.
type chatJob struct {
	name string
	// steps is the length of the chat's conversation, and words that of the answer.
	steps, words int
	// warm has the chat's conversation open already.
	warm bool
	// backlog is how many messages wait, spread over chats. The clock then includes the daemon's start.
	backlog, chats int
}

// BenchmarkWideChat has first-ms end at the answer's first part, and cpu-ms count the daemon.
func BenchmarkWideChat(b *testing.B) {
	for _, j := range []chatJob{
		{name: "fresh"},
		{name: "fresh-warm", warm: true},
		{name: "history2000", steps: 2000},
		{name: "history2000-warm", steps: 2000, warm: true},
		{name: "words1000", words: 1000},
		{name: "words100000", words: 100_000},
		{name: "backlog10", backlog: 10, chats: 1},
		{name: "backlog1000", backlog: 1000, chats: 1},
		{name: "backlog5000", backlog: 5000, chats: 1},
		{name: "chats10", backlog: 10, chats: 10},
		{name: "chats200", backlog: 200, chats: 200},
	} {
		b.Run(j.name, func(b *testing.B) {
			var first, cpu time.Duration
			for b.Loop() {
				toFirst, onCPU := j.run(b)
				first += toFirst
				cpu += onCPU
			}
			reportMean(b, first, "first-ms")
			reportMean(b, cpu, "cpu-ms")
		})
	}
}

func (j chatJob) run(b *testing.B) (first, cpu time.Duration) {
	b.StopTimer()
	defer b.StartTimer()
	r := newRig(b, newBox(b).root, llmtest.Chat)
	p := phone{r.box, tg.NewServer(b)}
	r.setChannels(telegramSettings(p.Server))
	if j.steps > 0 {
		r.fillChat(j.steps)
	}
	if j.words > 0 {
		paragraph := "The **queue** holds a `lock` " + strings.Repeat("while the job runs on ", 9) + "\n\n"
		r.calls = []llmtest.Reply{llmtest.Say(strings.Repeat(paragraph, j.words/50) + lastWord)}
	}
	for i := range j.backlog {
		text := fmt.Sprintf("@%s also look at why the service topic%dx restarts after the nightly job", tg.Username, i)
		p.Write(int64(group-i%j.chats), owner, tg.Object{"text": text})
	}
	var before time.Duration
	if j.backlog == 0 {
		defer r.runDaemon()()
		p.Say(owner, "/help")
		if j.warm {
			p.Say(owner, "hello")
			p.gets(lastWord)
		}
		p.gets("/stop interrupts")
		time.Sleep(time.Second) // Telegram takes one message a second
		before = timeOnCPU(b, r.engine)
	}
	earlier := len(p.Sent())
	b.StartTimer()
	began := time.Now()
	if j.backlog == 0 {
		p.Say(owner, "go")
	} else {
		defer r.runDaemon()()
	}
	eventually(b, "the answer begins", func() bool { return len(p.Sent()) > earlier })
	first = time.Since(began)
	eventually(b, "every chat has its answer", func() bool { return wholeAnswers(p.Sent()[earlier:]) >= max(j.chats, 1) })
	b.StopTimer()
	return first, timeOnCPU(b, r.engine) - before
}

func wholeAnswers(sent []tg.Request) (count int) {
	for _, message := range sent {
		if strings.HasSuffix(message.Text+string(message.File), lastWord) {
			count++
		}
	}
	return count
}

// fillChat gives the owner's chat a long conversation, and the channel as many ids, receipts and buttons as it keeps.
func (b *box) fillChat(steps int) {
	b.fillConversations(1, steps, 3000)
	id, err := b.sessions().Newest(b.dir)
	check(b.t, err)
	list := func(format string) string { return strings.TrimSuffix(numbered(1000, format+","), ",") }
	b.write("~/.chela/channels/telegram/state.json", fmt.Sprintf(
		`{"version":1,"chats":{"%d":{"session":%q,"dir":%q}},"received":[%s],"posted":[%s],"receipts":[%s],"offers":[%s]}`,
		owner, id, b.dir, list(`"1:%d"`), list(`"report-%026d"`),
		list(`{"id":"1:%d","chat":"1","session":"`+id+`","offer":"%026[1]d","time":"2026-03-01T10:00:00Z"}`),
		list(`{"key":"%026d","session":"`+id+`","actions":[{"label":"Undo","code":"%026[1]d","command":"/undo","through":%[1]d}]}`)))
}
