package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"chela/internal/protocol"
)

// An Exchange is one answer and all that follows it up to the next, in a form
// that every API accepts: no blank text, valid names and ids, exactly one result
// for each call, and something from the user's side at its end.
type Exchange struct {
	// Answer is empty only in a conversation's first exchange. Unless it is this
	// model's Own, it has neither reasoning nor vendor data.
	Answer []protocol.Part
	Own    bool
	// Results are in the order of the calls.
	Results []protocol.ToolResult
	// User holds text and images.
	User []protocol.Part
	// Prefix is a checksum of the body before this exchange, to which reasoning
	// may be bound. A codec may use it for nothing else.
	Prefix uint32
	// CacheMark asks for a cache mark on the last block.
	CacheMark bool
}

func (e *Exchange) dependsOnPrefix() bool {
	return slices.ContainsFunc(e.Answer, func(p protocol.Part) bool { return p.Kind == protocol.PartReasoning })
}

// Join returns the text of all parts of one kind.
func Join(parts []protocol.Part, kind protocol.PartKind) string {
	var texts []string
	for _, p := range parts {
		if p.Kind == kind && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

// PartsOf returns a result's text, and then its images.
func PartsOf(result protocol.ToolResult) []protocol.Part {
	parts := []protocol.Part{protocol.TextPart(result.Text)}
	for _, image := range result.Images {
		parts = append(parts, protocol.Part{Kind: protocol.PartImage, Image: &image})
	}
	return parts
}

// HoistImages moves the results' images to the user's side, for the APIs whose
// results are only text.
func (e *Exchange) HoistImages() {
	e.HoistImagesOf(func(protocol.ToolResult) bool { return true })
}

// HoistImagesOf is HoistImages for the chosen results alone.
func (e *Exchange) HoistImagesOf(chosen func(protocol.ToolResult) bool) {
	// The transcript may encode the same exchange again.
	e.Results = slices.Clone(e.Results)
	var hoisted []protocol.Part
	for i, result := range e.Results {
		if !chosen(result) {
			continue
		}
		for _, image := range result.Images {
			hoisted = append(hoisted, protocol.TextPart("Image from "+result.Name+":"), protocol.Part{Kind: protocol.PartImage, Image: &image})
		}
		e.Results[i].Images = nil
	}
	e.User = append(hoisted, e.User...)
}

// opensExchange says whether a message is an answer with anything to send.
func opensExchange(m *protocol.Message) bool {
	return m.Role == protocol.RoleAssistant && slices.ContainsFunc(m.Parts, func(p protocol.Part) bool {
		return p.Kind == protocol.PartCall || p.Kind == protocol.PartText && !isBlank(p.Text)
	})
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// exchange normalises an answer, which may be nil, and the messages after it.
func (t *transcript) exchange(answer *protocol.Message, rest []*protocol.Message) Exchange {
	var e Exchange
	var results []*protocol.ToolResult
	for _, m := range rest {
		for _, p := range m.Parts {
			switch {
			case m.Role == protocol.RoleAssistant:
			case p.Kind == protocol.PartResult:
				results = append(results, p.Result)
			case p.Kind == protocol.PartImage && t.settings.NoVision:
				e.User = append(e.User, protocol.TextPart(placeholder(*p.Image)))
			case p.Kind == protocol.PartImage, p.Kind == protocol.PartText && !isBlank(p.Text):
				e.User = append(e.User, p)
			}
		}
	}
	if answer != nil {
		e.Own = answer.Origin == t.origin && !t.settings.Distrusted[answer]
		results = t.addAnswer(&e, answer.Parts, results)
	}
	for _, orphan := range slices.Backward(results) {
		e.User = slices.Insert(e.User, 0, protocol.TextPart("Result of an earlier "+orphan.Name+" call:\n"+orphan.Text))
	}
	if t.settings.NoTools {
		e.spellOutTools()
	}
	if len(e.Results) == 0 && len(e.User) == 0 {
		e.User = []protocol.Part{protocol.TextPart("Continue.")}
	}
	return e
}

// addAnswer pairs each call with its result, and returns the results left over.
func (t *transcript) addAnswer(e *Exchange, parts []protocol.Part, results []*protocol.ToolResult) []*protocol.ToolResult {
	for _, p := range parts {
		if !e.Own {
			p.Vendor = nil
		}
		switch {
		case p.Kind == protocol.PartCall:
			result := protocol.ToolResult{Text: "The call was interrupted, and its outcome is unknown.", IsError: true}
			i := slices.IndexFunc(results, func(r *protocol.ToolResult) bool { return r.CallID == p.Call.ID })
			if i >= 0 {
				result = t.cleanResult(*results[i])
				results = slices.Delete(results, i, i+1)
			}
			p.Call = t.cleanCall(*p.Call, e.Own)
			result.CallID = p.Call.ID
			result.Name = p.Call.Name
			e.Answer = append(e.Answer, p)
			e.Results = append(e.Results, result)
		case p.Kind == protocol.PartReasoning && e.Own, p.Kind == protocol.PartText && !isBlank(p.Text):
			e.Answer = append(e.Answer, p)
		}
	}
	return results
}

func (t *transcript) cleanResult(result protocol.ToolResult) protocol.ToolResult {
	if t.settings.NoVision {
		for _, image := range result.Images {
			result.Text += "\n" + placeholder(image)
		}
		result.Images = nil
	}
	if isBlank(result.Text) {
		result.Text = "(no output)"
	}
	return result
}

// FailureMark opens the result of a failed call where the API has no flag for that.
const FailureMark = "Error: "

// MarkFailures says in the text of each failed result that it failed.
func (e *Exchange) MarkFailures() {
	// The transcript may encode the same exchange again.
	e.Results = slices.Clone(e.Results)
	for i, result := range e.Results {
		if result.IsError {
			e.Results[i].Text = FailureMark + result.Text
		}
	}
}

func placeholder(image protocol.Image) string {
	return "[Image attached: " + cmp.Or(image.Name, image.MediaType) + "] (not supported by this model)"
}

func (t *transcript) cleanCall(call protocol.ToolCall, own bool) *protocol.ToolCall {
	// A server takes back whatever id it gave out, and some models depend on its form.
	fits := call.ID != "" && (own || call.ID == cleanName(call.ID, 40))
	if t.traits.NineCharacterIDs {
		fits = len(call.ID) == 9 && !strings.ContainsAny(cleanName(call.ID, 9), "_-")
	}
	for !fits || t.hasID(call.ID) {
		digest := sha256.Sum256(fmt.Append(nil, call.ID, len(t.exchanges)+1))
		call.ID = hex.EncodeToString(digest[:])[:9]
		fits = true
	}
	t.ids[call.ID] = len(t.exchanges)
	call.Name = cmp.Or(cleanName(call.Name, 64), "unnamed")
	// One spelling, however a log has spaced or escaped the arguments since.
	arguments, err := jsontext.AppendFormat(nil, call.Arguments, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil || arguments[0] != '{' {
		arguments = []byte("{}")
	}
	call.Arguments = arguments
	return &call
}

func (t *transcript) hasID(id string) bool {
	_, taken := t.ids[id]
	return taken
}

func cleanName(name string, longest int) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return name[:min(len(name), longest)]
}
