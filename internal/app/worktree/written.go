package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

// writtenFile lists, each before a NUL, what file tools wrote into folders of build output.
const writtenFile = "written"

// NoteWritten has these files come back even from a folder such as dist, since no build would make them again.
func (t *Tree) NoteWritten(paths []string) error {
	var names strings.Builder
	for _, path := range paths {
		name, inside := workspace.Within(t.Root, path)
		folders := strings.Split(filepath.Dir(name), string(filepath.Separator))
		if inside && slices.ContainsFunc(folders, isGenerated) && !slices.Contains(folders, ".git") && !t.isShared(name) {
			names.WriteString(name + "\x00")
		}
	}
	if names.Len() == 0 {
		return nil
	}
	list, err := safefile.OpenAppend(filepath.Join(t.folder, writtenFile))
	if err != nil {
		return err
	}
	_, err = list.WriteString(names.String())
	return errors.Join(err, list.Close())
}

func (t *Tree) written() ([]string, error) {
	list, err := os.ReadFile(filepath.Join(t.folder, writtenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return splitNames(string(list)), err
}
