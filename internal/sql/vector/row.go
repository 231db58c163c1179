package vector

import (
	"encoding/binary"
	"math"
)

// A row is encoded as each of its values in turn: a byte that is 0 for NULL, and for any other
// its 8 or 16 bytes, or a text's length and bytes. Operators keep rows so, and this form is stored.

var order = binary.LittleEndian

// AppendRow encodes a row, so that [Batch.AddRow] gives it back exactly.
func (b Batch) AppendRow(buf []byte, row int) []byte {
	for i := range b.Columns {
		buf = b.Columns[i].appendValue(buf, row)
	}
	return buf
}

// AppendKey is AppendRow, but gives the same bytes for values that DuckDB groups together: 0 and -0, and all NaNs.
func (b Batch) AppendKey(buf []byte, row int) []byte {
	for i := range b.Columns {
		v := &b.Columns[i]
		if v.Type.Form == Float && !v.IsNull(row) {
			buf = order.AppendUint64(append(buf, 1), math.Float64bits(canonical(v.Floats[row])))
		} else {
			buf = v.appendValue(buf, row)
		}
	}
	return buf
}

func canonical(f float64) float64 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f):
		return math.NaN()
	}
	return f
}

func (v *Vector) appendValue(buf []byte, i int) []byte {
	if v.IsNull(i) {
		return append(buf, 0)
	}
	buf = append(buf, 1)
	switch v.Type.Form {
	case Int:
		return order.AppendUint64(buf, uint64(v.Ints[i]))
	case Float:
		return order.AppendUint64(buf, math.Float64bits(v.Floats[i]))
	case Wide:
		return order.AppendUint64(order.AppendUint64(buf, v.Wides[i].Lo), uint64(v.Wides[i].Hi))
	}
	return append(binary.AppendUvarint(buf, uint64(len(v.Texts[i]))), v.Texts[i]...)
}

// AddRow adds an encoded row, whose texts it shares. It reports false if the bytes are no row of its types, and the batch is then of no more use.
func (b *Batch) AddRow(row string) bool {
	rest, ok := AddValues(b.Columns, row)
	b.Rows++
	return ok && rest == ""
}

// AddValues adds to each vector its value from the start of an encoded row, and returns the rest of that.
func AddValues(columns []Vector, row string) (rest string, ok bool) {
	for i := range columns {
		if row, ok = columns[i].addEncoded(row); !ok {
			return "", false
		}
	}
	return row, true
}

func (v *Vector) addEncoded(row string) (rest string, ok bool) {
	switch {
	case row == "":
		return "", false
	case row[0] == 0:
		v.Append(Value{Null: true})
		return row[1:], true
	}
	row = row[1:]
	v.markNull(false)
	switch form := v.Type.Form; {
	case form == Int && len(row) >= 8:
		v.Ints = append(v.Ints, int64(word(row)))
		return row[8:], true
	case form == Float && len(row) >= 8:
		v.Floats = append(v.Floats, math.Float64frombits(word(row)))
		return row[8:], true
	case form == Wide && len(row) >= 16:
		v.Wides = append(v.Wides, Int128{int64(word(row[8:])), word(row)})
		return row[16:], true
	case form == Text:
		size, n := binary.Uvarint([]byte(row[:min(len(row), binary.MaxVarintLen64)]))
		if n <= 0 || size > uint64(len(row)-n) {
			return "", false
		}
		v.Texts = append(v.Texts, row[n:n+int(size)])
		return row[n+int(size):], true
	}
	return "", false
}

func word(s string) uint64 { return order.Uint64([]byte(s[:8])) }
