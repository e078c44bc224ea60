package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/frontend/term/terminal"
	"chela/internal/protocol"
)

// Format is how a one-shot run prints.
type Format string

// Text prints the final answer, JSON one result object, and StreamJSON every
// event before that object.
const (
	Text       Format = "text"
	JSON       Format = "json"
	StreamJSON Format = "stream-json"
)

// OneShot runs one prompt, or one slash command, in a conversation that it opens
// and closes. The end of ctx interrupts it. It prints the result, and any failure
// on stderr, so the caller has only to choose an exit status. The error is set
// where the task could not start, or its output could not be written.
func OneShot(ctx context.Context, service protocol.Service, open protocol.OpenRequest, prompt string, format Format, stdout, stderr io.Writer) (protocol.Result, error) {
	progress := newPrinter(stderr, open.Env)
	show := progress.event
	// On one terminal the answer can stream: no reader has to tell it from progress.
	streams := format == Text && terminal.Is(stdout) && terminal.Is(stderr)
	progress.answers = streams
	switch format {
	case JSON:
		show = func(protocol.Event) {}
	case StreamJSON:
		show = func(e protocol.Event) { _ = writeJSON(stdout, &e) } // the result's write reports a broken stdout
	}

	result, err := runOnce(ctx, service, open, prompt, progress, show)
	if err != nil {
		result = failure(ctx, result, err)
		if ctx.Err() != nil {
			err = nil
		}
	}
	progress.endLine()
	if streams && result.Text == progress.shown {
		stdout = io.Discard
	}
	if unwritten := Report(result, format, stdout, stderr); unwritten != nil {
		fmt.Fprintln(stderr, "chela: the answer could not be written:", unwritten)
		return result, errors.Join(err, unwritten)
	}
	return result, err
}

// Report prints a one-shot run's result. OneShot calls it; it is exported for
// a run that fails before there is a Service.
func Report(result protocol.Result, format Format, stdout, stderr io.Writer) error {
	if result.Status != protocol.Done {
		fmt.Fprintln(stderr, "chela:", styled.Clean(cmp.Or(result.Error, string(result.Status))))
	}
	if format != Text {
		return writeJSON(stdout, struct {
			Type string `json:"type"`
			protocol.Result
		}{"result", result})
	}
	if report := result.ReportText(); report != "" {
		defer fmt.Fprintln(stderr, styled.Clean(report))
	}
	if result.Text == "" {
		return nil
	}
	_, err := io.WriteString(stdout, strings.TrimSuffix(styled.Clean(result.Text), "\n")+"\n")
	return err
}

func writeJSON[T any](out io.Writer, value T) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err == nil {
		_, err = out.Write(append(line, '\n'))
	}
	return err
}

func runOnce(ctx context.Context, service protocol.Service, open protocol.OpenRequest, prompt string, progress *printer, show func(protocol.Event)) (protocol.Result, error) {
	info, err := service.Open(ctx, open)
	if err != nil {
		return protocol.Result{}, err
	}
	progress.warn(info.Warnings)
	c := client.Follow(ctx, service, info, info.Seq)
	outcome, err := runTask(ctx, c, client.PromptOf(prompt), show)
	c.Stop()
	return outcome.Result, errors.Join(err, service.Close(context.WithoutCancel(ctx), info.ID))
}
