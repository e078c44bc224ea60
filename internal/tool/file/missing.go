package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"chela/internal/system/spelling"
	"chela/internal/system/workspace"
)

const (
	// maxLookedAt bounds the search for a file that was named in the wrong folder.
	maxLookedAt = 20_000
	maxOffered  = 20
)

var errNoPath = errors.New("path is empty. Call again with a file as path; read_file on . lists them")

// explain words a failure to reach a file so that the model knows what to call next.
func (f *files) explain(path string, err error) error {
	name := f.Workspace.Show(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f.missing(path)
	}
	if errors.Is(err, workspace.ErrFolder) {
		return fmt.Errorf("%s is a folder. Call again with one file as path%s", name, f.offer(path))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", name, cause.Err)
	}
	return err
}

// missing suggests other paths, inside the workspace only: the policy was not asked about other folders.
func (f *files) missing(path string) error {
	advice := "."
	dir := filepath.Dir(path)
	if strings.ContainsAny(f.Workspace.Show(path), "*?") { // other names would tempt the model to take one of those instead
		advice = ". A path names one file, and is no pattern. For many files, use a shell command."
	} else if _, inside := workspace.Within(f.Workspace.Dir(), dir); inside {
		advice = f.advise(dir, filepath.Base(path))
	}
	return errors.New(f.Workspace.Show(path) + " does not exist" + advice)
}

func (f *files) advise(dir, name string) string {
	candidates := f.namesakes(name)
	if near := spelling.Suggest(name, f.visible(dir)); near != "" && len(candidates) == 0 {
		candidates = []string{f.Workspace.Show(filepath.Join(dir, near))}
	}
	if len(candidates) > 0 {
		return "; did you mean " + strings.Join(candidates, " or ") + "? Call again with that path."
	}
	for dir != f.Workspace.Dir() && !modeOf(dir).IsDir() {
		dir = filepath.Dir(dir)
	}
	if offer := f.offer(dir); offer != "" {
		return ". Call again with a path that does" + offer + "."
	}
	return "."
}

// namesakes finds a few files of that name anywhere in the workspace.
func (f *files) namesakes(name string) []string {
	var mu sync.Mutex
	var found []string
	lookedAt := 0
	_, _ = f.Workspace.Walk(context.Background(), f.Workspace.Dir(), func(e workspace.Entry) bool { // a failure only costs the hint
		mu.Lock()
		defer mu.Unlock()
		lookedAt++
		if strings.EqualFold(e.Name, name) && !f.Hidden(e.Path) {
			found = append(found, oneLine(e.Rel))
		}
		return e.Type.IsDir() && lookedAt < maxLookedAt && !f.Hidden(e.Path)
	})
	slices.Sort(found)
	return found[:min(len(found), 3)]
}

// visible lists the names in a folder that the model may know of.
func (f *files) visible(dir string) []string {
	if f.Hidden(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // without a listing there is no suggestion
	var names []string
	for _, entry := range entries {
		if entry.Name() != ".git" && !f.Hidden(filepath.Join(dir, entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// offer ends a sentence with the first paths in a folder, if it has any.
func (f *files) offer(dir string) string {
	names := f.visible(dir)
	if len(names) == 0 {
		return ""
	}
	var paths []string
	for _, name := range names[:min(len(names), maxOffered)] {
		path := filepath.Join(dir, name)
		shown := oneLine(f.Workspace.Show(path))
		if modeOf(path).IsDir() {
			shown += "/"
		}
		paths = append(paths, shown)
	}
	return ", such as " + strings.Join(paths, ", ")
}
