package session

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"chela/internal/protocol"
	"chela/internal/system/parallel"
	"chela/internal/system/safefile"
	"chela/internal/system/workspace"
)

// A File is a conversation's log on the disk.
type File struct {
	ID, Path string
	Size     int64
	Modified time.Time
	// SubAgent marks the log of a sub-agent.
	SubAgent bool
}

// Files lists every log without opening one.
func (s Store) Files() []File {
	var files []File
	for _, folder := range s.folders() {
		files = append(files, filesIn(folder)...)
	}
	return files
}

func (s Store) folders() []string {
	var folders []string
	for _, name := range names(s.root()) {
		if !strings.HasPrefix(name, ".") {
			folders = append(folders, filepath.Join(s.root(), name))
		}
	}
	return folders
}

func names(folder string) []string {
	dir, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer dir.Close()
	all, _ := dir.Readdirnames(0) // a stray file in place of a folder has none
	return all
}

func logNames(folder string) []string {
	return slices.DeleteFunc(names(folder), func(name string) bool { return !strings.HasSuffix(name, extension) })
}

// filesIn asks about the logs on every core, since a year leaves thousands.
func filesIn(folder string) []File {
	dir, err := workspace.OpenFolder(folder)
	if err != nil { // a link may lead there
		resolved, _ := workspace.Real(folder)
		dir, err = workspace.OpenFolder(resolved)
	}
	if err != nil {
		return nil
	}
	defer dir.Close()
	subAgents := strings.HasSuffix(folder, agentsSuffix)
	files := parallel.Map(logNames(folder), 256, func(name string) File {
		st, err := dir.Stat(name)
		if err != nil || !st.Mode.IsRegular() {
			return File{}
		}
		return File{strings.TrimSuffix(name, extension), folder + string(filepath.Separator) + name, st.Size, time.Unix(0, st.Modified), subAgents}
	})
	return slices.DeleteFunc(files, func(f File) bool { return f.Size == 0 })
}

// A cached summary covers its log up to Size. Logs only grow, so it is continued from there.
type cached struct {
	Size    int64            `json:"size"`
	Summary protocol.Summary `json:"summary"`
}

func (s Store) cachePath() string { return s.home.Path("cache", "sessions.v2.json") }

func (s Store) readCache() map[string]*cached {
	known := map[string]*cached{}
	if text, err := os.ReadFile(s.cachePath()); err == nil && json.Unmarshal(text, &known, codec()) != nil {
		clear(known)
	}
	return known
}

// List summarises the conversations of a workspace, or with "" of all, newest
// first. It leaves out sub-agents.
func (s Store) List(dir string) []protocol.Summary {
	found := make(chan []File, 1)
	go func() {
		if dir == "" {
			found <- s.Files()
		} else {
			found <- filesIn(s.folder(dir))
		}
	}()
	known, files := s.readCache(), <-found
	active := map[string]bool{}
	for _, id := range names(s.lockFolder()) {
		active[id] = s.Held(id)
	}
	listed := make([]*protocol.Summary, 0, len(files))
	var read int64
	for _, f := range files {
		if f.SubAgent {
			continue
		}
		c := known[f.ID]
		if c == nil || c.Size > f.Size {
			c = &cached{}
			known[f.ID] = c
		}
		if c.Size < f.Size {
			read += max(f.Size-c.Size, 4<<10)
			c.catchUp(f)
		}
		if c.Summary.ID != "" {
			listed = append(listed, &c.Summary)
		}
	}
	// Rewriting the cache costs more than reading a few new lines again.
	if read > 128<<10 {
		if text, err := json.Marshal(known, codec()); err == nil {
			_ = safefile.WriteCache(s.cachePath(), text) // the next listing is only slower without it
		}
	}
	slices.SortFunc(listed, func(a, b *protocol.Summary) int {
		return cmp.Or(b.Updated.Compare(a.Updated), strings.Compare(a.ID, b.ID))
	})
	summaries := make([]protocol.Summary, len(listed))
	for i, summary := range listed {
		summaries[i] = *summary
		if active[summary.ID] {
			summaries[i].Status = protocol.Active
		}
	}
	return summaries
}

func (c *cached) catchUp(file File) {
	f, err := os.Open(file.Path)
	if err != nil {
		return
	}
	defer f.Close()
	for l, text := range lines(io.NewSectionReader(f, c.Size, file.Size-c.Size), c.Size, &err) {
		if text[len(text)-1] != '\n' {
			return
		}
		c.Size, c.Summary.Seq = l.end, max(c.Summary.Seq, l.seq)
		if summarizes(l.kind) || l.end == file.Size {
			if e, err := Decode(text); err == nil {
				summarize(&c.Summary, &e)
			}
		}
	}
}
