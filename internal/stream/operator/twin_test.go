package operator

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// twin works out a stage's result at one instant from its whole relations, in the plainest way.
// It reports false if a relation grows too large for that.
func twin(stage *plan.Stage, sources [][]row, table []row, now int64) ([]row, bool) {
	results := make([][]row, len(stage.Nodes))
	for i, n := range stage.Nodes {
		in := pick(results, n.Inputs)
		var out []row
		switch {
		case n.Source != nil:
			out = sources[*n.Source]
		case n.Table != nil:
			out = table
		case n.Aggregate != nil:
			out = twinAggregate(n.Aggregate, in[0])
		case n.Join != nil:
			out = twinJoin(n.Join, in[0], in[1], len(stage.Nodes[n.Inputs[1]].Types))
		case n.Rank != nil:
			out = twinRank(n.Rank, in[0])
		case n.General != nil:
			out, _ = summarize(in)
		case n.Union:
			out = slices.Concat(in...)
		default:
			for _, r := range in[0] {
				if mapped, ok := twinMap(&n, r, now); ok {
					out = append(out, mapped)
				}
			}
		}
		if len(out) > 1500 {
			return nil, false
		}
		results[i] = out
	}
	return results[len(results)-1], true
}

func twinMap(n *plan.Node, r row, now int64) (row, bool) {
	switch {
	case n.Filter != nil:
		return r, twinFilter(*n.Filter, r)
	case n.Project != nil:
		return twinProject(*n.Project, r)
	case n.Now:
		return append(slices.Clip(r), integer(now)), true
	}
	enter, leave := r[len(r)-2], r[len(r)-1]
	return r[:len(r)-2], !enter.Null && !leave.Null && enter.Int <= now && now < leave.Int
}

func twinFilter(f plan.Filter, r row) bool {
	for _, t := range f.Terms {
		var value vector.Value
		if t.Calc != nil {
			value, _ = evaluate(t.Calc.SQL[0], pick(r, t.Calc.Reads))
		} else {
			value = r[t.Column]
		}
		if value.Null || !slices.ContainsFunc(t.Values, func(v vector.Value) bool {
			by := value.Compare(v)
			return []bool{by == 0, by != 0, by < 0, by <= 0, by > 0, by >= 0}[t.Op]
		}) {
			return false
		}
	}
	return true
}

func twinProject(p plan.Projection, r row) (out row, ok bool) {
	for _, item := range p.Items {
		switch {
		case item.Constant != nil:
			out = append(out, *item.Constant)
		case item.Calculated:
			value, ok := evaluate(p.Calc.SQL[item.Index], pick(r, p.Calc.Reads))
			if !ok {
				return nil, false
			}
			out = append(out, value)
		default:
			out = append(out, r[item.Index])
		}
	}
	return out, true
}

// keyOf returns some columns as GROUP BY sees them.
func keyOf(r row, columns []int) row {
	key := pick(r, columns)
	for i := range key {
		if key[i].Float == 0 {
			key[i].Float = 0
		}
	}
	return key
}

func groupBy(rows []row, columns []int) map[string][]row {
	groups := map[string][]row{}
	for _, r := range rows {
		key := show(keyOf(r, columns))
		groups[key] = append(groups[key], r)
	}
	return groups
}

// compareExactly puts -0 before 0.
func compareExactly(a, b vector.Value) int {
	if by := a.Compare(b); by != 0 || a.Float != 0 {
		return by
	}
	return cmp.Compare(math.Copysign(1, a.Float), math.Copysign(1, b.Float))
}

func twinAggregate(a *plan.Aggregate, rows []row) (out []row) {
	groups := groupBy(rows, a.Keys)
	if len(groups) == 0 && len(a.Keys) == 0 && !a.Distinct {
		groups[""] = nil
	}
	for _, group := range groups {
		var r row
		if group != nil {
			r = keyOf(group[0], a.Keys)
		}
		for _, c := range a.Calls {
			r = append(r, twinCall(c, group)...)
		}
		out = append(out, r)
	}
	return out
}

func twinCall(c plan.Call, group []row) row {
	var args []row
	seen := map[string]bool{}
	for _, r := range group {
		key := show(keyOf(r, c.Args))
		if (len(c.Args) == 0 || !r[c.Args[len(c.Args)-1]].Null) && (!c.Distinct || !seen[key]) {
			args, seen[key] = append(args, pick(r, c.Args)), true
		}
	}
	lastFirst := func(a, b row) int {
		return cmp.Or(compareExactly(a[len(a)-1], b[len(b)-1]), slices.CompareFunc(a, b, compareExactly))
	}
	switch {
	case c.Func == plan.Count:
		return row{integer(int64(len(args)))}
	case c.Func == plan.Spread:
		return twinSpread(args)
	case len(args) == 0:
		return slices.Repeat(row{null}, len(c.Types))
	case c.Func == plan.Min:
		return slices.MinFunc(args, lastFirst)
	case c.Func == plan.Max:
		return slices.MaxFunc(args, lastFirst)
	}
	return row{twinSum(args, c.Types[0])}
}

func bigOf(v vector.Value) *big.Int {
	n := new(big.Int).Lsh(big.NewInt(v.Wide.Hi), 64)
	return n.Add(n, new(big.Int).SetUint64(v.Wide.Lo)).Add(n, big.NewInt(v.Int))
}

func ratOf(v vector.Value) *big.Rat {
	r := new(big.Rat).SetFloat64(v.Float)
	return r.Add(r, new(big.Rat).SetInt(bigOf(v)))
}

func nearest(r *big.Rat) vector.Value {
	f, _ := r.Float64()
	return double(f)
}

func twinSum(args []row, t vector.Type) vector.Value {
	sum, special := new(big.Rat), 0.0
	for _, a := range args {
		if f := a[0].Float; math.IsNaN(f) || math.IsInf(f, 0) {
			special += f
		} else {
			sum.Add(sum, ratOf(a[0]))
		}
	}
	switch {
	case special != 0:
		return double(special)
	case t.Form == vector.Float:
		return nearest(sum)
	}
	hi, lo := new(big.Int).DivMod(sum.Num(), new(big.Int).Lsh(big.NewInt(1), 64), new(big.Int))
	return vector.Value{Wide: vector.Int128{Hi: hi.Int64(), Lo: lo.Uint64()}}
}

// twinSpread takes two passes, in exact arithmetic.
func twinSpread(args []row) row {
	count := integer(int64(len(args)))
	if len(args) == 0 {
		return row{count, null, null}
	}
	mean, squares := new(big.Rat), new(big.Rat)
	for _, a := range args {
		if f := a[0].Float; math.IsNaN(f) || math.IsInf(f, 0) {
			return row{count, double(math.NaN()), double(math.NaN())}
		}
		mean.Add(mean, ratOf(a[0]))
	}
	mean.Quo(mean, ratOf(count))
	for _, a := range args {
		d := new(big.Rat).Sub(ratOf(a[0]), mean)
		squares.Add(squares, d.Mul(d, d))
	}
	return row{count, nearest(mean), nearest(squares)}
}

func twinJoin(j *plan.Join, lefts, rights []row, rightWidth int) (out []row) {
	for _, left := range lefts {
		var pairs []row
		for _, right := range rights {
			equal := true
			for i := range j.LeftKeys {
				a, b := left[j.LeftKeys[i]], right[j.RightKeys[i]]
				equal = equal && !a.Null && a.Compare(b) == 0
			}
			if equal && twinFilter(j.On, slices.Concat(left, right)) {
				pairs = append(pairs, slices.Concat(left, right))
			}
		}
		switch {
		case j.Kind == plan.Left && pairs == nil:
			out = append(out, slices.Concat(left, slices.Repeat(row{null}, rightWidth)))
		case j.Kind == plan.Inner || j.Kind == plan.Left:
			out = append(out, pairs...)
		case j.Kind == plan.Semi && pairs != nil, j.Kind == plan.Anti && pairs == nil:
			out = append(out, left)
		}
	}
	return out
}

func twinOrder(order []plan.SortKey, a, b row) int {
	for _, key := range order {
		x, y := a[key.Column], b[key.Column]
		by := x.Compare(y)
		if x.Null != y.Null && key.NullsFirst || !x.Null && !y.Null && key.Descending {
			by = -by
		}
		if by != 0 {
			return by
		}
	}
	return 0
}

func twinRank(r *plan.Rank, rows []row) (out []row) {
	for _, group := range groupBy(rows, r.Partition) {
		slices.SortFunc(group, func(a, b row) int { return cmp.Or(twinOrder(r.Order, a, b), slices.CompareFunc(a, b, compareExactly)) })
		var place int64
		for i, ranked := range group {
			if i == 0 || !r.Ties || twinOrder(r.Order, group[i-1], ranked) != 0 {
				place = int64(i + 1)
			}
			if r.Numbered {
				ranked = append(slices.Clip(ranked), integer(place))
			}
			if place > r.Offset && place <= r.Limit {
				out = append(out, ranked)
			}
		}
	}
	return out
}

var summaryTypes = []vector.Type{vector.Bigint, vector.Varchar}

// summarize stands in for any SELECT. It gives a count of each input's rows, and their text. It fails on a row of "fail" alone.
func summarize(inputs [][]row) (out []row, ok bool) {
	for _, rows := range inputs {
		out = append(out, row{integer(int64(len(rows))), null})
		for _, r := range rows {
			if show(r) == `"fail"` {
				return nil, false
			}
			out = append(out, row{null, text(show(r))})
		}
	}
	return out, true
}

// answer is an Env.Ask that runs summarize.
func answer(_ *plan.General, types []vector.Type, q Question) (Answer, error) {
	inputs := make([][][]row, len(q.Instants))
	for i := range inputs {
		inputs[i] = make([][]row, len(q.Inputs))
	}
	for input, spans := range q.Inputs {
		for b, err := range spans.Each {
			if err != nil {
				return Answer{}, err
			}
			for i := range b.Rows {
				r, span := rowAt(b, i)[:len(spans.Types)], rowAt(b, i)[len(spans.Types):]
				for at := span[0].Int; at < span[1].Int; at++ {
					inputs[at][input] = append(inputs[at][input], slices.Repeat([]row{r}, int(span[2].Int))...)
				}
			}
		}
	}
	a := Answer{Changes: vector.NewChanges(types)}
	for at := range inputs {
		rows, ok := summarize(inputs[at])
		if !ok {
			a.Failure = &Failure{Instant: at, Why: "it fails"}
			break
		}
		a.Extend(changesOf(types, int64(at), rows...))
	}
	return a, nil
}
