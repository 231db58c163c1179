package shape

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// InlineCTEs returns a query with a derived table at the position of each use of a CTE. Those that are recursive stay.
func InlineCTEs(q *sqltree.Node) *sqltree.Node { return inline(q, nil) }

// inline is given the entry of each CTE that is visible, by its folded name.
func inline(n *sqltree.Node, visible map[string]*sqltree.Node) *sqltree.Node {
	if path := n.Texts("qualified_name", "path"); n.IsTable() && len(path) == 1 && visible[sqltree.Fold(path[0])] != nil {
		cte, names := visible[sqltree.Fold(path[0])], n.Texts("column_name_alias")
		names = append(names, cte.Texts("aliases")[min(len(names), len(cte.Texts("aliases"))):]...)
		return sqltree.Derived(sqltree.Clone(cte.Get("query_node"))).As(cmp.Or(n.Alias(), path[0])).With("column_name_alias", sqltree.Strings(names...)).
			With("sample", n.Get("sample")).With("query_location", n.Get("query_location"))
	}
	if len(n.CTEs()) == 0 {
		return n.Map(func(child *sqltree.Node) *sqltree.Node { return inline(child, visible) })
	}
	inner := map[string]*sqltree.Node{}
	maps.Copy(inner, visible)
	var kept []*sqltree.Node
	for _, entry := range n.CTEs() {
		name := sqltree.Fold(entry.Text("key"))
		if entry.Get("value", "query_node").Type() == "RECURSIVE_CTE_NODE" {
			delete(inner, name)
			kept = append(kept, inline(entry, inner))
		} else {
			inner[name] = inline(entry.Get("value"), inner)
		}
	}
	return inline(n.WithCTEs(), inner).WithCTEs(slices.Clip(kept)...)
}
