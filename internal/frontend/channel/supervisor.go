package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"sync"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/channelhealth"
	"chela/internal/system/clock"
	"chela/internal/system/config"
)

const (
	settingsEvery  = time.Second
	approvalsEvery = 15 * time.Second
)

// A Supervisor runs the channels that the home's settings name, and follows changes to those.
type Supervisor struct {
	Service protocol.Service
	Places  config.Places
	Env     config.Env
	// Connect makes the adapters.
	Connect func(settings *config.Loaded) []Channel
	// Changed hears the names of the channels that run from now on.
	Changed func(names []string)

	cancel   context.CancelFunc
	watching sync.WaitGroup
	// inForce, stamp and stop belong to Start, and then to its goroutine.
	inForce config.Channels
	stamp   string
	stop    func()
	// mu is held while the hubs are replaced, so that a notice waits for the new ones.
	mu   sync.RWMutex
	hubs []*Hub
}

// Active reports whether any channel runs.
func (s *Supervisor) Active() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.hubs) > 0
}

// Notify sends a notice through one channel.
func (s *Supervisor) Notify(ctx context.Context, name string, n Notice) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	hub, found := find(s.hubs, func(h *Hub) bool { return h.Name() == name })
	if !found {
		return errors.New("it is no longer set up")
	}
	return hub.Notify(ctx, n)
}

// LoadSettings reads the home's settings alone: no project has a say in who may write to chela.
func LoadSettings(home config.Home, env config.Env) (*config.Loaded, error) {
	return config.Load(config.Places{Home: home}, env, false)
}

// Start returns once the channels take notices. They run until ctx ends, or Stop is called.
func (s *Supervisor) Start(ctx context.Context) {
	ctx, s.cancel = context.WithCancel(ctx)
	s.stop = func() {}
	release := channelhealth.Supervise(s.Places.Home)
	s.followSettings(ctx)
	s.watching.Go(func() {
		defer release()
		for clock.Sleep(ctx, settingsEvery) {
			s.followSettings(ctx)
		}
		s.stop()
	})
}

// Stop returns when the channels have ended. A later notice is still stored, for the next start.
func (s *Supervisor) Stop() {
	if s.cancel != nil {
		s.cancel()
		s.watching.Wait()
	}
}

func (s *Supervisor) followSettings(ctx context.Context) {
	stamp := s.settingsStamp()
	if stamp == s.stamp {
		return
	}
	s.stamp = stamp
	settings, err := LoadSettings(s.Places.Home, s.Env)
	if err != nil { // someone may be halfway through an edit
		slog.Warn("the channels keep their settings", "error", err)
		return
	}
	if reflect.DeepEqual(settings.Channels, s.inForce) {
		return
	}
	s.inForce = settings.Channels
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runHubs(ctx, settings)
}

// settingsStamp changes whenever a file of settings does.
func (s *Supervisor) settingsStamp() string {
	stamp := "files"
	for _, name := range []string{config.FileName, ".env"} {
		if info, err := os.Stat(s.Places.Home.Path(name)); err == nil {
			stamp += fmt.Sprint(" ", name, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}

// runHubs needs s.mu.
func (s *Supervisor) runHubs(lifetime context.Context, settings *config.Loaded) {
	home := s.Places.Home
	// The user's home folder stands for the private workspace.
	inHome := config.Places{UserHome: s.Places.UserHome, Workspace: cmp.Or(s.Places.UserHome, home.Path("workspace"))}
	caller := protocol.Caller{Dir: inHome.Abs(settings.Channels.Workspace), Env: s.Env}
	ctx, cancel := context.WithCancel(lifetime)
	var running sync.WaitGroup
	var hubs []*Hub
	var names []string
	for _, channel := range s.Connect(settings) {
		release, err := channelhealth.Hold(home, channel.Name())
		if err != nil {
			slog.Error("starting a channel", "channel", channel.Name(), "error", err)
			continue
		}
		hub, err := NewHub(channel, s.Service, home, caller)
		if err != nil {
			hub.logFailure("saving its health", channelhealth.Write(home, channel.Name(), channelhealth.Health{Problem: err.Error()}))
			release()
			continue
		}
		hubs = append(hubs, hub)
		names = append(names, hub.Name())
		running.Go(func() {
			defer release()
			hub.Run(ctx)
			if lifetime.Err() == nil { // else the whole service is about to close
				hub.Leave(lifetime)
			}
		})
	}
	if len(hubs) > 0 {
		running.Go(func() { s.forwardApprovals(ctx, hubs, caller, settings.Channels.AskAfter) })
	}
	s.hubs = hubs
	s.Changed(names)
	s.stop = func() {
		cancel()
		running.Wait()
	}
}

// forwardApprovals sends on what has waited for a while. It goes by the logs, so it also finds terminals that use no daemon.
func (s *Supervisor) forwardApprovals(ctx context.Context, hubs []*Hub, caller protocol.Caller, after time.Duration) {
	for after > 0 && clock.Sleep(ctx, min(approvalsEvery, max(after, settingsEvery))) {
		summaries, err := s.Service.List(ctx, protocol.ListRequest{Caller: caller, All: true})
		if err != nil {
			slog.Warn("looking for approvals", "error", err)
		}
		for _, summary := range summaries {
			// A task that nobody holds open has sent its approval already, to where it reports.
			if summary.Waiting == nil || summary.Status != protocol.Active || time.Since(summary.Updated) < after {
				continue
			}
			for _, hub := range hubs {
				_, err := hub.storeNotice(ctx, waitingNotice(summary))
				hub.logFailure("forwarding an approval", err)
			}
		}
	}
}
