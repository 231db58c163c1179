//go:build cgo

package tpch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/edged/edged/internal/dev/oracle"
)

// Data is the tables at one scale, as Parquet files and in one DuckDB.
type Data struct {
	Scale float64
	db    *oracle.Oracle
	dir   string
	// bounds has the first order key of each quarter, and then one past the last.
	bounds [Quarters + 1]int64
}

// Open loads the data from a folder of the cache, after generating it if it is not there.
func Open(ctx context.Context, cache string, scale float64) (*Data, error) {
	db, err := oracle.Open()
	if err != nil {
		return nil, err
	}
	d := &Data{Scale: scale, db: db}
	if err := d.open(ctx, cache); err != nil {
		db.Close()
		return nil, fmt.Errorf("preparing the data in %s: %w", cache, err)
	}
	return d, nil
}

// Close frees the DuckDB. The files stay.
func (d *Data) Close() error { return d.db.Close() }

func (d *Data) open(ctx context.Context, cache string) (err error) {
	// Another DuckDB may generate other rows, or lay its files out otherwise.
	var version string
	if err := d.db.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
		return err
	}
	d.dir, err = filepath.Abs(filepath.Join(cache, fmt.Sprintf("tpch-%g-duckdb-%s", d.Scale, version)))
	if err != nil {
		return err
	}
	if _, err := os.Stat(d.dir); errors.Is(err, fs.ErrNotExist) {
		return d.generate(ctx)
	}
	for _, table := range Tables {
		if _, err := d.db.ExecContext(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s", table, quote(d.Path(Shard{Table: table})))); err != nil {
			return err
		}
	}
	return d.findBounds(ctx)
}

func (d *Data) generate(ctx context.Context) error {
	if _, err := d.db.ExecContext(ctx, fmt.Sprintf("CALL dbgen(sf = %g)", d.Scale)); err != nil {
		return err
	}
	if err := d.findBounds(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(d.dir), 0o755); err != nil {
		return err
	}
	// The folder takes its name only when it is whole, so that an interrupted run spoils no later one.
	partial, err := os.MkdirTemp(filepath.Dir(d.dir), "partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	for _, table := range Tables {
		for quarter := 0; quarter == 0 || quarter <= Quarters && ShardKeys[table] != ""; quarter++ {
			shard := Shard{table, quarter}
			if err := d.export(ctx, shard, filepath.Join(partial, filepath.Base(d.Path(shard))), "FORMAT parquet"); err != nil {
				return err
			}
		}
	}
	if err := os.Rename(partial, d.dir); err != nil && !errors.Is(err, fs.ErrExist) { // another run got there first
		return err
	}
	return nil
}

func (d *Data) findBounds(ctx context.Context) error {
	b := &d.bounds
	return d.db.QueryRowContext(ctx, `SELECT min(k), quantile_disc(k, 0.25) + 1, quantile_disc(k, 0.5) + 1,
		quantile_disc(k, 0.75) + 1, max(k) + 1 FROM (SELECT o_orderkey AS k FROM orders)`).Scan(&b[0], &b[1], &b[2], &b[3], &b[4])
}

// Range returns the order keys of a quarter: from the first, up to but without the second.
func (d *Data) Range(quarter int) (from, to int64) { return d.bounds[quarter-1], d.bounds[quarter] }

// Path returns the shard's Parquet file.
func (d *Data) Path(s Shard) string {
	if s.Quarter == 0 {
		return filepath.Join(d.dir, s.Table+".parquet")
	}
	return filepath.Join(d.dir, fmt.Sprintf("%s-%d.parquet", s.Table, s.Quarter))
}

// WriteCSV writes the shard's rows to a file, with no header.
func (d *Data) WriteCSV(ctx context.Context, s Shard, path string) error {
	return d.export(ctx, s, path, "FORMAT csv, HEADER false")
}

func (d *Data) export(ctx context.Context, s Shard, path, options string) error {
	rows := "FROM " + s.Table
	if s.Quarter > 0 {
		from, to := d.Range(s.Quarter)
		rows += fmt.Sprintf(" WHERE %s BETWEEN %d AND %d", ShardKeys[s.Table], from, to-1)
	}
	_, err := d.db.ExecContext(ctx, fmt.Sprintf("COPY (%s) TO %s (%s)", rows, quote(path), options))
	return err
}

// Columns returns a table's columns, as they stand between the brackets of CREATE TABLE.
func (d *Data) Columns(ctx context.Context, table string) (list string, err error) {
	err = d.db.QueryRowContext(ctx, `SELECT string_agg(column_name || ' ' || data_type || ' NOT NULL', ', ' ORDER BY column_index)
		FROM duckdb_columns() WHERE table_name = ?`, table).Scan(&list)
	return list, err
}

// Queries returns all 22 with DuckDB's parameters, which are the specification's for validation.
func (d *Data) Queries() ([]Query, error) {
	answer, err := d.db.Ask("SELECT query FROM tpch_queries() ORDER BY query_nr")
	queries := make([]Query, len(answer.Rows))
	for i, row := range answer.Rows {
		queries[i] = Query{i + 1, strings.TrimRight(row[0], "; \n")}
	}
	return queries, err
}

// Reference returns what an answer to the query is judged by.
func (d *Data) Reference(q Query) (Reference, error) {
	unlimited, limit := cutLimit(q.SQL)
	answer, err := d.db.Ask(unlimited)
	if err != nil {
		return Reference{}, err
	}
	described, err := d.db.Ask("SELECT column_type FROM (DESCRIBE " + unlimited + ")")
	if err != nil {
		return Reference{}, err
	}
	ref := Reference{rows: answer.Rows, count: min(limit, len(answer.Rows))}
	for _, row := range described.Rows {
		ref.types = append(ref.types, row[0])
	}
	ref.order, err = orderColumns(unlimited, answer.Columns)
	return ref, err
}

// Time returns how long one DuckDB with all the data takes over a query, at best.
func (d *Data) Time(ctx context.Context, q Query, runs int) (best time.Duration, err error) {
	for run := range runs {
		start := time.Now()
		// The driver has the whole result when this returns.
		rows, err := d.db.QueryContext(ctx, q.SQL)
		if err != nil {
			return 0, err
		}
		if took := time.Since(start); run == 0 || took < best {
			best = took
		}
		rows.Close()
	}
	return best, nil
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
