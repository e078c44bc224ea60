package subagent

import (
	"context"
	"fmt"
	"strings"

	"chela/internal/app/worktree"
)

const worktreeDuty = "You work in a copy of the project. What you change there is merged into the original when you end, so you need not commit."

func (l *Launcher) performInWorktree(ctx context.Context, spec Spec, task string, progress func(string)) (string, error) {
	tree, err := l.parent.NewWorktree(ctx, spec.Name, task)
	if err != nil {
		return "", err
	}
	defer tree.Release()
	spec.Checkout = tree
	spec.System += " " + worktreeDuty
	text, err := l.perform(ctx, spec, task, progress)
	var outcome string
	if err == nil {
		outcome, err = l.bringBack(ctx, tree)
	}
	if err != nil {
		outcome = l.setAside(context.WithoutCancel(ctx), tree)
	}
	return strings.TrimSpace(text + "\n\n" + outcome), err
}

// bringBack applies a finished sub-agent's changes, and says what came of it.
func (l *Launcher) bringBack(ctx context.Context, tree *worktree.Tree) (string, error) {
	report, err := tree.Apply(ctx, l.parent, worktree.LeaveBoth)
	if err != nil {
		return "", fmt.Errorf("its changes could not be brought back: %w", err)
	}
	if report.Complete() {
		return report.String() + remove(context.WithoutCancel(ctx), tree), nil
	}
	l.tellOfKept(tree, "Not all that the agent "+tree.Agent+" did could be merged.")
	outcome := report.String() + "\nThe worktree is kept for the user, as " + tree.Name + "."
	if diffs := report.Diffs(); diffs != "" {
		outcome += " Make what is still wanted of these changes yourself:\n" + diffs
	}
	return outcome, nil
}

// setAside keeps unfinished work out of the workspace, and within the user's reach.
func (l *Launcher) setAside(ctx context.Context, tree *worktree.Tree) string {
	unsaved, err := tree.Unsaved(ctx)
	if err == nil && !unsaved.HoldsWork() {
		return "It had changed no file." + remove(ctx, tree)
	}
	l.tellOfKept(tree, "The changes of the agent "+tree.Agent+" are not in the workspace, as it did not finish.")
	return "Its changes are not in the workspace. The user can bring them in with `chela worktrees apply " + tree.Name + "`."
}

func (l *Launcher) tellOfKept(tree *worktree.Tree, why string) {
	l.parent.Notify(why + " " + tree.Advice())
	_ = tree.MarkReported() // otherwise the next start tells of it once more
}

// remove deletes a worktree that holds no more work, and returns what there is to add about that.
func remove(ctx context.Context, tree *worktree.Tree) string {
	branch, err := tree.Remove(ctx)
	note := worktree.CommitsNote(branch)
	if err != nil {
		note += "\nIts worktree could not be removed: " + err.Error()
	}
	return note
}
