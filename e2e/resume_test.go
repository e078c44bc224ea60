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
