package workspace

import (
	"maps"
	"os"
	"slices"
)

// maxWatched is the size of the largest file that the model can know by its hash.
const maxWatched = 32 << 20

// A sighting is what the model knows of a file.
type sighting struct {
	// known is the hash of the content that it has seen, and latest that of the
	// last content that it has heard of. They differ once somebody else has changed the file.
	known, latest string
	// info is from the last look, and spares the next one a read.
	info os.FileInfo
}

// Saw notes the Hash of the content that the model knows a file by. "" forgets it.
func (w *Workspace) Saw(path, hash string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if hash == "" {
		delete(w.seen, path)
	} else {
		w.seen[path] = &sighting{known: hash, latest: hash}
	}
}

// Touched notes a change that the model made to a file without seeing all of the outcome.
func (w *Workspace) Touched(path, hash string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.seen[path]; s != nil {
		w.seen[path] = &sighting{known: s.known, latest: hash}
	}
}

// Seen returns what Saw noted, or "".
func (w *Workspace) Seen(path string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.seen[path]; s != nil {
		return s.known
	}
	return ""
}

// Outdated lists the files that have changed since the last call, and are no longer as the model saw them.
func (w *Workspace) Outdated() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(w.seen)) {
		s := w.seen[path]
		hash := s.look(path)
		if hash != s.latest && hash != s.known {
			paths = append(paths, path)
		}
		s.latest = hash
	}
	return paths
}

// look returns the file's hash, or "" if it cannot be read.
func (s *sighting) look(path string) string {
	info, err := os.Lstat(path)
	last := s.info
	s.info = info
	if err != nil {
		return ""
	}
	if Unchanged(last, info) {
		return s.latest
	}
	data, err := ReadFile(path, maxWatched)
	if err != nil {
		return ""
	}
	return Hash(data)
}
