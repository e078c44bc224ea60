package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"chela/internal/format/document"
	"chela/internal/format/text"
	"chela/internal/format/words"
	"chela/internal/system/workspace"
	"chela/internal/tool"
)

const (
	maxMatches = 200
	maxContext = 50
)

type grepArgs struct {
	Pattern   string     `json:"pattern"`
	Path      string     `json:"path"`
	Glob      string     `json:"glob"`
	Context   int        `json:"context"`
	FilesOnly bool       `json:"files_only"`
	Encoding  text.Label `json:"encoding"`
}

func (f *files) grep(_ context.Context, args grepArgs) (*tool.Plan, error) {
	if args.Pattern == "" {
		return nil, errors.New("pattern is empty; to list files use glob")
	}
	if err := args.Encoding.Check(); err != nil {
		return nil, err
	}
	matcher, err := compileRegexp(args.Pattern)
	if err != nil {
		return nil, err
	}
	glob, exclude := strings.CutPrefix(filepath.ToSlash(args.Glob), "!")
	names, err := compileGlob(glob)
	if err != nil {
		return nil, err
	}
	path, err := f.resolve(args.Path)
	if err != nil {
		return nil, err
	}
	return reading(path, searchTitle(args.Pattern, args.Path), func(ctx context.Context) (tool.Result, error) {
		s := &search{files: f, filesOnly: args.FilesOnly}
		// One match more than a result can show tells that there are more.
		template := scanner{
			ctx: ctx, matcher: matcher, around: max(0, min(args.Context, maxContext)), enough: maxMatches + 1,
			mask: f.Mask, decoder: text.Decoder{Label: args.Encoding},
		}
		if args.FilesOnly {
			template.around = 0
			template.enough = 1
		}
		s.scanners.New = func() any {
			fresh := template
			return &fresh
		}
		// Models write the glob from the workspace as often as from the path.
		chosen := func(e workspace.Entry) bool {
			return glob == "" || exclude != (names.matches(e.Name, e.Rel) || !names.byName && names.matches(e.Name, f.Workspace.Show(e.Path)))
		}
		if err := s.run(ctx, path, chosen); err != nil {
			return tool.Result{}, f.explain(path, err)
		}
		return s.result(), nil
	}), nil
}

// A search keeps the matches of the files that come first by name. Once those
// fill the result, later files are not read at all, and the result is the same
// however the work was shared out.
type search struct {
	*files
	filesOnly bool
	scanners  sync.Pool
	// last is the path beyond which nothing can be shown.
	last atomic.Pointer[string]

	mu     sync.Mutex
	found  []fileHits
	failed []string
	// documents and binaries were not searched, and guessed were taken to be in text.Assumed.
	documents, binaries, guessed []string
	// unapproved were passed over, since reading them asks.
	unapproved []string
	// mails were searched as they are written, which may be in base64.
	mails []string
}

type fileHits struct {
	path    string
	lines   []hit
	matches int
	// fromOutside is as in scanner.
	fromOutside bool
}

func (s *search) run(ctx context.Context, path string, chosen func(workspace.Entry) bool) error {
	file, info, err := workspace.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !info.IsDir() {
		return s.oneFile(ctx, path, io.NewSectionReader(file, 0, info.Size()))
	}
	approved := s.Asks(path)
	unlisted, err := s.Workspace.Walk(ctx, path, func(e workspace.Entry) bool {
		if last := s.last.Load(); last != nil && e.Path > *last {
			return false
		}
		if !approved && s.Asks(e.Path) && (e.Type.IsDir() || chosen(e)) {
			s.passOver(e.Path)
			return false
		}
		if e.Type.IsDir() {
			return !s.Hidden(e.Path)
		}
		if e.Type.IsRegular() && chosen(e) {
			s.file(e)
		}
		return false
	})
	s.failed = append(s.failed, unlisted...)
	return err
}

func (s *search) passOver(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unapproved = append(s.unapproved, path)
}

// oneFile searches a file that was named by itself, and so also the text of a document.
func (s *search) oneFile(ctx context.Context, path string, content *io.SectionReader) error {
	name := s.Workspace.Show(path)
	scanner := s.scanners.Get().(*scanner)
	hits, err := scanner.scan(name, content)
	if errors.Is(err, errPacked) {
		reader := s.Documents
		reader.MaxBytes = maxEditable
		var page document.Page
		page, err = reader.Read(ctx, name, io.NewSectionReader(content, 0, content.Size()), 0, 0)
		if err != nil {
			return err
		}
		if page.More {
			s.failed = append(s.failed, path+" beyond its first 32 MiB of text")
		}
		scanner.decoder.Label = ""
		hits, err = scanner.scan("", strings.NewReader(page.Text))
	}
	if errors.Is(err, text.ErrBinary) {
		return fmt.Errorf("%s is a binary file; search it with a shell command", name)
	}
	s.note(path, scanner, err)
	s.add(fileHits{path: path, lines: hits, fromOutside: scanner.fromOutside})
	return err
}

func (s *search) file(e workspace.Entry) {
	if s.Hidden(e.Path) {
		return
	}
	scanner := s.scanners.Get().(*scanner)
	defer s.scanners.Put(scanner)
	var hits []hit
	file, err := e.Folder.Open(e.Name)
	if err == nil {
		hits, err = scanner.scan(e.Name, file)
		file.Close()
	}
	s.note(e.Path, scanner, err)
	s.add(fileHits{path: e.Path, lines: hits, fromOutside: scanner.fromOutside})
}

// note records why a file may hold a match that is not shown.
func (s *search) note(path string, scanner *scanner, err error) {
	isMail := document.IsMail(path)
	if err == nil && !scanner.decoder.Guessed && !isMail || errors.Is(err, os.ErrNotExist) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil && isMail:
		s.mails = append(s.mails, path)
	case err == nil:
		s.guessed = append(s.guessed, path)
	case errors.Is(err, errPacked):
		s.documents = append(s.documents, path)
	case errors.Is(err, text.ErrBinary):
		s.binaries = append(s.binaries, path)
	default:
		s.failed = append(s.failed, path)
	}
}

func (s *search) add(next fileHits) {
	if len(next.lines) == 0 {
		return
	}
	for _, line := range next.lines {
		if line.match {
			next.matches++
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at, _ := slices.BinarySearchFunc(s.found, next.path, func(f fileHits, path string) int { return strings.Compare(f.path, path) })
	s.found = slices.Insert(s.found, at, next)
	total := 0
	for i, f := range s.found {
		if total += f.matches; total > maxMatches {
			s.found = s.found[:i+1]
			s.last.Store(&f.path)
			return
		}
	}
}

func (s *search) result() tool.Result {
	var out strings.Builder
	shown, more := 0, false
	withContext := slices.ContainsFunc(s.found, func(f fileHits) bool { return f.matches < len(f.lines) })
	for _, file := range s.found {
		name, previous := oneLine(s.Workspace.Show(file.path)), -1
		for _, line := range file.lines {
			if more = more || line.match && shown == maxMatches || out.Len() > maxResult; more {
				break
			}
			if s.filesOnly {
				out.WriteString(name + "\n")
				shown++
				break
			}
			if withContext && out.Len() > 0 && line.number != previous+1 {
				out.WriteString("--\n")
			}
			separator := '-'
			if line.match {
				separator = ':'
				shown++
			}
			fmt.Fprintf(&out, "%s%c%d%c%s\n", name, separator, line.number, separator, line.text)
			previous = line.number
		}
	}
	if shown == 0 {
		out.WriteString("No matches. " + ignoredHint + "\n")
		out.WriteString(s.naming("Not searched, as binary: %s", s.binaries))
	} else {
		s.guessed = slices.DeleteFunc(s.guessed, func(path string) bool {
			return !slices.ContainsFunc(s.found, func(f fileHits) bool { return f.path == path })
		})
	}
	out.WriteString(s.naming("Not UTF-8, so "+text.Assumed+" was assumed; pass encoding for another: %s", s.guessed))
	if more {
		fmt.Fprintf(&out, "[the first %d matches, and there are more; narrow the pattern, path or glob]\n", shown)
	} else {
		out.WriteString(s.naming("Not searched: %s. To search a document, give it as path", s.documents))
		out.WriteString(s.naming("Not searched: %s. Give one as path, which asks the user", s.unapproved))
		out.WriteString(s.naming("Searched undecoded, which may miss words: %s. read_file decodes a mail", s.mails))
		out.WriteString(s.unreadable(s.failed))
	}
	untrusted := !s.filesOnly && slices.ContainsFunc(s.found, func(f fileHits) bool { return f.fromOutside })
	return tool.Result{Text: strings.TrimSuffix(out.String(), "\n"), Truncated: more, Untrusted: untrusted}
}

// naming is a remark on the first few of paths, if there are any.
func (s *search) naming(format string, paths []string) string {
	const mostNamed = 5
	if len(paths) == 0 {
		return ""
	}
	slices.Sort(paths)
	var names []string
	for _, path := range paths {
		names = append(names, oneLine(s.Workspace.Show(path)))
	}
	return "[" + fmt.Sprintf(format, words.Listing(names, mostNamed)) + "]\n"
}
