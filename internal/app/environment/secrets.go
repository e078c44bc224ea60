package environment

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"chela/internal/safety/outgoing"
	"chela/internal/safety/policy"
	"chela/internal/safety/sandbox"
)

// secrets is agent.Secrets for one workspace.
type secrets struct {
	sandbox *sandbox.Sandbox
	checker outgoing.Checker
	// lastCommand is taken to be the one that asks for a host.
	lastCommand atomic.Pointer[policy.Action]
}

func newSecrets(config Config, box *sandbox.Sandbox) *secrets {
	p := config.Project
	checker := outgoing.Checker{Env: p.Env, Places: config.Policy.Places, Masker: p.Masker, Hidden: config.Policy.Hidden}
	return &secrets{sandbox: box, checker: checker}
}

func (s *secrets) Learn(ctx context.Context, mayHaveChanged bool) {
	s.sandbox.LearnSecrets(ctx, s.checker.Masker, mayHaveChanged)
}

func (s *secrets) Planned(actions []policy.Action) {
	for _, action := range actions {
		switch action.Kind {
		case policy.Read, policy.Write, policy.Delete:
			if !s.checker.Hidden(action.Target) {
				s.checker.Masker.AddAnyFile(action.Target) // it may lie outside the folders that are searched
			}
		case policy.Command:
			s.lastCommand.Store(&action)
		default:
		}
	}
}

func (s *secrets) Warning(ctx context.Context, actions []policy.Action) (warning string, found bool) {
	for _, action := range actions {
		if action.Kind == policy.Command {
			return s.commandWarning(ctx, action)
		}
		// A push or an upload from inside the sandbox asks only for its host.
		if command := s.lastCommand.Load(); action.Kind == policy.Connect && command != nil {
			return s.checker.Warning(ctx, command.Target, command.Dir)
		}
	}
	return "", false
}

func (s *secrets) Pushes(actions []policy.Action) bool {
	return slices.ContainsFunc(actions, func(action policy.Action) bool {
		if action.Kind != policy.Command {
			return false
		}
		_, found := s.checker.Warning(context.Background(), action.Target, action.Dir)
		return found
	})
}

func (s *secrets) commandWarning(ctx context.Context, command policy.Action) (warning string, found bool) {
	warning, found = s.checker.Warning(ctx, command.Target, command.Dir)
	// A command can put any text into a secret file, so a mask here may cover more than a value.
	if s.checker.Masker.MaskKnown(command.Target) != command.Target {
		warning += " A mask hides a part of this command, which the model wrote out in full."
	}
	return strings.TrimSpace(warning), found
}
