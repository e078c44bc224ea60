package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"chela/internal/extension/skill"
	"chela/internal/protocol"
	"chela/internal/system/spelling"
)

// command runs a line that starts with "/" or "!".
func (c *Conversation) command(ctx context.Context, line string) (protocol.Reply, error) {
	work, leave, err := c.runner.Enter(ctx)
	if err != nil {
		return protocol.Reply{}, err
	}
	defer leave()
	reply, err := c.dispatch(work, strings.TrimSpace(line))
	if err != nil && work.Err() != nil && ctx.Err() == nil {
		// The user interrupted it, which is no fault of the request or of chela.
		return protocol.Reply{Text: "Interrupted.", Failed: true, Interrupted: true}, nil
	}
	if reply.Text != "" {
		reply.Text = c.Project.Masker.Mask(reply.Text)
	}
	reply.Data = c.maskData(reply.Data)
	return reply, err
}

// maskData leaves out data that masking would break.
func (c *Conversation) maskData(data []byte) []byte {
	data = []byte(c.Project.Masker.Mask(string(data)))
	if !json.Valid(data) {
		return nil
	}
	return data
}

// cutName splits off a line's first word.
func cutName(line string) (word, rest string) {
	end := strings.IndexFunc(line, unicode.IsSpace)
	if end < 0 {
		return line, ""
	}
	return line[:end], strings.TrimSpace(line[end:])
}

func (c *Conversation) dispatch(ctx context.Context, line string) (protocol.Reply, error) {
	if shellCommand, ok := strings.CutPrefix(line, "!"); ok {
		line = "/run " + shellCommand
	}
	word, text := cutName(line)
	name, slashed := strings.CutPrefix(word, "/")
	if !slashed {
		return protocol.Reply{}, protocol.Errorf(protocol.Invalid, `a command starts with "/" or "!"`)
	}
	command, found := c.engine.findCommand(name, Slash)
	if !found {
		return c.extension(ctx, name, text, line)
	}
	for {
		next, rest := cutName(text)
		subcommand, found := c.engine.findCommand(command.Name+" "+next, Slash)
		if !found {
			break
		}
		command = subcommand
		text = rest
	}
	return c.runCommand(ctx, &Call{Command: command, Engine: c.engine, Caller: c.Request.Caller, Conversation: c, Text: text})
}

func (c *Conversation) runCommand(ctx context.Context, call *Call) (reply protocol.Reply, err error) {
	call.parseLine()
	if err := call.check(); err != nil {
		return reply, err
	}
	run := func(ctx context.Context) error {
		reply, err = call.Command.Run(ctx, call)
		return err
	}
	if call.Command.Idle {
		err = c.Exclusive(ctx, run)
	} else {
		err = run(ctx)
	}
	if call.On(jsonFlag.Name) && reply.Data != nil {
		reply.Text = string(reply.Data)
		reply.Format = protocol.Plain
	}
	if len(call.warnings) > 0 {
		lines := slices.Concat([]string{reply.Text}, call.warnings)
		reply.Text = strings.TrimSpace(strings.Join(lines, "\n"))
	}
	return reply, err
}

// extension runs a skill, a command file or an MCP server's prompt.
func (c *Conversation) extension(ctx context.Context, name, args, line string) (protocol.Reply, error) {
	if s, ok := c.Project.Skills.Find(name); ok && s.ForUser {
		return c.StartSkill(ctx, s, args, line)
	}
	if strings.HasPrefix(name, "mcp__") {
		if err := c.Servers.WaitFor(ctx, name); err != nil {
			return protocol.Reply{}, err
		}
	}
	for _, p := range c.Servers.Prompts() {
		if p.Name != name {
			continue
		}
		text, images, err := p.Render(ctx, args)
		if err != nil {
			return protocol.Reply{}, err
		}
		parts := []protocol.Part{protocol.TextPart(c.maskAsOutput(ctx, text))}
		for _, image := range images {
			parts = append(parts, protocol.Part{Kind: protocol.PartImage, Image: &image})
		}
		return c.Start(ctx, line, parts...)
	}
	var known []string
	for _, info := range c.commandInfos() {
		known = append(known, info.Name)
	}
	if near := spelling.Suggest(name, known); near != "" {
		return protocol.Reply{}, protocol.Errorf(protocol.Invalid, "there is no command /%s; did you mean /%s?", name, near)
	}
	return protocol.Reply{}, protocol.Errorf(protocol.Invalid, "there is no command /%s; /help lists them", name)
}

// StartSkill expands a skill or a command file, and starts a turn with it.
func (c *Conversation) StartSkill(ctx context.Context, s skill.Skill, args, typed string) (protocol.Reply, error) {
	text, err := s.Expand(ctx, args, c.RunInline)
	if err != nil {
		return protocol.Reply{}, err
	}
	return c.StartWithMentions(ctx, typed, text)
}

// Start is Prompt as a command's reply.
func (c *Conversation) Start(ctx context.Context, typed string, parts ...protocol.Part) (protocol.Reply, error) {
	err := c.Prompt(ctx, typed, parts...)
	return protocol.Reply{Started: err == nil}, err
}

func (c *Conversation) commandInfos() []protocol.CommandInfo {
	var infos []protocol.CommandInfo
	for _, command := range c.engine.Commands {
		if command.On(Slash) && !command.Hidden {
			infos = append(infos, protocol.CommandInfo{Name: command.Name, Args: command.Args, Help: command.Help})
		}
	}
	for _, s := range c.Project.Skills.Commands() {
		if _, taken := c.engine.findCommand(s.Name, Slash); !taken {
			infos = append(infos, protocol.CommandInfo{Name: s.Name, Args: s.ArgumentHint, Help: s.Description, Custom: true})
		}
	}
	for _, p := range c.Servers.Prompts() {
		infos = append(infos, protocol.CommandInfo{Name: p.Name, Args: p.Args, Help: p.Help, Custom: true})
	}
	return infos
}
