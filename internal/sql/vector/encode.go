package vector

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// Changes are encoded by column, for the wire and the disk:
//
//	changes  the number of rows; and unless that is 0, At and Diff as numbers, each column, and padding
//	column   0, or 1 and a bit for each row that is set for NULL; then the values that are not NULL, if any
//	numbers  constant and one varint; plain and a varint each; or delta and a varint for each difference
//	floats   0 and 8 bytes each; or one more than a count of decimal places, and their digits as numbers
//	wides    the low halves as numbers, and then what the high halves add to the sign of those
//	texts    0, their lengths as numbers, and their bytes; or the size of a dictionary, its texts in that form, and indexes as numbers
//
// The padding is zeros, so that there is a byte for every valuesPerByte values. That bounds what a decoder allocates.
const valuesPerByte = 8

// The forms of numbers.
const (
	constant = iota
	plain
	delta
)

const (
	// maxPlaces is the most decimal places of floats that are encoded by their digits, as a sensor's readings can be.
	maxPlaces = 4
	// A dictionary is tried for minDictionary texts or more, and has at most maxDictionary.
	minDictionary, maxDictionary = 4, 1 << 14
)

// Encode appends a compact form that [DecodeChanges] gives back exactly. It does not record the types.
func (c Changes) Encode(buf []byte) []byte {
	start := len(buf)
	buf = binary.AppendUvarint(buf, uint64(c.Rows))
	if c.Rows == 0 {
		return buf
	}
	buf = appendNumbers(appendNumbers(buf, c.At), c.Diff)
	for i := range c.Columns {
		buf = c.Columns[i].encode(buf)
	}
	padding := leastSize(c.Rows, len(c.Columns)) - int64(len(buf)-start)
	return append(buf, make([]byte, max(padding, 0))...)
}

func leastSize(rows, columns int) int64 { return int64(rows) * int64(columns+2) / valuesPerByte }

func (v *Vector) encode(buf []byte) []byte {
	if !slices.Contains(v.Nulls, true) {
		return v.encodeValues(append(buf, 0))
	}
	buf = append(buf, 1)
	start := len(buf)
	buf = append(buf, make([]byte, (len(v.Nulls)+7)/8)...)
	present := make([]int32, 0, len(v.Nulls))
	for i, null := range v.Nulls {
		if null {
			buf[start+i/8] |= 1 << (i % 8)
		} else {
			present = append(present, int32(i))
		}
	}
	if len(present) == 0 {
		return buf
	}
	values := v.Take(present)
	return values.encodeValues(buf)
}

func (v *Vector) encodeValues(buf []byte) []byte {
	switch v.Type.Form {
	case Int:
		return appendNumbers(buf, v.Ints)
	case Float:
		return appendFloats(buf, v.Floats)
	case Wide:
		return appendWides(buf, v.Wides)
	}
	return appendTexts(buf, v.Texts)
}

// varintSize returns the bytes that [binary.AppendVarint] takes.
func varintSize(n int64) int { return (bits.Len64(uint64(n<<1^n>>63)|1) + 6) / 7 }

func appendNumbers(buf []byte, numbers []int64) []byte {
	var last int64
	if !slices.ContainsFunc(numbers, func(n int64) bool { return n != numbers[0] }) {
		if len(numbers) > 0 {
			last = numbers[0]
		}
		return binary.AppendVarint(append(buf, constant), last)
	}
	var plainSize, deltaSize int
	for _, n := range numbers {
		plainSize += varintSize(n)
		deltaSize += varintSize(n - last)
		last = n
	}
	buf = slices.Grow(buf, 1+min(plainSize, deltaSize))
	if plainSize <= deltaSize {
		buf = append(buf, plain)
		for _, n := range numbers {
			buf = binary.AppendVarint(buf, n)
		}
		return buf
	}
	buf, last = append(buf, delta), 0
	for _, n := range numbers {
		buf, last = binary.AppendVarint(buf, n-last), n
	}
	return buf
}

func appendFloats(buf []byte, floats []float64) []byte {
	digits := make([]int64, len(floats))
	for places := range maxPlaces + 1 {
		if toDigits(digits, floats, math.Pow10(places)) {
			return appendNumbers(append(buf, byte(places+1)), digits)
		}
	}
	buf = append(slices.Grow(buf, 1+8*len(floats)), 0)
	for _, f := range floats {
		buf = order.AppendUint64(buf, math.Float64bits(f))
	}
	return buf
}

// toDigits scales floats to integers, and reports whether a division gives back every bit.
func toDigits(digits []int64, floats []float64, scale float64) bool {
	for i, f := range floats {
		digits[i] = int64(math.RoundToEven(f * scale))
		if math.Float64bits(float64(digits[i])/scale) != math.Float64bits(f) {
			return false
		}
	}
	return true
}

func appendWides(buf []byte, wides []Int128) []byte {
	halves := make([]int64, len(wides))
	for i, w := range wides {
		halves[i] = int64(w.Lo)
	}
	buf = appendNumbers(buf, halves)
	for i, w := range wides {
		halves[i] = w.Hi - int64(w.Lo)>>63
	}
	return appendNumbers(buf, halves)
}

func appendTexts(buf []byte, texts []string) []byte {
	entries, indexes := dictionaryOf(texts)
	buf = binary.AppendUvarint(buf, uint64(len(entries)))
	if entries == nil {
		return appendPlainTexts(buf, texts)
	}
	return appendNumbers(appendPlainTexts(buf, entries), indexes)
}

func appendPlainTexts(buf []byte, texts []string) []byte {
	lengths, total := make([]int64, len(texts)), 0
	for i, text := range texts {
		lengths[i] = int64(len(text))
		total += len(text)
	}
	buf = slices.Grow(appendNumbers(buf, lengths), total)
	for _, text := range texts {
		buf = append(buf, text...)
	}
	return buf
}

// dictionaryOf returns the distinct texts and each one's index among them, or nil if too few repeat.
func dictionaryOf(texts []string) (entries []string, indexes []int64) {
	if len(texts) < minDictionary {
		return nil, nil
	}
	most, known := min(len(texts)/2, maxDictionary), map[string]int64{}
	indexes = make([]int64, len(texts))
	for i, text := range texts {
		index, ok := known[text]
		if !ok {
			if len(entries) == most {
				return nil, nil
			}
			index = int64(len(entries))
			known[text], entries = index, append(entries, text)
		}
		indexes[i] = index
	}
	return entries, indexes
}
