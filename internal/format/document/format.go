package document

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
)

type format int

const (
	formatNone format = iota
	formatPDF
	// formatOffice is a zip archive of XML parts: Office's, OpenDocument or EPUB.
	formatOffice
	formatCSV
	// An OLE container: Office's format before 2007, and its wrapper for a locked file.
	formatOLE
	formatZIP
	formatMail
	formatCalendar
	formatFeed
	formatHTML
)

// A View is a way to show a file.
type View string

// ViewSource shows mail, calendars, feeds and pages as they are written.
// ViewText converts any HTML file, and ViewPictures draws a PDF's pages.
const (
	ViewDefault  View = ""
	ViewSource   View = "source"
	ViewText     View = "text"
	ViewPictures View = "pictures"
)

func (r Reader) formatOf(name string, head []byte) format {
	extension := strings.ToLower(filepath.Ext(name))
	office := slices.Contains([]string{
		".docx", ".docm", ".dotx", ".xlsx", ".xlsm", ".xltx", ".pptx", ".pptm", ".ppsx", ".potx",
		".doc", ".xls", ".xlsb", ".ppt", ".odt", ".ods", ".odp", ".odg", ".epub",
	}, extension)
	holds := func(text string) bool { return bytes.Contains(head, []byte(text)) }
	switch {
	case bytes.HasPrefix(head, []byte("%PDF-")), extension == ".pdf" && holds("%PDF-"):
		return formatPDF
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		marked := holds("[Content_Types].xml") || holds("_rels/") || holds("mimetypeapplication/vnd.oasis") || holds("mimetypeapplication/epub")
		if office || extension == ".csv" || extension == ".pdf" || marked && extension != ".zip" {
			return formatOffice
		}
		return formatZIP
	case bytes.HasPrefix(head, []byte("PK\x05\x06")):
		return formatZIP
	case office && bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return formatOLE
	case extension == ".csv", extension == ".tsv":
		return formatCSV
	case extension == ".pdf":
		return formatPDF
	case slices.Contains([]string{".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub"}, extension):
		return formatOffice
	case r.View == ViewSource:
		return formatNone
	}
	return r.textFormatOf(extension, head)
}

func (r Reader) textFormatOf(extension string, head []byte) format {
	// Without its NULs, ASCII in UTF-16 can be recognised too.
	start := strings.ToLower(strings.ReplaceAll(string(head), "\x00", ""))
	switch {
	case IsMail(extension):
		return formatMail
	case slices.Contains([]string{".html", ".htm", ".xhtml"}, extension):
		// Any other page is somebody's source code, which must be shown as it is to be edited.
		saved := strings.Contains(start, "<!-- saved from url=") || strings.Contains(start, "page saved with singlefile")
		if saved || r.View == ViewText {
			return formatHTML
		}
		return formatNone
	case strings.HasPrefix(strings.TrimLeft(start, "\ufeff\ufffd \t\r\n"), "begin:vcalendar"):
		return formatCalendar
	case (strings.Contains(start, "<rss") || strings.Contains(start, "<feed") || strings.Contains(start, "<rdf:")) && isFeed(head):
		return formatFeed
	}
	return formatNone
}

// Handles reports whether a file is one for Read, by its name and its first bytes.
func (r Reader) Handles(name string, head []byte) bool { return r.formatOf(name, head) != formatNone }

// Packs reports whether a file is a document whose text cannot be found in its bytes.
func (r Reader) Packs(name string, head []byte) bool {
	return slices.Contains([]format{formatPDF, formatOffice, formatOLE}, r.formatOf(name, head))
}

// FromOutside reports whether a file is of a kind that others write and send: any
// document but a table in plain text, however it is viewed.
func FromOutside(name string, head []byte) bool {
	kind := Reader{}.formatOf(name, head)
	return kind != formatNone && kind != formatCSV
}

// IsMail reports whether a file is a mail, whose text may be encoded.
func IsMail(name string) bool {
	return slices.Contains([]string{".eml", ".mht", ".mhtml"}, strings.ToLower(filepath.Ext(name)))
}

// Rewrites reports whether a file is text that Read shows in another form than it is written.
func (r Reader) Rewrites(name string, head []byte) bool {
	return slices.Contains([]format{formatMail, formatCalendar, formatFeed, formatHTML}, r.formatOf(name, head))
}
