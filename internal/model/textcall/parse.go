package textcall

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/model/wire"
	"chela/internal/protocol"
)

// openers start a call, in the forms that model families are trained on.
var openers = [...]string{
	"<tool_call>", "<function=", "<function_calls>", "<function_call>", "<invoke name=", "<|tool_call|>", "<|python_tag|>",
	"[TOOL_CALLS]", "[TOOL_REQUEST]",
}

var closers = [...]string{"</tool_call>", "</function>", "</function_calls>", "</function_call>", "</invoke>", "[END_TOOL_REQUEST]", "<|eom_id|>"}

const askAgain = "the call was written as text that could not be read, so it was not run; make a proper tool call"

// Extract takes the tool calls out of an answer's text. A call that cannot be
// read comes back Invalid, so that the model is asked again.
func Extract(text string, tools []protocol.ToolSpec) (prose string, calls []*protocol.ToolCall) {
	p := parser{tools}
	if whole := wire.Unfence(text); whole != strings.TrimSpace(text) && openerAt(whole) != "" {
		if prose, calls := Extract(whole, tools); prose == "" {
			return "", calls
		}
	} else if calls := p.bare(whole); calls != nil {
		return "", calls
	}
	prose, calls = p.tagged(text)
	if calls != nil {
		return prose, calls
	}
	// Behind prose, a fenced call may as well be an example.
	if at := strings.LastIndex(text, "\n```json"); at >= 0 && strings.HasSuffix(strings.TrimSpace(text), "```") {
		calls = p.bare(wire.Unfence(text[at:]))
	}
	for _, call := range calls {
		call.Invalid = "a call in a code block is not run; make a proper tool call or, if it was an example, finish your answer"
	}
	return text, calls
}

type parser struct{ tools []protocol.ToolSpec }

func (p parser) tool(name string) int {
	return slices.IndexFunc(p.tools, func(t protocol.ToolSpec) bool { return t.Name == name })
}

// bare reads text that is nothing but JSON calls of advertised tools.
func (p parser) bare(text string) []*protocol.ToolCall {
	var all []*protocol.ToolCall
	for text != "" {
		calls, rest := jsonCalls(text, true)
		if calls == nil || slices.ContainsFunc(calls, func(c *protocol.ToolCall) bool { return p.tool(c.Name) < 0 }) {
			return nil
		}
		all, text = append(all, calls...), strings.TrimLeft(rest, " \t\r\n;,")
	}
	return all
}

// tagged reads the calls that an opener announces outside code.
func (p parser) tagged(text string) (string, []*protocol.ToolCall) {
	var prose strings.Builder
	var all []*protocol.ToolCall
	for lineStart := true; text != ""; {
		size := codeSpan(text)
		if opener := openerAt(text); opener != "" {
			calls, rest := p.call(text, opener)
			rest = skipClosers(rest)
			// In the middle of a sentence it is talk about a call.
			if calls != nil && (lineStart || rest == "" || openerAt(rest) != "") {
				all, text, lineStart = append(all, calls...), rest, true
				if strings.HasPrefix(text, "<tool_response>") {
					break // the model has gone on to invent the result
				}
				continue
			}
			if calls != nil {
				size = len(text) - len(rest)
			}
		}
		prose.WriteString(text[:size])
		lineStart = text[size-1] == '\n' || lineStart && size == 1 && (text[0] == ' ' || text[0] == '\t')
		text = text[size:]
	}
	return strings.TrimSpace(prose.String()), all
}

// codeSpan measures the code at the start of text; anything else counts as one byte.
func codeSpan(text string) int {
	ticks := text[:len(text)-len(strings.TrimLeft(text, "`"))]
	if ticks == "" {
		return 1
	}
	inside, _, closed := strings.Cut(text[len(ticks):], ticks)
	switch {
	case closed && (len(ticks) >= 3 || !strings.Contains(inside, "\n")):
		return 2*len(ticks) + len(inside)
	case len(ticks) >= 3:
		return len(text)
	}
	return len(ticks)
}

func openerAt(text string) string {
	if text == "" || text[0] != '<' && text[0] != '[' {
		return ""
	}
	for _, opener := range openers {
		if strings.HasPrefix(text, opener) {
			return opener
		}
	}
	return ""
}

func skipClosers(text string) string {
	for before := -1; len(text) != before; {
		before, text = len(text), strings.TrimSpace(text)
		for _, closer := range closers {
			text = strings.TrimPrefix(text, closer)
		}
	}
	return text
}

// call reads what follows an opener. No calls means that it was only mentioned.
func (p parser) call(text, opener string) (calls []*protocol.ToolCall, rest string) {
	body := strings.TrimSpace(text[len(opener):])
	body, isFenced := strings.CutPrefix(body, "```")
	if isFenced {
		body = strings.TrimSpace(strings.TrimPrefix(body, "json"))
	}
	name, rest := cutName(strings.TrimLeft(body, `"'`))
	switch {
	case opener == "<function=" || opener == "<invoke name=":
		calls, rest = p.named(name, strings.TrimLeft(rest, `"'>`))
	case strings.HasPrefix(body, "<function="):
		return p.call(body, "<function=")
	case strings.HasPrefix(body, "<invoke name="):
		return p.call(body, "<invoke name=")
	case strings.HasPrefix(body, "{"), strings.HasPrefix(body, "["):
		calls, rest = jsonCalls(body, false)
	case strings.HasPrefix(rest, "[ARGS]"), p.tool(name) >= 0, strings.HasPrefix(strings.TrimSpace(rest), "<arg_key>"):
		calls, rest = p.named(name, strings.TrimPrefix(rest, "[ARGS]"))
	case strings.HasPrefix(text, "<tool_call>\n") && strings.HasSuffix(body, "</tool_call>"):
		name = "" // the tags hold something else than a call
	default:
		return nil, ""
	}
	if isFenced {
		rest = strings.TrimPrefix(strings.TrimSpace(rest), "```")
	}
	if calls != nil {
		return calls, rest
	}
	if _, after, found := strings.Cut(body, `"name"`); found {
		name, _ = cutName(strings.TrimLeft(after, `:" `))
	}
	call := wire.NewCall(cmp.Or(name, "unknown"), "")
	call.Invalid = askAgain
	return []*protocol.ToolCall{call}, ""
}

func cutName(text string) (name, rest string) {
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.")
	return text[:len(text)-len(rest)], rest
}

// jsonCalls reads one call, or a list of them. Without a tag around it, an
// object is a call only if it has arguments and no member that a call lacks.
func jsonCalls(text string, untagged bool) (calls []*protocol.ToolCall, rest string) {
	if text[0] != '{' && text[0] != '[' {
		return nil, ""
	}
	value, rest, err := wire.ScanValue(text)
	if err != nil {
		return nil, ""
	}
	if value[0] == '{' {
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	var written []map[string]jsontext.Value
	if wire.Unmarshal(value, &written) != nil {
		return nil, ""
	}
	for _, members := range written {
		if inner := members["function"]; inner.Kind() == '{' {
			members = nil
			_ = wire.Unmarshal(inner, &members) // an object always fits a map
		}
		var name string
		var arguments jsontext.Value
		for key, value := range members {
			switch key {
			case "name", "tool", "function":
				_ = wire.Unmarshal(value, &name) // anything but a string leaves it empty
			case "arguments", "parameters", "args", "input":
				arguments = value
			case "id", "type":
			default:
				return nil, ""
			}
		}
		if name == "" || untagged && arguments == nil {
			return nil, ""
		}
		calls = append(calls, wire.NewCall(name, string(arguments)))
	}
	return calls, strings.TrimLeft(rest, "}")
}

// named reads the arguments behind a tool's name: JSON, or a tag for each.
func (p parser) named(name, text string) (calls []*protocol.ToolCall, rest string) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") {
		value, rest, err := wire.ScanValue(text)
		if err != nil {
			return nil, ""
		}
		return []*protocol.ToolCall{wire.NewCall(name, string(value))}, rest
	}
	var members []string
	for !strings.HasPrefix(text, "</") {
		key, value, after, ok := cutArgument(text)
		if !ok {
			return nil, ""
		}
		members = append(members, string(wire.Marshal(key))+":"+string(p.typedValue(name, key, value)))
		text = strings.TrimSpace(after)
	}
	return []*protocol.ToolCall{wire.NewCall(name, "{"+strings.Join(members, ",")+"}")}, text
}

func cutArgument(text string) (key, value, rest string, ok bool) {
	for _, form := range [...]struct{ open, afterKey, beforeValue, end string }{
		{"<parameter=", ">", "", "</parameter>"},
		{"<parameter name=", ">", "", "</parameter>"},
		{"<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"},
	} {
		if text, opens := strings.CutPrefix(text, form.open); opens {
			key, text, _ = strings.Cut(text, form.afterKey)
			_, text, _ = strings.Cut(text, form.beforeValue)
			value, rest, ok = strings.Cut(text, form.end)
			if form.open == "<parameter=" {
				// This form puts the value on lines of its own.
				value = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
			}
			return strings.Trim(key, `"' `), value, rest, ok
		}
	}
	return "", "", "", false
}

// typedValue writes a tag's content as a string, unless the schema wants another type.
func (p parser) typedValue(tool, key, text string) jsontext.Value {
	var schema struct {
		Properties map[string]struct {
			Type jsontext.Value `json:"type"`
		} `json:"properties"`
	}
	if i := p.tool(tool); i >= 0 && wire.Unmarshal(p.tools[i].Schema, &schema) == nil {
		if kind := string(schema.Properties[key].Type); kind != "" && !strings.Contains(kind, "string") {
			if value, rest, err := wire.ScanValue(text); err == nil && strings.TrimSpace(rest) == "" {
				return value
			}
		}
	}
	return wire.Marshal(text)
}
