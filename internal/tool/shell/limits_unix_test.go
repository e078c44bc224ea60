//go:build unix

package shell

import (
	"strings"
	"testing"
	"time"

	"chela/internal/protocol"
)

func TestACommandsSizeAndTimeHaveLimits(t *testing.T) {
	r := newRig(t, protocol.FullAccess)
	r.match(r.run(":"+strings.Repeat(" ", 4<<20)), true, "refused.*4 MiB")
	r.match(r.run("true", `"timeout_seconds":86400`), false, "no output")
	r.match(r.run("true", `"timeout_seconds":86401`), true, "refused.*timeout_seconds")
	if r.patience != 120*time.Second {
		t.Errorf("a command becomes a job after %v, want 120 seconds", r.patience)
	}
}

func TestEachWayToSetAVariableLasts(t *testing.T) {
	r := newRig(t, protocol.WorkspaceWrite)
	for _, command := range []string{"printf -v V 1", ": ${V:=1}", "((V += 1))", "read V <<<1"} {
		r.run(command)
		r.match(r.run(`echo "$V"; unset V`), false, "^1\n$")
	}
}

func TestWhatDoesNotCarryOver(t *testing.T) {
	r := newRig(t, protocol.WorkspaceWrite)
	r.run(`shopt -s expand_aliases; alias ls=false; trap 'echo trapped' USR1; IFS=x`)
	r.run(`export BY_JOB=1; echo set`, `"background":true,"wait_for":"set"`)
	r.match(r.run(`alias; trap -p USR1; v=axb; echo $v "$BY_JOB"`), false, "^axb \n$")

	r.run("mkdir sub; cd sub; MINE=1")
	r.tools = r.NewSession().Tools() // as a sub-agent has
	r.match(r.run(`echo "$PWD:$MINE"`), false, "/project:\n$")

	r.match(r.run(`for i in {1..9}; do printf -v V$i '%60000s' x; done`), false, "512 KiB")
}

func TestAtSixtyFourJobsNoMoreStart(t *testing.T) {
	r := newRig(t, protocol.WorkspaceWrite)
	for range 64 {
		r.match(r.run("echo up; exec sleep 600", `"wait_for":"up"`), false, "is running")
	}
	for _, option := range []string{`"background":true`, `"tty":true`} {
		plan, err := r.tools[0].Prepare(r.ctx, []byte(`{"command":"true",`+option+`}`))
		r.must(err)
		if _, err := plan.Run(r.ctx, r.rt); err == nil || !strings.Contains(err.Error(), "64 jobs") {
			t.Errorf("with %s: got %v, want the limit", option, err)
		}
	}
	r.patience = 50 * time.Millisecond
	r.match(r.run("sleep 600"), true, "Stopped after")
}

func TestAJobThatIsStoppedMayCleanUpFirst(t *testing.T) {
	both(t, func(r *rig) {
		r.run(`trap 'echo >cleaned' TERM; echo up; while :; do sleep .01; done`, `"wait_for":"up"`)
		r.match(r.job("1", "stop"), false, "was stopped")
		r.match(r.run("ls"), false, "^cleaned\n$")
		if j, _ := r.jobs.find("1"); !wait(r.ctx, j.process.Gone(), time.Minute) {
			r.Errorf("it lives on")
		}
	})
}

func TestWhatCanBeTyped(t *testing.T) {
	line := strings.Repeat("x", 1000)
	for text, want := range map[string]string{"^D": "\x04", "\x1b": "\x1b", "\x1b[A": "\x1b[A", line: line + "\n", line + "x": ""} {
		if got, _ := keysFor(text); got != want {
			t.Errorf("%.20q is typed as %.20q, want %.20q", text, got, want)
		}
	}
}
