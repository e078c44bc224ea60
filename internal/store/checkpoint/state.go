package checkpoint

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"chela/internal/system/workspace"
)

// A rawPath survives JSON even where it is not UTF-8.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(p))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = rawPath(path)
	return err
}

// A state is what was at a path: a file, a link, a named pipe or a folder. Nil is nothing.
type state struct {
	Mode     fs.FileMode `json:"mode"`
	Size     int64       `json:"size,omitzero"`
	Modified int64       `json:"modified"`
	Inode    uint64      `json:"inode,omitzero"`
	// Content names the bytes within one turn, and follows them through a rename.
	// That is how a moved file comes back without ever having been copied.
	Content string `json:"content,omitzero"`
	// Hash and Copy are set once the bytes have been read, and kept.
	Hash digest   `json:"sha256,omitzero"`
	Copy location `json:"copy,omitzero"`
	// Shut marks a folder of which a snapshot does not know the entries.
	Shut bool `json:"shut,omitzero"`
	// Linked says that the file had other names, of which Twins lists some.
	Linked bool      `json:"linked,omitzero"`
	Twins  []rawPath `json:"twins,omitzero"`
}

// A location is a place in a file of a box. File is relative to the folder of all boxes.
type location struct {
	File   string `json:"file"`
	Offset int64  `json:"offset,omitzero"`
}

// isWholeFile is false for a small file, which shares one with others.
func (l location) isWholeFile() bool { return l.File != "" && !strings.HasSuffix(l.File, "/data") }

func newName() string { return rand.Text()[:14] }

// stateOf is nil for nothing, and for a socket or a device, which undo cannot make.
func stateOf(st workspace.Stat) *state {
	if st == (workspace.Stat{}) || st.Mode&fs.ModeIrregular != 0 {
		return nil
	}
	return &state{Mode: st.Mode, Size: st.Size, Modified: st.Modified, Inode: st.Inode, Linked: st.Links > 1 && st.Mode.IsRegular()}
}

func (s *state) isDir() bool { return s != nil && s.Mode.IsDir() }

// isFile holds for a symbolic link and a named pipe too.
func (s *state) isFile() bool { return s != nil && !s.Mode.IsDir() }

func (s *state) isLink() bool { return s != nil && s.Mode&fs.ModeSymlink != 0 }

// isPipe picks a named pipe. It is kept as an empty file is, and never opened.
func (s *state) isPipe() bool { return s != nil && s.Mode&fs.ModeNamedPipe != 0 }

// isSpecial picks a link or a pipe. Its content is always at hand, and tells more than its size and date.
func (s *state) isSpecial() bool { return s.isLink() || s.isPipe() }

func (s *state) hasCopy() bool { return s.Copy.File != "" }

// A fileKey recognises a file across a rename and a change of mode.
type fileKey struct {
	inode          uint64
	size, modified int64
}

func (s *state) key() fileKey { return fileKey{s.Inode, s.Size, s.Modified} }

// same compares by content where both sides have been read, and else by size and date.
func same(a, b *state) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Mode != b.Mode:
		return false
	case a.isDir():
		return true
	case a.Hash.kept() && b.Hash.kept():
		return a.Hash == b.Hash
	}
	return a.Size == b.Size && a.Modified == b.Modified
}

// sameContent is certain, where same is a judgement: archives give many files one size and date.
func sameContent(a, b *state) bool {
	switch {
	case !a.isFile() || !b.isFile() || a.Mode.Type() != b.Mode.Type():
		return false
	case a.Hash.kept() && b.Hash.kept():
		return a.Hash == b.Hash
	}
	return a.Content != "" && a.Content == b.Content
}

// A change is one path's way through a turn.
type change struct {
	Path   rawPath `json:"path"`
	Before *state  `json:"before"`
	After  *state  `json:"after"`
}

func (c change) path() string { return string(c.Path) }

func (c change) isFile() bool { return c.Before.isFile() || c.After.isFile() }

// isNothing says that the path ended as it began.
func (c change) isNothing() bool {
	if !same(c.Before, c.After) {
		return false
	}
	if !c.Before.isFile() {
		return true
	}
	relinked := (c.Before.Linked || c.After.Linked) && c.Before.Inode != c.After.Inode
	return sameContent(c.Before, c.After) && !relinked
}

func sortChanges(changes []change) {
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.Path, b.Path) })
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, workspace.ErrMoved)
}

// statOf describes a path without following any link. It is zero where nothing is.
func statOf(path string) (workspace.Stat, error) {
	name := filepath.Base(path)
	folder, err := workspace.OpenFolder(filepath.Dir(path))
	if errors.Is(err, fs.ErrPermission) { // a parent that may be passed through, but not listed
		name = "."
		folder, err = workspace.OpenFolder(path)
		if err != nil {
			return workspace.Stat{}, err
		}
	}
	var st workspace.Stat
	if err == nil {
		st, err = folder.Stat(name)
		folder.Close()
	}
	if absent(err) {
		return workspace.Stat{}, nil
	}
	return st, err
}

// readSmall returns a file's content, or a link's target.
func readSmall(path string, s *state) ([]byte, error) {
	if s.isPipe() {
		return nil, nil
	}
	if s.isLink() {
		target, err := os.Readlink(path)
		return []byte(target), err
	}
	file, _, err := workspace.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, s.Size)
	n, err := io.ReadFull(file, data)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) { // it has just been cut
		err = nil
	}
	return data[:n], err
}

// look describes what is at a path, with its hash if it could be one of the given states.
func look(path string, candidates ...*state) (*state, error) {
	st, err := statOf(path)
	if err != nil {
		return nil, err
	}
	if st.Mode&fs.ModeIrregular != 0 {
		return nil, errIrregular
	}
	now := stateOf(st)
	couldBe := func(s *state) bool { return s != nil && s.Hash.kept() && s.Size == st.Size }
	if now.isSpecial() || now.isFile() && slices.ContainsFunc(candidates, couldBe) {
		now.Hash = hashOf(path, now)
	}
	return now, nil
}

var errIrregular = errors.New("a device or a socket is in its place")

// hashOf is zero for what cannot be read, which is then judged by its size and date.
func hashOf(path string, s *state) digest {
	if s.isSpecial() {
		content, err := readSmall(path, s)
		if err != nil {
			return digest{}
		}
		return sha256.Sum256(content)
	}
	file, _, err := workspace.Open(path)
	if err != nil {
		return digest{}
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, io.LimitReader(file, s.Size), make([]byte, min(s.Size+1, 256<<10))); err != nil {
		return digest{}
	}
	return digest(sum.Sum(nil))
}

// walk visits all below dir, and enters the folders for which visit returns true.
// It passes over a folder that cannot be listed.
func walk(dir string, visit func(path string, st workspace.Stat) bool) {
	folder, err := workspace.OpenFolder(dir)
	if err != nil {
		return
	}
	defer folder.Close()
	entries, _ := folder.Entries()
	for _, entry := range entries {
		st, err := folder.Stat(entry.Name())
		path := folder.Join(entry.Name())
		if err == nil && visit(path, st) && st.Mode.IsDir() {
			walk(path, visit)
		}
	}
}
