//go:build unix

package committed

import (
	"os"
	"os/exec"
	"testing"
	"time"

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
	l = NewLearner(env, dir, secret.NewMasker(nil))
	l.patience = [whole]time.Duration{time.Hour, time.Hour} // so that a busy machine changes nothing
	return l, dir, run
}

func TestOldValuesAreLearntBeforeGitCanPrintThem(t *testing.T) {
	for name, c := range map[string]struct {
		setUp, command string
		learnt         bool
	}{
		"one version":                  {oldEnv, "git show HEAD~:.env", true},
		"after a missing one":          {oldEnv, "git show 1234:.env HEAD~:.env", true},
		"a filtered log":               {oldEnv, "git --no-pager log -p | grep MAILER", true},
		"a filtered diff":              {oldEnv, "git diff HEAD~ | tail -1", true},
		"a whole diff":                 {oldEnv, "git diff HEAD~ | head -50", false},
		"a search":                     {oldEnv, "git grep MAILER $(git rev-list --all)", true},
		"from a subfolder":             {oldEnv + "; mkdir d", "cd d && git blame HEAD~ -- ../.env", true},
		"a key in a folder":            {"mkdir 'c d'; echo " + value + " >'c d/master.key'" + commit + "; git rm -qr 'c d'" + commit, "git show HEAD~", true},
		"a deleted branch":             {"git switch -qc side; " + oldEnv + "; git switch -q main; git branch -qD side", "git log -g -p", true},
		"a stash":                      {"echo A=1 >.env" + commit + "; echo A=" + value + " >.env; git stash -q", "git stash show -p", true},
		"only in the index":            {"echo A=" + value + " >.env; git add .env; rm .env", "git show :.env", true},
		"a log without a diff":         {oldEnv, "git log --oneline; git status", false},
		"a summary":                    {oldEnv, "git show --stat HEAD~; git diff --name-only HEAD~ | sort; git stash -u", false},
		"a summary and a diff":         {oldEnv, "git show --stat -p | tail", true},
		"a search of the tree":         {oldEnv, "git grep -n MAILER README; git grep MAILER -- '*.go'", false},
		"a pattern in a flag":          {oldEnv, "git grep -eMAILER HEAD~", true},
		"another file's past":          {oldEnv, "git blame README; git show HEAD~:README", false},
		"a commit by message":          {oldEnv, "git show :/more | tail", true},
		"a patch in a file":            {oldEnv, "git diff HEAD~ >patch", true},
		"an alias":                     {oldEnv + "; git config alias.past 'log -p'", "git past | tail", true},
		"an alias that names the file": {oldEnv + "; git config alias.past 'show HEAD~:.env'", "git past", true},
		"an alias that prints no file": {oldEnv + "; git config alias.st status", "git st | tail", false},
		"a verb that is none":          {oldEnv, "git remote -v | sort", false},
		"a branch with no commit":      {oldEnv + "; git switch -q --orphan fresh", "git log -p main", true},
		"a shell script":               {oldEnv + "; echo 'git log -p | tail' >past.sh", "bash -o pipefail past.sh", true},
		"a make target":                {oldEnv + `; printf 'past:\n\tgit log -p\n' >Makefile`, "make past", true},
		"a Python program":             {oldEnv + `; echo 'run(["git", "show", rev])' >past.py`, "python3 past.py", true},
		"a program's version":          {oldEnv + `; echo 'run(["git", "log", "-1"])' >setup.py`, "python3 setup.py", false},
		"an ordinary file":             {"echo MAILER=" + value + " >Makefile" + commit, "git show", false},
	} {
		t.Run(name, func(t *testing.T) {
			l, dir, run := newRepository(t)
			run(c.setUp)
			l.patience[glance] = 0 // as in a long history, where only the command's words can tell
			l.Learn(t.Context(), c.command, dir, func(string) {})
			if learnt := l.masker.Mask(value) != value; learnt != c.learnt {
				t.Errorf("learnt is %t, want %t", learnt, c.learnt)
			}
		})
	}
}

func TestCommitsThatArriveLaterAreSearchedToo(t *testing.T) {
	l, dir, run := newRepository(t)
	l.Learn(t.Context(), "git show", dir, func(string) {})
	run(oldEnv)
	l.Learn(t.Context(), "git show", dir, func(string) {})
	if l.masker.Mask(value) == value {
		t.Error("want the value of the later commit masked")
	}
}

func TestAShortHistoryIsReadBeforeAnyProgram(t *testing.T) {
	for command, want := range map[string]bool{
		"./compiled": true,
		"git restore -s HEAD~ .env; cat .env; rm .env": true,
		"ls | wc -l; cat README":                       false,
	} {
		l, dir, run := newRepository(t)
		run(oldEnv)
		l.Learn(t.Context(), command, dir, func(string) {})
		if learnt := l.masker.Mask(value) != value; learnt != want {
			t.Errorf("%s: learnt is %t, want %t", command, learnt, want)
		}
	}
}

func TestAHistoryTooLongToSkimLetsNoValueThrough(t *testing.T) {
	// The side branch has a value that only a search of everything finds.
	const other = "z3Hn8Bq1Tc6Wy4Rk9Ld2"
	const side = "; git switch -qc side; echo KEY=" + other + " >.env" + commit + "; git switch -q main"
	for name, c := range map[string]struct {
		command             string
		learnt, searchesAll bool
	}{
		"a filtered log":           {"git log -p | grep MAILER", true, false},
		"a log's newest commit":    {"git log -p -n 1 | tail", false, false},
		"a log of one file":        {"git log -p -1 -- .env | tail", true, false},
		"a log of a path alone":    {"git log -p README | tail", false, false},
		"a log of a deleted path":  {"git log -p .env | tail", true, true},
		"a log of a folder":        {"git log -p . | tail", true, false},
		"a log of all branches":    {"git log -p --all | tail", true, true},
		"a log with a graph":       {"git log -p --graph", true, false},
		"a log into a file":        {"git log -p --output=patch", true, true},
		"a log in a variable":      {`x=$(git log -p); echo "${x##*@@}"`, true, false},
		"a computed revision":      {"git grep MAILER $(git rev-list --all)", true, true},
		"a range of commits":       {"git show HEAD~3..HEAD | tail", true, true},
		"content by its hash":      {"git cat-file -p BLOB", true, true},
		"a search of one revision": {"git grep MAILER HEAD~2 -- .", true, false},
		"the commit that removes":  {"git show HEAD~ | tail", true, false},
		"a diff of a range":        {"git diff HEAD~2...HEAD | tail", true, false},
		"a diff of new commits":    {"git diff README | tail", false, false},
		"patches with headers":     {"git log -p", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			l, dir, run := newRepository(t)
			run(oldEnv + "; echo two >README" + commit + "; git tag BLOB HEAD~2:.env" + side)
			l.patience = [whole]time.Duration{}
			l.Learn(t.Context(), "git log -p", dir, func(string) {}) // a search that gave up must not count as done
			l.Learn(t.Context(), c.command, dir, func(string) {})
			if learnt := l.masker.Mask(value) != value; learnt != c.learnt {
				t.Errorf("learnt is %t, want %t", learnt, c.learnt)
			}
			if searchedAll := l.masker.Mask(other) != other; searchedAll != c.searchesAll {
				t.Errorf("whether all was searched is %t, want %t", searchedAll, c.searchesAll)
			}
		})
	}
}
