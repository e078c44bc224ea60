package policy

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/safety/secret"
	"chela/internal/system/config"
	"chela/internal/system/workspace"
)

// Paths are the lists that the file tools and the sandbox share. All are
// absolute and free of links, and need not exist.
type Paths struct {
	// Read and Write are open; an entry below a Closed one reopens that part.
	Read, Write []string
	// Frozen folders may be read but never written.
	Frozen []string
	// Closed paths are neither read nor written, even inside an open folder.
	Closed []string
	// Deny is filesystem.deny, as globs with forward slashes; a match closes all below it.
	Deny []string
}

// zones are the built-in parts of Paths.
type zones struct {
	// work is the workspace with its added folders and the scratch folder.
	work []string
	// library is what chela keeps for the model to read.
	library []string
	frozen  []string
	closed  []string
	// closedInWorkspace are the few of those that lie in the workspace, or hold it.
	workspace         string
	closedInWorkspace []string
	// hookFiles are the frozen settings of Claude Code's, whose hooks or rules may be guards.
	hookFiles []string
}

// SpillDir holds commands' long output, where the file tools can read it.
func SpillDir(home config.Home) string { return home.Path("cache", "spill") }

func (p *Policy) newZones(addDirs []string) *zones {
	home, places := p.Places.Home, p.Places
	claude := ClaudeDir(places, p.env)
	z := &zones{
		work: append([]string{places.Workspace, home.Path("workspace", "scratch")}, addDirs...),
		library: []string{
			home.Path("SOUL.md"), home.Path("skills"), home.Path("commands"), home.Path("agents"), home.Path("AGENTS.md"), home.Path("plugins"), SpillDir(home),
			filepath.Join(claude, "skills"), filepath.Join(claude, "commands"), filepath.Join(claude, "plugins", "cache"), filepath.Join(claude, "plugins", "marketplaces"),
			filepath.Join(places.UserHome, ".agents", "skills"),
		},
		closed: append(Credentials(places, p.env), string(home), home.Path("workspace", "secrets"),
			home.Path("plugins", "data"), home.Path("plugins", "marketplaces")),
	}
	z.workspace = places.Workspace
	for _, closed := range z.closed {
		if within(closed, z.workspace) || within(z.workspace, closed) {
			z.closedInWorkspace = append(z.closedInWorkspace, closed)
		}
	}
	links := newResolver(places)
	for i, dir := range z.library {
		z.library[i] = links.real(dir)
	}
	for dir := places.Workspace; within(dir, places.Root); dir = filepath.Dir(dir) {
		z.frozen = append(z.frozen, filepath.Join(dir, ".chela"))
		for _, name := range []string{"settings.json", "settings.local.json"} {
			if path := filepath.Join(dir, ".claude", name); isFile(path) && (p.restrictedBy(path) || holdsHooks(realPath(path))) {
				z.frozen = append(z.frozen, realPath(path))
				z.hookFiles = append(z.hookFiles, realPath(path))
			}
		}
		z.frozen = append(z.frozen, p.hookManagersIn(dir)...)
		if dir != places.Workspace {
			for _, owner := range []string{".chela", ".claude", ".agents"} {
				z.library = append(z.library, filepath.Join(dir, owner, "skills"))
			}
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	return z
}

// closedAround returns the closed places that path could lie in. Searches ask this for every file of the workspace.
func (z *zones) closedAround(path string) []string {
	if within(path, z.workspace) {
		return z.closedInWorkspace
	}
	return z.closed
}

func holdsHooks(path string) bool {
	text, _ := workspace.ReadFile(path, 16<<20) // hooks that cannot be read do not run
	return bytes.Contains(text, []byte(`"command"`))
}

// ClaudeDir is Claude Code's own folder.
func ClaudeDir(places config.Places, env config.Env) string {
	if dir := env.Get("CLAUDE_CONFIG_DIR"); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(places.UserHome, ".claude")
}

// Paths returns the lists for the sandbox to enforce.
func (p *Policy) Paths() Paths {
	z := p.zones()
	paths := Paths{
		Read:   slices.Concat(z.library, p.existing(sandboxRead, Situation{})),
		Write:  slices.Concat(z.work, p.existing(sandboxWrite, Situation{})),
		Frozen: slices.Clone(z.frozen),
	}
	for _, closed := range z.closed {
		if closed == string(p.Places.Home) || !slices.Contains(paths.Read, closed) && !slices.Contains(paths.Write, closed) {
			paths.Closed = append(paths.Closed, closed)
		}
	}
	for _, m := range p.rules[filesystemDeny] {
		for _, pp := range m.paths {
			paths.Deny = append(paths.Deny, pp.String())
		}
	}
	return paths
}

// existing turns a list's patterns into plain paths, since the kernel takes no globs.
func (p *Policy) existing(key string, s Situation) (paths []string) {
	for _, m := range p.list(key, s) {
		for _, pp := range m.paths {
			if pp.glob == "" {
				paths = append(paths, pp.dir)
				continue
			}
			matches, _ := filepath.Glob(filepath.Join(pp.dir, pp.glob))
			paths = append(paths, matches...)
		}
	}
	return paths
}

// Credentials lists the places in a user's home that hold keys, tokens and history.
func Credentials(places config.Places, env config.Env) []string {
	const names = `.ssh .gnupg .aws .azure .kube .docker .netrc _netrc .git-credentials .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf
		.vault-token .password-store .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
		.m2/settings-security.xml .gradle/gradle.properties .terraform.d/credentials.tfrc.json .cache/huggingface/token
		.cache/huggingface/stored_tokens .local/share/keyrings .claude.json .claude/.credentials.json .claude/settings.json
		.claude/projects .codex .gemini .pi .ollama/id_ed25519 .mozilla Library/Keychains Library/Cookies
		.bash_history .zsh_history .sh_history .python_history .node_repl_history .psql_history .mysql_history
		.local/share/fish/fish_history .config/gh .config/glab-cli .config/gcloud .config/git/credentials .config/op
		.config/rclone .config/github-copilot .config/google-chrome .config/chromium`
	if places.UserHome == "" {
		return nil
	}
	var paths []string
	// Dotfile managers make links of these, and a path is judged by where it leads.
	links, configDir := newResolver(places), env.Get("XDG_CONFIG_HOME")
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, links.real(filepath.Join(places.UserHome, name)))
		if rest, ok := strings.CutPrefix(name, ".config/"); ok && filepath.IsAbs(configDir) {
			paths = append(paths, links.real(filepath.Join(configDir, rest)))
		}
	}
	for _, name := range []string{"KUBECONFIG", "GNUPGHOME", "HISTFILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"} {
		if path := env.Get(name); filepath.IsAbs(path) && !strings.HasPrefix(path, "/dev/") {
			paths = append(paths, realPath(path))
		}
	}
	return paths
}

// A resolver is realPath for many clean paths in the same few folders. It runs at
// every start, so it looks at each name once, and not below one that is missing.
type resolver map[string]resolved

type resolved struct {
	path    string
	missing bool
}

func newResolver(places config.Places) resolver {
	return resolver{places.UserHome: {path: places.UserHome}, string(places.Home): {path: string(places.Home)}}
}

func (r resolver) real(path string) string { return r.resolve(path).path }

func (r resolver) resolve(path string) resolved {
	found, known := r[path]
	if known {
		return found
	}
	dir := filepath.Dir(path)
	if dir == path {
		return resolved{path: path}
	}
	parent := r.resolve(dir)
	found = resolved{path, parent.missing}
	if parent.path != dir {
		found.path = filepath.Join(parent.path, filepath.Base(path))
	}
	if !found.missing {
		_, err := os.Readlink(found.path)
		found.missing = errors.Is(err, fs.ErrNotExist)
		if err == nil {
			found.path = realPath(found.path)
		}
	}
	r[path] = found
	return found
}

// IsEnvFile reports whether a file of this name holds an application's secrets.
func IsEnvFile(name string) bool {
	rest, ok := strings.CutPrefix(fold(filepath.Base(name)), ".env")
	return ok && (rest == "" || rest[0] == '.') && !secret.IsSample(rest)
}
