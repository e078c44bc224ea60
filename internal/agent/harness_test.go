package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"chela/internal/extension/hook"
	"chela/internal/model/llm"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/safety/audit"
	"chela/internal/safety/policy"
	"chela/internal/safety/secret"
	"chela/internal/store/cost"
	"chela/internal/store/session"
	"chela/internal/system/config"
	"chela/internal/tool"
)

const knownSecret = "sk-test-4f9a8b7c6d5e4f3a2b1c"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is an agent with a scripted model and tools that only note that they ran.
type rig struct {
	*Agent
	t       *testing.T
	conn    *provider.Connection
	goal    *Goal
	answers []*protocol.Message
	// lastRequest is all that the model last read, as text.
	lastRequest string

	mu     sync.Mutex
	ran    []string
	events []protocol.Event
}

func (r *rig) Connection() *provider.Connection       { return r.conn }
func (r *rig) NestedRules([]string) *protocol.Message { return nil }
func (r *rig) News() []string                         { return nil }

func (r *rig) AgentNews() []string         { return nil }
func (r *rig) Reminders() []protocol.Event { return nil }

func (r *rig) Goal() *Goal { return r.goal }

func (r *rig) ProtectChange(context.Context, Change) (func(), error) { return func() {}, nil }

func (r *rig) Stream(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	text, err := json.Marshal(req.Messages)
	r.lastRequest = string(text)
	if len(r.answers) == 0 {
		return nil, errors.New("the script has ended")
	}
	answer := r.answers[0]
	r.answers = r.answers[1:]
	return &llm.Response{Message: answer, Stop: protocol.StopEnd}, err
}

func says(text string) *protocol.Message {
	return &protocol.Message{Role: protocol.RoleAssistant, Parts: []protocol.Part{protocol.TextPart(text)}}
}

func calls(names ...string) *protocol.Message {
	m := &protocol.Message{Role: protocol.RoleAssistant}
	for _, name := range names {
		call := protocol.ToolCall{ID: protocol.NewRequestID(), Name: name, Arguments: json.RawMessage("{}")}
		m.Parts = append(m.Parts, protocol.Part{Kind: protocol.PartCall, Call: &call})
	}
	return m
}

func (r *rig) tool(name string, kind tool.Kind, run func() tool.Result) *tool.Tool {
	prepare := func(context.Context, json.RawMessage) (*tool.Plan, error) {
		return &tool.Plan{Run: func(context.Context, tool.Runtime) (tool.Result, error) {
			r.mu.Lock()
			r.ran = append(r.ran, name)
			r.mu.Unlock()
			return run(), nil
		}}, nil
	}
	return &tool.Tool{ToolSpec: tool.Spec(name, name, `{"type":"object"}`), Kind: kind, Prepare: prepare}
}

func (r *rig) tools() []*tool.Tool {
	succeed := func() tool.Result { return tool.Result{Text: "ok"} }
	remote := r.tool("remote", tool.KindOther, succeed)
	remote.External = true // so that it needs an approval
	page := r.tool("page", tool.KindFetch, succeed)
	page.Family = protocol.FamilyWeb
	page.Untrusted = true
	return []*tool.Tool{
		remote, page,
		r.tool("command", tool.KindExecute, succeed),
		r.tool("bad_edit", tool.KindEdit, func() tool.Result { return tool.Result{Text: "no match", IsError: true} }),
		r.tool("crash", tool.KindOther, func() tool.Result { panic("boom") }),
		r.tool("leak", tool.KindRead, func() tool.Result { return tool.Result{Text: strings.Repeat(fmt.Sprintln(knownSecret), 9000)} }),
	}
}

func newRig(t *testing.T, approvals protocol.ApprovalPolicy, answers ...*protocol.Message) *rig {
	t.Helper()
	user := t.TempDir()
	env := config.Env{"HOME=" + user, "USERPROFILE=" + user}
	places, err := config.Locate(t.TempDir(), env)
	check(t, err)
	rules, err := policy.Load(places, env, false, nil)
	check(t, err)

	r := &rig{t: t, answers: answers}
	r.conn = provider.Fixed(protocol.Model{ID: "scripted", ContextWindow: 100_000, Tools: true, Local: true}, r)
	masker := secret.NewMasker(env, knownSecret)
	log := session.Unsaved(protocol.Header{Workspace: places.Workspace})
	log.MaskWith(masker)
	log.Observe(func(e *protocol.Event) { r.events = append(r.events, *e) })
	asker := NewAsker(log, approvals)
	gate := &Gate{
		Host: r, Log: log, Tools: tool.NewRegistry(r.tools(), nil, nil), Asker: asker, Masker: masker,
		Rights: NewRights(PolicyContext{Policy: rules, Sandboxed: func() bool { return true }}, protocol.WorkspaceWrite, log),
		Hooks:  hook.NewRunner(nil, hook.Session{}), Audit: audit.Open(places.Home, masker),
	}
	account := &Account{Budget: cost.Open(places.Home).Budget("c", "p", 0, cost.Limits{}), Asker: asker, Log: log, Interceptor: Direct}
	r.Agent = &Agent{Gate: gate, Caller: gate, Account: account, Model: account.Meter("task")}
	check(t, log.Append(
		protocol.Event{Type: protocol.EventPrefix, Prefix: &protocol.Prefix{}},
		protocol.Event{Turn: 1, Type: protocol.EventUser, User: &protocol.User{Typed: "go", Message: protocol.UserText("go")}},
	))
	return r
}

// run runs the turn to an end with the wanted status.
func (r *rig) run(want protocol.Outcome) protocol.Result {
	r.t.Helper()
	result := r.Run(r.t.Context())
	if result.Status != want {
		r.t.Fatalf("the turn ended as %+v, want %s", result, want)
	}
	return result
}

// whenAsked calls react, beside the turn, for each approval.
func (r *rig) whenAsked(react func(q protocol.Approval)) {
	r.Gate.Log.Observe(func(e *protocol.Event) {
		if e.Approval != nil {
			go react(*e.Approval)
		}
	})
}

func (r *rig) results() []protocol.ToolResult {
	var results []protocol.ToolResult
	for _, e := range r.events {
		if e.ToolEnd != nil {
			results = append(results, e.ToolEnd.Result)
		}
	}
	return results
}
