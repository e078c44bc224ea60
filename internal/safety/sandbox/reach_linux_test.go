package sandbox

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestASubfolderReadsItsRepositoryAndWritesInTheScratchFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.host("git init -q; mkdir -p app ~/.chela/workspace/scratch; echo top >README")
	r.dir += "/app"
	equal(t, r.works("cat ../README; touch f ~/.chela/workspace/scratch/f; git add f"), "top\n")
	r.fails("touch ../f", "touch ~/.chela/workspace/f")
}

func TestAJobKeepsTheRightsThatItStartedWith(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job, _ := r.start("until [ -e $TMPDIR/go ]; do sleep .01; done; touch made")
	r.command.ReadOnly = true
	r.works("touch $TMPDIR/go")
	<-job.Exited()
	equal(t, r.host("ls"), "made\n")
}

func TestToolchainsAreFollowedAndTheirSettingsLoseTheirCredentials(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.host(`mkdir -p $OUTSIDE/jdk ~/.nvm ~/.pyenv ~/.config/{pip,go}; echo ok | tee $OUTSIDE/jdk/f ~/.nvm/f ~/.pyenv/f
		echo 'index-url = https://me:hush@mirror.invalid/' >~/.config/pip/pip.conf; echo GOPROXY=https://me:hush@mirror.invalid/ >~/.config/go/env`)
	r.env = append(r.env, "JAVA_HOME="+r.outside+"/jdk")
	equal(t, r.works("cat $JAVA_HOME/f ~/.nvm/f ~/.pyenv/f $PIP_CONFIG_FILE $GOENV"),
		"ok\nok\nok\nindex-url = https://mirror.invalid/\nGOPROXY=https://mirror.invalid/\n")
	r.hides("cat ~/.config/pip/pip.conf ~/.config/go/env")
}

func TestEachCacheTakesNewEntriesAndSomeKeepTheirOldOnes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	kept := strings.Fields("go/pkg/mod .cache/go-build .cargo/registry .npm/_cacache .m2/repository .nuget/packages")
	rewritten := strings.Fields(".cache/pip .cache/uv .cache/yarn .local/share/pnpm/store .gradle/caches")
	r.host("cd; for d in " + strings.Join(append(kept, rewritten...), " ") + "; do mkdir -p $d; echo old | tee $d/entry $d/a.lock; done; sleep .02")
	for _, cache := range kept {
		r.works("cd ~/" + cache + "; echo new | tee added a.lock")
		r.fails("echo new >~/"+cache+"/entry", "rm ~/"+cache+"/entry")
	}
	for _, cache := range rewritten {
		r.works("cd ~/" + cache + "; echo new | tee added entry")
	}
	const other = "mkdir -p $XDG_CACHE_HOME/other; touch $XDG_CACHE_HOME/other/f"
	r.works(other)
	r.host("rm ~/.chela/cache/commands/other/f; rm -r ~/.chela/cache/commands")
	r.works(other)
	r.command.ReadOnly = true
	r.works("cat ~/.cache/pip/entry; mkdir -p $XDG_CACHE_HOME/pip; touch $XDG_CACHE_HOME/pip/mine")
	r.fails("touch ~/.cache/pip/mine")
}

func TestAClosedFileHoldsItsFolderInPlaceAndAClosedFolderLooksEmpty(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.host("mkdir -p app/deep vault; echo A=hush | tee app/deep/.env vault/key")
	r.permissions("filesystem: {deny: [vault]}")
	equal(t, r.works("ls -A vault"), "")
	r.fails("mv app/deep/.env x", "mv app/deep x", "mv app x", "rm -r app")
	equal(t, r.host("cat app/deep/.env"), "A=hush\n")
}

func TestACheckoutCannotUpdateAClosedFile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.host("git init -q; echo one >key; git add key; git commit -qm one; echo two >key; git commit -qam two")
	r.permissions("filesystem: {deny: [key]}")
	r.run("git checkout -q HEAD~")
	equal(t, r.host("cat key"), "two\n")
}

func TestGitSavesAnUpstreamAndMakesNoWorktreeInAFolderThatIsNotOpen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.host("git init -q; git commit -q --allow-empty -m one; git branch side")
	r.works("git branch -u main side")
	equal(t, r.host("git config branch.side.merge"), "refs/heads/main\n")
	r.explains("git worktree add ../beside side", "add_dir")
}

func TestAServerOnEveryAddressIsOpenOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, output := r.start(`exec perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 5) or die;
		$| = 1; print $s->sockport, " ", unpack("Z*", getsockopt($s, SOL_SOCKET, 25)), "\n"; sleep 600'`) // 25 is SO_BINDTODEVICE
	var port int
	var device string
	_, _ = fmt.Sscan(awaitLine(t, output), &port, &device) // with namespaces there is no device
	if shared() {
		equal(t, device, "lo")
		return
	}
	eventually(t, "the machine listens on loopback", func() bool {
		sockets, _ := os.ReadFile("/proc/net/tcp")
		return strings.Contains(string(sockets), fmt.Sprintf(" 0100007F:%04X 00000000:0000 0A", port))
	})
	equal(t, r.works("grep -o '^ *[a-z0-9]*:' /proc/net/dev | grep -c 'lo:'; tail -n +2 /proc/net/route"), "1\n")
}

func TestRiskyKernelFeaturesAreOff(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, number := range []int{unix.SYS_IO_URING_SETUP, unix.SYS_BPF, unix.SYS_KEYCTL, unix.SYS_ADD_KEY} {
		equal(t, r.works(fmt.Sprintf(`perl -e 'syscall %d, 0, 0, 0, 0, 0; print $!'`, number)), "Function not implemented")
	}
	r.fails("unshare -U true")
}

func TestTmpIsPrivateOrClosed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	name := "/tmp/made-by-" + strings.ReplaceAll(r.top, "/", "-")
	_, p := r.run("touch " + name)
	equal(t, p.status != 0, shared())
	r.host("test ! -e " + name)
}

func TestSandboxEnvLetsAModelsKeyOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.env = append(r.env, "OPENROUTER_API_KEY=named", "OPENAI_API_KEY=other")
	r.permissions("sandbox: {env: [OPENROUTER_API_KEY]}")
	r.command.Unconfined = true
	r.command.Credentials = true
	equal(t, r.works("echo $OPENROUTER_API_KEY $OPENAI_API_KEY"), "named\n")
}
