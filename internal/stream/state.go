package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/stream/cql"
)

// stateRowBytes is about what a row of the state takes while DuckDB works on it.
const stateRowBytes = 64

type piece = engine.Piece

// state holds, for each of a query's sources, the pieces of Parquet that its windows still need.
type state [][]*piece

func (st state) close() {
	for _, pieces := range st {
		for _, p := range pieces {
			p.Data.Close()
		}
	}
}

func (st state) size() (rows, bytes int64) {
	for _, pieces := range st {
		for _, p := range pieces {
			rows, bytes = rows+p.Rows, bytes+p.Data.Size()
		}
	}
	return rows, bytes
}

func numbers(name string, n cql.Numbers) engine.Input {
	return engine.Integers(name, n.Names, n.Columns)
}

// inputs returns what a statement over the state reads, when the instants before done are over.
func (r *runner) inputs(done int64) []engine.Input {
	inputs := []engine.Input{numbers(cql.ParamsTable, r.grid.Params(done, r.batch+1))}
	for i, pieces := range r.state {
		inputs = append(inputs, engine.United(cql.StateTable(i), pieces))
	}
	return inputs
}

// compute runs a statement over the state, here.
func (r *runner) compute(ctx context.Context, sql string, inputs []engine.Input, encoding engine.Encoding) (*piece, error) {
	p, err := r.Engine.Make(ctx, engine.Fragment{SQL: sql, Inputs: inputs, Clock: r.Engine.Now(), Encoding: encoding})
	if err != nil {
		return nil, r.bounded(err)
	}
	return p, nil
}

// integers is compute for a column of them.
func (r *runner) integers(ctx context.Context, sql string, inputs []engine.Input) (list []int64, err error) {
	p, err := r.compute(ctx, sql, inputs, engine.Text)
	if err != nil {
		return nil, err
	}
	defer p.Data.Close()
	err = p.ReadText(func(row []*string) error {
		n, err := strconv.ParseInt(*row[0], 10, 64)
		list = append(list, n)
		return err
	})
	return list, err
}

// survey returns the next instants from one on, and notes the first as due.
func (r *runner) survey(ctx context.Context, done int64) ([]int64, error) {
	instants, err := r.integers(ctx, r.Query.Survey, r.inputs(done))
	r.due = append(instants, cql.Never)[0]
	return instants, err
}

// trim counts the late events that were fed, and leaves one piece for each source.
func (r *runner) trim(ctx context.Context) error {
	inputs := r.inputs(r.Done)
	trimmed := make(state, len(r.state))
	defer func() { trimmed.close() }()
	var late int64
	for i, source := range r.Query.Sources {
		counts, err := r.integers(ctx, cql.LateSQL, []engine.Input{engine.United(cql.StateTable(0), r.state[i])})
		if err != nil {
			return err
		}
		p, err := r.compute(ctx, source.Trim, inputs, engine.ParquetFast)
		if err != nil {
			return err
		}
		late, trimmed[i] = late+counts[0], []*piece{p}
	}
	r.state, trimmed, r.Late = trimmed, r.state, r.Late+late
	if rows, bytes := r.state.size(); uint64(max(bytes, rows*stateRowBytes)) > r.Memory/stateShare {
		return r.tooLarge("state")
	}
	return nil
}

// bounded rewords the engine's lack of memory for a continuous query.
func (r *runner) bounded(err error) error {
	if e, ok := errors.AsType[*fault.Error](err); ok && strings.HasSuffix(e.Cause, engine.ErrMemory.Cause) {
		return r.tooLarge("work")
	}
	return err
}

func (r *runner) tooLarge(what string) error {
	var advice []string
	for _, s := range r.Query.Sources {
		how := "a shorter window"
		switch s.Window.Kind {
		case cql.Unbounded:
			how = "a RANGE or a number of ROWS"
		case cql.Sliding:
			how = "a shorter RANGE, or a SLIDE"
		case cql.Rows:
			how = "fewer ROWS or partitions"
		}
		advice = append(advice, fmt.Sprintf("%s %s %s", s.Stream, s.Window.Text, "with "+how))
	}
	return fault.New(fault.Failed, "the query's %s has outgrown its share of memory_limit on node %s", what, r.name()).
		Fix("Bound %s; or group by fewer values, SAMPLE what a median or a DISTINCT reads, or raise memory_limit.", strings.Join(advice, " and "))
}
