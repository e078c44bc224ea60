package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/frontend/term/terminal"
	"chela/internal/protocol"
)

// listen waits, off the message loop, for the conversation's next events.
func (m *model) listen() tea.Cmd {
	feed := m.feed
	return func() tea.Msg {
		events, lost := feed.Arrivals(true)
		return step(func(m *model) tea.Cmd {
			if feed != m.feed || m.ctx.Err() != nil {
				return nil
			}
			return m.receive(events, lost)
		})
	}
}

// receive applies events. While text streams, the next are left for the next tick, so that many share a frame.
func (m *model) receive(events []protocol.Event, lost error) tea.Cmd {
	for _, event := range events {
		m.feed.Fold(event)
		m.apply(event)
	}
	m.streaming = lost == nil && len(events) > 0 && events[len(events)-1].Preview != nil
	if lost != nil {
		m.replayed = 0 // the rest of the past will not come
		m.endTurn()
		m.chat.Say("Lost the conversation: "+lost.Error(), styled.Bad)
	}
	if lost != nil || m.streaming {
		return nil
	}
	return m.listen()
}

// replaying is true until the stored events have been read. The past is shown in one piece.
func (m *model) replaying() bool { return m.feed != nil && m.feed.Seq < m.replayed }

func (m *model) apply(e protocol.Event) {
	m.chat.Apply(e)
	if e.Type == protocol.EventPlan && m.sidebarWidth() == 0 {
		m.chat.Plan(e.Turn, e.Plan)
	}
	if e.Seq == 0 || e.Seq > m.replayed {
		m.applyLive(e)
	} else if e.Seq == m.replayed {
		m.caughtUp()
	}
}

// caughtUp follows the replay of what was stored.
func (m *model) caughtUp() {
	if !m.info.Busy { // a crash may have left calls open
		m.chat.Settle()
	}
	for _, approval := range m.feed.Waiting {
		m.asking.add(approval, nil)
	}
	m.warn()
}

// warn shows each warning once. Some come late, such as that of a server that fails to start.
func (m *model) warn() {
	for _, warning := range m.info.Warnings {
		if !slices.Contains(m.warned, warning) {
			m.warned = append(m.warned, warning)
			m.chat.Say(warning, styled.Warn)
		}
	}
}

func (m *model) applyLive(e protocol.Event) {
	m.infoWanted = m.infoWanted || e.Preview == nil
	switch e.Type {
	case protocol.EventUser:
		if e.User.Typed == "" {
			return
		}
		m.turns++
		m.doing("Working")
	case protocol.PreviewReasoning:
		m.doing("Thinking")
	case protocol.PreviewText:
		m.doing("Writing")
	case protocol.PreviewRetry:
		m.activity = styled.Warn.Span(styled.OneLine(e.Preview.Text))
	case protocol.PreviewProgress:
		if e.Preview.CallID == "" {
			m.activity = styled.Plain.Span(styled.OneLine(e.Preview.Text))
		}
	case protocol.EventToolStart:
		m.activity = styled.Plain.Span(styled.OneLine(client.Verb(e.ToolStart.Name) + " " + client.WithTilde(e.ToolStart.Title, m.chat.UserHome)))
	case protocol.EventToolEnd:
		m.activity = styled.Span{}
	case protocol.EventApproval:
		m.asking.add(*e.Approval, nil)
		m.notify(client.Heading(*e.Approval))
	case protocol.EventAnswer:
		m.asking.remove(e.Answer.ID)
	case protocol.EventTurnEnd:
		if m.busy() && client.Rings(time.Since(m.busySince), e.TurnEnd.Status) {
			m.notify("The work has ended.")
		}
		m.endTurn()
	}
}

func (m *model) notify(text string) { m.screen.Alert(terminal.Notification(m.open.Env, text)) }

func (m *model) doing(activity string) {
	m.activity = styled.Plain.Span(activity)
	if !m.busy() {
		m.busySince = time.Now()
	}
}

func (m *model) endTurn() {
	m.busySince = time.Time{}
	m.activity = styled.Span{}
}
