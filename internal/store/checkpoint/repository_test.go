//go:build unix

package checkpoint

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

const project = `git init -q -b main; echo 1 > f; git add f; git commit -qm one; echo 2 > f; git commit -qam two
git checkout -qb side; echo side > g; git add g; git commit -qm side; git checkout -q main; git tag -am v1 v1
echo stashed > f; git stash -qm idea; echo dirty > f; echo staged > h; git add h`

func TestGitIsOfferedApart(t *testing.T) {
	const facts = "git symbolic-ref HEAD; git for-each-ref; git stash list --format='%H %gs'; git status -s; git config --local -l; git fsck --no-dangling; git show side:g stash:f"
	for turn, offer := range map[string]string{
		"git stash drop -q":      `stash "On main: idea" was dropped`,
		"git reset -q --hard @~": "branch main moved from",
		"git commit -qam three":  "branch main moved from",
		"git checkout -qf side":  "HEAD moved from main to side",
		"rm -rf .git":            ".git was removed",
		"rm -rf .git/objects .git/refs .git/HEAD .git/index .git/logs": ".git was removed",
		"rm -rf .git/objects": "files in .git were deleted",
		"git reset -q":        "what was staged has changed",
		"git config a.b c":    "the configuration was changed",
		"git tag -d v1":       "tag v1 was deleted",
		"git branch -qD side; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now": "branch side was deleted",
	} {
		t.Run(turn, func(t *testing.T) {
			s := newSite(t, project)
			before := s.sh(facts)
			s.turn(turn)
			const metadata = "find . -path './.git/*' -type f -exec cksum {} + | sort"
			left := s.sh(metadata)
			s.says(s.undo(), "run undo --git:\n  "+offer)
			s.equal(s.sh(metadata), left)
			s.equal(s.sh("cat f"), "dirty")
			s.sh("git status >/dev/null 2>&1 || true") // as an editor does
			s.clean(s.undoGit())
			s.equal(s.sh(facts), before)
			if _, err := s.UndoGit(s.ctx, ""); !errors.Is(err, ErrNoGit) {
				t.Errorf("a second time: %v", err)
			}
		})
	}
}

func TestAnOfferEndsWithTheUsersNextOwnCall(t *testing.T) {
	s := newSite(t, project)
	s.turn("git tag -d v1")
	s.undo()
	own := s.Begin("s", 0)
	s.call(own, "git branch -qD side")
	s.end(own)
	if _, err := s.UndoGit(s.ctx, ""); !errors.Is(err, ErrNothingUndone) {
		t.Errorf("want the call to be undone first, got %v", err)
	}
}

func TestSnapshotsLeaveGitAlone(t *testing.T) {
	s := newSite(t, project+"; git init -q nested")
	const stamps = "find . -path '*.git*' -exec ls -ldi {} + ; find . -newer ../mark"
	s.sh("touch ../mark")
	before := s.sh(stamps)
	s.turn("true")
	s.equal(s.sh(stamps), before)
}

func TestUndoDropsNoLaterCommit(t *testing.T) {
	s := newSite(t, project)
	s.turn("git commit -qam agent; git init -q new; echo x > new/f")
	s.sh("git commit -q --allow-empty -m user; git -C new commit -q --allow-empty -m user")
	s.says(s.undo(), "new/.git: the repository has changed since")
	s.says(s.undoGit(), "branch main: it has moved again")
	s.equal(s.sh("git log -1 --format=%s; git -C new log --format=%s"), "user\nuser")
}

func TestRedoRepeatsWhatWasUndoneInGit(t *testing.T) {
	s := newSite(t, project)
	s.turn("echo 3 > f; git commit -qam three")
	s.undo()
	s.undoGit()
	s.clean(s.redo())
	s.equal(s.sh("git log -1 --format=%s; git status -s"), "three")
}

func TestARepositoryAboveTheWorkspaceIsFollowed(t *testing.T) {
	s := newSite(t, "cd ..; "+project)
	s.places.Root = filepath.Dir(s.places.Workspace)
	s.turn("git branch -qD side")
	s.says(s.undo(), "branch side was deleted")
	s.clean(s.undoGit())
	s.equal(s.sh("git show side:g"), "side")
}

func TestAnEnvFileThatIsOpenIsNotCommittedEither(t *testing.T) {
	s := newSite(t, "true")
	s.AutoCommit = true
	s.places.Private = true
	s.Hidden = func(string) bool { return false }
	s.turn("echo k | tee .env .env.example")
	s.equal(s.sh("git ls-files"), ".env.example")
}

func TestOnlyThePrivateWorkspaceIsCommitted(t *testing.T) {
	s := newSite(t, "mkdir secrets; echo k > secrets/key; echo k > .env")
	s.AutoCommit = true
	s.turn("echo 0 > notes")
	s.equal(s.sh("ls -A"), ".env\nnotes\nsecrets")

	s.places.Private = true
	s.turn("echo 1 > notes; echo 2 >> secrets/key")
	s.turn("mkdir d; echo 2 > d/a; rm notes; git init -q nested")
	s.turn("echo 3 >> .env")
	s.undo()
	s.clean(s.undo())
	s.equal(s.sh("git log --format=%s --name-status"), strings.Join([]string{
		"Undo the change to notes and 2 more\n\nD\td/a\nA\tnotes", "Change d/a and 1 more\n\nA\td/a\nD\tnotes", "Change notes\n\nA\tnotes",
	}, "\n"))

	s.sh("rm -rf .git; git init -q ../project; echo 'gitdir: ../project/.git' > .git")
	turn := s.begin()
	s.call(turn, "echo 4 > notes")
	if _, err := turn.End(); err == nil || s.sh("git -C ../project for-each-ref") != "" {
		t.Errorf("another repository was committed to: %v", err)
	}
}
