//go:build cgo

package coordinator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/privacy"
)

// deal replaces a node's shard with the rows of a query.
func (c *cluster) deal(name, table, sql string) {
	c.t.Helper()
	n := c.node(name)
	_, err := c.oracle.Exec(fmt.Sprintf("COPY (%s) TO '%s/%s.parquet'", sql, n.dir, table))
	must(c.t, err)
	if section := fmt.Sprintf("[tables.%s]\npath = '%[1]s.parquet'\n", table); !strings.Contains(n.config, section) {
		n.configure(n.config + section)
	}
}

// shardwise checks a query's answer once proofs are made, and reports whether it ran shard by shard.
func (c *cluster) shardwise(sql, want string) bool {
	c.t.Helper()
	at := c.nodes[0]
	at.gives(sql, want)
	c.quiesce()
	got, p, err := at.askSkewed(sql, 0)
	if err != nil || flat(got) != want {
		c.t.Fatalf("%s\ngives %q, %v\nwant %q\n%v", sql, flat(got), err, want, p)
	}
	return slices.Contains(p.Steps(), "join within the shard")
}

const joinOnKey = "SELECT count(*) FROM heads JOIN lines USING (k)"

func TestJoinsRunShardByShardOnlyWhileThatIsRight(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]struct {
		keys int
		// onB is the condition for a key to be on node b.
		onB string
	}{
		"few keys": {100, "k % 2 = 0"},
		"by range": {20_000, "k < 10000"},
		"by hash":  {20_000, "k % 2 = 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, plain("a", "b", "c")...)
			c.nodes[0].ProveEagerly()
			rows := func(where string) string { return fmt.Sprintf("FROM range(%d) r(k) WHERE %s", layout.keys, where) }
			onB, onC := rows(layout.onB), rows("NOT ("+layout.onB+")")
			for _, table := range []string{"heads", "lines"} {
				c.deal("b", table, onB)
				c.deal("c", table, onC)
			}
			c.settle()
			if !c.shardwise(joinOnKey, fmt.Sprint(layout.keys)) {
				t.Error("the join did not run within the shards")
			}
			// The advert stays the same, so only the site's own check can notice.
			c.deal("c", "lines", onC+" UNION ALL SELECT 42")
			if c.shardwise(joinOnKey, fmt.Sprint(layout.keys+1)) {
				t.Error("the join ran within the shards, with a key on two")
			}
			c.deal("c", "lines", onC)
			if !c.shardwise(joinOnKey, fmt.Sprint(layout.keys)) {
				t.Error("the mended tables were not proven again")
			}
		})
	}
}

func TestOneColumnIsProvenUnlessNullsAreOnTwoNodes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.nodes[0].ProveEagerly()
	c.deal("b", "t", "FROM range(10000) r(k) UNION ALL SELECT NULL")
	c.deal("c", "t", "FROM range(10000, 20000) r(k)")
	c.settle()
	const selfJoin = "SELECT count(*) FROM t x JOIN t y USING (k)"
	if !c.shardwise(selfJoin, "20000") {
		t.Error("the join did not run within the shards")
	}
	c.deal("c", "t", "FROM range(10000, 20000) r(k) UNION ALL SELECT NULL")
	c.shardwise("SELECT count(*), max(n) FROM (SELECT k, count(*) AS n FROM t GROUP BY k)", "20001,2")
	if c.shardwise(selfJoin, "20000") {
		t.Error("a key that is NULL on two nodes was taken for confined")
	}
}

func TestNoProofWithoutEveryShard(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "a"}, privacy.Member{Name: "b"}, privacy.Member{Name: "c"}, privacy.Member{Name: "high", Level: 1})
	c.nodes[0].ProveEagerly()
	for i, name := range []string{"b", "c", "high"} {
		c.deal(name, "t", fmt.Sprintf("SELECT %d AS k", i))
	}
	c.settle()
	if c.shardwise("SELECT count(*) FROM t x JOIN t y USING (k) WHERE x._node <> 'high' AND y._node <> 'high'", "2") || c.sent() != nil {
		t.Errorf("a proof was made of rows that the requester may not read; labelled data went %q", c.sent())
	}
}
