package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"chela/internal/format/document"
	"chela/internal/format/picture"
	"chela/internal/format/text"
	"chela/internal/protocol"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

const (
	defaultLines = 2000
	maxLine      = 16_000
	// maxEditable is the size of the largest file that is held whole, to be changed.
	maxEditable = 32 << 20
	// margin is read beyond a cut, so that a secret across it is still recognised.
	margin = 16 << 10
)

type readArgs struct {
	Path       string        `json:"path"`
	Offset     int           `json:"offset"`
	Limit      int           `json:"limit"`
	Encoding   text.Label    `json:"encoding"`
	View       document.View `json:"view"`
	Password   string        `json:"password"`
	Attachment string        `json:"attachment"`
}

func (f *files) read(_ context.Context, args readArgs) (*tool.Plan, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return nil, errors.New("offset and limit cannot be negative: offset is the first line, from 1")
	}
	if err := args.Encoding.Check(); err != nil {
		return nil, err
	}
	switch args.View {
	case document.ViewDefault, document.ViewSource, document.ViewText, document.ViewPictures:
	default:
		return nil, errors.New("view is source, text or pictures")
	}
	path, err := f.resolve(args.Path)
	if err != nil {
		return nil, err
	}
	return reading(path, f.Workspace.Show(path), func(ctx context.Context) (tool.Result, error) {
		result, err := f.readPath(ctx, path, args)
		if err != nil {
			return result, f.explain(path, err)
		}
		return result, nil
	}), nil
}

func (f *files) readPath(ctx context.Context, path string, args readArgs) (tool.Result, error) {
	file, info, err := workspace.Open(path)
	if err != nil {
		return tool.Result{}, err
	}
	defer file.Close()
	if info.IsDir() {
		return f.list(path, args.Offset, args.Limit)
	}
	name := f.Workspace.Show(path)

	// What can be edited is read once, so that the hash is of the bytes shown.
	var head bytes.Buffer
	size, wanted := info.Size(), int64(64<<10)
	if size <= maxEditable {
		wanted = maxEditable
		head.Grow(int(size) + bytes.MinRead)
	}
	if _, err := head.ReadFrom(io.LimitReader(file, wanted)); err != nil {
		return tool.Result{}, err
	}
	data := head.Bytes()
	content := io.NewSectionReader(file, 0, size)
	if size <= maxEditable {
		content = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}

	var result tool.Result
	start := data[:min(len(data), document.HeadBytes)]
	reader := f.documentReader(args)
	book := parseNotebook(name, data)
	switch {
	case book != nil:
		result, err = f.readNotebook(name, book, args.Offset, args.Limit)
	case picture.Is(start):
		result, err = readImage(name, content)
	case reader.Handles(name, start):
		result, err = readDocument(ctx, reader, name, content, start, args)
	case text.IsBinary(data, args.Encoding):
		err = fmt.Errorf("%s is a binary file of %d bytes; inspect it with a shell command", name, content.Size())
	default:
		result, err = f.readText(ctx, name, content, args)
		reader.View = document.ViewText
		if result.Truncated && args.View == document.ViewDefault && reader.Rewrites(name, start) {
			result.Advice = `view: "text" gives what the page says, without its markup.`
		}
	}
	result.Untrusted = document.FromOutside(name, start) || args.View == document.ViewText
	if err == nil && size <= maxEditable {
		f.saw(&result, path, workspace.Hash(data))
	}
	return result, err
}

func readImage(name string, content *io.SectionReader) (tool.Result, error) {
	data, err := io.ReadAll(io.LimitReader(content, picture.MaxFileBytes+1))
	if err != nil {
		return tool.Result{}, err
	}
	image, err := picture.Prepare(name, data)
	if err != nil {
		return tool.Result{}, err
	}
	return tool.Result{Text: "Image " + name, Images: []protocol.Image{image}}, nil
}

func (f *files) readText(ctx context.Context, name string, content *io.SectionReader, args readArgs) (tool.Result, error) {
	decoder := text.Decoder{Label: args.Encoding}
	lines := bufio.NewReaderSize(decoder.Reader(document.WithContext(ctx, content)), maxLine+margin)
	page := newPage(args.Offset, args.Limit)
	number, total := 0, 0
	for {
		raw, err := lines.ReadSlice('\n')
		if len(raw) == 0 && errors.Is(err, io.EOF) {
			break
		}
		number++
		shown := page.wants(number)
		var line string
		if shown {
			line = strings.TrimSuffix(strings.TrimSuffix(string(raw), "\n"), "\r")
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return tool.Result{}, err
		}
		remark := ""
		if len(line) > maxLine {
			line = strings.TrimSuffix(clip(f.Mask(line), 0, maxLine), "…")
			remark = "… [line cut; grep shows the text around a match]"
			page.cut = true
		}
		if shown {
			page.add(number, strconv.Itoa(number)+"\t"+decoder.Readable(line)+remark)
		}
		if page.next > 0 && content.Size() > maxEditable {
			total = 0 // counting the rest would take long
			break
		}
		total = number
	}
	if number == 0 {
		return tool.Result{Text: name + " is empty."}, nil
	}
	result, err := page.result("line", total)
	if page.next == 0 {
		result.Text += "\n[" + count(total, "line") + " in all]"
	}
	if decoder.Guessed {
		result.Text += "\n" + text.AssumedNote
	}
	return result, err
}

func (f *files) list(path string, offset, limit int) (tool.Result, error) {
	folder, err := workspace.OpenFolder(path)
	if err != nil {
		return tool.Result{}, err
	}
	defer folder.Close()
	entries, err := folder.Entries()
	if err != nil {
		return tool.Result{}, err
	}
	if len(entries) == 0 {
		return tool.Result{Text: f.Workspace.Show(path) + " is an empty folder."}, nil
	}
	page := newPage(offset, limit)
	for i, entry := range entries {
		if !page.wants(i + 1) {
			continue
		}
		line, full := oneLine(entry.Name()), folder.Join(entry.Name())
		if entry.IsDir() {
			line += "/"
		}
		if f.Hidden(full) {
			line += " (closed by the permissions)"
		} else if entry.Type()&os.ModeSymlink != 0 {
			target, _ := os.Readlink(full) // a link that has just gone shows no target
			line += " -> " + oneLine(target)
		}
		page.add(i+1, line)
	}
	return page.result("item", len(entries))
}

// oneLine quotes a name that could pass for several lines of a listing.
func oneLine(name string) string {
	if strings.ContainsAny(name, "\r\n") {
		return strconv.Quote(name)
	}
	return printable(name)
}

// A page gathers numbered lines up to a count and a size.
type page struct {
	first, limit int
	// next is the first line that did not fit, or 0.
	next int
	cut  bool
	text strings.Builder
}

func newPage(offset, limit int) *page {
	if limit == 0 {
		limit = defaultLines
	}
	return &page{first: max(offset, 1), limit: limit}
}

func (p *page) wants(number int) bool { return number >= p.first && p.next == 0 }

func (p *page) add(number int, line string) {
	if number-p.first >= p.limit || p.text.Len() > 0 && p.text.Len()+len(line) > maxResult {
		p.next = number
		return
	}
	p.text.WriteString(line)
	p.text.WriteByte('\n')
}

// result closes the page. A total of 0 is unknown.
func (p *page) result(noun string, total int) (tool.Result, error) {
	if total > 0 && p.first > total {
		return tool.Result{}, fmt.Errorf("offset %d is past the end: there is a total of %s", p.first, count(total, noun))
	}
	if p.next > 0 {
		of := ""
		if total > 0 {
			of = " of " + strconv.Itoa(total)
		}
		fmt.Fprintf(&p.text, "[%ss %d-%d%s; go on with offset=%d]", noun, p.first, p.next-1, of, p.next)
	}
	return tool.Result{Text: strings.TrimSuffix(p.text.String(), "\n"), Truncated: p.next > 0 || p.cut}, nil
}
