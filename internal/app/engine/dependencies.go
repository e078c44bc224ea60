package engine

import (
	"cmp"

	"chela/internal/agent"
	"chela/internal/app/project"
	"chela/internal/model/provider"
	"chela/internal/store/session"
	"chela/internal/system/config"
)

// Dependencies are the parts of a conversation that a caller in this process may
// supply, as a replay does. The zero value of each stands for the real thing.
type Dependencies struct {
	// Connection is used instead of one from the settings.
	Connection *provider.Connection
	// Interceptor makes every model call.
	Interceptor agent.Interceptor
	// WrapCalls stands between each agent's loop and its gate.
	WrapCalls func(log *session.Log, gate agent.Caller) agent.Caller
	// Compactor decides when and how the conversation's own agent compacts.
	Compactor agent.Compactor
	// Records is the home that takes the conversation's logs, and Ledger the one that takes its costs.
	Records, Ledger config.Home
	// Configure may change the settings before anything reads them.
	Configure func(p *project.Project)
	// Schedule names the one that a new conversation is a run of, and AllowanceUSD is what that may still spend.
	Schedule     string
	AllowanceUSD float64
	// Unsaved keeps the conversation off the disk.
	Unsaved bool
	// NoExtensions runs no hook and starts no MCP server.
	NoExtensions bool
}

func (d Dependencies) withDefaults(p *project.Project) Dependencies {
	d.Records = cmp.Or(d.Records, p.Places.Home)
	d.Ledger = cmp.Or(d.Ledger, p.Places.Home)
	if d.Interceptor == nil {
		d.Interceptor = agent.Direct
	}
	if d.WrapCalls == nil {
		d.WrapCalls = func(_ *session.Log, gate agent.Caller) agent.Caller { return gate }
	}
	if d.Configure == nil {
		d.Configure = func(*project.Project) {}
	}
	return d
}
