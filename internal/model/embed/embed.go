// Package embed turns texts into vectors that lie close together where the
// texts mean much the same, through a server's embedding model.
package embed

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"chela/internal/model/llm"
	"chela/internal/model/wire"
	"chela/internal/protocol"
)

// API is the form of a server's embedding call.
type API int

// OpenAI's form is also that of llama-server, LM Studio and vLLM.
const (
	OpenAI API = iota
	Ollama
	Gemini
)

const (
	// batchSize stays below Gemini's limit of 100 texts a call.
	batchSize      = 64
	maxAnswerBytes = 64 << 20
)

// A Vector has the length 1.
type Vector []float32

// Similarity is the cosine of the angle between two vectors of one model.
func (v Vector) Similarity(other Vector) float64 {
	var sum float32
	for i := range min(len(v), len(other)) {
		sum += v[i] * other[i]
	}
	return float64(sum)
}

// A Client is one embedding model at one provider.
type Client struct {
	API             API
	Server          wire.Server
	Provider, Model string
	// Local says that the model runs on this machine.
	Local bool
	// Price is nil where it is unknown.
	Price *protocol.Price
	// Spent, if set, is told of each call that was answered.
	Spent func(model protocol.Model, tokens int) error
}

// Ref names the model. Vectors are comparable only under one name.
func (c *Client) Ref() string { return c.Provider + "/" + c.Model }

// Embed returns a vector for each text, in order.
func (c *Client) Embed(ctx context.Context, texts []string) ([]Vector, error) {
	vectors := make([]Vector, 0, len(texts))
	for batch := range slices.Chunk(texts, batchSize) {
		found, err := c.call(ctx, batch)
		if err != nil {
			return nil, fmt.Errorf("embedding with %s: %w", c.Ref(), err)
		}
		vectors = append(vectors, found...)
	}
	for _, v := range vectors {
		if len(v) == 0 || len(v) != len(vectors[0]) {
			return nil, fmt.Errorf("embedding with %s: the vectors are empty or differ in size", c.Ref())
		}
		normalise(v)
	}
	return vectors, nil
}

func normalise(v Vector) {
	length := float32(math.Sqrt(v.Similarity(v)))
	if length == 0 {
		return
	}
	for i := range v {
		v[i] /= length
	}
}

func (c *Client) call(ctx context.Context, texts []string) ([]Vector, error) {
	var vectors []Vector
	var err error
	switch c.API {
	case Ollama:
		vectors, err = c.callOllama(ctx, texts)
	case Gemini:
		vectors, err = c.callGemini(ctx, texts)
	default:
		vectors, err = c.callOpenAI(ctx, texts)
	}
	if err == nil && len(vectors) != len(texts) {
		err = fmt.Errorf("the server gave %d vectors for %d texts", len(vectors), len(texts))
	}
	if err == nil && c.Spent != nil {
		err = c.Spent(protocol.Model{Provider: c.Provider, ID: c.Model, Price: c.Price}, estimateTokens(texts))
	}
	return vectors, err
}

// estimateTokens serves for every API, since not all of them report a count.
func estimateTokens(texts []string) int {
	tokens := 0
	for _, text := range texts {
		tokens += llm.EstimateText(text)
	}
	return tokens
}

type inputRequest struct {
	Model string   `json:"model"`
	Input []string `json:"input"`
}

func (c *Client) callOpenAI(ctx context.Context, texts []string) ([]Vector, error) {
	type item struct {
		Index     int    `json:"index"`
		Embedding Vector `json:"embedding"`
	}
	var answer struct {
		Data []item `json:"data"`
	}
	if err := post(ctx, c.Server, "/embeddings", inputRequest{c.Model, texts}, &answer); err != nil {
		return nil, err
	}
	slices.SortStableFunc(answer.Data, func(a, b item) int { return a.Index - b.Index })
	var vectors []Vector
	for _, one := range answer.Data {
		vectors = append(vectors, one.Embedding)
	}
	return vectors, nil
}

func (c *Client) callOllama(ctx context.Context, texts []string) ([]Vector, error) {
	var answer struct {
		Embeddings []Vector `json:"embeddings"`
	}
	err := post(ctx, c.Server, "/api/embed", inputRequest{c.Model, texts}, &answer)
	return answer.Embeddings, err
}

func (c *Client) callGemini(ctx context.Context, texts []string) ([]Vector, error) {
	type part struct {
		Text string `json:"text"`
	}
	type content struct {
		Parts []part `json:"parts"`
	}
	type item struct {
		Model   string  `json:"model"`
		Content content `json:"content"`
	}
	var request struct {
		Requests []item `json:"requests"`
	}
	model := "models/" + strings.TrimPrefix(c.Model, "models/")
	for _, text := range texts {
		request.Requests = append(request.Requests, item{model, content{[]part{{text}}}})
	}
	var answer struct {
		Embeddings []struct {
			Values Vector `json:"values"`
		} `json:"embeddings"`
	}
	if err := post(ctx, c.Server, "/"+model+":batchEmbedContents", request, &answer); err != nil {
		return nil, err
	}
	var vectors []Vector
	for _, one := range answer.Embeddings {
		vectors = append(vectors, one.Values)
	}
	return vectors, nil
}

func post[Request, Answer any](ctx context.Context, server wire.Server, path string, body Request, answer *Answer) error {
	data, err := server.Fetch(ctx, path, maxAnswerBytes, wire.Marshal(body))
	if err != nil {
		return err
	}
	return wire.Unmarshal(data, answer)
}
