//go:build linux

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

// These are the benchmarks of wide_bench_test.go for work that is left alone.
// A job that needs the daemon finds it up, as a user would.

func editCalls() []llmtest.Reply {
	return append(readCalls(1), llmtest.Call("edit_file", object("path", "a.txt", "old_string", "old", "new_string", "new")))
}

func backgroundJob(calls []llmtest.Reply, args ...string) job {
	return job{name: "background", calls: calls, daemon: true, front: func(r *rig, _ ...string) {
		id := r.ok(append(args, "-p", "go", "--background")...)
		r.plain("wait", strings.TrimSpace(id))
	}}
}

func pageJob(screen string) job {
	return job{name: "page-" + screen, daemon: true, front: func(r *rig, _ ...string) { r.visitor().get("/page/"+screen, http.StatusOK) }}
}

func BenchmarkWideAloneInRepository(b *testing.B) {
	wide(b, []int{100, 10_000, 100_000}, (*box).fillRepository,
		backgroundJob(editCalls()),
		job{name: "goal", calls: editCalls(), args: []string{"--until", "grep -q new a.txt"}},
		job{name: "worktree", calls: readCalls(1), args: []string{"--worktree"}},
		job{name: "page-task", calls: editCalls(), daemon: true, front: func(r *rig, _ ...string) {
			v := r.visitor()
			v.watch(v.startTask("text", "go"), "", lastWord)
		}},
		commandJob("recover", "recover"))
}

func BenchmarkWideAloneWithHistory(b *testing.B) {
	wide(b, []int{10, 10_000}, (*box).fillHistory,
		backgroundJob(readCalls(1)),
		job{name: "schedule", calls: readCalls(1), daemon: true, front: func(r *rig, _ ...string) {
			r.plain("schedule", "add", "digest", "--every", "1d", "-p", "go")
			r.plain("schedule", "run", "digest")
			r.plain("schedule", "remove", "digest")
		}},
		commandJob("tasks", "tasks"), commandJob("approvals", "approvals"), commandJob("notes", "memory"),
		pageJob("home"), pageJob("list"), pageJob("projects"), pageJob("cost"), pageJob("notes"))
}

func BenchmarkWideAloneInConversation(b *testing.B) {
	wide(b, []int{20, 2000}, func(b *box, steps int) { b.fillConversations(1, steps, 3000) },
		backgroundJob(nil, "-c"),
		job{name: "page", daemon: true, front: func(r *rig, _ ...string) {
			id, err := r.sessions().Newest(r.dir)
			check(r.t, err)
			r.visitor().watch(id, "", "around the queue")
		}},
		commandJob("context", "-c", "-p", "/context"))
}

// visitor is a browser that is paired on first use.
func (r *rig) visitor() *visitor {
	if r.paired == nil {
		r.paired = r.pairedVisitor()
	}
	return r.paired
}
