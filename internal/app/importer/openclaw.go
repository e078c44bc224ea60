package importer

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"chela/internal/format/words"
	"chela/internal/store/memory"
	"chela/internal/system/safefile"
)

func readOpenClaw(opts Options) *belongings {
	state, workspace := locateOpenClaw(opts)
	b := &belongings{folder: workspace, skillFolder: "{baseDir}"}
	b.persona = strings.TrimSpace(b.read("SOUL.md") + "\n\n" + identity(b.read("IDENTITY.md")))
	b.profile = dated(filledIn(withoutGuide(b.read("USER.md"))), time.Now())
	b.notes = dated(filledIn(cmp.Or(b.read("MEMORY.md"), b.read("memory.md"))), time.Now())
	entries, _ := os.ReadDir(filepath.Join(workspace, "memory")) // there may be none
	for _, entry := range entries {
		if entry.IsDir() || filepath.Ext(entry.Name()) != ".md" {
			continue
		}
		date, err := time.Parse(time.DateOnly, words.Head(entry.Name(), len(time.DateOnly)))
		if err != nil {
			date = time.Now()
		}
		b.daily = append(b.daily, dated(filledIn(b.read("memory", entry.Name())), date)...)
	}
	b.skills = slices.Concat(findSkills(filepath.Join(workspace, "skills"), 0), findSkills(filepath.Join(workspace, ".agents", "skills"), 0))
	if state != workspace {
		b.skills = append(b.skills, findSkills(filepath.Join(state, "skills"), 0)...)
	}
	for _, name := range []string{"AGENTS.md", "TOOLS.md", "HEARTBEAT.md"} {
		if exists(filepath.Join(workspace, name)) {
			b.left = append(b.left, "Not imported: "+name+", which is about OpenClaw's own tools. Copy your rules from it to ~/.chela/AGENTS.md.")
		}
	}
	return b
}

// locateOpenClaw takes either its state folder or a workspace.
func locateOpenClaw(opts Options) (state, workspace string) {
	usual := filepath.Join(opts.Places.UserHome, ".openclaw")
	if profile := opts.Env.Get("OPENCLAW_PROFILE"); profile != "" && profile != "default" {
		usual += "-" + profile
	}
	state = cmp.Or(opts.Folder, opts.Env.Get("OPENCLAW_STATE_DIR"), usual)
	if named := opts.Env.Get("OPENCLAW_WORKSPACE_DIR"); named != "" && opts.Folder == "" {
		return state, opts.Places.Abs(named)
	}
	// The settings are JSON5, of which one string is wanted. The default agent's comes first.
	settings, _ := safefile.ReadText(filepath.Join(state, "openclaw.json"))
	settings = regexp.MustCompile(`(?m)^\s*//.*$`).ReplaceAllString(settings, "")
	if match := regexp.MustCompile(`\bworkspace["']?\s*:\s*["']([^"']+)["']`).FindStringSubmatch(settings); match != nil && exists(opts.Places.Abs(match[1])) {
		return state, opts.Places.Abs(match[1])
	}
	if inner := filepath.Join(state, "workspace"); exists(inner) {
		return state, inner
	}
	return state, state
}

// withoutGuide drops the advice on how to write the file, with which the template of USER.md begins and ends.
func withoutGuide(text string) string {
	guide, directives, found := strings.Cut(text, "\n## Directives\n")
	if !found || !strings.HasPrefix(guide, "# USER.md - User Model") {
		return text
	}
	var kept []string
	for line := range strings.Lines(directives) {
		if !strings.Contains(line, "placeholder directive") && !strings.Contains(line, "](/concepts/") {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "")
}

// filledIn lists the notes of a file, without the fields and hints of its template that were left blank.
func filledIn(text string) []string {
	// Years of daily notes hold no hint, and the pattern is slow to say so.
	if strings.Contains(text, "_(") || strings.Contains(text, "*(") {
		text = regexp.MustCompile(`[_*]\([^)]*\)[_*]`).ReplaceAllString(text, "")
	}
	var notes []string
	for _, note := range memory.ParseNotes(text) {
		note = strings.TrimSpace(strings.ReplaceAll(note, "**", ""))
		if note != "" && !strings.HasSuffix(note, ":") && note != "Prefer ..." {
			notes = append(notes, note)
		}
	}
	return notes
}

// identity keeps the fields of IDENTITY.md that say who the agent is.
func identity(text string) string {
	var lines []string
	for _, note := range filledIn(text) {
		field, value, _ := strings.Cut(note, ":")
		if slices.Contains([]string{"name", "creature", "vibe", "emoji", "theme"}, strings.ToLower(field)) {
			lines = append(lines, "- "+field+": "+strings.Trim(value, " _*"))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "Who you are:\n" + strings.Join(lines, "\n")
}
