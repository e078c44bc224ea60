package repl

import (
	"context"
	"io"

	"chela/internal/client"
	"chela/internal/format/styled"
)

// detachCommand is the one line that does not wait for the running turn to end.
const detachCommand = "/detach"

// A detachSignal carries that line past those that wait.
type detachSignal chan struct{}

func (d detachSignal) ask() {
	select {
	case d <- struct{}{}:
	default: // it has been asked already
	}
}

// notice looks at a line that was entered at a terminal.
func (d detachSignal) notice(line string) {
	if line == detachCommand {
		d.ask()
	}
}

// beginTurn returns a context that ends when the user interrupts or detaches.
// Call end once the turn has been followed; it reports a detach.
func (r *repl) beginTurn(ctx context.Context) (turn context.Context, end func() (detached bool)) {
	turn, cancel := r.console.interruptible(ctx)
	id := r.conversation.ID
	detached := make(chan bool, 1)
	go func() {
		select {
		case <-turn.Done():
			detached <- false
		case <-r.detaching:
			// The service must hear of it first, or the cancel would stop the work.
			reply, _ := r.service.Command(ctx, id, detachCommand) // the exchange reports a lost conversation
			if reply.Detach {
				cancel()
			}
			detached <- reply.Detach
		}
	}()
	return turn, func() bool {
		cancel()
		return <-detached
	}
}

// depart ends the REPL after a detach. The messages that were waiting go to the agent.
func (r *repl) depart(ctx context.Context) error {
	for _, line := range r.console.waiting() {
		switch {
		case line == "" || line == detachCommand:
		case client.IsCommand(line):
			r.lines(styled.Warn.Line("Not run: " + line))
		default:
			if err := r.conversation.Submit(ctx, client.PromptOf(line)); err != nil {
				r.lines(styled.Bad.Line("Not sent (" + err.Error() + "): " + line))
			}
		}
	}
	r.endLine()
	return io.EOF
}
