package tool_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"chela/internal/protocol"
	"chela/internal/tool"
	"chela/internal/tool/file"
	"chela/internal/tool/plan"
)

func everyday() *tool.Registry {
	shell := &tool.Tool{ToolSpec: tool.Spec("shell", "Run a command.",
		`{"type":"object","properties":{"command":{"type":"string"},"timeout_seconds":{"type":"number"},"workdir":{"type":"string"}},"required":["command"]}`)}
	return tool.NewRegistry(append(file.Tools(file.Options{}), shell, plan.Tool(nil)), nil, nil)
}

func TestCallsFromOtherHarnessesMeanTheSameHere(t *testing.T) {
	for _, c := range []struct{ name, args, want string }{
		{"Bash", `{"command":"ls","timeout":120000,"description":"List"}`, `shell {"command":"ls","timeout_seconds":120}`},
		{"bash", `{"command":"ls","timeout":1800}`, `shell {"command":"ls","timeout_seconds":1800}`},
		{"shell", `{"command":["bash","-lc","a && b"],"timeout_ms":1500}`, `shell {"command":"a && b","timeout_seconds":1.5}`},
		{"exec_command", `{"cmd":["rm","a b"],"cwd":"src","yield_time_ms":100}`, `shell {"command":"rm 'a b'","workdir":"src"}`},
		{"Read", `{"file_path":"a","start_line":3,"end_line":4}`, `read_file {"limit":2,"offset":3,"path":"a"}`},
		{"str_replace_editor", `{"command":"view","path":"a","view_range":[5,-1]}`, `read_file {"offset":5,"path":"a"}`},
		{"str_replace_editor", `{"command":"create","path":"a","file_text":"x"}`, `write_file {"content":"x","path":"a"}`},
		{"MultiEdit", `{"file_path":"a","edits":[{"oldText":"x","newText":"y","replaceAll":true}]}`,
			`edit_file {"edits":[{"new_string":"y","old_string":"x","replace_all":true}],"path":"a"}`},
		{"Grep", `{"pattern":"a","-i":true,"-n":true,"-A":2,"output_mode":"files_with_matches"}`, `grep {"context":2,"files_only":true,"pattern":"(?i)a"}`},
		{"Grep", `{"pattern":"a","head_limit":5}`, `grep {"pattern":"a"}`},
		{"grep_search", `{"query":"f(","literal":true,"include":"*.go"}`, `grep {"glob":"*.go","pattern":"f\\("}`},
		{"apply_patch", `{"input":"*** Begin Patch"}`, `apply_patch {"patch":"*** Begin Patch"}`},
		{"NotebookEdit", `{"notebook_path":"n","cell_id":2,"new_source":"x","edit_mode":"insert"}`, `edit_notebook {"action":"insert","cell":"2","path":"n","source":"x"}`},
		{"update_plan", `{"plan":[{"step":"a","status":"pending"}]}`, `update_plan {"items":[{"status":"pending","text":"a"}]}`},
	} {
		found, args, err := everyday().Resolve(t.Context(), protocol.ToolCall{Name: c.name, Arguments: json.RawMessage(c.args)})
		if err != nil {
			t.Errorf("%s %s: %v", c.name, c.args, err)
		} else if got := found.Name + " " + string(args); got != c.want {
			t.Errorf("%s %s\n got %s\nwant %s", c.name, c.args, got, c.want)
		}
	}
}

func TestAnOutputModeThatGrepLacksIsRefused(t *testing.T) {
	_, _, err := everyday().Resolve(t.Context(), protocol.ToolCall{Name: "Grep", Arguments: json.RawMessage(`{"pattern":"a","output_mode":"count"}`)})
	if _, refused := errors.AsType[*tool.ArgumentError](err); !refused {
		t.Errorf("got %v; want the argument refused", err)
	}
}

func TestFindToolsOffersNeitherLoadedToolsNorPoorMatches(t *testing.T) {
	r := everyday()
	r.Loaded = func() []protocol.ToolSpec { return []protocol.ToolSpec{{Name: "read_file"}, {Name: "write_file"}} }
	for need, want := range map[string]string{
		"read a file":                     "",
		"upload a file to a cloud bucket": "",
		"jupyter":                         "edit_notebook",
		"change a cell in a notebook":     "edit_notebook",
	} {
		finder, args, _ := r.Resolve(t.Context(), protocol.ToolCall{Name: "find_tools", Arguments: json.RawMessage(`{"query":"` + need + `"}`)})
		planned, _ := finder.Prepare(t.Context(), args)
		result, _ := planned.Run(t.Context(), tool.Unattended(protocol.ReadOnly))
		var offered []string
		for _, each := range r.All() {
			if strings.Contains(result.Text, each.Name+": ") {
				offered = append(offered, each.Name)
			}
		}
		if got := strings.Join(offered, " "); got != want {
			t.Errorf("%q: got %q, want %q", need, got, want)
		}
	}
}

func TestAnArgumentThatIsNotAdvertisedWorks(t *testing.T) {
	call := protocol.ToolCall{Name: "read_file", Arguments: json.RawMessage(`{"path":"a","encoding":"gbk"}`)}
	if _, args, err := everyday().Resolve(t.Context(), call); string(args) != `{"encoding":"gbk","path":"a"}` {
		t.Errorf("got %s, %v; want the encoding kept", args, err)
	}
}

func TestOnlyGPTModelsGetPatchesInPlaceOfEdits(t *testing.T) {
	for id, want := range map[string]string{"gpt-5.4": "apply_patch", "openai/gpt-5-codex": "apply_patch", "claude-sonnet-5": "edit_file"} {
		r := everyday()
		r.Model = func() protocol.Model { return protocol.Model{ID: id} }
		specs, names := r.Advertise(protocol.FullProfile)
		for _, spec := range specs {
			names = append(names, spec.Name)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name != "apply_patch" && name != "edit_file" })
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s is told of %q, want %s", id, got, want)
		}
	}
}
