package circuit

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/edged/edged/internal/stream/state"
)

// entry is an event in a window of rows.
type entry struct {
	at     int64
	node   string
	offset int64
	// row is its payload after a byte that says whether the filter has kept it.
	row []byte
}

func (e *entry) compare(o *entry) int {
	if e.at != o.at {
		return cmp.Compare(e.at, o.at)
	}
	return cmp.Or(strings.Compare(e.node, o.node), cmp.Compare(e.offset, o.offset), bytes.Compare(e.row, o.row))
}

// page is a run of a key's events, in order.
type page []entry

func (p page) encode(buf []byte) []byte {
	buf = appendInts(buf, int64(len(p)))
	for _, e := range p {
		buf = appendBytes(appendBytes(appendInts(buf, e.at, e.offset), e.node), e.row)
	}
	return buf
}

func (p *page) decode(r *reader) {
	for n := r.int(); n > 0 && r.err == nil; n-- {
		*p = append(*p, entry{at: r.int(), offset: r.int(), node: r.text(), row: []byte(r.text())})
	}
}

func (p page) size() (size int) {
	for _, e := range p {
		size += 56 + cap(e.row)
	}
	return size
}

// partition is a key's events: those of the pages from first up to next, and then the tail.
type partition struct {
	count, first, next int64
	tail, spare        page
}

var pageCodec = state.Codec[page]{
	Encode: func(buf []byte, p *page) []byte { return p.encode(buf) },
	Decode: func(data []byte, p *page) error {
		r := reader{data: data}
		p.decode(&r)
		return r.err
	},
	Size: func(p *page) int { return p.size() },
}

var partitionCodec = state.Codec[partition]{
	Encode: func(buf []byte, p *partition) []byte {
		return p.spare.encode(p.tail.encode(appendInts(buf, p.count, p.first, p.next)))
	},
	Decode: func(data []byte, p *partition) error {
		r := reader{data: data}
		p.count, p.first, p.next = r.int(), r.int(), r.int()
		p.tail.decode(&r)
		p.spare.decode(&r)
		return r.err
	},
	Size: func(p *partition) int { return 72 + p.tail.size() + p.spare.size() },
}
