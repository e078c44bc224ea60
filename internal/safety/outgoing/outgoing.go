// Package outgoing finds the secrets in what a command would push or publish, so
// that the approval can name them.
package outgoing

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/format/words"
	"chela/internal/safety/policy"
	"chela/internal/safety/policy/script"
	"chela/internal/safety/secret"
	"chela/internal/safety/unfold"
	"chela/internal/system/config"
	"chela/internal/system/git"
	"chela/internal/system/workspace"
)

const (
	// patience is how long the user waits for the question.
	patience = 10 * time.Second
	// maxFile is the largest file that is searched for values.
	maxFile = 8 << 20
	// mostNamed keeps the question readable.
	mostNamed = 25
)

// A Checker looks at one project's outgoing files.
type Checker struct {
	Env    config.Env
	Places config.Places
	Masker *secret.Masker
	// Hidden reports a path that the policy closes.
	Hidden func(path string) bool
}

// Warning names the secret files and values that a command line would push or
// publish. It is empty if there are none, and for any other command.
// found is false if it says no more than that the search is unfinished.
func (c Checker) Warning(ctx context.Context, command, dir string) (warning string, found bool) {
	s := c.examine(ctx, command, dir)
	return s.String(), len(s.findings) > 0
}

func (c Checker) examine(ctx context.Context, command, dir string) *survey {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s := &survey{Checker: c, findings: map[string]*finding{}}
	var staged staging
	line := unfold.Parse(ctx, command, dir, c.Places.UserHome, c.Env)
	s.incomplete = line.Cut
	for _, part := range line.Parts {
		staged.note(part)
		for _, dir := range part.Dirs {
			switch {
			case !filepath.IsAbs(dir) || strings.Contains(dir, script.Hole):
				s.incomplete = s.incomplete || pushes(part) || publishes(part)
			case pushes(part):
				s.push(ctx, part, dir, staged)
			case publishes(part):
				s.publish(ctx, part, dir)
			}
		}
	}
	s.incomplete = s.incomplete || ctx.Err() != nil
	return s
}

// hasVerb reports whether one of a part's arguments is among verbs, which are separated by spaces.
func hasVerb(part *script.Part, verbs string) bool {
	return slices.ContainsFunc(part.Args(), func(w script.Word) bool { return slices.Contains(strings.Fields(verbs), w.Text) })
}

func gitVerb(part *script.Part) string {
	if part.Program() != "git" || len(part.Args()) == 0 {
		return ""
	}
	return part.Args()[0].Text
}

func pushes(part *script.Part) bool {
	switch part.Program() {
	case "git":
		return gitVerb(part) == "push" || gitVerb(part) == "subtree" && hasVerb(part, "push")
	case "gh", "glab":
		return hasVerb(part, "pr mr repo") && hasVerb(part, "create")
	}
	return false
}

// A survey collects the findings for one command line.
type survey struct {
	Checker
	findings map[string]*finding
	// order has the paths as they were found.
	order []string
	// incomplete says that a part of what goes out could not be looked at.
	incomplete bool
}

type finding struct {
	secretFile bool
	// values are the names of the secrets in it.
	values []string
}

// inspect judges a file, or the lines that a commit adds to one.
func (s *survey) inspect(path, text string) {
	if strings.TrimSpace(text) == strings.TrimSpace(policy.StandInText) {
		return
	}
	s.note(path, secret.FileHoldsSecrets(path, text) || s.Hidden(path), s.Masker.Names(text))
}

func (s *survey) note(path string, secretFile bool, values []string) {
	if !secretFile && len(values) == 0 {
		return
	}
	f := s.findings[path]
	if f == nil {
		f = &finding{}
		s.findings[path] = f
		s.order = append(s.order, path)
	}
	f.secretFile = f.secretFile || secretFile
	f.values = append(f.values, values...)
}

func (s *survey) inspectFile(path string) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	if info.Size() > maxFile {
		s.note(path, secret.IsFile(path) || s.Hidden(path), nil)
		return
	}
	data, _ := workspace.ReadFile(path, maxFile) // what cannot be read cannot be sent
	s.inspect(path, string(data))
}

// A skipFunc picks the files and folders that do not go out.
type skipFunc func(path string, isDir bool) bool

func (s *survey) walk(ctx context.Context, dir string, skip skipFunc) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && (skip(path, true) || slices.Contains([]string{".git", "node_modules", ".venv"}, entry.Name())):
			return filepath.SkipDir
		case !entry.IsDir() && !skip(path, false):
			s.inspectFile(path)
		}
		return ctx.Err()
	})
}

// list returns the paths that git prints, and none outside a repository.
func (s *survey) list(ctx context.Context, dir string, args ...string) []string {
	listing, _ := git.Output(git.Command(ctx, s.Env, dir, args...))
	return strings.FieldsFunc(listing, func(r rune) bool { return r == 0 })
}

func (s *survey) String() string {
	var files, holders []string
	for _, path := range s.order {
		name, inside := workspace.Within(s.Places.Root, path)
		if !inside {
			name = path
		}
		f := s.findings[path]
		if f.secretFile {
			files = append(files, name)
			continue
		}
		slices.Sort(f.values)
		holders = append(holders, name+" ("+words.Listing(slices.Compact(f.values), 3)+")")
	}
	var sentences []string
	if len(files) > 0 {
		sentences = append(sentences, "Secret files may go out with it: "+words.Listing(files, mostNamed)+".")
	}
	if len(holders) > 0 {
		sentences = append(sentences, "Secret values may go out in "+words.Listing(holders, mostNamed)+".")
	}
	if s.incomplete {
		sentences = append(sentences, "Not all that goes out could be searched for secrets.")
	}
	return strings.Join(sentences, " ")
}
