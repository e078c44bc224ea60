package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"chela/internal/model/llm"
	"chela/internal/model/wire"
	"chela/internal/protocol"
	"chela/internal/system/safefile"
)

// A served is a model as its server describes it. What the server leaves unsaid is zero.
type served struct {
	ID       string          `json:"id"`
	Label    string          `json:"label,omitzero"`
	Window   int             `json:"window,omitzero"`
	Longest  int             `json:"longest,omitzero"`
	NoVision bool            `json:"no_vision,omitzero"`
	NoTools  bool            `json:"no_tools,omitzero"`
	NoChat   bool            `json:"no_chat,omitzero"`
	Price    *protocol.Price `json:"price,omitzero"`
	// Parameters is the model's size, and Efforts are the reasoning efforts that it takes.
	Parameters int64    `json:"parameters,omitzero"`
	Efforts    []string `json:"efforts,omitzero"`
	// Server is the local preset whose program serves it; it then costs nothing.
	Server string `json:"server,omitzero"`
	// Remote marks a model that a local Ollama runs in its cloud.
	Remote bool `json:"remote,omitzero"`
}

func (m served) inOllamasCloud(e endpoint) bool {
	return m.Remote || e.kind == typeOllama && strings.HasSuffix(m.ID, "cloud")
}

func findServed(models []served, id string) (served, bool) {
	for _, m := range models {
		if m.ID == id || strings.EqualFold(m.ID, id+":latest") {
			return m, true
		}
	}
	return served{}, false
}

const probeTimeout = 4 * time.Second

// fetch reads JSON from a server; with a body it is a POST.
func fetch[T any](ctx context.Context, server wire.Server, path string, into *T, body ...[]byte) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	data, err := server.Fetch(ctx, path, 32<<20, body...)
	if err != nil {
		return err
	}
	return wire.Unmarshal(data, into)
}

// ask lists what a server has now. An id narrows what Ollama is asked about.
func (r *resolver) ask(ctx context.Context, e endpoint, id string) ([]served, error) {
	if e.issuer != nil {
		// Getting a key may take longer than a probe is allowed to.
		if _, err := e.issuer.Key(ctx, ""); err != nil {
			return nil, err
		}
	}
	if e.preset.unlisted && e.isAtHome() {
		return nil, &llm.Error{Kind: llm.ErrInvalid, Message: "it has no list of models"}
	}
	if e.kind == typeOllama {
		return r.askOllama(ctx, e, id)
	}
	server, path := r.server(e), "/models"
	switch e.kind {
	case typeAnthropic:
		path = "/v1/models?limit=1000"
	case typeGemini:
		path = "/models?pageSize=1000"
	}
	var list modelList
	if err := fetch(ctx, server, path, &list); err != nil {
		return nil, err
	}
	if list.Data == nil && (e.kind == typeGemini || e.preset.Name == chatGPT) {
		list.Data = list.Models
	}
	var models []served
	for _, m := range list.Data {
		models = append(models, m.served())
	}
	server.BaseURL = strings.TrimSuffix(server.BaseURL, "/v1")
	switch {
	case len(models) == 1 && models[0].Server == llamaCpp:
		askLlamaCpp(ctx, server, &models[0])
	case len(models) > 0 && models[0].Server == lmStudio:
		models = askLMStudio(ctx, server, models)
	}
	return slices.DeleteFunc(models, func(m served) bool { return m.NoChat || m.ID == "" }), nil
}

type modelList struct {
	Data   []listed `json:"data"`
	Models []listed `json:"models"`
}

// UnmarshalJSON also reads Together's answer, which is the bare list.
func (l *modelList) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return wire.Unmarshal(data, &l.Data)
	}
	type plain modelList
	return wire.Unmarshal(data, (*plain)(l))
}

// listed is an entry of a model list, with the members of every service that has one.
type listed struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	DisplayName string `json:"display_name"`
	Owner       string `json:"owned_by"`
	// A ChatGPT plan has these two.
	Slug       string `json:"slug"`
	Visibility string `json:"visibility"`
	// Meta is llama-server's.
	Meta struct {
		Window     int   `json:"n_ctx"`
		Parameters int64 `json:"n_params"`
	} `json:"meta"`

	VLLMWindow       int `json:"max_model_len"`
	OpenRouterWindow int `json:"context_length"`
	GroqWindow       int `json:"context_window"`
	MistralWindow    int `json:"max_context_length"`
	AnthropicWindow  int `json:"max_input_tokens"`
	GeminiWindow     int `json:"inputTokenLimit"`
	AnthropicLongest int `json:"max_tokens"`
	GroqLongest      int `json:"max_completion_tokens"`
	GeminiLongest    int `json:"outputTokenLimit"`
	Top              struct {
		Longest int `json:"max_completion_tokens"`
	} `json:"top_provider"`

	Methods      []string `json:"supportedGenerationMethods"`
	Parameters   []string `json:"supported_parameters"`
	Architecture struct {
		Inputs []string `json:"input_modalities"`
	} `json:"architecture"`
	// Pricing has USD a token as strings, among members of other kinds.
	Pricing map[string]wire.Piece `json:"pricing"`
}

func (l listed) served() served {
	lacks := func(list []string, item string) bool { return list != nil && !slices.Contains(list, item) }
	m := served{
		ID: cmp.Or(l.ID, l.Slug, strings.TrimPrefix(l.Name, "models/")), Label: l.DisplayName,
		Window:     cmp.Or(l.VLLMWindow, l.OpenRouterWindow, l.GroqWindow, l.MistralWindow, l.AnthropicWindow, l.GeminiWindow, l.Meta.Window),
		Parameters: l.Meta.Parameters,
		Longest:    cmp.Or(l.AnthropicLongest, l.GroqLongest, l.GeminiLongest, l.Top.Longest),
		NoVision:   lacks(l.Architecture.Inputs, "image"), NoTools: lacks(l.Parameters, "tools"),
		NoChat: lacks(l.Methods, "generateContent") || wire.Mentions(l.ID, "embed", "whisper") || l.Slug != "" && l.Visibility != "list",
		Server: map[string]string{"llamacpp": llamaCpp, "organization_owner": lmStudio, "vllm": "vllm"}[l.Owner],
	}
	perMillion := func(class string, otherwise float64) float64 {
		perToken := l.Pricing[class]
		if price, err := strconv.ParseFloat(wire.TextOf(perToken)+"e6", 64); err == nil && perToken.Kind() == '"' {
			return price
		}
		return otherwise
	}
	if input, output := perMillion("prompt", -1), perMillion("completion", -1); input >= 0 && output >= 0 {
		m.Price = &protocol.Price{Input: input, Output: output, CacheRead: perMillion("input_cache_read", input), CacheWrite: perMillion("input_cache_write", input)}
	}
	return m
}

func askLlamaCpp(ctx context.Context, server wire.Server, m *served) {
	var props struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Modalities struct {
			Vision *bool `json:"vision"`
		} `json:"modalities"`
		Template struct {
			Tools *bool `json:"supports_tools"`
		} `json:"chat_template_caps"`
	}
	if fetch(ctx, server, "/props", &props) == nil {
		isFalse := func(b *bool) bool { return b != nil && !*b }
		m.Window = cmp.Or(props.Settings.Window, m.Window)
		m.NoVision = isFalse(props.Modalities.Vision)
		m.NoTools = isFalse(props.Template.Tools)
	}
}

// askLMStudio puts the loaded models first.
func askLMStudio(ctx context.Context, server wire.Server, known []served) []served {
	var list struct {
		Data []struct {
			ID     string `json:"id"`
			Type   string `json:"type"`
			Most   int    `json:"max_context_length"`
			Loaded int    `json:"loaded_context_length"`
		} `json:"data"`
	}
	if fetch(ctx, server, "/api/v0/models", &list) != nil {
		return known
	}
	const loadedOnDemand = 4096
	var loaded, others []served
	for _, l := range list.Data {
		m := served{ID: l.ID, Window: cmp.Or(l.Loaded, min(l.Most, loadedOnDemand)), NoVision: l.Type == "llm", NoChat: l.Type == "embeddings", Server: lmStudio}
		if l.Loaded > 0 {
			loaded = append(loaded, m)
		} else {
			others = append(others, m)
		}
	}
	return append(loaded, others...)
}

func (r *resolver) askOllama(ctx context.Context, e endpoint, id string) ([]served, error) {
	var tags struct {
		Models []struct {
			Name   string `json:"name"`
			Digest string `json:"digest"`
			Remote string `json:"remote_host"`
		} `json:"models"`
	}
	server := r.server(e)
	if err := fetch(ctx, server, "/api/tags", &tags); err != nil {
		return nil, err
	}
	if tags.Models == nil {
		return nil, &llm.Error{Kind: llm.ErrInvalid, Message: e.url.Host + " is not an Ollama server"}
	}
	models := make([]served, len(tags.Models))
	var asking sync.WaitGroup
	for i, tag := range tags.Models {
		models[i] = served{ID: tag.Name}
		asking.Go(func() {
			if _, wanted := findServed(models[i:i+1], id); wanted || id == "" {
				// What a model can do changes only with its digest.
				shown, _ := r.cached(server.BaseURL+tag.Name+tag.Digest, tag.Digest != "", func() ([]served, error) { return show(ctx, server, tag.Name) })
				copy(models[i:i+1], shown)
			}
			models[i].Server, models[i].Remote = typeOllama, tag.Remote != ""
		})
	}
	asking.Wait()
	return slices.DeleteFunc(models, func(m served) bool { return m.NoChat }), nil
}

func show(ctx context.Context, server wire.Server, name string) ([]served, error) {
	var shown struct {
		Capabilities []string              `json:"capabilities"`
		Info         map[string]wire.Piece `json:"model_info"`
		Thinking     struct {
			// Values holds true, false and the names of levels.
			Values []wire.Piece `json:"values"`
		} `json:"thinking"`
	}
	if err := fetch(ctx, server, "/api/show", &shown, wire.Marshal(map[string]string{"model": name})); err != nil {
		return nil, err
	}
	lacks := func(ability string) bool {
		return shown.Capabilities != nil && !slices.Contains(shown.Capabilities, ability)
	}
	number := func(key string) float64 {
		n, _ := strconv.ParseFloat(wire.TextOf(shown.Info[key]), 64) // zero is unknown
		return n
	}
	window := number(wire.TextOf(shown.Info["general.architecture"]) + ".context_length")
	parameters := number("general.parameter_count")
	return []served{{
		ID: name, Window: int(window), Parameters: int64(parameters), Efforts: thinkingLevels(shown.Thinking.Values),
		NoVision: lacks("vision"), NoTools: lacks("tools"), NoChat: lacks("completion"),
	}}, nil
}

// thinkingLevels is nil for a model whose thinking is only on or off.
func thinkingLevels(values []wire.Piece) []string {
	var levels []string
	canStop := false
	for _, value := range values {
		level := wire.TextOf(value)
		canStop = canStop || level == "false"
		if slices.Contains(wire.AllEfforts(), level) {
			levels = append(levels, level)
		}
	}
	if levels != nil && canStop {
		levels = append(levels, "off")
	}
	return levels
}

// recall is ask with a day's memory of remote services. A server that people
// run themselves is asked every time: it gets restarted with another window.
func (r *resolver) recall(ctx context.Context, e endpoint, id string) ([]served, error) {
	isService := e.url.Scheme == "https" && e.kind != typeOllama
	return r.cached(e.kind+e.url.String()+cmp.Or(e.key, e.keySource), isService, func() ([]served, error) { return r.ask(ctx, e, id) })
}

func (r *resolver) cached(key string, keep bool, ask func() ([]served, error)) ([]served, error) {
	if !keep || r.opts.Home == "" {
		return ask()
	}
	const version = 1
	var stored struct {
		V      int       `json:"v"`
		Time   time.Time `json:"time"`
		Models []served  `json:"models"`
	}
	path := r.opts.Home.Path("cache", "models", fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(key))))
	if data, err := os.ReadFile(path); err == nil && wire.Unmarshal(data, &stored) == nil && stored.V == version && time.Since(stored.Time).Abs() < 24*time.Hour {
		return stored.Models, nil
	}
	models, err := ask()
	if err != nil {
		return nil, err
	}
	stored.V, stored.Time, stored.Models = version, time.Now().UTC(), models
	_ = safefile.WriteCache(path, wire.Marshal(stored)) // without it the server is asked again
	return models, nil
}
