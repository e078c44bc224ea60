package telegram

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"chela/internal/frontend/channel"
	"chela/internal/system/config"
)

func TestAnOffsetExpiresBeforeTelegramNumbersAfresh(t *testing.T) {
	for age, want := range map[time.Duration]int64{time.Hour: 900, 7 * 24 * time.Hour: 0} {
		if got := offsetOf(fmt.Sprint(900, time.Now().Add(-age).Unix())); got != want {
			t.Errorf("after %s the offset is %d, want %d", age, got, want)
		}
	}
}

func TestOnlyTheBotsOwnNameIsAMention(t *testing.T) {
	for text, want := range map[string]string{
		"@My_Bot, hello":   "hello true",
		"/mode@my_bot ask": "/mode ask true",
		"@my_bot2 hello":   "@my_bot2 hello false",
		"ann@my_bot.test":  "ann@my_bot.test false",
	} {
		rest, mentioned := withoutMention(text, "my_bot")
		if got := fmt.Sprint(rest, " ", mentioned); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestEachKindOfMessageIsReadOrNamedAsUnreadable(t *testing.T) {
	const reply = `"text":"why?","reply_to_message":{"message_id":1,"text":"one. two."}`
	for fields, want := range map[string]channel.Incoming{
		reply:                              {Text: "why?", ReplyTo: "7:1", Quoted: "one. two."},
		reply + `,"quote":{"text":"two."}`: {Text: "why?", ReplyTo: "7:1", Quoted: "two."},
		`"text":"why?","external_reply":{},"quote":{"text":"elsewhere"}`: {Text: "why?", Quoted: "elsewhere"},
		`"text":"theirs","forward_origin":{"type":"hidden_user"}`:        {Quoted: "theirs"},
		`"video_note":{"file_id":"v"}`:                                   {Files: []channel.Attachment{{Ref: "v", Name: "video.mp4"}}},
		`"location":{"latitude":1,"longitude":2}`:                        {Unreadable: "chela cannot read a location. Send words, a photo or a file."},
		`"pinned_message":{"message_id":1}`:                              {},
	} {
		var m message
		if err := json.Unmarshal([]byte(`{"message_id":2,"from":{"id":7},"chat":{"id":7,"type":"private"},`+fields+`}`), &m); err != nil {
			t.Fatal(err)
		}
		bot := New(config.TelegramChannel{APIURL: "http://unused.invalid"}, nil)
		bot.me.Store(&user{ID: 1, Username: "my_bot"})
		want.ID, want.Chat, want.Sender = "7:2", "7", "7"
		if got := bot.read(&m); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v, want %+v", fields, got, want)
		}
	}
}
