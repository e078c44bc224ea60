package sandbox

import (
	"fmt"
	"slices"
	"strings"

	"chela/internal/safety/secret"
	"chela/internal/system/config"
)

// An environment is the variables that commands get.
type environment struct {
	config.Env
	// withheld names the secret ones that they do not.
	withheld []string
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

func withoutSecrets(c Config, keep ...string) environment {
	e := environment{Env: secret.Scrub(c.Env, append(keep, c.KeepEnv...))}
	for _, entry := range c.Env {
		if _, kept := e.Lookup(nameOf(entry)); !kept {
			e.withheld = append(e.withheld, nameOf(entry))
		}
	}
	return e
}

// ownKeys are the variables that chela takes the keys of models and of its search from.
const ownKeys = `CHELA_API_KEY CHELA_SERVER_API_KEY BRAVE_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_FOUNDRY_API_KEY
	OPENAI_API_KEY AZURE_OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY AWS_BEARER_TOKEN_BEDROCK OPENROUTER_API_KEY DEEPSEEK_API_KEY
	GROQ_API_KEY XAI_API_KEY MISTRAL_API_KEY CEREBRAS_API_KEY TOGETHER_API_KEY FIREWORKS_API_KEY MOONSHOT_API_KEY ZAI_API_KEY
	MINIMAX_API_KEY DASHSCOPE_API_KEY`

func withoutOwnKeys(c Config) environment {
	e := environment{Env: slices.Clone(c.Env)}
	for name := range strings.FieldsSeq(ownKeys) {
		if !slices.Contains(c.KeepEnv, name) {
			e.unset(name)
		}
	}
	return e
}

func (e *environment) unset(names ...string) {
	e.Env = slices.DeleteFunc(e.Env, func(entry string) bool { return slices.Contains(names, nameOf(entry)) })
}

func (e *environment) set(name, value string) { e.Env = append(e.Env, name+"="+value) }

// with returns the variables and more, each name once: programs disagree on which of two wins.
func (e environment) with(more ...[]string) []string {
	all := slices.Concat(append([][]string{e.Env}, more...)...)
	seen := make(map[string]bool, len(all))
	slices.Reverse(all)
	all = slices.DeleteFunc(all, func(entry string) bool {
		name := nameOf(entry)
		repeated := seen[name] && name != "" // Windows keeps each drive's folder under an empty name
		seen[name] = true
		return repeated
	})
	slices.Reverse(all)
	return all
}

// proxyVariables point the usual tools at the proxy on a loopback port.
func (e environment) proxyVariables(port int) []string {
	address, direct := fmt.Sprintf("http://127.0.0.1:%d", port), "localhost,127.0.0.1,::1,0.0.0.0,.localhost"
	java := fmt.Sprintf(" -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%d -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%[1]d", port)
	variables := []string{
		"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1",
		"MAVEN_OPTS=" + e.Get("MAVEN_OPTS") + java + " -Daether.connector.http.useSystemProperties=true",
		"GRADLE_OPTS=" + e.Get("GRADLE_OPTS") + java,
	}
	for _, name := range []string{
		"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "npm_config_proxy", "npm_config_https_proxy",
		"YARN_HTTP_PROXY", "YARN_HTTPS_PROXY", "CARGO_HTTP_PROXY",
	} {
		variables = append(variables, name+"="+address)
	}
	return variables
}
