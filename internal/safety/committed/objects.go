package committed

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os/exec"
	"slices"
	"strings"

	"chela/internal/safety/secret"
	"chela/internal/system/git"
)

// A version is one secret file in one commit.
type version struct {
	// object is any name that git has for its content.
	object, path string
}

// readCommits reads the secret files that the commits of a git log change, less the commits that those in known lead to.
func (l *Learner) readCommits(ctx context.Context, dir string, selection, known []string) error {
	var excluded strings.Builder
	for _, commit := range known {
		excluded.WriteString("^" + commit + "\n")
	}
	// A stash is a merge, and shows its changes only against its first parent.
	args := []string{"log", "--stdin", "--format=", "--raw", "-z",
		"--root", "--no-abbrev", "--no-renames", "--no-relative", "--diff-merges=first-parent"}
	if len(known) > 0 { // one may have been pruned since. The option must come before --stdin, and would pass over a path
		args = slices.Insert(args, 1, "--ignore-missing")
	}
	cmd := git.Command(ctx, l.env, dir, append(args, selection...)...)
	cmd.Stdin = strings.NewReader(excluded.String())
	return l.readListed(ctx, dir, cmd, changedVersions)
}

// readRevisions reads the secret files of revisions and of their parents.
// It fails if one has no files, as when a file's content is named by its hash.
func (l *Learner) readRevisions(ctx context.Context, dir string, words []string) bool {
	for _, word := range words {
		// A word that is no revision, such as a path, prints nothing. A range prints its ends.
		listing, _ := git.Output(git.Command(ctx, l.env, dir, "rev-parse", "--revs-only", word, word+"^@"))
		for id := range strings.FieldsSeq(strings.ReplaceAll(listing, "^", "")) {
			if _, done := l.treesRead.Load(id); done {
				continue
			}
			cmd := git.Command(ctx, l.env, dir, "ls-tree", "-r", "-z", "--full-tree", id)
			if l.readListed(ctx, dir, cmd, treeVersions) != nil {
				return false
			}
			l.treesRead.Store(id, true)
		}
	}
	return true
}

// readListed reads each version as soon as cmd lists it, since the list of a long history would not fit in memory.
func (l *Learner) readListed(ctx context.Context, dir string, cmd *exec.Cmd, parse func(*bufio.Reader) iter.Seq[version]) error {
	listing, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	l.read(ctx, dir, parse(bufio.NewReader(listing)))
	listing.Close() // or git might wait for ever to write the rest
	return errors.Join(cmd.Wait(), ctx.Err())
}

// changedVersions reads git's raw changes: ":MODE MODE OLD NEW STATUS" and a path, each with a NUL after it.
func changedVersions(changes *bufio.Reader) iter.Seq[version] {
	return func(yield func(version) bool) {
		for {
			change, _ := nextField(changes) // then the path fails too
			path, ok := nextField(changes)
			if !ok {
				return
			}
			if !secret.IsFile(path) {
				continue
			}
			facts := strings.Fields(change)
			if len(facts) == 5 && (!yield(version{facts[2], path}) || !yield(version{facts[3], path})) {
				return
			}
		}
	}
}

// treeVersions reads git ls-tree: "MODE TYPE OBJECT", a tab and a path, with a NUL after it.
func treeVersions(tree *bufio.Reader) iter.Seq[version] {
	return func(yield func(version) bool) {
		for {
			entry, ok := nextField(tree)
			if !ok {
				return
			}
			facts, path, _ := strings.Cut(entry, "\t")
			object := facts[strings.LastIndexByte(facts, ' ')+1:]
			if secret.IsFile(path) && !yield(version{object, path}) {
				return
			}
		}
	}
}

func nextField(listing *bufio.Reader) (field string, ok bool) {
	field, err := listing.ReadString(0)
	return strings.TrimSuffix(field, "\x00"), err == nil
}

// read teaches the masker the content of each version. It starts git only if there is one.
func (l *Learner) read(ctx context.Context, dir string, versions iter.Seq[version]) {
	var objects *objectReader
	seen := map[version]bool{}
	for v := range versions {
		if seen[v] || strings.Trim(v.object, "0") == "" { // zeros stand for a file that is not there
			continue
		}
		seen[v] = true
		if objects == nil {
			var err error
			objects, err = startReader(git.Command(ctx, l.env, dir, "cat-file", "--batch=%(objectsize)"))
			if err != nil {
				return
			}
			defer objects.close()
		}
		content, err := objects.content(v.object)
		if err != nil {
			return
		}
		l.masker.AddContent(v.path, content)
	}
}

// An objectReader is a running git cat-file.
type objectReader struct {
	cmd      *exec.Cmd
	names    io.WriteCloser
	contents *bufio.Reader
}

func startReader(cmd *exec.Cmd) (*objectReader, error) {
	names, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	contents, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &objectReader{cmd: cmd, names: names, contents: bufio.NewReader(contents)}, cmd.Start()
}

func (r *objectReader) close() {
	r.names.Close()
	_ = r.cmd.Wait() // what git could not read, it cannot print either
}

// content is empty for an object that is missing or too large.
func (r *objectReader) content(object string) ([]byte, error) {
	if _, err := io.WriteString(r.names, object+"\n"); err != nil {
		return nil, err
	}
	header, err := r.contents.ReadString('\n')
	if err != nil {
		return nil, err
	}
	var size int
	if _, err := fmt.Sscanf(header, "%d\n", &size); err != nil { // "NAME missing"
		return nil, nil
	}
	if size > secret.MaxFile {
		_, err := r.contents.Discard(size + 1)
		return nil, err
	}
	content := make([]byte, size+1)
	_, err = io.ReadFull(r.contents, content)
	return content[:size], err
}
