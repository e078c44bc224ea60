package policy

import (
	"fmt"
	"slices"
)

// The lists that only a Restriction adds to.
const (
	readsBlock = "reads.always_block"
	readsAsk   = "reads.ask"
	hostsBlock = "hosts.always_block"
	hostsAsk   = "hosts.ask"
)

// A Restriction is a deny or ask rule from another program's settings. It
// can only take away, so its file needs no trust.
type Restriction struct {
	// Effect is Deny or Ask.
	Effect Effect
	// Kind is Command, Read, Write, Navigate or BuiltinTool, which stands for any tool.
	Kind Kind
	// Pattern is written as in permissions.yaml.
	Pattern string
	// ProgramsMayRead keeps a path that the model may not read open to builds and tests.
	ProgramsMayRead bool
	// File and Written say where the rule stands and how it reads there.
	File, Written string
}

func (r Restriction) list() string {
	block, ask := toolsBlock, toolsAsk
	switch r.Kind {
	case Command:
		block, ask = terminalBlock, terminalAsk
	case Write:
		block, ask = editsBlock, editsAsk
	case Navigate:
		block, ask = hostsBlock, hostsAsk
	case Read:
		block, ask = filesystemDeny, readsAsk
		if r.ProgramsMayRead {
			block = readsBlock
		}
	}
	if r.Effect == Deny {
		return block
	}
	return ask
}

// Restrict adds rules to a Policy that is not yet in use. One that cannot be read becomes a warning.
func (p *Policy) Restrict(restrictions ...Restriction) {
	for _, r := range restrictions {
		m, err := p.compile(Rule{List: r.list(), Pattern: r.Pattern}, "")
		m.origin = fmt.Sprintf("%s: %s %q", r.File, r.Effect, r.Written)
		if err != nil {
			m.inert = err.Error()
		}
		if m.inert != "" {
			p.Warnings = append(p.Warnings, m.origin+" does not hold: "+m.inert)
			continue
		}
		p.rules[m.List] = append(p.rules[m.List], m)
		p.restrictions = append(p.restrictions, r)
	}
}

// restrictedBy reports whether rules from a file are in force. Editing that file would lift them.
func (p *Policy) restrictedBy(file string) bool {
	return slices.ContainsFunc(p.restrictions, func(r Restriction) bool { return r.File == file })
}

func (p *Policy) restrictRead(s Situation, path string, d Decision) Decision {
	if m := p.findPath(readsBlock, s, path); m != nil {
		return byRule(Deny, m, path+" may not be read")
	}
	if m := p.findPath(readsAsk, s, path); m != nil {
		return stricter(d, byRule(Ask, m, "reading "+path+" always asks"))
	}
	return d
}

func (p *Policy) restrictHost(s Situation, hostport string, d Decision) Decision {
	matches := func(m *matcher) bool { return m.host.matches(splitHost(hostport)) }
	if m := p.find(hostsBlock, s, matches); m != nil {
		return byRule(Deny, m, hostport+" may not be opened")
	}
	if m := p.find(hostsAsk, s, matches); m != nil {
		return stricter(byRule(Ask, m, "opening "+hostport+" always asks"), d)
	}
	return d
}

// HiddenFromModel is Hidden, and also true of what only the model, and not a build, may not read.
func (p *Policy) HiddenFromModel(path string) bool {
	return p.Hidden(path) || p.findPath(readsBlock, Situation{}, path) != nil
}

// AsksToRead reports whether a rule has every read of a path ask, so that a search of its folder must pass over it.
func (p *Policy) AsksToRead(path string) bool {
	return p.findPath(readsAsk, Situation{}, path) != nil
}
