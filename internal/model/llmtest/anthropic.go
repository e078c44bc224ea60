package llmtest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"chela/internal/protocol"
)

func parseAnthropic(r *Request) error {
	var body struct {
		Model      string
		Version    string `json:"anthropic_version"`
		MaxTokens  int    `json:"max_tokens"`
		System     blocks
		ToolChoice struct{ Type string } `json:"tool_choice"`
		Thinking   struct {
			Type   string
			Budget int `json:"budget_tokens"`
		}
		Tools []struct {
			Name   string
			Schema json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Role    protocol.Role
			Content blocks
		}
	}
	onVertex := strings.HasSuffix(r.Path, ":streamRawPredict")
	switch err := json.Unmarshal(r.Body, &body); {
	case err != nil:
		return err
	case body.MaxTokens == 0 || r.Header.Get("anthropic-version") == "" && !onVertex:
		return errors.New("max_tokens and anthropic-version are required")
	case body.Thinking.Type == "enabled" && (body.Thinking.Budget < 1024 || body.Thinking.Budget >= body.MaxTokens):
		return errors.New("budget_tokens must be at least 1024 and below max_tokens")
	case onVertex && (body.Model != "" || body.Version == ""):
		return errors.New("on Vertex the body has anthropic_version in place of model")
	case body.ToolChoice.Type == "any" && body.Thinking.Type != "":
		return errors.New("thinking may not be enabled when tool_choice forces tool use")
	case bytes.Count(r.Body, []byte(`,"cache_control":{`)) > 4:
		return errors.New("at most 4 blocks may have cache_control")
	}
	r.Model, r.System, r.MaxTokens, r.ForbidTools = body.Model, body.System.message("").Text, body.MaxTokens, body.ToolChoice.Type == "none"
	r.RequireTool = body.ToolChoice.Type == "any"
	if onVertex {
		r.Model, _, _ = strings.Cut(path.Base(r.Path), ":")
	}
	for _, t := range body.Tools {
		r.addTool(t.Name, t.Schema)
	}
	err := body.System.checkText()
	for _, sent := range body.Messages {
		err = errors.Join(err, sent.Content.checkText(), r.addAnthropic(sent.Role, sent.Content))
	}
	return err
}

func (b blocks) checkText() error {
	for _, piece := range b {
		if piece.Type == "text" && strings.TrimSpace(piece.Text) == "" {
			return errors.New("text content blocks must be non-empty")
		}
		if err := piece.Content.checkText(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) addAnthropic(role protocol.Role, content blocks) error {
	m, results := content.message(role), 0
	for i, piece := range content {
		switch piece.Type {
		case "thinking":
			m.Reasoning, m.Signature = piece.Thinking, piece.Signature
		case "tool_use":
			m.Calls = append(m.Calls, ToolCall{piece.ID, piece.Name, string(piece.Input)})
		case "tool_result":
			if i != results {
				return errors.New("tool_result blocks must come first")
			}
			result := piece.Content.message(protocol.RoleTool)
			result.CallID, result.IsError = piece.ToolUseID, piece.IsError
			if result.IsError && result.Images > 0 {
				return errors.New("all content must be type text if is_error is true")
			}
			r.add(result)
			results++
		}
	}
	if results == 0 || results < len(content) {
		r.add(m)
	}
	return nil
}

func renderAnthropic(r Reply, signature string) (content, finish []string, failure string) {
	content = []string{event("message_start", object{"message": object{"id": "msg_" + rand.Text(), "role": "assistant", "content": []object{}, "usage": object{
		"input_tokens": r.Usage.Input, "output_tokens": 1,
		"cache_read_input_tokens": r.Usage.CacheRead, "cache_creation_input_tokens": r.Usage.CacheWrite,
	}}}), event("ping", object{})}
	index := 0
	add := func(start object, kind, field string, pieces []string) {
		delta := func(value object) {
			content = append(content, event("content_block_delta", object{"index": index, "delta": value}))
		}
		content = append(content, event("content_block_start", object{"index": index, "content_block": start}))
		for _, piece := range pieces {
			delta(object{"type": kind + "_delta", field: piece})
		}
		if kind == "thinking" {
			delta(object{"type": "signature_delta", "signature": signature})
		}
		content = append(content, event("content_block_stop", object{"index": index}))
		index++
	}
	if r.Reasoning != "" {
		add(object{"type": "thinking", "thinking": ""}, "thinking", "thinking", words(r.Reasoning))
	}
	if r.Text != "" {
		add(object{"type": "text", "text": ""}, "text", "text", words(r.Text))
	}
	for _, call := range r.Calls {
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json", "partial_json", halves(call.Arguments))
	}
	return content, []string{
		event("message_delta", object{
			"delta": object{"stop_reason": r.stopName("end_turn", "tool_use", "max_tokens", "refusal")},
			"usage": object{"output_tokens": r.Usage.Output},
		}),
		event("message_stop", object{}),
	}, event("error", object{"error": object{"type": "overloaded_error", "message": "Overloaded"}})
}
