//go:build cgo

package direct

import (
	"encoding/binary"
	"slices"
	"sync"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/edged/edged/internal/sql/vector"
)

// cells returns the values of one of DuckDB's vectors, in place.
func cells[T any](v duckdb.Vector, count int) []T {
	return unsafe.Slice((*T)(duckdb.VectorGetData(v)), count)
}

// write fills a fresh vector of DuckDB's with at most chunkRows values.
func (l layout) write(to duckdb.Vector, v *vector.Vector) {
	writeNulls(to, v.Nulls)
	switch l.stored {
	case duckdb.TypeBoolean:
		writeAs(to, v.Ints, func(n int64) bool { return n != 0 })
	case duckdb.TypeTinyInt, duckdb.TypeUTinyInt:
		writeAs(to, v.Ints, func(n int64) int8 { return int8(n) })
	case duckdb.TypeSmallInt, duckdb.TypeUSmallInt:
		writeAs(to, v.Ints, func(n int64) int16 { return int16(n) })
	case duckdb.TypeInteger, duckdb.TypeUInteger:
		writeAs(to, v.Ints, func(n int64) int32 { return int32(n) })
	case duckdb.TypeBigInt:
		copy(cells[int64](to, len(v.Ints)), v.Ints)
	case duckdb.TypeFloat:
		writeAs(to, v.Floats, func(f float64) float32 { return float32(f) })
	case duckdb.TypeDouble:
		copy(cells[float64](to, len(v.Floats)), v.Floats)
	case duckdb.TypeUBigInt:
		writeAs(to, v.Wides, func(w vector.Int128) uint64 { return w.Lo })
	case duckdb.TypeHugeInt:
		writeAs(to, v.Wides, func(w vector.Int128) hugeint { return hugeint{w.Lo, w.Hi} })
	case duckdb.TypeUHugeInt:
		writeAs(to, v.Wides, func(w vector.Int128) hugeint { return hugeint{w.Lo, w.Hi ^ topBit} })
	case duckdb.TypeInterval:
		writeAs(to, v.Wides, func(w vector.Int128) interval { return interval{int32(w.Hi >> 32), int32(w.Hi), int64(w.Lo)} })
	default:
		writeTexts(to, v.Texts)
	}
}

func writeAs[From, To any](to duckdb.Vector, values []From, convert func(From) To) {
	out := cells[To](to, len(values))
	for i, value := range values {
		out[i] = convert(value)
	}
}

func writeNulls(to duckdb.Vector, nulls []bool) {
	if !slices.Contains(nulls, true) {
		return
	}
	duckdb.VectorEnsureValidityWritable(to)
	valid := unsafe.Slice((*uint64)(duckdb.VectorGetValidity(to)), (len(nulls)+63)/64)
	for i, null := range nulls {
		if null {
			valid[i/64] &^= 1 << (i % 64)
		}
	}
}

var textBuffers = sync.Pool{New: func() any { return new([]byte) }}

// writeTexts gives DuckDB all the long ones as a single text, since each call costs as much as
// copying a kilobyte, and then points at the parts of its copy.
func writeTexts(to duckdb.Vector, texts []string) {
	buffer := textBuffers.Get().(*[]byte)
	defer textBuffers.Put(buffer)
	long := (*buffer)[:0]
	for _, s := range texts {
		if len(s) > inlineBytes {
			long = append(long, s...)
		}
	}
	*buffer = long
	if len(long) > 0 {
		duckdb.UnsafeVectorAssignStringElementLen(to, 0, long)
	}
	out := cells[text](to, len(texts))
	address := binary.NativeEndian.Uint64(out[0].bytes[prefixBytes:])
	for i, s := range texts {
		out[i] = text{length: uint32(len(s))}
		copy(out[i].bytes[:], s)
		if len(s) > inlineBytes {
			binary.NativeEndian.PutUint64(out[i].bytes[prefixBytes:], address)
			address += uint64(len(s))
		}
	}
}
