// Package cli is the command line: flags, exit statuses, and the wiring of
// front ends to the core. Only here are the process's folder and environment read.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"chela/internal/app/command"
	"chela/internal/app/debuglog"
	"chela/internal/app/engine"
	"chela/internal/app/project"
	"chela/internal/app/replay"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

// version is set by the linker in a release. Any other build names its commit.
var version string

func buildVersion() string {
	const development = "0.1.0-dev"
	info, known := debug.ReadBuildInfo()
	if !known {
		return development
	}
	commit := ""
	changed := ""
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = "+" + setting.Value[:min(len(setting.Value), 7)]
		case setting.Key == "vcs.modified" && setting.Value == "true":
			changed = ".changed"
		}
	}
	return development + commit + changed
}

// An app is one run of the program.
type app struct {
	in, out, errOut *os.File
	caller          protocol.Caller
	// debug is the --debug flag.
	debug bool
	// engine is the core in this process, made on first use.
	engine func() *engine.Engine
	// releaseSignals hands SIGINT and its kin over to a front end that catches them itself.
	releaseSignals func()
	// outliveTerminal keeps a hang-up from ending the command.
	outliveTerminal func()
}

// Main runs chela and returns its exit status.
func Main(args []string) int {
	delayFirstCollection()
	if version == "" {
		version = buildVersion()
	}
	a := &app{in: os.Stdin, out: os.Stdout, errOut: os.Stderr}
	err := a.execute(args)
	if _, reported := errors.AsType[exitStatus](err); err != nil && !reported && !errors.Is(err, context.Canceled) {
		a.warn(err.Error())
	}
	return statusOf(err)
}

func (a *app) execute(args []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("the current folder is gone: %w", err)
	}
	a.caller = protocol.Caller{Dir: dir, Env: append([]string{}, os.Environ()...)}
	log := debuglog.New(a.caller)
	slog.SetDefault(log.Logger())
	slog.SetLogLoggerLevel(slog.LevelError) // net/http reports a handler's panic through package log
	a.engine = sync.OnceValue(func() *engine.Engine {
		return engine.New(engine.Options{Version: version, Commands: command.All(), Record: new(replay.Recorder).Record, Daemon: a.reachDaemon})
	})
	defer func() { a.engine().Shutdown() }()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, a.outliveTerminal = untilHangUp(ctx)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	a.releaseSignals = stop

	root, corrected := a.commandsFor(args)
	root.SetArgs(corrected)
	started := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		started = true
		if a.debug {
			log.Verbose()
			slog.Debug("start", "command", cmd.CommandPath(), "version", version, "system", runtime.GOOS+"/"+runtime.GOARCH, "dir", dir)
		}
	}
	cmd, err := root.ExecuteContextC(ctx)
	slog.Debug("exit", "status", statusOf(err), "error", err)
	if err != nil && !started {
		return a.badUsage(args, usagef("%v\nSee `%s --help`.", err, cmd.CommandPath()))
	}
	return err
}

// places finds the folders without reading a setting, for a command that must work with a broken one.
func (a *app) places() (config.Places, error) { return project.Locate(a.caller) }

// confirm asks for a yes on the terminal.
func (a *app) confirm(question string) bool {
	fmt.Fprintf(a.errOut, "%s [y/N] ", question)
	// Bytes are read singly, so that the next question finds its own line.
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		if _, err := io.ReadFull(a.in, b); err != nil || b[0] == '\n' {
			break
		}
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(string(line))))
}
