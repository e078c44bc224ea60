package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"chela/internal/safety/policy"
	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

// A folder holds a sandbox's temporary files: the commands' own, and those
// that the sandbox shows them.
type folder struct {
	id, output string
	// root is found on first use, as that reads links.
	root func() string
	lock *flock.Flock // nil until created
}

func newFolder(c Config) *folder {
	f := &folder{id: strings.ToLower(rand.Text()[:10])}
	f.output = filepath.Join(policy.SpillDir(c.Places.Home), f.id)
	f.root = sync.OnceValue(func() string {
		parent, err := workspace.Real(cmp.Or(c.Env.Get("TMPDIR"), c.Env.Get("TEMP"), "/tmp"))
		info, statErr := os.Stat(parent)
		if runtime.GOOS != "windows" && (err != nil || statErr != nil || !info.IsDir() || !filepath.IsAbs(parent) || within(c.Places.Root, parent)) {
			parent, _ = workspace.Real("/tmp")
		}
		return filepath.Join(parent, folderPrefix()+f.id)
	})
	return f
}

func folderPrefix() string { return fmt.Sprintf("chela-%d-", os.Getuid()) }

func within(dir, path string) bool {
	_, ok := workspace.Within(dir, path)
	return ok
}

func (f *folder) temp() string   { return filepath.Join(f.root(), "tmp") }
func (f *folder) shown() string  { return filepath.Join(f.root(), "shown") }
func (f *folder) canary() string { return filepath.Join(f.root(), "canary") }

// create also mends a folder that a cleaner of old temporary files took away.
func (f *folder) create() error {
	if _, err := os.Lstat(f.temp()); err == nil && f.lock != nil {
		return nil
	}
	if f.lock != nil {
		f.remove()
	}
	if err := os.Mkdir(f.root(), 0o700); err != nil {
		return err
	}
	f.lock = flock.New(f.canary())
	err := errors.Join(os.WriteFile(f.canary(), []byte("out of reach\n"), 0o600), f.lock.Lock(),
		os.Mkdir(f.temp(), 0o700), os.Mkdir(f.shown(), 0o700))
	go sweep(filepath.Dir(f.root()))
	return err
}

// show keeps content in a file that commands can read and not change.
func (f *folder) show(content, extension string) (string, error) {
	file, err := os.CreateTemp(f.shown(), "*"+extension)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	return file.Name(), errors.Join(err, file.Close())
}

func (f *folder) remove() {
	if f.lock != nil {
		f.lock.Close() // first, as Windows removes no open file
		_ = safefile.RemoveAll(f.root())
	}
}

// sweep removes the folders that a crash left, whose lock nobody holds.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), folderPrefix()) || !entry.IsDir() {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		canary := filepath.Join(dir, "canary")
		if info, err := os.Lstat(canary); err != nil || !info.Mode().IsRegular() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		lock := flock.New(canary)
		free, _ := lock.TryLock()
		lock.Close()
		if free {
			_ = safefile.RemoveAll(dir)
		}
	}
}
