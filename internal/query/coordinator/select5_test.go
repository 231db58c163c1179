//go:build cgo

package coordinator_test

import (
	"crypto/md5"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/testenv"
)

// record is a statement or a query of a sqllogictest file.
type record struct {
	sql string
	// A query has a label, and its answer as one value to a line or as a hash.
	label string
	want  []string
}

// readRecords reads as much of the format as select5.test uses, and rejects the rest.
func readRecords(text string) (statements, queries []record, err error) {
	for block := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		head, body, _ := strings.Cut(strings.TrimSpace(block), "\n")
		sql, answer, answered := strings.Cut(body, "\n----\n")
		switch words := strings.Fields(head); {
		case head == "statement ok":
			statements = append(statements, record{sql: body})
		case len(words) == 4 && words[0] == "query" && words[2] == "valuesort" && answered:
			queries = append(queries, record{sql: sql, label: words[3], want: strings.Split(answer, "\n")})
		default:
			return nil, nil, fmt.Errorf("a record begins %q", head)
		}
	}
	return statements, queries, nil
}

// written returns an answer in the form that the record has its own.
func (r record) written(a oracle.Answer) []string {
	values := slices.Concat(a.Rows...)
	slices.Sort(values)
	if !strings.Contains(r.want[0], " values hashing to ") {
		return values
	}
	return []string{fmt.Sprintf("%d values hashing to %x", len(values), md5.Sum([]byte(strings.Join(values, "\n")+"\n")))}
}

var select5Stride = flag.Int("stride", 25, "run one in so many of select5's queries")

// TestSelect5 runs SQLite's joins of 4 to 64 tables, each table on one to five of five nodes.
func TestSelect5(t *testing.T) {
	testenv.Long(t)
	datasets := os.Getenv("EDGED_DATASETS")
	if datasets == "" {
		t.Skip("EDGED_DATASETS is not set")
	}
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(datasets, "sqllogictest", "select5.test"))
	must(t, err)
	statements, queries, err := readRecords(string(text))
	must(t, err)

	names := []string{"a", "b", "c", "d", "e"}
	c := newCluster(t, plain(names...)...)
	for _, s := range statements {
		_, err := c.oracle.Exec(s.sql)
		must(t, err)
	}
	tables, err := c.oracle.Ask("SELECT table_name FROM duckdb_tables() ORDER BY 1")
	must(t, err)
	for i, row := range tables.Rows {
		shards := []int{1, 2, 1, 3, 1, 2, 5}[i%7]
		for shard := range shards {
			n := c.nodes[(i+shard)%len(names)]
			_, err := c.oracle.Exec(fmt.Sprintf("COPY (FROM %s WHERE rowid %% %d = %d) TO '%s/%[1]s.parquet'", row[0], shards, shard, n.dir))
			must(t, err)
			n.config += fmt.Sprintf("[tables.%s]\npath = '%[1]s.parquet'\n", row[0])
		}
	}
	for _, n := range c.nodes {
		n.configure(n.config)
	}
	c.settle()

	for i := 0; i < len(queries); i += max(*select5Stride, 1) {
		q, start := queries[i], time.Now()
		got, err := c.nodes[i%len(names)].ask(q.sql)
		if err != nil || !slices.Equal(q.written(got), q.want) {
			t.Errorf("%s\n%s\ngives %q, %v\nwant %q", q.label, q.sql, q.written(got), err, q.want)
		}
		t.Logf("%s: %v", q.label, time.Since(start).Round(time.Millisecond))
	}
}
