//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// withServer puts the folders in which CI has installed language servers on the box's PATH.
func (b *box) withServer(program string) {
	b.t.Helper()
	folders := os.Getenv("CHELA_TEST_LANGUAGE_SERVERS")
	for _, folder := range filepath.SplitList(folders) {
		if _, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			b.setenv("PATH=" + folders + ":" + os.Getenv("PATH"))
			return
		}
	}
	needs(b.t, program)
}

// editAndWait makes an edit and then, since a server may be slow, more steps until the model has read wanted.
func editAndWait(edit llmtest.Reply, wanted string) func(llmtest.Request) llmtest.Reply {
	return func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Index == 0:
			return edit
		case r.Index > 100 || strings.Contains(string(r.Body), wanted):
			return llmtest.Say("done")
		}
		return shellCall(fmt.Sprint("sleep 0.5 # ", r.Index))
	}
}

func TestServersInTheSandboxReportABrokenCaller(t *testing.T) {
	for program, c := range map[string]struct{ marker, markerText, declarer, declaration, caller, call, wider string }{
		"gopls":              {"go.mod", "module shop\n", "cart.go", "package shop\n\nfunc total(n int) int { return 1 }\n", "main.go", "package shop\n\nvar T = total(1)\n", "(m, n"},
		"pyright-langserver": {"pyproject.toml", "", "cart.py", "def total(n): ...\n", "main.py", "from cart import total\n\ntotal(1)\n", "(m, n"},
		"tsc":                {"tsconfig.json", "{}", "cart.ts", "export function total(n: 1) {}\n", "main.ts", "import { total } from './cart';\n\ntotal(1);\n", "(m: 1, n"},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			b := newBoxFunc(t, editAndWait(llmtest.Call("edit_file", object("path", c.declarer, "old_string", "(n", "new_string", c.wider)), "ew errors"))
			b.withServer(program)
			b.write(c.marker, c.markerText)
			b.write(c.declarer, c.declaration)
			b.write(c.caller, c.call)
			b.ok("-p", "go")
			contains(t, string(b.lastRequest().Body), "Edited "+c.declarer, "New errors", c.caller+":3:")
		})
	}
}

func TestUndoTakesBackARename(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.withServer("tsc")
	const caller = "import { total } from './cart';\r\ntotal();\r\n"
	b.write("cart.ts", "export function total() {}\n")
	b.write("main.ts", caller)
	contains(t, b.toolSays("code", object("action", "rename", "path", "cart.ts", "symbol", "total", "new_name", "sum")), "Renamed")
	contains(t, b.read("main.ts"), "sum();\r\n")
	b.ok("undo")
	if got := b.read("main.ts") + b.read("cart.ts"); got != caller+"export function total() {}\n" {
		t.Errorf("after undo the files hold %q; want them as they were", got)
	}
}

func TestAHookThatGuardsAFileFromEditsStopsARename(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.withServer("tsc")
	b.write("~/.chela/hooks.json", `{"PreToolUse": [{"matcher": "Edit", "command": "if grep -q frozen.ts; then echo it is frozen >&2; exit 2; fi"}]}`)
	b.write("cart.ts", "export function total() {}\n")
	b.write("frozen.ts", "import { total } from './cart';\ntotal();\n")
	contains(t, b.toolSays("code", object("action", "rename", "path", "cart.ts", "symbol", "total", "new_name", "sum")), "it is frozen")
	lacks(t, b.read("frozen.ts")+b.read("cart.ts"), "sum")
}

func TestALanguageServerCannotChangeTheProject(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/.chela/config.yaml", "language_servers:\n  zig: {command: [./server], extensions: [zig]}\n")
	b.write("server", "#!/bin/sh\necho x > a.zig\n")
	b.sh("chmod +x server")
	b.write("a.zig", "mine")
	contains(t, b.toolSays("code", object("action", "diagnostics", "path", "a.zig")), "did not start", "a.zig")
	if got := b.read("a.zig"); got != "mine" {
		t.Errorf("the file holds %q; want it unchanged", got)
	}
}

func TestBrokenPythonFromACommandIsReported(t *testing.T) {
	t.Parallel()
	needs(t, "python3")
	b := newBox(t)
	contains(t, b.toolSays("shell", object("command", "echo 'def f(:' > a.py")), "syntax is now broken", "a.py:1:")
}
