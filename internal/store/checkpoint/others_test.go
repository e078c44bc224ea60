//go:build unix

package checkpoint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestWorkBetweenCallsSurvivesLaterCalls(t *testing.T) {
	for _, later := range []string{"sed -i.bak s/user/agent/ a b d/notes; rm *.bak d/*.bak", "chmod -R g+w .", "rm -r a b d"} {
		for _, crash := range []bool{false, true} {
			s := newSite(t, "echo 1 | tee a b c")
			turn := s.begin()
			s.call(turn, "echo 2 | tee a c")
			s.sh("mkdir d; echo user | tee -a a b d/notes")
			s.edit(turn, "echo 3 >> a", "a")
			s.call(turn, later)
			if crash {
				s.kill()
			} else {
				s.end(turn)
			}
			s.says(s.undo(), "only as far as a change made outside the turn:\n  a\n")
			s.equal(s.sh("cat a b c d/notes | xargs"), "2 user 1 user 1 user")
		}
	}
}

func TestASaveDuringAnUnsupervisedCommandIsNamedAndCanBeRecovered(t *testing.T) {
	s := newSite(t, "echo 1 > mine")
	s.turn("echo user > mine")
	s.says(s.undo(), "not certain who changed these. If you did, recover has your version:\n  mine")
	s.turn("true")
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("mine")})))
	s.equal(s.sh("cat mine"), "user")
}

func TestASaveByRenamingJustAfterACommandsWriteIsNamed(t *testing.T) {
	s := newSite(t, "echo 1 | tee mine theirs")
	turn := s.begin()
	recorder := s.NewRecorder()
	s.must(recorder.Write(s.abs("mine")))
	s.must(recorder.Write(s.abs("theirs")))
	s.sh("echo agent | tee mine theirs; echo user > saving; mv saving mine")
	recorder.Settle(nil)
	s.end(turn)
	s.equal(strings.Join(s.undo().Guessed, " "), "mine")
	s.clean(s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("mine")})))
	s.equal(s.sh("cat mine theirs"), "user\n1")
}

func TestWhatChangesBesideAnUnsupervisedJobIsLeftAndNamed(t *testing.T) {
	s := newSite(t, "echo 1 > f")
	s.JobsRun = func() bool { return true }
	s.turn("true")
	s.sh("echo job or user > f")
	s.says(s.undo(), "Kept, because it is not certain who changed them", "  f")
	s.checked(s.Recover(s.ctx, Recovery{Path: s.abs("f"), To: s.abs("earlier")}))
	s.equal(s.sh("cat f earlier"), "job or user\n1")
}

func TestGitWorkBetweenCallsIsTheUsers(t *testing.T) {
	const facts = "git symbolic-ref --short HEAD; git log -1 --format=%s; git diff --cached --name-only"
	for _, c := range []struct{ turn, user, want string }{
		{"git branch -qD side", "git checkout -qb mine", "mine\ntwo\nh"},
		{"git branch -qD side; git checkout -qb feat; git commit -qam agent", "git commit -q --allow-empty -m user", "feat\nuser"},
		{"git branch -qD side; git commit -qam agent", "touch -t 202001010000 f; git status", "main\ntwo\nh"},
	} {
		s := newSite(t, project)
		turn := s.begin()
		s.call(turn, c.turn)
		s.sh(c.user)
		s.call(turn, "true")
		s.end(turn)
		s.undo()
		s.undoGit()
		s.equal(s.sh(facts+"; git show side:g"), c.want+"\nside")
	}
}

func TestHeadAndIndexMoveTogetherOrNotAtAll(t *testing.T) {
	const facts = "git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage"
	for _, c := range []struct{ turn, user string }{
		{"git checkout -qb feat; git commit -qam agent", "echo u > u; git add u; git commit -qm user"},
		{"git checkout -qb feat; git commit -qam agent", "git commit -q --allow-empty -m user"},
		{"git checkout -qb feat; git commit -qam agent", "echo u > u; git add u"},
		{"git checkout -qb feat; git commit -qam agent", "git branch -f main side"},
		{"git commit -qam agent", "git checkout -qb mine; git commit -q --allow-empty -m user"},
		{"git commit -qam agent", "git checkout -qb mine"},
	} {
		s := newSite(t, project)
		s.turn(c.turn)
		want := s.sh(c.user + "; " + facts)
		s.undo()
		s.undoGit()
		s.equal(s.sh(facts), want)
	}
}

func TestGitStatusDoesNotPinAMovedRepository(t *testing.T) {
	s := newSite(t, "git init -q lib; cd lib; echo x > f; git add f; git commit -qm x")
	s.turn("mv lib lib2")
	for _, step := range []struct {
		from, to string
		take     func() *Report
	}{{"lib2", "lib", s.undo}, {"lib", "lib2", s.redo}, {"lib2", "lib", s.undo}} {
		s.must(os.Chtimes(filepath.Join(s.places.Workspace, step.from, "f"), time.Time{}, time.Now().Add(-time.Hour)))
		s.sh("git -C " + step.from + " status")
		s.clean(step.take())
		s.equal(s.sh("ls; git -C "+step.to+" status -s"), step.to)
	}
}
