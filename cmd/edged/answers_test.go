//go:build cgo

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/testenv"
)

type answer struct{ oracle.Answer }

func (a *answer) Head(head api.Head) error {
	for _, c := range head.Columns {
		a.Columns = append(a.Columns, c.Name)
	}
	return nil
}

func (a *answer) Row(row []*string) error {
	a.Add(row)
	return nil
}

func newOracle(t testing.TB) (*oracle.Oracle, func(format string, args ...any)) {
	o, err := oracle.Open()
	must(t, err)
	t.Cleanup(func() { o.Close() })
	return o, func(format string, args ...any) {
		t.Helper()
		_, err := o.Exec(fmt.Sprintf(format, args...))
		must(t, err)
	}
}

// agree asks a query at each of the nodes, and wants the oracle's answer.
func agree(t *testing.T, o *oracle.Oracle, sql string, nodes ...*node) {
	t.Helper()
	want, err := o.Ask(sql)
	if err != nil {
		t.Errorf("%s\nthe oracle fails: %v", sql, err)
		return
	}
	for _, n := range nodes {
		var got answer
		if err := n.client().Query(t.Context(), api.QueryRequest{SQL: sql}, &got); err != nil {
			t.Errorf("%s\nat %s: %v", sql, n.name, err)
		} else if difference := got.Differs(want, oracle.Ordered(sql)); difference != "" {
			t.Errorf("%s\nat %s: %s", sql, n.name, difference)
		}
	}
}

// flightFiles returns a folder with nycflights13, or with generated files of its shape.
func flightFiles(t *testing.T) string {
	if datasets := os.Getenv("EDGED_DATASETS"); datasets != "" {
		dir, err := filepath.Abs(filepath.Join(datasets, "nycflights13"))
		must(t, err)
		return dir
	}
	t.Log("EDGED_DATASETS is not set, so the flights are generated")
	dir := t.TempDir()
	_, exec := newOracle(t)
	script, err := os.ReadFile("testdata/lookalikes.sql")
	must(t, err)
	exec("%s", script)
	for _, table := range []string{"airlines", "airports", "planes", "weather"} {
		exec("COPY %s TO '%s/%[1]s.csv' (NULLSTR 'NA')", table, dir)
	}
	for _, origin := range []string{"EWR", "JFK", "LGA"} {
		exec("COPY (FROM flights WHERE origin = '%s') TO '%s/flights_%[1]s.csv' (NULLSTR 'NA')", origin, dir)
	}
	return dir
}

func TestFlights(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dir := flightFiles(t)
	holds := func(files ...string) (config string) {
		for _, file := range files {
			table, _, _ := strings.Cut(file, "_")
			config += fmt.Sprintf("tables.%s = {path = '%s/%s.csv', nulls = ['NA']}\n", table, dir, file)
		}
		return config
	}
	nodes := startCluster(t,
		spec{name: "ewr", config: holds("flights_EWR", "weather")}, spec{name: "jfk", config: holds("flights_JFK")},
		spec{name: "lga", config: holds("flights_LGA")}, spec{name: "hangar", config: holds("planes")},
		spec{name: "office", config: holds("airlines", "airports")})
	o, exec := newOracle(t)
	for _, table := range []string{"flights", "weather", "planes", "airlines", "airports"} {
		exec("CREATE TABLE %s AS FROM read_csv('%s/%[1]s*.csv', nullstr = 'NA', sample_size = -1)", table, dir)
	}
	text, err := os.ReadFile("testdata/flights.sql")
	must(t, err)
	for sql := range strings.Lines(string(text)) {
		agree(t, o, sql, nodes...)
	}
}

func TestSilos(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	dir := t.TempDir()
	o, exec := newOracle(t)
	exec("CALL dbgen(sf = 0.1)")
	var specs []spec
	for i, tables := range [][]string{{"lineitem"}, {"orders"}, {"customer", "nation", "region"}, {"part", "partsupp"}, {"supplier"}} {
		s := spec{name: fmt.Sprint("site", i+1)}
		for _, table := range tables {
			exec("COPY %s TO '%s/%[1]s.parquet'", table, dir)
			s.config += fmt.Sprintf("tables.%s.path = '%s/%[1]s.parquet'\n", table, dir)
		}
		specs = append(specs, s)
	}
	client := startCluster(t, specs...)[4]
	queries, err := o.Ask("SELECT query FROM tpch_queries() ORDER BY query_nr")
	if err != nil || len(queries.Rows) != 22 {
		t.Fatalf("%d queries: %v", len(queries.Rows), err)
	}
	var joinSites []string
	for i, row := range queries.Rows {
		agree(t, o, row[0], client)
		plan, err := client.client().Explain(t.Context(), api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: row[0]}, Analyze: true})
		must(t, err)
		for _, f := range plan.Fragments {
			if f.Measured == nil {
				t.Errorf("query %d: fragment %d was not measured", i+1, f.ID)
			}
			if slices.Contains(f.Steps, "join") {
				joinSites = append(joinSites, f.Site)
			}
		}
	}
	joinSites = slices.Compact(slices.Sorted(slices.Values(joinSites)))
	if len(joinSites) < 3 {
		t.Errorf("joins ran only at %q", joinSites)
	}
}
