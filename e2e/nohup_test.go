//go:build linux || darwin

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"chela/internal/model/llmtest"
)

func TestACommandUnderNohupOutlivesAHangUp(t *testing.T) {
	b := newTaskBox(t, shellCall("touch made"), llmtest.Say("all done"))
	id := b.background("--mode", "ask")
	b.write("~/said", "")
	process, wait := b.start(b.program("sh", "-c", `exec nohup "$0" wait "$1" 2>~/said`, binary(t), id))
	eventually(t, "it waits", func() bool { return strings.Contains(b.read("~/said"), "chela approve") })
	check(t, process.Signal(syscall.SIGHUP))
	b.ok("approve", strings.Fields(b.ok("approvals"))[0])
	contains(t, wait().exits(0).stdout, "all done")
}
