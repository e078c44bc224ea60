package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"chela/internal/app/engine"
	"chela/internal/app/schedule"
	"chela/internal/app/task"
	"chela/internal/format/styled"
	"chela/internal/protocol"
)

const rehearsalPoll = 25 * time.Millisecond

// rehearse has the daemon do a run as it will do every other, and puts the run's questions to the user.
func rehearse(ctx context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	s, err := desk.Store.Get(call.Arg(0))
	checkOutput := ""
	if err == nil && s.When != "" && desk.Within == "" {
		checkOutput, err = rehearseCondition(ctx, call, desk, s)
	}
	if err != nil {
		return protocol.Reply{}, err
	}
	number, err := desk.RunNow(ctx, s.Name, checkOutput)
	if err != nil {
		return protocol.Reply{}, err
	}
	answered := ""
	for {
		run, err := desk.Store.Run(s.Name, number)
		switch {
		case err != nil:
			return protocol.Reply{}, err
		case !run.IsOpen() && (run.Delivery != schedule.Pending || run.Attempts > 0):
			return replyOfRun(call, run)
		case run.IsOpen() && run.SessionID != "" && call.Console == nil:
			return withData(fmt.Sprintf("It runs as %s; `%s` shows how it goes.", run.SessionID, call.Spell("schedule runs "+s.Name)), run)
		case run.Status == task.Waiting && run.ApprovalID != answered && !call.Console.Keyboard:
			return withData(fmt.Sprintf("It waits for you. `chela approvals` shows why, and `chela approve %s --for always` allows that for this schedule.", run.ApprovalID), run)
		case run.Status == task.Waiting && run.ApprovalID != answered:
			answered = run.ApprovalID
			answerAtConsole(ctx, call, desk, answered)
		}
		select {
		case <-time.After(rehearsalPoll):
		case <-ctx.Done():
			stop := protocol.CommandRequest{Caller: call.Caller, Name: "stop", Args: []string{run.SessionID}}
			if run.SessionID != "" {
				_, err = call.Engine.AskDaemon(context.WithoutCancel(ctx), stop, false)
			}
			return protocol.Reply{}, errors.Join(ctx.Err(), err)
		}
	}
}

func rehearseCondition(ctx context.Context, call *engine.Call, desk schedule.Desk, s *schedule.Schedule) (output string, err error) {
	ask := func(q protocol.Approval) protocol.Choice { return choose(call, q) }
	condition, grants, err := call.Engine.CheckCondition(ctx, schedule.NewOrder(s, call.Caller.Env), ask)
	if err != nil {
		return "", fmt.Errorf("the --when command could not decide: %w", err)
	}
	if !condition.Holds {
		call.Warn("The --when command fails, so at its time there would be no run:\n" + strings.TrimSpace(condition.Output))
	}
	return condition.Output, desk.Grant(ctx, s.Name, grants)
}

// choose asks at the console. A yes holds for all the schedule's runs, where a rule can say what it allows.
func choose(call *engine.Call, q protocol.Approval) protocol.Choice {
	lines := []string{strings.TrimPrefix(q.Tool+": "+q.Title, ": "), q.Diff, q.Reason}
	yes := protocol.Once
	question := "Allow it this once? Later runs will ask again."
	if slices.Contains(q.Choices, protocol.Conversation) {
		yes = protocol.Conversation
		question = "Allow " + q.Rule + " for this schedule?"
	}
	lines = slices.DeleteFunc(append(lines, question), func(line string) bool { return line == "" })
	if call.Confirm(styled.Reveal(strings.Join(lines, "\n"))) {
		return yes
	}
	return protocol.Refuse
}

func answerAtConsole(ctx context.Context, call *engine.Call, desk schedule.Desk, id string) {
	approvals := task.Approvals(desk.Store.Home)
	at := slices.IndexFunc(approvals, func(q task.Approval) bool { return q.ID == id })
	if at < 0 { // it has been answered elsewhere
		return
	}
	q := approvals[at].Approval
	if q.Kind == protocol.Question {
		call.Warn(fmt.Sprintf("%s\nIt waits for `chela approve %s ANSWER`.", q.Title, q.ID))
		return
	}
	req := protocol.CommandRequest{Caller: call.Caller, Name: "deny", Args: []string{id}}
	if choice := choose(call, q); choice != protocol.Refuse {
		req.Name = "approve"
		req.Flags = map[string][]string{"for": {string(choice)}}
	}
	if _, err := call.Engine.AskDaemon(ctx, req, true); err != nil {
		call.Warn(err.Error())
	}
}

func replyOfRun(call *engine.Call, run schedule.Run) (protocol.Reply, error) {
	call.Warn(run.Report)
	if run.DeliveryError != "" {
		call.Warn("The result was not delivered: " + run.DeliveryError)
	}
	text := run.Text
	if run.Quiet {
		text = "It had nothing to tell."
	}
	if run.Status != schedule.Done {
		text = "The run failed: " + cmp.Or(run.Error, string(run.Status))
	}
	reply, err := withData(text, run)
	reply.Failed = run.Status != schedule.Done
	return reply, err
}
