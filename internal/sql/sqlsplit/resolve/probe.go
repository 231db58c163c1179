package resolve

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// tagPrefix starts the name of the field that marks an operand.
const tagPrefix = "edged#operand"

// probe asks DuckDB for the types of a query's operands. A plan keeps nothing of the syntax,
// so each operand is marked, by being put in a struct and taken out again.
type probe struct {
	d     dialect.Dialect
	query *sqltree.Node
	// tags names the mark of each operand.
	tags map[*sqltree.Node]string
	// selected has those that are select items.
	selected map[*sqltree.Node]bool
	// comparedWith has, for the select item of x IN (SELECT item), that x.
	comparedWith map[*sqltree.Node]*sqltree.Node

	// numbers gives one tag to operands that are written alike in one SELECT, or GROUP BY would not know them.
	numbers map[[3]string]int
	// qualifiers has those with which the query writes each column's name.
	qualifiers map[string][]string
}

func newProbe(query *sqltree.Node, d dialect.Dialect) *probe {
	p := &probe{
		d: d, query: sqltree.Clone(query), tags: map[*sqltree.Node]string{}, comparedWith: map[*sqltree.Node]*sqltree.Node{},
		selected: map[*sqltree.Node]bool{}, numbers: map[[3]string]int{}, qualifiers: map[string][]string{},
	}
	for n := range query.All() {
		if names := n.Names(); len(names) == 2 && !sqltree.ContainsName(p.qualifiers[sqltree.Fold(names[1])], names[0]) {
			p.qualifiers[sqltree.Fold(names[1])] = append(p.qualifiers[sqltree.Fold(names[1])], names[0])
		}
	}
	p.visit(p.query, "")
	return p
}

// visit tags the operands in a part of the SELECT that has a shape.
func (p *probe) visit(n *sqltree.Node, scope string) {
	if n.IsQuery() {
		scope = sqltree.Shape(n)
		for _, item := range n.Items("select_list") {
			p.selected[item] = true
		}
	}
	operands := operandsOf(n)
	if n.Text("subquery_type") == "ANY" {
		for _, item := range n.Query().Items("select_list") {
			p.comparedWith[item] = n.Get("child")
		}
	}
	for i, operand := range operands {
		if !isMarkable(operand) {
			continue
		}
		key := [3]string{scope, "", strconv.Itoa(i)}
		if n.Class() != "" {
			key[1], key[2] = p.shape(n), p.shape(operand)
		}
		if p.numbers[key] == 0 {
			p.numbers[key] = len(p.numbers) + 1
		}
		p.tags[operand] = tagPrefix + strconv.Itoa(p.numbers[key])
	}
	if n.Class() == "STAR" {
		n = n.Get("replace_list")
	}
	n.Map(func(child *sqltree.Node) *sqltree.Node {
		p.visit(child, scope)
		return child
	})
}

// nameOf returns the alias for what takes an operand's place.
func (p *probe) nameOf(n *sqltree.Node) string {
	if p.selected[n] {
		return sqltree.ItemName(n)
	}
	return n.Alias()
}

// shape is [sqltree.Shape], but t.a and a are alike if no other table's a is named.
func (p *probe) shape(n *sqltree.Node) string {
	return sqltree.Shape(sqltree.Rewrite(n, func(m *sqltree.Node) *sqltree.Node {
		if names := m.Names(); len(names) == 2 && len(p.qualifiers[sqltree.Fold(names[1])]) == 1 {
			return sqltree.Column(names[1])
		}
		return m
	}))
}

// namingFunctions read the names of their arguments, or are rows that DuckDB takes apart.
var namingFunctions = []string{"alias", "row", "struct_insert", "struct_pack", "struct_update", "union_value"}

// operandsOf returns the expressions that a node may cast to one type.
func operandsOf(n *sqltree.Node) (operands []*sqltree.Node) {
	switch {
	case n.Type() == "SET_OPERATION_NODE":
		for _, branch := range n.Items("children") {
			operands = append(operands, branch.Items("select_list")...)
		}
		return operands
	case n.Text("subquery_type") == "ANY":
		return append(n.Query().Items("select_list"), n.Get("child"))
	case slices.Contains([]string{"", "CONJUNCTION", "LAMBDA", "STAR", "SUBQUERY", "TYPE"}, n.Class()):
		return nil
	case n.Type() == "GROUPING_FUNCTION" || slices.Contains(namingFunctions, n.Function()):
		return nil
	}
	n.Walk(func(m *sqltree.Node) bool {
		if m == n || m.Class() == "" {
			return true
		}
		operands = append(operands, m)
		return false
	})
	if len(operands) < 2 {
		return nil
	}
	return operands
}

// isMarkable reports whether an expression is one value that may be a time, and means the same inside a mark.
func isMarkable(n *sqltree.Node) bool {
	switch n.Class() {
	case "SUBQUERY":
		return n.Text("subquery_type") == "SCALAR"
	case "CASE", "CAST", "COLUMN_REF", "FUNCTION", "OPERATOR", "WINDOW":
		expands := false
		n.Walk(func(m *sqltree.Node) bool {
			expands = expands || m.Class() == "STAR" && m.Bool("columns")
			return !m.IsQuery()
		})
		return !expands && n.Function() != "row" && n.Function() != "unnest"
	}
	return false
}

// binding is what a plan shows of the operands, by their tags.
type binding struct {
	types map[string]string
	// cast has the TIMESTAMPs that become TIMESTAMPTZ.
	cast map[string]bool
	// castsElsewhere says that so does some column's value which is no operand, or is inside a list or a struct.
	castsElsewhere bool
}

// bind plans the marked query, after an edit unless that is nil.
func (p *probe) bind(change edit) (binding, error) {
	plan, err := planOf(rebuild(p.query, func(n, rebuilt *sqltree.Node) *sqltree.Node {
		if change != nil {
			rebuilt = change(n, rebuilt)
		}
		tag := p.tags[n]
		if tag == "" {
			return rebuilt
		}
		return sqltree.Call("struct_extract", sqltree.Struct(rebuilt.As(tag)), sqltree.Text(tag)).As(p.nameOf(n))
	}), p.d)
	b := binding{types: map[string]string{}, cast: map[string]bool{}}
	for n := range plan.All() {
		if tag := tagOf(n); tag != "" {
			b.types[tag] = n.Text("return_type", "id")
		}
		if !castsToZone(n) {
			continue
		}
		operand := n.Items("children")[0]
		if tag := tagOf(operand); tag != "" && operand.Text("return_type", "id") == timestamp {
			b.cast[tag] = true
		} else if operand.Contains(func(m *sqltree.Node) bool { return m.Text("expression_class") == "BOUND_REF" }) {
			b.castsElsewhere = true
		}
	}
	return b, err
}

func planOf(query *sqltree.Node, d dialect.Dialect) (*sqltree.Node, error) {
	text, err := d.Print(query)
	if err != nil {
		return nil, err
	}
	return d.Plan(text[0])
}

// tagOf returns the tag of a bound expression that is a mark, and else "".
func tagOf(n *sqltree.Node) string {
	if args := n.Items("children"); len(args) == 2 && strings.HasPrefix(args[1].Text("value", "value"), tagPrefix) {
		return args[1].Text("value", "value")
	}
	return ""
}

// castsToZone reports whether a bound expression casts a TIMESTAMP to a TIMESTAMPTZ, at any depth of its type.
func castsToZone(n *sqltree.Node) bool {
	count := func(of *sqltree.Node, id string) (found int) {
		for typ := range of.Get("return_type").All() {
			if typ.Text("id") == id {
				found++
			}
		}
		return found
	}
	operands := n.Items("children")
	return n.Type() == "OPERATOR_CAST" && len(operands) == 1 &&
		count(n, timestamp) < count(operands[0], timestamp) && count(n, timestampTZ) > count(operands[0], timestampTZ)
}
