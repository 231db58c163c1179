package tabular

import (
	"errors"
	"io"
	"slices"
)

const (
	notUTF8    = "one of its files is not UTF-8 text; set encoding"
	encodeHint = `set encoding to the one that the file has, such as "windows-1252", or save it as UTF-8`
)

// window is the part of a file that is in memory.
type window struct {
	place
	from io.Reader
	// buf[start:] is yet to be read, and starts on line.
	buf   []byte
	start int
	line  int
	ended bool
}

func (w *window) rest() []byte { return w.buf[w.start:] }

// more reads on, and may move what has been read.
func (w *window) more() error {
	if len(w.rest()) > MaxRow {
		return w.problem("one of its rows is larger than 16 MiB", w.line, "look for a quote or a bracket that is never closed")
	}
	w.buf, w.start = w.buf[:copy(w.buf, w.rest())], 0
	if len(w.buf) > cap(w.buf)/2 {
		w.buf = slices.Grow(w.buf, min(len(w.buf), MaxRow+1-len(w.buf)))
	}
	// Not io.ReadFull, which reports a short file as a decompressor does a broken one.
	for len(w.buf) < cap(w.buf) && !w.ended {
		n, err := w.from.Read(w.buf[len(w.buf):cap(w.buf)])
		w.buf, w.ended = w.buf[:len(w.buf)+n], errors.Is(err, io.EOF)
		if err != nil && !w.ended {
			return err
		}
	}
	return nil
}

// endsLine reports whether text[i] is the last byte of a line's end.
func endsLine(text []byte, i int) bool {
	return text[i] == '\n' || text[i] == '\r' && (i+1 == len(text) || text[i+1] != '\n')
}
