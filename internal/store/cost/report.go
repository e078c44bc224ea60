package cost

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"chela/internal/protocol"
)

// A Total is the sum of some entries.
type Total struct {
	Name  string         `json:"name,omitzero"`
	Calls int            `json:"calls"`
	Usage protocol.Usage `json:"usage"`
	// USD is nil if any call's price is unknown; PricedUSD is then what the others cost.
	USD       *float64 `json:"cost_usd"`
	PricedUSD float64  `json:"priced_usd"`
	Unpriced  int      `json:"unpriced_calls"`
	// HitRate is the share of the prompt tokens that came from the cache.
	HitRate float64 `json:"cache_hit_rate"`
	// Misses counts the cache misses by cause.
	Misses map[string]int `json:"cache_misses,omitzero"`
}

// Add counts an entry.
func (t *Total) Add(e Entry) {
	t.Calls++
	t.Usage = t.Usage.Plus(e.Usage)
	if e.USD == nil {
		t.Unpriced++
	} else {
		t.PricedUSD += *e.USD
	}
	t.USD = nil
	if t.Unpriced == 0 {
		t.USD = new(t.PricedUSD)
	}
	t.HitRate = float64(t.Usage.CacheRead) / float64(max(t.Usage.Prompt(), 1))
	if e.Miss != "" {
		if t.Misses == nil {
			t.Misses = map[string]int{}
		}
		t.Misses[e.Miss]++
	}
}

// Cost shows an unknown price as unknown, never as zero.
func (t Total) Cost() string {
	switch {
	case t.Unpriced == 0:
		return Dollars(t.PricedUSD)
	case t.PricedUSD == 0:
		return "unknown"
	}
	return Dollars(t.PricedUSD) + " + unknown"
}

// Dollars writes an amount with enough places that a small one does not read as nothing.
func Dollars(usd float64) string {
	switch {
	case usd == 0 || usd >= 1:
		return fmt.Sprintf("$%.2f", usd)
	case usd < 0.0001:
		return "<$0.0001"
	}
	return "$" + strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("%.4f", usd), "0"), "0")
}

// A Grouping is a way to split a report into rows.
type Grouping string

// The groupings.
const (
	ByDay     Grouping = "day"
	ByModel   Grouping = "model"
	ByProject Grouping = "project"
	BySession Grouping = "session"
	ByPurpose Grouping = "purpose"
)

// Groupings lists them all.
func Groupings() []Grouping { return []Grouping{ByDay, ByModel, ByProject, BySession, ByPurpose} }

func (g Grouping) of(e Entry) string {
	switch g {
	case ByModel:
		return protocol.Model{ID: e.Model, Provider: e.Provider}.Ref()
	case ByProject:
		return e.Project
	case BySession:
		return e.Session
	case ByPurpose:
		return e.Purpose
	}
	return Day(e.Time)
}

// A Report sums entries in all, and by each of its groupings.
type Report struct {
	Total Total

	groupings []Grouping
	rows      []map[string]*Total
}

// NewReport starts an empty report.
func NewReport(by ...Grouping) *Report {
	r := &Report{Total: Total{USD: new(0.0)}, groupings: by}
	for range by {
		r.rows = append(r.rows, map[string]*Total{})
	}
	return r
}

// Add counts an entry.
func (r *Report) Add(e Entry) {
	r.Total.Add(e)
	for i, g := range r.groupings {
		name := g.of(e)
		if r.rows[i][name] == nil {
			r.rows[i][name] = &Total{Name: name}
		}
		r.rows[i][name].Add(e)
	}
}

// Rows gives days in their order, and anything else with the dearest first.
func (r *Report) Rows(by Grouping) []*Total {
	rows := slices.AppendSeq([]*Total{}, maps.Values(r.rows[slices.Index(r.groupings, by)]))
	slices.SortFunc(rows, func(a, b *Total) int {
		if by == ByDay {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(b.PricedUSD, a.PricedUSD), cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

// Text writes the total, the cache misses, and a table for each grouping. The
// names in a table pass through label, which must leave one printable line.
func (r *Report) Text(label func(string) string) string {
	var text strings.Builder
	t := r.Total
	fmt.Fprintf(&text, "Cost    %s in %s\n", t.Cost(), calls(t.Calls))
	fmt.Fprintf(&text, "Tokens  %s input, %s cache read, %s cache write, %s output\n",
		grouped(t.Usage.Input), grouped(t.Usage.CacheRead), grouped(t.Usage.CacheWrite), grouped(t.Usage.Output))
	fmt.Fprintf(&text, "Cache   %.0f%% hit rate\n", 100*t.HitRate)
	for _, cause := range slices.Sorted(maps.Keys(t.Misses)) {
		fmt.Fprintf(&text, "        %s missed: %s\n", calls(t.Misses[cause]), label(cause))
	}
	if t.Unpriced > 0 {
		fmt.Fprintf(&text, "No price is known for %s; models in config.yaml can give one.\n", calls(t.Unpriced))
	}
	for _, by := range r.groupings {
		if rows := r.Rows(by); len(rows) > 0 {
			text.WriteString("\n" + table(by, rows, label))
		}
	}
	return text.String()
}

func table(by Grouping, rows []*Total, label func(string) string) string {
	var dearest float64
	for _, row := range rows {
		dearest = max(dearest, row.PricedUSD)
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "%s\tCALLS\tPROMPT\tOUTPUT\tCACHED\tCOST\t\n", strings.ToUpper(string(by)))
	for _, row := range rows {
		fmt.Fprintf(columns, "%s\t%d\t%s\t%s\t%.0f%%\t%s\t%s\n", label(row.Name), row.Calls,
			grouped(row.Usage.Prompt()), grouped(row.Usage.Output), 100*row.HitRate, row.Cost(), bar(row.PricedUSD, dearest))
	}
	_ = columns.Flush() // a Builder does not fail
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func bar(usd, dearest float64) string {
	const width = 16
	if usd <= 0 {
		return ""
	}
	eighths := max(int(usd/dearest*width*8), 1)
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func calls(n int) string {
	if n == 1 {
		return "1 call"
	}
	return grouped(n) + " calls"
}

// grouped puts commas between the thousands.
func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
