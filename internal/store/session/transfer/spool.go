package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"os"
)

// maxHeld is how much a spool gathers before it writes. A smaller conversation needs no file.
const maxHeld = 1 << 20

// A spool keeps records, so that they can be read again and again in little memory.
type spool struct {
	ctx context.Context
	dir string
	// file, if there is one, has the first size bytes, and held the rest.
	file *os.File
	size int64
	held []byte
	// err is the first failure to write or read. After it, all yields nothing more.
	err error
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

func (s *spool) add(r record) {
	if s.err != nil {
		return
	}
	s.held = binary.AppendUvarint(s.held, uint64(r.line))
	s.held = binary.AppendUvarint(s.held, uint64(len(r.text)))
	if len(s.held)+len(r.text) <= maxHeld {
		s.held = append(s.held, r.text...)
		return
	}
	s.err = cmp.Or(s.write(s.held), s.write(r.text))
	s.held = s.held[:0]
}

func (s *spool) write(data []byte) error {
	if s.file == nil {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return err
		}
		file, err := os.CreateTemp(s.dir, "import-*.tmp")
		if err != nil {
			return err
		}
		_ = os.Remove(file.Name()) // so that a crash leaves nothing; on Windows this fails, and close does it
		s.file = file
	}
	n, err := s.file.Write(data)
	s.size += int64(n)
	return err
}

func (s *spool) reader() *bufio.Reader {
	held := bytes.NewReader(s.held)
	if s.file == nil {
		return bufio.NewReader(held)
	}
	return bufio.NewReaderSize(io.MultiReader(io.NewSectionReader(s.file, 0, s.size), held), 256<<10)
}

// all yields each record with its number, from 0.
func (s *spool) all() iter.Seq2[int, record] {
	return func(yield func(int, record) bool) {
		source := s.reader()
		for number := 0; s.err == nil; number++ {
			line, err := binary.ReadUvarint(source)
			if errors.Is(err, io.EOF) {
				return
			}
			size, sizeErr := binary.ReadUvarint(source)
			text := make([]byte, size)
			_, textErr := io.ReadFull(source, text)
			s.err = cmp.Or(err, sizeErr, textErr, s.ctx.Err())
			if s.err == nil && !yield(number, record{int(line), text}) {
				return
			}
		}
	}
}
