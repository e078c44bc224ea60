package config

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACompanysAuthorityIsTrustedOnceNamed(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	dir := t.TempDir()
	binary := server.Certificate().Raw
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: binary}))
	files := map[string]string{"ca.pem": text, "ca.cer": string(binary), "windows.pem": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "notes.txt": "hello"}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for variable, wantError := range map[string]string{
		"OTHER=1":                     "set SSL_CERT_FILE",
		"SSL_CERT_FILE=~/ca.pem":      "",
		"SSL_CERT_FILE=~/ca.cer":      "",
		"SSL_CERT_FILE=~/windows.pem": "",
		"SSL_CERT_DIR=" + dir:         "",
		"SSL_CERT_FILE=~/notes.txt":   "notes.txt holds no certificate",
		"SSL_CERT_FILE=~/absent.pem":  "SSL_CERT_FILE: open ",
	} {
		env := Env{"HOME=" + dir, variable}
		client := http.Client{Transport: env.Trusting(&http.Transport{DisableKeepAlives: true})}
		response, err := client.Get(server.URL)
		if err == nil {
			_ = response.Body.Close()
		}
		if (err == nil) != (wantError == "") || err != nil && !strings.Contains(err.Error(), wantError) {
			t.Errorf("with %s: got %v, want the error %q", variable, err, wantError)
		}
	}
}

func TestOtherProgramsGetTheAuthoritysFullPath(t *testing.T) {
	l := layers{dotEnv: "SSL_CERT_FILE=~/ca.pem", env: Env{"HOME=" + t.TempDir()}}
	want := filepath.Join(l.env.Get("HOME"), "ca.pem")
	for _, env := range []Env{l.load(t).Env, WithNetworkSettings(l.places(t).Home, l.env)} {
		if got := env.Get("SSL_CERT_FILE"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
