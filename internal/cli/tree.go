package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"chela/internal/app/command"
)

// Definition is the tree of commands and flags, for the manual. It cannot be run.
func Definition() *cobra.Command {
	a := new(app)
	root := a.rootCommand()
	a.addSubcommands(root)
	return root
}

// commandsFor builds as much of the tree as args need, and returns the arguments to run it with.
func (a *app) commandsFor(args []string) (root *cobra.Command, corrected []string) {
	root = a.rootCommand()
	corrected = withBarePrompt(root, args)
	if a.isPlainRun(corrected) {
		return root, corrected
	}
	a.addSubcommands(root)
	if found, _, _ := root.Find(args); found != root { // a -p after a subcommand is not a run's
		return root, args
	}
	return root, corrected
}

// isPlainRun reports arguments that are only flags of a run. That is the usual
// launch, and it has no use for the hundred subcommands. --help is no such flag.
func (a *app) isPlainRun(args []string) bool {
	flags := a.runCommand().Flags() // a copy, or a repeatable flag would get each value twice
	flags.SetOutput(io.Discard)
	return flags.Parse(args) == nil && flags.NArg() == 0
}

func (a *app) rootCommand() *cobra.Command {
	root := a.runCommand()
	root.Version = version
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.PersistentFlags().BoolVar(&a.debug, "debug", false, "write a diagnostic log to logs/debug_DATE.log, and run in this process")
	root.SetOut(a.out)
	root.SetErr(a.errOut)
	return root
}

func (a *app) addSubcommands(root *cobra.Command) {
	root.AddCommand(a.startCommand(), a.daemonCommand(), a.serviceCommand(), a.serveCommand(), a.acpCommand())
	root.AddCommand(a.attachCommand(), a.waitCommand(), a.webCommand(), a.channelCommand())
	a.addCommands(root, command.All())
}

// withBarePrompt keeps -p from taking one of chela's own flags for its prompt, as in
// "-p --output-format json TASK" or "-p -c TASK", which is how other agents are called.
func withBarePrompt(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // for nil, cobra would read the process's arguments
	for i := 0; i+1 < len(args) && args[i] != "--"; i++ {
		if (args[i] == "-p" || args[i] == "--prompt") && isFlagOf(root, args[i+1]) {
			args[i] = "--prompt="
		}
	}
	return args
}

func isFlagOf(cmd *cobra.Command, arg string) bool {
	if long, ok := strings.CutPrefix(arg, "--"); ok {
		name, _, _ := strings.Cut(long, "=")
		return cmd.Flag(name) != nil
	}
	short, ok := strings.CutPrefix(arg, "-")
	return ok && len(short) == 1 && cmd.Flags().ShorthandLookup(short) != nil
}
