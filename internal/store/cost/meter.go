package cost

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"chela/internal/model/llm"
	"chela/internal/protocol"
)

// A Meter follows one line of calls, each of which continues the one before: a
// conversation's, a sub-agent's or a summary's. Call Check before each and, if
// that passes, Record after it, whatever its outcome. It is not for concurrent use.
type Meter struct {
	budget  *Budget
	purpose string

	// call is the one under way, and last the newest that was answered.
	call, last call
	settle     func(usd float64)
	// sawCache says that the provider has reported a cache, so that a miss means something.
	sawCache bool
}

type call struct {
	model    protocol.Model
	request  llm.Request
	time     time.Time
	reported int
}

// Meter starts a line of calls; the purpose goes into their entries.
func (b *Budget) Meter(purpose string) *Meter { return &Meter{budget: b, purpose: purpose} }

// Check returns a *LimitError if the call could pass a limit. Otherwise it holds
// the estimate, so that calls in parallel and in other processes count it.
func (m *Meter) Check(model protocol.Model, req *llm.Request) error {
	m.call = call{model: model, request: *req, time: m.budget.ledger.now()}
	m.settle = func(float64) {}
	price := cmp.Or(model.Price, model.AssumedPrice)
	var estimate float64
	switch {
	case price == nil && m.budget.limits.Run > 0:
		return UnknownPrice(model)
	case price == nil:
	case *price == protocol.Price{}:
		return nil
	default:
		// The cache may have expired, so all of the prompt is priced as new.
		prompt := m.promptTokens()
		rates := price.At(prompt)
		rates.Input = max(rates.Input, rates.CacheWrite)
		estimate = rates.Of(protocol.Usage{Input: prompt, Output: cmp.Or(req.MaxTokens, model.MaxTokens)})
	}
	settle, err := m.budget.hold(estimate)
	reached, isLimit := errors.AsType[*LimitError](err)
	if isLimit {
		reached.Assumption = llm.PriceAssumption(model)
	}
	if err != nil {
		return err
	}
	m.settle = settle
	return nil
}

// UnknownPrice is the error for --max-cost on a local model without a price.
func UnknownPrice(model protocol.Model) error {
	return fmt.Errorf("--max-cost needs a price, and that of %s is unknown; add it to config.yaml, in USD per million tokens:\n"+
		"  models: [{id: %q, price: {input: 1, output: 3, cache_read: 0.1, cache_write: 1}}]", model.ID, model.ID)
}

// promptTokens is the last reported input plus the new text.
func (m *Meter) promptTokens() int {
	if m.last.reported == 0 || m.change() != "" {
		return m.call.request.Estimate()
	}
	return m.last.reported + llm.EstimateTokens(m.call.request.Messages[len(m.last.request.Messages):]...)
}

// change names what keeps the call from continuing the last.
func (m *Meter) change() string {
	now, before := m.call.request, m.last.request
	switch {
	case m.call.model.Ref() != m.last.model.Ref():
		return "the model changed"
	case !slices.EqualFunc(now.Tools, before.Tools, protocol.ToolSpec.Equal):
		return "the tools changed"
	case now.System != before.System:
		return "the system prompt changed"
	case len(now.Messages) < len(before.Messages) || !slices.Equal(now.Messages[:len(before.Messages)], before.Messages):
		return "the history changed (compaction or undo)"
	}
	return ""
}

func (m *Meter) miss(usage protocol.Usage) string {
	const smallestCached, shortestLife = 1024, 5 * time.Minute
	switch {
	case !m.sawCache || m.last.reported < smallestCached || usage.CacheRead >= min(m.last.reported, usage.Prompt())/2:
		return ""
	case m.change() != "":
		return m.change()
	case m.call.time.Sub(m.last.time) > shortestLife:
		return "the cache expired in a pause of over 5 minutes"
	}
	return "nothing changed; the provider dropped its cache"
}

// Record logs what Stream returned. A failed call is logged as far as it was
// billed; if that is not at all, the entry's Usage is zero and nothing is written.
func (m *Meter) Record(response *llm.Response, failure error) (Entry, error) {
	b, model := m.budget, m.call.model
	e := Entry{
		V: version, Time: b.ledger.now().UTC(), Session: b.session, Project: b.project, Purpose: m.purpose,
		Provider: model.Provider, Model: model.ID, Usage: llm.UsageOf(failure),
	}
	if response != nil {
		e.Usage = response.Usage.Plus(response.Wasted)
		e.Miss = m.miss(response.Usage)
		m.remember(response.Usage)
	}
	m.price(&e, response)
	defer m.settle(e.counted())
	if response == nil && e.Usage == (protocol.Usage{}) {
		return e, nil
	}
	if err := b.ledger.append(e); err != nil {
		return e, fmt.Errorf("writing the cost log: %w", err)
	}
	return e, nil
}

// price fills in what a call cost. The response is nil for one that failed.
func (m *Meter) price(e *Entry, response *llm.Response) {
	model := m.call.model
	// The entry's usage is the sum of all attempts, but one prompt decides the tier.
	var prompt int
	if response != nil {
		prompt = response.Usage.Prompt()
	} else {
		prompt = min(e.Usage.Prompt(), m.promptTokens())
	}
	switch {
	case response != nil && response.ChargedUSD != nil:
		e.USD = new(*response.ChargedUSD)
		if model.Price != nil {
			*e.USD += model.Price.At(prompt).Of(response.Wasted)
		}
	case model.Price != nil:
		e.USD = new(model.Price.At(prompt).Of(e.Usage))
	case model.AssumedPrice != nil:
		e.AssumedUSD = model.AssumedPrice.Of(e.Usage)
	}
}

func (m *Meter) remember(usage protocol.Usage) {
	price := m.call.model.Price
	m.sawCache = m.sawCache || usage.CacheRead+usage.CacheWrite > 0 || price != nil && 0 < price.CacheRead && price.CacheRead < price.Input
	// The caller may reuse its slice, so the messages are copied, into the space of the last.
	messages := append(m.last.request.Messages[:0], m.call.request.Messages...)
	m.last = m.call
	m.last.request.Messages = messages
	m.last.reported = usage.Prompt()
}
