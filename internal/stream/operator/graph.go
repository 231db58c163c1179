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
	// resumed says that the last step had More.
	resumed bool
}

// operator is a node that runs.
type operator interface {
	// step takes the changes of each input, which have its columns even if they have no rows.
	step(s *step, in []vector.Changes) (vector.Changes, error)
}

// stateless is an operator that keeps nothing.
type stateless func(s *step, in []vector.Changes) (vector.Changes, error)

func (f stateless) step(s *step, in []vector.Changes) (vector.Changes, error) { return f(s, in) }

// NewGraph is cheap.
func NewGraph(stage *plan.Stage, env Env) *Graph {
	return &Graph{stage: stage, scope: scope{Env: env, continuous: stage.Mode == plan.Continuous}}
}

// Step takes the changes of each source, and gives those of the result. Both are sorted by
// At, and neither need be consolidated. A source that has no changes may be the zero value.
func (g *Graph) Step(s Step, sources []vector.Changes) (vector.Changes, error) {
	g.build()
	nodes := g.stage.Nodes
	if !g.scope.continuous && len(s.Instants) == 0 {
		return vector.NewChanges(nodes[len(nodes)-1].Types), nil
	}
	now := &step{Step: s, scope: &g.scope, resumed: g.resumed, sources: sources}
	outputs := make([]vector.Changes, len(nodes))
	var in []vector.Changes
	for i, op := range g.operators {
		in = in[:0]
		for _, input := range nodes[i].Inputs {
			in = append(in, outputs[input])
		}
		out, err := op.step(now, in)
		// A failure to load is the cause of whatever else goes wrong.
		err = cmp.Or(g.scope.err(), err)
		if err != nil {
			return vector.Changes{}, err
		}
		if out.Rows == 0 {
			out = vector.NewChanges(nodes[i].Types)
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
	for _, op := range g.operators {
		if t, ok := op.(*timer); ok {
			due = min(due, t.pending.First())
		}
	}
	return due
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
		return stateless(func(s *step, _ []vector.Changes) (vector.Changes, error) { return s.sources[source], nil })
	case n.Table != nil && n.continuous:
		return newTable(n)
	case n.Table != nil && g.isOnlyProbed(index):
		return stateless(func(*step, []vector.Changes) (vector.Changes, error) { return vector.Changes{}, nil })
	case n.Table != nil:
		return repeatedTable(*n.Table)
	case n.Filter != nil:
		return applying(NewSelector(*n.Filter, n.Env).Apply)
	case n.Project != nil:
		return applying(NewProjector(*n.Project, n.Env).Apply)
	case n.Aggregate != nil:
		return newAggregate(n)
	case n.Join != nil && !n.continuous && n.inputs[1].Table != nil:
		return newTableJoin(n)
	case n.Join != nil:
		return newJoin(n)
	case n.Rank != nil:
		return newRank(n)
	case n.Timer != nil:
		return newTimer(n)
	case n.General != nil:
		return newGeneral(n)
	case n.Now:
		return stateless(addNow)
	}
	return stateless(union)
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

func applying(apply func(vector.Changes) (vector.Changes, error)) stateless {
	return func(_ *step, in []vector.Changes) (vector.Changes, error) { return apply(in[0]) }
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
