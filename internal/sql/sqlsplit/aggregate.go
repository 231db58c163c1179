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

// decompose returns the fills for the placeholders at the shards, and for those in
// the top. It reports false if some call has no exact merge.
func (a *aggregates) decompose(d dialect.Dialect, in aggregateInput) (states, merges []string, ok bool) {
	if len(a.calls) == 0 {
		return nil, nil, true
	}
	texts, args, ok := a.describe(d, in)
	if !ok {
		return nil, nil, false
	}
	for i, call := range a.calls {
		column := sqltree.Ident(stateOf(a.placeholders[i]))
		if in.padded && call.Function() == "count_star" {
			column = "coalesce(" + column + ", 1)"
		}
		types := []string{args[i].Type}[:len(call.Args())]
		state, merge := aggregate.Of(call.Function(), types...).SQL(texts[i], column)
		if state == "" || !portable(args[i]) && call.Function() != "count" {
			return nil, nil, false
		}
		placeholder := sqltree.Ident(a.placeholders[i])
		states = append(states, placeholder, state)
		merges = append(merges, placeholder, merge)
	}
	return states, merges, true
}

// describe returns the text of each call, and the type of its one argument.
func (a *aggregates) describe(d dialect.Dialect, in aggregateInput) (texts []string, args []catalog.Column, ok bool) {
	var out dialect.Printer
	var list []*sqltree.Node
	texts = make([]string, len(a.calls))
	for i, call := range a.calls {
		switch args := call.Args(); len(args) {
		case 0:
			list = append(list, sqltree.Int(1))
		case 1:
			list = append(list, args[0])
		default:
			return nil, nil, false
		}
		out.Expr(call, &texts[i])
	}
	var probe string
	out.Query(sqltree.Select(in.from, list...), &probe)
	if out.Run(d) != nil {
		return nil, nil, false
	}
	args, err := d.Describe(fillOne(probe, in.placeholder, stub(in.columns)))
	return texts, args, err == nil
}
