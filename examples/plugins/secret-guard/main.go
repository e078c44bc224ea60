// Secret-guard is a chela plugin with one tool and one hook. docs/plugins.md says how to build it.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A shape is a kind of credential: a prefix, then at least so many token characters.
type shape struct {
	name, prefix string
	length       int
}

var shapes = []shape{
	{"an AWS access key", "AKIA", 16}, {"a GitHub token", "ghp_", 36}, {"a GitHub token", "github_pat_", 60},
	{"a GitLab token", "glpat-", 20}, {"a Slack token", "xoxb-", 24}, {"a Stripe key", "sk_live_", 24},
	{"an Anthropic key", "sk-ant-", 40}, {"an OpenAI key", "sk-proj-", 40}, {"a Google API key", "AIza", 35},
	{"a private key", "PRIVATE KEY" + "-----\n", 40},
}

type finding struct {
	line int
	kind string
}

func find(text string) (found []finding) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	for _, s := range shapes {
		line := 1
		for before, rest, ok := strings.Cut(text, s.prefix); ok; before, rest, ok = strings.Cut(rest, s.prefix) {
			line += strings.Count(before, "\n")
			if len(rest) >= s.length && isToken(rest[:s.length]) {
				found = append(found, finding{line, s.name})
			}
			line += strings.Count(s.prefix, "\n")
		}
	}
	slices.SortFunc(found, func(a, b finding) int { return a.line - b.line })
	return found
}

// isToken passes over the stand-ins that documentation uses.
func isToken(text string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+/") == "" &&
		!strings.Contains(text, "EXAMPLE") && !strings.Contains(strings.ToLower(text), "xxxxx")
}

func scan(root string) (string, error) {
	var report strings.Builder
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", "node_modules", "vendor", "target", ".venv"}, entry.Name()) {
			return filepath.SkipDir
		}
		if info, err := entry.Info(); err != nil || !entry.Type().IsRegular() || info.Size() > 1<<20 {
			return nil
		}
		data, err := os.ReadFile(path)
		for _, f := range find(string(data)) {
			fmt.Fprintf(&report, "%s:%d: %s\n", path, f.line, f.kind)
		}
		return err
	})
	return cmp.Or(report.String(), "No credentials found."), err
}

// A change is the arguments of any tool that writes text.
type change struct {
	Content, Source, Patch string
	New                    string `json:"new_string"`
	Edits                  []change
}

// added is the text that the change would put into a file.
func (c change) added() string {
	texts := []string{c.Content, c.Source, c.New}
	for _, edit := range c.Edits {
		texts = append(texts, edit.added())
	}
	for line := range strings.SplitSeq(c.Patch, "\n") {
		if text, isNew := strings.CutPrefix(line, "+"); isNew {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

//go:wasmexport handle
func handle() {
	var request struct {
		Arguments struct{ Path string }
		Hook      *struct {
			Input change `json:"tool_input"`
		}
	}
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		panic(err)
	}
	reply := map[string]any{}
	if request.Hook != nil {
		if found := find(request.Hook.Input.added()); len(found) > 0 {
			reply["decision"], reply["reason"] = "block", "the text holds "+found[0].kind+"; read it from an environment variable instead"
		}
	} else if report, err := scan(cmp.Or(request.Arguments.Path, ".")); err != nil {
		reply["text"], reply["is_error"] = err.Error(), true
	} else {
		reply["text"] = report
	}
	json.NewEncoder(os.Stdout).Encode(reply)
}

func main() {}
