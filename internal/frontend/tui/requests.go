package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"chela/internal/client"
	"chela/internal/format/styled"
	"chela/internal/frontend/term/input"
	"chela/internal/frontend/term/transcript"
	"chela/internal/protocol"
)

func (m *model) openConversation(req protocol.OpenRequest) tea.Cmd {
	m.switching = true
	return func() tea.Msg {
		info, err := m.held.Open(m.ctx, req)
		return step(func(m *model) tea.Cmd {
			m.switching = false
			guard := func() tea.Msg { m.term.Guard(); return nil }
			if err != nil {
				return tea.Batch(m.openFailed(req, err), guard)
			}
			return tea.Batch(m.opened(info), guard)
		})
	}
}

func (m *model) opened(info protocol.Info) tea.Cmd {
	if m.feed != nil {
		m.feed.Stop()
	}
	m.conversation, m.finder, m.drag = newConversation(info), nil, selection{}
	m.chat.UserHome = client.UserHome(m.open.Env)
	m.infoCount++
	m.feed = client.Follow(m.ctx, m.service, info, 0)
	if info.Busy {
		m.doing("Working")
	}
	if info.Seq == 0 {
		m.caughtUp()
	}
	cmds := []tea.Cmd{m.listen(), m.suggest(), m.findRecent()}
	for _, line := range m.unsent {
		cmds = append(cmds, m.send(line))
	}
	m.unsent = nil
	return tea.Batch(cmds...)
}

func (m *model) openFailed(req protocol.OpenRequest, err error) tea.Cmd {
	giveUp := func() tea.Cmd {
		if m.feed == nil {
			m.failure = err
			return tea.Quit
		}
		m.fail(err)
		m.giveBack(m.unsent...)
		m.unsent = nil
		return nil
	}
	if protocol.CodeOf(err) != protocol.Locked || req.Fork {
		return giveUp()
	}
	m.asking.add(client.ForkOffer(err), func(answer protocol.Answer) tea.Cmd {
		if answer.Choice == protocol.Refuse {
			return giveUp()
		}
		req.Fork = true
		return m.openConversation(req)
	})
	return nil
}

// later runs work off the message loop. Its step is dropped if the user has moved to another conversation.
func (m *model) later(work func(id string) step) tea.Cmd {
	id, from := m.info.ID, m.feed
	return func() tea.Msg {
		then := work(id)
		return step(func(m *model) tea.Cmd {
			if m.feed != from || m.ctx.Err() != nil {
				return nil
			}
			return then(m)
		})
	}
}

// inOrder is later for short requests, which must arrive as they were made.
func (m *model) inOrder(request func(id string) error, then func(error)) tea.Cmd {
	earlier, sent := m.sent, make(chan struct{})
	m.sent = sent
	return m.later(func(id string) step {
		defer close(sent)
		<-earlier
		err := request(id)
		return func(*model) tea.Cmd {
			then(err)
			return nil
		}
	})
}

func (m *model) submit(req protocol.Request, failed func()) tea.Cmd {
	return m.inOrder(func(id string) error { return m.service.Submit(m.ctx, id, req) }, func(err error) {
		if err != nil {
			m.fail(err)
			failed()
		}
	})
}

// submitNow does not wait its turn.
func (m *model) submitNow(req protocol.Request) tea.Cmd {
	return m.later(func(id string) step {
		err := m.service.Submit(m.ctx, id, req)
		return func(m *model) tea.Cmd {
			if err != nil {
				m.fail(err)
			}
			return nil
		}
	})
}

func (m *model) refreshInfo() tea.Cmd {
	if !m.infoWanted || m.infoAsked {
		return nil
	}
	m.infoWanted, m.infoAsked = false, true
	return m.later(func(id string) step {
		info, err := m.service.Info(m.ctx, id)
		return func(m *model) tea.Cmd {
			if m.infoAsked = false; err == nil {
				m.info = info
				m.infoCount++
				m.warn()
			}
			return nil
		}
	})
}

// send acts on a line that the user entered.
func (m *model) send(line string) tea.Cmd {
	m.chat.End()
	switch {
	case m.feed == nil || m.switching:
		m.unsent = append(m.unsent, line)
		return nil
	case client.IsCommand(line):
		return m.command(line, !strings.HasPrefix(line, "!"))
	}
	steers := m.busy()
	if !steers {
		m.doing("Working")
	}
	return m.submit(client.PromptOf(line), func() {
		m.giveBack(line)
		if !steers {
			m.endTurn()
		}
	})
}

// queued lists the messages that the agent has not read yet.
func (m *model) queued() []protocol.QueuedText {
	if m.feed == nil {
		return nil
	}
	return m.feed.Queued
}

// takeBack moves the newest queued message into the input, to be edited or dropped.
func (m *model) takeBack() tea.Cmd {
	newest := m.queued()[len(m.queued())-1]
	withdraw := protocol.Request{Type: protocol.Withdraw, ID: newest.RequestID}
	return m.inOrder(func(id string) error { return m.service.Submit(m.ctx, id, withdraw) }, func(err error) {
		switch {
		case protocol.CodeOf(err) == protocol.NotFound:
			m.tell("Too late: the agent has read it.")
		case err != nil:
			m.fail(err)
		default:
			m.giveBack(newest.Text)
			m.tell("Taken back. Enter sends it again.")
		}
	})
}

// giveBack returns to the input what was never read, before what is there.
func (m *model) giveBack(lines ...string) {
	if len(lines) > 0 {
		m.editor.Prepend(strings.Join(lines, "\n"))
	}
}

// A running is a command that has not answered yet.
type running struct {
	line   string
	since  time.Time
	cancel context.CancelFunc
}

// command runs a slash command or a shell line. With echo the line goes above its answer.
func (m *model) command(line string, echo bool) tea.Cmd {
	if m.feed == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(m.ctx)
	run := &running{line, time.Now(), cancel}
	m.commands[run] = true
	earlier := m.sent
	return m.later(func(id string) step {
		defer cancel()
		<-earlier
		reply, err := m.service.Command(ctx, id, line)
		var now protocol.Info
		if err == nil && reply.Switch != "" { // the header may not show a new mode yet
			now, err = m.service.Info(ctx, id)
		}
		return func(m *model) tea.Cmd {
			delete(m.commands, run)
			if now.Mode != "" {
				m.takeMode(now)
			}
			m.infoWanted = true
			if echo && (err != nil || reply.Text != "" && reply.Pick == nil && !reply.Interrupted) {
				m.chat.Echo(line)
			}
			if err != nil {
				m.fail(err)
				return nil
			}
			return m.act(reply)
		}
	})
}

func (m *model) act(reply protocol.Reply) tea.Cmd {
	var cmds []tea.Cmd
	m.themeName = cmp.Or(reply.Theme, m.themeName)
	switch {
	case reply.Interrupted:
		m.tell(reply.Text)
	case len(reply.Pick) > 0:
		m.menu, m.focus = newPicker(reply.Text, reply.Pick), inputPane
	case reply.Switch != "":
		m.tell(reply.Text)
	case reply.Text != "":
		m.chat.Reply(reply.Text, reply.Format)
	}
	if reply.Copy != "" {
		cmds = append(cmds, m.copy(reply.Copy))
	}
	if reply.Draft != "" {
		m.giveBack(reply.Draft)
	}
	if reply.Switch != "" {
		cmds = append(cmds, m.openConversation(client.Switched(m.open, reply, m.modeInForce())))
	}
	if reply.Quit {
		return tea.Quit
	}
	return tea.Batch(cmds...)
}

func (m *model) copy(text string) tea.Cmd {
	m.tell("Copied " + transcript.Plural(len([]rune(text)), "character") + ".")
	return m.term.Copy(text)
}

func (m *model) interrupt() tea.Cmd {
	for run := range m.commands {
		run.cancel()
	}
	if !m.busy() {
		return nil
	}
	// A prompt may still be on its way in, held up by a hook: stop that, and what it starts.
	cancel := protocol.Request{Type: protocol.Cancel}
	var now tea.Cmd
	select {
	case <-m.sent:
	default:
		now = m.submitNow(cancel)
	}
	return tea.Batch(now, m.submit(cancel, m.endTurn))
}

// cycleMode never reaches full access, which takes a typed command.
func (m *model) cycleMode() tea.Cmd {
	if m.feed == nil {
		return nil
	}
	modes := []protocol.Mode{protocol.ReadOnly, protocol.AskFirst, protocol.WorkspaceWrite}
	next := modes[(slices.Index(modes, m.mode())+1)%len(modes)]
	m.nextMode = next
	var now protocol.Info
	return m.inOrder(func(id string) (err error) {
		if _, err = m.service.Command(m.ctx, id, "/mode "+string(next)); err == nil {
			now, err = m.service.Info(m.ctx, id)
		}
		return err
	}, func(err error) {
		if m.infoWanted = true; m.nextMode == next {
			m.nextMode = ""
		}
		if err != nil {
			m.fail(err)
			return
		}
		m.takeMode(now)
	})
}

func (m *model) takeMode(now protocol.Info) {
	m.info.Mode = now.Mode
	m.info.Planning = now.Planning
	m.info.ModeAfterPlan = now.ModeAfterPlan
}

func (m *model) mode() protocol.Mode { return cmp.Or(m.nextMode, m.info.Mode) }

// modeInForce counts a change of mode that the core has yet to confirm.
func (m *model) modeInForce() protocol.Info {
	if m.nextMode != "" {
		return protocol.Info{Mode: m.nextMode}
	}
	return m.info
}

func (m *model) paste(p input.Paste) {
	switch {
	case m.menu.kind == picker:
		m.menu.filter(m.menu.query + styled.OneLine(p.Text))
	case m.finder != nil:
		m.find(m.finder.query + styled.OneLine(p.Text))
	default:
		m.focus = inputPane
		m.asking.rest(m.lastKeyAt)
		m.asking.typed(m.editor.Empty())
		m.editor.Paste(p)
	}
	m.primed, m.lastKeyAt = "", time.Now()
}
