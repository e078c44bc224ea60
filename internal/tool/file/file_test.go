package file

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/protocol"
	"chela/internal/safety/secret"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

const token = "tok-0123456789abcdefghijklmnop"

type bench struct {
	testing.TB
	dir, home string
	masker    *secret.Masker
	tools     map[string]*tool.Tool
}

func newBench(t testing.TB) *bench {
	dir, _ := workspace.Real(t.TempDir())
	return benchIn(t, dir, func(path string) bool { return strings.HasSuffix(path, ".env") || strings.HasSuffix(path, "secrets") })
}

func benchIn(t testing.TB, dir string, hidden func(string) bool) *bench {
	b := &bench{TB: t, dir: dir, masker: secret.NewMasker(config.Env{"API_TOKEN=" + token}), tools: map[string]*tool.Tool{}}
	b.home, _ = workspace.Real(t.TempDir())
	for _, each := range Tools(Options{
		Workspace: workspace.New(config.Places{Workspace: dir, Root: dir, UserHome: b.home}, config.Env{"PATH=" + os.Getenv("PATH")}),
		Hidden:    hidden,
		Mask:      b.masker.Mask,
	}) {
		b.tools[each.Name] = each
	}
	return b
}

// args alternate names and values.
func (b *bench) plan(name string, args ...any) (*tool.Plan, error) {
	object := map[string]any{}
	for i := 0; i < len(args); i += 2 {
		object[args[i].(string)] = args[i+1]
	}
	raw, _ := json.Marshal(object)
	return b.tools[name].Prepare(context.Background(), raw)
}

func run(plan *tool.Plan) string {
	result, err := plan.Run(context.Background(), tool.Unattended(protocol.WorkspaceWrite))
	if err != nil {
		return "error: " + err.Error()
	}
	return result.Text
}

func (b *bench) call(name string, args ...any) string {
	plan, err := b.plan(name, args...)
	if err != nil {
		return "error: " + err.Error()
	}
	return run(plan)
}

func (b *bench) edit(path, old, fresh string) string {
	return b.call("edit_file", "path", path, "old_string", old, "new_string", fresh)
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) put(name, content string) {
	b.must(os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	b.must(os.WriteFile(b.path(name), []byte(content), 0o644))
}

func (b *bench) holds(name, want string) {
	b.Helper()
	if got, err := os.ReadFile(b.path(name)); err != nil || string(got) != want {
		b.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (b *bench) says(got string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			b.Errorf("want %q in %q", part, got[:min(len(got), 1000)])
		}
	}
}

func (b *bench) equal(got, want string) {
	b.Helper()
	if got != want {
		b.Errorf("got %q, want %q", got, want)
	}
}
