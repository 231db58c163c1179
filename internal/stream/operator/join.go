package operator

import (
	"encoding/binary"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// join is a symmetric hash join. Each change probes the rows that the other input has for
// its key, and is then kept among those of its own. The probes are settled in bulk.
type join struct {
	*plan.Join
	name                  string
	types, pairTypes      []vector.Type
	leftWidth, rightWidth int
	// on is nil if the keys are the whole condition.
	on *Selector
	// grows says that both inputs do, until a step is Revisable.
	grows bool
	keys  *state.Table[sides]
	bags  bags
	// matched has how many right rows pass On with each left row, if any do and that matters.
	matched *state.Table[int64]
	// waiting has the left rows of an instant that stands alone, if they must see all the right ones.
	waiting spool
}

// sides has a bag of each input's encoded rows, for one key.
type sides struct{ left, right page }

var sidesCodec = state.Codec[sides]{
	Encode: func(buf []byte, s *sides) []byte { return s.right.encode(s.left.encode(buf)) },
	Decode: func(data []byte, s *sides) error {
		r := newReader(data)
		s.left.decode(r)
		s.right.decode(r)
		return r.end()
	},
	Size: func(s *sides) int { return s.left.size() + s.right.size() },
}

var countCodec = state.Codec[int64]{
	Encode: func(buf []byte, n *int64) []byte { return binary.AppendVarint(buf, *n) },
	Decode: func(data []byte, n *int64) error {
		r := newReader(data)
		*n = r.int()
		return r.end()
	},
}

func newJoin(n node) *join {
	left, right := n.inputs[0].Types, n.inputs[1].Types
	j := &join{
		Join: n.Join, name: n.name, types: n.Types, pairTypes: append(left[:len(left):len(left)], right...),
		leftWidth: len(left), rightWidth: len(right), on: residual(n), grows: n.inputsGrow, bags: n.bags(), waiting: spool{name: n.name + "left"},
	}
	if n.continuous {
		j.keys = state.NewTable(n.Space, n.name+"keys", sidesCodec)
	}
	if n.continuous && j.on != nil && j.Kind != plan.Inner {
		j.matched = state.NewTable(n.Space, n.name+"matched", countCodec)
	}
	return j
}

// onlyCounts reports whether nothing matters of the right rows but how many have each key.
func (j *join) onlyCounts() bool { return j.on == nil && !givesPairs(j.Kind) }

// input is changes to one side.
type input struct {
	vector.Changes
	keys vector.Batch
}

func inputOf(c vector.Changes, keys []int) *input { return &input{c, c.Pick(keys)} }

func (j *join) step(s *step, in []vector.Changes) (vector.Changes, error) {
	p := &probes{join: j, out: vector.NewChanges(j.types), final: j.grows && !s.Revisable && j.onlyCounts()}
	if givesPairs(j.Kind) {
		p.padding = strings.Repeat("\x00", j.rightWidth)
	}
	left, right := inputOf(in[0], j.LeftKeys), inputOf(in[1], j.RightKeys)
	p.pending = make([]probe, 0, min(left.Rows+right.Rows, bulkRows))
	if s.continuous {
		p.revise(left, right)
	} else {
		p.eachAlone(s, left, right)
	}
	p.settle()
	if p.err != nil {
		return vector.Changes{}, p.err
	}
	return p.out, j.bags.err
}

// revise takes each instant's changes in an order in which no row of the result comes only
// to go again: left rows leave before any right row changes, and enter after all have.
func (p *probes) revise(left, right *input) {
	for l, r := 0, 0; l < left.Rows || r < right.Rows; {
		at := int64(plan.Never)
		if l < left.Rows {
			at = left.At[l]
		}
		if r < right.Rows && (l == left.Rows || right.At[r] < at) {
			at = right.At[r]
		}
		leftEnd, rightEnd := runEnd(left.At, l, at), runEnd(right.At, r, at)
		p.changeLeft(left, l, leftEnd, -1, true)
		p.changeRight(right, r, rightEnd, 1)
		p.changeRight(right, r, rightEnd, -1)
		p.changeLeft(left, l, leftEnd, 1, true)
		l, r = leftEnd, rightEnd
	}
}

// eachAlone takes each instant's right rows first, so that nothing need be retracted.
func (p *probes) eachAlone(s *step, left, right *input) {
	l, r := 0, 0
	for now := range s.instants {
		leftEnd, rightEnd := runEnd(left.At, l, now.at), runEnd(right.At, r, now.at)
		if l == leftEnd && now.begins && now.ends {
			r = rightEnd
			continue
		}
		if now.begins {
			p.bags.reset(s.room(now))
			p.keys = state.NewTable(s.room(now)(), p.name+"keys", sidesCodec)
		}
		p.changeRight(right, r, rightEnd, 1)
		switch {
		case now.ends:
			for block := range p.waiting.all {
				p.changeLeft(inputOf(block, p.LeftKeys), 0, block.Rows, 1, false)
			}
			p.changeLeft(left, l, leftEnd, 1, false)
			p.forget()
		case p.Kind == plan.Inner:
			p.changeLeft(left, l, leftEnd, 1, true)
		default:
			p.waiting.push(s, left.Slice(l, leftEnd))
		}
		l, r = leftEnd, rightEnd
	}
}

// forget drops the state of an instant that stands alone.
func (j *join) forget() {
	j.waiting.clear()
	j.bags.reset(nil)
	j.keys.Clear()
	j.keys = nil
}

// changeLeft takes those of some changes that have a sign. keep says that later right rows must find them.
func (p *probes) changeLeft(in *input, from, to int, sign int64, keep bool) {
	for row := from; row < to && p.err == nil; row++ {
		if in.Diff[row]*sign <= 0 {
			continue
		}
		p.buf = in.AppendRow(p.buf[:0], row)
		change := probe{row: string(p.buf), at: in.At[row], diff: in.Diff[row], isLeft: true}
		p.buf = in.keys.AppendKey(p.buf[:0], row)
		var both *sides
		switch {
		case hasNull(in.keys, row):
		case !keep || p.final && p.hasRight(p.buf):
			both = p.keys.Get(p.buf)
		default:
			both, _ = p.keys.Edit(p.buf)
			change.count = p.bags.add(&both.left, itemOf(change.row), change.diff) + change.diff
			p.dropIfEmpty(p.buf, both)
		}
		if both != nil {
			p.find(&both.right)
		}
		p.add(change)
	}
}

func (j *join) hasRight(key []byte) bool {
	both := j.keys.Get(key)
	return both != nil && both.right.total > 0
}

// changeRight takes those of some changes that have a sign.
func (p *probes) changeRight(in *input, from, to int, sign int64) {
	for row := from; row < to && p.err == nil; row++ {
		if in.Diff[row]*sign <= 0 || hasNull(in.keys, row) {
			continue
		}
		change := probe{at: in.At[row], diff: in.Diff[row]}
		if !p.onlyCounts() {
			p.buf = in.AppendRow(p.buf[:0], row)
			change.row = string(p.buf)
		}
		p.buf = in.keys.AppendKey(p.buf[:0], row)
		both, _ := p.keys.Edit(p.buf)
		change.count = both.right.total
		p.bags.add(&both.right, itemOf(change.row), change.diff)
		if !p.onlyCounts() || presence(change.count) != presence(both.right.total) {
			p.find(&both.left)
		}
		if p.final {
			p.bags.clear(&both.left)
		}
		p.dropIfEmpty(p.buf, both)
		p.add(change)
	}
}

func (j *join) dropIfEmpty(key []byte, both *sides) {
	if len(both.left.entries)+len(both.right.entries) == 0 {
		j.keys.Delete(key)
	}
}
