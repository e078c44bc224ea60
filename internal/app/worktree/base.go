package worktree

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"chela/internal/store/checkpoint"
	"chela/internal/system/safefile"
)

const (
	baseFile  = "base.json"
	textsFile = "base.texts"
)

// A base is what a worktree and its origin last had in common: at first the files
// that were copied, and later also those that came back. It is kept apart from git,
// where commands could change it and untracked files do not belong.
type base struct {
	folder string
	// checkpoint is the one in the origin that holds the changes which are being noted. It is empty while copying.
	checkpoint string
	// mu lets several cores call set at once.
	mu      sync.Mutex
	entries map[string]entry
	// texts is the file that the texts are appended to, once one has been.
	texts *os.File
}

type entry struct {
	state
	// IsText says that the content lies at Offset in the file of texts.
	IsText bool  `json:"text,omitzero"`
	Offset int64 `json:"offset,omitzero"`
	Size   int64 `json:"size,omitzero"`
	// Earlier holds again once the Checkpoint that brought this version back is undone.
	Earlier    *entry `json:"earlier,omitzero"`
	Checkpoint string `json:"checkpoint,omitzero"`
}

func (t *Tree) loadBase() (*base, error) {
	b := &base{folder: t.folder}
	encoded, err := os.ReadFile(filepath.Join(t.folder, baseFile))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &b.entries); err != nil {
		return nil, err
	}
	isUndone := checkpoint.Undone(t.home, t.OriginWorkspace())
	for name, noted := range b.entries {
		for noted.Earlier != nil && isUndone[noted.Checkpoint] {
			noted = *noted.Earlier
			b.entries[name] = noted
		}
	}
	return b, nil
}

// set notes a file. save has to follow.
func (b *base) set(name string, f file) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	noted := entry{state: f.state, IsText: f.isText, Checkpoint: b.checkpoint}
	if b.checkpoint != "" {
		noted.Earlier = new(b.entries[name])
	}
	if f.isText {
		noted.Size = int64(len(f.content))
		noted.Offset, err = b.addText(f.content)
		if err != nil {
			return err
		}
	}
	b.entries[name] = noted
	return nil
}

func (b *base) addText(text []byte) (offset int64, err error) {
	if b.texts == nil {
		b.texts, err = os.OpenFile(filepath.Join(b.folder, textsFile), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return 0, err
		}
	}
	offset, err = b.texts.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	_, err = b.texts.Write(text)
	return offset, err
}

func (b *base) text(name string) ([]byte, error) {
	noted := b.entries[name]
	if noted.Size == 0 {
		return nil, nil
	}
	texts, err := os.Open(filepath.Join(b.folder, textsFile))
	if err != nil {
		return nil, err
	}
	defer texts.Close()
	text := make([]byte, noted.Size)
	_, err = texts.ReadAt(text, noted.Offset)
	return text, err
}

func (b *base) close() error {
	texts := b.texts
	if texts == nil {
		return nil
	}
	b.texts = nil
	return errors.Join(texts.Sync(), texts.Close())
}

func (b *base) save() error {
	if err := b.close(); err != nil {
		return err
	}
	encoded, err := json.Marshal(b.entries)
	if err != nil {
		return err
	}
	return safefile.Write(filepath.Join(b.folder, baseFile), encoded)
}
