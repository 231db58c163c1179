package circuit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

const (
	// pageRows is how many of a key's rows are stored together, so that a long window is not saved or loaded whole.
	pageRows = 256
	// spareRows is how many that have been pushed out a key keeps, to take the place of any that are retracted.
	spareRows = 64
)

// entry is an event in a window of rows.
type entry struct {
	at     int64
	node   string
	offset int64
	// row is its payload after a byte that says whether the filter has kept it.
	row string
}

func (e entry) compare(o entry) int {
	if e.at != o.at {
		return cmp.Compare(e.at, o.at)
	}
	return cmp.Or(strings.Compare(e.node, o.node), cmp.Compare(e.offset, o.offset), strings.Compare(e.row, o.row))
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
		*p = append(*p, entry{at: r.int(), offset: r.int(), node: r.text(), row: r.text()})
	}
}

func (p page) size() (bytes int) {
	for _, e := range p {
		bytes += 48 + len(e.row)
	}
	return bytes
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

// lastRows is the window that holds the last rows of each key.
type lastRows struct {
	feed       *plan.Feed
	progress   *Progress
	partitions *state.Table[partition]
	pages      *state.Table[page]
	// key is that of the partition at hand.
	key []byte
}

func newLastRows(b *base, source int) *lastRows {
	return &lastRows{
		feed: b.feed(source), progress: b.progress,
		partitions: state.NewTable(b.env.Space, b.name(source, "partitions"), partitionCodec), pages: state.NewTable(b.env.Space, b.name(source, "pages"), pageCodec),
	}
}

func (*lastRows) due() int64        { return plan.Never }
func (*lastRows) horizon(int) int64 { return plan.Never }

func (w *lastRows) change(rows vector.Changes, _ int64) (vector.Changes, error) {
	feed := w.feed
	out := vector.NewChanges(feed.Types()[feed.Payload():])
	if rows.Rows == 0 {
		return out, nil
	}
	out.Grow(2 * rows.Rows)
	keys, values := vector.Batch{Columns: rows.Columns[plan.ByColumn:feed.Extra()]}, vector.Batch{Columns: rows.Columns[feed.Payload():]}
	kept, nodes, offsets := rows.Columns[plan.KeptColumn].Ints, rows.Columns[feed.Extra()].Texts, rows.Columns[feed.Extra()+1].Ints
	var row []byte
	var node string
	whole := true
	for i, at := range rows.At {
		if nodes[i] != node {
			node = strings.Clone(nodes[i])
		}
		w.key, row = keys.AppendKey(w.key[:0], i), values.AppendRow(append(row[:0], byte(kept[i])), i)
		p, _ := w.partitions.Edit(w.key)
		emit := func(e entry, diff int64) {
			whole = whole && (e.row[0] == 0 || out.Add(e.row[1:], at, diff))
		}
		if e := (entry{at, node, offsets[i], string(row)}); rows.Diff[i] > 0 {
			w.enter(p, e, emit)
		} else {
			w.retract(p, e, emit)
		}
	}
	if !whole {
		return out, errDamaged
	}
	return out, nil
}

func (w *lastRows) enter(p *partition, e entry, emit func(entry, int64)) {
	w.insert(p, e)
	if p.count <= w.feed.Window.Size {
		emit(e, 1)
		return
	}
	oldest := w.remove(p, p.first, 0)
	if oldest != e {
		emit(e, 1)
		emit(oldest, -1)
	}
	if w.progress.Revisable {
		i, _ := slices.BinarySearchFunc(p.spare, oldest, entry.compare)
		p.spare = slices.Insert(p.spare, i, oldest)
		p.spare = p.spare[max(len(p.spare)-spareRows, 0):]
	}
}

// retract removes an event. A retraction has an offset of its own, so its event is found by time and values.
func (w *lastRows) retract(p *partition, e entry, emit func(entry, int64)) {
	same := func(o entry) bool { return o.at == e.at && o.node == e.node && o.row == e.row }
	if i := slices.IndexFunc(p.spare, same); i >= 0 {
		p.spare = slices.Delete(p.spare, i, i+1)
		return
	}
	for number := p.next; number >= p.first; number-- {
		rows := w.peek(p, number)
		if i := slices.IndexFunc(rows, same); i >= 0 {
			emit(w.remove(p, number, i), -1)
			if last := len(p.spare) - 1; last >= 0 {
				w.insert(p, p.spare[last])
				emit(p.spare[last], 1)
				p.spare = p.spare[:last]
			}
			return
		}
		if len(rows) > 0 && rows[0].at < e.at {
			return
		}
	}
}

func (w *lastRows) pageKey(number int64) []byte { return appendInts(w.key, number) }

// peek returns one of a partition's pages to read, and edit to change. The last is its tail.
func (w *lastRows) peek(p *partition, number int64) page {
	if number == p.next {
		return p.tail
	}
	if stored := w.pages.Get(w.pageKey(number)); stored != nil {
		return *stored
	}
	return nil
}

func (w *lastRows) edit(p *partition, number int64) *page {
	if number == p.next {
		return &p.tail
	}
	stored, _ := w.pages.Edit(w.pageKey(number))
	return stored
}

func (w *lastRows) insert(p *partition, e entry) {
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
	*rows = slices.Insert(*rows, i, e)
	p.count++
	if len(p.tail) > pageRows {
		full := p.tail[:pageRows:pageRows]
		p.tail = slices.Clone(p.tail[pageRows:])
		p.next++
		*w.edit(p, p.next-1) = full
	}
}

func (w *lastRows) remove(p *partition, number int64, i int) entry {
	rows := w.edit(p, number)
	e := (*rows)[i]
	*rows = slices.Delete(*rows, i, i+1)
	p.count--
	for p.first < p.next && len(w.peek(p, p.first)) == 0 {
		w.pages.Delete(w.pageKey(p.first))
		p.first++
	}
	return e
}
