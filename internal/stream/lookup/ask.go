package lookup

import (
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// Ask runs a General node, whose columns have the given types. The answer ends at the first
// instant whose rows make the SQL fail. An error is no row's fault.
func (s *Service) Ask(ctx context.Context, g *plan.General, types []vector.Type, q operator.Question, o Options) (operator.Answer, Meta, error) {
	a := &asking{cluster: s.cluster, General: g, options: o, now: q.Instants, types: types, meta: Meta{Provenance: o.Provenance}}
	a.answer.Changes = vector.NewChanges(types)
	if g.Numbered {
		a.types = types[:len(types)-1]
	}
	for _, spans := range q.Inputs {
		w, err := copyWindow(spans, s.cluster.Engine.Spool)
		if err != nil {
			return operator.Answer{}, Meta{}, err
		}
		defer w.file.Close()
		a.windows = append(a.windows, w)
	}
	err := a.work(ctx, instants{0, int64(len(q.Instants))})
	if errors.Is(err, errTooLarge) || engine.NeedsMemory(err) {
		err = fault.New(fault.Failed, "the query's result, or the work for it, needs more memory than memory_limit allows").
			Fix("Use a shorter window, or raise memory_limit on node %s.", s.cluster.Node)
	}
	if err != nil {
		return operator.Answer{}, Meta{}, err
	}
	return a.answer, a.meta, nil
}

// PlanGeneral explains a General node's work at one instant, given the types of each input's columns.
func (s *Service) PlanGeneral(ctx context.Context, g *plan.General, inputs [][]vector.Type, o Options) (*query.Explanation, error) {
	a := &asking{cluster: s.cluster, General: g, options: o, now: []int64{0}}
	for _, types := range inputs {
		a.windows = append(a.windows, &window{types: types})
	}
	st, release := a.statement(instants{0, 1})
	defer release()
	return s.cluster.Coordinator.Plan(ctx, st)
}

// asking is a question while it is answered.
type asking struct {
	cluster cluster
	*plan.General
	options Options
	now     []int64
	windows []*window
	// types are those of the result, less any numbering.
	types []vector.Type

	answer operator.Answer
	size   int64
	meta   Meta
}

// work answers for some instants: all at once if it can, and else in parts.
func (a *asking) work(ctx context.Context, in instants) error {
	if in.count() == 0 || in.count() > 1 && a.Many == "" {
		return a.workInParts(ctx, in, 1)
	}
	err := a.run(ctx, in)
	if err == nil || ctx.Err() != nil || isKind(err, fault.Unreachable) || isKind(err, fault.Refused) || errors.Is(err, errTooLarge) {
		return err
	}
	why, byRows := engine.RowProblem(err)
	if in.count() == 1 {
		if !byRows {
			return err
		}
		return a.fail(ctx, in, why, engine.IsMalformed(err))
	}
	part := int64(1)
	if byRows || engine.NeedsMemory(err) {
		part = (in.count() + 1) / 2
	}
	if err := a.workInParts(ctx, in, part); err != nil {
		return err
	}
	if a.answer.Failure == nil && !engine.NeedsMemory(err) {
		a.meta.add(Meta{Warnings: []string{"the results are worked out a few at a time, which is slow, since this fails for many at once: " + why}})
	}
	return nil
}

func (a *asking) workInParts(ctx context.Context, in instants, size int64) error {
	for from := in.from; from < in.to && a.answer.Failure == nil; from += size {
		if err := a.work(ctx, in.overlap(instants{from, from + size})); err != nil {
			return err
		}
	}
	return nil
}

// fail ends the answer at an instant. The reason may quote any table that its statement reads, and so takes their labels.
func (a *asking) fail(ctx context.Context, in instants, why string, malformed bool) error {
	st, release := a.statement(in)
	defer release()
	explained, err := a.cluster.Coordinator.Plan(ctx, st)
	if err != nil {
		return err
	}
	a.meta.add(Meta{Provenance: explained.Provenance})
	a.answer.Failure = &operator.Failure{Instant: int(in.from), Why: why, Malformed: malformed}
	return nil
}

func (a *asking) statement(in instants) (st coordinator.Statement, release func()) {
	sql, many := a.One, in.count() > 1
	if many {
		sql = a.Many
	}
	locals := []local{instantsTable(a.now[in.from:in.to])}
	for i, w := range a.windows {
		// A table must have a column.
		numbered := many || len(w.types) == 0
		locals = append(locals, local{a.Names[i], columnsOf(w.types, numbered), w.deal(in, numbered), w.dealt / int64(len(a.now)) * in.count()})
	}
	return a.cluster.withLocals(sql, locals, a.options)
}

// run adds the results of some instants to the answer, by one statement. After an error it has added nothing.
func (a *asking) run(ctx context.Context, in instants) error {
	st, release := a.statement(in)
	defer release()
	result, err := a.cluster.run(ctx, st)
	if err != nil {
		return err
	}
	defer result.Close()
	types := a.types
	if in.count() > 1 {
		types = slices.Concat([]vector.Type{vector.Bigint}, types)
	}
	rows, err := a.cluster.read(ctx, result.Piece, types, a.cluster.rowsLimit()-a.size)
	if err != nil {
		return err
	}
	changes, err := changesOf(rows, in, a.Numbered)
	if err != nil {
		return err
	}
	a.answer.Extend(changes)
	a.size += int64(changes.Size())
	a.meta.add(Meta{result.Provenance, result.Warnings})
	return nil
}

// changesOf returns the results of some instants. If they are several, each row starts with its instant's place among them.
func changesOf(rows vector.Batch, in instants, numbered bool) (vector.Changes, error) {
	c := vector.Changes{Batch: rows, At: make([]int64, rows.Rows), Diff: slices.Repeat([]int64{1}, rows.Rows)}
	if in.count() > 1 {
		c.At, c.Columns = rows.Columns[0].Ints, rows.Columns[1:]
	}
	if rows.Rows > 0 && (!slices.IsSorted(c.At) || c.At[0] < 0 || c.At[rows.Rows-1] >= in.count()) {
		return vector.Changes{}, errors.New("the results of several instants arrived out of order")
	}
	places := make([]int64, rows.Rows)
	for i := range c.At {
		c.At[i] += in.from
		places[i] = 1
		if i > 0 && c.At[i] == c.At[i-1] {
			places[i] += places[i-1]
		}
	}
	if numbered {
		c.Columns = append(c.Columns, vector.Vector{Type: vector.Bigint, Ints: places})
	}
	return c, nil
}
