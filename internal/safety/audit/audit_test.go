package audit

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"chela/internal/protocol"
	"chela/internal/safety/policy"
	"chela/internal/safety/secret"
	"chela/internal/system/config"
)

func record() Record {
	return Record{
		Time: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC), SessionID: "s1", Tool: "write_file", Args: json.RawMessage("{\"path\":\"a\",\n\"content\":\"very-secret\"}"),
		Verdict: policy.Ask, Rule: "mode: ask", Approval: "once", Duration: 1500 * time.Microsecond, Truncated: true,
		Output: "ok\x1b[2J", Diff: "+very-secret\n", Change: &protocol.FileChange{Path: "/p/a", After: "ab12"},
	}
}

func TestARecordIsMaskedInBothLogsAndSurvivesATornLine(t *testing.T) {
	home := config.Home(t.TempDir())
	log, path := Open(home, secret.NewMasker(config.Env{"API_KEY=very-secret"})), home.Path("logs", "tool_calls_2026-03-04")
	if err := errors.Join(log.Write(record()), os.Truncate(path+".jsonl", 10), log.Write(record())); err != nil {
		t.Fatal(err)
	}
	sample, sampleErr := os.ReadFile("testdata/tool_calls-v1.jsonl")
	lines, linesErr := os.ReadFile(path + ".jsonl")
	twin, twinErr := os.ReadFile(path + ".log")
	if err := errors.Join(sampleErr, linesErr, twinErr); err != nil {
		t.Fatal(err)
	}
	if want := string(sample[:10]) + "\n" + string(sample); string(lines) != want {
		t.Errorf("got %s\nwant %s", lines, want)
	}
	for _, want := range []string{"05:06:07 s1 write_file", "ask, by mode: ask, answer: once, 1.5ms, truncated", "/p/a: no file -> ab12", `| +[chela-masked:API_KEY]`, `ok\x1b[2J`} {
		if !strings.Contains(string(twin), want) {
			t.Errorf("no %q in %s", want, twin)
		}
	}
}

func TestTheOldestLogsGoWhenTheQuotaIsFull(t *testing.T) {
	log := Open(config.Home(t.TempDir()), nil)
	log.quota = 40 << 10
	bill := log.dir + "/cost_2020-01-01.jsonl"
	if err := errors.Join(os.Mkdir(log.dir, 0o700), os.WriteFile(bill, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	r := record()
	for i := range 600 {
		if r.Time = r.Time.Add(10 * time.Minute); i == 599 {
			r.Output = "the newest"
		}
		if err := log.Write(r); err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(log.dir)
	var all []byte
	for _, entry := range entries {
		data, _ := os.ReadFile(log.dir + "/" + entry.Name())
		all = append(all, data...)
	}
	if _, err := os.Stat(bill); err != nil || int64(len(all)) > log.quota || int64(len(all)) < log.quota/2 || strings.Count(string(all), "the newest") != 2 {
		t.Errorf("%d bytes in %d files: %v", len(all), len(entries), err)
	}
}

func TestAFieldIsCutAtAMebibyte(t *testing.T) {
	log := Open(config.Home(t.TempDir()), nil)
	r := record()
	r.Output = strings.Repeat("x", 1<<20+5)
	if err := log.Write(r); err != nil {
		t.Fatal(err)
	}
	if line, _ := os.ReadFile(log.dir + "/tool_calls_2026-03-04.jsonl"); !strings.Contains(string(line), "x [5 more bytes]") || log.quota != 256<<20 {
		t.Errorf("the line has %d bytes under a quota of %d, want five bytes cut and 256 MiB", len(line), log.quota)
	}
}

func BenchmarkWrite(b *testing.B) {
	log, r := Open(config.Home(b.TempDir()), nil), record()
	for b.Loop() {
		if err := log.Write(r); err != nil {
			b.Fatal(err)
		}
	}
}
