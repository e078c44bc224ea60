package web

import (
	"cmp"
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/client"
	"chela/internal/format/markup"
	"chela/internal/protocol"
	"chela/internal/system/workspace"
)

const (
	shownEnded         = 8
	shownConversations = 60
)

// task and waitingApproval are the data of `chela tasks` and `chela approvals`.
type task struct {
	SessionID string    `json:"session_id"`
	Status    string    `json:"status"`
	Title     string    `json:"title"`
	Workspace string    `json:"workspace"`
	Updated   time.Time `json:"updated"`
	CostUSD   *float64  `json:"cost_usd"`
	Schedule  string    `json:"schedule"`
}

type waitingApproval struct {
	protocol.Approval
	SessionID string `json:"session_id"`
	Workspace string `json:"workspace"`
	Task      string `json:"task"`
}

func section(heading string, content markup.HTML) markup.HTML {
	if content == "" {
		return ""
	}
	return markup.Fill(`<section data-key="%s"><h2>%s</h2>%s</section>`, heading, heading, content)
}

func rows[T any](items []T, row func(T) markup.HTML) markup.HTML {
	return markup.Optional(`<ul class="rows">%s</ul>`, markup.Each(items, row))
}

func welcome(heading, text string) markup.HTML {
	return markup.Fill(`<div class="welcome"><img src="/static/icon.svg" alt=""><h2>%s</h2><p>%s</p></div>`, heading, text)
}

func (s *Server) homeScreen(r *http.Request) (answer, error) {
	tasks, err := fetch[[]task](r.Context(), s, "", command("tasks"))
	if err != nil {
		return answer{}, err
	}
	approvals, err := fetch[[]waitingApproval](r.Context(), s, "", command("approvals"))
	if err != nil {
		return answer{}, err
	}
	var running, ended []task
	for _, t := range tasks {
		if t.Status == "running" {
			running = append(running, t)
		} else if t.Status != "waiting" && t.Schedule == "" && len(ended) < shownEnded {
			ended = append(ended, t)
		}
	}
	html := section("Waiting for you", markup.Each(approvals, s.waitingCard)) +
		section("Running", rows(running, taskRow)) +
		section("Ended", rows(ended, taskRow)) +
		section("Scheduled", s.upcoming(r.Context()))
	return answer{Title: "Home", HTML: cmp.Or(html, welcome("Nothing waits for you", "Start a task below. You can close this page while it runs."))}, nil
}

func (s *Server) waitingCard(a waitingApproval) markup.HTML {
	source := markup.Fill(`<a href="#/c/%s">%s</a>`, a.SessionID, dotted(filepath.Base(a.Workspace), a.Task))
	return s.painter(a.SessionID).approval(a.Approval, source)
}

func taskRow(t task) markup.HTML {
	return markup.Fill(`<li data-key="%s"><a href="#/c/%s">%s<span><b>%s</b><small>%s</small></span>%s</a></li>`,
		t.SessionID, t.SessionID, badge(t.Status), t.Title, dotted(filepath.Base(t.Workspace), t.Status, knownCost(t.CostUSD)), moment(t.Updated))
}

func (s *Server) newScreen(*http.Request) (answer, error) {
	return answer{Title: "New task", HTML: welcome("What shall I work on?", "Choose a project below. /help lists the commands.")}, nil
}

func (s *Server) summaries(ctx context.Context) ([]protocol.Summary, error) {
	return s.service.List(ctx, protocol.ListRequest{Caller: s.callerIn(""), All: true})
}

// projects are the folder of `chela web`, then those of past conversations, newest first.
func (s *Server) projects(ctx context.Context) ([]string, error) {
	summaries, err := s.summaries(ctx)
	projects := []string{s.callerIn("").Dir}
	for _, summary := range summaries {
		if !slices.Contains(projects, summary.Workspace) && workspace.IsFolder(summary.Workspace) {
			projects = append(projects, summary.Workspace)
		}
	}
	return projects, err
}

func (s *Server) projectOptions(r *http.Request) (answer, error) {
	projects, err := s.projects(r.Context())
	return answer{HTML: s.optionsOf(projects, "")}, err
}

func (s *Server) optionsOf(projects []string, chosen string) markup.HTML {
	return markup.Each(projects, func(project string) markup.HTML {
		var selected markup.HTML
		if project == chosen {
			selected = " selected"
		}
		name := filepath.Base(project)
		if slices.ContainsFunc(projects, func(other string) bool { return other != project && filepath.Base(other) == name }) {
			name += " in " + client.WithTilde(filepath.Dir(project), client.UserHome(s.caller().Env))
		}
		return markup.Fill(`<option value="%s"%s>%s</option>`, project, selected, name)
	})
}

// A hit is an entry of `chela sessions search`.
type hit struct {
	SessionID string `json:"session_id"`
	Snippet   string `json:"snippet"`
}

// isEndedRun is true of a schedule's run that nobody has replied to. Those of a frequent schedule would push out all else.
func isEndedRun(summary protocol.Summary) bool {
	return summary.Schedule != "" && summary.Turns == 1 && summary.Outcome != ""
}

// conversationList is the newest conversations or, with a query, those whose title or words fit it.
func (s *Server) conversationList(r *http.Request) (answer, error) {
	summaries, err := s.summaries(r.Context())
	if err != nil {
		return answer{}, err
	}
	query := strings.TrimSpace(r.FormValue("q"))
	var listed []protocol.Summary
	snippets := map[string]string{}
	for _, summary := range summaries {
		if query == "" && isEndedRun(summary) {
			continue
		}
		if summary.Turns > 0 && len(listed) < shownConversations && strings.Contains(strings.ToLower(summary.Title), strings.ToLower(query)) {
			listed = append(listed, summary)
		}
	}
	if query != "" {
		hits, err := fetch[[]hit](r.Context(), s, "", command("sessions search", query))
		if err != nil {
			return answer{}, err
		}
		for _, h := range hits {
			isHit := func(summary protocol.Summary) bool { return summary.ID == h.SessionID }
			if i := slices.IndexFunc(summaries, isHit); i >= 0 && !slices.ContainsFunc(listed, isHit) {
				listed = append(listed, summaries[i])
				snippets[h.SessionID] = h.Snippet
			}
		}
	}
	html := markup.Each(listed, func(summary protocol.Summary) markup.HTML { return conversationRow(summary, snippets[summary.ID]) })
	if html == "" && query != "" {
		html = `<li class="note">No conversation fits.</li>`
	}
	return answer{HTML: html}, nil
}

func conversationRow(summary protocol.Summary, snippet string) markup.HTML {
	var mark markup.HTML
	if summary.Waiting != nil {
		mark = badge("waiting")
	} else if summary.Status == protocol.Active && summary.Outcome == "" {
		mark = badge("running")
	}
	below := markup.Fill(`%s · %s`, filepath.Base(summary.Workspace), moment(summary.Updated))
	if snippet != "" {
		below = markup.Fill(`<q>%s</q>`, snippet)
	}
	return markup.Fill(`<li data-key="%s"><a href="#/c/%s"><span><b>%s</b><small>%s</small></span>%s</a></li>`, summary.ID, summary.ID, summary.Title, below, mark)
}
