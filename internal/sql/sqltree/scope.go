package sqltree

import "slices"

// CTE is one entry of a WITH.
type CTE struct {
	Name string
	// Index counts the CTEs of the statement, in the order of their text.
	Index int
}

// MapTables rewrites each table name in FROM through visit, which learns the CTE
// that the name means, or nil for a table. If rename is not nil, it gives each
// CTE its new name.
//
// A CTE is visible to later ones, to its query, and to its own recursive term.
func MapTables(root *Node, rename func(*CTE) string, visit func(ref *Node, cte *CTE) *Node) *Node {
	m := tableMapper{rename: rename, visit: visit}
	if rename == nil {
		m.rename = func(c *CTE) string { return c.Name }
	}
	return m.node(root, nil)
}

type tableMapper struct {
	rename func(*CTE) string
	visit  func(*Node, *CTE) *Node
	count  int
}

func (m *tableMapper) node(n *Node, visible []*CTE) *Node {
	if n.IsTable() {
		path := n.Texts("qualified_name", "path")
		// USING KEY exposes a recursive CTE's rows so far as recurring.name.
		if len(path) == 1 || len(path) == 2 && Same(path[0], "recurring") {
			for _, cte := range slices.Backward(visible) {
				if Same(cte.Name, path[len(path)-1]) {
					return m.visit(n, cte)
				}
			}
		}
		return m.visit(n, nil)
	}
	if !n.IsQuery() {
		return n.Map(func(child *Node) *Node { return m.node(child, visible) })
	}
	var entries []*Node
	for _, entry := range n.CTEs() {
		m.count++
		cte := &CTE{Name: entry.Text("key"), Index: m.count}
		after := append(slices.Clip(visible), cte)
		body := entry.Get("value", "query_node")
		if body.Type() == "RECURSIVE_CTE_NODE" {
			step := m.node(body.Get("right"), after)
			body = m.node(body.With("right", nil), visible).With("right", step).With("cte_name", String(m.rename(cte)))
		} else {
			body = m.node(body, visible)
		}
		entries = append(entries, entry.With("key", String(m.rename(cte))).With("value", entry.Get("value").With("query_node", body)))
		visible = after
	}
	return n.WithCTEs().Map(func(child *Node) *Node { return m.node(child, visible) }).WithCTEs(entries...)
}
