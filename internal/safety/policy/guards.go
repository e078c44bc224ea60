package policy

import "chela/internal/protocol"

// KeepGuards adds all that the project's file forbids, and nothing that it
// allows. It is for a file that the user accepted, in a project that lost its
// trust over another: else a command could lift the project's blocks by
// touching .mcp.json.
func (p *Policy) KeepGuards() error {
	trusted, err := Load(p.Places, p.env, true, nil)
	if err != nil {
		return err
	}
	for _, key := range []string{terminalAsk, terminalBlock, filesystemDeny, editsAsk, editsBlock, toolsAsk, toolsBlock} {
		p.rules[key] = trusted.rules[key]
	}
	own, theirs := &p.File, trusted.File
	own.Mode = protocol.Weaker(own.Mode, theirs.Mode)
	own.Browser.Enabled = own.Browser.Enabled && theirs.Browser.Enabled
	if own.Terminal.Default == RunSandboxed || theirs.Terminal.Default == DenyUnlisted {
		own.Terminal.Default = theirs.Terminal.Default
	}
	for effect, other := range map[*Effect]Effect{
		&own.Filesystem.OutsideWorkspace: theirs.Filesystem.OutsideWorkspace,
		&own.Browser.Navigate:            theirs.Browser.Navigate,
		&own.Browser.Interact:            theirs.Browser.Interact,
		&own.Browser.Search:              theirs.Browser.Search,
	} {
		*effect = stricter(Decision{Effect: *effect}, Decision{Effect: other}).Effect
	}
	p.guardsKept = true
	return nil
}
