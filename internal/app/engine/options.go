package engine

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strings"

	"chela/internal/agent"
	"chela/internal/app/project"
	"chela/internal/protocol"
	"chela/internal/store/session"
	"chela/internal/system/workspace"
)

// checkRequest refuses what makes no sense, and spells the mode and the approval policy in one way.
func checkRequest(req *protocol.OpenRequest) error {
	if req.MaxSteps < 0 || !(req.MaxCostUSD >= 0) {
		return protocol.Errorf(protocol.Invalid, "a limit cannot be negative")
	}
	switch req.Approvals {
	case protocol.AskUser, protocol.ParkTurn, protocol.RefuseCall:
	case "":
		req.Approvals = protocol.RefuseCall
		if req.Interactive {
			req.Approvals = protocol.AskUser
		}
	default:
		return protocol.Errorf(protocol.Invalid, "approvals is ask, park or refuse, not %q", req.Approvals)
	}
	if req.Plan && req.NoTools {
		return protocol.Errorf(protocol.Invalid, "plan mode needs tools; give --plan or --no-tools, not both")
	}
	if _, err := answerSchema(*req); err != nil {
		return err
	}
	return req.Mode.UnmarshalText([]byte(req.Mode))
}

func answerSchema(req protocol.OpenRequest) (*agent.Schema, error) {
	if len(req.JSONSchema) == 0 {
		return nil, nil
	}
	schema, err := agent.NewSchema(req.JSONSchema)
	if err != nil {
		return nil, protocol.Errorf(protocol.Invalid, "the JSON Schema cannot be used: %v", err)
	}
	return schema, nil
}

// loggedOptions are the log's newest. A conversation with the defaults logs none.
func loggedOptions(state session.State) protocol.Options {
	return *cmp.Or(state.Options, &protocol.Options{Workspace: state.Workspace})
}

// takesUp reports whether this opening goes on with a parked turn.
func (c *Conversation) takesUp(state session.State) bool {
	return state.CanGoOn() && c.Request.Approvals != protocol.RefuseCall
}

// settleOptions fills what the request leaves open from the log. A parked turn
// goes on under all of its terms. Otherwise the folders and the persona last, and
// for a person so do a narrower mode and --offline; a script's flags hold for its own run.
func (c *Conversation) settleOptions(state session.State) error {
	req := &c.Request
	logged := loggedOptions(state)
	askedMode := req.Mode
	req.System = cmp.Or(req.System, logged.System)
	if c.takesUp(state) {
		req.Mode = cmp.Or(req.Mode, state.Mode)
		req.MaxSteps = cmp.Or(req.MaxSteps, logged.MaxSteps)
		req.MaxCostUSD = cmp.Or(req.MaxCostUSD, logged.MaxCostUSD)
		req.Offline = req.Offline || logged.Offline
		req.Until = cmp.Or(req.Until, logged.Until)
		if len(req.JSONSchema) == 0 {
			req.JSONSchema = logged.JSONSchema
		}
	} else if req.Interactive {
		req.Mode = cmp.Or(req.Mode, protocol.Weaker(c.Project.Policy.File.Mode, state.Mode))
		req.Offline = req.Offline || logged.Offline && req.Model == ""
	}

	dirs, err := resolveDirs(c.Project, req.AddDirs)
	if err != nil {
		return err
	}
	given := len(dirs)
	for _, dir := range logged.AddDirs {
		if logged.Workspace == c.Project.Places.Workspace && isRealFolder(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) > given {
		req.AddDirs = dirs
		c.Project, err = project.Load(req.Caller, dirs)
		if err != nil {
			return err
		}
	}
	c.options.Store(&protocol.Options{
		Workspace: c.Project.Places.Workspace, AddDirs: dirs, System: req.System, Offline: req.Offline, NoTools: req.NoTools,
		MaxSteps: req.MaxSteps, MaxCostUSD: req.MaxCostUSD, JSONSchema: req.JSONSchema,
		Until: strings.TrimSpace(req.Until), Unattended: req.Approvals == protocol.ParkTurn,
		Title: logged.Title, Effort: logged.Effort, ModeAfterPlan: c.settlePlanning(state, askedMode),
	})
	return nil
}

func resolveDirs(p *project.Project, names []string) ([]string, error) {
	var dirs []string
	for _, name := range names {
		resolved, _ := workspace.Real(p.Places.Abs(name)) // one that does not resolve fails below
		if !isRealFolder(resolved) {
			return nil, protocol.Errorf(protocol.Invalid, "--add-dir %s: there is no such folder", name)
		}
		dirs = append(dirs, resolved)
	}
	return dirs, nil
}

// isRealFolder is false for a folder that has since become a link, which might lead anywhere.
func isRealFolder(path string) bool {
	resolved, _ := workspace.Real(path)
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && resolved == path
}

// ChangeOptions changes what a restart goes on with.
func (c *Conversation) ChangeOptions(change func(*protocol.Options)) error {
	for {
		old := c.options.Load()
		changed := *old
		changed.AddDirs = slices.Clone(old.AddDirs)
		change(&changed)
		if c.options.CompareAndSwap(old, &changed) {
			break
		}
	}
	if c.Log.State().Seq == 0 {
		return nil // the first turn logs them
	}
	return c.Log.Append(c.optionEvents()...)
}

// optionEvents bring the log's options up to date.
func (c *Conversation) optionEvents() []protocol.Event {
	options := c.options.Load()
	if reflect.DeepEqual(*options, loggedOptions(c.Log.State())) {
		return nil
	}
	return []protocol.Event{{Type: protocol.EventOptions, Options: options}}
}

// admitClient lets one more client attach, unless it asks for terms that the conversation does not run under.
func (c *Conversation) admitClient(req protocol.OpenRequest, p *project.Project) error {
	own := c.options.Load()
	dirs, err := resolveDirs(p, req.AddDirs)
	if err != nil {
		return err
	}
	model := c.Model()
	mode := c.Mode()
	if req.Plan { // its mode is the one for after the plan
		mode = own.ModeAfterPlan
	}
	fits := p.Places.Home == c.Project.Places.Home && p.Places.Workspace == own.Workspace &&
		isUnsetOr(req.Mode, mode) && isUnsetOr(req.Plan, c.Planning()) && isUnsetOr(req.System, own.System) &&
		isUnsetOr(req.Worktree, own.Worktree != "") && isUnsetOr(req.Offline, own.Offline) && isUnsetOr(req.NoTools, own.NoTools) &&
		isUnsetOr(req.MaxSteps, own.MaxSteps) && isUnsetOr(req.MaxCostUSD, own.MaxCostUSD) &&
		isUnsetOr(string(req.JSONSchema), string(own.JSONSchema)) && req.Record == "" && isUnsetOr(req.Until, own.Until) &&
		slices.Contains([]string{"", c.Request.Model, model.ID, model.Ref()}, req.Model) &&
		!slices.ContainsFunc(dirs, func(dir string) bool { return !slices.Contains(own.AddDirs, dir) })
	if !fits {
		return protocol.Errorf(protocol.Locked, "conversation %s is open in another chela, in another folder or with other flags; add --fork to work on a copy", c.ID)
	}
	c.preface.addInput(req.Input)
	if req.Approvals == protocol.AskUser && c.asker.Policy() == protocol.ParkTurn {
		c.asker.SetPolicy(protocol.AskUser)
	}
	return nil
}

func isUnsetOr[T comparable](asked, inForce T) bool {
	var unset T
	return asked == unset || asked == inForce
}
