package skill

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/system/config"
)

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			err = errors.Join(err, os.Symlink(filepath.Join(root, target), path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o700))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func described(text string) string { return "---\ndescription: " + text + "\n---\nbody" }

func catalog(t *testing.T, files map[string]string) (*Catalog, string) {
	root := t.TempDir()
	write(t, root, files)
	return Open(Options{
		Places:         config.Places{Home: config.Home(root + "/home/.chela"), UserHome: root + "/home", Root: root + "/repo", Workspace: root + "/repo/sub"},
		SkillFolders:   []Folder{{Path: root + "/plugin/skills", Namespace: "kit"}},
		CommandFolders: []Folder{{Path: root + "/plugin/go.md", Namespace: "kit", Vars: map[string]string{"CLAUDE_PLUGIN_ROOT": "/p"}}},
		Hidden:         func(path string) bool { return strings.Contains(path, "forbidden") },
	}), root
}

func listing(skills []Skill) string {
	var all []string
	for _, s := range skills {
		if s.Path != "" {
			all = append(all, s.Name+"="+s.Description)
		}
	}
	return strings.Join(all, " ")
}

func TestDiscovery(t *testing.T) {
	c, root := catalog(t, map[string]string{
		"home/.chela/skills/a/SKILL.md":            described("home"),
		"home/.chela/skills/group/deep/b/skill.md": "\ufeff\r\n--- \r\nName: My B\r\nDescription: when: asked\r\n---\r\nbody",
		"home/.claude/skills/c/SKILL.md":           described("claude"),
		"home/.agents/skills/d":                    "-> dotfiles/d",
		"home/.agents/skills/loop":                 "-> home/.agents/skills/loop",
		"dotfiles/d/SKILL.md":                      described("linked"),
		"repo/.agents/skills/a/SKILL.md":           described("root"),
		"repo/sub/.claude/skills/a/SKILL.md":       described("nearest"),
		"repo/sub/pkg/.chela/skills/e/SKILL.md":    described("below"),
		"repo/.chela/skills/git_workflow/SKILL.md": described("mine"),
		"repo/.chela/skills/bare/SKILL.md":         "---\nname: bare\nnever closed",
		"repo/.chela/skills/leak/SKILL.md":         "-> key",
		"repo/.chela/skills/forbidden/SKILL.md":    described("x"),
		"key":                                      described("secret"),
		"plugin/skills/f/SKILL.md":                 "---\ndescription: plugin\nuser_invocable: No\n---\n",
		"plugin/go.md":                             "# Go ${CLAUDE_PLUGIN_ROOT}",
		"repo/.claude/commands/git/sync.md":        described("sync"),
	})
	const skills = "a=nearest b=when: asked c=claude d=linked git_workflow=mine kit:f=plugin"
	if got := listing(c.Skills()); got != skills {
		t.Errorf("got %s", got)
	}
	if got := strings.Join(c.Warnings(), "\n"); len(c.Warnings()) != 4 || !strings.Contains(got, `needs a "description:"`) || !strings.Contains(got, "not Markdown") {
		t.Errorf("warnings: %s", got)
	}
	if got := listing(c.Commands()); !strings.Contains(got, "git:sync=sync") || strings.Contains(got, "kit:f") {
		t.Errorf("commands: %s", got)
	}
	if got := listing(c.Enter(root+"/repo/sub/pkg")) + listing(c.Enter(root+"/repo/sub/pkg")); got != "e=below" {
		t.Errorf("entered: %s", got)
	}
	write(t, root, map[string]string{"home/.chela/skills/late/SKILL.md": described("late")})
	for _, name := range []string{"e", "late", "/my_b", "Web-Research", "f", "kit:go"} {
		if _, ok := c.Find(name); !ok {
			t.Errorf("%s not found", name)
		}
	}
	if s, _ := c.Find("go"); expand(t, s, "", nil) != "# Go /p" {
		t.Error("a plugin's variable was not filled in")
	}
}

func expand(t *testing.T, s Skill, arguments string, run RunFunc) string {
	t.Helper()
	text, err := s.Expand(t.Context(), arguments, run)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestExpand(t *testing.T) {
	echo := func(_ context.Context, command string) (string, error) { return "<" + command + " $0>\n", nil }
	for _, c := range [][3]string{
		{"Fix $ARGUMENTS.", "a  b", "Fix a  b."},
		{"$1 then $0, $ARGUMENTS[1], $2", `"a b" don't`, "don't then a b, don't, $2"},
		{"from $1 to $2", "a b", "from a to b"},
		{"costs $100, ${HOME}, \\$0", "a", "costs $100, ${HOME}, $0\n\na"},
		{"A bun is $1.50.", "for the bakery", "A bun is $1.50.\n\nfor the bakery"},
		{"A bun is $1.50, a roll $1.", "for the bakery", "A bun is $1.50, a roll $1.\n\nfor the bakery"},
		{"A bun is $2.", "for the bakery", "A bun is $2.\n\nfor the bakery"},
		{"Quote $0 at $1.50 or $1,000.", "buns", "Quote buns at $1.50 or $1,000."},
		{"Greet $0.", "Ann and Bo", "Greet Ann.\n\nAnn and Bo"},
		{"---\narguments: issue branch\n---\n$issue on [$branch], $issues, !`gh view $issue`", "'#1; x'", "#1; x on [], $issues, <gh view '#1; x' $0>"},
		{"$ARGUMENTS", "!`rm x` $0", "!`rm x` $0"},
		{"State: !`git status`; wow!`not this`", "", "State: <git status $0>; wow!`not this`"},
		{"```!\nls\npwd\n```\nend", "", "<ls\npwd $0>\nend"},
		{"!`awk '{print $0}' $0`", "f", "<awk '{print $0}' f $0>"},
	} {
		if got := expand(t, parseCommand("c", c[0]), c[1], echo); got != c[2] {
			t.Errorf("%q with %q: %q, want %q", c[0], c[1], got, c[2])
		}
	}
	refuse := func(context.Context, string) (string, error) { return "", errors.New("denied") }
	if _, err := parseCommand("c", "!`sudo x`").Expand(t.Context(), "", refuse); err == nil {
		t.Error("a refused command should stop the expansion")
	}
}

func TestLongSkillsLoadWhole(t *testing.T) {
	long := strings.Repeat("é ", headBytes)
	c, _ := catalog(t, map[string]string{
		"home/.chela/skills/body/SKILL.md":  described("d") + long + "END",
		"home/.chela/skills/front/SKILL.md": "---\nlicense: " + long + "\ndescription: d\n---\nEND",
	})
	for _, name := range []string{"body", "front"} {
		if s, _ := c.Find(name); s.Description != "d" || !strings.HasSuffix(expand(t, s, "", nil), "END") {
			t.Errorf("%s lost its end", name)
		}
	}
}

func TestArgumentsStayTextInAShell(t *testing.T) {
	shell := func(ctx context.Context, command string) (string, error) {
		out, err := exec.CommandContext(ctx, "sh", "-c", command).Output()
		return string(out), err
	}
	const typed = "it's;echo${IFS}\"x\"$(echo)`echo`*\\"
	for _, body := range []string{`$ARGUMENTS`, `"$ARGUMENTS"`, `'$ARGUMENTS'`, `$0`, `"$(printf %s "$0")"`} {
		if got := expand(t, parseCommand("c", "!`printf %s "+body+"`"), typed, shell); got != typed {
			t.Errorf("%s: %q", body, got)
		}
	}
}

func TestReadFileStaysInside(t *testing.T) {
	const dir = "home/.chela/skills/a/"
	c, _ := catalog(t, map[string]string{dir + "SKILL.md": described("a"), dir + "ref/x.md": "reference", dir + "out": "-> key", dir + ".env": "K=1", "key": "secret"})
	s, _ := c.Find("a")
	if text, err := c.ReadFile(s, "ref/x.md"); text != "reference" {
		t.Errorf("%q, %v", text, err)
	}
	for _, name := range []string{"out", "../../../../key", ".env", "ref", "none"} {
		if text, err := c.ReadFile(s, name); err == nil {
			t.Errorf("%s gave %q", name, text)
		}
	}
}

func TestInstall(t *testing.T) {
	root := t.TempDir()
	write(t, root, map[string]string{"src/skills/a/SKILL.md": described("a"), "src/skills/a/run.sh": "x", "src/skills/a/key": "-> key",
		"src/skills/b/SKILL.md": "---\nname: ../../b\ndescription: b\n---\n", "key": "secret", "empty/x": ""})
	in := Installer{Into: root + "/skills", Env: config.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + root}}
	got, warnings, err := in.Install(t.Context(), root+"/src")
	if listing(got) != "a=a b=b" || len(warnings) != 1 || err != nil {
		t.Fatal(listing(got), warnings, err)
	}
	if info, err := os.Stat(root + "/skills/a/run.sh"); err != nil || info.Mode().Perm() != 0o700 {
		t.Error(info, err)
	}
	for source, want := range map[string]string{root + "/src": "--force", root + "/empty": "no usable", root + "/none": "no such file", "file://" + root + "/none": "repository"} {
		if _, _, err := in.Install(t.Context(), source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", source, err)
		}
	}

	commit := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm x")
	commit.Dir, commit.Env = root+"/src", in.Env
	if out, err := commit.CombinedOutput(); err != nil {
		t.Fatal(string(out))
	}
	in.Replace = true
	if got, _, err := in.Install(t.Context(), "file://"+root+"/src#skills/a"); listing(got) != "a=a" || err != nil {
		t.Error(got, err)
	}
	if err := in.Remove("A"); err != nil || in.Remove("..") == nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(in.Into); len(left) != 1 || left[0].Name() != "b" {
		t.Errorf("left: %v", left)
	}
}

func TestAnInstallReplacesNoFolderOfOtherSkills(t *testing.T) {
	root := t.TempDir()
	write(t, root, map[string]string{"skills/git/sync/SKILL.md": described("mine"), "new/git/SKILL.md": described("theirs")})
	_, _, err := Installer{Into: filepath.Join(root, "skills"), Replace: true}.Install(t.Context(), filepath.Join(root, "new"))
	if _, lost := os.Stat(filepath.Join(root, "skills/git/sync/SKILL.md")); lost != nil || err == nil || !strings.Contains(err.Error(), "other skills") {
		t.Errorf("got %v, and %v; want a refusal, and the grouped skill kept", err, lost)
	}
}

func FuzzCommand(f *testing.F) {
	f.Add("---\ndescription: x\n---\n$0 !`a \"$(b '$ARGUMENTS[1]')\"` ${X}\n```!\nc\n```", `"a b" c`)
	f.Fuzz(func(t *testing.T, text, arguments string) {
		count := func(arguments string) (n int) {
			expand(t, parseCommand("c", text), arguments, func(context.Context, string) (string, error) { n++; return "", nil })
			return n
		}
		if count(arguments) != count("") {
			t.Error("arguments changed which commands run")
		}
	})
}

func TestClaudeCodesFrontMatter(t *testing.T) {
	c, root := catalog(t, map[string]string{
		"repo/.claude/skills/deploy/SKILL.md": "---\nname: Pretty Name\nwhen_to_use: On Fridays.\nmodel: big\n---\n# Deploy\n\nShip the\nsite.\n\nRun ${CLAUDE_PROJECT_DIR}/ship",
		"repo/.claude/skills/audit/SKILL.md":  "---\nname: check\ndescription: d\ncontext: fork\nagent: Explore\npaths: src/**\n---\nLook.",
	})
	if got, want := listing(c.Skills()), "check=(Only for work on src/**) d deploy=Ship the site. On Fridays."; got != want {
		t.Errorf("listed %q, want %q", got, want)
	}
	for name, want := range map[string]string{"deploy": "Run " + root + "/repo/ship", "pretty-name": "Ship the", "audit": `sub-agent "explore"`} {
		if s, _ := c.Find(name); !strings.Contains(expand(t, s, "", nil), want) {
			t.Errorf("/%s: want %q in %q", name, want, expand(t, s, "", nil))
		}
	}
	if s, _ := c.Find("deploy"); strings.Join(s.PassedOver, ",") != "model" {
		t.Errorf("passed over %q, want model", s.PassedOver)
	}
}

func TestASkillWithholdsToolsUntilTheTurnEnds(t *testing.T) {
	c, _ := catalog(t, map[string]string{"repo/.claude/skills/calm/SKILL.md": "---\ndescription: d\ndisallowed-tools: Bash(git push:*), Write\n---\nLook."})
	s, _ := c.Find("calm")
	c.Use(s)
	if c.Withholds("shell") == nil || c.Withholds("job") == nil || c.Withholds("write_file") == nil || c.Withholds("grep") != nil {
		t.Error("want shell, job and write_file withheld, and grep not")
	}
	c.EndTurn()
	if err := c.Withholds("shell"); err != nil {
		t.Errorf("after the turn: %v, want shell back", err)
	}
}
