// Package committed learns the secrets in old versions of a repository's files.
// No file holds those values any more, and git can print them without the name of their file.
package committed

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/safety/policy/script"
	"chela/internal/safety/secret"
	"chela/internal/safety/unfold"
	"chela/internal/system/config"
	"chela/internal/system/git"
)

// patience is how long the newest commits are searched for any command. Most histories end sooner.
const patience = 2 * time.Second

// A Learner reads each commit once. It is safe for concurrent use.
type Learner struct {
	env      config.Env
	userHome string
	masker   *secret.Masker
	patience time.Duration

	// treesRead has the ids of the revisions whose files have all been read.
	treesRead sync.Map

	mu sync.Mutex
	// searches are by git folder.
	searches map[string]search
}

// A search holds the commits from which a history has been read: as far as the time allowed, and to its end.
type search struct{ skimmed, finished []string }

// NewLearner returns a Learner that teaches masker.
func NewLearner(env config.Env, userHome string, masker *secret.Masker) *Learner {
	return &Learner{env: env, userHome: userHome, masker: masker, patience: patience, searches: map[string]search{}}
}

// Learn teaches the masker what a command line could print from git's history. If that takes long, it tells progress why.
func (l *Learner) Learn(ctx context.Context, command, dir string, progress func(text string)) {
	line := unfold.Line(command, dir, l.userHome, l.env)
	filtered := losesHeaders(line)
	for _, part := range line.Parts {
		if part.Program() != "git" || len(part.Args()) == 0 {
			continue
		}
		for _, dir := range part.Dirs {
			if !filepath.IsAbs(dir) {
				continue
			}
			l.read(ctx, dir, slices.Values(namedVersions(part)))
			if printsOldFiles(part, filtered) || filtered && l.isAlias(ctx, dir, part.Args()[0].Text) {
				l.learnHistory(ctx, dir, part, filtered, progress)
			}
		}
	}
}

// isAlias picks a verb of the user's own making, which may print anything.
func (l *Learner) isAlias(ctx context.Context, dir, verb string) bool {
	if slices.Contains([]string{"add", "branch", "commit", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status", "tag"}, verb) {
		return false
	}
	return git.Command(ctx, l.env, dir, "config", "--get", "alias."+verb).Run() == nil
}

// learnHistory reads all of a short history. Of a long one, which can take minutes, it reads what the command needs.
func (l *Learner) learnHistory(ctx context.Context, dir string, part *script.Part, filtered bool, progress func(text string)) {
	gitDir, tips := l.tips(ctx, dir)
	if len(tips) == 0 || l.skim(ctx, dir, gitDir, tips) || printsHeaders(part, filtered) {
		return
	}
	if revisions, complete := namedRevisions(part); complete && l.readRevisions(ctx, dir, revisions) {
		return
	}
	progress("Searching all of git's history for secrets to mask")
	defer progress("")
	l.readCommits(ctx, dir, l.searchOf(gitDir).finished)
	if ctx.Err() == nil {
		l.setSearch(gitDir, search{skimmed: tips, finished: tips})
	}
}

// skim reads the new commits, the newest first, for as long as patience lasts. It reports whether all are now read.
func (l *Learner) skim(ctx context.Context, dir, gitDir string, tips []string) bool {
	earlier := l.searchOf(gitDir)
	if slices.Equal(tips, earlier.skimmed) {
		return slices.Equal(tips, earlier.finished)
	}
	limited, cancel := context.WithTimeout(ctx, l.patience)
	defer cancel()
	l.readCommits(limited, dir, earlier.skimmed)
	if ctx.Err() != nil {
		return false
	}
	now := search{skimmed: tips, finished: earlier.finished}
	finished := limited.Err() == nil && slices.Equal(earlier.skimmed, earlier.finished)
	if finished {
		now.finished = tips
	}
	l.setSearch(gitDir, now)
	return finished
}

func (l *Learner) searchOf(gitDir string) search {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.searches[gitDir]
}

func (l *Learner) setSearch(gitDir string, s search) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.searches[gitDir] = s
}

// tips are the commits that refs point at. There are none outside a repository, or before its first commit.
func (l *Learner) tips(ctx context.Context, dir string) (gitDir string, tips []string) {
	listing, _ := git.Output(git.Command(ctx, l.env, dir, "rev-parse", "--absolute-git-dir", "--all", "--revs-only", "HEAD"))
	gitDir, lines, _ := strings.Cut(listing, "\n")
	return gitDir, strings.Fields(lines)
}

// namedVersions are the arguments such as HEAD~3:.env.
func namedVersions(part *script.Part) (versions []version) {
	for _, arg := range part.Args() {
		_, path, found := strings.Cut(arg.Text, ":")
		if found && arg.Known() && !strings.Contains(arg.Text, "\n") && secret.IsFile(path) {
			versions = append(versions, version{object: arg.Text, path: path})
		}
	}
	return versions
}
