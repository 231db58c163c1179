package state

import (
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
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

// page is a block's rows in memory. They are only ever appended, so slices of them can be handed out.
type page struct {
	rows vector.Changes
	// order lists the rows that are left, by instant. While shuffled is false they are the last ones, in turn.
	order    []int32
	shuffled bool
	bytes    int
}

// newPage copies some sorted rows.
func newPage(c vector.Changes) *page {
	p := &page{}
	p.add(c)
	return p
}

func (p *page) at(i int) int64 { return p.rows.At[p.order[i]] }
func (p *page) isFull() bool   { return p.rows.Rows >= blockRows || p.bytes >= blockBytes }

// isSparse reports whether most of its rows have been removed.
func (p *page) isSparse() bool {
	removed := p.rows.Rows - len(p.order)
	return removed > len(p.order) && (removed > compactAbove || p.isFull())
}

// before returns how many rows are before an instant.
func (p *page) before(at int64) int {
	return sort.Search(len(p.order), func(i int) bool { return p.at(i) >= at })
}

// view returns the rows from one place in the order up to a later one.
func (p *page) view(from, to int) vector.Changes {
	if p.shuffled {
		return p.rows.Take(p.order[from:to])
	}
	start := int(p.order[from])
	return p.rows.Slice(start, start+to-from)
}

// add copies in some sorted rows. Each goes after those that have its instant.
func (p *page) add(c vector.Changes) {
	start, old := p.rows.Rows, len(p.order)
	p.rows.Extend(c)
	for i := range p.rows.Columns {
		if texts := p.rows.Columns[i].Texts; len(texts) > 0 {
			detach(texts[start:])
		}
	}
	p.bytes += c.Size() + 4*c.Rows

	// Merging from the back moves only the rows that are later than a new one.
	p.order = slices.Grow(p.order, c.Rows)[:old+c.Rows]
	for i := c.Rows - 1; i >= 0; i-- {
		for old > 0 && p.at(old-1) > c.At[i] {
			p.order[old+i] = p.order[old-1]
			p.shuffled = true
			old--
		}
		p.order[old+i] = int32(start + i)
	}
}

// detach moves texts into one new string, so that they do not pin what they were cut from.
func detach(texts []string) {
	joined := strings.Join(texts, "")
	if len(texts) == 1 {
		joined = strings.Clone(joined)
	}
	for i, text := range texts {
		texts[i], joined = joined[:len(text)], joined[len(text):]
	}
}

// encode appends the rows that are left: for each the step from the last instant, its diff and its values.
func (p *page) encode(buf []byte) []byte {
	var last int64
	for _, row := range p.order {
		buf = binary.AppendVarint(buf, p.rows.At[row]-last)
		buf = binary.AppendVarint(buf, p.rows.Diff[row])
		buf = p.rows.AppendRow(buf, int(row))
		last = p.rows.At[row]
	}
	return buf
}

// withRoom returns no changes, with room for so many.
func withRoom(types []vector.Type, count int) vector.Changes {
	c := vector.NewChanges(types)
	c.Grow(count)
	return c
}

// decodePage returns a block's page. The data may start with rows that have since been removed.
func decodePage(b *block, types []vector.Type, data []byte) (*page, error) {
	c := withRoom(types, b.count)
	var at int64
	for rest := string(data); rest != ""; c.Rows++ {
		head := data[len(data)-len(rest):]
		step, n := binary.Varint(head)
		diff, m := binary.Varint(head[max(n, 0):])
		if n <= 0 || m <= 0 || c.Rows == blockRows {
			return nil, errMalformed
		}
		after, ok := vector.AddValues(c.Columns, rest[n+m:])
		if !ok {
			return nil, errMalformed
		}
		rest = after
		at += step
		c.At, c.Diff = append(c.At, at), append(c.Diff, diff)
	}
	removed := c.Rows - b.count
	if removed < 0 || !slices.IsSorted(c.At) || c.At[removed] != b.first || at != b.last {
		return nil, errMalformed
	}
	return &page{rows: c, order: vector.All(c.Rows)[removed:], bytes: c.Size() + 4*c.Rows}, nil
}
