package operator

import (
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// calc is a prepared plan.Calc.
type calc struct {
	plan *plan.Calc
	fn   vector.Func
}

// prepare returns the zero calc for a nil plan.
func prepare(c *plan.Calc, env Env) calc {
	if c == nil {
		return calc{}
	}
	return calc{c, env.Eval.Prepare(c.Program)}
}

// failure is an expression's, on one row of a calc's input.
type failure struct {
	calc      calc
	in        vector.Batch
	row, expr int
}

// describer returns a function for Env.Fail, which holds on to no other row.
func (f failure) describer() func() string {
	c, expr, in := f.calc, f.expr, f.in.Take([]int32{int32(f.row)})
	return func() string { return c.plan.Text[expr] + ": " + c.fn.Why(in, 0, expr) }
}

// entering returns how many copies of a row count if it fails. One that leaves was counted
// when it entered. If diff is nil, each row is one that enters.
func entering(diff []int64, row int32) int64 {
	if diff == nil {
		return 1
	}
	return max(diff[row], 0)
}
