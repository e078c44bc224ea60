package policy

import (
	"os"
	"path/filepath"
	"strings"

	"chela/internal/protocol"
	"chela/internal/system/workspace"
)

// Hidden reports whether an absolute path may not be read, whoever approves.
// It is for walkers, and makes no system call for an ordinary file.
func (p *Policy) Hidden(path string) bool {
	_, closed := p.closed(Situation{}, path, false)
	return closed
}

// closed returns the verdict on a path that holds secrets, or that a rule denies.
func (p *Policy) closed(s Situation, path string, writes bool) (Decision, bool) {
	if m := p.findPath(filesystemDeny, s, path); m != nil {
		return byRule(Deny, m, path+" is closed"), true
	}
	if p.closesEnvFile(path, writes) && !p.reopened(path, writes, func(pp pathPattern) bool {
		return strings.HasPrefix(filepath.Base(filepath.Join(pp.dir, pp.glob)), ".env")
	}) {
		return builtIn(Deny, ".env files", path+" holds secrets; use .env.example, or ask the user to edit it"), true
	}
	z, home := p.zones(), string(p.Places.Home)
	for _, closed := range z.closedAround(path) {
		if !within(path, closed) {
			continue
		}
		if p.reopened(path, writes, func(pp pathPattern) bool { return within(pp.dir, closed) && pp.dir != home }) {
			continue
		}
		if closed != home {
			return builtIn(Deny, "credentials", path+" holds credentials or private history"), true
		}
		// Long output lies in folders with random names, which only their own conversations are told.
		if !z.opensInHome(path, home, writes) || path == SpillDir(p.Places.Home) {
			return builtIn(Deny, "chela's own files", path+" is one of chela's own keys, settings or records"), true
		}
	}
	return Decision{}, false
}

func (z *zones) opensInHome(path, home string, writes bool) bool {
	for _, dir := range z.work {
		if dir != home && within(dir, home) && within(path, dir) {
			return true
		}
	}
	for _, dir := range z.library {
		if !writes && dir != home && within(dir, home) && within(path, dir) {
			return true
		}
	}
	// The private workspace is the user's folder like any other.
	return within(path, filepath.Join(home, "workspace"))
}

// reopened reports whether a rule of the user's opens a path, and is as
// specific as the built-in rule that closes it.
func (p *Policy) reopened(path string, writes bool, specific func(pathPattern) bool) bool {
	for _, key := range []string{filesystemAllow, sandboxWrite, sandboxRead} {
		for _, m := range p.rules[key] {
			for _, pp := range m.paths {
				if (!writes || key != sandboxRead) && pp.matches(path) && specific(pp) {
					return true
				}
			}
		}
	}
	return false
}

func (p *Policy) decideRead(s Situation, path string) Decision {
	path = filepath.Clean(path)
	if d, closed := p.closed(s, path, false); closed {
		return d
	}
	if z := p.zones(); within(path, z.work...) || within(path, z.library...) || within(path, s.Temp) {
		return byMode(Allow, s.Mode, "the workspace may be read")
	}
	for _, key := range []string{filesystemAllow, sandboxRead, sandboxWrite} {
		if m := p.findPath(key, s, path); m != nil {
			return byRule(Allow, m, "this path may be read")
		}
	}
	d := p.outside(s, path)
	if d.Effect == Ask && s.Readable != nil && s.Readable(path) {
		return byMode(Allow, s.Mode, "commands can read it too")
	}
	return d.granting(sandboxRead, p.grantPath(path))
}

func (p *Policy) outside(s Situation, path string) Decision {
	effect := p.File.Filesystem.OutsideWorkspace
	if effect == Ask && s.Mode == protocol.FullAccess {
		return byMode(Allow, s.Mode, "paths outside the workspace are open")
	}
	return bySetting(effect, "filesystem.outside_workspace", path+" is outside the workspace")
}

// grantPath is the repository or else the folder around a path, unless that would open much more than was asked for.
func (p *Policy) grantPath(path string) string {
	dir := path
	if !workspace.IsFolder(path) {
		dir = filepath.Dir(path)
	}
	if dir != path && p.isWide(dir) {
		return escapeGlob(path)
	}
	return strings.TrimSuffix(escapeGlob(p.projectAround(dir)), "/") + "/**"
}

func (p *Policy) isWide(dir string) bool {
	return within(p.Places.UserHome, dir) || within(p.Places.Workspace, dir) || filepath.Dir(filepath.Dir(dir)) == filepath.Dir(dir)
}

// projectAround is the repository that a folder is in, or else the folder. Work on
// another project would otherwise ask anew for each of its folders.
func (p *Policy) projectAround(dir string) string {
	// The home's hidden folders hold what the user's programs run and trust.
	if rest, inHome := below(dir, p.Places.UserHome); inHome && strings.HasPrefix(rest, ".") {
		return dir
	}
	for top := dir; !p.isWide(top); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top
		}
	}
	return dir
}

// guarded returns the verdict on a change that the rules single out, in any mode.
func (p *Policy) guarded(s Situation, path string) (Decision, bool) {
	if d, closed := p.closed(s, path, true); closed {
		return d, true
	}
	if m := p.findPath(editsBlock, s, path); m != nil {
		return byRule(Deny, m, path+" may not be changed"), true
	}
	if s.Mode == protocol.ReadOnly {
		return byMode(Deny, s.Mode, "nothing may be changed in this mode"), true
	}
	if name := p.controlFolder(path); name != "" && s.Mode != protocol.FullAccess && !p.reopened(path, true, func(pp pathPattern) bool {
		return strings.Contains(pp.String()+"/", "/"+name+"/")
	}) {
		return builtIn(Deny, name+" folders", path+" decides what runs outside the sandbox; ask the user to change it"), true
	}
	if s.Mode != protocol.FullAccess && within(path, p.zones().hookFiles...) {
		return builtIn(Deny, "hooks", path+" holds hooks or rules that guard this conversation; ask the user to change it"), true
	}
	if s.Mode != protocol.FullAccess && p.isGitHook(path) {
		return builtIn(Deny, "git hooks", path+" runs outside the sandbox at the user's next git command; ask the user to change it"), true
	}
	return Decision{}, false
}

// controlFolder names the .git or .chela that a path is in, if any.
func (p *Policy) controlFolder(path string) string {
	rest := path
	for _, dir := range []string{string(p.Places.Home), p.Places.Root} {
		if inner, ok := below(path, dir); ok && len(inner) < len(rest) {
			rest = inner
		}
	}
	rest = strings.ToLower(filepath.ToSlash(rest))
	if strings.HasSuffix("/"+rest, "/.git/info/exclude") {
		return ""
	}
	for name := range strings.SplitSeq(rest, "/") {
		if name = strings.TrimRight(name, ". "); name == ".git" || name == ".chela" {
			return name
		}
	}
	return ""
}

func (p *Policy) writable(s Situation, path string) bool {
	return within(path, p.zones().work...) || within(path, s.Temp) || p.findPath(filesystemAllow, s, path) != nil || p.findPath(sandboxWrite, s, path) != nil
}

func (p *Policy) decideWrite(s Situation, path string) Decision {
	path = filepath.Clean(path)
	if d, ok := p.guarded(s, path); ok {
		return d
	}
	allowed := p.findPath(editsAllow, s, path)
	d := byMode(Allow, s.Mode, "edits run unasked")
	switch {
	case allowed != nil:
		d = byRule(Allow, allowed, "this path may be changed")
	case s.Mode == protocol.AskFirst:
		d = byMode(Ask, s.Mode, "every edit waits for approval").granting(editsAllow, escapeGlob(path))
	}
	if !p.writable(s, path) {
		if outside := p.outside(s, path); outside.Effect == Deny || allowed == nil {
			d = stricter(outside.granting(sandboxWrite, p.grantPath(path)), d)
		}
	}
	if m := p.findPath(editsAsk, s, path); m != nil {
		d = stricter(byRule(Ask, m, "changes to "+path+" always ask"), d)
	}
	return d
}

func (p *Policy) decideOpenEnv(s Situation, project string) Decision {
	if m := p.findPath(sandboxEnvFiles, s, project); m != nil {
		return byRule(Allow, m, "this project's commands may read its .env files")
	}
	if s.Mode == protocol.FullAccess {
		return byMode(Allow, s.Mode, "commands are not confined")
	}
	return builtIn(Ask, ".env files", "a command wants this project's .env files; their values stay masked in its output").
		granting(sandboxEnvFiles, escapeGlob(project))
}
