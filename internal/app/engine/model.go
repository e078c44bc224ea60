package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/store/cost"
	"chela/internal/system/config"
)

// Connection is the agent's model for the next call.
func (a *agentInstance) Connection() *provider.Connection { return a.connection.Load() }

// Model describes it.
func (a *agentInstance) Model() protocol.Model { return a.Connection().Model }

// UseConnection sends the next calls to conn, and closes the connection before it.
func (a *agentInstance) UseConnection(conn *provider.Connection) { a.connection.Swap(conn).Close() }

// Connect opens a connection to a model, under the conversation's terms.
func (a *agentInstance) Connect(ctx context.Context, ref string) (*provider.Connection, error) {
	c := a.conversation
	return c.connectWith(ctx, c.modelOptions(ref))
}

func (c *Conversation) modelOptions(ref string) provider.Options {
	return c.Project.ModelOptions(strings.TrimSpace(ref), c.Request.Offline)
}

// firstConnection stays with a resumed conversation's model, unless a flag or a variable names one.
func (c *Conversation) firstConnection(ctx context.Context, earlier *protocol.Model, goesOn bool) (*provider.Connection, error) {
	if c.deps.Connection != nil {
		return c.deps.Connection, nil
	}
	conn, err := c.connectFirst(ctx, earlier, goesOn)
	if err != nil {
		return nil, err
	}
	if err := c.checkStaysLocal(earlier, conn.Model); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (c *Conversation) connectFirst(ctx context.Context, earlier *protocol.Model, goesOn bool) (*provider.Connection, error) {
	origins := c.Project.Settings.Origins
	named := c.Request.Model != "" || max(origins["model"].Layer, origins["provider"].Layer) == config.FromEnvironment
	if goesOn && c.Request.Model == "" { // whoever answers an approval may have other variables
		named = false
	}
	// Another agent's transcript names a model, but not where it ran.
	if earlier == nil || earlier.Provider == "" || named {
		return c.connectWith(ctx, c.modelOptions(c.Request.Model))
	}
	opts := c.modelOptions(earlier.Ref())
	opts.Exact = true
	conn, err := c.connectWith(ctx, opts)
	if err != nil { // going on with another provider unasked would show it the whole conversation
		return nil, fmt.Errorf("this conversation used %s; --model chooses another: %w", earlier.Ref(), err)
	}
	return conn, nil
}

func (c *Conversation) connectWith(ctx context.Context, opts provider.Options) (*provider.Connection, error) {
	settings := c.Project.Settings
	chosen := settings.Config
	chosen.ReasoningEffort = c.Effort()
	conn, err := provider.Connect(ctx, chosen, settings.Env, opts)
	switch {
	case errors.Is(err, provider.ErrNotSetUp):
		return nil, protocol.Errorf(protocol.NoModel, "%v", err)
	case err != nil:
		return nil, err
	case c.Request.MaxCostUSD > 0 && conn.Model.Price == nil && conn.Model.AssumedPrice == nil:
		return nil, protocol.Errorf(protocol.Invalid, "%v", cost.UnknownPrice(conn.Model))
	}
	return conn, nil
}

// Effort is how hard the model thinks; "" leaves it to the model.
func (c *Conversation) Effort() string {
	return cmp.Or(c.options.Load().Effort, c.Project.Settings.ReasoningEffort)
}

// SetEffort overrules the setting for this conversation; "" returns to it. It takes an idle conversation.
func (c *Conversation) SetEffort(ctx context.Context, effort string) error {
	return c.Exclusive(ctx, func(ctx context.Context) error {
		if err := c.ChangeOptions(func(options *protocol.Options) { options.Effort = effort }); err != nil {
			return err
		}
		opts := c.modelOptions(c.Model().Ref())
		opts.Exact = true
		conn, err := c.connectWith(ctx, opts)
		if err == nil {
			c.UseConnection(conn)
		}
		return err
	})
}
