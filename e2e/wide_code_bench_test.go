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

	"chela/internal/model/llmtest"
)

// A codeJob is a call that the model makes again and again, with words of its result.
type codeJob struct {
	name   string
	call   func(round int) llmtest.Reply
	wanted string
}

// BenchmarkWideCode has the model make a call once while gopls is down, and then warmCalls times.
// A call lasts until the model has its result, with the errors. cold-ms is the first call and warm-ms
// a later one; the cpu figures divide each between chela and gopls. Their caches on disk are warm.
func BenchmarkWideCode(b *testing.B) {
	query := func(action string) func(int) llmtest.Reply {
		return func(int) llmtest.Reply {
			return llmtest.Call("code", object("action", action, "path", "pkg0/file0.go", "symbol", "Handler0"))
		}
	}
	edit := func(before, after string) func(int) llmtest.Reply {
		return func(round int) llmtest.Reply {
			texts := []string{before, after}
			return llmtest.Call("edit_file", object("path", "pkg0/file0.go", "old_string", texts[round%2], "new_string", texts[1-round%2]))
		}
	}
	for _, files := range []int{40, 5000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			r := newRig(b, newBox(b).root, llmtest.Chat)
			r.withServer("gopls")
			r.write("~/.chela/config.yaml", "memory: {summarize_on_exit: false}")
			r.fillModule(files)
			codeJob{call: query("references"), wanted: "pkg1/"}.run(r, 0) // fills the caches
			for _, j := range []codeJob{
				{"hover", query("hover"), "func Handler0"},
				{"references", query("references"), "pkg1/"},
				{"edit", edit("Handler0(w int)", "Handler0(w int, more int)"), "ew errors"},
			} {
				b.Run(j.name, func(b *testing.B) { j.measure(b, r) })
			}
		})
	}
}

// warmCalls is odd, so that the last edit takes back the first.
const warmCalls = 5

// A reading is the clocks at one moment.
type reading struct {
	at            time.Time
	chela, server time.Duration
}

func (j codeJob) measure(b *testing.B, r *rig) {
	totals := map[string]time.Duration{}
	add := func(name string, from, to reading, calls time.Duration) {
		totals[name+"-ms"] += to.at.Sub(from.at) / calls
		totals[name+"-chela-cpu-ms"] += (to.chela - from.chela) / calls
		totals[name+"-gopls-cpu-ms"] += (to.server - from.server) / calls
	}
	for b.Loop() {
		readings := j.run(r, warmCalls)
		add("cold", readings[0], readings[1], 1)
		add("warm", readings[1], readings[1+warmCalls], warmCalls)
	}
	for unit, total := range totals {
		reportMean(b, total, unit)
	}
}

// run returns a reading from before the first call, and one from after each.
func (j codeJob) run(r *rig, repeats int) (readings []reading) {
	seen := 0
	r.script = func(request llmtest.Request) llmtest.Reply {
		body := string(request.Body)
		if len(readings) > 0 && strings.Count(body, j.wanted) == seen {
			// The report is late. Any query ends when the server is free again.
			return llmtest.Call("code", object("action", "symbols", "path", "pkg0/file0.go"))
		}
		seen = strings.Count(body, j.wanted)
		readings = append(readings, reading{request.Arrived, timeOnCPU(r.t, r.engine), childrenOnCPU(r.t, r.engine)})
		if round := len(readings) - 1; round <= repeats {
			return j.call(round)
		}
		return llmtest.Say(lastWord)
	}
	r.oneShot()
	return readings
}

// childrenOnCPU adds up all that descends from a process, also what has ended. It counts in steps of 10 ms.
func childrenOnCPU(t testing.TB, pid int) (total time.Duration) {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	check(t, err)
	for _, list := range lists {
		children, _ := os.ReadFile(list) // a thread or a process may end meanwhile
		for child := range strings.FieldsSeq(string(children)) {
			stat, _ := os.ReadFile("/proc/" + child + "/stat")
			fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
			for _, field := range fields[min(11, len(fields)):min(15, len(fields))] {
				ticks, _ := strconv.Atoi(field)
				total += time.Duration(ticks) * 10 * time.Millisecond
			}
			id, _ := strconv.Atoi(child)
			total += childrenOnCPU(t, id)
		}
	}
	return total
}

// fillModule writes a Go module with twenty files a package. The packages form a binary tree, in which each calls its parent.
func (b *box) fillModule(files int) {
	b.write("go.mod", "module shop\n\ngo 1.24\n")
	for i := range files {
		pkg := i / 20
		imports, result := "", "w"
		if pkg > 0 {
			parent := (pkg - 1) / 2
			imports = fmt.Sprintf("import \"shop/pkg%d\"\n\n", parent)
			result = fmt.Sprintf("pkg%d.Handler%d(w)", parent, parent*20+i%20)
		}
		helpers := numbered(20, fmt.Sprintf("\nfunc step%d_%%d(w int) int {\n\tif w > 9 {\n\t\treturn w / 2\n\t}\n\treturn w + 1\n}\n", i))
		b.write(fmt.Sprintf("pkg%d/file%d.go", pkg, i), fmt.Sprintf("package pkg%d\n\n%sfunc Handler%d(w int) int { return %s }\n%s", pkg, imports, i, result, helpers))
	}
}
