//go:build unix

package fleet_test

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"chela/fleet/batch"
	"chela/internal/model/llmtest"
)

func TestOneCommandRunsABatchOfRepositories(t *testing.T) {
	s := newSite(t, writesItsPrompt)
	s.sh("git init -q a; cd a; echo old > made.txt; git add .; git commit -qm first")
	s.write("repos.txt", "a\n# none\nmissing\n")
	s.fleet(1, "local", "out", "-p", "hello there", "--until", "grep hello made.txt", "--repos", "repos.txt")
	if got := s.sh("cd a; cat made.txt; git apply ../out/items/000001/changes.patch; cat made.txt"); got != "old\nhello\n" {
		t.Errorf("got %q, want the original untouched and the patch to apply", got)
	}
	for file, want := range map[string]string{
		"items/000001/report.txt":         "Goal: grep hello made.txt (passed)",
		"items/000001/conversation.jsonl": "hello there",
		"results.csv":                     "2,missing,error",
	} {
		if got := s.read("out/" + file); !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", file, want, got)
		}
	}
}

func TestRowsAreClonedRunUnaskedOnTheGivenModelAndCanBeDoneAgain(t *testing.T) {
	s := newSite(t, func(r llmtest.Request) llmtest.Reply {
		if len(r.Results()) > 0 {
			return llmtest.Say(strings.Join(r.Results(), "\n"))
		}
		return llmtest.Call("shell", `{"command":"ls"}`).And("shell", `{"command":"true","unsandboxed":true}`)
	})
	s.sh("git init -q a; cd a; touch cloned.txt; git add .; git commit -qm first")
	s.write("rows.csv", "repo,name\n"+s.path("a")+",one\n")
	s.startServer()
	s.startFleet("worker")
	s.fleet(0, "start", "out", "-p", "{{name}}", "--rows", "rows.csv", "--model", "doomed", "--watch")
	if report := s.read("out/items/000001/report.txt"); !strings.Contains(report, "cloned.txt") || !strings.Contains(report, "needs an approval") {
		t.Errorf("got %s, want the clone listed and the second call refused", report)
	}
	s.sh(filepath.Join(programs, "chela") + " sessions import out/items/000001/conversation.jsonl; rm -r out/items/000001")
	s.fleet(0, "start", "out", "--watch")
	if asked := s.model.Requests(); len(asked) != 4 || asked[3].Model != "doomed" {
		t.Errorf("%d model calls, want the item done twice on the batch's model", len(asked))
	}
}

func TestABatchGoesOnToItsSecondPageAndEndsWithoutCredit(t *testing.T) {
	s := newSite(t, func(llmtest.Request) llmtest.Reply {
		return llmtest.Fail(http.StatusPaymentRequired, "insufficient credits")
	})
	check(t, s.folder().Create(batch.Job{Prompt: "go", Items: make([]batch.Item, 1002)}))
	for n := 1; n <= 1000; n++ {
		s.write(fmt.Sprintf("out/items/%06d/result.json", n), `{"status":"done"}`)
	}
	s.fleet(1, "local", "out", "--concurrency", "1")
	if left := s.folder().Progress(1002).Unfinished(); left != 2 || len(s.model.Requests()) != 1 {
		t.Errorf("%d items left after %d calls, want 2 after 1", left, len(s.model.Requests()))
	}
}

func TestTheDefaultsAndTheStatusOfABadFlagOrList(t *testing.T) {
	s := newSite(t, writesItsPrompt)
	help := s.fleet(0, "start", "--help")
	for flag, value := range map[string]string{"max-cost": "1", "budget": "20", "concurrency": "8", "timeout": "1h0m0s", "lost-after": "30s"} {
		_, rest, _ := strings.Cut(help, "--"+flag+" ")
		if line, _, _ := strings.Cut(rest, "\n"); !strings.HasSuffix(line, "(default "+value+")") {
			t.Errorf("--%s is %q, want %s", flag, line, value)
		}
	}
	s.write("rows.csv", "name,price\na,1\nTotal,1\n")
	for _, flags := range []string{"--nope", "--concurrency 0", "--rows missing.csv", "--rows rows.csv"} {
		s.fleet(2, strings.Fields("local out -p go "+flags)...)
	}
}

// CHELA_TEST_FLEET_ITEMS=200 runs it at full size.
func TestEveryItemHasOneResultThoughAWorkerIsKilled(t *testing.T) {
	count, err := strconv.Atoi(cmp.Or(os.Getenv("CHELA_TEST_FLEET_ITEMS"), "18"))
	check(t, err)
	var doomed atomic.Pointer[os.Process]
	var killed atomic.Bool
	s := newSite(t, func(r llmtest.Request) llmtest.Reply {
		// Only the doomed worker asks for this model, so it dies with an item in hand.
		if r.Model == "doomed" && r.Index >= count/2 {
			killed.Store(true)
			_ = doomed.Load().Kill()
			return llmtest.Reply{Text: "never", Wait: t.Context().Done()}
		}
		return writesItsPrompt(r)
	})
	s.writeRows(count)
	s.startServer()
	s.startFleet("worker", "--slots", "2")
	s.startFleet("worker", "--slots", "2")
	s.env = append(s.env, "CHELA_MODEL=doomed")
	process, _ := s.startFleet("worker", "--slots", "2")
	doomed.Store(process)
	s.fleet(0, "start", "out", "-p", "{{name}}", "--rows", "rows.csv", "--budget", "1000", "--lost-after", "10s", "--watch")

	results, _ := filepath.Glob(s.path("out/items/*/result.json"))
	if len(results) != count || !killed.Load() {
		t.Fatalf("%d results with a worker killed: %v; want %d and true", len(results), killed.Load(), count)
	}
	for n := 1; n <= count; n++ {
		if patch := s.read(fmt.Sprintf("out/items/%06d/changes.patch", n)); !strings.HasSuffix(patch, fmt.Sprintf("+item%d\n", n)) {
			t.Errorf("item %d has the patch %q, want its own", n, patch)
		}
	}
	s.startFleet("worker")
	eventually(t, "the next worker has deleted the killed one's checkouts", func() bool {
		left, _ := filepath.Glob(s.path("tmp/chela-fleet-*"))
		return len(left) == 0
	})
}

func TestTheBudgetStopsABatchAndARerunDoesOnlyTheRest(t *testing.T) {
	s := newSite(t, writesItsPrompt)
	s.writeRows(5)
	s.fleet(3, "local", "out", "-p", "{{name}}", "--rows", "rows.csv", "--budget", "0.08", "--max-cost", "0.04")
	if first := s.folder().Progress(5); first.Done != 3 || first.SpentUSD > 0.08 {
		t.Fatalf("got %+v, want 3 done within the budget", first)
	}
	s.fleet(0, "local", "out", "--budget", "1", "--max-cost", "0.04")
	if asked := len(s.model.Requests()); asked != 10 {
		t.Errorf("%d model calls, want two for each item", asked)
	}
}

func TestOnlyTransientFailuresAreRetried(t *testing.T) {
	var refused, overloaded atomic.Int32
	s := newSite(t, func(r llmtest.Request) llmtest.Reply {
		if strings.HasPrefix(r.Messages[0].Text, "item1") {
			refused.Add(1)
			return llmtest.Fail(400, "that will not do")
		}
		overloaded.Add(1)
		busy := llmtest.Fail(503, "overloaded")
		busy.Header = http.Header{"Retry-After": {"0"}, "Retry-After-Ms": {"1"}}
		return busy
	})
	s.writeRows(2)
	s.fleet(1, "local", "out", "-p", "{{name}}", "--rows", "rows.csv")
	conversations, _ := filepath.Glob(s.path("home/.chela/sessions/*/*.jsonl"))
	if refused.Load() != 1 || len(conversations) != 4 {
		t.Errorf("%d refusals in %d attempts, want 1, and 3 more attempts at the overloaded item", refused.Load(), len(conversations))
	}
	if table := s.read("out/results.csv"); !strings.Contains(table, "1,item1,error") || !strings.Contains(table, "2,item2,unfinished") {
		t.Errorf("got %s, want one failed item and one unfinished", table)
	}
}

func TestAnItemThatTakesTooLongSaysSo(t *testing.T) {
	s := newSite(t, func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "never", Wait: t.Context().Done()} })
	s.writeRows(1)
	s.startServer()
	s.startFleet("worker")
	s.fleet(0, "start", "out", "-p", "go", "--rows", "rows.csv", "--timeout", "1s")
	eventually(t, "the attempt has ended", func() bool { return s.folder().Unfinished(0).Why != "" })
	if why := s.folder().Unfinished(0).Why; !strings.Contains(why, "--timeout") {
		t.Errorf("it ended with %q, want the flag named", why)
	}
}

func TestAWrongKeyEndsTheBatchAndFinishesNoItem(t *testing.T) {
	s := newSite(t, func(llmtest.Request) llmtest.Reply { return llmtest.Fail(401, "bad key") })
	s.writeRows(5)
	s.fleet(1, "local", "out", "-p", "{{name}}", "--rows", "rows.csv", "--concurrency", "1")
	if left := s.folder().Progress(5).Unfinished(); left != 5 || len(s.model.Requests()) != 1 {
		t.Errorf("%d items left after %d calls, want 5 after 1", left, len(s.model.Requests()))
	}
}

func TestCancellingReachesARunningCommand(t *testing.T) {
	marker := fmt.Sprint("sleep 9", time.Now().UnixNano()%1e9)
	s := newSite(t, func(llmtest.Request) llmtest.Reply { return llmtest.Call("shell", `{"command":"`+marker+`"}`) })
	running := func() bool { return strings.Contains(s.sh("ps -A -o args="), "\n"+marker+"\n") }
	s.writeRows(1)
	s.startServer()
	s.startFleet("worker")
	_, wait := s.startFleet("start", "out", "-p", "go", "--rows", "rows.csv", "--watch")
	eventually(t, "the command runs", running)
	s.fleet(0, "cancel", "out")
	s.expect(130, wait)
	if running() {
		t.Error("the command still runs, want it ended")
	}
}

func TestTemporalsHistoryHoldsNoKeyPromptOrResult(t *testing.T) {
	s := newSite(t, writesItsPrompt)
	s.writeRows(1)
	s.startServer()
	s.startFleet("worker")
	s.fleet(0, "start", "out", "-p", "parsnip {{name}}", "--rows", "rows.csv", "--watch")
	listed, err := s.server.Client().ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{})
	check(t, err)
	var history string
	events := s.server.Client().GetWorkflowHistory(t.Context(), listed.Executions[0].Execution.WorkflowId, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		check(t, err)
		history += event.String()
	}
	for text, want := range map[string]bool{"SpentUSD": true, modelKey: false, "parsnip": false, "item1": false, "written": false} {
		if strings.Contains(history, text) != want {
			t.Errorf("%q in the history: %v, want %v", text, !want, want)
		}
	}
}

// BenchmarkThroughput gives items a minute, on a model that takes a second for each of an item's two calls.
func BenchmarkThroughput(b *testing.B) {
	const items = 36
	for workers := 1; workers <= 3; workers++ {
		b.Run(fmt.Sprint(workers, "-workers"), func(b *testing.B) {
			s := newSite(b, func(r llmtest.Request) llmtest.Reply {
				reply := writesItsPrompt(r)
				reply.Delay = time.Second
				return reply
			})
			s.writeRows(items)
			s.startServer()
			for range workers {
				s.startFleet("worker", "--slots", "4")
			}
			for run := 0; b.Loop(); run++ {
				s.fleet(0, "start", fmt.Sprint("out", run), "-p", "{{name}}", "--rows", "rows.csv", "--concurrency", "12", "--watch")
			}
			b.ReportMetric(float64(items*b.N)/b.Elapsed().Minutes(), "items/min")
		})
	}
}
