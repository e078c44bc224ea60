package e2e

// The task of BenchmarkTokens: a small feature in this repository as it stood at
// one commit, done as a capable model would, with a failing build and a failing test on the way.
const (
	taskCommit = "0b470a7"
	taskPrompt = "Add a weekly spending limit, limits.weekly_usd, over the last seven days. Test it and document it."
)

// A taskStep is one tool call, in words that fit any agent.
type taskStep struct {
	kind stepKind
	// target is a path, a pattern or a command.
	target string
	// old is the text that an edit replaces, and text what it or a write puts there.
	old, text string
}

type stepKind int

const (
	runStep stepKind = iota
	searchStep
	readStep
	editStep
	writeStep
)

func weeklyLimitTask() []taskStep {
	run := func(command string) taskStep { return taskStep{kind: runStep, target: command} }
	search := func(pattern string) taskStep { return taskStep{kind: searchStep, target: pattern} }
	read := func(path string) taskStep { return taskStep{kind: readStep, target: path} }
	edit := func(path, old, text string) taskStep { return taskStep{editStep, path, old, text} }
	extend := func(path, old, added string) taskStep { return edit(path, old, old+added) }
	const budget, ledger = "internal/cost/budget.go", "internal/cost/ledger.go"
	return []taskStep{
		run("git log --oneline -5 && ls . internal"),
		read("README.md"),
		search("daily_usd|DailyUSD|DailyLimit"),
		read(budget),
		read(ledger),
		read("internal/cost/meter.go"),
		read("internal/cost/cost_test.go"),
		read("internal/config/config.go"),
		search(`cost\.Limits\{`),
		read("internal/engine/open.go"),
		run("go test ./internal/cost"),
		edit(budget, "	Session, Daily float64", "	Session, Daily, Weekly float64"),
		extend(budget, `Limit = "limits.daily_usd"`, "\n	WeeklyLimit Limit = \"limits.weekly_usd\""),
		extend(budget, "		return l.Session\n", "	case WeeklyLimit:\n		return l.Weekly\n"),
		edit(budget, "	release := func() {}\n", weeklyCheck+"	release := func() {}\n"),
		run("go build ./internal/cost || true"),
		edit(ledger, "// Each visits the entries", spentThisWeek+"// Each visits the entries"),
		run("gofmt -w internal/cost && go build ./internal/cost"),
		{kind: writeStep, target: "internal/cost/weekly_test.go", text: weeklyTest},
		run("go test ./internal/cost -run Weekly -v"),
		extend("internal/config/config.go", "`yaml:\"daily_usd\"`", "\n	WeeklyUSD  float64 `yaml:\"weekly_usd\"`"),
		extend("internal/engine/open.go", "Daily: set.DailyUSD", ", Weekly: set.WeeklyUSD"),
		search(`Limits\.(SessionUSD|MaxSteps)|limits\.`),
		read("internal/command/cost.go"),
		extend("internal/command/cost.go", "conversation %s, day %s", ", week %s"),
		extend("internal/command/cost.go", "limit(limits.DailyUSD), ", "limit(limits.WeeklyUSD), "),
		read("internal/config/locate.go"),
		extend("internal/config/locate.go", "daily_usd: 0", ", weekly_usd: 0"),
		run("go vet ./internal/cost ./internal/config"),
		run("go test ./internal/cost ./internal/config || true"),
		read("docs/cost.md"),
		extend("docs/cost.md", "shares the home | 0, which is none |", "\n| `limits.weekly_usd` | The same, over today and the six days before | 0, which is none |"),
		read("docs/configuration.md"),
		extend("docs/configuration.md", "in one day, over all conversations |", "\n| `limits.weekly_usd` | 0 | Spend in the last seven days |"),
		search("weekly_usd|Weekly"),
		read("e2e/cost_test.go"),
		run("gofmt -l internal"),
		run("go test ./internal/cost -v"),
		run("git diff"),
		run("git add -A && git commit -qm 'Add a weekly spending limit' && git show --stat"),
	}
}

const weeklyCheck = `	if b.limits.Weekly > 0 {
		spent, err := b.ledger.spentThisWeek()
		if err != nil {
			return nil, fmt.Errorf("checking the weekly limit: %w", err)
		}
		if err := b.check(WeeklyLimit, spent+b.held, estimate); err != nil {
			return nil, err
		}
	}
`

const spentThisWeek = `// spentThisWeek adds up today and the six days before.
func (l *Ledger) spentThisWeek() (usd float64, err error) {
	_, err = l.Each(l.now().AddDate(0, 0, -6), func(e Entry) {
		if e.USD != nil {
			usd += *e.USD
		}
	})
	return usd, err
}

`

const weeklyTest = `package cost

import (
	"testing"
	"time"

	"chela/internal/config"
	"chela/internal/llm"
)

func TestWeeklyLimitCountsSevenDays(t *testing.T) {
	home := config.Home(t.TempDir())
	meterOn := func(day int) *Meter {
		ledger := Open(home)
		ledger.now = func() time.Time { return time.Date(2026, 1, day, 12, 0, 0, 0, time.Local) }
		return ledger.Budget("s", "/p", 0, Limits{Weekly: 1.5}).Meter("task")
	}
	makeCall(t, meterOn(1), priced, &llm.Request{}, answered(llm.Usage{Output: 90}), nil)
	if reached := limitOf(t, meterOn(7).Check(priced, &llm.Request{})); reached.Limit != WeeklyLimit {
		t.Error(reached)
	}
	makeCall(t, meterOn(8), priced, &llm.Request{}, answered(llm.Usage{}), nil)
}
`
