package acp

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/format/picture"
	"chela/internal/format/words"
	"chela/internal/protocol"
	"chela/internal/safety/secret"
)

func userRequest(blocks []sdk.ContentBlock) (protocol.Request, error) {
	request := protocol.Request{Type: protocol.Prompt}
	var attached string
	for _, block := range blocks {
		switch {
		case block.Text != nil:
			request.Text += block.Text.Text
		case block.ResourceLink != nil:
			request.Text += " " + location(block.ResourceLink.Uri) + " "
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			resource := block.Resource.Resource.TextResourceContents
			request.Text += " " + location(resource.Uri) + " "
			attached += "\n\n" + location(resource.Uri) + ", from the editor:\n" + fence("", resource.Text)
		case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
			request.Text += " " + location(block.Resource.Resource.BlobResourceContents.Uri) + " "
		case block.Image != nil:
			data, _ := base64.StdEncoding.DecodeString(block.Image.Data) // What is left of it is no image.
			image, err := picture.Prepare("image", data)
			if err != nil {
				return request, protocol.Errorf(protocol.Invalid, "%v", err)
			}
			request.Images = append(request.Images, image)
		default:
			return request, protocol.Errorf(protocol.Invalid, "a prompt can hold text, images and files, but no audio")
		}
	}
	request.Text = strings.TrimSpace(request.Text)
	request.Input = strings.TrimSpace(attached)
	return request, nil
}

// commandLine makes the attached files arguments. Those count as typed, where only known secrets are masked, so shapes are masked here.
func commandLine(request protocol.Request) string {
	return strings.TrimSpace(request.Text + "\n\n" + secret.NewMasker(nil).Mask(request.Input))
}

func location(uri string) string {
	if file, err := url.Parse(uri); err == nil && file.Scheme == "file" {
		// On Windows the drive follows a slash: file:///C:/src.
		if rest := strings.TrimPrefix(file.Path, "/"); filepath.VolumeName(rest) != "" {
			file.Path = filepath.FromSlash(rest)
		}
		return strings.TrimSuffix(file.Path+"#"+file.Fragment, "#")
	}
	return uri
}

// fence keeps text from being read as Markdown.
func fence(language, text string) string {
	ticks := words.Fence(text)
	return ticks + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + ticks
}

func verbatim(text string) sdk.ToolCallContent {
	return sdk.ToolContent(sdk.TextBlock(fence("", text)))
}

// diffs gives each hunk of a unified diff as the text before and after, which is what editors draw.
func diffs(path, unified string) []sdk.ToolCallContent {
	var content []sdk.ToolCallContent
	for _, hunk := range strings.Split("\n"+unified, "\n@@ ")[1:] {
		header, body, _ := strings.Cut(hunk, "\n")
		var before, after strings.Builder
		for line := range strings.Lines(strings.TrimSuffix(body, "\n") + "\n") {
			if line[0] == ' ' || line[0] == '-' {
				before.WriteString(line[1:])
			}
			if line[0] == ' ' || line[0] == '+' {
				after.WriteString(line[1:])
			}
		}
		if strings.HasPrefix(header, "-0,0 ") {
			content = append(content, sdk.ToolDiffContent(path, after.String()))
		} else {
			content = append(content, sdk.ToolDiffContent(path, after.String(), before.String()))
		}
	}
	if unified != "" && (path == "" || content == nil) {
		return []sdk.ToolCallContent{verbatim(unified)}
	}
	return content
}

func plan(items []protocol.PlanItem) sdk.SessionUpdate {
	entries := []sdk.PlanEntry{}
	for _, item := range items {
		entry := sdk.PlanEntry{Content: item.Text, Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatusPending}
		switch item.Status {
		case protocol.PlanInProgress:
			entry.Status = sdk.PlanEntryStatusInProgress
		case protocol.PlanDone:
			entry.Status = sdk.PlanEntryStatusCompleted
		}
		entries = append(entries, entry)
	}
	return sdk.UpdatePlan(entries...)
}

func modes(current protocol.Mode) *sdk.SessionModeState {
	mode := func(id protocol.Mode, name, help string) sdk.SessionMode {
		return sdk.SessionMode{Id: sdk.SessionModeId(id), Name: name, Description: &help}
	}
	return &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(current), AvailableModes: []sdk.SessionMode{
		mode(protocol.ReadOnly, "Read only", "Changes nothing."),
		mode(protocol.AskFirst, "Ask", "Asks before each change and command."),
		mode(protocol.WorkspaceWrite, "Workspace", "Works in the workspace, inside the sandbox."),
		mode(protocol.FullAccess, "Full access", "Works anywhere, without the sandbox."),
	}}
}

func commands(known []protocol.CommandInfo) sdk.SessionUpdate {
	offered := []sdk.AvailableCommand{}
	for _, c := range known {
		if strings.Contains(c.Name, " ") {
			continue
		}
		command := sdk.AvailableCommand{Name: c.Name, Description: c.Help}
		if c.Args != "" {
			command.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.Args}}
		}
		offered = append(offered, command)
	}
	return sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: offered}}
}

func usage(info protocol.Info) sdk.SessionUpdate {
	update := &sdk.SessionUsageUpdate{Size: int64(info.ContextWindow), Used: int64(info.ContextTokens)}
	if info.CostUSD != nil {
		update.Cost = &sdk.Cost{Amount: *info.CostUSD, Currency: "USD"}
	}
	return sdk.SessionUpdate{UsageUpdate: update}
}

// replyText says in Markdown what a terminal would do with a command's reply.
func replyText(reply protocol.Reply) string {
	text := reply.Text
	if reply.Format == protocol.Diff {
		text = fence("diff", text)
	} else if reply.Format != protocol.Markdown && strings.Contains(text, "\n") {
		text = fence("", text)
	}
	for _, option := range reply.Pick {
		text += fmt.Sprintf("\n- `%s` %s", option.Value, option.Label)
	}
	if extra := reply.Draft + reply.Copy; extra != "" {
		text += "\n\n" + fence("", extra)
	}
	if reply.Switch != "" || reply.Quit {
		text += "\n\nUse the editor to start, open or close a conversation."
	}
	return strings.TrimSpace(text)
}

// mcpServers writes an editor's servers in the shape of mcp.json.
func mcpServers(servers []sdk.McpServer) json.RawMessage {
	type entry struct {
		Type    string            `json:"type"`
		Command string            `json:"command,omitzero"`
		Args    []string          `json:"args,omitzero"`
		Env     map[string]string `json:"env,omitzero"`
		URL     string            `json:"url,omitzero"`
		Headers map[string]string `json:"headers,omitzero"`
	}
	remote := func(kind, url string, headers []sdk.HttpHeader) entry {
		e := entry{Type: kind, URL: url, Headers: map[string]string{}}
		for _, header := range headers {
			e.Headers[header.Name] = header.Value
		}
		return e
	}
	entries := map[string]entry{}
	for _, s := range servers {
		switch {
		case s.Http != nil:
			entries[s.Http.Name] = remote("http", s.Http.Url, s.Http.Headers)
		case s.Sse != nil:
			entries[s.Sse.Name] = remote("sse", s.Sse.Url, s.Sse.Headers)
		case s.Stdio != nil:
			e := entry{Type: "stdio", Command: s.Stdio.Command, Args: s.Stdio.Args, Env: map[string]string{}}
			for _, variable := range s.Stdio.Env {
				e.Env[variable.Name] = variable.Value
			}
			entries[s.Stdio.Name] = e
		}
	}
	if len(entries) == 0 {
		return nil
	}
	data, _ := json.Marshal(map[string]map[string]entry{"mcpServers": entries}) // It holds only strings.
	return data
}
