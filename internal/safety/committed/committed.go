// Package committed learns the secrets in old versions of a repository's files.
// No file holds those values any more, and git can print them without the name of their file.
package committed

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"chela/internal/safety/policy/script"
	"chela/internal/safety/secret"
	"chela/internal/system/config"
	"chela/internal/system/git"
)

// patience is how long a command waits for each of the two steps: finding the old versions, and reading them.
const patience = 2 * time.Second

// A Learner reads each commit once. It is safe for concurrent use.
type Learner struct {
	Env      config.Env
	UserHome string
	Masker   *secret.Masker

	mu sync.Mutex
	// searched are, by git folder, the commits at which the last search began.
	searched map[string][]string
}

// A version is one secret file in one commit.
type version struct {
	// object is any name that git has for its content.
	object, path string
}

// Learn teaches the masker what a command line could print from git's history.
func (l *Learner) Learn(ctx context.Context, command, dir string) {
	if !strings.Contains(command, "git") {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	parts := script.ParseAssumingCd(command, dir, l.UserHome, l.Env).Parts
	filtered := slices.ContainsFunc(parts, isFilter)
	for _, part := range parts {
		if part.Program() != "git" || len(part.Args()) == 0 {
			continue
		}
		for _, dir := range part.Dirs {
			if !filepath.IsAbs(dir) {
				continue
			}
			versions := namedVersions(part)
			if printsOldFiles(part, filtered) {
				versions = append(versions, l.newVersions(ctx, dir)...)
			}
			l.read(ctx, dir, versions)
		}
	}
	if ctx.Err() != nil {
		l.searched = nil // what was found may not have been read
	}
}

// namedVersions are the arguments such as HEAD~3:.env. They count even where the search of a long history gives up.
func namedVersions(part *script.Part) (versions []version) {
	for _, arg := range part.Args() {
		_, path, found := strings.Cut(arg.Text, ":")
		if found && arg.Known() && !strings.Contains(arg.Text, "\n") && secret.IsFile(path) {
			versions = append(versions, version{object: arg.Text, path: path})
		}
	}
	return versions
}

// newVersions lists the secret files of the commits that no earlier search saw, the newest first.
func (l *Learner) newVersions(ctx context.Context, dir string) []version {
	listing, err := git.Output(git.Command(ctx, l.Env, dir, "rev-parse", "--absolute-git-dir", "--all", "HEAD"))
	if err != nil {
		return nil // no repository, or no commit yet
	}
	gitDir, tipLines, _ := strings.Cut(listing, "\n")
	tips := strings.Fields(tipLines)
	if slices.Equal(tips, l.searched[gitDir]) {
		return nil
	}
	var seen strings.Builder
	for _, tip := range l.searched[gitDir] {
		seen.WriteString("^" + tip + "\n")
	}
	search, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// A stash is a merge, and shows its changes only against its first parent.
	cmd := git.Command(search, l.Env, dir, "log", "--all", "--reflog", "--ignore-missing", "--stdin", "--format=", "--raw", "-z",
		"--root", "--no-abbrev", "--no-renames", "--no-relative", "--diff-merges=first-parent")
	cmd.Stdin = strings.NewReader(seen.String())
	changes, _ := cmd.Output() // a search that ran out of time has still listed the newest commits
	if l.searched == nil {
		l.searched = map[string][]string{}
	}
	l.searched[gitDir] = tips
	return secretVersions(string(changes))
}

// secretVersions reads git's raw changes: ":MODE MODE OLD NEW STATUS" and a path, each with a NUL after it.
func secretVersions(changes string) (versions []version) {
	listed := map[version]bool{}
	for fields := strings.Split(changes, "\x00"); len(fields) > 2; fields = fields[2:] {
		path := fields[1]
		if !secret.IsFile(path) {
			continue
		}
		facts := strings.Fields(fields[0])
		if len(facts) != 5 {
			continue
		}
		for _, object := range facts[2:4] {
			v := version{object: object, path: path}
			if !listed[v] && strings.Trim(object, "0") != "" {
				listed[v] = true
				versions = append(versions, v)
			}
		}
	}
	return versions
}

func (l *Learner) read(ctx context.Context, dir string, versions []version) {
	if len(versions) == 0 {
		return
	}
	var objects strings.Builder
	for _, v := range versions {
		objects.WriteString(v.object + "\n")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	cmd := git.Command(ctx, l.Env, dir, "cat-file", "--batch=%(objectsize)")
	cmd.Stdin = strings.NewReader(objects.String())
	defer func() {
		cancel()
		_ = cmd.Wait() // what git could not read, it cannot print either
	}()
	output, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return
	}
	contents := bufio.NewReader(output)
	for _, v := range versions {
		text, err := nextContent(contents)
		if err != nil {
			return
		}
		l.Masker.AddContent(v.path, text)
	}
}

// nextContent reads one answer of git cat-file. It is empty for an object that is missing or too large.
func nextContent(contents *bufio.Reader) ([]byte, error) {
	header, err := contents.ReadString('\n')
	if err != nil {
		return nil, err
	}
	var size int
	if _, err := fmt.Sscanf(header, "%d\n", &size); err != nil { // "NAME missing"
		return nil, nil
	}
	if size > secret.MaxFile {
		_, err := contents.Discard(size + 1)
		return nil, err
	}
	content := make([]byte, size+1)
	_, err = io.ReadFull(contents, content)
	return content[:size], err
}
