package lineage

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// operators are those that only compute rows from rows, each with the function that
// derives its output from its children's. Those refer back to it, so init fills it.
var operators map[string]func(w *walk, op *sqltree.Node) []*value

func init() {
	operators = map[string]func(*walk, *sqltree.Node) []*value{
		"LOGICAL_PROJECTION":             (*walk).projection,
		"LOGICAL_FILTER":                 selecting("expressions"),
		"LOGICAL_ORDER_BY":               selecting("orders"),
		"LOGICAL_TOP_N":                  selecting("orders"),
		"LOGICAL_LIMIT":                  selecting("limit_val", "offset_val"),
		"LOGICAL_SAMPLE":                 selecting(),
		"LOGICAL_DISTINCT":               selecting("distinct_targets", "order_by"),
		"LOGICAL_AGGREGATE_AND_GROUP_BY": (*walk).aggregate,
		"LOGICAL_WINDOW":                 (*walk).window,
		"LOGICAL_UNNEST":                 (*walk).unnest,
		"LOGICAL_PIVOT":                  (*walk).pivot,
		"LOGICAL_COMPARISON_JOIN":        (*walk).join,
		"LOGICAL_ANY_JOIN":               (*walk).join,
		"LOGICAL_ASOF_JOIN":              (*walk).join,
		"LOGICAL_CROSS_PRODUCT":          (*walk).join,
		"LOGICAL_POSITIONAL_JOIN":        (*walk).join,
		"LOGICAL_DELIM_JOIN":             (*walk).join,
		"LOGICAL_UNION":                  (*walk).setOperation,
		"LOGICAL_EXCEPT":                 (*walk).setOperation,
		"LOGICAL_INTERSECT":              (*walk).setOperation,
		"LOGICAL_MATERIALIZED_CTE":       (*walk).with,
		"LOGICAL_RECURSIVE_CTE":          (*walk).recursion,
		"LOGICAL_CTE_REF":                (*walk).reference,
		"LOGICAL_GET":                    (*walk).generator,
		"LOGICAL_EXPRESSION_GET":         (*walk).values,
		"LOGICAL_DELIM_GET":              constant("chunk_types"),
		"LOGICAL_CHUNK_GET":              constant("chunk_types"),
		"LOGICAL_EMPTY_RESULT":           constant("return_types"),
		"LOGICAL_DUMMY_SCAN":             func(*walk, *sqltree.Node) []*value { return fresh(1) },
	}
}

// Knows reports whether the walk can follow an operator, named without LOGICAL_.
func Knows(operator string) bool { return operators["LOGICAL_"+operator] != nil }

func (w *walk) operator(op *sqltree.Node) []*value {
	if columns := w.source(op); columns != nil {
		return columns
	}
	follow := operators[op.Type()]
	if follow == nil {
		w.fail("the plan has the unknown operator %q", op.Type())
		return nil
	}
	return follow(w, op)
}

func (w *walk) child(op *sqltree.Node, i int) []*value {
	if children := op.Items("children"); i < len(children) {
		return w.operator(children[i])
	}
	w.fail("the plan's %s lacks an input", op.Type())
	return nil
}

// mapped returns the inputs that a projection map keeps. With none, it keeps all.
func (w *walk) mapped(inputs []*value, indexes []*sqltree.Node) (kept []*value) {
	if len(indexes) == 0 {
		return inputs
	}
	for _, i := range indexes {
		kept = append(kept, w.at(inputs, number(i)))
	}
	return kept
}

func constant(types string) func(*walk, *sqltree.Node) []*value {
	return func(_ *walk, op *sqltree.Node) []*value { return fresh(len(op.Items(types))) }
}

// selecting is an operator that chooses or orders rows by the expressions in some fields.
func selecting(fields ...string) func(*walk, *sqltree.Node) []*value {
	return func(w *walk, op *sqltree.Node) []*value {
		inputs := w.child(op, 0)
		for _, field := range fields {
			w.decide(w.over(op.Get(field), inputs))
		}
		return w.mapped(inputs, slices.Concat(op.Items("projection_map"), op.Items("projections")))
	}
}

func (w *walk) projection(op *sqltree.Node) []*value {
	return w.each(op.Items("expressions"), w.child(op, 0))
}

func (w *walk) aggregate(op *sqltree.Node) []*value {
	inputs := w.child(op, 0)
	groups := w.each(op.Items("groups"), inputs)
	w.decide(groups...)
	return slices.Concat(groups, w.each(op.Items("expressions"), inputs), fresh(len(op.Items("grouping_functions"))))
}

func (w *walk) window(op *sqltree.Node) []*value {
	inputs := w.child(op, 0)
	return slices.Concat(inputs, w.each(op.Items("expressions"), inputs))
}

func (w *walk) unnest(op *sqltree.Node) []*value {
	inputs := w.child(op, 0)
	lists := w.each(op.Items("expressions"), inputs)
	w.decide(lists...)
	return slices.Concat(inputs, lists)
}

func (w *walk) pivot(op *sqltree.Node) []*value {
	w.decide(w.child(op, 0)...)
	return fresh(len(op.Items("bound_pivot", "types")))
}

func (w *walk) join(op *sqltree.Node) []*value {
	left, right := w.child(op, 0), w.child(op, 1)
	both := slices.Concat(left, right)
	w.decide(w.over(op.Get("condition"), both))
	for _, c := range op.Items("conditions") {
		// A comparison has a side over each input, and any other condition is over both.
		if c.Get("right") != nil {
			w.decide(w.over(c.Get("left"), left), w.over(c.Get("right"), right))
		} else {
			w.decide(w.over(c, both))
		}
	}
	w.decide(w.over(op.Get("duplicate_eliminated_columns"), left))
	left, right = w.mapped(left, op.Items("left_projection_map")), w.mapped(right, op.Items("right_projection_map"))
	switch op.Text("join_type") {
	case "SEMI", "ANTI":
		return left
	case "RIGHT_SEMI", "RIGHT_ANTI":
		return right
	case "MARK":
		return slices.Concat(left, fresh(1))
	}
	return slices.Concat(left, right)
}

// unite adds a branch's columns to those of a union.
func (w *walk) unite(columns, branch []*value) {
	for i, v := range columns {
		v.from = append(v.from, w.at(branch, i))
	}
}

func (w *walk) setOperation(op *sqltree.Node) []*value {
	columns := fresh(number(op, "column_count"))
	for _, branch := range op.Items("children") {
		w.unite(columns, w.operator(branch))
	}
	// All but UNION ALL compare whole rows. DuckDB leaves out setop_all if it is true.
	if op.Type() != "LOGICAL_UNION" || op.Text("setop_all") == "false" {
		w.decide(columns...)
	}
	return columns
}

func (w *walk) with(op *sqltree.Node) []*value {
	w.ctes[number(op, "table_index")] = w.child(op, 0)
	return w.child(op, 1)
}

func (w *walk) recursion(op *sqltree.Node) []*value {
	columns := fresh(number(op, "column_count"))
	w.ctes[number(op, "table_index")] = columns
	w.unite(columns, w.child(op, 0))
	w.unite(columns, w.child(op, 1))
	if !op.Bool("union_all") || len(op.Items("key_targets")) > 0 {
		w.decide(columns...)
	}
	return columns
}

func (w *walk) reference(op *sqltree.Node) []*value {
	columns := w.ctes[number(op, "cte_index")]
	if len(columns) != len(op.Items("chunk_types")) {
		w.fail("the plan reads a CTE that it does not make")
	}
	return columns
}

func (w *walk) values(op *sqltree.Node) []*value {
	inputs, columns := w.child(op, 0), fresh(len(op.Items("expr_types")))
	for _, row := range op.Items("expressions") {
		w.unite(columns, w.each(row.Items(), inputs))
	}
	return columns
}

// generator is a table function. DuckDB leaves the references below one as they
// were bound, so all that they could reach counts.
func (w *walk) generator(op *sqltree.Node) []*value {
	var reach func(op *sqltree.Node)
	reach = func(op *sqltree.Node) {
		if columns := w.source(op); columns != nil {
			w.decide(columns...)
			return
		}
		if op.Type() == "LOGICAL_CTE_REF" {
			w.decide(w.ctes[number(op, "cte_index")]...)
		} else if op.Get("function_data", "table") != nil {
			w.fail("the plan reads a table that is no source")
		}
		for _, child := range op.Items("children") {
			reach(child)
		}
	}
	reach(op)
	return fresh(len(op.Items("column_indexes")) + len(op.Items("projected_input")))
}
