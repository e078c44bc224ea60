package file

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"chela/internal/protocol"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

// commit writes the drafts. If one fails, those before it are put back.
func (f *files) commit(drafts []*draft, report string) (tool.Result, error) {
	var writes, removals []*draft
	for _, d := range drafts {
		existed := d.found.hash != ""
		switch {
		case d.exists && (!existed || !bytes.Equal(d.data, d.found.data)):
			writes = append(writes, d)
		case !d.exists && existed:
			removals = append(removals, d)
		}
	}
	// Removals come last, so that a moved file is never in neither place.
	changed := slices.Concat(writes, removals)
	if len(changed) == 0 {
		return tool.Result{Text: drafts[0].name + " already has this content."}, nil
	}
	var takeBacks []func() error
	for _, d := range changed {
		takeBack, err := d.store()
		if err != nil {
			return tool.Result{}, errors.Join(f.explain(d.path, err), takeAllBack(takeBacks))
		}
		takeBacks = append(takeBacks, takeBack)
	}
	result := tool.Result{Text: report}
	for _, d := range changed {
		hash := ""
		if d.exists {
			hash = workspace.Hash(d.data)
		}
		// After an edit to a file that had changed, the model still has not seen that change.
		if d.whole || !d.exists || d.found.seen == d.found.hash {
			f.saw(&result, d.path, hash)
		} else {
			f.Workspace.Touched(d.path, hash)
		}
		result.Change = &protocol.FileChange{Path: d.path, Before: d.found.hash, After: hash}
	}
	return result, nil
}

func (d *draft) store() (takeBack func() error, err error) {
	switch {
	case !d.exists:
		was := traitsOf(d.path)
		return func() error { return create(d.path, d.found.data, was) }, workspace.Remove(d.path)
	case d.found.hash == "":
		return func() error { return workspace.Remove(d.path) }, create(d.path, d.data, d.inherited)
	}
	return func() error { return workspace.Replace(d.path, d.found.data) }, workspace.Replace(d.path, d.data)
}

// traits are what a file that is moved or put back keeps. What is zero is left to the system.
type traits struct {
	mode     fs.FileMode
	modified time.Time
}

func traitsOf(path string) traits {
	info, err := os.Lstat(path)
	if err != nil {
		return traits{}
	}
	return traits{info.Mode(), info.ModTime()}
}

// modeOf is 0 where there is no file.
func modeOf(path string) fs.FileMode { return traitsOf(path).mode }

func create(path string, data []byte, kept traits) error {
	if err := workspace.Create(path, data); err != nil || kept.mode == 0 {
		return err
	}
	folder, err := workspace.Pin(filepath.Dir(path), false)
	if err != nil {
		return err
	}
	// Some file systems keep neither.
	_ = folder.Chmod(filepath.Base(path), kept.mode)
	_ = folder.Chtimes(filepath.Base(path), time.Time{}, kept.modified)
	return folder.Close()
}

func takeAllBack(takeBacks []func() error) error {
	var failures []error
	for _, takeBack := range slices.Backward(takeBacks) {
		if err := takeBack(); err != nil {
			failures = append(failures, fmt.Errorf("an earlier part of this change could not be taken back: %w", err))
		}
	}
	return errors.Join(failures...)
}
