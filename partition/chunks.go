package partition

import (
	"errors"
	"fmt"
	"io"
	"iter"
)

// Cut says where chunks end: at whichever bound comes first. Zero is no bound.
type Cut struct {
	// CSV takes the file's first record for a header, and lets a quoted field
	// hold line breaks. Without it, a record is a line.
	CSV bool `json:"csv,omitzero"`
	// Size bounds the bytes of a chunk's body. A longer record is a chunk alone.
	Size    int64 `json:"size,omitzero"`
	Records int   `json:"records,omitzero"`
}

// Chunks cuts the first file.Size bytes of r into units of whole records. Their
// bodies follow each other with no gap, and a file with no record gives none.
// They are named like "big.csv.000001", with more digits if the file is long
// enough to need them. Memory use is constant, and an error ends the sequence.
//
// A record ends at LF or CRLF. In CSV, a quote opens a field only at its start.
// The delimiter is the commonest of comma, semicolon, tab and bar in the header,
// and an empty line is no record.
func Chunks(file File, r io.Reader, cut Cut) iter.Seq2[Unit, error] {
	return func(yield func(Unit, error) bool) {
		if cut.Size < 0 || cut.Records < 0 {
			yield(Unit{}, errors.New("a chunk's size and records cannot be negative"))
			return
		}
		c := chunker{file: file, cut: cut, digits: cut.digits(file.Size), yield: yield}
		if err := c.run(r); err != nil {
			yield(Unit{}, fmt.Errorf("%s, %w", file.Name, err))
		}
	}
}

// digits returns how many the chunks' numbers need at worst, and at least six.
func (c Cut) digits(size int64) int {
	most := int64(1)
	if c.Size > 0 {
		most += 2 * (size/c.Size + 1) // any two neighbours hold more than Size
	}
	if c.Records > 0 {
		most += size / int64(c.Records)
	}
	return max(6, len(fmt.Sprint(min(most, size))))
}

// chunker groups records into units.
type chunker struct {
	file   File
	cut    Cut
	digits int
	yield  func(Unit, error) bool

	header, body    Span
	records, chunks int
	// stopped says that the caller wants no more units.
	stopped bool
}

func (c *chunker) run(r io.Reader) error {
	records, err := newRecordReader(r, c.file.Size, c.cut.CSV)
	if err != nil {
		return err
	}
	for !c.stopped {
		end, empty, err := records.next()
		if errors.Is(err, errNoMoreRecords) {
			break
		}
		if err != nil {
			return err
		}
		c.add(end, empty)
	}
	if !c.stopped && c.records > 0 {
		c.emit()
	}
	return nil
}

// add takes the record that ends at an offset.
func (c *chunker) add(end int64, empty bool) {
	if c.cut.CSV && c.header.Length == 0 {
		if !empty {
			c.header.Length, c.body.Offset = end, end
		}
		return
	}
	if !empty {
		full := c.cut.Records > 0 && c.records >= c.cut.Records || c.cut.Size > 0 && end-c.body.Offset > c.cut.Size
		if full && c.records > 0 {
			c.emit()
		}
		c.records++
	}
	c.body.Length = end - c.body.Offset
}

func (c *chunker) emit() {
	c.chunks++
	name := fmt.Sprintf("%s.%0*d", c.file.Name, c.digits, c.chunks)
	c.stopped = !c.yield(Unit{Name: name, File: c.file.Name, Header: c.header, Body: c.body}, nil)
	c.body, c.records = Span{Offset: c.body.Offset + c.body.Length}, 0
}
