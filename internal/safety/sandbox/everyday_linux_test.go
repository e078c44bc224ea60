package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// toolRig is a repository on a machine that has these programs. They run on this machine alone, being slow.
func toolRig(t *testing.T, programs ...string) *rig {
	if os.Getenv(kindVariable) != "" {
		t.Skip("tried on the first machine")
	}
	t.Parallel()
	r := newRig(t)
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			path, err = exec.LookPath(filepath.Join(os.Getenv("CHELA_TEST_NODE_MODULES"), ".bin", program))
		}
		if err != nil {
			skipOutsideCI(t, program+" is not installed")
		}
		r.env = append(r.env, "PATH="+r.env.Get("PATH")+":"+filepath.Dir(path))
	}
	r.host("git init -q")
	return r
}

func includes(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q in it", got, want)
	}
}

func TestPreCommitRunsInstalledHooksAndCannotChangeThem(t *testing.T) {
	r := toolRig(t, "pre-commit")
	r.host(`(cd $OUTSIDE; git init -q; printf -- '- {id: a, name: checked, entry: a.sh, language: script}\n' >.pre-commit-hooks.yaml
		printf '#!/bin/sh\n' >a.sh; chmod +x a.sh; git add -A; git commit -qm a; git tag v1.0)
		echo "repos: [{repo: '$OUTSIDE', rev: v1.0, hooks: [{id: a}]}]" >.pre-commit-config.yaml; pre-commit install --install-hooks`)
	includes(t, r.works("echo 1 >f; git add -A; git commit -m first"), "Passed")
	r.fails("echo x >>~/.cache/pre-commit/repo*/a.sh")
	r.works(`git clone -q ~/.cache/pre-commit/repo* other; git -C other tag v2.0
		echo "repos: [{repo: '$PWD/other', rev: v2.0, hooks: [{id: a}]}]" >.pre-commit-config.yaml; pre-commit run --all-files`)
	equal(t, r.host("ls -d ~/.cache/pre-commit/repo* | wc -l"), "1\n")
}

func TestHuskyLetsAnInstallPassAndStillRunsItsHooks(t *testing.T) {
	r := toolRig(t, "node", "npm", "husky")
	r.host(`mkdir -p node_modules/.bin; cp -R "$(dirname "$(readlink -f "$(command -v husky)")")" node_modules; ln -s ../husky/bin.js node_modules/.bin/husky
		echo '{"scripts":{"prepare":"husky"}}' >package.json; husky; echo 'echo hooked' >.husky/pre-commit`)
	includes(t, r.works("npm run prepare; git commit --allow-empty -m first"), "hooked")
}

func TestPnpmGoesOnWithTheUsersStore(t *testing.T) {
	r := toolRig(t, "node", "pnpm")
	r.host(`for p in a b; do mkdir -p $p/package; echo "{\"name\":\"$p\",\"version\":\"1.0.0\"}" >$p/package/package.json; tar czf $p.tgz -C $p package; done
		echo {} >package.json; pnpm add --offline ./a.tgz`)
	includes(t, r.works("pnpm add --offline ./b.tgz; pnpm store path"), r.home+"/.local/share/pnpm/store")
}

func TestGitLFSStoresAFile(t *testing.T) {
	r := toolRig(t, "git-lfs")
	r.host("git lfs install")
	includes(t, r.works("git lfs track '*.bin'; echo 1 >a.bin; git add -A; git commit -qm first; git lfs ls-files"), "* a.bin")
}

func TestDirenvKnowsWhatTheUserAllowedAndAddsNothingToIt(t *testing.T) {
	r := toolRig(t, "direnv")
	r.host("echo 'export STAGE=top' >.envrc; direnv allow; mkdir sub; echo 'export STAGE=sub' >sub/.envrc")
	includes(t, r.works("direnv exec . printenv STAGE 2>/dev/null; direnv allow sub; direnv exec sub printenv STAGE 2>/dev/null"), "top\nsub\n")
	includes(t, r.host("direnv exec sub true 2>&1 || true"), "is blocked")
}

func TestHeadlessChromiumRendersAPageAndWantsNoHost(t *testing.T) {
	r := toolRig(t, "chromium")
	const script = `chromium --headless --virtual-time-budget=5000 --dump-dom 'data:text/html,<script>document.write(6*7)</script>'`
	output, p := r.run(script)
	includes(t, output, "42")
	if notes := p.Explain(script, output, false); len(notes) > 0 {
		t.Errorf("got %q, want nothing refused", notes)
	}
}

func TestAVirtualEnvironmentFindsItsInterpreter(t *testing.T) {
	r := toolRig(t)
	r.host(`mkdir -p .venv/bin other/bin ~/py/{bin,lib/python3.12} ~/private/bin; touch {.venv,other}/pyvenv.cfg ~/py/lib/python3.12/os.py
		printf '#!/bin/sh\necho ran\n' >~/py/bin/python3.12; chmod +x ~/py/bin/*; ln -s python3.12 ~/py/bin/python3
		ln -s python3 .venv/bin/python; ln -s ~/py/bin/python3 .venv/bin/python3
		echo hush >~/private/bin/python; ln -s ~/private/bin/python other/bin/python`)
	equal(t, r.works(".venv/bin/python; cat ~/py/lib/python3.12/os.py"), "ran\n")
	r.hides("cat other/bin/python")
}

func TestASkillLinkedFromDotfilesRuns(t *testing.T) {
	r := toolRig(t)
	r.host(`cd; mkdir -p dotfiles/{tidy,other} .claude/skills; touch dotfiles/tidy/SKILL.md; echo 'echo ran' >dotfiles/tidy/run.sh
		echo hush >dotfiles/other/f; ln -s ~/dotfiles/{tidy,other} .claude/skills`)
	equal(t, r.works("sh ~/.claude/skills/tidy/run.sh"), "ran\n")
	r.hides("cat ~/dotfiles/other/f")
}

func TestMavenGetsMirrorsWithoutPasswords(t *testing.T) {
	r := toolRig(t)
	r.host(`mkdir ~/.m2; echo '<settings><server><password>hush</password></server><mirrors><url>https://me:hush@mirror.example/</url></mirrors></settings>' >~/.m2/settings.xml`)
	equal(t, r.works("cat ${MAVEN_ARGS#-gs}"), "<settings><mirrors><url>https://mirror.example/</url></mirrors></settings>\n")
}

func TestUvRunsAToolOfTheProject(t *testing.T) {
	r := toolRig(t, "uv")
	r.host(`mkdir -p w/a-1.dist-info; cd w; echo 'def main(): print("ran")' >a.py; cd a-1.dist-info; touch RECORD
		printf 'Metadata-Version: 2.1\nName: a\nVersion: 1\n' >METADATA; printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >WHEEL
		printf '[console_scripts]\na = a:main\n' >entry_points.txt; cd ..; python3 -m zipfile -c ../a-1-py3-none-any.whl *`)
	equal(t, r.works("uv tool run -q --offline --from ./a-1-py3-none-any.whl a"), "ran\n")
	r.works("uv tool install -q --offline ./a-1-py3-none-any.whl")
	equal(t, r.works("a"), "ran\n")
}
