//go:build cgo

package endurance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/internal/dev/bench/drive"
	"github.com/edged/edged/internal/dev/bench/tpch"
	"github.com/edged/edged/testbed"
)

// boardMemory is that of the smallest board.
const boardMemory = 512 << 20

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ask(ctx context.Context, client *api.Client, sql string) ([][]string, error) {
	return drive.Rows(ctx, client, api.QueryRequest{SQL: sql})
}

// shop is two untuned nodes with a small board's memory, which share the TPC-H tables.
type shop struct {
	*testbed.Cluster
	data   *tpch.Data
	client *api.Client
}

var boards = []string{"board", "peer"}

func openShop(t testing.TB, cache string, scale float64) shop {
	data, err := tpch.Open(t.Context(), cache, scale)
	must(t, err)
	t.Cleanup(func() { data.Close() })
	topology := testbed.Topology{Default: testbed.Shape{Rate: 1e9}}
	for i, name := range boards {
		var config strings.Builder
		for j, table := range tpch.Tables {
			if tpch.ShardKeys[table] != "" {
				quarter := data.Path(tpch.Shard{Table: table, Quarter: 1})
				fmt.Fprintf(&config, "tables.%s.path = '%s[%d%d].parquet'\n", table, strings.TrimSuffix(quarter, "1.parquet"), 2*i+1, 2*i+2)
			} else if j%len(boards) == i {
				fmt.Fprintf(&config, "tables.%s.path = '%s'\n", table, data.Path(tpch.Shard{Table: table}))
			}
		}
		topology.Nodes = append(topology.Nodes, testbed.Node{Name: name, Memory: boardMemory, Config: config.String()})
	}
	s := shop{Cluster: benchtest.Up(t, topology, testbed.Options{}), data: data}
	s.client, err = api.NewClient(s.Dir(boards[0]))
	must(t, err)
	return s
}

// benchCache is where the benchmark against postgres_fdw keeps its data too.
func benchCache(b *testing.B) string {
	cache, err := os.UserCacheDir()
	must(b, err)
	return filepath.Join(cache, "edged", "bench")
}

// question is a query, and what its answer is judged by.
type question struct {
	tpch.Query
	want tpch.Reference
}

// questions returns so many of the TPC-H queries in turn, each with parameters of its own.
func (s shop) questions(t testing.TB, count int) (list []question) {
	queries, err := s.data.Queries()
	must(t, err)
	for i := range count {
		q, err := tpch.Substitute(queries[i%len(queries)], s.data.Scale, uint64(i+1))
		must(t, err)
		list = append(list, s.judged(t, q))
	}
	return list
}

func (s shop) judged(t testing.TB, q tpch.Query) question {
	want, err := s.data.Reference(q)
	must(t, err)
	return question{q, want}
}

func (s shop) put(t testing.TB, q question) {
	rows, err := ask(t.Context(), s.client, q.SQL)
	if err == nil {
		err = q.want.Check(rows)
	}
	if err != nil {
		t.Errorf("query %d: %v", q.Number, err)
	}
}
