package prompt

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/format/words"
)

const (
	maxTopNames = 40
	// maxTopRead keeps a folder of many thousand files from being listed to its end.
	maxTopRead = 500
)

// situation is what the model would otherwise spend its first calls on.
func (b *builder) situation() []string {
	// A small model sets to work on whichever file is named here.
	if b.NoTools || b.isSmall() {
		return nil
	}
	lines := []string{b.repository(), b.topOfTree(), b.sandbox(), b.learning()}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

// name keeps a file's or a branch's name, which anybody may have chosen, short and on its line.
func name(text string) string { return words.Shorten(text, 80) }

func (b *builder) hides(path string) bool { return b.Hidden != nil && b.Hidden(path) }

// listOf joins at most so many items, fewer for a lean prompt, and counts the rest.
func (b *builder) listOf(items []string, most int) string {
	if Lean(b.Model) {
		most /= 3
	}
	return words.Listing(items, most)
}

func (b *builder) topOfTree() string {
	dir, err := os.Open(b.Places.Workspace)
	if err != nil {
		return ""
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(maxTopRead) // what was read is enough
	var folders, files []string
	for _, entry := range entries {
		switch {
		case strings.HasPrefix(entry.Name(), ".") || b.hides(filepath.Join(b.Places.Workspace, entry.Name())):
		case entry.IsDir():
			folders = append(folders, name(entry.Name())+"/")
		default:
			files = append(files, name(entry.Name()))
		}
	}
	if len(folders)+len(files) == 0 {
		return ""
	}
	slices.Sort(folders)
	slices.Sort(files)
	text := "Top of the folder: " + b.listOf(slices.Concat(folders, files), maxTopNames)
	if len(entries) == maxTopRead {
		text += ", at least"
	}
	return text
}

func (b *builder) sandbox() string {
	if b.NoSandbox || !b.offers("shell") {
		return ""
	}
	var lines []string
	if !Lean(b.Model) {
		lines = append(lines, "Commands run in a sandbox: they write only in the folder and a private /tmp.",
			"Secrets are closed to them, and a new host may ask the user.")
	}
	if b.Places.Private {
		lines = append(lines, "To work on one of the user's folders, such as ~/Downloads, first call shell with add_dir: PATH.")
	}
	return strings.Join(lines, "\n")
}

// learning says where "call yourself Jarvis" and "save this as a skill" go.
func (b *builder) learning() string {
	if b.NoMemory || Lean(b.Model) || !b.offers("write_file") {
		return ""
	}
	home := string(b.Places.Home)
	if home == filepath.Join(b.Places.UserHome, ".chela") {
		home = "~/.chela"
	}
	return "When asked, edit your persona or skills: SOUL.md, skills/NAME/SKILL.md in " + home + "."
}
