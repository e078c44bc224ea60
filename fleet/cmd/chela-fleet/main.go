// Chela-fleet runs one chela task on many repositories or rows, with Temporal.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"

	"chela/fleet/batch"
	"chela/fleet/flow"
)

// Exit statuses, as chela's.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitLimit       = 3
	exitInterrupted = 130
)

// An exitError ends the program with a status of its own.
type exitError struct {
	status int
	error
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := commands().ExecuteContext(ctx)
	stop()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "chela-fleet:", err)
	if exit, ok := errors.AsType[exitError](err); ok {
		os.Exit(exit.status)
	}
	os.Exit(exitFailed)
}

// A cluster is the Temporal server, and the queue on it.
type cluster struct{ address, namespace, queue string }

func commands() *cobra.Command {
	var c cluster
	root := &cobra.Command{Use: "chela-fleet", Short: "Run one chela task on many repositories or rows", SilenceErrors: true, SilenceUsage: true}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return exitError{exitUsage, err} })
	flags := root.PersistentFlags()
	flags.StringVar(&c.address, "address", cmp.Or(os.Getenv("TEMPORAL_ADDRESS"), client.DefaultHostPort), "the Temporal server's `HOST:PORT`")
	flags.StringVar(&c.namespace, "namespace", cmp.Or(os.Getenv("TEMPORAL_NAMESPACE"), client.DefaultNamespace), "its namespace")
	flags.StringVar(&c.queue, "queue", "chela", "the task queue")
	root.AddCommand(localCommand(&c), workerCommand(&c), startCommand(&c), watchCommand(&c), cancelCommand(&c))
	return root
}

// use lends run a connection to the server, with TEMPORAL_API_KEY if that is set.
func (c *cluster) use(ctx context.Context, run func(client.Client) error) error {
	options := client.Options{HostPort: c.address, Namespace: c.namespace, Logger: logger()}
	if key := os.Getenv("TEMPORAL_API_KEY"); key != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(key)
		options.ConnectionOptions.TLS = &tls.Config{}
	}
	connected, err := client.DialContext(ctx, options)
	if err != nil {
		return fmt.Errorf("no Temporal server answers at %s (`chela-fleet local` needs none): %w", c.address, err)
	}
	defer connected.Close()
	return run(connected)
}

// logger keeps the SDK quiet. It logs each failed attempt as an error, and those are in the table.
func logger() temporallog.Logger {
	return temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler))
}

func oneFolder(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return exitError{exitUsage, errors.New("name one folder for the batch")}
	}
	return nil
}

func folderAt(path string) (batch.Folder, error) {
	absolute, err := filepath.Abs(path)
	return batch.Folder(absolute), err
}

func findChela(program string) (string, error) {
	found, err := exec.LookPath(program)
	if err != nil {
		return "", exitError{exitUsage, fmt.Errorf("install chela, or name it with --chela: %w", err)}
	}
	return filepath.Abs(found)
}

func workerCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{Use: "worker", Short: "Run items with the chela and the keys of this machine", Args: cobra.NoArgs}
	program := cmd.Flags().String("chela", "chela", "the `PROGRAM` to run")
	slots := cmd.Flags().Int("slots", 4, "run `N` items at once")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, err := findChela(*program)
		if err != nil {
			return err
		}
		if *slots < 1 {
			return exitError{exitUsage, errors.New("--slots must be above 0")}
		}
		return c.use(cmd.Context(), func(connected client.Client) error {
			stop, err := (&flow.Worker{Program: path, Slots: *slots}).Start(connected, c.queue)
			if err != nil {
				return err
			}
			defer stop()
			fmt.Fprintf(os.Stderr, "Taking items from the queue %q, %d at once.\n", c.queue, *slots)
			<-cmd.Context().Done()
			return nil
		})
	}
	return cmd
}

// onFolder is a command that works on the batch in a folder.
func onFolder(c *cluster, use, short string, run func(context.Context, client.Client, batch.Folder) error) *cobra.Command {
	return &cobra.Command{Use: use + " FOLDER", Short: short, Args: oneFolder, RunE: func(cmd *cobra.Command, args []string) error {
		folder, err := folderAt(args[0])
		if err != nil {
			return err
		}
		return c.use(cmd.Context(), func(connected client.Client) error { return run(cmd.Context(), connected, folder) })
	}}
}

func watchCommand(c *cluster) *cobra.Command {
	return onFolder(c, "watch", "Follow a batch to its end, and write its table", watch)
}

func cancelCommand(c *cluster) *cobra.Command {
	return onFolder(c, "cancel", "Stop a batch and its running commands", flow.Cancel)
}
