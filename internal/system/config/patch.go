package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/token"

	"chela/internal/system/safefile"
)

// Set saves value under a dotted key of a YAML file. The rest of the text, with
// its comments and ${VAR}s, stays as it is. A struct's zero fields are left out.
func Set(path, key string, value any) error {
	return safefile.Update(path, func(text string) (string, error) {
		return patch(path, text, key, nodeOf(reflect.ValueOf(value), false), false)
	})
}

// Append is Set for one more item of a list. An item that is there already is not repeated.
func Append(path, key string, item any) error {
	return safefile.Update(path, func(text string) (string, error) {
		return patch(path, text, key, nodeOf(reflect.ValueOf(item), false), true)
	})
}

// SetTyped is Set for a config.yaml and a value as the user typed it. It saves
// nothing that Load would refuse, nor a value in which one of the checks finds a mistake.
func SetTyped(path, key, typed string, env Env, checks ...func(*Config) []Mistake) error {
	value := &node{kind: scalar, text: typed}
	if strings.HasPrefix(typed, "[") || strings.HasPrefix(typed, "{") {
		var err error
		if value, err = parseYAML(key, typed); err != nil {
			return err
		}
	}
	return safefile.Update(path, func(text string) (string, error) {
		text, err := patch(path, text, key, value, false)
		if err != nil {
			return "", err
		}
		root, _ := parseYAML(path, text) // patch has read it back
		c := Config{Origins: map[string]Origin{}}
		d := decoder{path: path, env: env, origins: c.Origins}
		if err = d.decode(root, reflect.ValueOf(&c).Elem(), ""); err == nil {
			err = c.validate()
		}
		for _, check := range checks {
			for _, mistake := range check(&c) {
				// One in another setting may be harmless, as in a provider that is not in use.
				if err == nil && isUnder(mistake.Key, key) {
					err = &Error{Path: path, Message: mistake.Key + ": " + mistake.Why}
				}
			}
		}
		if mistake, ok := errors.AsType[*Error](err); ok {
			mistake.Line, mistake.Message = 0, "not saved: "+mistake.Message // The line is one of the unsaved text.
		}
		return text, err
	})
}

// A Mistake is a value that cannot work, under its dotted key.
type Mistake struct{ Key, Why string }

// isUnder reports whether a dotted key is section, or lies in it.
func isUnder(key, section string) bool {
	parts, start := strings.Split(key, "."), strings.Split(section, ".")
	return len(parts) >= len(start) && slices.EqualFunc(parts[:len(start)], start, sameKey)
}

func patch(path, text, key string, value *node, appending bool) (string, error) {
	root, tokens, err := parseTokens(path, text)
	if err != nil {
		return "", err
	}
	parts := strings.Split(key, ".")
	parent, held, missing := (*node)(nil), &entry{value: root}, parts
	for len(missing) > 0 && held.value.find(missing[0]) != nil {
		parent, held, missing = held.value, held.value.find(missing[0]), missing[1:]
	}
	old, item := held.value, value
	if len(missing) > 0 && old.kind != mapping && old.kind != null {
		return "", &Error{path, old.line, fmt.Sprintf("%s cannot be set: what is here holds no keys", key)}
	}
	if appending {
		var items []*node
		if len(missing) == 0 && old.kind != null {
			if items = old.items; old.kind != list {
				items = []*node{old}
			}
		}
		if slices.ContainsFunc(items, func(n *node) bool { return n.inline() == item.inline() }) {
			return text, nil
		}
		value = &node{kind: list, items: append(slices.Clone(items), item)}
	}

	s := newSource(unixLines(text), tokens)
	var patched string
	switch {
	case root.kind == null:
		patched = s.addLines(len(s.text), block(missing, value, ""))
	case len(missing) > 0 && old.flow && !old.borrowed:
		patched = s.addInline(old, quote(missing[0])+": "+with(&node{}, missing[1:], value).inline())
	case len(missing) > 0 && old.kind == mapping && !old.borrowed:
		patched = s.addLines(s.spans[old.last].end, block(missing, value, s.indent(old.first)))
	case appending && old.kind == list && !old.borrowed && old.flow:
		patched = s.addInline(old, item.inline())
	case appending && old.kind == list && !old.borrowed:
		patched = s.addLines(s.spans[old.last].end, s.indent(old.first)+"- "+item.inline()+"\n")
	case len(missing) > 0 && old.kind == null && !parent.flow && old.last.Type != token.NullType:
		patched = s.addLines(s.spans[held.colon].end, block(missing, value, s.indent(held.name)+"  "))
	default:
		patched = s.replace(held, with(old, missing, value).inline())
	}

	// Anchors and rarer layouts can make an edit mean something else, so it is read back.
	if read, err := parseYAML(path, patched); err != nil || !read.equal(with(root, parts, value)) {
		return "", &Error{path, held.line, fmt.Sprintf("%s cannot be saved without changing other settings; edit the file by hand", key)}
	}
	if strings.Contains(text, "\r\n") {
		patched = strings.ReplaceAll(patched, "\n", "\r\n")
	}
	return patched, nil
}

// with returns a copy of n that has value at the end of path.
func with(n *node, path []string, value *node) *node {
	if len(path) == 0 {
		return value
	}
	changed := &node{kind: mapping, entries: slices.Clone(n.entries)}
	if changed.find(path[0]) == nil {
		changed.entries = append(changed.entries, entry{key: path[0], value: &node{}})
	}
	e := changed.find(path[0])
	e.value = with(e.value, path[1:], value)
	return changed
}

func (n *node) equal(other *node) bool {
	return n.kind == other.kind && n.text == other.text && len(n.entries) == len(other.entries) &&
		slices.EqualFunc(n.items, other.items, (*node).equal) &&
		!slices.ContainsFunc(n.entries, func(e entry) bool {
			i := slices.IndexFunc(other.entries, func(o entry) bool { return o.key == e.key })
			return i < 0 || !e.value.equal(other.entries[i].value)
		})
}

// inline writes a value on one line.
func (n *node) inline() string {
	var parts []string
	switch n.kind {
	case scalar:
		return quote(n.text)
	case list:
		for _, item := range n.items {
			parts = append(parts, item.inline())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case mapping:
		for _, e := range n.entries {
			parts = append(parts, quote(e.key)+": "+e.value.inline())
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}

// block writes nested keys one a line, with the value under the last.
func block(path []string, value *node, indent string) string {
	text := indent + quote(path[0]) + ":"
	switch {
	case len(path) > 1:
		return text + "\n" + block(path[1:], value, indent+"  ")
	case len(value.items) == 0:
		return text + " " + value.inline() + "\n"
	}
	for _, item := range value.items {
		text += "\n" + indent + "  - " + item.inline()
	}
	return text + "\n"
}

func quote(text string) string {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if text == "" || !strings.Contains(alphanumeric, text[:1]) || strings.Trim(text, alphanumeric+"_./-") != "" || strings.EqualFold(text, "null") {
		return strconv.Quote(text)
	}
	return text
}

// A source is YAML text with the place of each token in it.
type source struct {
	text  string
	spans map[*token.Token]span
}

type span struct{ start, end int }

// newSource finds tokens by their text, as the lexer's own offsets drift.
func newSource(text string, tokens token.Tokens) source {
	s := source{text, map[*token.Token]span{}}
	at := 0
	for _, t := range tokens {
		raw := strings.TrimSpace(t.Origin)
		if t.Type == token.DoubleQuoteType {
			raw, _ = strconv.QuotedPrefix(strings.TrimSpace(text[at:]))
		}
		if i := strings.Index(text[at:], raw); i >= 0 {
			s.spans[t] = span{at + i, at + i + len(raw)}
			at += i + len(raw)
		}
	}
	return s
}

func (s source) indent(t *token.Token) string {
	start := s.spans[t].start
	return strings.Repeat(" ", start-strings.LastIndexByte(s.text[:start], '\n')-1)
}

// addLines inserts whole lines below the one that holds offset.
func (s source) addLines(offset int, lines string) string {
	if i := strings.IndexByte(s.text[offset:], '\n'); i >= 0 {
		return s.text[:offset+i+1] + lines + s.text[offset+i+1:]
	}
	if s.text == "" || strings.HasSuffix(s.text, "\n") {
		return s.text + lines
	}
	return s.text + "\n" + lines
}

// addInline inserts a last element into a bracketed list or mapping.
func (s source) addInline(n *node, element string) string {
	previous := n.last.Prev
	for previous.Type == token.CommentType || previous.Type == token.ImplicitNullType {
		previous = previous.Prev
	}
	if previous.Type == token.CollectEntryType {
		element = " " + element
	} else if previous != n.first {
		element = ", " + element
	}
	at := s.spans[previous].end
	return s.text[:at] + element + s.text[at:]
}

func (s source) replace(e *entry, value string) string {
	start := s.spans[e.colon].end
	return s.text[:start] + " " + value + s.text[max(s.spans[e.value.last].end, start):]
}
