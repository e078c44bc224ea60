package batch

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"chela/internal/protocol"
)

func rowsOf(t *testing.T, text string) ([]Item, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadRows(path)
}

func TestRowsReadAlikeHoweverTheyWereSaved(t *testing.T) {
	want := []Item{{Row: map[string]string{"id": "12345678901234567890", "town": "Köln, Süd"}}, {Row: map[string]string{"id": "2", "town": ""}}}
	for name, text := range map[string]string{
		"clean":        "id,town\n12345678901234567890,\"Köln, Süd\"\n2,\n",
		"BOM and CRLF": "\ufeffid,town\r\n12345678901234567890,\"Köln, Süd\"\r\n2,\r\n",
		"CR":           "id,town\r12345678901234567890,\"Köln, Süd\"\r2,\r",
		"spaces":       "id, town\n12345678901234567890, \"Köln, Süd\"\n2 , \n",
		"semicolons":   "ID; Town\n12345678901234567890;Köln, Süd\n2;\n",
		"Excel's hint": "sep=;\nid;town\n12345678901234567890;Köln, Süd\n2\n",
		"tabs":         "id\ttown\t\n12345678901234567890\tKöln, Süd\t\n2\t\t\n",
		"title":        "Towns,\n\n,\nid,town\n12345678901234567890,\"Köln, Süd\"\n,\n2,\n\n",
		"row numbers":  ",id,town\n0,12345678901234567890,\"Köln, Süd\"\n1,2,\n",
		"JSON Lines":   "{\"id\":12345678901234567890,\"Town\":\"Köln, Süd\"}\r\n\n{\"id\":\"2\",\"town\":null}",
	} {
		if got, err := rowsOf(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestBadRowsAreRefusedWithTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"id,town\n1,Köln, Süd\n":                             "line 2 has more cells",
		"name\nSmith, John\nBob\n":                           "line 2 has more cells",
		"task\na\n\nb | c\nd\ne\nf\n":                        "line 4 has more cells",
		"name,kg,price\n,kg,$\na,1.5,2\nb,2,3\n":             "line 2 (kg $) looks like a row of units",
		"sep=;\nname;town;kg\na;x;1,5\nb;y;2\nTOTAL:;;3,5\n": "line 5 (TOTAL: 3,5) looks like a row of totals",
		"name,price\na,$1\nSubtotal,$1\nb,$2\n":              "line 3 (Subtotal $1) looks like a row of totals",
		"id,\n1,2\n3,4\n":                                    "name every column",
		"id,ID\n1,2\n":                                       `two columns are named "id"`,
		"id,town\n1,K\xf6ln\n":                               "UTF-8",
		"{\"id\":1}\n{\"id\":\n":                             "row 2",
	} {
		if _, err := rowsOf(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRowsThatOnlyResembleUnitsOrTotalsAreItems(t *testing.T) {
	for _, text := range []string{
		"word\ncount\ntotal\n",
		"company,country,staff\nShell,UK,9\nTotal,France,10\n",
		"name,kg\nAnna,n/a\nBob,70\n",
		"name,kg\nAnna,\nBob,70\n",
		"kg\nunknown\n70\n",
		`{"name":"Shell","staff":9}` + "\n" + `{"name":"Total","staff":10}`,
	} {
		if items, err := rowsOf(t, text); len(items) != 2 {
			t.Errorf("%q: got %v, %v; want two items", text, items, err)
		}
	}
}

func TestATokenInARowsAddressDoesNotReachTheModel(t *testing.T) {
	item := Item{Row: map[string]string{"repo": "https://me:hunter2@git.example/r"}}
	for prompt, want := range map[string]string{
		"fix {{repo}}": "fix https://git.example/r",
		"fix it":       "fix it\n\n" + `{"repo":"https://git.example/r"}`,
	} {
		if got := item.Prompt(prompt); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARowsTextIsNotFilledInAgain(t *testing.T) {
	item := Item{Row: map[string]string{"a": "{{b}} $1", "b": "x"}}
	if got, want := item.Prompt("do {{ A }}"), "do {{b}} $1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnUnknownColumnIsRefusedBeforeAnythingRuns(t *testing.T) {
	job := Job{Prompt: "do {{twon}}", Items: []Item{{Row: map[string]string{"town": "x"}}}}
	if err := job.Check(); err == nil || !strings.Contains(err.Error(), "{{twon}}") {
		t.Errorf("got %v, want the placeholder named", err)
	}
}

func newFolder(t *testing.T, job Job) Folder {
	t.Helper()
	folder := Folder(t.TempDir())
	if err := folder.Create(job); err != nil {
		t.Fatal(err)
	}
	return folder
}

func commit(t *testing.T, folder Folder, answer string) Result {
	t.Helper()
	staged, err := folder.Stage(0)
	if err != nil {
		t.Fatal(err)
	}
	stored, err := folder.Commit(0, staged, Result{Result: protocol.Result{Status: protocol.Done, Text: answer}})
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestTheFirstOfTwoAttemptsStands(t *testing.T) {
	folder := newFolder(t, Job{Items: []Item{{}}})
	commit(t, folder, "first")
	if got := commit(t, folder, "second").Text; got != "first" {
		t.Errorf("got %q, want the first result", got)
	}
}

func TestAnItemsResultClearsWhatLostAttemptsLeft(t *testing.T) {
	folder := newFolder(t, Job{Items: []Item{{}}})
	if _, err := folder.Stage(0); err != nil {
		t.Fatal(err)
	}
	commit(t, folder, "second")
	folder.ClearUnfinished(0)
	if left, _ := os.ReadDir(folder.path("items")); len(left) != 1 {
		t.Errorf("items holds %v, want only the result", left)
	}
}

func TestAFolderKeepsToItsBatch(t *testing.T) {
	if err := newFolder(t, Job{Prompt: "a"}).Create(Job{Prompt: "b"}); err == nil {
		t.Error("another prompt was taken, want an error")
	}
}

func TestTheTableHoldsNoFormulaAndNoPassword(t *testing.T) {
	job := Job{Items: []Item{{Repo: "https://me:hunter2@git.example/r"}}}
	folder := newFolder(t, job)
	commit(t, folder, "=1+1")
	if err := folder.WriteTable(job); err != nil {
		t.Fatal(err)
	}
	table, _ := os.ReadFile(folder.TablePath())
	if !strings.Contains(string(table), ",'=1+1") || strings.Contains(string(table), "hunter2") {
		t.Errorf("got %s, want the answer as text and no password", table)
	}
}

func TestAVersion1BatchOpensWhole(t *testing.T) {
	folder := Folder("testdata/v1")
	job, err := folder.Job()
	if err != nil || job.Until != "make" {
		t.Fatalf("got %+v, %v; want the sample's job", job, err)
	}
	if got, want := folder.Progress(len(job.Items)), (Progress{Total: 2, Done: 1, SpentUSD: 0.75}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
