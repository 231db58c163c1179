package engine

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strings"

	"github.com/edged/edged/internal/engine/direct"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

// registerDirect lets an instance's statements read and give batches.
func registerDirect(db *sql.DB) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	raw, err := direct.Of(conn)
	if err != nil {
		return err
	}
	return raw.Register()
}

// vectorTypes returns those of some columns. One that no vector holds keeps its name, for the error of whatever uses it.
func vectorTypes(columns []catalog.Column) []vector.Type {
	types := make([]vector.Type, len(columns))
	for i, c := range columns {
		types[i], _ = vector.TypeOf(c.Type)
	}
	return types
}

// Batches returns rows that Go holds as a fragment's input, which must have a column. Every scan
// ranges over each on a goroutine of its own, so several may at once, and needs a batch only until
// it asks for the next. An error that each yields fails the fragment. None runs after release.
func (e *Engine) Batches(name string, columns []catalog.Column, each iter.Seq2[vector.Batch, error]) (in Input, release func()) {
	from, release := direct.Offer(vectorTypes(columns), each)
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = fmt.Sprintf("c%d AS %s", i, sqltree.Ident(c.Name))
	}
	return Input{name, columns, "SELECT " + strings.Join(list, ", ") + " FROM " + from}, release
}

// ReadPiece gives a Parquet piece's rows in order. Vectors must hold their types. each may keep the
// batches, but must not wait for the engine, since it runs in one of the worker's turns.
func (e *Engine) ReadPiece(ctx context.Context, p *Piece, each func(vector.Batch) error) error {
	given := 0
	return e.budget.fit(ctx, func() error {
		// A second try passes over the rows that the first has given.
		skip := given
		return e.read(ctx, p.rowsAs(p.Columns), vectorTypes(p.Columns), func(b vector.Batch) error {
			passed := min(skip, b.Rows)
			skip -= passed
			if passed == b.Rows {
				return nil
			}
			given += b.Rows - passed
			return each(b.Slice(passed, b.Rows))
		})
	})
}

// read runs a trusted query, and returns an error of each's as it is.
func (e *Engine) read(ctx context.Context, query string, types []vector.Type, each func(vector.Batch) error) error {
	s, err := e.sessions.take(ctx)
	if err != nil {
		return err
	}
	defer e.sessions.give(s)
	raw, err := direct.Of(s.Conn)
	if err != nil {
		return err
	}
	var stopped error
	err = raw.Read(query, types, func(b vector.Batch) error {
		stopped = context.Cause(ctx)
		if stopped == nil {
			stopped = each(b)
		}
		return stopped
	})
	if err == nil || stopped != nil {
		return err
	}
	return explain(err)
}
