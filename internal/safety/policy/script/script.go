// Package script takes a shell command apart into the programs that it would
// start and the files that it would redirect, without running anything.
package script

import (
	"errors"
	"io"
	"path"
	"runtime"
	"strings"

	"chela/internal/system/config"
)

// Hole stands, inside a Word's text, for a piece that is known only at run time.
const Hole = "\x00"

// A Word is one argument, with its quotes removed.
type Word struct {
	Text string
	// Glob says that the shell replaces the word with the file names that match it.
	Glob bool
	// Splits says that a Hole may become any number of words.
	Splits bool
	// Derived says that a variable or a substitution went into the text.
	Derived bool
	// Fresh marks a path that mktemp has just made.
	Fresh bool
	// source is set where the word is all of a Source's text; stream, where it names a pipe that holds it.
	source, stream Source
	// paths stands for each name, where the word is what find prints.
	paths *Word
}

func unknownWords() Word { return Word{Text: Hole, Splits: true, Derived: true} }

// Known reports whether the text is complete.
func (w Word) Known() bool { return !strings.Contains(w.Text, Hole) }

// IsFlag reports whether the word is an option.
func (w Word) IsFlag() bool { return len(w.Text) > 1 && w.Text[0] == '-' }

// A Part is one program with its arguments. Git's global flags are left out.
type Part struct {
	Words []Word
	// Dirs are the folders that it may run in; Hole is an unknown one.
	Dirs []string
	// Outer is the wrapper that starts it, if any.
	Outer *Part
	// Transparent marks a wrapper that does nothing but start other Parts, such as timeout.
	Transparent bool
	// Launcher marks a wrapper that people name in the place of what it starts, as in "uv run *".
	Launcher bool
	// Assigns says that the command line sets variables for it.
	Assigns bool
	// Altered says that a variable or a flag changes which code runs, as PATH or git -c does.
	Altered bool
	// HasInput says that the line may give it a pipe, a file or a here-document to read.
	HasInput bool
	// Alias is what a git command's verb stands for, if the command itself says so with -c.
	Alias string
}

// Program is the name of what runs, without its folder.
func (p *Part) Program() string { return ProgramName(p.Words[0].Text) }

// IsPrinter holds for a command that only prints its arguments.
func (p *Part) IsPrinter() bool { return p.Program() == "echo" || p.Program() == "printf" }

// Args are the words after the program.
func (p *Part) Args() []Word { return p.Words[1:] }

// ProgramName reduces a path to the name that rules know the program by.
func ProgramName(text string) string {
	if runtime.GOOS == "windows" {
		text = strings.ReplaceAll(text, `\`, "/")
	}
	name := path.Base(text)
	if runtime.GOOS != "linux" {
		name = strings.TrimSuffix(strings.ToLower(name), ".exe")
	}
	return name
}

// A Redirect is a file that the shell itself opens.
type Redirect struct {
	Target Word
	Dirs   []string
	Writes bool
}

// A Script is all that a command line would do. A wrapper comes before what it wraps.
type Script struct {
	Parts     []*Part
	Redirects []Redirect
	// Opaque says why a piece of the command cannot be known; "" if all can.
	Opaque string
	// Unseen is the farthest Source of code that a shell in it runs. Such code is not among the Parts.
	Unseen Source
	// Alters says that it leaves a variable, such as PATH, that changes which code later commands run.
	Alters bool
	// ChangesDir says that the line has a cd.
	ChangesDir bool
}

// Limits, above which a command is Opaque.
const (
	maxBytes   = 1 << 20
	maxNesting = 200
	maxSteps   = 50_000
)

// depthLimitedReader feeds the parser, which recurses without a limit, only while its stack is small.
type depthLimitedReader struct{ io.Reader }

func (s depthLimitedReader) Read(p []byte) (int, error) {
	const maxFrames = 50 * maxNesting
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return s.Reader.Read(p)
}

// Parse analyses a command that starts in dir, for a user whose home is home.
// env resolves a program that a variable names, and $TMPDIR; it may be nil.
// Any cd may fail, so what follows one has both folders among its Dirs.
func Parse(command, dir, home string, env config.Env) Script {
	return parse(command, dir, home, env, false)
}

// ParseAssumingCd is Parse, but a cd into a folder that exists, or that the line makes, succeeds.
func ParseAssumingCd(command, dir, home string, env config.Env) Script {
	return parse(command, dir, home, env, true)
}

func parse(command, dir, home string, env config.Env, assumeCd bool) Script {
	// Values are followed on the guess that nothing changes them. Where the walk
	// shows that guess wrong, it is repeated without them.
	vars := &variables{}
	for {
		w := walker{home: home, env: env, vars: vars}
		if assumeCd {
			w.folders = &folderTracker{}
		}
		w.walkText(command, surroundings{dirs: []string{dir}})
		if !vars.revise() {
			w.Alters = w.alters
			return w.Script
		}
	}
}
