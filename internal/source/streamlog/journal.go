package streamlog

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/edged/edged/internal/base/checksum"
	"github.com/edged/edged/internal/source/streamlog/parquet"
)

// batchHeader describes the payload that follows it in a journal.
type batchHeader struct {
	Count int32
	// Size and Sum are of the payload, whose first TagSize bytes are its taggings.
	Size, Sum, TagSize uint32
	After              Head
	Summary
}

var batchHeaderSize = binary.Size(batchHeader{})

func (h batchHeader) first() int64 { return h.After.Next - int64(h.Count) }

// isGroup reports whether a batch is large enough to be a row group as it is. Only then are its chunks' statistics stored.
func (h batchHeader) isGroup() bool { return h.Count >= minGroup }

// storedBatch is a batch in its journal: its header is at start, and its payload ends at end.
type storedBatch struct {
	batchHeader
	tags       []Tagging
	start, end int64
	// events is the payload after the taggings.
	events []byte
}

// encode fills in the sizes and the sum, and returns the whole batch.
func (h *batchHeader) encode(e *parquet.Encoder, tags []Tagging, chunks []parquet.Chunk) ([]byte, error) {
	front := metaFront + batchHeaderSize + checksum.Size
	size := front
	for _, c := range chunks {
		size += len(c.Data) + 5*binary.MaxVarintLen64
	}
	data := e.Scratch(size)[:front]
	for _, t := range tags {
		data = appendTagging(data, t)
	}
	h.TagSize = uint32(len(data) - front)
	for _, c := range chunks {
		data = appendNumbers(appendBytes(data, c.Data), int64(c.Raw))
		if h.isGroup() {
			data = appendNumbers(data, c.Nulls, c.Min, c.Max)
		}
	}
	h.Size, h.Sum = uint32(len(data)-front), checksum.Castagnoli.Sum(data[front:])
	body, err := binary.Append(nil, order, h)
	copy(data, metaFrame(batchMagic, body))
	return data, err
}

func appendTagging(out []byte, t Tagging) []byte {
	out = appendBytes(out, []byte(t.Writer))
	if t.Forget {
		return appendNumbers(out, 0)
	}
	return appendBytes(appendNumbers(out, 1, t.Tag.At, t.Tag.Rows), t.Tag.Data)
}

func readTaggings(data []byte) (tags []Tagging, err error) {
	c := cursor{rest: data}
	for len(c.rest) > 0 {
		t := Tagging{Writer: string(c.bytes()), Forget: c.number() == 0}
		if !t.Forget {
			t.Tag = Tag{c.number(), c.number(), c.bytes()}
		}
		tags = append(tags, t)
	}
	if c.bad {
		return nil, errDamaged
	}
	return tags, nil
}

// chunks returns those of a batch of events with so many columns, and then those of its stamps. They share its bytes.
func (b storedBatch) chunks(columns int) ([]parquet.Chunk, error) {
	chunks, c := make([]parquet.Chunk, columns+b.stampCount()), cursor{rest: b.events}
	for i := range chunks {
		chunks[i] = parquet.Chunk{Data: c.bytes(), Raw: int(c.number())}
		if b.isGroup() {
			chunks[i].Statistics = parquet.Statistics{Nulls: c.number(), Min: c.number(), Max: c.number()}
		}
	}
	if c.bad || len(c.rest) > 0 {
		return nil, errDamaged
	}
	return chunks, nil
}

// readBatchHeader reads that of the batch at a position.
func readBatchHeader(r io.ReaderAt, version uint32, at int64) (b storedBatch, err error) {
	body, end, err := readMeta(r, at, batchMagic)
	if err != nil {
		return b, err
	}
	if version < formatVersion {
		b.batchHeader, b.tags, err = decodeHeaderV1(body)
	} else {
		_, err = binary.Decode(body, order, &b.batchHeader)
	}
	if err != nil || b.Count < 0 || b.Count > maxEvents || b.TagSize > b.Size {
		return b, errDamaged
	}
	b.start, b.end = at, end+int64(b.Size)
	return b, nil
}

// readBatches reads the bytes from at to end, whose first event has the offset next. It gives each batch
// to sound, up to one that is damaged or is not the next. A batch's bytes are good only during that call.
func readBatches(file io.ReaderAt, version uint32, at, end, next int64, sound func(storedBatch) error) error {
	r := &readAhead{file: file, data: make([]byte, 0, min(end-at, 64<<10))}
	var payload []byte
	for at < end {
		b, err := readBatchHeader(r, version, at)
		if err != nil {
			return err
		}
		if b.first() != next || b.end > end {
			return errDamaged
		}
		payload = slices.Grow(payload[:0], int(b.Size))[:b.Size]
		if err := readSummed(r, payload, b.end-int64(b.Size), b.Sum); err != nil {
			return err
		}
		b.events = payload[b.TagSize:]
		if b.TagSize > 0 {
			b.tags, err = readTaggings(payload[:b.TagSize])
		}
		if err == nil {
			err = sound(b)
		}
		if err != nil {
			return err
		}
		at, next = b.end, b.After.Next
	}
	return nil
}

// readAhead spares two system calls for each of a slow stream's many small batches.
type readAhead struct {
	file io.ReaderAt
	at   int64
	data []byte
}

func (r *readAhead) ReadAt(p []byte, at int64) (int, error) {
	if len(p) > cap(r.data) {
		return r.file.ReadAt(p, at)
	}
	if at < r.at || at+int64(len(p)) > r.at+int64(len(r.data)) {
		n, err := r.file.ReadAt(r.data[:cap(r.data)], at)
		r.at, r.data = at, r.data[:n]
		if n < len(p) {
			return copy(p, r.data), err
		}
	}
	return copy(p, r.data[at-r.at:]), nil
}

// hasBatch reports whether a sound header of events from an offset on lies anywhere in data.
// A header of earlier events does not count, since a power cut can expose the blocks of a removed segment.
func hasBatch(data []byte, version uint32, from int64) bool {
	magic := order.AppendUint32(nil, batchMagic)
	for i := bytes.Index(data, magic); i >= 0; i = bytes.Index(data, magic) {
		if b, err := readBatchHeader(bytes.NewReader(data), version, int64(i)); err == nil && b.first() >= from {
			return true
		}
		data = data[i+1:]
	}
	return false
}
