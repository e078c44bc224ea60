// Package document turns PDFs, office files, books, mail, calendars, feeds and
// archives into compact text, a page at a time, in bounded time and memory.
package document

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"chela/internal/format/text"
	"chela/internal/protocol"
)

const (
	// HeadBytes is how much of a file's beginning Handles wants to see.
	HeadBytes = 1024

	defaultPageBytes = 40_000
	maxFileBytes     = 1 << 30
	maxReadTime      = time.Minute
)

// A Reader reads documents. It holds no state, so one serves any number of callers.
type Reader struct {
	// CacheDir is the folder under which the PDF engine's compiled code is kept.
	CacheDir string
	// MaxBytes caps a page's text; zero means 40,000.
	MaxBytes int
	// Encoding is that of a CSV file without a BOM, if the caller knows it.
	Encoding text.Label
	View     View
	// ShowScans has a PDF's scanned pages come as pictures.
	ShowScans bool
	// Password opens a locked PDF.
	Password string
	// Attachment is the name or number of the file to read inside a mail or a ZIP.
	Attachment string

	// helper, in tests, is another program than this one to read PDFs with.
	helper string
}

// A Page is a stretch of a document's text.
type Page struct {
	// Text ends, if there is more, with the offset at which to go on.
	Text   string
	More   bool
	Images []protocol.Image
}

// Read returns at most limit units from the one numbered offset on: pages of a
// PDF, slides, rows of a workbook, lines of the rest. Zero means from the start,
// and as many as fit. Its error names the file and the cause.
func (r Reader) Read(ctx context.Context, name string, file *io.SectionReader, offset, limit int) (Page, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	clock := time.AfterFunc(maxReadTime, func() { cancel(fmt.Errorf("reading it took longer than the limit of %s", maxReadTime)) })
	defer clock.Stop()
	out := NewPager(offset, limit, cmp.Or(r.MaxBytes, defaultPageBytes))
	if err := r.read(ctx, name, file, out, clock); err != nil {
		return Page{}, fmt.Errorf("%s: %w", name, cmp.Or(context.Cause(ctx), err))
	}
	page, err := out.Page()
	if err != nil {
		return Page{}, fmt.Errorf("%s: %w", name, err)
	}
	return page, nil
}

func (r Reader) read(ctx context.Context, name string, file *io.SectionReader, out *Pager, clock *time.Timer) error {
	head := make([]byte, min(file.Size(), HeadBytes))
	if _, err := file.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	kind := r.formatOf(name, head)
	switch {
	case r.Attachment != "" && kind != formatMail && kind != formatZIP:
		return errors.New("only a mail or a ZIP has attachments")
	case kind == formatCSV && text.IsBinary(head, r.Encoding):
		return errors.New(`it is a binary file, or UTF-16 without a BOM; for that, pass encoding "utf-16le"`)
	case kind == formatCSV:
		return readCSV(ctx, file, r.Encoding, out)
	case file.Size() == 0:
		return errors.New("the file is empty")
	case kind == formatMail, kind == formatZIP:
		return r.readContainer(ctx, kind, file, out, clock)
	case file.Size() > maxFileBytes:
		return fmt.Errorf("the file is larger than the limit of %d GiB", maxFileBytes>>30)
	case kind == formatPDF:
		return r.readPDF(ctx, file, out, clock)
	case kind == formatOffice:
		return readOffice(ctx, file, out)
	case kind == formatOLE:
		return explainOLE(name, file)
	case kind == formatCalendar:
		return readCalendar(ctx, file, r.Encoding, out)
	case kind == formatFeed:
		return readFeed(ctx, file, out)
	case kind == formatHTML:
		return readSavedPage(ctx, file, out)
	}
	return errors.New("not a document")
}

// readContainer reads a mail or a ZIP or, if one is asked for, an attachment of it.
func (r Reader) readContainer(ctx context.Context, kind format, file *io.SectionReader, out *Pager, clock *time.Timer) error {
	listing := out
	if r.Attachment != "" {
		listing = NewPager(0, 1, maxLineBytes)
	}
	var files []attachment
	var err error
	if kind == formatMail {
		files, err = r.readMail(ctx, file, listing)
	} else {
		files, err = listZIP(file, listing)
	}
	if err != nil || r.Attachment == "" {
		return err
	}
	return r.readAttachment(ctx, files, out, clock)
}

// WithContext returns a reader that fails once ctx has ended, which lets a
// deadline stop a parser that knows nothing of contexts.
func WithContext(ctx context.Context, r io.Reader) io.Reader { return contextReader{ctx, r} }

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := context.Cause(c.ctx); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
