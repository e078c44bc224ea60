package shell

import (
	"fmt"
	"slices"
	"strings"

	"chela/internal/safety/sandbox"
	"chela/internal/tool"
)

// reportJob is a job's new output, and how it stands.
func (s *Shell) reportJob(j *job, notes ...string) tool.Result {
	switch {
	case j.stopped.Load():
		return unfinished(s.result(j, false, append(notes, "Job "+j.id+" was stopped.")...))
	case j.running():
		return unfinished(advise(s.result(j, false, append(notes, "Job "+j.id+" is running.")...), j.advice()))
	}
	j.endTold.Store(true)
	ending, failed := j.ending()
	return s.result(j, failed, append(notes, "Job "+j.id+" "+ending+".")...)
}

func unfinished(result tool.Result) tool.Result {
	result.Unfinished = true
	return result
}

// advise adds a line for the model alone, unless the result has it already.
func advise(result tool.Result, advice string) tool.Result {
	if !strings.Contains(result.Advice, advice) {
		result.Advice = strings.TrimSpace(result.Advice + "\n" + advice)
	}
	return result
}

// advice says, once, how to go on with a job that runs.
func (j *job) advice() string {
	switch {
	case j.advised.Swap(true):
		return ""
	case j.terminal != nil:
		return fmt.Sprintf(`Type into it with the job tool: {"id":%q,"action":"input","text":"…"}.`, j.id)
	}
	return fmt.Sprintf(`If you need its result, wait for it with the job tool before you answer: {"id":%q,"action":"output","wait_seconds":600}, or wait_for a regex. "stop" ends it.`, j.id)
}

// result is a command's new output, and under it what the command ran into.
func (s *Shell) result(j *job, failed bool, notes ...string) tool.Result {
	text, truncated := j.output.take()
	var movedTo []string
	if j.endDir != "" && j.endDir != j.dir {
		movedTo = append(movedTo, j.endDir)
	}
	obstacles := slices.Concat(j.process.Explain(j.command, text, failed, movedTo...), s.standInNotes(j, text, failed))
	if j.terminal == nil && wantedInput(j.command, text, failed) {
		obstacles = append(obstacles, sandbox.Note{Fact: "It asked for input and got none, so do not trust its outcome.", Advice: "Run it with tty: true to answer."})
	}
	result := tool.Result{IsError: failed, Truncated: truncated}
	for _, obstacle := range obstacles {
		notes = append(notes, obstacle.Fact)
		result = advise(result, obstacle.Advice)
	}
	if text == "" && len(notes) == 0 {
		text = "(no output)"
	}
	for _, note := range notes {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += "[" + note + "]"
	}
	result.Text = text
	return result
}

// wantedInput recognises a debugger or a prompt that found its input empty. Some then report success.
func wantedInput(command, output string, failed bool) bool {
	if strings.ContainsAny(command, "<") || strings.Contains(command, "echo") || strings.Contains(command, "printf") {
		return false // it was fed
	}
	for _, prompt := range []string{"\n(Pdb) ", "\nipdb> ", "\n(gdb) ", "\n(lldb) ", "\n(byebug) "} {
		if strings.Contains(output, prompt) {
			return true
		}
	}
	return failed && slices.ContainsFunc([]string{"EOF when reading a line", "is not a TTY", "is not a tty", "is not a terminal", "/dev/tty: No such device"},
		func(phrase string) bool { return strings.Contains(output, phrase) })
}
