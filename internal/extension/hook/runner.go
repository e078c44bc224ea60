package hook

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"chela/internal/extension/claudecode"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/safety/secret"
	"chela/internal/system/config"
)

// A Session is the conversation that hooks are told about.
type Session struct {
	ID     string
	Places config.Places
	// Env is the caller's environment, without the home's .env.
	Env config.Env
	// Mode returns the current mode. It may be nil.
	Mode func() protocol.Mode
	// History returns the messages so far, for the transcript that hooks may read. It may be nil.
	History func() []*protocol.Message
	// Mask hides the secrets in what a hook says. It may be nil.
	Mask func(ctx context.Context, text string) string
	// Masker learns the secrets that hooks hand to commands. It may be nil.
	Masker *secret.Masker
	// Unsupported is Loaded's, for the announcement of Claude Code's hooks.
	Unsupported []string
}

// A Runner runs one conversation's hooks. It is safe for concurrent use. An
// event without hooks costs nothing, and so does a nil Runner.
type Runner struct {
	*conversation
	// places are those of the agent whose events it is told.
	places config.Places
}

// A conversation is what the Runners of all its agents share.
type conversation struct {
	hooks   []Hook
	session Session

	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup

	mu sync.Mutex
	// late is what async hooks said since the last event.
	late       Outcome
	transcript transcript
	// variables are those that hooks left for commands.
	variables config.Env
}

// NewRunner starts nothing.
func NewRunner(hooks []Hook, s Session) *Runner {
	if s.Mask == nil {
		s.Mask = func(_ context.Context, text string) string { return text }
	}
	if s.Masker == nil {
		s.Masker = secret.NewMasker(nil)
	}
	r := &Runner{&conversation{hooks: hooks, session: s}, s.Places}
	r.background, r.stop = context.WithCancel(context.Background())
	return r
}

// In is the Runner of an agent that works in other places, such as a worktree. It needs no Close.
func (r *Runner) In(places config.Places) *Runner {
	if r == nil {
		return nil
	}
	return &Runner{r.conversation, places}
}

// Close ends the async hooks that still run, and removes the transcript.
func (r *Runner) Close() {
	if r != nil {
		r.stop()
		r.running.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.transcript.remove()
	}
}

// Has reports whether any hook listens to an event.
func (r *Runner) Has(event Event) bool {
	return r != nil && slices.ContainsFunc(r.hooks, func(h Hook) bool { return h.Event == event })
}

type input struct {
	SessionID      string `json:"session_id"`
	TranscriptPath string `json:"transcript_path"`
	Cwd            string `json:"cwd"`
	PermissionMode string `json:"permission_mode"`
	Event          Event  `json:"hook_event_name"`

	ToolName     string           `json:"tool_name,omitzero"`
	ToolUseID    string           `json:"tool_use_id,omitzero"`
	ToolInput    claudecode.Input `json:"tool_input,omitzero"`
	ToolResponse claudecode.Input `json:"tool_response,omitzero"`
	Error        string           `json:"error,omitzero"`
	Prompt       *string          `json:"prompt,omitzero"`
	Source       string           `json:"source,omitzero"`
	Reason       string           `json:"reason,omitzero"`
	Trigger      string           `json:"trigger,omitzero"`
	Instructions *string          `json:"custom_instructions,omitzero"`
	StopActive   *bool            `json:"stop_hook_active,omitzero"`
	LastMessage  *string          `json:"last_assistant_message,omitzero"`
	AgentType    string           `json:"agent_type,omitzero"`

	Title            string `json:"title,omitzero"`
	Message          string `json:"message,omitzero"`
	NotificationType string `json:"notification_type,omitzero"`
	ApprovalID       string `json:"approval_id,omitzero"`

	// tool is chela's name for it.
	tool string
}

// SessionStart's source is startup, resume, clear or compact.
func (r *Runner) SessionStart(ctx context.Context, source string) Outcome {
	return r.fire(ctx, input{Event: SessionStart, Source: source}, source)
}

// UserPromptSubmit runs before a prompt joins the conversation.
func (r *Runner) UserPromptSubmit(ctx context.Context, prompt string) Outcome {
	said := r.fire(ctx, input{Event: UserPromptSubmit, Prompt: &prompt})
	if news := r.announce(); news != "" {
		said.Notices = slices.Insert(said.Notices, 0, news)
	}
	return said
}

// PreToolUse runs before a call is prepared. Pass the policy's decision through Outcome.Apply.
func (r *Runner) PreToolUse(ctx context.Context, call protocol.ToolCall) Outcome {
	if !r.Has(PreToolUse) {
		return Outcome{}
	}
	var all Outcome
	for _, in := range r.toolInputs(PreToolUse, call) {
		all.merge(r.fire(ctx, in, claudecode.MatchNames(call.Name)...))
	}
	if typed, ok := typedAsCommand(call); ok {
		guards := r.PreToolUse(ctx, typed)
		guards.Args = nil // those would be a command's
		all.merge(guards)
	}
	return all
}

// GuardEdits adds to a call's outcome what the hooks for Edit say of the files that it turns out to edit.
func (r *Runner) GuardEdits(ctx context.Context, said Outcome, callID string, paths []string) Outcome {
	for _, path := range paths {
		arguments, _ := json.Marshal(map[string]string{"path": path}) // a string always encodes
		guards := r.PreToolUse(ctx, protocol.ToolCall{ID: callID, Name: "edit_file", Arguments: arguments})
		// New arguments would be an edit's, and a yes for one file is none for the whole call.
		guards.Args = nil
		if guards.permission == policy.Allow {
			guards.permission = ""
		}
		said.merge(guards)
	}
	return said
}

// typedAsCommand turns input for a job's terminal into a shell call. The job
// may be a shell, so the hooks that guard commands must see what is typed.
func typedAsCommand(call protocol.ToolCall) (protocol.ToolCall, bool) {
	var args struct{ Action, Text string }
	if call.Name != "job" || json.Unmarshal(call.Arguments, &args) != nil || args.Action != "input" {
		return call, false
	}
	command, err := json.Marshal(map[string]string{"command": args.Text})
	return protocol.ToolCall{ID: call.ID, Name: "shell", Arguments: command}, err == nil
}

// PostToolUse runs after a call that ran; if it failed, the event is PostToolUseFailure.
func (r *Runner) PostToolUse(ctx context.Context, call protocol.ToolCall, result string, failed bool) Outcome {
	event := PostToolUse
	if failed {
		event = PostToolUseFailure
	}
	if !r.Has(event) {
		return r.fire(ctx, input{Event: event})
	}
	var all Outcome
	for _, in := range r.toolInputs(event, call) {
		in.addResult(result, failed)
		all.merge(r.fire(ctx, in, claudecode.MatchNames(call.Name)...))
	}
	return all
}

// MayFollow reports whether PostToolUse could start a program for a call.
func (r *Runner) MayFollow(call protocol.ToolCall) bool {
	if r == nil {
		return false
	}
	for _, event := range []Event{PostToolUse, PostToolUseFailure} {
		for _, in := range r.toolInputs(event, call) {
			if len(r.choose(in, claudecode.MatchNames(call.Name))) > 0 {
				return true
			}
		}
	}
	return false
}

func (in *input) addResult(result string, failed bool) {
	switch path, onFile := in.ToolInput["file_path"]; {
	case failed:
		in.Error = result
	case in.ToolName == "Bash":
		in.ToolResponse = claudecode.Input{"stdout": claudecode.Quote(result), "stderr": claudecode.Quote(""), "interrupted": json.RawMessage("false")}
	default:
		in.ToolResponse = claudecode.Input{"output": claudecode.Quote(result), "success": json.RawMessage("true")}
		if onFile {
			in.ToolResponse["filePath"] = path
		}
	}
}

func (r *Runner) toolInputs(event Event, call protocol.ToolCall) (inputs []input) {
	name := claudecode.MatchNames(call.Name)[0]
	for _, args := range claudecode.ToInputs(call.Name, call.Arguments, r.places) {
		inputs = append(inputs, input{Event: event, tool: call.Name, ToolName: name, ToolUseID: call.ID, ToolInput: args})
	}
	return inputs
}

// Stop runs when the agent would end its turn with answer. again says that a
// Stop hook has already kept this turn going.
func (r *Runner) Stop(ctx context.Context, answer string, again bool) Outcome {
	return r.fire(ctx, input{Event: Stop, LastMessage: &answer, StopActive: &again})
}

// SubagentStop is Stop for the sub-agent of that name.
func (r *Runner) SubagentStop(ctx context.Context, agent, answer string, again bool) Outcome {
	return r.fire(ctx, input{Event: SubagentStop, AgentType: agent, LastMessage: &answer, StopActive: &again}, agent)
}

// PreCompact's trigger is manual or auto.
func (r *Runner) PreCompact(ctx context.Context, trigger, instructions string) Outcome {
	return r.fire(ctx, input{Event: PreCompact, Trigger: trigger, Instructions: &instructions}, trigger)
}

// SessionEnd's reason is clear, prompt_input_exit or other.
func (r *Runner) SessionEnd(ctx context.Context, reason string) Outcome {
	return r.fire(ctx, input{Event: SessionEnd, Reason: reason}, reason)
}

// fire runs the matching hooks side by side, and merges what they say in the order of their files.
func (r *Runner) fire(ctx context.Context, in input, names ...string) (all Outcome) {
	if r == nil || len(r.hooks) == 0 {
		return all
	}
	chosen := r.choose(in, names)
	outcomes := make([]Outcome, len(chosen))
	if len(chosen) > 0 {
		stdin := r.encode(in)
		var waited sync.WaitGroup
		for i, h := range chosen {
			waited.Go(func() { outcomes[i] = r.await(ctx, h, in.tool, stdin) })
		}
		waited.Wait()
	}
	for i, outcome := range outcomes {
		outcome.borrowed = chosen[i].Borrowed && outcome.permission != ""
		all.merge(outcome)
	}
	if in.Event == UserPromptSubmit || in.Event == PostToolUse || in.Event == PostToolUseFailure {
		r.mu.Lock()
		all.merge(r.late)
		r.late = Outcome{}
		r.mu.Unlock()
	}
	if all.Halt && (in.Event == Stop || in.Event == SubagentStop) {
		all.Blocked = false
	}
	return all
}

// await runs a hook, and waits for it unless it is async or says so as it starts.
func (r *Runner) await(ctx context.Context, h *Hook, tool string, stdin []byte) Outcome {
	life, cancel := context.WithCancel(r.background)
	unbind := context.AfterFunc(ctx, cancel)
	done, detached := make(chan Outcome, 1), false
	detach := func() {
		if !detached {
			detached = true
			unbind()
			done <- Outcome{}
		}
	}
	if h.Async {
		detach()
	}
	r.running.Go(func() {
		defer cancel()
		defer unbind()
		if o := r.run(life, h, tool, stdin, detach); detached {
			r.keepLate(o)
		} else {
			done <- o
		}
	})
	return <-done
}

func (r *Runner) choose(in input, names []string) (chosen []*Hook) {
	for i := range r.hooks {
		h := &r.hooks[i]
		if h.Event != in.Event || !h.matches(names) || !h.applies(in.tool, in.ToolInput, r.places) {
			continue
		}
		if h.Func != nil || !slices.ContainsFunc(chosen, func(other *Hook) bool {
			return other.Command == h.Command && slices.Equal(other.Args, h.Args) && other.Vars.Get("CLAUDE_PLUGIN_ROOT") == h.Vars.Get("CLAUDE_PLUGIN_ROOT")
		}) {
			chosen = append(chosen, h)
		}
	}
	return chosen
}

// keepLate saves an async hook's words. The moment that it could have blocked is past.
func (r *Runner) keepLate(o Outcome) {
	if o.Blocked {
		o.Context = join(o.Context, o.Reason, "\n")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.late.merge(Outcome{Context: o.Context, Notices: o.Notices})
}

func (r *Runner) encode(in input) []byte {
	mode := protocol.WorkspaceWrite
	if r.session.Mode != nil {
		mode = r.session.Mode()
	}
	in.SessionID = r.session.ID
	in.Cwd = r.places.Workspace
	in.PermissionMode = claudecode.ModeName(mode)
	var history []*protocol.Message
	if r.session.History != nil {
		history = r.session.History()
	}
	r.mu.Lock()
	in.TranscriptPath = r.transcript.update(r.session, history)
	r.mu.Unlock()
	return encodeLine(in)
}
