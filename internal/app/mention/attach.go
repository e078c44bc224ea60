package mention

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/agent"
	"chela/internal/format/picture"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

const maxAttached = 20

// A ReadFunc reads a file through the gate, without asking.
type ReadFunc func(ctx context.Context, file Mention, origin agent.Origin) (agent.Outcome, error)

// Attached is what joins a prompt.
type Attached struct {
	Parts []protocol.Part
	// Notices tell the user which files stay mere names, and why.
	Notices []string
}

// Attach checks the images that came with a prompt, and reads the files that it names.
func Attach(ctx context.Context, places config.Places, read ReadFunc, typed string, images []protocol.Image) (Attached, error) {
	var attached Attached
	for _, given := range images {
		image, err := picture.Prepare(cmp.Or(given.Name, "image"), given.Data)
		if err != nil {
			return attached, protocol.Errorf(protocol.Invalid, "%v", err)
		}
		attached.Parts = append(attached.Parts, protocol.Part{Kind: protocol.PartImage, Image: &image})
	}
	mentions := Named(typed, existsIn(places))
	for _, image := range Images(typed, existsIn(places)) {
		if !slices.Contains(mentions, image) {
			mentions = append(mentions, image)
		}
	}
	err := attached.readAll(ctx, read, mentions, func(path string) bool { return isOutsideImage(places, path) })
	return attached, err
}

// AttachNamed reads the files that a command's text names with an "@". The words
// may be a stranger's, so unlike the user's own they vouch for no file.
func AttachNamed(ctx context.Context, places config.Places, read ReadFunc, text string) (Attached, error) {
	var attached Attached
	err := attached.readAll(ctx, read, Named(text, existsIn(places)), func(string) bool { return false })
	return attached, err
}

func existsIn(places config.Places) func(path string) bool {
	return func(path string) bool {
		_, err := os.Stat(places.Abs(path))
		return err == nil
	}
}

func (a *Attached) readAll(ctx context.Context, read ReadFunc, mentions []Mention, vouched func(path string) bool) error {
	if len(mentions) > maxAttached {
		a.Notices = append(a.Notices, fmt.Sprintf("Only the first %d of the %d files were attached.", maxAttached, len(mentions)))
		mentions = mentions[:maxAttached]
	}
	for _, file := range mentions {
		origin := agent.Mention
		if vouched(file.Path) {
			origin = agent.VouchedMention
		}
		outcome, err := read(ctx, file, origin)
		if err != nil {
			return err
		}
		a.add(file, outcome)
	}
	return nil
}

func (a *Attached) add(file Mention, outcome agent.Outcome) {
	path := file.Path
	if outcome.Result.IsError {
		reason := outcome.Result.Text
		if outcome.Refusal != nil {
			reason = outcome.Refusal.Why()
		}
		a.Notices = append(a.Notices, path+" was not attached: "+reason)
		return
	}
	part := protocol.TextPart(fileBlock(file, outcome.Result.Text))
	part.Untrusted = outcome.Result.Untrusted
	a.Parts = append(a.Parts, part)
	for _, image := range outcome.Result.Images {
		a.Parts = append(a.Parts, protocol.Part{Kind: protocol.PartImage, Image: &image})
	}
}

const blockPath, blockLines = "<file path=%q", ` lines="%d-%d"`

func fileBlock(file Mention, text string) string {
	head := fmt.Sprintf(blockPath, file.Path)
	if file.First > 0 {
		head += fmt.Sprintf(blockLines, file.First, file.Last)
	}
	return head + ">\n" + text + "\n</file>"
}

// Again reads the file of a block that was attached before, and returns the block as
// it would be now. Any other text, and a file that cannot be read unasked, stays as it is.
func Again(ctx context.Context, read ReadFunc, block string) (string, error) {
	var file Mention
	if found, _ := fmt.Sscanf(block, blockPath+blockLines, &file.Path, &file.First, &file.Last); found == 0 { // most have no lines
		return block, nil
	}
	outcome, err := read(ctx, file, agent.Mention)
	if err != nil || outcome.Refusal != nil {
		return block, err
	}
	return fileBlock(file, outcome.Result.Text), nil
}

// isOutsideImage recognises a screenshot that the user names by its own path. A
// link in the project, which anyone may have put there, vouches for nothing.
func isOutsideImage(places config.Places, path string) bool {
	path = places.Abs(path)
	if _, inside := workspace.Within(places.Root, filepath.Clean(path)); inside || !isImageName(path) {
		return false
	}
	resolved, err := workspace.Real(path)
	if err != nil {
		return false
	}
	data, err := workspace.ReadFile(resolved, picture.MaxFileBytes)
	return err == nil && picture.Is(data)
}
