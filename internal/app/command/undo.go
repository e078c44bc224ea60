package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/app/engine"
	"chela/internal/app/project"
	"chela/internal/protocol"
	"chela/internal/store/checkpoint"
	"chela/internal/store/session"
)

func undoCommands() []engine.Command {
	return []engine.Command{
		{Name: "undo", Args: "[git]", Help: "Take back the last turn: files and conversation", Idle: true, InDaemon: true, Data: true, Run: undo,
			Flags: []engine.Flag{{Name: "git", Help: "also bring back branches, stashes and .git; straight after an undo, only those"}}},
		{Name: "redo", Help: "Put back what the last undo or rewind took", Idle: true, InDaemon: true, Data: true, Run: redo},
		recoverCommand(),
	}
}

// undo works on the call's conversation or, outside one, on the workspace's newest turn.
func undo(ctx context.Context, call *engine.Call) (protocol.Reply, error) {
	word := strings.TrimLeft(call.Arg(0), "-")
	if word != "" && word != "git" {
		return usage("%s takes back one turn; /rewind goes further", call.Spell("undo"))
	}
	git := word == "git" || call.On("git")
	if call.Conversation != nil {
		return undoHere(ctx, call.Conversation, git)
	}
	return inWorkspace(call, func(store *checkpoint.Store) (*checkpoint.Report, error) {
		return UndoWithGit(ctx, store, "", git, func() (*checkpoint.Report, error) {
			step, err := store.Newest(ctx, "")
			if err != nil {
				return nil, err
			}
			return holding(ctx, call, store, step.Session, func(store *checkpoint.Store, log *session.Log) (*checkpoint.Report, error) {
				return Undo(ctx, store, log, step)
			})
		})
	})
}

func redo(ctx context.Context, call *engine.Call) (protocol.Reply, error) {
	if c := call.Conversation; c != nil {
		return reported(Redo(ctx, c.Checkpoints, c.Log, c.ID))
	}
	return inWorkspace(call, func(store *checkpoint.Store) (*checkpoint.Report, error) {
		step, err := store.NextRedo("")
		if err != nil {
			return nil, err
		}
		return holding(ctx, call, store, step.Session, func(store *checkpoint.Store, log *session.Log) (*checkpoint.Report, error) {
			return Redo(ctx, store, log, step.Session)
		})
	})
}

// inWorkspace runs work on the checkpoints of the caller's workspace, and words its report.
func inWorkspace(call *engine.Call, work func(*checkpoint.Store) (*checkpoint.Report, error)) (protocol.Reply, error) {
	store, err := checkpointsOf(call)
	if err != nil {
		return protocol.Reply{}, err
	}
	report, err := work(store)
	if errors.Is(err, checkpoint.ErrNoUndo) || errors.Is(err, checkpoint.ErrNoRedo) {
		err = fmt.Errorf("%w%s", err, turnsElsewhere(call, store))
	}
	if err != nil {
		return protocol.Reply{}, err
	}
	return worded(report, false)
}

// turnsElsewhere points to the folder that the user may have meant, or is "".
func turnsElsewhere(call *engine.Call, store *checkpoint.Store) string {
	if above := store.WorkspaceAbove(); above != "" {
		return " in this folder; for the turns that ran in " + above + ", run it there"
	}
	places, err := call.Places()
	if err != nil {
		return ""
	}
	sessions := session.NewStore(places.Home)
	if len(sessions.List(places.Workspace)) > 0 {
		return ""
	}
	if other, found := sessions.Stranded(); found {
		return " in this folder. If it was " + other.Workspace + ", move it back to that path, and run this again"
	}
	return ""
}

// checkpointsOf returns the store of the call's conversation or, outside one, of the caller's workspace.
func checkpointsOf(call *engine.Call) (*checkpoint.Store, error) {
	if call.Conversation != nil {
		return call.Conversation.Checkpoints, nil
	}
	p, err := call.Project()
	if err != nil {
		return nil, err
	}
	return checkpointsIn(p), nil
}

func checkpointsIn(p *project.Project) *checkpoint.Store {
	return checkpoint.Open(p.Places, p.Env, checkpoint.Options{Hidden: p.Policy.Hidden, AutoCommit: p.Settings.GitAutoCommit})
}

// worded is a report as a reply, which fails if anything was not restored.
func worded(report *checkpoint.Report, slash bool) (protocol.Reply, error) {
	typed := checkpoint.Commands{UndoGit: "`chela undo --git`", Recover: "`chela recover`"}
	if slash {
		typed = checkpoint.Commands{UndoGit: "/undo git", Recover: "/recover"}
	}
	reply, err := withData(report.Text(typed), report)
	reply.Failed = report.Failed()
	return reply, err
}

// A stepFunc takes an undo or a redo. The log is nil if there is none.
type stepFunc func(*checkpoint.Store, *session.Log) (*checkpoint.Report, error)

// holding keeps a conversation from starting a turn while work runs. If it is open
// in this engine, its clients see the change at once.
func holding(ctx context.Context, call *engine.Call, store *checkpoint.Store, id string, work stepFunc) (report *checkpoint.Report, err error) {
	open, err := call.Engine.IfOpen(ctx, id, func(_ context.Context, c *engine.Conversation) error {
		report, err = work(c.Checkpoints, c.Log) // its own store knows what its jobs are doing
		return err
	})
	if open {
		return report, err
	}
	places, err := call.Places()
	if err != nil {
		return nil, err
	}
	log, err := session.NewStore(places.Home).Open(id)
	switch code := protocol.CodeOf(err); {
	case code == protocol.NotFound: // deleted since, or a single tool call
		return work(store, nil)
	case code == protocol.Locked:
		return nil, fmt.Errorf("conversation %s is open in another chela; use /%s there, or close it", id, call.Command.Name)
	case err != nil:
		return nil, err
	}
	report, err = work(store, log)
	return report, errors.Join(err, log.Close())
}
