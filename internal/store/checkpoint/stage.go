package checkpoint

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"chela/internal/system/workspace"
)

// stage writes the wanted file beside its place.
func (r *restorer) stage(m *move, root *os.Root, name string) error {
	if m.onlyMetadata() {
		return nil
	}
	aside := asideName(m.path)
	_ = root.Remove(aside) // only a killed undo leaves one
	if m.to.isPipe() {
		return errors.Join(makePipe(filepath.Join(root.Name(), aside)), root.Chmod(aside, m.to.Mode))
	}
	if m.to.isLink() {
		target, err := r.text(m.contentPath(), m.to)
		if err != nil {
			return err
		}
		return root.Symlink(target, aside)
	}
	file, err := root.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	adopt(file, root, name)
	err = errors.Join(r.writeContent(file, m), file.Chmod(m.to.Mode), file.Close())
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		err = r.stageWithoutSpace(m, root, err)
	}
	if err != nil {
		return err
	}
	return r.date(m, root, aside)
}

// stageWithoutSpace hands a large kept file itself back, where there is no room
// for a second one. It returns full if that cannot be done either.
func (r *restorer) stageWithoutSpace(m *move, root *os.Root, full error) error {
	kept := r.find(m.to)
	if kept == nil || !kept.Copy.isWholeFile() || m.to.Linked {
		return full
	}
	aside := asideName(m.path)
	path := r.store.path("turns", kept.Copy.File)
	if hasOtherNames(path) { // it is still the file at the path that it was kept from
		return full
	}
	if root.Remove(aside) != nil || os.Link(path, filepath.Join(root.Name(), aside)) != nil {
		return full
	}
	m.handedBack = path
	return root.Chmod(aside, m.to.Mode)
}

// contentPath is where the wanted bytes lie if no copy has them.
func (m *move) contentPath() string {
	if m.source != nil && m.source.movedTo != "" {
		return m.source.movedTo
	}
	return m.path
}

func (r *restorer) writeContent(w io.Writer, m *move) error {
	if err := r.store.fault(); err != nil {
		return err
	}
	if r.find(m.to) != nil || m.contentPath() == m.path {
		return r.copyTo(w, m.to)
	}
	// Another name of the same file has been moved back.
	twin, _, err := workspace.Open(m.contentPath())
	if err != nil {
		return err
	}
	defer twin.Close()
	_, err = io.Copy(w, twin)
	return err
}

// date gives a deleted file its date back. A changed one must look new to build
// tools, and earlier turns must still know it, so its old date goes into the log.
func (r *restorer) date(m *move, root *os.Root, name string) error {
	if m.from == nil {
		return root.Chtimes(name, time.Time{}, time.Unix(0, m.to.Modified))
	}
	if err := root.Chtimes(name, time.Time{}, time.Now()); err != nil {
		return err
	}
	return r.noteDate(m, root, name)
}

func (r *restorer) noteDate(m *move, root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	n := note{Kind: noteRedated, State: &state{Size: m.to.Size, Modified: m.to.Modified}, Date: info.ModTime().UnixNano()}
	r.box.add(n)
	r.add(n)
	return r.box.flush()
}

// commit puts a staged file in its place, in one step.
func (r *restorer) commit(m *move, root *os.Root, name string) error {
	if m.onlyMetadata() {
		err := root.Chmod(name, m.to.Mode)
		if err != nil || m.now.Modified == m.to.Modified {
			return err
		}
		return r.noteDate(m, root, name)
	}
	if m.now != nil {
		unlock, err := r.files.Lock(r.ctx, m.path)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if m.inPlace() {
		return r.overwrite(m, root, name)
	}
	if err := r.unchanged(m); err != nil {
		return err
	}
	if err := root.Rename(asideName(m.path), name); err != nil || m.handedBack == "" {
		return err
	}
	return os.Remove(m.handedBack) // it is no copy any more, and would change with the file
}
