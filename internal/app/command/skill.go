package command

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"chela/internal/app/engine"
	"chela/internal/app/project"
	"chela/internal/extension/skill"
	"chela/internal/protocol"
	"chela/internal/system/config"
	"chela/internal/system/spelling"
)

func skillCommands() []engine.Command {
	inProject := engine.Flag{Name: "project", Help: "in this project's .chela/skills, and not the home's"}
	return []engine.Command{
		{Name: "skill", Args: "[NAME [ARGUMENTS]]", Help: "Run a skill", Only: engine.Slash, Style: engine.AsTyped, Run: typed(runSkill)},
		{Name: "skills", Help: "List the skills and command files", Data: true, Run: withProject(listSkills)},
		{Name: "skills list", Help: "List the skills and command files", Data: true, Run: withProject(listSkills)},
		{Name: "skills show", Args: "NAME", Style: engine.Phrase, Help: "Show a skill as the model gets it", Run: withProject(showSkill)},
		{Name: "skills install", Args: "SOURCE", Style: engine.Phrase, Help: "Install the skills in a folder or a git URL", Run: withProject(installSkills),
			Flags: []engine.Flag{inProject, {Name: "force", Help: "replace a skill of the same name"}}},
		{Name: "skills remove", Args: "NAME", Style: engine.Phrase, Help: "Delete an installed skill", Run: withProject(removeSkill), Flags: []engine.Flag{inProject}},
	}
}

func runSkill(ctx context.Context, c *engine.Conversation, line string) (protocol.Reply, error) {
	if line == "" {
		reply := protocol.Reply{Text: "Run a skill"}
		c.Project.Skills.Reload()
		for _, s := range c.Project.Skills.Commands() {
			reply.Pick = append(reply.Pick, protocol.Option{Label: s.Name, Detail: brief(s.Description), Value: "/skill " + s.Name})
		}
		return reply, nil
	}
	name := strings.Fields(line)[0]
	s, err := findSkill(c.Project, name)
	if err != nil {
		return protocol.Reply{}, err
	}
	if !s.ForUser {
		return usage("%s is for the model alone: its SKILL.md says user-invocable: false", s.Name)
	}
	return c.StartSkill(ctx, s, strings.TrimPrefix(line, name), "/skill "+line)
}

func listSkills(_ context.Context, call *engine.Call, p *project.Project) (protocol.Reply, error) {
	p.Skills.Reload()
	skills := p.Skills.Skills()
	for _, s := range p.Skills.Commands() {
		if s.Command {
			skills = append(skills, s)
		}
	}
	var rows [][]string
	for _, s := range skills {
		name := s.Name
		if !s.ForModel {
			name = "/" + name
		}
		rows = append(rows, []string{name, brief(s.Description), shortPath(p.Places, cmp.Or(s.Path, "(shipped)"))})
	}
	call.Warn(p.Skills.Warnings()...)
	return withList(Table(rows), skills)
}

// shortPath writes a path from the workspace, or else from "~".
func shortPath(places config.Places, path string) string {
	if rest, ok := strings.CutPrefix(path, places.Workspace+string(filepath.Separator)); ok {
		return rest
	}
	if rest, ok := strings.CutPrefix(path, places.UserHome+string(filepath.Separator)); ok {
		return filepath.Join("~", rest)
	}
	return path
}

func findSkill(p *project.Project, name string) (skill.Skill, error) {
	s, ok := p.Skills.Find(name)
	if ok {
		return s, nil
	}
	var known []string
	for _, s := range p.Skills.Commands() {
		known = append(known, s.Name)
	}
	message := fmt.Sprintf("there is no skill %q", name)
	if near := spelling.Suggest(name, known); near != "" {
		message += "; did you mean " + near + "?"
	}
	return s, protocol.Errorf(protocol.NotFound, "%s", strings.Join(append([]string{message}, p.Skills.Warnings()...), "\n"))
}

func showSkill(ctx context.Context, call *engine.Call, p *project.Project) (protocol.Reply, error) {
	s, err := findSkill(p, call.Arg(0))
	if err != nil {
		return protocol.Reply{}, err
	}
	text, err := s.Expand(ctx, "", nil)
	return told(err, "%s", text)
}

func skillInstaller(call *engine.Call, p *project.Project) skill.Installer {
	env := config.WithNetworkSettings(p.Places.Home, p.Env)
	installer := skill.Installer{Into: p.Places.Home.Path("skills"), Env: env, Replace: call.On("force")}
	if call.On("project") {
		installer.Into = filepath.Join(projectFolder(p.Places), "skills")
	}
	return installer
}

func installSkills(ctx context.Context, call *engine.Call, p *project.Project) (protocol.Reply, error) {
	source := call.Arg(0)
	if !skill.IsURL(source) {
		source = call.Abs(source)
	}
	installed, warnings, err := skillInstaller(call, p).Install(ctx, source)
	call.Warn(warnings...)
	p.Skills.Reload()
	var lines []string
	for _, s := range installed {
		lines = append(lines, fmt.Sprintf("Installed %s in %s.", s.Name, filepath.Dir(s.Path)))
	}
	return told(err, "%s", strings.Join(lines, "\n"))
}

func removeSkill(_ context.Context, call *engine.Call, p *project.Project) (protocol.Reply, error) {
	defer p.Skills.Reload()
	return told(skillInstaller(call, p).Remove(call.Arg(0)), "Removed %s.", call.Arg(0))
}
