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

// An effort is how far a search goes. Most histories end within the least.
type effort int

const (
	// glance comes before any program, since any may run git.
	glance effort = iota
	// skim comes before a git command that prints old files.
	skim
	// whole has no limit, and can take minutes.
	whole
)

// A Learner reads each commit once. It is safe for concurrent use.
type Learner struct {
	env      config.Env
	userHome string
	masker   *secret.Masker
	patience [whole]time.Duration

	// treesRead has the ids of the revisions whose files have all been read.
	treesRead sync.Map

	mu sync.Mutex
	// searched are by git folder.
	searched map[string]starts
}

// starts are, for each effort, the commits from which a history has been searched with it.
type starts [whole + 1][]string

// NewLearner returns a Learner that teaches masker.
func NewLearner(env config.Env, userHome string, masker *secret.Masker) *Learner {
	patience := [whole]time.Duration{glance: 250 * time.Millisecond, skim: 2 * time.Second}
	return &Learner{env: env, userHome: userHome, masker: masker, patience: patience, searched: map[string]starts{}}
}

// Learn teaches the masker what a command line could print from git's history, and tells progress why that takes time.
func (l *Learner) Learn(ctx context.Context, command, dir string, progress func(text string)) {
	line := unfold.Parse(ctx, command, dir, l.userHome, l.env)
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
			if printsOldFiles(part, filtered) {
				l.learnFor(ctx, dir, part, filtered, progress)
			}
		}
	}
	if slices.ContainsFunc(line.Parts, mayRunGit) {
		l.Glance(ctx, dir)
	}
}

// Glance reads all of a short history, and the newest part of a long one.
func (l *Learner) Glance(ctx context.Context, dir string) { l.search(ctx, dir, glance) }

// learnFor reads all of a short history, and of a long one what a git command needs.
func (l *Learner) learnFor(ctx context.Context, dir string, part *script.Part, filtered bool, progress func(text string)) {
	if l.search(ctx, dir, glance) {
		return
	}
	progress("Searching git's history for secrets to mask")
	defer progress("")
	if printsHeaders(part, filtered) || l.readNamed(ctx, dir, part) {
		l.search(ctx, dir, skim)
		return
	}
	l.search(ctx, dir, whole)
}

// readNamed reads what a command selects, and reports whether it can print nothing else.
func (l *Learner) readNamed(ctx context.Context, dir string, part *script.Part) bool {
	if selection, known := loggedCommits(part); known {
		return l.readCommits(ctx, dir, append([]string{"--full-diff"}, selection...), nil) == nil
	}
	revisions, known := namedRevisions(part)
	return known && l.readRevisions(ctx, dir, revisions)
}

// search reads the commits that are new to it, the newest first. It reports whether the whole history has now been read.
func (l *Learner) search(ctx context.Context, dir string, e effort) bool {
	gitDir, tips := l.tips(ctx, dir)
	l.mu.Lock()
	from := l.searched[gitDir]
	l.mu.Unlock()
	if slices.Equal(tips, from[whole]) {
		return true
	}
	if slices.Equal(tips, from[e]) {
		return false
	}
	limited := ctx
	if e != whole {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, l.patience[e])
		defer cancel()
	}
	err := l.readCommits(limited, dir, []string{"--all", "--reflog"}, slices.Concat(from[whole], from[e]))
	leftNoGap := e == whole || from[e] == nil
	switch {
	case ctx.Err() != nil, err != nil && e == whole:
		return false
	case err == nil && leftNoGap:
		from = starts{whole: tips}
	default:
		from[e] = tips
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.searched[gitDir] = from
	return slices.Equal(tips, from[whole])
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
