// Package hook runs the user's own programs at fixed points of a conversation,
// in Claude Code's format and under its contract.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"chela/internal/format/jsonc"
	"chela/internal/system/config"
	"chela/internal/system/spelling"
)

// An Event is a point at which hooks run.
type Event string

// The events.
const (
	SessionStart       Event = "SessionStart"
	UserPromptSubmit   Event = "UserPromptSubmit"
	PreToolUse         Event = "PreToolUse"
	PermissionRequest  Event = "PermissionRequest"
	Notification       Event = "Notification"
	PostToolUse        Event = "PostToolUse"
	PostToolUseFailure Event = "PostToolUseFailure"
	Stop               Event = "Stop"
	SubagentStop       Event = "SubagentStop"
	PreCompact         Event = "PreCompact"
	SessionEnd         Event = "SessionEnd"
)

func eventNames() []string {
	return []string{string(SessionStart), string(UserPromptSubmit), string(PreToolUse), string(PostToolUse),
		string(PostToolUseFailure), string(Stop), string(SubagentStop), string(PreCompact), string(SessionEnd),
		string(PermissionRequest), string(Notification)}
}

// ParseEvent reads an event's name in any letter case, with or without separators.
func ParseEvent(name string) (Event, error) {
	known := eventNames()
	bare := strings.ReplaceAll(strings.ReplaceAll(name, "_", ""), "-", "")
	for _, event := range known {
		if strings.EqualFold(event, bare) {
			return Event(event), nil
		}
	}
	if near := spelling.Suggest(name, append(known, "hooks")); near != "" {
		return "", fmt.Errorf("%q (did you mean %q?)", name, near)
	}
	return "", fmt.Errorf("the event %s", name)
}

// A Hook is one program, and when it runs.
type Hook struct {
	Event Event
	// Matcher is a list of names such as Edit|Write, or a regular expression; "" and * match all.
	Matcher string
	// If narrows a tool's hook to some calls, as in Bash(git commit:*).
	If string
	// Command goes to the shell or, if Args is not nil, is the program to start.
	Command string
	Args    []string
	Timeout time.Duration
	// PowerShell runs the Command in bash's place.
	PowerShell bool
	// Async hooks are not waited for; what they say comes with a later event.
	Async bool
	// Source is the file that defines it, or its plugin's name.
	Source string
	// Borrowed marks one that the user set up for Claude Code, and may not expect to run here.
	Borrowed bool
	// Vars add to its environment.
	Vars config.Env
	// Prepare, if set, is called before each start, and returns further variables.
	Prepare func(env config.Env) config.Env
	// Func runs in the place of a program. It takes and returns what a program's stdin and stdout would hold.
	Func func(ctx context.Context, input []byte) ([]byte, error)

	pattern *regexp2.Regexp
	// scripts has the hash of each project file that the command runs, as it was trusted.
	scripts map[string]string
	// project is where those files lie.
	project config.Places
}

// Compile checks and prepares the Matcher. Parse has done so for its hooks.
func (h *Hook) Compile() (err error) {
	if h.Matcher == "*" || !strings.ContainsAny(h.Matcher, `.*+?()[]{}^$\`) {
		return nil
	}
	h.pattern, err = regexp2.Compile(h.Matcher, regexp2.ECMAScript)
	if err != nil { // Go's syntax has a few forms of its own, such as (?P<name>x)
		h.pattern, err = regexp2.Compile(h.Matcher, regexp2.RE2)
	}
	if err != nil {
		return fmt.Errorf("the matcher %q is no regular expression: %w", h.Matcher, err)
	}
	h.pattern.MatchTimeout = time.Second
	return nil
}

func (h *Hook) matchesPattern(name string) bool {
	matched, err := h.pattern.MatchString(name)
	return matched || err != nil // in doubt it runs, as it may be a guard
}

func (h *Hook) matches(names []string) bool {
	if h.Matcher == "" || h.Matcher == "*" || len(names) == 0 {
		return true
	}
	if h.pattern != nil {
		// An exclusion such as ^(?!Read) must not be met by the same tool's other name.
		if strings.Contains(h.Matcher, "(?!") || strings.Contains(h.Matcher, "(?<!") {
			names = names[:1]
		}
		return slices.ContainsFunc(names, h.matchesPattern)
	}
	for want := range strings.FieldsFuncSeq(h.Matcher, func(r rune) bool { return r == '|' || r == ',' || r == ' ' }) {
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, want) }) {
			return true
		}
	}
	return false
}

// String is the hook in one line, for the user to review.
func (h *Hook) String() string {
	when := string(h.Event)
	if h.Matcher != "" {
		when += " (" + h.Matcher + ")"
	}
	return when + ": " + strings.Join(append([]string{h.Command}, h.Args...), " ")
}

// A File is what one file says of hooks.
type File struct {
	Hooks []Hook
	// Unsupported names what was left out.
	Unsupported []string

	// Disables is the file's disableAllHooks, if it has one.
	Disables *bool

	withoutClaude bool
}

type fileJSON struct {
	Hooks           map[string][]groupJSON `json:"hooks"`
	DisableAllHooks *bool                  `json:"disableAllHooks"`
	ClaudeHooks     *bool                  `json:"claudeHooks"`
}

type groupJSON struct {
	Matcher string        `json:"matcher"`
	Hooks   []handlerJSON `json:"hooks"`
	// People leave out the inner list.
	handlerJSON
}

type handlerJSON struct {
	Type        string          `json:"type"`
	Command     string          `json:"command"`
	Args        []string        `json:"args"`
	Timeout     json.RawMessage `json:"timeout"`
	If          string          `json:"if"`
	Shell       string          `json:"shell"`
	Async       bool            `json:"async"`
	AsyncRewake bool            `json:"asyncRewake"`
}

// Parse reads the text of a hooks.json or of a Claude Code settings file. The
// "hooks" wrapper may be missing. The error is the first mistake, a *config.Error.
// The File then still has the hooks that are sound, since one may be a guard.
func Parse(path, text string) (File, error) {
	var parsed fileJSON
	mistake := jsonc.Decode(path, text, &parsed) // a value of the wrong type leaves the others filled
	if parsed.Hooks == nil {
		var top map[string]json.RawMessage
		_ = jsonc.Decode(path, text, &top) // mistake has what is wrong with it
		parsed.Hooks = map[string][]groupJSON{}
		for key, value := range top {
			if _, err := ParseEvent(key); err == nil {
				var groups []groupJSON
				mistake = cmp.Or(mistake, jsonc.Decode(path, string(value), &groups))
				parsed.Hooks[key] = groups
			} else if spelling.Suggest(key, append(eventNames(), "hooks")) != "" {
				parsed.Hooks[key] = nil // a slip, which is named below
			}
		}
	}
	file := File{Disables: parsed.DisableAllHooks, withoutClaude: parsed.ClaudeHooks != nil && !*parsed.ClaudeHooks}
	for _, name := range slices.Sorted(maps.Keys(parsed.Hooks)) {
		event, err := ParseEvent(name)
		if err != nil {
			file.Unsupported = append(file.Unsupported, err.Error())
			continue
		}
		for _, group := range parsed.Hooks[name] {
			if group.Hooks == nil {
				group.Hooks = []handlerJSON{group.handlerJSON}
			}
			for _, handler := range group.Hooks {
				if err := file.add(path, event, group.Matcher, handler); err != nil && mistake == nil {
					mistake = &config.Error{Path: path, Message: name + ": " + err.Error()}
				}
			}
		}
	}
	return file, mistake
}

func (f *File) add(path string, event Event, matcher string, handler handlerJSON) error {
	if handler.Type != "" && !strings.EqualFold(handler.Type, "command") {
		f.Unsupported = append(f.Unsupported, fmt.Sprintf("%s hooks of type %q", event, handler.Type))
		return nil
	}
	if strings.TrimSpace(handler.Command) == "" {
		return errors.New(`a hook has no "command"`)
	}
	seconds, _ := strconv.ParseFloat(strings.Trim(string(handler.Timeout), `"`), 64) // anything else leaves the default
	h := Hook{
		Event: event, Matcher: strings.TrimSpace(matcher), If: handler.If, Source: path,
		Command: handler.Command, Args: handler.Args, PowerShell: strings.EqualFold(handler.Shell, "powershell"),
		Timeout: time.Duration(min(seconds, 24*3600) * float64(time.Second)), Async: handler.Async || handler.AsyncRewake,
	}
	if err := h.Compile(); err != nil {
		return err
	}
	const rewake = "asyncRewake (the hook's result waits for the next prompt or tool call)"
	if handler.AsyncRewake && !slices.Contains(f.Unsupported, rewake) {
		f.Unsupported = append(f.Unsupported, rewake)
	}
	f.Hooks = append(f.Hooks, h)
	return nil
}
