package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/cql"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// Rows gives the state as rows of the feeds of the query's plan, in the order of their times. A row's
// Diff may be more than 1. If the error is a [Lacking], it has given none.
func (o *Old) Rows(ctx context.Context, e *engine.Engine, q *compile.Compiled, each func(source int, rows vector.Changes) error) error {
	sources := q.Stages[0].Sources
	olds, err := o.counterparts(ctx, e, q)
	if err != nil {
		return err
	}
	converters := make([]*converter, len(sources))
	for i, from := range olds {
		if converters[i], err = o.newConverter(ctx, e, sources[i].Feed, from); err != nil {
			return err
		}
	}
	for i, c := range converters {
		err := o.read(ctx, e, olds[i], c.sql(), func(old vector.Batch) error {
			rows, err := c.convert(old)
			if err != nil || rows.Rows == 0 {
				return err
			}
			return each(i, rows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// counterparts returns the old source for each of the plan's.
func (o *Old) counterparts(ctx context.Context, e *engine.Engine, q *compile.Compiled) (olds []int, err error) {
	statement, err := cql.Parse(o.SQL)
	if err != nil {
		return nil, err
	}
	tree, err := e.Parse(ctx, statement.SQL)
	if err != nil {
		return nil, err
	}
	isStream := map[int]bool{}
	sqltree.MapTables(tree, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		isStream[ref.Position()] = cte == nil && slices.ContainsFunc(o.Query.Sources, func(s source) bool { return sqltree.Same(s.Stream, ref.Text("table_name")) })
		return ref
	})
	var positions []int
	for n := range tree.All() {
		if n.IsTable() && isStream[n.Position()] {
			positions = append(positions, n.Position())
		}
	}
	for _, s := range q.Stages[0].Sources {
		from := slices.Index(positions, s.Position)
		if from < 0 || len(positions) != len(o.Query.Sources) {
			return nil, Lacking("stream " + s.Feed.Stream)
		}
		olds = append(olds, from)
	}
	return olds, nil
}

func (o *Old) newConverter(ctx context.Context, e *engine.Engine, feed plan.Feed, from int) (c *converter, err error) {
	old := o.Query.Sources[from]
	if feed.Window.Shift != o.Query.Shift {
		return nil, Lacking("panes that are aligned to its zone as that is now")
	}
	zone, err := time.LoadLocation(feed.Window.Zone)
	if err != nil {
		return nil, err
	}
	err = e.WithStubs(ctx, nil, func(duck engine.Stubs) error {
		tree := duck.Reparse(old.Feed)
		if tree == nil {
			return errDamaged
		}
		a, err := adapt(duck, feed, layoutOf(tree, old.Window))
		if err == nil {
			c, err = newConverter(a, zone, operator.Env{Eval: e.Evaluator(), Fail: func(count int64, _ func() string) { o.Failed += count }})
		}
		return err
	})
	return c, err
}

// read runs a query over a source's state, which is its table "state".
func (o *Old) read(ctx context.Context, e *engine.Engine, from int, sql string, each func(vector.Batch) error) error {
	var pieces []*engine.Piece
	defer func() {
		for _, p := range pieces {
			p.Data.Close()
		}
	}()
	body := o.body
	for _, p := range o.Pieces {
		content := body[:p.Bytes]
		body = body[p.Bytes:]
		if p.Source != from {
			continue
		}
		if err := e.ValidateTypes(ctx, p.Columns); err != nil {
			return err
		}
		data, err := e.Spool.New()
		if err != nil {
			return err
		}
		pieces = append(pieces, &engine.Piece{Columns: p.Columns, Encoding: engine.ParquetFast, Rows: p.Rows, Data: data})
		if _, err := data.Write(content); err != nil {
			return err
		}
	}
	if len(pieces) == 0 {
		return nil
	}
	return ask(ctx, e, sql, engine.United("state", pieces), each)
}

// ask gives the rows of a query over one input.
func ask(ctx context.Context, e *engine.Engine, sql string, input engine.Input, each func(vector.Batch) error) error {
	rows, err := e.Make(ctx, engine.Fragment{SQL: sql, Inputs: []engine.Input{input}, Clock: e.Now(), Encoding: engine.ParquetFast})
	if err != nil {
		return err
	}
	defer rows.Data.Close()
	return e.ReadPiece(ctx, rows, each)
}

// The first columns of the rows that a converter reads.
const (
	atColumn = iota
	keptColumn
	eventsColumn
	firstColumn
	lastColumn
	nodeColumn
	placeColumn
	headColumns
)

// sql returns the query of the rows that it reads.
func (c *converter) sql() string {
	first, last, node, offset := "t", "t", "''", "0"
	switch keys := len(c.feed.By); c.feed.Window.Kind {
	case plan.Session:
		first, last = "opens", "lasts"
	case plan.Rows:
		node, offset = fmt.Sprint("b", keys), fmt.Sprint("b", keys+1)
	}
	head := fmt.Sprintf("CAST(t AS BIGINT), status = %d, CAST(n AS BIGINT), %s, %s, %s, CAST(%s AS BIGINT)", statusKept, first, last, node, offset)
	return fmt.Sprintf("SELECT %s FROM state WHERE t IS NOT NULL AND status <> %d ORDER BY ALL", strings.Join(append([]string{head}, c.list...), ", "), statusLate)
}
