package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"chela/internal/safety/policy"
	"chela/internal/safety/sandbox/launcher"
	"chela/internal/system/config"
	"chela/internal/system/proc"
	"chela/internal/system/safefile"
)

// kindVariable tells a copy of this test binary which kind of machine it plays.
const kindVariable = "SANDBOX_TEST_KIND"

func playing(trait string) bool { return strings.Contains(os.Getenv(kindVariable), trait) }

// shared says that the tests run where user namespaces are forbidden.
func shared() bool {
	return playing("no-namespaces") || os.Getenv(kindVariable) == "" && !namespacesWork()
}

var namespacesWork = sync.OnceValue(func() bool { return exec.Command("unshare", "-Urnm", "true").Run() == nil })

func TestMain(m *testing.M) {
	launcher.RunIfAsked()
	proc.ReapIfAsked()
	if os.Getenv("SANDBOX_TEST_FORBID") != "" {
		// Each user namespace has a limit of its own, so this leaves the machine's alone.
		err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0)
		if err == nil {
			const clearAmbient, all = 47, 4
			runtime.LockOSThread()
			_, _, _ = syscall.RawSyscall6(syscall.SYS_PRCTL, clearAmbient, all, 0, 0, 0, 0)
			_ = os.Unsetenv("SANDBOX_TEST_FORBID")
			err = syscall.Exec("/proc/self/exe", os.Args, os.Environ())
		}
		panic(err)
	}
	os.Exit(m.Run())
}

// TestOtherMachines runs every test again as root and as an ordinary user,
// where user namespaces are allowed and where the kernel refuses them.
func TestOtherMachines(t *testing.T) {
	if os.Getenv(kindVariable) != "" {
		return // this is one of them
	}
	if !namespacesWork() {
		skipOutsideCI(t, "needs user namespaces, to play other users and forbid them in")
	}
	for _, kind := range []string{"root", "user", "root,no-namespaces", "user,no-namespaces,linux-6.8"} {
		if kind == "root" && os.Getuid() == 0 || kind == "user" && os.Getuid() != 0 {
			continue // that is this run
		}
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			id := 1234
			if strings.HasPrefix(kind, "root") {
				id = 0
			}
			cmd := exec.Command("/proc/self/exe", "-test.skip", "TestAScan", "-test.timeout", "5m")
			cmd.Env = append(os.Environ(), kindVariable+"="+kind)
			cmd.SysProcAttr = &syscall.SysProcAttr{
				Cloneflags:  syscall.CLONE_NEWUSER,
				UidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getuid(), Size: 1}},
				GidMappings: []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getgid(), Size: 1}},
			}
			if ids, _ := os.ReadFile("/proc/self/uid_map"); id != 0 && os.Getuid() == 0 && strings.Contains(string(ids), "4294967295") {
				const nobody = 65534 // root by another name would still own root's files
				cmd.SysProcAttr.UidMappings[0].HostID, cmd.SysProcAttr.GidMappings[0].HostID = nobody, nobody
				cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(id), Gid: uint32(id), NoSetGroups: true}
				cmd.Dir, cmd.Env = "/", append(cmd.Env, "TMPDIR=/tmp", "PATH=/usr/bin:/bin")
			}
			if strings.Contains(kind, "no-namespaces") {
				const capSysResource = 24
				cmd.Env, cmd.SysProcAttr.AmbientCaps = append(cmd.Env, "SANDBOX_TEST_FORBID=1"), []uintptr{capSysResource}
			}
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}

// A rig is a home, a project in it, and a folder outside both.
type rig struct {
	t                       testing.TB
	top, home, dir, outside string
	env                     config.Env
	command                 Command
	allow                   func(ctx context.Context, hostport string) error
	box                     *Sandbox
}

func newRig(t testing.TB) *rig {
	top, err := os.MkdirTemp("", "rig")
	must(t, err)
	t.Cleanup(func() { _ = safefile.RemoveAll(top) })
	top, err = filepath.EvalSymlinks(top)
	must(t, err)
	r := &rig{t: t, top: top, home: top + "/home", dir: top + "/home/project", outside: top + "/outside"}
	must(t, errors.Join(os.MkdirAll(r.dir, 0o755), os.Mkdir(r.outside, 0o755), os.Mkdir(top+"/tmp", 0o755)))
	r.env = config.Env{"HOME=" + r.home, "TMPDIR=" + top + "/tmp", "PATH=/usr/local/bin:/usr/bin:/bin", "OUTSIDE=" + r.outside, "SHELL=/bin/sh"}
	r.host(`printf '[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n' >~/.gitconfig`)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host runs a script as the user would.
func (r *rig) host(script string) string {
	r.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = r.dir, r.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("outside, %s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (r *rig) permissions(yaml string) {
	must(r.t, os.MkdirAll(r.home+"/.chela", 0o700))
	must(r.t, os.WriteFile(r.home+"/.chela/permissions.yaml", []byte(yaml), 0o600))
}

func (r *rig) sandbox() *Sandbox {
	r.t.Helper()
	if r.box != nil {
		return r.box
	}
	places, err := config.Locate(r.dir, r.env)
	must(r.t, err)
	pol, err := policy.Load(places, r.env, false, nil)
	must(r.t, err)
	r.box = New(Config{Places: places, Env: r.env, Paths: pol.Paths(), Hidden: pol.Hidden, KeepEnv: pol.File.Sandbox.Env, AllowHost: r.allow})
	r.t.Cleanup(r.box.Close)
	if playing("linux-6.8") {
		r.box.enforcer.newestLandlock = 4
	}
	switch report := r.box.Prove(r.t.Context()); {
	case !report.Enforced && os.Getenv("CI") == "" && !namespacesWork() && os.Getenv(kindVariable) == "":
		r.t.Skip(report)
	case !report.Enforced || (report.Reason != "") != shared():
		r.t.Fatal(report)
	}
	return r.box
}

// start returns the command and its output.
func (r *rig) start(script string) (*Process, *os.File) {
	r.t.Helper()
	box := r.sandbox()
	output, w, err := os.Pipe()
	must(r.t, err)
	defer w.Close()
	r.t.Cleanup(func() { output.Close() })
	must(r.t, output.SetReadDeadline(time.Now().Add(2*time.Minute)))
	c := r.command
	c.Args, c.Dir, c.Output = []string{"/bin/bash", "-c", script}, r.dir, w
	p, err := box.Start(context.Background(), c)
	must(r.t, err)
	return p, output
}

func (r *rig) run(script string) (output string, p *Process) {
	r.t.Helper()
	p, pipe := r.start(script)
	defer pipe.Close()
	text, err := io.ReadAll(pipe)
	must(r.t, err)
	<-p.Exited()
	must(r.t, p.err)
	return string(text), p
}

func (r *rig) works(script string) string {
	r.t.Helper()
	output, p := r.run("set -e; " + script)
	if p.status != 0 {
		r.t.Errorf("%s: exit status %d\n%s", script, p.status, output)
	}
	return output
}

func (r *rig) fails(scripts ...string) {
	r.t.Helper()
	for _, script := range scripts {
		if output, p := r.run(script); p.status == 0 || p.status == 127 {
			r.t.Errorf("%s: exit status %d\n%s", script, p.status, output)
		}
	}
}

// hides checks that no script prints the word that the tests put in every secret.
func (r *rig) hides(scripts ...string) {
	r.t.Helper()
	for _, script := range scripts {
		if output, _ := r.run(script); strings.Contains(output, "hush") {
			r.t.Errorf("%s printed a secret:\n%s", script, output)
		}
	}
}

func (r *rig) explains(script, want string) {
	r.t.Helper()
	output, p := r.run(script)
	if notes := fmt.Sprint(p.Explain(script, output, p.status != 0)); !strings.Contains(notes, want) || want == "[]" && notes != want {
		r.t.Errorf("%s printed %q, explained as %s; want %q", script, output, notes, want)
	}
}

func (r *rig) needs(programs ...string) {
	r.t.Helper()
	for _, program := range programs {
		if r.host("command -v "+program+" || true") == "" {
			skipOutsideCI(r.t, program+" is not installed")
		}
	}
}

// skipOutsideCI keeps a green run in CI from meaning that the sandbox was not tried.
func skipOutsideCI(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
