package outgoing

import (
	"context"
	"slices"
	"strings"

	"chela/internal/safety/policy/script"
	"chela/internal/system/git"
)

// inMessage stands in a file's place in a warning.
const inMessage = "a commit's or a tag's message"

// commitMessages searches the messages of the commits that revisions select.
func (s *survey) commitMessages(ctx context.Context, top string, revisions []string) {
	s.readMessages(ctx, top, slices.Concat([]string{"log", "--format=%B", "--ignore-missing"}, revisions, []string{"--"}))
}

// tagMessages searches the annotated tags that a push may send. Git does not note which of them the remote has.
func (s *survey) tagMessages(ctx context.Context, top string, push *script.Part) {
	if gitVerb(push) != "push" || hasVerb(push, "--delete -d") {
		return
	}
	var tags []string
	if hasVerb(push, "--tags --follow-tags --mirror") {
		tags = append(tags, "refs/tags")
	}
	for _, arg := range push.Args()[1:] {
		if source := sourceOf(arg.Text); source != "" && arg.Known() && !arg.IsFlag() {
			tags = append(tags, "refs/tags/"+strings.TrimPrefix(source, "refs/tags/"))
		}
	}
	if len(tags) > 0 {
		s.readMessages(ctx, top, append([]string{"for-each-ref", "--format=%(if)%(taggerdate)%(then)%(contents)%(end)"}, tags...))
	}
}

func (s *survey) readMessages(ctx context.Context, top string, args []string) {
	text, err := git.Output(git.Command(ctx, s.Env, top, args...))
	s.incomplete = s.incomplete || err != nil
	s.note(inMessage, false, s.Masker.Names(text))
}

// newMessage searches the message of a git commit or git tag that has yet to run.
func (s *survey) newMessage(part *script.Part) {
	args := part.Args()
	s.note(inMessage, false, s.Masker.Names(strings.Join(script.Texts(args), "\n")))
	for i, arg := range args[1:] {
		if flag := args[i].Text; flag == "-F" || flag == "--file" {
			for _, path := range script.Locate(arg, part.Dirs) {
				s.inspectFile(path)
			}
		}
	}
}
