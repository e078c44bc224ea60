//go:build unix

// Package fleet_test runs the real chela-fleet and the real chela against Temporal's dev server.
package fleet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"

	"chela/fleet/batch"
	"chela/internal/model/llmtest"
	"chela/internal/protocol"
)

const (
	patience = 5 * time.Minute
	modelKey = "sk-fleet-4f9a8b7c6d5e4f3a2b1c"
)

var programs string

func TestMain(m *testing.M) {
	programs, _ = os.MkdirTemp("", "chela-fleet-test-")
	defer os.RemoveAll(programs)
	m.Run()
}

// build makes both programs. CHELA_TEST_BINARY names a chela that is built already.
var build = sync.OnceValue(func() error {
	compile := func(dir, name string) error {
		cmd := exec.Command("go", "build", "-C", dir, "-ldflags=-s -w", "-o", filepath.Join(programs, name), "./cmd/"+name)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
	if built := os.Getenv("CHELA_TEST_BINARY"); built != "" {
		return errors.Join(compile(".", "chela-fleet"), os.Symlink(built, filepath.Join(programs, "chela")))
	}
	return errors.Join(compile(".", "chela-fleet"), compile("..", "chela"))
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a team's machines, with a scripted model. Each call of the model costs a cent.
type site struct {
	t      testing.TB
	dir    string
	env    []string
	model  *llmtest.Server
	server *testsuite.DevServer
}

func newSite(t testing.TB, answer func(llmtest.Request) llmtest.Reply) *site {
	if _, err := exec.LookPath("temporal"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs Temporal's command line")
	}
	check(t, build())
	s := &site{t: t, dir: t.TempDir()}
	s.model = llmtest.NewServerFunc(t, func(r llmtest.Request) llmtest.Reply {
		return answer(r).Using(protocol.Usage{Input: 1, Output: 100})
	})
	s.model.Lenient()
	s.env = append(s.model.Env(llmtest.Chat), "CHELA_API_KEY="+modelKey, "HOME="+s.path("home"), "TMPDIR="+s.path("tmp"), "PATH="+programs+":"+os.Getenv("PATH"))
	check(t, os.Mkdir(s.path("tmp"), 0o700))
	s.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
	s.write("home/.chela/config.yaml", "max_tokens: 100\nmodels: [{id: "+llmtest.Model+", price: {input: 0, output: 100}}, {id: doomed, price: {input: 0, output: 100}}]\n")
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }
func (s *site) folder() batch.Folder    { return batch.Folder(s.path("out")) }

func (s *site) write(name, text string) {
	check(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	check(s.t, os.WriteFile(s.path(name), []byte(text), 0o644))
}

func (s *site) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	check(s.t, err)
	return string(text)
}

func (s *site) writeRows(count int) {
	rows := "name\n"
	for n := range count {
		rows += fmt.Sprintf("item%d\n", n+1)
	}
	s.write("rows.csv", rows)
}

func (s *site) startServer() {
	path, err := exec.LookPath("temporal")
	check(s.t, err)
	quiet := temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler))
	s.server, err = testsuite.StartDevServer(s.t.Context(), testsuite.DevServerOptions{
		ExistingPath: path, Stdout: io.Discard, Stderr: io.Discard, ClientOptions: &client.Options{Logger: quiet},
	})
	check(s.t, err)
	s.t.Cleanup(func() { _ = s.server.Stop() })
	s.env = append(s.env, "TEMPORAL_ADDRESS="+s.server.FrontendHostPort())
}

// start starts a program, which is ended with the test.
func (s *site) start(program string, args ...string) (process *os.Process, wait func() (status int, output string)) {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	var output bytes.Buffer
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.WaitDelay = time.Second
	check(s.t, cmd.Start())
	overdue := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	wait = sync.OnceValues(func() (int, string) {
		_ = cmd.Wait() // the exit status tells
		overdue.Stop()
		return cmd.ProcessState.ExitCode(), output.String()
	})
	s.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		wait()
	})
	return cmd.Process, wait
}

func (s *site) startFleet(args ...string) (*os.Process, func() (int, string)) {
	return s.start(filepath.Join(programs, "chela-fleet"), args...)
}

func (s *site) expect(want int, wait func() (int, string)) string {
	s.t.Helper()
	status, output := wait()
	if status != want {
		s.t.Fatalf("exit status %d, want %d:\n%s", status, want, output)
	}
	return output
}

func (s *site) fleet(want int, args ...string) string {
	s.t.Helper()
	_, wait := s.startFleet(args...)
	return s.expect(want, wait)
}

func (s *site) sh(script string) string {
	s.t.Helper()
	_, wait := s.start("sh", "-ec", script)
	return s.expect(0, wait)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// writesItsPrompt is a model that writes its prompt to a file, and is then done.
func writesItsPrompt(r llmtest.Request) llmtest.Reply {
	if len(r.Results()) > 0 {
		return llmtest.Say("written")
	}
	name := strings.Fields(r.Messages[0].Text)[0]
	return llmtest.Call("shell", `{"command":"echo `+name+` > made.txt"}`)
}
