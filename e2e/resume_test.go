//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
	"chela/internal/protocol"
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

func TestThePromptHasWhatChangedJustBeforeIt(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]func(b *box){
		"a hook": func(b *box) {
			b.write("~/.chela/hooks.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"sleep 0.1; touch made"}]}]}}`)
			b.ok("-p", "hi")
		},
		"a command": func(b *box) { b.pipe("!sleep 0.1; touch made\nhi\n", "--plain").exits(0) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBoxFunc(t, func(llmtest.Request) llmtest.Reply { return llmtest.Say("ok") })
			b.sh("git init -q")
			run(b)
			lacks(t, b.model.Requests()[0].System, "no changes") // a slow machine has no list at all
			contains(t, b.model.Requests()[0].System, "Top of the folder: made")
		})
	}
}

func TestPlanModeAndAMoveOutlastACompactionInMidTurn(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		if r.Index == 0 || r.ForbidTools || strings.Contains(r.Text(), "<summary>") {
			return llmtest.Say(strings.Repeat("This is what happened. ", 10))
		}
		reply := llmtest.Call("glob", object("pattern", "*"))
		reply.Text = strings.Repeat("word ", 2000)
		return reply.Using(protocol.Usage{Input: 2500 * r.Index, Output: 2500})
	})
	b.write("~/.chela/config.yaml", "memory: {compaction: {token_threshold: 9000, keep_recent_messages: 2}}\n")
	id := b.run("-p", "hi", "--output-format", "json").exits(0).result().SessionID
	check(t, os.Rename(b.dir, b.dir+"2"))
	b.dir += "2"
	contains(t, b.run("-c", "-p", "go on").stderr, "chela -r "+id)
	b.ok("-r", id, "--plan", "-p", "study it")
	contains(t, b.lastRequest().Text(), "<summary>", "Plan mode:", "The working folder is now "+b.dir)
}
