package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// DELTA_BINARY_PACKED has the first value, and then blocks of differences. A block has its
// least difference, and the rest above that in miniblocks, each with a width of its own.
const (
	miniblock  = 32
	miniblocks = 4
	deltaBlock = miniblock * miniblocks
)

func appendDeltas(out []byte, values []int64) []byte {
	out = binary.AppendUvarint(append(binary.AppendUvarint(out, deltaBlock), miniblocks), uint64(len(values)))
	if len(values) == 0 {
		return append(out, 0)
	}
	out = binary.AppendVarint(out, values[0])
	var block [deltaBlock]int64
	for ; len(values) > 1; values = values[min(deltaBlock, len(values)-1):] {
		deltas := block[:min(deltaBlock, len(values)-1)]
		least := values[1] - values[0]
		for i := range deltas {
			deltas[i] = values[i+1] - values[i]
			least = min(least, deltas[i])
		}
		// The padding then packs as zeros.
		for i := len(deltas); i%miniblock != 0; i++ {
			block[i] = least
		}
		out = append(binary.AppendVarint(out, least), make([]byte, miniblocks)...)
		widths := len(out) - miniblocks
		for m := 0; m*miniblock < len(deltas); m++ {
			var width int
			out, width = appendPacked(out, (*[miniblock]int64)(block[m*miniblock:]), least)
			out[widths+m] = byte(width)
		}
	}
	return out
}

// appendPacked appends how far each delta is above the least, in as few bits as the greatest needs.
func appendPacked(out []byte, deltas *[miniblock]int64, least int64) (_ []byte, width int) {
	var all uint64
	for _, delta := range deltas {
		all |= uint64(delta - least)
	}
	width = bits.Len64(all)
	if width == 0 {
		return out, 0
	}
	var word uint64
	filled := 0
	for _, delta := range deltas {
		n := uint64(delta - least)
		word |= n << filled
		filled += width
		if filled >= 64 {
			out = order.AppendUint64(out, word)
			filled -= 64
			word = n >> (width - filled)
		}
	}
	if filled > 0 {
		out = order.AppendUint32(out, uint32(word))
	}
	return out, width
}

// readDeltas appends so many values, and returns the data after them.
func readDeltas(values []int64, data []byte, count int) (_ []int64, rest []byte, ok bool) {
	for _, want := range [...]uint64{deltaBlock, miniblocks, uint64(count)} {
		got, n := binary.Uvarint(data)
		if n <= 0 || got != want {
			return values, nil, false
		}
		data = data[n:]
	}
	last, n := binary.Varint(data)
	if n <= 0 || count == 0 {
		return values, data[max(n, 0):], n > 0
	}
	data = data[n:]
	values = slices.Grow(values, count)[:len(values)+count]
	out := values[len(values)-count:]
	out[0], out = last, out[1:]
	for len(out) > 0 {
		least, n := binary.Varint(data)
		if n <= 0 || len(data) < n+miniblocks {
			return values, nil, false
		}
		widths := data[n : n+miniblocks]
		data = data[n+miniblocks:]
		for m := 0; m < miniblocks && len(out) > 0; m++ {
			width := int(widths[m])
			size, part := width*miniblock/8, min(miniblock, len(out))
			if width > 64 || len(data) < size {
				return values, nil, false
			}
			last = unpack(out[:part], data, width, least, last)
			out, data = out[part:], data[size:]
		}
	}
	return values, data, true
}

// unpack fills out from a miniblock at the start of data, and returns its last value.
func unpack(out []int64, data []byte, width int, least, last int64) int64 {
	if width == 0 {
		for i := range out {
			last += least
			out[i] = last
		}
		return last
	}
	// Each value is read as nine bytes.
	if size := width*miniblock/8 + 9; len(data) < size {
		data = append(make([]byte, 0, size), data...)[:size]
	}
	mask := ^uint64(0) >> (64 - width)
	for i := range out {
		at, shift := i*width/8, i*width%8
		n := order.Uint64(data[at:]) >> shift
		if width+shift > 64 {
			n |= uint64(data[at+8]) << (64 - shift)
		}
		last += least + int64(n&mask)
		out[i] = last
	}
	return last
}
