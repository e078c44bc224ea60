package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"chela/internal/system/config"
)

// There are enough files for several cores to copy at once.
func TestEveryFileIsCopiedAndKeptAsItsBase(t *testing.T) {
	const files = 400
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	origin := filepath.Join(root, "origin")
	env := config.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + root}
	fill := exec.Command("sh", "-ec", `git init -q origin; cd origin; mkdir -p a/0 a/1 a/2
		git -c user.name=Test -c user.email=test@example.invalid commit -q --allow-empty -m empty
		for i in $(seq $0); do echo "text $i" >a/$((i % 3))/$i; done`, fmt.Sprint(files))
	fill.Dir, fill.Env = root, env
	if out, err := fill.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	places := config.Places{Home: config.Home(filepath.Join(root, "home")), Root: origin, Workspace: origin}
	tree, err := New(t.Context(), Source{Places: places, Env: env, Hidden: func(string) bool { return false }}, Owner{})
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Release()
	start, err := tree.loadBase()
	if err != nil {
		t.Fatal(err)
	}
	for i := 1; i <= files; i++ {
		name := filepath.Join("a", fmt.Sprint(i%3), fmt.Sprint(i))
		copied, _ := os.ReadFile(filepath.Join(tree.Root, name))
		kept, _ := start.text(name)
		if want := fmt.Sprintln("text", i); string(copied) != want || string(kept) != want {
			t.Fatalf("%s: copied %q and kept %q, want %q", name, copied, kept, want)
		}
	}
}
