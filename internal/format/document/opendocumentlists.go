package document

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"chela/internal/format/words"
)

// A numbering counts the items of an OpenDocument list, which may be in several pieces.
type numbering struct {
	style *node
	// counts holds each level's last number, or 0 where it has not begun.
	counts [10]int
}

// numberingOf finds the list that an outermost one continues, or begins another.
func (d *openDocument) numberingOf(list *node) *numbering {
	name := list.attr("style-name")
	found := d.byID[list.attr("continue-list")]
	if found == nil && list.attr("continue-numbering") == "true" {
		found = d.byStyle[name]
	}
	found = cmp.Or(found, &numbering{})
	found.style = cmp.Or(d.listStyles[name], found.style)
	d.byStyle[name] = found
	if id := list.attr("id"); id != "" {
		d.byID[id] = found
	}
	return found
}

func (d *openDocument) list(list *node, numbers *numbering, level int) (lines []string) {
	outer := numbers.style
	numbers.style = cmp.Or(d.listStyles[list.attr("style-name")], outer)
	indent := strings.Repeat("  ", level)
	for _, item := range list.all() {
		for i, child := range slices.DeleteFunc(slices.Clone(item.all()), func(n *node) bool { return n.name == "soft-page-break" }) {
			// An item that only holds a deeper list has no number of its own.
			if child.name == "list" {
				lines = append(lines, d.list(child, numbers, level+1)...)
				continue
			}
			marker := "  "
			if i == 0 && item.name == "list-item" {
				marker = numbers.next(level, integer(item.attr("start-value")))
			}
			switch child.name {
			case "h":
				lines = append(lines, d.paragraph(child, strings.TrimLeft(marker, " "))...)
			case "p":
				lines = append(lines, d.paragraph(child, indent+marker)...)
			default:
				lines = append(lines, d.block(child)...)
			}
		}
	}
	numbers.style = outer
	return lines
}

// headingNumber counts a heading that is in no list, unless its style takes it out of the outline.
func (d *openDocument) headingNumber(heading *node) string {
	if d.outline.style == nil || heading.attr("is-list-header") == "true" {
		return ""
	}
	for _, style := range d.lineage(heading.attr("style-name")) {
		if list, named := lookUp(style.attributes, "list-style-name"); named && list != d.outline.style.attr("name") {
			return ""
		} else if named {
			break
		}
	}
	return d.outline.next(rankOf(heading)-1, integer(heading.attr("start-value")))
}

func (n *numbering) format(level int) *node {
	for _, format := range n.style.all() {
		if format.attr("level") == strconv.Itoa(level+1) {
			return format
		}
	}
	return nil
}

// next counts one more item, or restarts at a number other than 0, and spells its marker.
func (n *numbering) next(level, restart int) string {
	level = min(level, len(n.counts)-1)
	if n.counts[level] > 0 {
		n.counts[level]++
	}
	n.counts[level] = cmp.Or(restart, n.counts[level])
	clear(n.counts[level+1:])
	format := n.format(level)
	var shown []string
	for above := range level + 1 {
		n.counts[above] = cmp.Or(n.counts[above], integer(n.format(above).attr("start-value")), 1)
		style := n.format(above).attr("num-format")
		if style != "" && level-above < max(integer(format.attr("display-levels")), 1) {
			shown = append(shown, spell(n.counts[above], nameInWord(style)))
		}
	}
	if format == nil || format.name == "list-level-style-bullet" || format.name == "list-level-style-image" {
		return "- "
	}
	marker := format.attr("num-prefix") + strings.Join(shown, ".") + format.attr("num-suffix")
	return strings.TrimLeft(words.Head(marker, 100)+" ", " ")
}

// nameInWord is Word's name for one of OpenDocument's kinds of number.
func nameInWord(style string) string {
	return map[string]string{"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}[style]
}
