package scalar

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

// print has DuckDB print, in one call, whatever is needed to spell some expressions.
func (e *Env) print(exprs ...*sqltree.Node) {
	var printer dialect.Printer
	pending := map[*sqltree.Node]*string{}
	var add func(n *sqltree.Node)
	add = func(n *sqltree.Node) {
		if _, known := e.texts[n]; n == nil || known || pending[n] != nil {
			return
		}
		pending[n] = new(string)
		if c := e.named(n); c != nil && len(n.Names()) == 1 {
			*pending[n] = sqltree.Ident(n.Names()[0])
		} else {
			printer.Expr(n, pending[n])
		}
		for m := range n.All() {
			if c := e.named(m); c != nil {
				add(c.value)
			}
		}
	}
	for _, n := range exprs {
		add(n)
	}
	e.Fail(printer.Run(e))
	for n, text := range pending {
		e.texts[n] = *text
	}
}

// spell returns the text of an expression that is printed, with each column as name gives it.
func (e *Env) spell(n *sqltree.Node, name func(*Column) string) string {
	text, done := e.texts[n], 0
	var b strings.Builder
	for at, token := range sqltree.Tokens(text) {
		if c := e.byName(strings.Trim(token, `"`)); c != nil {
			b.WriteString(text[done:at] + name(c))
			done = at + len(token)
		}
	}
	return b.String() + text[done:]
}

// sql returns an expression's text over c0, c1 and so on, which are the inputs.
func (e *Env) sql(n *sqltree.Node, inputs []*Column) string {
	return e.spell(e.Expand(n), func(c *Column) string {
		if c.value != nil {
			return "(" + e.sql(c.value, inputs) + ")"
		}
		return fmt.Sprint("c", slices.Index(inputs, c))
	})
}

// probe returns a query of no table that has the types of some expressions.
func (e *Env) probe(exprs []*sqltree.Node) string {
	e.print(exprs...)
	inputs := e.Reads(exprs...)
	list, row := make([]string, len(exprs)), []string{"1"}
	for i, n := range exprs {
		list[i] = e.sql(n, inputs)
	}
	for i, c := range inputs {
		row = append(row, fmt.Sprintf("CAST(NULL AS %s) AS c%d", c.Type, i))
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s)", strings.Join(list, ", "), strings.Join(row, ", "))
}

// typeKey is the same for expressions that are printed, and spelled alike.
func (e *Env) typeKey(n *sqltree.Node) string { return e.texts[e.Expand(n)] }

// Types returns those of some expressions, in DuckDB's spelling.
func (e *Env) Types(exprs ...*sqltree.Node) []string {
	types := make([]string, len(exprs))
	var open []*sqltree.Node
	for i, n := range exprs {
		if c := e.Bare(n); c != nil {
			types[i] = c.Type
		} else if sqltree.IsText(n) {
			types[i] = vector.Varchar.Name
		} else {
			open = append(open, n)
		}
	}
	e.print(open...)
	open = slices.DeleteFunc(open, func(n *sqltree.Node) bool { return e.types[e.typeKey(n)] != "" })
	for i, typ := range e.Common(open) {
		e.types[e.typeKey(open[i])] = typ
	}
	for i, n := range exprs {
		if types[i] == "" {
			types[i] = e.types[e.typeKey(n)]
		}
	}
	return types
}

// Common returns the types of the UNION of some select lists.
func (e *Env) Common(lists ...[]*sqltree.Node) []string {
	types := make([]string, len(lists[0]))
	if len(types) == 0 || e.err != nil {
		return types
	}
	probes := make([]string, len(lists))
	for i, list := range lists {
		probes[i] = e.probe(list)
	}
	columns, err := e.Describe(strings.Join(probes, " UNION ALL "))
	if err != nil || len(columns) != len(types) {
		e.Reject("an expression that has no type by itself")
		return types
	}
	for i, c := range columns {
		types[i] = c.Type
	}
	return types
}

// Held returns the types of some expressions, which vectors must hold.
func (e *Env) Held(exprs ...*sqltree.Node) []vector.Type {
	types := make([]vector.Type, len(exprs))
	for i, name := range e.Types(exprs...) {
		t, ok := vector.TypeOf(name)
		if !ok {
			e.Reject("%s, whose type is %s", e.Words(exprs[i]), name)
		}
		types[i] = t
	}
	return types
}

// Compared returns for each comparison, or IN, the type in which DuckDB makes it.
// That is the zero type unless Go orders it as DuckDB does.
func (e *Env) Compared(comparisons ...*sqltree.Node) []vector.Type {
	types := make([]vector.Type, len(comparisons))
	if len(types) == 0 || e.err != nil {
		return types
	}
	bound, err := e.Plan(e.probe(comparisons))
	if err != nil || len(bound.Items("expressions")) != len(types) {
		// DuckDB cannot write out every plan, and such a condition stays whole.
		return types
	}
	for i, comparison := range bound.Items("expressions") {
		operands := comparison.Items("children")
		if len(operands) < 2 || !strings.HasPrefix(comparison.Type(), "COMPARE_") {
			continue
		}
		if t, ok := vector.TypeOf(boundType(operands[1])); ok && t.Ordered() {
			types[i] = t
		}
	}
	return types
}

// boundType returns the type of an expression in a bound plan, if that is not nested.
func boundType(expr *sqltree.Node) string {
	t := expr.Get("return_type")
	if t == nil {
		t = expr.Get("value", "type")
	}
	switch info := t.Get("type_info"); {
	case info.Text("alias") != "":
		return info.Text("alias")
	case t.Text("id") == "DECIMAL":
		return fmt.Sprintf("DECIMAL(%s,%s)", info.Text("width"), cmp.Or(info.Text("scale"), "0"))
	}
	return t.Text("id")
}
