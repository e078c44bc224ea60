package worktree

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// isDependencies reports whether an ignored folder holds installed packages.
func isDependencies(dir string) bool {
	switch filepath.Base(dir) {
	case "node_modules", "vendor", "bower_components", "Pods", "deps", "__pypackages__":
		return true
	}
	_, err := os.Lstat(filepath.Join(dir, "pyvenv.cfg"))
	return err == nil
}

// isGenerated reports whether an ignored folder holds what a build or a test run makes anew.
func isGenerated(dir string) bool {
	switch filepath.Base(dir) {
	case "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".cache", ".gradle", ".next", ".nuxt",
		".svelte-kit", ".turbo", ".parcel-cache", ".dart_tool", ".zig-cache", ".nyc_output", ".vite", ".vite-temp",
		"target", "build", "_build", "dist", "coverage", "htmlcov":
		return true
	}
	return strings.HasSuffix(dir, ".egg-info")
}

// holdsPackages reports whether a folder among the dependencies is one that installers add to.
func holdsPackages(name string) bool {
	switch name {
	case "bin", ".bin", "Scripts", "lib", "Lib", "lib64", "site-packages", "composer":
		return true
	}
	return strings.HasPrefix(name, "@") || strings.HasPrefix(name, "python3.")
}

// shareDependencies gives the worktree the origin's ignored dependency folders.
func (t *Tree) shareDependencies(ctx context.Context, hidden func(string) bool) error {
	ignored, err := t.listFiles(ctx, t.Origin, "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return err
	}
	for _, name := range ignored {
		dir := filepath.Join(t.Origin, name)
		// A virtual environment may ignore itself by a .gitignore inside, and its files are then listed too.
		if !isRealFolder(dir) || hidden(dir) || !isDependencies(dir) || t.isShared(name) {
			continue
		}
		t.Shared = append(t.Shared, name)
		err := t.mirror(name, hidden)
		if err != nil && runtime.GOOS != "windows" { // where making a link takes a privilege
			return err
		}
	}
	return nil
}

func (t *Tree) isShared(name string) bool {
	for _, dir := range t.Shared {
		if name == dir || strings.HasPrefix(name, dir+string(filepath.Separator)) {
			return true
		}
	}
	return false
}

// mirror makes a folder of the worktree's own, with a link to each of the origin's packages.
// One link to the whole folder would not do: tools keep caches in it, and a project's own
// packages, which it names by links and paths, would be the origin's and not the worktree's.
func (t *Tree) mirror(dir string, hidden func(string) bool) error {
	entries, err := os.ReadDir(filepath.Join(t.Origin, dir))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(t.Root, dir), 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		from := filepath.Join(t.Origin, name)
		switch {
		case hidden(from), entry.IsDir() && isCache(entry.Name()):
			continue
		case !entry.IsDir():
			err = t.relocate(name, entry)
		case holdsPackages(entry.Name()):
			err = t.mirror(name, hidden)
		default:
			err = os.Symlink(from, filepath.Join(t.Root, name))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) { // git tracks that one, and it has been copied
			return err
		}
	}
	return nil
}

// isCache leaves out packages that are merely named like a build's output, such as Python's coverage.
func isCache(name string) bool {
	return name == "__pycache__" || strings.HasPrefix(name, ".") && isGenerated(name)
}

// relocate copies a link or a small text, such as an activation script, with the origin's path changed to the worktree's.
func (t *Tree) relocate(name string, entry fs.DirEntry) error {
	const smallText = 1 << 20
	from := filepath.Join(t.Origin, name)
	to := filepath.Join(t.Root, name)
	if info, err := entry.Info(); err != nil || info.Size() > smallText {
		return os.Symlink(from, to)
	}
	f, err := read(from)
	if err != nil || f.Kind != link && !f.isText {
		return os.Symlink(from, to)
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	// Only where the path ends or goes on below: a sibling's may begin with the same letters.
	f.content = append(f.content, '\n')
	for _, next := range []string{string(filepath.Separator), "\n", "\r", `"`, "'"} {
		f.content = bytes.ReplaceAll(f.content, []byte(t.Origin+next), []byte(t.Root+next))
	}
	f.content = f.content[:len(f.content)-1]
	return f.writeTo(to, false)
}
