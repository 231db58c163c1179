package engine

import (
	"context"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// DuckDB feeds a grouping from each branch of a union in turn, and once one branch has
// ended it can no longer begin to spill. So a grouping that fits after the first shard
// and not after the last runs out of memory, where the same rows in one table would not.

// gather returns the fragment with each union of shards collected whole before it is
// read. That costs a copy of the rows, which can spill, so it is kept for a second try.
func (e *Engine) gather(ctx context.Context, c Checked) (Checked, error) {
	query, err := e.parse(ctx, c.fragment.SQL, fragmentSize, sqltree.Guard)
	if err != nil || !query.Contains(c.unitesShards) || !query.Contains(e.groups) {
		return c, err
	}
	// A materialized CTE would stream its rows on. For a LIMIT in per cent, DuckDB must have them all.
	whole, err := e.parse(ctx, "SELECT 1 LIMIT 100%", fragmentSize, sqltree.Guard)
	if err != nil {
		return c, err
	}
	var collect func(n *sqltree.Node) *sqltree.Node
	collect = func(n *sqltree.Node) *sqltree.Node {
		if c.unitesShards(n) {
			return n.With("modifiers", whole.Get("modifiers"))
		}
		return n.Map(collect)
	}
	text, err := Stubs{e.Binder, ctx}.Print(collect(query))
	if err != nil {
		return c, err
	}
	c.fragment.SQL = text[0]
	return e.Check(ctx, c.fragment)
}

// unitesShards reports whether a node is a plain UNION ALL with a branch straight over an input.
// Only the planner writes those, and they read no outer column, as a LIMIT requires.
func (c Checked) unitesShards(n *sqltree.Node) bool {
	return n.Text("setop_type") == "UNION" && n.Bool("setop_all") && len(n.Items("modifiers")) == 0 &&
		slices.ContainsFunc(n.Items("children"), func(branch *sqltree.Node) bool {
			table := branch.Text("from_table", "table_name")
			return c.unitesShards(branch) || slices.ContainsFunc(c.fragment.Inputs, func(in Input) bool { return in.name == table })
		})
}

// groups reports whether a node has DuckDB keep a table of groups.
func (b *Binder) groups(n *sqltree.Node) bool {
	return b.Kind(n.Function())&sqltree.Aggregate != 0 || len(n.Items("group_expressions")) > 0 || n.Text("aggregate_handling") == "FORCE_AGGREGATES" ||
		n.Type() == "DISTINCT_MODIFIER" || n.Type() == "SET_OPERATION_NODE" && !n.Bool("setop_all")
}
