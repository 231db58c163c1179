package circuit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

const (
	// pageRows is how many of a key's rows are stored together.
	pageRows = 256
	// shortPage is the most rows that are quicker to move up than to move to new memory now and then.
	shortPage = 16
)

// entry is an event in a window.
type entry struct {
	at     int64
	node   string
	offset int64
	// row is its payload. In a window of rows, that follows a byte which says whether the filter has kept it.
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

// pager keeps each partition's entries in order, in pages, so that a long one is not saved or loaded whole.
type pager struct {
	pages *state.Table[page]
	// key is that of the partition at hand.
	key []byte
}

func (w *pager) pageKey(number int64) []byte { return appendInts(slices.Clip(w.key), number) }

// peek returns one of a partition's pages to read, and edit to change. The last is its tail.
func (w *pager) peek(p *partition, number int64) page {
	if number == p.next {
		return p.tail
	}
	if stored := w.pages.Get(w.pageKey(number)); stored != nil {
		return *stored
	}
	return nil
}

func (w *pager) edit(p *partition, number int64) *page {
	if number == p.next {
		return &p.tail
	}
	stored, _ := w.pages.Edit(w.pageKey(number))
	return stored
}

func (w *pager) insert(p *partition, e *entry) {
	number := p.next
	for ; number > p.first; number-- {
		if rows := w.peek(p, number); len(rows) > 0 && rows[0].compare(e) <= 0 {
			break
		}
	}
	rows := w.edit(p, number)
	i := len(*rows)
	for i > 0 && (*rows)[i-1].compare(e) > 0 {
		i--
	}
	*rows = append(*rows, *e)
	if i < len(*rows)-1 {
		copy((*rows)[i+1:], (*rows)[i:])
		(*rows)[i] = *e
	}
	p.count++
	if len(p.tail) > pageRows {
		full := p.tail[:pageRows:pageRows]
		p.tail = slices.Clone(p.tail[pageRows:])
		p.next++
		*w.edit(p, p.next-1) = full
	}
}

func (w *pager) remove(p *partition, number int64, i int) entry {
	rows := w.edit(p, number)
	e := (*rows)[i]
	if i == 0 && len(*rows) > shortPage {
		(*rows)[0], *rows = entry{}, (*rows)[1:]
	} else {
		*rows = slices.Delete(*rows, i, i+1)
	}
	p.count--
	for p.first < p.next && len(w.peek(p, p.first)) == 0 {
		w.pages.Delete(w.pageKey(p.first))
		p.first++
	}
	return e
}

// first returns the first entry of a partition that has one. If its page is damaged, the space has failed.
func (w *pager) first(p *partition) entry {
	if rows := w.peek(p, p.first); len(rows) > 0 {
		return rows[0]
	}
	return entry{at: plan.Never}
}
