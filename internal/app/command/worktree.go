package command

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"chela/internal/app/engine"
	"chela/internal/app/project"
	"chela/internal/app/worktree"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/store/checkpoint"
	"chela/internal/system/workspace"
)

func worktreeCommands() []engine.Command {
	return []engine.Command{
		{Name: "worktrees", Help: "List the worktrees that hold work, and bring it in", Data: true, Run: withProject(listWorktrees)},
		{Name: "worktrees list", Hidden: true, Data: true, Run: withProject(listWorktrees)},
		{
			Name: "worktrees apply", Args: "[NAME]", Help: "Merge a worktree's changes into the folder that it was copied from",
			Details: "Without NAME it is this conversation's worktree, or this repository's only one. `chela undo` in that folder takes the changes back.",
			Flags:   []engine.Flag{{Name: "keep-mine", Help: "where the changes clash, keep yours, and bring in the rest"}},
			Idle:    true, Run: withProject(applyWorktree),
		},
		{
			Name: "worktrees remove", Args: "NAME", Help: "Delete a worktree; its commits stay on their branch",
			Flags: []engine.Flag{{Name: "force", Help: "also if it has changes or folders that were not brought in"}},
			Run:   withProject(removeWorktree),
		},
	}
}

type listedWorktree struct {
	Name    string    `json:"name"`
	Path    string    `json:"path"`
	Origin  string    `json:"origin"`
	Created time.Time `json:"created"`
	worktree.Owner
	InUse   bool     `json:"in_use"`
	Changed []string `json:"changed"`
	Error   string   `json:"error,omitzero"`
}

func listWorktrees(ctx context.Context, _ *engine.Call, p *project.Project) (protocol.Reply, error) {
	var listed []listedWorktree
	rows := [][]string{{"NAME", "CHANGED FILES", "FOR", "PATH"}}
	for _, tree := range worktree.List(p.Places.Home, p.Env) {
		unsaved, err := tree.Unsaved(ctx)
		item := listedWorktree{
			Name: tree.Name, Path: tree.Root, Origin: tree.Origin, Created: tree.Created.Truncate(time.Second),
			Owner: tree.Owner, InUse: tree.InUse(), Changed: append([]string{}, unsaved.Files...),
		}
		count := strconv.Itoa(len(unsaved.Files))
		if err != nil {
			item.Error = err.Error()
			count = "unknown"
		}
		purpose := "conversation " + tree.Conversation
		if tree.Agent != "" {
			purpose = tree.Agent + ": " + words.Shorten(tree.Task, 40)
		}
		listed = append(listed, item)
		rows = append(rows, []string{tree.Name, count, purpose, tree.Root})
	}
	if len(listed) == 0 {
		return withList("There are no worktrees.", listed)
	}
	return withList(Table(rows), listed)
}

func chooseWorktree(call *engine.Call, p *project.Project) (*worktree.Tree, error) {
	name := call.Arg(0)
	if c := call.Conversation; c != nil && c.Worktree() != nil {
		name = cmp.Or(name, c.Worktree().Name)
	}
	if name != "" {
		return worktree.Open(p.Places.Home, p.Env, name)
	}
	var here []*worktree.Tree
	for _, tree := range worktree.List(p.Places.Home, p.Env) {
		if tree.Origin == p.Places.Root || tree.Root == p.Places.Root {
			here = append(here, tree)
		}
	}
	if len(here) != 1 {
		return nil, protocol.Errorf(protocol.Invalid, "this repository has %d worktrees; name one of those that %s lists", len(here), call.Spell("worktrees"))
	}
	return here[0], nil
}

func applyWorktree(ctx context.Context, call *engine.Call, p *project.Project) (protocol.Reply, error) {
	tree, err := chooseWorktree(call, p)
	if err != nil {
		return protocol.Reply{}, err
	}
	if tree.Agent != "" && tree.InUse() {
		return protocol.Reply{}, protocol.Errorf(protocol.Busy, "the agent %s is still working in %s", tree.Agent, tree.Name)
	}
	if !workspace.IsFolder(tree.OriginWorkspace()) {
		return protocol.Reply{}, protocol.Errorf(protocol.NotFound, "%s, which %s was copied from, is gone. If it was moved, move it back to that path. The work is in %s",
			tree.OriginWorkspace(), tree.Name, tree.Root)
	}
	caller := call.Caller
	caller.Dir = tree.OriginWorkspace()
	origin, err := project.Load(caller, nil)
	if err != nil {
		return protocol.Reply{}, err
	}
	onConflict := worktree.LeaveBoth
	if call.On("keep-mine") {
		onConflict = worktree.KeepOrigin
	}
	report, err := tree.Apply(ctx, undoableFolder{origin, call}, onConflict)
	if err != nil {
		return protocol.Reply{}, err
	}
	text := report.String()
	if !report.Complete() {
		text += "\nThe worktree's versions stay in " + tree.Root + "."
	}
	if len(report.Conflicts) > 0 {
		if onConflict == worktree.LeaveBoth {
			text += "\nMake what you want of these changes by hand, then apply again with --keep-mine."
		}
		return protocol.Reply{}, errors.New(text + "\n" + report.Diffs())
	}
	if tree.Agent == "" || !report.Complete() { // a conversation may go on in it
		return plain("%s", text)
	}
	branch, err := tree.Remove(ctx)
	return told(err, "%s%s", text, worktree.CommitsNote(branch))
}

func removeWorktree(ctx context.Context, call *engine.Call, p *project.Project) (protocol.Reply, error) {
	tree, err := worktree.Open(p.Places.Home, p.Env, call.Arg(0))
	if err != nil {
		return protocol.Reply{}, err
	}
	if tree.InUse() {
		return protocol.Reply{}, protocol.Errorf(protocol.Busy, "%s is in use; close its conversation first", tree.Name)
	}
	switch unsaved, err := tree.Unsaved(ctx); {
	case call.On("force"):
	case err != nil || len(unsaved.Files) > 0:
		return usage("%s may hold changes that were not brought in; apply it first, or add --force to drop them", tree.Name)
	case len(unsaved.Folders) > 0:
		return usage("%s has folders that were not brought in: %s. Copy what you need from %s, then add --force",
			tree.Name, words.Listing(unsaved.Folders, 10), tree.Root)
	}
	branch, err := tree.Remove(ctx)
	return told(err, "Removed %s.%s", tree.Name, worktree.CommitsNote(branch))
}

// An undoableFolder takes a worktree's changes as a checkpoint of their own.
type undoableFolder struct {
	project *project.Project
	call    *engine.Call
}

// MayChange implements worktree.Destination.
func (f undoableFolder) MayChange(path string) bool {
	write := policy.Action{Kind: policy.Write, Target: path}
	return f.project.Policy.Decide(policy.Situation{Mode: protocol.WorkspaceWrite}, write).Effect != policy.Deny
}

// Protect implements worktree.Destination.
func (f undoableFolder) Protect(ctx context.Context, paths []string) (id string, done func(), err error) {
	p := f.project
	if c := f.call.Conversation; c != nil && c.Places() == p.Places {
		return c.Protect(ctx, paths)
	}
	unlock, err := workspace.New(p.Places, p.Env).Lock(ctx, paths...)
	if err != nil {
		return "", nil, err
	}
	store := checkpointsIn(p)
	turn := store.Begin("", 0)
	end := func() {
		if _, err := turn.End(); err != nil {
			f.call.Warn("Undo may not cover this change: " + err.Error())
		}
		store.Close()
		unlock()
	}
	written, err := turn.Protect(ctx, checkpoint.Call{Writes: paths})
	if err != nil {
		end()
		return "", nil, err
	}
	return turn.ID(), func() {
		written()
		end()
	}, nil
}
