package policy

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"chela/internal/safety/policy/script"
	"chela/internal/system/workspace"
)

// What a program's words mean, as far as a grant depends on it. Each is a list with blanks between.
const (
	// nounFirstPrograms always name a group before the verb, and a group may be called "run" or "logs".
	nounFirstPrograms = "gh glab aws gcloud az doctl oci"
	// verbPrograms have their verb first or after a group, as in "docker ps" and "docker volume ls".
	verbPrograms = "docker docker-compose podman nerdctl kubectl oc helm terraform tofu pulumi systemctl launchctl " +
		"fly flyctl vercel netlify wrangler firebase supabase gsutil minikube kind"
	// statementPrograms do whatever their arguments or their input say.
	statementPrograms = "psql pgcli mysql mariadb mycli sqlite3 duckdb sqlcmd sqlplus usql mongo mongosh redis-cli valkey-cli " +
		"cqlsh clickhouse-client bq crontab at osascript"
	// checkPrograms run or read the project's own code, whatever their arguments.
	checkPrograms = "pytest tox nox jest vitest mocha playwright cypress rspec phpunit ctest tsc eslint prettier ruff mypy gofmt " +
		"ls head tail wc grep rg echo pwd diff which"

	lookingVerbs  = "list ls get view show describe status logs ps images inspect diff info version whoami top stats history search checks watch"
	changingVerbs = "create add edit update comment review ready checkout clone download upload merge close reopen " +
		"build up start stop restart pull push tag init plan validate fmt lint template"
	// openEndedWords start a command of the caller's choice, or destroy what they name.
	openEndedWords = "run exec x dlx eval api ssh debug rm rmi remove delete destroy prune kill down uninstall unpublish"
)

func isAmong(word, words string) bool {
	return slices.Contains(strings.Fields(words), word)
}

// reachesServices is true of programs whose effects lie outside the workspace, where undo does not reach.
func reachesServices(program string) bool {
	return isAmong(program, nounFirstPrograms) || isAmong(program, verbPrograms) || isAmong(program, statementPrograms)
}

func isLookingVerb(word string) bool {
	verb, _, _ := strings.Cut(word, "-") // as in "describe-instances"
	return isAmong(word, lookingVerbs) || isAmong(verb, "list get describe")
}

// narrowRule makes a rule reach through the command's verb, so that allowing a look
// allows no deletion. Where no verb is known, the rule is the exact command, or "".
func narrowRule(part *script.Part, rule string) string {
	start, open := strings.CutSuffix(rule, " *")
	program := part.Program()
	named := len(strings.Fields(start)) - 1 // how many arguments the rule spells out
	switch {
	case !open, isAmong(program, checkPrograms):
		return rule
	case isAmong(program, statementPrograms), program == "mvn", program == "gradle": // those two take several verbs at once
		return exactCommand(part)
	case named == 0:
		return ruleThroughVerb(part, start)
	}
	args := script.Texts(part.Args())
	switch {
	case isAmong(args[named-1], openEndedWords) && start != "cargo run":
		return exactCommand(part)
	case named < len(args) && isLookingVerb(args[named]): // a group after all, as in "npm owner ls"
		return start + " " + args[named] + " *"
	case hasSubcommands(start): // a group without its verb, as in "git remote -v"
		return exactCommand(part)
	}
	return rule
}

func ruleThroughVerb(part *script.Part, start string) string {
	program := part.Program()
	for i, word := range script.Texts(part.Args()) {
		isGroup := i == 0 && isAmong(program, nounFirstPrograms) && word != "api"
		if strings.HasPrefix(word, "-") || !isPlain(word, 40, "_-") || !isGroup && isAmong(word, openEndedWords) {
			break
		}
		start += " " + word
		if !isGroup && (isLookingVerb(word) || reachesServices(program) && isAmong(word, changingVerbs)) {
			return start + " *"
		}
		if !reachesServices(program) {
			break // an unknown program's first word may be a file or a host
		}
	}
	return exactCommand(part)
}

const maxExactBytes = 300

// exactCommand spells a part out. It is "" where that would save a secret, or
// where the same words could do something else tomorrow.
func exactCommand(part *script.Part) string {
	takesStatements := isAmong(part.Program(), statementPrograms) || slices.Contains(script.Texts(part.Args()), "api")
	words := []string{part.Words[0].Text}
	for _, arg := range part.Args() {
		quoted, err := syntax.Quote(arg.Text, syntax.LangBash)
		if err != nil || arg.Glob || strings.ContainsAny(arg.Text, "*\n") || mayHoldSecret(part.Program(), arg.Text) {
			return ""
		}
		if takesStatements && namesFile(arg, part.Dirs) {
			return ""
		}
		words = append(words, quoted)
	}
	rule := strings.Join(words, " ")
	if len(rule) > maxExactBytes {
		return ""
	}
	return rule
}

func mayHoldSecret(program, text string) bool {
	lower := strings.ToLower(text)
	for marker := range strings.FieldsSeq("pass pwd secret token key auth bearer credential identified") {
		if strings.Contains(lower, marker) {
			return true
		}
	}
	if strings.Contains(text, ":") && strings.Contains(text, "@") || strings.Contains(text, "/") && strings.Contains(text, "@") {
		return true // user:password@host, or user/password@host
	}
	switch program {
	case "psql", "docker", "podman", "docker-compose": // there -p is a port or a project
		return text == "login" || text == "-e" || strings.HasPrefix(text, "--env")
	case "redis-cli", "valkey-cli":
		return text == "-a"
	}
	return strings.HasPrefix(lower, "-p")
}

// namesFile reports whether an argument leads to a file, as x.sql, --file=x.sql, -fx.sql and "\i x.sql" do.
func namesFile(arg script.Word, dirs []string) bool {
	pieces := strings.FieldsFunc(arg.Text, func(r rune) bool { return strings.ContainsRune(" =@;'\"", r) })
	if arg.IsFlag() {
		pieces = append(pieces, arg.Text[2:])
	}
	for _, piece := range pieces {
		if slices.ContainsFunc(script.Locate(script.Word{Text: piece}, dirs), func(path string) bool { return isFile(path) && !workspace.IsFolder(path) }) {
			return true
		}
	}
	return false
}

// WideRules describes the saved rules that let more leave the sandbox than an approval would grant.
func (p *Policy) WideRules() (notes []string) {
	l := &line{p: p}
	for _, m := range slices.Concat(p.rules[terminalUnsandboxed], p.rules[terminalAllow]) {
		part := &script.Part{Words: m.command.literal()}
		if len(part.Words) == 0 {
			part.Words = m.command.steps[0]
		}
		need, _ := l.outsideNeed(part)
		if m.List == terminalAllow && need == "" {
			continue
		}
		open := strings.Contains(m.Pattern, "*")
		switch {
		case open && (runsAnything(part) || !strings.HasSuffix(narrowRule(part, offeredRule(part)), "*")):
			notes = append(notes, fmt.Sprintf("%s lets any arguments leave the sandbox, destructive ones too. Name the verb, or the whole command.", m))
		case m.everywhere && !reachesServices(part.Program()) && part.Program() != "git":
			notes = append(notes, fmt.Sprintf("%s runs every project's code outside the sandbox. Move it under %s, or delete it and approve the command again.", m, projectRules))
		}
	}
	return notes
}
