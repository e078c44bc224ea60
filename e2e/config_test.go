package e2e

import (
	"strings"
	"testing"
)

func TestNewHomeHasFilesToEdit(t *testing.T) {
	b := newBox(t)
	contains(t, b.ok("config"), "limits.max_steps", "150", "default", "CHELA_MODEL")
	for _, name := range []string{"SOUL.md", "config.yaml", "permissions.yaml", "mcp.json"} {
		if b.read("~/.chela/"+name) == "" {
			t.Errorf("%s is empty", name)
		}
	}
}

func TestSavingASettingLeavesKeysInTheirVariables(t *testing.T) {
	const before = "# mine\nproviders:\n  p: {type: openai, api_key: \"${MY_KEY}\"} # why\n"
	b := newBox(t)
	b.write("~/.chela/config.yaml", before)
	b.write("~/.chela/.env", "MY_KEY=swordfish-1234567\n")
	b.ok("config", "set", "limits.max_steps", "7")
	contains(t, b.run("config", "set", "limits.max_step", "8").exits(2).stderr, `did you mean "max_steps"`)
	contains(t, b.ok("config", "set", "model", "m"), "CHELA_MODEL overrides it")
	if got := b.read("~/.chela/config.yaml"); got != before+"limits:\n  max_steps: 7\nmodel: m\n" || b.ok("config", "get", "limits.max_steps") != "7\n" {
		t.Errorf("saved:\n%s", got)
	}
	shown := b.ok("config", "--json") + b.ok("config")
	contains(t, shown, "config.yaml:5", "(hidden)")
	lacks(t, shown, "swordfish")
}

func TestAValueThatCannotWorkIsNotSaved(t *testing.T) {
	t.Parallel()
	const before = "providers:\n  unused: {type: bogus}\n"
	b := newBox(t)
	b.write("~/.chela/config.yaml", before)
	for _, c := range []struct{ key, value, why string }{
		{"providers.x.type", "bogus", "is no provider type"},
		{"providers.x", "{type: olama}", `did you mean "ollama"`},
		{"providers.x.baseUrl", "ftp://files.test", "http or https"},
		{"base_url", "my server", "http or https"},
		{"provider", "antropic", `did you mean "anthropic"`},
		{"memory.embedding.model", "all-minilm", "a provider and a model"},
		{"web.public_url", "http://page.test", "must start with https://"},
		{"theme", "pink", "is no theme"},
	} {
		contains(t, b.run("config", "set", c.key, c.value).exits(2).stderr, "not saved", c.why)
	}
	if got := b.read("~/.chela/config.yaml"); got != before {
		t.Errorf("saved:\n%s", got)
	}
	contains(t, b.run("config", "set", "--project", "channels.ntfy.topic", "mine").exits(2).stderr, "leave out --project")
	b.ok("config", "set", "provider", "openai-compatible") // its address may come next
	b.ok("config", "set", "providers.work.base_url", "${LATER}/v1")
	b.ok("config", "set", "--project", "provider", "work")
}

func TestProjectSettingsWaitForTrust(t *testing.T) {
	b := newBox(t)
	b.ok("config", "set", "--project", "limits.max_steps", "7")
	get := func() string { return strings.TrimSpace(b.ok("config", "get", "limits.max_steps")) }
	untrusted := get()
	if b.ok("trust", "--yes"); untrusted != "150" || get() != "7" {
		t.Errorf("%s before trust, %s after", untrusted, get())
	}
}

func TestBadSettingNamesItsLine(t *testing.T) {
	b := newBox(t)
	b.write("~/.chela/config.yaml", "# mine\nmodle: m\n")
	contains(t, b.run("-p", "go").exits(2).stderr, `config.yaml:2: unknown setting "modle"; did you mean "model"?`)
}
