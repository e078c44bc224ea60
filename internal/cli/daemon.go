package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/app/debuglog"
	"chela/internal/app/engine"
	"chela/internal/frontend/daemon"
	"chela/internal/frontend/web"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

func (a *app) daemonCommand() *cobra.Command {
	var asJSON *bool
	withHome := func(use, short string, run func(ctx context.Context, home config.Home) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			places, err := a.places()
			if err != nil {
				return err
			}
			return run(cmd.Context(), places.Home)
		}}
	}
	show := func(ctx context.Context, home config.Home) error { return a.showDaemon(ctx, home, *asJSON) }
	cmd := withHome("daemon", "Run tasks, schedules, channels and the web page in the background", show)
	cmd.Args = onlySubcommands
	status := withHome("status", "Say whether it runs; exit 1 if not", show)
	asJSON = jsonFlag(status)
	var asService *bool
	run := withHome("run", "Run it in the foreground, as under a service manager", func(ctx context.Context, home config.Home) error {
		return a.runDaemon(ctx, home, *asService)
	})
	asService = run.Flags().Bool("service", false, "wait for another daemon to end, and never leave for being idle")
	cmd.AddCommand(
		withHome("start", "Start it in the background", a.startDaemon),
		withHome("stop", "Stop it; its conversations carry on in their front ends", a.stopDaemon),
		run,
		status,
	)
	return cmd
}

func (a *app) startDaemon(ctx context.Context, home config.Home) error {
	if _, _, err := a.settings(); err != nil {
		return err
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	status, err := daemon.Start(ctx, home, version, exec.Command(program, "daemon", "run", "--debug="+strconv.FormatBool(a.debug)))
	if err != nil {
		return err
	}
	return a.print(fmt.Sprintf("The daemon is running (pid %d).", status.PID))
}

func (a *app) stopDaemon(ctx context.Context, home config.Home) error {
	if err := daemon.Stop(ctx, home); errors.Is(err, daemon.ErrNotRunning) {
		return a.print("The daemon is not running.")
	} else if err != nil {
		return err
	}
	return a.print("The daemon has stopped.")
}

func (a *app) showDaemon(ctx context.Context, home config.Home, asJSON bool) error {
	status, err := daemon.Probe(ctx, home)
	running, text := err == nil, "The daemon is not running."
	if running {
		text = fmt.Sprintf("The daemon is running (pid %d, version %s, up %s). Open conversations: %d.",
			status.PID, status.Version, time.Since(status.Started).Round(time.Second), status.Conversations)
		if !status.Current(version) {
			text += "\nIt is another build of chela, so it is not used; `chela daemon start` replaces it."
		}
	} else if !errors.Is(err, daemon.ErrNotRunning) {
		a.warn(err.Error())
	}
	if asJSON {
		err = a.printJSON(struct {
			Running bool `json:"running"`
			daemon.Status
		}{running, status})
	} else {
		err = a.print(text)
	}
	if err == nil && !running {
		return exitStatus(exitFailed)
	}
	return err
}

func (a *app) runDaemon(ctx context.Context, home config.Home, asService bool) error {
	if asService {
		if err := awaitNoDaemon(ctx, home); err != nil {
			return err
		}
	}
	places, settings, err := a.settings()
	if err != nil {
		return err
	}
	if asService {
		settings.Daemon.IdleTimeout = 0
	}
	// It must not keep the folder that it was started in from being unmounted.
	if err := os.Chdir(string(home)); err != nil {
		return err
	}
	a.serveFromEngine()
	_ = os.Unsetenv("TZ") // a caller without one means the system's zone, not the starter's
	ctx, cancel := context.WithCancel(ctx)
	var warming sync.WaitGroup
	defer warming.Wait()
	defer cancel()
	warming.Go(func() {
		_ = a.engine().WithoutModel(ctx, protocol.OpenRequest{Caller: a.caller}, func(c *engine.Conversation) error {
			c.Servers.Wait(ctx)
			return nil
		}) // the first conversation here meets the same error, and shows it
	})
	var service protocol.Service = a.engine()
	if a.debug {
		service = debuglog.Trace(service)
	}
	page := web.NewServer(web.Options{Home: home, Service: service, Bio: a.bioPage, Caller: a.caller, PublicURL: settings.Web.PublicURL})
	channels := a.channelSupervisor(places, service)
	shutDown := func() {
		channels.Stop()
		a.engine().Shutdown()
	}
	return daemon.Run(ctx, daemon.Options{
		Home: home, Version: version, Service: service, Bio: a.bioPage, Shutdown: shutDown, Page: page,
		HasWork:     func() bool { return a.engine().OpenCount() > 0 || a.engine().HasSchedules() || channels.Active() },
		Working:     a.engine().WorkingCount,
		IdleTimeout: settings.Daemon.IdleTimeout,
		Begin: func() {
			channels.Start(ctx) // first, so that a run that is due finds them
			a.engine().RunSchedules(home, a.caller.Env)
		},
	})
}

// serveFromEngine readies the engine for a process that other processes connect to.
func (a *app) serveFromEngine() {
	a.engine().Serves = true
	a.engine().KeepParked = 30 * time.Second
}
