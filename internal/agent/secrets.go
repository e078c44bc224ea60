package agent

import (
	"context"

	"chela/internal/safety/policy"
)

// Secrets keeps the masker up with the workspace, and says what a command would give away.
type Secrets interface {
	// Learn reads the secret files that are new or changed. mayHaveChanged says that a tool has just run that can change files.
	Learn(ctx context.Context, mayHaveChanged bool)
	// Planned is told the actions of each call, before anything of it is shown.
	Planned(actions []policy.Action)
	// Warning names the secrets that actions would push or publish, or is "". found says that there is one.
	Warning(ctx context.Context, actions []policy.Action) (warning string, found bool)
	// Pushes reports whether actions would push a secret that the remote lacks, or publish one.
	Pushes(actions []policy.Action) bool
}

type noSecrets struct{}

func (noSecrets) Learn(context.Context, bool)                             {}
func (noSecrets) Planned([]policy.Action)                                 {}
func (noSecrets) Warning(context.Context, []policy.Action) (string, bool) { return "", false }
func (noSecrets) Pushes([]policy.Action) bool                             { return false }

func (g *Gate) secrets() Secrets {
	if g.Rights.context.Secrets == nil {
		return noSecrets{}
	}
	return g.Rights.context.Secrets
}

// learnFromChanges runs before a result is masked, as a command can make a secret and print it at once.
func (r *callRun) learnFromChanges(ctx context.Context, failed bool) {
	if !r.tool.Changes {
		return
	}
	r.secrets().Learn(ctx, true)
	if failed {
		return
	}
	for _, path := range pathsOf(r.plan, policy.Write) {
		r.Rights.context.Policy.Wrote(path)
	}
}
