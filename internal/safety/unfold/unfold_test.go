//go:build unix

package unfold

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"chela/internal/safety/policy/script"
	"chela/internal/system/config"
)

// gitVerbs unfolds a command in a folder with these files, and returns what it has git do.
func gitVerbs(t *testing.T, command string, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	parts := Parse(t.Context(), command, dir, dir, config.Env{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}).Parts
	parts = slices.DeleteFunc(parts, func(part *script.Part) bool { return part.Program() != "git" || len(part.Args()) == 0 })
	var verbs []string
	for _, part := range parts {
		verbs = append(verbs, part.Args()[0].Text)
	}
	return strings.Join(slices.Compact(verbs), " ")
}

func TestAMakeTargetIsFollowed(t *testing.T) {
	for name, c := range map[string]struct{ makefile, command, want string }{
		"an included file":          {"-include *.mk missing\nship: release\n", "make ship", "push"},
		"a file that it is given":   {"", "make --file=release.mk", "push"},
		"another folder":            {"", "make -C sub x", "push"},
		"a folder in the flag":      {"ship:\n\t$(MAKE) -Csub\n", "make", "push"},
		"each of some folders":      {"DIRS = sub\nship:\n\t$(foreach d,$(DIRS),$(MAKE) -C $(d) x;)\n", "make", "push"},
		"the first prerequisite":    {"ship: ship.sh\n\tsh $<\n", "make", "push"},
		"a computed folder":         {"ROOT := $(dir $(MAKEFILE_LIST))\nship:\n\t$(ROOT)ship.sh\n", "make", "push"},
		"a pattern rule":            {"ship: to-prod\nto-%: tag-%\n\tgit push $*\ntag-%:\n\tgit tag $@\n", "make", "tag push"},
		"a macro":                   {"define send\n\t@git add .\n\tgit $(1)\nendef\nship:\n\t$(call send,push)\n", "make", "add push"},
		"both sides of a function":  {"ship:\n\tgit $(if $(DRY),status,push)\n", "make", "status push"},
		"both sides of a condition": {"ifndef DRY\nVERB = push\nelse\nVERB = status\nendif\nship:\n\tgit $(VERB)\n", "make", "status push"},
		"a loop":                    {"ship:\n\t$(foreach r,a b,git push $(r);)\n", "make", "push"},
		"a variable that is empty":  {"ship:\n\t$(ECHO) git push\n", "make", "push"},
		"a variable set later":      {"SEND = $(GIT) push\nGIT := git\nship:\n\t${SEND}\n", "make", "push"},
		"a variable that grows":     {"SEND := git\nSEND += push\nship:\n\t$(SEND)\n", "make", "push"},
		"the command line's value":  {"VERB := status\nship:\n\tgit $(VERB)\n", "make VERB=push", "push"},
		"a recipe on the same line": {"ship: ; git push\n", "make", "push"},
		"a BOM and CRLF":            {"\uFEFFship:\r\n\tgit \\\r\n\t  push\r\n", "make ship", "push"},
		"another target":            {"include release.mk\ntest:\n\tgit status\n", "make test", "status"},
		"circles":                   {"include Makefile\nA = $(A)\nship: ship\n\tgit push $(A)\n%: %.x\n", "make ship other", "push"},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"Makefile": c.makefile, "release.mk": "release:\n\tgit push\n", "sub/Makefile": "x:\n\tgit push\n", "ship.sh": "git push"}
			if got := gitVerbs(t, c.command, files); !strings.HasPrefix(got+" ", c.want+" ") || strings.Contains(got, "push") != strings.Contains(c.want, "push") {
				t.Errorf("git is told to %q, want %q", got, c.want)
			}
		})
	}
}

func TestVariablesThatDoubleEachOtherComeToAnEnd(t *testing.T) {
	makefile := "V0 = word\n"
	for i := range 30 {
		makefile += fmt.Sprintf("V%d = $(V%d) $(V%d)\n", i+1, i, i)
	}
	makefile += "ship:\n\techo $(V30)\n\tgit push\n"
	if got := gitVerbs(t, "make", map[string]string{"Makefile": makefile}); got != "push" {
		t.Errorf("git is told to %q, want the push after the endless line", got)
	}
}

func TestAScriptIsFollowed(t *testing.T) {
	for name, c := range map[string]struct{ file, text, command, want string }{
		"twice":                         {"ship.sh", "git push", "./ship.sh; git add .; . ./ship.sh", "push add push"},
		"one that recurs":               {"ship.sh", "git push; sh ship.sh", "sh ship.sh", "push"},
		"after many calls of another":   {"ship.sh", "git push", strings.Repeat("sh bin/lib.sh; ", 100) + "sh ship.sh", "tag push"},
		"one beside it":                 {"bin/ship.sh", `. "$(dirname "$0")/lib.sh"; git push`, "bin/ship.sh", "tag push"},
		"after a computed cd":           {"ship.sh", "git push", `cd "$(pwd -P)" && ./ship.sh`, "push"},
		"git in a variable":             {"ship.sh", "GIT=${GIT:-git}; $GIT push", "./ship.sh", "push"},
		"a function that runs it":       {"ship.sh", `run() { echo "+ $*"; "$@"; }; run git add -A; run git push`, "./ship.sh", "add push"},
		"one inside another":            {"ship.sh", `run() { "$@"; }; function retry { shift; run "$@"; }; retry 3 run sh bin/lib.sh`, "./ship.sh", "tag"},
		"one that evaluates it":         {"ship.sh", `run() { eval "$1"; }; run "git push $REMOTE"`, "./ship.sh", "push"},
		"one that only prints it":       {"ship.sh", `die() { echo "$@"; exit; }; die "git push failed"; echo git push`, "./ship.sh", ""},
		"one that is given itself":      {"ship.sh", `run() { "$@"; }; ` + strings.Repeat("run ", 200) + "git push", "./ship.sh", ""},
		"one that passes it to git":     {"ship.sh", `g() { echo "$@"; git -C "$PWD" "$@"; }; h() { g "$@"; }; h add .; g push`, "./ship.sh", script.Hole + " add push"},
		"one that passes it to a shell": {"ship.sh", `s() { sh "$@"; }; s bin/lib.sh`, "./ship.sh", "tag"},
		"a shell behind a program":      {"ship.sh", "git push", `with-key deploy bash -c "git add ."; ssh-agent ./ship.sh`, "add push"},
		"a shell's input":               {"ship.sh", "git push", "bash < ship.sh", "push"},
		"a pipe into a shell":           {"ship.sh", "git push", "cat bin/lib.sh ship.sh | sh -e", "tag push"},
		"a script that is only read":    {"ship.sh", "git push", "cat ship.sh | sh -c 'wc -l'", ""},
		"an alias on the line":          {"other", "", "git -c alias.Up=push up origin", "up push"},
		"an optional echo":              {"ship.sh", `${DRY_RUN:+echo} git add .; [ "$1" ] && DRY=echo; $DRY git push`, "./ship.sh", "add push"},
		"an array":                      {"ship.sh", "cmd=(git\n push); \"${cmd[@]}\"", "./ship.sh", "push"},
		"a program that wraps it":       {"ship.sh", "git push", "direnv exec . git add .; op run -- ./ship.sh", "add push"},
		"npm's own commit":              {"package.json", `{"scripts":{"version":"git add -A","postversion":"git push"}}`, "npm version patch", "add commit push"},
		"another package's":             {"sub/package.json", `{"scripts":{"test":"git push"}}`, "npm --prefix sub t", "push"},
		"an alias":                      {".gitconfig", "[alias]\np = push", "git p origin", "p push"},
		"an alias for the shell":        {".gitconfig", "[alias]\np = \"!f() { git add .; git push; }; f\"", "git p", "p add push"},
		"a Python module":               {"tools/ship.py", "os.system('git add . && git push')", "python3 -m tools.ship", "add push"},
		"a chain of methods":            {"ship.js", `git.add(".").commit("x").push()`, "node ship", "add commit push"},
		"a list that is no git":         {"list.js", `if (f === ".git") continue; sh("git rev-parse HEAD"); files.push(f) // then git push`, "node list.js", ""},
		"Python":                        {"ship.py", "run([\n \"git\",\n \"-C\", root,\n \"push\"])", "uv run python3.12 ship.py", "push"},
		"a library for git":             {"ship", "#!/usr/bin/env python3\nrepo.git.add('.')\nrepo.git.push()", "./ship", "add push"},
		"Node":                          {"ship.js", "execSync(`git push ${remote}`)", "node ship.js", "push"},
		"code on the line":              {"other", "", `ruby -e 'system("git push")'`, "push"},
		"a here-document":               {"other", "", "python3 - <<'END'\nos.system('git push')\nEND", "push"},
		"a justfile":                    {"justfile", "ship:\n  git push\n", "just ship", "push"},
		"a program of no git":           {"sum.py", "digits.push(1) # see github", "python3 sum.py", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := gitVerbs(t, c.command, map[string]string{c.file: c.text, "bin/lib.sh": "git tag"}); got != c.want {
				t.Errorf("git is told to %q, want %q", got, c.want)
			}
		})
	}
}

func TestAScriptKnowsItsOwnFolder(t *testing.T) {
	for _, change := range []string{
		`cd "$(dirname "$0")/.."`,
		`cd "${0%/*}"/..`,
		`ROOT="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"; cd "$ROOT"`,
		`HERE=$( cd -- "$( dirname -- "$0" )" &> /dev/null && pwd -P ); cd "$HERE/.."`,
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "app", "bin", "ship.sh")
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(change+"\ngit push"), 0o600)); err != nil {
			t.Fatal(err)
		}
		parts := Parse(t.Context(), "app/bin/ship.sh", dir, dir, nil).Parts
		if got, want := parts[len(parts)-1].Dirs, []string{filepath.Join(dir, "app")}; !slices.Equal(got, want) {
			t.Errorf("after %s, git runs in %q, want %q", change, got, want)
		}
	}
}
