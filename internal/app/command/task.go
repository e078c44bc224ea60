package command

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/app/engine"
	"chela/internal/app/task"
	"chela/internal/format/styled"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/store/cost"
	"chela/internal/store/session"
)

// shownEnded is how many ended tasks the table shows without --all.
const shownEnded = 20

func taskCommands() []engine.Command {
	return []engine.Command{
		{Name: "tasks", Help: "List the work that runs, waits or has ended", Data: true, Run: listTasks,
			Flags: []engine.Flag{{Name: "all", Help: "show every ended task, and the ended runs of schedules"}}},
		{Name: "stop", Args: "ID", Help: "Interrupt a task", InDaemon: true, Run: stopTask},
		{Name: "approvals", Help: "List all that waits for your approval", Data: true, Run: listApprovals},
		{Name: "approve", Args: "ID [ANSWER]", Style: engine.Phrase, Help: "Allow what waits, or answer its question", InDaemon: true, StartsDaemon: true, Run: approve,
			Flags: []engine.Flag{{Name: "for", Kind: engine.Text, Default: string(protocol.Once), Help: "`HOW` long it holds: once, conversation or always"}}},
		{Name: "deny", Args: "ID [REASON]", Style: engine.Phrase, Help: "Refuse what waits; the model reads your reason", InDaemon: true, StartsDaemon: true, Run: deny},
		{Name: engine.UnwatchCommand, Args: "ID", Help: "Make a task of a run that has lost its terminal", Hidden: true, Only: engine.Shell, InDaemon: true, Run: unwatch},
		{Name: "detach", Help: "Quit, and let the work go on in the daemon", Only: engine.Slash, Run: always(protocol.Reply{Quit: true, Detach: true})},
		{Name: "goal", Args: "[COMMAND|off]", Help: "Work until a command passes", Only: engine.Slash, Style: engine.AsTyped, Run: typed(setGoal)},
	}
}

func listTasks(_ context.Context, call *engine.Call) (protocol.Reply, error) {
	places, err := call.Places()
	if err != nil {
		return protocol.Reply{}, err
	}
	tasks := task.List(places.Home)
	if len(tasks) == 0 {
		return withList("There are no tasks. `chela -p PROMPT --background` starts one.", tasks)
	}
	var live, ended [][]string
	for _, t := range tasks {
		if t.IsOver() && t.Schedule != "" && !call.On("all") {
			continue // a frequent schedule would push out all else
		}
		row := []string{t.SessionID, string(t.Status), t.Updated.UTC().Format(time.RFC3339), costText(t.CostUSD), t.Title}
		if t.IsOver() {
			ended = append(ended, row)
		} else {
			live = append(live, row)
		}
	}
	if !call.On("all") {
		ended = ended[:min(len(ended), shownEnded)]
	}
	footer := ""
	if hidden := len(tasks) - len(live) - len(ended); hidden > 0 {
		footer = fmt.Sprintf("\n%d more have ended; --all shows them.", hidden)
	}
	head := [][]string{{"ID", "STATUS", "UPDATED", "COST", "TASK"}}
	return withList(Table(slices.Concat(head, live, ended))+footer, tasks)
}

func costText(usd *float64) string {
	if usd == nil {
		return "unknown"
	}
	return cost.Dollars(*usd)
}

func stopTask(ctx context.Context, call *engine.Call) (protocol.Reply, error) {
	id, wasWorking, err := call.Engine.Stop(ctx, call.Caller, call.Arg(0))
	if !wasWorking {
		return told(err, "%s had already ended.", id)
	}
	return told(err, "Stopped %s.", id)
}

func unwatch(_ context.Context, call *engine.Call) (protocol.Reply, error) {
	return protocol.Reply{}, call.Engine.Unwatch(call.Arg(0))
}

func listApprovals(_ context.Context, call *engine.Call) (protocol.Reply, error) {
	places, err := call.Places()
	if err != nil {
		return protocol.Reply{}, err
	}
	approvals := task.Approvals(places.Home)
	if len(approvals) == 0 {
		return withList("Nothing waits for you.", approvals)
	}
	var blocks []string
	for _, q := range approvals {
		blocks = append(blocks, describeApproval(call, q))
	}
	blocks = append(blocks, fmt.Sprintf("Answer with `%s ID` or `%s ID [REASON]`.", call.Spell("approve"), call.Spell("deny")))
	return withList(strings.Join(blocks, "\n\n"), approvals)
}

// describeApproval leaves nothing out of what would run, and shows what a terminal would hide.
func describeApproval(call *engine.Call, q task.Approval) string {
	lines := []string{
		fmt.Sprintf("%s  %q in %s", q.ID, words.Shorten(q.Task, 40), q.Workspace),
		strings.TrimSpace(q.Tool + ": " + styled.Reveal(q.Title)),
		strings.TrimRight(styled.Reveal(q.Diff), "\n"),
		strings.TrimSpace(styled.Reveal(q.Plan)),
		q.Reason,
	}
	if len(q.Options) > 0 {
		lines = append(lines, "Choices: "+strings.Join(q.Options, " | "))
	}
	if q.Kind == protocol.Question {
		lines = append(lines, howToAnswer(call, q.ID))
	}
	if q.Rule != "" {
		lines = append(lines, "--for conversation or always would allow "+q.Rule)
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ")
}

func howToAnswer(call *engine.Call, id string) string {
	return fmt.Sprintf("This is a question; `%s %s ANSWER` answers it.", call.Spell("approve"), id)
}

// checkAnswered keeps a bare yes from using up a question.
func checkAnswered(call *engine.Call) error {
	places, err := call.Places()
	if err != nil || len(call.Args) > 1 {
		return err
	}
	state, err := task.FindApproval(session.NewStore(places.Home), call.Arg(0))
	if err == nil && state.Waiting.Kind == protocol.Question {
		return invalid("%s", howToAnswer(call, state.Waiting.ID))
	}
	return err
}

func approve(ctx context.Context, call *engine.Call) (protocol.Reply, error) {
	choice := protocol.Choice(strings.ToLower(call.Value("for")))
	if choice != protocol.Once && choice != protocol.Conversation && choice != protocol.Always {
		return usage("--for is once, conversation or always, not %q", call.Value("for"))
	}
	if err := checkAnswered(call); err != nil {
		return protocol.Reply{}, err
	}
	answered, err := call.Engine.Answer(ctx, call.Caller, protocol.Answer{ID: call.Arg(0), Choice: choice, Text: call.Arg(1)})
	switch {
	case err != nil:
		return protocol.Reply{}, err
	case answered.AskedAgain != nil:
		text := fmt.Sprintf("It did not run, because it has changed since you were asked. It now waits as %s; `%s` shows it.", answered.AskedAgain.ID, call.Spell("approvals"))
		return protocol.Reply{Text: text, Failed: true}, nil
	case answered.Failure != "":
		return protocol.Reply{Text: "It can no longer run, and the model has been told: " + answered.Failure, Failed: true}, nil
	}
	return plain("Approved: %s\nTask %s goes on.", clipped(answered.Approval.Title), answered.SessionID)
}

func deny(ctx context.Context, call *engine.Call) (protocol.Reply, error) {
	answered, err := call.Engine.Answer(ctx, call.Caller, protocol.Answer{ID: call.Arg(0), Choice: protocol.Refuse, Text: call.Arg(1)})
	return told(err, "Refused: %s\nTask %s goes on without it.", clipped(answered.Approval.Title), answered.SessionID)
}

func setGoal(ctx context.Context, c *engine.Conversation, command string) (protocol.Reply, error) {
	goal := c.Goal()
	switch {
	case command == "" && goal == nil:
		return plain("There is no goal. /goal COMMAND works until that command passes.")
	case command == "":
		return plain("The goal is that `%s` passes. /goal off drops it.", goal.Command)
	case strings.EqualFold(command, "off"):
		return told(c.SetGoal(""), "There is no goal now.")
	}
	if err := c.SetGoal(command); err != nil {
		return protocol.Reply{}, err
	}
	return c.Start(ctx, "/goal "+command, protocol.TextPart("Make this command pass: "+command))
}
