package checkpoint

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

const (
	maxDiffFile = 4 << 20
	maxDiffText = 2 << 20
)

// Diff shows, as a unified diff, what the given turns of a session changed, or
// with none given, all its turns that are not undone.
func (s *Store) Diff(ctx context.Context, session string, turns ...int) (string, error) {
	var out strings.Builder
	err := s.withHistory(ctx, func(o *objects, h *history) error {
		var ids []string
		var missing Report
		net := map[rawPath]change{}
		for _, turn := range h.turns {
			chosen := slices.Contains(turns, turn.Turn) || len(turns) == 0 && !turn.FilesUndone
			if turn.Session != session || !chosen {
				continue
			}
			r, err := s.loadIfKept(turn, &missing)
			if err != nil {
				return err
			}
			if r != nil {
				ids = append(ids, turn.id)
				addUp(net, r.Changes)
			}
		}
		for _, p := range missing.Problems {
			fmt.Fprintf(&out, "Not shown: %s: %s\n", p.Name, p.Reason)
		}
		s.libraryFor(o, ids).writeDiff(&out, net)
		return ctx.Err()
	})
	return out.String(), err
}

func addUp(net map[rawPath]change, changes []change) {
	for _, c := range changes {
		if first, seen := net[c.Path]; seen {
			c.Before = first.Before
		}
		net[c.Path] = c
	}
}

func (l *library) writeDiff(out *strings.Builder, net map[rawPath]change) {
	paths := slices.Sorted(maps.Keys(net))
	sources, renamed := findRenames(net, paths)
	for _, path := range paths {
		c := net[path]
		name := printable(l.store.show(c.path()))
		switch source, isTarget := sources[path]; {
		case renamed[path]:
		case isTarget:
			fmt.Fprintf(out, "%s was renamed to %s\n", printable(l.store.show(string(source))), name)
			out.WriteString(modeChange(name, net[source].Before, c.After))
		case c.isFile() && !same(c.Before, c.After):
			out.WriteString(l.diffOf(name, c, out.Len() < maxDiffText))
		}
	}
}

// findRenames pairs each new file with a deleted one of the same content.
func findRenames(net map[rawPath]change, paths []rawPath) (sources map[rawPath]rawPath, renamed map[rawPath]bool) {
	keysOf := func(s *state) []string {
		var keys []string
		if s.Content != "" {
			keys = append(keys, s.Content)
		}
		if s.Hash.kept() && s.Size > 0 {
			keys = append(keys, string(s.Hash[:]))
		}
		if s.Inode != 0 && s.Size > 0 {
			keys = append(keys, fmt.Sprint(s.key()))
		}
		return keys
	}
	deleted := map[string][]rawPath{}
	for _, path := range paths {
		if c := net[path]; c.Before.isFile() && c.After == nil {
			for _, key := range keysOf(c.Before) {
				deleted[key] = append(deleted[key], path)
			}
		}
	}
	sources = map[rawPath]rawPath{}
	renamed = map[rawPath]bool{}
	for _, path := range paths {
		c := net[path]
		if c.Before != nil || !c.After.isFile() {
			continue
		}
		for _, key := range keysOf(c.After) {
			for len(deleted[key]) > 0 && renamed[deleted[key][0]] {
				deleted[key] = deleted[key][1:]
			}
			if len(deleted[key]) > 0 {
				sources[path] = deleted[key][0]
				renamed[deleted[key][0]] = true
				break
			}
		}
	}
	return sources, renamed
}

func modeChange(name string, before, after *state) string {
	if !before.isFile() || !after.isFile() || before.Mode == after.Mode {
		return ""
	}
	return fmt.Sprintf("%s changed from %v to %v\n", name, before.Mode, after.Mode)
}

func (l *library) diffOf(name string, c change, withText bool) string {
	verb := "changed"
	if !c.Before.isFile() {
		verb = "was added"
	} else if !c.After.isFile() {
		verb = "was deleted"
	}
	mode := modeChange(name, c.Before, c.After)
	if sameContent(c.Before, c.After) {
		return mode
	}
	if l.store.Hidden(c.path()) {
		return fmt.Sprintf("%s %s; the permissions hide its content\n", name, verb)
	}
	var sides [2]*string
	for i, side := range []*state{c.Before, c.After} {
		if !side.isFile() {
			continue
		}
		if !withText || side.Size > maxDiffFile {
			return fmt.Sprintf("%s %s; there is too much to show\n", name, verb)
		}
		text, err := l.text(c.path(), side)
		switch {
		case err != nil:
			return fmt.Sprintf("%s %s; no copy is kept\n", name, verb)
		case side.isLink():
			text = "link to " + text + "\n"
		case side.isPipe():
			text = "named pipe\n"
		case strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff"):
			text = safefile.Text([]byte(text))
		}
		if strings.ContainsRune(text, 0) {
			return fmt.Sprintf("%sBinary file %s %s\n", mode, name, verb)
		}
		sides[i] = &text
	}
	return mode + workspace.Diff(name, sides[0], sides[1])
}
