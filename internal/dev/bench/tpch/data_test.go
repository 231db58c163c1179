//go:build cgo

package tpch

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func open(t *testing.T, cache string) (*Data, []Query) {
	t.Helper()
	d, err := Open(t.Context(), cache, 0.005)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	queries, err := d.Queries()
	if err != nil || len(queries) != 22 {
		t.Fatalf("got %d queries, %v", len(queries), err)
	}
	return d, queries
}

func TestCachedDataAnswersAsGenerated(t *testing.T) {
	cache := t.TempDir()
	fresh, queries := open(t, cache)
	before, _ := os.Stat(fresh.Path(Shard{Table: "orders"}))
	cached, _ := open(t, cache)
	if after, _ := os.Stat(cached.Path(Shard{Table: "orders"})); !os.SameFile(before, after) {
		t.Error("the data was generated again")
	}
	for _, q := range queries {
		ref, err := fresh.Reference(q)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(q.SQL, "ORDER BY") == (len(ref.order) == 0) {
			t.Errorf("query %d is taken to sort by %v", q.Number, ref.order)
		}
		answer, err := cached.db.Ask(q.SQL)
		if err == nil {
			err = ref.Check(answer.Rows)
		}
		if err != nil {
			t.Errorf("query %d: %v", q.Number, err)
		}
	}
}

func TestQuartersKeepOrdersWithTheirLines(t *testing.T) {
	d, _ := open(t, t.TempDir())
	count := func(from string) (n int) {
		if err := d.db.QueryRow("SELECT count(*) FROM " + from).Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
	lines := 0
	for q := 1; q <= Quarters; q++ {
		orders := quote(d.Path(Shard{"orders", q}))
		if got, want := count(orders), count("orders")/Quarters; got != want {
			t.Errorf("quarter %d has %d orders, want %d", q, got, want)
		}
		lines += count(fmt.Sprintf("%s JOIN %s ON o_orderkey = l_orderkey", orders, quote(d.Path(Shard{"lineitem", q}))))
	}
	if want := count("lineitem"); lines != want {
		t.Errorf("%d lines lie with their orders, want %d", lines, want)
	}
}

func TestSubstitute(t *testing.T) {
	d, queries := open(t, t.TempDir())
	for _, q := range queries {
		texts := map[string]bool{}
		for seed := range uint64(5) {
			drawn, err := Substitute(q, d.Scale, seed)
			if err == nil {
				_, err = d.Reference(drawn)
			}
			if again, _ := Substitute(q, d.Scale, seed); err != nil || again != drawn {
				t.Fatalf("query %d, seed %d: %v\n%s\n%s", q.Number, seed, err, drawn.SQL, again.SQL)
			}
			texts[drawn.SQL] = true
		}
		if len(texts) < 2 {
			t.Errorf("query %d is the same with every seed", q.Number)
		}
	}
	if _, err := Substitute(Query{9, "SELECT 1"}, 1, 1); err == nil {
		t.Error("a query that lacks its parameter passed for substituted")
	}

	// Query 8 asks about a nation's share of its own region.
	names := regexp.MustCompile(`WHEN nation = ('[^']+').* r_name = ('[^']+')`)
	for seed := range uint64(100) {
		drawn, _ := Substitute(queries[7], d.Scale, seed)
		m := names.FindStringSubmatch(drawn.SQL)
		found, err := d.db.Ask(fmt.Sprintf("FROM nation, region WHERE n_regionkey = r_regionkey AND n_name = %s AND r_name = %s", m[1], m[2]))
		if err != nil || len(found.Rows) != 1 {
			t.Errorf("seed %d puts %s in %s: %v", seed, m[1], m[2], err)
		}
	}
}
