package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"chela/fleet/batch"
	"chela/fleet/flow"
)

// batchFlags describe a batch.
type batchFlags struct {
	job         batch.Job
	repos, rows string
	terms       flow.Terms
}

func (f *batchFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.job.Prompt, "prompt", "p", "", "the task; {{column}} is filled from each row")
	flags.StringVar(&f.job.Until, "until", "", "a `COMMAND` that has to pass in each item")
	flags.StringVarP(&f.job.Model, "model", "m", "", "use this model `ID` in place of the workers' own")
	flags.StringVar(&f.repos, "repos", "", "a `FILE` with one git repository a line")
	flags.StringVar(&f.rows, "rows", "", "a CSV or JSON Lines `FILE`; a column named repo is cloned")
	flags.Float64Var(&f.terms.BudgetUSD, "budget", 20, "spend at most `USD` on the whole batch")
	flags.Float64Var(&f.terms.ItemCostUSD, "max-cost", 1, "spend at most `USD` on one item")
	flags.IntVar(&f.terms.Concurrency, "concurrency", 8, "run at most `N` items at once")
	flags.DurationVar(&f.terms.ItemTimeout, "timeout", time.Hour, "give one attempt at most this long")
	flags.DurationVar(&f.terms.LostAfter, "lost-after", 30*time.Second, "give an item to another worker once its own has been silent this long")
}

// prepare stores the batch in its folder. With no prompt and no list, it takes the one that is there.
func (f *batchFlags) prepare(path string) (batch.Folder, error) {
	folder, err := folderAt(path)
	if err == nil {
		err = f.checkTerms()
	}
	if err == nil {
		err = f.store(folder)
	}
	if err != nil {
		return "", exitError{exitUsage, err}
	}
	return folder, nil
}

func (f *batchFlags) checkTerms() error {
	switch t := f.terms; {
	case !(t.ItemCostUSD > 0) || t.Concurrency < 1 || t.ItemTimeout <= 0:
		return errors.New("--max-cost, --concurrency and --timeout must be above 0")
	case !(t.BudgetUSD >= t.ItemCostUSD):
		return fmt.Errorf("--budget %g does not cover one item at --max-cost %g", t.BudgetUSD, t.ItemCostUSD)
	case t.LostAfter < 3*time.Second:
		return errors.New("--lost-after must be at least 3s")
	}
	return nil
}

func (f *batchFlags) store(folder batch.Folder) (err error) {
	switch {
	case f.job.Prompt+f.job.Until+f.job.Model+f.repos+f.rows == "":
		_, err := folder.Job()
		return err
	case (f.repos == "") == (f.rows == ""):
		return errors.New("give either --repos or --rows")
	case f.repos != "":
		f.job.Items, err = batch.ReadRepos(f.repos)
	default:
		f.job.Items, err = batch.ReadRows(f.rows)
	}
	if err != nil {
		return err
	}
	if err := f.job.Check(); err != nil {
		return err
	}
	return folder.Create(f.job)
}

func startCommand(c *cluster) *cobra.Command {
	var f batchFlags
	cmd := &cobra.Command{Use: "start FOLDER", Short: "Start a batch, or go on with what is unfinished in it", Args: oneFolder}
	f.register(cmd)
	follow := cmd.Flags().Bool("watch", false, "follow it to its end")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		folder, err := f.prepare(args[0])
		if err != nil {
			return err
		}
		return c.use(cmd.Context(), func(connected client.Client) error {
			if err := flow.Start(cmd.Context(), connected, c.queue, folder, f.terms); err != nil {
				return err
			}
			if *follow {
				return watch(cmd.Context(), connected, folder)
			}
			fmt.Printf("Started. `chela-fleet watch %s` follows it.\n", args[0])
			return nil
		})
	}
	return cmd
}
