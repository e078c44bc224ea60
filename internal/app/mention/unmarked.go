package mention

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"chela/internal/agent"
	"chela/internal/agent/redraft"
	"chela/internal/protocol"
	"chela/internal/system/workspace"
	"chela/internal/tool/file"
)

const (
	// A file that is named without an "@" is attached only where that costs less than the call to read it would.
	maxUnmarkedFiles = 4
	maxUnmarkedBytes = 4 << 10
	// maxLookedAt bounds the search for a file that is named without its folder.
	maxLookedAt = 2000
)

// Unmarked attaches the small files that a prompt names without an "@".
type Unmarked struct {
	Files *workspace.Workspace
	Model protocol.Model
	Read  ReadFunc
	// History is searched for the files that the model has already.
	History []*protocol.Message
}

// Attach returns a part for each file, and their paths. The user did not ask for
// it, so a file that cannot be read unasked is passed over in silence.
func (u Unmarked) Attach(ctx context.Context, typed string) (parts []protocol.Part, paths []string, err error) {
	isSmall := u.Model.Profile() == protocol.SmallProfile
	// Together they take at most about an eighth of the window.
	room := int64(u.Model.ContextWindow / 2)
	for _, name := range u.find(ctx, fileWords(typed), isSmall) {
		info, err := os.Lstat(filepath.Join(u.Files.Dir(), name))
		if err != nil || info.Size() > min(maxUnmarkedBytes, room) || len(paths) == maxUnmarkedFiles {
			continue
		}
		outcome, err := u.Read(ctx, Mention{Path: name}, agent.Mention)
		if err != nil {
			return nil, nil, err
		}
		if outcome.Result.IsError {
			continue
		}
		content, lines := file.Unnumbered(outcome.Result.Text)
		text := fileBlock(Mention{Path: name}, outcome.Result.Text)
		if isSmall && lines > 0 {
			text = redraft.Block(fmt.Sprintf("%s (%d lines)", name, lines), content)
		}
		if u.wasAttached(name, text) {
			continue
		}
		room -= info.Size()
		parts = append(parts, protocol.TextPart(text))
		paths = append(paths, name)
	}
	return parts, paths, nil
}

// wasAttached reports whether the newest word on a file in the history is this very text.
func (u Unmarked) wasAttached(name, text string) bool {
	for _, message := range slices.Backward(u.History) {
		for _, part := range message.Parts {
			if part.Text == text {
				return true
			}
			if part.Call != nil && strings.Contains(string(part.Call.Arguments), path.Base(name)) {
				return false
			}
		}
	}
	return false
}

// fileWords lists the words that look like a file's name or path, other than those behind an "@".
func fileWords(text string) []string {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`()[]<>,;:!?", r) }
	var found []string
	for word := range strings.FieldsFuncSeq(text[:min(len(text), maxScannedBytes)], isSeparator) {
		word = strings.TrimPrefix(filepath.ToSlash(strings.TrimRight(word, ".")), "./")
		isPath := strings.ContainsAny(word, "./") && filepath.IsLocal(word)
		if isPath && word[0] != '@' && !isImageName(word) && !slices.Contains(found, word) {
			found = append(found, word)
		}
	}
	return found
}

// find returns the plain files that the words name, in their order, leaving out
// what git ignores. With search, a bare name also finds the only file of that name.
func (u Unmarked) find(ctx context.Context, names []string, search bool) []string {
	if !search {
		names = slices.DeleteFunc(names, func(name string) bool {
			_, err := os.Lstat(filepath.Join(u.Files.Dir(), name))
			return err != nil
		})
	}
	if len(names) == 0 {
		return nil
	}
	var mu sync.Mutex
	matches := map[string][]string{}
	lookedAt := 0
	_, _ = u.Files.Walk(ctx, u.Files.Dir(), func(e workspace.Entry) bool { // a failure only costs the model a read
		mu.Lock()
		defer mu.Unlock()
		lookedAt++
		for _, name := range names {
			if e.Type.IsRegular() && (name == e.Rel || search && name == e.Name) {
				matches[name] = append(matches[name], e.Rel)
			}
		}
		leadsThere := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, e.Rel+"/") })
		return e.Type.IsDir() && (leadsThere || search && lookedAt < maxLookedAt)
	})
	var found []string
	for _, name := range names {
		switch {
		case slices.Contains(matches[name], name):
			found = append(found, name)
		case len(matches[name]) == 1 && lookedAt < maxLookedAt:
			found = append(found, matches[name][0])
		}
	}
	return found
}
