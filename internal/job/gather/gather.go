// Package gather joins the outputs of a job's units into one CSV table, with one header.
//
// A program may copy its input's header, write its own, or write none, and a record
// that is wrongly taken for one is lost. So a record is dropped only if it repeats the
// header above it, and counts as a header only on evidence. An unclear case gets a warning.
package gather

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/csvscan"
)

const (
	// headSize is how much of an output tells its delimiter, and whether it is text.
	headSize = 4 << 10
	// An output's first sampleRecords are looked at, as far as they lie within sampleSize.
	sampleRecords = 100
	sampleSize    = 1 << 20
)

// columnName matches the usual names, and no number, date, JSON or markup.
var columnName = regexp.MustCompile(`^[\pL_\x{FFFD}][\pL\pM\pN_\x{FFFD} .%#/()\[\]°-]*$`)

// Output is what [Join] needs to know of one.
type Output struct {
	name string
	size int64
	// Its first record lies from start, which is past any byte-order mark, to end.
	start, end int64
	first      [sha256.Size]byte
	// unended says that its last line has no end, and crlf how its first one ends.
	binary, unended, crlf bool

	// copied says that the first record is the input's header, and shared that it has one of its names.
	copied, shared bool
	// names says that all its fields look like names, heads that the next record has as many,
	// and recurs that a later record is the same.
	names, heads, recurs bool
}

// Examine reads the start and the end of an output. The header is that of its unit's input, or nil.
func Examine(name string, r io.ReaderAt, size int64, header []byte) (Output, error) {
	o := Output{name: name, size: size}
	if size == 0 {
		return o, nil
	}
	head, last := make([]byte, min(size, headSize)), make([]byte, 1)
	if _, err := io.ReadFull(io.NewSectionReader(r, 0, size), head); err != nil {
		return o, err
	}
	if _, err := io.ReadFull(io.NewSectionReader(r, size-1, 1), last); err != nil {
		return o, err
	}
	o.start = int64(charset.BOMSize(head))
	line, _, _ := bytes.Cut(head, []byte("\n"))
	o.unended, o.crlf = last[0] != '\n', bytes.HasSuffix(line, []byte("\r"))
	o.binary = slices.ContainsFunc(head, func(b byte) bool { return b < ' ' && b != '\t' && b != '\r' && b != '\n' })
	err := o.sample(records(io.NewSectionReader(r, o.start, min(size-o.start, sampleSize)), head), columns(header))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return o, err
}

// sample weighs the first record against the input's columns, and the records after it.
func (o *Output) sample(in *csv.Reader, columns []string) error {
	first, err := in.Read()
	if err != nil || in.InputOffset() == sampleSize {
		return err
	}
	o.end, o.first = o.start+in.InputOffset(), sha256.Sum256(fmt.Appendf(nil, "%q", first))
	o.copied, o.names = slices.Equal(first, columns), true
	for i, field := range first {
		isName := columnName.MatchString(field)
		o.shared = o.shared || isName && slices.Contains(columns, field)
		// A column of row numbers often has no name.
		o.names = o.names && (isName || i == 0 && field == "")
	}
	for i := range sampleRecords {
		next, err := in.Read()
		if err != nil {
			return err
		}
		o.heads = o.heads || i == 0 && len(next) == len(first)
		o.recurs = o.recurs || slices.Equal(next, first)
	}
	return nil
}

// records reads CSV whose delimiter is the commonest in the first line of head.
func records(r io.Reader, head []byte) *csv.Reader {
	line, _, _ := bytes.Cut(bytes.TrimLeft(head, "\r\n"), []byte("\n"))
	in := csv.NewReader(r)
	in.LazyQuotes, in.FieldsPerRecord = true, -1
	in.Comma = slices.MaxFunc([]rune(csvscan.Delimiters), func(a, b rune) int {
		return bytes.Count(line, []byte{byte(a)}) - bytes.Count(line, []byte{byte(b)})
	})
	return in
}

func columns(header []byte) []string {
	header = charset.TrimBOM(header)
	names, _ := records(bytes.NewReader(header), header).Read() // with no header there are none
	return names
}

// Piece is a part of the gathered file: Before, and then the bytes of an output from Start to End.
type Piece struct {
	Name       string
	Before     string
	Start, End int64
}

// Size returns the piece's bytes.
func (p Piece) Size() int64 { return int64(len(p.Before)) + p.End - p.Start }

// Join returns the pieces of the table, and a warning or "". If header is not nil, it
// says whether every output starts with one. Outputs that are not text stay as they are.
func Join(outputs []Output, header *bool) (pieces []Piece, warning string) {
	if header == nil && slices.ContainsFunc(outputs, func(o Output) bool { return o.binary }) {
		for _, o := range outputs {
			pieces = append(pieces, Piece{Name: o.name, End: o.size})
		}
		return pieces, ""
	}
	outputs = slices.DeleteFunc(slices.Clone(outputs), func(o Output) bool { return o.size == o.start })
	isHeader, warning := headerTest(outputs, header)
	var above *Output
	var before string
	for i, o := range outputs {
		p := Piece{Name: o.name, Before: before, Start: o.start, End: o.size}
		if i == 0 {
			p.Start = 0
		}
		switch {
		case o.end == 0 || !isHeader(o):
		case above == nil:
			above = &outputs[i]
		case o.first == above.first:
			p.Start = o.end
		default:
			warning = fmt.Sprintf("the header of %s differs from that of %s, so the gathered file has both. Give the inputs the same columns, or gather them apart", o.name, above.name)
			above = &outputs[i]
		}
		if p.Start == p.End {
			continue
		}
		pieces, before = append(pieces, p), o.missingEnd()
	}
	return pieces, warning
}

// missingEnd returns what keeps the output's last record apart from the next one's first.
func (o Output) missingEnd() string {
	switch {
	case !o.unended:
		return ""
	case o.crlf:
		return "\r\n"
	}
	return "\n"
}

// headerTest returns the test of whether an output's first record is a header, and a warning if that is unclear.
func headerTest(outputs []Output, header *bool) (isHeader func(Output) bool, warning string) {
	if header != nil {
		return func(Output) bool { return *header }, ""
	}
	filled := slices.DeleteFunc(slices.Clone(outputs), func(o Output) bool { return o.end == 0 })
	some := func(is func(Output) bool) bool { return slices.ContainsFunc(filled, is) }
	alike := len(filled) > 1 && !some(func(o Output) bool { return o.first != filled[0].first })
	// A program's own header starts every output, looks like names, and is not repeated as data.
	ownHeader := alike && !some(func(o Output) bool { return o.recurs }) && some(func(o Output) bool { return o.names && o.heads })
	counts := map[[sha256.Size]byte]int{}
	for _, o := range filled {
		counts[o.first]++
	}
	// A name of the input's in a first record could be a value, unless other outputs start alike.
	isHeader = func(o Output) bool { return o.copied || ownHeader || o.shared && !o.recurs && counts[o.first] > 1 }
	if alike && !isHeader(filled[0]) {
		warning = "every output starts with the same record, which may or may not be a header, so all are gathered. Set header = true or false under [gather]"
	}
	return isHeader, warning
}
