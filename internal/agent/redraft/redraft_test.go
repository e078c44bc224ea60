package redraft

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"chela/internal/protocol"
)

const sample = "def low(a):\n    return max(a)\n\n\ndef count(a):\n    return len(a)"

func fenced(text string) string { return "Here it is:\n```python\n" + text + "\n```" }

// write answers with the given texts in turn, and then with prose.
func write(task Task, answers ...string) (string, error) {
	ask := func(context.Context, string, []*protocol.Message, int) (string, bool, error) {
		if len(answers) == 0 {
			return "I cannot.", true, nil
		}
		answer := answers[0]
		answers = answers[1:]
		return answer, true, nil
	}
	edit, err := Write(context.Background(), ask, task)
	return strings.Replace(task.Content, edit.Old, edit.New, 1), err
}

func TestOnlyAUsableDraftBecomesTheEdit(t *testing.T) {
	fixed := strings.Replace(sample, "max", "min", 1)
	fragment := "def low(a):\n    return min(a)"
	for name, c := range map[string]struct {
		answers []string
		want    string
	}{
		"at once":                        {[]string{fenced(fixed)}, fixed},
		"after prose":                    {[]string{"Use min.", fenced(fixed)}, fixed},
		"after an unchanged copy":        {[]string{fenced(sample), fenced(fixed)}, fixed},
		"after a fragment":               {[]string{fenced(fragment), fenced(fixed)}, fixed},
		"after one that leaves text out": {[]string{fenced(strings.Replace(fixed, "    return len(a)", "    # ... rest unchanged", 1)), fenced(fixed)}, fixed},
		"among other blocks":             {[]string{fenced(sample) + "\n" + fenced(fixed) + "\n" + fenced("python3 a.py")}, fixed},
		"with blank lines dropped":       {[]string{fenced(strings.ReplaceAll(fixed, "\n\n\n", "\n\n") + "\n")}, fixed},
		"a large cut, made twice":        {[]string{fenced(fragment), fenced(fragment)}, fragment},
	} {
		got, err := write(Task{Path: "a.py", Content: sample}, c.answers...)
		if got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestAFilesOwnFencesDoNotEndItsDraft(t *testing.T) {
	const readme = "It serves pages on port 80 for the whole team and all its guests.\n\n```\nmake run\n```\n\nLicence: MIT"
	want := strings.Replace(readme, "80", "8080", 1)
	if got, err := write(Task{Path: "README.md", Content: readme}, "```\n"+want+"\n```"); got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestABlockThatIsCutOffIsNoDraft(t *testing.T) {
	cut := "```\n" + strings.TrimSuffix(sample, "len(a)")
	if _, err := write(Task{Path: "a.py", Content: sample}, cut, cut, cut); !errors.Is(err, ErrNoDraft) {
		t.Errorf("got %v, want ErrNoDraft", err)
	}
}

func TestAFileMayHoldCodeBlocks(t *testing.T) {
	before := "# Use\n```sh\nmake\n```\nThat is al."
	after := strings.Replace(before, "al.", "all.", 1)
	for _, answer := range []string{Block("a.md", after), fenced(after)} {
		if got, err := write(Task{Path: "a.md", Content: before}, answer); got != after {
			t.Errorf("got %q, %v; want %q", got, err, after)
		}
	}
}

func TestOfALongFileThePartThatTheRequestNamesIsShown(t *testing.T) {
	var lines []string
	for i := range 500 {
		lines = append(lines, fmt.Sprintf("the option%d = on", i))
	}
	if part := excerpt(lines, "Turn the option321 off"); part.start > 321 || part.end <= 321 || part.end-part.start != excerptLines {
		t.Errorf("got %+v, want %d lines around 321", part, excerptLines)
	}
}

func TestAnEditLeadsFromOneVersionToTheOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	version := func() []string {
		lines := []string{"top"}
		for range random.IntN(6) {
			lines = append(lines, []string{"", "a", "b", "ab"}[random.IntN(4)])
		}
		return lines
	}
	for range 2000 {
		before := version()
		after := version()
		if slices.Equal(before, after) {
			continue
		}
		edit := between(before, after)
		text := strings.Join(before, "\n")
		if strings.Count(text, edit.Old) != 1 || strings.Replace(text, edit.Old, edit.New, 1) != strings.Join(after, "\n") {
			t.Fatalf("%q does not lead from %q to %q", edit, before, after)
		}
	}
}
