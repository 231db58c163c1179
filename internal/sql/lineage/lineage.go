// Package lineage finds the columns that shape a query's answer, from DuckDB's
// bound plan, in which stars, COLUMNS, positions, whole rows, USING, NATURAL,
// macros and correlations have all become references by number.
//
// A column shapes the answer if the answer is computed from it, or if it decides
// which rows there are or their order: in a filter, a join, a group, a DISTINCT, a
// sort, a limit or a set operation. One that is only carried along and then
// dropped does not.
//
// No label rests on this walk. A site labels a fragment by the columns that it is
// given, and the walk only tells the planner which it need not ask for.
package lineage

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Column is a column of a source, by its position.
type Column struct{ Source, Index int }

// Shaping is the columns that shape an answer, of each source that the plan has.
type Shaping struct {
	Sources map[int]bool
	Columns map[Column]bool
}

// Source returns a table as an item of FROM that [Walk] knows by the number.
//
// A plan keeps no alias and no field of ours, but it keeps constants. So the table is
// wrapped in a filter that always holds, on a tag: the prefix and the number. The
// prefix must be in no other text of the query.
func Source(table *sqltree.Node, prefix string, number int) *sqltree.Node {
	tag := sqltree.Text(prefix + strconv.Itoa(number))
	tagged := sqltree.Select(sqltree.Table(table.Texts("qualified_name", "path")...), sqltree.Star()).With("where_clause", sqltree.Equal(tag, tag))
	return sqltree.Derived(tagged).As(table.Alias()).
		With("column_name_alias", sqltree.Strings(table.Texts("column_name_alias")...)).With("sample", table.Get("sample"))
}

// sourceNumber returns the number of the [Source] whose filter an operator is, if it is one.
func sourceNumber(op *sqltree.Node, prefix string) (number int, found bool, err error) {
	if op.Type() != "LOGICAL_FILTER" {
		return 0, false, nil
	}
	for n := range op.Get("expressions").All() {
		if digits, isTag := strings.CutPrefix(n.Text("value", "value"), prefix); isTag {
			number, err = strconv.Atoi(digits)
			return number, true, err
		}
	}
	return 0, false, nil
}

// value is a column of an operator's output, and what it is computed from. A
// recursive CTE makes a cycle.
type value struct {
	from    []*value
	column  *Column
	visited bool
}

type walk struct {
	prefix string
	ctes   map[int][]*value
	// deciding holds the values on which rows or their order depend.
	deciding []*value
	sources  map[int]bool
	err      error
}

// Walk follows a plan from json_serialize_plan, whose tables are each a [Source].
// It fails on anything that it cannot account for.
func Walk(plan *sqltree.Node, prefix string) (Shaping, error) {
	w := &walk{prefix: prefix, ctes: map[int][]*value{}, sources: map[int]bool{}}
	w.decide(w.operator(plan)...)
	return Shaping{Sources: w.sources, Columns: columnsBehind(w.deciding)}, w.err
}

// columnsBehind returns the sources' columns from which some values are computed.
func columnsBehind(values []*value) map[Column]bool {
	columns := map[Column]bool{}
	stack := slices.Clone(values)
	for len(stack) > 0 {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if v.visited {
			continue
		}
		v.visited = true
		stack = append(stack, v.from...)
		if v.column != nil {
			columns[*v.column] = true
		}
	}
	return columns
}

func (w *walk) decide(values ...*value) { w.deciding = append(w.deciding, values...) }

func (w *walk) fail(format string, args ...any) {
	w.err = errors.Join(w.err, fmt.Errorf(format, args...))
}

// number reads a field, which DuckDB leaves out if it is 0. The index of a virtual
// column is past any int, and no caller uses one.
func number(n *sqltree.Node, path ...string) int {
	i, _ := strconv.Atoi(n.Text(path...))
	return i
}

// at returns the input with an index.
func (w *walk) at(inputs []*value, i int) *value {
	if i < 0 || i >= len(inputs) {
		w.fail("the plan refers to column %d of %d", i, len(inputs))
		return &value{}
	}
	return inputs[i]
}

// over returns the value of expressions, anywhere in a tree, over the inputs.
func (w *walk) over(tree *sqltree.Node, inputs []*value) *value {
	v := &value{}
	tree.Walk(func(n *sqltree.Node) bool {
		switch n.Text("expression_class") {
		case "BOUND_REF":
			v.from = append(v.from, w.at(inputs, number(n, "index")))
		case "BOUND_COLUMN_REF", "BOUND_SUBQUERY":
			w.fail("the plan has an expression that is not resolved")
		}
		// A lambda's references are to its own parameters. What it captures is an argument of its caller.
		return n.Get("lambda_expr") == nil
	})
	return v
}

func (w *walk) each(expressions []*sqltree.Node, inputs []*value) (values []*value) {
	for _, e := range expressions {
		values = append(values, w.over(e, inputs))
	}
	return values
}

// fresh returns values that come from no source.
func fresh(count int) []*value {
	values := make([]*value, count)
	for i := range values {
		values[i] = &value{}
	}
	return values
}

// source returns the columns of the Source that an operator is, or nil.
func (w *walk) source(op *sqltree.Node) []*value {
	id, found, err := sourceNumber(op, w.prefix)
	if !found {
		return nil
	}
	values := fresh(len(op.Items("children")[0].Items("expressions")))
	if err != nil || len(values) == 0 {
		w.fail("the plan has changed a source")
	}
	for i, v := range values {
		v.column = &Column{id, i}
	}
	w.sources[id] = true
	return values
}
