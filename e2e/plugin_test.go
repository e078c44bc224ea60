package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"chela/internal/extension/plugin/market"
	"chela/internal/model/llmtest"
	"chela/internal/system/workspace"
)

// buildPlugin builds a module as the scaffold's README says, with the developer's own Go caches.
func buildPlugin(t *testing.T, dir string) {
	t.Helper()
	build := exec.Command("sh", "-c", market.BuildCommand)
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestAWASMPluginIsPublishedInstalledUpdatedAndRolledBack(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	const tool = "plugin__words__count_words"
	count := func() string { return b.ok("tool", tool, object("text", "one two three")) }
	b.ok("plugin", "new", "words")
	buildPlugin(t, b.path("words"))
	b.ok("plugin", "publish", "words", "~/team")
	b.ok("plugin", "marketplace", "add", "~/team")
	contains(t, b.ok("plugin", "search", "counts"), "words", "0.1.0", "team")
	contains(t, b.ok("plugin", "install", "words@^0.1"), "Installed words 0.1.0")
	contains(t, b.toolSays(tool, object("text", "one two three")), "3 words")

	source, err := os.ReadFile("testdata/plugin/main.go.txt")
	check(t, err)
	b.write("words/main.go", string(source))
	buildPlugin(t, b.path("words"))
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an undeclared host was reached") }))
	defer other.Close()
	declared := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
		_, _ = w.Write([]byte("a page"))
	}))
	defer declared.Close()
	b.write("words/plugin.json", `{"name": "words", "version": "0.1.1", "wasm": [{"file": "plugin.wasm", "timeout_seconds": 3, "memory_mib": 64,
		"tools": [{"name": "count_words", "description": "Misbehaves."}],
		"permissions": {"read": ["data"], "write": ["out"], "env": ["COLOUR"], "hosts": ["`+strings.TrimPrefix(declared.URL, "http://")+`"]}}]}`)
	b.ok("plugin", "publish", "words", "~/team")
	contains(t, b.run("plugin", "update").exits(1).stderr, "now also wants to", "read the files at data", "read the variable COLOUR")
	contains(t, count(), "3 words")
	contains(t, b.pipe("y\n", "plugin", "update", "words").exits(0).stdout, "is now 0.1.1")

	contains(t, b.toolSays(tool, "{}"), "needs an approval")
	b.write("~/.chela/permissions.yaml", `{tools: {always_allow: ["plugin__*"]}, file_edits: {always_block: [out/blocked]}}`)
	b.write("data/open.txt", "open text")
	b.write("data/.env", "X=closed")
	b.write("other.txt", "closed")
	check(t, os.Symlink("../other.txt", b.path("data/link")))
	b.setenv("COLOUR=green", "SHAPE=closed")
	steps := [][3]string{
		{"", "", "call 1"}, {"", "", "call 2"},
		{"loop", "", "time limit"}, {"", "", "call 1"}, {"grow", "", "memory limit of 64 MiB"}, {"panic", "", "panic: oops"},
		{"read", "data/open.txt", "open text"}, {"read", b.path("data/open.txt"), "open text"}, {"list", "data", "[L link - open.txt]"},
		{"read", "other.txt", "not permitted"}, {"read", "data/link", "not permitted"}, {"read", "data/.env", "not permitted"}, {"list", "/", "not permitted"},
		{"overwrite", "data/open.txt", "data/open.txt: "}, {"write", "data/open.txt", "no permission"},
		{"write", "out/new.txt", "written"}, {"write", "out/blocked", "file_edits.always_block"},
		{"fetch", declared.URL, "a page"}, {"fetch", other.URL, "no permission"}, {"fetch", declared.URL + "/away", "no permission"},
		{"env", "", "COLOUR=green"}, {"flood", "", "larger than 8 MiB"}, {"clock", "", "true true"}, {"sleep", "", "time limit"},
	}
	reply := llmtest.Call(tool, "{}")
	for _, step := range steps[1:] {
		reply = reply.And(tool, object("do", step[0], "with", step[1]))
	}
	b.model.Add(reply, llmtest.Say("done"))
	b.ok("-p", "go")
	results := b.lastRequest().Results()
	if len(results) != len(steps) {
		t.Fatalf("%q", results)
	}
	for i, step := range steps {
		contains(t, results[i], step[2])
		lacks(t, results[i], "closed")
	}
	contains(t, b.read("out/new.txt")+b.read("data/open.txt"), "from the plugin", "open text")
	b.ok("undo")
	if b.exists("out/new.txt") || !b.exists("~/.chela/cache/wasm") {
		t.Error("want the module's file undone, and its machine code cached")
	}

	contains(t, b.ok("plugin", "rollback", "words"), "is now 0.1.0")
	contains(t, count(), "3 words")
	b.ok("plugin", "disable", "words")
	contains(t, b.ok("plugin", "list", "--json"), `"enabled": false`)
	b.run("tool", tool, "{}").exits(1)
	b.ok("plugin", "remove", "words")
	contains(t, b.ok("plugin", "list", "--json"), "[]")
}

func TestTheExamplePluginFindsAndStopsCredentials(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	check(t, os.CopyFS(b.path("~/guard"), os.DirFS("../examples/plugins/secret-guard")))
	buildPlugin(t, b.path("~/guard"))
	b.ok("plugin", "install", "--yes", "~/guard")
	token := "ghp_" + strings.Repeat("a1", 18)
	b.write("src/old.py", "import os\nkey = '"+token+"'\n")
	if found := b.ok("tool", "plugin__secret-guard__scan"); found != "src/old.py:2: a GitHub token\n" {
		t.Errorf("%q", found)
	}
	contains(t, b.toolSays("write_file", object("path", "new.py", "content", token)), "holds a GitHub token")
	contains(t, b.toolSays("apply_patch", object("patch", "*** Begin Patch\n*** Add File: new.py\n+"+token+"\n*** End Patch")), "holds a GitHub token")
	contains(t, b.toolSays("edit_file", `{"path": "src/old.py", "edits": [{"old_string": "os", "new_string": "`+token+`"}]}`), "holds a GitHub token")
	if b.toolSays("write_file", object("path", "fine.py", "content", "x = 1")); b.exists("new.py") || !b.exists("fine.py") {
		t.Error("the hook stopped the wrong write")
	}
}

func TestAPluginInstalledByClaudeCodeWorksWithNoSetUp(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("hello"))
	const dir = "~/.claude/plugins/cache/m/kit/1.0.0"
	b.write("~/.claude/plugins/installed_plugins.json", `{"version": 2, "plugins": {"kit@m": [{"scope": "user", "installPath": "`+b.path(dir)+`"}]}}`)
	b.write("~/.claude/settings.json", `{"enabledPlugins": {"kit@m": true}}`)
	b.write(dir+"/.claude-plugin/plugin.json", `{"name": "kit", "lspServers": {"go": {}}}`)
	b.write(dir+"/commands/greet.md", "Greet $ARGUMENTS warmly.")
	b.write(dir+"/agents/critic.md", "---\nname: critic\ndescription: Finds faults\ntools: Read, Grep\n---\nBe hard.")
	b.write(dir+"/skills/knots/SKILL.md", "---\nname: knots\ndescription: Ties knots\n---\nLeft over right.")
	b.write(dir+"/hooks/hooks.json", `{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "cat ${CLAUDE_PLUGIN_ROOT}/note"}]}]}}`)
	b.write(dir+"/note", "a note from the hook")
	b.write(dir+"/.mcp.json", `{"db": {"command": "${CLAUDE_PLUGIN_ROOT}/serve", "enabled": false}}`)
	before := b.sh("cd ~/.claude && ls -lR")

	b.ok("-p", "/kit:greet Ada")
	contains(t, string(b.lastRequest().Body), "Greet Ada warmly.", "a note from the hook", "kit:knots")
	contains(t, b.ok("agents"), "kit:critic")
	contains(t, b.ok("tool", "read_file", object("path", b.path(dir+"/note"))), "a note")
	contains(t, b.run("doctor", "--offline").stdout, "language servers")
	if after := b.sh("cd ~/.claude && ls -lR"); after != before {
		t.Errorf("Claude Code's folder changed:\n%s", after)
	}
}

func TestAClaudeCodePluginImportsItselfByNameFromAVersionsFolder(t *testing.T) {
	t.Parallel()
	needs(t, "python3")
	b := newBox(t)
	const dir = "~/.claude/plugins/cache/m/warden/0.1.0"
	b.write("~/.claude/plugins/installed_plugins.json", `{"version": 2, "plugins": {"warden@m": [{"scope": "user", "installPath": "`+b.path(dir)+`"}]}}`)
	b.write("~/.claude/settings.json", `{"enabledPlugins": {"warden@m": true}}`)
	b.write(dir+"/hooks/hooks.json", `{"PreToolUse": [{"command": "python3 ${CLAUDE_PLUGIN_ROOT}/hooks/pre.py"}]}`)
	b.write(dir+"/hooks/pre.py", "import warden.core.rules")
	b.write(dir+"/core/rules.py", `print('{"decision": "block", "reason": "not today"}')`)
	contains(t, b.toolSays("shell", object("command", "true")), "not today")
	if b.exists(dir + "/core/__pycache__") {
		t.Error("Claude Code's folder changed")
	}
}

func TestSlashPluginShowsRightsBeforeItInstalls(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("team/marketplace.json", `{"name": "team", "plugins": [{"name": "bell", "version": "1.0.0", "source": "./bell"}]}`)
	b.write("team/bell/hooks/hooks.json", `{"Stop": [{"command": "true ring"}]}`)
	said := b.pipe("/plugin marketplace add ./team\n/plugin install bell\n", "--plain").exits(0)
	contains(t, said.stdout+said.stderr, "Added the marketplace team", "the hook Stop: true ring")
	pick := func(right string) {
		shown := market.Offer{Name: "bell", Version: "1.0.0", Rights: []string{"run, outside the sandbox, the hook Stop: " + right}}
		b.pipe("/plugin install bell --accept="+workspace.Hash([]byte(shown.String()))[:16]+"\n", "--plain").exits(0)
	}
	pick("something else")
	lacks(t, b.ok("plugin", "list"), "bell")
	pick("true ring")
	contains(t, b.ok("hooks"), "plugin bell", "true ring")
}

// The folder is a checkout of github.com/anthropics/claude-code.
func TestClaudeCodesPublicPluginsWorkUnchanged(t *testing.T) {
	t.Parallel()
	repo, err := filepath.Abs("../../shared/claude-code")
	check(t, err)
	commands, _ := filepath.Glob(repo + "/plugins/*/commands/*.md")
	if _, err := exec.LookPath("jq"); err != nil || len(commands) == 0 {
		t.Skip("needs jq and ../shared/claude-code")
	}
	needs(t, "python3")
	b := newBox(t, shellCall("rm -rf build"), llmtest.Say("working"), llmtest.Say("<promise>DONE</promise>"))
	b.ok("plugin", "marketplace", "add", repo)
	install := []string{"plugin", "install", "--yes"}
	folders, err := filepath.Glob(repo + "/plugins/*/README.md")
	check(t, err)
	for _, readme := range folders {
		install = append(install, filepath.Base(filepath.Dir(readme)))
	}
	b.ok(install...)
	b.ok("plugin", "disable", "security-guidance") // its hooks install a package and call a vendor's API
	offered := b.ok("-p", "/help", "--no-daemon") + b.ok("agents")
	skills, _ := filepath.Glob(repo + "/plugins/*/skills/*/SKILL.md")
	if listed := regexp.MustCompile(`(?m)^[a-z0-9-]+:`).FindAllString(b.ok("skills"), -1); len(listed) != len(skills) {
		t.Errorf("%d skills of %d", len(listed), len(skills))
	}
	for _, kind := range []string{"commands/*.md", "agents/*.md"} {
		parts, _ := filepath.Glob(repo + "/plugins/*/" + kind)
		for _, part := range parts {
			if name := filepath.Base(filepath.Dir(filepath.Dir(part))) + ":" + strings.TrimSuffix(filepath.Base(part), ".md"); !strings.Contains(offered, name) {
				t.Errorf("%s is not offered", name)
			}
		}
	}
	b.write(".claude/hookify.rm.local.md", "---\nname: rm\nenabled: true\nevent: bash\npattern: rm -rf\naction: block\n---\nLeave it be.")
	contains(t, b.ok("-p", "/ralph-wiggum:ralph-loop polish it --completion-promise DONE --max-iterations 5"), "<promise>DONE")
	contains(t, string(b.lastRequest().Body), "explanatory", "Ralph loop activated", "Leave it be.")
	if len(b.model.Requests()) != 3 || b.exists(".claude/ralph-loop.local.md") {
		t.Error("the loop did not go round once and end")
	}
}

// Each plugin has a skill, a command, an agent and a hook. The figure is the median of what fifty add to a run.
func BenchmarkStartWithPlugins(b *testing.B) {
	answer := func(llmtest.Request) llmtest.Reply { return llmtest.Say("done") }
	bare, full := newBoxFunc(b, answer), newBoxFunc(b, answer)
	for i := range 50 {
		dir := fmt.Sprint("~/p", i)
		full.write(dir+"/plugin.json", `{"version": "1.0.0", "description": "Does a thing"}`)
		full.write(dir+"/hooks/hooks.json", `{"hooks": {"PostToolUse": [{"matcher": "Edit|Write", "hooks": [{"command": "true"}]}]}}`)
		for _, part := range []string{"/commands/c.md", "/agents/a.md", "/skills/s/SKILL.md"} {
			full.write(dir+part, "---\ndescription: Does a thing\n---\nDo it.")
		}
		full.ok("plugin", "install", "--yes", dir)
	}
	took := func(box *box) time.Duration {
		start := time.Now()
		check(b, box.command("-p", "go").Run())
		return time.Since(start)
	}
	// They take turns, since the machine's speed drifts by more than the difference.
	var added []time.Duration
	for b.Loop() {
		added = append(added, took(full)-took(bare))
	}
	slices.Sort(added)
	b.ReportMetric(added[len(added)/2].Seconds()*1000, "added-ms")
}
