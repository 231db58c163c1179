package engine

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/sqltree"
)

const (
	// shardSchema is off the search path, so no bare name can reach a shard.
	shardSchema = "shards"
	// maxColumns is the most columns in one shard.
	maxColumns = 4096
	// sampled is how many rows the counts of distinct values are taken from.
	sampled = 1 << 20
)

// version is a shard's rows as its files were at one moment.
type version struct {
	db *sql.DB
	// from is the item of FROM that yields the rows, and stored says that it is a
	// table of the worker. Text is parsed once, and Parquet read where it lies.
	from    string
	stored  bool
	columns []catalog.Column
	rows    uint64
	users   atomic.Int32
}

func (v *version) release() {
	if v != nil && v.users.Add(-1) == 0 && v.stored {
		_, _ = v.db.Exec("DROP TABLE " + v.from) // fails only once the worker is closed, and the table gone
	}
}

var linePattern = regexp.MustCompile(`(?i)\bline:? (\d+)`)

func unreadable(kind format, err error) *unavailable {
	why := fmt.Sprintf("its files cannot be read as %s", kind)
	if first, _, _ := strings.Cut(err.Error(), "\n"); strings.HasPrefix(first, "Out of Memory") {
		why = "its files cannot be loaded within memory_limit"
	} else if line := linePattern.FindStringSubmatch(first); line != nil {
		why += ", at line " + line[1]
	}
	message, _, _ := strings.Cut(err.Error(), "\nLINE 1:")
	return &unavailable{why, fmt.Errorf("%s", strings.TrimSpace(message))}
}

// load reads the files, and returns a version with one user.
func (ts *Tables) load(ctx context.Context, spec config.Table, files []file) (*version, *unavailable) {
	from, kind, problem := reader(spec, files)
	if problem != nil {
		return nil, problem
	}
	if kind != csv && len(spec.Types) > 0 {
		var casts []string
		for _, t := range spec.Types {
			casts = append(casts, fmt.Sprintf("CAST(%s AS %s) AS %[1]s", sqltree.Ident(t.Column), t.Type))
		}
		from = fmt.Sprintf("(SELECT * REPLACE (%s) FROM %s)", strings.Join(casts, ", "), from)
	}
	v := &version{db: ts.db, from: from}
	v.users.Store(1)
	if kind != parquet {
		v.from = fmt.Sprintf("%s.t%d", shardSchema, ts.loads.Add(1))
		if _, err := ts.db.ExecContext(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s", v.from, from)); err != nil {
			return nil, unreadable(kind, err)
		}
		v.stored = true
	}
	if problem := v.survey(ctx, spec, kind); problem != nil {
		v.release()
		return nil, problem
	}
	return v, nil
}

// survey finds the version's columns and rounded counts.
func (v *version) survey(ctx context.Context, spec config.Table, kind format) *unavailable {
	var err error
	if v.columns, err = describe(ctx, v.db, "FROM "+v.from); err != nil {
		return unreadable(kind, err)
	}
	switch {
	case len(v.columns) > maxColumns:
		return &unavailable{public: fmt.Sprintf("it has more than %d columns", maxColumns)}
	case catalog.Find(v.columns, catalog.NodeColumn) >= 0:
		return &unavailable{public: "its files have a column " + catalog.NodeColumn + ", a name that edged keeps for the shard's owner"}
	case kind == csv && len(v.columns) == 1 && spec.Delimiter == "" && strings.ContainsAny(v.columns[0].Name, ",;\t|"):
		// Given ragged rows, the reader falls back to one column of whole lines.
		return &unavailable{public: "its rows do not all have the same number of fields; set delimiter to learn the line"}
	}
	counts, distinct := []string{"count(*)"}, []string{}
	for _, c := range v.columns {
		distinct = append(distinct, fmt.Sprintf("approx_count_distinct(%s)", sqltree.Ident(c.Name)))
		if v.stored {
			counts = append(counts, fmt.Sprintf("count(%s)", sqltree.Ident(c.Name)))
		}
	}
	filled, err := v.numbers(ctx, counts, v.from)
	if err != nil {
		return unreadable(kind, err)
	}
	values, err := v.numbers(ctx, distinct, fmt.Sprintf("(FROM %s LIMIT %d)", v.from, sampled))
	if err != nil {
		return unreadable(kind, err)
	}
	rows := filled[0]
	v.rows = catalog.Blur(rows)
	for i := range v.columns {
		c := &v.columns[i]
		// The values of a key grow with the rows, and those of a category do not.
		if rows > sampled && values[i] > sampled/8 {
			values[i] *= rows / sampled
		}
		c.Distinct = catalog.Blur(min(values[i], rows))
		declared := slices.ContainsFunc(spec.Types, func(t config.ColumnType) bool { return sqltree.Same(t.Column, c.Name) })
		if v.stored && filled[i+1] == 0 && !declared {
			c.Type = catalog.Untyped
		}
	}
	return nil
}

func (v *version) numbers(ctx context.Context, aggregates []string, from string) ([]uint64, error) {
	numbers, into := make([]uint64, len(aggregates)), make([]any, len(aggregates))
	for i := range into {
		into[i] = &numbers[i]
	}
	return numbers, v.db.QueryRowContext(ctx, fmt.Sprintf("SELECT %s FROM %s", strings.Join(aggregates, ", "), from)).Scan(into...)
}
