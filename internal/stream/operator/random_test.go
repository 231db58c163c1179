package operator

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// dice makes random rows and plans.
type dice struct {
	*rand.Rand
	// spread is about how many values a column has.
	spread int
}

func newDice(seed, spread int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 1)), spread} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

var eventTypes = []vector.Type{vector.Bigint, vector.Bigint, vector.Double, vector.Varchar, hugeint}

func (d dice) value(t vector.Type) vector.Value {
	n := d.IntN(d.spread)
	switch {
	case t.Form == vector.Int:
		return integer(int64(n))
	case t.Form == vector.Wide:
		return vector.Value{Wide: vector.Int128{Hi: int64(n%3 - 1), Lo: uint64(n) << 61}}
	case t.Form == vector.Text:
		return text(oneOf(d, "", "a long common prefix", "\x00", "\x00\x01", "\xff") + strconv.Itoa(n)[n%2:])
	case d.oneIn(2 * d.spread):
		return double(oneOf(d, math.Copysign(0, -1), math.Copysign(0, -1), 0, math.NaN(), math.Inf(1), math.Inf(-1), 1e100, -1e100))
	}
	return double(float64(n-1) / 10)
}

func (d dice) row(types []vector.Type) (r row) {
	for _, t := range types {
		if d.oneIn(10) {
			r = append(r, null)
		} else {
			r = append(r, d.value(t))
		}
	}
	return r
}

func (d dice) rows(types []vector.Type, most int) (rows []row) {
	for range d.IntN(most + 1) {
		rows = append(rows, slices.Repeat([]row{d.row(types)}, oneOf(d, 1, 1, 1, 3))...)
	}
	return rows
}

// column returns one of a type, or -1.
func (d dice) column(types []vector.Type, want vector.Type) int {
	for _, i := range d.Perm(len(types)) {
		if types[i] == want {
			return i
		}
	}
	return -1
}

func (d dice) columns(types []vector.Type, most int) []int {
	return d.Perm(len(types))[:d.IntN(min(most, len(types))+1)]
}

func (d dice) filter(types []vector.Type, terms int) (f plan.Filter) {
	for range terms {
		a, b, column := d.column(types, vector.Bigint), d.column(types, vector.Bigint), d.IntN(len(types))
		t := plan.Term{Column: column, Op: plan.Op(d.IntN(6)), Values: row{d.value(types[column])}}
		switch {
		case a != b:
			t = plan.Term{Calc: calcOf([]int{a, b}, "c0 < c1"), Values: row{integer(d.Int64N(2))}}
		case a >= 0 && d.oneIn(2):
			t = plan.Term{Calc: calcOf([]int{a}, "12 // c0"), Op: plan.Less, Values: row{integer(12)}}
		case t.Op == plan.Equal:
			t.Values = append(t.Values, d.value(types[column]))
		}
		f.Terms = append(f.Terms, t)
	}
	return f
}

func (d dice) projection(types []vector.Type) (p plan.Projection, out []vector.Type) {
	for _, c := range d.columns(types, 5) {
		p.Items = append(p.Items, plan.Item{Type: types[c], Index: c})
	}
	if c := d.column(types, vector.Bigint); c >= 0 && d.oneIn(2) {
		p.Calc = calcOf([]int{c}, "c0 + 4", "12 // c0")
		p.Items = append(p.Items, plan.Item{Type: vector.Bigint, Index: 1, Calculated: true}, plan.Item{Type: vector.Bigint, Calculated: true})
	}
	if len(p.Items) == 0 || d.oneIn(4) {
		p.Items = append(p.Items, plan.Item{Type: vector.Varchar, Constant: &vector.Value{Text: "constant"}})
	}
	for _, item := range p.Items {
		out = append(out, item.Type)
	}
	return p, out
}

var spreadTypes = []vector.Type{vector.Bigint, vector.Double, vector.Double}

func (d dice) call(types []vector.Type) plan.Call {
	arg := d.IntN(len(types))
	c := plan.Call{Func: plan.Func(d.IntN(5)), Args: []int{arg}, Distinct: d.oneIn(3)}
	switch t := types[arg]; {
	case c.Func == plan.Min || c.Func == plan.Max:
		c.Args, c.Distinct = append(d.columns(types, 2), arg), false
		c.Types = pick(types, c.Args)
	case c.Func == plan.Spread && t == vector.Double:
		c.Types = spreadTypes
	case c.Func != plan.Count && t == vector.Double:
		c.Types = []vector.Type{t}
	case c.Func != plan.Count && (t == vector.Bigint || t == hugeint):
		c.Func, c.Types = plan.Sum, []vector.Type{oneOf(d, hugeint, vector.Double)}
	case d.oneIn(3):
		c = callOf(plan.Count, vector.Bigint)
	default:
		c.Func, c.Types = plan.Count, []vector.Type{vector.Bigint}
	}
	return c
}

func (d dice) aggregate(input int, types []vector.Type) plan.Node {
	keys := d.columns(types, oneOf(d, 1, 1, 2))
	var calls []plan.Call
	for len(keys)+len(calls) == 0 || len(calls) < 4 && !d.oneIn(4) {
		calls = append(calls, d.call(types))
	}
	n := aggregateOf(input, types, keys, calls...)
	n.Aggregate.Distinct = d.oneIn(4)
	return n
}

func (d dice) order(types []vector.Type) (order []plan.SortKey) {
	for _, c := range d.columns(types, 2) {
		order = append(order, plan.SortKey{Column: c, Descending: d.oneIn(2), NullsFirst: d.oneIn(2)})
	}
	return order
}

func (d dice) rank(input int, types []vector.Type) plan.Node {
	r := &plan.Rank{
		Partition: d.columns(types, 1), Order: d.order(types), Ties: d.oneIn(2), Numbered: d.oneIn(2),
		Offset: oneOf[int64](d, 0, 0, 1, 2, int64(d.spread/2)), Limit: oneOf[int64](d, 0, 1, 1, 2, 3, 5, int64(d.spread), math.MaxInt64),
	}
	if r.Numbered {
		types = append(slices.Clip(types), vector.Bigint)
	}
	return plan.Node{Inputs: []int{input}, Types: types, Rank: r}
}

func (d dice) join(left, right int, nodes []plan.Node) plan.Node {
	a, b := nodes[left].Types, nodes[right].Types
	j := &plan.Join{Kind: plan.JoinKind(d.IntN(4)), On: d.filter(slices.Concat(a, b), oneOf(d, 0, 0, 1, 2))}
	for _, c := range d.Perm(len(a))[:min(len(a), oneOf(d, 0, 1, 1, 1, 2))] {
		if other := d.column(b, a[c]); other >= 0 {
			j.LeftKeys, j.RightKeys = append(j.LeftKeys, c), append(j.RightKeys, other)
		}
	}
	if j.Kind == plan.Inner || j.Kind == plan.Left {
		a = slices.Concat(a, b)
	}
	return plan.Node{Inputs: []int{left, right}, Types: a, Join: j}
}

// timer returns the nodes for a row that holds from the time in one of its columns until four later, or for ever.
func (d dice) timer(input int, nodes []plan.Node) []plan.Node {
	types := nodes[input].Types
	c := d.column(types, vector.Bigint)
	if c < 0 {
		return nil
	}
	p := plan.Projection{Calc: calcOf([]int{c}, "c0 + 4")}
	for i, t := range types {
		p.Items = append(p.Items, plan.Item{Type: t, Index: i})
	}
	p.Items = append(p.Items,
		oneOf(d, plan.Item{Type: vector.Bigint, Index: c}, plan.Item{Type: vector.Bigint, Constant: &vector.Value{Int: plan.Dawn}}),
		oneOf(d, plan.Item{Type: vector.Bigint, Calculated: true}, plan.Item{Type: vector.Bigint, Constant: &vector.Value{Int: plan.Never}}))
	return []plan.Node{
		{Inputs: []int{input}, Types: append(slices.Clip(types), vector.Bigint, vector.Bigint), Project: &p},
		{Inputs: []int{len(nodes)}, Types: types, Timer: &plan.Timer{}},
	}
}

var nodeKinds = []string{"filter", "project", "aggregate", "join", "rank", "time", "general", "union"}

// stage returns one with two sources and a table, and then a node of each of some kinds.
func (d dice) stage(mode plan.Mode, window plan.Kind, kinds []string) *plan.Stage {
	stage := stageOf(mode, window, eventTypes, 2, plan.Node{Table: new(0), Types: eventTypes})
	input := oneOf(d, 0, 0, 0, 0, 0, 2)
	for _, kind := range kinds {
		nodes := stage.Nodes
		types, other := nodes[input].Types, d.IntN(len(nodes))
		n := plan.Node{Inputs: []int{input}, Types: types}
		switch kind {
		case "filter":
			n.Filter = new(d.filter(types, 1+d.IntN(2)))
		case "project":
			p, out := d.projection(types)
			n.Project, n.Types = &p, out
		case "aggregate":
			n = d.aggregate(input, types)
		case "join":
			n = oneOf(d, d.join(input, other, nodes), d.join(input, 1, nodes), d.join(other, input, nodes))
		case "rank":
			n = d.rank(input, types)
		case "general":
			n = plan.Node{Inputs: []int{input, other}[:1+d.IntN(2)], Types: summaryTypes, General: &plan.General{}}
		case "time":
			n.Now, n.Types = true, append(slices.Clip(types), vector.TimestampTZ)
		default:
			n.Union = true
			if slices.Equal(nodes[other].Types, types) {
				n.Inputs = append(n.Inputs, other)
			}
		}
		if n.Now && mode == plan.Continuous {
			stage.Nodes = append(stage.Nodes, d.timer(input, nodes)...)
		} else {
			stage.Nodes = append(stage.Nodes, n)
		}
		input = len(stage.Nodes) - 1
	}
	return stage
}
