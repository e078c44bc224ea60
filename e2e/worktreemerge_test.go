package e2e

import (
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// newWorktreeBox has a repository whose file notes holds the lines a to f, and whose build folder is ignored.
func newWorktreeBox(t *testing.T) *box {
	needs(t, "git")
	t.Parallel()
	b := newBox(t)
	b.write("notes", "a\nb\nc\nd\ne\nf\n")
	b.write(".gitignore", "build/\n")
	b.write("sub/other", "other\n")
	b.sh(commitAll)
	return b
}

// turnOf runs a turn in which the model makes one call.
func (b *box) turnOf(call llmtest.Reply, flag string) string {
	b.t.Helper()
	b.model.Add(call, llmtest.Say("done"))
	return b.ok(flag, "-p", "go")
}

func (b *box) worktreeName() string {
	return strings.TrimSpace(b.sh("ls ~/.chela/worktrees | grep -v git"))
}

func TestAWorktreeIsNotRemovedWithFoldersThatDidNotComeBack(t *testing.T) {
	for folder, command := range map[string]string{"build": "mkdir build; echo made >build/report", "lib/.git": "git init -q lib"} {
		t.Run(folder, func(t *testing.T) {
			b := newWorktreeBox(t)
			b.turnOf(shellCall(command), "--worktree")
			b.ok("worktrees", "apply")
			contains(t, b.run("worktrees", "remove", b.worktreeName()).exits(2).stderr, "not brought in: "+folder)
			b.ok("worktrees", "remove", b.worktreeName(), "--force")
		})
	}
}

func TestWhatAFileToolWroteComesBackFromABuildFolder(t *testing.T) {
	work := llmtest.Call("write_file", object("path", "build/notes.md", "content", "by hand\n")).And("shell", object("command", "mkdir -p build; echo x >build/a.o"))
	t.Run("a conversation's", func(t *testing.T) {
		b := newWorktreeBox(t)
		b.turnOf(work, "--worktree")
		b.ok("worktrees", "apply")
		undoEqual(t, "the build folder", b.sh("ls build; cat build/*"), "notes.md\nby hand\n")
	})
	t.Run("a sub-agent's", func(t *testing.T) {
		needs(t, "git")
		t.Parallel()
		b := delegating(t, llmtest.Call("agent", `{"task":"Write notes","worktree":true}`), work)
		b.write(".gitignore", "build/\n")
		b.sh(commitAll)
		b.ok("-p", "go")
		undoEqual(t, "the build folder", b.sh("ls build; cat build/*"), "notes.md\nby hand\n")
	})
}

func TestWhatARedoLeftOutOfAnApplyIsStillToBeBroughtIn(t *testing.T) {
	b := newWorktreeBox(t)
	b.turnOf(shellCall("perl -pi -e s/b/B/ notes; echo more >>sub/other"), "--worktree")
	b.ok("worktrees", "apply")
	b.ok("undo")
	b.sh("echo mine >>notes")
	b.run("redo").exits(1)
	contains(t, b.run("worktrees", "remove", b.worktreeName()).exits(2).stderr, "not brought in")
	b.ok("worktrees", "apply")
	undoEqual(t, "the files", b.sh("cat notes sub/other"), "a\nB\nc\nd\ne\nf\nmine\nother\nmore\n")
	b.ok("worktrees", "remove", b.worktreeName())
}

func TestWorkThatCameByGitMergeIsNoConflict(t *testing.T) {
	b := newWorktreeBox(t)
	b.turnOf(shellCall("perl -pi -e s/b/B/ notes; echo one >new"), "--worktree")
	name := b.worktreeName()
	b.sh("(cd ~/.chela/worktrees/" + name + "/tree/* && git add -A && git commit -qm work) && git merge -q chela/" + name)
	contains(t, b.ok("worktrees", "--json"), `"changed": []`)

	b.sh("perl -pi -e s/f/mine/ notes")
	b.turnOf(shellCall("perl -pi -e s/B/BB/ notes; echo two >new"), "-c")
	b.ok("worktrees", "apply")
	undoEqual(t, "the files", b.sh("cat notes new"), "a\nBB\nc\nd\ne\nmine\ntwo\n")
}

func TestAConflictThatWasMergedByHandCanBeSettled(t *testing.T) {
	b := newWorktreeBox(t)
	b.turnOf(shellCall("perl -pi -e 's/b/theirs/; s/^f/F/' notes; rm sub/other"), "--worktree")
	b.sh("perl -pi -e s/b/both/ notes; echo mine >>sub/other")
	contains(t, b.run("worktrees", "apply").exits(1).stderr, "--keep-mine")
	b.ok("worktrees", "apply", "--keep-mine")
	undoEqual(t, "the files", b.sh("cat notes sub/other"), "a\nboth\nc\nd\ne\nF\nother\nmine\n")
	contains(t, b.ok("worktrees", "apply"), "no changes")
	b.ok("undo")
	b.run("worktrees", "apply").exits(1)
}

func TestContinueFindsAWorktreesConversationFromAnotherFolder(t *testing.T) {
	b := newWorktreeBox(t)
	b.turnOf(shellCall("echo one >new"), "--worktree")
	root := b.dir
	b.dir += "/sub"
	b.turnOf(shellCall("echo two >>new"), "-c")
	b.dir = root
	b.ok("worktrees", "apply")
	undoEqual(t, "the new file", b.read("new"), "one\ntwo\n")

	contains(t, b.ok("-c", "-p", "/undo"), "until the next apply")
	b.ok("worktrees", "apply")
	undoEqual(t, "the new file after an undo and an apply", b.read("new"), "one\n")
}
