package batch

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"chela/internal/system/safefile"
)

// An Item is a repository, a row, or a row that names a repository.
type Item struct {
	Repo string            `json:"repo,omitzero"`
	Row  map[string]string `json:"row,omitzero"`
}

// Name is how the table shows the item. A password in the address is left out.
func (i Item) Name() string {
	if i.Repo != "" {
		return HideCredentials(i.Repo)
	}
	var values []string
	for _, column := range slices.Sorted(maps.Keys(i.Row)) {
		values = append(values, i.Row[column])
	}
	return strings.Join(values, " ")
}

var (
	credentials = regexp.MustCompile(`://[^/@\s]+@`)
	placeholder = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}`)
)

// HideCredentials removes user names and passwords from the addresses in a text.
func HideCredentials(text string) string { return credentials.ReplaceAllString(text, "://") }

// columnName makes "Repo " and "repo" one column.
func columnName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Prompt fills each {{column}} of a prompt from the row. If there is none, the row follows as JSON.
func (i Item) Prompt(prompt string) string {
	if len(i.Row) == 0 {
		return prompt
	}
	row := maps.Clone(i.Row)
	if repo, named := row["repo"]; named {
		row["repo"] = HideCredentials(repo) // only git needs the token in an address
	}
	if !placeholder.MatchString(prompt) {
		encoded, _ := json.Marshal(row) // strings always encode
		return prompt + "\n\n" + string(encoded)
	}
	return placeholder.ReplaceAllStringFunc(prompt, func(match string) string {
		return row[columnName(placeholder.FindStringSubmatch(match)[1])]
	})
}

// Check refuses a job that would go wrong for every item alike, or silently for some.
func (j Job) Check() error {
	if strings.TrimSpace(j.Prompt) == "" {
		return fmt.Errorf("the prompt is empty")
	}
	if len(j.Items) == 0 {
		return fmt.Errorf("the list has no items")
	}
	for _, match := range placeholder.FindAllStringSubmatch(j.Prompt, -1) {
		for n, item := range j.Items {
			if _, known := item.Row[columnName(match[1])]; !known && len(item.Row) > 0 {
				return fmt.Errorf("the prompt has %s, but item %d has only the columns %q", match[0], n+1, slices.Sorted(maps.Keys(item.Row)))
			}
		}
	}
	return nil
}

func readList(path string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	text, err := safefile.ReadText(path)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

// ReadRepos reads one address or path a line. Blank lines and those that start with # are passed over.
func ReadRepos(path string) ([]Item, error) {
	text, err := readList(path)
	if err != nil {
		return nil, err
	}
	var items []Item
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			items = append(items, Item{Repo: resolveRepo(line, path)})
		}
	}
	return items, nil
}

// resolveRepo makes a path that is relative to the list absolute, since the workers run elsewhere.
func resolveRepo(repo, list string) string {
	beside, err := filepath.Abs(filepath.Join(filepath.Dir(list), repo))
	if _, missing := os.Stat(beside); repo == "" || filepath.IsAbs(repo) || err != nil || missing != nil {
		return repo
	}
	return beside
}

// ReadRows reads JSON Lines, or CSV with a header. A column named repo is cloned.
func ReadRows(path string) ([]Item, error) {
	text, err := readList(path)
	if err != nil {
		return nil, err
	}
	read := csvRows
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		read = jsonRows
	}
	rows, err := read(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var items []Item
	for _, row := range rows {
		items = append(items, Item{Repo: resolveRepo(strings.TrimSpace(row["repo"]), path), Row: row})
	}
	return items, nil
}

func jsonRows(text string) ([]map[string]string, error) {
	var rows []map[string]string
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		var fields map[string]json.RawMessage
		err := decoder.Decode(&fields)
		if err == io.EOF {
			return rows, nil
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", len(rows)+1, err)
		}
		row := map[string]string{}
		for name, raw := range fields {
			var value string
			if json.Unmarshal(raw, &value) != nil {
				value = string(raw) // a number keeps every digit
			}
			row[columnName(name)] = value
		}
		rows = append(rows, row)
	}
}
