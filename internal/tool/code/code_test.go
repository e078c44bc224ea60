//go:build unix

package code

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/safety/sandbox"
	"chela/internal/system/config"
	"chela/internal/system/proc"
	"chela/internal/system/workspace"
	"chela/internal/tool"
	"chela/internal/tool/file"
)

func TestMain(m *testing.M) {
	proc.ReapIfAsked()
	m.Run()
}

// A project has the file tools, the code tool and a plain shell, with real
// servers. The tests in e2e run those in the sandbox.
type project struct {
	*testing.T
	dir      string
	servers  *Servers
	feedback *Feedback
	tools    *tool.Registry
}

// serverPath is PATH, after the folders in which CI has installed the servers.
func serverPath() string {
	return os.Getenv("CHELA_TEST_LANGUAGE_SERVERS") + string(filepath.ListSeparator) + os.Getenv("PATH")
}

func newProject(t *testing.T, files map[string]string, adjust ...func(*Options)) *project {
	dir, _ := workspace.Real(t.TempDir())
	home := t.TempDir()
	p := &project{T: t, dir: dir}
	for name, content := range files {
		p.must(workspace.Create(filepath.Join(dir, name), []byte(content)))
	}
	places := config.Places{Home: config.Home(home), UserHome: home, Workspace: dir, Root: dir}
	env := config.Env{"PATH=" + serverPath(), "HOME=" + home, "TMPDIR=" + t.TempDir()}
	box := sandbox.New(sandbox.Config{Places: places, Env: env, Hidden: func(string) bool { return false }})
	fileOptions := file.Options{Workspace: workspace.New(places, env)}
	opts := Options{
		Workspace: fileOptions.Workspace, Root: dir, Env: env,
		Hidden: func(string) bool { return false }, Readable: func(string) bool { return true },
		Start: func(ctx context.Context, _ string, command sandbox.Command) (*sandbox.Process, error) {
			command.Unconfined = true
			return box.Start(ctx, command)
		},
	}
	for _, change := range adjust {
		change(&opts)
	}
	p.servers = New(opts)
	t.Cleanup(box.Close)
	t.Cleanup(p.servers.Close)
	p.feedback = p.servers.Feedback()
	p.tools = tool.NewRegistry(p.feedback.Follow(append(file.Tools(fileOptions), p.servers.Tool(fileOptions), p.shell())), nil, nil)
	return p
}

func (p *project) shell() *tool.Tool {
	return &tool.Tool{
		ToolSpec: tool.Spec("shell", "", `{"properties":{"command":{"type":"string"}}}`), Changes: true,
		Prepare: tool.Typed(func(_ context.Context, args struct{ Command string }) (*tool.Plan, error) {
			return &tool.Plan{
				Actions: []policy.Action{{Kind: policy.Command, Target: args.Command, Dir: p.dir}},
				Run: func(context.Context, tool.Runtime) (tool.Result, error) {
					cmd := exec.Command("sh", "-c", args.Command)
					cmd.Dir = p.dir
					return tool.Result{Text: "ran"}, cmd.Run()
				},
			}, nil
		}),
	}
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) needs(program string) {
	p.Helper()
	_, err := p.servers.Env.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		p.Fatalf("CI must install %s", program)
	} else if err != nil {
		p.Skipf("%s is not installed", program)
	}
}

// now makes a call, whose arguments alternate names and values, and returns its result.
func (p *project) now(name string, pairs ...string) string {
	fields := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i]] = pairs[i+1]
	}
	raw, _ := json.Marshal(fields)
	found, args, err := p.tools.Resolve(p.Context(), protocol.ToolCall{Name: name, Arguments: raw})
	p.must(err)
	plan, err := found.Prepare(p.Context(), args)
	if err != nil {
		return "error: " + err.Error()
	}
	result, err := plan.Run(p.Context(), tool.Unattended(protocol.WorkspaceWrite))
	if err != nil {
		return "error: " + err.Error()
	}
	return result.Text
}

// call is now, with the report that a slow server gives later.
func (p *project) call(name string, pairs ...string) string {
	text := p.now(name, pairs...)
	return text + p.late()
}

func (p *project) late() (text string) {
	p.until("the report has come", func() bool {
		for _, news := range p.feedback.News() {
			text += "\n" + news
		}
		return len(p.feedback.awaited) == 0
	})
	return text
}

func (p *project) until(what string, holds func() bool) {
	p.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (p *project) edit(path, old, fresh string) string {
	return p.call("edit_file", "path", path, "old_string", old, "new_string", fresh)
}

func (p *project) says(got string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			p.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func (p *project) lacks(got, part string) {
	p.Helper()
	if strings.Contains(got, part) {
		p.Errorf("want no %q in:\n%s", part, got)
	}
}
