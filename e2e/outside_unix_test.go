//go:build unix

package e2e

import (
	"strings"
	"testing"

	"chela/internal/model/provider"
)

func TestAnUnsandboxedCommandGetsCredentialsButNoModelsKey(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.setenv("DEPLOY_TOKEN=" + madeUp)
	var keys []string
	for _, preset := range provider.Clouds() {
		if preset.KeyVariable != "" {
			keys = append(keys, preset.KeyVariable)
			b.setenv(preset.KeyVariable + "=" + madeUp)
		}
	}
	names := b.ok("tool", "shell", `{"command":"env | cut -d= -f1","unsandboxed":true}`, "--mode", "full-access")
	contains(t, names, "DEPLOY_TOKEN")
	lacks(t, names, keys...)
}

func TestARuleLetsNoSecretBePublishedUnasked(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/bin/npm", "#!/bin/sh\necho published\n")
	b.sh("chmod +x ~/bin/npm")
	b.setenv("PATH=" + b.path("~/bin") + ":" + strings.TrimSpace(b.sh("echo $PATH")))
	b.write("~/.chela/permissions.yaml", "terminal: {unsandboxed: ['npm publish *']}")
	b.write(".env", "API_TOKEN="+madeUp+"\n")
	said := b.toolSays("shell", object("command", "npm publish"))
	contains(t, said, "needs an approval", "Secret files may go out with it: .env")

	b.write(".npmignore", ".env\n")
	contains(t, b.toolSays("shell", object("command", "npm publish")), "published")
}
