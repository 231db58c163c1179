//go:build cgo

package direct

import (
	"slices"
	"strings"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/edged/edged/internal/sql/vector"
)

// nullsOf says which values of a flat vector are NULL, or is nil if none is.
func nullsOf(v duckdb.Vector, count int) (nulls []bool) {
	mask := duckdb.VectorGetValidity(v)
	if mask == nil {
		return nil
	}
	valid := unsafe.Slice((*uint64)(mask), (count+63)/64)
	for i := range count {
		if valid[i/64]&(1<<(i%64)) == 0 {
			nulls = setNull(nulls, i, count)
		}
	}
	return nulls
}

func setNull(nulls []bool, row, count int) []bool {
	if nulls == nil {
		nulls = make([]bool, count)
	}
	nulls[row] = true
	return nulls
}

// read appends the values of a flat vector of DuckDB's. What that holds in the place of a NULL is garbage.
func (l layout) read(v *vector.Vector, from duckdb.Vector, count int, nulls []bool) {
	start := v.Len()
	switch l.stored {
	case duckdb.TypeTinyInt:
		v.Ints = readAs(v.Ints, cells[int8](from, count), func(n int8) int64 { return int64(n) })
	case duckdb.TypeBoolean, duckdb.TypeUTinyInt:
		v.Ints = readAs(v.Ints, cells[uint8](from, count), func(n uint8) int64 { return int64(n) })
	case duckdb.TypeSmallInt:
		v.Ints = readAs(v.Ints, cells[int16](from, count), func(n int16) int64 { return int64(n) })
	case duckdb.TypeUSmallInt:
		v.Ints = readAs(v.Ints, cells[uint16](from, count), func(n uint16) int64 { return int64(n) })
	case duckdb.TypeInteger:
		v.Ints = readAs(v.Ints, cells[int32](from, count), func(n int32) int64 { return int64(n) })
	case duckdb.TypeUInteger:
		v.Ints = readAs(v.Ints, cells[uint32](from, count), func(n uint32) int64 { return int64(n) })
	case duckdb.TypeBigInt:
		v.Ints = append(v.Ints, cells[int64](from, count)...)
	case duckdb.TypeFloat:
		v.Floats = readAs(v.Floats, cells[float32](from, count), func(f float32) float64 { return float64(f) })
	case duckdb.TypeDouble:
		v.Floats = append(v.Floats, cells[float64](from, count)...)
	case duckdb.TypeUBigInt:
		v.Wides = readAs(v.Wides, cells[uint64](from, count), func(n uint64) vector.Int128 { return vector.Int128{Lo: n} })
	case duckdb.TypeHugeInt:
		v.Wides = readAs(v.Wides, cells[hugeint](from, count), func(h hugeint) vector.Int128 { return vector.Int128{Hi: h.hi, Lo: h.lo} })
	case duckdb.TypeUHugeInt:
		v.Wides = readAs(v.Wides, cells[hugeint](from, count), func(h hugeint) vector.Int128 { return vector.Int128{Hi: h.hi ^ topBit, Lo: h.lo} })
	case duckdb.TypeInterval:
		v.Wides = readAs(v.Wides, cells[interval](from, count), func(i interval) vector.Int128 {
			return vector.Int128{Hi: int64(i.months)<<32 | int64(uint32(i.days)), Lo: uint64(i.micros)}
		})
	default:
		v.Texts = readTexts(v.Texts, cells[text](from, count), nulls)
	}
	noteNulls(v, start, nulls)
}

func readAs[From, To any](values []To, from []From, convert func(From) To) []To {
	values = slices.Grow(values, len(from))
	for _, value := range from {
		values = append(values, convert(value))
	}
	return values
}

// noteNulls records which of the values from start on are NULL, and zeroes them.
func noteNulls(v *vector.Vector, start int, nulls []bool) {
	if nulls == nil && v.Nulls == nil {
		return
	}
	v.Nulls = append(v.Nulls, make([]bool, v.Len()-len(v.Nulls))...)
	for i, null := range nulls {
		if !null {
			continue
		}
		v.Nulls[start+i] = true
		switch v.Type.Form {
		case vector.Int:
			v.Ints[start+i] = 0
		case vector.Float:
			v.Floats[start+i] = 0
		case vector.Wide:
			v.Wides[start+i] = vector.Int128{}
		case vector.Text:
		}
	}
}

// readTexts makes the texts parts of one string.
func readTexts(texts []string, from []text, nulls []bool) []string {
	size := 0
	for i := range from {
		if nulls == nil || !nulls[i] {
			size += int(from[i].length)
		}
	}
	var all strings.Builder
	all.Grow(size)
	texts = slices.Grow(texts, len(from))
	for i := range from {
		start := all.Len()
		if nulls == nil || !nulls[i] {
			all.Write(from[i].view())
		}
		texts = append(texts, all.String()[start:])
	}
	return texts
}

func (t *text) view() []byte {
	if t.length <= inlineBytes {
		return t.bytes[:t.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&t.bytes[prefixBytes])), t.length)
}
