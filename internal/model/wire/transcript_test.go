package wire_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"chela/internal/model/anthropic"
	"chela/internal/model/gemini"
	"chela/internal/model/llm"
	"chela/internal/model/llmtest"
	"chela/internal/model/ollama"
	"chela/internal/model/openai"
	"chela/internal/model/wire"
	"chela/internal/protocol"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "10")
	os.Exit(m.Run())
}

var codecs = map[llmtest.Wire]func(wire.Settings) wire.Codec{
	llmtest.Chat: openai.NewChat, llmtest.Responses: openai.NewResponses, llmtest.Anthropic: anthropic.New, llmtest.Gemini: gemini.New, llmtest.Ollama: ollama.New,
}

func anyMessage(t *rapid.T) *protocol.Message {
	id, text := rapid.SampledFrom([]string{"", "a", "b", "a.b"}), rapid.SampledFrom([]string{"", " ", "text", "\xff\"}]}"})
	role := rapid.SampledFrom([]protocol.Role{protocol.RoleUser, protocol.RoleAssistant, protocol.RoleTool}).Draw(t, "role")
	if role == protocol.RoleTool {
		return protocol.ResultMessage(protocol.ToolResult{CallID: id.Draw(t, "id"), Text: text.Draw(t, "text")})
	}
	m := &protocol.Message{Role: role, Parts: []protocol.Part{protocol.TextPart(text.Draw(t, "text"))}}
	for role == protocol.RoleAssistant && rapid.Bool().Draw(t, "calls") {
		m.Parts = append(m.Parts, protocol.Part{Kind: protocol.PartCall, Call: &protocol.ToolCall{ID: id.Draw(t, "id"), Name: id.Draw(t, "name")}})
	}
	return m
}

// However a history grows and is cut, the server accepts it, and what a client
// has kept makes no difference to the bytes.
func TestKeptEncodingEqualsAFreshOne(t *testing.T) {
	for name, newCodec := range codecs {
		rapid.Check(t, func(rt *rapid.T) {
			server := llmtest.NewServerFunc(t, func(llmtest.Request) llmtest.Reply { return llmtest.Say("ok") })
			settings := wire.Settings{Model: "m", Window: 9, NoTools: rapid.IntRange(0, 3).Draw(rt, "tools") == 0}
			newClient := func() llm.Provider { return clientFor(server, name, newCodec(settings), settings) }
			kept, req := newClient(), &llm.Request{MaxTokens: 9}
			for range 5 {
				keep := len(req.Messages) - rapid.IntRange(0, len(req.Messages)).Draw(rt, "cut")
				req.Messages = slices.Concat(req.Messages[:keep], rapid.SliceOfN(rapid.Custom(anyMessage), 0, 5).Draw(rt, "more"))
				for _, client := range []llm.Provider{kept, newClient()} {
					if _, err := client.Stream(t.Context(), req, func(llm.Delta) {}); err != nil {
						rt.Fatal(err)
					}
				}
				if sent := server.Requests(); !bytes.Equal(sent[len(sent)-2].Body, sent[len(sent)-1].Body) {
					rt.Fatalf("kept  %s\nfresh %s", sent[len(sent)-2].Body, sent[len(sent)-1].Body)
				}
			}
		})
	}
}

// A resumed history is encoded on several cores, and one that grows an exchange at a time.
func TestALongHistoryHasTheSameBytesResumedAsGrown(t *testing.T) {
	for name, newCodec := range codecs {
		server := llmtest.NewServerFunc(t, func(r llmtest.Request) llmtest.Reply {
			if r.Index%10 == 0 {
				return llmtest.Call("shell", `{}`).Thinking("Hm.")
			}
			return llmtest.Call("shell", `{}`)
		})
		settings := wire.Settings{Model: "m", Window: 9}
		grown := clientFor(server, name, newCodec(settings), settings)
		req := &llm.Request{MaxTokens: 9, Messages: []*protocol.Message{protocol.UserText("go")}}
		send := func(client llm.Provider) *protocol.Message {
			response, err := client.Stream(t.Context(), req, func(llm.Delta) {})
			if err != nil {
				t.Fatal(err)
			}
			return response.Message
		}
		for range 80 {
			answer := send(grown)
			req.Messages = append(req.Messages, answer, protocol.ResultMessage(protocol.ToolResult{CallID: answer.Calls()[0].ID, Text: "out"}))
		}
		send(grown)
		send(clientFor(server, name, newCodec(settings), settings))
		if sent := server.Requests(); !bytes.Equal(sent[80].Body, sent[81].Body) {
			t.Errorf("%s:\ngrown   %s\nresumed %s", name, sent[80].Body, sent[81].Body)
		}
	}
}

func clientFor(server *llmtest.Server, name llmtest.Wire, codec wire.Codec, settings wire.Settings) llm.Provider {
	header := http.Header{}
	codec.Authorize(header, "key")
	return wire.NewClient(codec, settings, wire.Server{HTTP: http.DefaultClient, BaseURL: server.BaseURL(name), Header: header})
}

func FuzzDecoders(f *testing.F) {
	f.Add(`{"choices":[{"delta":{"content":[{"thinking":[]}],"reasoning_details":[{}],"tool_calls":[{"id":"a"},{"index":3}]},"finish_reason":"stop"}]}`)
	f.Add(`{"type":"content_block_start","content_block":{"type":"tool_use"}}` + "\n" + `{"type":"content_block_stop"}` + "\n" + `{"type":"message_stop"}`)
	f.Add(`{"type":"response.completed","response":{"output":[{"type":"function_call"}]},"done":true,"candidates":[{"finishReason":"STOP"}]}`)
	f.Fuzz(func(t *testing.T, stream string) {
		for _, newCodec := range codecs {
			client := wire.NewClient(newCodec(wire.Settings{}), wire.Settings{}, wire.Server{HTTP: &http.Client{Transport: canned(stream)}, BaseURL: "http://model.test"})
			response, err := client.Stream(t.Context(), &llm.Request{}, func(llm.Delta) {})
			if err != nil {
				continue
			}
			if _, err := json.Marshal(response.Message); err != nil {
				t.Fatalf("the answer cannot be stored: %v", err)
			}
		}
	})
}

// canned answers every request itself.
type canned string

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(c)))}, nil
}
