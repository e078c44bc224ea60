package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/format/text"
	"chela/internal/tool"
)

type replacement struct {
	Old string `json:"old_string"`
	// New is nil if it was left out, which must not pass for a deletion.
	New *string `json:"new_string"`
	All bool    `json:"replace_all"`
}

type editArgs struct {
	Path string `json:"path"`
	replacement
	Edits    []replacement `json:"edits"`
	Encoding text.Label    `json:"encoding"`
}

// replacements lists the call's edits in order. Models that fill in every
// argument send an empty pair beside edits, and that is none.
func (a editArgs) replacements() []replacement {
	var all []replacement
	if len(a.Edits) == 0 || a.Old != "" || a.New != nil && *a.New != "" {
		all = append(all, a.replacement)
	}
	for _, edit := range a.Edits {
		edit.All = edit.All || a.All
		all = append(all, edit)
	}
	return all
}

func (f *files) edit(_ context.Context, args editArgs) (*tool.Plan, error) {
	if err := args.Encoding.Check(); err != nil {
		return nil, err
	}
	edits := args.replacements()
	for _, edit := range edits {
		if edit.New == nil {
			return nil, &tool.ArgumentError{Err: errors.New(`"new_string" is missing; "" deletes old_string`)}
		}
		if err := refuseMask(*edit.New); err != nil {
			return nil, err
		}
	}
	return f.changeOne(args.Path, func(d *draft) (string, error) {
		if len(edits) == 1 && edits[0].Old == "" && len(d.data) == 0 {
			return d.overwrite(*edits[0].New, args.Encoding)
		}
		return f.applyEdits(d, edits, args.Encoding)
	})
}

// applyEdits makes each edit to what the one before it left.
func (f *files) applyEdits(d *draft, edits []replacement, label text.Label) (string, error) {
	if !d.exists {
		return "", fmt.Errorf("%w To create it, call write_file", f.missing(d.path))
	}
	before, spelling, err := d.decode(label)
	if err != nil {
		return "", err
	}
	after := before
	var reports []string
	for i, edit := range edits {
		var report string
		after, report, err = f.applyEdit(d, after, edit, spelling)
		if err != nil && len(edits) > 1 {
			return "", fmt.Errorf("edit %d of %d failed, so none was made: %w", i+1, len(edits), err)
		} else if err != nil {
			return "", err
		}
		reports = append(reports, report)
	}
	return fmt.Sprintf("Edited %s: %s.%s", d.name, strings.Join(reports, "; "), d.staleRemark()), d.set(before, after, spelling)
}

func (d *draft) staleRemark() string {
	if !d.found.stale() {
		return ""
	}
	return " It had changed since you read it, and those changes are kept."
}

func (f *files) applyEdit(d *draft, content string, edit replacement, spelling text.Spelling) (after, report string, err error) {
	fresh := *edit.New
	switch {
	case edit.Old == "":
		return "", "", fmt.Errorf("old_string is empty, but %s is not. Call edit_file again with the lines to change as old_string. "+
			"To add text, give the line before it as old_string, and that line with the addition as new_string. The file ends in:\n%s", d.name, f.lastLine(content))
	case edit.Old == fresh:
		return "", "", fmt.Errorf("old_string and new_string are the same, so nothing changed. Call edit_file again with the text "+
			"as it is now as old_string, and as it should become as new_string. %s", f.nearest(content, edit.Old))
	case spelling.Unknown && text.MaySplit(content, firstLine(edit.Old)):
		return "", "", encodingError(d.name)
	}
	if err := checkElision(edit.Old, fresh); err != nil {
		return "", "", err
	}
	// In a file that has changed, only an exact match in one place is surely what the model meant.
	if d.found.stale() {
		after, report, err = replaceExact(content, edit.Old, fresh, false)
		if errors.Is(err, errNoMatch) {
			return "", "", fmt.Errorf("%s has changed since you read it, and old_string is not in it now. %s", d.name, f.nearest(content, edit.Old))
		} else if err != nil {
			return "", "", staleError(d.name)
		}
		return after, report, nil
	}
	after, report, err = replace(content, edit.Old, fresh, edit.All)
	if errors.Is(err, errNoMatch) {
		return "", "", fmt.Errorf("old_string is not in %s. %s%s", d.name, f.nearest(content, edit.Old), missRemark(d.name, spelling))
	} else if err != nil {
		return "", "", fmt.Errorf("%s: %w", d.name, err)
	}
	return after, report, nil
}

// missRemark names the cause of a miss where the model has read the file in another form.
func missRemark(name string, spelling text.Spelling) string {
	switch {
	case spelling.Unknown:
		return "\nThe file is not UTF-8. " + encodingAdvice + "."
	case isNotebook(name):
		return "\nTo change a notebook's cell, call edit_notebook."
	}
	return ""
}

func firstLine(content string) string {
	line, _, _ := strings.Cut(content, "\n")
	return strings.TrimSuffix(line, "\r")
}

func (f *files) lastLine(content string) string {
	content = strings.TrimRight(content, " \t\r\n")
	return printable(clip(f.Mask(content[strings.LastIndexByte(content, '\n')+1:]), 0, maxShown))
}
