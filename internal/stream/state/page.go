package state

import (
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
)

// page is a block's rows in memory. They are only ever appended, so slices of them can be handed out.
type page struct {
	// A text column of rows has no Texts, but Ints that say where each starts and ends in text.
	// So a long window gives the collector nothing to follow, and pins nothing that its texts were cut from.
	rows vector.Changes
	text strings.Builder
	// order lists the rows that are left, by instant. While shuffled is false they are the last ones, in turn.
	order    []int32
	shuffled bool
	bytes    int
}

// newPage copies some sorted rows.
func newPage(c vector.Changes) *page {
	p := &page{rows: vector.NewChanges(c.Types())}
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
func (p *page) view(a *vector.Arena, from, to int) (c vector.Changes) {
	if p.shuffled {
		c = p.rows.Take(p.order[from:to])
	} else {
		c = p.rows.Slice(int(p.order[from]), int(p.order[from])+to-from)
	}
	text := p.text.String()
	for i := range c.Columns {
		if v := &c.Columns[i]; v.Type.Form == vector.Text {
			texts := vector.Lend[string](a, c.Rows)[:c.Rows]
			for row, span := range v.Ints {
				texts[row] = text[span>>32 : uint32(span)]
			}
			v.Ints, v.Texts = nil, texts
		}
	}
	return c
}

// add copies in some sorted rows. Each goes after those that have its instant.
func (p *page) add(c vector.Changes) {
	start, old := p.rows.Rows, len(p.order)
	p.bytes += c.Size() + 4*c.Rows
	for i := range c.Columns {
		p.extend(&p.rows.Columns[i], &c.Columns[i])
	}
	p.rows.At, p.rows.Diff, p.rows.Rows = append(p.rows.At, c.At...), append(p.rows.Diff, c.Diff...), start+c.Rows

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

// extend adds values to one of its columns.
func (p *page) extend(column, values *vector.Vector) {
	if column.Type.Form != vector.Text {
		column.Extend(values)
		return
	}
	p.text.Grow(values.Size() - 16*len(values.Texts))
	spans := vector.Vector{Nulls: values.Nulls, Ints: make([]int64, 0, blockRows)}
	for _, text := range values.Texts {
		start := p.text.Len()
		p.text.WriteString(text)
		spans.Ints = append(spans.Ints, int64(start)<<32|int64(p.text.Len()))
	}
	column.Extend(&spans)
}

// encode appends the rows that are left: for each the step from the last instant, its diff and its values.
func (p *page) encode(buf []byte) []byte {
	var last int64
	rows := p.view(nil, 0, len(p.order))
	for row, at := range rows.At {
		buf = binary.AppendVarint(buf, at-last)
		buf = binary.AppendVarint(buf, rows.Diff[row])
		buf = rows.AppendRow(buf, row)
		last = at
	}
	return buf
}

// decodePage returns a block's page. The data may start with rows that have since been removed.
func decodePage(b *block, types []vector.Type, data []byte) (*page, error) {
	arena := vector.NewArena()
	defer arena.Release()
	c := arena.Changes(types, b.count)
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
	return newPage(c.Slice(removed, c.Rows)), nil
}
