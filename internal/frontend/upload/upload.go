// Package upload adds the files that come from a browser or a chat to a prompt.
package upload

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"chela/internal/format/picture"
	"chela/internal/format/words"
	"chela/internal/protocol"
)

const (
	// folder lies in the workspace, where both the file tools and sandboxed commands can read it.
	folder = ".chela-uploads"
	// Past maxFolderBytes, files that are older than keepAtLeast make room.
	maxFolderBytes = 256 << 20
	keepAtLeast    = 30 * 24 * time.Hour
)

// Add sends a picture with the prompt. It saves any other file in the workspace, and names it in the prompt with an "@".
func Add(prompt *protocol.Request, workspace, name string, data []byte) error {
	name = plainName(name)
	if picture.Is(data) {
		prompt.Images = append(prompt.Images, protocol.Image{Name: name, Data: data})
		return nil
	}
	root, err := os.OpenRoot(workspace) // which follows no link out of the workspace
	if err != nil {
		return err
	}
	defer root.Close()
	saved, err := save(root, name, data)
	if err != nil {
		return err
	}
	makeRoom(root, maxFolderBytes)
	prompt.Text = strings.TrimLeft(prompt.Text+"\n@"+saved, "\n")
	return nil
}

// plainName keeps a name's end, with its extension, as what a mention and a shell both take for one word.
func plainName(name string) string {
	plain := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
	plain = strings.TrimRight(words.Tail(plain, 120), ".")
	if plain == "" {
		return "file"
	}
	return plain
}

// prefixOf begins a saved file's name. It shows later whether the file has
// changed, and keeps it from being one that chela acts on, such as AGENTS.md.
func prefixOf(data []byte) string {
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x-", sum[:4])
}

// save overwrites nothing. A file that comes again is kept once, unless the first has been changed.
func save(root *os.Root, name string, data []byte) (saved string, err error) {
	if err := root.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	if err := create(root, path.Join(folder, ".gitignore"), []byte("*\n")); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	stem := path.Join(folder, prefixOf(data))
	saved = stem + name
	for n := 2; ; n++ {
		if err := create(root, saved, data); !errors.Is(err, fs.ErrExist) {
			return saved, err
		}
		if earlier, ok := readRegular(root, saved); ok && bytes.Equal(earlier, data) {
			return saved, root.Chtimes(saved, time.Now(), time.Now())
		}
		saved = fmt.Sprintf("%s%d-%s", stem, n, name)
	}
}

func create(root *os.Root, name string, data []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, root.Remove(name))
	}
	return nil
}

// readRegular passes over what a command may have put in an upload's place: a pipe, a link or a huge file.
func readRegular(root *os.Root, name string) (data []byte, ok bool) {
	info, err := root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFolderBytes {
		return nil, false
	}
	data, err = root.ReadFile(name)
	return data, err == nil
}

// makeRoom deletes old uploads, the oldest first, until the folder is within
// a size. Only a file that is still as it was sent goes, since its sender has it too.
func makeRoom(root *os.Root, limit int64) {
	entries, _ := fs.ReadDir(root.FS(), folder) // the next upload tries again
	var files []fs.FileInfo
	var size int64
	for _, entry := range entries {
		if info, err := root.Lstat(path.Join(folder, entry.Name())); err == nil {
			files = append(files, info)
			size += info.Size()
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		if size <= limit || time.Since(file.ModTime()) < keepAtLeast {
			return
		}
		name := path.Join(folder, file.Name())
		data, ok := readRegular(root, name)
		if ok && strings.HasPrefix(file.Name(), prefixOf(data)) && root.Remove(name) == nil {
			size -= file.Size()
		}
	}
}
