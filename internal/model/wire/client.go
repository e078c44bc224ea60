package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"chela/internal/model/llm"
)

// longestAnswer ends the stream of a server that ignores max_tokens. It is about two million tokens.
const longestAnswer = 8 << 20

// A Client is an llm.Provider that retries no failure.
type Client struct {
	transcript
	server Server
}

// NewClient joins a codec to a server.
func NewClient(codec Codec, settings Settings, server Server) *Client {
	traits := codec.Traits()
	return &Client{transcript{codec: codec, traits: traits, settings: settings, origin: traits.Name + "/" + settings.Model}, server}
}

// Stream sends the request. Every error is an *llm.Error.
func (c *Client) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	if !req.ForbidTools || !c.traits.CacheMarks || len(req.Tools) == 0 || c.settings.NoTools {
		return c.attempt(ctx, req, onDelta)
	}
	// A change of tool_choice makes Claude drop its cache of all the messages, so
	// calls are forbidden outright only once the model has made one.
	unchanged := *req
	unchanged.ForbidTools = false
	unchanged.RequireTool = false
	first, err := c.attempt(ctx, &unchanged, onDelta)
	if err != nil || len(first.Message.Calls()) == 0 {
		return first, err
	}
	onDelta(llm.Delta{Kind: llm.DeltaRetry, Text: "the model called a tool; asking again with tools off"})
	second, err := c.attempt(ctx, req, onDelta)
	failure, failed := errors.AsType[*llm.Error](err)
	if failed {
		failure.Usage = failure.Usage.Plus(first.Usage)
		return nil, failure
	}
	second.Wasted = first.Usage
	return second, nil
}

func (c *Client) attempt(caller context.Context, req *llm.Request, onDelta func(llm.Delta)) (*llm.Response, error) {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	silence := time.AfterFunc(cmp.Or(c.server.FirstToken, math.MaxInt64), cancel)
	defer silence.Stop()

	body, prefix := c.encode(req)
	answer := &Answer{Prefix: prefix, onDelta: onDelta}
	err := c.receive(ctx, req, body, answer, silence)
	failure, isRefusal := errors.AsType[*llm.Error](err)
	switch {
	case errors.Is(err, errEndless):
		failure = endless(req, answer)
	case isRefusal:
		c.refine(failure, req)
	case answer.Stop != "":
		// A stream that breaks after the model has finished loses only its usage.
		return answer.response(c.origin), nil
	case caller.Err() != nil:
		failure = &llm.Error{Message: caller.Err().Error(), Cause: caller.Err()}
	case ctx.Err() != nil:
		failure = c.timeout(answer)
	default:
		failure = Unreachable(err)
	}
	failure.Usage = answer.Usage
	return nil, failure
}

var errEndless = errors.New("the answer does not end")

// endless also estimates the usage, which the server would have sent last.
func endless(req *llm.Request, answer *Answer) *llm.Error {
	answer.Usage.Output = max(answer.Usage.Output, answer.size/4)
	if answer.Usage.Prompt() == 0 {
		answer.Usage.Input = req.Estimate()
	}
	return &llm.Error{
		Kind:    llm.ErrInvalid,
		Message: fmt.Sprintf("the answer passed %d MiB without ending, and was stopped", longestAnswer>>20),
		Remedy:  "The server ignores max_tokens, and the model may be repeating itself.",
	}
}

func (c *Client) timeout(answer *Answer) *llm.Error {
	failure := &llm.Error{Kind: llm.ErrTransient, Stubborn: true}
	if answer.size == 0 {
		failure.Message = fmt.Sprintf("the model sent nothing for %v", c.server.FirstToken)
		failure.Remedy = "If it is only slow, raise timeouts.first_token in config.yaml."
	} else {
		failure.Message = fmt.Sprintf("the model stalled for %v", c.server.Idle)
		failure.Remedy = "If it is only slow, raise timeouts.idle in config.yaml."
	}
	return failure
}

func (c *Client) receive(ctx context.Context, req *llm.Request, body [][]byte, answer *Answer, silence *time.Timer) error {
	response, err := c.server.post(ctx, c.traits.Path, req.CacheKey, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := Refusal(response); err != nil {
		return err
	}
	decode := c.codec.Decoder(answer)
	// A server that ignores "stream" sends one document, which may have many lines.
	var whole bytes.Buffer
	var stream io.Reader = &pacedReader{stream: response.Body}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		stream = io.TeeReader(io.LimitReader(stream, longestEvent), &whole)
	}
	err = c.read(stream, decode, answer, silence)
	if answer.size == 0 && answer.Stop == "" && whole.Len() > 0 && llm.KindOf(err) == "" {
		_, _ = io.Copy(io.Discard, stream)
		return decode(whole.Bytes())
	}
	return err
}

func (c *Client) read(stream io.Reader, decode func([]byte) error, answer *Answer, silence *time.Timer) error {
	// Reading on to the end of the body is what keeps the connection for the next step.
	const linger, usageWait = 100 * time.Millisecond, 15 * time.Second
	idle := cmp.Or(c.server.Idle, math.MaxInt64)
	for event, err := range Events(stream) {
		if answer.Ended {
			continue
		}
		if err != nil {
			return err
		}
		sizeBefore := answer.size
		stopBefore := answer.Stop
		if err := decode(event); err != nil {
			return err
		}
		// Only progress puts the deadline off, so that empty events cannot hold a call open.
		progressed := answer.size > sizeBefore || answer.Stop != stopBefore
		switch {
		case answer.size > longestAnswer:
			return errEndless
		case answer.Ended:
			silence.Reset(linger)
		case progressed && answer.Stop != "":
			silence.Reset(min(idle, usageWait))
		case progressed:
			silence.Reset(idle)
		}
	}
	return nil
}
