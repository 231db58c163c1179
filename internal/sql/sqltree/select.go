package sqltree

// IsFlat reports whether a query has no clause but SELECT, FROM and WHERE.
func IsFlat(q *Node) bool {
	return q.Type() == "SELECT_NODE" && len(q.CTEs())+len(q.Items("modifiers")) == 0 && !IsGrouped(q) &&
		q.Get("qualify") == nil && q.Get("sample") == nil
}

// IsGrouped reports whether a SELECT has GROUP BY or HAVING.
func IsGrouped(q *Node) bool {
	return len(q.Items("group_expressions"))+len(q.Items("group_sets")) > 0 || GroupsByAll(q) || q.Get("having") != nil
}

// GroupsByAll reports whether a SELECT has GROUP BY ALL.
func GroupsByAll(q *Node) bool { return q.Text("aggregate_handling") == "FORCE_AGGREGATES" }

// Modifier returns a query's modifier of a type such as "LIMIT_MODIFIER", or nil.
func Modifier(q *Node, typ string) *Node {
	for _, m := range q.Items("modifiers") {
		if m.Type() == typ {
			return m
		}
	}
	return nil
}

// IsPlainDistinct reports whether a modifier is DISTINCT with no ON.
func IsPlainDistinct(modifier *Node) bool {
	return modifier.Type() == "DISTINCT_MODIFIER" && len(modifier.Items("distinct_on_targets")) == 0
}

// OrdersByAll reports whether a modifier is ORDER BY ALL, which the parser writes as a star.
func OrdersByAll(modifier *Node) bool {
	orders := modifier.Items("orders")
	if len(orders) != 1 {
		return false
	}
	star := orders[0].Get("expression")
	return star.Class() == "STAR" && star.Bool("columns") && IsPlainStar(star.With("columns", nil)) &&
		len(star.Items("exclude_list")) == 0 && star.Text("relation_name") == ""
}

// ItemName returns a select item's alias or its column's name, or "".
func ItemName(item *Node) string {
	if names := item.Names(); item.Alias() == "" && len(names) > 0 {
		return names[len(names)-1]
	}
	return item.Alias()
}

// SelectAliases returns the alias of each select item, which is "" for one with none.
func SelectAliases(q *Node) (aliases []string) {
	for _, item := range q.Items("select_list") {
		aliases = append(aliases, item.Alias())
	}
	return aliases
}

// ReadsAllColumns reports whether a SELECT may read its tables' columns without naming them.
func ReadsAllColumns(q *Node) (all bool) {
	body := q.WithCTEs()
	// A subquery's t.* may be the outer t's.
	if body.Contains(func(n *Node) bool { return n.Class() == "STAR" && n.Text("relation_name") != "" }) {
		return true
	}
	body.Walk(func(n *Node) bool {
		all = all || n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE"
		return (!n.IsQuery() || n.Get("select_list") == q.Get("select_list")) && !OrdersByAll(n)
	})
	return all
}
