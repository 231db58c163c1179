package partition

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/csvscan"
)

const bufferSize = 256 << 10

// errNoMoreRecords is not io.EOF, which the error of a reader that has failed may wrap.
var errNoMoreRecords = errors.New("no more records")

// recordReader finds where each record of a file ends. Units are ranges of the file's own
// bytes, so it decodes nothing, and a byte-order mark stays in the header's range.
type recordReader struct {
	in *bufio.Reader
	// csv is nil if each line is a record.
	csv          *csvscan.Scanner
	offset, size int64
	line         int64
	// quoteLine is the line on which the last quoted field began.
	quoteLine int64
}

// newRecordReader reads the first size bytes of r. Its errors, and those of next, start with their line.
func newRecordReader(r io.Reader, size int64, csv bool) (*recordReader, error) {
	in := bufio.NewReaderSize(io.LimitReader(r, size), int(min(size, bufferSize-1)+1))
	head, err := in.Peek(in.Size())
	if err != nil && err != io.EOF {
		return nil, fmt.Errorf("line 1: %w", err)
	}
	if err := checkText(head, csv); err != nil {
		return nil, fmt.Errorf("line 1: %w", err)
	}
	records := &recordReader{in: in, size: size, line: 1}
	if csv {
		records.csv = csvscan.New(csvscan.GuessDialect(charset.TrimBOM(head)))
		skipped, _ := in.Discard(charset.BOMSize(head)) // it is in the buffer
		records.offset = int64(skipped)
	}
	return records, nil
}

// next returns the offset at which the next record ends, or errNoMoreRecords. Only CSV has empty records.
func (r *recordReader) next() (end int64, empty bool, err error) {
	start := r.offset
	for {
		text, err := r.in.ReadSlice('\n')
		r.offset += int64(len(text))
		if r.csv != nil && r.csv.Skip(text) {
			r.quoteLine = r.line
		}
		inQuotes := r.csv != nil && r.csv.InQuotes()
		switch {
		case err == nil:
			r.line++
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != io.EOF:
			return 0, false, fmt.Errorf("line %d: %w", r.line, err)
		case r.offset < r.size:
			return 0, false, fmt.Errorf("line %d: the file ends after %d of its %d bytes", r.line, r.offset, r.size)
		case inQuotes:
			return 0, false, fmt.Errorf("line %d: a field opens with a quote that is never closed", r.quoteLine)
		case r.offset == start:
			return 0, false, errNoMoreRecords
		}
		if !inQuotes {
			return r.offset, r.csv != nil && r.offset-start == int64(len(text)) && isEmpty(text), nil
		}
	}
}

func isEmpty(line []byte) bool {
	return string(line) == "\n" || string(line) == "\r\n" || string(line) == "\r"
}

// checkText refuses text whose line ends would be missed, or cut in two.
func checkText(head []byte, csv bool) error {
	switch {
	case charset.LooksLikeUTF16(head):
		return errors.New("the file is UTF-16, and only UTF-8 or an 8-bit encoding can be cut")
	case csv && bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(bytes.Trim(head, "\r"), '\r') >= 0:
		return errors.New("the lines end in CR alone, and only those that end in LF or CRLF can be cut")
	}
	return nil
}
