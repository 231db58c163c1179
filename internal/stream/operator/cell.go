package operator

import (
	"encoding/binary"
	"unsafe"
)

// cell is the state of one aggregate function for one group. The zero cell has had no value.
type cell struct {
	// count is the number of values.
	count int64
	sum   exactSum
	// best is the least or the greatest.
	best  item
	extra *extra
}

// extra is the part of a cell that most do without.
type extra struct {
	// These count the values that sum cannot hold.
	nans, infinities, negativeInfinities int64
	squares                              fixed
	// values is a bag of them, for DISTINCT or an extreme that may be retracted.
	values page
}

func (c *cell) more() *extra {
	if c.extra == nil {
		c.extra = new(extra)
	}
	return c.extra
}

// The parts that a stored cell has, besides its count.
const (
	hasSum = 1 << iota
	hasBest
	hasExtra
)

func (c *cell) encode(buf []byte) []byte {
	buf = append(binary.AppendVarint(buf, c.count), 0)
	parts := len(buf) - 1
	if sum := c.sum.exact(); sum.size > 0 {
		buf[parts] |= hasSum
		buf = sum.encode(buf)
	}
	if c.best != (item{}) {
		buf[parts] |= hasBest
		buf = c.best.encode(buf)
	}
	if x := c.extra; x != nil {
		buf[parts] |= hasExtra
		for _, count := range []int64{x.nans, x.infinities, x.negativeInfinities} {
			buf = binary.AppendVarint(buf, count)
		}
		buf = x.values.encode(x.squares.encode(buf))
	}
	return buf
}

func (c *cell) decode(r *reader) {
	c.count = r.int()
	parts := r.count(hasSum | hasBest | hasExtra)
	if parts&hasSum != 0 {
		var sum fixed
		sum.decode(r)
		c.sum = exactSumOf(sum)
	}
	if parts&hasBest != 0 {
		c.best = decodeItem(r)
	}
	if parts&hasExtra != 0 {
		c.extra = &extra{nans: r.int(), infinities: r.int(), negativeInfinities: r.int()}
		c.extra.squares.decode(r)
		c.extra.values.decode(r)
	}
}

func (c *cell) size() int {
	size := int(unsafe.Sizeof(*c)) + len(c.best.key)
	if x := c.sum.wide; x != nil {
		size += int(unsafe.Sizeof(*x)) + 8*cap(x.large)
	}
	if x := c.extra; x != nil {
		size += int(unsafe.Sizeof(*x)) + 8*cap(x.squares.large) + x.values.size()
	}
	return size
}

func sizeOfCells(cells []cell) (size int) {
	for i := range cells {
		size += cells[i].size()
	}
	return size
}
