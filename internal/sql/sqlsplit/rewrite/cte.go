package rewrite

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
)

// InlineCTEs gives every CTE a name of its own, drops those that nothing reads,
// and puts the rest in the place of their readers. One that is read twice stays,
// unless both readers are sure to see the same rows.
func InlineCTEs(query *sqltree.Node, binder *dialect.Binder, separator string) *sqltree.Node {
	name := func(c *sqltree.CTE) string { return c.Name + separator + "cte" + strconv.Itoa(c.Index) }
	query = sqltree.MapTables(query, name, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		if cte == nil {
			return ref
		}
		path := slices.Clone(ref.Texts("qualified_name", "path"))
		path[len(path)-1] = name(cte)
		return sqltree.RenameTable(sqltree.Aliased(ref), path...)
	})
	return sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if len(n.CTEs()) == 0 {
			return n
		}
		return inlineOwn(dropUnused(n), binder)
	})
}

func readsOf(n *sqltree.Node, cte string) (count int) {
	for m := range n.All() {
		if m.IsTable() && m.Text("table_name") == cte {
			count++
		}
	}
	return count
}

func withoutCTE(q *sqltree.Node, i int) *sqltree.Node {
	return q.WithCTEs(slices.Delete(slices.Clone(q.CTEs()), i, i+1)...)
}

func dropUnused(q *sqltree.Node) *sqltree.Node {
	for i, entry := range slices.Backward(q.CTEs()) {
		if rest := withoutCTE(q, i); readsOf(rest, entry.Text("key")) == 0 {
			q = rest
		}
	}
	return q
}

// inlineOwn inlines what it can of a query's own WITH.
func inlineOwn(q *sqltree.Node, binder *dialect.Binder) *sqltree.Node {
	for i := 0; i < len(q.CTEs()); {
		entry := q.CTEs()[i]
		name, body := entry.Text("key"), entry.Get("value", "query_node")
		if !inlinable(body, readsOf(q, name), binder) {
			i++
			continue
		}
		aliases := entry.Texts("value", "aliases")
		aliases = aliases[:min(len(aliases), len(binder.Columns(body)))]
		q = sqltree.Rewrite(withoutCTE(q, i), func(ref *sqltree.Node) *sqltree.Node {
			if !ref.IsTable() || ref.Text("table_name") != name {
				return ref
			}
			own := ref.Texts("column_name_alias")
			own = append(own, aliases[min(len(own), len(aliases)):]...)
			return sqltree.Derived(sqltree.Clone(body)).As(ref.Alias()).
				With("column_name_alias", sqltree.Strings(own...)).With("sample", ref.Get("sample"))
		})
	}
	return q
}

// inlinable reports whether a CTE's body may take the place of each of its readers.
func inlinable(body *sqltree.Node, readers int, binder *dialect.Binder) bool {
	if readers > maxCopies || readers > 1 && !repeatable(body, binder) {
		return false
	}
	// A volatile body could land where it runs more than once, and one that is
	// not closed could bind to other columns there.
	return !binder.Calls(body, sqltree.Volatile) && binder.Columns(body) != nil
}

const (
	// maxCopies is the most readers for which a CTE is copied, and maxCopied the
	// most tables in it, so that CTEs over CTEs cannot grow without bound.
	maxCopies = 4
	maxCopied = 2
)

// repeatable reports whether a query only joins and filters a few tables.
func repeatable(q *sqltree.Node, binder *dialect.Binder) bool {
	tables := 0
	for n := range q.All() {
		switch {
		case n.IsQuery() && !sqltree.IsFlat(n), n.Get("sample") != nil, n.Type() == "PIVOT":
			return false
		case n.Text("ref_type") == "ASOF", n.Text("ref_type") == "POSITIONAL", binder.KindOf(n)&^sqltree.Clock != 0:
			return false
		case n.IsTable():
			tables++
		}
	}
	return tables <= maxCopied && q.Contains(sqltree.IsStored)
}
