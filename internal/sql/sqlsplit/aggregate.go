package sqlsplit

import (
	"github.com/edged/edged/internal/sql/aggregate"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// aggregates is the calls that shards compute for a top, each with the placeholder
// that stands for it. At a shard the placeholder becomes the call's state, and in
// the top the merge of the states.
type aggregates struct {
	calls        []*sqltree.Node
	placeholders []string
}

// add returns the placeholder for a resolved call.
func (a *aggregates) add(call *sqltree.Node, names *namer) *sqltree.Node {
	i := indexOf(a.calls, call)
	if i < 0 {
		i = len(a.calls)
		a.calls = append(a.calls, call)
		a.placeholders = append(a.placeholders, names.unique(call.Function()))
	}
	return sqltree.Column(a.placeholders[i])
}

// stateOf names the column that holds the states of the aggregate with a placeholder.
func stateOf(placeholder string) string { return placeholder + "state" }

// stateItems returns the select items by which a shard yields the states.
func (a *aggregates) stateItems() (list []*sqltree.Node) {
	for _, placeholder := range a.placeholders {
		list = append(list, sqltree.Column(placeholder).As(stateOf(placeholder)))
	}
	return list
}

// aggregateInput is the rows that aggregates read.
type aggregateInput struct {
	// from is an item of FROM, in which the table placeholder has the columns.
	from        *sqltree.Node
	placeholder string
	columns     []*column
	// padded says that a state may be NULL, for a row that an outer join made up.
	padded bool
}

// decomposition has the fills for the placeholders at the shards, and for those in the top. width is that of a group's states,
// and plain what it would be if none were a sketch.
type decomposition struct {
	states, merges []string
	width, plain   float64
}

// decompose reports false if some call has no merge.
func (a *aggregates) decompose(d dialect.Dialect, in aggregateInput) (parts decomposition, ok bool) {
	if len(a.calls) == 0 {
		return parts, true
	}
	calls, ok := a.describe(d, in)
	if !ok {
		return parts, false
	}
	for i, call := range calls {
		name, column := a.calls[i].Function(), sqltree.Ident(stateOf(a.placeholders[i]))
		if in.padded && name == "count_star" {
			column = "coalesce(" + column + ", 1)"
		}
		split := aggregate.Of(name, []string{call.first.Type, ""}[:len(a.calls[i].Args())]...)
		state, merge := split.SQL(call.text, call.constant, column)
		if state == "" || !portable(call.first) && name != "count" {
			return parts, false
		}
		placeholder := sqltree.Ident(a.placeholders[i])
		parts.states, parts.merges = append(parts.states, placeholder, state), append(parts.merges, placeholder, merge)
		parts.width, parts.plain = parts.width+split.Width(), parts.plain+aggregate.Split{}.Width()
	}
	return parts, true
}

// described is a call's text, its first argument, and the text of its second.
type described struct {
	text, constant string
	first          catalog.Column
}

// describe reports false if any has more than one argument, unless the second is a plain constant.
func (a *aggregates) describe(d dialect.Dialect, in aggregateInput) (calls []described, ok bool) {
	var out dialect.Printer
	var list []*sqltree.Node
	calls = make([]described, len(a.calls))
	for i, call := range a.calls {
		switch args := call.Args(); {
		case len(args) == 0:
			list = append(list, sqltree.Int(1))
		case len(args) == 1:
			list = append(list, args[0])
		case len(args) == 2 && args[1].Class() == "CONSTANT":
			list = append(list, args[0])
			out.Expr(args[1].As(""), &calls[i].constant)
		default:
			return nil, false
		}
		out.Expr(call, &calls[i].text)
	}
	var probe string
	out.Query(sqltree.Select(in.from, list...), &probe)
	if out.Run(d) != nil {
		return nil, false
	}
	args, err := d.Describe(fillOne(probe, in.placeholder, stub(in.columns)))
	for i, arg := range args {
		calls[i].first = arg
	}
	return calls, err == nil
}
