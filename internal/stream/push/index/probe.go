package index

import (
	"math"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// fewValues is the most constants that are compared one by one.
const fewValues = 4

// operand is a program's value, or else a column's.
type operand struct {
	column  int
	program *program
}

// probe is all the edges from a node that test one value. Most have one, and so no table.
type probe[T any] struct {
	operand
	node  *node[T]
	only  *edge[T]
	table *table[T]
}

type edge[T any] struct {
	condition
	probe *probe[T]
	to    node[T]
	// rows are those that have met the condition, during a search.
	rows []int32
}

// table finds edges by the values that meet their conditions.
type table[T any] struct {
	edges  map[string]*edge[T]
	equal  map[hashKey][]*edge[T]
	ranges intervals[*edge[T]]
}

// hashKey is the same for values of one type that are equal.
type hashKey struct {
	high, low uint64
	text      string
}

func keyOf(v *vector.Value) hashKey {
	var float uint64
	switch {
	case math.IsNaN(v.Float):
		float = math.MaxUint64
	case v.Float != 0:
		float = math.Float64bits(v.Float)
	}
	return hashKey{uint64(v.Wide.Hi), uint64(v.Int) | v.Wide.Lo | float, v.Text}
}

func (p *probe[T]) isEmpty() bool {
	return p.only == nil && (p.table == nil || len(p.table.edges) == 0)
}

// edgeOf returns the edge for a condition, which it adds if there is none.
func (p *probe[T]) edgeOf(c condition) *edge[T] {
	e := &edge[T]{condition: c, probe: p}
	e.to.from = e
	if p.isEmpty() && len(c[0].Values) <= fewValues {
		p.only = e
		return e
	}
	key := c.key()
	if p.only != nil && p.only.key() == key {
		return p.only
	}
	if p.table == nil {
		p.table = &table[T]{edges: map[string]*edge[T]{}, equal: map[hashKey][]*edge[T]{}}
	}
	if p.only != nil {
		p.table.add(p.only.key(), p.only)
		p.only = nil
	}
	if known := p.table.edges[key]; known != nil {
		return known
	}
	p.table.add(key, e)
	return e
}

func (p *probe[T]) remove(e *edge[T]) {
	if p.only == e {
		p.only = nil
	} else {
		p.table.remove(e)
	}
}

// eachEntry visits all that lie beyond it.
func (p *probe[T]) eachEntry(visit func(*Entry[T])) {
	beyond := func(e *edge[T]) {
		for _, entry := range e.to.entries {
			visit(entry)
		}
		for _, next := range e.to.probes {
			next.eachEntry(visit)
		}
	}
	if p.only != nil {
		beyond(p.only)
		return
	}
	for _, e := range p.table.edges {
		beyond(e)
	}
}

func (t *table[T]) add(key string, e *edge[T]) {
	t.edges[key] = e
	first := e.condition[0]
	if first.Op != plan.Equal {
		for _, in := range e.intervals() {
			t.ranges.add(in, e)
		}
		return
	}
	for i := range first.Values {
		// A list may repeat a value.
		k := keyOf(&first.Values[i])
		if edges := t.equal[k]; len(edges) == 0 || edges[len(edges)-1] != e {
			t.equal[k] = append(edges, e)
		}
	}
}

func (t *table[T]) remove(e *edge[T]) {
	delete(t.edges, e.key())
	first := e.condition[0]
	if first.Op != plan.Equal {
		for _, in := range e.intervals() {
			t.ranges.remove(in, e)
		}
		return
	}
	for i := range first.Values {
		k := keyOf(&first.Values[i])
		t.equal[k] = slices.DeleteFunc(t.equal[k], func(o *edge[T]) bool { return o == e })
		if len(t.equal[k]) == 0 {
			delete(t.equal, k)
		}
	}
}

// lookUp appends the edges whose conditions a value meets.
func (t *table[T]) lookUp(v *vector.Value, found []*edge[T]) []*edge[T] {
	if v.Null {
		return found
	}
	if len(t.equal) > 0 {
		found = append(found, t.equal[keyOf(v)]...)
	}
	return t.ranges.stab(v, found)
}
