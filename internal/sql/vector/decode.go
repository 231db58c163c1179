package vector

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"unicode/utf8"
)

// ErrMalformed says that some bytes are no encoded changes of the expected types.
var ErrMalformed = errors.New("the encoded rows are malformed")

// microsPerDay is the greatest TIME.
const microsPerDay = 24 * 3600 * 1e6

// DecodeChanges is the reverse of [Changes.Encode], for bytes that are not trusted. It keeps
// none of them, and allocates at most a few hundred bytes for each.
func DecodeChanges(types []Type, data []byte) (Changes, error) {
	d := decoder{rest: data}
	c := NewChanges(types)
	c.Rows = d.count(int(min(valuesPerByte*int64(len(data)), math.MaxInt32)))
	least := leastSize(c.Rows, len(types))
	if least > int64(len(data)) {
		return Changes{}, ErrMalformed
	}
	if c.Rows > 0 {
		c.At = d.numbers(c.Rows)
		c.Diff = d.numbers(c.Rows)
		for i := range c.Columns {
			d.column(&c.Columns[i], c.Rows)
		}
	}
	padded := least == int64(len(data)) && !slices.ContainsFunc(d.rest, func(b byte) bool { return b != 0 })
	if d.failed || len(d.rest) > 0 && !padded {
		return Changes{}, ErrMalformed
	}
	return c, nil
}

// decoder reads on after a failure, and gives zeros, so that it is checked once.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) require(ok bool) bool {
	if !ok {
		d.rest, d.failed = nil, true
	}
	return ok
}

func (d *decoder) count(most int) int {
	n, size := binary.Uvarint(d.rest)
	if !d.require(size > 0 && n <= uint64(most)) {
		return 0
	}
	d.rest = d.rest[size:]
	return int(n)
}

func (d *decoder) varint() int64 {
	n, size := binary.Varint(d.rest)
	if !d.require(size > 0) {
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) bytes(size int64) (taken []byte, ok bool) {
	if !d.require(size <= int64(len(d.rest))) {
		return nil, false
	}
	taken, d.rest = d.rest[:size], d.rest[size:]
	return taken, true
}

func (d *decoder) column(v *Vector, rows int) {
	present := rows
	if d.count(1) == 1 {
		bitmap, ok := d.bytes((int64(rows) + 7) / 8)
		if !ok {
			return
		}
		v.Nulls = make([]bool, rows)
		for i := range v.Nulls {
			if bitmap[i/8]&(1<<(i%8)) != 0 {
				v.Nulls[i] = true
				present--
			}
		}
	}
	switch v.Type.Form {
	case Int:
		v.Ints = withNulls(d.numbers, present, v.Nulls)
		// DuckDB prints a time by looking its hour up in a table.
		d.require(v.Type.Name != "TIME" || slices.Min(v.Ints) >= 0 && slices.Max(v.Ints) <= microsPerDay)
	case Float:
		v.Floats = withNulls(d.floats, present, v.Nulls)
	case Wide:
		v.Wides = withNulls(d.wides, present, v.Nulls)
	case Text:
		v.Texts = withNulls(func(count int) []string { return d.texts(count, v.Type.Name != "BLOB") }, present, v.Nulls)
	}
}

// withNulls reads the values that are present, and puts a zero among them for each NULL.
func withNulls[T any](read func(count int) []T, present int, nulls []bool) []T {
	if nulls == nil {
		return read(present)
	}
	all := make([]T, len(nulls))
	if present == 0 {
		return all
	}
	values := read(present)
	for i, null := range nulls {
		if !null {
			all[i], values = values[0], values[1:]
		}
	}
	return all
}

func (d *decoder) numbers(count int) []int64 {
	numbers := make([]int64, count)
	switch d.count(delta) {
	case constant:
		n := d.varint()
		for i := range numbers {
			numbers[i] = n
		}
	case plain:
		for i := range numbers {
			numbers[i] = d.varint()
		}
	case delta:
		var last int64
		for i := range numbers {
			last += d.varint()
			numbers[i] = last
		}
	}
	return numbers
}

func (d *decoder) floats(count int) []float64 {
	floats := make([]float64, count)
	if places := d.count(maxPlaces+1) - 1; places >= 0 {
		scale := math.Pow10(places)
		for i, digits := range d.numbers(count) {
			floats[i] = float64(digits) / scale
		}
		return floats
	}
	raw, _ := d.bytes(8 * int64(count))
	for i := range len(raw) / 8 {
		floats[i] = math.Float64frombits(order.Uint64(raw[8*i:]))
	}
	return floats
}

func (d *decoder) wides(count int) []Int128 {
	wides := make([]Int128, count)
	for i, low := range d.numbers(count) {
		wides[i] = Widen(low)
	}
	for i, high := range d.numbers(count) {
		wides[i].Hi += high
	}
	return wides
}

func (d *decoder) texts(count int, unicode bool) []string {
	size := d.count(min(count, maxDictionary))
	if size == 0 {
		return d.plainTexts(count, unicode)
	}
	entries, texts := d.plainTexts(size, unicode), make([]string, count)
	for i, index := range d.numbers(count) {
		if d.require(uint64(index) < uint64(size)) {
			texts[i] = entries[index]
		}
	}
	return texts
}

func (d *decoder) plainTexts(count int, unicode bool) []string {
	lengths, texts := d.numbers(count), make([]string, count)
	var total int64
	for _, length := range lengths {
		if !d.require(length >= 0 && length <= int64(len(d.rest))-total) {
			return texts
		}
		total += length
	}
	raw, _ := d.bytes(total)
	d.require(!unicode || utf8.Valid(raw))
	all := string(raw)
	for i, length := range lengths {
		texts[i], all = all[:length], all[length:]
		d.require(!unicode || all == "" || utf8.RuneStart(all[0]))
	}
	return texts
}
