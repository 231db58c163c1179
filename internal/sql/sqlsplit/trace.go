package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// tracer follows columns and literals through a query to where they are compared.
// It must miss none, so where it cannot tell what a name means, it takes all that it could.
type tracer struct {
	*splitter
	// barred holds, for each literal, the members that fall short of a column that it meets.
	barred map[*sqltree.Node]members
}

// origin is what a value is made from.
type origin struct {
	// short holds the members that fall short of its columns.
	short members
	// literals are those that have not been compared yet.
	literals []*sqltree.Node
}

func mixed(origins ...origin) (all origin) {
	seen := map[*sqltree.Node]bool{}
	for _, o := range origins {
		all.short = all.short.with(o.short)
		for _, literal := range o.literals {
			if !seen[literal] {
				seen[literal] = true
				all.literals = append(all.literals, literal)
			}
		}
	}
	return all
}

// traced is the columns of a query, or of an item of FROM.
type traced struct {
	alias   string
	names   []string
	origins []origin
	// unnamed is the origins of further columns, which could have any name.
	unnamed []origin
	// shuffled says that the columns' places are not known.
	shuffled bool
}

func (r traced) all() origin { return mixed(slices.Concat(r.origins, r.unnamed)...) }

// blurred returns the relation with every column taken for any other.
func (r traced) blurred() traced {
	return traced{alias: r.alias, unnamed: []origin{r.all()}, shuffled: true}
}

// named returns the origins of the columns that are sure to have a name.
func (r traced) named(name string) (found []origin) {
	for i, own := range r.names {
		if sqltree.Same(own, name) {
			found = append(found, r.origins[i])
		}
	}
	return found
}

func (r traced) column(name string) origin { return mixed(append(r.named(name), r.unnamed...)...) }

func (r traced) beside(other traced) traced {
	return traced{
		names: slices.Concat(r.names, other.names), origins: slices.Concat(r.origins, other.origins),
		unnamed: slices.Concat(r.unnamed, other.unnamed), shuffled: r.shuffled || other.shuffled,
	}
}

func (r traced) renamed(names []string) traced {
	if len(names) > 0 && r.shuffled {
		return r.blurred()
	}
	r.names = slices.Clone(r.names)
	copy(r.names, names)
	return r
}

// frame is what the names in one query can mean.
type frame struct {
	items []traced
	// aliases are the select list's.
	aliases traced
	ctes    []traced
	outer   *frame
}

func (f *frame) everything() (all origin) {
	for ; f != nil; f = f.outer {
		all = mixed(all, joined(f.items).all())
	}
	return all
}

func joined(items []traced) (all traced) {
	for _, item := range items {
		all = all.beside(item)
	}
	return all
}

// lookup returns the origin of a dotted name.
func (f *frame) lookup(names []string) origin {
	var maybe []origin
	for at := f; at != nil; at = at.outer {
		found := at.aliases.named(names[0])
		for _, item := range at.items {
			found, maybe = append(found, item.named(names[0])...), append(maybe, item.unnamed...)
		}
		for _, item := range at.items {
			if len(names) > 1 && sqltree.Same(item.alias, names[0]) && len(item.named(names[1]))+len(item.unnamed) > 0 {
				return item.column(names[1])
			}
		}
		if len(found) > 0 {
			return mixed(append(found, maybe...)...)
		}
	}
	// A whole row, a lambda's parameter, or a name that DuckDB made up.
	return f.everything()
}

func (f *frame) cte(name string) traced {
	for ; f != nil; f = f.outer {
		for _, cte := range slices.Backward(f.ctes) {
			if sqltree.Same(cte.alias, name) {
				return cte
			}
		}
	}
	return traced{}.blurred()
}

// compare gives the literals the columns' labels, and returns the origin of the outcome.
func (t tracer) compare(origins ...origin) origin {
	all := mixed(origins...)
	for _, literal := range all.literals {
		t.barred[literal] = t.barred[literal].with(all.short)
	}
	return origin{short: all.short}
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

// value returns the origin of an expression, or of all those in a clause.
func (t tracer) value(n *sqltree.Node, f *frame) origin {
	switch {
	case n.IsQuery():
		return t.query(n, f).all()
	case n.IsColumn():
		return f.lookup(n.Names())
	case n.Class() == "CONSTANT" && n.Text("literal", "kind") != "NULL_LITERAL":
		return origin{literals: []*sqltree.Node{n}}
	}
	var parts []origin
	if n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE" {
		parts = append(parts, joined(f.items).all())
	}
	if n.Class() == "LAMBDA" {
		f = f.withParameters(sqltree.LambdaParameters(n))
	}
	n.Map(func(child *sqltree.Node) *sqltree.Node {
		parts = append(parts, t.value(child, f))
		return child
	})
	if !compares(n) {
		return mixed(parts...)
	}
	outcome := t.compare(parts...)
	// A function may also hand a literal on, as least(4711, x) does.
	if n.Class() == "COMPARISON" || n.Class() == "BETWEEN" || n.Text("type") == "COMPARE_IN" {
		return outcome
	}
	return mixed(parts...)
}

// withParameters returns the frame inside a lambda, whose parameters could stand for anything.
func (f *frame) withParameters(names []string) *frame {
	inner := &frame{outer: f, aliases: traced{names: names}}
	for range names {
		inner.aliases.origins = append(inner.aliases.origins, f.everything())
	}
	return inner
}

// condition traces a clause whose value is only tested, as in WHERE patient - 4711.
func (t tracer) condition(clause *sqltree.Node, f *frame) {
	for _, term := range sqltree.Conjuncts(clause) {
		t.compare(t.value(term, f))
	}
}

func (t tracer) query(q *sqltree.Node, outer *frame) (out traced) {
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
		first := t.query(q.Get("left"), f).blurred()
		first.alias = q.Text("cte_name")
		out = first.beside(t.query(q.Get("right"), &frame{outer: f, ctes: []traced{first}})).blurred()
		// A later round may bring any of its values together.
		t.compare(out.all())
	default:
		out = t.setOperation(q, f)
	}
	f.items = []traced{out}
	t.value(q.Get("modifiers"), f)
	return out
}

func (t tracer) setOperation(q *sqltree.Node, f *frame) traced {
	var branches []traced
	for _, branch := range q.Items("children") {
		branches = append(branches, t.query(branch, f))
	}
	out := joined(branches)
	switch {
	case q.Text("setop_type") == "UNION_BY_NAME":
		out.shuffled = true
		return out
	case out.shuffled || len(branches) == 0 || len(out.origins) != len(branches)*len(branches[0].origins):
		out = out.blurred()
	default:
		out = traced{names: branches[0].names, origins: make([]origin, len(branches[0].origins))}
		for _, branch := range branches {
			for i, o := range branch.origins {
				out.origins[i] = mixed(out.origins[i], o)
			}
		}
	}
	if q.Text("setop_type") != "UNION" {
		for _, o := range slices.Concat(out.origins, out.unnamed) {
			t.compare(o)
		}
	}
	return out
}

func (t tracer) selection(q *sqltree.Node, f *frame) (out traced) {
	t.from(q.Get("from_table"), q, f)
	for _, item := range q.Items("select_list") {
		if sqltree.IsPlainStar(item) {
			out = out.beside(f.star(item, q))
			continue
		}
		value := t.value(item, f)
		own := traced{names: []string{sqltree.ItemName(item)}, origins: []origin{value}}
		// These may yield several columns, under names of their own.
		if item.Function() == "unnest" || item.Class() != "SUBQUERY" && item.Contains(func(n *sqltree.Node) bool { return n.Class() == "STAR" }) {
			own = own.blurred()
		}
		if out = out.beside(own); item.Alias() != "" {
			f.aliases = f.aliases.beside(traced{names: []string{item.Alias()}, origins: []origin{value}})
		}
	}
	for _, clause := range []string{"where_clause", "having", "qualify"} {
		t.condition(q.Get(clause), f)
	}
	t.value(q.Get("group_expressions"), f)
	t.value(q.Get("modifiers"), f)
	return out
}

// star returns the columns of * or t.*, and perhaps some that it leaves out.
func (f *frame) star(star, q *sqltree.Node) traced {
	items := f.items
	if alias := star.Text("relation_name"); alias != "" {
		items = slices.DeleteFunc(slices.Clone(items), func(item traced) bool { return !sqltree.Same(item.alias, alias) })
	}
	if len(items) == 0 {
		return traced{origins: []origin{f.everything()}}.blurred()
	}
	out := joined(items)
	merged, natural := sqltree.MergedNames(q.Get("from_table"))
	out.shuffled = out.shuffled || natural || q.Get("from_table").Contains(sqltree.HidesRight) ||
		len(merged)+len(star.Items("exclude_list"))+len(star.Items("qualified_exclude_list")) > 0
	return out
}

// from adds to the frame the relations of an item in the FROM of q.
func (t tracer) from(item, q *sqltree.Node, f *frame) {
	var r traced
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
		r.origins = []origin{joined(inner.items).all(), t.value(item.With("source", nil), inner)}
		r = r.blurred()
	default:
		r = traced{origins: []origin{t.value(item, f)}}.blurred()
	}
	r = r.renamed(item.Texts("column_name_alias"))
	if r.alias = sqltree.FromName(item); r.alias == "" {
		r.alias = item.Text("table_name")
	}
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
		whole := left.beside(right).blurred()
		whole.alias = item.Alias()
		f.items = append(f.items[:first], whole)
	}
}

func (t tracer) table(ref, q *sqltree.Node) (r traced) {
	table := resolve.Table(ref, t.catalog)
	parts := table.Parts
	if q.Get("from_table") == ref && len(ref.Items("column_name_alias")) == 0 {
		parts = namedParts(parts, q.Get("where_clause"))
	}
	plain := t.shortOf(parts)
	for _, c := range table.Columns {
		own := origin{short: plain}
		// Only a continuous query's own arithmetic meets these.
		if table.IsStream() && slices.Contains(catalog.EventColumns, c.Name) {
			own.short = nil
		} else if table.Guarded() {
			own.short = t.shortOf(parts, c.Name)
		}
		r.names, r.origins = append(r.names, c.Name), append(r.origins, own)
	}
	if ref.Text("schema_name") == sqltree.NodeSchema {
		r.names, r.origins = append(r.names, catalog.NodeColumn), append(r.origins, origin{})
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
		if !slices.EqualFunc(operands[0].Names(), []string{catalog.NodeColumn}, sqltree.Same) || slices.ContainsFunc(operands[1:], func(n *sqltree.Node) bool { return !sqltree.IsText(n) }) {
			continue
		}
		parts = slices.DeleteFunc(slices.Clone(parts), func(part *catalog.Part) bool {
			return !slices.ContainsFunc(operands[1:], func(n *sqltree.Node) bool { return n.Text("literal", "text") == part.Name })
		})
	}
	return parts
}
