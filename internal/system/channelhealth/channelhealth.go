// Package channelhealth is how the daemon tells other processes how its channels are doing.
package channelhealth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

// silenceLimit is longer than any wait for a service's answer.
const silenceLimit = 3 * time.Minute

// A Failure is a message that was given up.
type Failure struct {
	Time   time.Time `json:"time"`
	Text   string    `json:"text"`
	Reason string    `json:"reason"`
	// Post is the key of the report or approval that it was a part of.
	Post string `json:"post,omitzero"`
}

// Health is what a running channel writes down.
type Health struct {
	Account     string    `json:"account,omitzero"`
	LastContact time.Time `json:"last_contact,omitzero"`
	Problem     string    `json:"problem,omitzero"`
	// Unsent counts the messages in the outbox.
	Unsent   int       `json:"unsent"`
	Failures []Failure `json:"failures"`
}

// Status sums a channel up.
type Status string

// Stopped means that no daemon is there to run the channel.
const (
	Fine     Status = "ok"
	Starting Status = "starting"
	Stopped  Status = "stopped"
	Unpaired Status = "unpaired"
	Failing  Status = "failing"
)

// A Report describes a channel that is set up.
type Report struct {
	Name   string   `json:"name"`
	Status Status   `json:"status"`
	Allow  []string `json:"allow,omitzero"`
	Health
}

// Folder holds all that a channel stores.
func Folder(home config.Home, name string) string { return home.Path("channels", name) }

func healthPath(home config.Home, name string) string {
	return filepath.Join(Folder(home, name), "health.json")
}

func testedPath(home config.Home, name string) string {
	return filepath.Join(Folder(home, name), "tested")
}

func lockPath(home config.Home, name string) string { return home.Path("channels", name+".lock") }

func supervisorPath(home config.Home) string { return home.Path("daemon", "channels.lock") }

// Hold marks a channel as running, until release is called or the process ends.
func Hold(home config.Home, name string) (release func(), err error) {
	return hold(lockPath(home, name))
}

// IsRunning reports whether a process holds the channel.
func IsRunning(home config.Home, name string) bool { return safefile.IsHeld(lockPath(home, name)) }

// Supervise says that this process starts every channel that is set up, until release is called.
func Supervise(home config.Home) (release func()) {
	release, err := hold(supervisorPath(home))
	if err != nil {
		return func() {} // a channel that is about to start then shows as stopped
	}
	return release
}

func hold(path string) (release func(), err error) {
	release, err = safefile.AwaitLock(path, time.Second)
	if release == nil && err == nil {
		return nil, fmt.Errorf("another process holds %s", path)
	}
	return release, err
}

// Write replaces what is known of a channel.
func Write(home config.Home, name string, health Health) error {
	health.LastContact = health.LastContact.UTC().Truncate(time.Second)
	data, err := json.Marshal(health)
	if err != nil {
		return err
	}
	return safefile.WriteCache(healthPath(home, name), data)
}

// MarkTested says that a message has got through, so that earlier failures need no longer be shown.
func MarkTested(home config.Home, name string) error {
	return safefile.WriteCache(testedPath(home, name), nil)
}

// Reports describes each channel that is set up.
func Reports(home config.Home, settings *config.Config) []Report {
	reports := []Report{}
	for _, name := range settings.ChannelNames() {
		report := Report{Name: name, Allow: settings.Channels.Allowed(name), Health: read(home, name)}
		unset := settings.Origins["channels."+name+".token"].Unset
		switch running := IsRunning(home, name); {
		case !running && unset != "":
			report.Status = Failing
			report.Problem = "the variable " + unset + " is not set; put it in " + home.Path(".env")
		case !running && !safefile.IsHeld(supervisorPath(home)):
			report.Status = Stopped
		case report.Problem != "" || len(report.Failures) > 0:
			report.Status = Failing
		case !running || report.LastContact.IsZero():
			report.Status = Starting
		case time.Since(report.LastContact) > silenceLimit:
			report.Status = Failing
			report.Problem = "the service has not answered for minutes"
		case len(report.Allow) == 0 && name != config.Ntfy:
			report.Status = Unpaired
		default:
			report.Status = Fine
		}
		reports = append(reports, report)
	}
	return reports
}

func read(home config.Home, name string) (health Health) {
	if data, err := os.ReadFile(healthPath(home, name)); err == nil {
		_ = json.Unmarshal(data, &health) // the daemon soon writes it again
	}
	if tested, err := os.Stat(testedPath(home, name)); err == nil {
		health.Failures = slices.DeleteFunc(health.Failures, func(f Failure) bool { return f.Time.Before(tested.ModTime()) })
	}
	health.Failures = append([]Failure{}, health.Failures...)
	return health
}

// String says how the channel is doing, with the remedy.
func (r Report) String() string {
	lines := []string{r.Name + ": " + string(r.Status)}
	if !r.LastContact.IsZero() {
		lines[0] += fmt.Sprintf(", as %s; last contact %s", cmp.Or(r.Account, r.Name), r.LastContact.Format(time.RFC3339))
	}
	switch r.Status {
	case Stopped:
		lines = append(lines, "The daemon does not run it. `chela daemon start` does, and `chela service install` keeps it running.")
	case Unpaired:
		lines = append(lines, "Nobody may use it yet; `chela channel add "+r.Name+"` pairs you.")
	}
	if len(r.Allow) > 0 {
		lines = append(lines, "Allowed: "+strings.Join(r.Allow, ", "))
	}
	if r.Problem != "" {
		lines = append(lines, "Problem: "+r.Problem)
	}
	if r.Unsent > 0 {
		lines = append(lines, fmt.Sprintf("Messages that wait to be sent: %d", r.Unsent))
	}
	for _, f := range r.Failures {
		lines = append(lines, fmt.Sprintf("Failed to deliver %q at %s: %s", f.Text, f.Time.Format(time.RFC3339), f.Reason))
	}
	if len(r.Failures) > 0 {
		lines = append(lines, "A successful `chela channel test "+r.Name+"` clears these.")
	}
	return strings.Join(lines, "\n")
}
