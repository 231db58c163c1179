package streamlog

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/source/streamlog/parquet"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
)

// The columns of a sealed segment that a stream's readers do not see.
const (
	markColumn   = "_mark"
	groupColumn  = "_group"
	writerColumn = "_writer"
	// RetractsColumn has the offset of the event that each takes back, or -1.
	RetractsColumn = "_retracts"
)

// StampColumns lists the columns of a Parquet file that follow its schema's.
var StampColumns = []Column{
	{catalog.EventTime, vector.TimestampTZ}, {markColumn, vector.Bigint}, {catalog.EventArrival, vector.TimestampTZ},
	{groupColumn, vector.Bigint}, {writerColumn, vector.Bigint}, {RetractsColumn, vector.Bigint}, {catalog.EventOffset, vector.Bigint},
}

// place says where a chunk's data is. A row group ends with one for each of its chunks.
type place struct {
	At             int64
	Size, Raw, Sum uint32
}

var placeSize, blockSize = binary.Size(place{}), binary.Size(block{})

// contents is a sealed segment's index: the fields of contentsHeader, and then each block.
type contents struct {
	contentsHeader
	blocks []block
}

type contentsHeader struct {
	// FooterSum is that of the Parquet footer, to the file's end.
	FooterSum uint32
	// Time is the index of the column that holds the events' time, or -1.
	Time int32
}

// sealer writes a Parquet file of events.
type sealer struct {
	out    io.Writer
	size   int64
	footer *parquet.Footer
	blocks []block
}

// startSealing writes what comes before the row groups.
func startSealing(out io.Writer, columns []Column, header []byte) (*sealer, error) {
	var all []parquet.Column
	for _, c := range slices.Concat(columns, StampColumns) {
		all = append(all, parquet.Column{Name: c.Name, Type: parquet.Stored(c.Type)})
	}
	w := &sealer{out: out, footer: parquet.NewFooter(all)}
	return w, w.write(append([]byte(parquet.Magic), header...))
}

func (w *sealer) write(data []byte) error {
	w.size += int64(len(data))
	_, err := w.out.Write(data)
	return err
}

// addGroup writes a row group, from chunks as [encodeRows] returns them.
func (w *sealer) addGroup(first int64, after Head, s Summary, chunks []parquet.Chunk) error {
	b := block{Start: w.size, First: first, After: after, Summary: s}
	e := parquet.NewEncoder()
	defer e.Release()
	numbers := make([]int64, b.count())
	if !s.hasGroups() {
		zeros := encodeInts(e, numbers)
		chunks = append(chunks, zeros, zeros, encodeInts(e, slices.Repeat([]int64{-1}, len(numbers))))
	}
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	chunks = append(chunks, encodeInts(e, numbers))

	data, positions := w.footer.AddGroup(w.size, b.count(), chunks)
	places := make([]place, len(chunks))
	for i, c := range chunks {
		places[i] = place{positions[i], uint32(len(c.Data)), uint32(c.Raw), checksum.Castagnoli.Sum(c.Data)}
	}
	body, err := binary.Append(nil, order, places)
	if err != nil {
		return err
	}
	b.Places = b.Start + int64(len(data))
	data = append(data, metaFrame(placesMagic, body)...)
	b.End, b.Sum = b.Start+int64(len(data)), checksum.Castagnoli.Sum(data)
	w.blocks = append(w.blocks, b)
	return w.write(data)
}

// finish writes the contents, their position and the footer.
func (w *sealer) finish(timeColumn int) (contents, error) {
	footer := w.footer.Bytes()
	c := contents{contentsHeader{checksum.Castagnoli.Sum(footer), int32(timeColumn)}, w.blocks}
	body, err := binary.Append(nil, order, c.contentsHeader)
	if err == nil {
		body, err = binary.Append(body, order, c.blocks)
	}
	if err != nil {
		return c, err
	}
	return c, w.write(append(order.AppendUint64(metaFrame(contentsMagic, body), uint64(w.size)), footer...))
}

// readContents returns those of a sealed segment, and verifies all that follows its row groups.
func readContents(file io.ReaderAt, size int64) (contents, error) {
	c := contents{contentsHeader: contentsHeader{Time: -1}}
	var word [8]byte
	if err := readFull(file, word[:parquet.TrailerSize], max(size-parquet.TrailerSize, 0)); err != nil {
		return c, err
	}
	footer := size - parquet.TrailerSize - int64(order.Uint32(word[:]))
	position := footer - int64(len(word))
	if position < 0 {
		return c, errDamaged
	}
	if err := readFull(file, word[:], position); err != nil {
		return c, err
	}
	if order.Uint64(word[:]) > uint64(position) {
		return c, errDamaged
	}
	body, end, err := readMeta(file, int64(order.Uint64(word[:])), contentsMagic)
	if err != nil {
		return c, err
	}
	var header contentsHeader
	n, err := binary.Decode(body, order, &header)
	blocks := make([]block, (len(body)-n)/blockSize)
	if err == nil {
		_, err = binary.Decode(body[n:], order, blocks)
	}
	if err != nil || end != position || slices.ContainsFunc(blocks, func(b block) bool { return b.After.Next <= b.First || b.After.Next-b.First > maxEvents }) {
		return c, errDamaged
	}
	if err := verify(file, footer, size, header.FooterSum); err != nil {
		return c, err
	}
	return contents{header, blocks}, nil
}

func verify(file io.ReaderAt, start, end int64, sum uint32) error {
	err := checksum.Castagnoli.Verify(file, start, end-start, sum)
	if errors.Is(err, checksum.ErrMismatch) {
		return errDamaged
	}
	return err
}

// verifySealed checks all that DuckDB reads of a sealed segment for some of its row groups.
// It would take a damaged page for other events, or fewer, with no error.
func (s openSegment) verifySealed(blocks []block) error {
	magic := make([]byte, len(parquet.Magic))
	if err := readFull(s.file, magic, 0); err != nil {
		return err
	}
	if string(magic) != parquet.Magic {
		return errDamaged
	}
	if _, _, err := readMeta(s.file, int64(len(magic)), segmentMagic); err != nil {
		return err
	}
	for _, b := range blocks {
		if err := verify(s.file, b.Start, b.End, b.Sum); err != nil {
			return err
		}
	}
	_, err := readContents(s.file, s.size)
	return err
}

// addGroup decodes a row group. It reads and verifies only the chunks that it needs.
func (d *decoder) addGroup(file io.ReaderAt, b block) error {
	body, _, err := readMeta(file, b.Places, placesMagic)
	if err != nil {
		return err
	}
	var data []byte
	return d.add(b.First, b.count(), b.Summary, func(index int) (parquet.Chunk, error) {
		var p place
		_, err := binary.Decode(body[min(index*placeSize, len(body)):], order, &p)
		if err != nil || p.At < b.Start || p.At+int64(p.Size) > b.Places {
			return parquet.Chunk{}, errDamaged
		}
		data = slices.Grow(data[:0], int(p.Size))[:p.Size]
		return parquet.Chunk{Data: data, Raw: int(p.Raw)}, readSummed(file, data, p.At, p.Sum)
	})
}
