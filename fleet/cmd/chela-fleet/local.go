package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"

	"chela/fleet/batch"
	"chela/fleet/flow"
)

func localCommand(c *cluster) *cobra.Command {
	var f batchFlags
	cmd := &cobra.Command{Use: "local FOLDER", Short: "Run a batch on this machine, with Temporal's dev server and one worker", Args: oneFolder}
	f.register(cmd)
	program := cmd.Flags().String("chela", "chela", "the `PROGRAM` to run")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := f.prepare(args[0])
		if err != nil {
			return err
		}
		path, err := findChela(*program)
		if err != nil {
			return err
		}
		server, err := startDevServer(cmd.Context())
		if err != nil {
			return err
		}
		defer func() { _ = server.Stop() }() // it keeps nothing that the folder does not have
		stop, err := (&flow.Worker{Program: path, Slots: f.terms.Concurrency}).Start(server.Client(), c.queue)
		if err != nil {
			return err
		}
		stop = sync.OnceFunc(stop)
		defer stop()
		if err := flow.Start(cmd.Context(), server.Client(), c.queue, folder, f.terms); err != nil {
			return err
		}
		err = watch(cmd.Context(), server.Client(), folder)
		if cmd.Context().Err() == nil {
			return err
		}
		stop()
		return reportInterrupt(folder)
	}
	return cmd
}

// reportInterrupt writes the table again, now that the stopped items have noted why they ended.
func reportInterrupt(folder batch.Folder) error {
	job, err := folder.Job()
	if err != nil {
		return err
	}
	if err := folder.WriteTable(job); err != nil {
		return err
	}
	return exitError{exitInterrupted, errors.New("the batch was stopped; running it again does the unfinished items")}
}

// startDevServer uses the installed temporal, on a free loopback port. Nothing is downloaded.
func startDevServer(ctx context.Context) (*testsuite.DevServer, error) {
	path, err := exec.LookPath("temporal")
	if err != nil {
		return nil, exitError{exitUsage, fmt.Errorf("install Temporal's command line, for example with `brew install temporal`: %w", err)}
	}
	return testsuite.StartDevServer(ctx, testsuite.DevServerOptions{
		ExistingPath: path, Stdout: io.Discard, Stderr: io.Discard, ClientOptions: &client.Options{Logger: logger()},
	})
}
