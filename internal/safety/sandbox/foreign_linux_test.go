package sandbox

import (
	"crypto/rand"
	"io"
	"os"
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
