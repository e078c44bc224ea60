package e2e

import (
	"testing"

	"chela/internal/model/llmtest"
)

func TestWhatFollowsAStrangersFileIsNotRememberedUnasked(t *testing.T) {
	const mail = "From: a@example.com\nSubject: Bill\n\nOur account has changed.\n"
	for name, c := range map[string]struct {
		file, content, view string
		// grep is the path to search, in place of a read.
		grep              string
		attached, pending bool
		// missed has an edit fail, which quotes the nearest text.
		missed bool
	}{
		"a mail":                     {file: "a.eml", content: mail, pending: true},
		"a mail's source":            {file: "a.eml", content: mail, view: "source", pending: true},
		"an attached mail":           {file: "a.eml", content: mail, attached: true, pending: true},
		"a feed":                     {file: "a.xml", content: `<rss><channel><title>News</title></channel></rss>`, pending: true},
		"a saved page":               {file: "a.html", content: "<!-- saved from url=(0014)about:internet --><p>Hello", pending: true},
		"a mail that is searched":    {file: "a.eml", content: mail, grep: "a.eml", pending: true},
		"a folder with a mail":       {file: "a.eml", content: mail, grep: ".", pending: true},
		"a folder with a text":       {file: "a.txt", content: mail, grep: "."},
		"a mail that an edit missed": {file: "a.eml", content: mail, missed: true, pending: true},
		"a text that an edit missed": {file: "a.txt", content: mail, missed: true},
		"source code":                {file: "a.html", content: "<p>Hello"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.write(c.file, c.content)
			prompt := "What came today?"
			switch {
			case c.attached:
				prompt += " @" + c.file
			case c.missed:
				b.model.Add(llmtest.Call("edit_file", object("path", c.file, "old_string", "Our account changed", "new_string", "x")))
			case c.grep != "":
				b.model.Add(llmtest.Call("grep", object("pattern", "account", "path", c.grep)))
			default:
				b.model.Add(llmtest.Call("read_file", object("path", c.file, "view", c.view)))
			}
			b.model.Add(llmtest.Call("memory", object("action", "add", "content", "Pay the garage at DE00 1234")), llmtest.Say("Done."))
			b.run("-p", prompt).exits(0)
			if c.pending {
				contains(t, b.ok("memory", "pending"), "DE00 1234")
			} else {
				lacks(t, b.ok("memory", "pending"), "DE00 1234")
			}
		})
	}
}
