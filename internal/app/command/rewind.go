package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"chela/internal/agent"
	"chela/internal/app/engine"
	"chela/internal/protocol"
	"chela/internal/store/checkpoint"
	"chela/internal/store/session"
	"chela/internal/store/session/transfer"
	"chela/internal/system/workspace"
)

func turnCommands() []engine.Command {
	return slashOnly([]engine.Command{
		{Name: "rewind", Args: "[TURN [both|files|conversation]]", Help: "Go back to before a turn", Idle: true, Run: typed(rewind)},
		{Name: "retry", Help: "Take back the last turn and ask again", Idle: true, Run: typed(retry)},
		{Name: "diff", Args: "[TURN|last]", Help: "Show what this conversation, or one turn, changed", Run: typed(diff)},
		{Name: "export", Args: "[FILE|FORMAT]", Help: "Save this conversation as Markdown, HTML or JSONL", Run: typed(export)},
	})
}

// Undo takes a step back in the files and, if there is a log, in the conversation.
func Undo(ctx context.Context, store *checkpoint.Store, log *session.Log, step checkpoint.Step) (*checkpoint.Report, error) {
	return store.Undo(ctx, step, func(report *checkpoint.Report) error { return follow(log, report) })
}

// follow brings a conversation in line with an undo or a redo. Where only the files
// moved, the model must hear that they are not as it left them.
func follow(log *session.Log, report *checkpoint.Report) error {
	names := slices.Concat(report.Restored, report.Removed)
	switch {
	case log == nil:
	case report.Step.Conversation:
		return log.Append(protocol.Event{Type: protocol.EventRewind, Rewind: &protocol.Rewind{Turns: report.Step.Turns, Restore: report.Redone}})
	case len(names) > 0 && len(log.State().Shown) > 0:
		return log.Append(protocol.MessageEvent(protocol.Note(protocol.FromChela, "The user returned these files to another version: "+agent.Clip(strings.Join(names, ", "), 2000))))
	}
	return nil
}

// Redo puts back a conversation's last Undo.
func Redo(ctx context.Context, store *checkpoint.Store, log *session.Log, id string) (*checkpoint.Report, error) {
	return store.Redo(ctx, id, func(report *checkpoint.Report) error { return follow(log, report) })
}

// UndoWithGit runs undo. With git set it first looks for an offer of the last
// undo to take up instead, and else takes up the new one.
func UndoWithGit(ctx context.Context, store *checkpoint.Store, id string, git bool, undo func() (*checkpoint.Report, error)) (*checkpoint.Report, error) {
	if git {
		if report, err := store.UndoGit(ctx, id); !errors.Is(err, checkpoint.ErrNothingUndone) {
			return report, err
		}
	}
	report, err := undo()
	if err != nil || !git || report.Git == nil {
		return report, err
	}
	more, err := store.UndoGit(ctx, id)
	if err != nil {
		return nil, err
	}
	report.Restored = append(report.Restored, more.Restored...)
	report.Kept = append(report.Kept, more.Kept...)
	report.Problems = append(report.Problems, more.Problems...)
	report.Unfinished = more.Unfinished
	report.Git = nil
	return report, nil
}

// reported words the outcome of an undo or a redo. Having nothing to do is no error.
func reported(report *checkpoint.Report, err error) (protocol.Reply, error) {
	if errors.Is(err, checkpoint.ErrNoUndo) || errors.Is(err, checkpoint.ErrNoRedo) || errors.Is(err, checkpoint.ErrNoGit) {
		return plain("T%s.", err.Error()[1:])
	} else if err != nil {
		return protocol.Reply{}, err
	}
	return worded(report, true)
}

// undoHere takes back the newest turn of the conversation that the command was given in.
func undoHere(ctx context.Context, c *engine.Conversation, git bool) (protocol.Reply, error) {
	state := c.Log.State()
	draft := ""
	reply, err := reported(UndoWithGit(ctx, c.Checkpoints, c.ID, git, func() (*checkpoint.Report, error) {
		step, err := c.Checkpoints.Newest(ctx, c.ID)
		_, resumes := c.Checkpoints.Unfinished(c.ID)
		usersOwnCall := err == nil && !step.Conversation
		switch {
		case resumes, usersOwnCall:
		case len(state.Shown) > 0: // the log knows also the turns of a fork or an import
			last := state.Shown[len(state.Shown)-1:]
			step = stepFrom(c, last)
			draft = last[0].Typed
		case err != nil:
			return nil, err
		}
		return takeBack(ctx, c, step)
	}))
	tookTurnBack := len(c.Log.State().Shown) < len(state.Shown)
	if c.Request.Interactive && tookTurnBack {
		reply.Draft = draft
	}
	if tree := c.Worktree(); tree != nil && err == nil && tookTurnBack {
		reply.Text += "\nThat was in the worktree. What you have applied stays in " + tree.Origin + " until the next apply."
	}
	return reply, err
}

// takeBack is Undo in an open conversation. That may have been resumed in another
// folder, from where the files of its earlier turns are out of reach.
func takeBack(ctx context.Context, c *engine.Conversation, step checkpoint.Step) (*checkpoint.Report, error) {
	if turn, found := changedElsewhere(c, step.Turns); found && step.Files && len(step.Turns) > 0 {
		return nil, protocol.Errorf(protocol.Invalid, "nothing was undone: turn %d changed files in %s. %s. `/rewind %d conversation` takes back only the conversation",
			turn.Number, turn.Workspace, wayBack(c.ID, turn.Workspace), slices.Min(step.Turns))
	}
	return Undo(ctx, c.Checkpoints, c.Log, step)
}

// changedElsewhere finds the newest of some turns, or with nil of all, whose changes stand in another folder.
func changedElsewhere(c *engine.Conversation, turns []int) (newest session.Turn, found bool) {
	changedIn := map[string]map[int]bool{}
	for _, turn := range slices.Backward(c.Log.State().Shown) {
		if turn.Workspace == c.Project.Places.Workspace || turns != nil && !slices.Contains(turns, turn.Number) {
			continue
		}
		if changedIn[turn.Workspace] == nil {
			changedIn[turn.Workspace] = checkpoint.StandingTurns(c.Project.Places.Home, turn.Workspace, c.ID)
		}
		if changedIn[turn.Workspace][turn.Number] {
			return turn, true
		}
	}
	return newest, false
}

// wayBack says how to undo a turn that ran in another folder. Checkpoints go by the folder's path.
func wayBack(id, dir string) string {
	if workspace.IsFolder(dir) {
		return "Take it back from there, with chela -r " + id
	}
	return "That folder is gone. If it was moved, move it back to that path, and take the turn back there"
}

func stepFrom(c *engine.Conversation, turns []session.Turn) checkpoint.Step {
	step := checkpoint.Step{Session: c.ID, Files: true, Conversation: true}
	for _, t := range turns {
		step.Turns = append(step.Turns, t.Number)
	}
	return step
}

func rewind(ctx context.Context, c *engine.Conversation, args string) (protocol.Reply, error) {
	shown := c.Log.State().Shown
	if len(shown) == 0 {
		return plain("There is no turn to go back to.")
	}
	if args == "" {
		return pickTurn(ctx, c, shown)
	}
	word, what, _ := strings.Cut(strings.ToLower(args), " ")
	at := slices.IndexFunc(shown, func(t session.Turn) bool { return strconv.Itoa(t.Number) == word })
	if at < 0 {
		return usage("this conversation has no turn %q; /rewind alone lists them", word)
	}
	step := stepFrom(c, shown[at:])
	switch strings.TrimSpace(what) {
	case "":
		command := "/rewind " + word
		return protocol.Reply{Text: fmt.Sprintf("Go back to before %q in:", brief(shown[at].Typed)), Pick: []protocol.Option{
			{Label: "Files and conversation", Value: command + " both"},
			{Label: "Files only", Value: command + " files"},
			{Label: "Conversation only", Value: command + " conversation"},
		}}, nil
	case "both":
	case "files":
		step.Conversation = false
	case "conversation", "chat":
		step.Files = false
	default:
		return usage("rewind both, files or conversation, not %q", what)
	}
	reply, err := reported(takeBack(ctx, c, step))
	if step.Conversation && c.Request.Interactive {
		reply.Draft = shown[at].Typed
	}
	return reply, err
}

func pickTurn(ctx context.Context, c *engine.Conversation, shown []session.Turn) (protocol.Reply, error) {
	past, err := c.Checkpoints.Turns(ctx, c.ID)
	files := map[int]int{}
	for _, t := range past {
		files[t.Turn] += t.Files
	}
	reply := protocol.Reply{Text: "Go back to before which turn?"}
	for _, t := range slices.Backward(shown[max(0, len(shown)-maxPicks):]) {
		reply.Pick = append(reply.Pick, protocol.Option{
			Label: brief(t.Typed), Value: fmt.Sprint("/rewind ", t.Number),
			Detail: fmt.Sprintf("turn %d · %s · %s changed", t.Number, t.Time.Local().Format("Jan 2 15:04"), count(files[t.Number], "file")),
		})
	}
	return reply, err
}

func retry(ctx context.Context, c *engine.Conversation, _ string) (protocol.Reply, error) {
	state := c.Log.State()
	if len(state.Shown) == 0 {
		return plain("There is no turn to try again.")
	}
	last := state.Shown[len(state.Shown)-1:]
	// All that the user said in it goes again, with its files and images. The log has what a summary replaced.
	var said []protocol.User
	for e, err := range c.Sessions.Events(c.ID, 0) {
		if err != nil {
			return protocol.Reply{}, err
		}
		if e.Turn == last[0].Number && e.User != nil && (e.User.Typed != "" || said == nil) {
			said = append(said, *e.User)
		}
	}
	if said == nil {
		return plain("The last turn's prompt cannot be read from the log.")
	}
	report, err := takeBack(ctx, c, stepFrom(c, last))
	reply, err := reported(report, err)
	if err == nil && report.Unfinished {
		return reply, nil
	}
	if err == nil && (report.Failed() || len(report.Guessed)+len(report.Lasting) > 0) {
		c.Notify(reply.Text) // a one-shot run prints the new answer in place of the reply
		reply.Text = ""
	}
	if err == nil {
		err = c.Say(ctx, said...)
	}
	reply.Started = err == nil
	reply.Failed = false // the report names what stayed, and the new turn decides the status
	return reply, err
}

func diff(ctx context.Context, c *engine.Conversation, arg string) (protocol.Reply, error) {
	state, subject := c.Log.State(), "This conversation"
	var turns []int
	if arg != "" {
		turn, _ := strconv.Atoi(arg)
		if arg == "last" {
			turn = state.Turn()
		}
		if turn < 1 || turn > state.LastTurn {
			return usage("this conversation has no turn %q", arg)
		}
		turns, subject = []int{turn}, fmt.Sprint("Turn ", turn)
	}
	c.LearnSecrets(ctx)
	text, err := c.Checkpoints.Diff(ctx, c.ID, turns...)
	elsewhere, isPartial := changedElsewhere(c, turns)
	switch {
	case isPartial:
		text = fmt.Sprintf("Turn %d changed files in %s. Only the changes in this folder are shown.\n%s", elsewhere.Number, elsewhere.Workspace, text)
	case err == nil && text == "":
		return plain("%s has changed no file.", subject)
	}
	return protocol.Reply{Text: text, Format: protocol.Diff}, err
}

func export(_ context.Context, c *engine.Conversation, name string) (protocol.Reply, error) {
	if len(c.Log.State().Shown) == 0 {
		return plain("There is nothing to export yet.")
	}
	name = strings.Trim(name, `"'`)
	format, err := transfer.ParseFormat(name)
	if err != nil {
		format = transfer.FormatOf(name, transfer.Markdown)
	}
	// The default name is this conversation's alone, so a second export may replace the first.
	unnamed := name == "" || err == nil
	if unnamed {
		name = "chela-" + c.ID + format.Extension()
	}
	path := c.Places().Abs(name)
	if info, err := os.Lstat(path); unnamed && err == nil && !info.Mode().IsRegular() {
		return usage("%s is a link or a folder; name another file", path)
	}
	if err := transfer.ExportFile(path, unnamed, c.Sessions, c.ID, format); err != nil {
		return protocol.Reply{}, err
	}
	return plain("Exported to %s", path)
}
