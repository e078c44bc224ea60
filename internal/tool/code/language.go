package code

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

// A language is a set of files, and the servers that understand them.
type language struct {
	name       string
	extensions []string
	// markers are the files at the top of a project.
	markers []string
	// commands are tried in order, until one is installed and answers.
	commands [][]string

	initialization string
	reportsStatus  bool
	favoursLatest  bool
}

func builtinLanguages() []*language {
	words := strings.Fields
	return []*language{
		{
			name: "go", extensions: words(".go"), markers: words("go.work go.mod"),
			commands: [][]string{{"gopls"}}, favoursLatest: true,
		},
		{
			name: "python", extensions: words(".py .pyi"), markers: words("pyrightconfig.json pyproject.toml setup.py"),
			commands: [][]string{words("pyright-langserver --stdio"), words("basedpyright-langserver --stdio")},
		},
		{
			name: "typescript", extensions: words(".ts .tsx .mts .cts .js .jsx .mjs .cjs"), markers: words("tsconfig.json jsconfig.json package.json"),
			// Before version 7, tsc refuses --lsp, and the next is tried.
			commands:       [][]string{words("tsc --lsp --stdio"), words("tsgo --lsp --stdio"), words("typescript-language-server --stdio")},
			initialization: `{"disableAutomaticTypingAcquisition":true}`,
		},
		{
			name: "rust", extensions: words(".rs"), markers: words("Cargo.toml"),
			commands: [][]string{{"rust-analyzer"}},
			initialization: `{"checkOnSave":false,"cachePriming":{"enable":false},"cargo":{"buildScripts":{"enable":false}},"procMacro":{"enable":false},` +
				`"diagnostics":{"experimental":{"enable":true},"disabled":["proc-macro-disabled","unresolved-proc-macro"]}}`,
			reportsStatus: true,
		},
		{
			name: "c", extensions: words(".c .h .cc .cpp .cxx .hh .hpp"), markers: words("compile_commands.json compile_flags.txt .clangd"),
			// Without dirty headers, a caller could not be checked against the header as it was.
			commands: [][]string{words("clangd --use-dirty-headers --pch-storage=memory --log=error")},
		},
	}
}

// languages lays the user's settings over the built-in ones. The user's own come first.
func languages(settings map[string]config.LanguageServer) []*language {
	all := builtinLanguages()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		set := settings[name]
		l := &language{name: name}
		if at := slices.IndexFunc(all, func(l *language) bool { return l.name == name }); at >= 0 {
			l = all[at]
			all = slices.Delete(all, at, at+1)
		}
		if len(set.Command) > 0 {
			l = &language{name: name, extensions: l.extensions, markers: l.markers, commands: [][]string{set.Command}}
		}
		if len(set.Extensions) > 0 {
			l.extensions = nil
			for _, extension := range set.Extensions {
				l.extensions = append(l.extensions, "."+strings.ToLower(strings.TrimLeft(extension, "*.")))
			}
		}
		if len(set.Roots) > 0 {
			l.markers = set.Roots
		}
		if set.Enabled == nil || *set.Enabled {
			all = slices.Insert(all, 0, l)
		}
	}
	return all
}

func extensionOf(path string) string { return strings.ToLower(filepath.Ext(path)) }

func (l *language) covers(path string) bool { return slices.Contains(l.extensions, extensionOf(path)) }

// idOf is the protocol's name for a file's language.
func (l *language) idOf(path string) string {
	switch extensionOf(path) {
	case ".tsx":
		return "typescriptreact"
	case ".jsx":
		return "javascriptreact"
	case ".js", ".mjs", ".cjs":
		return "javascript"
	case ".cc", ".cpp", ".cxx", ".hh", ".hpp":
		return "cpp"
	}
	return l.name
}

// rootOf is the outermost folder with a marker, so that the parts of one project
// share a server, or else top.
func (l *language) rootOf(path, top string) string {
	root := top
	for dir := filepath.Dir(path); inside(top, dir); dir = filepath.Dir(dir) {
		if slices.ContainsFunc(l.markers, func(marker string) bool { return exists(filepath.Join(dir, marker)) }) {
			root = dir
		}
		if dir == top {
			break
		}
	}
	return root
}

func inside(dir, path string) bool {
	_, ok := workspace.Within(dir, path)
	return ok
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
