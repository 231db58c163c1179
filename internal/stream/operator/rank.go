package operator

import (
	"cmp"
	"encoding/binary"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// rank runs a plan.Rank. Each partition is a bag of its rows, in their order.
type rank struct {
	*plan.Rank
	types []vector.Type
	// grows says that its input does, until a step is Revisable.
	grows bool
	bags  bags
	// partitions is the state of a Continuous stage.
	partitions *state.Table[partition]
	// instant is that of one which stands alone, and seen has the same in the order in which they came.
	instant map[string]*partition
	seen    []*partition
}

type partition struct {
	rows page
	// cut, unless it is "", is the sort key after which no row can have a place while none leaves. It is not stored.
	cut string
	// touched counts from 1 among the partitions that have changed at the instant that is being worked out.
	touched int
}

var partitionCodec = state.Codec[partition]{
	Encode: func(buf []byte, p *partition) []byte { return p.rows.encode(buf) },
	Decode: func(data []byte, p *partition) error { return pageCodec.Decode(data, &p.rows) },
	Size:   func(p *partition) int { return p.rows.size() },
}

func newRank(n node) *rank {
	r := &rank{Rank: n.Rank, types: n.Types, grows: n.inputsGrow, bags: n.bags()}
	if n.continuous {
		r.partitions = state.NewTable(n.Space, n.name+"partitions", partitionCodec)
	}
	return r
}

// The key of a row's item is its sort key, its columns in the ordered encoding, and the sort key's length.
const lengthBytes = 4

// splitKey returns an item's sort key and its columns.
func splitKey(it item) (sortKey, columns string) {
	end := max(len(it.key)-lengthBytes, 0)
	length := min(headOf(it.key[end:])>>32, uint64(end))
	return it.key[:length], it.key[length:end]
}

func (r *rank) step(s *step, in []vector.Changes) (vector.Changes, error) {
	w := ranking{
		rank: r, in: in[0], keys: in[0].Pick(r.Partition), out: vector.NewChanges(r.types),
		growing: r.partitions == nil || r.grows && !s.Revisable,
	}
	for _, key := range r.Order {
		w.order = append(w.order, canonical(in[0].Columns[key.Column]))
	}
	if r.partitions == nil {
		w.eachAlone(s)
	} else {
		w.revise()
	}
	return w.out, cmp.Or(r.bags.err, w.err)
}

// ranking is a rank's work on one step.
type ranking struct {
	*rank
	in      vector.Changes
	keys    vector.Batch
	order   []vector.Vector
	growing bool
	buf     []byte
	// delta has one partition's changes to the result, until they are flushed to out.
	delta []placed
	out   vector.Changes
	err   error
}

// item returns a row's, or false if it can never have a place in its partition.
func (w *ranking) item(p *partition, row int) (item, bool) {
	w.buf = w.buf[:0]
	for i, key := range w.Order {
		w.buf = appendSortKey(w.buf, &w.order[i], row, key)
	}
	if w.in.Diff[row] == 0 || w.growing && p.cut != "" && string(w.buf) > p.cut {
		return item{}, false
	}
	length := len(w.buf)
	for i := range w.in.Columns {
		w.buf = appendOrdered(w.buf, &w.in.Columns[i], row)
	}
	w.buf = binary.BigEndian.AppendUint32(w.buf, uint32(length))
	return itemOf(string(w.buf)), true
}

func (w *ranking) keyOf(row int) []byte {
	w.buf = w.keys.AppendKey(w.buf[:0], row)
	return w.buf
}

func (w *ranking) eachAlone(s *step) {
	from := 0
	for now := range s.instants {
		if now.begins {
			w.bags.reset(s.room(now))
		}
		to := runEnd(w.in.At, from, now.at)
		for row := from; row < to; row++ {
			w.addAlone(row)
		}
		from = to
		if !now.ends {
			return
		}
		for _, p := range w.seen {
			w.list(&p.rows, 0, p.rows.total, 1)
			w.flush(now.at)
		}
		w.instant, w.seen = nil, nil
	}
	w.bags.reset(nil)
}

func (w *ranking) addAlone(row int) {
	p := w.instant[string(w.keyOf(row))]
	if p == nil {
		if w.instant == nil {
			w.instant = map[string]*partition{}
		}
		p = new(partition)
		w.instant[string(w.buf)], w.seen = p, append(w.seen, p)
	}
	if it, ok := w.item(p, row); ok {
		w.bags.add(&p.rows, it, w.in.Diff[row])
		if p.rows.total/2 >= w.Limit {
			w.trim(p)
		}
	}
}

// pending is a partition's changes at one instant.
type pending struct {
	*partition
	// row is one of the input with its keys.
	row     int
	changes []entry
}

func (w *ranking) revise() {
	// The lists of changes are used again, so all holds more than those of the instant.
	var all []pending
	for from, to := range runs(w.in.At) {
		touched := 0
		for row := from; row < to; row++ {
			p, _ := w.partitions.Edit(w.keyOf(row))
			if p.touched == 0 {
				if touched == len(all) {
					all = append(all, pending{})
				}
				all[touched] = pending{p, row, all[touched].changes[:0]}
				touched++
				p.touched = touched
			}
			if it, ok := w.item(p, row); ok {
				t := &all[p.touched-1]
				t.changes = append(t.changes, entry{it, w.in.Diff[row]})
			}
		}
		for _, t := range all[:touched] {
			w.endInstant(t, w.in.At[from])
		}
	}
}

func (w *ranking) endInstant(t pending, at int64) {
	t.touched = 0
	if len(t.changes) > 0 {
		if w.Numbered {
			w.renumber(&t.rows, t.changes)
		} else {
			w.shift(&t.rows, t.changes)
		}
		w.flush(at)
		if w.growing {
			w.trim(t.partition)
		}
	}
	if len(t.rows.entries) == 0 {
		w.partitions.Delete(w.keyOf(t.row))
	}
}
