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
	tree, err := c.earlierWorktree(state)
	if err != nil {
		return err
	}
	if tree != nil && tree.OriginWorkspace() != p.Places.Workspace {
		c.warnings = append(c.warnings, fmt.Sprintf("It does not go on in its worktree, which is a copy of %s. %s", tree.Origin, tree.Advice()))
		tree = nil
	}
	switch {
	case tree != nil:
		err = tree.Use()
	case c.Request.Worktree, c.lostWorktree(state):
		tree, err = c.newWorktree(ctx)
	default:
		return nil
	}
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

// earlierWorktree is the one that the conversation has worked in, or nil. A copy of this repository comes first.
func (c *Conversation) earlierWorktree(state session.State) (*worktree.Tree, error) {
	p := c.Project
	if state.Seq == 0 {
		return nil, nil
	}
	// The log forgets the name while the conversation goes on elsewhere.
	trees := slices.DeleteFunc(worktree.List(p.Places.Home, p.Env), func(tree *worktree.Tree) bool {
		return tree.Conversation != state.ID || tree.Agent != ""
	})
	if name := loggedOptions(state).Worktree; name != "" {
		tree, err := worktree.Open(p.Places.Home, p.Env, name)
		if err == nil {
			trees = slices.Insert(trees, 0, tree)
		} else if protocol.CodeOf(err) != protocol.NotFound {
			return nil, err
		}
	}
	if len(trees) == 0 {
		return nil, nil
	}
	return trees[max(0, slices.IndexFunc(trees, c.isInRepositoryOf))], nil
}

func (c *Conversation) isInRepositoryOf(tree *worktree.Tree) bool {
	root := c.Project.Places.Root
	return root == tree.Origin || root == tree.Root
}

// lostWorktree holds if the user has removed the one that the conversation had here. It then gets a new one.
func (c *Conversation) lostWorktree(state session.State) bool {
	logged := loggedOptions(state)
	return logged.Worktree != "" && logged.Workspace == c.Project.Places.Workspace
}

// returnToOrigin has a conversation go on in its worktree from wherever in the repository it is resumed.
func (c *Conversation) returnToOrigin(state session.State) error {
	tree, err := c.earlierWorktree(state)
	if err != nil || tree == nil || !c.isInRepositoryOf(tree) {
		return err
	}
	origin := tree.OriginWorkspace()
	if origin == c.Project.Places.Workspace || !isRealFolder(origin) {
		return nil
	}
	req := &c.Request
	req.AddDirs, err = resolveDirs(c.Project, req.AddDirs)
	if err != nil {
		return err
	}
	req.Dir = origin
	c.Project, err = project.Load(req.Caller, req.AddDirs)
	return err
}

func (c *Conversation) newWorktree(ctx context.Context) (*worktree.Tree, error) {
	p := c.Project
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
	if unsaved, err := tree.Unsaved(ctx); err != nil || unsaved.HoldsWork() {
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
		unsaved, err := tree.Unsaved(ctx)
		if err == nil && !unsaved.HoldsWork() {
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

// newestToContinue is the folder's newest conversation, or else the newest that has a worktree of its repository.
func newestToContinue(p *project.Project, sessions session.Store) (string, error) {
	id, err := sessions.Newest(p.Places.Workspace)
	if protocol.CodeOf(err) != protocol.NotFound {
		return id, err
	}
	for _, tree := range worktree.List(p.Places.Home, p.Env) {
		isHere := tree.Origin == p.Places.Root || tree.Root == p.Places.Root
		if _, gone := sessions.Path(tree.Conversation); isHere && tree.Agent == "" && gone == nil {
			return tree.Conversation, nil
		}
	}
	return "", err
}
