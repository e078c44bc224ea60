package transfer

import (
	"fmt"
	"strings"

	"chela/internal/format/words"
)

// writeMarkdown leaves the model's answers as the Markdown that they are. All
// other text goes where no viewer will interpret it.
func writeMarkdown(out *strings.Builder, s story) {
	fmt.Fprintf(out, "# %s\n\n%s\n", literal(s.title), literal(s.facts))
	speaking := false
	for _, e := range s.entries {
		if e.kind == said {
			fmt.Fprintf(out, "\n## You, turn %d (%s)\n", e.turn, e.time.Format(timeFormat))
		} else if !speaking && e.kind != remarked && e.turn > 0 {
			out.WriteString("\n## chela\n")
		}
		speaking = e.kind != said && (speaking || e.kind != remarked)
		switch e.kind {
		case said:
			if strings.ContainsAny(e.text, "\n<`*_[#|\\&~") || opensWith(e.text, "-", "+", ">", "=") {
				fenced(out, "text", e.text)
			} else {
				out.WriteString("\n" + strings.TrimSpace(e.text) + "\n")
			}
		case answered:
			out.WriteString("\n" + strings.TrimSpace(e.text) + "\n" + unclosedFence(e.text))
		case called:
			failed := ""
			if e.failed {
				failed = " (failed)"
			}
			fmt.Fprintf(out, "\n**Tool:** %s%s\n", literal(e.title), failed)
			fenced(out, "json", e.arguments)
			fenced(out, "diff", e.diff)
			fenced(out, "text", e.text)
		case remarked:
			out.WriteString("\n> " + literal(words.Shorten(e.text, 1000)) + "\n")
		}
		if len(e.images) > 0 {
			fmt.Fprintf(out, "\n(%d image(s), which the HTML export shows)\n", len(e.images))
		}
	}
}

// literal escapes one line. An underscore inside a word means nothing, and stays.
func literal(text string) string {
	var out strings.Builder
	for i, r := range text {
		if strings.ContainsRune("\\`*[]<>#|~&", r) || r == '_' && (i == 0 || text[i-1] < '0' || text[i-1] == '_') {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// fenced uses a fence longer than any inside.
func fenced(out *strings.Builder, language, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	fence := words.Fence(text)
	fmt.Fprintf(out, "\n%s%s\n%s\n%s\n", fence, language, strings.TrimRight(text, "\n"), fence)
}

// unclosedFence ends the code block of an answer that was cut off, which would swallow the rest.
func unclosedFence(text string) string {
	open := ""
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, " \r\n")
		rest := strings.TrimLeft(line, "`~")
		switch run := line[:len(line)-len(rest)]; {
		case open == "" && len(run) >= 3 && !strings.Contains(rest, "`"):
			open = run
		case open != "" && strings.HasPrefix(strings.TrimLeft(line, " "), open) && strings.Trim(line, " `~") == "":
			open = ""
		}
	}
	if open == "" {
		return ""
	}
	return open + "\n"
}
