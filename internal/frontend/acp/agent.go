// Package acp lets an editor drive chela through the Agent Client Protocol.
package acp

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/protocol"
)

// Serve speaks the protocol on in and out until the editor hangs up or ctx ends.
// Each conversation is opened like base, in the folder that the editor names.
func Serve(ctx context.Context, service protocol.Service, base protocol.OpenRequest, version string, in io.Reader, out, problems io.Writer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &agent{ctx: ctx, service: service, base: base, version: version, out: &lineWriter{to: out}, sessions: map[sdk.SessionId]*session{}}
	a.mu.Lock() // Requests start to arrive before the connection is returned.
	a.editor = sdk.NewAgentSideConnection(a, a.out, in)
	a.editor.SetLogger(slog.New(slog.NewTextHandler(problems, &slog.HandlerOptions{Level: slog.LevelWarn})))
	a.mu.Unlock()
	select {
	case <-a.editor.Done():
	case <-ctx.Done():
	}
	cancel()
	a.mu.Lock()
	defer a.mu.Unlock()
	var closing sync.WaitGroup
	for _, s := range a.sessions {
		closing.Go(func() { _ = s.close() }) // Nobody is left to tell.
	}
	closing.Wait()
}

type agent struct {
	ctx     context.Context
	service protocol.Service
	base    protocol.OpenRequest
	version string
	out     *lineWriter

	mu       sync.Mutex
	editor   *sdk.AgentSideConnection
	sessions map[sdk.SessionId]*session
}

// refusal puts the cause in the message, which is all that editors show.
func refusal(err error) error {
	if err == nil {
		return nil
	}
	code := sdk.NewInternalError(nil).Code
	switch protocol.CodeOf(err) {
	case protocol.Invalid, protocol.NotFound:
		code = sdk.NewInvalidParams(nil).Code
	case protocol.NoModel:
		code = sdk.NewAuthRequired(nil).Code
	}
	return sdk.NewRequestError(code, err.Error(), nil)
}

func (a *agent) Initialize(_ context.Context, req sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "chela", Version: a.version},
		AuthMethods:     authMethods(req.ClientCapabilities),
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: true, Sse: true},
			PromptCapabilities: sdk.PromptCapabilities{EmbeddedContext: true, Image: true},
			SessionCapabilities: sdk.SessionCapabilities{
				AdditionalDirectories: &sdk.SessionAdditionalDirectoriesCapabilities{},
				Close:                 &sdk.SessionCloseCapabilities{},
				List:                  &sdk.SessionListCapabilities{},
				Resume:                &sdk.SessionResumeCapabilities{},
			},
		},
	}, nil
}

func (a *agent) open(ctx context.Context, id sdk.SessionId, dir string, more []string, servers []sdk.McpServer, replay bool) (*session, error) {
	_, _ = a.CloseSession(ctx, sdk.CloseSessionRequest{SessionId: id}) // An editor may load what it has open.
	req := a.base
	req.Dir = dir
	req.Resume = string(id)
	req.Interactive = true
	req.MCPServers = mcpServers(servers)
	req.AddDirs = append(more, req.AddDirs...)
	info, err := a.service.Open(ctx, req)
	if err != nil {
		return nil, refusal(err)
	}
	a.mu.Lock()
	s := newSession(a, info, replay)
	a.sessions[s.id] = s
	a.mu.Unlock()
	return s, refusal(s.follow())
}

func (a *agent) find(id sdk.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		return s, nil
	}
	return nil, refusal(protocol.Errorf(protocol.NotFound, "the conversation %s is not open", id))
}

func (a *agent) NewSession(ctx context.Context, req sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	s, err := a.open(ctx, "", req.Cwd, req.AdditionalDirectories, req.McpServers, false)
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	return sdk.NewSessionResponse{SessionId: s.id, Modes: modes(s.opened.Mode), ConfigOptions: s.configOptions(s.opened)}, nil
}

func (a *agent) LoadSession(ctx context.Context, req sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	s, err := a.open(ctx, req.SessionId, req.Cwd, req.AdditionalDirectories, req.McpServers, true)
	if err != nil {
		return sdk.LoadSessionResponse{}, err
	}
	return sdk.LoadSessionResponse{Modes: modes(s.opened.Mode), ConfigOptions: s.configOptions(s.opened)}, nil
}

func (a *agent) ResumeSession(ctx context.Context, req sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	s, err := a.open(ctx, req.SessionId, req.Cwd, req.AdditionalDirectories, req.McpServers, false)
	if err != nil {
		return sdk.ResumeSessionResponse{}, err
	}
	return sdk.ResumeSessionResponse{Modes: modes(s.opened.Mode), ConfigOptions: s.configOptions(s.opened)}, nil
}

func (a *agent) CloseSession(_ context.Context, req sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s, err := a.find(req.SessionId)
	if err != nil {
		return sdk.CloseSessionResponse{}, err
	}
	a.mu.Lock()
	delete(a.sessions, s.id)
	a.mu.Unlock()
	return sdk.CloseSessionResponse{}, refusal(s.close())
}

func (a *agent) ListSessions(ctx context.Context, req sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	list := protocol.ListRequest{Caller: a.base.Caller, All: req.Cwd == nil}
	if req.Cwd != nil {
		list.Dir = *req.Cwd
	}
	saved, err := a.service.List(ctx, list)
	sessions := []sdk.SessionInfo{}
	for _, s := range saved {
		sessions = append(sessions, sdk.SessionInfo{SessionId: sdk.SessionId(s.ID), Cwd: s.Workspace, Title: &s.Title, UpdatedAt: new(s.Updated.Format(time.RFC3339))})
	}
	return sdk.ListSessionsResponse{Sessions: sessions}, refusal(err)
}

func (a *agent) Prompt(ctx context.Context, req sdk.PromptRequest) (sdk.PromptResponse, error) {
	s, err := a.find(req.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	reason, err := s.prompt(ctx, req.Prompt)
	return sdk.PromptResponse{StopReason: reason}, refusal(err)
}

// Cancel has nothing to do: the connection ends the prompt's context.
func (*agent) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (a *agent) SetSessionMode(ctx context.Context, req sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	s, err := a.find(req.SessionId)
	if err != nil {
		return sdk.SetSessionModeResponse{}, err
	}
	_, err = a.service.Command(ctx, string(s.id), "/mode "+string(req.ModeId))
	return sdk.SetSessionModeResponse{}, refusal(err)
}

func (*agent) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (*agent) DeleteSession(context.Context, sdk.DeleteSessionRequest) (sdk.DeleteSessionResponse, error) {
	return sdk.DeleteSessionResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}
