package ingest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"
	"unsafe"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/source/event"
)

// linesAtOnce is about the most bytes that are parsed under one hold of the queue's lock.
const linesAtOnce = 64 << 10

// lineReader gives a publisher's lines, as many at a time as have come.
type lineReader struct {
	raw, text *bufio.Reader
	lines     []byte
}

func newLineReader(input io.Reader) *lineReader {
	raw := bufio.NewReaderSize(input, 2*linesAtOnce)
	return &lineReader{raw: raw, text: bufio.NewReaderSize(charset.NewReader(raw), event.MaxSize+len(charset.BOM+"\r\n"))}
}

// next waits for a line, and returns it with the whole ones that have come after it. If the first is too large,
// it has only its end. The last needs no line break, unless the input was cut off.
//
// No part of the string may be kept past the next call: a copy would be most of what a flood of events allocates.
func (r *lineReader) next() (lines string, tooLarge bool, err error) {
	line, err := r.text.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		tooLarge = true
		line, err = r.text.ReadSlice('\n')
	}
	if errors.Is(err, io.EOF) && (tooLarge || len(line) > 0) {
		err = nil
	}
	r.lines = append(r.lines[:0], line...)
	more := r.peek()
	more = more[:bytes.LastIndexByte(more, '\n')+1]
	r.lines = append(r.lines, more...)
	_, _ = r.text.Discard(len(more)) // they are buffered
	return unsafe.String(unsafe.SliceData(r.lines), len(r.lines)), tooLarge, err
}

// peek returns the text that can be had with no wait. The decoder gives a few kilobytes at a time, and gives any error again.
func (r *lineReader) peek() []byte {
	var err error
	for err == nil && r.raw.Buffered() >= utf8.UTFMax && r.text.Buffered() < linesAtOnce {
		_, err = r.text.Peek(r.text.Buffered() + 1)
	}
	text, _ := r.text.Peek(min(r.text.Buffered(), linesAtOnce))
	return text
}
