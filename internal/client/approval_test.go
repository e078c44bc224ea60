package client

import (
	"testing"

	"chela/internal/protocol"
)

func TestOnlyAPlainYesApproves(t *testing.T) {
	approval := protocol.Approval{Kind: protocol.Permission, Choices: []protocol.Choice{protocol.Once, protocol.Refuse}}
	for text, want := range map[string]protocol.Choice{
		"Yes.":           protocol.Once,
		"yes!":           protocol.Once,
		"👍🏽":             protocol.Once,
		"1":              protocol.Refuse,
		"yes?":           protocol.Refuse,
		"yes, but later": protocol.Refuse,
	} {
		if got := AnswerTo(approval, text).Choice; got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestATypedNumberMeansOneAnswer(t *testing.T) {
	for _, c := range []struct {
		options     []string
		typed, want string
	}{
		{[]string{"red", "green"}, "2", "green"},
		{[]string{"red", "green"}, "3", "3"},
		{[]string{"1", "2", "many"}, "3", "many"},
		{[]string{"2", "4", "8"}, "2", "2"},
		{[]string{"2", "4", "8"}, "3", "3"},
		{[]string{"2", "4", "8"}, "b", "4"},
	} {
		question := protocol.Approval{Kind: protocol.Question, Options: c.options}
		if got := AnswerTo(question, c.typed).Text; got != c.want {
			t.Errorf("%q among %q gave %q, want %q", c.typed, c.options, got, c.want)
		}
	}
}
