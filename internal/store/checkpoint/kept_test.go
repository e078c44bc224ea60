//go:build unix

package checkpoint

import (
	"strings"
	"testing"
)

func TestTheLimitsAreThoseOfTheManual(t *testing.T) {
	want := limits{small: 1 << 20, spare: 8 << 20, snapshot: 1 << 30, entries: 500_000, workspace: 3 << 30, total: 6 << 30, alwaysKept: 10}
	if got := newSite(t, "").limits; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestALargeFileIsLinkedWhenDeletedAndNotCopiedWhenMoved(t *testing.T) {
	for name, c := range map[string]struct {
		report          func(s *site, r *Recorder) error
		command, stored string
	}{
		"deleted":        {func(s *site, r *Recorder) error { return r.Remove(s.abs("f")) }, "rm f", "itself"},
		"not deleted":    {func(s *site, r *Recorder) error { return r.Remove(s.abs("f")) }, "true", "no link"},
		"written":        {func(s *site, r *Recorder) error { return r.Write(s.abs("f")) }, "echo >>f", "a copy"},
		"moved":          {func(s *site, r *Recorder) error { return r.Move(s.abs("f"), s.abs("g")) }, "mv f g", "nothing"},
		"given its mode": {func(s *site, r *Recorder) error { return r.Alter(s.abs("f")) }, "chmod 600 f", "nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "seq 200000 > f")
			before := s.picture()
			inode := strings.Fields(s.sh("ls -i f"))[0]
			turn := s.begin()
			recorder := s.NewRecorder()
			s.must(c.report(s, recorder))
			s.sh(c.command)
			recorder.Settle(nil)
			s.end(turn)
			large := "find " + s.path("turns") + " -type f -size +1000k"
			got := "nothing"
			switch {
			case s.sh(large+" -inum "+inode) != "":
				got = "itself"
			case c.stored == "no link":
				got = "no link"
			case s.sh(large) != "":
				got = "a copy"
			}
			s.equal(got, c.stored)
			s.clean(s.undo())
			s.equal(s.picture(), before)
		})
	}
}

func TestEachTurnTakesBackItsShareOfAFileThatAJobHoldsOpen(t *testing.T) {
	s := newSite(t, "echo 0 > log")
	first := s.begin()
	job := s.NewRecorder()
	s.must(job.Write(s.abs("log")))
	s.sh("echo 1 >> log")
	job.Settle([]string{s.abs("log")})
	s.end(first)
	second := s.begin()
	s.edit(second, "echo > other", "other")
	s.sh("echo 2 >> log")
	job.Settle(nil)
	s.end(second)
	for _, want := range []string{"0\n1", "0"} {
		s.clean(s.undo())
		s.equal(s.sh("cat log"), want)
	}
}

func TestAClosedFileThatAKilledCallDestroyedIsNamed(t *testing.T) {
	s := newSite(t, "echo KEY=hunter2 > .env")
	_, err := s.begin().Protect(s.ctx, Call{Unsupervised: true})
	s.must(err)
	s.sh("rm .env")
	s.kill()
	s.says(s.undo(), "Not restored:\n  .env")
}

func TestTheStoreMayBeDeletedBetweenRuns(t *testing.T) {
	s := newSite(t, "echo 0 > f")
	s.turn("echo 1 > f")
	s.kill()
	s.sh("rm -r " + s.places.Home.Path("checkpoints"))
	s.turn("echo 2 > f")
	s.clean(s.undo())
	s.equal(s.sh("cat f"), "1")
}
