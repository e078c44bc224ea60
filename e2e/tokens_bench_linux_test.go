package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// All three agents are told that they talk to this model, over Anthropic's API.
const taskModel = "claude-sonnet-4-6"

// A contender is an agent, and how a model calls its tools.
type contender struct {
	name string
	// shellTool tells the task's requests from others, such as one for a title.
	shellTool string
	command   func(b *box) *exec.Cmd
	call      func(b *box, step taskStep) llmtest.Reply
}

// BenchmarkTokens gives the bytes that an agent sends for one task of 40 steps, and
// the share that a provider can cache. $CHELA_BENCH_PI and $CHELA_BENCH_CLAUDE are the
// commands of Pi and Claude Code, which run only where loopback is the whole network.
func BenchmarkTokens(b *testing.B) {
	for _, agent := range []contender{
		{"chela", "shell", chelaCommand, chelaCall},
		{"pi", "bash", piCommand, piCall},
		{"claude", "Bash", claudeCommand, claudeCall},
	} {
		b.Run(agent.name, func(b *testing.B) {
			for b.Loop() {
				reportBytes(b, doTask(b, agent))
			}
		})
	}
}

// doTask returns every request that the agent sent.
func doTask(t testing.TB, agent contender) []llmtest.Request {
	steps := weeklyLimitTask()
	var b *box
	b = newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		if !slices.Contains(r.Tools, agent.shellTool) {
			return llmtest.Say("Weekly spending limit")
		}
		done := 0
		for _, m := range r.Messages {
			done += len(m.Calls)
			if m.IsError {
				t.Errorf("step %d failed: %s", done, m.Text)
			}
		}
		if done == len(steps) {
			return llmtest.Say("I added limits.weekly_usd, with a test and two lines of documentation.")
		}
		return agent.call(b, steps[done])
	})
	b.model.Lenient()
	cmd := agent.command(b)
	archive := exec.Command("sh", "-ec", `git -C .. archive "$0" | tar -xC "$1"; go env GOMODCACHE`, taskCommit, b.dir)
	modules, err := archive.Output()
	check(t, err)
	b.sh("git init -q; git add -A; git commit -qm 'First release'")
	cmd.Env = append(cmd.Env, "GOMODCACHE="+strings.TrimSpace(string(modules)), "GOPROXY=off")
	_, wait := b.start(cmd)
	wait().exits(0)
	contains(t, b.sh("git show --stat"), "9 files changed")
	return b.model.Requests()
}

func reportBytes(b *testing.B, requests []llmtest.Request) {
	var sent, cached int
	var earlier [][]string
	for _, request := range requests {
		parts := promptParts(b, request.Body)
		sent += len(request.Body)
		longest := 0
		for _, other := range earlier {
			longest = max(longest, sharedBytes(parts, other))
		}
		cached += longest
		earlier = append(earlier, parts)
	}
	b.ReportMetric(float64(len(requests)), "requests")
	b.ReportMetric(float64(sent)/1000, "sent-kB")
	b.ReportMetric(float64(sent-cached)/1000, "uncached-kB")
	b.ReportMetric(100*float64(cached)/float64(sent), "cacheable-%")
}

// promptParts cuts a request into the pieces that a provider caches, in its order.
// Cache marks move from request to request, and are no part of what is cached.
func promptParts(t testing.TB, body []byte) []string {
	body = regexp.MustCompile(`,?"cache_control":\{[^{}]*\}`).ReplaceAll(body, nil)
	var request struct {
		Tools, System json.RawMessage
		Messages      []struct{ Content json.RawMessage }
	}
	check(t, json.Unmarshal(body, &request))
	parts := []string{string(request.Tools), string(request.System)}
	for _, m := range request.Messages {
		content := string(m.Content)
		if strings.HasPrefix(content, `"`) { // a string is short for one block of text
			content = `[{"type":"text","text":` + content + `}]`
		}
		parts = append(parts, content)
	}
	return parts
}

func sharedBytes(parts, earlier []string) (size int) {
	for i := 0; i < min(len(parts), len(earlier)) && parts[i] == earlier[i]; i++ {
		size += len(parts[i])
	}
	return size
}

func chelaCommand(b *box) *exec.Cmd {
	b.setenv(b.model.Env(llmtest.Anthropic)...)
	b.setenv("CHELA_MODEL=" + taskModel)
	return b.command("-p", taskPrompt)
}

func chelaCall(_ *box, step taskStep) llmtest.Reply {
	switch step.kind {
	case searchStep:
		return llmtest.Call("grep", object("pattern", step.target))
	case readStep:
		return llmtest.Call("read_file", object("path", step.target))
	case editStep:
		return llmtest.Call("edit_file", object("path", step.target, "old_string", step.old, "new_string", step.text))
	case writeStep:
		return llmtest.Call("write_file", object("path", step.target, "content", step.text))
	}
	return shellCall(step.target)
}

// peerCommand prepares the program that a variable names, or skips.
func peerCommand(b *box, variable string, args ...string) *exec.Cmd {
	words := strings.Fields(os.Getenv(variable))
	if len(words) == 0 {
		b.t.Skip("$" + variable + " names no program")
	}
	interfaces, err := net.Interfaces()
	check(b.t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			b.t.Skip("another agent may call its maker: run this in a network namespace with loopback alone")
		}
	}
	return b.program(words[0], slices.Concat(words[1:], args)...)
}

// shellLine is a step for an agent that searches with its shell.
func shellLine(step taskStep) string {
	if step.kind == searchStep {
		return "rg -n '" + step.target + "' ."
	}
	return step.target
}

func piCommand(b *box) *exec.Cmd {
	b.write("~/.pi/agent/models.json", fmt.Sprintf(`{"providers":{"anthropic":{"baseUrl":%q}}}`, b.model.URL))
	b.setenv("ANTHROPIC_API_KEY=none", "PI_OFFLINE=1", "PI_TELEMETRY=0", "PI_SKIP_VERSION_CHECK=1")
	return peerCommand(b, "CHELA_BENCH_PI", "--provider", "anthropic", "--model", taskModel, "-p", taskPrompt)
}

func piCall(_ *box, step taskStep) llmtest.Reply {
	switch step.kind {
	case readStep:
		return llmtest.Call("read", object("path", step.target))
	case editStep:
		return llmtest.Call("edit", fmt.Sprintf(`{"path":%q,"edits":[%s]}`, step.target, object("oldText", step.old, "newText", step.text)))
	case writeStep:
		return llmtest.Call("write", object("path", step.target, "content", step.text))
	}
	return llmtest.Call("bash", object("command", shellLine(step)))
}

func claudeCommand(b *box) *exec.Cmd {
	b.write("~/.claude/settings.json", `{"permissions":{"defaultMode":"dontAsk","allow":["Bash","Read","Edit","Write"]}}`)
	b.setenv("ANTHROPIC_BASE_URL="+b.model.URL, "ANTHROPIC_AUTH_TOKEN=none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	return peerCommand(b, "CHELA_BENCH_CLAUDE", "--model", taskModel, "-p", taskPrompt)
}

func claudeCall(b *box, step taskStep) llmtest.Reply {
	switch step.kind {
	case readStep:
		return llmtest.Call("Read", object("file_path", b.path(step.target)))
	case editStep:
		return llmtest.Call("Edit", object("file_path", b.path(step.target), "old_string", step.old, "new_string", step.text))
	case writeStep:
		return llmtest.Call("Write", object("file_path", b.path(step.target), "content", step.text))
	}
	return llmtest.Call("Bash", object("command", shellLine(step)))
}
