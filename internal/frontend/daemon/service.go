package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"chela/internal/frontend/httpapi"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

// handoverTimeout is how long a daemon that is leaving may still hold a conversation.
const handoverTimeout = 5 * time.Second

// Connect returns a service that uses the home's daemon, or inline itself if none
// of this version and umask answers. If the daemon goes away, its conversations resume in inline.
// A daemon of another version or umask still serves a conversation that it holds, which nothing else could.
func Connect(ctx context.Context, home config.Home, version string, inline protocol.Service) protocol.Service {
	client, status, err := greet(ctx, home)
	if err != nil {
		return inline
	}
	differs := !status.Current(version) || status.Umask != umask()
	return &failover{
		daemon: client, inline: inline, lost: differs, standby: differs,
		remote: map[string]*protocol.OpenRequest{}, moved: map[string]string{},
	}
}

type failover struct {
	daemon *httpapi.Client
	inline protocol.Service

	mu   sync.Mutex
	lost bool
	// standby is set while the daemon is only passed over, and no conversation has been opened.
	standby bool
	// remote has the conversations that are still in the daemon, with how to open them again.
	remote map[string]*protocol.OpenRequest
	// moved has each one's id after its handover.
	moved map[string]string
}

// pick returns the service to use now and the conversation's id there, bringing it over if need be.
func (f *failover) pick(ctx context.Context, id string) (protocol.Service, string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.lost {
		return f.daemon, id, nil
	}
	if stranded := f.remote[id]; stranded != nil {
		info, err := f.reopen(ctx, id, *stranded)
		if err != nil {
			return nil, "", fmt.Errorf("the daemon went away, and the conversation could not be resumed: %w", err)
		}
		delete(f.remote, id)
		f.moved[id] = info.ID
	}
	return f.inline, cmp.Or(f.moved[id], id), nil
}

func (f *failover) reopen(ctx context.Context, id string, req protocol.OpenRequest) (protocol.Info, error) {
	req.Resume = id
	req.Continue = false
	req.Fork = false
	for deadline := time.Now().Add(handoverTimeout); ; time.Sleep(4 * pollInterval) {
		info, err := f.inline.Open(ctx, req)
		if code := protocol.CodeOf(err); code == protocol.NotFound && req.Resume != "" {
			req.Resume = "" // Nothing had been said yet, so nothing was saved.
		} else if code != protocol.Locked || time.Now().After(deadline) {
			return info, err
		}
	}
}

// note keeps a change of mode or model, so that a handover brings back no right that the user gave up.
func (f *failover) note(id string, event protocol.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c := f.remote[id]; c != nil {
		if event.Options != nil {
			c.Plan = event.Options.ModeAfterPlan != ""
			c.Mode = cmp.Or(event.Options.ModeAfterPlan, c.Mode)
		}
		if !c.Plan { // with Plan, a request's Mode is the one that follows the approval
			c.Mode = cmp.Or(event.Mode, c.Mode)
		}
		if event.Model != nil {
			c.Model = event.Model.Ref()
		}
	}
}

// noteLoss reports whether err means that the daemon is gone.
func (f *failover) noteLoss(err error) bool {
	if !errors.Is(err, httpapi.ErrGone) && !errors.Is(err, httpapi.ErrCut) {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lost = true
	f.daemon.Disconnect()
	return true
}

// try repeats a call inline, unless the daemon may have acted on it and twice would be wrong.
func try[T any](ctx context.Context, f *failover, id string, repeatable bool, call func(protocol.Service, string) (T, error)) (answer T, err error) {
	for range 2 {
		service, there, pickErr := f.pick(ctx, id)
		if pickErr != nil {
			return answer, pickErr
		}
		answer, err = call(service, there)
		if !f.noteLoss(err) || !repeatable && errors.Is(err, httpapi.ErrCut) {
			break
		}
	}
	return answer, err
}

// mayHold reports whether err could be about a conversation in the daemon that was passed over.
func (f *failover) mayHold(err error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.standby && protocol.CodeOf(err) == protocol.Locked
}

func (f *failover) Open(ctx context.Context, req protocol.OpenRequest) (protocol.Info, error) {
	info, err := f.open(ctx, req)
	joined := false
	if f.mayHold(err) {
		held, refusal := f.daemon.Open(ctx, req)
		if refusal != nil {
			return info, err
		}
		info = held
		joined = true
	} else if err != nil {
		return info, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.standby = false
	if joined {
		f.lost = false
		f.remote[info.ID] = &req
	}
	return info, nil
}

func (f *failover) open(ctx context.Context, req protocol.OpenRequest) (protocol.Info, error) {
	return try(ctx, f, "", true, func(service protocol.Service, _ string) (protocol.Info, error) {
		info, err := service.Open(ctx, req)
		if err == nil && service != f.inline {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.remote[info.ID] = &req
		}
		return info, err
	})
}

func (f *failover) Close(ctx context.Context, id string) error {
	return f.detach(ctx, id, protocol.Service.Close)
}

func (f *failover) Leave(ctx context.Context, id string) error {
	return f.detach(ctx, id, protocol.Service.Leave)
}

func (f *failover) detach(ctx context.Context, id string, how func(protocol.Service, context.Context, string) error) error {
	f.mu.Lock()
	_, remote := f.remote[id]
	delete(f.remote, id)
	lost := f.lost
	id = cmp.Or(f.moved[id], id)
	f.mu.Unlock()
	switch {
	case lost && remote:
		return nil
	case lost:
		return how(f.inline, ctx, id)
	}
	if err := how(f.daemon, ctx, id); !f.noteLoss(err) {
		return err
	}
	return nil
}

func (f *failover) List(ctx context.Context, req protocol.ListRequest) ([]protocol.Summary, error) {
	return try(ctx, f, "", true, func(s protocol.Service, _ string) ([]protocol.Summary, error) { return s.List(ctx, req) })
}

// Submit may send a prompt twice, since the engine takes each request's id once.
func (f *failover) Submit(ctx context.Context, id string, req protocol.Request) error {
	req.ID = cmp.Or(req.ID, protocol.NewRequestID())
	_, err := try(ctx, f, id, true, func(s protocol.Service, id string) (struct{}, error) { return struct{}{}, s.Submit(ctx, id, req) })
	return err
}

func (f *failover) Info(ctx context.Context, id string) (protocol.Info, error) {
	return try(ctx, f, id, true, func(s protocol.Service, id string) (protocol.Info, error) { return s.Info(ctx, id) })
}

func (f *failover) Command(ctx context.Context, id, line string) (protocol.Reply, error) {
	return try(ctx, f, id, false, func(s protocol.Service, id string) (protocol.Reply, error) { return s.Command(ctx, id, line) })
}

func (f *failover) Complete(ctx context.Context, id, partial string) ([]protocol.Option, error) {
	return try(ctx, f, id, true, func(s protocol.Service, id string) ([]protocol.Option, error) { return s.Complete(ctx, id, partial) })
}

func (f *failover) Subscribe(ctx context.Context, id string, after int64) iter.Seq2[protocol.Event, error] {
	return func(yield func(protocol.Event, error) bool) {
		seen := after
		_, err := try(ctx, f, id, true, func(s protocol.Service, id string) (none struct{}, _ error) {
			for event, err := range s.Subscribe(ctx, id, seen) {
				f.note(id, event)
				if err != nil || !yield(event, nil) {
					return none, err
				}
				seen = max(seen, event.Seq)
			}
			return none, nil
		})
		if err != nil {
			yield(protocol.Event{}, err)
		}
	}
}
