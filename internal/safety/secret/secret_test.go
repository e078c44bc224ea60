package secret

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/system/config"
)

const key = "k3y-Value/9+x\"Zq81mmPa"

func TestKnownValuesAreMaskedInEveryForm(t *testing.T) {
	m := NewMasker(config.Env{"MY_API_KEY=" + key, "DATABASE_URL=postgres://app:s3cr3tpass@db/app", "EDITOR=something-long", "SSH_AUTH_SOCK=/run/agent.sock", "X_TOKEN=short"})
	for text, want := range map[string]string{
		"a " + key + " b" + key:                "a [chela-masked:MY_API_KEY] b[chela-masked:MY_API_KEY]",
		`{"k":"k3y-Value/9+x\"Zq81mmPa"}`:      `{"k":"[chela-masked:MY_API_KEY]"}`,
		"?k=k3y-Value%2F9%2Bx%22Zq81mmPa":      "?k=[chela-masked:MY_API_KEY]",
		"postgres://app:s3cr3tpass@db/app":     "postgres://app:[chela-masked:DATABASE_URL]@db/app",
		"something-long /run/agent.sock short": "something-long /run/agent.sock short",
	} {
		if got := m.Mask(text); got != want || HoldsMask(got) == (got == text) {
			t.Errorf("%s became %s", text, got)
		}
	}
	for _, before := range []string{"", "a", "ab"} {
		if got := m.Mask(base64.StdEncoding.EncodeToString([]byte(before + key))); !HoldsMask(got) {
			t.Errorf("base64 after %q: %s", before, got)
		}
	}
	if HoldsMask(maskStart+`" + name + "]`) || (*Masker)(nil).Mask(key) != key {
		t.Error("plain text counted as a mask")
	}
}

func TestAColourInsideASecretDoesNotHideIt(t *testing.T) {
	const red, reset = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"
	m := NewMasker(config.Env{"MY_API_KEY=" + key})
	for _, secret := range []string{key, "ghp_" + strings.Repeat("Ab3xZ9", 6)} {
		for i := 1; i < len(secret)-1; i++ {
			text := red + "a" + reset + " " + secret[:i] + red + secret[i:i+1] + reset + secret[i+1:] + reset + " b"
			if got, want := m.Mask(text), red+"a"+reset+" "+m.Mask(secret)+reset+" b"; got != want {
				t.Errorf("%q became %q, want %q", text, got, want)
			}
		}
	}
	if got := m.Mask(red + "DB_PASSWORD" + reset + "=maple-orbit-77\x1b["); strings.Contains(got, "maple") {
		t.Errorf("a value after a coloured name became %q", got)
	}
}

func TestAValueIsMaskedAsOtherLanguagesEncodeIt(t *testing.T) {
	m := NewMasker(config.Env{"DB_PASSWORD=a/b&c!d 9?>"})
	for _, text := range []string{`a/b\u0026c!d 9?\u003e`, `a\/b&c!d 9?>`, "a%2Fb%26c!d%209%3F%3E", "a/b%26c%21d%209%3F%3E", "YS9iJmMhZCA5Pz4="} {
		if got := m.Mask(text); got != "[chela-masked:DB_PASSWORD]" {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestAnEnvFileHidesItsKeysAndNotItsSettings(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	const settings = "NODE_ENV=development\r\nPORT=3000\r\nHOST=db.internal.test\r\nPOSTGRES_PASSWORD=postgres\r\nAUTH_URL=https://auth.test/login\r\n"
	text := "\uFEFF" + settings + "export DB_PASS='hunter22' # old\r\nnot a line\r\nSTRIPE=\"zz81Kq0aa\"\r\n# OLD_TOKEN=retired-value\r\nLAST_SECRET=a$b$cdefg"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	m := NewMasker(nil)
	if err := m.AddEnvFile(path); err != nil {
		t.Fatal(err)
	}
	got := m.Mask(text)
	if !strings.Contains(got, settings) || strings.Count(got, maskStart) != 4 {
		t.Error(got)
	}
}

func TestKeysInsideAddressesAreMaskedAndWordySettingsAreNot(t *testing.T) {
	settings := config.Env{"AWS_REGION=ap-southeast-1", "DB_NAME=shop_development", "TZ=America/Los_Angeles", "MODEL=some-model-4-5", "DOCS=https://example.com/v2/getting-started"}
	keys := map[string]string{
		"RPC_URL=https://rpc.example.com/v3/%s": "9f2c41d07be84a11a3c5", "MAPS=https://example.com/js?v=3&key=%s": "plain-words",
		"REPO=https://%s@example.com/a.git": "u7Hq02LmXc91bbT4", "QUEUE=%s": "a81Kq0aaZZ7c91", "MNEMONIC=%s": "orbit maple seven",
	}
	m := NewMasker(nil)
	m.AddEnv(settings)
	for entry, key := range keys {
		entry = strings.Replace(entry, "%s", key, 1)
		if m.AddEnv(config.Env{entry}); strings.Contains(m.Mask(entry), key) {
			t.Errorf("%s is shown", entry)
		}
	}
	if text := strings.Join(settings, "\n"); m.Mask(text) != text {
		t.Error(m.Mask(text))
	}
}

func TestScrubKeepsWhatBuildsNeed(t *testing.T) {
	kept := config.Env{"PATH=/bin", "PWD=/p", "GOPRIVATE=x", "TOKENIZERS_PARALLELISM=1", "GIT_CONFIG_KEY_0=a.b", "GIT_AUTHOR_NAME=a", "NPM_TOKEN=asked-for"}
	secrets := config.Env{"OPENAI_API_KEY=a", "PGPASSWORD=a", "aws_secret_access_key=a", "SSH_AUTH_SOCK=/s", "DB=mysql://u:p@h/d", "GH=ghp_" + strings.Repeat("a", 36)}
	if got := Scrub(slices.Concat(secrets, kept), []string{"NPM_*"}); !slices.Equal(got, kept) {
		t.Errorf("%q", got)
	}
}

func FuzzStream(f *testing.F) {
	for size := range uint8(30) {
		f.Add("x"+key+key[:9]+key+" a+a+a+a+a+a+ é abc+efghi"+key[:5], size)
	}
	m := NewMasker(nil, key, "a+a+a+a+", "abc+ef", "+efghi")
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		text = strings.ReplaceAll(text, "\x1b", "")
		stream, got := m.Stream(), ""
		for piece := range slices.Chunk([]byte(text), int(size)+1) {
			got += stream.Next(string(piece))
		}
		if got += stream.Flush(); got != m.Mask(text) || strings.Contains(got, key) || strings.Contains(got, "abc+ef") {
			t.Errorf("%q\nwant %q", got, m.Mask(text))
		}
	})
}

func BenchmarkMask(b *testing.B) {
	m := NewMasker(nil)
	for i := range 50 {
		m.Add(fmt.Sprintf("sk-%d-%s", i, key))
	}
	for name, line := range map[string]string{
		"code":    "func (s *Server) handle(w http.ResponseWriter, r *Request) error {\n\tuser, err := s.users.Find(Query{Name: name, Limit: 1})\n",
		"json":    `{"id":1042,"status":"active","owner":{"name":"a","url":"https://example.com/a"},"key":"b"},`,
		"names":   "password=",
		"tokens":  "eyJ-",
		"headers": keyHeader + "PRIVATE KEY-----",
	} {
		text := strings.Repeat(line, 1<<20/len(line))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				m.Mask(text)
			}
		})
	}
}

// BenchmarkNewMasker is what start-up pays for an environment of usual size.
func BenchmarkNewMasker(b *testing.B) {
	env := config.Env{"MY_API_KEY=" + key, "LS_COLORS=" + strings.Repeat("*.tar=01;31:", 150)}
	for i := range 50 {
		env = append(env, fmt.Sprintf("SOME_SETTING_%d=/usr/local/share:/usr/share", i))
	}
	for b.Loop() {
		NewMasker(env).MaskKnown("a prompt")
	}
}

func TestShortValuesAreLeftAlone(t *testing.T) {
	m := NewMasker(config.Env{"A_TOKEN=a1-b2-c", "B_TOKEN=d1-e2-f3"})
	m.AddContent(".env", []byte("C_TOKEN=g1-h2\nD_TOKEN=i1-j2k"))
	for value, want := range map[string]bool{"a1-b2-c": false, "d1-e2-f3": true, "g1-h2": false, "i1-j2k": true} {
		if got := HoldsMask(m.MaskKnown("got " + value)); got != want {
			t.Errorf("%s: masked is %v, want %v", value, got, want)
		}
	}
}

func TestWhichFilesAreLearntAndThatAChangedOneIsReadAgain(t *testing.T) {
	dir := t.TempDir()
	m := NewMasker(nil)
	for i, c := range []struct {
		name    string
		padding int
		want    bool
	}{{".env", 0, true}, {".env", 1, true}, {".env.example", 0, false}, {"huge.env", 16 << 20, false}} {
		value := fmt.Sprint("maple-orbit-7", i)
		path := filepath.Join(dir, c.name)
		if err := os.WriteFile(path, []byte("A_TOKEN="+value+strings.Repeat("\n", c.padding)), 0o600); err != nil {
			t.Fatal(err)
		}
		m.AddFile(path)
		if got := HoldsMask(m.MaskKnown(value)); got != c.want {
			t.Errorf("%+v: masked is %v", c, got)
		}
	}
}
