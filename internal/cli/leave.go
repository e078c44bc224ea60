package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"chela/internal/app/engine"
	"chela/internal/client"
	"chela/internal/protocol"
	"chela/internal/store/news"
	"chela/internal/store/session"
	"chela/internal/system/clock"
)

// A hangUp watches for the loss of the terminal, which must not end the process.
type hangUp struct {
	signals chan os.Signal
	// terminal is one of the process's streams that was a terminal at the start, or nil.
	terminal *os.File
}

func (a *app) watchHangUp() *hangUp {
	h := &hangUp{signals: make(chan os.Signal, 1)}
	signal.Notify(h.signals, syscall.SIGHUP)
	a.outliveTerminal()
	for _, stream := range []*os.File{a.errOut, a.out, a.in} {
		if term.IsTerminal(int(stream.Fd())) {
			h.terminal = stream
		}
	}
	return h
}

// happened also asks the terminal itself, since a read from it can fail before the signal comes.
func (h *hangUp) happened() bool {
	return len(h.signals) > 0 || h.terminal != nil && !term.IsTerminal(int(h.terminal.Fd()))
}

// hangUpInterval is how often a one-shot run looks whether its terminal is still there.
const hangUpInterval = 100 * time.Millisecond

// A hangUpService makes a task of a one-shot run once its terminal is lost.
// It can then be stopped or taken over from another terminal, and ends in a report.
type hangUpService struct {
	protocol.Service
	hangUp *hangUp
}

func (s hangUpService) Open(ctx context.Context, req protocol.OpenRequest) (protocol.Info, error) {
	info, err := s.Service.Open(ctx, req)
	if err == nil {
		go s.unwatchAtHangUp(ctx, req.Caller, info.ID)
	}
	return info, err
}

func (s hangUpService) unwatchAtHangUp(ctx context.Context, caller protocol.Caller, id string) {
	for !s.hangUp.happened() {
		if !clock.Sleep(ctx, hangUpInterval) {
			return
		}
	}
	req := protocol.CommandRequest{Caller: caller, Name: engine.UnwatchCommand, Args: []string{id}}
	if _, err := s.Run(ctx, req); err != nil { // it may just have ended
		slog.Debug("making a task of a run that lost its terminal", "conversation", id, "error", err)
	}
}

// afterLeaving sees to a turn that the front end has left running in this process.
func (a *app) afterLeaving(leaver *client.Leaver, open protocol.OpenRequest) error {
	id, detached := leaver.Left()
	// Being told to end, or Ctrl-C, still stops the work.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if !detached {
		a.engine().AwaitUnattended(ctx)
		return nil
	}
	if a.engine().OpenCount() > 0 {
		if err := a.handOver(ctx, id, open); err != nil {
			return err
		}
	}
	return a.print(fmt.Sprintf("It goes on in the background. `chela attach %s` follows it, and `chela wait %s` prints its report.", id, id))
}

// handOver moves a turn from this process to the daemon, between two steps.
func (a *app) handOver(ctx context.Context, id string, open protocol.OpenRequest) error {
	service, err := a.daemonForTask(ctx)
	if err != nil {
		a.warn(err.Error() + "; the turn finishes here instead")
		a.engine().AwaitUnattended(ctx)
		return exitStatus(exitFailed)
	}
	slow := time.AfterFunc(time.Second, func() { a.warn("the daemon takes over once the running command has ended; Ctrl-C stops it") })
	a.engine().HandOver(id)
	a.engine().AwaitUnattended(ctx)
	slow.Stop()
	places, err := a.places()
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	state, err := session.NewStore(places.Home).Read(id)
	if err != nil || !state.CanGoOn() { // it has just ended
		return err
	}
	req := protocol.OpenRequest{Caller: open.Caller, Resume: id, Approvals: protocol.ParkTurn, Chat: true}
	if _, err := service.Open(ctx, req); err != nil {
		return err
	}
	return service.Leave(ctx, id)
}

// noteLostRun has the next start tell of a one-shot run that ended after its terminal.
func (a *app) noteLostRun(id string) {
	places, err := a.places()
	if err == nil {
		err = news.Post(places.Home, id, "")
	}
	if err != nil {
		slog.Warn("noting a run that outlived its terminal", "conversation", id, "error", err)
	}
}

// untilHangUp ends with ctx, or at a hang-up that comes before outlive is called.
func untilHangUp(ctx context.Context) (_ context.Context, outlive func()) {
	if signal.Ignored(syscall.SIGHUP) { // under nohup
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		<-hangUps
		cancel()
	}()
	return ctx, func() { signal.Stop(hangUps) }
}
