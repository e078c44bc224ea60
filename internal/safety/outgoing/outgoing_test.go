//go:build unix

package outgoing

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/safety/secret"
	"chela/internal/system/config"
)

func TestWarningNamesWhatGoesOut(t *testing.T) {
	const (
		known  = "q7Lm2Xv9Kd4Rt8Zp"
		commit = "; git add -A; git commit -qm more"
		// Its release target leads to a push by way of a variable, a prerequisite and a second make.
		makefile = `printf '%b\n' 'GIT ?= git' '.PHONY: test' 'test:' '\tgo test' 'release: test tag # ships' '\t@$(MAKE) ship' ` +
			`'tag:' '\t# first' '\tgit tag $(shell cat $(FILE)) $$(date)' 'ship:' '\t-$(GIT) push \\' '\t  origin main' >Makefile`
	)
	for name, c := range map[string]struct{ setUp, command, want string }{
		"nothing secret":                {"echo a >a" + commit, "git push", ""},
		"another command":               {"echo " + known + " >a" + commit, "git fetch", ""},
		"a committed secret file":       {"echo DB_PASSWORD=maple-orbit-77 >'my prod.env'" + commit, "git push", "with it: my prod.env."},
		"a value that was removed":      {"echo " + known + " >ä.txt" + commit + "; git rm -q ä.txt" + commit, "git push origin main", "out in ä.txt (API_KEY)"},
		"a value that has gone out":     {"echo " + known + " >a" + commit + "; git push -q", "git push", ""},
		"another remote lacks it":       {"echo " + known + " >a" + commit + "; git push -q", "git push public main", "out in a"},
		"another branch":                {"git switch -qc side; echo " + known + " >a" + commit + "; git switch -q main", "git push origin side", "out in a"},
		"a branch that stays":           {"git switch -qc side; echo " + known + " >a" + commit + "; git switch -q main", "git push", ""},
		"a commit's message":            {"git commit -q --allow-empty -m 'use " + known + "'", "git push", "out in a commit's or a tag's message (API_KEY)."},
		"a message that has gone out":   {"git commit -q --allow-empty -m " + known + "; git tag v1; git push -q", "git push --tags", ""},
		"a message that it writes":      {"true", "git commit --allow-empty -m " + known + " && git push", "out in a commit's"},
		"a message from a file":         {"echo " + known + " >note", "git tag -a v1 -F note && git push --tags", "out in note"},
		"a tag that it names":           {"git tag -m " + known + " v1", "git push origin v1", "a tag's message"},
		"every tag":                     {"git tag -m " + known + " v1", "git push --follow-tags", "a tag's message"},
		"a tag that stays":              {"git tag -m " + known + " v1", "git push origin main", ""},
		"a binary key store":            {"printf 'a\\0b' >release.jks" + commit, "gh pr create", "with it: release.jks"},
		"a file that it adds":           {"mkdir c; echo " + known + " >c/master.key", "git add -A && git commit -m x && git push", "with it: c/master.key"},
		"a file that it leaves":         {"echo " + known + " >a; echo b >b", "git add b && git commit -m x && git push", ""},
		"a change that it commits":      {"echo " + known + " >>README", "git commit -am x && git push", "out in README"},
		"a closed file":                 {"echo A=1 >.env", "git add -A && git commit -m x && git push", ""},
		"a closed file by force":        {"echo A=1 >.env", "git add -f .env && git commit -m x && git push", "with it: .env"},
		"a package":                     {"echo A=1 >.env", "npm publish", "with it: .env"},
		"a package's ignored file":      {"echo A=1 >.env; echo .env >.gitignore", "npm publish", ""},
		"a package's built file":        {"mkdir dist; echo " + known + " >dist/a.js; echo dist >.gitignore", "npm publish", "out in dist/a.js"},
		"a shell script":                {"echo 'git add -A; git commit -m x; git push' >ship.sh; echo " + known + " >a", "./ship.sh", "out in a"},
		"a package script":              {`echo '{"scripts":{"ship":"npm run ship; git push"}}' >package.json; echo ` + known + " >a" + commit, "npm run ship", "out in a"},
		"a function, in another folder": {"echo " + known + " >a" + commit, `g() { git -C "$HOME/app" "$@"; }; cd / && g push`, "out in a"},
		"a file that it names":          {"echo " + known + " >>README", "git commit -m x README && git push", "out in README"},
		"a value that a merge adds":     {"git switch -qc side; echo b >b" + commit + "; git switch -q main; git merge -q --no-ff --no-commit side; echo " + known + " >'a b'" + commit, "git push", "out in a b (API_KEY)"},
		"a merge of what has gone out":  {"echo " + known + " >a" + commit + "; git push -q; git switch -qc side HEAD~; echo b >b" + commit + "; git merge -q --no-edit main", "git push origin side", ""},
		"a script that follows another": {`echo '{"scripts":{"postversion":"git push"}}' >package.json; echo ` + known + " >a" + commit, "npm version patch", "out in a"},
		"a make target":                 {makefile + "; echo " + known + " >a" + commit, "make release", "out in a"},
		"make, from another folder":     {makefile + "; echo " + known + " >a" + commit, "cd .. && make -j4 -C app ship V=1", "out in a"},
		"make's quiet prefix":           {`printf '%b\n' 'Q = @' 'ship:' '\t$(Q)git push' >Makefile; echo ` + known + " >a" + commit, "make -j 4", "out in a"},
		"make, after a function":        {`printf '%b\n' 'ship:' '\t$(if $(V),,true)' '\tgit push' >Makefile; echo ` + known + " >a" + commit, "make ship", "out in a"},
		"a new repository":              {"echo " + known + " >a" + commit, "gh repo create app --source . --push", "out in a"},
		"a release":                     {"echo " + known + " | tee a b", "gh release upload v1 a", "out in a (API_KEY)."},
		"an upload of built files":      {"mkdir build; echo build >.gitignore; echo " + known + " >build/a", "twine upload dist/*", "out in build/a"},
		"a site":                        {"mkdir out lib; printf 'out\nlib\n' >.gitignore; echo " + known + " | tee out/a lib/a", "netlify deploy", "out in lib/a (API_KEY), out/a"},
		"a make target that stays":      {makefile + "; echo " + known + " >a" + commit, "make", ""},
		"a package's list of files":     {`echo '{"files":["src"]}' >package.json; mkdir src; echo ` + known + " | tee src/a.js b.js", "npm publish", "out in src/a.js (API_KEY)."},
		"a package's own rules":         {"echo .env | tee .gitignore; echo test >.npmignore; mkdir test; echo A=" + known + " | tee .env test/a", "npm publish", "with it: .env."},
		"an image's own rules":          {"printf '.env\\ndata\\n!data/b\\n' >.dockerignore; mkdir api data; echo A=" + known + " | tee .env api/.env data/a data/b", "docker push app", "with it: api/.env. Secret values may go out in data/b (API_KEY)."},
		"a file too large to read":      {"dd if=/dev/null of=prod.tfstate bs=1 seek=9000000", "cargo publish", "with it: prod.tfstate."},
		"a gist":                        {"echo " + known + " >a; echo A=1 >.env", "gh gist create a", "out in a (API_KEY)."},
	} {
		t.Run(name, func(t *testing.T) {
			top, err := filepath.EvalSymlinks(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			env := config.Env{"HOME=" + top, "PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.invalid"}
			cmd := exec.Command("sh", "-ec", "git init -q --bare remote; git init -qb main app; cd app; echo one >README"+commit+
				"; git remote add origin ../remote; git push -qu origin main; "+c.setUp)
			cmd.Dir = top
			cmd.Env = env
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			root := filepath.Join(top, "app")
			checker := Checker{
				Env: env, Places: config.Places{Root: root, UserHome: top}, Masker: secret.NewMasker(config.Env{"API_KEY=" + known}),
				Hidden: func(path string) bool { return filepath.Base(path) == ".env" },
			}
			got, asks := checker.Warning(t.Context(), c.command, root)
			if !strings.Contains(got, c.want) || c.want == "" && got != "" || strings.Contains(got, known) || strings.Contains(got, "Not all") {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if asks != (c.want != "") {
				t.Errorf("whether it asks in spite of a rule is %t", asks)
			}
		})
	}
}

func TestASearchThatIsCutShortSaysSoAndOverridesNoRule(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	checker := Checker{Places: config.Places{Root: dir}, Hidden: func(string) bool { return false }}
	if got, asks := checker.Warning(ctx, "npm publish", dir); !strings.Contains(got, "Not all") || asks {
		t.Errorf("got %q, want the search called unfinished, and no question for that alone", got)
	}
}
