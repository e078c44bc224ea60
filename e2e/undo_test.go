//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// undoPicture lists each path of the project with its mode, and its content or target.
func undoPicture(b *box) string {
	return b.sh(`find . -exec ls -ld {} + | awk '{print $1, $9, $10, $11}' | sort; find . -type f -exec cksum {} + | sort`)
}

func undoEqual(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

func TestUndoInARenamedFolderSaysTheWayBack(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Call("write_file", object("path", "a.txt", "content", "new")), llmtest.Say("Done."))
	id := b.run("-p", "change it", "--output-format", "json").exits(0).result().SessionID
	moveTo := func(dir string) {
		check(t, os.Rename(b.dir, dir))
		b.dir = dir
	}
	original := b.dir
	moveTo(original + "-v2")
	contains(t, b.ok("-r", id, "-p", "/diff"), "Turn 1 changed files in "+original)
	contains(t, b.run("undo").exits(1).stderr, "nothing to undo", "If it was "+original+", move it back")
	contains(t, b.run("-r", id, "-p", "/undo").exits(2).stderr, "nothing was undone", "move it back", "/rewind 1 conversation")
	moveTo(original)
	contains(t, b.ok("-r", id, "-p", "/undo"), "Undid turn 1")
	if b.exists("a.txt") {
		t.Error("want the file taken back once the folder has its name again")
	}
}

func TestUndoTakesBackRandomWorkOfToolsAndShell(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		name := func() string { return []string{"a", "b", "d", "d/c", "d/e/f", "out/g", "lib/h"}[random.IntN(7)] }
		b := newBox(t)
		b.sh(`mkdir -p d/e out lib; for f in a d/c d/e/f out/g lib/h; do echo "old $f" > $f; done; chmod 755 a; ln -s d/c b; echo out > .gitignore`)
		if seed%2 == 0 {
			b.sh("git init -q; git add .; git commit -qm start")
		}
		before := undoPicture(b)
		for i := range 14 {
			switch path := name(); random.IntN(6) {
			case 0:
				b.model.Add(llmtest.Call("read_file", object("path", path)).And("write_file", object("path", path, "content", fmt.Sprintln("new", i))))
			case 1:
				b.model.Add(llmtest.Call("edit_file", object("path", path, "old_string", "old", "new_string", "edited")))
			case 2:
				b.model.Add(llmtest.Call("delete_file", object("path", path)))
			default:
				forms := []string{"rm -rf %[1]s", "mv %s %s", "cp -R %s %s", "ln -sfn %s %s", "chmod 700 %[1]s", "mkdir -p %[1]s", "echo more >> %[1]s"}
				b.model.Add(shellCall(fmt.Sprintf(forms[random.IntN(len(forms))], path, name())))
			}
		}
		b.model.Add(llmtest.Say("done"))
		b.ok("-p", "make a mess")
		after := undoPicture(b)
		if after == before {
			t.Fatalf("seed %d changed nothing", seed)
		}
		lacks(t, b.ok("undo"), "Kept", "Not restored")
		undoEqual(t, fmt.Sprint("undo, seed ", seed), undoPicture(b), before)
		b.ok("redo")
		undoEqual(t, fmt.Sprint("redo, seed ", seed), undoPicture(b), after)
	}
}

func TestUndoTakesTheConversationBackToo(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo one > f"), llmtest.Say("first"),
		llmtest.Call("agent", object("task", "write g")), shellCall("echo two > f; echo two > g"), llmtest.Say("wrote"), llmtest.Say("second"))
	contains(t, b.run("undo").exits(1).stderr, "nothing to undo")
	b.ok("-p", "alpha")
	b.ok("-c", "-p", "beta")
	b.write("g", "the user's")
	contains(t, b.run("undo").exits(1).stdout, "Undid turn 2.", "Restored:\n  f", "Kept", "  g")
	undoEqual(t, "files", b.read("f")+b.read("g"), "one\nthe user's")
	lacks(t, b.ok("sessions", "show"), "beta")
	b.run("redo").exits(1)
	contains(t, b.ok("sessions", "show"), "beta", "second")
	b.run("undo").exits(1)

	b.model.Add(llmtest.Say("third"))
	b.ok("-c", "-p", "gamma")
	contains(t, b.lastRequest().Text(), "alpha", "gamma")
	lacks(t, b.lastRequest().Text(), "beta")
	contains(t, b.run("redo").exits(1).stderr, "nothing to redo")

	b.ok("tool", "delete_file", object("path", "f"))
	b.ok("undo")
	undoEqual(t, "after a single call", b.read("f"), "one\n")
}

func TestUndoInASubfolderSaysWhereTheTurnsRan(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.ok("tool", "write_file", object("path", "sub/f", "content", "x"))
	b.dir = b.path("sub")
	contains(t, b.run("undo").exits(1).stderr, "nothing to undo in this folder", "run it there")
}

func TestRetryNamesWhatItDidNotTakeBack(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo agent > f"), llmtest.Say("first"), llmtest.Say("second"))
	b.ok("-p", "work")
	b.write("f", "the user's")
	contains(t, b.run("-c", "-p", "/retry").exits(0).stderr, "Kept, because they were changed outside the turn")
}

func TestUndoOffersGitApart(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("git init -q; echo 1 > f; git add f; git commit -qm one; git branch side; echo 2 > f; git stash -q; echo dirty > f")
	b.toolSays("shell", object("command", "git branch -D side; git stash drop; git reset --hard"), "--mode", "full-access")
	contains(t, b.ok("undo"), "chela undo --git", "branch side was deleted", "was dropped")
	undoEqual(t, "before --git", b.read("f")+b.sh("git branch --list side"), "dirty\n")
	b.ok("undo", "--git")
	undoEqual(t, "after --git", b.sh("git show side:f stash:f; cat f"), "1\n2\ndirty\n")
}

func TestUndoCoversATurnThatWasKilled(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("rm f; touch begun; sleep 60"))
	b.withoutSharedDaemon()
	b.write("f", "precious")
	process, wait := b.start(b.command("-p", "go"))
	eventually(t, "the command runs", func() bool { return b.exists("begun") })
	contains(t, b.run("undo").exits(1).stderr, "open in another chela")
	check(t, process.Kill())
	wait()
	b.ok("undo")
	undoEqual(t, "the folder", b.sh("ls; cat f"), "f\nprecious")
}

func TestUndoSlashCommands(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo one > f"), llmtest.Say("first"), shellCall("echo two > f"), llmtest.Say("second"))
	slash := func(line string) string { return b.ok("-c", "-p", line) }
	b.ok("-p", "alpha")
	slash("beta")
	contains(t, slash("/diff"), "--- /dev/null", "+two")
	contains(t, slash("/diff last"), "-one\n+two")

	b.model.Add(shellCall("cat f; echo again > f"), llmtest.Say("retried"))
	contains(t, slash("/retry"), "retried")
	if request := b.lastRequest(); strings.Count(request.Text(), "beta") != 1 || !strings.Contains(request.Results()[0], "one") {
		t.Errorf("the retry did not start from before the turn:\n%s", request.Text())
	}

	contains(t, slash("/rewind 1 files"), "Removed:\n  f")
	contains(t, b.ok("sessions", "export"), "retried", "returned these files to another version: f")
	slash("/redo")
	slash("/rewind 3 conversation")
	lacks(t, b.ok("sessions", "show"), "retried")
	undoEqual(t, "f", b.read("f"), "again\n")
	kept := b.run("-c", "-p", "/undo").exits(1)
	contains(t, kept.stdout+kept.stderr, "Undid turn 1.", "Kept")
	contains(t, slash("/undo"), "There is nothing to undo.")
}

func TestExportFollowsNoLinkThatItWasNotGiven(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("hello"))
	id := b.run("-p", "hi", "--output-format", "json").exits(0).result().SessionID
	b.sh("echo mine > ~/notes; ln -s ~/notes chela-" + id + ".md")
	contains(t, b.run("-c", "-p", "/export").stderr, "is a link")
	undoEqual(t, "the link's target", b.read("~/notes"), "mine\n")
}

func TestUndoVersionsOnlyThePrivateWorkspace(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("git init -q")
	b.toolSays("write_file", object("path", "notes.md", "content", "x"))
	undoEqual(t, "the project's commits", b.sh("git for-each-ref"), "")

	b.dir = b.user
	b.write("~/.chela/workspace/secrets/key", "k")
	b.write("~/.chela/workspace/.env", "K=1")
	b.toolSays("write_file", object("path", "notes.md", "content", "x"))
	const log = "git -C .chela/workspace log --format=%s --name-only"
	undoEqual(t, "the log", b.sh(log), "Change notes.md\n\nnotes.md\n")

	b.write("~/.chela/config.yaml", "git_auto_commit: false\n")
	b.toolSays("write_file", object("path", "more.md", "content", "x"))
	lacks(t, b.sh(log), "more.md")
}

func TestUndoKeepsWhatTheUserDidWhileTheModelThought(t *testing.T) {
	t.Parallel()
	saved := make(chan struct{})
	later := shellCall("sed -i.bak s/user/agent/ a b notes; rm *.bak")
	later.Wait = saved
	b := newBox(t, shellCall("echo agent | tee -a a c"), later, llmtest.Say("done"))
	b.sh("echo old | tee a b c gone")
	_, wait := b.start(b.command("-p", "edit"))
	eventually(t, "the second request", func() bool { return len(b.model.Requests()) == 2 })
	b.sh("echo user | tee -a a b notes; rm gone")
	close(saved)
	wait().exits(0)
	contains(t, b.run("undo").exits(1).stdout, "made outside the turn:\n  a")
	undoEqual(t, "files", strings.TrimSpace(b.sh("ls | xargs; cat a b c notes | xargs")), "a b c notes\nold agent user old user old user")
}
