// Package operator works out a continuous query's SQL incrementally, as in DBSP (Budiu and others, 2023).
//
// An operator takes the rows that enter and leave its inputs, and gives those that enter and leave
// its result. It does so for a whole [Step] of many instants at once, so that DuckDB is called once
// for each step and program. A [Graph] runs the operators of a stage at the query's home, and a
// [Feeder] does the work that comes before a window, where the events are.
//
// In a Continuous stage an operator keeps its state by key, in a [state.Space], and a change costs
// the same however large that is. In the other stages each instant stands alone: the same operators
// run, and forget all at its end.
//
// Changes are never modified once they are given or returned, and so share their columns freely.
package operator

import (
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// Env is what operators need from outside. A Selector, a Projector and a Feeder use only Eval and Fail.
type Env struct {
	Eval vector.Evaluator
	// Space holds a Continuous stage's state, under names that start with Prefix.
	Space  *state.Space
	Prefix string
	// Scratch gives room for an instant that takes several steps. It may be saved between
	// them. What is put there is removed with the last.
	Scratch func() *state.Space
	// Fail counts rows that are left out. describe is dear, and gives "TEXT: why" for one of them.
	Fail func(count int64, describe func() string)
	// Table gives the rows of one of the stage's tables as they are now. It is called at most once for each table and step.
	Table func(index int) (*Held, error)
	// Ask runs a General node, whose columns have the given types.
	Ask func(g *plan.General, types []vector.Type, q Question) (Answer, error)
}

// Step is the instants that a Graph works out at once.
type Step struct {
	// In an EachEvent or a Closing stage each instant stands alone. A change's At is then an index into
	// Instants, which has the value of now() for each. Every Diff is positive. More says that the last
	// goes on as the next step's first. Some of its result may then come now, and the rest comes later.
	Instants []int64
	More     bool
	// In a Continuous stage all changes are in [From, Upto). From may be the last step's last instant
	// again, for late events. A query's first step is at plan.Dawn with no changes, and gives the
	// result for empty windows. A changed table counts from From.
	From, Upto int64
	// Lags has how late the events were, for each instant at which any was. What has waited for such events
	// takes its own instant in a later step, so a change may be from before From.
	Lags map[int64]int64
	// Revisable says that sources which only grow may now have retractions too. It never turns false again.
	Revisable bool
	// Arena, if set, is for the rows between operators. None keeps them past the step.
	Arena *vector.Arena
}
