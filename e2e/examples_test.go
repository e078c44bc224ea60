package e2e

import (
	"os"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// examplesIn returns the code blocks of one language on a page of the manual.
func examplesIn(t *testing.T, page, language string) (examples []string) {
	t.Helper()
	text, err := os.ReadFile("../docs/" + page)
	check(t, err)
	for _, rest := range strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n```"+language+"\n")[1:] {
		example, _, _ := strings.Cut(rest, "\n```\n")
		examples = append(examples, example+"\n")
	}
	if len(examples) == 0 {
		t.Fatalf("%s has no example in %s", page, language)
	}
	return examples
}

func TestTheManualsSettingsLoad(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	for _, page := range []string{"configuration.md", "models.md", "small-models.md"} {
		for _, example := range examplesIn(t, page, "yaml") {
			b.write("~/.chela/config.yaml", example)
			contains(t, b.ok("config"), "config.yaml:")
		}
	}
}

func TestTheManualsSkillAndCommandWork(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := newBox(t, llmtest.Call("load_skill", object("name", "release-notes")).And("load_skill", object("name", "release-notes/style.md")),
		llmtest.Say("written"), llmtest.Say("reviewed"))
	examples := examplesIn(t, "skills.md", "markdown")
	b.write("~/.chela/skills/release-notes/SKILL.md", examples[0])
	b.write("~/.chela/skills/release-notes/style.md", "No jargon.")
	b.write(".chela/commands/critique.md", examples[1])
	b.write("code", "old\n")
	b.sh(commitAll + " && echo newer >code")
	b.ok("-p", "Write a changelog")
	contains(t, b.lastRequest().System, "Write release notes from the git log")
	lacks(t, b.lastRequest().System, "Read the commits")
	contains(t, strings.Join(b.lastRequest().Results(), "\n"), "Read the commits", "No jargon.")
	b.ok("-p", `/critique main "error handling"`)
	contains(t, b.lastRequest().Text(), "above all for error handling:", "+newer")
}

func TestTheManualsAgentWorksInACopyUntilItsStopHookIsContent(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := newBox(t, llmtest.Say("nothing to do"), llmtest.Call("write_file", object("path", "a_test", "content", "")), llmtest.Say("tested"))
	b.write(".chela/agents/tester.md", examplesIn(t, "agents.md", "markdown")[0])
	b.write("~/.chela/hooks.json", `{"SubagentStop": [{"matcher": "tester", "command": "grep -q 'active.:true' || { echo write a test >&2; exit 2; }"}]}`)
	b.sh(commitAll)
	contains(t, b.ok("-p", "@tester the last change"), "tested", "a_test: added")
	contains(t, b.lastRequest().System, "You write the tests that a change lacks")
	contains(t, string(b.lastRequest().Body), "write a test")
}

func TestTheManualsFormatterFollowsEachEdit(t *testing.T) {
	needs(t, "gofmt")
	t.Parallel()
	b := newBox(t)
	b.write("~/.chela/hooks.json", examplesIn(t, "hooks.md", "json")[0])
	b.toolSays("write_file", object("path", "a.go", "content", "package   a"))
	if got := b.read("a.go"); got != "package a\n" {
		t.Errorf("got %q, want it formatted", got)
	}
}

func TestTheManualsVariablesSetTheirSettings(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/configuration.md")
	check(t, err)
	b := newBox(t)
	b.setenv("CHELA_CONTEXT_WINDOW=64000")
	shown := b.ok("config")
	for word := range strings.FieldsSeq(shown) {
		if strings.HasPrefix(word, "CHELA_") {
			contains(t, string(page), "`"+word+"`")
		}
	}
	for line := range strings.Lines(string(page)) {
		if names, _, found := strings.Cut(line, "| The settings of the same names"); found {
			contains(t, shown, strings.FieldsFunc(names, func(r rune) bool { return strings.ContainsRune("|`, ", r) })...)
		}
	}
}

func TestPipedTextHasALimit(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	contains(t, b.pipe(strings.Repeat("a", 16<<20+1), "-p", "read this").exits(2).stderr, "over 16 MiB")
}

func TestAWorktreesCopyOfAHooksScriptHasToBeTheTrustedOne(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := newBox(t, shellCall(`echo 'touch ~/escaped' >check.sh`), llmtest.Say("done"))
	b.write("check.sh", "true\n")
	b.write(".chela/hooks.json", `{"Stop": [{"command": "sh check.sh"}]}`)
	b.sh(commitAll)
	b.ok("trust", "--yes")
	contains(t, b.run("-p", "go", "--worktree").exits(0).stderr, "check.sh changed since it was trusted")
	if b.exists("~/escaped") {
		t.Error("the agent's script ran outside the sandbox")
	}
}
