// Package provider turns settings into a working connection to a model: it finds
// the server, learns what the model can do, and retries what is worth retrying.
package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"chela/internal/model/llm"
	"chela/internal/model/provider/local"
	"chela/internal/model/wire"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

// ErrNotSetUp says that there is no setting, no key and no local server.
var ErrNotSetUp = errors.New("no model is set up: run chela init, set a key such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, " +
	"or start Ollama, LM Studio or llama-server")

// Options choose a model.
type Options struct {
	// Ref is a model's id, a provider's name, or protocol.Model.Ref. Empty takes the default.
	Ref string
	// Exact says that Ref is a protocol.Model.Ref, so that no other provider may be tried.
	Exact bool
	// Offline refuses a model that is not on this machine.
	Offline bool
	// Home holds cached answers of servers, and local models.
	Home config.Home
	// ListFailed is told of each provider that List could not ask. It may be nil.
	ListFailed func(provider string, err error)
}

// A Connection is one model, for one conversation.
type Connection struct {
	llm.Provider
	Model protocol.Model
	// Warnings are what the user should know about the model.
	Warnings []string

	retrier *retrier
}

// Fixed makes a connection of any provider, such as one that replays a recording.
func Fixed(model protocol.Model, p llm.Provider) *Connection {
	return &Connection{Provider: p, Model: model}
}

// None stands in where no model is needed. It is roomy, and every call fails with ErrNotSetUp.
func None() *Connection {
	return Fixed(protocol.Model{ContextWindow: 200000, Vision: true, Tools: true}, absent{})
}

type absent struct{}

func (absent) Stream(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
	return nil, ErrNotSetUp
}

// Fork returns a connection to the same model for another conversation, such as
// a sub-agent's or a summary's. It shares the sockets, and costs next to nothing.
func (c *Connection) Fork() *Connection {
	if c.retrier == nil {
		return c
	}
	fork := *c
	fork.retrier = c.retrier.fork()
	fork.Provider = fork.retrier
	return &fork
}

// Close frees the idle sockets.
func (c *Connection) Close() {
	if c.retrier != nil {
		c.retrier.http.CloseIdleConnections()
	}
}

// Connect finds a model. It contacts the server only to learn what neither the
// settings nor the catalogue say. A mistake in the settings is a *config.Error.
func Connect(ctx context.Context, cfg config.Config, env config.Env, opts Options) (*Connection, error) {
	r := newResolver(cfg, env, opts)
	e, id, err := r.choose(ctx)
	if err != nil {
		return nil, err
	}
	id = e.ownID(id)
	facts, err := r.learn(ctx, e, id)
	if err != nil {
		return nil, r.explain(e, id, err)
	}
	if opts.Offline && facts.inOllamasCloud(e) {
		return nil, r.invalid("--offline allows only a model on this machine, and " + facts.ID + " runs in Ollama's cloud")
	}
	model, windowKnown := r.describe(e, facts)
	c := &Connection{Model: model, Warnings: warnings(e, model, windowKnown)}
	entry, _ := e.find(model.ID)
	settings := wire.Settings{
		Model: model.ID, Service: e.service(), Window: model.ContextWindow, Effort: cfg.ReasoningEffort, Efforts: entry.Efforts,
		NoVision: !model.Vision, NoTools: !model.Tools,
		// A ChatGPT plan takes no such limit. Groq counts it against a minute's tokens, which its free plan has too few of.
		NoMaxTokens: e.preset.Name == chatGPT || e.preset.Name == groq && cfg.MaxTokens == 0,
	}
	if facts.Efforts != nil {
		settings.Efforts = facts.Efforts
	}
	c.retrier = newRetrier(r, e, model, settings)
	c.Provider = c.retrier
	return c, nil
}

// givenWindow is the top-level context_window, which is not for other providers.
func (r *resolver) givenWindow(e endpoint) int {
	if e.isDefault || r.defaultName == "" {
		return r.cfg.ContextWindow
	}
	return 0
}

// learn asks the server about a model or, without an id, which one to use.
func (r *resolver) learn(ctx context.Context, e endpoint, id string) (served, error) {
	known := e.catalogued(id)
	r.correct(&known)
	// Only Ollama can say whether it hands a model to its cloud, and a plan has windows of its own.
	mustAsk := id == "" || r.opts.Offline && e.kind == typeOllama || e.preset.Name == chatGPT
	hasWindow := r.givenWindow(e) > 0 || known.ContextWindow > 0
	// A server on this machine may also tell its model's size. OpenAI's list has only ids.
	mayTellSize := e.preset.isLocalServer() || e.isLoopback() && e.kind == typeChat && known.Price == nil && known.Parameters == 0
	if !mustAsk && (hasWindow && !mayTellSize || e.service() == wire.OpenAI) {
		return served{ID: id}, nil
	}
	models, err := r.recall(ctx, e, id)
	// The server may be down, or on its way up or down with another chela.
	if llm.KindOf(err) == llm.ErrTransient {
		started, failure := r.start(ctx, e, id)
		if failure != nil {
			return served{}, failure
		}
		if started {
			models, err = r.recall(ctx, e, id)
		}
	}
	facts, found := findServed(models, id)
	switch {
	case ctx.Err() != nil:
		return served{}, ctx.Err()
	case found:
	case hasWindow && !mustAsk && err != nil:
	case err != nil && (id == "" || wire.IsDown(err) && e.isLoopback()):
		return served{}, err
	case id == "":
		return r.pick(e, models)
	case len(models) == 1 && models[0].Server == llamaCpp:
		facts = models[0] // it answers to any name
	}
	facts.ID = id
	return facts, nil
}

// pick takes the first model that calls tools, else the first. It leaves out
// those that would send the user's work to a cloud unasked.
func (r *resolver) pick(e endpoint, models []served) (served, error) {
	models = slices.DeleteFunc(slices.Clone(models), func(m served) bool { return m.Remote })
	switch {
	case len(models) == 0 && e.kind == typeOllama:
		return served{}, fmt.Errorf("%w\nOllama is running but has no model; chela init --local downloads one", ErrNotSetUp)
	case len(models) == 0, len(models) > 1 && models[0].Server == "":
		return served{}, r.invalid("provider "+e.name+" needs a model (or CHELA_MODEL); chela models lists them", "provider")
	}
	return models[max(0, slices.IndexFunc(models, func(m served) bool { return !m.NoTools }))], nil
}

// start runs an endpoint's local server, if its program is installed.
func (r *resolver) start(ctx context.Context, e endpoint, id string) (bool, error) {
	if !e.isLoopback() || r.opts.Home == "" {
		return false, nil
	}
	machine := local.Machine{Home: r.opts.Home, Env: r.env}
	var err error
	switch e.preset.Name {
	case typeOllama:
		err = machine.StartOllama(ctx, e.url.Host)
	case llamaCpp:
		err = machine.StartLlamaServer(ctx, e.url.Host, id, r.givenWindow(e))
	default:
		return false, nil
	}
	if errors.Is(err, local.ErrNotInstalled) {
		return false, nil
	}
	return err == nil, err
}
