package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"chela/internal/format/document"
	"chela/internal/format/text"
	"chela/internal/safety/policy"
	"chela/internal/safety/secret"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

// A version is a file as it was found.
type version struct {
	data []byte
	// hash is "" where there is no file.
	hash string
	// seen is the hash that the model knows the file by, or "".
	seen string
}

func (f *files) load(path string) (version, error) {
	data, err := workspace.ReadFile(path, maxEditable)
	if errors.Is(err, fs.ErrNotExist) {
		return version{}, nil
	} else if err != nil {
		return version{}, f.explain(path, err)
	}
	return version{data, workspace.Hash(data), f.Workspace.Seen(path)}, nil
}

func (v version) stale() bool { return v.seen != "" && v.seen != v.hash }

func staleError(name string) error {
	return fmt.Errorf("%s has changed since you read it; read it again", name)
}

// A draft is one file on its way from how it was found to how a call leaves it.
type draft struct {
	path, name string
	found      version

	exists bool
	data   []byte
	// before and after are the decoded texts, for the diff.
	before, after string
	decoded       bool
	// whole says that the model has written all of it, and so knows it.
	whole bool
	// inherited are those of the file that was moved here.
	inherited traits
}

// decode returns the text as it now stands.
func (d *draft) decode(label text.Label) (string, text.Spelling, error) {
	content, spelling, err := text.Decode(d.data, label)
	if err != nil {
		return "", spelling, fmt.Errorf("cannot change %s as text: %w", d.name, err)
	}
	if !d.decoded {
		d.before = content
		d.decoded = true
	}
	return content, spelling, nil
}

// set changes the text from old, which decode gave, to fresh.
func (d *draft) set(old, fresh string, spelling text.Spelling) error {
	if spelling.Unknown && !text.SameInAnyEncoding(old, fresh) {
		return encodingError(d.name)
	}
	data, err := spelling.Encode(fresh)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", d.name, err)
	}
	d.exists = true
	d.data = data
	d.after = fresh
	return nil
}

// encodingAdvice ends a refusal to edit a file whose encoding is unknown.
const encodingAdvice = `Call edit_file or write_file with its encoding, such as "windows-1252" or "shift_jis", or with "utf-8" if only a few bytes are stray`

func encodingError(name string) error {
	return fmt.Errorf("%s is not UTF-8, and this change depends on its encoding, so nothing was changed. %s", name, encodingAdvice)
}

// A reviser works out a change, given one draft for each action, and reports it.
// It writes nothing, and may run twice.
type reviser func(drafts []*draft) (report string, err error)

// refuseMask checks a text that is about to be written.
func refuseMask(fresh string) error {
	if secret.HoldsMask(fresh) {
		return errors.New("the text holds the mask of a secret, and writing it would destroy the real value; use edit_file on the text around the mask")
	}
	return nil
}

// writing is the action of writing to a path as the model gave it.
func (f *files) writing(rawPath string) (policy.Action, error) {
	if rawPath == "" {
		return policy.Action{}, errNoPath
	}
	path, err := f.resolve(rawPath)
	if err == nil && os.IsPathSeparator(rawPath[len(rawPath)-1]) {
		err = fmt.Errorf("%s names a folder. Call again with one file as path; its folders are made for it", rawPath)
	}
	return policy.Action{Kind: policy.Write, Target: path}, err
}

// changeOne plans a change to one file.
func (f *files) changeOne(rawPath string, revise func(*draft) (string, error)) (*tool.Plan, error) {
	action, err := f.writing(rawPath)
	if err != nil {
		return nil, err
	}
	return f.change([]policy.Action{action}, func(drafts []*draft) (string, error) { return revise(drafts[0]) }), nil
}

// change plans writes and deletions that happen together or not at all. Nothing
// about a file's content leaves here before the policy has judged its path: a
// failure, which may quote the file, waits for Run.
func (f *files) change(actions []policy.Action, revise reviser) *tool.Plan {
	var paths, names []string
	var reads, hiddenReads []policy.Action
	for _, action := range actions {
		if slices.Contains(paths, action.Target) {
			continue
		}
		paths = append(paths, action.Target)
		names = append(names, f.Workspace.Show(action.Target))
		read := policy.Action{Kind: policy.Read, Target: action.Target, ToChange: true}
		reads = append(reads, read)
		if _, err := os.Lstat(read.Target); err == nil && f.Hidden(read.Target) {
			hiddenReads = append(hiddenReads, read)
		}
	}
	plan := &tool.Plan{Title: strings.Join(names, ", "), Actions: slices.Concat(actions, hiddenReads)}

	workOut := func() (drafts []*draft, report string, err error) {
		byPath := map[string]*draft{}
		for i, path := range paths {
			found, err := f.load(path)
			if err != nil {
				return nil, "", err
			}
			byPath[path] = &draft{path: path, name: names[i], found: found, exists: found.hash != "", data: found.data}
			drafts = append(drafts, byPath[path])
		}
		var byAction []*draft
		for _, action := range actions {
			byAction = append(byAction, byPath[action.Target])
		}
		report, err = revise(byAction)
		return drafts, report, err
	}

	if len(hiddenReads) == 0 {
		drafts, _, err := workOut()
		if err != nil {
			plan.Actions = reads
			plan.Run = func(context.Context, tool.Runtime) (tool.Result, error) { return failure(drafts), err }
			return plan
		}
		for _, d := range drafts {
			plan.Diff += workspace.Diff(d.name, side(d.before, d.found.hash != ""), side(d.after, d.exists))
		}
	}
	plan.Run = func(ctx context.Context, _ tool.Runtime) (tool.Result, error) {
		unlock, err := f.Workspace.Lock(ctx, paths...)
		if err != nil {
			return tool.Result{}, err
		}
		defer unlock()
		// Somebody else may have changed the files since the preview.
		drafts, report, err := workOut()
		if err != nil {
			return failure(drafts), err
		}
		return f.commit(drafts, report)
	}
	return plan
}

// failure goes with an error that may quote the drafts' files, of which a stranger may have written one.
func failure(drafts []*draft) tool.Result {
	return tool.Result{Untrusted: slices.ContainsFunc(drafts, func(d *draft) bool {
		return d.found.hash != "" && document.FromOutside(d.path, d.found.data[:min(len(d.found.data), document.HeadBytes)])
	})}
}

// asTool has the user's rules on a plain tool hold for another way of doing its work.
func asTool(plan *tool.Plan, name string) *tool.Plan {
	action := policy.Action{Kind: policy.BuiltinTool, Target: name}
	if plan != nil && !slices.ContainsFunc(plan.Actions, func(a policy.Action) bool { return a.Kind == action.Kind && a.Target == name }) {
		plan.Actions = append(plan.Actions, action)
	}
	return plan
}

func side(content string, exists bool) *string {
	if !exists {
		return nil
	}
	return &content
}

// Rewrite plans a change to UTF-8 files that another tool has worked out. Each
// resolved path has a function from its present text to its new one.
func Rewrite(opts Options, rewrites map[string]func(content string) (string, error), report string) *tool.Plan {
	var actions []policy.Action
	for _, path := range slices.Sorted(maps.Keys(rewrites)) {
		actions = append(actions, policy.Action{Kind: policy.Write, Target: path})
	}
	plan := newFiles(opts).change(actions, func(drafts []*draft) (string, error) {
		for _, d := range drafts {
			before, spelling, err := d.decode("")
			if err != nil {
				return "", err
			}
			after, err := rewrites[d.path](before)
			if err != nil {
				return "", fmt.Errorf("%s: %w", d.name, err)
			}
			if err := d.set(before, after, spelling); err != nil {
				return "", err
			}
		}
		return report, nil
	})
	return asTool(plan, "edit_file")
}
