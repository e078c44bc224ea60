package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"chela/internal/extension/hook"
	"chela/internal/protocol"
	"chela/internal/safety/policy"
)

// A permit is a request to do something.
type permit struct {
	actions []policy.Action
	// arguments are the call's, which an approval is bound to. They are nil for what comes up midway.
	arguments json.RawMessage
	question  protocol.Approval
	// hooksSay may be nil.
	hooksSay *hook.Outcome
	origin   Origin
}

// digest identifies all that the user is shown and all that would run.
func (p permit) digest(decision policy.Decision) string {
	text := fmt.Appendf(nil, "%q %q %q %q %#v %t", p.question.Tool, p.arguments, p.question.Title, p.question.Diff, p.actions, decision.Unsandboxed)
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func (g *Gate) decide(p permit) policy.Decision {
	decision := g.Rights.Decide(p.actions...)
	if p.origin == GoalCheck && p.arguments != nil && decision.Effect == policy.Ask && !decision.Unsandboxed && g.Rights.context.Sandboxed() {
		decision.Effect = policy.Allow
	}
	if p.hooksSay != nil {
		decision = p.hooksSay.Apply(decision)
	}
	// A rule allows a command, and says nothing of what later commits hold.
	if decision.Effect == policy.Allow && decision.Unsandboxed && g.Rights.Mode() != protocol.FullAccess && g.secrets().Pushes(p.actions) {
		decision = policy.Decision{Effect: policy.Ask, Rule: "built-in: pushing secrets", Reason: "the command is allowed, but it sends out secrets", Unsandboxed: true}
	}
	// The user may have said no to it before the restart, so a rule added since must not run it.
	if decision.Effect == policy.Allow && g.Asker.restoredPermission(p.question.CallID) {
		decision.Effect = policy.Ask
	}
	return decision
}

// obtain acts on a decision, asking the user if need be. It fails with a *Refusal if the answer is no.
func (g *Gate) obtain(ctx context.Context, p permit, decision policy.Decision) (protocol.Choice, error) {
	switch {
	case decision.Effect == policy.Allow, decision.Effect == policy.Ask && p.origin == VouchedMention:
		return "", nil
	case decision.Effect == policy.Deny:
		return "", &Refusal{Cause: DeniedByRule, Decision: decision}
	case p.origin == Mention:
		return "", &Refusal{Cause: Unanswered, Decision: decision}
	}
	warning, sendsSecrets := g.secrets().Warning(ctx, p.actions)
	if warning != "" {
		decision.Reason = strings.TrimSuffix(decision.Reason, ".") + ". " + warning
	}
	release, err := g.Asker.lock(ctx)
	if errors.Is(err, errNobody) {
		if decision.Unsandboxed && sendsSecrets {
			decision.Grants = nil // no rule would let it run
		}
		return protocol.Refuse, &Refusal{Cause: Unanswered, Decision: decision}
	}
	if err != nil {
		return protocol.Refuse, err
	}
	defer release()
	if g.decide(p).Effect == policy.Allow { // by an answer that came while this question waited its turn
		return protocol.Once, nil
	}
	answer, err := g.Asker.put(ctx, g.approvalFor(p, decision))
	if err != nil {
		return protocol.Refuse, err
	}
	switch answer.Choice {
	case protocol.Refuse:
		err = &Refusal{Cause: RefusedByUser, Decision: decision, UserSays: answer.Text}
	case protocol.Conversation:
		err = g.Rights.Grant(decision.Grants)
	case protocol.Always:
		err = g.grantAlways(decision.Grants)
	}
	return answer.Choice, err
}

func (g *Gate) approvalFor(p permit, decision policy.Decision) protocol.Approval {
	q := p.question
	q.Kind = protocol.Permission
	q.Agent = g.Agent
	q.Reason = decision.Reason
	if q.Midway != "" && q.CallID == "" {
		g.Asker.running.attribute(&q, g.Rights.context.Policy)
	}
	q.Digest = p.digest(decision)
	q.Choices = yesOrNo()
	// A rule is saved, so it may hold no secret.
	if rule := listRules(decision.Grants); rule != "" && rule == g.Masker.Mask(rule) {
		q.Rule = rule
		q.Rules = protocolRules(decision.Grants)
		q.Choices = []protocol.Choice{protocol.Once, protocol.Conversation, protocol.Always, protocol.Refuse}
	}
	return q
}

func (g *Gate) grantAlways(rules []policy.Rule) error {
	if err := g.Rights.Grant(rules); err != nil {
		return err
	}
	if err := policy.Save(g.Rights.context.Policy.Places.Home, rules); err != nil {
		return g.Asker.log.Append(protocol.NoticeEvents("The rule holds for this conversation only: " + err.Error())...)
	}
	return nil
}

// Authorize judges actions that come up outside a call's plan, such as a host
// that a command wants, and asks the user if need be.
func (g *Gate) Authorize(ctx context.Context, actions ...policy.Action) error {
	return g.authorize(ctx, protocol.Approval{}, ByModel, actions)
}

func (g *Gate) authorize(ctx context.Context, q protocol.Approval, origin Origin, actions []policy.Action) error {
	if len(actions) == 0 {
		return nil
	}
	q.Title = actions[0].Target
	q.Midway = string(actions[0].Kind)
	request := permit{actions: actions, question: q, origin: origin}
	_, err := g.obtain(ctx, request, g.decide(request))
	return err
}
