package algebra

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/aggregate"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// Call is an aggregate that Go keeps.
type Call struct {
	Func             plan.Func
	Args             []*sqltree.Node
	Distinct, Merges bool
	Out              []*scalar.Column
}

// Calls are those of one grouping.
type Calls []Call

func (calls Calls) columns() (columns []*scalar.Column) {
	for _, call := range calls {
		columns = append(columns, call.Out...)
	}
	return columns
}

func (calls Calls) needed(need []*scalar.Column) Calls {
	return keep(calls, func(call Call) bool {
		return slices.ContainsFunc(call.Out, func(c *scalar.Column) bool { return slices.Contains(need, c) })
	})
}

// Same reports whether two expressions are written alike.
func Same(a, b *sqltree.Node) bool { return a == b || secret.Shape(a) == secret.Shape(b) }

// Alike reports whether two expressions are, once a virtual column is replaced by its value.
func (c *Context) Alike(a, b *sqltree.Node) bool { return Same(c.Expand(a), c.Expand(b)) }

// Add returns the call with a column of each type. One that is there already is not made again.
func (calls *Calls) Add(c *Context, call Call, types ...string) Call {
	for _, other := range *calls {
		if other.Func == call.Func && other.Distinct == call.Distinct && other.Out[0].Type == types[0] && slices.EqualFunc(other.Args, call.Args, c.Alike) {
			return other
		}
	}
	origin := sqltree.Call(call.Func.String(), call.Args...)
	for _, typ := range types {
		call.Out = append(call.Out, c.Add(scalar.Column{Origin: origin, Type: typ}))
	}
	*calls = append(*calls, call)
	return call
}

// Parts is one of DuckDB's aggregates, made of calls that Go keeps.
type Parts struct {
	aggregate.Split
	Calls Calls
}

// Build adds the calls that make up one of DuckDB's aggregates. It reports false if none do.
func (calls *Calls) Build(c *Context, call *sqltree.Node) (Parts, bool) {
	args := slices.Clone(call.Args())
	types := c.Types(args...)
	p := Parts{Split: aggregate.Of(call.Function(), types...)}
	if !aggregate.IsPlain(call) || !takes(call.Function(), p.Kind, types) {
		return p, false
	}
	if len(args) == 2 && p.SkipsNullValues() {
		args[1] = c.Named(c.Words(args[1]), scalar.Case(sqltree.IsNotNull(args[0]), args[1], sqltree.Null()))
	}
	if p.Kind == aggregate.Variance && types[0] != vector.Double.Name {
		args[0] = scalar.Cast(args[0], vector.Double.Name)
	}
	if filter := call.Get("filter"); filter != nil {
		if len(args) == 0 {
			args = append(args, c.Named("*", scalar.True()))
		}
		args[len(args)-1] = Filtered(c, args[len(args)-1], filter)
	}
	add := func(f plan.Func, types ...string) {
		distinct := call.Bool("distinct") && f != plan.Min && f != plan.Max
		p.Calls = append(p.Calls, calls.Add(c, Call{Func: f, Args: args, Distinct: distinct}, types...))
	}
	switch p.Kind {
	case aggregate.Count:
		add(plan.Count, vector.Bigint.Name)
	case aggregate.Sum:
		add(plan.Sum, sumType(types[0]))
	case aggregate.Min:
		add(plan.Min, types...)
	case aggregate.Max:
		add(plan.Max, types...)
	case aggregate.Mean:
		// The state of a decimal's mean has the sum of its digits.
		add(plan.Count, vector.Bigint.Name)
		add(plan.Sum, p.Fields[1].Type)
	case aggregate.Variance:
		add(plan.Spread, vector.Bigint.Name, vector.Double.Name, vector.Double.Name)
	default:
		return p, false
	}
	return p, true
}

// Filtered returns an aggregate's argument as NULL wherever its FILTER does not hold.
func Filtered(c *Context, arg, filter *sqltree.Node) *sqltree.Node {
	return c.Named(c.Words(arg)+" where "+c.Words(filter), scalar.Case(filter, arg, sqltree.Null()))
}

// takes reports whether Go can keep an aggregate of some types.
func takes(function string, kind aggregate.Kind, types []string) bool {
	for i, name := range types {
		t, held := vector.TypeOf(name)
		if !held || i == len(types)-1 && !t.Ordered() {
			return false
		}
	}
	switch function {
	case "bool_and", "bool_or", "count_if", "countif":
		return slices.Equal(types, []string{vector.Boolean.Name})
	}
	return kind != aggregate.Sum || sumType(types[0]) != ""
}

// sumType returns the type of DuckDB's sum of one, or "" if Go cannot keep it.
func sumType(of string) string {
	switch t := sqltype.Of(of); {
	case t.Is("FLOAT", "DOUBLE"):
		return vector.Double.Name
	case t.Is(sqltype.Decimal):
		return fmt.Sprintf("DECIMAL(38,%d)", t.Scale)
	case t.Is("BOOLEAN") || t.IsInteger() && !t.Is("UHUGEINT"):
		return "HUGEINT"
	}
	return ""
}

// Finish returns the aggregate's value, given that of each column of its calls.
func (p Parts) Finish(values []*sqltree.Node) *sqltree.Node {
	switch {
	case p.Fields == nil:
		return values[0]
	case p.Kind == aggregate.Mean && p.Fields[1].Type == vector.Double.Name:
		return scalar.Infix(values[1], "/", values[0])
	}
	return sqltree.Call("finalize", p.State(values...))
}

// Columns lists those of its calls.
func (p Parts) Columns() []*scalar.Column { return p.Calls.columns() }

// aggregateOf returns a grouping's plan, and the expressions that must be its input's columns.
func aggregateOf(c *Context, keys []*sqltree.Node, calls Calls) (a *plan.Aggregate, inputs []*sqltree.Node) {
	a = &plan.Aggregate{}
	for i, typ := range c.Held(keys...) {
		if !typ.Ordered() {
			c.Reject("grouping by %s, whose type is %s", c.Words(keys[i]), typ.Name)
		}
		a.Keys = append(a.Keys, place(c, &inputs, keys[i]))
	}
	for _, call := range calls {
		made := plan.Call{Func: call.Func, Distinct: call.Distinct, Merges: call.Merges, Types: c.Held(scalar.Refs(call.Out)...)}
		for _, arg := range call.Args {
			made.Args = append(made.Args, place(c, &inputs, arg))
		}
		a.Calls = append(a.Calls, made)
	}
	return a, inputs
}

// place returns the index of an expression in a list, to which it is added unless it is there.
func place(c *Context, list *[]*sqltree.Node, n *sqltree.Node) int {
	if i := slices.IndexFunc(*list, func(other *sqltree.Node) bool { return c.Alike(other, n) }); i >= 0 {
		return i
	}
	*list = append(*list, n)
	return len(*list) - 1
}
