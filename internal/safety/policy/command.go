package policy

import (
	"cmp"
	"slices"
	"strings"

	"chela/internal/protocol"
	"chela/internal/safety/policy/script"
	"chela/internal/system/config"
)

// A line is one command line under judgement.
type line struct {
	script.Script
	p      *Policy
	s      Situation
	action Action
}

func (p *Policy) decideCommand(s Situation, a Action) Decision {
	l := p.parseLine(s, a, script.Parse)
	d := l.judge()
	if d.Effect != Allow && l.ChangesDir && l.staysInSandbox() {
		// A cd that fails is rare, and in the sandbox it does no harm that undo cannot mend.
		l = p.parseLine(s, a, script.ParseAssumingCd)
		d = l.judge()
	}
	if d.Effect == Ask && len(d.Grants) > 0 {
		// Offer only rules that would really spare the next question.
		l.s.Grants = slices.Concat(s.Grants, d.Grants)
		if len(d.Grants) > maxGrants || l.judge().Effect != Allow {
			d.Grants = nil
		}
	}
	return d
}

const maxGrants = 5

// parseLine reads a command with the variables that it will start with.
func (p *Policy) parseLine(s Situation, a Action, parse func(command, dir, home string, env config.Env) script.Script) line {
	left := config.Env(strings.Split(a.Variables, "\x00"))
	home, changed := left.Lookup("HOME")
	if !changed {
		home = p.Places.UserHome
	}
	env := slices.Concat(p.commandEnv(s), left)
	l := line{Script: parse(a.Target, cmp.Or(a.Dir, p.Places.Workspace), home, env), p: p, s: s, action: a}
	if l.Unseen != script.NoSource && l.Opaque == "" && !l.runsUnseenCode() {
		l.Opaque = "a shell runs code that is not on the command line"
	}
	return l
}

func (l *line) staysInSandbox() bool {
	_, outside := l.needsOutside()
	return !outside && l.s.Mode != protocol.FullAccess && l.s.Sandboxed != nil && l.s.Sandboxed()
}

// commandEnv is the variables that a command starts with. Its TMPDIR is known only in the sandbox.
func (p *Policy) commandEnv(s Situation) config.Env {
	if s.Mode == protocol.FullAccess {
		s.Temp = ""
	}
	return append(slices.Clip(p.env), "TMPDIR="+s.Temp)
}

// runsUnseenCode reports whether code from a file or a program counts as a script
// does. It does not if a rule of the user's might have applied to it.
func (l *line) runsUnseenCode() bool {
	if len(l.p.list(terminalBlock, l.s))+len(l.p.list(terminalAsk, l.s)) > 0 || l.p.File.Terminal.Default != RunSandboxed {
		return false
	}
	return l.s.Mode == protocol.FullAccess || l.s.Mode != protocol.AskFirst && l.Unseen == script.LocalScript && l.s.Sandboxed != nil && l.s.Sandboxed()
}

func (l *line) judge() Decision {
	d := l.restrictions()
	if d.Effect == Deny {
		return d
	}
	var where Decision
	if why, outside := l.needsOutside(); outside && l.s.Mode != protocol.FullAccess {
		where = l.judgeOutside(why)
	} else {
		where = l.judgeInside()
	}
	if d.Effect == Allow {
		return where
	}
	return stricter(d, where)
}

// restrictions applies the block and ask rules, the user's and the built-in ones.
func (l *line) restrictions() Decision {
	d := Decision{Effect: Allow}
	for _, m := range l.p.list(terminalBlock, l.s) {
		switch m.command.catches(l.action.Target, l.Parts) {
		case yes:
			return byRule(Deny, m, "this command is blocked")
		case maybe:
			d = stricter(d, byRule(Ask, m, "an argument that is only known at run time could make this a blocked command"))
		}
	}
	if l.Opaque != "" {
		d = stricter(d, builtIn(Ask, "unresolved command", "the rules cannot judge this command: "+l.Opaque))
	}
	for _, m := range l.p.list(terminalAsk, l.s) {
		if m.command.catches(l.action.Target, l.Parts) != no {
			d = stricter(d, byRule(Ask, m, "this command always asks"))
			break
		}
	}
	var seen []string
	for _, part := range l.Parts {
		if m, path := l.deniedArgument(part); m != nil {
			return byRule(Deny, m, path+" is closed")
		}
		d = l.restrictReader(part, d)
		if d.Effect == Deny {
			return d
		}
		h := l.hazard(part)
		if h.name == "" || slices.Contains(seen, h.name) || l.unlocks(part, func(named *script.Part) bool { return l.hazard(named).name == h.name }) {
			continue
		}
		if verdict := l.judgeHazard(h, part); verdict.Effect != Allow {
			seen = append(seen, h.name)
			d = stricter(d, verdict)
		}
	}
	for _, r := range l.Redirects {
		if d = stricter(d, l.judgeRedirect(r)); d.Effect == Deny {
			break
		}
	}
	return d
}

// unlocks reports whether an allow rule matches a part and itself names what
// the built-in rule is about: "git push --force *" does, and "git *" does not.
func (l *line) unlocks(part *script.Part, specific func(named *script.Part) bool) bool {
	return l.allowedBy(part, func(m *matcher) bool {
		named := l.named(m, part)
		return named != nil && specific(named)
	}, terminalAllow, terminalUnsandboxed) != nil
}

// named is the command that a rule spells out for a part, less any wrapper before it; nil for a lone star.
func (l *line) named(m *matcher, part *script.Part) *script.Part {
	words := m.command.literal()
	if len(words) == 0 {
		return nil
	}
	start := slices.IndexFunc(words, func(w script.Word) bool { return script.ProgramName(w.Text) == part.Program() })
	return &script.Part{Words: words[max(0, start):], Dirs: part.Dirs}
}

// allowedBy finds a rule for the part itself, or for a wrapper together with the part's program.
func (l *line) allowedBy(part *script.Part, accept func(*matcher) bool, keys ...string) *matcher {
	if part.Altered {
		return nil
	}
	for _, key := range keys {
		if m := l.p.find(key, l.s, func(m *matcher) bool {
			if part.HasInput && m.Project != "" && !strings.HasSuffix(m.Pattern, "*") {
				return false // an exact command with other input, as in "echo 'drop table t' | psql app"
			}
			matches := m.command.allows(part.Words)
			for outer := part.Outer; outer != nil && !matches; outer = outer.Outer {
				matches = m.command.allows(outer.Words) && (outer.Launcher || slices.ContainsFunc(m.command.steps[0][1:], func(w script.Word) bool {
					return w.Text == part.Words[0].Text || strings.HasPrefix(w.Text, part.Words[0].Text+" ") && !strings.Contains(w.Text, "*")
				}))
			}
			return matches && (accept == nil || accept(m))
		}); m != nil {
			return m
		}
	}
	return nil
}

// needsRule is false for what only arranges other commands.
func needsRule(part *script.Part) bool {
	if part.Transparent {
		return part.Altered || !isSystemProgram(part.Words[0].Text)
	}
	return !slices.Contains([]string{"cd", "true", "false", ":"}, part.Words[0].Text)
}

// unlisted returns the parts that no allow rule covers, and a rule that covers another.
func (l *line) unlisted() (parts []*script.Part, rule *matcher) {
	for _, part := range l.Parts {
		m := l.allowedBy(part, nil, terminalAllow, terminalUnsandboxed)
		rule = cmp.Or(rule, m)
		if m == nil && needsRule(part) {
			parts = append(parts, part)
		}
	}
	return parts, rule
}

func (l *line) whitelisted(unlisted []*script.Part, rule *matcher) (Decision, bool) {
	if l.p.File.Terminal.Default != DenyUnlisted || len(unlisted) == 0 && rule != nil && l.Opaque == "" && !l.Alters {
		return Decision{}, true
	}
	what := "this command"
	if len(unlisted) > 0 {
		what = shortRule(unlisted[0])
	}
	return bySetting(Deny, "terminal.default", "only commands under "+terminalAllow+" may run, and none matches "+cmp.Or(what, "this command")), false
}

// judgeInside decides on a command that stays in the sandbox, where there is one.
func (l *line) judgeInside() Decision {
	unlisted, rule := l.unlisted()
	if d, ok := l.whitelisted(unlisted, rule); !ok {
		return d
	}
	mode, listed := l.s.Mode, len(unlisted) == 0 && rule != nil && !l.Alters
	if mode == protocol.FullAccess {
		d := byMode(Allow, mode, "commands run unasked, outside the sandbox")
		d.Unsandboxed = true
		return d
	}
	confined := l.s.Sandboxed != nil && l.s.Sandboxed()
	var d Decision
	switch {
	case !confined && (mode == protocol.ReadOnly || !listed || l.touchesTooMuch()):
		d = builtIn(Ask, "no sandbox", "this system cannot confine commands")
	case listed:
		d = byRule(Allow, rule, "every part of the command is on the allow list")
	case mode == protocol.AskFirst:
		d = byMode(Ask, mode, "every command waits for approval")
	case l.p.File.Terminal.Default == AskUnlisted:
		d = bySetting(Ask, "terminal.default", "no allow rule matches the whole command")
	default:
		d = Decision{Effect: Allow, Rule: "terminal.default: sandbox", Reason: "the sandbox confines it"}
	}
	if d.Effect == Ask {
		d.Grants = l.grantsFor(terminalAllow, unlisted, confined)
	}
	d.Unsandboxed = !confined
	return d
}
