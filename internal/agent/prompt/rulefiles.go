package prompt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/extension/claudecode"
	"chela/internal/extension/skill"
	"chela/internal/store/history"
	"chela/internal/system/workspace"
)

const (
	// maxImportDepth is how many imports may lead to a file.
	maxImportDepth = 4
	// maxRuleDepth bounds the folders below .claude/rules, and so ends a loop of links.
	maxRuleDepth = 5
)

// A ruleReader turns files of rules into blocks of the prompt, each file once.
type ruleReader struct {
	*builder
	// touched are the paths of the last tool calls. With none, the reader makes the first prompt.
	touched []string
	// seen has the real path of each file so far, and its text, since people keep copies under two names.
	seen map[string]bool
	// room is the bytes that further files may take.
	room int
}

// A ruleFile is a file to read, and where it comes from.
type ruleFile struct {
	path string
	// owner is the folder whose rules it belongs to.
	owner string
	// imports counts those that led to it.
	imports int
}

func (b *builder) newRuleReader() *ruleReader {
	return &ruleReader{builder: b, room: b.share(2, 2*maxRulesBytes)}
}

func (r *ruleReader) claudeDir() string { return claudecode.Dir(r.Places, r.Env) }

// standing returns the user's rules and then the project's, the nearest last.
func (r *ruleReader) standing() (blocks []string) {
	r.seen = map[string]bool{}
	if dir := r.claudeDir(); filepath.IsAbs(dir) {
		blocks = r.read(ruleFile{path: filepath.Join(dir, "CLAUDE.md"), owner: dir})
	}
	blocks = append(blocks, r.personalRules()...)
	for _, dir := range r.ruleFolders() {
		blocks = append(blocks, r.folder(dir)...)
	}
	return blocks
}

func (r *ruleReader) personalRules() []string {
	dir := r.claudeDir()
	if !filepath.IsAbs(dir) {
		return nil
	}
	return r.ruleFolder(filepath.Join(dir, "rules"), dir)
}

// folder returns all the rules that one folder has.
func (r *ruleReader) folder(dir string) (blocks []string) {
	// An override takes the place of AGENTS.md, as it does for Codex.
	names := []string{"AGENTS.override.md", "AGENTS.md"}
	if slices.Contains(r.ruleFolders(), dir) {
		// Further down, as in docs/, a file of this name is a page about agents.
		names = append(names, "agents.md")
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil && info.Size() > 0 {
			blocks = r.read(ruleFile{path: path, owner: dir})
			break
		}
	}
	for _, name := range claudecode.InstructionFiles() {
		blocks = append(blocks, r.read(ruleFile{path: filepath.Join(dir, name), owner: dir})...)
	}
	return append(blocks, r.ruleFolder(filepath.Join(dir, claudecode.Folder, "rules"), dir)...)
}

// ruleFolder returns the Markdown files below dir that hold always, or for a touched path.
func (r *ruleReader) ruleFolder(dir, owner string) (blocks []string) {
	base := owner
	if owner == r.claudeDir() {
		base = r.Places.Root
	}
	for _, path := range markdownBelow(dir, maxRuleDepth) {
		text, _, _ := skill.ReadMarkdown(path, maxRulesBytes, r.Hidden) // read reports what is wrong with it
		patterns := claudecode.RulePaths(text)
		applies := func(touched string) bool {
			name, inside := workspace.Within(base, touched)
			return inside && claudecode.MatchesRulePath(patterns, name)
		}
		if len(patterns) == 0 || slices.ContainsFunc(r.touched, applies) {
			blocks = append(blocks, r.read(ruleFile{path: path, owner: owner})...)
		}
	}
	return blocks
}

func markdownBelow(dir string, depth int) (paths []string) {
	entries, _ := os.ReadDir(dir) // most projects have no such folder
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case strings.EqualFold(filepath.Ext(path), ".md"):
			paths = append(paths, path)
		case depth > 0 && !entry.Type().IsRegular():
			paths = append(paths, markdownBelow(path, depth-1)...)
		}
	}
	return paths
}

// read returns a file's block, followed by those of what it imports.
func (r *ruleReader) read(file ruleFile) (blocks []string) {
	text, size, err := skill.ReadMarkdown(file.path, maxRulesBytes, r.isHidden)
	text = tidy(text)
	if errors.Is(err, fs.ErrNotExist) || err == nil && text == "" || !r.isNew(file, text) {
		return nil
	}
	if err == nil && file.imports > 0 && strings.Contains(text, "\x00") {
		err = errors.New("it is not text")
	}
	if err == nil && r.room <= 0 {
		err = errors.New("other rules fill this model's window; read it with read_file before you rely on it")
	}
	if err != nil {
		return r.leftOut(file.path, err)
	}
	if err := skill.CheckEncoding(file.path, text); err != nil {
		r.warn(err)
	}
	shown := r.fit(file.path, text, size > maxRulesBytes)
	r.room -= len(shown)
	blocks = append(blocks, ruleBlock(file.path, shown))
	if file.imports > 0 && !strings.HasPrefix(strings.ToLower(filepath.Ext(file.path)), ".md") {
		return blocks // in code, an @ is something else
	}
	for _, written := range claudecode.Imports(text) {
		blocks = append(blocks, r.readImport(file, written)...)
	}
	return blocks
}

// isHidden judges a path by where it leads, since a folder on the way may be a link.
func (r *ruleReader) isHidden(path string) bool {
	real, err := filepath.EvalSymlinks(path)
	return err != nil || r.Hidden != nil && r.Hidden(real)
}

func (r *ruleReader) isNew(file ruleFile, text string) bool {
	if r.seen == nil { // a later note must not repeat what the first prompt has
		first := (&builder{Input: r.Input}).newRuleReader()
		first.standing()
		r.seen = first.seen
	}
	real, err := filepath.EvalSymlinks(file.path)
	if err != nil {
		real = file.path
	}
	twin := filepath.Dir(file.path) + "\x00" + text
	if r.seen[real] || text != "" && r.seen[twin] {
		return false
	}
	r.seen[real] = true
	r.seen[twin] = true
	return true
}

func (r *ruleReader) readImport(from ruleFile, written string) []string {
	path := filepath.Join(filepath.Dir(from.path), written)
	if filepath.IsAbs(written) || strings.HasPrefix(written, "~/") {
		path = r.Places.Abs(written)
	}
	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		if strings.EqualFold(filepath.Ext(path), ".md") { // anything else is as likely a person's or a package's name
			r.warn(fmt.Errorf("%s imports %s, which does not exist", from.path, written))
		}
		return nil
	}
	if info, err := os.Stat(real); err != nil || info.IsDir() {
		return nil
	}
	switch {
	case r.seen[real]:
		return nil
	case from.imports == maxImportDepth:
		return r.leftOut(path, fmt.Errorf("more than %d imports lead to it", maxImportDepth))
	case !r.mayImport(from.owner, real):
		return r.leftOut(path, errors.New("it is outside the project; list it under sandbox.read in permissions.yaml"))
	}
	return r.read(ruleFile{path: real, owner: from.owner, imports: from.imports + 1})
}

// mayImport keeps a cloned project from pulling the user's other files into the prompt.
func (r *ruleReader) mayImport(owner, real string) bool {
	if owner == r.claudeDir() || owner == string(r.Places.Home) { // the user wrote those
		return true
	}
	_, inProject := workspace.Within(r.Places.Root, real)
	personal, _ := filepath.EvalSymlinks(r.claudeDir())
	isPersonalNote := filepath.Dir(real) == personal && strings.EqualFold(filepath.Ext(real), ".md")
	return inProject || isPersonalNote || r.Readable != nil && r.Readable(real)
}

func (r *ruleReader) leftOut(path string, why error) []string {
	r.warn(fmt.Errorf("%s is not in the prompt: %w", path, why))
	return []string{ruleBlock(path, fmt.Sprintf("[This file was not loaded: %v.]", why))}
}

func ruleBlock(path, text string) string {
	return fmt.Sprintf("%s%q>\n%s\n</project-rules>", history.RulesOpen, path, text)
}
