package stream

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/stream/cql"
)

// handOver is how many rows go to a sink at once.
const handOver = 1024

// result is a row, and the instant at which it was emitted.
type result struct {
	at  int64
	row cql.Row
}

// recall works out the result before the first instant that is not over. That also tries the query's tables.
func (r *runner) recall(ctx context.Context) error {
	var last []cql.Row
	err := r.work(ctx, []int64{r.Done - 1}, 0, 1, func(_ int, rows []cql.Row) error {
		last = rows
		return nil
	})
	if !r.Query.Compares() {
		last = nil
	}
	r.emitter = r.Query.Emitter(last)
	if err != nil {
		return err
	}
	return r.sink.admit(r.Query.Columns, r.Provenance)
}

// settle gives the results of all instants before one.
func (r *runner) settle(ctx context.Context, upto int64) error {
	// The last survey's word holds for such a window, so its result need not wait for the next.
	if r.grid.Only(r.due, r.Done, upto) {
		if err := r.emit(ctx, []int64{r.due}); err != nil {
			return err
		}
		r.Done = r.due + 1
	}
	for {
		instants, err := r.survey(ctx, r.Done)
		if err != nil {
			return err
		}
		// The survey gives one more than a batch, so the last tells what comes next unless it was cut off there.
		whole := len(instants) <= r.batch
		count, _ := slices.BinarySearch(instants, upto)
		began := time.Now()
		if err := r.emit(ctx, instants[:count]); err != nil {
			return err
		}
		if whole || count < len(instants) {
			r.Done, r.due = max(r.Done, upto), append(instants[count:], cql.Never)[0]
			return nil
		}
		r.Done = instants[count-1] + 1
		r.took(time.Since(began))
	}
}

// emit works out the results of some instants, and hands over what the output operator makes of them.
func (r *runner) emit(ctx context.Context, instants []int64) error {
	var pending []result
	flush := func() (err error) {
		if len(pending) > 0 {
			err = r.sink.put(ctx, pending, r.Provenance)
			r.Results, pending = r.Results+int64(len(pending)), pending[:0]
		}
		return err
	}
	sides, next := r.Query.Sides(), 0
	take := func(number int, rows []cql.Row) error {
		next = number + 1
		for _, row := range r.emitter.Next(number, rows) {
			if pending = append(pending, result{instants[number/sides], row}); len(pending) == handOver {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for total := len(instants) * sides; next < total; {
		from, to := next, total
		if r.oneByOne(time.Now()) || r.Query.Many == "" {
			to = from + 1
		}
		switch err := r.work(ctx, instants, from, to, take); {
		case err == nil:
		case ctx.Err() != nil || next != from:
			return err
		case fault.From(err).Kind == fault.Unreachable:
			r.warnOnce("the results wait: " + fault.From(err).Cause)
			r.sink.stalled(fault.From(err).Cause)
			sleep(ctx, retryAfter)
		case to > from+1 && fault.From(err).Kind != fault.Refused:
			r.failed = time.Now()
		default:
			return err
		}
	}
	return flush()
}

// evaluation returns the step that works out the results with numbers from one up to another.
func (r *runner) evaluation(ctx context.Context, instants []int64, from, to int) (coordinator.Statement, error) {
	step := coordinator.Statement{
		Request: query.Request{SQL: r.Query.One, AllowPartial: r.AllowPartial, Bearer: r.bearer},
		Off:     query.Rules{Split: sqlsplit.Shardwise},
	}
	inputs := append(r.inputs(r.Done), numbers(cql.DueTable, r.Query.Due(r.grid, instants, from, to)))
	rows, _ := r.state.size()
	add := func(name, sql string) error {
		checked, err := r.Engine.Check(ctx, engine.Fragment{SQL: sql, Inputs: inputs})
		step.Locals = append(step.Locals, query.LocalTable{Input: checked.Input(name), Provenance: r.Provenance})
		return err
	}
	for _, source := range r.Query.Sources {
		if err := add(source.Table, source.Deal); err != nil {
			return step, err
		}
	}
	if to > from+1 {
		step.SQL = r.Query.Many
		if err := add(cql.InstantsTable, cql.InstantsSQL); err != nil {
			return step, err
		}
	}
	step.Overlay = localOverlay(step.Locals, rows, r.name())
	return step, nil
}

// work calls take with each result from one number up to another, the empty ones too.
func (r *runner) work(ctx context.Context, instants []int64, from, to int, take func(number int, rows []cql.Row) error) error {
	step, err := r.evaluation(ctx, instants, from, to)
	if err != nil {
		return err
	}
	got, err := r.runStatement(ctx, step)
	if err != nil {
		return r.bounded(err)
	}
	defer got.Close()
	r.Provenance = r.Provenance.Join(got.Provenance)
	for _, warning := range got.Warnings {
		r.warnOnce(warning)
	}
	var rows []cql.Row
	var bytes uint64
	reach := func(number int) (err error) {
		for ; from < number && err == nil; from, rows, bytes = from+1, nil, 0 {
			err = take(from, rows)
		}
		return err
	}
	numbered := to > from+1
	err = got.Each(func(row []*string) error {
		if numbered {
			number, err := strconv.Atoi(*row[0])
			if row = row[1:]; err != nil || number < from || number >= to {
				return errors.New("a result arrived out of order")
			}
			if err := reach(number); err != nil {
				return err
			}
		}
		r.Query.Finish(row)
		for _, value := range row {
			if bytes += 32; value != nil {
				bytes += uint64(len(*value))
			}
		}
		if rows = append(rows, row); bytes > r.Memory/stateShare {
			return r.tooLarge("result at one instant")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return reach(to)
}
