package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

const commitAll = "git init -q && git add . && git commit -qm start"

func TestAWorktreeSeesTheWorkingTreeAndComesBackUndoably(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := delegating(t, llmtest.Call("agent", `{"task":"Add a file","worktree":true}`),
		llmtest.Call("write_file", object("path", "made/new.txt", "content", "from the child\n")).
			And("shell", object("command", "cat draft.txt node_modules/dep/x.js; ls -a; git status --short; rm -r old; echo more >>draft.txt")))
	b.write("old/old.txt", "old\n")
	b.write(".gitignore", "node_modules/\n")
	b.sh(commitAll)
	b.write("draft.txt", "not committed\n")
	b.write("node_modules/dep/x.js", "a dependency\n")
	b.write(".env", "PASSWORD=hunter2hunter2\n")
	said := b.ok("-p", "go")
	contains(t, said, "not committed", "a dependency", "now in the workspace")
	lacks(t, said, ".env")
	contains(t, b.sh("cat made/new.txt draft.txt; git worktree list | wc -l; git branch --list 'chela/*'"), "from the child\nnot committed\nmore\n1\n")
	b.ok("undo")
	if b.exists("made") || b.read("old/old.txt") != "old\n" || b.read("draft.txt") != "not committed\n" {
		t.Errorf("want all undone; got %s", b.sh("git status --short"))
	}
}

func TestAWorktreeCannotChangeTheOriginalsDependencies(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := delegating(t, llmtest.Call("agent", `{"task":"Patch it","worktree":true}`),
		shellCall("echo broken >node_modules/dep/x.js; rm -rf node_modules/dep/ node_modules; true").
			And("write_file", object("path", "node_modules/dep/x.js", "content", "broken")))
	b.write(".gitignore", "node_modules/\n")
	b.sh(commitAll)
	b.write("node_modules/dep/x.js", "whole\n")
	b.ok("-p", "go")
	if got := b.read("node_modules/dep/x.js"); got != "whole\n" {
		t.Errorf("the dependency holds %q, want it whole", got)
	}
}

func TestARunWaitsForItsBackgroundAgentAndCoversIt(t *testing.T) {
	t.Parallel()
	parentAnswered := make(chan struct{})
	usage := protocol.Usage{Input: 10, Output: 1}
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case isSubAgent(r) && len(r.Results()) == 0:
			reply := shellCall("echo late >made").Using(usage)
			reply.Wait = parentAnswered
			return reply
		case isSubAgent(r):
			return llmtest.Say("forty-two").Using(usage)
		case strings.Contains(r.Text(), "forty-two"):
			return llmtest.Say("it found the answer").Using(usage)
		case len(r.Results()) > 0:
			close(parentAnswered)
			return llmtest.Say("waiting").Using(usage)
		}
		return llmtest.Call("agent", `{"task":"Find it","background":true}`).Using(usage)
	})
	result := b.run("-p", "go", "--output-format", "json").exits(0).result()
	if result.Text != "it found the answer" || result.Usage.Input != 50 || !b.exists("made") {
		t.Fatalf("want the last answer, five calls counted and the file made; got %+v", result)
	}
	b.ok("undo")
	if b.exists("made") {
		t.Error("want the background agent's file undone")
	}
}

// cutOff ends chela with a signal while a sub-agent has half of its work in a worktree.
func cutOff(t *testing.T, signal os.Signal) (*box, outcome) {
	needs(t, "git")
	working := make(chan struct{})
	b := newBoxFunc(t, func(r llmtest.Request) llmtest.Reply {
		switch {
		case strings.Contains(r.Text(), "try again"):
			return llmtest.Say("ok")
		case isSubAgent(r) && len(r.Results()) == 0:
			return llmtest.Call("write_file", object("path", "half.txt", "content", "half\n"))
		case isSubAgent(r):
			close(working)
			reply := llmtest.Say("never")
			reply.Wait = make(chan struct{})
			return reply
		case len(r.Results()) > 0:
			return llmtest.Say("waiting")
		}
		return llmtest.Call("agent", `{"task":"Write it","worktree":true,"background":true}`)
	})
	b.write("a", "a\n")
	b.sh(commitAll)
	process, wait := b.start(b.command("-p", "go", "--no-daemon"))
	<-working
	check(t, process.Signal(signal))
	return b, wait()
}

func TestAnInterruptedAgentsWorkIsKeptAndCanBeApplied(t *testing.T) {
	needsSignals(t)
	b, ended := cutOff(t, os.Interrupt)
	contains(t, ended.stderr, "chela worktrees apply")
	if b.exists("half.txt") {
		t.Fatal("want unfinished work kept out of the workspace")
	}
	contains(t, b.ok("worktrees", "apply"), "half.txt: added")
	contains(t, b.ok("worktrees"), "no worktrees")
	b.ok("undo")
	if b.exists("half.txt") {
		t.Error("want the applied file undone")
	}
}

func TestTheStartAfterACrashTellsOfAnAgentsWorkOnce(t *testing.T) {
	b, _ := cutOff(t, os.Kill)
	contains(t, b.run("-c", "-p", "try again").stderr, "was cut off", "chela worktrees apply")
	lacks(t, b.run("-c", "-p", "try again").stderr, "was cut off")
	contains(t, b.ok("worktrees", "--json"), "half.txt")
}

func needsSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send an interrupt")
	}
}

func TestAConversationStaysInItsWorktreeUntilThatIsApplied(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := newBox(t, shellCall("echo one >>notes"), llmtest.Say("done"), shellCall("echo two >>notes"), llmtest.Say("done"))
	b.write("notes", "start\n")
	b.write("AGENTS.md", "Mind the gap.\n")
	b.sh(commitAll)
	b.ok("--worktree", "-p", "first")
	contains(t, b.lastRequest().System, "Mind the gap.", "worktrees")
	b.ok("-c", "-p", "second")
	if got := b.read("notes"); got != "start\n" {
		t.Fatalf("the workspace holds %q, want it untouched", got)
	}
	b.ok("worktrees", "apply")
	if got := b.read("notes"); got != "start\none\ntwo\n" {
		t.Fatalf("the workspace holds %q, want both turns' work", got)
	}
	contains(t, b.ok("worktrees", "apply"), "no changes")
}

func TestAnApplyThatIsUndoneCanBeMadeAgain(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := newBox(t, shellCall("sed -i.old 1s/a/A/ notes; rm notes.old old; echo one >new"), llmtest.Say("done"), shellCall("echo two >>new"), llmtest.Say("done"))
	b.write("notes", "a\nb\nc\nd\n")
	b.write("old", "old\n")
	b.sh(commitAll)
	b.ok("--worktree", "-p", "first")
	b.ok("worktrees", "apply")
	b.ok("undo")
	b.ok("redo")
	contains(t, b.ok("worktrees", "apply"), "no changes")
	b.ok("undo")
	name := strings.TrimSpace(b.sh("ls ~/.chela/worktrees"))
	contains(t, b.run("worktrees", "remove", name).exits(2).stderr, "not brought in")

	b.write("notes", "a\nb\nc\nmine\n")
	b.ok("-c", "-p", "second")
	b.ok("worktrees", "apply")
	undoEqual(t, "the files after the second apply", b.sh("ls; cat new notes"), "new\nnotes\none\ntwo\nA\nb\nc\nmine\n")
	b.sh("rm new") // which is the user's own change, and so stays
	contains(t, b.ok("worktrees", "apply"), "no changes")
}

func TestAConversationKeepsItsWorktreeWhereverItIsResumed(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := newBox(t)
	b.write("sub/file", "text\n")
	b.sh(commitAll)
	root := b.dir
	add := func(word string, args ...string) outcome {
		b.model.Add(shellCall("echo "+word+" >>notes"), llmtest.Say("done"))
		return b.run(append(args, "-p", "go")...).exits(0)
	}
	id := add("one", "--worktree", "--output-format", "json").result().SessionID
	b.dir = root + "/sub"
	add("two", "-r", id)

	b.dir = root + "-renamed"
	check(t, os.Rename(root, b.dir))
	contains(t, b.run("worktrees", "apply", strings.TrimSpace(b.sh("ls ~/.chela/worktrees"))).stderr, "move it back")
	b.model.Add(llmtest.Say("done"))
	contains(t, b.run("-r", id, "-p", "go").exits(0).stderr, "does not go on in its worktree")
	check(t, os.Rename(b.dir, root))

	b.dir = root
	add("three", "-r", id)
	undoEqual(t, "git's status before the apply", b.sh("git status -s"), "")
	b.ok("worktrees", "apply")
	undoEqual(t, "the notes", b.read("notes"), "one\ntwo\nthree\n")
}

func TestAWorktreeNeedsARepository(t *testing.T) {
	t.Parallel()
	contains(t, newBox(t).run("--worktree", "-p", "go").exits(2).stderr, "a repository with a commit")
}

func TestUndoAndApplyWorkInsideAWorktreeConversation(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := newBox(t, shellCall("echo one >>notes"), llmtest.Say("done"), shellCall("echo two >>notes"), llmtest.Say("done"), llmtest.Say("a summary"))
	b.write("notes", "start\n")
	b.sh(commitAll)
	b.pipe("first\nsecond\n/undo\n/worktrees apply\n", "--worktree", "--plain").exits(0)
	if got := b.read("notes"); got != "start\none\n" {
		t.Fatalf("the workspace holds %q, want the first turn's work alone", got)
	}
}

func TestASubAgentsHooksRunInItsWorktree(t *testing.T) {
	needs(t, "git")
	t.Parallel()
	b := delegating(t, llmtest.Call("agent", `{"task":"Add a file","worktree":true}`), llmtest.Call("write_file", object("path", "new.txt", "content", "made\n")))
	b.write("~/.chela/hooks.json", `{"PostToolUse": [{"matcher": "Write", "command": "cat >~/input; echo formatted >>new.txt"}]}`)
	b.write("old.txt", "")
	b.sh(commitAll)
	b.ok("-p", "go")
	lacks(t, b.read("~/input"), b.dir)
	if got := b.read("new.txt"); got != "made\nformatted\n" {
		t.Errorf("got %q, want the file as the hook left it", got)
	}
}
