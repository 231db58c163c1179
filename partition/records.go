package partition

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	bufferSize = 256 << 10
	delimiters = ",;\t|"
	utf8Mark   = "\xef\xbb\xbf"
)

// scan calls record with the offset at which each record ends, until it returns
// false. Only CSV has empty records. An error starts with its line.
func scan(r io.Reader, size int64, csv bool, record func(end int64, empty bool) bool) error {
	in := bufio.NewReaderSize(io.LimitReader(r, size), int(min(size, bufferSize-1)+1))
	head, err := in.Peek(in.Size())
	if err != nil && err != io.EOF {
		return fmt.Errorf("line 1: %w", err)
	}
	if err := checkText(head, csv); err != nil {
		return fmt.Errorf("line 1: %w", err)
	}
	var offset int64
	var q quotes
	if csv {
		if bytes.HasPrefix(head, []byte(utf8Mark)) {
			n, _ := in.Discard(len(utf8Mark))
			offset, head = int64(n), head[n:]
		}
		q.delimiter = findDelimiter(head)
	}
	for line, start := int64(1), offset; ; {
		text, err := in.ReadSlice('\n')
		offset += int64(len(text))
		if csv {
			q.read(text, line)
		}
		switch {
		case err == nil:
			line++
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != io.EOF:
			return fmt.Errorf("line %d: %w", line, err)
		case offset < size:
			return fmt.Errorf("line %d: the file ends after %d of its %d bytes", line, offset, size)
		case q.state == quoted:
			return fmt.Errorf("line %d: a field opens with a quote that is never closed", q.opened)
		}
		if q.state != quoted && offset > start {
			empty := csv && offset-start == int64(len(text)) && isEmpty(text)
			if start = offset; !record(offset, empty) {
				return nil
			}
		}
		if err != nil {
			return nil
		}
	}
}

func isEmpty(line []byte) bool {
	return string(line) == "\n" || string(line) == "\r\n" || string(line) == "\r"
}

// checkText refuses text whose line ends would be missed, or cut in two.
func checkText(head []byte, csv bool) error {
	marked := bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
	unmarked := len(head) >= 4 && (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0) && (head[0] == 0) != (head[1] == 0)
	switch {
	case marked || unmarked:
		return errors.New("the file is UTF-16, and only UTF-8 or an 8-bit encoding can be cut")
	case csv && bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(bytes.Trim(head, "\r"), '\r') >= 0:
		return errors.New("the lines end in CR alone, and only those that end in LF or CRLF can be cut")
	}
	return nil
}

// findDelimiter returns the commonest delimiter outside quotes in the first
// record that has any, so that a title above the header does not decide. With
// one column there is none to find in the header, so only three records count.
func findDelimiter(head []byte) byte {
	var counts [len(delimiters)]int
	best, records, state := 0, 0, fieldStart
	for i, b := range head {
		d := bytes.IndexByte([]byte(delimiters), b)
		switch {
		case state == quoted && b == '"':
			state = fieldStart
		case state == quoted:
		case state == fieldStart && b == '"':
			state = quoted
		case d >= 0:
			counts[d]++
			if state = fieldStart; counts[d] > counts[best] || counts[d] == counts[best] && d < best {
				best = d
			}
		case b == '\n':
			if i > 0 && head[i-1] != '\n' {
				records++
			}
			if state = fieldStart; counts[best] > 0 || records == 3 {
				return delimiters[best]
			}
		default:
			state = bare
		}
	}
	return delimiters[best]
}

// fieldState is where a reader of CSV stands. Just after a closing quote it is
// as at a field's start: a second quote goes back in, which undoes doubling.
type fieldState int

const (
	fieldStart fieldState = iota
	bare
	quoted
)

// quotes follows the quoted fields of CSV.
type quotes struct {
	delimiter byte
	state     fieldState
	// opened is the line on which the last quoted field began.
	opened int64
	// closed is whether the last byte read was a closing quote.
	closed bool
}

// read takes a line or a part of one, and leaps from quote to quote.
func (q *quotes) read(text []byte, line int64) {
	for len(text) > 0 {
		between, rest, found := bytes.Cut(text, []byte{'"'})
		if len(between) > 0 && q.state != quoted {
			q.state, q.closed = bare, false
			if last := between[len(between)-1]; last == q.delimiter || last == '\n' {
				q.state = fieldStart
			}
		}
		switch {
		case !found:
		case q.state == quoted:
			q.state, q.closed = fieldStart, true
		case q.state == fieldStart:
			if q.state = quoted; !q.closed {
				q.opened = line
			}
		}
		text = rest
	}
}
