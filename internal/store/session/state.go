package session

import (
	"slices"
	"time"

	"chela/internal/model/llm"
	"chela/internal/protocol"
	"chela/internal/store/history"
)

// State is a conversation as its events leave it, without the turns that were
// taken back. Its slices are only ever appended to or replaced, so a copy is a
// safe snapshot.
type State struct {
	protocol.Summary
	Prefix *protocol.Prefix
	// ModelInUse and Mode are the last ones logged.
	ModelInUse *protocol.Model
	Mode       protocol.Mode
	History    []protocol.Entry
	Plan       []protocol.PlanItem
	// Shown lists the turns that stand. LastTurn is the highest number ever used.
	Shown    []Turn
	LastTurn int
	// Rewound holds the turns of each rewind that can still be put back, newest last.
	Rewound      [][]int
	ChangedFiles []string
	// PricedUSD is what the calls with a known price have cost, plus what was assumed for the others.
	PricedUSD float64
	// Counted is the provider's own token count for the first CountedEntries of History.
	Counted, CountedEntries int
	// Options are the last ones logged, or nil. Grants are all that the user allowed for the conversation.
	Options *protocol.Options
	Grants  []protocol.Grant
	// Queued are the messages that wait for the model's next step.
	Queued []protocol.Said
	// Parked is set while the turn stands at a question that would survive a restart.
	Parked *Parked
	// handedOver says that a process left the turn between two steps, for another to go on with.
	handedOver bool
	// LastResult is that of the newest turn that has ended.
	LastResult *protocol.Result
	// TurnSpent is what the newest turn's model calls have cost.
	TurnSpent []protocol.Spend

	// requests are the ids of the newest messages.
	requests   []string
	unfinished unfinished
}

// A Turn is one prompt of the user and all that followed it.
type Turn struct {
	Number int
	Typed  string
	Time   time.Time
	// RequestID is that of the prompt.
	RequestID string
	// Workspace is where it ran, and so where its checkpoint is.
	Workspace string
}

// LastWorkspace is where the conversation ran last, which may not be where it began.
func (s *State) LastWorkspace() string {
	if s.Options != nil {
		return s.Options.Workspace
	}
	return s.Workspace
}

// Turn is the number of the newest turn that stands, or 0.
func (s *State) Turn() int {
	if len(s.Shown) == 0 {
		return 0
	}
	return s.Shown[len(s.Shown)-1].Number
}

// Messages is what the model reads.
func (s *State) Messages() []*protocol.Message {
	messages := make([]*protocol.Message, len(s.History))
	for i, e := range s.History {
		messages[i] = e.Message
	}
	return messages
}

// ContextTokens estimates the next request: the provider's last count, plus what came since.
func (s *State) ContextTokens() int {
	tokens := s.Counted
	if tokens == 0 && s.Prefix != nil {
		prefix := llm.Request{System: s.Prefix.System(), Tools: s.Prefix.Tools}
		tokens = prefix.Estimate()
	}
	for _, e := range s.History[s.CountedEntries:] {
		tokens += llm.EstimateTokens(e.Message)
	}
	return tokens
}

// apply folds in an event that stands. A rewind changes which do, so it takes a reload.
func (s *State) apply(e *protocol.Event) {
	switch e.Type {
	case protocol.EventPrefix:
		s.Prefix = e.Prefix
	case protocol.EventModel:
		s.ModelInUse = e.Model
	case protocol.EventMode:
		s.Mode = e.Mode
	case protocol.EventOptions:
		s.Options = e.Options
	case protocol.EventGrant:
		s.Grants = append(s.Grants, *e.Grant)
	case protocol.EventUser:
		s.addUser(e)
	case protocol.EventAssistant:
		s.addAssistant(e)
	case protocol.EventToolEnd:
		s.addResult(e)
	case protocol.EventSpend:
		s.addSpend(*e.Spend)
	case protocol.EventPlan:
		s.Plan = e.Plan
	case protocol.EventCompaction:
		s.History = history.Apply(s.History, *e.Compaction)
		s.Counted = 0
		s.CountedEntries = 0
	}
	s.trackUnfinished(e)
}

func (s *State) addUser(e *protocol.Event) {
	if e.Turn > s.Turn() {
		s.Shown = append(s.Shown, Turn{Number: e.Turn, Typed: e.User.Typed, Time: e.Time, RequestID: e.RequestID, Workspace: s.LastWorkspace()})
		s.TurnSpent = nil
		s.unfinished.turn = true
	}
	if e.Turn > s.LastTurn {
		s.LastTurn = e.Turn
		s.Rewound = nil
	}
	s.add(e, e.User.Message, e.User.Typed)
}

func (s *State) addAssistant(e *protocol.Event) {
	s.add(e, e.Assistant.Message, "")
	if usage := e.Assistant.Usage; usage.Prompt() > 0 {
		s.Counted = usage.Prompt() + usage.Output
		s.CountedEntries = len(s.History)
	}
}

func (s *State) addSpend(spend protocol.Spend) {
	s.TurnSpent = append(s.TurnSpent, spend)
	s.PricedUSD += spend.Counted()
}

func (s *State) add(e *protocol.Event, m *protocol.Message, typed string) {
	s.History = append(s.History, protocol.Entry{Seq: e.Seq, Turn: e.Turn, Message: m, Typed: typed})
}

func (s *State) addResult(e *protocol.Event) {
	result := e.ToolEnd.Result
	start := s.unfinished.started[result.CallID]
	changedFile := start.Diff != "" && start.Path != "" && !result.IsError
	if changedFile && !slices.Contains(s.ChangedFiles, start.Path) {
		s.ChangedFiles = append(s.ChangedFiles, start.Path)
	}
	if !e.ToolEnd.ByUser {
		s.add(e, protocol.ResultMessage(result), "")
	}
}
