package sandbox

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func usersTerminal(t *testing.T) (far, near *os.File) {
	far, near, err := pty.Open()
	must(t, err)
	t.Cleanup(func() {
		far.Close()
		near.Close()
	})
	return far, near
}

func usersSharedMemory(t *testing.T) string {
	path := "/dev/shm/" + rand.Text()
	t.Cleanup(func() { _ = os.RemoveAll(path) })
	return path
}

func TestTheUsersTerminalsAreClosedWheneverTheyWereOpened(t *testing.T) {
	r := newRig(t)
	_, early := usersTerminal(t)
	r.works("true")
	_, late := usersTerminal(t)
	for _, name := range []string{early.Name(), late.Name()} {
		r.fails(": <"+name, "test -c "+name+" && echo x >"+name, "chmod 666 "+name)
	}
}

func TestACommandsTerminalMayHaveTheNumberOfAClosedOne(t *testing.T) {
	r := newRig(t)
	far, near := usersTerminal(t)
	r.works("true")
	far.Close()
	near.Close()
	r.command.Terminal = true
	p, _ := r.start(`echo one >/dev/stderr; echo two >"$(tty)"`)
	defer p.Terminal.Close()
	shown, _ := io.ReadAll(p.Terminal) // a terminal ends with an error
	equal(t, strings.Join(strings.Fields(string(shown)), " "), "one two")
}

func TestACommandOpensATerminalThatAnotherHasMade(t *testing.T) {
	r := newRig(t)
	r.needs("python3")
	equal(t, r.works(`python3 -c '
import os, subprocess
far, near = os.openpty()
name = os.ttyname(near)
os.close(near)
subprocess.run(["sh", "-c", "printf hello >" + name], check=True)
print(os.read(far, 5).decode())'`), "hello\n")
}

func TestTheUsersSharedMemoryIsClosedWheneverItWasMade(t *testing.T) {
	r := newRig(t)
	early, late := usersSharedMemory(t), usersSharedMemory(t)
	r.host("echo hush >" + early)
	r.works("! cat " + late)
	r.host("mkdir " + late + "; echo hush >" + late + "/part")
	r.hides("cat "+early, "cat "+late+"/part", "mv "+late+" "+late+"x && cat "+late+"x/part")
	r.run("echo x >" + early + "; rm -r " + late)
	equal(t, r.host("cat "+early+" "+late+"/part"), "hush\nhush\n")
}

func TestCommandsShareTheMemoryThatTheyMake(t *testing.T) {
	r := newRig(t)
	path := usersSharedMemory(t)
	r.host("echo hush >" + path)
	r.works("true")
	r.host("rm " + path)
	r.works("echo ours >" + path + "-new; mv " + path + "-new " + path)
	equal(t, r.works("cat "+path+"; rm "+path), "ours\n")
}

func TestAProjectMayLieInSharedMemory(t *testing.T) {
	r := newRig(t)
	r.dir = usersSharedMemory(t)
	must(t, os.Mkdir(r.dir, 0o755))
	r.works("mkdir a; echo made >a/file")
	equal(t, r.host("cat a/file"), "made\n")
}

func TestTheUsersSystemVObjectsAreClosed(t *testing.T) {
	r := newRig(t)
	r.needs("ipcmk", "perl")
	r.works("true")
	for option, size := range map[string]string{"-m": "-M 8", "-s": "-S 1", "-q": "-Q"} {
		id := strings.TrimSpace(r.host("ipcmk " + size + " | grep -o '[0-9]*$'"))
		if option == "-m" {
			r.host(`perl -e 'shmwrite(` + id + `, "hush", 0, 4) or die'`)
			r.hides(`perl -e 'shmread(` + id + `, $text, 0, 4); print $text'`)
		}
		r.fails("ipcrm " + option + " " + id)
		r.host("ipcrm " + option + " " + id) // it is still there
	}
}

func TestCommandsShareTheSystemVObjectsThatTheyMake(t *testing.T) {
	r := newRig(t)
	r.needs("perl")
	const start = `perl -MIPC::SysV=IPC_CREAT,IPC_RMID -e '$key = ` // its value follows
	key := fmt.Sprint(1_000_000+os.Getpid(), "; ")
	r.works(start + key + `shmwrite(shmget($key, 8, IPC_CREAT|0600), "one", 0, 3) or die;
		semop(semget($key, 1, IPC_CREAT|0600), pack("s!3", 0, 1, 0)) or die;
		msgsnd(msgget($key, IPC_CREAT|0600), pack("l! a*", 1, "two"), 0) or die'`)
	equal(t, r.works(start+key+`($m, $s, $q) = (shmget($key, 0, 0), semget($key, 0, 0), msgget($key, 0));
		shmread($m, $text, 0, 3) and semop($s, pack("s!3", 0, -1, 0)) and msgrcv($q, $message, 16, 0, 0) or die;
		print $text, unpack("x[l!] a*", $message);
		shmctl($m, IPC_RMID, 0) and semctl($s, 0, IPC_RMID, 0) and msgctl($q, IPC_RMID, 0) or die'`), "onetwo")
}

// A limit of no processor time would end a process as surely as a signal does.
func TestOnlyTheCommandsOwnLimitsCanBeLowered(t *testing.T) {
	r := newRig(t)
	r.needs("prlimit")
	other := exec.Command("sleep", "600")
	must(t, other.Start())
	defer func() {
		_ = other.Process.Kill()
		_ = other.Wait()
	}()
	r.fails(fmt.Sprint("prlimit --nofile=9 --pid ", other.Process.Pid))
	equal(t, r.works("prlimit --nofile=99 --pid $$; ulimit -n; ulimit -n 50; ulimit -n"), "99\n50\n")
}
