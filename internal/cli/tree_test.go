package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyAPlainRunGoesWithoutSubcommands(t *testing.T) {
	for line, plain := range map[string]bool{
		"":                       true,
		"-p sessions":            true,
		"-cp sessions":           true,
		"--plain --mode ask":     true,
		"-p --no-stdin":          true,
		"sessions":               false,
		"sesions":                false,
		"--mode ask start":       false,
		"-p --system --mode ask": false,
		"--debug daemon":         false,
		"-p go --help":           false,
		"-h":                     false,
		"--no-such-flag":         false,
		"__complete se":          false,
	} {
		if root, _ := new(app).commandsFor(strings.Fields(line)); root.HasSubCommands() == plain {
			t.Errorf("chela %s has subcommands: %t, want %t", line, plain, !plain)
		}
	}
}

func TestARepeatableFlagOfAPlainRunIsReadOnce(t *testing.T) {
	root, args := new(app).commandsFor([]string{"--add-dir", "a", "--add-dir", "b"})
	if err := root.ParseFlags(args); err != nil {
		t.Fatal(err)
	}
	if dirs, _ := root.Flags().GetStringArray("add-dir"); !slices.Equal(dirs, []string{"a", "b"}) {
		t.Errorf("the folders are %q, want a and b", dirs)
	}
}

func TestAFlagIsNotTakenForThePrompt(t *testing.T) {
	for line, want := range map[string]string{
		"-p --output-format json task": "--prompt= --output-format json task",
		"task -p --mode=ask":           "task --prompt= --mode=ask",
		"-p -c task":                   "--prompt= -c task",
		"-p --debug task":              "--prompt= --debug task",
		"-p -x":                        "-p -x",
		"-p --verbose":                 "-p --verbose",
		"-- -p -c":                     "-- -p -c",
		"policy check cp -p -r a b":    "policy check cp -p -r a b",
	} {
		if _, args := new(app).commandsFor(strings.Fields(line)); strings.Join(args, " ") != want {
			t.Errorf("chela %s runs as %q, want %s", line, args, want)
		}
	}
}
