package document

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxColumns is the width of a spreadsheet.
const maxColumns = 16384

// An openDocument renders ODT, ODS, ODP and ODG files as Word's, Excel's and PowerPoint's are.
type openDocument struct {
	// styles and listStyles are keyed by name.
	styles, listStyles map[string]*node
	// outline numbers the headings that are in no list.
	outline numbering
	// byID and byStyle hold the lists that a later one may continue.
	byID, byStyle map[string]*numbering
	// notes are to be written after the current paragraph.
	notes []string
}

func readOpenDocument(a *archive, out *Pager) error {
	manifest, err := a.tree("META-INF/manifest.xml")
	if err != nil {
		return err
	}
	if len(manifest.find("encryption-data")) > 0 {
		return errLocked
	}
	styles, err := a.tree("styles.xml")
	if err != nil {
		return err
	}
	s, err := a.open("content.xml")
	if err != nil {
		return err
	}
	d := &openDocument{styles: map[string]*node{}, listStyles: map[string]*node{}, byID: map[string]*numbering{}, byStyle: map[string]*numbering{}}
	d.learnStyles(styles.child("styles"))
	for s.next() && !s.at("body") {
		if s.at("automatic-styles") {
			d.learnStyles(s.tree())
		}
	}
	switch s.next(); {
	case s.at("text"):
		d.readText(s, styles.child("master-styles"), out)
	case s.at("spreadsheet"):
		d.readSheets(s, out)
	case s.at("presentation"), s.at("drawing"):
		d.readSlides(s, out)
	case s.failure() == nil:
		return errors.New("this kind of OpenDocument file cannot be read; " + convertAdvice("pdf"))
	}
	return s.failure()
}

func (d *openDocument) learnStyles(styles *node) {
	for _, style := range styles.all() {
		switch style.name {
		case "style":
			d.styles[style.attr("name")] = style
		case "list-style":
			d.listStyles[style.attr("name")] = style
		case "outline-style":
			d.outline.style = style
		}
	}
}

// lineage is the named style, and those that it inherits from.
func (d *openDocument) lineage(name string) (styles []*node) {
	for style := d.styles[name]; style != nil && len(styles) < 20; style = d.styles[style.attr("parent-style-name")] {
		styles = append(styles, style)
	}
	return styles
}

// property looks up an attribute in one group of a style's properties.
func (d *openDocument) property(styleName, group, name string) string {
	for _, style := range d.lineage(styleName) {
		if value := style.child(group).attr(name); value != "" {
			return value
		}
	}
	return ""
}

func (d *openDocument) readText(s *scanner, masters *node, out *Pager) {
	seen := map[string]bool{"": true}
	for _, kind := range []string{"header", "footer"} {
		for _, margin := range masters.find(kind) {
			text := d.apart(margin)
			if !seen[text] {
				out.Lines("[Page " + kind + ": " + text + "]")
			}
			seen[text] = true
		}
	}
	for s.next() {
		if !s.opens || s.at("section") && s.attr("display") != "none" {
			continue
		}
		lines := d.block(s.tree())
		if len(lines) > 0 && s.err == nil && !out.Lines(strings.Join(lines, "\n")+"\n") {
			return
		}
	}
}

func (d *openDocument) readSlides(s *scanner, out *Pager) {
	out.unit = "slide"
	for number := 1; s.seek("page"); number++ {
		page := s.tree()
		heading := fmt.Sprintf("[Slide %d]", number)
		if d.property(page.attr("style-name"), "drawing-page-properties", "visibility") == "hidden" {
			heading += " (hidden)"
		}
		if !out.add(number, strings.Join(append([]string{heading}, d.blocks(page)...), "\n")) {
			return
		}
	}
}

func (d *openDocument) readSheets(s *scanner, out *Pager) {
	out.unit = "row"
	for base := 0; out.next == 0 && s.seek("table"); base += sheetStride {
		name := sheet{name: s.attr("name"), hidden: d.property(s.attr("style-name"), "table-properties", "display") == "false"}
		d.readSheet(s, "## Sheet "+name.String(), base, out)
	}
}

func (d *openDocument) readSheet(s *scanner, title string, base int, out *Pager) {
	var header headerRow
	number := 0
	titled := false
	for s.next() && !s.atEnd("table") {
		if !s.at("table-row") {
			continue
		}
		row := s.tree()
		first := number + 1
		number = min(number+max(integer(row.attr("number-rows-repeated")), 1), sheetStride)
		if base+number < out.offset && !header.open() {
			out.last = base + number
			continue
		}
		var cells sheetRow
		for column, text := range d.cells(row) {
			cells.add(column+1, text)
		}
		text := cells.text.String()
		if row.attr("visibility") == "collapse" || row.attr("visibility") == "filter" {
			text = " (hidden)" + text
		}
		if cells.count > 0 && base+first < out.offset && header.open() {
			header.consider(strconv.Itoa(first)+text, cells.count)
		}
		for n := max(first, out.offset-base); cells.count > 0 && n <= number; n++ {
			if !titled {
				out.heading = title + "\n" + header.reminder()
				titled = true
			}
			if !out.add(base+n, strconv.Itoa(n)+text) {
				return
			}
		}
	}
	if !titled && base+1 >= out.offset {
		out.add(base+1, title+" is empty.")
	}
}

// cells returns a row's texts, without the empty ones at its end.
func (d *openDocument) cells(row *node) (texts []string) {
	column := 0
	size := 0
	for _, c := range row.all() {
		text := cmp.Or(strings.Join(d.blocks(c), "\n"), c.attr("value"), c.attr("date-value"), c.attr("boolean-value"))
		if text == "" && c.attr("formula") != "" && c.attr("value-type") == "" {
			text = strings.TrimPrefix(c.attr("formula"), "of:") + " (not calculated)"
		}
		end := min(column+max(integer(c.attr("number-columns-repeated")), 1), maxColumns)
		for ; text != "" && column < end && size < maxTokenBytes; column++ {
			texts = append(texts, make([]string, column-len(texts))...)
			texts = append(texts, text)
			size += len(text)
		}
		column = end
	}
	return texts
}

func (d *openDocument) blocks(parent *node) (lines []string) {
	for _, child := range parent.all() {
		lines = append(lines, d.block(child)...)
	}
	return lines
}

// apart renders a note, a header or a text box on one line.
func (d *openDocument) apart(n *node) string {
	outer := d.notes
	d.notes = nil
	text := oneLine(strings.Join(d.blocks(n), " "))
	d.notes = outer
	return text
}

func (d *openDocument) block(n *node) (lines []string) {
	switch n.name {
	case "p":
		return d.paragraph(n, "")
	case "h":
		return d.paragraph(n, d.headingNumber(n))
	case "list":
		return d.list(n, d.numberingOf(n), 0)
	case "section":
		if n.attr("display") != "none" {
			return d.blocks(n)
		}
	case "table":
		rows := n.find("table-row")
		for i, row := range rows {
			lines = append(lines, tableRow(d.cells(row), i == 0))
		}
	case "annotation":
		return []string{"[Comment: " + strings.TrimPrefix(n.child("creator").plain()+": ", ": ") + d.apart(n) + "]"}
	case "notes":
		if text := d.apart(n); text != "" {
			return []string{"Notes: " + text}
		}
	case "frame":
		return d.frame(n)
	case "tracked-changes": // what was deleted
	default:
		return d.blocks(n)
	}
	return lines
}

func (d *openDocument) frame(n *node) []string {
	switch {
	case n.attr("class") == "page-number":
		return nil
	case n.attr("class") == "title" && n.plain() != "":
		return []string{"# " + d.apart(n)}
	case n.child("image") != nil && n.child("table") == nil:
		return []string{pictureMark(cmp.Or(n.child("desc").plain(), n.child("title").plain()))}
	}
	return d.blocks(n)
}

// paragraph gives a paragraph or a heading after its marker, and then its notes.
func (d *openDocument) paragraph(n *node, marker string) (lines []string) {
	if n.name == "h" {
		marker = strings.Repeat("#", min(rankOf(n), 6)) + " " + marker
	}
	if text := strings.TrimSpace(d.styledText(n)); text != "" {
		lines = append(lines, marker+text)
	}
	lines = append(lines, d.notes...)
	d.notes = nil
	return lines
}

func rankOf(heading *node) int { return max(integer(heading.attr("outline-level")), 1) }

// styledText marks the formats that change what text means, and leaves out hidden text.
func (d *openDocument) styledText(n *node) string {
	property := func(name string) string { return d.property(n.attr("style-name"), "text-properties", name) }
	if property("display") == "none" {
		return ""
	}
	text := d.inline(n)
	if line := property("text-line-through-style"); line != "" && line != "none" && strings.TrimSpace(text) != "" {
		text = "~~" + text + "~~"
	}
	return shiftMark(property("text-position"), text) + text
}

func (d *openDocument) inline(n *node) string {
	var text strings.Builder
	for _, child := range n.children {
		text.WriteString(strings.ReplaceAll(child.before, "\n", " "))
		switch child.name {
		case "s":
			text.WriteString(" ")
		case "tab":
			text.WriteString("\t")
		case "line-break":
			text.WriteString("\n")
		case "a":
			text.WriteString("[" + d.inline(child) + "](" + child.attr("href") + ")")
		case "note":
			label := "[^" + child.child("note-citation").plain() + "]"
			note := d.apart(child.child("note-body"))
			d.notes = append(d.notes, label+": "+note)
			text.WriteString(label)
		case "annotation", "frame", "custom-shape":
			text.WriteString(" " + d.apart(&node{children: []*node{child}}) + " ")
		case "ruby-text": // a guide to pronunciation
		default:
			text.WriteString(d.styledText(child))
		}
	}
	text.WriteString(strings.ReplaceAll(n.text, "\n", " "))
	return text.String()
}
