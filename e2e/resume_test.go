package e2e

import (
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

func TestNestedRulesThatHoldASecretArriveOnce(t *testing.T) {
	t.Parallel()
	read := llmtest.Call("read_file", object("path", "lib/a.go"))
	b := newBox(t, read, read, llmtest.Say("done"))
	b.write(".env", "DB_PASSWORD=maple-orbit-7731\n")
	b.write("lib/AGENTS.md", "LIB RULE: log in with maple-orbit-7731")
	b.write("lib/a.go", "package a\n")
	b.ok("-p", "go")
	if n := strings.Count(b.lastRequest().Text(), "LIB RULE"); n != 1 {
		t.Errorf("the rules came %d times", n)
	}
}

func TestAnImportGoesOnWithTheUsersOwnModel(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("resumed"))
	elsewhere := llmtest.NewServer(t)
	b.setenv("CHELA_PROVIDER=", "CHELA_MODEL=", "CHELA_BASE_URL=", "OPENAI_API_KEY=sk-0123456789abcdefgh", "OPENAI_BASE_URL="+elsewhere.BaseURL(llmtest.Responses))
	b.write("~/.chela/config.yaml", "{provider: openai-compatible, model: mine, base_url: '"+b.model.BaseURL(llmtest.Chat)+"'}")
	id := b.pipe(`{"role":"user","content":"my diary"} {"role":"assistant","model":"theirs","content":"noted"}`, "sessions", "import", "-").exits(0).stdout
	b.ok("-r", strings.TrimSpace(id), "-p", "go on")
	contains(t, b.lastRequest().Model+" "+b.lastRequest().Text(), "mine ", "my diary")
	if n := len(elsewhere.Requests()); n > 0 {
		t.Errorf("a provider that merely has a key got %d requests", n)
	}
}
