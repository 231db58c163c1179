package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// Decode appends a chunk of so many rows to a vector of its type. After an error the vector is of no more use.
func Decode(v *vector.Vector, c Chunk, rows int) error {
	data := c.Data
	if c.Raw > 0 {
		buffer := scratch.Get().(*[]byte)
		defer release(buffer)
		var err error
		data, err = decompressor.DecodeAll(c.Data, (*buffer)[:0])
		if err != nil || len(data) != c.Raw {
			return ErrMalformed
		}
		*buffer = data
	}
	isNull, count, data, ok := readLevels(data, rows)
	if !ok {
		return ErrMalformed
	}
	before := v.Len()
	v.Grow(rows)
	if !readValues(v, data, count) {
		return ErrMalformed
	}
	switch {
	case isNull != nil:
		v.Ints, v.Floats = spread(v.Ints, v.Type.Form == vector.Int, before, isNull), spread(v.Floats, v.Type.Form == vector.Float, before, isNull)
		v.Wides, v.Texts = spread(v.Wides, v.Type.Form == vector.Wide, before, isNull), spread(v.Texts, v.Type.Form == vector.Text, before, isNull)
		v.Nulls = append(append(v.Nulls, make([]bool, before-len(v.Nulls))...), isNull...)
	case v.Nulls != nil:
		v.Nulls = append(v.Nulls, make([]bool, rows)...)
	}
	return nil
}

// readLevels returns which rows are NULL, or nil if none is, and how many are not.
func readLevels(data []byte, rows int) (isNull []bool, count int, rest []byte, ok bool) {
	if len(data) < 4 || uint64(order.Uint32(data)) > uint64(len(data)-4) {
		return nil, 0, nil, false
	}
	end := 4 + int(order.Uint32(data))
	header, n := binary.Uvarint(data[4:end])
	if n <= 0 {
		return nil, 0, nil, false
	}
	levels := data[4+n : end]
	if header&1 == 0 {
		return nil, rows, data[end:], header>>1 == uint64(rows) && len(levels) == 1 && levels[0] == 1
	}
	if len(levels) != (rows+7)/8 {
		return nil, 0, nil, false
	}
	isNull = make([]bool, rows)
	for i := range isNull {
		bit := int(levels[i/8] >> (i % 8) & 1)
		isNull[i] = bit == 0
		count += bit
	}
	return isNull, count, data[end:], true
}

// readValues appends so many values that are not NULL, and reports whether those are all of the data.
func readValues(v *vector.Vector, data []byte, count int) (ok bool) {
	switch layoutOf(v.Type).physical {
	case int64Type:
		v.Ints, data, ok = readDeltas(v.Ints, data, count)
		return ok && len(data) == 0
	case int32Type:
		for i := 0; i+4 <= len(data); i += 4 {
			v.Ints = append(v.Ints, int64(int32(order.Uint32(data[i:]))))
		}
		return len(data) == 4*count
	case doubleType:
		for i := 0; i+8 <= len(data); i += 8 {
			v.Floats = append(v.Floats, math.Float64frombits(order.Uint64(data[i:])))
		}
		return len(data) == 8*count
	case fixedType:
		bias := biasOf(v.Type)
		for i := 0; i+16 <= len(data); i += 16 {
			v.Wides = append(v.Wides, vector.Int128{Hi: int64(binary.BigEndian.Uint64(data[i:])) ^ bias, Lo: binary.BigEndian.Uint64(data[i+8:])})
		}
		return len(data) == 16*count
	}
	lengths, data, ok := readDeltas(nil, data, count)
	all := string(data)
	for _, length := range lengths {
		if length < 0 || length > int64(len(all)) {
			return false
		}
		v.Texts, all = append(v.Texts, all[:length]), all[length:]
	}
	return ok && all == ""
}

// spread moves the values after the first few to their rows, and leaves a zero for each NULL.
func spread[T any](values []T, used bool, before int, isNull []bool) []T {
	if !used {
		return nil
	}
	from := len(values)
	values = slices.Grow(values, before+len(isNull)-from)[:before+len(isNull)]
	for i, null := range slices.Backward(isNull) {
		var value T
		if !null {
			from--
			value = values[from]
		}
		values[before+i] = value
	}
	return values
}
