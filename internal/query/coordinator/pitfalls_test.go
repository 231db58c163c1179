//go:build cgo

package coordinator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/testenv"
)

// The faults that distributed SQL engines are known for, each with its right value.

func TestOuterJoins(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.node("a").csv("kept", "k,flag\n1,1\n2,0\n3,1\n,1\n")
	c.node("b").csv("padded", "k,v\n1,10\n2,20\n")
	c.node("c").csv("padded", "k,v\n1,11\n9,90\n")
	c.settle()
	const from = "SELECT kept.k, v FROM kept LEFT JOIN padded ON kept.k = padded.k "
	c.gives(t, from+"ORDER BY ALL", "1,10|1,11|2,20|3,NULL|NULL,NULL")
	c.gives(t, from+"WHERE v IS NULL ORDER BY ALL", "3,NULL|NULL,NULL")
	c.gives(t, from+"WHERE v > 10 ORDER BY ALL", "1,11|2,20")
	c.gives(t, from+"WHERE coalesce(v, 0) < 11 ORDER BY ALL", "1,10|3,NULL|NULL,NULL")
	c.gives(t, from+"AND flag = 1 ORDER BY ALL", "1,10|1,11|2,NULL|3,NULL|NULL,NULL")
	c.gives(t, from+"AND v = 20 ORDER BY ALL", "1,NULL|2,20|3,NULL|NULL,NULL")
	c.gives(t, from+"AND kept._node = 'nowhere' ORDER BY ALL", "1,NULL|2,NULL|3,NULL|NULL,NULL")
	c.gives(t, from+"AND padded._node = 'c' ORDER BY ALL", "1,11|2,NULL|3,NULL|NULL,NULL")
	c.gives(t, from+"WHERE padded._node IS DISTINCT FROM 'b' ORDER BY ALL", "1,11|3,NULL|NULL,NULL")
	c.gives(t, "SELECT k, v FROM kept FULL JOIN padded USING (k) ORDER BY ALL", "1,10|1,11|2,20|3,NULL|9,90|NULL,NULL")
}

func TestPaddedKeysAreOnEveryNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	for _, n := range c.nodes {
		n.ProveEagerly()
	}
	c.spread("kept", "SELECT i AS k FROM range(6) r(i)", "a", "b")
	c.spread("padded", "SELECT i AS k FROM range(2) r(i)", "a", "b")
	const from = " FROM kept LEFT JOIN padded ON kept.k = padded.k"
	// The second round has the proof that the tables are partitioned alike.
	for range 2 {
		c.gives(t, "FROM (SELECT padded.k, count(*)"+from+" GROUP BY 1) ORDER BY ALL", "0,1|1,1|NULL,4")
		c.gives(t, "SELECT count(*) FROM (SELECT DISTINCT padded.k"+from+")", "3")
		c.quiesce()
	}
}

func TestNulls(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.node("a").csv("probe", "k,name\n1,one\n2,two\n,none\n")
	many := "k,n\n"
	for i := range 300 {
		many += fmt.Sprintf("%d,%d\n", i+2, i)
	}
	c.node("b").csv("wide", many)
	c.node("c").csv("wide", "k,n\n,-1\n500,-2\n")
	c.settle()
	c.gives(t, "SELECT name FROM probe WHERE k NOT IN (SELECT k FROM wide)", "")
	c.gives(t, "SELECT name FROM probe WHERE k NOT IN (SELECT k FROM wide WHERE _node = 'b')", "one")
	c.gives(t, "SELECT name FROM probe WHERE k NOT IN (SELECT k FROM wide WHERE n > 999) ORDER BY 1", "none|one|two")
	c.gives(t, "SELECT name FROM probe p WHERE NOT EXISTS (FROM wide WHERE k = p.k) ORDER BY 1", "none|one")
	c.gives(t, "SELECT name, n FROM probe p JOIN wide w ON p.k IS NOT DISTINCT FROM w.k ORDER BY 1", "none,-1|two,0")
	c.gives(t, "SELECT name, n FROM probe p JOIN wide w ON p.k = coalesce(w.k, 1) ORDER BY 1", "one,-1|two,0")
	c.gives(t, "SELECT name, n FROM probe p JOIN wide w ON coalesce(p.k, 500) = w.k ORDER BY 1", "none,-2|two,0")
}

func TestAggregatesAndLimits(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.node("a").csv("t", "g,v\nx,1\nx,1\nx,1\ny,5\nz,4\n")
	c.node("b").csv("t", "g,v\nx,9\nw,6\nz,4\n")
	c.node("c").csv("t", "g,v\n")
	c.node("c").csv("names", "g,name\nz,zed\nw,dub\n")
	c.settle()
	c.gives(t, "SELECT avg(v) FROM t WHERE g = 'x'", "3.0")
	c.gives(t, "SELECT count(DISTINCT v), sum(DISTINCT v), count(DISTINCT g) FROM t", "5,25,4")
	c.gives(t, "SELECT g FROM t GROUP BY g HAVING count(*) = 2", "z")
	c.gives(t, "SELECT g, sum(v) FROM t WHERE g <> 'x' GROUP BY g ORDER BY 2 DESC LIMIT 1", "z,8")
	c.gives(t, "SELECT count(*), count(v), sum(v), avg(v), min(v) FROM t WHERE v > 99", "0,0,NULL,NULL,NULL")
	c.gives(t, "SELECT count(*), sum(v) FROM t WHERE _node = 'nowhere'", "0,NULL")
	c.gives(t, "SELECT x.to_json() FROM t x WHERE _node <> 'c' AND v = 9", `{"g":"x","v":9}`)
	c.gives(t, "SELECT count(*), sum(v) FROM t WHERE _node = 'c'", "0,NULL")
	c.gives(t, "SELECT g, count(*) FROM t WHERE _node = 'nowhere' GROUP BY g", "")

	c.gives(t, "SELECT v FROM t ORDER BY v LIMIT 3 OFFSET 3", "4|4|5")
	c.gives(t, "SELECT count(*) FROM (FROM t LIMIT 100 OFFSET 2)", "6")
	c.gives(t, "SELECT v, name FROM t JOIN names USING (g) ORDER BY v LIMIT 1", "4,zed")
	c.gives(t, "SELECT DISTINCT v FROM t ORDER BY v LIMIT 3", "1|4|5")
	c.gives(t, "SELECT count(*) FROM t LIMIT 1", "8")
}

// DuckDB crashes on it only now and then, so the test is that no site is asked.
func TestDenseRankWithNoOrder(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.spread("t", "SELECT i AS k FROM range(3) r(i)", "a", "b")
	got, p, err := c.node("a").askSkewed("SELECT dense_rank() OVER (), rank_dense() OVER w AS r FROM t WINDOW w AS (PARTITION BY k)", 0)
	must(t, err)
	if flat(got) != "1,1|1,1|1,1" || got.Columns[0] != "dense_rank() OVER ()" || strings.Count(p.String(), " rank() OVER") != 2 {
		t.Errorf("got %q as %q by\n%v", flat(got), got.Columns, p)
	}
	c.gives(t, "SELECT dense_rank() OVER w FROM t WINDOW w AS (ORDER BY k // 2) ORDER BY 1", "1|1|2")
}

func TestTypes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.spread("narrow", "SELECT i::TINYINT AS k, 'n' || i AS name FROM range(-2, 3) r(i)", "a")
	c.spread("broad", "SELECT i AS k, (i / 2)::DOUBLE AS d, (i / 4)::DECIMAL(9, 2) AS x, i::UBIGINT + 18446744073709551000::UBIGINT AS u FROM range(600) r(i)", "b", "c")
	c.gives(t, "SELECT name FROM narrow JOIN broad USING (k) ORDER BY 1", "n0|n1|n2")
	c.gives(t, "SELECT name, broad.k FROM narrow JOIN broad ON narrow.k = d ORDER BY 1", "n0,0|n1,2|n2,4")
	c.gives(t, "SELECT name, broad.k FROM narrow JOIN broad ON narrow.k = x ORDER BY 1", "n0,0|n1,4|n2,8")
	c.gives(t, "SELECT sum(u) FROM broad", "11068046444225730779700")

	c.node("a").csv("mixed", "id,Value,extra,odd\n1,2,x,5\n")
	c.node("b").csv("mixed", "VALUE,ID,odd\n2.5,2,five\nnan,3,\n")
	c.node("c").csv("mixed", "value,id,extra,odd\n,4,,\n")
	c.settle()
	c.gives(t, "SELECT id, value, extra FROM mixed ORDER BY id", "1,2.0,x|2,2.5,NULL|3,nan,NULL|4,NULL,NULL")
	c.gives(t, "SELECT max(value), count(*) FILTER (value > 100), isnan(sum(value)) FROM mixed", "nan,1,true")
	c.node("c").fails("SELECT odd FROM mixed", fault.Invalid, "column odd of table mixed", "BIGINT on node a", "VARCHAR on node b")
	c.node("a").configure(c.node("a").config + "columns.odd.type = 'varchar'\n")
	c.node("c").gives("SELECT odd FROM mixed WHERE id < 3 ORDER BY id", "5|five")
}

func TestContext(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.spread("t", "SELECT i AS k, TIMESTAMPTZ '2024-01-01 20:00:00+00' AS at_ FROM range(2000) r(i)", "a", "b")
	c.spread("u", "SELECT i AS k FROM range(2000) r(i)", "c")

	c.gives(t, "SELECT count(*) FROM (SELECT random() AS r FROM t) WHERE r <> r", "0")
	c.gives(t, "SELECT max(r) < 0.5 FROM (SELECT k, random() AS r FROM t) JOIN u USING (k) WHERE r < 0.5", "true")
	c.gives(t, "WITH r AS (SELECT k, random() AS x FROM t) SELECT count(*) FROM r a JOIN r b USING (k) WHERE a.x = b.x", "2000")
	// A filter that ran twice would keep a quarter. These bounds are nine deviations wide.
	c.gives(t, "SELECT count(*) BETWEEN 800 AND 1200 FROM t FULL JOIN u USING (k) WHERE random() < 0.5", "true")
	c.gives(t, "SELECT count(*) BETWEEN 800 AND 1200 FROM t WHERE random() < 0.5", "true")
	c.gives(t, "SELECT count(*) FROM (SELECT count(*) FROM t GROUP BY random() < 0.5)", "2")

	for _, clock := range []string{"now()", "current_timestamp", "localtimestamp", "current_time", "localtime", "system.main.now()", "ago(INTERVAL 1 DAY)", "transaction_timestamp()"} {
		each := "SELECT DISTINCT " + clock + " FROM "
		c.gives(t, fmt.Sprintf("SELECT count(*), count(x) FROM (%st UNION %[1]su UNION SELECT %s) s(x)", each, clock), "1,1")
	}
	c.gives(t, "SELECT count(*) FROM t WHERE at_ + INTERVAL 1 YEAR < now() AND at_::DATE < current_date AND now() < at_ + INTERVAL 200 YEAR", "2000")

	c.node("a").engine.Zone, c.node("b").engine.Zone, c.node("c").engine.Zone = "Asia/Tokyo", "America/Lima", "UTC"
	const days = "SELECT at_::DATE, min(at_), count(*) FROM t WHERE hour(at_) = %d GROUP BY ALL"
	c.node("a").gives(fmt.Sprintf(days, 5), "2024-01-02,2024-01-02 05:00:00+09,2000")
	c.node("c").gives(fmt.Sprintf(days, 20), "2024-01-01,2024-01-01 20:00:00+00,2000")

	c.gives(t, "SELECT -k AS k FROM t WHERE k > 1997 ORDER BY k", "-1999|-1998")
	c.gives(t, "SELECT k % 2 AS k, count(*) FROM t WHERE k < 3 GROUP BY k ORDER BY ALL", "0,1|0,1|1,1")
	c.gives(t, "SELECT max(k) AS k FROM t HAVING k > 5", "1999")
}

func TestHiddenNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.node("a").csv("t", "k,v\n1,x\n")
	c.node("b").csv("t", "k,v\n2,y\n", "replica = 'north'")
	c.node("b").csv("u", "k,w\n1,p\n2,q\n")
	c.settle()
	for sql, want := range map[string]string{
		"SELECT _node, * FROM t ORDER BY k":                                                  "a,1,x|north,2,y",
		"FROM t WHERE _NODE = 'a'":                                                           "1,x",
		"FROM t WHERE _node = 'a' ORDER BY ALL":                                              "1,x",
		"SELECT t.*, t._node, u._node FROM t JOIN u USING (k) ORDER BY k":                    "1,x,a,b|2,y,north,b",
		"SELECT * EXCLUDE (k) FROM t WHERE _node LIKE 'n%'":                                  "y",
		"SELECT COLUMNS('.*') FROM t WHERE _node = 'a'":                                      "1,x",
		"SELECT max(COLUMNS(*)) FROM t WHERE _node = 'a'":                                    "1,x",
		"SELECT COLUMNS(lambda c: c <> 'k') FROM t WHERE _node = 'a'":                        "x",
		"SELECT * LIKE '%' FROM t WHERE _node = 'a'":                                         "1,x",
		"SELECT t, to_json(t) FROM t WHERE _node = 'a'":                                      `{'k': 1, 'v': x},{"k":1,"v":"x"}`,
		"FROM t NATURAL JOIN u WHERE t._node = 'a'":                                          "1,x,p",
		"WITH c AS (FROM u) FROM t NATURAL JOIN c WHERE _node = 'a'":                         "1,x,p",
		"FROM t JOIN u USING (k) WHERE t._node <> u._node ORDER BY k":                        "1,x,p|2,y,q",
		"SELECT count(*) FROM t x JOIN t y USING (_node)":                                    "2",
		"FROM t SEMI JOIN u ON t.k = u.k AND u._node = 'b' AND t._node = 'a'":                "1,x",
		"FROM (SELECT _node, count(*) FROM t GROUP BY ALL) ORDER BY _node":                   "a,1|north,1",
		"SELECT w FROM u WHERE EXISTS (FROM t WHERE t.k = u.k AND _node = 'north')":          "q",
		"FROM t WHERE _node IN (SELECT min(_node) FROM t)":                                   "1,x",
		"SELECT #2 FROM t WHERE _node = 'a' OR k = 7":                                        "x",
		"SELECT * FROM t PIVOT (count(*) FOR _node IN ('a', 'north') GROUP BY k) ORDER BY k": "1,1,0|2,0,1",
	} {
		c.gives(t, sql, want)
	}
	a := c.node("a")
	a.fails("SELECT _node FROM (FROM t)", fault.Invalid, "_node")
	a.fails("SELECT _node FROM t, u", fault.Invalid, "mbiguous")
	a.fails("SELECT _node,\n  nope FROM t", fault.Invalid, "line 2, column 3", "nope")
	if got, _ := a.ask("SELECT _node, t, k + 1 FROM t"); strings.Join(got.Columns, ";") != "_node;t;(k + 1)" {
		t.Errorf("the columns are %q", got.Columns)
	}
}

func TestSketchesMergeAcrossShards(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	for i, name := range []string{"b", "c"} {
		text := []byte("g,v,w\n")
		for n := range 30_000 {
			text = fmt.Appendf(text, "%d,%d,w%d\n", n%2, 20_000*i+n, 20_000*i+n)
		}
		c.node(name).csv("t", string(text))
	}
	c.settle()
	const sketches = "SELECT approx_count_distinct(w), round(approx_quantile(v, 0.9), -3), round(approx_quantile(v / 2, 0.5) FILTER (g = 1), -2) FROM "
	whole, err := c.oracle.Ask(sketches + "(SELECT i % 2 AS g, 20000 * s + i AS v, 'w' || v AS w FROM range(30000) r(i), range(2) q(s))")
	must(t, err)
	if steps := c.agree(t, sketches+"t", whole); !strings.Contains(strings.Join(steps, " "), "partial aggregate") {
		t.Errorf("the values travel in each of %q", steps)
	}
	c.gives(t, sketches+"t WHERE v < 0", "0,NULL,NULL")
	// If this changes, so must the peer protocol's version: sketches of other hashes would count a value twice.
	c.gives(t, "SELECT hash('a text of several words'), hash(7::BIGINT), hash(0.5::DOUBLE)", "17199370140843782840,8736873150706563146,14878752034231939099")
}
