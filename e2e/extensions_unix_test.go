//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"chela/internal/extension/mcp/mcptest"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

func skillWith(fields, body string) string {
	return "---\ndescription: Helps.\n" + fields + "\n---\n" + body
}

func TestOfTwoSkillsWithOneNameTheLaterPlaceWins(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	for _, folder := range []string{"~/.claude", "~/.agents", "~/.chela", ".claude", ".agents", ".chela"} {
		b.write(folder+"/skills/web_research/SKILL.md", skillFile("from ("+folder+")", ""))
		b.write(folder+"/commands/brief.md", skillFile("brief of ("+folder+")", ""))
		contains(t, b.ok("skills"), "from ("+folder+")", "brief of ("+folder+")")
	}
}

func TestASkillsLimits(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	b.write(".chela/skills/a/b/c/fourth/SKILL.md", skillFile("four deep", ""))
	b.write(".chela/skills/a/b/c/d/fifth/SKILL.md", skillFile("five deep", ""))
	b.write(".chela/skills/wordy/SKILL.md", skillFile(strings.Repeat("^", 2000), ""))
	b.write(".chela/skills/vast/SKILL.md", skillFile("vast", strings.Repeat("x", 1<<20)))
	contains(t, b.ok("skills"), "four deep")
	lacks(t, b.ok("skills"), "five deep")
	contains(t, b.run("-p", "/vast").stderr, "over 1 MiB")
	b.ok("-p", "go")
	if got := strings.Count(b.lastRequest().System, "^"); got < 1000 || got > 1024 {
		t.Errorf("the description has %d bytes, want up to 1,024", got)
	}

	for i := range 60 {
		b.write(fmt.Sprintf(".chela/skills/s%d/SKILL.md", i), skillFile(strings.Repeat("^", 500), ""))
	}
	for window, most := range map[string]int{"64000": 64000 * 4 * 4 / 100, "1000000": 24_000} { // at four bytes a token
		b.setenv("CHELA_CONTEXT_WINDOW=" + window)
		b.ok("-p", "go")
		if got := strings.Count(b.lastRequest().System, "^"); got > most || got < most/2 {
			t.Errorf("in a window of %s the descriptions take %d bytes, want up to %d", window, got, most)
		}
	}
}

func TestWhoStartsASkillAndWhatItMayDo(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write(".chela/skills/mine/SKILL.md", skillWith("disable-model-invocation: true\nargument-hint: QUAY", "ONLY MINE"))
	b.write(".chela/skills/status/SKILL.md", skillWith("", "Read ${CHELA_SKILL_DIR}/a ${CLAUDE_SKILL_DIR}/b ${CHELA_PROJECT_DIR}/c"))
	b.write(".chela/skills/greedy/SKILL.md", skillWith("allowed-tools: Bash\neffort: high", "State: !`touch made`"))
	lacks(t, b.toolSays("load_skill", object("name", "mine")), "ONLY MINE")
	lacks(t, b.lastRequest().System, "mine:")
	contains(t, b.ok("-p", "/help"), "/mine QUAY")

	contains(t, b.ok("-p", "/status"), "workspace-write")
	b.model.Add(llmtest.Say("ok"))
	b.ok("-p", "/skill status")
	dir := b.path(".chela/skills/status")
	contains(t, b.lastRequest().Text(), dir+"/a "+dir+"/b "+b.dir+"/c")

	contains(t, b.toolSays("load_skill", object("name", "greedy")), "touch made")
	b.run("-p", "/greedy", "--mode", "ask")
	if b.exists("made") {
		t.Error("the skill's command ran unasked")
	}
	contains(t, b.run("doctor").stdout, "greedy", "effort")
}

func TestASkillBelowTheWorkspaceArrivesWithItsFirstFile(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("web/.claude/skills/styling/SKILL.md", skillFile("House style", ""))
	b.write("web/a.css", "p {}")
	b.toolSays("read_file", object("path", "web/a.css"))
	lacks(t, b.lastRequest().System, "House style")
	contains(t, b.lastRequest().Text(), "House style")
}

func TestASkillIsInstalledInAProjectUpToALimit(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/kit/bins/SKILL.md", skillFile("Bin days", ""))
	b.ok("-p", "/skills install --project "+b.path("~/kit"))
	contains(t, b.read(".chela/skills/bins/SKILL.md"), "Bin days")
	b.ok("skills", "remove", "bins", "--project")
	b.write("~/kit/bins/vast", "")
	check(t, os.Truncate(b.path("~/kit/bins/vast"), 100<<20+1))
	contains(t, b.run("skills", "install", "~/kit").stderr, "100 MiB")
	lacks(t, b.ok("skills"), "bins")
}

func TestAManifestsPathsReplaceOrAddAndItsDataOutlivesAnUpdate(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("ok"))
	for _, name := range []string{"commands/usual-command.md", "c/own-command.md", "agents/usual-agent.md", "a/own-agent.md", "skills/usual-skill/SKILL.md", "s/own-skill/SKILL.md"} {
		b.write("~/kit/"+name, skillFile("Helps", "Help."))
	}
	b.write("~/kit/hooks/hooks.json", `{"Stop": [{"command": "echo run >> ${CHELA_PLUGIN_DATA}/runs; ls -A ${CHELA_PLUGIN_ROOT} > ~/copied"}]}`)
	b.write("~/kit/h.json", `{"Stop": [{"command": "true own-hook"}]}`)
	b.write("~/kit/.mcp.json", `{"usual": {"command": "true", "enabled": false}}`)
	b.write("~/kit/m.json", `{"own": {"command": "true", "enabled": false}}`)
	b.write("~/kit/.env", "KEY=private")
	b.write("~/kit/.git/config", "")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		b.write("~/kit/plugin.json", `{"version": "`+version+`", "commands": "c", "agents": "a", "skills": "s", "hooks": "h.json", "mcpServers": "m.json"}`)
		b.ok("plugin", "install", "--yes", "~/kit")
		b.ok("-p", "go")
	}
	offered := b.ok("skills") + b.ok("agents") + b.ok("hooks") + b.ok("mcp", "list")
	contains(t, offered, "kit:own-command", "kit:own-agent", "kit:own-skill", "kit:usual-skill", "own-hook", "plugin_kit_own", "plugin_kit_usual")
	lacks(t, offered, "usual-command", "usual-agent")
	contains(t, b.read("~/.chela/plugins/data/kit/runs"), "run\nrun\n")
	lacks(t, b.read("~/copied"), ".env", ".git")
}

func TestAPluginComesFromEveryKindOfSource(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	b := newBox(t)
	site := "http://" + webSite(t, http.FileServer(http.Dir(b.dir)))
	b.write("package/commands/jot.md", "Jot.")
	b.write("bin/npm", "#!/bin/sh\ncp "+b.path("packed.tar.gz")+" .\n")
	b.write("market/marketplace.json", fmt.Sprintf(`{"name": "theirs", "plugins": [
		{"name": "by-github", "source": {"source": "github", "repo": "team/package"}},
		{"name": "by-url", "source": {"source": "url", "url": "https://github.com/team/package.git"}},
		{"name": "by-npm", "source": {"source": "npm", "package": "jot"}},
		{"name": "by-archive", "source": {"source": "archive", "url": "%s/packed.tar.gz"}}]}`, site))
	// The npm of this box copies an archive, and its git takes a folder for GitHub.
	b.setenv("PATH=" + b.path("bin") + ":" + os.Getenv("PATH"))
	b.sh(`chmod +x bin/npm; tar czf packed.tar.gz package; (cd package; ` + commitAll + `); ln -s package package.git; ln -s market market.git
		git config --global "url.file://$PWD/.insteadOf" https://github.com/team/
		cd market; ` + commitAll + `; git tag first; echo '{"name": "theirs", "plugins": []}' > marketplace.json; git commit -qam later`)
	b.ok("plugin", "marketplace", "add", "team/market#first", "ours")
	contains(t, b.ok("plugin", "marketplace", "list"), "ours")
	contains(t, b.ok("plugin", "search", "--json"), `"by-npm"`)
	b.ok("plugin", "install", "by-github@ours", "by-url", "by-npm", "by-archive", site+"/packed.tar.gz")
	if got := strings.Count(b.ok("skills"), ":jot"); got != 5 {
		t.Errorf("%d of 5 are installed:\n%s", got, b.ok("skills"))
	}
}

func TestDoctorNamesThePartsOfAPluginThatAreLeftOut(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.setenv("CLAUDE_CONFIG_DIR=" + b.path("~/moved"))
	b.write("~/moved/plugins/installed_plugins.json", `{"version": 2, "plugins": {"kit@m": [{"scope": "user", "installPath": "`+b.path("~/moved/kit")+`"}]}}`)
	b.write("~/moved/settings.json", `{"enabledPlugins": {"kit@m": true}}`)
	b.write("~/moved/kit/plugin.json", `{"userConfig": {}, "mcpServers": "a.mcpb"}`)
	for _, name := range []string{"output-styles/a", "themes/a", "monitors/a", "bin/a", "commands/a.md"} {
		b.write("~/moved/kit/"+name, "x")
	}
	contains(t, b.run("doctor").stdout, "output styles", "themes", "monitors", "bin/", "userConfig", "MCP bundles")
}

func TestWhereServersComeFromAndHowTheyAreEdited(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	command, args := mcptest.Command()
	b.addServer("s", "tools=0")
	b.ok("mcp", "add", "--project", "remote", "https://mcp.invalid/mcp", "-H", "X-Team: blue")
	contains(t, b.read(".mcp.json"), `"X-Team": "blue"`)
	b.ok("mcp", "disable", "remote")
	b.write("sub/x", "")
	b.write(".chela/mcp.json", fmt.Sprintf(`{"off": {"command": "true", "disabled": true}, "s": {"command": %q, "args": [%q], "alwaysLoad": true,
		"cwd": "${workspaceFolder}/sub", "env": {"ROOT": "${CHELA_PROJECT_DIR}", "SIZE": "${UNSET:-large}"}}}`, command, args[0]))
	b.ok("trust", "--yes")
	contains(t, b.toolSays("mcp__s__describe", "{}"), "dir="+b.path("sub"), "ROOT="+b.dir, "SIZE=large")
	contains(t, b.ok("mcp", "list"), "off", "remote")
	contains(t, b.ok("-p", "/tools"), "mcp__s__describe")
	contains(t, b.run("doctor").stdout, "alwaysLoad")
	b.model.Add(llmtest.Say("Hello."))
	b.ok("-p", "/mcp__s__greet tone=dry name=Ada")
	contains(t, b.lastRequest().LastUser(), "Greet <Ada> in a <dry> tone.")
}

func TestTheManualsServersAndRulesLoad(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/.chela/mcp.json", examplesIn(t, "mcp.md", "jsonc")[0])
	contains(t, b.run("mcp", "list").stdout, "DB_URL is not set", "TRACKER_TOKEN is not set")
	b.write("~/.chela/permissions.yaml", examplesIn(t, "mcp.md", "yaml")[0])
	b.write("~/.chela/mcp.json", "{}")
	command, args := mcptest.Command("tools=4")
	b.ok(append([]string{"mcp", "add", "tracker", "--", command}, args...)...)
	contains(t, b.toolSays("mcp__tracker__get_invoice", "{}"), "the invoice")
	contains(t, b.toolSays("mcp__tracker__update_invoice", "{}"), "always_allow")
}

func TestClaudeCodesRulesHoldInEveryMode(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write(".claude/settings.json", `{"permissions": {"deny": ["Bash(touch:*)", "Edit(/migrations/**)", "Read(./private/**)"], "ask": ["Read(./staff/**)"]}}`)
	b.write("staff/pay", "salary of Ann")
	b.write("private/plan", "the merger")
	b.write("migrations/1.sql", "kept")
	b.write("open.txt", "salary in general")
	b.model.Add(shellCall("touch made").And("shell", object("command", "echo lost > migrations/1.sql")).And("shell", object("command", "grep -r salary .")).
		And("shell", object("command", "cat private/plan")).And("read_file", object("path", "staff/pay")).And("grep", object("pattern", "salary")), llmtest.Say("done"))
	b.ok("-p", "go", "--mode", string(protocol.FullAccess))
	contains(t, b.lastRequest().Results()[5], "salary in general")
	lacks(t, b.lastRequest().Text(), "of Ann", "the merger")
	if b.exists("made") || b.read("migrations/1.sql") != "kept" {
		t.Error("a denied change was made")
	}
}

func TestAnImportTakesSkillsWholeFromAnyFolderAndNoKeys(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/old/SOUL.md", "Be swift.")
	b.write("~/old/.env", "OPENAI_API_KEY=their-key")
	b.write("~/old/cron/jobs.json", `{"jobs": [{"prompt": "their-job"}]}`)
	b.write("~/old/memories/MEMORY.md", "The boiler is a Viessmann")
	b.write("~/old/skills/bins/SKILL.md", skillFile("Bin days", ""))
	b.write("~/old/skills/bins/scripts/days.sh", "echo Tuesday")
	b.ok("import", "hermes", b.path("~/old"))
	contains(t, b.read("~/.chela/memory/MEMORY.md")+b.read("~/.chela/skills/bins/scripts/days.sh"), "Viessmann", "Tuesday")
	lacks(t, b.sh("grep -r their- ~/.chela || true"), "their-")
}

func TestAWASMPluginWithoutHandleStartsAfreshForEachCall(t *testing.T) {
	t.Parallel()
	const tool = "plugin__plain__count"
	b := newBox(t, llmtest.Call(tool, "{}").And(tool, "{}"), llmtest.Say("done"))
	b.write("plain/main.go", "package main\n\nimport \"os\"\n\nvar said = \"call \"\n\nfunc main() { said += \"I\"; os.Stdout.WriteString(said + \".\") }\n")
	b.write("plain/plugin.json", `{"wasm": [{"file": "plugin.wasm", "tools": [{"name": "count", "description": "Counts."}]}]}`)
	build := exec.Command("go", "build", "-ldflags=-s", "-o", "plugin.wasm", "main.go")
	build.Dir = b.path("plain")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	check(t, build.Run())
	b.ok("plugin", "install", "./plain")
	b.ok("-p", "go")
	contains(t, strings.Join(b.lastRequest().Results(), " "), "call I. call I.")
}
