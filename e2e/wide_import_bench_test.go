//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkWideTranscript imports one conversation of some steps, at 3 to 7 kB a step.
func BenchmarkWideTranscript(b *testing.B) {
	wide(b, []int{20, 1000, 10_000}, func(b *box, steps int) { b.fillTranscripts(1, steps) }, transcriptJobs()...)
}

// BenchmarkWideTranscripts imports many conversations of five steps.
func BenchmarkWideTranscripts(b *testing.B) {
	wide(b, []int{20, 2000}, func(b *box, count int) { b.fillTranscripts(count, 5) }, transcriptJobs()...)
}

func transcriptJobs() (jobs []job) {
	for _, agent := range []string{"claude", "codex"} {
		jobs = append(jobs, job{name: agent, front: func(r *rig, _ ...string) {
			files, err := filepath.Glob(r.path(agent + "/*.jsonl"))
			check(r.t, err)
			r.plain(append([]string{"sessions", "import"}, files...)...)
		}})
	}
	return jobs
}

// BenchmarkWideOtherHome imports a home with some notes, and a skill for every hundred. "again" finds nothing new.
func BenchmarkWideOtherHome(b *testing.B) {
	var jobs []job
	for _, agent := range []string{"openclaw", "hermes"} {
		first := commandJob(agent, "import", agent)
		first.reset = func(r *rig) { r.sh("rm -rf ~/.chela/memory ~/.chela/skills ~/.chela/SOUL.md") }
		jobs = append(jobs, first, commandJob(agent+"-again", "import", agent))
	}
	wide(b, []int{100, 10_000, 100_000}, (*box).fillOtherHomes, jobs...)
}

// fillTranscripts writes the same conversations as Claude Code and as Codex do. A turn has ten steps, each a read of 3 kB.
func (b *box) fillTranscripts(count, steps int) {
	output := strconv.Quote(numbered(60, "%d\tif err := process(w, \"name\"); err != nil {\n"))
	const stamp = `"timestamp":"2026-03-01T10:00:00.000Z"`
	for i := range count {
		var claude, codex strings.Builder
		lines := 0
		message := func(role, block, more string) {
			lines++
			fmt.Fprintf(&claude, `{"parentUuid":"%036d","isSidechain":false,"cwd":"/project","type":%q,"message":{"role":%[2]q,"content":[%s]},"uuid":"%036d",%s}`+"\n",
				lines-1, role, block, lines, stamp+more)
		}
		item := func(fields string) {
			fmt.Fprintf(&codex, `{%s,"type":"response_item","payload":{%s}}`+"\n", stamp, fields)
		}
		say := func(role, text string) {
			block := object("type", "text", "text", text)
			message(role, block, "")
			item(fmt.Sprintf(`"type":"message","role":%q,"content":[%s]`, role, block))
		}
		for step := range steps {
			if step%10 == 0 {
				say("user", fmt.Sprintf("Why does the service topic%dx restart after job %d?", i, step))
			}
			say("assistant", "I will read the next file.")
			arguments := object("command", "cat main.go")
			message("assistant", fmt.Sprintf(`{"type":"tool_use","id":"c%d","name":"Bash","input":%s}`, step, arguments), "")
			message("user", fmt.Sprintf(`{"type":"tool_result","tool_use_id":"c%d","content":%s}`, step, output), `,"toolUseResult":{"stdout":`+output+"}")
			item(fmt.Sprintf(`"type":"function_call","name":"shell","call_id":"c%d","arguments":%q`, step, arguments))
			item(fmt.Sprintf(`"type":"function_call_output","call_id":"c%d","output":%s`, step, output))
		}
		b.write(fmt.Sprintf("claude/%d.jsonl", i), claude.String())
		b.write(fmt.Sprintf("codex/%d.jsonl", i), codex.String())
	}
}

// fillOtherHomes gives Hermes its notes in one file, and OpenClaw fifty for each day.
func (b *box) fillOtherHomes(notes int) {
	const note = "The service topic%dx restarts after the nightly job, because the queue is drained before its lock is taken. Ada wants to be told (by mail) when it takes over a minute."
	b.write("~/.hermes/memories/MEMORY.md", numbered(notes, note+"\n§\n"))
	for day := range notes / 50 {
		date := time.Now().AddDate(0, 0, -day).Format(time.DateOnly)
		b.write("~/.openclaw/workspace/memory/"+date+".md", numbered(50, "- **"+date+":** "+note+"\n"))
	}
	b.fillSkills(notes / 100)
	for _, home := range []string{"~/.hermes", "~/.openclaw/workspace"} {
		b.write(home+"/SOUL.md", "Be dry.")
		check(b.t, os.CopyFS(b.path(home+"/skills"), os.DirFS(b.path("~/.chela/skills"))))
	}
}
