//go:build cgo

package coordinator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/sqlgen"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/privacy"
)

// lab is a cluster that takes on the tables of one generated case after another.
type lab struct {
	*cluster
	// located is an oracle whose tables have _node as a plain column.
	located *oracle.Oracle
	// reword, if set, changes what the oracle is asked.
	reword func(sql string) string
	// settings, if set, gives more lines for a node's section on a table.
	settings func(node string, t sqlgen.Table) string

	world *sqlgen.World
	// dir has a folder for each world in turn, and loads counts them.
	dir   string
	loads int
}

func newLab(t *testing.T) *lab { return newLabOf(t, plain(sqlgen.Nodes...)) }

func newLabOf(t *testing.T, members []privacy.Member) *lab {
	located, err := oracle.Open()
	must(t, err)
	t.Cleanup(func() { located.Close() })
	l := &lab{dir: t.TempDir(), cluster: newCluster(t, members...), located: located}
	for _, n := range l.nodes {
		n.ProveEagerly()
	}
	return l
}

func (l *lab) exec(o *oracle.Oracle, format string, args ...any) {
	l.t.Helper()
	_, err := o.Exec(fmt.Sprintf(format, args...))
	must(l.t, err)
}

func (l *lab) load(w *sqlgen.World) {
	if w == l.world {
		return
	}
	folder := func() string { return filepath.Join(l.dir, fmt.Sprint(l.loads)) }
	old := folder()
	if l.world != nil {
		for _, t := range l.world.Tables {
			l.exec(l.oracle, "DROP TABLE %s", t.Name)
			l.exec(l.located, "DROP TABLE %s", t.Name)
		}
	}
	l.world, l.loads = w, l.loads+1
	must(l.t, os.Mkdir(folder(), 0o700))
	configs := map[string]string{}
	for _, t := range w.Tables {
		base := filepath.Join(folder(), t.Name)
		l.create(t, base+".csv")
		for _, s := range t.Shards {
			path := base + s.Name() + ".parquet"
			l.exec(l.located, "COPY (SELECT * EXCLUDE (_node) FROM %s WHERE _node = '%s') TO '%s'", t.Name, s.Name(), path)
			for _, name := range s.Nodes {
				configs[name] += fmt.Sprintf("[tables.%s]\npath = '%s'\n", t.Name, path)
				if s.Replica != "" {
					configs[name] += fmt.Sprintf("replica = '%s'\n", s.Replica)
				}
				if l.settings != nil {
					configs[name] += l.settings(name, t)
				}
			}
		}
	}
	for _, n := range l.nodes {
		n.configure(configs[n.name()])
	}
	l.settle()
	must(l.t, os.RemoveAll(old))
}

// create gives a table to both oracles, by way of a file.
func (l *lab) create(t sqlgen.Table, path string) {
	var columns []string
	for _, c := range t.Columns {
		columns = append(columns, fmt.Sprintf("'%s': '%s'", c.Name, c.Type))
	}
	var text strings.Builder
	for _, s := range t.Shards {
		for _, row := range s.Rows {
			fmt.Fprintf(&text, "%s,%s\n", strings.Join(row, ","), s.Name())
		}
	}
	must(l.t, os.WriteFile(path, []byte(text.String()), 0o600))
	file := fmt.Sprintf("read_csv('%s', auto_detect = false, header = false, nullstr = '%s', columns = {%s, '_node': 'VARCHAR'})", path, sqlgen.Null, strings.Join(columns, ", "))
	l.exec(l.located, "CREATE TABLE %s AS FROM %s", t.Name, file)
	l.exec(l.oracle, "CREATE TABLE %s AS SELECT * EXCLUDE (_node) FROM %s", t.Name, file)
}

func (l *lab) oracleFor(sql string) *oracle.Oracle {
	if strings.Contains(sql, "_node") {
		return l.located
	}
	return l.oracle
}

// verdict is how a case went.
type verdict struct {
	// invalid is the oracle's error, and err the cluster's.
	invalid, err error
	difference   string
	rows         int
	plan         *coordinator.Plan
}

func (v verdict) failed() bool { return v.err != nil || v.difference != "" }

func (v verdict) problem() string {
	if v.err != nil {
		return v.err.Error()
	}
	return v.difference
}

// judge holds the cluster's answer to the oracle's. It asks again for as long as
// proofs change the plan, and sometimes for the row counts that were learnt.
func (l *lab) judge(c sqlgen.Case) (v verdict) {
	l.load(c.World)
	sql, entry := c.Query.SQL(), l.node(c.Entry)
	reworded := sql
	if l.reword != nil {
		reworded = l.reword(sql)
	}
	want, err := l.oracleFor(sql).Ask(reworded)
	if err != nil {
		return verdict{invalid: err}
	}
	v.rows = len(want.Rows)
	// What other cases taught would make this one's plan depend on them.
	entry.ForgetFacts()
	for round := 0; ; round++ {
		var got oracle.Answer
		got, v.plan, v.err = entry.askSkewed(sql, c.Skew, c.Without...)
		l.quiesce()
		if v.err == nil {
			v.difference = got.Differs(want, oracle.Ordered(sql))
		}
		if v.failed() || !v.plan.NewlyProven() && (round > 0 || c.Skew%5 > 0) {
			return v
		}
	}
}

// shrink returns the smallest case that it finds in time to fail in the same way.
func (l *lab) shrink(c sqlgen.Case, v verdict, limit time.Duration) (sqlgen.Case, verdict) {
	deadline := time.Now().Add(limit)
	small := sqlgen.Shrink(c, query.RuleNames(), func(next sqlgen.Case) bool {
		if time.Now().After(deadline) {
			return false
		}
		got := l.judge(next)
		if !got.failed() || (got.err == nil) != (v.err == nil) {
			return false
		}
		v = got
		return true
	})
	return small, v
}
