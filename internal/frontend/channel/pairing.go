package channel

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/frontend/channel/markup"
	"chela/internal/system/channelhealth"
	"chela/internal/system/clock"
	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

// PairingTime is how long a code is good for.
const PairingTime = 10 * time.Minute

// A pairing is a file by which the owner's terminal tells the daemon of a code, and hears who sent it.
type pairing struct {
	Code    string    `json:"code,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	User    string    `json:"user,omitzero"`
}

func pairingPath(home config.Home, name string) string {
	return filepath.Join(channelhealth.Folder(home, name), "pairing.json")
}

func readPairing(path string) (p pairing) {
	if data, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(data, &p) // what cannot be read pairs nobody
	}
	return p
}

func (p pairing) write(path string) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return safefile.WriteCache(path, data)
}

// Pair has show tell the owner a code, and returns the user who sends it to the bot. The daemon must run.
func Pair(ctx context.Context, home config.Home, name string, show func(code string)) (user string, err error) {
	path := pairingPath(home, name)
	offered := pairing{Code: newCode(), Expires: time.Now().Add(PairingTime)}
	if err := offered.write(path); err != nil {
		return "", err
	}
	defer os.Remove(path)
	show(offered.Code)
	for clock.Sleep(ctx, 100*time.Millisecond) {
		if user := readPairing(path).User; user != "" {
			return user, nil
		}
		if time.Now().After(offered.Expires) {
			return "", errors.New("the code has expired; run this again for a new one")
		}
	}
	return "", ctx.Err()
}

// newCode has no letter that could be read as a digit.
func newCode() string {
	return strings.NewReplacer("I", "8", "O", "9").Replace(rand.Text()[:8])
}

// pairs puts the sender of the code on the allow-list. The code then works no more.
func (h *Hub) pairs(message Incoming) bool {
	path := pairingPath(h.home, h.Name())
	offered := readPairing(path)
	typed := strings.ToUpper(strings.TrimSpace(strings.TrimPrefix(message.Text, "/start")))
	if offered.Code == "" || time.Now().After(offered.Expires) || subtle.ConstantTimeCompare([]byte(typed), []byte(offered.Code)) != 1 {
		return false
	}
	if err := config.Append(h.home.Path(config.FileName), "channels."+h.Name()+".allow", message.Sender); err != nil {
		h.noteContact(err)
		return true
	}
	welcome := h.pack(post{chat: message.Chat, text: markup.Plain("Paired. " + help)})
	h.logFailure("pairing", h.ledger.update(func(s *state) {
		s.Received = append(s.Received, message.ID)
		s.enqueue(welcome)
		if !message.Group {
			s.Direct[message.Sender] = message.Chat
		}
	}))
	h.allow(message.Sender)
	h.logFailure("pairing", pairing{User: message.Sender}.write(path))
	return true
}

// allowed lists the users who may write. Reports go to the first.
func (h *Hub) allowed() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.Allow
}

// allow takes effect at once, before the settings have been read again.
func (h *Hub) allow(user string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Allow = append(slices.Clip(h.Allow), user)
}

// HasCursor reports whether a channel has begun to receive.
func HasCursor(home config.Home, name string) bool {
	l, err := openLedger(filepath.Join(channelhealth.Folder(home, name), stateName))
	return err == nil && l.state.Cursor != ""
}
