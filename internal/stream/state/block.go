package state

import (
	"encoding/binary"
)

const (
	// A block takes no more rows once it has either of these. It is the unit of loading and of saving.
	blockRows  = 1024
	blockBytes = 32 << 10
	// compactAbove is the most removed rows that a page keeps, however few are left.
	compactAbove = 16
)

// block is a run of a timeline's rows. It is never empty once it is in one.
type block struct {
	id uint64
	// first and last are the instants of its first and last rows.
	first, last int64
	count       int
	// page is nil while the rows are only in the store.
	page *page
	// stored says that the store has the block, and dirty that it lacks some of its rows.
	stored, dirty bool
}

// bound brings the bounds up to date with the page.
func (b *block) bound() {
	b.count = len(b.page.order)
	b.first, b.last = b.page.at(0), b.page.at(b.count-1)
}

func (b *block) appendIndex(buf []byte) []byte {
	for _, n := range []int64{b.first, b.last, int64(b.count)} {
		buf = binary.AppendVarint(buf, n)
	}
	return buf
}

func decodeIndex(key, data []byte) (*block, error) {
	var fields [3]int64
	for i := range fields {
		value, n := binary.Varint(data)
		if n <= 0 {
			return nil, errMalformed
		}
		fields[i], data = value, data[n:]
	}
	first, last, count := fields[0], fields[1], fields[2]
	if len(key) != 8 || len(data) > 0 || first > last || count < 1 || count > blockRows {
		return nil, errMalformed
	}
	return &block{id: binary.BigEndian.Uint64(key), first: first, last: last, count: int(count), stored: true}, nil
}
