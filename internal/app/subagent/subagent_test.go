package subagent

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"chela/internal/app/worktree"
	"chela/internal/extension/delegate"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/system/config"
)

// A parent has a real repository, and children that run a function in place of a model.
type parent struct {
	t      *testing.T
	places config.Places
	env    config.Env
	work   func(ctx context.Context, dir string) protocol.Result

	mu        sync.Mutex
	notices   []string
	protected []string
}

func newParent(t *testing.T, setUp string) *parent {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	root := filepath.Join(top, "project")
	p := &parent{t: t, places: config.Places{Home: config.Home(filepath.Join(top, "home")), Root: root, Workspace: root}}
	p.env = config.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + top, "EMAIL=a@example.com", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a"}
	p.sh(top, "mkdir project; cd project; git init -q; seq 9 >a; echo b >b; git add .; git commit -qm start; "+setUp)
	return p
}

func (p *parent) sh(dir, script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = p.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Errorf("%s: %v\n%s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func (p *parent) wants(script, want string) {
	p.t.Helper()
	if got := p.sh(p.places.Root, script); got != want {
		p.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func (p *parent) trees() []*worktree.Tree { return worktree.List(p.places.Home, p.env) }

func (p *parent) Mode() protocol.Mode              { return protocol.WorkspaceWrite }
func (p *parent) Connection() *provider.Connection { return &provider.Connection{} }
func (p *parent) MayChange(path string) bool       { return filepath.Base(path) != "guarded" }

func (p *parent) Connect(context.Context, string) (*provider.Connection, error) {
	return nil, errors.New("no such model")
}

func (p *parent) Protect(_ context.Context, paths []string) (string, func(), error) {
	p.mu.Lock()
	p.protected = append(p.protected, paths...)
	return "", p.mu.Unlock, nil
}

func (p *parent) Notify(texts ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notices = append(p.notices, texts...)
}

func (p *parent) NewWorktree(ctx context.Context, agent, task string) (*worktree.Tree, error) {
	hidden := func(path string) bool { return strings.HasPrefix(filepath.Base(path), "secret") }
	source := worktree.Source{Places: p.places, Env: p.env, Hidden: hidden}
	return worktree.New(ctx, source, worktree.Owner{Agent: agent, Task: task})
}

func (p *parent) NewChild(spec Spec) (Child, error) {
	if spec.Checkout == nil {
		return child{p, p.places.Workspace}, nil
	}
	return child{p, spec.Checkout.Workspace}, nil
}

type child struct {
	parent *parent
	dir    string
}

func (c child) Close() error { return nil }

func (c child) Perform(ctx context.Context, _ string, _ func(*protocol.Event)) (protocol.Result, error) {
	return c.parent.work(ctx, c.dir), nil
}

// inWorktree has a sub-agent run one script, while another runs in the workspace, and returns the result.
func (p *parent) inWorktree(script, meanwhile string) string {
	p.t.Helper()
	p.work = func(_ context.Context, dir string) protocol.Result {
		p.sh(p.places.Root, meanwhile)
		return protocol.Result{Status: protocol.Done, Text: p.sh(dir, script)}
	}
	text, err := p.run(delegate.Definition{Name: "general", Worktree: true})
	if err != nil {
		p.t.Fatal(err)
	}
	return text
}

func (p *parent) run(d delegate.Definition) (string, error) {
	return NewLauncher(p, new(Count)).Run(p.t.Context(), d, "the task", func(string) {})
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestOnlyAKnownNameWithATaskAddressesAnAgent(t *testing.T) {
	definitions := []delegate.Definition{{Name: "review"}}
	for typed, want := range map[string]bool{"@review this": true, "@agent-review\nthis": true, "@review": false, "@main.go is wrong": false, "review this": false} {
		if _, got := Addressed(protocol.User{Typed: typed, Message: protocol.UserText(typed)}, definitions); got != want {
			t.Errorf("%q addresses an agent: %t, want %t", typed, got, want)
		}
	}
}

func TestATurnStartsOnlySoManyAgents(t *testing.T) {
	started := new(Count)
	started.Store(maxInTurn)
	if _, err := NewLauncher(nil, started).Run(t.Context(), delegate.Definition{}, "one more", nil); err == nil {
		t.Error("want an error past the limit")
	}
}

func TestEightAgentsRunAtOnceAndTheRestOfSixtyFourWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		mayEnd := make(chan struct{})
		p := &parent{t: t, work: func(context.Context, string) protocol.Result {
			begun.Add(1)
			<-mayEnd
			return protocol.Result{Status: protocol.Done, Text: "done"}
		}}
		launcher := NewLauncher(p, new(Count))
		for range 65 {
			go func() { _, _ = launcher.Run(t.Context(), delegate.Definition{}, "work", func(string) {}) }()
		}
		synctest.Wait()
		atOnce := begun.Load()
		close(mayEnd)
		synctest.Wait()
		if atOnce != 8 || begun.Load() != 64 {
			t.Errorf("%d ran at once and %d in all, want 8 and 64", atOnce, begun.Load())
		}
	})
}

func TestABackgroundAgentsResultIsNewsOnce(t *testing.T) {
	p := newParent(t, "")
	mayEnd := make(chan struct{})
	p.work = func(context.Context, string) protocol.Result {
		<-mayEnd
		return protocol.Result{Status: protocol.Done, Text: "forty-two"}
	}
	launcher := NewLauncher(p, new(Count))
	defer launcher.BeginTurn(t.Context())()
	if _, err := launcher.Run(t.Context(), delegate.Definition{Name: "general", Background: true}, "count", nil); err != nil {
		t.Fatal(err)
	}
	pending := launcher.Pending()
	close(mayEnd)
	<-pending
	contains(t, strings.Join(launcher.News(), ""), "has finished", "forty-two")
	if launcher.Pending() != nil || len(launcher.News()) > 0 || len(p.notices) != 1 {
		t.Errorf("want nothing more pending and one notice; got the notices %q", p.notices)
	}
}

func TestTheEndOfATurnStopsBackgroundAgentsAndKeepsTheirWork(t *testing.T) {
	p := newParent(t, "")
	working := make(chan struct{})
	p.work = func(ctx context.Context, dir string) protocol.Result {
		p.sh(dir, "echo half >b")
		close(working)
		<-ctx.Done()
		return protocol.Result{Status: protocol.Interrupted}
	}
	launcher := NewLauncher(p, new(Count))
	end := launcher.BeginTurn(t.Context())
	if _, err := launcher.Run(t.Context(), delegate.Definition{Name: "general", Background: true, Worktree: true}, "edit", nil); err != nil {
		t.Fatal(err)
	}
	<-working
	end()
	contains(t, strings.Join(launcher.News(), ""), "was stopped", "not in the workspace")
	contains(t, strings.Join(p.notices, ""), "chela worktrees apply")
	p.wants("cat b", "b")
	if _, err := p.trees()[0].Apply(t.Context(), p, worktree.LeaveBoth); err != nil {
		t.Fatal(err)
	}
	p.wants("cat b", "half")
}

func TestOutsideATurnABackgroundAgentIsWaitedFor(t *testing.T) {
	p := newParent(t, "")
	p.work = func(context.Context, string) protocol.Result {
		return protocol.Result{Status: protocol.Done, Text: "result"}
	}
	if text, err := p.run(delegate.Definition{Background: true}); text != "result" || err != nil {
		t.Errorf("got %q and %v, want the result", text, err)
	}
}

func TestAWorktreeStartsFromTheWorkingTreeWithoutClosedFiles(t *testing.T) {
	p := newParent(t, "echo s >secret1; git add .; git commit -qm s; echo s >secret2; echo staged >c; git add c; echo edited >a; rm b; echo new >d")
	contains(t, p.inWorktree("ls; cat a d; git status --short", ""), "a c d edited new M a D b A c ?? d\n", "no changes")
	p.wants("cat secret1 secret2; git branch --list 'chela/*'; git worktree list | wc -l", "s s 1")
}

func TestChangesComeBackMergedAndProtected(t *testing.T) {
	p := newParent(t, "mkdir d e; echo x >d/x; echo y >e/y; echo '*.log' >.gitignore")
	text := p.inWorktree("(echo one; seq 2 9) >a; chmod +x a; rm -r b d e; echo file >d; mkdir b; echo in >b/in; ln -s a l; echo kept >out.log", "echo ten >>a")
	contains(t, text, "a: merged with newer changes", "b: deleted")
	p.wants("test -x a; test ! -e e; cat l d b/in out.log; git diff --cached", "one 2 3 4 5 6 7 8 9 ten file in kept")
	if !slices.Contains(p.protected, filepath.Join(p.places.Root, "e", "y")) || len(p.protected) != 8 || len(p.trees()) != 0 {
		t.Errorf("want 8 paths protected and no worktree left; got %q and %d", p.protected, len(p.trees()))
	}
}

func TestAConflictChangesNeitherSide(t *testing.T) {
	for name, c := range map[string]struct{ theirs, ours, why string }{
		"lines":        {"echo theirs >b", "echo ours >b", "the same lines"},
		"both added":   {"echo theirs >n", "echo ours >n", "another file of this name"},
		"they deleted": {"rm b", "echo ours >b", "deleted in the worktree"},
		"we deleted":   {"echo theirs >b", "rm b", "deleted in the workspace"},
		"binary":       {`printf 't\0' >b`, `printf 'o\0' >b`, "no text"},
		"link":         {"mkdir n; echo theirs >n/x", "ln -s .. n", "in its way"},
		"guarded":      {"echo theirs >guarded", "", "the rules"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newParent(t, "")
			const listing = "ls . ..; cksum * 2>&1 || true"
			text := p.inWorktree(c.theirs, c.ours+"\n("+listing+") >.git/before")
			contains(t, text, "NOT in the workspace", c.why)
			p.wants("("+listing+") | cmp - .git/before", "")
			if len(p.trees()) != 1 {
				t.Error("want the worktree kept")
			}
		})
	}
}

func TestALinkInPlaceOfAFolderBringsNothingFromOutside(t *testing.T) {
	p := newParent(t, "mkdir d ../outside; echo x >d/x; echo private >../outside/x")
	p.inWorktree("rm -r d; ln -s "+filepath.Dir(p.places.Root)+"/outside d", "")
	p.wants("test -L d; cat ../outside/x", "private")
}

func TestCommitsStayOnTheirBranch(t *testing.T) {
	p := newParent(t, "")
	contains(t, p.inWorktree("echo new >b; git commit -qam theirs", ""), "on the branch chela/")
	p.wants("cat b; git log -1 --format=%s --branches=chela", "new theirs")
}

func TestDependenciesAreThereAndLeadToTheWorktreesOwnCode(t *testing.T) {
	p := newParent(t, `echo node_modules/ >.gitignore; mkdir -p node_modules/dep pkg env/lib/python3.12/site-packages
		echo dep >node_modules/dep/x; echo old >pkg/x; ln -s ../pkg node_modules/own
		echo '*' >env/.gitignore; touch env/pyvenv.cfg; echo "$(pwd -P)/pkg" >env/lib/python3.12/site-packages/own.pth`)
	text := p.inWorktree(`echo new >pkg/x; cat node_modules/dep/x node_modules/own/x "$(cat env/lib/*/*/own.pth)/x"; rm -r node_modules env`, "")
	contains(t, text, "dep new new")
	p.wants("cat node_modules/dep/x; ls env", "dep lib pyvenv.cfg")
}

func TestASubmodulesFilesGoAndComeBack(t *testing.T) {
	p := newParent(t, "git init -q sub; echo old >sub/x; git -C sub add x; git -C sub commit -qm x; git add sub 2>/dev/null")
	p.inWorktree("echo more >>sub/x", "")
	p.wants("cat sub/x", "old more")
}
