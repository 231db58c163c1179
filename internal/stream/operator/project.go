package operator

import (
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Projector runs a plan.Projection.
type Projector struct {
	items []plan.Item
	calc  calc
	fail  func(int64, func() string)
}

// NewProjector returns the projection's.
func NewProjector(p plan.Projection, env Env) *Projector {
	return &Projector{p.Items, prepare(p.Calc, env), env.Fail}
}

// Apply returns a change for each one on which no expression fails.
func (p *Projector) Apply(c vector.Changes) (vector.Changes, error) {
	made, err := p.edit(editsOf(c))
	return made.changes(), err
}

func (p *Projector) edit(e edits) (edits, error) {
	b, good, err := p.Project(e.Batch, e.enters)
	if err != nil {
		return edits{}, err
	}
	e.Batch = b
	if good != nil {
		e = e.keep(good)
	}
	return e, nil
}

// Project returns a row for each row. If an expression fails on some, good lists the others, and
// else it is nil. diff has the rows' Diffs, or is nil if all are 1.
func (p *Projector) Project(b vector.Batch, diff []int64) (out vector.Batch, good []int32, err error) {
	var calculated vector.Batch
	if p.calc.plan != nil && b.Rows > 0 {
		in := b.Pick(p.calc.plan.Reads)
		var failed [][]int32
		calculated, failed, err = p.calc.fn.Eval(in)
		if err != nil {
			return vector.Batch{}, nil, err
		}
		if failed != nil {
			good = p.countFailed(in, failed, diff)
		}
	}
	out = vector.Batch{Columns: make([]vector.Vector, len(p.items)), Rows: b.Rows}
	for i, item := range p.items {
		switch {
		case b.Rows == 0:
		case item.Constant != nil:
			out.Columns[i] = vector.Repeat(item.Type, *item.Constant, b.Rows)
		case item.Calculated:
			out.Columns[i] = calculated.Columns[item.Index]
		default:
			out.Columns[i] = b.Columns[item.Index]
		}
		out.Columns[i].Type = item.Type
	}
	return out, good, nil
}

// countFailed reports the rows on which any expression has failed, and returns the others.
func (p *Projector) countFailed(in vector.Batch, failed [][]int32, diff []int64) (good []int32) {
	bad := make([]bool, in.Rows)
	var count int64
	var last failure
	for expr, rows := range failed {
		for _, row := range rows {
			if !bad[row] && entering(diff, row) > 0 {
				count, last = count+entering(diff, row), failure{p.calc, in, int(row), expr}
			}
			bad[row] = true
		}
	}
	if count > 0 {
		p.fail(count, last.describer())
	}
	good = make([]int32, 0, in.Rows)
	for row := range bad {
		if !bad[row] {
			good = append(good, int32(row))
		}
	}
	return good
}
