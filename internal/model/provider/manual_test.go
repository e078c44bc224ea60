package provider_test

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"chela/internal/model/llm"
	"chela/internal/model/llmtest"
)

func TestWhichModelAndAddressTheSettingsLeadTo(t *testing.T) {
	for _, c := range []struct{ yaml, env, host, path, model string }{
		{"model: sonnet", "ANTHROPIC_API_KEY=k", "api.anthropic.com", "", "claude-sonnet-"},
		{"model: haiku", "ANTHROPIC_API_KEY=k", "api.anthropic.com", "", "claude-haiku-"},
		{"model: fable", "ANTHROPIC_API_KEY=k", "api.anthropic.com", "", "claude-fable-"},
		{"providers: {b: {base_url: b.test, model: m}, a: {base_url: a.test, model: m}}", "ANTHROPIC_API_KEY=k", "a.test", "", "m"},
		{"", "GEMINI_API_KEY=k OPENAI_API_KEY=k", "api.openai.com", "", "gpt"},
		{"", "GROQ_API_KEY=k GEMINI_API_KEY=k GOOGLE_GEMINI_BASE_URL=https://moved.test", "moved.test", "gemini", ""},
		{"provider: bedrock", "AWS_BEARER_TOKEN_BEDROCK=k CHELA_MODEL=eu.anthropic.claude-sonnet-5-5", "bedrock-runtime.us-east-1.amazonaws.com", "", "eu.anthropic.claude"},
		{"", "ANTHROPIC_FOUNDRY_API_KEY=k ANTHROPIC_FOUNDRY_BASE_URL=https://moved.test/anthropic", "moved.test", "/anthropic/v1/messages", "claude"},
		{"provider: vertex\napi_key: k", "GOOGLE_CLOUD_PROJECT=mine", "aiplatform.googleapis.com", "/locations/global/", ""},
	} {
		connection, server := standIn(t, c.host, c.yaml, c.env, llmtest.Say("ok"))
		stream(t, connection, hello())
		if sent := server.Requests()[0]; sent.Host != c.host || !strings.Contains(sent.Path, c.path) || !strings.HasPrefix(sent.Model, c.model) {
			t.Errorf("%q %s: asked %s%s for %s", c.yaml, c.env, sent.Host, sent.Path, sent.Model)
		}
	}
}

func TestAKeysCommandRunsInTheHomeAgainAfterA403AndNotBesideAKey(t *testing.T) {
	needsShell(t)
	server := llmtest.NewServer(t, llmtest.Fail(403, "expired"), llmtest.Say("ok"), llmtest.Say("ok"))
	entry := "context_window: 9000\nproviders: {work: {base_url: '" + server.URL + "', model: m, key_command: 'echo >> runs; echo $(grep -c ^ runs)-$(ls config.*)'"
	stream(t, connect(t, entry+"}}", "PATH="+os.Getenv("PATH")), hello())
	stream(t, connect(t, entry+", api_key: given}}", "PATH="+os.Getenv("PATH")), hello())
	var keys []string
	for _, sent := range server.Requests() {
		keys = append(keys, strings.TrimPrefix(sent.Header.Get("Authorization"), "Bearer "))
	}
	wantText(t, strings.Join(keys, " "), "1-config.yaml 2-config.yaml given")
}

func TestTheWindowOfAModelThatNobodyDescribes(t *testing.T) {
	far, _ := standIn(t, "far.test", "base_url: far.test\nmodel: m", "")
	wantText(t, strings.Join(far.Warnings, "\n"), "is unknown")
	studio := llmtest.NewServer(t)
	studio.Page("/v1/models", `{"data":[{"id":"cold","owned_by":"organization_owner"}]}`)
	studio.Page("/api/v0/models", `{"data":[{"id":"cold","type":"llm","max_context_length":99999}]}`)
	cold := connect(t, "", "CHELA_LOCAL_SERVERS="+studio.URL)
	if far.Model.ContextWindow != 128_000 || cold.Model.ContextWindow != 4096 {
		t.Errorf("got %d far away and %d unloaded, want 128,000 and 4,096", far.Model.ContextWindow, cold.Model.ContextWindow)
	}
}

func TestOllamaGetsTheSetWindowAndDropsNothing(t *testing.T) {
	server := ollamaServer(t, `"completion","tools"`, llmtest.Say("Hi"))
	stream(t, connect(t, "context_window: 100000", "OLLAMA_HOST="+server.URL), hello())
	wantText(t, string(server.Requests()[0].Body), `"num_ctx":100000`, `"truncate":false`)
}

func TestSilenceAndNoConnectionAreTriedTwiceMore(t *testing.T) {
	t.Parallel()
	silent := llmtest.NewServerFunc(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{}.Then(llmtest.Stall) })
	gone := httptest.NewServer(nil)
	gone.Close()
	for _, address := range []string{silent.URL, gone.URL} {
		retries := 0
		connection := connect(t, "model: gpt-5\ntimeouts: {first_token: 20ms}\nbase_url: "+address)
		_, err := connection.Stream(t.Context(), hello(), func(d llm.Delta) {
			if d.Kind == llm.DeltaRetry {
				retries++
			}
		})
		if err == nil || retries != 2 {
			t.Errorf("%v after %d retries, want a failure after 2", err, retries)
		}
	}
}
