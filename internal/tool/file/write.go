package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/format/text"
	"chela/internal/safety/policy"
	"chela/internal/tool"
)

type writeArgs struct {
	Path     string     `json:"path"`
	Content  string     `json:"content"`
	Encoding text.Label `json:"encoding"`
}

func (f *files) write(_ context.Context, args writeArgs) (*tool.Plan, error) {
	if err := errors.Join(args.Encoding.Check(), refuseMask(args.Content)); err != nil {
		return nil, err
	}
	action, err := f.writing(args.Path)
	if err != nil {
		return nil, err
	}
	// In /tmp, a stranger's file of the same name is not the one meant.
	if action.Target, err = f.Workspace.ResolveNew(args.Path); err != nil {
		return nil, err
	}
	overwrite := func(drafts []*draft) (string, error) { return drafts[0].overwrite(args.Content, args.Encoding) }
	return f.change([]policy.Action{action}, overwrite), nil
}

func (d *draft) overwrite(content string, label text.Label) (report string, err error) {
	before, spelling, err := d.decode(label)
	if err != nil {
		return "", fmt.Errorf("%w; delete it first", err)
	}
	lines := count(strings.Count(strings.TrimSuffix(content, "\n"), "\n")+min(len(content), 1), "line")
	d.whole = true
	if !d.exists {
		return fmt.Sprintf("Created %s (%s).", d.name, lines), d.set("", content, spelling)
	}
	// The model never sees line ends, so it cannot mean to change them unless it sends some,
	// or changes nothing else.
	if strings.Contains(before, "\r\n") && !strings.Contains(content, "\r\n") {
		plain := toLF(before)
		switch {
		case content == plain:
			lines += ", whose ends are now LF instead of CRLF"
		case len(before) > maxCompared:
			content = strings.ReplaceAll(content, "\n", usualEnd(before))
		default:
			content = rewrite(before, plain, content, usualEnd(before), nil)
		}
	}
	if before != "" && content != before {
		if d.found.seen == "" {
			return "", fmt.Errorf("%s already exists and you have not read it; read it first, or use edit_file", d.name)
		}
		if d.found.stale() {
			return "", staleError(d.name)
		}
	}
	if err := checkElision(before, content); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %s (%s).", d.name, lines), d.set(before, content, spelling)
}

// maxCompared is the largest file whose lines are matched with the new ones, to keep each one's end.
const maxCompared = 1 << 20
