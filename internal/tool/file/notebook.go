package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"chela/internal/format/notebook"
	"chela/internal/format/text"
	"chela/internal/tool"
)

// maxOutput is how much of one cell's output a read shows.
const maxOutput = 4000

func isNotebook(name string) bool { return strings.EqualFold(filepath.Ext(name), ".ipynb") }

// parseNotebook returns nil for what is no sound notebook, which is then read as text.
func parseNotebook(name string, data []byte) *notebook.Notebook {
	if !isNotebook(name) {
		return nil
	}
	content, _, err := text.Decode(data, "")
	if err != nil {
		return nil
	}
	book, _ := notebook.Parse(content)
	return book
}

func (f *files) readNotebook(name string, book *notebook.Notebook, offset, limit int) (tool.Result, error) {
	if len(book.Cells) == 0 {
		return tool.Result{Text: name + " has no cells. edit_notebook inserts one."}, nil
	}
	page := newPage(offset, limit)
	for i, cell := range book.Cells {
		if !page.wants(i + 1) {
			continue
		}
		heading := fmt.Sprintf("--- cell %d, %s", i+1, cell.Type)
		if cell.ID != "" {
			heading += ", id " + cell.ID
		}
		shown := heading + "\n" + f.shorten(cell.Text(), maxResult)
		if output := cell.Output(); output != "" {
			shown += "\n--- output\n" + f.shorten(output, maxOutput)
		}
		page.add(i+1, shown)
	}
	result, err := page.result("cell", len(book.Cells))
	result.Text += "\n[edit_notebook changes a cell: path, cell, source, action (replace, insert or delete)]"
	return result, err
}

// shorten keeps the two ends of a long text: a traceback's cause is at its end.
func (f *files) shorten(content string, most int) string {
	content = strings.TrimRight(content, "\n")
	if len(content) <= most {
		return content
	}
	content = f.Mask(content)
	return clip(content, 0, most/2) + "\n" + notebook.LeftOut + "\n" + clip(content, len(content), most/2)
}

// A cellName is a cell's id or its number, which models send quoted or not.
type cellName string

func (c *cellName) UnmarshalJSON(data []byte) error {
	var id string
	if json.Unmarshal(data, &id) != nil {
		id = string(data)
	}
	*c = cellName(id)
	return nil
}

type notebookArgs struct {
	Path   string   `json:"path"`
	Cell   cellName `json:"cell"`
	Source *string  `json:"source"`
	Action string   `json:"action"`
	Type   string   `json:"type"`
}

func (f *files) editNotebook(_ context.Context, args notebookArgs) (*tool.Plan, error) {
	args.Action = strings.ToLower(args.Action)
	args.Type = strings.ToLower(args.Type)
	switch {
	case args.Action != "" && args.Action != "replace" && args.Action != "insert" && args.Action != "delete":
		return nil, fmt.Errorf("action is replace, insert or delete, not %q", args.Action)
	case args.Type != "" && args.Type != "code" && args.Type != "markdown" && args.Type != "raw":
		return nil, fmt.Errorf("type is code, markdown or raw, not %q", args.Type)
	case args.Cell == "" && args.Action != "insert":
		return nil, errors.New(`cell is missing: give its id or its number, or action "insert" to add one at the end`)
	case args.Source == nil && args.Action != "delete" && (args.Type == "" || args.Action == "insert"):
		return nil, errors.New("source is missing: give the cell's whole text")
	}
	if args.Source != nil {
		if strings.Contains(*args.Source, notebook.LeftOut) {
			return nil, fmt.Errorf("%s stands for a part of the cell, which would be lost; use edit_file on the text around it", notebook.LeftOut)
		}
		if err := refuseMask(*args.Source); err != nil {
			return nil, err
		}
	}
	plan, err := f.changeOne(args.Path, func(d *draft) (string, error) { return f.changeCell(d, args) })
	if err != nil {
		return nil, err
	}
	if modeOf(plan.Actions[0].Target) == 0 { // an insert makes the notebook
		asTool(plan, "write_file")
	}
	return asTool(plan, "edit_file"), nil
}

func (f *files) changeCell(d *draft, args notebookArgs) (string, error) {
	before, spelling, err := d.decode("")
	if err != nil {
		return "", err
	}
	content := before
	if len(d.data) == 0 && args.Action == "insert" && isNotebook(d.name) {
		content = notebook.Empty
		d.whole = true
	} else if !d.exists {
		return "", f.missing(d.path)
	}
	book, err := notebook.Parse(content)
	if err != nil {
		return "", fmt.Errorf("%s is not a notebook: %w", d.name, err)
	}
	// An insertion destroys nothing. Any other change replaces what the model believes to be there.
	if d.found.stale() && args.Action != "insert" {
		return "", staleError(d.name)
	}
	number := len(book.Cells)
	if args.Cell == "0" && args.Action == "insert" {
		number = 0
	} else if args.Cell != "" {
		number, err = book.Number(string(args.Cell))
		if err != nil {
			return "", fmt.Errorf("%s: %w", d.name, err)
		}
	}
	var after, report string
	switch args.Action {
	case "insert":
		after = book.Insert(number, args.Type, *args.Source)
		report = fmt.Sprintf("Inserted cell %d in %s, which now has %s.", number+1, d.name, count(len(book.Cells)+1, "cell"))
	case "delete":
		after = book.Delete(number)
		report = fmt.Sprintf("Deleted cell %d of %s, which now has %s.", number, d.name, count(len(book.Cells)-1, "cell"))
	default:
		source := string(book.Cells[number-1].Source)
		if args.Source != nil {
			if err := checkElision(source, *args.Source); err != nil {
				return "", err
			}
			source = *args.Source
		}
		after = book.Replace(number, args.Type, source)
		report = fmt.Sprintf("Replaced cell %d of %s. It has not been run, and has no output.", number, d.name)
	}
	return report + d.staleRemark(), d.set(before, after, spelling)
}
