package tables

import (
	"context"
	"io"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tabular"
)

// sqliteFile is a table in an SQLite file.
type sqliteFile struct {
	path, table string
	// copyTo, if set, takes a copy of a file that a writer could disturb.
	copyTo *spool.Pool

	snapshot *sqlitefile.Snapshot
	rows     tabular.Rows
	// readsClock says that the table is a view whose rows change with the time alone.
	readsClock bool
}

// sqliteError is a failure to open a table in an SQLite file.
type sqliteError struct {
	path string
	err  error
}

func (e *sqliteError) Error() string { return e.path + ": " + e.err.Error() }

func (e *sqliteError) Unwrap() error { return e.err }

func (f *sqliteFile) survey(ctx context.Context, table *tabular.Table) (*tabular.Part, error) {
	columns, err := f.open(ctx)
	if err != nil {
		return nil, &sqliteError{f.path, err}
	}
	return table.SurveyRows(f.path, columns, f.rows)
}

func (f *sqliteFile) open(ctx context.Context) (columns []string, err error) {
	f.snapshot, err = sqlitefile.Open(ctx, f.path, f.copyTo)
	if err != nil {
		return nil, err
	}
	columns, f.rows, err = f.snapshot.Table(ctx, f.table)
	if err != nil {
		return nil, err
	}
	f.readsClock, err = f.snapshot.ReadsClock(ctx, f.table)
	return columns, err
}

func (f *sqliteFile) write(_ context.Context, table *tabular.Table, part *tabular.Part, to io.Writer) error {
	return table.WriteRows(part, f.rows, to)
}

func (f *sqliteFile) close() {
	if f.snapshot != nil {
		f.snapshot.Close()
	}
}
