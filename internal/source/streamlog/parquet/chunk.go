// Package parquet writes the part of Parquet that a stream's log needs: flat optional columns, with one page to a chunk.
//
// A library would write whole files. The log keeps each batch as chunks from the start, so that one codec
// serves a journal and a sealed segment, a large batch becomes a row group with no second encoding, and a
// chunk is decoded straight into a vector. The log has its own index, so nothing here parses Thrift.
package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/edged/edged/internal/sql/vector"
)

const (
	// MaxChunk is the most bytes in a chunk before its compression.
	MaxChunk = 512 << 20
	// A chunk of less than worthCompressing is not compressed.
	worthCompressing = 96
	// maxScratch is the largest buffer that is kept for the next chunk.
	maxScratch = 8 << 20
)

// ErrMalformed says that bytes are not a chunk of the type and length that they should be.
var ErrMalformed = errors.New("a malformed chunk")

var order = binary.LittleEndian

// Only a wrong option is an error. Their tables take no memory until they are used.
var (
	compressor      = newCompressor()
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(2), zstd.WithDecoderMaxMemory(MaxChunk))
)

func newCompressor() *zstd.Encoder {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10),
		zstd.WithEncoderConcurrency(2), zstd.WithEncoderCRC(false))
	// Its first use makes a channel, which must belong to no test's bubble.
	w.EncodeAll([]byte{0}, nil)
	return w
}

// Decompress returns what zstd frames hold, up to MaxChunk.
func Decompress(frames []byte) ([]byte, error) { return decompressor.DecodeAll(frames, nil) }

var scratch = sync.Pool{New: func() any { return new([]byte) }}

func release(buffer *[]byte) {
	if cap(*buffer) <= maxScratch {
		scratch.Put(buffer)
	}
}

// Chunk is a column of one row group: the body of a data page, version 1.
type Chunk struct {
	Data []byte
	// Raw is the size of the data before zstd, or 0 if it is not compressed.
	Raw int
	Statistics
}

// Statistics lets a reader skip a row group. Only a column of 64-bit integers has Min and Max.
type Statistics struct{ Nulls, Min, Max int64 }

// Encoder makes chunks, in memory that it uses again. Fresh memory would cost a flood of events a tenth of its time.
type Encoder struct{ raw, chunks []byte }

var encoders = sync.Pool{New: func() any { return new(Encoder) }}

// NewEncoder returns one that must be released.
func NewEncoder() *Encoder { return encoders.Get().(*Encoder) }

// Release ends the life of its chunks, and of what Scratch has given.
func (e *Encoder) Release() {
	if max(cap(e.raw), cap(e.chunks)) <= maxScratch {
		e.chunks = e.chunks[:0]
		encoders.Put(e)
	}
}

// Scratch returns room for so many bytes, which is good until the next Encode.
func (e *Encoder) Scratch(size int) []byte {
	if size > cap(e.raw) {
		e.raw = make([]byte, 0, size+size/4)
	}
	return e.raw
}

// Encode returns a vector's chunk. Its type must be one that [Stored] returns.
func (e *Encoder) Encode(v *vector.Vector) Chunk {
	var c Chunk
	raw, nulls := appendLevels(e.Scratch(v.Size()), v)
	c.Nulls = int64(nulls)
	switch layoutOf(v.Type).physical {
	case int64Type:
		values := present(v.Ints, v.Nulls, nulls)
		if len(values) > 0 {
			c.Min, c.Max = slices.Min(values), slices.Max(values)
		}
		raw = appendDeltas(raw, values)
	case int32Type:
		for _, n := range present(v.Ints, v.Nulls, nulls) {
			raw = order.AppendUint32(raw, uint32(n))
		}
	case doubleType:
		for _, f := range present(v.Floats, v.Nulls, nulls) {
			raw = order.AppendUint64(raw, math.Float64bits(f))
		}
	case fixedType:
		bias := biasOf(v.Type)
		for _, n := range present(v.Wides, v.Nulls, nulls) {
			raw = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(raw, uint64(n.Hi^bias)), n.Lo)
		}
	case bytesType:
		raw = appendTexts(raw, present(v.Texts, v.Nulls, nulls))
	}
	if len(raw) > cap(e.chunks)-len(e.chunks) {
		// The earlier ones stay where they are.
		e.chunks = make([]byte, 0, cap(e.chunks)+len(raw)+len(raw)/4)
	}
	start := len(e.chunks)
	if len(raw) >= worthCompressing {
		e.chunks, c.Raw = compressor.EncodeAll(raw, e.chunks), len(raw)
	}
	if c.Raw == 0 || len(e.chunks)-start >= len(raw) {
		e.chunks, c.Raw = append(e.chunks[:start], raw...), 0
	}
	c.Data = slices.Clip(e.chunks[start:])
	return c
}

// biasOf returns what a vector has flipped in the high word of a type's values.
func biasOf(t vector.Type) int64 {
	if t.Name == "UUID" {
		return math.MinInt64
	}
	return 0
}

// present returns the values that are not NULL.
func present[T any](values []T, isNull []bool, nulls int) []T {
	if nulls == 0 {
		return values
	}
	kept := make([]T, 0, len(values)-nulls)
	for i, value := range values {
		if !isNull[i] {
			kept = append(kept, value)
		}
	}
	return kept
}

// appendLevels appends the definition levels, behind their size: one run if no value is NULL, and else a bit for each.
func appendLevels(out []byte, v *vector.Vector) (_ []byte, nulls int) {
	start, rows := len(out), v.Len()
	out = append(out, 0, 0, 0, 0)
	if slices.Contains(v.Nulls, true) {
		size := (rows + 7) / 8
		out = append(binary.AppendUvarint(out, uint64(size)<<1|1), make([]byte, size)...)
		bitmap := out[len(out)-size:]
		for i, null := range v.Nulls {
			if null {
				nulls++
			} else {
				bitmap[i/8] |= 1 << (i % 8)
			}
		}
	} else {
		out = append(binary.AppendUvarint(out, uint64(rows)<<1), 1)
	}
	order.PutUint32(out[start:], uint32(len(out)-start-4))
	return out, nulls
}

// appendTexts appends them as DELTA_LENGTH_BYTE_ARRAY.
func appendTexts(out []byte, texts []string) []byte {
	lengths := make([]int64, len(texts))
	for i, text := range texts {
		lengths[i] = int64(len(text))
	}
	out = appendDeltas(out, lengths)
	for _, text := range texts {
		out = append(out, text...)
	}
	return out
}
