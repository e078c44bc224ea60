package secret

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

// TestMasksInRealCode counts the lines of real code that get a mask, for the figure
// in docs/secrets.md. MASK_CORPUS lists the folders, as PATH does. Each is treated
// as a project: its secret files are learnt first. With -v it prints every such line.
func TestMasksInRealCode(t *testing.T) {
	folders := filepath.SplitList(os.Getenv("MASK_CORPUS"))
	if len(folders) == 0 {
		t.Skip("MASK_CORPUS names no folders")
	}
	for _, folder := range folders {
		m := NewMasker(nil)
		var paths []string
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				m.AddFile(path)
				paths = append(paths, path)
			}
			return nil
		})
		files, lines, masked := 0, 0, 0
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil || len(data) > 1<<20 || !utf8.Valid(data) || strings.ContainsRune(string(data), 0) {
				continue
			}
			text := string(data)
			files++
			lines += strings.Count(text, "\n")
			lastLine := -1
			for _, s := range m.search(text, true).spans {
				line := strings.LastIndexByte(text[:s.start], '\n') + 1
				if line != lastLine {
					masked++
					t.Logf("%s\t%s\t%q", s.name, path, text[max(line, s.start-40):min(s.end, s.start+50)])
				}
				lastLine = line
			}
		}
		t.Logf("%s: %d files, %d lines, %d with a mask", folder, files, lines, masked)
		if masked*1000 > lines {
			t.Errorf("%s: want a mask in under one line of a thousand", folder)
		}
	}
}
