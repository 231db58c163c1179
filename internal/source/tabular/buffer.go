package tabular

import (
	"errors"
	"io"
	"slices"
)

// bufferSize is what is read of a file at a time, unless a row is longer.
const bufferSize = 128 << 10

// buffer is the part of a file that is in memory.
type buffer struct {
	place
	from io.Reader
	// buf[start:] is yet to be read, and starts on line.
	buf   []byte
	start int
	line  int
	ended bool
}

func (b *buffer) rest() []byte { return b.buf[b.start:] }

// advance passes over so many bytes, in which so many lines end.
func (b *buffer) advance(size, lines int) {
	b.start += size
	b.line += lines
}

// more reads on, and may move what has been read.
func (b *buffer) more() error {
	if len(b.rest()) > MaxRow {
		return b.problem(rowTooLarge, b.line, "look for a quote or a bracket that is never closed")
	}
	b.buf, b.start = b.buf[:copy(b.buf, b.rest())], 0
	if len(b.buf) > cap(b.buf)/2 {
		b.buf = slices.Grow(b.buf, min(len(b.buf), MaxRow+1-len(b.buf)))
	}
	// Not io.ReadFull, which reports a short file as a decompressor does a broken one.
	for len(b.buf) < cap(b.buf) && !b.ended {
		n, err := b.from.Read(b.buf[len(b.buf):cap(b.buf)])
		b.buf, b.ended = b.buf[:len(b.buf)+n], errors.Is(err, io.EOF)
		if err != nil && !b.ended {
			return err
		}
	}
	return nil
}
