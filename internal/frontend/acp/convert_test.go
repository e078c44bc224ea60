package acp

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"chela/internal/protocol"
)

func TestDiffsBecomeTextBeforeAndAfter(t *testing.T) {
	for unified, want := range map[string]string{
		"--- a\n+++ b\n@@ -1,2 +1,2 @@\n same\n--- old\n+@@ new\n@@ -9 +9 @@\n-x\n+y\n\\ No newline at end of file\n": "same\n-- old\n>same\n@@ new\n|x\n>y\n|",
		"--- /dev/null\n+++ b\n@@ -0,0 +1 @@\n+fresh\n":                                                               ">fresh\n|",
	} {
		var got string
		for _, content := range diffs("/f", unified) {
			if content.Diff.OldText != nil {
				got += *content.Diff.OldText
			}
			got += ">" + content.Diff.NewText + "|"
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzDiffs(f *testing.F) {
	f.Add("@@ -1 +1 @@\n-a\n+b\n```\n")
	f.Fuzz(func(t *testing.T, unified string) {
		if (len(diffs("/f", unified)) == 0) != (unified == "") {
			t.Errorf("%q is not shown", unified)
		}
		if ticks, _, _ := strings.Cut(fence("", unified), "\n"); strings.Contains(unified, ticks) {
			t.Errorf("%q closes its own fence", unified)
		}
	})
}

func TestAnAnswerIsSentOnceHoweverItStreamed(t *testing.T) {
	preview := func(kind protocol.EventType, text string) protocol.Event {
		return protocol.Event{Type: kind, Preview: &protocol.Preview{Text: text}}
	}
	whole := protocol.Event{Type: protocol.EventAssistant, Assistant: &protocol.Assistant{Message: protocol.UserText("one two")}}
	for _, c := range []struct {
		previews []protocol.Event
		want     string
	}{
		{nil, "one two"},
		{[]protocol.Event{preview(protocol.PreviewText, "one")}, "one two"},
		{[]protocol.Event{preview(protocol.PreviewText, "one two\n")}, "one two\n"},
		{[]protocol.Event{preview(protocol.PreviewText, "two")}, "two\n\none two"},
		{[]protocol.Event{preview(protocol.PreviewText, "wrong"), preview(protocol.PreviewRetry, "again")}, "wrongone two"},
	} {
		r, got := newRelay(), ""
		for _, event := range append(c.previews, whole) {
			for _, update := range r.translate(event) {
				if update.AgentMessageChunk != nil {
					got += update.AgentMessageChunk.Content.Text.Text
				}
			}
		}
		if got != c.want {
			shown, _ := json.Marshal(c.previews)
			t.Errorf("after %s: %q", shown, got)
		}
	}
}

func TestAnAttachedFileIsNotTakenForTypedText(t *testing.T) {
	token := "ghp_" + strings.Repeat("Ab3xZ9", 6)
	file := sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: "untitled:1", Text: "login(" + token + ")"}}
	request, err := userRequest([]sdk.ContentBlock{sdk.TextBlock("/explain"), sdk.ResourceBlock(file)})
	if err != nil || request.Text != "/explain untitled:1" || !strings.Contains(request.Input, "login(") {
		t.Errorf("want the file's name typed, and its text as input; got %+v, %v", request, err)
	}
	if line := commandLine(request); !strings.Contains(line, "login([chela-masked:") {
		t.Errorf("want the file in a command's line, with its token masked; got %q", line)
	}
}
