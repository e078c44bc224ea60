package wasm

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/system/config"
)

func TestAHostWithoutAPortStandsForTheWebsTwo(t *testing.T) {
	m := New(Options{Permissions: Permissions{Hosts: []string{"a.test", "b.test:8443"}}})
	for address, want := range map[string]bool{
		"http://a.test": true, "https://a.test": true, "https://a.test:8443": false, "https://b.test:8443": true, "https://b.test": false,
	} {
		parsed, _ := url.Parse(address)
		if got := m.checkHost(parsed) == nil; got != want {
			t.Errorf("%s: allowed is %v", address, got)
		}
	}
}

func TestAHookCannotWriteWhereAToolMay(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	places := config.Places{UserHome: filepath.Join(dir, "home"), Workspace: filepath.Join(dir, "project")}
	m := New(Options{Places: places, Permissions: Permissions{Write: []string{".", "~/notes", filepath.Join(dir, "data")}}, Hidden: func(string) bool { return false }})
	for path, want := range map[string]string{"project/a": "not a hook", "home/notes/a": "not a hook", "data/a": "not a hook", "home/a": "no permission"} {
		if err := m.write(t.Context(), &writeRequest{Path: filepath.Join(dir, path)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
