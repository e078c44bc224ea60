package notify

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"chela/internal/store/news"
	"chela/internal/system/config"
)

type countingChannel struct {
	name    string
	failure error
	sent    int
}

func (c *countingChannel) Name() string { return c.name }

func (c *countingChannel) Send(context.Context, Notification) error {
	if c.failure == nil {
		c.sent++
	}
	return c.failure
}

func TestANotificationReachesItsDestinationOrTheNews(t *testing.T) {
	type outcome struct {
		phone, chat, news int
		failed            bool
	}
	for _, c := range []struct {
		name, channel string
		phoneFailure  error
		want          outcome
	}{
		{"all channels", "", nil, outcome{phone: 1, chat: 1}},
		{"the named one", "phone", nil, outcome{phone: 1}},
		{"the desktop", Desktop, nil, outcome{news: 1}},
		{"one that fails", "phone", errors.New("down"), outcome{news: 1, failed: true}},
		{"one of two fails", "", errors.New("down"), outcome{chat: 1, failed: true}},
		{"one that is gone", "pager", nil, outcome{news: 1, failed: true}},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := config.Home(t.TempDir())
			phone := &countingChannel{name: "phone", failure: c.phoneFailure}
			chat := &countingChannel{name: "chat"}
			var notifier Notifier
			notifier.SetChannels(phone, chat)
			err := notifier.Send(t.Context(), home, nil, Notification{Key: "k", Title: "tea", Text: "ready", Channel: c.channel})
			got := outcome{phone.sent, chat.sent, len(news.List(home)), err != nil}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

type silentChannel struct{}

func (silentChannel) Name() string { return "silent" }

func (silentChannel) Send(ctx context.Context, _ Notification) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAfterThirtySilentSecondsANotificationGoesToTheNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := config.Home(t.TempDir())
		var notifier Notifier
		notifier.SetChannels(silentChannel{})
		began := time.Now()
		err := notifier.Send(t.Context(), home, nil, Notification{Key: "k", Title: "tea", Text: "ready"})
		if err == nil || time.Since(began) != 30*time.Second || len(news.List(home)) != 1 {
			t.Errorf("got %v after %s with the news %v, want a failure after 30 seconds, and the message kept", err, time.Since(began), news.List(home))
		}
	})
}
