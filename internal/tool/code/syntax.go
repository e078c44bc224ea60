package code

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/scanner"
	"go/token"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	yamlparser "github.com/goccy/go-yaml/parser"
	"github.com/tailscale/hujson"

	"chela/internal/tool/code/lsp"
)

func hasSyntaxCheck(path string) bool {
	switch extensionOf(path) {
	case ".go", ".json", ".jsonc", ".ipynb", ".yaml", ".yml", ".py", ".pyi":
		return true
	}
	return false
}

// newSyntaxError returns the first fault in a changed file, unless the file had it before.
func (s *Servers) newSyntaxError(ctx context.Context, path string, before, after source) *lsp.Diagnostic {
	if !after.known() {
		return nil
	}
	fault := s.syntaxError(ctx, path, after.text, before.text)
	if fault == nil || !before.known() {
		return fault
	}
	if old := s.syntaxError(ctx, path, before.text, before.text); old != nil && old.Message == fault.Message {
		return nil
	}
	return fault
}

// syntaxError returns nil also where it cannot tell. Nobody is told that a file is sound.
func (s *Servers) syntaxError(ctx context.Context, path, content, earlier string) *lsp.Diagnostic {
	if strings.TrimSpace(content) == "" {
		return nil
	}
	switch extensionOf(path) {
	case ".go":
		return goError(content)
	case ".json", ".jsonc", ".ipynb":
		return jsonError(content, takesComments(path) || !json.Valid([]byte(earlier)) && jsonError(earlier, true) == nil)
	case ".yaml", ".yml":
		return yamlError(content)
	case ".py", ".pyi":
		return s.pythonError(ctx, content)
	}
	return nil
}

// faultAt counts from 1.
func faultAt(line, column int, message string) *lsp.Diagnostic {
	return &lsp.Diagnostic{Range: lsp.Range{Start: lsp.Position{Line: max(line-1, 0), Character: max(column-1, 0)}}, Message: message}
}

func goError(content string) *lsp.Diagnostic {
	_, err := parser.ParseFile(token.NewFileSet(), "", content, parser.SkipObjectResolution)
	if list, ok := errors.AsType[scanner.ErrorList](err); ok && len(list) > 0 {
		return faultAt(list[0].Pos.Line, list[0].Pos.Column, list[0].Msg)
	}
	return nil
}

// takesComments knows the JSON files whose readers allow comments and trailing commas.
func takesComments(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	return strings.HasSuffix(name, ".jsonc") || strings.HasPrefix(name, "tsconfig") || strings.HasPrefix(name, "jsconfig") ||
		strings.HasPrefix(name, ".eslintrc") || strings.HasSuffix(name, "devcontainer.json") || filepath.Base(filepath.Dir(path)) == ".vscode"
}

func jsonError(content string, comments bool) *lsp.Diagnostic {
	if comments {
		_, err := hujson.Parse([]byte(content))
		if err == nil {
			return nil
		}
		var line, column int
		place, message, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ": ")
		_, _ = fmt.Sscanf(place, "line %d, column %d", &line, &column) // without them the fault is at the top
		return faultAt(line, column, message)
	}
	fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(content), new(json.RawMessage)))
	if !ok {
		return nil
	}
	at := lsp.PositionAt(content, max(0, int(fault.Offset)-1))
	return &lsp.Diagnostic{Range: lsp.Range{Start: at}, Message: fault.Error()}
}

func yamlError(content string) *lsp.Diagnostic {
	// A template, as Helm and Ansible have them, becomes YAML only once it is filled in.
	if strings.Contains(strings.ReplaceAll(content, "${{", ""), "{{") || strings.Contains(content, "{%") {
		return nil
	}
	_, err := yamlparser.ParseBytes([]byte(strings.ReplaceAll(content, "\r\n", "\n")), 0)
	fault, ok := errors.AsType[yaml.Error](err)
	if !ok || fault.GetToken() == nil {
		return nil
	}
	at := fault.GetToken().Position
	message, _, _ := strings.Cut(fault.GetMessage(), " at [") // an edit above would move that place, and the fault seem new
	return faultAt(at.Line, at.Column, message)
}

// pythonCheck compiles its input, and runs none of it.
const pythonCheck = `import sys
try:
    compile(sys.stdin.buffer.read().decode("utf-8", "replace"), "", "exec")
except SyntaxError as e:
    print(e.lineno or 1, e.offset or 1, "%s (Python %d.%d)" % (e.msg, sys.version_info[0], sys.version_info[1]))`

// pythonError asks the project's own Python, the only parser that is sure to know its grammar.
func (s *Servers) pythonError(ctx context.Context, content string) *lsp.Diagnostic {
	python := cmp.Or(s.findProgram("python3", s.Root), s.findProgram("python", s.Root))
	if python == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	p, err := s.spawn(ctx, s.Root, []string{python, "-I", "-S", "-c", pythonCheck})
	if err != nil {
		return nil
	}
	_, _ = io.WriteString(p, content) // a Python that has ended prints no fault
	p.input.Close()
	said, _ := io.ReadAll(io.LimitReader(p, 4096))
	var line, column int
	fields := strings.SplitN(strings.TrimSpace(string(said)), " ", 3)
	if _, err := fmt.Sscan(string(said), &line, &column); err != nil || len(fields) < 3 {
		return nil
	}
	return faultAt(line, column, fields[2])
}
