package engine

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/edged/edged/internal/sql/catalog"
)

// shardSchema is off the search path, so no bare name can reach a shard.
const shardSchema = "shards"

// Store is the worker as a loader uses it, to read files and keep their rows. Its SQL
// is not checked, so none of it may come from another node. A statement fails with an [*Error].
type Store struct {
	db     *sql.DB
	memory uint64
	budget *budget
	spill  *spillLimit
	// tables numbers the tables that are made.
	tables atomic.Int64
}

// Memory returns the worker's limit, in bytes.
func (s *Store) Memory() uint64 { return s.memory }

// Try calls work in its turn among the fragments, once.
func (s *Store) Try(ctx context.Context, work func() error) error { return s.budget.shared(ctx, work) }

// Fit calls work in its turn among the fragments. If it returns [ErrMemory], and
// may fit with the worker to itself, it is called again alone.
func (s *Store) Fit(ctx context.Context, work func() error) error {
	return s.budget.fit(ctx, func() error {
		s.spill.adjust(ctx)
		return work()
	})
}

// Describe returns the columns of an item of FROM.
func (s *Store) Describe(ctx context.Context, from string) ([]catalog.Column, error) {
	columns, err := describe(ctx, s.db, "FROM "+from)
	return columns, classify(err)
}

// Query runs a statement, and calls each for every row. The driver holds them all in memory.
func (s *Store) Query(ctx context.Context, text string, each func(*sql.Rows) error) error {
	return classify(eachRow(ctx, s.db, text, each))
}

// QueryRow runs a query of one row, and scans that into dest.
func (s *Store) QueryRow(ctx context.Context, text string, dest ...any) error {
	return classify(s.db.QueryRowContext(ctx, text).Scan(dest...))
}

// Aggregate returns the values of whole-number aggregates over an item of FROM.
func (s *Store) Aggregate(ctx context.Context, aggregates []string, from string) ([]uint64, error) {
	values, dest := make([]uint64, len(aggregates)), make([]any, len(aggregates))
	for i := range dest {
		dest[i] = &values[i]
	}
	err := s.QueryRow(ctx, fmt.Sprintf("SELECT %s FROM %s", strings.Join(aggregates, ", "), from), dest...)
	return values, err
}

// Table is rows that the worker holds until Drop.
type Table struct {
	// Name is the item of FROM that yields them.
	Name string
	db   *sql.DB
	drop string
}

// CreateTable copies the rows of an item of FROM into the worker.
func (s *Store) CreateTable(ctx context.Context, from string, compress bool) (*Table, error) {
	number := s.tables.Add(1)
	name := fmt.Sprintf("%s.t%d", shardSchema, number)
	t := &Table{Name: name, db: s.db, drop: "DROP TABLE IF EXISTS " + name}
	script := fmt.Sprintf("CREATE TABLE %s AS FROM %s", name, from)
	if compress {
		// Only a checkpoint compresses, and in a database of its own no transaction can block one.
		database := fmt.Sprint("t", number)
		t.Name, t.drop = database+".rows", "DETACH DATABASE IF EXISTS "+database
		script = fmt.Sprintf("ATTACH ':memory:' AS %s (COMPRESS); CREATE TABLE %s AS FROM %s; CHECKPOINT %[1]s", database, t.Name, from)
	}
	if _, err := s.db.ExecContext(ctx, script); err != nil {
		t.Drop()
		return nil, classify(err)
	}
	return t, nil
}

// Drop frees the rows.
func (t *Table) Drop() {
	_, _ = t.db.Exec(t.drop) // fails only once the worker is closed, and the table gone
}
