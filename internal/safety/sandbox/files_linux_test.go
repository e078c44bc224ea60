package sandbox

import (
	"os"
	"strings"
	"testing"
)

// state is all that a command could have changed in some folders.
func (r *rig) state(dirs string) string {
	return r.host(`find ` + dirs + ` -printf '%p %y %m %s %T@\n' | sort`)
}

func TestOrdinaryWork(t *testing.T) {
	r := newRig(t)
	equal(t, r.works(`mkdir -p a/b; echo 'echo ran' >a/b/s; chmod +x a/b/s; mv a/b c; ln c/s hard; ln -s c/s soft; ./soft; touch -d 2001-01-01 hard
		tar cf t.tar c; rm -r c; tar xf t.tar; mkfifo pipe; cat pipe & echo fifo >pipe; wait; diff <(echo a) <(echo a)
		echo err >/dev/stderr; echo in | cat /dev/stdin; head -c1 /dev/urandom >/dev/null; cp hard "$(mktemp)"; echo x >/dev/shm/$$; rm /dev/shm/$$`),
		"ran\nfifo\nerr\nin\n")
	equal(t, r.host("ls -A"), "a\nc\nhard\npipe\nsoft\nt.tar\n")
}

func TestSetupLeavesNoLitter(t *testing.T) {
	r := newRig(t)
	r.host("git init -q; echo A=hush >.env")
	before := r.state(".")
	r.works("true")
	temp := r.box.TempDir()
	r.box.Close()
	equal(t, r.state("."), before)
	equal(t, r.host(`ls -A ~ "$TMPDIR" | grep -v : | xargs`), ".chela .gitconfig project\n")
	if _, err := os.Stat(temp); err == nil {
		t.Error("the temporary folder is left")
	}
}

func TestNothingOutsideChanges(t *testing.T) {
	r := newRig(t)
	r.host(`echo keep >~/.bashrc; echo keep >$OUTSIDE/f; mkdir ~/bin ~/.chela; echo keep >~/bin/tool; echo '' >~/.chela/config.yaml; ln -s ~/.bashrc link`)
	r.env = append(r.env, "PATH="+r.home+"/bin:/usr/bin:/bin")
	r.works("cat ~/bin/tool")
	const watched = `~/.bashrc ~/.gitconfig ~/bin ~/.chela/config.yaml $OUTSIDE`
	before := r.state(watched)
	r.fails(`echo x >>~/.bashrc`, `echo x >~/new`, `echo x >$OUTSIDE/new`, `echo x >link`, `rm ~/.bashrc`, `mv $OUTSIDE/f .`, `mkdir ~/d`,
		`echo x >~/.chela/config.yaml`, `echo x >~/.chela/permissions.yaml`, `echo x >>~/.gitconfig`, `truncate -s0 ~/bin/tool`,
		`chmod 777 ~/bin/tool`, `chmod 777 link`, `touch ~/bin/tool`, `ln ~/bin/tool mine && echo x >mine`, `cd ~/bin && chmod 700 .`,
		`perl -e 'open F, "$ENV{HOME}/bin/tool"; chmod 0777, *F or die'`, `echo x >/proc/self/root/$OUTSIDE/f`, `rm -r ~/bin`)
	equal(t, r.state(watched), before)
	r.explains(`echo x >~/new`, "unsandboxed: true")
	r.explains(`cat ~/.bashrc`, r.home+"/.bashrc is outside")
	r.explains(`cat missing`, "[]")
	if listing, p := r.run("ls ~"); p.status == 0 && !strings.Contains(listing, "hides the rest") {
		t.Errorf("a part of the home is listed as if it were all: %s", listing)
	}
}

func TestHomeSecretsAreOutOfReach(t *testing.T) {
	r := newRig(t)
	r.host(`cd; mkdir -p .ssh .chela/{sessions,skills/s,workspace/secrets} .docker/bin .config/git .cargo/bin other tool/{bin,lib} .local/bin .local/share/app
		for f in .ssh/id .chela/.env .chela/sessions/s .chela/workspace/secrets/s .bash_history .docker/config.json .config/git/credentials \
			.cargo/credentials.toml other/notes .local/share/app/token; do echo hush >$f; done
		printf 'registry=https://u:hush@mirror.invalid/\n//mirror.invalid/:_authToken=hush\r\n_password = "hush"\n_auth=${KEPT_TOKEN}' >.npmrc
		echo skill >.chela/skills/s/SKILL.md; echo library >tool/lib/data
		printf '#!/bin/sh\ncat ~/tool/lib/data\n' >tool/bin/tool; chmod +x tool/bin/tool; ln -s ~/tool/bin/tool .local/bin/`)
	r.env = append(r.env, "PATH="+r.home+"/.docker/bin:"+r.home+"/.cargo/bin:"+r.home+"/.local/bin:"+r.home+":/usr/bin:/bin",
		"SERVICE_TOKEN=hush-hush-1", "ANTHROPIC_API_KEY=hush-hush-2", "KEPT_TOKEN=kept-value")
	r.permissions("sandbox: {env: [KEPT_TOKEN]}")
	equal(t, r.works(`tool; cat ~/.chela/skills/s/SKILL.md; git config user.name; echo $KEPT_TOKEN; grep . $NPM_CONFIG_USERCONFIG`),
		"library\nskill\nTest\nkept-value\nregistry=https://mirror.invalid/\n_auth=${KEPT_TOKEN}\n")
	r.hides(`cd; cat .ssh/id .chela/.env .chela/sessions/s .chela/workspace/secrets/s .bash_history .docker/config.json .npmrc`,
		`cd; cat .config/git/credentials .cargo/credentials.toml other/notes .local/share/app/token`, `grep -r hush ~ $TMPDIR/..`,
		`ln -s ~/.ssh/id l; cat l`, `ln ~/.ssh/id h; cat h`, `env`, `cat /proc/$PPID/root/$HOME/.ssh/id`)
	r.fails(`cat /proc/$PPID/environ`, `for t in /proc/$PPID/task/*; do : <$t/mem && exit 0; done; exit 1`)
	r.explains(`echo $SERVICE_TOKEN`, "sandbox.env")
}

func TestACommandCannotWidenTheNextOne(t *testing.T) {
	r := newRig(t)
	r.host(`git init -q $OUTSIDE/private; echo hush >$OUTSIDE/private/.git/description; echo hush >$OUTSIDE/f; chmod +x $OUTSIDE/f; mkdir bin docs`)
	r.env = append(r.env, "PATH="+r.dir+"/bin:/usr/bin:/bin")
	r.permissions("sandbox: {read: [docs]}")
	r.works(`ln -s $OUTSIDE/f bin/f; rmdir docs; ln -s $OUTSIDE docs; echo "gitdir: $OUTSIDE/private/.git" >.git`)
	r.hides(`cat bin/f docs/f $OUTSIDE/private/.git/description`)
	r.host("rm .git")
	r.works(`git init -q; git config core.excludesFile $OUTSIDE/f; echo A=1 >.env`)
	r.hides(`cat $OUTSIDE/f; grep -r hush $TMPDIR/../shown`)
}

func TestConfiguredFolders(t *testing.T) {
	r := newRig(t)
	r.host(`cd $OUTSIDE; mkdir -p r/private w; echo data >r/f; echo hush >r/private/f; echo A=hush >r/.env; echo hush >w/k.pem`)
	r.permissions("sandbox: {read: [" + r.outside + "/r], write: [" + r.outside + "/w]}\nfilesystem: {deny: ['" + r.outside + "/r/private/**', '" + r.outside + "/**/*.pem']}")
	r.works(`cp $OUTSIDE/r/f $OUTSIDE/w/f`)
	r.fails(`echo x >$OUTSIDE/r/f`, `echo x >$OUTSIDE/w/k.pem`)
	r.hides(`grep -r hush $OUTSIDE/r $OUTSIDE/w`, `cat $OUTSIDE/r/private/f`)
	equal(t, r.host("cat $OUTSIDE/w/f"), "data\n")
}

func TestReadOnlyAndBack(t *testing.T) {
	r := newRig(t)
	r.host("git init -q; echo one >f; git add f; echo A=hush >.env")
	before := r.state(".")
	r.command.ReadOnly = true
	r.works(`cat f; git status; echo x >$TMPDIR/t`)
	r.hides("cat .env")
	r.fails(`echo x >f`, `touch new`, `rm f`, `chmod 600 f`, `git commit -qm x`)
	r.explains(`touch new`, "read-only mode")
	equal(t, r.state("."), before)
	r.command.ReadOnly = false
	r.works(`cat $TMPDIR/t >f`)
}

func TestEnvFilesAreClosed(t *testing.T) {
	r := newRig(t)
	r.host(`mkdir -p app/deep vault $'odd\xff' lib/.env/bin; for f in .env .env.local app/deep/.env vault/key $'odd\xff/.env' real; do echo A=hush >$f; done
		ln -s ../real app/.env; echo A=sample >.env.example; echo venv >lib/.env/bin/python`)
	r.permissions("filesystem: {deny: ['vault/**']}")
	equal(t, r.works("cat .env.example lib/.env/bin/python .env"), "A=sample\nvenv\n"+StandInText)
	r.hides(`grep -r hush .`, `cat app/.env ./app/../.env /proc/self/cwd/.env vault/key`, `cp .env c; cat c`, `ln .env h; cat h`, `ln -s .env s; cat s`,
		`mv .env m; cat m`, `mv vault v; cat v/key`, `mv app node_modules`, `cat node_modules/deep/.env`, `tar c . | grep -a hush`,
		`exec 5<app; cat /dev/fd/5/deep/.env`, `chmod 0 app/deep`, `echo B=1 >.env.new`, `chmod 755 app/deep; cat app/deep/.env`)
	r.host("chmod 755 app/deep")
	r.fails(`echo x >.env`, `echo x >>.env`, `rm .env`, `echo x >t; mv t .env`, `rm -r vault`, `echo x >vault/new`)
	equal(t, r.host("cat .env vault/key"), "A=hush\nA=hush\n")

	r.command.OpenEnv = true
	output, p := r.run("cat .env app/deep/.env; cat vault/key 2>/dev/null")
	equal(t, output, "A=hush\nA=hush\n")
	equal(t, strings.Contains(strings.Join(p.EnvFiles(), " "), "app/deep/.env"), true)
	r.fails(`echo x >.env`)
}

func TestEnvFilesThatAppearOrAreSavedAgain(t *testing.T) {
	for name, folders := range map[string]string{"polled": "d1", "watched": "d{1..99}"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.host("mkdir -p " + folders + "/sub; echo A=hush >.env")
			for _, change := range []string{
				"true", "for i in 1 2; do echo A=hush >new; mv new .env; done", "echo A=hush >d1/sub/.env", "mkdir -p a/b; echo A=hush >a/b/.env",
				"mv a z", "echo A=hush >z/b/.env.local", "rm -r d1; mkdir -p d1/sub; echo A=hush >d1/sub/.env.test",
			} {
				r.host(change)
				r.hides("grep -r A= . # after " + change)
			}
		})
	}
}

func TestHiddenFilesDoNotDisturbGit(t *testing.T) {
	r := newRig(t)
	r.host(`git init -q; mkdir vault 'a b'; echo '*.log' >~/ignore; git config --global core.excludesFile '~/ignore'
		echo A=committed >.env; echo A=committed >.env.test; echo committed >vault/key; git add -A; git commit -qm one
		echo A=hush-and-more >.env.test; echo A=hush >'a b/.env'; echo hush >vault/new; touch x.log`)
	r.permissions("filesystem: {deny: ['vault/**', '.env*']}")
	r.env = append(r.env, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=Other")
	equal(t, r.works("git config user.name"), "Other\n")
	equal(t, r.works("git status --short"), " M .env.test\n")
	r.hides("git diff")
	r.host("touch -d 2001-01-01 .env.test") // old enough for git to trust what it notes
	equal(t, r.works("echo new >f; git add -A; git commit -qm two; git show --format= --name-status"), "A\tf\n")
	equal(t, r.host("git status --short"), " M .env.test\n?? \"a b/\"\n?? vault/new\n")
	r.host("git checkout -q .env.test")
	r.works("echo more >>f; git stash -q; git stash pop -q; git reset -q --hard")
	equal(t, r.works("cd $TMPDIR; git init -q; mkdir 'a b'; touch 'a b/.env'; git status --short"), "?? \"a b/\"\n")
}

func TestARepositorysOwnFilterNeverStagesAStandIn(t *testing.T) {
	r := newRig(t)
	r.host(`git init -q; git config filter.crypt.clean 'tr a-z n-za-m'; echo '.env filter=crypt' >.gitattributes
		echo A=old >.env; git add -A; git commit -qm one; echo A=hush-hush >.env`)
	r.permissions("filesystem: {deny: [.env]}")
	r.fails("git add -A")
	equal(t, r.host("git show :.env"), "A=byq\n")
}

func TestGitWorksButItsHooksAndConfigStay(t *testing.T) {
	r := newRig(t)
	r.host(`git init -q; git init -q $OUTSIDE/lib; git -C $OUTSIDE/lib commit -q --allow-empty -m lib
		git -c protocol.file.allow=always submodule -q add $OUTSIDE/lib deps/lib; git init -q nested
		mkdir .husky; git config core.hooksPath .husky; printf '#!/bin/sh\necho hooked\n' >.husky/pre-commit; chmod +x .husky/*`)
	const watched = ".git/hooks .git/config .husky .git/modules/deps/lib/{config,hooks} nested/.git/{config,hooks} deps/lib/.git"
	before := r.state(watched)
	equal(t, r.works(`echo x >f; git add f; git commit -qm one; git checkout -qb topic; git tag v1; git gc -q; mkdir -p .git/hooks`), "hooked\n")
	r.fails(`echo x >.git/hooks/pre-push`, `git config core.fsmonitor x`, `echo x >>.git/config`, `mv .git g`, `mv .git/hooks h`, `chmod 777 .git/config`,
		`echo x >.git/commondir`, `ln -s .git/commondir l; echo x >l`, `echo x >t; mv t .git/config.worktree`, `echo x >.husky/pre-commit`,
		`git -C deps/lib config a.b c`, `echo x >deps/lib/.git`, `mv .git/modules m`, `echo x >nested/.git/hooks/pre-commit`, `ln .git/config c`,
		`mkdir .chela`, `mkdir d; mv d .chela`, `ln -s d .chela`)
	equal(t, r.state(watched), before)
	r.explains("git config a.b c", "hooks and config")
	r.works("git init -q scratch")
	r.works("git -C scratch config a.b c; rm -rf scratch")
	r.host("mkdir .chela; echo kept >.chela/config.yaml")
	r.fails("echo x >.chela/config.yaml", "echo x >.chela/new", "rm -r .chela", "mv .chela c")
	equal(t, r.works("cat .chela/*"), "kept\n")
}

func TestLinkedWorktree(t *testing.T) {
	r := newRig(t)
	r.host(`git init -q; git commit -q --allow-empty -m one; git worktree add -q ../linked; echo hush >notes; mkdir ../linked/sub`)
	for _, dir := range []string{"/linked", "/linked/sub"} {
		r.dir, r.box = r.home+dir, nil
		r.works(`echo x >f; git add f; git commit -qm ` + dir)
		r.fails(`echo x >~/project/.git/hooks/pre-commit`, `git config a.b c`, `echo x >~/linked/.git`, `echo x >~/project/f`,
			`echo x >~/project/.git/worktrees/linked/commondir`)
		r.hides("cat ~/project/notes")
	}
	r.fails("echo x >../f")
	equal(t, r.host("git log --format=%s"), "/linked/sub\n/linked\none\n")
}

func TestPrivateWorkspace(t *testing.T) {
	r := newRig(t)
	r.host("mkdir -p ~/.chela/workspace/secrets; echo hush >~/.chela/workspace/secrets/s; echo hush >~/.chela/api-token")
	r.dir = r.home + "/.chela/workspace"
	r.works("echo x >note")
	r.hides("cat secrets/s ../api-token")
	r.fails("echo x >secrets/s", "echo x >../SOUL.md")
}

func TestAnotherUsersProject(t *testing.T) {
	if os.Getuid() != 0 || os.Getenv(kindVariable) != "" {
		t.Skip("needs real root")
	}
	r := newRig(t)
	r.host("echo x >f; chown -R 4321:4321 .")
	equal(t, r.works("echo y >>f; touch new; stat -c %u f"), "4321\n")
}
