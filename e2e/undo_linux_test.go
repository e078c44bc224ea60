package e2e

import (
	"database/sql"
	"encoding/json"
	"os"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"chela/internal/model/llmtest"
)

// turnOf has the model run commands in one turn, and returns what chela printed.
func turnOf(b *box, commands ...string) outcome {
	for _, command := range commands {
		b.model.Add(shellCall(command))
	}
	b.model.Add(llmtest.Say("done"))
	return b.run("-p", "work").exits(0)
}

// afterMarker is a command's way to wait for the test.
const afterMarker = "until [ -e go ]; do sleep 0.02; done"

func TestUndoAndRedoAreExactWhateverACommandDoes(t *testing.T) {
	t.Parallel()
	const large = "head -c 3000000 /dev/urandom >"
	for name, c := range map[string]struct{ setup, command string }{
		"a large file, compressed":   {large + "data.csv", "gzip -1 data.csv"},
		"large files, moved":         {"mkdir photos sorted; " + large + "photos/a; " + large + "photos/b", "mv photos/* sorted/"},
		"a large file, replaced":     {large + "big; " + large + "t", "mv t big"},
		"large files, swapped":       {large + "a; " + large + "b; touch -r a b", "mv a t; mv b a; mv t b"},
		"a large file, appended to":  {large + "big", "echo more >> big"},
		"a large file, cut":          {large + "big", "truncate -s 5 big"},
		"moved, and then rewritten":  {"mkdir d; " + large + "d/big", "mv d e; echo x > e/big"},
		"deleted, and then written":  {large + "big", "exec 3<big; rm big; echo x > /proc/self/fd/3"},
		"dependencies, moved":        {"mkdir -p node_modules/p/lib; echo 1 > node_modules/p/lib/i.js", "mv node_modules nm.bak"},
		"dependencies, edited":       {"mkdir -p .venv/lib/p; touch .venv/pyvenv.cfg; echo 1 > .venv/lib/p/m.py", "sed -i s/1/2/ .venv/lib/p/m.py"},
		"through a link":             {"mkdir d; echo 1 > d/f; ln -s d l; ln -s l/f s", "echo 2 > s; echo 3 > l/g"},
		"through a hard link":        {"echo 1 > f; ln f g", "echo 2 >> f; rm f"},
		"by way of /tmp":             {"mkdir d; echo 1 > d/f", `mv d "$TMPDIR"; echo 2 > "$TMPDIR/d/f"; mv "$TMPDIR/d" .`},
		"a read-only tree":           {"mkdir d; echo 1 > d/f; chmod 444 d/f; chmod 555 d", "chmod -R u+w d; rm -r d"},
		"the same size and date":     {"echo a > f; touch -t 202001010000 f", "echo b > f; touch -t 202001010000 f"},
		"new pipes":                  {"echo 1 > f", "mkdir d; mkfifo d/p p; rm f; mkfifo f"},
		"old pipes":                  {"mkfifo gone moved replaced; mkfifo -m 640 changed", "rm gone replaced; echo 1 > replaced; mv moved m; chmod 600 changed"},
		"a file that is slow to end": {"echo 0 > f", "{ echo 1; sleep 0.3; echo 2; } > f"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t)
			defer b.sh("chmod -R u+w .")
			b.sh(c.setup)
			before := undoPicture(b)
			turnOf(b, c.command)
			after := undoPicture(b)
			if after == before {
				t.Fatalf("the command changed nothing: %s", b.lastRequest().Results())
			}
			lacks(t, b.ok("undo"), "Kept")
			undoEqual(t, "after undo", undoPicture(b), before)
			lacks(t, b.ok("redo"), "Kept")
			undoEqual(t, "after redo", undoPicture(b), after)
			undoEqual(t, "large files that share their content with a copy", b.sh("find . -size +1000k -links +1"), "")
		})
	}
}

func TestUndoTakesBackNewPipesAndLeavesOneThatWasOnlyUsed(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"workspace-write", "full-access"} {
		b := newBox(t)
		b.sh("mkfifo used gone")
		before := undoPicture(b)
		b.toolSays("shell", object("command", "cat used & echo 1 > used; wait; rm gone; mkfifo new"), "--mode", mode)
		contains(t, b.ok("undo"), "Restored:\n  gone\nRemoved:\n  new\n")
		undoEqual(t, "after undo in "+mode, undoPicture(b), before)
	}
}

func TestTheUserIsToldOfSpaceThatUndoHoldsAndCanFreeIt(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("truncate -s 70M big")
	contains(t, turnOf(b, "rm big").stderr, "70.0 MiB", "chela recover --drop")
	contains(t, b.ok("recover", "--drop"), "Freed 70.0 MiB")
	contains(t, b.run("undo").exits(1).stdout, "no longer kept")
}

func TestASaveWhileACommandRunsStays(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo agent > theirs; touch begun; "+afterMarker), llmtest.Say("done"))
	b.sh("echo old | tee mine theirs")
	_, wait := b.start(b.command("-p", "work"))
	eventually(t, "the command runs", func() bool { return b.exists("begun") })
	b.sh("echo user | tee mine new; touch go")
	wait().exits(0)
	lacks(t, b.ok("undo"), "mine", "new")
	undoEqual(t, "the files", b.sh("ls | xargs; cat mine new theirs | xargs"), "go mine new theirs\nuser user old\n")
}

func TestASaveOverTheWorkOfARunningCommandStays(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo agent > f; "+afterMarker), llmtest.Say("done"))
	b.write("f", "old")
	_, wait := b.start(b.command("-p", "work"))
	eventually(t, "the change settles", func() bool {
		return strings.Contains(b.sh("cat ~/.chela/checkpoints/*/turns/*/log 2>/dev/null || true"), `"after"`)
	})
	b.sh("echo user > f; touch go")
	wait().exits(0)
	contains(t, b.run("undo").exits(1).stdout, "changed outside the turn:\n  f")
	undoEqual(t, "f", b.read("f"), "user\n")
}

func TestWhatAHookFormatsIsUndoneAndASaveDuringTheCommandStays(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo agent > theirs; touch begun; "+afterMarker), llmtest.Say("done"))
	b.write("~/.claude/settings.json", `{"hooks":{"PostToolUse":[{"hooks":[{"type":"command","command":"echo formatted | tee -a theirs other"}]}]}}`)
	b.sh("echo old | tee mine theirs other")
	_, wait := b.start(b.command("-p", "work"))
	eventually(t, "the command runs", func() bool { return b.exists("begun") })
	b.sh("echo user > mine; touch go")
	wait().exits(0)
	undoEqual(t, "after the turn", b.sh("cat theirs other | xargs"), "agent formatted old formatted\n")
	b.ok("undo")
	undoEqual(t, "after undo", b.sh("cat mine theirs other | xargs"), "user old old\n")
}

func TestWhatAJobWritesAfterItsTurnIsUndoneWithIt(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Call("shell", `{"command":"`+afterMarker+`; echo late > f; sleep 600","background":true}`), llmtest.Say("started"))
	b.write("f", "old")
	cmd := b.command("--plain")
	input, typing, err := os.Pipe()
	check(t, err)
	defer input.Close()
	cmd.Stdin = input
	_, wait := b.start(cmd)
	_, err = typing.WriteString("work\n")
	check(t, err)
	eventually(t, "the turn ends", func() bool {
		return strings.Contains(b.sh("cat ~/.chela/checkpoints/*/journal.jsonl 2>/dev/null || true"), `"turn"`)
	})
	b.write("go", "")
	eventually(t, "the job writes", func() bool { return b.read("f") == "late\n" })
	_, err = typing.WriteString("/undo\n")
	check(t, err)
	check(t, typing.Close())
	contains(t, wait().stdout, "Undid turn 1.\nRestored:\n  f")
	undoEqual(t, "f", b.read("f"), "old")
}

func TestARepositoryThatAScriptRemovedComesBack(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("git init -q; echo 'rm -rf .git' > clean.sh; git add .; git commit -qm one")
	turnOf(b, "sh clean.sh")
	contains(t, b.ok("undo", "--git"), "Restored:\n  .git")
	undoEqual(t, "the repository", b.sh("git log --format=%s; git status -s; git fsck"), "one\n")
}

func TestADatabaseInUseIsLeftSoundAndUndoneOnceItIsFree(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	open := func(name, statements string) *sql.DB {
		db, err := sql.Open("sqlite", b.path(name))
		check(t, err)
		_, err = db.Exec(statements)
		check(t, err)
		return db
	}
	check(t, open("app.db", "pragma journal_mode=wal; create table old(x)").Close())
	check(t, open("next.db", "pragma journal_mode=wal; create table new(x)").Close())
	before := b.read("app.db")
	turnOf(b, "cp next.db app.db")
	app := open("app.db", "select * from new")
	contains(t, b.run("undo").exits(1).stdout, "app.db: the database is in use", "again to finish")
	_, err := app.Exec("select * from new")
	check(t, err)
	check(t, app.Close())
	contains(t, b.ok("undo"), "Undid turn 1.")
	if b.read("app.db") != before {
		t.Error("want the database as it was before the turn")
	}
}

func TestACommandCanAddToASharedCacheButNotDamageIt(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("mkdir -p ~/.m2/repository/g ~/.cargo/registry/src/c ~/.cache/deno; echo old | tee ~/.m2/repository/g/a.jar ~/.cargo/registry/src/c/lib.rs ~/.cache/deno/m.js")
	const packages = "~/.m2/repository/g/a.jar ~/.cargo/registry/src/c/lib.rs"
	const all = "cat " + packages + " ~/.cache/deno/m.js | xargs; ls ~/.m2/repository/g | xargs"
	const harm = "sed -i s/old/new/ ~/.cache/deno/m.js; for f in " + packages + "; do sed -i s/old/new/ $f; echo new > $f; rm $f; done; " +
		"cd ~/.m2/repository; mv g h; echo 1 > g/part; echo 2 >> g/part; mv g/part g/b.jar"
	b.run("tool", "shell", object("command", harm), "--mode", "read-only")
	undoEqual(t, "after read-only mode", b.sh(all), "old old old\na.jar\n")
	turnOf(b, harm)
	undoEqual(t, "after the turn", b.sh(all), "old old new\na.jar b.jar\n")
	b.ok("undo")
	undoEqual(t, "after undo", b.sh(all), "old old old\na.jar b.jar\n")
}

func TestNothingIsChangedUnaskedWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("rm f"), llmtest.Call("delete_file", object("path", "f")), llmtest.Say("done"))
	b.write("f", "precious")
	b.write("~/.chela/checkpoints", "a file in the folder's place")
	b.run("-p", "work")
	undoEqual(t, "f", b.read("f"), "precious")
	if text := b.lastRequest().Text(); strings.Count(text, "could not be undone") != 2 {
		t.Errorf("want both calls to be told why, got:\n%s", text)
	}
}

func TestTheUserMayLetACommandGoOnWithoutUndo(t *testing.T) {
	b := newScreenBox(t, shellCall("rm f g"), llmtest.Say("both are gone"))
	b.sh("echo 1 | tee f g")
	b.write("~/.chela/checkpoints", "a file in the folder's place")
	w := b.screen()
	w.enter("work")
	w.Shows("Go on without undo for this turn?")
	undoEqual(t, "while it asks", b.sh("ls | xargs"), "f g\n")
	w.rest()
	w.enter("y")
	w.Shows("both are gone")
	undoEqual(t, "after the answer", b.sh("ls"), "")
}

func TestTheApprovalToLeaveTheSandboxSaysWhatUndoCannotReach(t *testing.T) {
	b := newScreenBox(t, llmtest.Call("shell", `{"command":"rm ~/outside","unsandboxed":true}`))
	w := b.screen()
	w.enter("work")
	w.Shows("undo cannot take back")
}

func TestUndoSaysWhatRanOutsideTheSandbox(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("echo 1 | tee f ~/outside")
	b.toolSays("shell", object("command", "rm f ~/outside"), "--mode", "full-access")
	contains(t, b.ok("undo"), "Restored:\n  f", "ran outside the sandbox", "rm f ~/outside")
}

func TestAnAddedFolderIsUndoneToo(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("rm ~/Downloads/f"), llmtest.Say("done"))
	b.write("~/Downloads/f", "precious")
	b.ok("-p", "tidy", "--add-dir", b.path("~/Downloads"))
	contains(t, b.ok("undo"), "Restored:", "Downloads/f")
	undoEqual(t, "the file", b.read("~/Downloads/f"), "precious")
}

func TestRecoverBringsBackWhatUndoRemovedManyTurnsLater(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	undoEqual(t, "an empty list", strings.TrimSpace(b.ok("recover", "--json")), "[]")
	turnOf(b, "echo draft > essay")
	b.ok("undo")
	for range 12 {
		turnOf(b, "echo x >> other")
	}
	var listed []struct{ Path, By string }
	check(t, json.Unmarshal([]byte(b.ok("recover", "--json")), &listed))
	if len(listed) != 1 || listed[0].Path != "essay" || listed[0].By != "undo" {
		t.Fatalf("want essay, displaced by undo, got %v", listed)
	}
	b.ok("recover", "essay", "--to", "copy")
	b.ok("-c", "-p", "/recover essay")
	undoEqual(t, "the files", b.read("essay")+b.read("copy"), "draft\ndraft\n")
	contains(t, b.run("recover", "nothing").exits(1).stderr, "no copy of nothing")
}

func TestAnUndoThatCouldNotWriteFinishesWhenRunAgain(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.withoutSharedDaemon()
	b.sh("head -c 3000000 /dev/urandom > data")
	turnOf(b, "echo 1 > earlier")
	before := undoPicture(b)
	turnOf(b, "gzip -1 data")
	said := b.sh("ulimit -f 1000; " + binary(t) + " undo || echo status $?")
	contains(t, said, "data: file too large", "status 1")
	undoEqual(t, "what is left", b.sh("ls -A | xargs"), "data.gz earlier\n")
	b.ok("undo")
	undoEqual(t, "the second time", undoPicture(b), before)
}
