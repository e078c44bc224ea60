package textcall

import (
	"encoding/json"
	"testing"

	"chela/internal/model/llm"
	"chela/internal/protocol"
)

var tools = []protocol.ToolSpec{{Name: "read", Schema: json.RawMessage(`{"properties":{"path":{"type":"string"},"limit":{"type":"integer"}}}`)}}

func TestExtract(t *testing.T) {
	const (
		written = `{"name": "read", "arguments": {"path": "12"}}`
		read    = `|read{"path":"12"}`
		same    = "="
	)
	for text, want := range map[string]string{
		"<tool_call>\n" + written + "\n</tool_call>":                         read,
		"Let me look. <tool_call>" + written:                                 "Let me look." + read,
		"<tool_call>" + written + "</tool_call>\n<tool_call>" + written:      read + read,
		"<tool_call>" + written + "</tool_call>\nThat reads it.":             "That reads it." + read,
		"<tool_call>" + written + "</tool_call><tool_response>made up":       read,
		"```xml\n<tool_call>" + written + "</tool_call>\n```":                read,
		"<tool_call>\n```json\n" + written + "\n```\n</tool_call>":           read,
		"<|tool_call|>[" + written + "]":                                     read,
		"[TOOL_REQUEST]" + written + "[END_TOOL_REQUEST]":                    read,
		"[TOOL_CALLS][" + written + "," + written + "]":                      read + read,
		`[TOOL_CALLS]read[ARGS]{"path":"12"}`:                                read,
		`<|python_tag|>{"name":"read","parameters":{"path":"12"}}`:           read,
		`<function=read>{"path":"12"}</function>`:                            read,
		`<tool_call>{'name':'read','arguments':'{"path":"12"}'}</tool_call>`: read,
		written:                         read,
		"```json\n" + written + "\n```": read,
		`{"type":"function","function":` + written + `}`:                                                                                        read,
		"<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>12</arg_value>\n</tool_call>":                                                     read,
		`<function_calls><invoke name="read"><parameter name="path">12</parameter></invoke></function_calls>`:                                   read,
		"<tool_call>\n<function=read>\n<parameter=path>\n  <a>`\n\n</parameter>\n<parameter=limit>\n3\n</parameter>\n</function>\n</tool_call>": "|read{\"path\":\"  <a>`\\n\",\"limit\":3}",
		`<tool_call>{"name":"unlisted","arguments":{"text":"</tool_call>"}}</tool_call>`:                                                        `|unlisted{"text":"</tool_call>"}`,

		`<tool_call>{"name":"read","arguments":{"path":"cu`:    "|read invalid",
		"<function=read>\n<parameter=path>\nwhole</parameter>": "|read invalid",
		"<tool_call>\nls -la\n</tool_call>":                    "|unknown invalid",
		"Like so:\n```json\n" + written + "\n```":              "Like so:\n```json\n" + written + "\n```|read invalid",

		"Qwen writes `<tool_call>" + written + "` to call.":                 same,
		"It looks like this:\n```\n<tool_call>" + written + "\n```\nSee?":   same,
		"Models write <tool_call>" + written + "</tool_call> in that case.": same,
		"The <tool_call> tag starts one.":                                   same,
		`{"name":"Ada","arguments":{}}`:                                     same,
		`{"name":"read"}`:                                                   same,
		`{"name":"read","description":"Reads","parameters":{}}`:             same,
		"[1, 2]": same,
	} {
		got, calls := Extract(text, tools)
		for _, call := range calls {
			if got += "|" + call.Name; call.Invalid != "" {
				got += " invalid"
			} else {
				got += string(call.Arguments)
			}
		}
		if want == same {
			want = text
		}
		if got != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestDraftInLeakedThinkingIsNoCall(t *testing.T) {
	const draft = "Perhaps\n<tool_call>{\"name\":\"read\",\"arguments\":{}}</tool_call>\nNo.\n</think>\n\nNo need."
	_, answer, _ := splitThought(draft, false)
	if answer != "No need." {
		t.Errorf("the answer is %q, want only what follows the tag", answer)
	}
}

func FuzzExtract(f *testing.F) {
	f.Add("`a` <tool_call><function=read><parameter=limit>1</parameter></function> [TOOL_CALLS]read[ARGS]{}")
	f.Add("<think>a</think>```json\n[{name:'read',args:{}}]\n```")
	f.Fuzz(func(t *testing.T, text string) {
		_, calls := Extract(text, tools)
		for _, call := range calls {
			if !json.Valid(call.Arguments) || call.Arguments[0] != '{' {
				t.Fatalf("%q gave %+v", text, call)
			}
		}
		shown := ""
		p := preview{hidesCalls: true, stage: answering, pastThought: true, onDelta: func(d llm.Delta) { shown += d.Text }}
		for i := 0; i < len(text); i += 3 {
			p.add(llm.Delta{Kind: llm.DeltaText, Text: text[i:min(i+3, len(text))]})
		}
		if p.emit(len(p.held)); shown != text {
			t.Fatalf("%q was previewed as %q", text, shown)
		}
	})
}
