package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"chela/internal/extension/claudecode"
	"chela/internal/system/config"
	"chela/internal/system/safefile"
)

// FileName holds hooks, in the home and in a project's .chela folder.
const FileName = "hooks.json"

// Loaded is the hooks in force.
type Loaded struct {
	Hooks []Hook
	// Warnings are for the start of a conversation; Unsupported is for doctor.
	Warnings, Unsupported []string
}

// ProjectFiles lists where a project may define hooks.
func ProjectFiles(places config.Places) []string {
	var paths []string
	if places.Project != "" && places.Project != string(places.Home) {
		paths = append(paths, filepath.Join(places.Project, FileName))
	}
	return append(paths, claudecode.ProjectSettings(places)...)
}

// Load reads the hooks of the home, of the user's Claude Code settings and of a
// trusted project, and adds the plugins'. A mistake in one of chela's own files
// is a *config.Error, since a hook may be a guard; in one of Claude Code's it
// is a warning, and costs only the hook that it is in.
func Load(places config.Places, env config.Env, trusted bool, plugins ...Hook) (Loaded, error) {
	paths := []string{places.Home.Path(FileName), claudecode.UserSettings(places, env)}
	personal := len(paths)
	if trusted {
		paths = append(paths, ProjectFiles(places)...)
	}
	var loaded Loaded
	var withoutClaude, claudeDisabled bool
	for i, path := range paths {
		own := filepath.Base(path) == FileName
		if withoutClaude && !own {
			continue
		}
		file, err := ReadFile(path)
		if err != nil && own {
			return Loaded{}, err
		}
		if err != nil {
			loaded.Warnings = append(loaded.Warnings, fmt.Sprintf("%v; %d of its hooks run all the same", err, len(file.Hooks)))
		}
		withoutClaude = withoutClaude || file.withoutClaude
		if file.Disables != nil && !own { // the last of Claude Code's files that says so decides for all of them
			claudeDisabled = *file.Disables
		}
		if file.Disables != nil && own && *file.Disables {
			continue
		}
		loaded.add(path, file, own)
		if i >= personal {
			for n := len(loaded.Hooks) - len(file.Hooks); n < len(loaded.Hooks); n++ {
				loaded.Hooks[n].pin(places)
			}
		}
	}
	loaded.Hooks = append(loaded.Hooks, plugins...)
	loaded.Hooks = slices.DeleteFunc(loaded.Hooks, func(h Hook) bool { return h.Borrowed && claudeDisabled })
	return loaded, nil
}

func (l *Loaded) add(path string, file File, own bool) {
	for _, note := range file.Unsupported {
		if own {
			l.Warnings = append(l.Warnings, path+": not supported: "+note)
		} else {
			l.Unsupported = append(l.Unsupported, path+": not supported: "+note)
		}
	}
	for _, h := range file.Hooks {
		h.Borrowed = !own
		l.Hooks = append(l.Hooks, h)
	}
}

// ReadFile parses the file at path. A missing one has no hooks.
func ReadFile(path string) (File, error) {
	if info, err := os.Stat(path); err != nil {
		return File{}, nil
	} else if !info.Mode().IsRegular() || info.Size() > maxScriptBytes {
		return File{}, &config.Error{Path: path, Message: "not a plain file of at most 16 MiB"}
	}
	text, err := safefile.ReadText(path)
	if err != nil {
		return File{}, config.ReadError(path, err)
	}
	return Parse(path, text)
}
