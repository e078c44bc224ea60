package document

import (
	"bytes"
	"cmp"
	"context"
	"html"
	"io"
	"slices"
	"strings"
)

// isFeed knows RSS and Atom by their root element. A template that writes one is source code.
func isFeed(head []byte) bool {
	for _, mark := range []string{"{{", "{%", "<%", "<?php"} {
		if bytes.Contains(head, []byte(mark)) {
			return false
		}
	}
	if !bytes.Contains(head[:min(len(head), 16)], []byte("<")) {
		return false
	}
	s := newScanner(bytes.NewReader(head))
	if !s.next() || len(bytes.TrimSpace(s.text)) > 0 {
		return false
	}
	namespace := s.attr("xmlns")
	return s.at("rss") || s.at("feed") && strings.Contains(strings.ToLower(namespace), "atom") || s.at("RDF") && strings.Contains(namespace, "rss")
}

// readFeed gives the feed's title, and then each entry with its date, link and text.
func readFeed(ctx context.Context, file io.Reader, out *Pager) error {
	s := newScanner(WithContext(ctx, file))
	titled := false
	for s.next() {
		switch {
		case s.at("title") && !titled:
			out.Lines("# " + s.tree().plain())
			titled = true
		case s.at("item"), s.at("entry"):
			text, err := feedEntry(ctx, s.tree())
			if err != nil || !out.Lines(text) {
				return err
			}
		}
	}
	return s.failure()
}

func feedEntry(ctx context.Context, entry *node) (string, error) {
	first := func(paths ...string) *node {
		for _, path := range paths {
			if entry.child(path).plain() != "" {
				return entry.child(path)
			}
		}
		return nil
	}
	lines := []string{"\n## " + cmp.Or(entry.child("title").plain(), "(no title)"),
		first("pubDate", "published", "date", "updated").plain(), first("author/name", "creator", "author").plain()}
	for _, child := range entry.all() {
		if child.name == "link" && slices.Contains([]string{"", "alternate", "enclosure"}, child.attr("rel")) || child.name == "enclosure" {
			lines = append(lines, cmp.Or(child.attr("href"), child.attr("url"), child.plain()))
		}
	}
	body := first("encoded", "content", "description", "summary", "group/description")
	text := body.plain()
	var err error
	switch {
	case len(body.all()) > 0:
		text, err = htmlText(ctx, markupOf(body))
	// Atom's text is plain unless it says otherwise; RSS's is always HTML.
	case body != nil && (entry.name == "item" || strings.Contains(body.attr("type"), "html")):
		text, err = htmlText(ctx, body.text)
	}
	if err != nil {
		return "", err
	}
	return strings.Join(slices.DeleteFunc(append(lines, text), func(line string) bool { return line == "" }), "\n"), nil
}

// markupOf writes out again the XHTML in an element.
func markupOf(n *node) string {
	var out strings.Builder
	for _, child := range n.children {
		out.WriteString(html.EscapeString(child.before) + "<" + child.name)
		for _, a := range child.attributes {
			out.WriteString(" " + a.Name.Local + `="` + html.EscapeString(a.Value) + `"`)
		}
		out.WriteString(">" + markupOf(child) + "</" + child.name + ">")
	}
	return out.String() + html.EscapeString(n.text)
}
