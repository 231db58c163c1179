package algebra

import (
	"reflect"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// Result is the rows that a level emits.
type Result struct {
	Rel
	Values []*sqltree.Node
	Order  []Sort
	// Sorted says that the rows of each instant already come in their final order.
	Sorted bool
}

// maxNodes is the most operators in a stage.
const maxNodes = 256

// lowering builds a stage.
type lowering struct {
	*Context
	stage plan.Stage
	// positions has each source's, which is kept out of it while equal ones are looked for.
	positions []int
}

// flow is a node of the stage, and the columns that it gives.
type flow struct {
	node   int
	layout []*scalar.Column
}

// Lower returns the stage that gives a result, with each value as a type. It leaves Emit, and what the feeds keep and drop, to its caller.
func Lower(c *Context, r Result, types []vector.Type) plan.Stage {
	l := &lowering{Context: c, stage: plan.Stage{Mode: c.Mode, Width: len(r.Values)}}
	values := slices.Clone(r.Values)
	l.stage.Order = sortKeys(c, r.Order, &values)
	types = slices.Concat(types, c.Held(values[len(types):]...))
	l.compute(r.Rel, values, types)
	for i, position := range l.positions {
		l.stage.Sources[i].Position = position
	}
	return l.stage
}

// sortKeys returns an order over a list of values, to which it adds those that are not there.
func sortKeys(c *Context, order []Sort, values *[]*sqltree.Node) (keys []plan.SortKey) {
	for _, s := range order {
		if typ := c.Held(s.Value)[0]; !typ.Ordered() {
			c.Reject("sorting by %s, whose type is %s", c.Words(s.Value), typ.Name)
		}
		keys = append(keys, plan.SortKey{Column: place(c, values, s.Value), Descending: s.Descending, NullsFirst: s.NullsFirst})
	}
	return keys
}

// intern returns the index of an item in a list, to which it is added unless an equal one is there.
func intern[T any](list *[]T, item T) int {
	if i := slices.IndexFunc(*list, func(other T) bool { return reflect.DeepEqual(other, item) }); i >= 0 {
		return i
	}
	*list = append(*list, item)
	return len(*list) - 1
}

// add adds a node that gives some columns. Parts of a query that are written alike share their nodes.
func (l *lowering) add(n plan.Node, layout []*scalar.Column, inputs ...flow) flow {
	n.Types = l.Held(scalar.Refs(layout)...)
	for _, input := range inputs {
		n.Inputs = append(n.Inputs, input.node)
	}
	if len(l.stage.Nodes) == maxNodes {
		l.Reject("more than %d operators", maxNodes)
	}
	return flow{intern(&l.stage.Nodes, n), layout}
}

// lower returns a relation with at least those of some columns that it has.
func (l *lowering) lower(input Rel, need []*scalar.Column) flow {
	has := input.Columns()
	need = keep(has, func(c *scalar.Column) bool { return slices.Contains(need, c) })
	if l.Err() != nil {
		return flow{layout: need}
	}
	switch r := input.(type) {
	case *Scan:
		return l.scan(r, need)
	case *Product:
		return l.product(r, need)
	case *Join:
		return l.join(r.kind, l.lower(r.left, append(l.Reads(r.on...), need...)), r.right, r.on, need)
	case *Extend:
		var values []*sqltree.Node
		for _, c := range need {
			values = append(values, valueOf(r.Defs, c))
		}
		return flow{l.compute(r.Input, values, l.Held(values...)).node, need}
	case *Aggregate:
		return l.aggregate(r, need)
	case *Rank:
		return l.rank(r, need)
	case *Union:
		return l.union(r, need)
	case *General:
		return l.general(r)
	default:
		return l.table(r.(*Table), l.sideOf(need, need))
	}
}

func (l *lowering) scan(s *Scan, need []*scalar.Column) flow {
	source, layout := s.source(l.Context, need)
	i := intern(&l.stage.Sources, source)
	if i == len(l.positions) {
		l.positions = append(l.positions, s.ref.Position())
	}
	return l.add(plan.Node{Source: &i}, layout)
}

// compute returns a relation whose columns are just some values, each as a type.
func (l *lowering) compute(input Rel, values []*sqltree.Node, types []vector.Type) flow {
	return l.project(l.lower(input, l.Reads(values...)), values, types)
}

func (l *lowering) project(f flow, values []*sqltree.Node, types []vector.Type) flow {
	layout := make([]*scalar.Column, len(values))
	for i, n := range values {
		layout[i] = l.Bare(n)
		if layout[i] == nil || layout[i].Type != types[i].Name {
			layout[i] = l.Add(scalar.Column{Origin: n, Type: types[i].Name})
		}
	}
	if slices.Equal(layout, f.layout) {
		return f
	}
	f = l.withNow(f, values...)
	return l.add(plan.Node{Project: new(l.Projection(values, types, f.layout))}, layout, f)
}

// withNow adds the instant to a relation, if some expressions read it.
func (l *lowering) withNow(f flow, exprs ...*sqltree.Node) flow {
	now := nowIn(l.Context, exprs...)
	if now == nil || slices.Contains(f.layout, l.Now) {
		return f
	}
	if l.Mode == plan.Continuous {
		l.Fail(Unscheduled(now))
	}
	return l.add(plan.Node{Now: true}, append(slices.Clip(f.layout), l.Now), f)
}

// filter applies some conditions to a relation, and gives at least those of some columns that it has.
func (l *lowering) filter(f flow, conditions []*sqltree.Node, need []*scalar.Column) flow {
	timed, plain := keep(conditions, l.isTimed), keep(conditions, func(n *sqltree.Node) bool { return !l.isTimed(n) })
	if len(plain) > 0 {
		f = l.withNow(f, plain...)
		f = l.add(plan.Node{Filter: new(l.Filter(plain, f.layout))}, f.layout, f)
	}
	if len(timed) == 0 {
		return f
	}
	from, to := span(l.Context, timed)
	need = keep(f.layout, func(c *scalar.Column) bool { return slices.Contains(need, c) })
	values := append(scalar.Refs(need), from, to)
	return l.add(plan.Node{Timer: &plan.Timer{}}, need, l.project(f, values, l.Held(values...)))
}

// isTimed reports whether a condition needs a timer.
func (l *lowering) isTimed(condition *sqltree.Node) bool {
	return l.Mode == plan.Continuous && nowIn(l.Context, condition) != nil
}

func (l *lowering) aggregate(r *Aggregate, need []*scalar.Column) flow {
	var keys []*sqltree.Node
	for _, key := range r.keys {
		keys = append(keys, key.Value)
	}
	calls := r.calls.needed(need)
	a, inputs := aggregateOf(l.Context, keys, calls)
	a.Distinct = r.distinct && len(keys) == 0
	f := l.lower(r.input, l.Reads(inputs...))
	places := make([]int, len(inputs))
	for i, n := range inputs {
		places[i] = slices.Index(f.layout, l.Bare(n))
	}
	if slices.Contains(places, -1) {
		f = l.project(f, inputs, l.Held(inputs...))
	} else {
		renumber(a.Keys, places)
		for _, call := range a.Calls {
			renumber(call.Args, places)
		}
	}
	return l.add(plan.Node{Aggregate: a}, append(columnsOf(r.keys), calls.columns()...), f)
}

func renumber(columns, places []int) {
	for i, c := range columns {
		columns[i] = places[c]
	}
}

func (l *lowering) rank(r *Rank, need []*scalar.Column) flow {
	if r.Limit == NoLimit {
		l.Reject("a ranking with no last place")
	}
	rank := &plan.Rank{Offset: r.Offset, Limit: r.Limit, Ties: r.Ties, Numbered: slices.Contains(need, r.Place)}
	values := scalar.Refs(keep(need, func(c *scalar.Column) bool { return c != r.Place }))
	var partition []Sort
	for _, n := range r.Partition {
		partition = append(partition, Sort{Value: n})
	}
	for _, key := range sortKeys(l.Context, partition, &values) {
		rank.Partition = append(rank.Partition, key.Column)
	}
	rank.Order = sortKeys(l.Context, r.Order, &values)
	f := l.compute(r.Input, values, l.Held(values...))
	layout := f.layout
	if rank.Numbered {
		layout = append(slices.Clip(layout), r.Place)
	}
	return l.add(plan.Node{Rank: rank}, layout, f)
}

func (l *lowering) union(r *Union, need []*scalar.Column) flow {
	inputs := make([]flow, len(r.Inputs))
	for i, input := range r.Inputs {
		var values []*sqltree.Node
		for _, c := range need {
			values = append(values, r.Values[i][slices.Index(r.Out, c)])
		}
		inputs[i] = l.compute(input, values, l.Held(scalar.Refs(need)...))
	}
	return l.add(plan.Node{Union: true}, need, inputs...)
}

func (l *lowering) general(r *General) flow {
	inputs := make([]flow, len(r.Inputs))
	for i, input := range r.Inputs {
		values := scalar.Refs(r.Reads[i])
		inputs[i] = l.compute(input, values, l.Held(values...))
	}
	return l.add(plan.Node{General: &r.General}, r.Out, inputs...)
}
