package repl

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/frontend/term/input"
	"chela/internal/frontend/term/markdown"
	"chela/internal/frontend/term/terminal"
	"chela/internal/frontend/term/transcript"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

// Options say where the REPL runs.
type Options = client.Options

// A console is where lines come from.
type console interface {
	// read returns the next line, or io.EOF. With fresh, nothing that was typed
	// ahead counts: that waits for a later read.
	read(ctx context.Context, prompt string, fresh bool) (string, error)
	// interruptible ends with ctx, or when the user interrupts.
	interruptible(ctx context.Context) (context.Context, context.CancelFunc)
	// waiting takes the lines that were typed ahead.
	waiting() []string
}

type repl struct {
	service protocol.Service
	held    *client.Held
	open    protocol.OpenRequest
	console console
	*printer
	width func() int
	// term is nil where lines are not edited.
	term         *terminal.Terminal
	conversation *client.Conversation
	detaching    detachSignal
}

// Run is the line REPL. It returns when the user leaves, its input ends, or ctx
// does. Where the input is no terminal, each line is a prompt and nothing asks.
func Run(ctx context.Context, service protocol.Service, open protocol.OpenRequest, opts Options) error {
	ctx, stop := client.UntilHangUp(ctx)
	defer stop()
	open.Interactive = terminal.Is(opts.In)
	r := &repl{service: service, held: client.Hold(service), open: open, printer: newPrinter(opts.Out, open.Env), width: func() int { return 100 }}
	r.detaching = make(detachSignal, 1)
	r.answers = true
	r.outcomes = true
	r.theme = r.theme.Named(opts.Theme)

	var err error
	if open.Interactive && terminal.Is(opts.Out) && config.Env(open.Env).Get("TERM") != "dumb" {
		err = r.withEditing(ctx, opts)
	} else {
		r.console = newLineConsole(opts.In, r.printer, open.Interactive, r.detaching)
		err = r.loop(ctx)
	}
	if r.conversation != nil {
		r.conversation.Stop()
	}
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, r.held.Leave(ctx, opts.Out))
}

func (r *repl) withEditing(ctx context.Context, opts Options) (err error) {
	if r.term, err = terminal.Open(opts.In, opts.Out, r.open.Env, terminal.Inline()); err != nil {
		return err
	}
	defer r.term.Close()
	r.term.Guard()
	r.out = rawLines{opts.Out}
	r.width = func() int {
		width, _ := r.term.Size()
		return width
	}
	ctx, stop := context.WithCancel(ctx)
	keys := newKeyConsole(ctx, r.term, r.out, r.theme, func(before string) (int, []string) { return r.completions(ctx, before) })
	keys.editor.History = input.NewHistory(opts.Home, r.open.Env)
	keys.detaching = r.detaching
	r.console = keys
	ended := make(chan error)
	go func() {
		err := r.term.Run(ctx, input.WithPastes(keys))
		stop()
		ended <- err
	}()
	if err = r.loop(ctx); ctx.Err() != nil {
		err = nil
	}
	stop()
	if broken := <-ended; broken != nil {
		err = broken
	}
	keys.editor.History.Close()
	return err
}

func (r *repl) loop(ctx context.Context) error {
	if err := r.openConversation(ctx, r.open); err != nil {
		return err
	}
	for {
		line, err := r.console.read(ctx, "› ", false)
		for err == nil && line != "" {
			line, err = r.enter(ctx, line)
		}
		if err != nil {
			return err
		}
	}
}

func (r *repl) openConversation(ctx context.Context, req protocol.OpenRequest) error {
	info, err := r.held.Open(ctx, req)
	if protocol.CodeOf(err) == protocol.Locked && req.Interactive && r.ask(ctx, client.ForkOffer(err)).Choice == protocol.Once {
		req.Fork = true
		info, err = r.held.Open(ctx, req)
	}
	if err != nil {
		return err
	}
	if r.conversation != nil {
		r.conversation.Stop()
	}
	r.conversation = client.Follow(ctx, r.service, info, max(0, info.Seq-replayedEvents))
	if req.Interactive {
		about := strings.Join([]string{"", client.WithTilde(info.Workspace, r.userHome), info.Model, client.ModeName(info), "/help lists the commands, Ctrl+D quits"}, " · ")
		r.lines(styled.Line{(styled.Accent | styled.Bold).Span("chela"), styled.Muted.Span(about)})
	}
	var past transcript.View
	past.UserHome = r.userHome
	history, err := r.conversation.History()
	if req.Interactive && info.Busy {
		history = withoutWaitingPlans(history)
	}
	for _, event := range history {
		past.Apply(event)
	}
	if !info.Busy {
		past.Settle()
	}
	past.Resize(r.width(), replayedRows)
	for _, row := range past.Rows() {
		r.lines(row.Line)
	}
	r.warn(info.Warnings)
	if err != nil || !info.Busy {
		return err
	}
	turn, end := r.beginTurn(ctx)
	_, err = r.conversation.Join(turn, r.showAndAsk(turn))
	if detached := end(); detached {
		return r.depart(ctx)
	}
	return err
}

// withoutWaitingPlans leaves out the plans that are about to be printed with their question.
func withoutWaitingPlans(history []protocol.Event) []protocol.Event {
	ended := map[string]bool{}
	for _, event := range history {
		if event.ToolEnd != nil {
			ended[event.ToolEnd.Result.CallID] = true
		}
	}
	return slices.DeleteFunc(history, func(event protocol.Event) bool {
		return event.Approval != nil && event.Approval.Plan != "" && !ended[event.Approval.CallID]
	})
}

func (r *repl) showAndAsk(ctx context.Context) func(protocol.Event) {
	return func(e protocol.Event) {
		r.event(e)
		if e.Type == protocol.EventApproval && r.open.Interactive {
			r.approve(ctx, *e.Approval)
		}
	}
}

func (r *repl) exchange(ctx context.Context, line string) (client.Outcome, error) {
	if client.IsCommand(line) {
		return r.conversation.Command(ctx, line, r.showAndAsk(ctx))
	}
	return r.conversation.Prompt(ctx, client.PromptOf(line), r.showAndAsk(ctx))
}

// replayedRows is how much of a resumed conversation is printed: its end.
// That many rows come from far fewer than replayedEvents, so the rest is not read.
const (
	replayedRows   = 200
	replayedEvents = 2000
)

// enter acts on a line. It returns the line that follows from it, if one does.
func (r *repl) enter(ctx context.Context, line string) (next string, err error) {
	if err := r.conversation.CatchUp(0, r.event); err != nil {
		return "", err
	}
	turn, end := r.beginTurn(ctx)
	began := time.Now()
	r.shown = ""
	outcome, err := r.exchange(turn, line)
	reply := outcome.Reply
	if detached := end(); detached {
		return "", r.depart(ctx)
	}
	if reply.Started && client.Rings(time.Since(began), outcome.Result.Status) {
		r.notify("The work has ended.")
	}
	if err == nil && reply.Switch != "" {
		err = r.follow(ctx, reply)
		if errors.Is(err, io.EOF) { // the user has detached from that one
			return "", err
		}
	}
	if err != nil {
		if err.Error() != r.shown {
			r.lines(styled.Bad.Line(err.Error()))
		}
		return "", ctx.Err()
	}
	if reply.Text == r.shown {
		reply.Text = ""
	}
	return r.act(ctx, reply)
}

// follow opens the conversation that a reply switches to.
func (r *repl) follow(ctx context.Context, reply protocol.Reply) error {
	info, err := r.service.Info(ctx, r.conversation.ID)
	if err != nil {
		return err
	}
	return r.openConversation(ctx, client.Switched(r.open, reply, info))
}

func (r *repl) notify(text string) {
	if r.open.Interactive {
		_, _ = io.WriteString(r.out, terminal.Notification(r.open.Env, text))
	}
}

func (r *repl) act(ctx context.Context, reply protocol.Reply) (next string, err error) {
	if reply.Theme != "" && r.onScreen {
		r.theme = styled.ThemeOf(r.open.Env).Named(reply.Theme)
	}
	switch {
	case reply.Text == "":
	case reply.Format == protocol.Markdown && r.term != nil:
		r.lines(markdown.Render(reply.Text, r.width()-1)...)
	case reply.Format == protocol.Diff && r.term != nil:
		r.diff(reply.Text, true)
	default:
		r.lines(styled.Plain.Line(strings.TrimRight(reply.Text, "\n")))
	}
	if keys, ok := r.console.(*keyConsole); ok {
		keys.do(func() tea.Cmd { return keys.receive(reply) })
	} else if text := reply.Copy + reply.Draft; text != "" {
		r.lines(styled.Plain.Line(text))
	}
	if reply.Quit {
		return "", io.EOF
	}
	if len(reply.Pick) == 0 {
		return "", nil
	}
	return r.pick(ctx, reply.Pick)
}

func (r *repl) diff(diff string, names bool) {
	for _, part := range transcript.Diff(diff, names) {
		r.lines(part.Rows(r.width())...)
	}
}

// completions lists what could replace the last n bytes before the cursor.
func (r *repl) completions(ctx context.Context, before string) (n int, options []string) {
	if word := input.LastWord(before); strings.HasPrefix(word, "@") {
		found, _ := r.service.Complete(ctx, r.conversation.ID, word[1:])
		for _, option := range found {
			options = append(options, client.Mention(option))
		}
		return len(word), options
	}
	if strings.HasPrefix(before, "/") {
		info, _ := r.service.Info(ctx, r.conversation.ID)
		for _, command := range info.Commands {
			if name := "/" + command.Name + " "; strings.HasPrefix(name, before) {
				options = append(options, name)
			}
		}
	}
	return len(before), options
}
