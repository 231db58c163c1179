package scalar

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// calc returns the program for some expressions, over a relation whose columns are the layout.
// Each is cast to its output's type if it has another.
func (e *Env) calc(exprs []*sqltree.Node, outputs []vector.Type, layout []*Column) *plan.Calc {
	types, inputs := e.Types(exprs...), e.Reads(exprs...)
	e.print(exprs...)
	c := &plan.Calc{Program: vector.Program{Inputs: e.Held(Refs(inputs)...), Outputs: outputs, Zone: e.zone}}
	for _, input := range inputs {
		c.Reads = append(c.Reads, e.index(input, layout))
	}
	for i, n := range exprs {
		sql := e.sql(n, inputs)
		if types[i] != outputs[i].Name {
			sql = fmt.Sprintf("CAST(%s AS %s)", sql, outputs[i].Name)
		}
		c.SQL, c.Text = append(c.SQL, sql), append(c.Text, e.Words(n))
	}
	return c
}

func (e *Env) index(c *Column, layout []*Column) int {
	i := slices.Index(layout, c)
	if i < 0 {
		e.Reject("%s, which is out of an operator's reach", e.Words(c.Ref()))
	}
	return i
}

// Projection returns what makes some expressions, each as a type, of a relation whose columns are the layout.
func (e *Env) Projection(exprs []*sqltree.Node, types []vector.Type, layout []*Column) (p plan.Projection) {
	var calculated []*sqltree.Node
	var outputs []vector.Type
	for i, n := range exprs {
		item := plan.Item{Type: types[i]}
		switch c := e.Bare(n); {
		case c != nil && c.Type == item.Type.Name:
			item.Index = e.index(c, layout)
		case len(e.Reads(n)) == 0:
			item.Constant = &e.Constants(item.Type, n)[0]
		default:
			item.Index, item.Calculated = len(calculated), true
			calculated, outputs = append(calculated, n), append(outputs, item.Type)
		}
		p.Items = append(p.Items, item)
	}
	if len(calculated) > 0 {
		p.Calc = e.calc(calculated, outputs, layout)
	}
	return p
}

// Condition returns the program that tells whether all of some conditions hold.
func (e *Env) Condition(conditions []*sqltree.Node, layout []*Column) *plan.Calc {
	all := conditions[0]
	if len(conditions) > 1 {
		var words []string
		for _, condition := range conditions {
			words = append(words, "("+e.Words(condition)+")")
		}
		all = e.Named(strings.Join(words, " AND "), sqltree.And(conditions...))
	}
	return e.calc([]*sqltree.Node{all}, []vector.Type{vector.Boolean}, layout)
}

// HasLiterals reports whether some expressions hold a constant of the user's.
func (e *Env) HasLiterals(exprs ...*sqltree.Node) (found bool) {
	e.Walk(sqltree.List(exprs...), func(n *sqltree.Node, _ *Column) {
		found = found || n.Class() == "CONSTANT" && !IsOurs(n) && n.Text("literal", "kind") != "NULL_LITERAL"
	})
	return found
}
