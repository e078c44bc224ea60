package checkpoint

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/safety/policy"
	"chela/internal/system/git"
	"chela/internal/system/safefile"
)

const largestCommitted = 64 << 20

// autoCommit commits the private workspace, and no other. Commands in the sandbox
// can shape that repository, so it uses only plumbing, which enters no nested one.
func (s *Store) autoCommit(ctx context.Context, verb string, changed []string) error {
	if !s.AutoCommit || !s.places.Private || len(changed) == 0 {
		return nil
	}
	if _, err := s.env.LookPath("git"); err != nil {
		return nil
	}
	unlock, err := safefile.Lock(s.path("commit"))
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.commit(ctx, verb, changed); err != nil {
		return fmt.Errorf("committing the private workspace: %w", err)
	}
	return nil
}

func (s *Store) commit(ctx context.Context, verb string, changed []string) error {
	top := s.places.Workspace
	dir := filepath.Join(top, ".git")
	var failure error
	try := func(input string, args ...string) (string, error) {
		cmd := git.Command(ctx, s.env, top, args...)
		cmd.Env = append(cmd.Env, "GIT_DIR="+dir, "GIT_WORK_TREE="+top,
			"GIT_AUTHOR_NAME=chela", "GIT_AUTHOR_EMAIL=chela@localhost", "GIT_COMMITTER_NAME=chela", "GIT_COMMITTER_EMAIL=chela@localhost")
		cmd.Stdin = strings.NewReader(input)
		return git.Output(cmd)
	}
	run := func(input string, args ...string) (out string) {
		if failure == nil {
			out, failure = try(input, args...)
		}
		return out
	}
	if info, err := os.Lstat(dir); err != nil {
		_, failure = git.Output(git.Command(ctx, s.env, top, "init", "--quiet", "--template="))
	} else if _, common := git.Dirs(top); !info.IsDir() || common != dir {
		return fmt.Errorf("%s leads to another repository", dir)
	}

	protected := func(name string) bool {
		return name == "secrets" || strings.HasPrefix(name, "secrets/") || policy.IsEnvFile(name) || s.Hidden(filepath.Join(top, name))
	}
	var gone, present strings.Builder
	for name := range strings.SplitSeq(run("", "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		switch st, err := statOf(filepath.Join(top, name)); {
		case name == "" || strings.HasSuffix(name, "/"): // a nested repository
		case err != nil || !stateOf(st).isFile() || stateOf(st).isPipe() || protected(name):
			gone.WriteString(name + "\x00")
		case st.Size <= largestCommitted:
			present.WriteString(name + "\x00")
		}
	}
	if gone.Len() > 0 {
		run(gone.String(), "update-index", "--force-remove", "-z", "--stdin")
	}
	run(present.String(), "update-index", "--add", "--replace", "-z", "--stdin")
	tree := run("", "write-tree")

	args := []string{"commit-tree", "--no-gpg-sign", tree}
	parent := ""
	if head, err := try("", "rev-parse", "HEAD", "HEAD^{tree}"); err == nil {
		var last string
		if parent, last, _ = strings.Cut(head, "\n"); last == tree {
			return failure
		}
		args = append(args, "-p", parent)
	}
	subject := verb + " files"
	if changed = slices.DeleteFunc(slices.Clone(changed), protected); len(changed) == 1 {
		subject = verb + " " + changed[0]
	} else if len(changed) > 1 {
		subject = fmt.Sprintf("%s %s and %d more", verb, changed[0], len(changed)-1)
	}
	run("", "update-ref", "-m", subject, "HEAD", run(subject+"\n", args...), parent)
	return failure
}
