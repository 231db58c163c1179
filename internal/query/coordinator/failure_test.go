//go:build cgo

package coordinator_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/sql/catalog"
)

func TestTheCommonestMistakesGetACauseAndARemedy(t *testing.T) {
	t.Parallel()
	a := newCluster(t, plain("a")...).node("a")
	a.fails("FROM bills", fault.Invalid, `no table "bills", nor any other yet.`+"\nDeclare one", "[tables.NAME]")
	a.csv("bills", "cost,unit price,n\nx,y,1\n")
	for sql, texts := range map[string][]string{
		"FROM zzz":                    {"`edged tables` lists"},
		"SELECT sum(cost) FROM bills": {`sum cannot take (VARCHAR), as column "cost" of bills was read as text.` + "\nSet columns.cost.type = \"DOUBLE\", and nulls", "[tables.bills]"},
		`SELECT _node, avg(b."Unit Price") FROM bills b GROUP BY ALL`: {`columns."unit price".type = "DOUBLE"`},
		"SELECT year(cost) FROM bills":                                {`columns.cost.type = "TIMESTAMP"`},
		"SELECT sum(x) FROM (SELECT n::TEXT AS x FROM bills)":         {"(VARCHAR).\nCast the text to DOUBLE."},
		"SELECT upper(n) FROM bills":                                  {"upper cannot take (BIGINT).\nCast the arguments to suit a form such as upper("},
	} {
		a.fails(sql, fault.Invalid, texts...)
	}
	// The remedy works.
	a.write("bills.csv", "cost\n2\nn/a\n")
	a.configure(a.config + "columns.cost.type = \"DOUBLE\"\nnulls = ['n/a']\n")
	a.gives("SELECT sum(cost) FROM bills", "2.0")
}

func TestWrongSQL(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a")...)
	a := c.node("a")
	a.csv("flights", "carrier,delay\nAA,1\n")
	for sql, texts := range map[string][]string{
		"SELECT carrier\nFORM flights":    {"line 2, column 6", "syntax error"},
		"SELECT 'é', carier FROM flights": {"line 1, column 13", "carier", `"carrier"`, "\n              ^"},
		"FROM flihgts":                    {"column 6", `no table "flihgts"`, `Did you mean "flights"?`},
		"SELECT summ(delay) FROM flights": {"column 8", "Did you mean"},
		"SELECT rowid FROM flights":       {"rowid"},
		"":                                {"empty"},
		"-- nothing":                      {"empty"},
		"SELECT 1; SELECT 2":              {"2 statements"},
		"SELECT 1; DROP VIEW flights":     {"read-only"},
		"DELETE FROM flights":             {"read-only"},
		"COPY flights TO 'out.csv'":       {"read-only"},
		"SET threads = 1":                 {"read-only"},
		"ATTACH 'x.db'":                   {"read-only"},
		" Explain FROM flights":           {"`edged explain`"},
		"PRAGMA version":                  {"read-only"},
		"WITH d AS (DELETE FROM flights RETURNING *) FROM d": {"read-only"},
		"PIVOT flights ON carrier":                           {"list its values with IN"},
		"FROM read_csv('flights.csv')":                       {"read_csv() is closed"},
		"FROM '/etc/passwd.csv'":                             {"cannot read a file"},
		"FROM glob('*')":                                     {"closed"},
		"FROM query('SELECT 1')":                             {"closed"},
		"FROM duckdb_settings()":                             {"closed"},
		"FROM information_schema.tables":                     {"no table"},
		"FROM pg_settings":                                   {"no table"},
		"FROM exposed.flights":                               {"no table"},
		"SHOW TABLES":                                        {"edged tables"},
		"SELECT current_setting('temp_directory')":           {"closed"},
		"SELECT 'threads'.current_setting()":                 {"closed"},
		"SELECT get_block_size('memory')":                    {"closed"},
		"SELECT $1":                                          {"parameter"},
		"SELECT '\xff'":                                      {"UTF-8"},
		"SELECT " + strings.Repeat("1", query.MaxSQL):        {"longer than 256 KiB"},
		"SELECT " + strings.Repeat("(", 50_000) + "1":        {"more than 128 brackets"},
		"SELECT 1" + strings.Repeat(",1", 50_000):            {"more than 25000 words"},
		"SELECT 1" + strings.Repeat("+1", 5_000):             {"depth"},
	} {
		a.fails(sql, fault.Invalid, texts...)
	}
	a.gives("FROM flights; -- still there", "AA,1")
}

func TestFilesAreSeenAsTheyAreNow(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	a, b := c.node("a"), c.node("b")
	b.write("t1.csv", "k\n1\n")
	b.configure("tables.t.path = 't?.csv'")
	a.gives("FROM t", "1")
	b.write("t1.csv", "k\n2\n")
	a.gives("FROM t", "2")
	b.write("t2.csv", "v,k\nx,3\n")
	b.write("t3.csv", "")
	a.gives("FROM t ORDER BY k", "2,NULL|3,x")
	b.write("t2.csv", "w,k\ny,3.5\n")
	a.gives("SELECT w, k FROM t ORDER BY k", "NULL,2.0|y,3.5")

	must(t, errors.Join(os.Remove(filepath.Join(b.dir, "t1.csv")), os.Remove(filepath.Join(b.dir, "t2.csv"))))
	a.fails("SELECT count(*) FROM t", fault.Unreachable, "table t is unavailable on node b", "no file")
	b.write("t1.csv", "k\n7\n")
	a.gives("FROM t", "7")
	b.configure("")
	a.fails("FROM t", fault.Invalid, "no table")
}

func TestLostShards(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	a := c.node("a")
	a.csv("t", "v\n1\n")
	c.node("b").csv("t", "v\n2\n")
	c.node("b").csv("copied", "v\n5\n", "replica = 'r'")
	c.node("c").csv("copied", "v\n5\n", "replica = 'r'")
	c.settle()
	a.gives("SELECT count(*) FROM copied", "1")

	c.node("b").stop()
	a.fails("SELECT sum(v) FROM t", fault.Unreachable, "shard b of table t", "node b", "--allow-partial")
	a.gives("SELECT sum(v) FROM t WHERE _node <> 'b'", "1")
	a.gives("SELECT sum(v) FROM copied", "5")
	result, err := a.Query(t.Context(), query.Request{SQL: "SELECT sum(v) FROM t", AllowPartial: true})
	must(t, err)
	if got, _ := collect(result); flat(got) != "1" || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "partial: shard b of table t") {
		t.Errorf("got %q with warnings %q", flat(got), result.Warnings)
	}
}

// dieInTransfer makes a node answer each order with the first half of a piece.
func dieInTransfer(t *testing.T, n *node, betweenParcels bool, end func(*mesh.Stream) error) {
	n.mesh.Unhandle(protocol.Run)
	n.mesh.Handle(protocol.Run, func(s *mesh.Stream) {
		var o protocol.Order
		var fragments []protocol.Fragment
		if wire.Read(s, &o) != nil || wire.Unpack(o.Fragments, &fragments) != nil {
			return
		}
		out, err := n.mesh.Open(t.Context(), fragments[0].To[0], protocol.Piece)
		if err != nil {
			return
		}
		const row = `{"row":["2"]}` + "\n"
		head := exchange.Parcel[protocol.PieceHeader]{Size: int64(len(row)), Message: protocol.PieceHeader{Query: o.Ticket.ID, Fragment: fragments[0].ID}}
		if !betweenParcels {
			head.Size, head.Message.End = 2*head.Size, &protocol.Manifest{Columns: []catalog.Column{{Name: "v", Type: "BIGINT"}}, Encoding: engine.Text}
		}
		if wire.Write(out, head) == nil {
			_, _ = io.WriteString(out, row)
		}
		_ = end(out)
		_, _ = io.Copy(io.Discard, s)
	})
}

func TestDeathInMidTransferIsNotTheEndOfTheRows(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	a, b := c.node("a"), c.node("b")
	a.csv("t", "v\n1\n")
	b.csv("t", "v\n2\n")
	b.csv("copied", "v\n5\n", "replica = 'r'")
	c.node("c").csv("copied", "v\n5\n", "replica = 'r'")
	c.settle()
	for _, end := range []func(*mesh.Stream) error{(*mesh.Stream).Close, (*mesh.Stream).Reset} {
		for _, betweenParcels := range []bool{false, true} {
			dieInTransfer(t, b, betweenParcels, end)
			a.fails("SELECT v FROM t WHERE _node = 'b'", fault.Unreachable, "node b")
			a.gives("FROM copied", "5")
		}
	}
}

func TestCancellingStopsEveryNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.spread("t", "SELECT i AS k FROM range(1000) r(i)", "b", "c")
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := c.node("a").Query(ctx, query.Request{SQL: "SELECT count(*) FROM t WHERE sleep_ms(60000 + k) IS NULL"})
		failed <- err
	}()
	running := func(want int) func() bool {
		return func() bool {
			return c.node("a").site.Running()+c.node("b").site.Running()+c.node("c").site.Running() == want
		}
	}
	meshtest.Eventually(t, "all three run", running(3))
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	meshtest.Eventually(t, "none runs", running(0))
}

func TestQueryPastTheMemoryLimitFailsAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.spread("t", "SELECT i AS k FROM range(1000) r(i)", "b")
	a := c.node("a")
	a.fails("SELECT length(list(repeat('x', 1000) || i || k)) FROM t, range(2000) r(i)", fault.Failed, "memory_limit")
	a.gives("SELECT count(*) FROM t", "1000")
}

// withStaleAdvert is a cluster whose snapshots say that b's advert is not its latest.
type withStaleAdvert struct {
	coordinator.Cluster
	alive bool
}

func (d withStaleAdvert) Snapshot() discovery.Snapshot {
	snap := d.Cluster.Snapshot()
	snap.Nodes[1].Alive, snap.Nodes[1].Stale = d.alive, true
	return snap
}

func TestAnAdvertThatIsKnownToBeOldIsSaidToBe(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	a := c.node("a")
	a.csv("t", "v\n1\n")
	c.settle()
	for _, alive := range []bool{true, false} {
		a.SetCluster(withStaleAdvert{a.discovery, alive})
		result, err := a.Query(t.Context(), query.Request{SQL: "FROM t"})
		must(t, err)
		result.Close()
		if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "may be partial: node b") {
			t.Errorf("got warnings %q", result.Warnings)
		}
	}
}

func TestABusySiteGivesWayToAReplica(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.node("b").csv("t", "v\n5\n", "replica = 'r'")
	c.node("c").csv("t", "v\n5\n", "replica = 'r'")
	c.settle()
	fill := func(n *node) {
		nothing, err := wire.Pack([]protocol.Fragment{})
		must(t, err)
		for range site.MaxRuns {
			// A run of an earlier query may not have closed yet.
			meshtest.Eventually(t, "the site takes another run", func() bool {
				pass := n.door.Issue()
				_, err := n.site.Open(t.Context(), protocol.Order{Ticket: pass.Ticket(), Fragments: nothing}, pass, site.Coordinator{})
				return err == nil
			})
		}
	}
	fill(c.node("b"))
	for seed := range 6 {
		if got, p, err := c.node("a").askSkewed("FROM t", seed); err != nil || flat(got) != "5" {
			t.Fatalf("got %q, %v\n%v", flat(got), err, p)
		}
	}
	fill(c.node("c"))
	c.node("a").fails("FROM t", fault.Unreachable, "already taking part in 256 queries")
}

func TestALogThatRotatesWhileItIsReadLosesNoRows(t *testing.T) {
	t.Parallel()
	a := newCluster(t, plain("a")...).node("a")
	a.write("log.csv", "k\n1\n")
	a.configure("tables.t.path = 'log*.csv'")
	path := func(name string) string { return filepath.Join(a.dir, name) }
	// The rotation falls at another moment of the load each time, and is harmless at any.
	for delay := time.Millisecond; delay < 40*time.Millisecond; delay *= 2 {
		must(t, os.RemoveAll(path("log1.csv")))
		a.write("log.csv", "k\n1\n2\n3\n")
		a.write("next", "k\n4\n")
		rotated := make(chan error)
		time.AfterFunc(delay, func() {
			rotated <- errors.Join(os.Link(path("log.csv"), path("log1.csv")), os.Rename(path("next"), path("log.csv")))
		})
		a.gives("SELECT count(DISTINCT k) FROM t WHERE k < 4", "3")
		must(t, <-rotated)
	}
}

// withNewerAdvert is a cluster in whose snapshots b's advert is of a version that this build cannot read.
type withNewerAdvert struct{ coordinator.Cluster }

func (o withNewerAdvert) Snapshot() discovery.Snapshot {
	snap := o.Cluster.Snapshot()
	snap.Nodes[1].Unreadable, snap.Nodes[1].Problem = true, "its advert is newer"
	return snap
}

func TestANodeWithANewerAdvertMayHaveAShard(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	a := c.node("a")
	a.csv("t", "v\n1\n")
	c.settle()
	a.SetCluster(withNewerAdvert{a.discovery})
	a.fails("FROM t", fault.Unreachable, "node b's tables", "its advert is newer", "--allow-partial")
}
