package outgoing

import (
	"bufio"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/system/git"
)

// A staging is what the command line puts into a commit before it pushes.
type staging struct {
	commits bool
	// changes says that it commits changes that are not staged yet.
	changes bool
	adds    []*script.Part
	// messages are the commands that write one.
	messages []*script.Part
}

func (s *staging) note(part *script.Part) {
	switch gitVerb(part) {
	case "add", "stage":
		s.adds = append(s.adds, part)
		s.changes = true
	case "commit":
		s.commits = true
		s.changes = s.changes || commitsUnstaged(part)
		s.messages = append(s.messages, part)
	case "tag":
		s.messages = append(s.messages, part)
	}
}

// commitsUnstaged holds for git commit -a, and for a commit that names files.
func commitsUnstaged(part *script.Part) bool {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	return slices.ContainsFunc(part.Args()[1:], func(w script.Word) bool {
		if !w.IsFlag() {
			return w.Glob || w.Text != "" && slices.ContainsFunc(script.Locate(w, part.Dirs), exists)
		}
		return w.Text == "--all" || !strings.HasPrefix(w.Text, "--") && strings.Contains(w.Text, "a")
	})
}

// push looks at every commit that the remote lacks, as a secret that a later one removes goes out too.
func (s *survey) push(ctx context.Context, part *script.Part, dir string, staged staging) {
	for _, writer := range staged.messages {
		s.newMessage(writer)
	}
	top, err := git.Output(git.Command(ctx, s.Env, dir, "rev-parse", "--show-toplevel"))
	if err != nil {
		if len(staged.adds) > 0 { // the line makes the repository too
			s.walk(ctx, dir, func(path string, _ bool) bool { return s.excluded(path) })
		}
		return
	}
	top = filepath.FromSlash(top)
	revisions := s.revisions(ctx, part, top)
	s.readPatches(ctx, top, slices.Concat([]string{"log", "--patch", "--cc", "--format=", "--ignore-missing"}, revisions, []string{"--"})...)
	s.commitMessages(ctx, top, revisions)
	s.tagMessages(ctx, top, part)
	if !staged.commits {
		return
	}
	s.readPatches(ctx, top, "diff", "--cached")
	if staged.changes {
		s.readPatches(ctx, top, "diff")
	}
	for _, add := range staged.adds {
		s.added(ctx, add)
	}
}

// revisions are the arguments of git log for what a push sends.
func (s *survey) revisions(ctx context.Context, part *script.Part, top string) []string {
	var sent, operands []string
	for _, arg := range part.Args()[1:] {
		switch {
		case arg.Text == "--all", arg.Text == "--branches":
			sent = append(sent, "--branches")
		case arg.Text == "--mirror":
			sent = append(sent, "--all")
		case arg.Text == "--tags":
			sent = append(sent, "--tags")
		case !arg.IsFlag() && part.Program() == "git":
			operands = append(operands, arg.Text)
		}
	}
	// Without a name, it is the branch's own remote; a new repository has nothing yet.
	known := []string{"--not", "--remotes"}
	if hasVerb(part, "repo") {
		known = nil
	}
	if len(operands) > 0 && !strings.Contains(operands[0], script.Hole) && gitVerb(part) == "push" {
		known = []string{"--not", "--remotes=" + operands[0]}
	}
	for _, refspec := range operands[min(1, len(operands)):] {
		source := sourceOf(refspec)
		if source == "" || hasVerb(part, "--delete -d") {
			sent = append(sent, "^HEAD") // a deletion sends nothing
			continue
		}
		// A branch that the line has yet to make, or whose name is computed, starts at HEAD.
		commit, err := git.Output(git.Command(ctx, s.Env, top, "rev-parse", "--verify", "--quiet", "--end-of-options", source))
		if err != nil {
			commit = "HEAD"
		}
		sent = append(sent, commit)
	}
	if len(sent) == 0 {
		sent = []string{"HEAD"}
	}
	return append(sent, known...)
}

// sourceOf is the local side of a refspec such as +main:live.
func sourceOf(refspec string) string {
	source, _, _ := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
	return source
}

// added looks at the new files that a git add takes.
func (s *survey) added(ctx context.Context, add *script.Part) {
	if hasVerb(add, "-u --update") {
		return
	}
	forced := hasVerb(add, "-f --force -Af -fA")
	args := []string{"ls-files", "-z", "--others"}
	if !forced {
		args = append(args, "--exclude-standard")
	}
	args = append(args, "--")
	options := len(args)
	for _, arg := range add.Args()[1:] {
		if !arg.Known() {
			args = append(args, ":/")
		} else if !arg.IsFlag() {
			args = append(args, arg.Text)
		}
	}
	if len(args) == options {
		args = append(args, ":/")
	}
	for _, dir := range add.Dirs {
		for _, rel := range s.list(ctx, dir, args...) {
			path := filepath.Join(dir, rel)
			if ctx.Err() == nil && (forced || !s.excluded(path)) {
				s.inspectFile(path)
			}
		}
	}
}

// readPatches runs git log or git diff, and inspects the lines that each file gains.
func (s *survey) readPatches(ctx context.Context, top string, args ...string) {
	options := []string{"--unified=0", "--no-color", "--no-renames", "--no-relative", "--diff-filter=d", "--no-prefix"}
	cmd := git.Command(ctx, s.Env, top, slices.Concat(args[:1], options, args[1:])...)
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.incomplete = true
		return
	}
	// mark starts a gained line. In a merge it has a + for each parent that lacks the line.
	var path, mark string
	var gained strings.Builder
	finishFile := func() {
		if path != "" {
			s.inspect(filepath.Join(top, path), gained.String())
		}
		gained.Reset()
	}
	inHeader := false
	for lines := bufio.NewReader(output); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		switch {
		case strings.HasPrefix(line, "diff --"):
			finishFile()
			path = patchedPath(line)
			inHeader = true
		case strings.HasPrefix(line, "@@"):
			inHeader = false
			parents := len(line) - len(strings.TrimLeft(line, "@")) - 1
			mark = strings.Repeat("+", parents)
		case !inHeader && strings.HasPrefix(line, mark) && gained.Len() < maxFile:
			gained.WriteString(line[len(mark):])
		}
	}
	finishFile()
	if cmd.Wait() != nil {
		s.incomplete = true
	}
}

// patchedPath reads a merge's "diff --cc NAME", or "diff --git NAME NAME". Without
// renames those two are the same, which settles where one with spaces ends.
func patchedPath(header string) string {
	name, isMerge := strings.CutPrefix(strings.TrimSuffix(header, "\n"), "diff --cc ")
	if !isMerge {
		names := strings.TrimPrefix(name, "diff --git ")
		name = names[:len(names)/2]
	}
	if unquoted, err := strconv.Unquote(name); err == nil {
		return unquoted
	}
	return name
}

// excluded reports a closed file that the sandbox has git ignore, also in commands that run outside it.
func (s *survey) excluded(path string) bool { return runtime.GOOS != "windows" && s.Hidden(path) }
