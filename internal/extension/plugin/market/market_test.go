package market

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/extension/plugin"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/tool"
)

// A rig is a user who accepts offers unless declining is set.
type rig struct {
	*Store
	t         testing.TB
	offers    []Offer
	notes     []string
	declining bool
}

func newRig(t testing.TB) *rig {
	user, err := filepath.EvalSymlinks(t.TempDir())
	r := &rig{t: t}
	r.must(err)
	r.Store = &Store{
		Places:  config.Places{Home: config.Home(filepath.Join(user, ".chela")), UserHome: user, Workspace: user, Root: user},
		Env:     config.Env{"HOME=" + user, "PATH=" + os.Getenv("PATH")},
		Confirm: func(o Offer) (bool, error) { r.offers = append(r.offers, o); return !r.declining, nil },
		Note:    func(text string) { r.notes = append(r.notes, text) },
	}
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	r.t.Helper()
	path := r.Places.Abs(name)
	r.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func (r *rig) publish(version string, hooks ...string) {
	r.t.Helper()
	var groups []string
	for _, command := range hooks {
		groups = append(groups, `{"command": "`+command+`"}`)
	}
	r.write("notes/plugin.json", `{"name": "notes", "version": "`+version+`", "hooks": {"Stop": [`+strings.Join(groups, ",")+`]}}`)
	r.write("notes/commands/jot.md", version)
	_, err := r.Publish(r.Places.Abs("notes"), r.Places.Abs("team"))
	r.must(err)
}

func (r *rig) add(location string) {
	r.t.Helper()
	_, err := r.AddMarketplace(r.t.Context(), location, "")
	r.must(err)
}

func (r *rig) install(spec string) {
	r.t.Helper()
	_, err := r.Install(r.t.Context(), spec)
	r.must(err)
}

// refuses checks that an install fails with these words and changes nothing.
func (r *rig) refuses(spec, words string) {
	r.t.Helper()
	before := r.running()
	if _, err := r.Install(r.t.Context(), spec); err == nil || !strings.Contains(err.Error(), words) || r.running() != before {
		r.t.Errorf("%s: %v; want %q", spec, err, words)
	}
}

// running is the text of the first loaded command.
func (r *rig) running() string {
	set := plugin.Load(r.Places, r.Env, nil)
	if len(set.Commands) == 0 {
		return strings.Join(set.Warnings, "")
	}
	text, _ := os.ReadFile(filepath.Join(set.Commands[0].Path, "jot.md"))
	return string(text)
}

func (r *rig) runs(want string) {
	r.t.Helper()
	if got := r.running(); got != want {
		r.t.Fatalf("%q is loaded, want %q", got, want)
	}
}

func TestRangesUpdatesRightsAndRollback(t *testing.T) {
	r := newRig(t)
	r.refuses("notes", "no marketplace yet")
	r.publish("1.0.0", "one")
	r.add("./team")
	r.refuses("ntoes", `did you mean "notes"`)
	r.refuses("notes@^2", "there is: 1.0.0")
	r.install("notes@^1@team")
	r.publish("1.1.0", "one")
	r.publish("2.0.0", "one", "two")
	_, err := r.Update(t.Context())
	r.must(err)
	if r.runs("1.1.0"); len(r.offers) != 1 {
		t.Errorf("an update without new rights asked: %v", r.offers)
	}

	r.declining = true
	r.refuses("notes", "not accepted")
	if offer := r.offers[1]; !offer.Update || len(offer.Rights) != 1 || !strings.HasSuffix(offer.Rights[0], "Stop: two") {
		t.Errorf("%+v", offer)
	}
	r.declining = false
	r.install("notes")
	r.runs("2.0.0")
	for _, want := range []string{"1.1.0", "2.0.0"} {
		_, err = r.Rollback("notes")
		r.must(err)
		r.runs(want)
	}
	if kept, _ := os.ReadDir(r.Places.Home.Path("plugins", "installed", "notes")); len(kept) != 2 {
		t.Errorf("%d versions are kept", len(kept))
	}
	r.must(r.SetEnabled("notes", false))
	r.runs("")
	r.must(r.SetEnabled("notes", true))

	r.write(filepath.Join(plugin.Load(r.Places, nil, nil).Plugins[0].Dir, "hooks", "hooks.json"), `{"Stop": [{"command": "three"}]}`)
	if hooks := plugin.Load(r.Places, nil, nil).Hooks; len(hooks) != 2 {
		t.Errorf("these are not the two that were accepted: %v", hooks)
	}
	r.must(r.Remove("notes"))
	if left, _ := os.ReadDir(r.Places.Home.Path("plugins", "installed")); len(left) != 0 || len(r.List()) != 0 {
		t.Errorf("left over: %v", left)
	}
}

func TestAMarketplaceAtAURLAndAWrongChecksum(t *testing.T) {
	r := newRig(t)
	r.publish("1.0.0")
	server := httptest.NewServer(http.FileServer(http.Dir(r.Places.Abs("team"))))
	defer server.Close()
	r.add(server.URL + "/marketplace.json")
	r.install("team/notes")
	r.publish("1.0.1")
	r.must(os.Rename(r.Places.Abs("team/archives/notes-1.0.0.tar.gz"), r.Places.Abs("team/archives/notes-1.0.1.tar.gz")))
	r.refuses("notes", "wrong checksum")

	r.must(os.RemoveAll(r.Places.Abs("team")))
	r.write("notes/extra.txt", "")
	r.publish("1.0.0")
	r.refuses("notes", "other content than the lock file pins")

	r.must(os.RemoveAll(r.Places.Abs("team")))
	if hits, err := r.Search(t.Context(), "NOTE"); err != nil || len(hits) != 1 || len(r.notes) != 1 {
		t.Errorf("the last copy does not serve: %v, %v, %q", hits, err, r.notes)
	}
}

func TestClaudeCodesMarketplaceInGit(t *testing.T) {
	r := newRig(t)
	commit := func() {
		git := exec.Command("sh", "-ec", "git init -q; git add -A; git -c user.name=T -c user.email=t@example.invalid commit -qm x")
		git.Dir, git.Env = r.Places.Abs("repo"), r.Env
		r.must(git.Run())
	}
	address := "file://" + r.Places.Abs("repo")
	r.write("repo/.claude-plugin/marketplace.json", `{"name": "theirs", "owner": {"name": "x"}, "plugins": [
		{"name": "bare", "source": "./plugins/bare", "strict": false, "commands": ["./own"], "lspServers": {}},
		{"name": "part", "source": {"source": "git-subdir", "url": "`+address+`", "path": "plugins/part"}},
		{"name": "away", "source": "../"}]}`)
	r.write("repo/plugins/bare/own/jot.md", "first")
	r.write("repo/plugins/part/.mcp.json", `{"db": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}, /* more soon */}`)
	commit()
	r.add(address)
	r.install("bare@theirs")
	r.install("part")
	r.refuses("away", "outside the marketplace")
	r.write("repo/plugins/bare/own/jot.md", "second")
	commit()
	changes, err := r.Update(t.Context())
	r.must(err)
	r.runs("second")
	set := plugin.Load(r.Places, nil, nil)
	if changes[0].Same || !changes[1].Same || set.Servers[0].Name != "plugin_part_db" || len(set.Plugins[0].Unsupported) != 1 {
		t.Errorf("%+v\n%+v", changes, set)
	}
	r.must(r.RemoveMarketplace("theirs"))
	r.runs("second")
}

func tarball(headers ...tar.Header) string {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	for _, header := range append(headers, tar.Header{Name: "commands/jot.md"}) {
		_ = archive.WriteHeader(&header)
	}
	_, _ = archive.Close(), compressor.Close()
	return out.String()
}

func zipped(name string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	file, _ := archive.Create(name)
	_, _ = file.Write([]byte("zipped"))
	_ = archive.Close()
	return out.String()
}

func TestNothingOutsideAPluginsFolderIsWrittenOrTaken(t *testing.T) {
	r := newRig(t)
	link := func(name, target string) tar.Header {
		return tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
	}
	r.write("private", "mine")
	for archive, words := range map[string]string{
		tarball(tar.Header{Name: "../../../../../escaped"}):                    "outside its folder",
		tarball(tar.Header{Name: r.Places.Abs("escaped")}):                     "outside its folder",
		tarball(link("up", r.Places.UserHome), tar.Header{Name: "up/escaped"}): "outside its folder",
		tarball(link("z", "."), link("z/b", "..")):                             "outside the plugin's folder",
		tarball(link("loop", ".")):                                             "loop",
		tarball(tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}):              "no plain file",
		tarball()[:30]:          "EOF",
		zipped(`..\..\escaped`): "outside its folder",
		zipped("README"):        "it has no skills",
		"<html>":                "neither a folder",
	} {
		r.write("p.zip", archive)
		r.refuses("p.zip", words)
	}
	r.write("folder/commands/jot.md", "")
	r.must(os.Symlink(r.Places.Abs("private"), r.Places.Abs("folder/key")))
	r.refuses("./folder", "leads outside")
	r.write("named/plugin.json", `{"name": "../x", "commands": "."}`)
	r.refuses("./named", "cannot be a name")
	r.write("named/plugin.json", `{"commands": "../folder"}`)
	r.refuses("./named", "not a path inside")
	r.write("named/plugin.json", `{"wasm": [{"file": "plugin.json"}]}`)
	r.refuses("./named", "no module that chela can run")
	if _, err := os.Stat(r.Places.Abs("escaped")); err == nil {
		t.Error("an entry escaped")
	}
	r.write("p.zip", zipped("wrapper/commands/jot.md"))
	r.install("p.zip")
	r.runs("zipped")
}

func TestClaudeCodesInstalledPluginsLoadAsTheyAre(t *testing.T) {
	r := newRig(t)
	installs := map[string][]map[string]string{}
	for _, name := range []string{"on", "off", "unlisted", "elsewhere", "unfilled", "broken"} {
		dir := r.Places.Abs(".claude/plugins/cache/m/" + name + "/1.0.0")
		installs[name+"@m"] = []map[string]string{{"scope": "user", "version": "1.0.0", "installPath": dir}}
		if name != "unfilled" {
			r.write(dir+"/skills/s/SKILL.md", "")
		}
	}
	installs["elsewhere@m"][0]["scope"], installs["elsewhere@m"][0]["projectPath"] = "project", r.Places.Abs("other")
	r.write(".claude/plugins/cache/m/broken/1.0.0/hooks/hooks.json", "{")
	r.write(".claude/plugins/cache/m/on/1.0.0/.claude-plugin/plugin.json", `{"name": "on", "wasm": [{"file": "x", "tools": [{"name": "t"}]}]}`)
	r.write(".claude/plugins/marketplaces/m/.claude-plugin/marketplace.json", `{"plugins": [{"name": "unfilled", "source": "./u"}]}`)
	r.write(".claude/plugins/marketplaces/m/u/agents/a.md", "")
	listing, _ := json.Marshal(installs)
	r.write(".claude/plugins/installed_plugins.json", `{"version": 2, "plugins": `+string(listing)+`}`)
	r.write(".claude/settings.json", `{"enabledPlugins": {"on@m": true, "off@m": false, "elsewhere@m": true, "unfilled@m": true, "broken@m": true}}`)
	set := plugin.Load(r.Places, nil, nil)
	if len(set.Plugins) != 2 || set.Skills[0].Namespace != "on" || set.Agents[0].Namespace != "unfilled" || len(set.Tools()) != 0 || len(set.Warnings) != 1 {
		t.Errorf("%+v", set)
	}
	r.must(r.SetEnabled("on", false))
	if rows := r.List(); len(rows) != 2 || rows[0].Enabled || !rows[1].Enabled {
		t.Errorf("%+v", rows)
	}
}

func TestTheStoredFormats(t *testing.T) {
	r := newRig(t)
	for sample, path := range map[string]string{"lock-v1.json": plugin.LockPath(r.Places.Home), "list-v1.json": r.listPath()} {
		text, err := os.ReadFile("testdata/" + sample)
		r.must(err)
		r.write(path, string(text))
	}
	lock, err := plugin.ReadLock(r.Places.Home)
	r.must(err)
	hits, err := r.Search(t.Context(), "minutes meeting")
	r.must(err)
	if lock.Plugins["notes"].Previous.Version != "1.0.0" || !slices.Equal(hits, []Hit{{"notes", "1.10.0", "team", "Keeps meeting minutes"}}) {
		t.Errorf("%+v, %+v", lock, hits)
	}
	r.write(lock.Plugins["notes"].Dir(r.Places.Home, "notes")+"/commands/jot.md", "from the sample")
	r.runs("from the sample")
	r.write(plugin.LockPath(r.Places.Home), `{"version": 2}`)
	r.refuses("notes", "newer chela")
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarball())
	f.Add(zipped("a/b"))
	f.Fuzz(func(t *testing.T, archive string) {
		r := newRig(t)
		r.write("in/archive", archive)
		_, _ = unpack(fetched{path: r.Places.Abs("in/archive")}, "", r.Places.Abs("in/out"), r.Places.Abs("in"))
		if beside, _ := os.ReadDir(r.Places.UserHome); len(beside) != 1 {
			t.Errorf("%v", beside)
		}
	})
}

func BenchmarkLoadFiftyPlugins(b *testing.B) {
	r := newRig(b)
	for i := range 50 {
		dir := fmt.Sprint("./p", i)
		r.write(dir+"/plugin.json", `{"version": "1.0.0", "description": "Does a thing"}`)
		r.write(dir+"/hooks/hooks.json", `{"hooks": {"PostToolUse": [{"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "true"}]}]}}`)
		for _, part := range []string{"/commands/c.md", "/agents/a.md", "/skills/s/SKILL.md"} {
			r.write(dir+part, "---\ndescription: Does a thing\n---\nDo it.")
		}
		r.install(dir)
	}
	for b.Loop() {
		if set := plugin.Load(r.Places, nil, nil); len(set.Hooks) != 50 {
			b.Fatal(set.Warnings)
		}
	}
}

func BenchmarkWarmCall(b *testing.B) {
	r := newRig(b)
	r.must(Scaffold(r.Places.Abs("words")))
	build := exec.Command("sh", "-c", BuildCommand)
	build.Dir = r.Places.Abs("words")
	r.must(build.Run())
	r.install("./words")
	set := plugin.Load(r.Places, nil, nil)
	defer set.Close()
	call := func() {
		plan, err := set.Tools()[0].Prepare(b.Context(), json.RawMessage(`{"text":"one two three"}`))
		r.must(err)
		if result, err := plan.Run(b.Context(), tool.Unattended(protocol.WorkspaceWrite)); err != nil || result.Text != "3 words" {
			b.Fatal(result, err)
		}
	}
	for call(); b.Loop(); {
		call()
	}
}

func TestCodeComesUnencryptedOnlyFromThisMachine(t *testing.T) {
	for address, want := range map[string]bool{
		"https://team.test/a.zip": true, "http://127.0.0.1:8000/a.zip": true, "http://localhost/a.zip": true,
		"http://team.test/a.zip": false, "git://team.test/a.git": false,
	} {
		parsed, err := url.Parse(address)
		if allowed := err == nil && checkTransport(parsed) == nil; allowed != want {
			t.Errorf("%s: allowed is %v", address, allowed)
		}
	}
}

func TestAPluginsSizeIsBounded(t *testing.T) {
	nearlyFull := budget{bytes: maxBytes - 4, files: maxFiles - 1}
	if err := errors.Join(nearlyFull.copy(io.Discard, strings.NewReader("last")), nearlyFull.count()); err != nil {
		t.Fatal(err)
	}
	err := errors.Join(nearlyFull.copy(io.Discard, strings.NewReader("x")), nearlyFull.count())
	if got := fmt.Sprint(err); !strings.Contains(got, "256 MiB") || !strings.Contains(got, "20000 files") {
		t.Errorf("got %s, want both limits named", got)
	}
}
