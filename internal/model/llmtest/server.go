// Package llmtest is a scripted model server. It speaks all five wires, chosen
// by path, and fails the test for a request that the real service would reject.
package llmtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/clock"
)

// A Wire is one model API. Its value is the provider type that speaks it.
type Wire string

// The wires.
const (
	Chat      Wire = "openai-compatible"
	Responses Wire = "openai"
	Anthropic Wire = "anthropic"
	Gemini    Wire = "gemini"
	Ollama    Wire = "ollama"
)

// Wires lists them all.
func Wires() []Wire { return []Wire{Chat, Responses, Anthropic, Gemini, Ollama} }

// Model is the id that Env selects. No catalogue knows it, so it has no price.
const Model = "test-model"

// A dialect reads one wire's requests and writes its streams.
type dialect struct {
	wire   Wire
	suffix string
	parse  func(*Request) error
	// render returns the content's events, those that finish it, and one that fails it.
	render func(r Reply, signature string) (content, finish []string, failure string)
}

func dialectAt(path string) (dialect, bool) {
	for _, d := range []dialect{
		{Chat, "/chat/completions", parseChat, renderChat},
		{Responses, "/responses", parseResponses, renderResponses},
		{Anthropic, "/v1/messages", parseAnthropic, renderAnthropic},
		{Anthropic, ":streamRawPredict", parseAnthropic, renderAnthropic},
		{Gemini, ":streamGenerateContent", parseGemini, renderGemini},
		{Ollama, "/api/chat", parseOllama, renderOllama},
	} {
		if strings.HasSuffix(path, d.suffix) {
			return d, true
		}
	}
	return dialect{}, false
}

// A Server listens on loopback until its test ends.
type Server struct {
	URL string

	t      testing.TB
	answer func(Request) Reply
	closed context.Context

	mu       sync.Mutex
	script   []Reply
	requests []Request
	pages    map[string]http.HandlerFunc
	// signed holds the id of each call that came with reasoning, and before a
	// digest of the history that each call answered.
	signed  map[string]bool
	before  map[string]string
	lenient bool
}

// NewServer answers with the replies in order. One request more fails the test.
func NewServer(t testing.TB, replies ...Reply) *Server {
	s := NewServerFunc(t, nil)
	s.Add(replies...)
	return s
}

// NewServerFunc answers with a function, which may be called concurrently.
func NewServerFunc(t testing.TB, answer func(Request) Reply) *Server {
	closed, markClosed := context.WithCancel(context.Background())
	s := &Server{t: t, answer: answer, closed: closed, pages: map[string]http.HandlerFunc{}, signed: map[string]bool{}, before: map[string]string{}}
	listener := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		markClosed()
		listener.Close()
	})
	s.URL = listener.URL
	return s
}

// Add appends replies to the script. They come before the function's answers.
func (s *Server) Add(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, replies...)
}

// Lenient stops the checks of the history, for Raw replies whose signatures are not the server's own.
func (s *Server) Lenient() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lenient = true
}

// Page serves JSON at a path, such as a list of models. Other paths are 404.
func (s *Server) Page(path, body string) {
	s.Handle(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}

// Handle is Page for an answer that depends on the request.
func (s *Server) Handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages[path] = handler
}

// Requests returns the model calls so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// BaseURL is the base_url that reaches the server on a wire.
func (s *Server) BaseURL(wire Wire) string {
	if wire == Chat || wire == Responses {
		return s.URL + "/v1"
	}
	return s.URL
}

// Env is the environment that points chela at the server, and at no other.
func (s *Server) Env(wire Wire) []string {
	return []string{
		"CHELA_PROVIDER=" + string(wire), "CHELA_BASE_URL=" + s.BaseURL(wire), "CHELA_API_KEY=test-key-0123456789",
		"CHELA_MODEL=" + Model, "CHELA_CONTEXT_WINDOW=200000", "CHELA_LOCAL_SERVERS=none",
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	d, ok := dialectAt(r.URL.Path)
	if !ok {
		s.servePage(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()

	request := Request{Wire: d.wire, Host: r.Host, Path: r.URL.Path, Header: r.Header, Body: body, Client: r.RemoteAddr, Arrived: time.Now()}
	reply, err := s.replyTo(d, &request)
	if err != nil {
		s.t.Errorf("llmtest: %s request refused: %v\n%.3000s", d.wire, err, body)
		reply = Fail(http.StatusBadRequest, err.Error())
	}
	if reply.Wait != nil {
		select {
		case <-reply.Wait:
		case <-ctx.Done():
		}
	}
	clock.Sleep(ctx, reply.Delay)
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
	}
	if reply.Status != 0 || reply.Raw != nil {
		_, _ = w.Write(reply.Raw)
		return
	}
	stream(ctx, w, d, reply, request.signature(len(request.Messages), reply.Reasoning))
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	page, ok := s.pages[r.URL.Path]
	s.mu.Unlock()
	if !ok {
		http.NotFound(w, r)
		return
	}
	page(w, r)
}

func (s *Server) replyTo(d dialect, request *Request) (Reply, error) {
	if err := d.parse(request); err != nil {
		return Reply{}, err
	}
	reply, scripted, err := s.admit(request)
	switch {
	case err != nil:
		return Reply{}, err
	case !scripted && s.answer == nil:
		return Reply{}, fmt.Errorf("the script has no reply for request %d", request.Index+1)
	case !scripted:
		reply = s.answer(*request)
	}
	return s.complete(reply, request), nil
}

// admit checks and records a request, and takes its reply off the script.
func (s *Server) admit(request *Request) (reply Reply, scripted bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request.Index = len(s.requests)
	s.requests = append(s.requests, *request)
	s.excuseRewrite(*request)
	if !s.lenient {
		err = errors.Join(request.check(s.signed), request.checkCache(s.requests[:request.Index]))
	}
	refusal, isOver := request.overFreePlan()
	if isOver {
		return refusal, true, err
	}
	if err != nil || len(s.script) == 0 {
		return Reply{}, false, err
	}
	reply, s.script = s.script[0], s.script[1:]
	return reply, true, nil
}

// excuseRewrite stops wanting the reasoning of a history that has been compacted.
func (s *Server) excuseRewrite(request Request) {
	last := request.lastIndex(protocol.RoleAssistant)
	for last > 0 && len(request.Messages[last].Calls) == 0 {
		last--
	}
	if last <= 0 {
		return
	}
	if before, known := s.before[request.signedKey(request.Messages[last].Calls[0].ID)]; !known || before == request.digest(last) {
		return
	}
	for _, m := range request.Messages {
		for _, call := range m.Calls {
			delete(s.signed, request.signedKey(call.ID))
		}
	}
}

// complete fills in the ids and usage that the script left out.
func (s *Server) complete(reply Reply, request *Request) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	output := len(reply.Text) + len(reply.Reasoning)
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		if call.ID == "" {
			call.ID = fmt.Sprintf("call_%d_%d", request.Index+1, i+1)
		}
		if key := request.signedKey(call.ID); reply.Reasoning != "" || len(s.signed) > 0 {
			s.signed[key], s.before[key] = reply.Reasoning != "", request.digest(len(request.Messages))
		}
		output += len(call.Arguments)
	}
	if reply.Usage == nil {
		reply.Usage = &protocol.Usage{Input: len(request.Body) / 4, Output: output/4 + 1}
	}
	return reply
}

func stream(ctx context.Context, w http.ResponseWriter, d dialect, reply Reply, signature string) {
	w.Header().Set("Content-Type", "text/event-stream")
	if d.wire == Ollama {
		w.Header().Set("Content-Type", "application/x-ndjson")
	}
	events, finish, failure := d.render(reply, signature)
	switch reply.End {
	case 0:
		events = append(events, finish...)
	case Overloaded:
		events = append(events, failure)
	}
	flusher := http.NewResponseController(w)
	for _, event := range events {
		_, _ = io.WriteString(w, event)
		if reply.Pace > 0 {
			_ = flusher.Flush()
			clock.Sleep(ctx, reply.Pace)
		}
	}
	if reply.End == Stall {
		_ = flusher.Flush()
		<-ctx.Done()
	}
}

func data(value object) string { return "data: " + string(marshal(value)) + "\n\n" }

func event(name string, value object) string {
	value["type"] = name
	return "event: " + name + "\n" + data(value)
}
