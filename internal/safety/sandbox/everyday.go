package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"chela/internal/safety/sandbox/launcher"
	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

// allowEverydayTools gives common tools what they need beyond a toolchain and a cache.
func (d *draft) allowEverydayTools() {
	d.allowEnvironments()
	d.allowLinkedSkills()
	d.sharePreCommit()
	d.calmHusky()
	d.sharePnpmStore()
	d.wrapBrowsers()
	d.wrapDirenv()
	d.copyMavenMirrors()
	d.setUpUv()
	if runtime.GOOS == "darwin" {
		// The JVM reaches loopback as ::ffff:127.0.0.1, which Seatbelt does not take for localhost.
		d.env.set("JAVA_TOOL_OPTIONS", strings.TrimSpace(d.Env.Get("JAVA_TOOL_OPTIONS")+" -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="+d.folder.temp()))
	}
}

func (d *draft) inData(path string) string {
	if dir := d.Env.Get("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, path)
	}
	return d.inHome(filepath.Join(".local/share", path))
}

// glob matches a pattern below a folder, whatever characters the folder's name has.
func glob(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are constants
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// allowEnvironments opens the Pythons that the project's virtual environments were made from.
func (d *draft) allowEnvironments() {
	_, _ = d.look(filepath.Join(d.Places.Workspace, ".venv", "pyvenv.cfg"), true) // the user may make one later
	settings := append(glob(d.Places.Root, "*/pyvenv.cfg"), glob(d.Places.Root, "*/.venv/pyvenv.cfg")...)
	if d.Places.Workspace != d.Places.Root {
		settings = append(settings, glob(d.Places.Workspace, "*/pyvenv.cfg")...)
	}
	for _, file := range settings {
		d.allowPythonOf(filepath.Dir(file))
	}
	d.allowPythonOf(d.Env.Get("VIRTUAL_ENV"))
}

// allowPythonOf opens an environment's interpreter. A command may have written
// where that is, so nothing but an installation of Python is ever opened.
func (d *draft) allowPythonOf(environment string) {
	if !filepath.IsAbs(environment) {
		return
	}
	interpreter := filepath.Join(environment, "bin", "python")
	for range 3 { // python leads to python3, and that one out
		target, err := os.Readlink(interpreter)
		if err != nil || !within(environment, interpreter) {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(interpreter), target)
		}
		interpreter = target
	}
	if within(environment, interpreter) { // a copy
		text, _ := workspace.ReadFile(filepath.Join(environment, "pyvenv.cfg"), 1<<16)
		interpreter = filepath.Join(valueAfter(string(text), "home = "), "python3")
	}
	real, _, ok := d.trace(interpreter)
	prefix := filepath.Dir(filepath.Dir(real))
	if ok && strings.HasPrefix(filepath.Base(real), "py") && prefix != d.inHome(".local") && len(glob(prefix, "lib*/py*/os.py")) > 0 {
		d.allow(prefix, launcher.Read)
		d.allow(interpreter, launcher.Read)
	}
}

// valueAfter returns the rest of the first line that starts with a key.
func valueAfter(text, key string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, key); ok {
			return strings.Trim(value, " '\"\r\n")
		}
	}
	return ""
}

// allowLinkedSkills follows the links by which dotfile managers install the user's skills.
func (d *draft) allowLinkedSkills() {
	claude := cmp.Or(d.Env.Get("CLAUDE_CONFIG_DIR"), d.inHome(".claude"))
	for _, dir := range []string{d.Places.Home.Path("skills"), filepath.Join(claude, "skills"), d.inHome(".agents/skills")} {
		if !d.allow(dir, launcher.Read) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			skill := filepath.Join(dir, entry.Name())
			if entry.Type() == fs.ModeSymlink && exists(filepath.Join(skill, "SKILL.md")) {
				d.allow(skill, launcher.Read)
			}
		}
	}
}

// sharePreCommit lets pre-commit run the hooks that the user has installed.
// They also run outside, so they stay read-only. pre-commit must write in its
// store, and gets one of its own with a copy of the index, which names the user's.
func (d *draft) sharePreCommit() {
	if !exists(filepath.Join(d.Places.Root, ".pre-commit-config.yaml")) {
		return
	}
	hook, _ := workspace.ReadFile(filepath.Join(d.Places.Root, ".git", "hooks", "pre-commit"), 1<<16)
	environment := filepath.Dir(filepath.Dir(valueAfter(string(hook), "INSTALL_PYTHON=")))
	if filepath.IsAbs(environment) && exists(filepath.Join(environment, "pyvenv.cfg")) && exists(filepath.Join(environment, "bin", "pre-commit")) {
		d.allow(environment, launcher.Read)
		d.allowPythonOf(environment)
	}
	store := cmp.Or(d.Env.Get("PRE_COMMIT_HOME"), filepath.Join(cmp.Or(d.Env.Get("XDG_CACHE_HOME"), d.inHome(".cache")), "pre-commit"))
	if within(d.Places.Root, store) {
		return
	}
	index, err := d.look(filepath.Join(store, "db.db"), true)
	if err != nil || !d.allow(store, launcher.Read) {
		d.env.unset("PRE_COMMIT_HOME")
		return
	}
	for _, environment := range glob(store, "repo*/py_env-*") {
		d.allowPythonOf(environment)
	}
	// Failing this, pre-commit installs the hooks anew.
	_ = d.copyToTemp(filepath.Join(store, "db.db"), index, ".pre-commit/db.db")
	d.env.set("PRE_COMMIT_HOME", filepath.Join(d.folder.temp(), ".pre-commit"))
}

// copyToTemp copies a file unless the copy is newer. Commands write there too, so no link may lead out.
func (d *draft) copyToTemp(source string, info fs.FileInfo, name string) error {
	temp, err := os.OpenRoot(d.folder.temp())
	if err != nil {
		return err
	}
	defer temp.Close()
	if old, err := temp.Lstat(name); err == nil && old.ModTime().After(info.ModTime()) {
		return nil
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return errors.Join(temp.MkdirAll(filepath.Dir(name), 0o700), temp.RemoveAll(name), temp.WriteFile(name, data, 0o600))
}

// calmHusky keeps every npm install from failing as husky writes its locked
// hooks anew. HUSKY=0 would also switch the hooks off, so only that step gets it.
func (d *draft) calmHusky() {
	if !exists(filepath.Join(d.Places.Root, ".husky")) || d.Env.Get("npm_config_script_shell") != "" {
		return
	}
	for _, file := range []string{filepath.Join(d.Places.Root, ".npmrc"), d.inHome(".npmrc")} {
		if text, _ := workspace.ReadFile(file, 1<<20); strings.Contains(string(text), "script-shell") {
			return
		}
	}
	shell := d.showProgram("scripts/sh", `case $npm_lifecycle_event in prepare|postinstall) export HUSKY=0;; esac
exec /bin/sh "$@"`)
	d.env.set("npm_config_script_shell", shell)
	d.env.set("pnpm_config_script_shell", shell)
}

// sharePnpmStore names the user's store. pnpm would take it for another disk's,
// start a second, and refuse a node_modules that was installed from the first.
func (d *draft) sharePnpmStore() {
	modules := filepath.Join(d.Places.Root, "node_modules", ".modules.yaml")
	text, _ := workspace.ReadFile(modules, 16<<20)
	store := d.inData("pnpm/store")
	if runtime.GOOS == "darwin" {
		store = d.inHome("Library/pnpm/store")
	}
	if home := d.Env.Get("PNPM_HOME"); home != "" {
		store = filepath.Join(home, "store")
	}
	isOthers := len(text) > 0 && !strings.Contains(string(text), store)
	if isOthers || !exists(store) || !exists(filepath.Join(d.Places.Root, "pnpm-lock.yaml")) {
		return
	}
	d.allowCache(store, "pnpm")
	d.env.set("pnpm_config_store_dir", store)
	d.wrap("pnpm", `export npm_config_store_dir=`+shellQuote(store)+"\n"+`exec "$program" "$@"`) // its name before version 11, which npm warns of
}

// wrapBrowsers has Chromium do without a sandbox of its own, which cannot be
// made inside this one, and keep its profile where it can write.
func (d *draft) wrapBrowsers() {
	if runtime.GOOS != "linux" {
		return
	}
	d.env.set("CHROME_CONFIG_HOME", filepath.Join(d.folder.temp(), ".chrome"))
	// Each of its own errands on the web would be a question to the user.
	const quiet = "--no-first-run --disable-background-networking --disable-sync --disable-component-extensions-with-background-pages " +
		"--disable-features=NetworkTimeServiceQuerying,OptimizationHints --log-level=3 " +
		"--component-updater=url-source=about:blank --gaia-url=http://localhost:1 --gcm-checkin-url=about:blank"
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"} {
		d.wrap(name, `exec "$program" --no-sandbox `+quiet+` "$@"`)
	}
}

// wrapDirenv gives direnv a copy of what the user has allowed. What a command
// allows must not count outside, where direnv would run it.
func (d *draft) wrapDirenv() {
	allowed := d.inData("direnv")
	if !d.wrap("direnv", `data=`+shellQuote(filepath.Join(d.folder.temp(), ".direnv"))+`
[ -d "$data" ] || { mkdir -p "$data/direnv" && cp -R `+shellQuote(allowed)+`/. "$data/direnv"; } 2>/dev/null
XDG_DATA_HOME=$data exec "$program" "$@"`) {
		return
	}
	for _, path := range []string{allowed, d.inConfig("direnv/direnvrc"), d.inConfig("direnv/lib"), d.inConfig("direnv/direnv.toml")} {
		d.allow(path, launcher.Read)
	}
}

// copyMavenMirrors gives Maven the mirrors in the user's settings, whose other parts hold passwords.
func (d *draft) copyMavenMirrors() {
	path := d.inHome(".m2/settings.xml")
	text, _ := safefile.ReadText(path)
	if !strings.Contains(text, "<mirrors>") {
		return
	}
	_, _ = d.look(path, true)
	text = regexp.MustCompile(`(?s)<!--.*?-->`).ReplaceAllString(text, "")
	mirrors := regexp.MustCompile(`(?s)<mirrors>.*</mirrors>`).FindString(text)
	if mirrors == "" {
		return
	}
	copied := d.show("<settings>" + regexp.MustCompile(`://[^/@\s<]+@`).ReplaceAllString(mirrors, "://") + "</settings>\n")
	d.env.set("MAVEN_ARGS", strings.TrimSpace(d.Env.Get("MAVEN_ARGS")+" -gs "+copied))
	d.wrap("mvn", `exec "$program" "$@" -gs `+shellQuote(copied)) // before Maven 3.9 there is no MAVEN_ARGS
}

// setUpUv gives uv private folders for the tools that it installs, and shows uv its settings if they hold no credential.
func (d *draft) setUpUv() {
	if _, err := d.Env.LookPath("uv"); err != nil {
		return
	}
	d.env.set("UV_TOOL_DIR", filepath.Join(d.folder.temp(), ".uv-tools"))
	programs := filepath.Join(d.folder.temp(), ".uv-bin")
	d.env.set("UV_TOOL_BIN_DIR", programs)
	d.env.set("PATH", d.env.Get("PATH")+":"+programs)                    // last, so that they replace no other
	d.env.set("UV_LINK_MODE", cmp.Or(d.Env.Get("UV_LINK_MODE"), "copy")) // the cache is on a mount of its own
	path := d.inConfig("uv/uv.toml")
	if text, _ := safefile.ReadText(path); text != "" && !credentialInSettings().MatchString(text) {
		_, _ = d.look(path, true)
		d.allow(path, launcher.Read)
	}
}

// wrap puts a script in the place of an installed program, which it finds as $program.
func (d *draft) wrap(name, script string) (installed bool) {
	program, err := d.Env.LookPath(name)
	if err != nil {
		return false
	}
	dir := filepath.Dir(d.showProgram("bin/"+name, "program="+shellQuote(program)+"\n"+script))
	if path := d.env.Get("PATH"); !strings.HasPrefix(path, dir+":") {
		d.env.set("PATH", dir+":"+path)
	}
	return true
}

// showProgram keeps a script where commands can run it and not change it.
func (d *draft) showProgram(name, script string) string {
	path := filepath.Join(d.folder.shown(), name)
	written := d.show("#!/bin/sh\n" + script + "\n")
	// By renaming, as a job may be running the one from an earlier plan.
	d.err = cmp.Or(d.err, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Chmod(written, 0o700), os.Rename(written, path)))
	return path
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
