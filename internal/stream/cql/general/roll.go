package general

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/aggregate"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
	"github.com/edged/edged/internal/stream/plan"
)

// mapAggregates rewrites each aggregate of a SELECT through f. It returns nil if there is
// none, if f returns nil for one, or if a subquery may have one that is this SELECT's.
func (b *builder) mapAggregates(q *sqltree.Node, f func(call *sqltree.Node) *sqltree.Node) *sqltree.Node {
	found, failed := false, false
	var visit func(n *sqltree.Node) *sqltree.Node
	visit = func(n *sqltree.Node) *sqltree.Node {
		switch {
		case n.IsQuery():
			failed = failed || b.Calls(n, sqltree.Aggregate) && b.Binder.Columns(n) == nil
			return n
		case b.KindOf(n) != sqltree.Aggregate:
			return n.Map(visit)
		}
		made := f(n)
		found, failed = true, failed || made == nil
		return made.As(n.Alias())
	}
	top := q.WithCTEs().With("from_table", nil).Map(visit)
	if failed || !found {
		return nil
	}
	// An item with no alias is named after its text.
	list := slices.Clone(top.Items("select_list"))
	for i, item := range q.Items("select_list") {
		if item != list[i] && item.Alias() == "" {
			list[i] = list[i].As(strings.TrimPrefix(b.print(sqltree.Select(nil, item)), "SELECT "))
		}
	}
	return top.With("select_list", sqltree.List(list...)).With("from_table", q.Get("from_table")).WithCTEs(q.CTEs()...)
}

// rolling is the work that a SELECT's aggregates give to the sources of one stream.
type rolling struct {
	*source
	q     *sqltree.Node
	keys  []algebra.Def
	calls algebra.Calls
	// measures are the columns of those that the query reads.
	measures []*scalar.Column
}

// roll returns a SELECT over groups of the stream's events, or as it is if it tells those from events.
func (s *source) roll(q *sqltree.Node) *sqltree.Node {
	if shape.ReadsAll(q, s.ref.Alias()) || s.Calls(q, sqltree.Volatile|sqltree.Opaque) || !s.areKeys(s.named()) {
		return q
	}
	r := &rolling{source: s, q: q}
	rolled := s.mapAggregates(q, r.merged)
	if rolled == nil {
		return q
	}
	s.rolled = true
	s.scan.Roll(r.keys, r.calls)
	for _, key := range r.keys {
		s.read(key.Column)
	}
	for _, column := range r.measures {
		s.shown = append(s.shown, sqltree.Column(s.read(column)).As(measureName(column)))
	}
	return rolled
}

func measureName(column *scalar.Column) string { return column.Ref().Names()[0] }

// measure returns the name by which the query reads a column of a call.
func (r *rolling) measure(column *scalar.Column) *sqltree.Node {
	if !slices.Contains(r.measures, column) {
		r.measures = append(r.measures, column)
	}
	return sqltree.Column(r.ref.Alias(), measureName(column))
}

// atSource returns a call over the scan's columns, or nil if its sources are not to work out its arguments.
func (r *rolling) atSource(call *sqltree.Node) *sqltree.Node {
	// A failure at the source would be counted, though a join or a later filter might have dropped the event.
	first := r.q.Get("from_table") == r.ref && r.q.Get("where_clause") == nil && r.input == r.scan
	parts := call.Args()
	if filter := call.Get("filter"); filter != nil {
		parts = append(parts, filter)
	}
	for i, part := range parts {
		parts[i] = r.own(r.q, part)
		if parts[i] == nil || !r.scan.Owns(r.Context, parts[i]) || !first && algebra.MayFail(r.Context, parts[i]) {
			return nil
		}
	}
	if args := len(call.Args()); args < len(parts) {
		return call.WithArgs(parts[:args]...).With("filter", parts[args])
	}
	return call.WithArgs(parts...)
}

// merged returns an aggregate's value from the groups of events, or nil.
func (r *rolling) merged(call *sqltree.Node) *sqltree.Node {
	if call.Bool("distinct") {
		return call
	}
	if own := r.atSource(call); own != nil {
		parts, ok := r.calls.Build(r.Context, own)
		switch {
		case ok:
			return r.merge(parts)
		case parts.Kind == aggregate.Sketch && aggregate.IsPlain(call):
			return r.sketch(own)
		}
	}
	if sqltree.IgnoresDuplicates(call) {
		return call
	}
	return nil
}

// merge returns an aggregate's value from the calls that the sources make.
func (r *rolling) merge(parts algebra.Parts) *sqltree.Node {
	var values []*sqltree.Node
	for _, call := range parts.Calls {
		first, last := r.measure(call.Out[0]), r.measure(call.Out[len(call.Out)-1])
		extreme := map[plan.Func]string{plan.Min: "min", plan.Max: "max"}[call.Func]
		switch {
		case call.Func == plan.Spread:
			return sqltree.Call("finalize", sqltree.Call("combine_aggr", parts.State(first, r.measure(call.Out[1]), last)))
		case call.Func == plan.Count:
			values = append(values, sqltree.Cast(sqltree.Coalesce(sqltree.Call("sum", first), sqltree.Int(0)), vector.Bigint.Name))
		case call.Func == plan.Sum:
			values = append(values, sqltree.Call("sum", first))
		case len(call.Out) == 1:
			values = append(values, sqltree.Call(extreme, first))
		default:
			values = append(values, sqltree.Call("arg_"+extreme+"_null", first, last))
		}
	}
	return parts.Finish(values)
}

// sketch returns a HyperLogLog's estimate from one value for each of its registers, which is the
// one that sets it. DuckDB makes the same sketch of those as of all the values.
func (r *rolling) sketch(call *sqltree.Node) *sqltree.Node {
	value := call.Args()[0]
	typ, held := vector.TypeOf(r.Types(value)[0])
	if !held {
		return nil
	}
	if filter := call.Get("filter"); filter != nil {
		value = algebra.Filtered(r.Context, value, filter)
	}
	bits := func(operator string, operand int64) *sqltree.Node {
		return scalar.Cast(scalar.Infix(sqltree.Call("hash", value), operator, scalar.Int(operand)), vector.Bigint.Name)
	}
	rest := scalar.Infix(bits(">>", aggregate.SketchBits), "|", scalar.Int(1<<(64-aggregate.SketchBits)))
	lowestBit := scalar.Infix(rest, "&", scalar.Infix(scalar.Int(0), "-", rest))
	rank := r.Named("its rank", scalar.Case(sqltree.IsNotNull(value), lowestBit, sqltree.Null()))
	// A source whose DuckDB hashes otherwise cannot tell which value that is, and sends each.
	register := scalar.Case(r.hashesAlike(), bits("&", 1<<aggregate.SketchBits-1), bits(">>", 1))
	r.keys = append(r.keys, algebra.Store(r.Context, r.Named("the register of "+r.Words(value), register))...)
	setter := r.calls.Add(r.Context, algebra.Call{Func: plan.Max, Args: []*sqltree.Node{value, rank}}, typ.Name, vector.Bigint.Name)
	return call.WithArgs(r.measure(setter.Out[0])).With("filter", nil)
}

// hashesAlike returns the condition that hash() is what it is here.
func (r *rolling) hashesAlike() *sqltree.Node {
	sample := sqltree.Call("hash", scalar.Text("a text of several words"), scalar.Int(1<<40), scalar.Cast(scalar.Int(1), vector.Double.Name))
	sample = scalar.Cast(scalar.Infix(sample, ">>", scalar.Int(1)), vector.Bigint.Name)
	return sqltree.Equal(sample, scalar.Int(r.Constants(vector.Bigint, sample)[0].Int))
}
