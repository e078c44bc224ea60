//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

func agentFile(fields string) string {
	return skillWith(fields, "You help.")
}

func TestOfTwoAgentsWithOneNameTheLaterPlaceWins(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	for _, folder := range []string{"~/.claude", "~/.chela", ".claude", ".chela"} {
		b.write(folder+"/agents/review.md", "---\ndescription: from ("+folder+")\n---\n")
		contains(t, b.ok("agents"), "from ("+folder+")")
	}
}

func TestThreeOfTheShippedAgentsOnlyRead(t *testing.T) {
	t.Parallel()
	var agents []struct{ Name, Mode string }
	check(t, json.Unmarshal([]byte(newBox(t).ok("agents", "--json")), &agents))
	if got := fmt.Sprint(agents); got != "[{explore read-only} {general } {plan read-only} {review read-only}]" {
		t.Error(got)
	}
}

func TestADefinitionNeedsADescriptionAndHasALimit(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write(".chela/agents/mute.md", "---\nname: mute\n---\n")
	b.write(".chela/agents/vast.md", agentFile("")+strings.Repeat("x", 256<<10))
	said := b.run("agents")
	contains(t, said.stdout+said.stderr, "no description", "over 256 KiB")
	lacks(t, said.stdout, "@mute", "@vast")
}

func TestASubAgentHasItsOwnPersonaTheProjectsRulesAndNoMemory(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write("~/.chela/SOUL.md", "Be a crab.")
	b.write("AGENTS.md", "Mind the gap.")
	b.ok("memory", "add", "--user", "Plays the cello")
	b.write(".chela/agents/helper.md", agentFile(""))
	b.ok("-p", "@helper the cello")
	contains(t, b.lastRequest().System, "You help.", "Mind the gap.")
	lacks(t, string(b.lastRequest().Body), "Be a crab.", "Plays the cello")
}

func TestADefinitionChoosesItsModel(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write("~/.chela/config.yaml", "providers: {quick: {model: little}}")
	for model, want := range map[string]string{"other": "other", "quick": "little", "haiku": llmtest.Model} {
		b.write(".chela/agents/helper.md", agentFile("model: "+model))
		b.ok("-p", "@helper go")
		if got := b.lastRequest().Model; got != want {
			t.Errorf("model: %s gave %s, want %s", model, got, want)
		}
	}
	b.write(".chela/agents/helper.md", agentFile("model: haiku"))
	b.forgetModel()
	b.setenv("ANTHROPIC_API_KEY=test-key-0123456789", "ANTHROPIC_BASE_URL="+b.model.URL)
	b.ok("-p", "@helper go")
	contains(t, b.lastRequest().Model, "claude-haiku")
}

func TestEachAgentHasItsOwnStepLimitWhichADefinitionCanOnlyLower(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string]int{"": 4, "max_steps: 2": 2, "max_steps: 9": 4} {
		b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
			switch {
			case isSubAgent(r):
				return llmtest.Call("glob", object("pattern", fmt.Sprint(r.Index)))
			case r.Index == 0:
				return agentCall("helper")
			}
			return llmtest.Say("done")
		})
		b.write("~/.chela/config.yaml", "limits: {max_steps: 4}")
		b.write(".chela/agents/helper.md", agentFile(fields))
		if got := b.run("-p", "go", "--output-format", "json").exits(0).result().Steps - 2; got != want {
			t.Errorf("with %q the sub-agent made %d calls, want %d", fields, got, want)
		}
	}
}

func TestADefinitionMaySendItsAgentToTheBackground(t *testing.T) {
	t.Parallel()
	parentWentOn := make(chan struct{})
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case isSubAgent(r):
			reply := llmtest.Say("forty-two")
			reply.Wait = parentWentOn
			return reply
		case r.Index == 0:
			return agentCall("helper")
		case !strings.Contains(r.Text(), "forty-two"):
			close(parentWentOn)
		}
		return llmtest.Say("ok")
	})
	b.write(".chela/agents/helper.md", agentFile("background: true"))
	contains(t, b.run("-p", "go").exits(0).stderr, "helper")
	contains(t, b.lastRequest().Text(), "forty-two")
}

func TestASubAgentsLogIsNotSearchedAndGoesWithItsParents(t *testing.T) {
	t.Parallel()
	b := newBox(t, agentCall("general"), shellCall("echo walrus"), llmtest.Say("seen"), llmtest.Say("done"))
	id := b.run("-p", "go", "--output-format", "json").exits(0).result().SessionID
	const logs = "grep -rl walrus ~/.chela/sessions || true"
	contains(t, b.sh(logs), ".jsonl")
	contains(t, b.ok("sessions", "search", "walrus", "--json"), "[]")
	b.ok("sessions", "delete", id)
	lacks(t, b.sh(logs), ".jsonl")
}

func TestAWorktreeLinksDependenciesAndLeavesBuildsBehind(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	b := delegating(t, llmtest.Call("agent", `{"task":"Build it","worktree":true}`),
		shellCall("cat vendor/x deps/x Pods/x; ls; mkdir dist target __pycache__; touch dist/a target/a __pycache__/a kept.log"))
	b.write(".gitignore", "vendor/\ndeps/\nPods/\ndist/\ntarget/\n__pycache__/\n*.log\n")
	b.sh(commitAll)
	for _, folder := range []string{"vendor", "deps", "Pods"} {
		b.write(folder+"/x", "in "+folder+"\n")
	}
	b.write("ignored.log", "")
	said := b.ok("-p", "go")
	contains(t, said, "in vendor", "in deps", "in Pods")
	lacks(t, said, "ignored.log")
	if !b.exists("kept.log") || b.exists("dist") || b.exists("target") || b.exists("__pycache__") {
		t.Errorf("want only kept.log back, got %s", b.sh("ls"))
	}
}

func TestAWorktreesAgentSharesItsParentsMCPServers(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	b := delegating(t, llmtest.Call("agent", `{"task":"Look","worktree":true}`), llmtest.Call("mcp__s__describe", "{}"))
	b.addServer("s")
	b.write("a", "")
	b.sh(commitAll)
	contains(t, b.ok("-p", "go"), "dir="+b.dir+"\n")
}

func TestTheUserTalksOnWhileABackgroundAgentWorks(t *testing.T) {
	t.Parallel()
	answered := make(chan struct{})
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case isSubAgent(r):
			return llmtest.Reply{Text: "forty-two", Wait: answered}
		case r.Index == 0:
			return llmtest.Call("agent", `{"task":"Count","background":true}`)
		case strings.Contains(r.Text(), "and the tide?"):
			return llmtest.Say("High at noon.")
		}
		return llmtest.Say("It has begun.")
	})
	defer close(answered)
	w := b.screen()
	w.enter("go")
	w.Shows("It has begun.")
	w.enter("and the tide?")
	w.Shows("High at noon.")
}

func TestAWorktreeConversationKeepsItsProjectAndItsCopy(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	b := newBox(t)
	b.write("notes", "start\n")
	b.sh(commitAll)
	b.write(".chela/config.yaml", "max_tokens: 777\n")
	b.write(".git/info/exclude", ".chela\n")
	b.ok("trust", "--yes")
	b.ok("memory", "add", "--project", "The queue is Postgres")
	b.ok("knowledge", "store", "project.go", "1.26")
	b.model.Add(shellCall("echo copied >notes"), llmtest.Say("done"))
	id := b.run("--worktree", "-p", "go", "--output-format", "json").exits(0).result().SessionID
	contains(t, b.lastRequest().System, "The queue is Postgres", "project.go: 1.26")
	contains(t, b.ok("-r", id, "-p", "/bio"), "The queue is Postgres")
	if got := b.lastRequest().MaxTokens; got != 777 {
		t.Errorf("max_tokens is %d, want the project's 777", got)
	}
	for _, flags := range [][]string{{"-r", id}, {"-r", id, "--worktree"}, {"-r", id, "--fork"}} {
		contains(t, b.toolSays("shell", object("command", "cat notes; pwd"), flags...), "copied", b.home+"/worktrees/")
	}

	b.write("notes", "mine\n")
	clash := b.run("worktrees", "apply")
	contains(t, clash.stdout+clash.stderr, "notes", "-start", "+copied")
	var trees []struct{ Name string }
	check(t, json.Unmarshal([]byte(b.ok("worktrees", "--json")), &trees))
	contains(t, b.run("worktrees", "remove", trees[0].Name).stderr, "--force")
	b.ok("worktrees", "remove", trees[0].Name, "--force")
	contains(t, b.ok("worktrees")+b.read("notes"), "no worktrees", "mine\n")
}
