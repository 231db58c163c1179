package operator

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// The ordered encoding of values compares as bytes in the way that they do, and none is the start
// of another. It tells -0 from 0, which it puts first, but not one NaN from another. It is stored.

const (
	signBit = 1 << 63
	// A value starts with one of these.
	tagNullFirst, tagValue, tagNullLast = 0, 1, 2
	// A text has escapedZero for each zero byte, and then textEnd.
	escapedZero, textEnd = "\x00\xff", "\x00\x01"
)

// orderedWord returns the encoding of a value of the form Int or Float.
func orderedWord(v *vector.Vector, row int) uint64 {
	if v.Type.Form == vector.Int {
		return uint64(v.Ints[row]) ^ signBit
	}
	f := v.Floats[row]
	if math.IsNaN(f) {
		f = math.NaN()
	}
	b := math.Float64bits(f)
	return b ^ (uint64(int64(b)>>63) | signBit)
}

// addOrderedWord undoes orderedWord.
func addOrderedWord(v *vector.Vector, word uint64) {
	if v.Type.Form == vector.Int {
		addInt(v, int64(word^signBit))
	} else {
		addFloat(v, math.Float64frombits(word^(uint64(int64(^word)>>63)|signBit)))
	}
}

func isWord(t vector.Type) bool { return t.Form == vector.Int || t.Form == vector.Float }

// appendOrdered encodes a value, with NULL last.
func appendOrdered(buf []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(buf, tagNullLast)
	}
	buf = append(buf, tagValue)
	switch v.Type.Form {
	case vector.Wide:
		n := v.Wides[row]
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, uint64(n.Hi)^signBit), n.Lo)
	case vector.Text:
		return append(append(buf, strings.ReplaceAll(v.Texts[row], "\x00", escapedZero)...), textEnd...)
	}
	return binary.BigEndian.AppendUint64(buf, orderedWord(v, row))
}

// appendSortKey encodes a value for a term of ORDER BY. That is never decoded.
func appendSortKey(buf []byte, v *vector.Vector, row int, key plan.SortKey) []byte {
	if key.NullsFirst && v.IsNull(row) {
		return append(buf, tagNullFirst)
	}
	start := len(buf) + 1
	buf = appendOrdered(buf, v, row)
	if key.Descending {
		for i := start; i < len(buf); i++ {
			buf[i] = ^buf[i]
		}
	}
	return buf
}

// addOrdered undoes appendOrdered. It adds a value even if the bytes are flawed.
func addOrdered(v *vector.Vector, r *reader) {
	switch {
	case r.take(1) != string(rune(tagValue)):
		v.Append(vector.Value{Null: true})
	case v.Type.Form == vector.Wide:
		hi := headOf(r.take(8))
		v.Append(vector.Value{Wide: vector.Int128{Hi: int64(hi ^ signBit), Lo: headOf(r.take(8))}})
	case v.Type.Form == vector.Text:
		text, rest, ended := strings.Cut(r.rest, textEnd)
		r.rest = rest
		r.require(ended)
		v.Append(vector.Value{Text: strings.ReplaceAll(text, escapedZero, "\x00")})
	default:
		addOrderedWord(v, headOf(r.take(8)))
	}
}

// headOf returns the first eight bytes as a number, with zeros for any that are missing.
func headOf(key string) uint64 {
	var b [8]byte
	copy(b[:], key)
	return binary.BigEndian.Uint64(b[:])
}
