package tables

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/sqlitefile"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/sqltree"
)

// loadTries bounds the loads of files that are replaced or rotated meanwhile.
const loadTries = 6

// loader makes one version of a table.
type loader struct {
	store     *engine.Store
	spool     *spool.Pool
	spec      tablespec.Table
	histories histories
	// checked are the files that are known to have the labelled columns.
	checked []file

	kind format
	// retrying says that a write has spoiled an earlier try.
	retrying bool
}

// load reads the files. The outcome has others if some were replaced while they were read.
func (l *loader) load(ctx context.Context, files []file) outcome {
	failed := func(problem *unavailable) outcome { return outcome{spec: l.spec, files: files, problem: problem} }
	for try := range loadTries {
		var problem *unavailable
		files, problem = awaitRewrites(ctx, l.spec, l.histories, files)
		if problem != nil {
			return failed(problem)
		}
		l.kind, problem = formatOfTable(l.spec, files)
		if problem != nil {
			return failed(problem)
		}
		l.retrying = try > 0
		v, err := l.readWithinMemory(ctx, files)
		if ctx.Err() != nil {
			v.release()
			return failed(explain(l.kind, context.Cause(ctx)))
		}
		loaded := outcome{spec: l.spec, files: files, version: v}
		// Only Parquet is read by DuckDB itself, with nothing to notice a write meanwhile.
		if err == nil && l.kind != parquet {
			return loaded
		}

		now, problem := list(l.spec)
		spoiled := errors.Is(err, errChanged) || errors.Is(err, sqlitefile.ErrChanged) || l.kind != sqlite && !onlyGrew(files, now)
		if !spoiled {
			if err != nil {
				return failed(explain(l.kind, err))
			}
			return loaded
		}
		v.release()
		if problem != nil {
			return outcome{spec: l.spec, problem: problem}
		}
		files = now
	}
	return outcome{spec: l.spec, problem: &unavailable{public: errChanged.Error()}}
}

// readWithinMemory reads the files in its turn among the queries, and again alone if they left it no room.
// If ctx ends first, it may return neither a version nor an error.
func (l *loader) readWithinMemory(ctx context.Context, files []file) (v *version, err error) {
	_ = l.store.Fit(ctx, func() error { // err has the failure of the last read
		v, err = l.read(ctx, files)
		if engine.ClassOf(err) == engine.OutOfMemory {
			return engine.ErrMemory
		}
		return nil
	})
	return v, err
}

func (l *loader) read(ctx context.Context, files []file) (*version, error) {
	v := newVersion(contents{files: files, token: rand.Uint64() | 1, volatile: slices.ContainsFunc(files, file.canChangeUnseen)})
	read := l.parse
	if l.kind == parquet {
		read = l.readInPlace
	}
	err := read(ctx, v)
	if err == nil {
		err = l.analyze(ctx, v)
	}
	if err != nil {
		v.release()
		return nil, err
	}
	return v, nil
}

// hasType reports whether the config declares a column's type.
func (l *loader) hasType(column string) bool {
	return slices.ContainsFunc(l.spec.Types, func(t tablespec.ColumnType) bool { return sqltree.Same(t.Column, column) })
}
