//go:build unix

package committed

import (
	"os"
	"os/exec"
	"testing"

	"chela/internal/safety/secret"
	"chela/internal/system/config"
)

const (
	value  = "q7Lm2Xv9Kd4Rt8Zp1Wn6"
	commit = "; git add -A; git commit -qm more"
	// oldEnv leaves the value in history alone.
	oldEnv = "echo MAILER=" + value + " >.env" + commit + "; git rm -q .env" + commit
)

// newRepository returns a learner, its folder, and a way to run commands there.
func newRepository(t *testing.T) (l *Learner, dir string, run func(script string)) {
	dir = t.TempDir()
	env := config.Env{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.invalid"}
	run = func(script string) {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		cmd.Env = env
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	run("git init -qb main; echo one >README" + commit)
	return &Learner{Env: env, Masker: secret.NewMasker(nil)}, dir, run
}

func TestOldValuesAreLearntBeforeGitCanPrintThem(t *testing.T) {
	for name, c := range map[string]struct {
		setUp, command string
		learnt         bool
	}{
		"one version":          {oldEnv, "git show HEAD~:.env", true},
		"after a missing one":  {oldEnv, "git show 1234:.env HEAD~:.env", true},
		"a filtered log":       {oldEnv, "git --no-pager log -p | grep MAILER", true},
		"a filtered diff":      {oldEnv, "git diff HEAD~ | tail -1", true},
		"a whole diff":         {oldEnv, "git diff HEAD~ | head -50", false},
		"a search":             {oldEnv, "git grep MAILER $(git rev-list --all)", true},
		"from a subfolder":     {oldEnv + "; mkdir d", "cd d && git blame HEAD~ -- ../.env", true},
		"a key in a folder":    {"mkdir 'c d'; echo " + value + " >'c d/master.key'" + commit + "; git rm -qr 'c d'" + commit, "git show HEAD~", true},
		"a deleted branch":     {"git switch -qc side; " + oldEnv + "; git switch -q main; git branch -qD side", "git log -g -p", true},
		"a stash":              {"echo A=1 >.env" + commit + "; echo A=" + value + " >.env; git stash -q", "git stash show -p", true},
		"only in the index":    {"echo A=" + value + " >.env; git add .env; rm .env", "git show :.env", true},
		"a log without a diff": {oldEnv, "git log --oneline; git status", false},
		"a summary":            {oldEnv, "git show --stat HEAD~; git diff --name-only HEAD~ | sort; git stash -u", false},
		"a summary and a diff": {oldEnv, "git show --stat -p | tail", true},
		"a search of the tree": {oldEnv, "git grep -n MAILER README; git grep MAILER -- '*.go'", false},
		"a pattern in a flag":  {oldEnv, "git grep -eMAILER HEAD~", true},
		"another file's past":  {oldEnv, "git blame README; git show HEAD~:README", false},
		"a commit by message":  {oldEnv, "git show :/more | tail", true},
		"an ordinary file":     {"echo MAILER=" + value + " >Makefile" + commit, "git show", false},
	} {
		t.Run(name, func(t *testing.T) {
			l, dir, run := newRepository(t)
			run(c.setUp)
			l.Learn(t.Context(), c.command, dir)
			if learnt := l.Masker.Mask(value) != value; learnt != c.learnt {
				t.Errorf("learnt is %t, want %t", learnt, c.learnt)
			}
		})
	}
}

func TestCommitsThatArriveLaterAreSearchedToo(t *testing.T) {
	l, dir, run := newRepository(t)
	l.Learn(t.Context(), "git show", dir)
	run(oldEnv)
	l.Learn(t.Context(), "git show", dir)
	if l.Masker.Mask(value) == value {
		t.Error("want the value of the later commit masked")
	}
}
