package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"chela/internal/app/project"
	"chela/internal/app/worktree"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

// Places are where the conversation works: the project's, or those of its worktree.
func (c *Conversation) Places() config.Places { return c.rules.Places }

// Worktree is the one that the whole conversation works in, or nil.
func (c *Conversation) Worktree() *worktree.Tree { return c.tree }

// rulesIn are origin's rules as they hold in a copy of its working tree. addDirs stay open to changes.
func rulesIn(tree *worktree.Tree, origin *policy.Policy, p *project.Project, addDirs []string) (*policy.Policy, error) {
	rules, err := origin.InCheckout(tree.Root, tree.Workspace, p.Trust.Trusted)
	if err != nil {
		return nil, err
	}
	rules.Lend(origin, tree.SharedPaths(), addDirs)
	return rules, nil
}

// enterWorktree settles where the conversation works. One that has had a worktree goes on in it, with the flag or without.
func (c *Conversation) enterWorktree(ctx context.Context, state session.State) error {
	p := c.Project
	c.rules = p.Policy
	logged := loggedOptions(state)
	name := logged.Worktree
	if logged.Workspace != p.Places.Workspace {
		name = "" // it is a copy of another folder
	}
	if name == "" && !c.Request.Worktree {
		return nil
	}
	tree, err := c.openWorktree(ctx, name)
	if err != nil {
		return err
	}
	c.tree = tree
	options := *c.options.Load()
	options.Worktree = tree.Name
	c.options.Store(&options)
	c.rules, err = rulesIn(tree, p.Policy, p, options.AddDirs)
	if err != nil {
		return err
	}
	c.warnings = append(c.warnings, fmt.Sprintf("This conversation works in the worktree %s. `chela worktrees apply %s` brings its changes into %s.", tree.Root, tree.Name, tree.Origin))
	return nil
}

// openWorktree makes a new one if there is none of that name.
func (c *Conversation) openWorktree(ctx context.Context, name string) (*worktree.Tree, error) {
	p := c.Project
	if name != "" {
		tree, err := worktree.Open(p.Places.Home, p.Env, name)
		if err == nil {
			return tree, tree.Use()
		}
		if protocol.CodeOf(err) != protocol.NotFound {
			return nil, err
		}
	}
	source := worktree.Source{Places: p.Places, Env: p.Env, Hidden: p.Policy.HiddenFromModel}
	tree, err := worktree.New(ctx, source, worktree.Owner{Conversation: c.ID})
	if err != nil {
		return nil, err
	}
	c.preface.addNote(protocol.FromChela, "The working folder is "+tree.Workspace+", a fresh copy of "+p.Places.Workspace+". The user brings your changes back.")
	return tree, nil
}

// leaveWorktree lets go of the conversation's worktree, and removes one in which nothing was ever asked or changed.
func (c *Conversation) leaveWorktree(ctx context.Context, turns int) {
	tree := c.tree
	if tree == nil {
		return
	}
	tree.Release()
	if turns > 0 || tree.Conversation != c.ID || tree.InUse() {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if changed, err := tree.Changed(ctx); err != nil || len(changed) > 0 {
		return
	}
	if _, err := tree.Remove(ctx); err != nil {
		slog.Warn("removing an unused worktree", "worktree", tree.Name, "error", err)
	}
}

// reportLostWork tells, once, of the worktrees whose sub-agents ended with their process, and removes the empty ones.
func (c *Conversation) reportLostWork(ctx context.Context) {
	p := c.Project
	if !c.runsSessionHooks() {
		return // nobody would read it
	}
	for _, tree := range worktree.List(p.Places.Home, p.Env) {
		isOurs := slices.Contains([]string{p.Places.Root, c.Places().Root}, tree.Origin) || tree.Conversation == c.ID
		if !isOurs || tree.Agent == "" || tree.Reported || tree.InUse() {
			continue
		}
		changed, err := tree.Changed(ctx)
		if err == nil && len(changed) == 0 {
			_, _ = tree.Remove(ctx) // the next start tries again
			continue
		}
		news := fmt.Sprintf("The agent %s was cut off at the task %q. %s", tree.Agent, words.Shorten(tree.Task, 60), tree.Advice())
		c.warnings = append(c.warnings, news)
		if tree.Conversation == c.ID {
			c.preface.addNote(protocol.FromChela, news+" Only the user can run those.")
		}
		_ = tree.MarkReported() // otherwise the next start tells of it once more
	}
}
