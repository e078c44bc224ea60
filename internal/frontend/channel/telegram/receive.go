package telegram

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"chela/internal/frontend/channel"
)

const (
	pressPrefix = "press:"
	// After a silent week Telegram numbers updates afresh, and an old offset could confirm
	// them unread. It keeps none for more than a day, so by then an offset has done its work.
	offsetLife = 24 * time.Hour
)

type user struct {
	ID       int64  `json:"id"`
	IsBot    bool   `json:"is_bot"`
	Username string `json:"username"`
}

type file struct {
	ID   string `json:"file_id"`
	Name string `json:"file_name"`
	Path string `json:"file_path"`
}

type message struct {
	ID   int64 `json:"message_id"`
	From user  `json:"from"`
	Chat struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	} `json:"chat"`
	Thread  int64    `json:"message_thread_id"`
	InTopic bool     `json:"is_topic_message"`
	Text    string   `json:"text"`
	Caption string   `json:"caption"`
	ReplyTo *message `json:"reply_to_message"`
	// Origin is set for a forwarded message, and ViaBot for one that another bot has worded.
	Origin *channel.Nothing `json:"forward_origin"`
	ViaBot *user            `json:"via_bot"`
	// Photo lists one picture's sizes, the largest last.
	Photo    []file `json:"photo"`
	Document file   `json:"document"`
	Audio    file   `json:"audio"`
	Video    file   `json:"video"`
	Voice    file   `json:"voice"`
	Note     file   `json:"video_note"`
	// Quote is the part of a message that a reply singles out. That message may be in another chat.
	Quote struct {
		Text string `json:"text"`
	} `json:"quote"`
	// These are only told from their absence.
	Sticker  *channel.Nothing `json:"sticker"`
	Location *channel.Nothing `json:"location"`
	Contact  *channel.Nothing `json:"contact"`
	Poll     *channel.Nothing `json:"poll"`
	Rich     *channel.Nothing `json:"rich_message"`
}

// unreadable says what kind of content chela cannot read, or is "".
func (m *message) unreadable() string {
	for kind, content := range map[string]*channel.Nothing{
		"a sticker": m.Sticker, "a location": m.Location, "a contact": m.Contact, "a poll": m.Poll, "a rich message": m.Rich,
	} {
		if content != nil {
			return "chela cannot read " + kind + ". Send words, a photo or a file."
		}
	}
	return ""
}

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
	Press   *struct {
		ID      string  `json:"id"`
		From    user    `json:"from"`
		Message message `json:"message"`
		Data    string  `json:"data"`
	} `json:"callback_query"`
}

// offsetOf reads a cursor, which is an offset and the time when it was first used.
func offsetOf(cursor string) int64 {
	var offset, since int64
	if _, err := fmt.Sscan(cursor, &offset, &since); err != nil || time.Since(time.Unix(since, 0)) > offsetLife {
		return 0
	}
	return offset
}

// Receive implements channel.Adapter.
func (b *Bot) Receive(ctx context.Context, cursor string) ([]channel.Incoming, string, error) {
	updates, err := call[[]update](ctx, b, "getUpdates", struct {
		Offset  int64    `json:"offset,omitzero"`
		Timeout int      `json:"timeout"`
		Kinds   []string `json:"allowed_updates"`
	}{offsetOf(cursor), int(channel.PollTime.Seconds()), []string{"message", "callback_query"}})
	var messages []channel.Incoming
	for _, u := range updates {
		cursor = fmt.Sprint(u.ID+1, time.Now().Unix())
		switch {
		case u.Press != nil && u.Press.Data != "":
			press := u.Press.Message.envelope()
			press.ID = pressPrefix + u.Press.ID
			press.Sender = strconv.FormatInt(u.Press.From.ID, 10)
			press.Code = u.Press.Data
			messages = append(messages, press)
		case u.Message != nil && !u.Message.From.IsBot:
			if in := b.read(u.Message); in.Text != "" || in.Quoted != "" || in.Unreadable != "" || len(in.Files) > 0 {
				messages = append(messages, in)
			}
		}
	}
	return messages, cursor, err
}

func (m *message) envelope() channel.Incoming {
	chat := destination{Chat: m.Chat.ID}
	if m.InTopic {
		chat.Thread = m.Thread
	}
	return channel.Incoming{
		ID: messageID(m.Chat.ID, m.ID), Chat: chat.String(), Sender: strconv.FormatInt(m.From.ID, 10),
		Group: m.Chat.Type != "private",
	}
}

func (m *message) words() string { return strings.TrimSpace(cmp.Or(m.Text, m.Caption)) }

func (b *Bot) read(m *message) channel.Incoming {
	me := b.me.Load()
	in := m.envelope()
	in.Unreadable = m.unreadable()
	if len(m.Photo) > 0 {
		in.Files = append(in.Files, channel.Attachment{Ref: m.Photo[len(m.Photo)-1].ID, Name: "photo.jpg"})
	}
	m.Voice.Name = "voice.ogg"
	m.Note.Name = "video.mp4"
	for _, f := range []file{m.Document, m.Audio, m.Video, m.Voice, m.Note} {
		if f.ID != "" {
			in.Files = append(in.Files, channel.Attachment{Ref: f.ID, Name: cmp.Or(f.Name, "file")})
		}
	}
	if m.Origin != nil || m.ViaBot != nil {
		in.Quoted = m.words()
		return in
	}
	in.Text, in.Addressed = withoutMention(m.words(), me.Username)
	in.Quoted = m.Quote.Text
	// In a topic, every message counts as a reply to the one that opened it.
	if replied := m.ReplyTo; replied != nil && (!m.InTopic || replied.ID != m.Thread) {
		in.ReplyTo = messageID(m.Chat.ID, replied.ID)
		in.Quoted = cmp.Or(in.Quoted, replied.words())
		in.Addressed = in.Addressed || replied.From.ID == me.ID
	}
	return in
}

// withoutMention takes the bot's name out of "@bot do this" and "/new@bot".
func withoutMention(text, username string) (rest string, mentioned bool) {
	if username == "" {
		return text, false
	}
	mention := regexp.MustCompile(`(?i)(^/\w+|\B)@` + regexp.QuoteMeta(username) + `\b[,:]?`)
	return strings.TrimSpace(mention.ReplaceAllString(text, "$1")), mention.MatchString(text)
}
