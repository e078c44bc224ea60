package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"chela/internal/app/task"
	"chela/internal/model/llmtest"
)

func TestTheManualsRulesHold(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	shown, _ := strings.CutPrefix(examplesIn(t, "permissions.md", "console")[0], "$ chela policy check 'make && git push --force'\n")
	contains(t, b.ok("policy", "check", "make && git push --force"), shown)
	b.write("customers.csv", "")
	b.write("~/.chela/permissions.yaml", examplesIn(t, "permissions.md", "yaml")[0]+examplesIn(t, "security.md", "yaml")[0])
	for question, want := range map[string]string{
		"terraform apply": "ask", "terraform destroy": "deny", "cat customers.csv": "deny",
		"--as read ~/datasets/a": "allow", "--as write ~/datasets/a": "ask", "--as write ~/builds/a": "allow",
		"--as connect localhost:5432": "allow", "--as connect localhost:5433": "ask",
		"--as navigate https://a.invalid": "ask", "--as tool mcp__s__echo": "ask",
	} {
		if got := b.ok(append([]string{"policy", "check"}, strings.Fields(question)...)...); !strings.HasPrefix(got, want+" ") {
			t.Errorf("%s: got %q, want %s", question, got, want)
		}
	}
}

func TestTrustCanBeRevoked(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write(".chela/permissions.yaml", "terminal: {always_allow: ['sudo *']}")
	b.ok("trust", "--yes")
	b.ok("trust", "--revoke")
	contains(t, b.ok("policy", "check", "sudo id"), "deny")
}

func TestAWeakerSandboxIsMentionedOnce(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("true"), shellCall("true"), llmtest.Say("done"))
	b.withoutSharedDaemon()
	if said := b.on(machine{"user", 1234, false}, "-p", "go").exits(0).stderr; strings.Count(said, "namespaces are not available") != 1 {
		t.Errorf("got %q, want it said once", said)
	}
}

func TestChelasHomeIsClosedToOtherUsers(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.toolSays("shell", object("command", "seq 20000 | tee f"))
	undoEqual(t, "what others may read", b.sh("cd ~/.chela; find . -path ./workspace/.git -prune -o -perm /077 ! -type l -print"), "")
}

func TestTheAuditLogSaysWhoCalledAndWhere(t *testing.T) {
	t.Parallel()
	b := newBox(t, agentCall("general"), shellCall("true"), llmtest.Say("ran"), llmtest.Say("done"))
	b.write("~/.chela/permissions.yaml", "terminal: {unsandboxed: ['true']}")
	b.ok("-p", "go")
	contains(t, b.sh(`grep '"tool":"shell"' ~/.chela/logs/tool_calls_*.jsonl`), `"agent":"general"`, `"call_id":"`, `"unsandboxed":true`)
}

func TestChelasOwnKeysAreMaskedAndAMaskReachesNoServer(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.ok("mcp", "add", "unused", "--env", "A_TOKEN=in-the-servers-71", "--", "true")
	b.addServer("s")
	b.write("~/.chela/.env", "OPENAI_API_KEY=in-the-env-file-72\n")
	b.write("~/.chela/config.yaml", "providers: {other: {type: openai, api_key: in-the-config-73}}\n")
	b.write("notes.txt", "in-the-servers-71\nin-the-env-file-72\nin-the-config-73\n")
	read := b.toolSays("read_file", object("path", "notes.txt"))
	lacks(t, read, "in-the-")
	mask := regexp.MustCompile(`\[chela-masked:\w+\]`).FindString(read)
	said := b.toolSays("mcp__s__echo", object("text", mask))
	contains(t, said, "mask")
	lacks(t, said, "echo: ")
}

func TestTheFileThatAnEnvLinkLeadsToIsReadWithMasks(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("echo MAILER=" + madeUp + " >settings; ln -s settings .env")
	contains(t, b.toolSays("read_file", object("path", "settings")), "MAILER=[chela-masked:MAILER]")
}

func TestAnApprovalShowsTheModelsWordsWholeAndCanOpenEnvFilesForGood(t *testing.T) {
	t.Parallel()
	const command = "DB_PASSWORD=typed-0n-purpose true"
	b := newTaskBox(t, llmtest.Call("shell", `{"command":"`+command+`","open_env":true}`), llmtest.Say("done"))
	b.write(".env", "A=1\n")
	id := b.background()
	approval := b.awaitTask(task.Waiting).ApprovalID
	contains(t, b.ok("approvals"), command)
	b.ok("approve", approval, "--for", "always")
	b.ok("wait", id)
	contains(t, b.read("~/.chela/permissions.yaml"), "env_files", b.dir)
}

func TestAPublishOfSecretsDoesNotAskInFullAccess(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.fakeProgram("npm", "echo published")
	b.write(".env", "API_TOKEN="+madeUp+"\n")
	contains(t, b.toolSays("shell", object("command", "npm publish"), "--mode", "full-access"), "published")
}

func TestTheMachinesTmpNeedsAnApprovalOrFullAccess(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	path := "/tmp/" + rand.Text()
	b.write(path, "the user's")
	defer os.Remove(path)
	contains(t, b.toolSays("read_file", object("path", path)), "needs an approval")
	contains(t, b.toolSays("shell", object("command", "cat "+path), "--mode", "full-access"), "the user's")
	lacks(t, string(b.model.Requests()[0].Body), "add_dir")
}

func TestAPathApprovedForAFileToolReachesCommands(t *testing.T) {
	t.Parallel()
	b := newTaskBox(t, llmtest.Call("read_file", object("path", "~/notes/a")), shellCall("cat ~/notes/b; touch ~/notes/c"), llmtest.Say("done"))
	b.write("~/notes/a", "first")
	b.write("~/notes/b", "second")
	id := b.background()
	b.ok("approve", b.awaitTask(task.Waiting).ApprovalID, "--for", "conversation")
	b.ok("wait", id)
	if contains(t, b.lastRequest().Results()[0], "second"); b.exists("~/notes/c") {
		t.Error("a yes to reading let a command write")
	}
}

func TestATimeoutWaitsWhileAHostIsAskedAbout(t *testing.T) {
	t.Parallel()
	needs(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	defer server.Close()
	b := newTaskBox(t, llmtest.Call("shell", `{"command":"curl -s `+server.URL+`","timeout_seconds":3}`), llmtest.Say("done"))
	id := b.background()
	approval := b.awaitTask(task.Waiting).ApprovalID
	time.Sleep(3 * time.Second)
	b.ok("approve", approval)
	b.ok("wait", id)
	contains(t, b.lastRequest().Results()[0], "served")
}

func TestTheUsersCommandsShareTheModelsShellItsJobsAndItsUndo(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo $STAGE; sleep 600 &"), llmtest.Say("done"))
	b.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}\n")
	b.write("f", "precious")
	said := b.pipe("!STAGE=by-$((6*7))\ngo\n/jobs\n!rm f\n/undo\n", "--plain").exits(0).stdout
	contains(t, b.lastRequest().Results()[0], "by-42")
	contains(t, said, "1  running for", "Restored:\n  f")
}

func TestJobsBackgroundMovesTheRunningCommand(t *testing.T) {
	b := newScreenBox(t, shellCall("touch begun; sleep 600"), llmtest.Say("It goes on."))
	w := b.screen()
	w.enter("build")
	b.awaitFile("begun")
	w.enter("/jobs background")
	w.Shows("It goes on.")
}

func TestAfterAResumeOnlyFileToolsReadLongOutput(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	path := regexp.MustCompile(`output is in (\S+)\]`).FindStringSubmatch(b.toolSays("shell", object("command", "seq -f line-%g 20000")))[1]
	contains(t, b.toolSays("read_file", fmt.Sprintf(`{"path":%q,"limit":1}`, path), "-c"), "line-1")
	lacks(t, b.toolSays("shell", object("command", "head -1 "+path), "-c"), "line-1")
}

func TestUndoByTurnByVersionAndInGit(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo one > f"), llmtest.Say("first"), shellCall("echo two > f"), llmtest.Say("second"))
	b.ok("-p", "alpha")
	b.ok("-c", "-p", "beta")
	contains(t, b.ok("-c", "-p", "/diff 1"), "+one")
	b.ok("-c", "-p", "/rewind 2 both")
	lacks(t, b.ok("sessions", "show")+b.read("f"), "beta", "two")
	b.ok("undo")
	b.ok("recover", "f", "--version", "2", "--to", "older")
	undoEqual(t, "the older version", b.read("older"), "two\n")

	b.sh("git init -q; git commit -q --allow-empty -m one; git branch side")
	turnOf(b, "git branch -D side")
	b.ok("-c", "-p", "/undo git")
	contains(t, b.sh("git branch"), "side")
}

func TestUndoLeavesASocketWithItsFolder(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	turnOf(b, `mkdir run; touch run/f; perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Local => "run/s")'`)
	b.run("undo")
	undoEqual(t, "what is left", b.sh("ls run"), "s\n")
}

func TestUndoNamesACallOfAServer(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.addServer("s")
	b.toolSays("mcp__s__echo", object("text", "hi"))
	contains(t, b.run("undo").stdout, "echo")
}

func TestCostReportsByDaysAndGroupings(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	for _, ago := range []int{0, 7, 30} {
		day := time.Now().AddDate(0, 0, -ago)
		line := fmt.Sprintf(`{"v":1,"time":%q,"session_id":"s","purpose":"task","model":"m","cost_usd":1}`, day.Format(time.RFC3339))
		b.write("~/.chela/logs/cost_"+day.Format(time.DateOnly)+".jsonl", line+"\n")
	}
	for flags, want := range map[string]string{
		"":                            "2 by_day by_model by_project",
		"--days 7 --by model,session": "1 by_model by_session",
		"--days 0 --by purpose":       "3 by_purpose",
	} {
		var report map[string]json.RawMessage
		var total struct{ Calls int }
		check(t, json.Unmarshal([]byte(b.ok(strings.Fields("cost --json "+flags)...)), &report))
		check(t, json.Unmarshal(report["total"], &total))
		got := fmt.Sprint(total.Calls)
		for _, list := range strings.Fields("by_day by_model by_project by_session by_purpose") {
			if report[list] != nil {
				got += " " + list
			}
		}
		undoEqual(t, "with "+flags, got, want)
	}
}

func TestAnAssumedPriceIsLoggedAndALocalServersModelIsFree(t *testing.T) {
	t.Parallel()
	b := newBoxFunc(t, alwaysSays("done"))
	b.ok("-p", "go", "--model", "claude-next")
	contains(t, b.sh("cat ~/.chela/logs/cost_*"), `"cost_usd":null`, `"assumed_usd":`)
	ollama := b.model.Env(llmtest.Ollama)
	for _, env := range [][]string{{"CHELA_PROVIDER=lmstudio"}, {"CHELA_PROVIDER=llamacpp"}, {"CHELA_PROVIDER=vllm"}, ollama} {
		b.setenv(env...)
		b.ok("-p", "go", "--max-cost", "0.000001")
		contains(t, b.sh("tail -1 ~/.chela/logs/cost_*"), `"cost_usd":0`)
	}
}
