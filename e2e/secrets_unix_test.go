//go:build unix

package e2e

import (
	"strings"
	"testing"

	"chela/internal/model/llmtest"
)

const madeUp = "q7Lm2Xv9Kd4Rt8Zp1Wn6Bc3Hy5Fj0Gs7Ue2A"

func TestSecretFilesAreMaskedAndCanStillBeEdited(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("infra/prod.tfvars", "region      = \"eu-west-1\"\ndb_password = \"maple-orbit-77\"\n")
	b.write("config/master.key", madeUp)
	b.write("api/.env", "DB_PASSWORD=walnut-river-12\n")
	b.write("api/debug.log", "connecting with walnut-river-12\n")
	seen := b.toolSays("read_file", object("path", "infra/prod.tfvars")) +
		b.toolSays("read_file", object("path", "config/master.key")) +
		b.toolSays("grep", object("pattern", "connecting"))
	contains(t, seen, "eu-west-1", "[chela-masked:db_password]", "[chela-masked:master_key]", "connecting with [chela-masked:DB_PASSWORD]")

	b.toolSays("edit_file", object("path", "infra/prod.tfvars", "old_string", "eu-west-1", "new_string", "eu-north-1"))
	contains(t, b.read("infra/prod.tfvars"), "eu-north-1", "maple-orbit-77")
	lacks(t, seen+b.sh("find ~/.chela/logs ~/.chela/sessions -type f -exec cat {} +"), "maple-orbit-77", "walnut-river-12", madeUp)
}

func TestAKeyOfAnyNameIsMaskedWithoutItsHeader(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("deploy", "-----BEGIN OPENSSH "+"PRIVATE KEY-----\n"+madeUp+madeUp+"\n-----END OPENSSH PRIVATE KEY-----\n")
	contains(t, b.toolSays("read_file", `{"path":"deploy","offset":2}`), "[chela-masked:private_key]")
}

func TestASecretThatACommandMakesAndPrintsIsMasked(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	said := b.toolSays("shell", object("command", "od -An -N16 -tx1 /dev/urandom | tr -d ' ' | tee master.key"), "--mode", "full-access")
	lacks(t, said, strings.TrimSpace(b.read("master.key")))
}

func TestGitShowsNoSecret(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("git init -q; echo DB_PASSWORD=sunshine >.env; git add -A; git commit -qm one; git rm -q .env; git commit -qm two;" +
		"git remote add origin https://ghp_" + madeUp + "@example.invalid/app.git")
	said := b.toolSays("shell", object("command", "git remote -v; git config --list; git log -p"), "--mode", "full-access")
	contains(t, said, "@example.invalid/app.git", "+DB_PASSWORD=[chela-masked:")
	lacks(t, said, madeUp, "sunshine")
}

func TestAnOldValueIsMaskedWithoutTheNameOfItsFile(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.sh("git init -q; echo MAILER=" + madeUp + " >.env; git add -A; git commit -qm one; git rm -q .env; git commit -qm two")
	b.write("past.sh", "git show HEAD~:.env\n")
	b.write("past.pl", `system("git", "show", "HEAD~:.env");`)
	for _, command := range []string{"git show HEAD~:.env", "git log -p | grep MAILER", "git grep MAILER HEAD~", "sh past.sh", "perl past.pl"} {
		contains(t, b.toolSays("shell", object("command", command), "--mode", "full-access"), "MAILER=[chela-masked:MAILER]")
	}
	lacks(t, b.sh("find ~/.chela/logs ~/.chela/sessions -type f -exec cat {} +"), madeUp)
}

func TestAPasswordThatIsAWordGarblesNothing(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Say("done"))
	b.write(".env", "POSTGRES_PASSWORD=myshop\nREDIS_PASSWORD=web-shop\nCOOKIE_SAMESITE=strict\n")
	b.write("myshop/app.js", "'use strict'\n")
	b.write("web-shop/app.js", "")
	const prompt = "compare myshop/app.js with web-shop, using postgres://app:typed-0n-purpose@localhost"
	b.ok("-p", prompt)
	contains(t, string(b.lastRequest().Body), prompt)
	contains(t, b.toolSays("grep", object("pattern", "use")), "myshop/app.js", "'use strict'")
}

func TestTheModelCanMakeAnEnvFileForTests(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Call("write_file", object("path", ".env.test", "content", "PORT=4000\n")),
		shellCall(". ./.env.test; echo port $PORT"), llmtest.Say("done"))
	b.write("~/.chela/permissions.yaml", "terminal: {always_allow: ['*']}") // for a machine without a sandbox
	b.ok("-p", "go")
	contains(t, string(b.lastRequest().Body), "port 4000")
}

func TestAnApprovedPushLeavesClosedFilesBehindAndNamesOtherSecrets(t *testing.T) {
	t.Parallel()
	const push = "git add -A && git commit -qm more && git push -q"
	b := newBox(t)
	b.sh("git init -q --bare ../remote; git init -q; git remote add origin ../remote; git commit -qm one --allow-empty; git push -qu origin main")
	b.write(".env", "API_TOKEN="+madeUp+"\n")
	b.write("notes.txt", "the key is "+madeUp+"\n")
	b.write("prod.tfvars", "db_password = \"maple-orbit-77\"\n")
	said := b.toolSays("shell", object("command", push))
	contains(t, said, "Secret files may go out with it: prod.tfvars.", "Secret values may go out in notes.txt (API_TOKEN)")
	lacks(t, said, "would allow it")

	b.write("~/.chela/permissions.yaml", "terminal: {unsandboxed: ['git add *', 'git commit *', 'git push *']}")
	contains(t, b.toolSays("shell", object("command", push)), "the command is allowed, but it sends out secrets", "prod.tfvars")

	b.sh("rm prod.tfvars; echo harmless >notes.txt")
	b.toolSays("shell", object("command", push))
	pushed := b.sh("git -C ../remote ls-tree --name-only main")
	contains(t, pushed, "notes.txt")
	lacks(t, pushed, ".env")
}

func TestAPipedLogIsMaskedInTheFirstPrompt(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Reply{Text: "done"})
	b.write("infra/prod.tfvars", "db_password = \"maple-orbit-77\"\n")
	b.pipe("login with maple-orbit-77 failed\n", "-p", "why?").exits(0)
	contains(t, b.sh("cat ~/.chela/sessions/*/*.jsonl"), "login with [chela-masked:db_password] failed")
}

func TestDiffIsMaskedInAResumedConversation(t *testing.T) {
	t.Parallel()
	b := newBox(t, shellCall("echo B=2 >>prod.env"), llmtest.Reply{Text: "done"})
	b.write("prod.env", "MAILER="+madeUp+"\n")
	b.ok("-p", "add B")
	contains(t, b.ok("-c", "-p", "/diff"), "MAILER=[chela-masked:MAILER]")
}

func TestOtherConversationsLongOutputCannotBeFound(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/.chela/cache/spill/abcdefghij/1.txt", "told in private\n")
	lacks(t, b.toolSays("grep", object("pattern", "told", "path", "~/.chela/cache/spill")), "in private")
	lacks(t, b.toolSays("read_file", object("path", "~/.chela/cache/spill")), "abcdefghij")
	contains(t, b.toolSays("read_file", object("path", "~/.chela/cache/spill/abcdefghij/1.txt")), "in private")
}

func TestASearchPassesOverWhatAsksToBeRead(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write(".claude/settings.json", `{"permissions": {"ask": ["Read(./staff/**)"]}}`)
	b.write("staff/pay.txt", "needle salary\n")
	b.write("open.txt", "needle open\n")
	said := b.toolSays("grep", object("pattern", "needle"))
	contains(t, said, "needle open", "Not searched: staff")
	lacks(t, said, "salary")
}

func TestInstructionsInAnotherEncodingAreNamed(t *testing.T) {
	t.Parallel()
	b := newBox(t, llmtest.Reply{Text: "done"})
	b.write("AGENTS.md", "Rules\nGesch\xe4ft\n")
	b.write(".claude/skills/shop/SKILL.md", "---\nname: shop\ndescription: Gesch\xe4ft\n---\nGo.\n")
	contains(t, b.run("-p", "hi").stderr, "AGENTS.md:2: the text is not UTF-8", "SKILL.md:3: the text is not UTF-8")
}

func TestModelsSaysWhyAServerWasNotListed(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.write("~/.chela/config.yaml", "providers: {work: {type: openai-compatible, base_url: '"+b.model.URL+"', key_command: 'exit 7'}}\n")
	contains(t, b.run("models").stderr, "The models of work could not be listed: key_command failed")
}
