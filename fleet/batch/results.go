package batch

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"chela/internal/protocol"
)

// The files of one item's result.
const (
	PatchFile        = "changes.patch"
	ConversationFile = "conversation.jsonl"
	reportFile       = "report.txt"
	resultFile       = "result.json"
)

// A Result is an item's. Once it is stored, the item is finished.
type Result struct {
	Version int `json:"version"`
	protocol.Result
	// SpentUSD is what all its attempts have counted against the budget.
	SpentUSD float64 `json:"spent_usd"`
}

// ItemDir holds the result of the item at an index. The names count from 1.
func (f Folder) ItemDir(index int) string { return f.path("items", fmt.Sprintf("%06d", index+1)) }

// Result returns an item's result, and whether it has one.
func (f Folder) Result(index int) (result Result, finished bool) {
	data, err := os.ReadFile(filepath.Join(f.ItemDir(index), resultFile))
	return result, err == nil && json.Unmarshal(data, &result) == nil
}

func (f Folder) attemptsDir(index int) string {
	return f.path("items", fmt.Sprintf(".attempts-%06d", index+1))
}

// Stage makes a folder in which one attempt at an item gathers its files.
func (f Folder) Stage(index int) (string, error) {
	dir := filepath.Join(f.attemptsDir(index), protocol.NewRequestID())
	return dir, os.MkdirAll(dir, 0o777)
}

// Unstage deletes what one attempt has gathered.
func (Folder) Unstage(staged string) {
	_ = os.RemoveAll(staged)            // the item's result clears what stays
	_ = os.Remove(filepath.Dir(staged)) // unless another attempt uses it
}

// Commit makes a staged attempt the item's result, and returns that. If another
// attempt was quicker, that one stands: a rename cannot replace a folder with files in it.
func (f Folder) Commit(index int, staged string, result Result) (Result, error) {
	result.Version = version
	data, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return result, err
	}
	report := strings.TrimSpace(strings.Join([]string{result.Text, result.Error, result.ReportText()}, "\n\n")) + "\n"
	err = errors.Join(
		os.WriteFile(filepath.Join(staged, reportFile), []byte(report), 0o666),
		os.WriteFile(filepath.Join(staged, resultFile), data, 0o666),
	)
	if err == nil {
		err = os.Rename(staged, f.ItemDir(index))
	}
	if stored, finished := f.Result(index); finished {
		return stored, nil
	}
	return result, err
}

// An Unfinished item has had attempts, but has no result.
type Unfinished struct {
	Version  int     `json:"version"`
	SpentUSD float64 `json:"spent_usd"`
	Why      string  `json:"why"`
}

func (f Folder) unfinishedPath(index int) string { return f.ItemDir(index) + ".unfinished" }

// Unfinished returns what the attempts at an item have spent so far, and why the last one ended.
func (f Folder) Unfinished(index int) (note Unfinished) {
	data, _ := os.ReadFile(f.unfinishedPath(index))
	_ = json.Unmarshal(data, &note) // without a note, nothing was spent
	return note
}

// NoteUnfinished is called as an attempt spends, so that a lost worker's costs still count.
func (f Folder) NoteUnfinished(index int, note Unfinished) error {
	note.Version = version
	data, err := json.Marshal(note)
	if err != nil {
		return err
	}
	aside := f.unfinishedPath(index) + "." + protocol.NewRequestID()
	if err := os.WriteFile(aside, data, 0o666); err != nil {
		return err
	}
	return os.Rename(aside, f.unfinishedPath(index))
}

// ClearUnfinished removes an item's note, and what lost workers have staged for it. Its result overrules whatever stays.
func (f Folder) ClearUnfinished(index int) {
	_ = os.Remove(f.unfinishedPath(index))
	_ = os.RemoveAll(f.attemptsDir(index))
}

// Progress is how a batch stands.
type Progress struct {
	Total    int     `json:"total"`
	Done     int     `json:"done"`
	Failed   int     `json:"failed"`
	SpentUSD float64 `json:"spent_usd"`
}

// Unfinished counts the items without a result.
func (p Progress) Unfinished() int { return p.Total - p.Done - p.Failed }

// Count adds an item's result.
func (p *Progress) Count(status protocol.Outcome) {
	if status == protocol.Done {
		p.Done++
	} else {
		p.Failed++
	}
}

// Progress reads how the batch stands from its results.
func (f Folder) Progress(total int) Progress {
	progress := Progress{Total: total}
	for index := range total {
		result, finished := f.Result(index)
		if finished {
			progress.Count(result.Status)
			progress.SpentUSD += result.SpentUSD
		} else {
			progress.SpentUSD += f.Unfinished(index).SpentUSD
		}
	}
	return progress
}

// TablePath is where WriteTable writes.
func (f Folder) TablePath() string { return f.path("results.csv") }

// WriteTable writes a row for each item.
func (f Folder) WriteTable(job Job) error {
	rows := [][]string{{"item", "name", "status", "cost_usd", "changed_files", "folder", "answer", "error"}}
	for index, item := range job.Items {
		result, finished := f.Result(index)
		folder := filepath.Join("items", filepath.Base(f.ItemDir(index)))
		if !finished {
			note := f.Unfinished(index)
			result = Result{Result: protocol.Result{Status: "unfinished", Error: note.Why}, SpentUSD: note.SpentUSD}
			folder = ""
		}
		changed := 0
		if result.Report != nil {
			changed = len(result.Report.ChangedFiles)
		}
		rows = append(rows, []string{
			strconv.Itoa(index + 1), asText(item.Name()), string(result.Status), strconv.FormatFloat(result.SpentUSD, 'f', 4, 64),
			strconv.Itoa(changed), folder, asText(result.Text), asText(result.Error),
		})
	}
	var table bytes.Buffer
	if err := csv.NewWriter(&table).WriteAll(rows); err != nil {
		return err
	}
	return os.WriteFile(f.TablePath(), table.Bytes(), 0o666)
}

// asText keeps a spreadsheet from running a cell as a formula.
func asText(cell string) string {
	if cell != "" && strings.ContainsRune("=+-@\t\r", rune(cell[0])) {
		return "'" + cell
	}
	return cell
}
