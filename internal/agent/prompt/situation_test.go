package prompt

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"chela/internal/store/memory"
)

func inRepository(t *testing.T, script string) Input {
	in := input(t, map[string]string{"repo/app/a.go": "a", "repo/app/docs/x": "", "repo/other": ""})
	in.Env = append(in.Env, "PATH="+os.Getenv("PATH"), "HOME="+in.Places.UserHome)
	cmd := exec.Command("sh", "-ec", "git init -qb topic; git add .; git -c user.name=t -c user.email=t@example.invalid commit -qm x; "+script)
	cmd.Dir = in.Places.Root
	cmd.Env = in.Env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return in
}

func TestTheBranchTheChangesAndTheTreeAreGiven(t *testing.T) {
	in := inRepository(t, `echo b >app/a.go; echo b >other; touch app/closed "$(printf 'app/new\nline')"`)
	in.Hidden = func(path string) bool { return filepath.Base(path) == "closed" }
	b := &builder{Input: in}
	holds(t, b.repository(), "branch topic", "M a.go, ?? new line", "!other", "!closed")
	p, _ := build(in)
	holds(t, p.System(), "branch topic", "Top of the folder: docs/, a.go, new line\n", "in a sandbox", "SOUL.md")
}

func TestStatusRunsNoProgramThatTheRepositoryNames(t *testing.T) {
	in := inRepository(t, `git config core.fsmonitor "touch $PWD/ran"; git config filter.f.clean "touch $PWD/ran"; echo '* filter=f' >.gitattributes; echo b >app/a.go`)
	holds(t, (&builder{Input: in}).repository(), "M a.go")
	if _, err := os.Stat(filepath.Join(in.Places.Root, "ran")); err == nil {
		t.Error("want no helper run")
	}
}

func TestALargeRepositoryGetsOnlyItsBranch(t *testing.T) {
	in := inRepository(t, `blob=$(git rev-parse HEAD:other); seq 9000 | sed "s|^|100644 $blob	app/f|" | git update-index --index-info`)
	if got := (&builder{Input: in}).repository(); got != "Git: branch topic." {
		t.Errorf("want the branch alone, got %q", got)
	}
}

func TestAPromptNamesOnlyTheToolsThatTheAgentHas(t *testing.T) {
	for _, window := range []int{8000, 200_000} {
		in := input(t, nil)
		in.Model.ContextWindow = window
		in.System = "Review."
		in.Skills = nil
		in.NoMemory = true
		in.Offers = func(tool string) bool { return tool == "read_file" }
		p, _ := build(in)
		holds(t, p.System(), "Tool output", "!update_plan", "!knowledge", "!memory", "!sandbox", "!SOUL.md")
	}
}

func withTrivia(t *testing.T, count int) Input {
	notes := "- Is allergic to peanuts <!-- 2020-01-01 abc -->\n"
	for i := range count {
		notes += fmt.Sprintf("- Once had dinner with the cellist number %d <!-- 2026-01-01 abc -->\n", i)
	}
	in := input(t, map[string]string{".chela/memory/USER.md": notes, ".chela/memory/MEMORY.md": strings.Repeat("- A Thai dinner was had\n", 1000)})
	in.Query = "suggest a Thai dinner"
	return in
}

func TestTheWholeProfileIsInThePrompt(t *testing.T) {
	p, warnings := build(withTrivia(t, 200))
	holds(t, p.System()+warnings, "allergic to peanuts", "!do not fit")
}

func TestTheUserHearsOfAProfileThatDoesNotFit(t *testing.T) {
	in := withTrivia(t, 200)
	in.Model.ContextWindow = 8000
	_, warnings := build(in)
	holds(t, warnings, "notes about you do not fit", "/consolidate")
}

func TestAnUpdateWithholdsWhatALocalModelNoted(t *testing.T) {
	in := input(t, nil)
	p, _ := build(in)
	if _, err := memory.Open(in.Places).AddNote(memory.Note{File: memory.Profile, Text: "has lupus", Conversation: "other", Local: true}); err != nil {
		t.Fatal(err)
	}
	if note := Update(in, p, nil, in.Now); note != nil {
		t.Errorf("want no update for a cloud model, got %s", note.Text())
	}
	in.Settings.ShareLocal = true
	holds(t, Update(in, p, nil, in.Now).Text(), "has lupus")
}

func TestAStatusThatWasAskedForAheadIsUsedOnlyWhileItIsCurrent(t *testing.T) {
	in := inRepository(t, `true`)
	in.Git = AskGit(in.Places, in.Env)
	<-in.Git.done
	if err := os.WriteFile(filepath.Join(in.Places.Workspace, "a.go"), []byte("changed"), 0o644); err != nil {
		t.Fatal(err)
	}
	in.Git.asked = time.Now().Add(time.Hour)
	holds(t, (&builder{Input: in}).repository(), "no changes")
	in.Git.asked = time.Now().Add(-time.Hour)
	holds(t, (&builder{Input: in}).repository(), "M a.go")
}
