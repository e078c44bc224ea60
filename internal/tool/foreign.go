package tool

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Models are trained in other harnesses, and bring those names along. This file
// knows them; a call that uses one does what it would have done there.

// fold makes file_path, filePath and file-path the same.
func fold(name string) string {
	return strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(name))
}

// ownName is chela's name for another harness's tool, folded. Any other name is only folded.
func ownName(name string, args json.RawMessage) string {
	switch name = fold(name); name {
	case "strreplaceeditor", "strreplacebasededittool":
		var call struct {
			Command string `json:"command"`
		}
		_ = json.Unmarshal(args, &call) // without a command there is no such tool
		if call.Command == "view" || call.Command == "create" || call.Command == "str_replace" {
			return ownName(call.Command, nil)
		}
	case "bash", "sh", "exec", "execcommand", "shellcommand", "runshellcommand", "runcommand", "executecommand", "executebash", "runterminalcmd", "container.exec":
		return "shell"
	case "read", "view", "cat", "openfile", "viewfile", "viewimage", "notebookread", "ls", "listdir", "listdirectory", "listfiles":
		return "readfile"
	case "write", "create", "createfile", "writetofile":
		return "writefile"
	case "edit", "multiedit", "replace", "strreplace", "searchreplace":
		return "editfile"
	case "patch":
		return "applypatch"
	case "notebookedit":
		return "editnotebook"
	case "rg", "grepsearch", "grepfiles", "searchfilecontent":
		return "grep"
	case "find", "findfiles", "globfilesearch":
		return "glob"
	case "fetch", "fetchurl":
		return "webfetch"
	case "googlewebsearch":
		return "websearch"
	case "todowrite", "writetodos":
		return "updateplan"
	case "task":
		return "agent"
	case "skill":
		return "loadskill"
	case "lsp":
		return "code"
	}
	return name
}

// synonyms are chela's folded names that another harness's argument may mean, the likeliest first.
func synonyms(folded string) []string {
	switch folded {
	case "filepath", "filename", "file", "targetfile", "absolutepath", "notebookpath":
		return []string{"path"}
	case "directory", "dir", "dirpath", "targetdirectory", "cwd", "workingdirectory":
		return []string{"path", "workdir"}
	case "cmd":
		return []string{"command"}
	case "contents", "text", "filetext":
		return []string{"content"}
	case "content", "step":
		return []string{"text", "source"}
	case "oldstr", "oldtext", "old":
		return []string{"oldstring"}
	case "newstr", "newtext", "new":
		return []string{"newstring"}
	case "allowmultiple":
		return []string{"replaceall"}
	case "startline":
		return []string{"offset"}
	case "timeout":
		return []string{"timeoutseconds"}
	case "runinbackground", "isbackground":
		return []string{"background"}
	case "dangerouslydisablesandbox", "withescalatedpermissions":
		return []string{"unsandboxed"}
	case "subagenttype", "agent", "skill":
		return []string{"name"}
	case "prompt":
		return []string{"task"}
	case "regex", "query", "globpattern":
		return []string{"pattern"}
	case "include", "includepattern", "filepattern":
		return []string{"glob"}
	case "input", "patchtext", "diff":
		return []string{"patch"}
	case "todos", "plan":
		return []string{"items"}
	case "cellid":
		return []string{"cell"}
	case "newsource":
		return []string{"source"}
	case "editmode", "operation":
		return []string{"action"}
	case "celltype":
		return []string{"type"}
	}
	return nil
}

// isRemark is true of arguments that change nothing in what a call does, or only ask for less output.
func isRemark(folded string) bool {
	switch folded {
	case "description", "explanation", "reason", "justification", "instruction", "prompt",
		"n", "headlimit", "maxoutputtokens", "yieldtimems":
		return true
	}
	return false
}

// arguments are a call's, by name.
type arguments map[string]json.RawMessage

// take removes the argument of any of these folded names, and decodes it. One of another type stays.
func take[T any](args arguments, names ...string) (value T, found bool) {
	for key, raw := range args {
		for _, name := range names {
			if fold(key) == name && string(raw) != "null" && json.Unmarshal(raw, &value) == nil {
				delete(args, key)
				return value, true
			}
		}
	}
	return value, false
}

func put[T any](args arguments, name string, value T) {
	args[name], _ = encode(value) // only strings, numbers and flags are put
}

// convert rewrites the arguments whose values differ, and not only their names.
func (s schema) convert(args arguments) {
	switch {
	case s.has("command"):
		convertCommand(args)
	case s.has("files_only"):
		convertSearch(args)
	case s.has("offset") && s.has("limit") && s.has("path"):
		convertRange(args)
	}
	// Anthropic's editor is several tools in one, and ownName has picked by this.
	switch string(args["command"]) {
	case `"view"`, `"create"`, `"str_replace"`:
		if !s.has("command") {
			delete(args, "command")
		}
	}
}

func convertCommand(args arguments) {
	if words, ok := take[[]string](args, "command", "cmd"); ok {
		put(args, "command", commandLine(words))
	}
	if millis, ok := take[float64](args, "timeoutms"); ok {
		put(args, "timeout_seconds", millis/1000)
	}
	// Some harnesses count it in seconds and some in milliseconds, and its size tells which.
	if timeout, ok := take[int](args, "timeout"); ok {
		seconds := float64(timeout)
		if timeout >= 5000 || timeout%1000 == 0 {
			seconds /= 1000
		}
		put(args, "timeout_seconds", seconds)
	}
}

func commandLine(words []string) string {
	if len(words) == 3 && (words[0] == "bash" || words[0] == "sh") && (words[1] == "-c" || words[1] == "-lc") {
		return words[2]
	}
	if len(words) == 1 {
		return words[0]
	}
	for i, word := range words {
		if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil { // the shell tool refuses the rest
			words[i] = quoted
		}
	}
	return strings.Join(words, " ")
}

func convertSearch(args arguments) {
	if pattern, ok := take[string](args, "pattern", "query", "regex"); ok {
		if literal, _ := take[bool](args, "literal", "fixedstrings", "literaltext"); literal {
			pattern = regexp.QuoteMeta(pattern)
		}
		anyCase, _ := take[bool](args, "i", "ignorecase", "caseinsensitive")
		sameCase, stated := take[bool](args, "casesensitive")
		if anyCase || stated && !sameCase {
			pattern = "(?i)" + pattern
		}
		put(args, "pattern", pattern)
	}
	switch mode, _ := take[string](args, "outputmode"); mode {
	case "", "content":
	case "files_with_matches":
		put(args, "files_only", true)
	default: // such as count, which mend then refuses
		put(args, "output_mode", mode)
	}
	around := 0
	for _, name := range []string{"a", "b", "c"} {
		lines, _ := take[int](args, name)
		around = max(around, lines)
	}
	if around > 0 {
		put(args, "context", around)
	}
	take[int](args, "limit")
}

func convertRange(args arguments) {
	first, _ := strconv.Atoi(string(args["start_line"]))
	last, _ := take[int](args, "endline")
	if both, ok := take[[2]int](args, "viewrange"); ok {
		first = both[0]
		last = both[1]
		put(args, "offset", first)
	}
	if last >= max(first, 1) {
		put(args, "limit", last-max(first, 1)+1)
	}
}
