package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"chela/internal/system/config"
	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

// A Policy is the rules in force at one place. It is safe for concurrent use.
type Policy struct {
	File File
	// Places differs from what Load was given only under filesystem.workspace_root.
	// Trust in the launch folder says nothing of that one, so the caller starts over there.
	Places config.Places
	// Warnings name the rules that can match nothing.
	Warnings []string

	// project is the root that rules for one project are bound to. Its other checkouts share it.
	project string
	// restrictions are the rules that came from another program's settings.
	restrictions []Restriction
	// gitHooks lists what git runs from outside .git.
	gitHooks func() []string

	env   config.Env
	rules map[string][]*matcher
	// grants caches the compiled form of a conversation's rules.
	grants sync.Map
	zones  func() *zones
	// guardsKept says that KeepGuards was called.
	guardsKept bool
	envFiles   envFiles
}

type source struct {
	path, text string
	// base is the folder that relative paths start from; "" is the workspace.
	base string
	// before has each list's length before this file added to it.
	before []list
	after  []list
	// projectRules are those that this file added.
	projectRules []ProjectRule
}

// Load reads the home's rules and, if it is trusted, the project's. A mistake
// is a *config.Error. addDirs are further folders of the workspace.
func Load(places config.Places, env config.Env, trusted bool, addDirs []string) (*Policy, error) {
	return load(places, places.Root, env, trusted, addDirs)
}

func load(places config.Places, project string, env config.Env, trusted bool, addDirs []string) (*Policy, error) {
	p := &Policy{File: defaults(), Places: places, project: project, env: env, rules: map[string][]*matcher{}}
	p.gitHooks = sync.OnceValue(p.findGitHooks)
	sources := []source{{path: places.Home.Path(FileName)}}
	if err := p.read(&sources[0]); err != nil {
		return nil, err
	}
	if trusted && p.Places == places && places.Project != "" && places.Project != string(places.Home) {
		sources = append(sources, source{path: filepath.Join(places.Project, FileName), base: filepath.Dir(places.Project)})
		if err := p.read(&sources[1]); err != nil {
			return nil, err
		}
	}
	for _, s := range sources {
		if err := p.compileAll(s); err != nil {
			return nil, err
		}
	}
	dirs := make([]string, len(addDirs))
	for i, dir := range addDirs {
		dirs[i] = realPath(places.Abs(dir))
	}
	p.zones = sync.OnceValue(func() *zones { return p.newZones(dirs) })
	return p, nil
}

func (p *Policy) read(s *source) (err error) {
	if s.text, err = safefile.ReadText(s.path); err != nil {
		return config.ReadError(s.path, err)
	}
	root := p.File.Filesystem.WorkspaceRoot
	s.before = p.File.lists()
	earlier := len(p.File.ProjectRules)
	if err := config.DecodeYAML(s.path, s.text, &p.File); err != nil {
		return err
	}
	s.after = p.File.lists()
	s.projectRules = p.File.ProjectRules[earlier:]
	if now := p.File.Filesystem.WorkspaceRoot; now != root && now != "" {
		if err := p.moveWorkspace(now, s.base); err != nil {
			return &config.Error{Path: s.path, Line: config.LineOf(s.text, "filesystem.workspace_root"), Message: "filesystem.workspace_root: " + err.Error()}
		}
	}
	return nil
}

func (p *Policy) moveWorkspace(dir, base string) error {
	if base != "" {
		return errors.New("only the home's file may set it")
	}
	dir, err := p.expandPath(dir)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(dir) {
		dir = p.Places.Home.Path(dir)
	}
	if filepath.Clean(dir) == p.Places.Home.Path("workspace") {
		dir = p.Places.UserHome // which stands for the private workspace
	}
	if !workspace.IsFolder(dir) {
		return fmt.Errorf("%s is not a folder", dir)
	}
	moved, err := config.Locate(dir, p.env)
	if err == nil && moved.Workspace != p.Places.Workspace {
		moved.Home = p.Places.Home
		p.Places = moved
	}
	return err
}

func (p *Policy) compileAll(s source) error {
	for i, l := range s.after {
		for n, pattern := range l.patterns[len(s.before[i].patterns):] {
			if err := p.addRule(s, Rule{List: l.key, Pattern: pattern}, l.key, n); err != nil {
				return err
			}
		}
	}
	for n, entry := range s.projectRules {
		root, err := p.expandPath(entry.Project)
		if err != nil || !filepath.IsAbs(root) {
			return s.mistake(projectRules, n, projectRules+": project must be a full path, or start with ~")
		}
		if entry.List != terminalAllow && entry.List != terminalUnsandboxed {
			return s.mistake(projectRules, n, projectRules+": list must be "+terminalUnsandboxed+" or "+terminalAllow)
		}
		if fold(realPath(root)) != fold(p.project) {
			continue
		}
		if err := p.addRule(s, Rule{List: entry.List, Pattern: entry.Pattern, Project: p.project}, projectRules, n); err != nil {
			return err
		}
	}
	return nil
}

// addRule compiles the rule that is item n under key in a file.
func (p *Policy) addRule(s source, rule Rule, key string, n int) error {
	m, err := p.compile(rule, s.base)
	switch {
	case err != nil:
		return s.mistake(key, n, fmt.Sprintf("%s: %v", m.Rule, err))
	case m.inert != "":
		p.Warnings = append(p.Warnings, s.mistake(key, n, fmt.Sprintf("%s matches nothing: %s", m.Rule, m.inert)).Error())
	default:
		m.everywhere = s.base == "" && rule.Project == ""
		p.rules[rule.List] = append(p.rules[rule.List], m)
	}
	return nil
}

func (s source) mistake(key string, n int, message string) error {
	return &config.Error{Path: s.path, Line: config.LineOf(s.text, fmt.Sprintf("%s.%d", key, n)), Message: message}
}

// A matcher is a Rule made ready; which fields are set depends on its list.
type matcher struct {
	Rule
	command commandPattern
	paths   []pathPattern
	host    hostPattern
	// inert says why the rule can never match.
	inert string
	// everywhere marks a rule of the home's file that holds in every project.
	everywhere bool
	// origin names a rule that is written in another program's settings.
	origin string
}

// String names the rule as its author wrote it.
func (m *matcher) String() string { return cmp.Or(m.origin, m.Rule.String()) }

func (p *Policy) compile(rule Rule, base string) (m *matcher, err error) {
	m = &matcher{Rule: rule}
	pattern := strings.TrimSpace(rule.Pattern)
	switch section, _, _ := strings.Cut(rule.List, "."); {
	case pattern == "":
		m.inert = "it is empty"
	case section == "terminal":
		m.command, m.inert = p.compileCommand(pattern, rule.List == terminalAllow || rule.List == terminalUnsandboxed)
	case section == "tools":
		m.Pattern = pattern
		if strings.ContainsAny(pattern, "( ") {
			m.inert = "this list takes tools' names; commands belong under terminal"
		}
	case rule.List == browserHosts || rule.List == sandboxHosts || section == "hosts":
		m.host, m.inert = compileHost(pattern)
	default:
		m.paths, err = p.compilePath(pattern, base, rule.List)
	}
	return m, err
}

// list returns the rules of one list, a conversation's grants included.
func (p *Policy) list(key string, s Situation) []*matcher {
	rules := p.rules[key]
	for _, grant := range s.Grants {
		if grant.List != key || grant.Project != "" && grant.Project != p.project {
			continue
		}
		cached, ok := p.grants.Load(grant)
		if !ok {
			m, err := p.compile(grant, "")
			if err != nil || m.inert != "" {
				continue
			}
			cached, _ = p.grants.LoadOrStore(grant, m)
		}
		rules = append(rules[:len(rules):len(rules)], cached.(*matcher))
	}
	return rules
}

// find returns the first rule of a list that passes the test, or nil.
func (p *Policy) find(key string, s Situation, test func(*matcher) bool) *matcher {
	for _, m := range p.list(key, s) {
		if test(m) {
			return m
		}
	}
	return nil
}
