package checkpoint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A Report says what an undo or a redo did, and what it could not.
type Report struct {
	Step   Step `json:"step"`
	Redone bool `json:"redone,omitzero"`
	// Unfinished says that running the same command again goes on from here.
	Unfinished bool `json:"unfinished,omitzero"`
	// Restored and Removed name files; Kept those that somebody else has changed.
	Restored []string `json:"restored,omitzero"`
	Removed  []string `json:"removed,omitzero"`
	Kept     []string `json:"kept,omitzero"`
	// Partly files went back only as far as somebody else's change during the turn.
	Partly []string `json:"partly,omitzero"`
	// Guessed files were taken back, and Unsure ones left, without knowing who had changed them.
	Guessed []string `json:"author_unknown,omitzero"`
	Unsure  []string `json:"author_unknown_kept,omitzero"`
	// Spared files are the turn's, and stay because something that it destroyed cannot return.
	Spared   []string  `json:"spared,omitzero"`
	Problems []Problem `json:"not_restored,omitzero"`
	// Lasting names the calls that ran outside the sandbox or in another program.
	Lasting []string `json:"lasting,omitzero"`
	// Git lists what the turns did to repositories, which UndoGit can take back.
	Git []string `json:"git,omitzero"`

	// endsRemoved says of each listed file what happened to it last.
	endsRemoved map[string]bool
}

// A Problem is something that could not be restored.
type Problem struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Failed says that something was not restored, be it only to spare somebody else's later change.
func (r *Report) Failed() bool {
	return len(r.Problems)+len(r.Kept)+len(r.Partly)+len(r.Unsure) > 0 || r.Unfinished
}

func (r *Report) problem(name, reason string) { r.Problems = append(r.Problems, Problem{name, reason}) }

func (r *Report) listFile(name string, removed bool) {
	if r.endsRemoved == nil {
		r.endsRemoved = map[string]bool{}
	}
	r.endsRemoved[name] = removed
	if removed {
		r.Removed = append(r.Removed, name)
	} else {
		r.Restored = append(r.Restored, name)
	}
}

// sort leaves each name once in a list, and not both restored and removed, however many turns touched it.
func (r *Report) sort() {
	r.Restored = slices.DeleteFunc(r.Restored, func(name string) bool { return r.endsRemoved[name] })
	r.Removed = slices.DeleteFunc(r.Removed, func(name string) bool {
		removed, listed := r.endsRemoved[name]
		return listed && !removed
	})
	for _, list := range []*[]string{&r.Restored, &r.Removed, &r.Kept, &r.Partly, &r.Guessed, &r.Unsure, &r.Spared} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	r.Guessed = slices.DeleteFunc(r.Guessed, func(name string) bool {
		_, restored := slices.BinarySearch(r.Restored, name)
		_, removed := slices.BinarySearch(r.Removed, name)
		return !restored && !removed
	})
}

// Commands are what the reader of a report types, in the interface at hand.
type Commands struct{ UndoGit, Recover string }

// Text words the report.
func (r *Report) Text(typed Commands) string {
	const few, many = 20, 200
	var out strings.Builder
	section := func(title string, names []string, most int) {
		if len(names) == 0 {
			return
		}
		out.WriteString(title + ":\n")
		for _, name := range names[:min(len(names), most)] {
			out.WriteString("  " + printable(name) + "\n")
		}
		if len(names) > most {
			fmt.Fprintf(&out, "  and %d more\n", len(names)-most)
		}
	}
	if len(r.Step.Turns) > 0 {
		out.WriteString(r.headline() + "\n")
	}
	var problems []string
	for _, p := range r.Problems {
		problems = append(problems, p.Name+": "+p.Reason)
	}
	section("Restored", r.Restored, few)
	section("Removed", r.Removed, few)
	section("Kept, because they were changed outside the turn", r.Kept, many)
	section("Taken back only as far as a change made outside the turn", r.Partly, many)
	section("It is not certain who changed these. If you did, "+typed.Recover+" has your version", r.Guessed, many)
	section("Kept, because it is not certain who changed them. "+typed.Recover+" has the earlier version", r.Unsure, many)
	section("Not restored", problems, many)
	section("Left in place, as they may hold what could not be restored", r.Spared, few)
	section("These ran outside the sandbox, and what they did beyond the files above stays", r.Lasting, few)
	section("Git is untouched. To take this back too, run "+typed.UndoGit, r.Git, many)
	if r.Unfinished {
		out.WriteString("Mend the cause, and run the same command again to finish.\n")
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// printable keeps a name from steering the terminal.
func printable(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		name = strconv.Quote(name)
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}

func (r *Report) headline() string {
	verb := "Undid"
	switch {
	case r.Unfinished && r.Redone:
		verb = "Began to redo"
	case r.Unfinished:
		verb = "Began to undo"
	case r.Redone:
		verb = "Redid"
	}
	turns := r.Step.Turns
	what := fmt.Sprintf("turn %d", turns[0])
	switch {
	case len(turns) > 1:
		what = fmt.Sprintf("turns %d to %d", slices.Min(turns), slices.Max(turns))
	case turns[0] == 0:
		return verb + " the last call that you made yourself."
	}
	switch {
	case !r.Step.Files:
		return fmt.Sprintf("%s %s in the conversation. Files are as they were.", verb, what)
	case !r.Step.Conversation:
		return fmt.Sprintf("%s the file changes of %s. The conversation is as it was.", verb, what)
	case len(r.Restored)+len(r.Removed)+len(r.Kept)+len(r.Unsure)+len(r.Problems)+len(r.Lasting)+len(r.Git) == 0:
		return fmt.Sprintf("%s %s. No file had to change.", verb, what)
	}
	return fmt.Sprintf("%s %s.", verb, what)
}
