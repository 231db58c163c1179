package operator

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// Graph runs a stage's nodes. After an error it is of no more use, and its state is void.
type Graph struct {
	stage *plan.Stage
	scope scope
	// operators has one for each node. They are made at the first need, since they read their state.
	operators []operator
	timers    []*timer
	// resumed says that the last step had More.
	resumed bool
}

// operator is a node that runs. It takes the changes of each input, which have its columns even if they have no rows.
type operator func(s *step, in []edits) (edits, error)

// plain returns an operator that takes and gives a row for each change.
func plain(run func(s *step, in []vector.Changes) (vector.Changes, error)) operator {
	return func(s *step, in []edits) (edits, error) {
		changes := make([]vector.Changes, len(in))
		for i := range in {
			changes[i] = in[i].changes()
		}
		out, err := run(s, changes)
		return editsOf(out), err
	}
}

// NewGraph is cheap.
func NewGraph(stage *plan.Stage, env Env) *Graph {
	return &Graph{stage: stage, scope: scope{Env: env, continuous: stage.Mode == plan.Continuous}}
}

// Step takes the changes of each source, and gives those of the result. Both are sorted by
// At, and neither need be consolidated. A source that has no changes may be the zero value.
func (g *Graph) Step(s Step, sources []vector.Changes) (vector.Changes, error) {
	out, err := g.run(s, sources)
	return out.changes(), err
}

// Emit is Step for a stage that emits by ISTREAM or DSTREAM. It gives the rows that do enter the result, or
// leave it, once equal ones have cancelled. They are in the stage's order and of its width, and every Diff is positive.
// Unlike those of Step, they outlast the arena.
func (g *Graph) Emit(s Step, sources []vector.Changes) (vector.Changes, error) {
	out, err := g.run(s, sources)
	if err != nil {
		return vector.Changes{}, err
	}
	if len(g.stage.Order) > 0 {
		out = editsOf(Sort(out.changes(), g.stage.Order))
	}
	out.Columns = out.Columns[:g.stage.Width]
	if g.stage.Emit == plan.Istream {
		return out.net(func(diff int64) bool { return diff > 0 }), nil
	}
	return out.net(func(diff int64) bool { return diff < 0 }).Negated(), nil
}

func (g *Graph) run(s Step, sources []vector.Changes) (edits, error) {
	g.build()
	nodes := g.stage.Nodes
	if !g.scope.continuous && len(s.Instants) == 0 {
		return edits{Batch: vector.NewBatch(nodes[len(nodes)-1].Types)}, nil
	}
	now := &step{Step: s, scope: &g.scope, resumed: g.resumed, sources: sources}
	outputs := make([]edits, len(nodes))
	var in []edits
	for i, op := range g.operators {
		in = in[:0]
		for _, input := range nodes[i].Inputs {
			in = append(in, outputs[input])
		}
		out, err := op(now, in)
		// A failure to load is the cause of whatever else goes wrong.
		err = cmp.Or(g.scope.err(), err)
		if err != nil {
			return edits{}, err
		}
		if len(out.at) == 0 {
			out = edits{Batch: vector.NewBatch(nodes[i].Types)}
		}
		outputs[i] = out
	}
	g.resumed = s.More
	if !s.More {
		g.scope.scratch = nil
	}
	return outputs[len(outputs)-1], nil
}

// Due returns the first instant at which a Timer fires, or plan.Never.
func (g *Graph) Due() int64 {
	g.build()
	due := int64(plan.Never)
	for _, t := range g.timers {
		due = min(due, t.first())
	}
	return due
}

// Waits reports whether a Timer is holding back any row that came late.
func (g *Graph) Waits() bool {
	return slices.ContainsFunc(g.timers, func(t *timer) bool { return t.waiting.Len() > 0 })
}

// node is what an operator is made from.
type node struct {
	*plan.Node
	*scope
	// name is the start of its structures' names.
	name   string
	inputs []*plan.Node
	// inputsGrow says that no row leaves any of them, until a step is Revisable.
	inputsGrow bool
}

// bags returns the node's. Those of an instant that stands alone must be reset at its start.
func (n node) bags() bags {
	scope := n.scope
	return bags{name: n.name, room: func() *state.Space { return scope.Space }}
}

func (g *Graph) build() {
	if g.operators != nil {
		return
	}
	nodes := g.stage.Nodes
	g.operators = make([]operator, len(nodes))
	grows := make([]bool, len(nodes))
	for i := range nodes {
		n := node{Node: &nodes[i], scope: &g.scope, name: g.scope.Prefix + strconv.Itoa(i) + "/", inputsGrow: true}
		for _, input := range n.Inputs {
			n.inputs, n.inputsGrow = append(n.inputs, &nodes[input]), n.inputsGrow && grows[input]
		}
		grows[i] = n.inputsGrow && g.isMonotone(n.Node)
		g.operators[i] = g.operatorFor(i, n)
	}
}

// isMonotone reports whether a node's rows stay as long as those of its inputs do.
func (g *Graph) isMonotone(n *plan.Node) bool {
	switch {
	case n.Source != nil:
		return g.stage.Sources[*n.Source].Feed.Window.Kind == plan.Unbounded
	case n.Aggregate != nil:
		return len(n.Aggregate.Calls) == 0
	case n.Join != nil:
		return n.Join.Kind == plan.Inner || n.Join.Kind == plan.Semi
	}
	return n.Filter != nil || n.Project != nil || n.Union
}

func (g *Graph) operatorFor(index int, n node) operator {
	switch {
	case n.Source != nil:
		source := *n.Source
		return plain(func(s *step, _ []vector.Changes) (vector.Changes, error) { return s.sources[source], nil })
	case n.Table != nil && n.continuous:
		return plain(newTable(n).step)
	case n.Table != nil && g.isOnlyProbed(index):
		return plain(func(*step, []vector.Changes) (vector.Changes, error) { return vector.Changes{}, nil })
	case n.Table != nil:
		return plain(repeatedTable(*n.Table))
	case n.Filter != nil:
		return rowwise(NewSelector(*n.Filter, n.Env).edit)
	case n.Project != nil:
		return rowwise(NewProjector(*n.Project, n.Env).edit)
	case n.Aggregate != nil && n.continuous:
		a := newAggregate(n)
		return func(s *step, in []edits) (edits, error) { return a.revise(s, in[0].changes()) }
	case n.Aggregate != nil:
		return plain(newAggregate(n).step)
	case n.Join != nil && !n.continuous && n.inputs[1].Table != nil:
		return plain(newTableJoin(n).step)
	case n.Join != nil:
		return plain(newJoin(n).step)
	case n.Rank != nil:
		return plain(newRank(n).step)
	case n.Timer != nil:
		t := newTimer(n)
		g.timers = append(g.timers, t)
		return plain(t.step)
	case n.General != nil:
		return plain(newGeneral(n).step)
	case n.Now:
		return plain(addNow)
	}
	return plain(union)
}

// isOnlyProbed reports whether a node is read only as the right input of joins.
func (g *Graph) isOnlyProbed(index int) bool {
	return index < len(g.stage.Nodes)-1 && !slices.ContainsFunc(g.stage.Nodes, func(n plan.Node) bool {
		if n.Join != nil {
			return n.Inputs[0] == index
		}
		return slices.Contains(n.Inputs, index)
	})
}

// rowwise returns an operator whose result for a row depends on nothing else.
func rowwise(edit func(edits) (edits, error)) operator {
	return func(_ *step, in []edits) (edits, error) { return edit(in[0]) }
}

func union(_ *step, in []vector.Changes) (out vector.Changes, _ error) {
	for _, c := range in {
		out.Extend(c)
	}
	return out.Sorted(), nil
}

func addNow(s *step, in []vector.Changes) (vector.Changes, error) {
	out, now := in[0], vector.Vector{Type: vector.TimestampTZ, Ints: make([]int64, in[0].Rows)}
	for row, at := range out.At {
		now.Ints[row] = s.Instants[at]
	}
	out.Batch = withColumn(out.Batch, now)
	return out, nil
}
