package document

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"strings"
	"sync"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"
	"golang.org/x/net/html/charset"

	"chela/internal/format/text"
)

const maxMailDepth, maxMailParts = 20, 1000

// knowCharsets spares start-up the library's own table of them.
var knowCharsets = sync.OnceFunc(func() { message.CharsetReader = charset.NewReaderLabel })

// A letter is a decoded EML file.
type letter struct {
	ctx         context.Context
	header      mail.Header
	attachments []attachment
	decoder     text.Decoder
	parts       int
}

// A mailBody is the text of a part of a mail, and whether it came from HTML.
type mailBody struct {
	text string
	html bool
}

func (r Reader) readMail(ctx context.Context, file *io.SectionReader, out *Pager) ([]attachment, error) {
	if file.Size() > 2*maxPartInMemory {
		return nil, fmt.Errorf("the mail is larger than the limit of %d MiB", 2*maxPartInMemory>>20)
	}
	knowCharsets()
	// Only a BOM counts here: each part names its own encoding.
	source, err := io.ReadAll(new(text.Decoder).Reader(WithContext(ctx, file)))
	if err != nil {
		return nil, err
	}
	// The parser misses a boundary whose line ends in another way than the first.
	if bytes.Contains(source, []byte("\r")) && !bytes.Contains(source, []byte("ncoding: binary")) {
		source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))
		source = bytes.ReplaceAll(source, []byte("\r"), []byte("\n"))
	}
	if bytes.HasPrefix(source, []byte("From ")) { // the line that a mailbox puts before each mail
		_, source, _ = bytes.Cut(source, []byte("\n"))
	}
	root, err := message.Read(bytes.NewReader(source))
	if root == nil {
		return nil, fmt.Errorf("not a mail: %.200s", err.Error())
	}
	l := letter{ctx: ctx, header: mail.Header{Header: root.Header}, decoder: text.Decoder{Label: r.Encoding}}
	body, err := l.walk(root, 0)
	if ctx.Err() != nil || errors.Is(err, errTooComplex) {
		return nil, cmp.Or(ctx.Err(), err)
	}
	for _, name := range []string{"From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject"} {
		for fields := l.header.FieldsByKey(name); fields.Next(); {
			// One that cannot be decoded comes as it is written.
			if value, _ := fields.Text(); value != "" {
				out.Lines(name + ": " + oneLine(l.decoder.Readable(value)))
			}
		}
	}
	for i, a := range l.attachments {
		out.Lines(fmt.Sprintf("Attachment %d: %s (%d bytes)", i+1, a.name, a.size))
	}
	if len(l.attachments) > 0 {
		out.Lines("[To read one, pass its name or number as attachment.]")
	}
	if err != nil {
		out.Lines(fmt.Sprintf("[The mail is damaged or incomplete: %.200s]", err.Error()))
	}
	out.Lines("\n" + strings.TrimSpace(strings.ReplaceAll(body.text, "\r\n", "\n")))
	if l.decoder.Guessed {
		out.text.WriteString(text.AssumedNote)
	}
	return l.attachments, nil
}

// walk collects a part's attachments, and returns its text, or as much as could be read.
func (l *letter) walk(part *message.Entity, depth int) (mailBody, error) {
	l.parts++
	if depth > maxMailDepth || l.parts > maxMailParts {
		return mailBody{}, errTooComplex
	}
	kind, _, _ := part.Header.ContentType()
	children := part.MultipartReader()
	if children == nil {
		return l.leaf(part, kind)
	}
	var whole mailBody
	for {
		child, err := children.NextPart()
		if child == nil && errors.Is(err, io.EOF) {
			return whole, nil
		} else if child == nil {
			return whole, err
		}
		body, err := l.walk(child, depth+1)
		switch {
		case strings.TrimSpace(body.text) == "":
		case kind != "multipart/alternative":
			whole = mailBody{whole.text + "\n\n" + body.text, whole.html || body.html}
		// The plain version is often only "view this mail in a browser".
		case whole.text == "" || body.html:
			whole = body
		}
		if err != nil {
			return whole, err
		}
	}
}

func (l *letter) leaf(part *message.Entity, kind string) (mailBody, error) {
	data, err := io.ReadAll(part.Body)
	name, _ := (&mail.AttachmentHeader{Header: part.Header}).Filename()
	disposition, _, _ := part.Header.ContentDisposition()
	isText := !strings.Contains(kind, "/") || strings.HasPrefix(kind, "text/plain") || strings.HasPrefix(kind, "text/html")
	if !isText || name != "" || disposition == "attachment" {
		l.attachments = append(l.attachments, attachment{
			name: cmp.Or(oneLine(l.decoder.Readable(name)), fmt.Sprintf("part%d%s", len(l.attachments)+1, extensionOf(kind))),
			size: uint64(len(data)),
			open: func() (io.Reader, error) { return bytes.NewReader(data), err },
		})
		return mailBody{}, err
	}
	body := mailBody{text: l.decoder.Readable(string(data)), html: strings.HasPrefix(kind, "text/html")}
	if !body.html {
		return body, err
	}
	converted, convertErr := htmlText(l.ctx, body.text)
	body.text = converted
	return body, cmp.Or(err, convertErr)
}

func extensionOf(kind string) string {
	switch kind {
	case "message/rfc822":
		return ".eml"
	case "text/calendar":
		return ".ics"
	}
	if known, _ := mime.ExtensionsByType(kind); len(known) > 0 {
		return known[0]
	}
	return ""
}
