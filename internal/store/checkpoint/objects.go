package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"chela/internal/system/safefile"
)

// A digest is the SHA-256 of some content. The zero digest is content that was not kept.
type digest [sha256.Size]byte

func (d digest) kept() bool { return d != digest{} }

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) != 2*len(d) {
		return errors.New("not a SHA-256")
	}
	_, err := hex.Decode(d[:], text)
	return err
}

type extent struct{ offset, size int64 }

const (
	indexMagic = "chela objects 1\n"
	packName   = 16
	indexHead  = len(indexMagic) + packName
	indexEntry = sha256.Size + 16
)

// objects is the content of snapshots, by digest: a pack that only grows, and an index that
// names the pack and learns of content only once that is on the disk.
type objects struct {
	dir, name   string
	index, pack *os.File
	// count is the number of whole entries in the index, and committed the end of their content.
	count, committed int64

	mu sync.Mutex
	// extents has all that was put and, once loaded, the whole index.
	extents  map[digest]extent
	loaded   bool
	searches int
	end      int64
	out      *bufio.Writer
	fresh    []byte
}

func newIndexHead() []byte { return []byte(indexMagic + rand.Text()[:packName]) }

// open does nothing the second time. Only snapshots, and turns of format 1, need it.
func (o *objects) open() error {
	if o.index != nil {
		return nil
	}
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	index, err := os.OpenFile(filepath.Join(o.dir, "index"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	o.index = index
	o.extents = map[digest]extent{}
	if err := o.start(); err != nil {
		index.Close()
		o.index = nil
		return err
	}
	return nil
}

func (o *objects) start() error {
	head := make([]byte, indexHead)
	n, _ := o.index.ReadAt(head, 0) // short means new
	if n < indexHead || !bytes.HasPrefix(head, []byte(indexMagic)) {
		if n == indexHead && bytes.HasPrefix(head, []byte("chela objects ")) {
			return fmt.Errorf("%s: %w", o.dir, errNewer)
		}
		head = newIndexHead()
		if _, err := o.index.WriteAt(head, 0); err != nil {
			return err
		}
		if err := o.index.Truncate(int64(indexHead)); err != nil {
			return err
		}
	}
	info, err := o.index.Stat()
	if err != nil {
		return err
	}
	o.name = string(head[len(indexMagic):])
	o.count = (info.Size() - int64(indexHead)) / indexEntry
	o.pack, err = os.OpenFile(filepath.Join(o.dir, o.name+".pack"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil || o.count == 0 {
		return err
	}
	last := make([]byte, indexEntry)
	if _, err := o.index.ReadAt(last, int64(indexHead)+(o.count-1)*indexEntry); err != nil {
		return err
	}
	_, at := readEntry(last)
	if info, err = o.pack.Stat(); err != nil {
		return err
	}
	end := at.offset + at.size
	if end > info.Size() || at.offset < 0 || at.size < 0 {
		// The index promises what the pack lacks. Trusting it would leave new snapshots hollow.
		o.pack.Close()
		if o.index.Truncate(0) != nil {
			return fmt.Errorf("%s is damaged; delete it", o.dir)
		}
		return o.start()
	}
	o.end = end
	o.committed = end
	return nil
}

// close drops what was put but never committed, which may be filling the disk.
func (o *objects) close() {
	if o.index == nil {
		return
	}
	if o.out != nil {
		_ = o.pack.Truncate(o.committed) // if this fails, the next commit does it
	}
	o.index.Close()
	o.pack.Close()
}

func readEntry(entry []byte) (digest, extent) {
	numbers := entry[sha256.Size:]
	return digest(entry), extent{int64(binary.LittleEndian.Uint64(numbers)), int64(binary.LittleEndian.Uint64(numbers[8:]))}
}

func appendEntry(index []byte, d digest, at extent) []byte {
	index = binary.LittleEndian.AppendUint64(append(index, d[:]...), uint64(at.offset))
	return binary.LittleEndian.AppendUint64(index, uint64(at.size))
}

// each visits the index's entries until visit returns false.
func (o *objects) each(visit func(entry []byte) bool) error {
	const batch = 1024
	buf := make([]byte, min(o.count, batch)*indexEntry)
	for done := int64(0); done < o.count; done += batch {
		part := buf[:min(o.count-done, batch)*indexEntry]
		if _, err := o.index.ReadAt(part, int64(indexHead)+done*indexEntry); err != nil {
			return err
		}
		for entry := range slices.Chunk(part, indexEntry) {
			if !visit(entry) {
				return nil
			}
		}
	}
	return nil
}

// load needs o.mu, or no other user.
func (o *objects) load() error {
	if o.loaded {
		return nil
	}
	all := make(map[digest]extent, o.count)
	if err := o.each(func(entry []byte) bool {
		d, at := readEntry(entry)
		all[d] = at
		return true
	}); err != nil {
		return err
	}
	maps.Copy(all, o.extents)
	o.extents, o.loaded = all, true
	return nil
}

// find needs o.mu, or no other user. Most turns look for a file or two, and
// reading through the index costs far less than making a map of it.
func (o *objects) find(d digest) (at extent, have bool, err error) {
	const fewSearches = 12
	o.searches++
	if o.searches > fewSearches {
		err = o.load()
	}
	if at, have = o.extents[d]; have || o.loaded || err != nil {
		return at, have, err
	}
	err = o.each(func(entry []byte) bool {
		if have = digest(entry) == d; have {
			_, at = readEntry(entry)
		}
		return !have
	})
	return at, have, err
}

// writer appends to the pack.
func (o *objects) writer() *bufio.Writer {
	if o.out == nil {
		o.out = bufio.NewWriterSize(io.NewOffsetWriter(o.pack, o.end), 256<<10)
	}
	return o.out
}

// put stores content that fits in memory.
func (o *objects) put(data []byte) (digest, error) {
	d := digest(sha256.Sum256(data))
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, have, err := o.find(d); err != nil {
		return digest{}, err
	} else if !have {
		if _, err := o.writer().Write(data); err != nil {
			return digest{}, err
		}
		o.note(d, int64(len(data)))
	}
	return d, nil
}

// putStream stores content of any size. An error in reading it gives the zero digest.
func (o *objects) putStream(r io.Reader) (digest, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.writer().Flush(); err != nil {
		return digest{}, err
	}
	sum := sha256.New()
	size, readErr := io.Copy(io.MultiWriter(o.out, sum), r)
	if err := o.out.Flush(); err != nil {
		return digest{}, err
	}
	defer func() { o.out.Reset(io.NewOffsetWriter(o.pack, o.end)) }()
	var d digest
	if readErr == nil {
		d = digest(sum.Sum(nil))
		if _, have, err := o.find(d); err != nil {
			return digest{}, err
		} else if !have {
			o.note(d, size)
		}
	}
	return d, nil
}

func (o *objects) note(d digest, size int64) {
	o.extents[d] = extent{o.end, size}
	o.fresh = appendEntry(o.fresh, d, o.extents[d])
	o.end += size
}

// commit makes what was put durable, and drops what an interrupted run left behind it.
func (o *objects) commit() error {
	if o.out == nil {
		return nil
	}
	if err := errors.Join(o.out.Flush(), o.pack.Truncate(o.end)); err != nil || len(o.fresh) == 0 {
		return err
	}
	if err := o.pack.Sync(); err != nil {
		return err
	}
	if _, err := o.index.WriteAt(o.fresh, int64(indexHead)+o.count*indexEntry); err != nil {
		return err
	}
	o.count += int64(len(o.fresh) / indexEntry)
	o.fresh, o.committed = nil, o.end
	return nil
}

// copyTo fails if the content is not what its digest says.
func (o *objects) copyTo(w io.Writer, d digest) error {
	if err := o.open(); err != nil {
		return err
	}
	at, have, err := o.find(d)
	if !have {
		return cmp.Or(err, errDamaged)
	}
	sum := sha256.New()
	buf := make([]byte, max(1, min(at.size, 256<<10)))
	if _, err := io.CopyBuffer(io.MultiWriter(w, sum), io.NewSectionReader(o.pack, at.offset, at.size), buf); err != nil {
		return err
	}
	if digest(sum.Sum(nil)) != d {
		return errDamaged
	}
	return nil
}

func (o *objects) text(d digest) (string, error) {
	var text strings.Builder
	err := o.copyTo(&text, d)
	return text.String(), err
}

// keepOnly moves to a new pack that holds just the live content. Replacing the
// index is the one step that switches over.
func (o *objects) keepOnly(live map[digest]bool) error {
	index := newIndexHead()
	path := filepath.Join(o.dir, string(index[len(indexMagic):])+".pack")
	pack, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(pack, 256<<10)
	var end int64
	for d, at := range o.extents {
		if live[d] && err == nil {
			_, err = io.CopyN(out, io.NewSectionReader(o.pack, at.offset, at.size), at.size)
			index = appendEntry(index, d, extent{end, at.size})
			end += at.size
		}
	}
	if err = errors.Join(err, out.Flush(), pack.Sync(), pack.Close()); err == nil {
		o.close()
		err = safefile.Write(filepath.Join(o.dir, "index"), index)
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	if o.index, err = os.OpenFile(filepath.Join(o.dir, "index"), os.O_RDWR, 0); err != nil {
		return err
	}
	o.extents = map[digest]extent{}
	o.loaded = false
	o.out = nil
	o.end = 0
	o.committed = 0
	return o.start()
}
