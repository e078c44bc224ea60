package unfold

import (
	"context"
	"slices"
	"strings"

	"chela/internal/system/config"
	"chela/internal/system/git"
)

// commonVerbs are git's own, which no alias can replace.
const commonVerbs = `add archive blame branch cat-file checkout commit diff fetch grep log ls-files merge pull push
	rebase remote reset restore rev-parse show stash status switch tag`

func isCommonVerb(word string) bool { return slices.Contains(strings.Fields(commonVerbs), word) }

// aliasOf returns the shell code that a git command stands for, or "" if its verb is no alias.
func aliasOf(ctx context.Context, c call, env config.Env) string {
	args := c.Args()
	if len(args) == 0 || !args[0].Known() || isCommonVerb(args[0].Text) {
		return ""
	}
	alias := c.Alias
	if alias == "" {
		alias, _ = git.Output(git.Command(ctx, env, c.dir, "config", "--get", "alias."+args[0].Text)) // it fails for a verb that is none
	}
	if alias == "" {
		return ""
	}
	code, isShell := strings.CutPrefix(alias, "!")
	if !isShell {
		code = "git " + alias
	}
	return code + " " + quote(args[1:])
}
