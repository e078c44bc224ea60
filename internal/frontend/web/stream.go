package web

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/format/markup"
	"chela/internal/protocol"
	"chela/internal/system/clock"
)

const (
	// pageSize is how many items a browser gets at once, however long the conversation is.
	pageSize   = 50
	frameEvery = 80 * time.Millisecond
	heartbeat  = 15 * time.Second
	// A long draft is sent whole each time, so its frames are spaced to stay under this rate.
	maxBytesPerSecond = 100_000
)

// A placed item has its position among those that are shown.
type placed struct {
	At   int         `json:"at"`
	HTML markup.HTML `json:"html"`
}

// A frame brings a browser from the revision that it has to the present one.
type frame struct {
	// Reset says that Items replace all that the browser has.
	Reset bool     `json:"reset,omitzero"`
	Total int      `json:"total"`
	Items []placed `json:"items,omitzero"`
	Busy  bool     `json:"busy"`
	Title string   `json:"title"`
	Facts string   `json:"facts"`
	// Parts has the markup of each part below the items that has changed, by the id of its element.
	Parts map[string]markup.HTML `json:"parts,omitzero"`
}

// A snapshot is a copy of what a frame needs, so that rendering holds no lock.
type snapshot struct {
	transcript
	reset, busy bool
	items       map[int]item
	failure     error
	changed     <-chan struct{}
}

// since takes what has changed after a revision. A negative one asks for a fresh start.
func (v *view) since(revision int) snapshot {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := snapshot{transcript: *v.transcript, busy: v.turnOpen && v.held, items: map[int]item{}, failure: v.failure, changed: v.changed}
	s.Waiting = slices.Clone(s.Waiting)
	s.Queued = slices.Clone(s.Queued)
	s.reset = revision < v.rearranged
	for at := len(v.shown) - 1; at >= 0 && !s.reset; at-- {
		if v.shown[at].revision > revision {
			s.items[at] = *v.shown[at]
		}
		s.reset = len(s.items) > pageSize
	}
	if s.reset {
		s.items = v.between(len(v.shown)-pageSize, len(v.shown))
	}
	return s
}

// between needs v.mu.
func (v *view) between(from, to int) map[int]item {
	items := map[int]item{}
	for at := max(from, 0); at < min(to, len(v.shown)); at++ {
		items[at] = *v.shown[at]
	}
	return items
}

func (p painter) place(items map[int]item) []placed {
	all := []placed{}
	for at, it := range items {
		all = append(all, placed{At: at, HTML: p.item(it)})
	}
	slices.SortFunc(all, func(a, b placed) int { return a.At - b.At })
	return all
}

// lastRevision reads the id of the last frame that the browser had.
func (v *view) lastRevision(r *http.Request) int {
	epoch, number, _ := strings.Cut(cmp.Or(r.Header.Get("Last-Event-ID"), r.FormValue("after")), ".")
	revision, err := strconv.Atoi(number)
	if err != nil || epoch != v.epoch {
		return -1
	}
	return revision
}

// stream sends frames as server-sent events.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the frames back
	v, release, err := s.views.use(ctx, r.PathValue("id"))
	if err != nil {
		writeFailure(w, err)
		return
	}
	defer release()
	out := frameWriter{w: w, epoch: v.epoch, painter: s.painter(v.id), parts: map[string]markup.HTML{}}
	for revision := v.lastRevision(r); ; {
		now := v.since(revision)
		if now.failure != nil {
			if s.life.Err() == nil { // after a restart the browser comes back by itself
				writeFailure(w, now.failure)
			}
			return
		}
		revision = now.revision
		rest, err := out.write(now)
		if err != nil || !clock.Sleep(ctx, rest) {
			return
		}
		select {
		case <-now.changed:
		case <-time.After(heartbeat):
		case <-ctx.Done():
			return
		}
	}
}

func writeFailure(w http.ResponseWriter, err error) {
	fmt.Fprint(w, "event: failure\ndata: ")
	_ = encodeJSON(w, err.Error())
	fmt.Fprint(w, "\n")
}

// A frameWriter remembers what one browser has, to send nothing twice.
type frameWriter struct {
	w       http.ResponseWriter
	epoch   string
	painter painter
	parts   map[string]markup.HTML
	last    frame
	lastAt  time.Time
}

// write returns how long to rest before the next frame.
func (f *frameWriter) write(now snapshot) (rest time.Duration, err error) {
	began := time.Now()
	next := frame{
		Reset: now.reset, Total: len(now.shown), Items: f.painter.place(now.items), Busy: now.busy,
		Title: now.title, Facts: f.painter.facts(now), Parts: map[string]markup.HTML{},
	}
	for id, html := range f.painter.parts(now) {
		if sent, known := f.parts[id]; !known || sent != html {
			next.Parts[id] = html
			f.parts[id] = html
		}
	}
	same := !next.Reset && len(next.Items)+len(next.Parts) == 0 && next.Busy == f.last.Busy && next.Title == f.last.Title && next.Facts == f.last.Facts
	if same && time.Since(f.lastAt) < heartbeat {
		return frameEvery, nil
	}
	f.last = next
	f.lastAt = began
	var text bytes.Buffer
	fmt.Fprintf(&text, "id: %s.%d\ndata: ", f.epoch, now.revision)
	if err := encodeJSON(&text, next); err != nil {
		return 0, err
	}
	text.WriteByte('\n')
	sending := time.Duration(len(next.Parts["draft"])) * time.Second / maxBytesPerSecond
	rest = max(frameEvery, sending, min(4*time.Since(began), time.Second))
	if _, err := text.WriteTo(f.w); err != nil {
		return 0, err
	}
	return rest, http.NewResponseController(f.w).Flush()
}

// itemRange returns one page of items, for a browser that scrolls through the history.
func (s *Server) itemRange(r *http.Request) ([]placed, error) {
	from, err := strconv.Atoi(r.FormValue("from"))
	if err != nil {
		return nil, protocol.Errorf(protocol.Invalid, "from must be a number")
	}
	v, release, err := s.views.use(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	defer release()
	v.mu.Lock()
	items := v.between(from, from+pageSize)
	v.mu.Unlock()
	return s.painter(v.id).place(items), nil
}

func (s *Server) namedItem(r *http.Request) (item, error) {
	v, release, err := s.views.use(r.Context(), r.PathValue("id"))
	if err != nil {
		return item{}, err
	}
	defer release()
	seq, _ := strconv.ParseInt(r.PathValue("seq"), 10, 64) // no item has the number 0
	v.mu.Lock()
	defer v.mu.Unlock()
	it, found := v.find(seq)
	if !found {
		return it, protocol.Errorf(protocol.NotFound, "the conversation has no such message")
	}
	return it, nil
}

func (s *Server) callDetail(r *http.Request) (answer, error) {
	it, err := s.namedItem(r)
	return answer{HTML: s.painter(r.PathValue("id")).detail(it)}, err
}

func (s *Server) serveImage(w http.ResponseWriter, r *http.Request) {
	it, err := s.namedItem(r)
	index, indexErr := strconv.Atoi(r.PathValue("index"))
	images := it.images()
	if err != nil || indexErr != nil || index < 0 || index >= len(images) {
		http.NotFound(w, r)
		return
	}
	// The stored type is not used: in an imported conversation it could be anything.
	mediaType := http.DetectContentType(images[index].Data)
	if !strings.HasPrefix(mediaType, "image/") {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "private, max-age=3600")
	_, _ = w.Write(images[index].Data)
}
