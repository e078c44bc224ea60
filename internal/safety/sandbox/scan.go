package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/safety/secret"
	"chela/internal/system/parallel"
)

// fewFolders is how many folders are cheaper to stat before each command than to watch.
const fewFolders = 32

// waveSize is how many folders are listed between two looks at the context.
const waveSize = 1024

// A scan knows the hidden files, and those that hold secrets, in the granted folders. After its first walk
// it reads again only the folders that changed.
type scan struct {
	roots  []string
	hides  func(path string) bool
	skip   string
	watch  watcher
	all    map[string]*scanned
	polled map[*scanned]bool
	// withSecrets are the few folders that have secret files.
	withSecrets map[*scanned]bool
	// changed says that the hidden files are no longer those last reported.
	changed bool
}

// scanned is one folder.
type scanned struct {
	path string
	// info is nil while the folder has to be read, whatever its time says.
	info       fs.FileInfo
	identity   fs.FileInfo
	subfolders []string
	hidden     []string
	secrets    []string
	repository bool
}

func newScan(roots []string, hides func(string) bool, skip string) *scan {
	return &scan{roots: roots, hides: hides, skip: skip, all: map[string]*scanned{}, polled: map[*scanned]bool{}, withSecrets: map[*scanned]bool{}}
}

func (s *scan) close() { s.watch.close() }

// refresh reports whether the hidden files changed since it last succeeded.
func (s *scan) refresh(ctx context.Context) (changed bool, err error) {
	for _, root := range s.roots {
		s.add(root)
	}
	for _, f := range s.watch.changed() {
		if s.all[f.path] == f {
			f.info, s.polled[f] = nil, true
		}
	}
	var due []*scanned
	for f := range s.polled {
		if f.info == nil || !(stamp{path: f.path, info: f.info, content: true}).holds() {
			due = append(due, f)
		}
	}
	for done := 0; done < len(due); {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		wave := due[done:min(len(due), done+waveSize)]
		done += len(wave)
		for i, found := range s.listAll(wave) {
			if f := wave[i]; s.all[f.path] == f {
				due = append(due, s.take(f, found)...)
			}
		}
	}
	if len(due) > fewFolders { // a map never shrinks, and each command walks this one
		s.polled = maps.Collect(maps.All(s.polled))
	}
	changed, s.changed = s.changed, false
	return changed, nil
}

func (s *scan) add(path string) *scanned {
	if s.all[path] != nil {
		return nil
	}
	f := &scanned{path: path}
	s.all[path], s.polled[f] = f, true
	return f
}

func (s *scan) drop(path string) {
	if f := s.all[path]; f != nil {
		delete(s.all, path)
		delete(s.polled, f)
		delete(s.withSecrets, f)
		s.watch.remove(f)
		s.changed = s.changed || len(f.hidden) > 0
		for _, sub := range f.subfolders {
			s.drop(sub)
		}
	}
}

// A listing is what one folder holds now.
type listing struct {
	// info is nil for a folder that is gone. steady says that any further change will show.
	info               fs.FileInfo
	watched, steady    bool
	hidden, subfolders []string
	secrets            []string
	repository         bool
}

// listAll lists folders on every core, each after its watch is set.
func (s *scan) listAll(folders []*scanned) []listing {
	found := make([]listing, len(folders))
	crew := parallel.NewPool()
	for from := 0; from < len(folders); from += fewFolders {
		part := folders[from:min(from+fewFolders, len(folders))]
		for i, f := range part {
			found[from+i].watched = len(s.all) > fewFolders && s.all[f.path] == f && s.watch.add(f)
		}
		crew.Do(func() {
			for i, f := range part {
				s.list(f.path, &found[from+i])
			}
		})
	}
	crew.Wait()
	return found
}

// list changes nothing but l.
func (s *scan) list(dir string, l *listing) {
	info, err := os.Lstat(dir)
	var entries []fs.DirEntry
	if err == nil && info.IsDir() {
		entries, err = os.ReadDir(dir)
	}
	if errors.Is(err, fs.ErrPermission) { // a command could make it readable
		l.hidden = []string{dir}
	}
	// A change in the same tick of the clock would leave the time as it is.
	l.info, l.steady = info, err == nil && (l.watched || time.Since(info.ModTime()).Abs() >= 20*time.Millisecond)
	prefix := strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
	for _, entry := range entries {
		name := entry.Name()
		path := prefix + name
		if !entry.IsDir() && secret.IsFile(name) {
			l.secrets = append(l.secrets, path)
		}
		switch {
		case name == ".git":
			l.repository = true
		case path == s.skip:
		case s.hides(path) && (!entry.IsDir() || s.hides(filepath.Join(path, "any"))): // a virtualenv may be called .env
			l.hidden = append(l.hidden, path)
		case entry.IsDir() && name != "node_modules" && path != "/proc" && path != "/sys" && path != "/dev":
			l.subfolders = append(l.subfolders, path)
		}
	}
}

// take records a folder's listing, and returns the subfolders that are new.
func (s *scan) take(f *scanned, l listing) (added []*scanned) {
	f.info = l.info
	f.identity = l.info
	f.repository = l.repository
	if !l.steady {
		f.info = nil
	} else if l.watched {
		delete(s.polled, f)
	}
	for _, path := range l.subfolders {
		if old := s.all[path]; old != nil && old.identity != nil && !(stamp{path: path, info: old.identity}).holds() {
			s.drop(path)
		}
		if sub := s.add(path); sub != nil {
			added = append(added, sub)
		}
	}
	for _, old := range f.subfolders {
		if _, found := slices.BinarySearch(l.subfolders, old); !found {
			s.drop(old)
		}
	}
	s.changed = s.changed || !slices.Equal(l.hidden, f.hidden)
	f.hidden, f.subfolders = l.hidden, l.subfolders
	f.secrets = l.secrets
	delete(s.withSecrets, f)
	if len(f.secrets) > 0 {
		s.withSecrets[f] = true
	}
	return added
}

func (s *scan) hidden() (paths []string) {
	for _, f := range s.all {
		paths = append(paths, f.hidden...)
	}
	slices.Sort(paths)
	return paths
}

func (s *scan) repositories() (roots []string) {
	for _, f := range s.all {
		if f.repository {
			roots = append(roots, f.path)
		}
	}
	return roots
}
