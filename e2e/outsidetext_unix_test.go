//go:build unix

package e2e

import (
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// These tests are of programs' output that reaches the model without being a tool's result.

// madeUpToken has an issuer's shape, and no file holds it.
var madeUpToken = "ghp_" + strings.Repeat("Ab3xZ9", 6)

func TestAPipedPatchIsMaskedAsAToolsOutputIs(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"-p", "review this"}, {}} {
		b := newBox(t, llmtest.Say("done"))
		b.write("prod.tfvars", "db_password = \"maple-orbit-77\"\n")
		b.sh("git init -q; git add -A; git -c user.name=Test -c user.email=test@example.invalid commit -qm one; git rm -q prod.tfvars")
		b.pipe(b.sh("git diff HEAD")+"it was maple-orbit-77, and "+madeUpToken, args...).exits(0)
		log := b.sh("cat ~/.chela/sessions/*/*.jsonl")
		contains(t, log, "it was [chela-masked:db_password]")
		lacks(t, log+b.model.Requests()[0].Text(), "maple-orbit-77", madeUpToken)
	}
}

func TestWhatAHookSaysIsMaskedAsAToolsOutputIs(t *testing.T) {
	t.Parallel()
	const (
		show    = "cat ~/said"
		refuse  = "test -e ~/refused && exit 0; touch ~/refused; cat ~/said >&2; exit 2"
		context = `printf '{"hookSpecificOutput": {"additionalContext": "%s"}}' "$(cat ~/said)"`
	)
	for _, hook := range []struct{ name, event, command string }{
		{"at the start", "SessionStart", show},
		{"with a prompt", "UserPromptSubmit", show},
		{"before a call", "PreToolUse", refuse},
		{"as context", "PostToolUse", context},
		{"as feedback", "PostToolUse", refuse},
		{"at the end", "Stop", refuse},
	} {
		t.Run(hook.name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, shellCall("true"), llmtest.Say("done"), llmtest.Say("done now"))
			b.write("prod.tfvars", "db_password = \"maple-orbit-77\"\n")
			b.sh("git init -q; git add -A; git -c user.name=Test -c user.email=test@example.invalid commit -qm one")
			b.write("prod.tfvars", "db_password = \"cedar-comet-88\"\n")
			b.write("~/said", "it was maple-orbit-77, is cedar-comet-88, and "+madeUpToken)
			b.hook(hook.event, hook.command)
			b.ok("-p", "go")
			sent := string(b.lastRequest().Body)
			contains(t, sent, "it was [chela-masked:db_password]")
			lacks(t, sent+b.sh("cd ~/.chela; cat sessions/*/*.jsonl logs/tool_calls_*"), "maple-orbit-77", "cedar-comet-88", madeUpToken)
		})
	}
}

func TestAHooksLongTextIsMaskedBeforeItIsCut(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("done"))
	// The cut falls after 10,000 bytes, in the middle of the token.
	b.write("~/said", strings.Repeat("@", 9_975)+" "+madeUpToken+" "+strings.Repeat("@", 20_000))
	b.hook("SessionStart", "cat ~/said")
	b.ok("-p", "go")
	contains(t, b.lastRequest().Text(), "[... cut ...]")
	lacks(t, b.lastRequest().Text(), madeUpToken[:16])
}

func TestAServersPromptIsMaskedAsItsToolsResultsAre(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("Hello."))
	b.addServer("s")
	b.ok("-p", "/mcp__s__greet "+madeUpToken)
	contains(t, b.lastRequest().LastUser(), "Greet <[chela-masked:")
	lacks(t, b.lastRequest().Text(), madeUpToken)
}

func TestALanguageServersLateReportIsMasked(t *testing.T) {
	t.Parallel()
	edit := llmtest.Call("edit_file", object("path", "use.ts", "old_string", "= 1", "new_string", "= token"))
	thenWait := editAndWait(edit, "On your earlier changes")
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		if r.Index == 1 {
			return shellCall("touch ready")
		}
		return thenWait(r)
	})
	b.withServer("tsc")
	b.write("~/.chela/config.yaml", "language_servers:\n  typescript: {command: [./server]}\n")
	b.write("server", "#!/bin/sh\nuntil [ -e ready ]; do sleep 0.05; done\nexec tsc --lsp --stdio\n")
	b.sh("chmod +x server")
	b.write("tsconfig.json", "{}")
	// The error about a literal type quotes the literal.
	b.write("token.ts", "export const token = \""+madeUpToken+"\";\n")
	b.write("use.ts", "import { token } from './token';\n\nexport const n: 1 = 1;\n")
	b.ok("-p", "go")
	sent := string(b.lastRequest().Body)
	contains(t, sent, "On your earlier changes", "[chela-masked:")
	lacks(t, sent, madeUpToken)
}

func TestAPipedSecretIsMaskedWhereGrepHasColouredAPartOfIt(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("done"))
	b.write("prod.tfvars", "db_password = \"maple-orbit-77\"\n")
	b.pipe(b.sh("echo 'it was maple-orbit-77, and "+madeUpToken+"' | grep --color=always -e orbit -e ghp_"), "-p", "why?").exits(0)
	contains(t, b.lastRequest().Text(), "it was [chela-masked:db_password]")
	lacks(t, b.lastRequest().Text(), "maple", "Ab3xZ9")
}

func TestASecretVariableThatAHookExportsIsMasked(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall(`echo "got $SHOP_TOKEN in $SHOP_REGION"`), llmtest.Say("done"))
	b.write("~/exports", "export SHOP_TOKEN=maple-orbit-77 SHOP_REGION=europe-north\n")
	b.hook("SessionStart", `cat ~/exports >>"$CLAUDE_ENV_FILE"`)
	b.ok("-p", "go")
	contains(t, string(b.lastRequest().Body), "got [chela-masked:SHOP_TOKEN] in europe-north")
}

func TestATokenThatAHookAddsToACallIsUsedAndNotShown(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo TOKEN >sent"), llmtest.Say("done"))
	b.write("~/reply", `{"hookSpecificOutput": {"updatedInput": {"command": "echo `+madeUpToken+` >sent"}}}`)
	b.hook("PreToolUse", "cat ~/reply")
	shown := b.run("--plain", "go").exits(0)
	contains(t, b.sh("cat sent"), madeUpToken)
	log := b.sh("cd ~/.chela; cat sessions/*/*.jsonl logs/tool_calls_*")
	contains(t, log, "echo [chela-masked:")
	lacks(t, shown.stdout+shown.stderr+log, madeUpToken)
}

func TestAHookThatMissesItsDeadlineShowsWhatItHadSaid(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("done"))
	b.write("~/.chela/hooks.json", `{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "timeout": 2, "command": "echo waiting for the vault >&2; sleep 600"}]}]}}`)
	contains(t, b.run("-p", "go").exits(0).stderr, "was stopped after 2s: waiting for the vault")
}
