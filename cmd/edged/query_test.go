//go:build cgo

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/daemon"
	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/internal/dev/testenv"
)

func holder(name string, level int, settings, csv string) spec {
	return spec{name: name, level: level, config: "[tables.t]\npath = 't.csv'\n" + settings, files: map[string]string{"t.csv": csv}}
}

func TestFormatsAndSourcesOfSQL(t *testing.T) {
	t.Parallel()
	n := startCluster(t, holder("a", 0, "", "k,s\n1,\"x,y\"\n2,\n"))[0]
	const sql = "SELECT k, s, k > 1 AS b, (k / 2)::DECIMAL(3,1) AS d, [k] AS l, DATE '2024-01-02' AS day FROM t ORDER BY k"
	first := `{"k":1,"s":"x,y","b":false,"d":0.5,"l":"[1]","day":"2024-01-02"}`
	second := `{"k":2,"s":null,"b":true,"d":1.0,"l":"[2]","day":"2024-01-02"}`
	for format, want := range map[string]string{
		"csv":   "k,s,b,d,l,day\n1,\"x,y\",false,0.5,[1],2024-01-02\n2,,true,1.0,[2],2024-01-02\n",
		"jsonl": first + "\n" + second + "\n",
		"json":  "[" + first + "," + second + "]",
		"table": "ksbdlday" + strings.Repeat("-", 26) + "1x,yfalse0.5[1]2024-01-022NULLtrue1.0[2]2024-01-02",
	} {
		got := n.run("query", "--format", format, sql).ok()
		if format == "json" || format == "table" {
			got = strings.Join(strings.Fields(got), "")
		}
		if got != want {
			t.Errorf("%s:\n%s\nwant\n%s", format, got, want)
		}
	}

	if got := n.run("query", "--format", "spreadsheet", `SELECT '=1+' || k AS "@a", -k AS n FROM t ORDER BY k`).ok(); got != "\ufeff'@a,n\n'=1+1,-1\n'=1+2,-2\n" {
		t.Errorf("for a spreadsheet: %q", got)
	}

	n.write("bom.sql", "\ufeff-- count\r\nSELECT count(*) AS n\r\nFROM t;\r\n")
	n.write("utf16.sql", "\xff\xfe"+strings.Join(strings.Split("SELECT 2 AS n", ""), "\x00")+"\x00")
	n.write("latin.sql", "SELECT '\xe9'")
	piped := n.command("query", "--format", "csv")
	piped.cmd.Stdin = strings.NewReader("SELECT 2 AS n")
	file := func(name string) result { return n.run("query", "--format", "csv", "-f", filepath.Join(n.dir, name)) }
	for _, r := range []result{file("bom.sql"), file("utf16.sql"), piped.start().wait(), n.run("query", "--format=csv", "-- n = 2\nSELECT 2 AS n")} {
		if r.ok() != "n\n2\n" {
			t.Errorf("%q gives %q", r.args, r.stdout)
		}
	}
	file("latin.sql").fails(2, "not UTF-8")
	file("absent.sql").fails(2, "absent.sql")
	n.run("query", "-f", "x.sql", "SELECT 1").fails(2, "both")
	n.run("query", "SELECT kk FROM t").fails(2, "line 1, column 8", `"k"`)
	n.run("query", "SELECT s::INT FROM t").fails(1, "on node a", "x,y")
	n.run("tables", "u").fails(2, `no table "u"`)
	if plan := n.run("explain", "FROM t").ok(); strings.Contains(plan, "label") || !strings.Contains(plan, "at a: scan t") {
		t.Errorf("with no label set, the plan is\n%s", plan)
	}
}

type shardRow struct {
	Name, Kind, Node, State string
	Level                   int
	RowsApprox              int `json:"rows_approx"`
}

func TestLabelsFromConfigToAudit(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, holder("owner", 2, "", "k\n1\n2\n"), spec{name: "high", level: 2}, spec{name: "low"})
	owner, high, low := nodes[0], nodes[1], nodes[2]
	for n, count := range map[*node]int{low: 0, high: 16} {
		if got := rows[shardRow](n.run("tables", "--format", "json")); !slices.Equal(got, []shardRow{{"t", "table", "owner", "ready", 2, count}}) {
			t.Errorf("at %s the tables are %+v", n.name, got)
		}
	}
	if got := high.run("tables", "T", "--format", "csv").ok(); got != "column,type,node,level,allow,readers\nk,BIGINT,owner,2,\"\",\"high,owner\"\n" {
		t.Errorf("the columns are %q", got)
	}
	low.run("query", "FROM t").fails(3, "table t on node owner", "low has level 0, below 2", "set level = 0")
	low.run("explain", "FROM t").fails(3, "table t")
	high.run("query", "FROM t").ok()
	type entry struct {
		Time, To, Requester string
		Level, Rows, Bytes  int
		Allowed             bool
	}
	owner.restart()
	if got := rows[entry](owner.run("audit", "--format", "json")); len(got) != 1 || got[0] != (entry{got[0].Time, "high", "high", 2, 2, got[0].Bytes, true}) || got[0].Bytes == 0 {
		t.Errorf("the audit log has %+v", got)
	}

	tree := high.run("explain", "--analyze", "FROM t").ok()
	for _, want := range []string{"at owner: scan t", "estimated 2 rows", "measured  2 rows", "label     level 2", "ruled out low: has level 0, below 2"} {
		if !strings.Contains(tree, want) {
			t.Errorf("the plan lacks %q:\n%s", want, tree)
		}
	}
	var plan api.Plan
	must(t, json.Unmarshal([]byte(high.run("explain", "--format", "json", "FROM t").ok()), &plan))
	if last := plan.Fragments[len(plan.Fragments)-1]; last.Site != "high" || last.Measured != nil || last.RuledOut[0].Site != "low" {
		t.Errorf("the plan is %+v", plan)
	}
	if dot := high.run("explain", "--format", "dot", "FROM t").ok(); !strings.HasPrefix(dot, "digraph") || !strings.Contains(dot, "f1 -> f2") {
		t.Errorf("the graph is\n%s", dot)
	}

	owner.reload("[tables.t]\npath = 't.csv'\nlevel = 0\nallow = ['low']\n[tables.gone]\npath = 'gone.csv'")
	low.run("query", "FROM t").ok()
	high.run("query", "FROM t").fails(3, `add "high" to allow`)
	owner.run("status").says("table gone is unavailable", "gone.csv")
	if logged := owner.reload("[tables.t]\npath = 't.csv'\nlevel = 0\ncolumns.k.type = 'BIGIN'"); !strings.Contains(logged, "line 6") {
		t.Errorf("a wrong type logs %s", logged)
	}
	high.run("query", "FROM t").fails(3)
}

func TestKilledOwner(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, holder("a", 0, "", "k\n1\n"), holder("b", 0, "", "k\n2\n"))
	a, b := nodes[0], nodes[1]
	sum := func(flags ...string) result {
		return a.run("query", append(flags, "--format", "csv", "SELECT sum(k) AS s FROM t")...)
	}
	b.kill()
	sum().fails(4, "shard b of table t", "node b")
	// The catalog is on disk, so a restart does not forget the shard.
	a.restart()
	sum().fails(4, "node b is down")
	partial := sum("--allow-partial")
	partial.says("the answer is partial", "shard b")
	if partial.ok() != "s\n1\n" {
		t.Errorf("the partial answer is %q", partial.stdout)
	}
	b.start()
	if got := sum().ok(); got != "s\n3\n" {
		t.Errorf("once it is back, the answer is %q", got)
	}
}

func TestInterruptCancelsEverywhere(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, spec{name: "a"}, holder("b", 0, "", "k\n1\n"), holder("c", 0, "", "k\n2\n"))
	running := func(want int) func() bool {
		return func() bool {
			return !slices.ContainsFunc(nodes, func(n *node) bool { return n.status().Queries != want })
		}
	}
	query := nodes[0].command("query", "SELECT count(*) FROM t WHERE sleep_ms(600000 + k) IS NULL").start()
	eventually(t, "every node runs the query", running(1))
	query.signal(os.Interrupt).wait().fails(1, "interrupted")
	eventually(t, "no node runs the query", running(0))
}

func (n *node) memory(field string) (mib float64) {
	return benchtest.Mebibytes(n.t, n.daemon.cmd.Process.Pid, field)
}

// BenchmarkIdleMemory reports the resident memory of a node with a small table:
// at its start, once it has answered a join, and once it has been left alone.
func BenchmarkIdleMemory(b *testing.B) {
	nodes := startCluster(b, holder("a", 0, "", "k\n1\n"), holder("b", 0, "", "k\n2\n"), holder("c", 0, "", "k\n3\n"))
	fresh := nodes[0].memory("VmRSS")
	for b.Loop() {
		nodes[0].run("query", "SELECT x._node, count(*) FROM t x JOIN t y USING (k) GROUP BY ALL").ok()
	}
	b.ReportMetric(fresh, "MiB-fresh")
	b.ReportMetric(nodes[0].memory("VmRSS"), "MiB-busy")
	// The period that holds the join may not count as idle, but the next does.
	time.Sleep(2*daemon.IdleAfter + 5*time.Second)
	b.ReportMetric(nodes[0].memory("VmRSS"), "MiB-idle")
}
