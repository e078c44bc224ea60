package claudecode

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"chela/internal/format/jsonc"
	"chela/internal/safety/policy"
	"chela/internal/system/config"
)

// Restrict adds the deny and ask rules of Claude Code's settings to a Policy
// that is not yet in use. A rule that cannot be followed becomes one of its warnings.
func Restrict(rules *policy.Policy, env config.Env) {
	if !rules.File.ClaudeRules {
		return
	}
	for _, path := range allSettings(rules.Places, env) {
		var settings struct {
			Permissions struct{ Deny, Ask []string }
		}
		if _, err := jsonc.Read(path, &settings); err != nil {
			rules.Warnings = append(rules.Warnings, err.Error()+"; its deny and ask rules may not hold")
		}
		base := filepath.Dir(filepath.Dir(path))
		if path == UserSettings(rules.Places, env) {
			base = filepath.Dir(path)
		}
		restrictBy(rules, path, base, policy.Deny, settings.Permissions.Deny)
		restrictBy(rules, path, base, policy.Ask, settings.Permissions.Ask)
	}
}

func restrictBy(rules *policy.Policy, file, base string, effect policy.Effect, list []string) {
	for _, written := range list {
		restrictions, err := translateRule(written, base)
		if err != nil {
			rules.Warnings = append(rules.Warnings, fmt.Sprintf("%s: %s %q does not hold: %v", file, effect, written, err))
		}
		for _, r := range restrictions {
			r.Effect = effect
			r.File = file
			r.Written = written
			rules.Restrict(r)
		}
	}
}

// translateRule reads Tool or Tool(specifier). A path with one leading slash starts at base.
func translateRule(written, base string) ([]policy.Restriction, error) {
	name, specifier, _ := strings.Cut(strings.TrimSpace(written), "(")
	specifier = strings.TrimSpace(strings.TrimSuffix(specifier, ")"))
	name = strings.TrimSpace(name)
	if name == "" {
		return nil, nil
	}
	if specifier == "" || specifier == "*" {
		return ofKind(policy.BuiltinTool, wholeTools(name)...), nil
	}
	switch ToolName(name) {
	case "shell":
		return commandRule(specifier)
	case "read_file", "grep", "glob":
		restrictions := ofKind(policy.Read, pathPatterns(specifier, base)...)
		for i := range restrictions {
			restrictions[i].ProgramsMayRead = buildsNeed(specifier)
		}
		return restrictions, nil
	case "edit_file", "write_file", "edit_notebook":
		return ofKind(policy.Write, pathPatterns(specifier, base)...), nil
	case "web_fetch":
		return ofKind(policy.Navigate, strings.TrimSpace(strings.TrimPrefix(specifier, "domain:"))), nil
	}
	return nil, errors.New("chela has no rule for only some calls of " + name)
}

func ofKind(kind policy.Kind, patterns ...string) (restrictions []policy.Restriction) {
	for _, pattern := range patterns {
		restrictions = append(restrictions, policy.Restriction{Kind: kind, Pattern: pattern})
	}
	return restrictions
}

func wholeTools(name string) []string {
	if strings.HasPrefix(name, "mcp__") && strings.Count(name, "__") == 1 && !strings.Contains(name, "*") {
		return []string{name + "__*"} // a server's name stands for all its tools
	}
	if !strings.Contains(name, "*") {
		return ToolsOf(name)
	}
	tools := []string{name}
	for _, pair := range toolNames() {
		if matched, _ := filepath.Match(name, pair[0]); matched {
			tools = append(tools, pair[1])
		}
	}
	return tools
}

// NamesTool reports whether a rule's name, such as Edit or mcp__github, stands for one of chela's tools.
func NamesTool(name, tool string) bool {
	return slices.ContainsFunc(wholeTools(strings.TrimSpace(name)), func(pattern string) bool {
		matched, _ := filepath.Match(pattern, tool)
		return matched
	})
}

// MayNamePath reports whether a rule's specifier fits an absolute path, whichever folder it starts from.
func MayNamePath(specifier, path string) bool {
	for strings.HasPrefix(specifier, "../") || strings.HasPrefix(specifier, "./") || strings.HasPrefix(specifier, "~/") {
		_, specifier, _ = strings.Cut(specifier, "/")
	}
	path = strings.TrimPrefix(filepath.ToSlash(path), "/")
	matched, err := doublestar.Match("**/"+strings.Trim(specifier, "/")+"{,/**}", path)
	return matched || err != nil
}

func commandRule(specifier string) ([]policy.Restriction, error) {
	parameter, _, _ := strings.Cut(specifier, ":")
	if slices.Contains([]string{"run_in_background", "timeout", "dangerouslyDisableSandbox", "description"}, parameter) && specifier != "timeout:*" {
		return nil, errors.New("chela has no rule for a parameter's value")
	}
	if start, isPrefix := strings.CutSuffix(specifier, ":*"); isPrefix {
		specifier = start + " *"
	}
	return ofKind(policy.Command, specifier), nil
}

func pathPatterns(specifier, base string) []string {
	switch {
	case strings.HasPrefix(specifier, "//"):
		return []string{specifier[1:]}
	case strings.HasPrefix(specifier, "/"):
		// People mean the full path as often as the documented one, and denying both is safe.
		return []string{filepath.ToSlash(base) + specifier, specifier}
	}
	folder, isTree := strings.CutSuffix(specifier, "/**")
	if isTree && !strings.Contains(folder, "/") && folder != "~" && strings.Trim(folder, ".*") != "" {
		return []string{"**/" + specifier} // a lone folder's name matches at any depth
	}
	return []string{specifier}
}

// buildsNeed is true of what people deny to save tokens or to keep values from
// the model, while their builds go on reading it. Claude Code's rule binds no
// program, so closing these in the sandbox would break what works there.
func buildsNeed(specifier string) bool {
	const folders = "node_modules vendor dist build out target bin obj coverage venv .venv .git .next .nuxt .cache .gradle .terraform __pycache__ Pods tmp log logs"
	for name := range strings.SplitSeq(specifier, "/") {
		if slices.Contains(strings.Fields(folders), name) || strings.HasPrefix(strings.TrimPrefix(name, "*"), ".env") {
			return true
		}
	}
	const endings = ".lock .lockb -lock.json -lock.yaml go.sum .log .map .min.js .min.css .pyc .snap .svg .png .jpg"
	return slices.ContainsFunc(strings.Fields(endings), func(ending string) bool { return strings.HasSuffix(specifier, ending) })
}
