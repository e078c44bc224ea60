package repl

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"chela/internal/client"
	"chela/internal/protocol"
)

const maxRequestBytes = 32 << 20

// A stream holds a conversation with a program: requests come as JSON lines, and events go out as JSON lines.
type stream struct {
	conversation *client.Conversation
	// more is signalled when a prompt comes or the input ends.
	more chan struct{}

	mu  sync.Mutex
	out io.Writer
	// unwritten is the first failure to write to out.
	unwritten error
	prompts   []protocol.Request
	// asked is the approval that was shown last.
	asked      string
	inputEnded bool
}

// Stream runs first, if it is not empty, and then each prompt on in, one after the
// other. Each ends in a result record. Answers to approvals and cancels take effect
// at once. It returns the last result when the input has ended and the work is done.
func Stream(ctx context.Context, service protocol.Service, open protocol.OpenRequest, first string, in io.Reader, stdout, stderr io.Writer) (protocol.Result, error) {
	open.Approvals = protocol.AskUser
	info, err := service.Open(ctx, open)
	if err != nil {
		return protocol.Result{}, errors.Join(err, Report(failure(ctx, protocol.Result{}, err), StreamJSON, stdout, stderr))
	}
	newPrinter(stderr, open.Env).warn(info.Warnings)
	s := &stream{conversation: client.Follow(ctx, service, info, info.Seq), out: stdout, more: make(chan struct{}, 1)}
	if first != "" {
		s.prompts = append(s.prompts, client.PromptOf(first))
	}
	go s.readRequests(ctx, in)
	result := s.work(ctx, stderr)
	s.conversation.Stop()
	err = errors.Join(s.brokenOutput(), service.Close(context.WithoutCancel(ctx), info.ID))
	if err != nil {
		fmt.Fprintln(stderr, "chela:", err)
	}
	return result, err
}

func (s *stream) work(ctx context.Context, stderr io.Writer) protocol.Result {
	show := func(event protocol.Event) { s.show(ctx, event) }
	last := protocol.Result{Status: protocol.Done}
	report := func(outcome client.Outcome, err error) {
		last = outcome.Result
		if err != nil {
			last = failure(ctx, last, err)
		}
		_ = Report(last, StreamJSON, s, stderr) // Write keeps the error
	}
	if s.conversation.Opened.Busy {
		report(s.conversation.Join(ctx, show))
	}
	for s.brokenOutput() == nil {
		stopWatching := s.conversation.Watch(show)
		prompt, ok := s.nextPrompt(ctx)
		stopWatching()
		if !ok {
			break
		}
		report(runTask(ctx, s.conversation, prompt, show))
	}
	if ctx.Err() != nil {
		last.Status = protocol.Interrupted
	}
	return last
}

func (s *stream) nextPrompt(ctx context.Context) (protocol.Request, bool) {
	for ctx.Err() == nil {
		s.mu.Lock()
		if len(s.prompts) > 0 {
			defer s.mu.Unlock()
			next := s.prompts[0]
			s.prompts = s.prompts[1:]
			return next, true
		}
		ended := s.inputEnded
		s.mu.Unlock()
		if ended {
			break
		}
		select {
		case <-s.more:
		case <-ctx.Done():
		}
	}
	return protocol.Request{}, false
}

// Write keeps the lines of the two goroutines apart.
func (s *stream) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.out.Write(line)
	s.unwritten = cmp.Or(s.unwritten, err)
	return n, err
}

func (s *stream) brokenOutput() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unwritten
}

func (s *stream) show(ctx context.Context, event protocol.Event) {
	_ = writeJSON(s, &event) // Write keeps the error
	if event.Approval != nil {
		s.change(func() { s.asked = event.Approval.ID })
		s.refuseIfAlone(ctx)
	}
}

func (s *stream) change(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	select {
	case s.more <- struct{}{}:
	default:
	}
}

// refuseIfAlone answers an approval that the program no longer can.
func (s *stream) refuseIfAlone(ctx context.Context) {
	s.mu.Lock()
	id := s.asked
	alone := s.inputEnded || s.unwritten != nil
	s.mu.Unlock()
	if alone && id != "" {
		_ = s.conversation.Answer(ctx, protocol.Answer{ID: id, Choice: protocol.Refuse, Text: "Nobody is there to answer."}) // it may have its answer
	}
}

func (s *stream) readRequests(ctx context.Context, in io.Reader) {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxRequestBytes)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		if err := s.take(ctx, line); err != nil {
			s.complain(fmt.Errorf("line %d: %w", number, err))
		}
	}
	if err := lines.Err(); err != nil {
		s.complain(fmt.Errorf("standard input, where a line is at most %d MiB: %w", maxRequestBytes>>20, err))
	}
	s.change(func() { s.inputEnded = true })
	s.refuseIfAlone(ctx)
}

func (s *stream) complain(err error) {
	_ = writeJSON(s, map[string]string{"type": "error", "error": err.Error()}) // Write keeps the error
}

func (s *stream) take(ctx context.Context, line []byte) error {
	var req protocol.Request
	if err := json.Unmarshal(line, &req, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf(`a request is a JSON object such as {"type":"prompt","text":"hello"}: %w`, err)
	}
	if req.Type != protocol.Prompt {
		return s.conversation.Submit(ctx, req)
	}
	s.change(func() { s.prompts = append(s.prompts, req) })
	return nil
}

// runTask runs a prompt or a slash command. A line that starts with "!" is a prompt here.
func runTask(ctx context.Context, c *client.Conversation, req protocol.Request, show func(protocol.Event)) (client.Outcome, error) {
	if !strings.HasPrefix(req.Text, "/") || !client.IsCommand(req.Text) {
		return c.Prompt(ctx, req, show)
	}
	outcome, err := c.Command(ctx, req.Text, show)
	if len(outcome.Reply.Pick) > 0 {
		outcome.Result.Text = strings.TrimSpace(outcome.Result.Text + "\n" + listCommands(outcome.Reply.Pick))
	}
	return outcome, err
}

// failure is the result of a task that could not run.
func failure(ctx context.Context, result protocol.Result, err error) protocol.Result {
	result.Status = protocol.Failed
	result.Error = err.Error()
	if ctx.Err() != nil {
		result.Status = protocol.Interrupted
	}
	return result
}
