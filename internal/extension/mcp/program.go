package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"chela/internal/extension/claudecode"
	"chela/internal/system/config"
	"chela/internal/system/proc"
	"chela/internal/system/workspace"
)

// inheritedNames is all that a server gets unasked: what finds programs, folders,
// certificates and the desktop. A list of secrets to leave out would miss some.
const inheritedNames = ` PATH HOME USER LOGNAME SHELL TMPDIR LANG LC_ALL LC_CTYPE TZ
 HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
 XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR DISPLAY WAYLAND_DISPLAY XAUTHORITY BROWSER DOCKER_HOST
 NVM_DIR VOLTA_HOME PYENV_ROOT VIRTUAL_ENV ASDF_DATA_DIR GOPATH GOROOT CARGO_HOME RUSTUP_HOME JAVA_HOME DOTNET_ROOT
 NPM_CONFIG_REGISTRY PIP_INDEX_URL UV_INDEX_URL
 APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES USERPROFILE USERNAME HOMEDRIVE HOMEPATH SYSTEMDRIVE SYSTEMROOT COMSPEC PATHEXT TEMP TMP`

func inheritedEnv(env config.Env) config.Env {
	names := strings.Fields(inheritedNames)
	var kept config.Env
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if slices.Contains(names, strings.ToUpper(name)) {
			kept = append(kept, name+"="+env.Get(name))
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept)
}

// childEnv also withholds a proxy's or a registry's address that holds a password.
func (s *setup) childEnv() config.Env {
	env := slices.DeleteFunc(slices.Clone(s.env), func(entry string) bool {
		return strings.Contains(entry, "://") && strings.Contains(entry, "@") && !strings.Contains(entry, "ssh://")
	})
	for name, value := range s.Env {
		env = append(env, name+"="+string(value))
	}
	return append(config.Env{}, env...) // Nil would inherit everything.
}

// A program is a running stdio server.
type program struct {
	process       *proc.Process
	stdin, stdout *os.File
	stderr        tail
	exited        chan struct{}
	status        error
}

func (c *connection) launch() (*program, error) {
	if err := claudecode.MakePluginData(c.vars); err != nil {
		return nil, err
	}
	env, dir := c.childEnv(), c.places.Abs(c.Cwd)
	if !workspace.IsFolder(dir) {
		return nil, fmt.Errorf("its folder %s does not exist", dir)
	}
	path, err := lookPath(c.Command, config.Places{UserHome: c.places.UserHome, Workspace: dir}, env)
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: path, Args: []string{path}, Env: env, Dir: dir, WaitDelay: closeGrace}
	for _, arg := range c.Args {
		cmd.Args = append(cmd.Args, string(arg))
	}
	p := &program{exited: make(chan struct{})}
	input, stdin, inErr := os.Pipe()
	stdout, output, outErr := os.Pipe()
	defer input.Close()
	defer output.Close()
	p.stdin, p.stdout = stdin, stdout
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, &p.stderr
	if err = errors.Join(inErr, outErr); err == nil {
		p.process, err = proc.Start(cmd)
	}
	if err != nil {
		return nil, errors.Join(err, stdin.Close(), stdout.Close())
	}
	go func() {
		p.status = p.process.Wait()
		close(p.exited)
		// A child of the server may hold the pipe open, and calls would hang.
		_ = stdout.SetReadDeadline(time.Now().Add(closeGrace))
	}()
	return p, nil
}

// lookPath searches the caller's PATH, which in a daemon is not the process's own.
func lookPath(command string, from config.Places, env config.Env) (string, error) {
	if filepath.Base(command) != command {
		return exec.LookPath(from.Abs(command))
	}
	if path, err := env.LookPath(command); err == nil {
		return path, nil
	}
	if name, _, spaced := strings.Cut(command, " "); spaced {
		return "", fmt.Errorf(`no program is named %q and the rest of "command"; its arguments go in "args"`, name)
	}
	return "", fmt.Errorf("the program %q was not found; install it, or give its full path", command)
}

func (p *program) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: io.NopCloser(mendLines(p.stdout)), Writer: p.stdin, MaxLineLength: maxMendedBytes}
}

func (p *program) kill() {
	p.process.Kill()
	<-p.exited
	_ = p.stdin.Close()
	_ = p.stdout.Close()
}

type exitError struct{ error }

// exit describes how the program ended. If it is still running, it returns otherwise.
func (p *program) exit(otherwise error) error {
	select {
	case <-p.exited:
	case <-time.After(closeGrace):
		return otherwise
	}
	message := "it exited"
	if p.status != nil {
		message += " (" + p.status.Error() + ")"
	}
	if said := p.stderr.String(); said != "" {
		message += ": " + said
	}
	return &exitError{errors.New(message)}
}

// A tail keeps the last whole lines written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 1500
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, p...); len(t.data) > keep {
		_, whole, _ := bytes.Cut(t.data[len(t.data)-keep:], []byte("\n"))
		t.data = append(t.data[:0], whole...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.data), ""))
}
