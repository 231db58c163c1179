package secret

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// tracer follows columns and literals through a query to where they are compared.
// It must miss none, so where it cannot tell what a name means, it takes all that it could.
type tracer struct {
	tables  catalog.Catalog
	members []privacy.Member
	// barred holds, for each literal, the members that fall short of a column that it meets.
	barred map[*sqltree.Node]Members
}

// compare gives the literals the columns' labels, and returns the taint of the outcome.
func (t tracer) compare(taints ...taint) taint {
	all := merge(taints...)
	for _, literal := range all.literals {
		t.barred[literal] = t.barred[literal].With(all.short)
	}
	return taint{short: all.short}
}

// arithmetic lists the functions that work with several arguments, and compare none with another.
var arithmetic = []string{
	"+", "-", "*", "/", "//", "%", "||", "concat", "date_part", "date_trunc", "time_bucket", "timezone", "strftime",
	"round", "substr", "substring", "left", "right", "list_value", "row", "struct_pack", "struct_extract",
}

// compares reports whether a node may weigh one of its operands against another.
func compares(n *sqltree.Node) bool {
	switch n.Class() {
	case "", "CASE", "CAST", "COLLATE", "CONJUNCTION", "LAMBDA", "STAR", "TYPE":
		return false
	case "FUNCTION", "WINDOW":
		name := sqltree.Fold(n.Text("function_name"))
		// abs(patient - 4711) is a distance.
		return name == "abs" || name == "sign" || len(n.Args()) > 1 && !slices.Contains(arithmetic, name)
	case "SUBQUERY":
		return n.Get("child") != nil
	}
	return !slices.Contains([]string{"OPERATOR_COALESCE", "OPERATOR_TRY", "ARRAY_CONSTRUCTOR", "STRUCT_EXTRACT"}, n.Type())
}

// value returns the taint of an expression, or of all those in a clause.
func (t tracer) value(n *sqltree.Node, f *frame) taint {
	switch {
	case n.IsQuery():
		return t.query(n, f).all()
	case n.IsColumn():
		return f.lookup(n.Names())
	case n.Class() == "CONSTANT" && n.Text("literal", "kind") != "NULL_LITERAL":
		return taint{literals: []*sqltree.Node{n}}
	}
	var parts []taint
	if n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" {
		parts = append(parts, joined(f.items).all())
	}
	if n.Class() == "LAMBDA" {
		f = f.withParameters(sqltree.LambdaParameters(n))
	}
	n.Map(func(child *sqltree.Node) *sqltree.Node { // only to visit the children
		parts = append(parts, t.value(child, f))
		return child
	})
	if !compares(n) {
		return merge(parts...)
	}
	outcome := t.compare(parts...)
	// A function may also hand a literal on, as least(4711, x) does.
	if n.Class() == "COMPARISON" || n.Class() == "BETWEEN" || n.Text("type") == "COMPARE_IN" {
		return outcome
	}
	return merge(parts...)
}

// condition traces a clause whose value is only tested, as in WHERE patient - 4711.
func (t tracer) condition(clause *sqltree.Node, f *frame) {
	for _, term := range sqltree.Conjuncts(clause) {
		t.compare(t.value(term, f))
	}
}

func (t tracer) query(q *sqltree.Node, outer *frame) (out relation) {
	f := &frame{outer: outer}
	for _, entry := range q.CTEs() {
		cte := t.query(entry.Get("value", "query_node"), f).renamed(entry.Texts("value", "aliases"))
		cte.alias = entry.Text("key")
		f.ctes = append(f.ctes, cte)
	}
	switch q.Type() {
	case "SELECT_NODE":
		return t.selection(q, f)
	case "RECURSIVE_CTE_NODE":
		first := t.query(q.Get("left"), f).opaque()
		first.alias = q.Text("cte_name")
		out = first.beside(t.query(q.Get("right"), &frame{outer: f, ctes: []relation{first}})).opaque()
		// A later round may bring any of its values together.
		t.compare(out.all())
	default:
		out = t.setOperation(q, f)
	}
	f.items = []relation{out}
	t.value(q.Get("modifiers"), f)
	return out
}

func (t tracer) setOperation(q *sqltree.Node, f *frame) relation {
	var branches []relation
	for _, branch := range q.Items("children") {
		branches = append(branches, t.query(branch, f))
	}
	out := joined(branches)
	switch {
	case q.Text("setop_type") == "UNION_BY_NAME":
		out.unordered = true
		return out
	case out.unordered || len(branches) == 0 || len(out.taints) != len(branches)*len(branches[0].taints):
		out = out.opaque()
	default:
		out = relation{names: branches[0].names, taints: make([]taint, len(branches[0].taints))}
		for _, branch := range branches {
			for i, o := range branch.taints {
				out.taints[i] = merge(out.taints[i], o)
			}
		}
	}
	if q.Text("setop_type") != "UNION" {
		for _, o := range slices.Concat(out.taints, out.unnamed) {
			t.compare(o)
		}
	}
	return out
}

func (t tracer) selection(q *sqltree.Node, f *frame) (out relation) {
	t.from(q.Get("from_table"), q, f)
	for _, item := range q.Items("select_list") {
		if sqltree.IsPlainStar(item) {
			out = out.beside(f.star(item, q))
			continue
		}
		value := t.value(item, f)
		own := relation{names: []string{sqltree.ItemName(item)}, taints: []taint{value}}
		// These may yield several columns, under names of their own.
		if item.Function() == "unnest" || item.Class() != "SUBQUERY" && item.Contains(func(n *sqltree.Node) bool { return n.Class() == "STAR" }) {
			own = own.opaque()
		}
		out = out.beside(own)
		if item.Alias() != "" {
			f.aliases = f.aliases.beside(relation{names: []string{item.Alias()}, taints: []taint{value}})
		}
	}
	for _, clause := range []string{"where_clause", "having", "qualify"} {
		t.condition(q.Get(clause), f)
	}
	t.value(q.Get("group_expressions"), f)
	t.value(q.Get("modifiers"), f)
	return out
}

// from adds to the frame the relations of an item in the FROM of q.
func (t tracer) from(item, q *sqltree.Node, f *frame) {
	var r relation
	switch {
	case item.Type() == "EMPTY":
		return
	case item.Type() == "JOIN":
		t.join(item, q, f)
		return
	case sqltree.IsStored(item):
		r = t.table(item, q)
	case item.IsTable():
		r = f.cte(item.Text("table_name"))
	case item.Type() == "SUBQUERY":
		r = t.query(item.Query(), f)
	case item.Get("source") != nil:
		inner := &frame{outer: f}
		t.from(item.Get("source"), nil, inner)
		r.taints = []taint{joined(inner.items).all(), t.value(item.With("source", nil), inner)}
		r = r.opaque()
	default:
		r = relation{taints: []taint{t.value(item, f)}}.opaque()
	}
	r = r.renamed(item.Texts("column_name_alias"))
	r.alias = cmp.Or(sqltree.FromName(item), item.Text("table_name"))
	f.items = append(f.items, r)
}

func (t tracer) join(item, q *sqltree.Node, f *frame) {
	first := len(f.items)
	t.from(item.Get("left"), q, f)
	second := len(f.items)
	t.from(item.Get("right"), q, f)
	left, right := joined(f.items[first:second]), joined(f.items[second:])
	using := item.Texts("using_columns")
	if item.Text("ref_type") == "NATURAL" {
		using = slices.Concat(left.names, right.names)
		t.compare(slices.Concat(left.unnamed, right.unnamed)...)
	}
	for _, name := range using {
		t.compare(left.column(name), right.column(name))
	}
	t.condition(item.Get("condition"), f)
	t.value(item.With("left", nil).With("right", nil).With("condition", nil), f)
	if item.Alias() != "" {
		whole := left.beside(right).opaque()
		whole.alias = item.Alias()
		f.items = append(f.items[:first], whole)
	}
}

func (t tracer) table(ref, q *sqltree.Node) (r relation) {
	table := resolve.Table(ref, t.tables)
	parts := table.Parts
	if q.Get("from_table") == ref && len(ref.Items("column_name_alias")) == 0 {
		parts = namedParts(parts, q.Get("where_clause"))
	}
	plain := ShortOf(t.members, parts)
	for _, c := range resolve.Columns(ref, t.tables) {
		own := taint{short: plain}
		if c.Name == catalog.NodeColumn {
			own.short = nil
		} else if table.Guarded() {
			own.short = ShortOf(t.members, parts, c.Name)
		}
		r.names = append(r.names, c.Name)
		r.taints = append(r.taints, own)
	}
	return r
}

// namedParts returns those that a WHERE over one table keeps by `_node = 'name'` or `_node IN ('name', …)`.
func namedParts(parts []*catalog.Part, where *sqltree.Node) []*catalog.Part {
	for _, term := range sqltree.Conjuncts(where) {
		var operands []*sqltree.Node
		switch term.Type() {
		case "COMPARE_EQUAL":
			operands = []*sqltree.Node{term.Get("left"), term.Get("right")}
		case "COMPARE_IN":
			operands = term.Items("children")
		default:
			continue
		}
		isNode := slices.EqualFunc(operands[0].Names(), []string{catalog.NodeColumn}, sqltree.Same)
		if !isNode || slices.ContainsFunc(operands[1:], func(n *sqltree.Node) bool { return !sqltree.IsText(n) }) {
			continue
		}
		parts = slices.DeleteFunc(slices.Clone(parts), func(part *catalog.Part) bool {
			return !slices.ContainsFunc(operands[1:], func(n *sqltree.Node) bool { return n.Text("literal", "text") == part.Name })
		})
	}
	return parts
}
