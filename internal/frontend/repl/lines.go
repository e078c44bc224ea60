package repl

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"chela/internal/client"
)

// A lineConsole takes whole lines, from a pipe or from a terminal that edits them itself.
type lineConsole struct {
	lines   chan string
	ahead   []string
	out     *printer
	prompts bool
}

// maxUnreadLines is how far the input is read ahead, which finds a /detach behind other lines.
const maxUnreadLines = 64

func newLineConsole(in io.Reader, out *printer, prompts bool, detaching detachSignal) *lineConsole {
	c := &lineConsole{lines: make(chan string, maxUnreadLines), out: out, prompts: prompts}
	if !prompts { // the decoder waits for three bytes, which a typed line may not have
		in = transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	}
	go func() {
		defer close(c.lines)
		for reader := bufio.NewReader(in); ; {
			line, err := reader.ReadString('\n')
			if line != "" {
				for part := range strings.SplitSeq(strings.TrimSpace(line), "\r") {
					part = strings.TrimSpace(part)
					c.lines <- part
					if prompts { // a script's lines run in their order
						detaching.notice(part)
					}
				}
			}
			if err != nil {
				return
			}
		}
	}()
	return c
}

func (c *lineConsole) read(ctx context.Context, prompt string, fresh bool) (string, error) {
	if !fresh && len(c.ahead) > 0 {
		line := c.ahead[0]
		c.ahead = c.ahead[1:]
		return line, nil
	}
	ctx, stop := c.interruptible(ctx)
	defer stop()
	for {
		var rested <-chan time.Time
		if fresh {
			rested = time.After(client.Pause)
		} else if c.prompts {
			c.out.endLine()
			_, _ = io.WriteString(c.out.out, prompt)
		}
		select {
		case <-rested:
			fresh = false
		case line, ok := <-c.lines:
			if !ok {
				return "", io.EOF
			}
			if !fresh {
				return line, nil
			}
			c.ahead = append(c.ahead, line)
		case <-ctx.Done():
			return "", io.EOF
		}
	}
}

func (c *lineConsole) interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt)
}

func (c *lineConsole) waiting() []string {
	lines := c.ahead
	c.ahead = nil
	for len(c.lines) > 0 {
		lines = append(lines, <-c.lines)
	}
	return lines
}
