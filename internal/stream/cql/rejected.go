package cql

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// keepRejected says of each feed whether an event that its filter rejects can change what the stage emits.
// mayBeFull says that the stage may have a result when its windows are empty, which any event then brings out.
func keepRejected(stage *plan.Stage, mayBeFull bool) {
	for i := range stage.Sources {
		feed := &stage.Sources[i].Feed
		switch kind := feed.Window.Kind; {
		case len(feed.Filter.Terms) == 0 || stage.Mode == plan.EachEvent:
		case kind == plan.Rows || kind == plan.Session:
			feed.KeepRejected = true
		case kind == plan.Hopping:
			feed.KeepRejected = mayBeFull
		default:
			feed.KeepRejected = stage.Emit == plan.Rstream
		}
	}
}

// givesRowsForNothing reports whether a stage with no General node may have a result when all its windows are empty.
func givesRowsForNothing(stage *plan.Stage, eval vector.Evaluator) (bool, error) {
	gives := make([]bool, len(stage.Nodes))
	for i, n := range stage.Nodes {
		switch {
		case n.Source != nil:
		case n.Table != nil || isTotal(n):
			gives[i] = true
		case n.Union:
			gives[i] = slices.ContainsFunc(n.Inputs, func(input int) bool { return gives[input] })
		case n.Join != nil && n.Join.Kind == plan.Inner:
			gives[i] = gives[n.Inputs[0]] && gives[n.Inputs[1]]
		case n.Filter != nil && isTotal(stage.Nodes[n.Inputs[0]]) && !gives[stage.Nodes[n.Inputs[0]].Inputs[0]]:
			env := operator.Env{Eval: eval, Fail: func(int64, func() string) {}}
			kept, err := operator.NewSelector(*n.Filter, env).Select(totalOfNothing(stage.Nodes[n.Inputs[0]].Aggregate), vector.All(1))
			if err != nil {
				return false, err
			}
			gives[i] = len(kept) > 0
		default:
			gives[i] = gives[n.Inputs[0]]
		}
	}
	return gives[len(gives)-1], nil
}

// isTotal reports whether a node is an aggregate that always has one row.
func isTotal(n plan.Node) bool {
	return n.Aggregate != nil && len(n.Aggregate.Keys) == 0 && !n.Aggregate.Distinct
}

// totalOfNothing returns that row for no input.
func totalOfNothing(a *plan.Aggregate) vector.Batch {
	row := vector.Batch{Rows: 1}
	for _, call := range a.Calls {
		for _, typ := range call.Types {
			row.Columns = append(row.Columns, vector.Repeat(typ, vector.Value{Null: call.Func != plan.Count && call.Func != plan.Spread}, 1))
		}
	}
	return row
}
