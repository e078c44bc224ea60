package config

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// tree makes files, or with a final slash folders, and returns their root.
func tree(t testing.TB, files map[string]string) string {
	root := resolve(t.TempDir())
	for name, text := range files {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if strings.HasSuffix(name, "/") {
			err = os.MkdirAll(path, 0o700)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

type layers struct {
	home, dotEnv, project string
	env                   Env
}

func (l layers) places(t testing.TB) Places {
	root := tree(t, map[string]string{"h/config.yaml": l.home, "h/.env": l.dotEnv, "p/config.yaml": l.project, "p/.env": "PROJECT=1"})
	return Places{Home: Home(filepath.Join(root, "h")), Project: filepath.Join(root, "p")}
}

func (l layers) load(t *testing.T) *Loaded {
	t.Helper()
	loaded, err := Load(l.places(t), l.env, true)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestLayersAndOrigins(t *testing.T) {
	l := layers{
		home:    "model: home\nmax_tokens: 1\ncontext_window: 1\napi_key: ${KEY}\nlimits: {max_steps: 0}\nmodels: [{id: a}]\n",
		dotEnv:  "# keys\rexport KEY='s3cr$t'\r\nCHELA_MODEL=dotenv\nBOTH=home\n",
		project: "# mine\nmodel: project\ncontext_window: 2\nmodels: [{id: b}]\n",
		env:     Env{"CHELA_CONTEXT_WINDOW=3", "BOTH=caller", "KEY="},
	}
	c := l.load(t)
	if c.Model != "project" || c.MaxTokens != 1 || c.ContextWindow != 3 || c.APIKey != "s3cr$t" || c.Limits != (Limits{SessionUSD: 20}) || len(c.Models) != 2 {
		t.Errorf("%+v", c.Config)
	}
	if c.Env.Get("BOTH") != "caller" || c.Env.Get("PROJECT") != "" {
		t.Errorf("environment: %v", c.Env)
	}
	var shown []string
	for _, s := range c.Settings() {
		shown = append(shown, s.Key+"="+s.Value+" "+filepath.Base(s.Origin))
	}
	for _, want := range []string{"model=project config.yaml:2", "context_window=3 CHELA_CONTEXT_WINDOW", "api_key=(hidden) config.yaml:4", "api.port=3030 default", "models.1.id=b config.yaml:4"} {
		if !slices.Contains(shown, want) {
			t.Errorf("no %q in %q", want, shown)
		}
	}
	if untrusted, _ := Load(l.places(t), nil, false); untrusted.Model != "dotenv" {
		t.Errorf("an untrusted project set the model to %q", untrusted.Model)
	}
}

func TestAProjectsCommandLineReplacesTheHomes(t *testing.T) {
	c := layers{home: "language_servers: {go: {command: [gopls], roots: [a]}}", project: "language_servers: {go: {command: [gopls, -v], roots: [b]}}"}.load(t)
	if got := c.LanguageServers["go"]; !slices.Equal(got.Command, CommandLine{"gopls", "-v"}) || !slices.Equal(got.Roots, []string{"a", "b"}) {
		t.Errorf("%+v", got)
	}
}

func TestAKeyStaysWithItsHost(t *testing.T) {
	const top = "provider: openai\nbase_url: https://a.test/v1\napi_key: k\n"
	const named = "providers: {p: {type: openai, base_url: \"https://a.test\", api_key: k, headers: {X-Key: k}}}\n"
	for name, c := range map[string]struct {
		layers
		kept bool
	}{
		"variable changes the host":     {layers{home: top, env: Env{"CHELA_BASE_URL=https://b.test"}}, false},
		"variable changes the scheme":   {layers{home: top, env: Env{"CHELA_BASE_URL=http://a.test/v1"}}, false},
		"variable changes the provider": {layers{home: top, env: Env{"CHELA_PROVIDER=gemini"}}, false},
		"variable names a provider":     {layers{home: "base_url: https://a.test\napi_key: k\n", env: Env{"CHELA_PROVIDER=gemini"}}, true},
		"project changes the host":      {layers{home: top, project: "base_url: https://b.test"}, false},
		"key from the home's .env":      {layers{dotEnv: "CHELA_API_KEY=k", project: "base_url: https://b.test"}, false},
		"project moves a provider":      {layers{home: named, project: "providers: {p: {base_url: \"https://b.test\"}}"}, false},
		"project blanks its address":    {layers{home: named, project: "providers: {p: {base_url: \"\"}}"}, false},
		"same host, another path":       {layers{home: top, env: Env{"CHELA_BASE_URL=https://A.test/v2"}}, true},
		"project picks a model":         {layers{home: named, project: "providers: {p: {model: m}}"}, true},
	} {
		loaded := c.load(t)
		p := loaded.Providers["p"]
		if got := loaded.APIKey + p.APIKey + p.Headers["X-Key"]; (got != "") != c.kept {
			t.Errorf("%s: kept %q", name, got)
		}
	}
	if c := (layers{home: "base_url: ${GATEWAY}\napi_key: k"}).load(t); c.BaseURL != "${GATEWAY}" {
		t.Errorf("an unset address became %q", c.BaseURL)
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	want := Defaults()
	want.Model, want.Limits.MaxSteps, want.GitAutoCommit, want.Timeouts.Idle, want.TextOnlyModels = "3.10", 1000, false, 90*time.Second, []string{"m"}
	for _, text := range []string{
		"model: 3.10\nlimits:\n  max_steps: 1000\ngit_auto_commit: false\ntimeouts: {idle: 90s}\ntext_only_models: [m]\n",
		"\ufeff---\r\n# c\r\nModel: '3.10' # c\r\n\r\nlimits:\r\n    maxSteps: 1_000\r\ngit-auto-commit: No\r\ntimeouts:\r\n  idle: 1m 30s\r\ntext_only_models: m\r\nweb:\r\n",
		`{"model": "3.10", "limits": {"max_steps": "${STEPS:-1000}"}, "git_auto_commit": "off", "timeouts": {"idle": "90s"}, "text_only_models": ["m"]}`,
		"model: !!str 3.10\nlimits:\n  <<: {max_steps: 1000}\ngit_auto_commit: FALSE\ntimeouts: {idle: 90s}\ntext_only_models:\n- m\n-\n...\n",
	} {
		got := layers{home: text}.load(t).Config
		if got.Origins = nil; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

func TestAFileMayBeUTF16AndSayYesOrOn(t *testing.T) {
	wide := "\xff\xfe" + strings.Join(strings.Split("api: {enabled: yes}\ntelemetry: {enabled: on}\n", ""), "\x00") + "\x00"
	if c := (layers{home: wide}).load(t); !c.API.Enabled || !c.Telemetry.Enabled {
		t.Errorf("%+v", c.Config)
	}
}

func TestMistakesNameFileLineAndRemedy(t *testing.T) {
	for _, c := range []struct {
		layers
		want string
	}{
		{layers{home: "model: m\nlimits:\n  max_step: 1"}, `config.yaml:3: limits: unknown setting "max_step"; did you mean "max_steps"?`},
		{layers{home: "limits:\nmax_steps: 1"}, "config.yaml:2: unknown setting \"max_steps\"; it belongs, indented, under limits"},
		{layers{home: "limits:\n\tmax_steps: 1"}, "config.yaml:2: indent with spaces"},
		{layers{home: "model: a\nmodel: b"}, "config.yaml:2: "},
		{layers{home: "model: a\nModel: b"}, `config.yaml:2: "model" is set twice`},
		{layers{home: "model: a\n---\nmodel: b"}, "config.yaml:3: a second document"},
		{layers{home: "model:\u00a0a\nprovider: p"}, "config.yaml:1: this line holds a no-break space"},
		{layers{home: "model:a"}, "config.yaml:1: expected key: value pairs"},
		{layers{home: "limits: {session_usd: '1,5'}"}, "is not a number"},
		{layers{home: "limits: {max_steps: -1}"}, "from 0 up"},
		{layers{home: "timeouts: {idle: 30}"}, "is not a duration"},
		{layers{home: "text_only_models: [*-mini]"}, "put quotes around"},
		{layers{home: "api_key: \"secret\nmodel: m"}, "config.yaml:1: "},
		{layers{home: "max_tokens: ${NONE}"}, "the variable NONE is not set"},
		{layers{home: "models: " + strings.Repeat("[", 100_000)}, "nested too deeply"},
		{layers{home: "models: " + strings.Repeat("[", 33)}, "nested too deeply"},
		{layers{home: strings.Repeat("#", 1<<20+1)}, "1 MiB"},
		{layers{project: "\nreasoning_effort: hihg"}, `config.yaml:2: reasoning_effort: "hihg" is no effort; did you mean "high"?`},
		{layers{project: "web:\n  search:\n    - url: https://a.test"}, "config.yaml:3: web.search.0: the url needs {search}"},
		{layers{dotEnv: "A=1\n\nsk-secret\nB=secret\n"}, ".env:3: expected NAME=value"},
		{layers{env: Env{"CHELA_CONTEXT_WINDOW=128k"}}, "CHELA_CONTEXT_WINDOW: context_window: "},
	} {
		_, err := Load(c.places(t), c.env, true)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v; want %q", err, c.want)
		}
	}
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"${A}-${env:A} $A": "${B}-${B} $A", "${E:-d}${U:-}": "d", "$${A}": "${A}", "${a b} ${": "${a b} ${", "${E}": "",
	} {
		if got, err := Expand(text, Env{"A=${B}", "E="}); got != want || err != nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestNowIsInTheCallersZone(t *testing.T) {
	if _, offset := (Env{"TZ=:Pacific/Kiritimati"}).Now().Zone(); offset != 14*3600 {
		t.Errorf("the offset is %d", offset)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("$${A} ${B:-c} ${")
	f.Fuzz(func(t *testing.T, text string) {
		if got, _ := Expand(text, nil); len(got) > len(text) {
			t.Errorf("%q grew to %q", text, got)
		}
	})
}

func TestSetEnvKeepsOtherLines(t *testing.T) {
	home := layers{dotEnv: "# keys\nexport A=old\nB=${C}"}.places(t).Home
	if err := errors.Join(SetEnv(home, "A", "n$w #"), SetEnv(home, "D", "d")); err != nil || SetEnv(home, "E", "x\nF=y") == nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(home.Path(".env")); string(got) != "# keys\nA='n$w #'\nB=${C}\nD='d'\n" {
		t.Errorf("%q", got)
	}
}

func TestLocate(t *testing.T) {
	root := tree(t, map[string]string{"u/.git/": "", "u/.chela/workspace/": "", "u/plain/": "", "u/r/.git": "", "u/r/.chela/": "", "u/r/a/b/": ""})
	in := func(name string) string { return filepath.Join(root, name) }
	private := Places{Workspace: in("u/.chela/workspace"), Root: in("u/.chela/workspace"), Private: true}
	for dir, want := range map[string]Places{
		"u/r/a/b": {Workspace: in("u/r/a/b"), Root: in("u/r"), Project: in("u/r/.chela")},
		"u/plain": {Workspace: in("u/plain"), Root: in("u/plain")},
		"u":       private, "": private, "u/.chela/workspace": private,
	} {
		want.Home, want.UserHome = Home(in("u/.chela")), in("u")
		if got, err := Locate(in(dir), Env{"HOME=" + in("u")}); got != want {
			t.Errorf("%s: %+v, %v", dir, got, err)
		}
	}
	if got, _ := Locate(in("u/r"), Env{"HOME=" + in("u"), "CHELA_HOME=~/r/.chela"}); got.Home != Home(in("u/r/.chela")) || got.Project != "" {
		t.Errorf("a home is no project: %+v", got)
	}
	if _, err := Locate(root, nil); err == nil {
		t.Error("found a home without HOME")
	}
}

func TestNewHomeIsPrivateAndReplacesNothing(t *testing.T) {
	home := Home(filepath.Join(t.TempDir(), "new"))
	if err := EnsureHome(home, Template{"SOUL.md", "first"}); err != nil {
		t.Fatal(err)
	}
	_ = os.RemoveAll(home.Path("workspace"))
	err := EnsureHome(home, Template{"SOUL.md", "second"})
	info, _ := os.Stat(string(home))
	if soul, _ := os.ReadFile(home.Path("SOUL.md")); err != nil || string(soul) != "first" || runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("%q, %v, %v", soul, info.Mode(), err)
	}
	_, examples, _ := strings.Cut(template, "\n\n")
	if c := (layers{home: strings.ReplaceAll("\n"+examples, "\n# ", "\n")}).load(t); c.Limits != Defaults().Limits || c.Provider == "" {
		t.Errorf("the template's examples give %+v", c.Config)
	}
}

func TestTheManualHasEverySettingWithItsDefaultAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../docs/configuration.md")
	for _, key := range Keys() {
		if !strings.Contains(string(page), "`"+key+"`") {
			t.Errorf("docs/configuration.md lacks %s (%v)", key, err)
		}
	}
	_, tables, _ := strings.Cut(string(page), "\n## Settings")
	tables, _, _ = strings.Cut(tables, "\n## ")
	for line := range strings.Lines(tables) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.ReplaceAll(line, "`", ""), "|")
		for key := range strings.SplitSeq(strings.TrimSpace(cells[1]), ", ") {
			if !slices.Contains(Keys(), key) {
				t.Errorf("docs/configuration.md has %s, which is no setting", key)
			}
			checkDefault(t, key, strings.TrimSpace(cells[2]))
		}
	}
}

// checkDefault holds a setting's default to what the manual states.
func checkDefault(t *testing.T, key, stated string) {
	defaults := Defaults()
	if duration, err := time.ParseDuration(stated); err == nil && duration > 0 {
		stated = duration.String()
	}
	for _, s := range defaults.Settings() {
		// The manual says in words what an empty value leads to.
		isDescribed := (s.Value == "" || s.Value == "0") && (stated == "" || stated == "none" || strings.Contains(stated, " "))
		if s.Key == key && s.Value != stated && !isDescribed {
			t.Errorf("docs/configuration.md gives %q as the default of %s, which is %q", stated, key, s.Value)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	_, examples, _ := strings.Cut(template, "\n\n")
	for name, text := range map[string]string{"new": template, "edited": template + strings.ReplaceAll("\n"+examples, "\n# ", "\n")} {
		b.Run(name, func(b *testing.B) {
			home := string(layers{home: text, dotEnv: "GROQ_API_KEY=k"}.places(b).Home)
			for b.Loop() {
				places, _ := Locate(home, Env{"CHELA_HOME=" + home})
				if _, err := Load(places, nil, false); errors.Join(err, EnsureHome(places.Home)) != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
