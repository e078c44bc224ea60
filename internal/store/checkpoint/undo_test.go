//go:build unix

package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestRandomChangesAreUndoneAndRedone(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "d", "d/a", "d/e", "d/e/a", "'odd \xff name'"})
	operation := rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{
			"echo %[3]d > %[1]s", "echo %[3]d > %[1]s", "echo %[3]d >> %[1]s", ": > %[1]s", "mkdir -p %[1]s", "mkdir -p %[1]s", "rm -rf %[1]s",
			"mv %[1]s %[2]s", "cp -R %[1]s %[2]s", "ln -sfn %[1]s %[2]s", "[ -h %[1]s ] || ln %[1]s %[2]s", "chmod 75%[3]d %[1]s", "chmod u-w %[1]s",
		}).Draw(t, "form")
		return fmt.Sprintf("("+form+") || true\n", name.Draw(t, "from"), name.Draw(t, "to"), rapid.IntRange(0, 3).Draw(t, "n"))
	})
	script := rapid.Map(rapid.SliceOfN(operation, 1, 7), func(s []string) string { return strings.Join(s, "") })
	rapid.Check(t, func(rt *rapid.T) {
		s := siteIn(rt, t.TempDir(), "mkdir -p d/e; echo a > a; echo e > d/e/a\n"+script.Draw(rt, "setup"))
		defer s.sh("chmod -R u+w .")
		pictures := []string{s.picture()}
		for _, script := range rapid.SliceOfN(script, 1, 2).Draw(rt, "turns") {
			s.turn(script)
			pictures = append(pictures, s.picture())
		}
		for i := len(pictures) - 2; i >= 0; i-- {
			s.clean(s.undo())
			s.equal(s.picture(), pictures[i])
		}
		for _, want := range pictures[1:] {
			s.clean(s.redo())
			s.equal(s.picture(), want)
		}
	})
}

func TestAFileThatSeveralTurnsChangedIsListedByItsEnd(t *testing.T) {
	s := newSite(t, "echo 0 > old")
	s.turn("rm old; echo 1 > new")
	s.turn("echo 22 | tee old new")
	step, err := s.Newest(s.ctx, "")
	s.must(err)
	step.Turns = []int{step.Turns[0] - 1, step.Turns[0]}
	report := s.take(step)
	s.equal(fmt.Sprint(report.Restored, report.Removed), "[old] [new]")
}

func TestUndoRestoresExactly(t *testing.T) {
	for name, c := range map[string]struct{ setup, turn string }{
		"same size and time":      {"echo a > f; touch -t 202001010000 f", "echo b > f; touch -t 202001010000 f"},
		"ignored and hidden":      {"git init -q; echo '*' > .gitignore; echo k > .env; mkdir dist; echo x > dist/x", "rm -r .env dist"},
		"a nested repository":     {"mkdir n; cd n; git init -q; echo x > f; git add f; git commit -qm x", "rm -rf n"},
		"a new repository":        {"", "git init -q n; cd n; echo x > f; git add f; git commit -qm x"},
		"a new hard link":         {"echo x > f", "ln f a; chmod 600 a"},
		"a hard link, broken":     {"echo x > f; ln f g", "cp f t; mv t g"},
		"equal files, joined":     {"echo x > f; echo x > g", "ln -f f g"},
		"a closed folder":         {"mkdir -p d/e; echo x > d/e/f; echo y > g", "chmod 000 d g"},
		"a read-only tree":        {"mkdir d; echo x > d/f; chmod 444 d/f; chmod 555 d", "chmod u+w d; rm -rf d"},
		"a large file, moved":     {"mkdir d; head -c 3000 /dev/zero > d/big; echo x > small", "mv d/big small; rmdir d"},
		"a rebuildable one, too":  {"mkdir -p app/node_modules; echo x > app/node_modules/x", "mv app web"},
		"a file over a megabyte":  {"seq 400000 > f", "seq 400001 > f; cp f g"},
		"a folder becomes a link": {"mkdir d other; echo x > d/f; echo x > other/f", "rm -r d; ln -s other d"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, c.setup)
			defer s.sh("chmod -R u+rwx .")
			if strings.Contains(name, "large") {
				s.limits.small = 2000
			}
			before := s.picture()
			s.turn(c.turn)
			after := s.picture()
			s.clean(s.undo())
			s.equal(s.picture(), before)
			s.clean(s.redo())
			s.equal(s.picture(), after)
		})
	}
}

func TestTheUsersLaterChangesAreKeptAndNamed(t *testing.T) {
	s := newSite(t, "echo 1 > edited; echo 1 > deleted; echo 1 > plain; echo 1 > other")
	s.turn("echo 2 > edited; rm deleted; echo 2 > plain; mkdir new; echo 2 > new/f")
	s.sh("echo 3 > edited; echo 3 > deleted; echo 3 > other; echo 3 > new/mine; echo 3 > untracked")
	s.says(s.undo(), "Undid turn 1.\nRestored:\n  plain\nRemoved:\n  new/f\nKept, because they were changed outside the turn:\n  deleted\n  edited\n  new/")
	s.equal(s.sh("cat edited deleted other new/mine untracked plain | tr -d '\n'"), "333331")
}

func TestWhereAnOriginalCannotReturnWhatTheTurnMadeStays(t *testing.T) {
	s := newSite(t, "seq 2000 > data")
	s.limits.snapshot = 5000
	s.turn("gzip data")
	report := s.undo()
	s.says(report, "Not restored:\n  data: no copy", "may hold what could not be restored:\n  data.gz")
	s.equal(s.sh("ls"), "data.gz")
	if !report.Failed() {
		t.Error("the report does not count as failed")
	}
}

func TestAnUnaskedCommandNeedsAWholeSnapshot(t *testing.T) {
	s := newSite(t, "seq 2000 > data")
	s.limits.snapshot = 5000
	if _, err := s.begin().Protect(s.ctx, Call{Unsupervised: true, Unasked: true}); err == nil || !strings.Contains(err.Error(), "no room for data") {
		t.Errorf("want a refusal that names the file, got %v", err)
	}
}

func TestAChangeThatCannotBeKeptIsAskedAboutOnceAndThenNamed(t *testing.T) {
	s := newSite(t, "echo 1 | tee a b")
	asked := 0
	s.Permit = func(error) error {
		asked++
		return nil
	}
	turn := s.begin()
	s.fault = func() error { return syscall.ENOSPC }
	s.edit(turn, "rm a", "a")
	s.edit(turn, "rm b", "b")
	s.fault = func() error { return nil }
	s.end(turn)
	if report := s.undo(); asked != 1 || !report.Failed() {
		t.Errorf("want one question and a failed undo, got %d and %+v", asked, report)
	}
}

func TestALargeFileThatWasOpenedAndNotChangedLeavesNoCopy(t *testing.T) {
	s := newSite(t, "seq 2000 > large")
	s.limits.small = 100
	s.turn("echo 1 > other", "large", "other")
	s.equal(s.sh("find "+s.path("turns")+" -type f -size +4k"), "")
}

func TestALargeFileComesBackWithoutRoomForACopy(t *testing.T) {
	s := newSite(t, "seq 2000 > large")
	s.limits.small = 100
	before := s.picture()
	s.turn("rm large", "large")
	s.fault = func() error {
		if info, err := os.Stat(s.abs(asideName(s.abs("large")))); err == nil && info.Size() == 0 {
			return syscall.ENOSPC
		}
		return nil
	}
	s.clean(s.undo())
	s.equal(s.picture()+s.sh("find . -type f -links +1"), before)
	s.clean(s.redo())
	s.clean(s.undo())
	s.equal(s.picture(), before)
}

func TestASecretIsCopiedOnlyWhenItIsLost(t *testing.T) {
	s := newSite(t, "echo KEY=hunter2 > .env; echo 1 > f")
	s.turn("echo 2 > f; echo KEY=hunter2 > d; mkdir e; rm d; cp .env e/.env")
	s.equal(s.sh("grep -rl hunter2 "+s.dir+" || true"), "")
	s.turn("rm .env")
	s.clean(s.undo())
	s.equal(s.sh("cat .env"), "KEY=hunter2")
}

func TestADatabaseGoesBackWithItsSidecarsOrNotAtAll(t *testing.T) {
	const database = "printf 'SQLite format 3\\0' > app.db; truncate -s 4096 app.db"
	const change = "printf x | dd of=app.db bs=1 seek=100 conv=notrunc"
	for name, c := range map[string]struct{ turn, user string }{
		"a newer log":    {change, "echo newer > app.db-wal"},
		"a changed log":  {change + "; echo agent > app.db-wal", "echo newer >> app.db-wal"},
		"a changed base": {"echo agent > app.db-wal", change},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, database)
			s.turn(c.turn)
			s.sh(c.user)
			want := s.picture()
			s.says(s.undo(), "app.db: the database has changed since")
			s.equal(s.picture(), want)
		})
	}
}

func TestADatabaseIsRecoveredWithItsOwnSidecarsOnly(t *testing.T) {
	s := newSite(t, "")
	s.turn("printf 'SQLite format 3\\0' > app.db; truncate -s 4096 app.db; echo its > app.db-wal; touch -t 202001010000 app.db-wal")
	s.undo()
	s.sh("printf 'SQLite format 3\\0' > app.db; truncate -s 8192 app.db; echo newer > app.db-journal")
	s.says(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("app.db-wal")})), "app.db has changed since")
	s.equal(s.sh("ls | xargs"), "app.db app.db-journal")
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("app.db"), To: s.abs("copy.db")})))
	s.equal(s.sh("cat copy.db-wal; rm copy.db*"), "its")
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("app.db")})))
	s.equal(s.sh("ls | xargs; cat app.db-wal"), "app.db app.db-wal\nits")
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("app.db")})))
	s.equal(s.sh("ls | xargs; cat app.db-journal"), "app.db app.db-journal\nnewer")
}

func TestRecoverKeepsWhatItDisplacesAndReachesOlderVersions(t *testing.T) {
	s := newSite(t, "echo 0 > f")
	s.turn("echo 1 > f; mkdir d; echo 1 > d/g", "f", "d/g")
	s.undo()
	s.turn("echo 2 > f", "f")
	s.undo()
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("f"), Number: 2})))
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("f"), To: s.abs("displaced")})))
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("d")})))
	s.equal(s.sh("cat f displaced d/g | xargs"), "1 0 1")
}

func TestTargetsAreCoveredWhereverTheyLie(t *testing.T) {
	s := newSite(t, "mkdir node_modules; echo 1 > node_modules/x; echo 1 > ../outside")
	before := s.picture()
	s.turn("echo 2 > node_modules/x; echo 2 > ../outside; mkdir -p ../new/deep; echo 2 > ../new/deep/f", "node_modules/x", "../outside", "../new/deep/f")
	s.clean(s.undo())
	s.equal(s.picture(), before)
	s.equal(s.sh("cat ../outside; ls .."), "1\nhome\noutside\nwork")
}

func TestUndoWritesThroughNoLink(t *testing.T) {
	s := newSite(t, "mkdir d ../elsewhere; echo 1 > d/f")
	s.turn("rm d/f")
	s.sh("rmdir d; ln -s ../elsewhere d")
	s.says(s.undo(), "Not restored:\n  d/f")
	s.equal(s.sh("ls ../elsewhere"), "")
}

func TestTwoConversationsAndTheirSubAgentsShareAStore(t *testing.T) {
	s := newSite(t, "")
	var all sync.WaitGroup
	for _, name := range []string{"a", "b"} {
		store := Open(s.places, s.env, Options{})
		turn := store.Begin(name, 1)
		all.Go(func() {
			var calls sync.WaitGroup
			for i := range 4 {
				calls.Go(func() {
					path := filepath.Join(filepath.Dir(s.places.Workspace), fmt.Sprint(name, i))
					done, err := turn.Protect(s.ctx, Call{Writes: []string{path}})
					if err := errors.Join(err, os.WriteFile(path, []byte(path), 0o600)); err != nil {
						t.Error(err)
						return
					}
					done()
				})
			}
			calls.Wait()
			if summary, err := turn.End(); len(summary.Changed) != 4 {
				t.Error(summary, err)
			}
		})
	}
	all.Wait()
	s.clean(s.take(Step{Session: "a", Turns: []int{1}, Files: true}))
	s.equal(s.sh("ls .. | xargs"), "b0 b1 b2 b3 home work")
}

func TestTheJournal(t *testing.T) {
	s := newSite(t, "echo 0 > f")
	if _, err := s.Newest(s.ctx, ""); !errors.Is(err, ErrNoUndo) {
		t.Fatal(err)
	}
	s.turn("echo 1 > f")
	s.turn("echo 2 > f")
	s.end(s.begin())
	s.sh(`printf '{"v":1,"op":"tu' >> ` + s.path("journal.jsonl"))
	s.says(s.undo(), "Undid turn 3. No file had to change.")

	s.clean(s.take(Step{Session: "s", Turns: []int{1, 2}, Files: true}))
	s.equal(s.sh("cat f"), "0")
	s.says(s.redo(), "Redid the file changes of turns 1 to 2")
	s.take(Step{Session: "s", Turns: []int{2}, Conversation: true})
	s.equal(s.sh("cat f"), "2")

	running := s.begin()
	s.edit(running, "echo 4 > f", "f")
	if _, err := s.Undo(s.ctx, Step{Session: "s", Turns: []int{4}, Files: true}, nil); err == nil {
		t.Error("a running turn was undone")
	}
	s.end(running)
	if _, err := s.Redo(s.ctx, "s", nil); !errors.Is(err, ErrNoRedo) {
		t.Errorf("a redo after a new turn: %v", err)
	}
	s.says(s.take(Step{Session: "fork", Turns: []int{1}, Files: true}), "no checkpoint")
}

func TestATurnWithoutChangesLeavesOnlyItsLine(t *testing.T) {
	s := newSite(t, "echo 0 > f")
	s.end(s.begin())
	s.Close()
	s.equal(s.sh("ls "+s.dir), "journal.jsonl")
}

func TestACallThatWasCutOffCanBeUndone(t *testing.T) {
	for _, c := range []struct {
		call     Call
		lastSign time.Duration
		want     string
	}{{Call{Unsupervised: true}, 0, "1"}, {Call{Unsupervised: true}, -time.Minute, "2"}, {Call{}, 0, "1"}, {Call{}, -time.Minute, "2"}} {
		s := newSite(t, "echo 1 > f; echo 1 > gone")
		if !c.call.Unsupervised {
			c.call.Writes = []string{s.abs("f"), s.abs("gone")}
		}
		turn := s.begin()
		_, err := turn.Protect(s.ctx, c.call)
		s.must(err)
		s.sh("echo 2 > f; rm gone")
		s.kill()
		for _, sign := range []string{s.path("open", turn.entry.ID+".tree"), turn.box.path("log")} {
			_ = os.Chtimes(sign, time.Time{}, time.Now().Add(c.lastSign)) // only one of them is there
		}
		s.undo()
		s.equal(s.sh("cat f gone"), c.want+"\n1")
	}
}
