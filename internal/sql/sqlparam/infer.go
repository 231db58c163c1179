package sqlparam

import (
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// maxProbes bounds the uses that are asked about by themselves, since each takes a plan.
const maxProbes = 32

// Infer returns the parameters, each with a type: its own, or the one that its place in
// the query calls for, or else text. plan binds a query that has parameters.
//
// DuckDB makes no plan unless it can type every parameter. So if it cannot, each
// use is asked about alone, with NULL for the others, and then each parameter's uses together.
func Infer(query *sqltree.Node, params []Param, plan func(*sqltree.Node) (*sqltree.Node, error)) []Param {
	params = slices.Clone(params)
	ask := func(only func(use) bool, together bool) (p *probe, answered bool) {
		p = &probe{params: params, only: only, together: together}
		tree := p.node(query)
		if len(p.uses) == 0 {
			return p, true
		}
		bound, err := plan(tree)
		if err == nil {
			p.learn(bound)
		}
		return p, err == nil
	}
	all, answered := ask(func(use) bool { return true }, false)
	if !answered && len(all.uses) > 1 {
		uses := all.uses[:min(len(all.uses), maxProbes)]
		for _, u := range uses {
			if params[u.param].Type == "" {
				ask(func(v use) bool { return v == u }, false)
			}
		}
		// A select item matches its GROUP BY only if both have the same parameter.
		for i, u := range uses {
			same := func(v use) bool { return v.param == u.param }
			if params[u.param].Type == "" && slices.ContainsFunc(uses[:i], same) {
				ask(same, true)
			}
		}
	}
	for i := range params {
		if params[i].Type == "" {
			params[i].Type = varchar
		}
	}
	return params
}

// probe is a query in which each use of an untyped parameter is a parameter of its own.
type probe struct {
	params []Param
	// only chooses the uses that are asked about. together makes them all one parameter.
	only     func(use) bool
	together bool
	uses     []use
}

// use is one place in the query at which a parameter stands.
type use struct {
	param, position int
	// operator is set if the use is typed as the other side of one.
	operator string
}

const anyOf = "ANY"

// beside returns the type of a parameter, given that of the other side of its operator.
func (u use) beside(other string) string {
	switch isTime := strings.HasPrefix(other, "TIME"); {
	case u.operator == anyOf && plains[other].word == "":
		return varchar + "[]"
	case u.operator == anyOf:
		return other + "[]"
	case u.operator == "||" && other != "BLOB":
		return ""
	case u.operator == "+" && isTime:
		return "INTERVAL"
	case u.operator == "+" && other == "DATE":
		return "INTEGER"
	case (u.operator == "*" || u.operator == "/") && other == "INTERVAL":
		return "DOUBLE"
	}
	return other
}

func (p *probe) untyped(n *sqltree.Node) bool {
	i := index(n, len(p.params))
	return i >= 0 && p.params[i].Type == ""
}

func (p *probe) use(n *sqltree.Node, operator string) *sqltree.Node {
	u := use{index(n, len(p.params)), n.Position(), operator}
	if !p.only(u) {
		return sqltree.Null().As(n.Alias())
	}
	if !p.together || len(p.uses) == 0 {
		p.uses = append(p.uses, u)
	}
	return n.With("identifier", sqltree.String(strconv.Itoa(len(p.uses))))
}

// text stands for a use that says nothing of its type.
func (p *probe) text(n *sqltree.Node) *sqltree.Node {
	if p.untyped(n) {
		return sqltree.Text(plains[varchar].sample).As(n.Alias())
	}
	return p.node(n)
}

var arithmetic = []string{"+", "-", "*", "/", "//", "%"}

// node adds PostgreSQL's rules where DuckDB has none.
func (p *probe) node(n *sqltree.Node) *sqltree.Node {
	args := n.Args()
	switch {
	case p.untyped(n):
		return p.use(n, "")
	case isParam(n):
		if i := index(n, len(p.params)); i >= 0 {
			constant, _ := p.params[i].sample().constant()
			return constant.As(n.Alias())
		}
		return sqltree.Null().As(n.Alias())
	case p.untyped(anyOperand(n)):
		// x = ANY($1) wants a list of x's type.
		return sqltree.Equal(p.node(n.Get("child")), p.use(anyOperand(n), anyOf)).As(n.Alias())
	case slices.Contains(arithmetic, n.Function()) && len(args) == 2 && p.untyped(args[0]) != p.untyped(args[1]):
		return p.operation(n, args[0], args[1])
	case isIntegerSeries(n):
		for _, arg := range args {
			if p.untyped(arg) {
				p.params[index(arg, len(p.params))].Type = "BIGINT"
			}
		}
	case n.Class() == "COMPARISON" && p.rows(n.Get("left"), n.Get("right")):
		return p.pairs(n.Get("left"), n.Get("right")).As(n.Alias())
	case (n.Type() == "COMPARE_IN" || n.Type() == "COMPARE_NOT_IN") && p.rows(n.Items("children")...):
		return p.pairs(n.Items("children")[0], n.Items("children")[1:]...).As(n.Alias())
	case n.Function() == "||" && len(args) == 2 && p.untyped(args[0]) != p.untyped(args[1]):
		// What is joined to bytes is bytes.
		return n.WithArgs(p.operation(n.As(""), args[0], args[1]), sqltree.Text(""))
	case n.Function() == "||" || n.Function() == "concat":
		for i := range args {
			args[i] = p.text(args[i])
		}
		return n.WithArgs(args...)
	case n.Type() == "OPERATOR_IS_NULL" || n.Type() == "OPERATOR_IS_NOT_NULL":
		return n.With("children", n.Get("children").Map(p.text))
	case n.Get("select_list") != nil:
		return n.With("select_list", nil).Map(p.node).With("select_list", n.Get("select_list").Map(p.text))
	}
	return n.Map(p.node)
}

// anyOperand returns the list in x = ANY(list), which the parser writes as a subquery. It is nil for any other node.
func anyOperand(n *sqltree.Node) *sqltree.Node {
	items := n.Query().Items("select_list")
	if n.Text("subquery_type") != "ANY" || len(items) != 1 || items[0].Function() != "unnest" || len(items[0].Args()) != 1 {
		return nil
	}
	return items[0].Args()[0]
}

// isIntegerSeries reports whether a call makes a series of nothing but integers and parameters.
func isIntegerSeries(n *sqltree.Node) bool {
	return (n.Function() == "range" || n.Function() == "generate_series") && !slices.ContainsFunc(n.Args(), func(arg *sqltree.Node) bool {
		_, isInteger := arg.Integer()
		return !isInteger && !isParam(arg)
	})
}

// operation stands for arithmetic whose untyped operand takes the type of the other.
func (p *probe) operation(n, open, other *sqltree.Node) *sqltree.Node {
	if !p.untyped(open) {
		open, other = other, open
	}
	other = p.node(other)
	return sqltree.Coalesce(p.use(open, n.Function()), other).As(n.Alias())
}

// rows reports whether the nodes are rows of one length, such as (a, b) and ($1, $2), with a parameter to type.
func (p *probe) rows(rows ...*sqltree.Node) bool {
	return slices.ContainsFunc(rows, func(row *sqltree.Node) bool { return slices.ContainsFunc(row.Args(), p.untyped) }) &&
		!slices.ContainsFunc(rows, func(row *sqltree.Node) bool { return row.Function() != "row" || len(row.Args()) != len(rows[0].Args()) })
}

// pairs stands for a comparison of rows, field by field.
func (p *probe) pairs(row *sqltree.Node, others ...*sqltree.Node) *sqltree.Node {
	var terms []*sqltree.Node
	for i, field := range row.Args() {
		fields := []*sqltree.Node{p.node(field)}
		for _, other := range others {
			fields = append(fields, p.node(other.Args()[i]))
		}
		terms = append(terms, sqltree.IsNotNull(sqltree.Coalesce(fields...)))
	}
	return sqltree.And(terms...)
}

// learn gives each parameter the type of its first use that has one.
func (p *probe) learn(plan *sqltree.Node) {
	types := make([]string, len(p.uses))
	for n := range plan.All() {
		if i, err := strconv.Atoi(n.Text("identifier")); err == nil && n.Text("expression_class") == "BOUND_PARAMETER" && i >= 1 && i <= len(types) {
			types[i-1] = typeOf(n.Get("return_type"))
		}
	}
	for i, u := range p.uses {
		if p.params[u.param].Type == "" {
			p.params[u.param].Type = u.beside(types[i])
		}
	}
}

// widened has the types whose parameters take a wider one, so that a comparison neither rounds nor overflows.
var widened = map[string]string{"TINYINT": "SMALLINT", "TIMESTAMP_S": "TIMESTAMP", "TIMESTAMP_SEC": "TIMESTAMP", "TIMESTAMP_MS": "TIMESTAMP"}

// typeOf returns the type for a parameter that a plan has typed, or "".
func typeOf(t *sqltree.Node) string {
	switch name := t.Text("id"); {
	case widened[name] != "":
		return widened[name]
	case t.Text("type_info", "alias") == "JSON":
		return "JSON"
	case plains[name].word != "":
		return name
	case name == "LIST":
		if item := typeOf(t.Get("type_info", "child_type")); plains[item].word != "" {
			return item + "[]"
		}
	}
	return ""
}
