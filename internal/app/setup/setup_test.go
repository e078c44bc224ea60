package setup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"chela/internal/model/llm"
	"chela/internal/model/provider"
	"chela/internal/safety/policy"
	"chela/internal/system/config"
	"chela/internal/system/proc"
	"chela/internal/system/safefile"
)

// Under the name of a server or a package manager, the test binary stands in for it.
func TestMain(m *testing.M) {
	proc.ReapIfAsked() // which ends the servers that a test started
	argument := func(flag string) string { return os.Args[slices.Index(os.Args, flag)+1] }
	var err error
	switch filepath.Base(os.Args[0]) {
	case "micromamba":
		self, _ := os.Executable()
		bin := filepath.Join(argument("--prefix"), "bin")
		err = errors.Join(os.MkdirAll(bin, 0o700), os.Symlink(self, filepath.Join(bin, os.Args[len(os.Args)-1])))
	case "brew":
		err = errors.New("no such formula")
	case "ollama":
		err = http.ListenAndServe(os.Getenv("OLLAMA_HOST"), fakeOllama())
	case "llama-server":
		if model, _ := os.ReadFile(argument("--model")); string(model) != weights {
			err = errors.New("failed to load model")
			break
		}
		err = http.ListenAndServe("127.0.0.1:"+argument("--port"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/exit" {
				os.Exit(0)
			}
			fmt.Fprintf(w, `{"data":[{"id":%q,"owned_by":"llamacpp"}],"choices":[{"delta":{"content":"key=%s"},"finish_reason":"stop"}]}`,
				argument("--alias"), os.Getenv("OPENAI_API_KEY"))
		}))
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

const weights = "GGUF and then a great many weights"

func fakeOllama() http.Handler {
	var pulled atomic.Bool
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/api/pull" && !bytes.Contains(body, []byte("qwen3.5:4b")):
			fmt.Fprintln(w, `{"error":"pull model manifest: file does not exist"}`)
		case r.URL.Path == "/api/pull":
			pulled.Store(true)
			fmt.Fprint(w, `{"digest":"a","total":4000000}`+"\n"+`{"digest":"a","total":4000000,"completed":2000000}`+"\n"+`{"status":"success"}`)
		case pulled.Load():
			fmt.Fprint(w, `{"models":[{"name":"qwen3.5:4b"}]}`)
		default:
			fmt.Fprint(w, `{"models":[]}`)
		}
	})
}

type machine struct {
	t *testing.T
	Options
}

// newMachine has an empty home, and only the named programs.
func newMachine(t *testing.T, programs ...string) *machine {
	if runtime.GOOS == "windows" && len(programs) > 0 {
		t.Skip("the stand-ins are symbolic links")
	}
	bin, home := t.TempDir(), config.Home(t.TempDir())
	self, err := os.Executable()
	for _, name := range programs {
		err = errors.Join(err, os.Symlink(self, filepath.Join(bin, name)))
	}
	if err := errors.Join(err, config.EnsureHome(home)); err != nil {
		t.Fatal(err)
	}
	return &machine{t, Options{Places: config.Places{Home: home, Workspace: bin}, Env: config.Env{"CHELA_LOCAL_SERVERS=none", "PATH=" + bin}}}
}

// init types the answers, and wants the phrases in the output or the error.
func (m *machine) init(answers string, phrases ...string) string {
	m.t.Helper()
	var out bytes.Buffer
	m.In, m.Out = strings.NewReader(answers), &out
	if err := Wizard(m.t.Context(), m.Options); err != nil {
		fmt.Fprint(&out, "failed: ", err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(out.String(), phrase) {
			m.t.Fatalf("missing %q in:\n%s", phrase, &out)
		}
	}
	return out.String()
}

func (m *machine) load() *config.Loaded {
	m.t.Helper()
	loaded, err := config.Load(m.Places, m.Env, false)
	if err != nil {
		m.t.Fatal(err)
	}
	return loaded
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func cloud(t *testing.T) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.Header.Get("X-Api-Key")+r.Header.Get("Authorization"), "good-key") {
			http.Error(w, `{"error":{"message":"invalid x-api-key"}}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"data":[{"id":"first"},{"id":"second"}]}`)
	})
}

func TestKeyAndModel(t *testing.T) {
	m := newMachine(t)
	m.Env = append(m.Env, "ANTHROPIC_BASE_URL="+cloud(t))
	out := m.init("99\r\nAnthropic\r\n\r\nbad-key\r\nexport ANTHROPIC_API_KEY=\"good-key\"\r\n3\r\ny\r\nbrave\r\n\r\n",
		"Type a name or a number", "needs a key", "invalid x-api-key", "now uses anthropic/claude-opus-5-6")
	loaded := m.load()
	text, _ := safefile.ReadText(m.Places.Home.Path(config.FileName))
	if loaded.Model != "claude-opus-5-6" || loaded.DotEnv.Get("ANTHROPIC_API_KEY") != "good-key" || loaded.DotEnv.Get("BRAVE_API_KEY") != "brave" ||
		strings.Contains(text+out, "good-key") {
		t.Errorf("%v\n%s\n%s", loaded.DotEnv, text, out)
	}
	m.init("", "is set up, with anthropic/claude-opus-5-6", "--force")
}

func TestForceLeavesTheOldKeyBehind(t *testing.T) {
	m := newMachine(t)
	const before = "# mine\nprovider: openai-compatible\nbase_url: http://old.test\napi_key: old-key\nmodel: m\ncontext_window: 9000\n"
	if err := safefile.Write(m.Places.Home.Path(config.FileName), []byte(before)); err != nil {
		t.Fatal(err)
	}
	m.Force = true
	m.init("server\n", "failed: set-up needs answers")
	if m.load().APIKey != "old-key" {
		t.Error("an unfinished set-up changed the settings")
	}
	m.init("server\nftp://nothing.test\n\n"+cloud(t)+"\ngood-key\n2\n", "not an http", "now uses server/second")
	if loaded := m.load(); loaded.APIKey+loaded.BaseURL != "" || loaded.Providers["server"].APIKey != "good-key" || loaded.Providers["openai-compatible"].APIKey != "old-key" {
		t.Errorf("%+v", loaded.Config)
	}
}

func TestLocalInstallsStartsAndPulls(t *testing.T) {
	bare := newMachine(t)
	bare.Local = true
	bare.init("", "nor a package manager", "ollama.com/download")

	m := newMachine(t, "micromamba")
	m.Local = true
	m.init("n\n", "conda-forge ollama", "failed: nothing was installed")
	m.Yes = true
	m.init("", " 50%  2 of 4 MB", "now uses ollama/qwen3.5:4b")
	if out := m.init("", "on this machine already", "now uses ollama/qwen3.5:4b"); strings.Contains(out, "Downloading") {
		t.Error(out)
	}
	m.Model = "absent"
	m.init("", "failed: downloading absent: pull model manifest")
}

func TestLocalDownloadResumesAndItsServerRestarts(t *testing.T) {
	var served atomic.Value
	var resumed atomic.Bool
	hub := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch content := served.Load().(string); {
		case r.URL.Path == "/o/r/resolve/main/m.gguf":
			w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(weights))))
			http.Redirect(w, r, "/storage", http.StatusFound)
		case len(content) < len(weights):
			w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
			fmt.Fprint(w, content)
		default:
			resumed.Store(r.Header.Get("Range") == "bytes=9-")
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
		}
	})
	m := newMachine(t, "llama-server")
	m.Local, m.Model, m.Env = true, "o/r/m.gguf", append(m.Env, "HF_ENDPOINT="+hub, "OPENAI_API_KEY=not-for-local-servers")
	served.Store(strings.ToUpper(weights))
	m.init("", "checksum is wrong")
	served.Store(weights[:9])
	m.init("", "unexpected EOF", "goes on from where it stopped")
	served.Store(weights)
	if m.init("", "100%", "now uses llamacpp/m.gguf"); !resumed.Load() {
		t.Error("the download started over")
	}

	loaded := m.load()
	stop := func() { _, _ = http.Get(strings.TrimSuffix(loaded.Providers["llamacpp"].BaseURL, "v1") + "exit") }
	stop()
	c, err := provider.Connect(t.Context(), loaded.Config, loaded.Env, provider.Options{Home: m.Places.Home})
	if err != nil {
		t.Fatal(err)
	}
	stop()
	if response, err := c.Stream(t.Context(), &llm.Request{}, nil); err != nil || response.Message.Text() != "key=" {
		t.Errorf("%+v, %v", response, err)
	}
	stop()
	if err := os.WriteFile(m.Places.Home.Path("models", "m.gguf"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Stream(t.Context(), &llm.Request{}, nil); err == nil || !strings.Contains(err.Error(), "stopped at once: failed to load model") {
		t.Error(err)
	}
}

func TestProjectReplacesNothing(t *testing.T) {
	places := config.Places{Home: config.Home(t.TempDir()), Root: t.TempDir()}
	places.Workspace, places.Project = places.Root, filepath.Join(places.Root, ".chela")
	var out bytes.Buffer
	first := Project(&out, places)
	_, badPolicy := policy.Load(places, nil, true, nil)
	_, badConfig := config.Load(places, nil, true)
	path := filepath.Join(places.Project, config.FileName)
	if err := errors.Join(first, badPolicy, badConfig, os.WriteFile(path, []byte("model: mine"), 0o600), Project(&out, places)); err != nil {
		t.Fatal(err)
	}
	if text, _ := safefile.ReadText(path); text != "model: mine" || !strings.Contains(out.String(), "Kept "+path) {
		t.Errorf("%s\n%s", text, &out)
	}
}
