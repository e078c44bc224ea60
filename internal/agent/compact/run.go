// Package compact shortens what a model reads of a long conversation: first by
// setting old tool output aside, then by summarising older turns.
package compact

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"chela/internal/model/llm"
	"chela/internal/protocol"
	"chela/internal/store/history"
	"chela/internal/system/config"
)

// Reason says what asked for a compaction.
type Reason string

// Automatic follows Due, Overflow a provider's refusal, and Manual the user's /compact.
const (
	Automatic Reason = "automatic"
	Overflow  Reason = "overflow"
	Manual    Reason = "manual"
)

// ErrNothing means that a compaction would gain too little to be worth a broken cache.
var ErrNothing = errors.New("there is nothing to compact yet")

// Input is a conversation to compact.
type Input struct {
	Reason   Reason
	History  []protocol.Entry
	Prefix   *protocol.Prefix
	Plan     []protocol.PlanItem
	Model    protocol.Model
	Settings config.Compaction
	// Tokens is the size of the next request, as passed to Due; zero has it estimated.
	Tokens int
	// Focus is what the user wants the summary to dwell on.
	Focus    string
	CacheKey string
	// Call asks the conversation's model. Where it fails, a digest made without a model stands in.
	Call func(ctx context.Context, req *llm.Request) (*llm.Response, error)
	// Notify, if set, tells the user what the summary leaves out.
	Notify func(notices ...string) error
}

func window(model protocol.Model) int { return cmp.Or(model.ContextWindow, 128_000) }

// ceiling leaves room for an answer, and so for a summary of everything before it.
func ceiling(model protocol.Model) int {
	w := window(model)
	return w - min(max(model.MaxTokens, w/5), w/4)
}

// Threshold is the size of request, in tokens, at which a compaction is due.
func Threshold(model protocol.Model, settings config.Compaction) int {
	if settings.TokenThreshold > 0 {
		return min(settings.TokenThreshold, window(model)*9/10)
	}
	if model.Price != nil && model.Price.Long.Above > 0 {
		// Past this size, every step would be billed at the dearer rates.
		return min(ceiling(model), model.Price.Long.Above*9/10)
	}
	return ceiling(model)
}

// Due reports whether a request of so many tokens calls for a compaction first.
func Due(tokens int, model protocol.Model, settings config.Compaction) bool {
	return tokens >= Threshold(model, settings)
}

// A job counts in estimated tokens; scale turns those into the provider's.
type job struct {
	Input
	scale float64
	// fixed is the prefix, and size the history.
	fixed, size int
	// room is what the history may take of the window, and allowed what it may take of the threshold.
	room, allowed int
	// unread counts the replaced messages that were too many to show to the model.
	unread int
}

func size(entries []protocol.Entry) (tokens int) {
	for _, e := range entries {
		tokens += llm.EstimateTokens(e.Message)
	}
	return tokens
}

func newJob(in Input) *job {
	in.Prefix = cmp.Or(in.Prefix, &protocol.Prefix{})
	j := &job{Input: in, size: size(in.History)}
	j.fixed = j.request().Estimate()
	j.Tokens = cmp.Or(in.Tokens, j.fixed+j.size)
	j.scale = min(max(float64(j.Tokens)/float64(j.fixed+j.size+1), 1), 3)
	j.room = int(float64(ceiling(in.Model))/j.scale) - j.fixed
	if in.Reason == Overflow { // the real window is smaller than was thought
		j.room = min(j.room, j.size)
	}
	j.room = max(j.room, 500)
	j.allowed = min(j.room, int(float64(Threshold(in.Model, in.Settings))/j.scale)-j.fixed)
	return j
}

// Run decides a compaction, which frees at least half of the room so that the
// next is far off. It fails only with ErrNothing or with the error of ctx or Notify.
func Run(ctx context.Context, in Input) (protocol.Compaction, error) {
	if len(in.History) == 0 {
		return protocol.Compaction{}, ErrNothing
	}
	j := newJob(in)
	c := protocol.Compaction{TokensBefore: j.Tokens, StubThrough: j.stubThrough()}
	stubbed := history.Apply(j.History, c)
	left := size(stubbed)
	stubsHelp := left <= j.size*3/4

	cut := j.fitting(stubbed, j.summaryEnd(stubbed))
	old := stubbed[:cut]
	if cut > 0 && old[0].Compaction != nil {
		old = old[1:]
	}
	pressing := in.Reason != Automatic || j.Tokens >= ceiling(j.Model)
	stubsSuffice := in.Reason != Manual && stubsHelp && left <= j.allowed/2
	summaryHelps := len(old) > 0 && (in.Reason != Automatic || size(old) >= left/4 || pressing && size(old) >= left/10)
	switch {
	case stubsSuffice:
	case summaryHelps:
		c.Through, c.Plan = stubbed[cut-1].Seq, slices.Clone(j.Plan)
		c.Instructions, c.Rules = keepWords(stubbed[:cut], 4*min(j.room/5, max(j.allowed/4, 1500), 16_000))
		c.Summary = j.summarise(ctx, stubbed[:cut], 4*min(j.room/6, 5000))
		if err := ctx.Err(); err != nil {
			return protocol.Compaction{}, err
		}
		if err := j.reportUnread(cut); err != nil {
			return protocol.Compaction{}, err
		}
	case !stubsHelp && (!pressing || left > j.size*19/20):
		return protocol.Compaction{}, ErrNothing
	}
	c.TokensAfter = int(float64(j.fixed+size(history.Apply(j.History, c))) * j.scale)
	return c, nil
}

// stubThrough spares the recent messages. The newest output, which the model has
// not read yet, goes only where no summary could make room for it.
func (j *job) stubThrough() (seq int64) {
	fresh := j.fitting(j.History, j.recentStart(j.History))
	if fresh > 0 {
		seq = j.History[fresh-1].Seq
	}
	if size(j.History[fresh:]) > j.room*3/5 && size(history.Apply(j.History, protocol.Compaction{StubThrough: seq})) > j.room*9/10 {
		seq = j.History[len(j.History)-1].Seq
	}
	return seq
}

// boundary moves an index back so that no result is parted from its call.
func boundary(entries []protocol.Entry, i int) int {
	for i = max(i, 0); i > 0 && entries[i].Message.Role == protocol.RoleTool; {
		i--
	}
	return i
}

// lastStep is where the newest message of the user or the model starts, which no summary takes.
func lastStep(entries []protocol.Entry) int {
	i := len(entries) - 1
	for i > 0 && entries[i].Message.Role == protocol.RoleUser && entries[i].Typed == "" {
		i--
	}
	return boundary(entries, i)
}

func (j *job) recentStart(entries []protocol.Entry) int {
	return min(boundary(entries, len(entries)-max(j.Settings.KeepRecentMessages, 1)), lastStep(entries))
}

// summaryEnd is where the recent messages start. Where all are recent and
// something must go, the newest turn, or else the newest step, is what stays.
func (j *job) summaryEnd(entries []protocol.Entry) int {
	if len(entries) == 0 {
		return 0
	}
	first := 0
	if entries[0].Compaction != nil {
		first = 1
	}
	end := j.recentStart(entries)
	if end > first || j.Reason == Automatic {
		return end
	}
	for i, e := range slices.Backward(entries) {
		if e.Typed != "" && i > first {
			return i
		}
	}
	return lastStep(entries)
}

// fitting moves an index forward until what follows takes two fifths of the room, or is the last step.
func (j *job) fitting(entries []protocol.Entry, i int) int {
	if len(entries) == 0 {
		return 0
	}
	last := lastStep(entries)
	for rest := size(entries[i:]); i < last && (rest > j.room*2/5 || entries[i].Message.Role == protocol.RoleTool); i++ {
		rest -= llm.EstimateTokens(entries[i].Message)
	}
	return i
}
