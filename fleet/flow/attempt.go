package flow

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"chela/fleet/batch"
	"chela/internal/protocol"
)

// errCannotRun is a worker's chela that is missing, or has no model, key or credit. No item would fare better.
var errCannotRun = errors.New("chela cannot run")

// An attempt is one run of chela on a fresh copy of one item.
type attempt struct {
	ItemTask
	program string
	job     batch.Job
	// staged gathers the result's files, and checkout is where chela works.
	staged, checkout string
	// spentUSD includes the item's earlier attempts.
	spentUSD float64
}

// run returns the item's result, good or bad. An error means that it has none yet.
func (a *attempt) run(ctx context.Context) (protocol.Result, error) {
	if a.spentUSD >= a.MaxCostUSD {
		return protocol.Result{Status: protocol.Limit, Error: "earlier attempts have used up the item's cost cap"}, nil
	}
	scratch, remove, err := newScratch()
	if err != nil {
		return protocol.Result{}, err
	}
	defer remove()
	a.checkout = filepath.Join(scratch, "work")
	base, err := a.clone(ctx)
	if isLasting(err) {
		return protocol.Result{Status: protocol.Failed, Error: err.Error()}, nil
	}
	if err != nil {
		return protocol.Result{}, err
	}
	result, err := a.runChela(ctx)
	if err != nil {
		return result, err
	}
	if result.Report != nil {
		result.Report.Undo = "" // the checkout is about to go
	}
	return result, errors.Join(a.savePatch(ctx, base), a.saveConversation(ctx, result.SessionID))
}

func (a *attempt) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = a.checkout
	cmd.WaitDelay = 10 * time.Second
	endWithWorker(cmd)
	return cmd
}

// runChela takes the prompt on standard input, where a row's text cannot be a slash command or name a file to attach.
func (a *attempt) runChela(ctx context.Context) (protocol.Result, error) {
	args := []string{
		"--output-format=stream-json", "--report", "--no-daemon", "--mode=workspace-write",
		"--max-cost=" + strconv.FormatFloat(a.MaxCostUSD-a.spentUSD, 'f', -1, 64),
	}
	if a.job.Until != "" {
		args = append(args, "--until="+a.job.Until)
	}
	if a.job.Model != "" {
		args = append(args, "--model="+a.job.Model)
	}
	cmd := a.command(ctx, a.program, args...)
	cmd.Cancel = func() error { return interrupt(cmd.Process) }
	cmd.Stdin = strings.NewReader(a.job.Items[a.Index].Prompt(a.job.Prompt))
	var said bytes.Buffer
	cmd.Stderr = &said
	events, err := cmd.StdoutPipe()
	if err != nil {
		return protocol.Result{}, err
	}
	if err := cmd.Start(); err != nil {
		return protocol.Result{}, fmt.Errorf("%w: %w", errCannotRun, err)
	}
	result := a.follow(events)
	exitErr := cmd.Wait()
	switch {
	case result.Status == "":
		return result, fmt.Errorf("chela ended without a result (%w): %s", exitErr, bytes.TrimSpace(said.Bytes()))
	case result.SessionID == "", result.ErrorKind == "auth", result.ErrorKind == "quota":
		return result, fmt.Errorf("%w: %s", errCannotRun, result.Error)
	case result.ErrorKind == "transient", result.Status == protocol.Interrupted:
		return result, fmt.Errorf("%s: %s", result.Status, result.Error)
	}
	return result, nil
}

// A streamLine is an event or, as the last line, the result.
type streamLine struct {
	Type  string          `json:"type"`
	Spend *protocol.Spend `json:"spend"`
	protocol.Result
}

// follow counts what chela spends as it goes, and returns its result.
func (a *attempt) follow(events io.Reader) (result protocol.Result) {
	decoder := json.NewDecoder(events)
	for {
		var line streamLine
		if decoder.Decode(&line) != nil {
			_, _ = io.Copy(io.Discard, events) // so that chela does not block on its output
			return result
		}
		if line.Spend != nil && line.Spend.Counted() > 0 {
			a.spentUSD += line.Spend.Counted()
			a.note("its worker was lost")
		}
		if line.Type == "result" {
			result = line.Result
		}
	}
}

// note records what has been spent, and why the item is unfinished if this is its last word.
func (a *attempt) note(why string) {
	if err := a.Folder.NoteUnfinished(a.Index, batch.Unfinished{SpentUSD: a.spentUSD, Why: why}); err != nil {
		slog.Warn("noting an attempt", "item", a.Index+1, "error", err)
	}
}

func (a *attempt) saveConversation(ctx context.Context, id string) error {
	conversation, err := a.command(ctx, a.program, "sessions", "export", id, "--format=jsonl").Output()
	if err != nil {
		return fmt.Errorf("exporting the conversation: %w", err)
	}
	return os.WriteFile(filepath.Join(a.staged, batch.ConversationFile), conversation, 0o666)
}
