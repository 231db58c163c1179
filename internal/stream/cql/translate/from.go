package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

func (t translator) from(item *sqltree.Node) relation {
	_, isStream := t.StreamAt(item)
	switch {
	case t.failed():
	case item.Get("sample") != nil:
		t.Reject("TABLESAMPLE")
	case isStream:
		return t.stream(item)
	case item.Type() == "JOIN":
		return t.join(item)
	case item.Type() == "EMPTY":
		t.Reject("a SELECT with no FROM")
	case t.readsOnlyTables(item):
		return t.table(item)
	case item.Type() == "SUBQUERY":
		r := t.query(item.Query())
		for i, f := range r.columns {
			if !f.value.IsColumn() || len(f.value.Names()) > 1 {
				r.columns[i].value = t.Define(t.Add(scalar.Column{Name: f.name, Origin: f.value}), f.value).Ref()
			}
		}
		r.columns = r.columns.under(item)
		return r
	default:
		t.Reject("%s in FROM", cmp.Or(item.Get("function").Function(), item.Type()))
	}
	return relation{}
}

func (t translator) stream(ref *sqltree.Node) relation {
	scan := algebra.NewScan(t.Context, ref)
	r := relation{Rel: scan}
	for i, c := range scan.Table.AllColumns() {
		r.columns = append(r.columns, field{name: c.Name, value: scan.Column(c.Name).Ref(), hidden: i >= len(scan.Table.Columns)})
	}
	if scan.Window.Percent > 0 {
		r.Rel = algebra.Where(t.Context, scan, scan.IsDrawn(t.Context))
	}
	r.columns = r.columns.under(ref)
	return r
}

// table returns an item of FROM that reads only tables, and is no join.
func (t translator) table(item *sqltree.Node) relation {
	item = item.As(cmp.Or(sqltree.FromName(item), "derived"))
	var columns, hidden []catalog.Column
	stored := t.Tables.Table(item.Text("table_name"))
	if item.IsTable() && stored != nil && len(item.Items("column_name_alias")) == 0 {
		columns, hidden = stored.Columns, stored.HiddenColumns()
	} else {
		columns = t.Columns(sqltree.Select(item, sqltree.Star()))
	}
	switch {
	case columns == nil:
		t.Reject("a lateral %s", cmp.Or(item.Get("function").Function(), "subquery"))
	case t.IsSecret(item):
		t.Reject("a literal that some holder of a table may not see")
	}
	table := &algebra.Table{From: item}
	r := relation{Rel: table}
	for i, c := range slices.Concat(columns, hidden) {
		column := t.Add(scalar.Column{Name: c.Name, Type: c.Type})
		table.Defs = append(table.Defs, algebra.Def{Column: column, Value: sqltree.Column(item.Alias(), c.Name)})
		r.columns = append(r.columns, field{table: item.Alias(), name: c.Name, value: column.Ref(), hidden: i >= len(columns)})
	}
	return r
}

var joinKinds = map[string]plan.JoinKind{"INNER": plan.Inner, "LEFT": plan.Left, "RIGHT": plan.Left, "SEMI": plan.Semi, "ANTI": plan.Anti}

func (t translator) join(item *sqltree.Node) relation {
	kind, known := joinKinds[item.Text("join_type")]
	switch {
	case !sqltree.IsPlainJoin(item):
		t.Reject("%s JOIN", item.Text("ref_type"))
	case !known:
		t.Reject("%s JOIN", strings.Replace(item.Text("join_type"), "OUTER", "FULL", 1))
	case item.Alias() != "":
		t.Reject("a join with an alias")
	}
	left, right := t.from(item.Get("left")), t.from(item.Get("right"))
	if t.failed() {
		return relation{}
	}
	kept, other := &left, &right
	if item.Text("join_type") == "RIGHT" {
		kept, other = other, kept
	}
	if kind == plan.Left {
		t.store(other)
	}
	columns, on := t.merge(item, left.columns, right.columns)
	s := &selection{translator: t, from: columns}
	for _, condition := range sqltree.Conjuncts(item.Get("condition")) {
		on = append(on, s.resolve(condition, columnsFirst))
	}
	if sqltree.HidesRight(item) {
		columns = left.columns
	}
	// Tables with no condition between them may each have a key to a stream.
	if both := t.joinTables(item, left.Rel, right.Rel); both != nil && len(on) > 0 {
		return relation{Rel: both, columns: columns}
	}
	if sqltree.List(on...).Contains((*sqltree.Node).IsQuery) {
		t.Reject("a subquery in ON")
	}
	return relation{Rel: algebra.NewJoin(t.Context, kind, kept.Rel, other.Rel, on...), columns: columns}
}

// joinTables returns a join as one table, or nil unless both its sides are tables with names of their own.
func (t translator) joinTables(join *sqltree.Node, left, right algebra.Rel) *algebra.Table {
	a, leftIsTable := left.(*algebra.Table)
	b, rightIsTable := right.(*algebra.Table)
	isNamed := func(item *sqltree.Node) bool { return item.Type() == "JOIN" || sqltree.FromName(item) != "" }
	if !leftIsTable || !rightIsTable || !isNamed(join.Get("left")) || !isNamed(join.Get("right")) || !t.readsOnlyTables(join) || t.IsSecret(join) {
		return nil
	}
	return &algebra.Table{From: join.With("left", a.From).With("right", b.From), Defs: slices.Concat(a.Defs, b.Defs)}
}

// store makes a relation's virtual columns real, so that an outer join can pad them with NULLs.
func (t translator) store(r *relation) {
	var defs []algebra.Def
	for i, f := range r.columns {
		if t.Bare(f.value) == nil || t.Bare(f.value) == t.Now {
			defs = append(defs, algebra.Store(t.Context, f.value)...)
			r.columns[i].value = defs[len(defs)-1].Column.Ref()
		}
	}
	if len(defs) > 0 {
		r.Rel = &algebra.Extend{Input: r.Rel, Defs: defs}
	}
}

// merge returns the columns of both sides of a join, and the conditions of its USING.
func (t translator) merge(join *sqltree.Node, left, right scope) (both scope, on []*sqltree.Node) {
	left, right = slices.Clone(left), slices.Clone(right)
	names := join.Texts("using_columns")
	if join.Text("ref_type") == "NATURAL" {
		for _, f := range left.star(sqltree.Star()) {
			if right.star(sqltree.Star()).index(f.name) >= 0 {
				names = append(names, f.name)
			}
		}
	}
	for _, name := range names {
		i, j := left.index(name), right.index(name)
		if i < 0 || j < 0 {
			t.Reject("USING (%s)", name)
			break
		}
		on = append(on, sqltree.Equal(left[i].value, right[j].value))
		one := field{name: left[i].name, value: left[i].value, hidden: left[i].hidden}
		if join.Text("join_type") == "RIGHT" {
			one.value = right[j].value
		}
		left[i].merged, right[j].merged = true, true
		left = slices.Insert(left, i, one)
	}
	return slices.Concat(left, right), on
}
