package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"chela/internal/app/engine"
	"chela/internal/system/spelling"
)

// nearCommand keeps a mistyped command from becoming a task.
func nearCommand(root *cobra.Command, args []string) error {
	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	word := strings.ToLower(args[0])
	near := spelling.Suggest(word, append(names, "version"))
	if near == "" || strings.ContainsAny(word, " \t\n") {
		return nil
	}
	// With more words, it is a slip only if the next is one of that command's own.
	meant, _, _ := root.Find(append([]string{near}, args[1:]...))
	if len(args) > 1 && (meant == root || meant.Parent() == root) {
		return nil
	}
	if near == "version" {
		near = "--version"
	}
	return usagef("there is no command %q; did you mean `chela %s`? To give it as a task, use -p", args[0], near)
}

// commandWords are commands of other programs, which people try on this one too.
const commandWords = "auth check clean cron history info install jobs list login logout logs ls ps reset restart " +
	"run settings setup show stats stop uninstall update upgrade usage whoami"

// checkLoneWord keeps a word that was meant as a command from being paid for as a prompt.
func (a *app) checkLoneWord(typed string) error {
	if strings.ContainsFunc(typed, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && r != '-' }) {
		return nil
	}
	word := strings.ToLower(typed)
	isSlash := func(c engine.Command) bool { return c.Name == word && c.On(engine.Slash) }
	switch {
	case slices.ContainsFunc(a.engine().Commands, isSlash):
		return usagef("there is no command %q; `chela /%s` runs the slash command. To give it as a task, use -p", typed, word)
	case slices.Contains(strings.Fields(commandWords), word):
		return usagef("there is no command %q; `chela --help` lists them. To give it as a task, use -p", typed)
	case !term.IsTerminal(int(a.in.Fd())) || !term.IsTerminal(int(a.errOut.Fd())):
		a.warn(fmt.Sprintf("%q is no command, so it goes to the model; -p says that it is meant to", typed))
	case !a.confirm(fmt.Sprintf("%q is no command. Send it to the model?", typed)):
		return exitStatus(exitUsage)
	}
	return nil
}
