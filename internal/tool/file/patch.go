package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"chela/internal/format/text"
	"chela/internal/safety/policy"
	"chela/internal/tool"
)

type patchArgs struct {
	Patch string `json:"patch"`
}

func (f *files) patch(_ context.Context, args patchArgs) (*tool.Plan, error) {
	sections, err := parsePatch(args.Patch)
	if err != nil {
		return nil, err
	}
	var actions []policy.Action
	for _, s := range sections {
		own, err := f.actionsOf(s)
		if err != nil {
			return nil, err
		}
		actions = append(actions, own...)
	}
	plan := f.change(actions, func(drafts []*draft) (string, error) {
		var reports []string
		for _, s := range sections {
			source := drafts[0]
			if s.moveTo != "" {
				drafts = drafts[1:]
			}
			report, err := f.applySection(s, source, drafts[0])
			if err != nil {
				return "", fmt.Errorf("no file was changed: %w", err)
			}
			reports = append(reports, report)
			drafts = drafts[1:]
		}
		return strings.Join(reports, "\n"), nil
	})
	for _, s := range sections {
		if s.verb == updateFile {
			asTool(plan, "edit_file")
		}
		if s.verb == addFile || s.moveTo != "" {
			asTool(plan, "write_file")
		}
		if s.verb == deleteFile || s.moveTo != "" {
			asTool(plan, "delete_file")
		}
	}
	return plan, nil
}

// actionsOf returns one action, or two for a move.
func (f *files) actionsOf(s *section) ([]policy.Action, error) {
	fresh := []string{s.content}
	for _, h := range s.hunks {
		fresh = append(fresh, h.side('+')...)
	}
	if err := refuseMask(strings.Join(fresh, "\n")); err != nil {
		return nil, err
	}
	action, err := f.writing(s.path)
	if err != nil || s.verb != deleteFile && s.moveTo == "" {
		return []policy.Action{action}, err
	}
	if itself, err := f.resolveName(s.path); err == nil && modeOf(itself)&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a link; remove it with delete_file, or move it with a command", s.path)
	}
	action.Kind = policy.Delete
	if s.verb == deleteFile {
		return []policy.Action{action}, nil
	}
	destination, err := f.writing(s.moveTo)
	return []policy.Action{action, destination}, err
}

// applySection leaves its result in destination, which is source unless the file moves.
func (f *files) applySection(s *section, source, destination *draft) (string, error) {
	if destination.exists && (s.verb == addFile || destination != source) {
		return "", fmt.Errorf("%s already exists; change it with *** Update File", destination.name)
	}
	if s.verb == addFile {
		return source.overwrite(s.content, "")
	}
	if !source.exists {
		return "", f.missing(source.path)
	}
	before, spelling, err := source.decode("")
	if s.verb == deleteFile {
		if source.found.stale() {
			return "", staleError(source.name)
		}
		source.remove()
		return "Deleted " + source.name + ".", nil
	}
	source.after = before
	if len(s.hunks) == 0 && destination == source {
		return "", fmt.Errorf("the patch has no lines for %s", source.name)
	}
	if len(s.hunks) > 0 {
		if err != nil {
			return "", err
		}
		if err := f.applyHunks(source, before, s.hunks, spelling); err != nil {
			return "", err
		}
	}
	if destination == source {
		return "Edited " + source.name + "." + source.staleRemark(), nil
	}
	destination.exists = true
	destination.data = source.data
	destination.after = source.after
	destination.decoded = true
	destination.inherited = traitsOf(source.path)
	if !bytes.Equal(source.data, source.found.data) {
		destination.inherited.modified = time.Time{}
	}
	destination.whole = source.found.seen == source.found.hash
	source.remove()
	return "Moved " + source.name + " to " + destination.name + ".", nil
}

func (d *draft) remove() {
	if !d.decoded { // a binary file, which the diff then names
		d.before = string(d.data)
		d.decoded = true
	}
	d.exists = false
	d.data = nil
	d.after = ""
}

func (f *files) applyHunks(d *draft, content string, hunks []*hunk, spelling text.Spelling) error {
	// With an end on its last line, every line is alike. The end is taken off again below.
	padded := content
	usual := usualEnd(content)
	if content != "" && !strings.HasSuffix(content, "\n") {
		padded += usual
	}
	places, err := f.placeHunks(d, padded, hunks)
	if err != nil {
		return fmt.Errorf("%w%s", err, missRemark(d.name, spelling))
	}
	var out strings.Builder
	out.Grow(len(padded))
	done := 0
	for i, h := range hunks {
		out.WriteString(padded[done:places[i].start])
		piece, err := patched(padded, places[i], h, usual)
		if err != nil {
			return fmt.Errorf("%s: hunk %d: %w", d.name, i+1, err)
		}
		out.WriteString(piece)
		done = places[i].end
	}
	out.WriteString(padded[done:])
	after := out.String()
	if len(padded) > len(content) {
		after = strings.TrimSuffix(strings.TrimSuffix(after, "\n"), "\r")
	}
	return d.set(content, after, spelling)
}

// patched is what becomes of the lines at place. Those that stay keep their bytes.
func patched(content string, place span, h *hunk, usual string) (string, error) {
	if len(h.lines) == 0 {
		return "", nil
	}
	old := strings.Join(h.side('-'), "\n")
	fresh := strings.Join(h.side('+'), "\n")
	if err := checkElision(old, fresh); err != nil {
		return "", err
	}
	original := content[place.start:place.end]
	indent := func(lead string) string { return lead }
	if strings.TrimSpace(old) != "" && !sameIndents(original, h.side('-')) {
		var err error
		indent, err = reindenter(toLF(original), old, fresh, content)
		if err != nil {
			return "", errors.New("its lines are indented otherwise than the file's; read the file, and copy them")
		}
	}
	var out strings.Builder
	end := endAt(content, place.start+1, usual)
	for _, line := range h.lines {
		if line[0] == '+' {
			lead, body := splitIndent(line[1:])
			if body != "" {
				lead = indent(lead)
			}
			out.WriteString(lead + body + end)
			continue
		}
		own := original[:strings.IndexByte(original, '\n')+1]
		original = original[len(own):]
		end = endAt(own, len(own), usual)
		if line[0] == ' ' {
			out.WriteString(own)
		}
	}
	return out.String(), nil
}

func sameIndents(original string, said []string) bool {
	for _, line := range said {
		var own string
		own, original, _ = strings.Cut(original, "\n")
		saidLead, body := splitIndent(line)
		ownLead, _ := splitIndent(own)
		if body != "" && saidLead != ownLead {
			return false
		}
	}
	return true
}
