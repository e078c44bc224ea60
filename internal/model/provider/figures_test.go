package provider

import (
	"net/url"
	"testing"

	"chela/internal/system/manualtest"
)

func TestTheManualsFigures(t *testing.T) {
	manualtest.States(t, "models.md", "doubling one from %d ms. A delay over %v minutes", firstBackoff.Milliseconds(), longestWait.Minutes())
	port := func(name string) string {
		preset, _ := FindPreset(name)
		address, _ := url.Parse(preset.baseURL)
		return address.Port()
	}
	manualtest.States(t, "models.md", "`OLLAMA_HOST`, or port %s", port("ollama"))
	manualtest.States(t, "models.md", "`lmstudio`, `llamacpp`, `vllm` | ports %s, %s, %s", port("lmstudio"), port("llamacpp"), port("vllm"))
}
