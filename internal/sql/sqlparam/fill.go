package sqlparam

import (
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Printer returns the text of each query.
type Printer interface {
	Print(queries ...*sqltree.Node) ([]string, error)
}

// Fill returns the query with a constant for each parameter, which must have a
// type and have passed Check. What is wrong is a *sqltree.Problem.
func Fill(query *sqltree.Node, params []Param, printer Printer) (*sqltree.Node, error) {
	names, err := columnNames(query, printer)
	if err != nil {
		return nil, err
	}
	f := filler{params: params, names: names}
	filled := f.fill(query)
	return filled, f.err
}

// columnNames names each select item that has a parameter and no alias, or its name would change with the value.
func columnNames(query *sqltree.Node, printer Printer) (map[*sqltree.Node]string, error) {
	var items, queries []*sqltree.Node
	for q := range query.All() {
		for _, item := range q.Items("select_list") {
			expands := item.Class() == "STAR" || item.Class() != "SUBQUERY" && item.Contains(func(n *sqltree.Node) bool { return n.Bool("columns") })
			if item.Alias() == "" && !expands && item.Contains(isParam) {
				items = append(items, item)
				queries = append(queries, sqltree.Select(nil, item))
			}
		}
	}
	names := map[*sqltree.Node]string{}
	if len(items) == 0 {
		return names, nil
	}
	printed, err := printer.Print(queries...)
	for i, text := range printed {
		names[items[i]] = strings.TrimPrefix(text, "SELECT ")
	}
	return names, err
}

type filler struct {
	params []Param
	names  map[*sqltree.Node]string
	size   int
	err    error
}

func (f *filler) fill(n *sqltree.Node) *sqltree.Node {
	var out *sqltree.Node
	switch child := index(n.Get("child"), len(f.params)); {
	case f.err != nil:
		return n
	case isParam(n):
		out = f.constant(n).As(n.Alias())
	case child >= 0 && f.params[child].Type == unsizedDecimal(n.Get("type_expr")):
		// DuckDB would round it to three places.
		out = f.constant(n.Get("child")).As(n.Alias())
	case n.Type() == "LIMIT_MODIFIER":
		out = n.Map(f.count)
	default:
		out = n.Map(f.fill)
	}
	if name := f.names[n]; name != "" {
		return out.As(name)
	}
	return out
}

// unsizedDecimal returns a parameter's name for a DECIMAL with no width, or a list of such, and otherwise "".
func unsizedDecimal(typ *sqltree.Node) string {
	switch name, of := sqltree.Fold(typ.Text("type_name")), typ.Items("children"); {
	case (name == "decimal" || name == "numeric") && len(of) == 0:
		return decimal
	case name == "list" && len(of) == 1 && unsizedDecimal(of[0]) == decimal:
		return decimal + "[]"
	}
	return ""
}

// count fills a LIMIT or an OFFSET, which the planner can use only as a plain number.
func (f *filler) count(n *sqltree.Node) *sqltree.Node {
	if i := index(n, len(f.params)); i >= 0 && f.params[i].Value != nil {
		if rows, err := strconv.Atoi(*f.params[i].Value); err == nil && rows >= 0 {
			return sqltree.Int(rows)
		}
	}
	return f.fill(n)
}

func (f *filler) constant(n *sqltree.Node) *sqltree.Node {
	i := index(n, len(f.params))
	if i < 0 {
		f.err = n.Errorf("the query has a parameter $%s, and no value for it", n.Text("identifier"))
		return n
	}
	if value := f.params[i].Value; value != nil {
		f.size += len(*value)
		if f.size > MaxBytes {
			f.err = errLong
		}
	}
	constant, why := f.params[i].constant()
	if why != "" {
		f.err = n.Errorf("parameter $%d %s", i+1, why)
		return n
	}
	return constant
}
