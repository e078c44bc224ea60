package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"chela/internal/system/safefile"
)

// Each of these keeps the output open, so its end shows that all have died.
const escapees = `sleep 600 & (setsid sleep 600 &); env -i sleep 600 & echo ready`

func awaitLine(t *testing.T, output io.Reader) string {
	t.Helper()
	line, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line)
}

func awaitEnd(t *testing.T, output io.Reader) {
	t.Helper()
	_, err := io.ReadAll(output)
	must(t, err)
}

func TestSurvivorsAreTrackedAndKilled(t *testing.T) {
	for _, unconfined := range []bool{false, true} {
		r := newRig(t)
		r.command.Unconfined = unconfined
		other, _ := r.start("sleep 600")
		p, output := r.start(escapees)
		awaitLine(t, output)
		<-p.Exited()
		equal(t, p.Lingers(false), true)
		p.Kill()
		awaitEnd(t, output)
		<-p.Gone()
		equal(t, other.Lingers(false), true)
	}
}

func TestCloseKillsEvenADaemon(t *testing.T) {
	for _, unconfined := range []bool{false, true} {
		r := newRig(t)
		r.command.Unconfined = unconfined
		p, output := r.start(`(setsid sh -c 'echo ready; exec sleep 600' &)`)
		awaitLine(t, output)
		<-p.Exited()
		r.box.Close()
		awaitEnd(t, output)
		_, err := r.box.Start(t.Context(), Command{})
		equal(t, err, ErrClosed)
	}
}

func TestNothingOutlivesACrash(t *testing.T) {
	if os.Getenv("SANDBOX_TEST_CRASH") != "" {
		r := newRig(t)
		_, err := r.sandbox().Start(t.Context(), Command{
			Args: []string{"/bin/bash", "-c", "(setsid env -i sleep 600 &); " + escapees}, Dir: r.dir, Output: os.Stdout,
		})
		must(t, err)
		awaitEnd(t, os.Stdin)
		return
	}
	newRig(t).sandbox()
	parent := exec.Command("/proc/self/exe", "-test.run", "^TestNothingOutlivesACrash$")
	parent.Env = append(os.Environ(), "SANDBOX_TEST_CRASH=1", "TMPDIR="+t.TempDir())
	output, err := parent.StdoutPipe()
	must(t, err)
	_, err = parent.StdinPipe()
	must(t, err)
	must(t, parent.Start())
	equal(t, awaitLine(t, output), "ready")
	must(t, parent.Process.Kill())
	awaitEnd(t, output)
	_ = parent.Wait()
}

func TestSignalsStayInside(t *testing.T) {
	r := newRig(t)
	bystander := exec.Command("sleep", "600")
	bystander.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, bystander.Start())
	defer func() { _ = bystander.Process.Kill(); _ = bystander.Wait() }()
	pid := strconv.Itoa(bystander.Process.Pid)
	r.fails("kill "+pid, "kill -- -"+pid)
	var status syscall.WaitStatus
	ended, _ := syscall.Wait4(bystander.Process.Pid, &status, syscall.WNOHANG, nil)
	equal(t, ended, 0)

	server, output := r.start("echo $$; exec sleep 600")
	r.works("kill " + awaitLine(t, output))
	<-server.Exited()
	equal(t, server.status, 128+int(syscall.SIGTERM))
	r.run("kill -9 $PPID") // the launcher
	r.works("true")
}

func TestALostLauncherOrFolderIsReplaced(t *testing.T) {
	r := newRig(t)
	p, output := r.start("echo ready; sleep 600")
	awaitLine(t, output)
	r.box.enforcer.link.conn.Close()
	<-p.Exited()
	equal(t, p.err, errLauncherGone)
	r.works("echo kept >$TMPDIR/f")
	r.box.enforcer.link.retireIfIdle()
	equal(t, r.works("cat $TMPDIR/f"), "kept\n")
	_ = safefile.RemoveAll(r.box.folder.root())
	r.works("echo x >$TMPDIR/f")
}

func TestNoSandboxMeansNoCommand(t *testing.T) {
	if !shared() {
		t.Skip("needs a machine without user namespaces")
	}
	r := newRig(t)
	box := New(r.sandbox().config)
	defer box.Close()
	box.enforcer.newestLandlock = 0
	if report := box.Prove(t.Context()); report.Enforced || !strings.Contains(report.String(), "Landlock") {
		t.Errorf("got %v", report)
	}
	if _, err := box.Start(t.Context(), Command{Args: []string{"/bin/true"}, Dir: r.dir, Output: os.Stderr}); err == nil {
		t.Error("a command ran without a sandbox")
	}
}

// Some containers, and WSL in some modes, keep the one seccomp listener for themselves.
func TestUnderAnotherSupervisor(t *testing.T) {
	if shared() {
		t.Skip("needs user namespaces")
	}
	r := newRig(t)
	r.host("echo A=hush >.env")
	r.box = New(r.sandbox().config)
	defer r.box.Close()
	runtime.LockOSThread() // for good: the launcher inherits this thread's filter
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	filter := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&filter)))
	equal(t, errno, 0)
	defer unix.Close(int(listener))
	if report := r.box.Prove(t.Context()); !report.Enforced || !strings.Contains(report.String(), "already supervises") {
		t.Fatal(report)
	}
	r.works("touch f")
	r.hides("cat .env")
	r.fails("touch ~/f")
}

func TestParallelCommandsWithDifferentRights(t *testing.T) {
	r := newRig(t)
	var started []*Process
	for i := range 8 {
		r.command.ReadOnly = i%2 == 1
		p, _ := r.start(fmt.Sprint("touch f", i))
		started = append(started, p)
	}
	for i, p := range started {
		<-p.Exited()
		equal(t, p.status, i%2)
	}
}

func TestUnconfinedEnvironments(t *testing.T) {
	r := newRig(t)
	r.env = append(r.env, "GH_TOKEN=user-token", "OPENAI_API_KEY=model-key", "SSH_AUTH_SOCK=/agent")
	const script = `echo "$GH_TOKEN,$OPENAI_API_KEY,$SSH_AUTH_SOCK"`
	equal(t, r.works(script), ",,\n")
	r.command.Unconfined = true
	equal(t, r.works(script+"; touch $OUTSIDE/f"), ",,/agent\n")
	r.command.Credentials = true
	equal(t, r.works(script), "user-token,,/agent\n")
}

// BenchmarkCommand runs each command inside and outside in turn, so that load affects both alike.
func BenchmarkCommand(b *testing.B) {
	inProjects(b, func(b *testing.B, r *rig) {
		r.works("true")
		var plain, confined []time.Duration
		for b.Loop() {
			start := time.Now()
			cmd := exec.Command("/bin/bash", "-c", "true")
			cmd.Env = r.env
			must(b, cmd.Run())
			plain = append(plain, time.Since(start))
			start = time.Now()
			r.run("true")
			confined = append(confined, time.Since(start))
		}
		median := func(times []time.Duration) float64 {
			slices.Sort(times)
			return times[len(times)/2].Seconds() * 1000
		}
		b.ReportMetric(median(plain), "plain-ms")
		b.ReportMetric(median(confined)-median(plain), "added-ms")
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkFirstCommand includes the launcher's start, the scan and the trial.
func BenchmarkFirstCommand(b *testing.B) {
	inProjects(b, func(b *testing.B, r *rig) {
		for b.Loop() {
			r.works("true")
			r.box.Close()
			r.box = nil
		}
	})
}

func inProjects(b *testing.B, run func(*testing.B, *rig)) {
	for _, size := range []struct {
		name    string
		folders int
	}{{"100-files", 10}, {"100000-files", 10_000}} {
		b.Run(size.name, func(b *testing.B) {
			r := newRig(b)
			r.host("git init -q; echo A=1 >.env")
			for i := range size.folders {
				dir := fmt.Sprintf("%s/%d/%d", r.dir, i/100, i)
				must(b, os.MkdirAll(dir, 0o755))
				for j := range 10 {
					must(b, os.WriteFile(fmt.Sprintf("%s/%d.go", dir, j), nil, 0o644))
				}
			}
			run(b, r)
		})
	}
}
