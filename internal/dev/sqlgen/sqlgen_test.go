package sqlgen

import (
	"slices"
	"strings"
	"testing"
)

var rules = []string{"one", "two", "three"}

func TestACaseDependsOnItsSeedAlone(t *testing.T) {
	inOrder, seen := Generator{Rules: rules}, map[string]bool{}
	const seeds = 3 * PerWorld
	for seed := range uint64(seeds) {
		alone := Generator{Rules: rules}
		a, b := inOrder.Case(seed), alone.Case(seed)
		if a.String() != b.String() {
			t.Fatalf("seed %d gives\n%v\nand\n%v", seed, a, b)
		}
		seen[a.Query.SQL()] = true
	}
	if len(seen) < seeds {
		t.Errorf("%d seeds give %d queries", seeds, len(seen))
	}
}

func TestANodeHasOneShardOfATableAndAnIDOneRow(t *testing.T) {
	for seed := range uint64(30) {
		for _, table := range newWorld(seed).Tables {
			var names []string
			for _, s := range table.Shards {
				names = append(names, s.Nodes...)
				for _, row := range s.Rows {
					names = append(names, row[0])
				}
			}
			slices.Sort(names)
			if count := len(names); len(table.Shards) == 0 || len(slices.Compact(names)) != count {
				t.Errorf("world %d: %s has no shard, or repeats a node or an id", seed, table.Name)
			}
		}
	}
}

func TestQueriesHaveEveryForm(t *testing.T) {
	var g Generator
	var all strings.Builder
	for seed := range uint64(1000) {
		all.WriteString(g.Case(seed).Query.SQL())
	}
	for _, form := range []string{
		"INNER JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN", "CROSS JOIN", "USING", "IS NOT DISTINCT FROM",
		"NOT IN (SELECT", "NOT EXISTS", "ANY (", "> (SELECT", "WITH", "MATERIALIZED", "UNION ALL", "EXCEPT", "INTERSECT", "HAVING", "ROLLUP",
		"GROUP BY ALL", "count(DISTINCT", "FILTER", "SELECT DISTINCT", "OVER", "QUALIFY", "OFFSET", "_node", "SELECT * FROM",
	} {
		if !strings.Contains(all.String(), form) {
			t.Errorf("no query has %q", form)
		}
	}
}

// The planted fault needs an anti join, the rule "two", and a NULL in two shards of t1.
func planted(c Case) bool {
	shards := 0
	for _, t := range c.World.Tables {
		if t.Name == "t1" {
			shards = len(keep(t.Shards, func(s Shard) bool {
				return slices.ContainsFunc(s.Rows, func(row Row) bool { return slices.Contains(row, Null) })
			}))
		}
	}
	return shards >= 2 && strings.Contains(c.Query.SQL(), "ANTI JOIN t1") && !slices.Contains(c.Without, "two")
}

func TestShrinkingLeavesWhatAFaultNeeds(t *testing.T) {
	g, found := Generator{Rules: rules}, 0
	for seed := range uint64(1000) {
		c := g.Case(seed)
		if !planted(c) {
			continue
		}
		found++
		before := c.String()
		small := Shrink(c, rules, planted)
		rows := 0
		for _, table := range small.World.Tables {
			for _, s := range table.Shards {
				rows += len(s.Rows)
			}
		}
		if sql := small.Query.SQL(); !planted(small) || rows != 2 || len(small.Without) != 2 || len(sql) > 120 {
			t.Errorf("seed %d shrinks only to\n%v", seed, small)
		}
		if c.String() != before {
			t.Errorf("seed %d: shrinking changed the case that it was given", seed)
		}
	}
	if found < 5 {
		t.Errorf("only %d cases meet the fault", found)
	}
}

func TestShrinkingKeepsAnOrderTotal(t *testing.T) {
	a, b := sql("a").tagged(1), sql("b").tagged(2)
	q := Query{sql("SELECT @@", list("", ", ", a, b), sql(" ORDER BY @@", list("", ", ", b, a), sql(" LIMIT 1").tagged(3)).tagged(4))}
	var got []string
	for _, smaller := range q.smaller() {
		got = append(got, smaller.SQL())
	}
	want := []string{"SELECT a, b", "SELECT a, b ORDER BY b, a", "SELECT b ORDER BY b LIMIT 1", "SELECT a ORDER BY a LIMIT 1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
