//go:build cgo

package compile

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/sqlgen"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of the first generated query")
	queries   = flag.Uint64("queries", 50, "how many queries to generate, with consecutive seeds")
)

// load makes a node of a generated world, whose first three tables are streams.
func load(t *testing.T, w *sqlgen.World) *node {
	n := newCluster(t, privacy.Member{Name: "home"})[0]
	var config strings.Builder
	events := map[string][]string{}
	for i, table := range w.Tables {
		var names, schema []string
		for _, c := range table.Columns {
			names, schema = append(names, c.Name), append(schema, fmt.Sprintf("%q = %q", c.Name, c.Type))
		}
		csv := strings.Join(names, ",") + "\n"
		for _, shard := range table.Shards {
			for _, row := range shard.Rows[:min(len(shard.Rows), 40)] {
				fields := map[string]string{}
				for j, value := range row {
					if value != sqlgen.Null {
						fields[names[j]] = value
					}
				}
				line, err := json.Marshal(fields)
				must(t, err)
				events[table.Name], csv = append(events[table.Name], string(line)), csv+strings.Join(row, ",")+"\n"
			}
		}
		if i < 3 {
			fmt.Fprintf(&config, "[streams.%s]\nschema = { %s }\n", table.Name, strings.Join(schema, ", "))
			continue
		}
		n.write(table.Name+".csv", csv)
		fmt.Fprintf(&config, "[tables.%s]\npath = '%[1]s.csv'\nnulls = ['NULL']\n", table.Name)
		for _, c := range table.Columns {
			fmt.Fprintf(&config, "columns.%q.type = %q\n", c.Name, c.Type)
		}
	}
	n.configure(config.String())
	for _, table := range w.Tables[:3] {
		n.publish(table.Name, len(events[table.Name]), func(i int) string { return events[table.Name][i] })
	}
	return n
}

func TestGeneratedQueriesGiveTheBatchAnswer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var g sqlgen.Generator
	compared, incremental := 0, 0
	for seed, end := *firstSeed, *firstSeed+*queries; seed < end; {
		t.Run(fmt.Sprint("from ", seed), func(t *testing.T) {
			first := seed
			seed = min(end, seed-seed%sqlgen.PerWorld+sqlgen.PerWorld)
			n, last := load(t, g.Case(first).World), seed
			for seed := first; seed < last; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					q := n.in(t).compareGenerated(g.Case(seed).Query.SQL())
					compared++
					if !slices.ContainsFunc(q.Stages[0].Nodes, func(n plan.Node) bool { return n.General != nil }) {
						incremental++
					}
				})
			}
		})
	}
	if incremental < compared/4 {
		t.Errorf("only %d of %d are incremental", incremental, compared)
	}
}

func (n *node) compareGenerated(sql string) *Compiled {
	q, err := n.compile(sql, Options{})
	switch {
	case err != nil && (strings.Contains(err.Error(), "reads no stream") || strings.Contains(err.Error(), "more than 8 windows")):
		n.t.Skip(err)
	case err != nil:
		n.t.Fatalf("%s\n%v", sql, err)
	case slices.ContainsFunc(q.Stages[0].Sources, func(s plan.Source) bool { return s.Shards != nil }):
		n.t.Skip("it picks its shards")
	}
	n.t.Log(sql, "\n", q.Describe())
	got := n.answer(q, true, true)
	want, _ := n.ask(sql)
	if !oracle.Ordered(sql) {
		slices.Sort(got)
		slices.Sort(want)
	}
	if !slices.Equal(got, want) {
		n.t.Errorf("it gives %d rows, and not %d:\n%.300s\n%.300s", len(got), len(want), strings.Join(got, "|"), strings.Join(want, "|"))
	}
	return q
}
