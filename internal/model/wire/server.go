package wire

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"chela/internal/model/llm"
)

// A Server is where requests go.
type Server struct {
	HTTP    *http.Client
	BaseURL string
	Header  http.Header
	// SessionHeader, if set, carries a request's CacheKey, by which the service finds the machine that has its cache.
	SessionHeader string
	// FirstToken and Idle bound the model's silence before its output and within it; zero is no bound.
	FirstToken, Idle time.Duration
}

// NewRequest prepares a request to a path below the base URL, which keeps its own query.
func (s Server) NewRequest(ctx context.Context, method, path string, body ...[]byte) (*http.Request, error) {
	base, query, hasQuery := strings.Cut(s.BaseURL, "?")
	switch {
	case hasQuery && strings.Contains(path, "?"):
		path += "&" + query
	case hasQuery:
		path += "?" + query
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, nil)
	if err != nil {
		return nil, &llm.Error{Kind: llm.ErrInvalid, Message: err.Error()}
	}
	if s.Header != nil {
		request.Header = s.Header.Clone()
	}
	if len(body) == 0 {
		return request, nil
	}
	request.Header.Set("Content-Type", "application/json")
	request.GetBody = func() (io.ReadCloser, error) {
		unread := net.Buffers(slices.Clone(body))
		return io.NopCloser(&unread), nil
	}
	for _, piece := range body {
		request.ContentLength += int64(len(piece))
	}
	request.Body, err = request.GetBody()
	return request, err
}

// Fetch returns at most limit bytes of an answer that is no stream. With a body it is a POST.
func (s Server) Fetch(ctx context.Context, path string, limit int64, body ...[]byte) ([]byte, error) {
	method := http.MethodGet
	if len(body) > 0 {
		method = http.MethodPost
	}
	request, err := s.NewRequest(ctx, method, path, body...)
	if err != nil {
		return nil, err
	}
	return Do(s.HTTP, request, limit)
}

// Do sends a request, and returns at most limit bytes of the answer. Every error is an *llm.Error.
func Do(client *http.Client, request *http.Request, limit int64) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, Unreachable(err)
	}
	defer response.Body.Close()
	if err := Refusal(response); err != nil {
		return nil, err
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, limit))
	if err != nil {
		return nil, Unreachable(err)
	}
	return answer, nil
}

// post sends a body, and once more on a new connection if a kept one turns out
// to be closed. llama-server announces keep-alive and yet closes after each
// stream, so a quick next step can take the connection before that is noticed.
func (s Server) post(ctx context.Context, path, cacheKey string, body [][]byte) (*http.Response, error) {
	var reused atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(connection httptrace.GotConnInfo) { reused.Store(connection.Reused) },
	})
	send := func() (*http.Response, error) {
		request, err := s.NewRequest(traced, http.MethodPost, path, body...)
		if err != nil {
			return nil, err
		}
		if s.SessionHeader != "" && cacheKey != "" {
			request.Header.Set(s.SessionHeader, cacheKey)
		}
		return s.HTTP.Do(request)
	}
	response, err := send()
	if err == nil || !reused.Load() || ctx.Err() != nil || llm.KindOf(err) != "" {
		return response, err
	}
	s.HTTP.CloseIdleConnections()
	return send()
}

// Refusal returns the *llm.Error that a response stands for, if it is one.
func Refusal(response *http.Response) error {
	const wrongAddress = "Check base_url."
	switch status := response.StatusCode; {
	case status >= 400:
		body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
		return Failure(status, response.Header, body)
	case status >= 300:
		return &llm.Error{Kind: llm.ErrInvalid, Status: status, Remedy: wrongAddress,
			Message: "the server redirects to " + response.Header.Get("Location") + ", where the key is not sent"}
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return &llm.Error{Kind: llm.ErrInvalid, Message: "the server answered with a web page", Remedy: wrongAddress}
	}
	return nil
}

// Unreachable sorts an error of the network; nil stands for a stream that just ended.
func Unreachable(err error) *llm.Error {
	sorted, isSorted := errors.AsType[*llm.Error](err)
	if isSorted {
		return sorted
	}
	wrapped, isWrapped := errors.AsType[*url.Error](err)
	if isWrapped {
		err = wrapped.Err
	}
	e := &llm.Error{Kind: llm.ErrTransient, Message: "the stream ended before the answer did", Cause: err}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
	case untrusted, errors.Is(err, http.ErrSchemeMismatch), strings.Contains(err.Error(), "invalid header field"):
		e.Kind = llm.ErrInvalid
		e.Message = err.Error()
	case errors.Is(err, bufio.ErrTooLong):
		e.Kind = llm.ErrInvalid
		e.Message = fmt.Sprintf("one event of the server's stream passed %d MiB", longestEvent>>20)
	case IsDown(err):
		e.Stubborn = true
		e.Message = "cannot connect: " + err.Error()
	default:
		e.Message += ": " + err.Error()
	}
	return e
}

// IsDown says whether an error comes from failing to connect at all.
func IsDown(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && (failure.Op == "dial" || failure.Op == "proxyconnect")
}
