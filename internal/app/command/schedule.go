package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"chela/internal/app/engine"
	"chela/internal/app/notify"
	"chela/internal/app/project"
	"chela/internal/app/schedule"
	"chela/internal/format/words"
	"chela/internal/model/provider"
	"chela/internal/protocol"
	"chela/internal/store/cost"
	"chela/internal/system/workspace"
)

const (
	// shownRuns is how many runs the table shows without --all.
	shownRuns = 20
	maxNext   = 100_000
)

// runFlagNames are the flags of `schedule add` that only a prompt can use.
func runFlagNames() []string {
	return []string{"model", "max-monthly", "max-cost", "max-steps", "system", "until", "no-tools"}
}

func scheduleCommands() []engine.Command {
	monthly := engine.Flag{Name: "max-monthly", Kind: engine.Decimal, Help: "spend at most `USD` a month (default 10)"}
	addFlags := []engine.Flag{
		{Name: "cron", Kind: engine.Text, Help: "run when the cron `EXPR` fits"},
		{Name: "every", Kind: engine.Text, Help: "run each `DURATION`, such as 30m or 1d"},
		{Name: "at", Kind: engine.Text, Help: "run once, at `TIME`"},
		{Name: "tz", Kind: engine.Text, Help: "read times in `ZONE`, such as Europe/Berlin (default: yours)"},
		{Name: "prompt", Short: "p", Kind: engine.Text, Help: "do the task `PROMPT`"},
		{Name: "say", Kind: engine.Text, Help: "only send `TEXT`, with no model"},
		{Name: "when", Kind: engine.Text, Help: "run only if `COMMAND` exits 0"},
		{Name: "notify", Kind: engine.Text, Help: "send results to this `CHANNEL` alone, or to the desktop"},
		{Name: "late", Kind: engine.Text, Help: "catch up a run that is at most `DURATION` late (default 2h)"},
		{Name: "timeout", Kind: engine.Text, Help: "stop a run after `DURATION` (default 1h)"},
		monthly,
		{Name: "model", Short: "m", Kind: engine.Text, Help: "use this model, provider or provider/model `ID`"},
		{Name: "mode", Kind: engine.Text, Help: "`MODE` is read-only, ask, workspace-write or full-access"},
		{Name: "max-steps", Kind: engine.Integer, Help: "stop a run after `N` model calls"},
		{Name: "max-cost", Kind: engine.Decimal, Help: "stop before one run costs more than `USD`"},
		{Name: "add-dir", Kind: engine.List, Help: "also work in `DIR` (repeatable)"},
		{Name: "system", Kind: engine.Text, Help: "use `TEXT` in place of SOUL.md"},
		{Name: "until", Kind: engine.Text, Help: "work until `COMMAND` exits 0"},
		{Name: "no-tools", Help: "only chat"},
		{Name: "offline", Help: "use no web tool, remote MCP server or cloud model"},
	}
	return []engine.Command{
		{Name: "schedule", Help: "Run work, or remind you, at set times", Data: true, Run: withDesk(listSchedules)},
		{Name: "schedule add", Args: "NAME", Help: "Add a schedule that runs in this folder", Data: true, Flags: addFlags, Run: withDesk(addSchedule),
			Details: "Give one of --cron, --every and --at, and either -p or --say.",
			Example: `  chela schedule add digest --cron "0 9 * * 1-5" -p "Sum up yesterday's commits"` + "\n" + `  chela schedule add tea --at "in 4m" --say "The tea is ready"`},
		{Name: "schedule list", Help: "List the schedules", Data: true, Run: withDesk(listSchedules)},
		{Name: "schedule show", Args: "NAME", Help: "Show a schedule's terms and grants", Data: true, Run: withDesk(showSchedule)},
		{Name: "schedule run", Args: "NAME", Help: "Run a schedule now, and answer its questions for all its runs", Data: true, Run: withDesk(rehearse)},
		{Name: "schedule runs", Args: "NAME", Help: "List a schedule's runs, oldest first", Data: true, Run: withDesk(listRuns),
			Flags: []engine.Flag{{Name: "all", Help: "show every run that is kept, not only the newest"}}},
		{Name: "schedule next", Args: "NAME", Help: "Print a schedule's next due times", Data: true, Run: withDesk(listNextTimes), Flags: []engine.Flag{
			{Name: "from", Kind: engine.Text, Help: "start after `TIME`, not now"},
			{Name: "count", Short: "n", Kind: engine.Integer, Default: "5", Help: "print `N` times"},
		}},
		{Name: "schedule pause", Args: "NAME", Help: "Start no more runs of a schedule", Run: withDesk(pauseSchedule)},
		{Name: "schedule resume", Args: "NAME", Help: "Start a paused schedule again", Flags: []engine.Flag{monthly}, Run: withDesk(resumeSchedule)},
		{Name: "schedule revoke", Args: "NAME", Help: "Take back all that you have allowed a schedule", Run: withDesk(revokeGrants)},
		{Name: "schedule remove", Args: "NAME", Help: "Delete a schedule, and stop its run", Run: withDesk(removeSchedule)},
		{Name: "schedule prune", Args: "NAME", Help: "Delete the conversations of a schedule's old runs", Only: engine.Shell, Run: withDesk(pruneRuns),
			Details: "It keeps each run that changed files, was cut off, or has a reply of yours.",
			Flags: []engine.Flag{
				{Name: "keep", Kind: engine.Integer, Default: "20", Help: "keep the newest `N`"},
				{Name: "yes", Help: "do not ask"},
			}},
		{Name: engine.WakeCommand, Args: "NAME", Help: "Have the daemon read a schedule again", Hidden: true, Only: engine.Shell, InDaemon: true, Run: wakeSchedule,
			Flags: []engine.Flag{{Name: "adopt", Help: "run it in the caller's environment"}}},
	}
}

func withDesk(run func(context.Context, *engine.Call, schedule.Desk) (protocol.Reply, error)) runFunc {
	return func(ctx context.Context, call *engine.Call) (protocol.Reply, error) {
		places, err := call.Places()
		if err != nil {
			return protocol.Reply{}, err
		}
		return run(ctx, call, call.Engine.ScheduleDesk(places.Home, call.Caller, call.Conversation))
	}
}

func wakeSchedule(_ context.Context, call *engine.Call) (protocol.Reply, error) {
	var env []string
	if call.On("adopt") {
		env = call.Caller.Env
	}
	if !call.Engine.WakeSchedule(call.Arg(0), env) {
		return usage("the daemon is not running")
	}
	return protocol.Reply{}, nil
}

func addSchedule(ctx context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	p, err := call.Project()
	if err != nil {
		return protocol.Reply{}, err
	}
	def, err := definitionOf(call, p)
	if err == nil {
		err = desk.Check(&def)
	}
	if err == nil && def.Prompt != "" {
		def.Model, err = pinModel(ctx, p, def)
	}
	if err != nil {
		return protocol.Reply{}, err
	}
	s, err := desk.Add(ctx, def)
	if err != nil {
		return protocol.Reply{}, err
	}
	call.Warn(engine.RestartWarning(ctx, p, def))
	return withData(fmt.Sprintf("Added %s. %s\n%s", s.Name, s.Outlook(), s.Terms()), s.Listing(time.Now()))
}

func definitionOf(call *engine.Call, p *project.Project) (def schedule.Definition, err error) {
	def = schedule.Definition{Dir: p.Places.Workspace}
	if call.Conversation != nil {
		def = call.Conversation.ScheduleTerms()
	}
	def.Name = call.Arg(0)
	def.Prompt = call.Value("prompt")
	def.Say = call.Value("say")
	def.When = call.Value("when")
	def.Notify = strings.ToLower(strings.TrimSpace(call.Value("notify")))
	def.Model = cmp.Or(call.Value("model"), def.Model)
	def.Mode = cmp.Or(protocol.Mode(call.Value("mode")), def.Mode)
	def.MonthlyUSD = call.Float("max-monthly")
	def.MaxCostUSD = call.Float("max-cost")
	def.MaxSteps = call.Int("max-steps")
	def.System = call.Value("system")
	def.Until = call.Value("until")
	def.NoTools = call.On("no-tools")
	def.Offline = def.Offline || call.On("offline")
	if err := checkAddFlags(call, def); err != nil {
		return def, err
	}
	for _, name := range call.Values("add-dir") {
		dir, _ := workspace.Real(call.Abs(name)) // one that does not resolve fails below
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return def, invalid("--add-dir %s: there is no such folder", name)
		}
		def.AddDirs = append(slices.Clone(def.AddDirs), dir)
	}
	for flag, duration := range map[string]*schedule.Duration{"late": &def.Late, "timeout": &def.Timeout} {
		if !call.Given(flag) {
			continue
		}
		*duration, err = schedule.ParseDuration(call.Value(flag))
		if err != nil {
			return def, err
		}
	}
	text := schedule.TimingText{Cron: call.Value("cron"), Every: call.Value("every"), At: call.Value("at"), Zone: call.Value("tz")}
	def.Timing, err = schedule.ParseTiming(text, p.Env, time.Now())
	return def, err
}

func checkAddFlags(call *engine.Call, def schedule.Definition) error {
	if err := checkAboveZero(call, "max-monthly", "max-cost", "max-steps"); err != nil {
		return err
	}
	if at := slices.IndexFunc(runFlagNames(), call.Given); at >= 0 && def.Prompt == "" && def.Say != "" {
		return invalid("--say calls no model, so --%s would do nothing", runFlagNames()[at])
	}
	p, err := call.Project()
	if err != nil {
		return err
	}
	// The settings tell, since this process need not be the daemon that runs the channels.
	destinations := append([]string{notify.Desktop}, p.Settings.ChannelNames()...)
	if def.Notify != "" && !slices.Contains(destinations, def.Notify) {
		return invalid("--notify %s: no such channel is set up; there is %s", def.Notify, strings.Join(destinations, ", "))
	}
	return nil
}

func checkAboveZero(call *engine.Call, flags ...string) error {
	for _, flag := range flags {
		if call.Given(flag) && !(call.Float(flag) > 0) {
			return invalid("--%s must be above 0", flag)
		}
	}
	return nil
}

// pinModel names the model in full, so that a later change of the default changes neither the cost nor who sees the folder.
func pinModel(ctx context.Context, p *project.Project, def schedule.Definition) (string, error) {
	conn, err := provider.Connect(ctx, p.Settings.Config, p.Settings.Env, p.ModelOptions(def.Model, def.Offline))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if def.MaxCostUSD > 0 && conn.Model.Price == nil && conn.Model.AssumedPrice == nil {
		return "", invalid("%v", cost.UnknownPrice(conn.Model))
	}
	return conn.Model.Ref(), nil
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

func listSchedules(_ context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	listings, warnings := desk.Store.List(time.Now())
	call.Warn(warnings...)
	if len(listings) == 0 {
		return withList(fmt.Sprintf("There are no schedules. `%s` adds one, or ask for it.", call.Spell("schedule add")), listings)
	}
	rows := [][]string{{"NAME", "STATUS", "WHEN", "NEXT", "LAST RUN", "THIS MONTH", "WHAT"}}
	overdue := false
	for _, l := range listings {
		rows = append(rows, []string{
			l.Name, string(l.Status), l.Describe(), timeText(l.Next), string(cmp.Or(l.LastStatus, "-")), cost.Dollars(l.MonthUSD), words.Shorten(l.Say+l.Prompt, 50),
		})
		overdue = overdue || !l.Next.IsZero() && time.Since(l.Next) > 2*time.Minute
	}
	if overdue {
		call.Warn("A schedule is overdue. If `chela daemon status` says that the daemon is down, `chela daemon start` starts it.")
	}
	return withList(Table(rows), listings)
}

func showSchedule(_ context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	s, err := desk.Store.Get(call.Arg(0))
	if err != nil {
		return protocol.Reply{}, err
	}
	listing := s.Listing(time.Now())
	status := string(listing.Status)
	if s.PausedBecause != "" {
		status += ", since " + s.PausedBecause
	}
	lines := []string{fmt.Sprintf("%s is %s. %s", s.Name, status, s.Outlook()), s.Terms()}
	for _, rule := range s.Grants {
		lines = append(lines, "Allowed: "+rule.List+": "+rule.Pattern)
	}
	return withData(strings.Join(lines, "\n"), listing)
}

func listRuns(_ context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	runs, err := desk.Store.Runs(call.Arg(0))
	if err != nil {
		return protocol.Reply{}, err
	}
	if len(runs) == 0 {
		return withList("It has not run yet.", runs)
	}
	shown := runs
	footer := ""
	if hidden := len(runs) - shownRuns; hidden > 0 && !call.On("all") {
		shown = runs[hidden:]
		footer = fmt.Sprintf("\n%d older ones; --all shows them.", hidden)
	}
	rows := [][]string{{"DUE", "STATUS", "CONVERSATION", "RESULT"}}
	for _, run := range shown {
		status := string(run.Status)
		if run.Missed > 1 {
			status += fmt.Sprintf(" %d times", run.Missed)
		}
		if run.DeliveryError != "" {
			status += ", not delivered"
		}
		rows = append(rows, []string{timeText(run.Due), status, cmp.Or(run.SessionID, "-"), clipped(cmp.Or(run.Error, run.DeliveryError, run.Text))})
	}
	return withList(Table(rows)+footer, runs)
}

func listNextTimes(_ context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	s, err := desk.Store.Get(call.Arg(0))
	if err != nil {
		return protocol.Reply{}, err
	}
	count := call.Int("count")
	if count < 1 || count > maxNext {
		return usage("-n is from 1 to %d", maxNext)
	}
	times, err := s.Times()
	after := time.Now()
	if err == nil && call.Given("from") {
		after, err = schedule.ParseTime(call.Value("from"), s.In(after))
	}
	if err != nil {
		return protocol.Reply{}, err
	}
	var lines []string
	for next := times.Next(after); !next.IsZero() && len(lines) < count; next = times.Next(next) {
		lines = append(lines, timeText(next))
	}
	return withList(strings.Join(lines, "\n"), lines)
}

func pauseSchedule(ctx context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	_, err := desk.Pause(ctx, call.Arg(0))
	return told(err, "Paused %s.", call.Arg(0))
}

func resumeSchedule(ctx context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	if err := checkAboveZero(call, "max-monthly"); err != nil {
		return protocol.Reply{}, err
	}
	s, err := desk.Resume(ctx, call.Arg(0), call.Float("max-monthly"))
	if err != nil {
		return protocol.Reply{}, err
	}
	return plain("Resumed %s. %s", s.Name, s.Outlook())
}

func revokeGrants(ctx context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	_, err := desk.Revoke(ctx, call.Arg(0))
	return told(err, "%s has no grants now.", call.Arg(0))
}

func removeSchedule(ctx context.Context, call *engine.Call, desk schedule.Desk) (protocol.Reply, error) {
	return told(desk.Remove(ctx, call.Arg(0)), "Removed %s.", call.Arg(0))
}
