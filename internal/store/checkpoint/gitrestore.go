package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/system/git"
)

// ends gives a ref's values in the order of a step.
func (r ref) ends(d direction) (from, to string) {
	if d == back {
		return r.After, r.Before
	}
	return r.Before, r.After
}

func (r ref) title() string {
	return strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ").Replace(r.Name)
}

func (r repository) configPath() string { return filepath.Join(string(r.Dir), "config") }

func shortValue(value string) string {
	if isObjectID(value) {
		return value[:8]
	}
	return strings.TrimPrefix(value, "ref: refs/heads/")
}

// where tells a nested repository from the workspace's own.
func (s *Store) where(repo repository) string {
	if name := s.show(string(repo.Dir)); name != ".git" {
		return " in " + name
	}
	return ""
}

// gitOffers words what a turn did to repositories that a plain undo leaves alone.
func (r *restorer) gitOffers(turn *record) []string {
	if turn == nil {
		return nil
	}
	var lines []string
	for _, repo := range turn.Repositories {
		lines = append(lines, r.describe(repo)...)
	}
	return lines
}

func (r *restorer) describe(repo repository) []string {
	name := r.store.show(string(repo.Dir))
	if repo.removed() {
		return []string{name + " was removed"}
	}
	where := r.store.where(repo)
	var lines []string
	for _, moved := range repo.Refs {
		if moved.After == "" {
			lines = append(lines, fmt.Sprintf("%s was deleted%s (it was at %s)", moved.title(), where, shortValue(moved.Before)))
		} else {
			lines = append(lines, fmt.Sprintf("%s moved from %s to %s%s", moved.title(), shortValue(moved.Before), shortValue(moved.After), where))
		}
	}
	for _, entry := range repo.Stashes {
		lines = append(lines, fmt.Sprintf("stash %q was dropped%s", entry.Message, where))
	}
	if slices.ContainsFunc(repo.Files, func(c change) bool { return c.path() == repo.configPath() }) {
		lines = append(lines, "the configuration was changed"+where)
	}
	if len(lines) > 0 {
		return lines
	}
	if slices.ContainsFunc(repo.Files, func(c change) bool { return c.Before.isFile() && !isIndex(c.path()) }) {
		lines = append(lines, "files in "+name+" were deleted or overwritten")
	}
	if r.restagedIndex(repo, back) != nil {
		lines = append(lines, "what was staged has changed"+where)
	}
	return lines
}

// restagedIndex returns the move for an index whose entries the turn changed, without moving a ref.
func (r *restorer) restagedIndex(repo repository, d direction) *move {
	run := r.store.gitIn(r.ctx, string(repo.Dir))
	for _, m := range movesOf(repo.Files, d) {
		if m.path != filepath.Join(string(repo.Dir), "index") || m.to == nil || !r.followIndex(run, m) {
			continue
		}
		if m.from == nil || !r.stagesTheSame(run, m.path, m.to) {
			return m
		}
	}
	return nil
}

// repositoryGroup holds the moves that make or remove a repository. A part of one is of no use.
func (r *restorer) repositoryGroup(repo repository, d direction) *group {
	g := &group{name: r.store.show(string(repo.Dir)), moves: movesOf(repo.Files, d)}
	for _, m := range g.moves {
		m.group = g
		m.quiet = true
		if isIndex(m.path) {
			r.followIndex(r.store.gitIn(r.ctx, string(repo.Dir)), m)
		}
	}
	return g
}

func (r *restorer) listRepository(g *group) {
	isDone := func(m *move) bool { return m.outcome == done }
	isOpen := func(m *move) bool { return m.outcome != done && m.outcome != needless }
	switch {
	case !slices.ContainsFunc(g.moves, isDone) || slices.ContainsFunc(g.moves, isOpen):
	case g.moves[0].to == nil:
		r.report.Removed = append(r.report.Removed, g.name)
	default:
		r.report.Restored = append(r.report.Restored, g.name)
	}
}

func (r *restorer) restoreRepositories(turn *record, d direction) {
	if turn == nil {
		return
	}
	for _, repo := range turn.Repositories {
		switch {
		case !repo.removed():
			r.restoreRepository(repo, d)
		case d == back:
			g := r.repositoryGroup(repo, back)
			r.apply(slices.Clone(g.moves))
			r.listRepository(g)
		}
	}
}

func (r *restorer) applyQuietly(moves ...*move) {
	for _, m := range moves {
		m.quiet = true
	}
	r.apply(moves)
}

// restoreRepository only adds, and moves refs that stand where the turn left
// them. It deletes no ref, so going forth again just repeats the moves.
func (r *restorer) restoreRepository(repo repository, d direction) {
	lost := slices.DeleteFunc(movesOf(repo.Files, back), func(m *move) bool { return isIndex(m.path) })
	if d == back {
		r.applyQuietly(lost...)
	}
	if len(repo.Refs) == 0 {
		if index := r.restagedIndex(repo, d); index != nil {
			r.applyQuietly(index)
			lost = append(lost, index)
		}
		if slices.ContainsFunc(lost, func(m *move) bool { return m.outcome == done }) {
			r.report.Restored = append(r.report.Restored, r.store.show(string(repo.Dir)))
		}
	} else if slices.ContainsFunc(lost, func(m *move) bool { return m.outcome == done && m.path == repo.configPath() }) {
		r.report.Restored = append(r.report.Restored, r.store.show(repo.configPath()))
	}
	run := r.store.gitIn(r.ctx, string(repo.Dir))
	// Each HEAD is judged before the branches move, and follows them with its index.
	stood := map[string]string{}
	for _, head := range repo.Heads {
		stood[head.Name] = run.commitOf(head.Name)
	}
	for _, moved := range repo.Refs {
		if _, isHead := stood[moved.Name]; !isHead && (d == back || moved.After != "") {
			from, to := moved.ends(d)
			r.noteRef(repo, moved.title(), moveRef(run, moved.Name, from, to))
		}
	}
	for _, head := range repo.Heads {
		if len(repo.Refs) > 0 {
			r.restoreHead(repo, head, stood[head.Name], d)
		}
	}
	for _, entry := range repo.Stashes {
		have, _ := run("", "log", "-g", "--format=%H", "refs/stash", "--") // fails where there is no stash
		if d == back && !strings.Contains(have, entry.Commit) {
			_, err := run("", "update-ref", "--create-reflog", "-m", entry.Message, "refs/stash", entry.Commit)
			r.noteRef(repo, fmt.Sprintf("stash %q", entry.Message), err)
		}
	}
}

func (r *restorer) noteRef(repo repository, name string, err error) {
	name += r.store.where(repo)
	if err != nil {
		r.report.problem(name, err.Error())
	} else {
		r.report.Restored = append(r.report.Restored, name)
	}
}

// restoreHead moves one work tree's HEAD and index, together or not at all. stood is its commit before any ref moved.
func (r *restorer) restoreHead(repo repository, head ref, stood string, d direction) {
	run := r.store.gitIn(r.ctx, string(repo.Dir))
	var index *move
	for _, m := range movesOf(repo.Files, d) {
		if m.to != nil && m.path == filepath.Join(string(repo.Dir), filepath.Dir(head.Name), "index") {
			index = m
		}
	}
	follows := index == nil || r.followIndex(run, index)
	left, wanted := head.ends(d)
	if i := slices.IndexFunc(repo.Refs, func(moved ref) bool { return moved.Name == head.Name }); i >= 0 {
		from, to := repo.Refs[i].ends(d)
		var err error
		switch {
		case to == "":
			return
		case stood != left || run.commitOf(strings.TrimPrefix(to, "ref: ")) != wanted:
			err = errors.New("there have been other commits or checkouts since; before, it was at " + shortValue(to))
		case !follows:
			err = errors.New("other changes have been staged since; before, it was at " + shortValue(to))
		default:
			err = moveRef(run, head.Name, from, to)
		}
		r.noteRef(repo, head.title(), err)
		if err != nil {
			return
		}
	}
	if index != nil && stood == left && run.commitOf(head.Name) == wanted {
		r.applyQuietly(index)
	}
}

// gitRunner runs git in one repository, with one more variable in its environment.
type gitRunner func(env string, args ...string) (string, error)

func (s *Store) gitIn(ctx context.Context, dir string) gitRunner {
	return func(env string, args ...string) (string, error) {
		cmd := git.Command(ctx, s.env, dir, args...)
		cmd.Env = append(cmd.Env, "GIT_DIR="+dir, "GIT_COMMITTER_NAME=chela", "GIT_COMMITTER_EMAIL=chela@localhost", env)
		return git.Output(cmd)
	}
}

// commitOf is empty for a ref that is missing or has no commit yet.
func (run gitRunner) commitOf(name string) string {
	id, _ := run("", "rev-parse", "-q", "--verify", name)
	return id
}

func moveRef(run gitRunner, name, from, to string) error {
	now, err := run("", "symbolic-ref", "-q", name)
	if err == nil {
		now = "ref: " + now
	} else {
		now = run.commitOf(name)
	}
	target, symbolic := strings.CutPrefix(to, "ref: ")
	switch {
	case now == to:
		return nil
	case now != from:
		return errors.New("it has moved again since; before, it was at " + shortValue(to))
	case symbolic:
		_, err = run("", "symbolic-ref", "-m", "chela undo", name, target)
	default:
		_, err = run("", "update-ref", "--no-deref", "-m", "chela undo", name, to)
	}
	return err
}

// followIndex says whether an index still stages what m starts from, and then lets m
// start from the present file, which a mere "git status" rewrites.
func (r *restorer) followIndex(run gitRunner, m *move) bool {
	now, err := r.look(m.path, m.from)
	if err != nil || now == nil || m.from == nil || same(now, m.from) {
		return err == nil && same(now, m.from)
	}
	if !r.stagesTheSame(run, m.path, m.from) {
		return false
	}
	m.from = now
	return true
}

// stagesTheSame compares the index at path with a kept one, by their entries.
func (r *restorer) stagesTheSame(run gitRunner, path string, kept *state) bool {
	copyPath := r.store.path("index.tmp")
	defer os.Remove(copyPath)
	content, err := r.text(path, kept)
	if err != nil || os.WriteFile(copyPath, []byte(content), 0o600) != nil {
		return false
	}
	then, thenErr := run("GIT_INDEX_FILE="+copyPath, "ls-files", "--stage")
	now, nowErr := run("GIT_INDEX_FILE="+path, "ls-files", "--stage")
	return thenErr == nil && nowErr == nil && then == now
}
