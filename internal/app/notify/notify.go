// Package notify brings results and alerts to a user who is not watching: through
// the channels that are set up or, failing that, the desktop and the next start of chela.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/store/news"
	"chela/internal/system/config"
	"chela/internal/system/desktop"
)

// Desktop names the destination that needs no setting up.
const Desktop = "desktop"

const (
	sendTimeout = 30 * time.Second
	// maxLocalText is how many characters the desktop and the news get.
	maxLocalText = 400
)

// A Kind says why the user is told.
type Kind string

// A Result is work that ended well, or a reminder. An Alert is work that did not.
const (
	Result   Kind = "result"
	Alert    Kind = "alert"
	Approval Kind = "approval"
)

// A Notification is one thing that the user should hear.
type Notification struct {
	// Key is fit for a file's name. It stays the same when a delivery is tried again, so that a channel can drop the repeat.
	Key   string `json:"key"`
	Kind  Kind   `json:"kind"`
	Title string `json:"title"`
	// Text may be Markdown, and a model's words.
	Text string `json:"text"`
	// SessionID is the conversation that a reply belongs to, if there is one.
	SessionID string `json:"session_id,omitzero"`
	// Approval is set for that Kind.
	Approval *protocol.Approval `json:"approval,omitzero"`
	// Undoable says that the conversation's newest turn has changed files.
	Undoable bool `json:"undoable,omitzero"`
	// Channel is the name given with --notify. Without one, every channel gets it.
	Channel string `json:"channel,omitzero"`
	// Topic, if set, is fit for a file's name too. The next start tells only the newest notification of a topic.
	Topic string `json:"topic,omitzero"`
	// Repeat marks a further try, so a channel's failure need not be made up for again.
	Repeat bool `json:"repeat,omitzero"`
	// InNews says that the next start tells of it already.
	InNews bool `json:"in_news,omitzero"`
}

// OfApproval tells of a question that holds work up.
func OfApproval(subject, sessionID string, q protocol.Approval) Notification {
	return Notification{
		Key: "approval-" + q.ID, Kind: Approval, Title: subject + " waits for you", SessionID: sessionID, Approval: &q,
		Text: fmt.Sprintf("%s\n`chela approvals` shows it, and `chela approve %s` allows it.", words.Shorten(q.Title, 200), q.ID),
	}
}

// A Channel reaches the user somewhere else, such as on a phone.
type Channel interface {
	// Name is the channel's key in the settings, such as "telegram".
	Name() string
	// Send returns nil once the service has taken the notification. As the daemon stops, it is enough that it is stored.
	Send(ctx context.Context, n Notification) error
}

// A Notifier knows the channels of this process. The zero value has none.
type Notifier struct {
	mu       sync.Mutex
	channels []Channel
}

// SetChannels replaces the channels.
func (r *Notifier) SetChannels(channels ...Channel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.channels = slices.Clone(channels)
}

func (r *Notifier) named(name string) []Channel {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.channels), func(c Channel) bool { return name != "" && c.Name() != name })
}

// Send delivers a notification. An error means that a destination has not got it, so the caller may
// try again. What no channel takes goes to the desktop and the news, so that it is never lost.
func (r *Notifier) Send(ctx context.Context, home config.Home, env config.Env, n Notification) error {
	channels := r.named(n.Channel)
	var failures []error
	for _, channel := range channels {
		sending, cancel := context.WithTimeout(ctx, sendTimeout)
		err := channel.Send(sending, n)
		cancel()
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", channel.Name(), err))
		}
	}
	if len(failures) < len(channels) {
		return errors.Join(failures...)
	}
	if len(channels) == 0 && n.Channel != "" && n.Channel != Desktop {
		failures = append(failures, fmt.Errorf("the channel %s is not set up", n.Channel))
	}
	if !n.Repeat || len(failures) == 0 {
		failures = append(failures, sendLocally(ctx, home, env, n))
	}
	return errors.Join(failures...)
}

func sendLocally(ctx context.Context, home config.Home, env config.Env, n Notification) error {
	text := words.Shorten(n.Text, maxLocalText)
	var err error
	if !n.InNews {
		err = news.Post(home, cmp.Or(n.Topic, n.Key), strings.TrimSpace(n.Title+": "+text))
	}
	if failure := desktop.Notify(ctx, env, n.Title, text); failure != nil { // a server has no desktop
		slog.Debug("no desktop notification", "error", failure)
	}
	return err
}
